//! Configs that load, and that would not work as their author thinks.

use crate::support::*;

#[test]
fn each_is_warned_of_at_its_line_by_commands_at_the_start_and_at_a_reload() {
    let dead_letters = "brokers:\n  delivery:\n    deadLetterSink: {uri: 'http://dead'}\n";
    let kafka = "brokers:\n  profiles:\n  - {namespaceSelector: a, class: Kafka}\n";
    let warnings = [
        "config.yaml:3: a delivery with a deadLetterSink and no retry",
        "config.yaml:3: a Kafka Broker without config",
    ];
    for (config, warning) in [dead_letters, kafka].into_iter().zip(warnings) {
        let finished = Chandler::new(&["plan"]).config(config).run();
        assert!(
            finished.status == 0 && finished.stderr.starts_with(&format!("warning: {warning}")),
            "{}",
            finished.stderr
        );
    }
    let worker = Chandler::new(&["serve"]).config(dead_letters).start();
    worker.logs(warnings[0]);
    worker.reconfigure(kafka);
    worker.logs(warnings[1]);

    let admission = |config: &str| Chandler::new(&["manifests", "admission"]).config(config).run().stderr;
    assert!(admission("brokers: {name: main}").contains("unless its Broker is called default"));
    let inherited = "brokers: {config: {apiVersion: v1, kind: ConfigMap, name: k}, profiles: [{namespaceSelector: a, class: Kafka}]}";
    assert_eq!(admission(inherited), "");
}

#[test]
fn the_shipped_configs_get_none() {
    let paths = std::fs::read_dir(in_repository("config")).unwrap().map(|entry| entry.unwrap().path());
    for path in paths.filter(|path| path.is_file() && !path.to_string_lossy().ends_with(".test.yaml")) {
        let config = std::fs::read_to_string(path).unwrap();
        assert_eq!(Chandler::new(&["plan"]).config(&config).run().stderr, "");
    }
}

#[test]
fn rbac_says_why_a_worker_without_access_gets_no_permissions() {
    let rbac = |flags: &[&str], config: &str| {
        Chandler::new(&[&["manifests", "rbac"], flags].concat()).config(config).run().stderr
    };
    assert!(rbac(&[], "{}").starts_with("warning: cluster.access is none"));
    assert!(rbac(&["--cluster", "lab"], "fleet: {clusters: [{name: lab}]}").contains("in fleet.clusters is none"));
    assert_eq!(rbac(&[], "cluster: {access: read}"), "");
    assert_eq!(rbac(&["--relay"], "{}"), "");
}
