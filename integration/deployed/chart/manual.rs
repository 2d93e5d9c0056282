//! What the README and the manual say to do with the chart, done as it is written.

use super::*;

#[test]
fn the_readme_installs_the_chart_and_its_rule_becomes_ready() {
    let readme = read(&in_repository("README.md"));
    let section = readme.split("\n## ").find(|section| section.starts_with("Deploy it")).unwrap();
    let blocks = section.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap().1);
    let [install, apply, shown] = Vec::from_iter(blocks)[..] else { panic!("{section}") };

    // It has no Knative, nor any other custom kind.
    let cluster = Cluster::start_empty();
    let chart = Chart::for_cluster(&cluster, "chandler");
    let kubernetes = std::env::var("CHANDLER_TEST_KUBERNETES").unwrap();
    let path = format!("{}:{kubernetes}", helm_program().parent().unwrap().display());
    let shell =
        |script: &str| chart.run(Command::new("/bin/sh").args(["-ec", &format!("PATH='{path}'\n{script}")])).ok();

    let (build, install) = install.split_once('\n').unwrap();
    assert!(build.starts_with("docker build"), "{build}");
    shell(install);
    let _pods = chart.start_plain(&cluster);
    shell(apply);
    assert_eq!(
        cluster.get("/api/v1/namespaces/default/configmaps/hello").unwrap()["data"]["greeting"],
        "Hello, default"
    );

    let (command, table) = shown.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
    let without_age = |table: &str| Vec::from_iter(table.lines().map(|row| row.rsplit_once(' ').unwrap().0.to_owned()));
    assert_eq!(without_age(&shell(command)), without_age(table));
}

#[test]
fn the_values_in_the_manual_give_just_the_permissions_that_their_config_needs() {
    let manual = read(&in_repository("docs/deploying.md"));
    let values = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let rendered = Chart::offline("chandler").render(&format!("{values}write: true"));
    for (account, args) in [("chandler", &["rbac"][..]), ("chandler-relay", &["rbac", "--relay"])] {
        let given = generated::permissions(&rendered.objects, account);
        assert!(given.iter().any(|line| line.contains("resourcequotas")));
        assert_eq!(given, generated::permissions(&rendered.generated(args), account));
    }
}
