use super::text::Style;
use super::*;

const PLAIN: Style = Style { is_verbose: false, has_colour: false };

fn add(report: &mut PlanReport, namespace: &str, sort: Sort, line: &str, diff: &str) {
    let entry = Entry { sort, is_target: true, line: line.into(), diff: diff.into(), ..Entry::default() };
    report.add(namespace, Entry { planner: "team".into(), namespace: namespace.into(), ..entry });
}

/// A live report with one change in so many namespaces.
fn changing(count: usize) -> PlanReport {
    let mut report = PlanReport { is_live: true, ..PlanReport::default() };
    for namespace in (0..count).map(|n| format!("n{n}")) {
        add(&mut report, &namespace, Sort::Change, "~ Quota q: update", &format!("-a: 1\n+a: {namespace}\n"));
        report.count("to change");
    }
    report
}

#[test]
fn a_change_is_listed_by_namespace_up_to_three_times_and_is_then_grouped() {
    assert_eq!(text::render(&changing(3), PLAIN).matches("~ Quota q: update\n").count(), 3);
    let mut report = changing(4);
    add(&mut report, "odd", Sort::Change, "~ Quota q: update", "-a: 2\n+a: odd\n");
    add(&mut report, "odd", Sort::UpToDate, "= Role r: up to date", "");
    report.add_section("More", &["A line.".to_owned()]);
    report.add_to_summary("A sentence.");
    let expected = "\
Unchanged (--verbose lists every namespace)
  team: 1 target up to date, in odd

Changes
  ~ Quota q: update
    team, in 4 namespaces (n0, n1, n2 and 1 more)
      -a: 1
      +a: <namespace>
  ~ Quota q: update
    team, in odd
      -a: 2
      +a: odd

More
  A line.

A sentence.
5 namespaces. Targets: 4 to change.
";
    assert_eq!(text::render(&report, PLAIN), expected);
    assert_eq!(text::render(&report, Style { is_verbose: true, ..PLAIN }).matches("~ Quota q").count(), 5);
}

#[test]
fn colour_marks_the_lines_and_a_users_escape_sequence_is_shown_as_text() {
    let mut report = changing(1);
    add(&mut report, "n0", Sort::Attention, "! \x1b[2J", "");
    let page = text::render(&report, Style { has_colour: true, ..PLAIN });
    for part in ["\x1b[33m~ Quota q: update\x1b[0m\n", "\x1b[31m-a: 1\x1b[0m\n", "\x1b[35m! \\u{1b}[2J\x1b[0m\n"] {
        assert!(page.contains(part), "{page}");
    }
    assert!(!text::render(&report, PLAIN).contains('\x1b'));
}

#[test]
fn markdown_sets_a_users_text_as_code_that_it_cannot_close() {
    let mut report = PlanReport::default();
    add(&mut report, "a", Sort::Change, "~ Role `` <b>@all\n# x", " ```\n+[x](y)\n");
    report.add_section("More", &["*a*".to_owned()]);
    report.add_to_summary("_b_");
    let expected = "\
## chandler plan

### Changes

- ``` ~ Role `` <b>@all\\n# x ```<br>`team, in a`
  ````diff
   ```
  +[x](y)
  ````

### More

- `*a*`

### Summary

- `_b_`

**1 namespace. Targets: none.**
";
    assert_eq!(markdown::render(&report, false), expected);
}

#[test]
fn markdown_that_is_too_long_keeps_what_needs_attention_and_the_summary_and_counts_the_rest() {
    let mut report = changing(0);
    for n in 0..100 {
        add(&mut report, &format!("n{n}"), Sort::Change, "~ Map m: update", &format!("+{n}{}\n", "é".repeat(9000)));
    }
    add(&mut report, "z", Sort::Attention, "! Map m: Rejected.", "");
    let page = markdown::render(&report, true);
    let shown = page.matches("~ Map m").count();
    assert!(page.len() <= 65_536 && shown > 0, "{} bytes", page.len());
    assert!(page.contains("`! Map m: Rejected.`") && page.contains(&format!("**{} more did not fit.**", 100 - shown)));
    assert!(page.ends_with("**101 namespaces. Targets: none.**\n"));
}
