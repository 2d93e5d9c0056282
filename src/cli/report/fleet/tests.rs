use super::*;

/// Each item is a cluster, a namespace and a line.
fn page(changes: impl IntoIterator<Item = (String, String, String)>, is_verbose: bool) -> String {
    let mut report = FleetReport::default();
    for (cluster, namespace, line) in changes {
        let entry = Entry { sort: Sort::Change, planner: "team".into(), namespace, line, ..Entry::default() };
        report.groups.add(&cluster.into(), &entry);
    }
    report.groups.merge_namesakes();
    let text = report.text(Style { is_verbose, has_colour: false });
    text.split("\n\n").next().unwrap().to_owned()
}

#[test]
fn a_change_that_differs_only_by_its_namespace_and_its_cluster_is_one_group() {
    let places = (0..400).flat_map(|cluster| (0..30).map(move |n| (format!("c{cluster:03}"), format!("n{n}"))));
    let changes =
        places.map(|(cluster, namespace)| (cluster.clone(), namespace.clone(), format!("~ {namespace}.{cluster}")));
    let expected = "\
Changes
  ~ <namespace>.<cluster>
    team, in 12,000 namespaces of 400 clusters (c000, c001, c002 and 397 more)";
    assert_eq!(page(changes, false), expected);
}

#[test]
fn a_cluster_or_a_namespace_that_is_named_like_a_word_of_the_text_is_grouped_with_the_others() {
    let places = [("prod", "default"), ("prod", "shop"), ("lab", "default"), ("default", "prod")];
    let changes = places.map(|(cluster, namespace)| (cluster.into(), namespace.into(), "~ Quota default: prod".into()));
    let expected = "\
Changes
  ~ Quota default: prod
    team, in 4 namespaces of 3 clusters (default: prod; lab: default; prod: default, shop)";
    assert_eq!(page(changes, true), expected);
}

#[test]
fn a_planners_many_different_changes_are_counted_unless_all_are_asked_for() {
    let changes = || (0..50).map(|n| (format!("c{}", n % 2), "shop".to_owned(), format!("~ Map m{n}")));
    let short = page(changes(), false);
    assert_eq!(short.matches("~ Map").count(), 10);
    assert!(short.contains("... and 40 more groups; --verbose shows them\n    team, in 2 namespaces of 2 clusters"));
    assert_eq!(page(changes(), true).matches("~ Map").count(), 50);
}
