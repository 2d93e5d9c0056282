//! `plan --live` and `release`.

use super::*;

#[test]
fn plan_live_says_what_would_be_created_changed_and_released_and_writes_nothing() {
    let bed = Bed::new();
    ["changed", "released", "theirs"].iter().for_each(|name| _ = bed.namespace(name, "enabled"));
    bed.cluster.apply(&own_broker("theirs"));
    bed.worker(WRITE).settles();
    bed.namespace("created", "enabled");
    bed.namespace("released", "disabled");
    let before = bed.cluster.list(BROKERS);

    let plan = bed.command(&["plan", "--live", "--strict"], DELETING).ok();
    for part in [
        "changed\n  brokers: Selected. brokers.namespaceSelector selects the namespace.\n    ~ Broker default: update\n",
        "    + Broker default: create\n",
        "=disabled opts out.\n    - Broker default: release; it stays, without our marks\n",
        "    ! Broker default: Satisfied.",
        "Targets: 1 left alone, 1 to change, 1 to create, 1 to release and keep.\n",
    ] {
        assert!(plan.contains(part), "{part}\n{plan}");
    }
    assert_eq!(bed.cluster.list(BROKERS), before);
}

#[test]
fn plan_live_fails_when_it_cannot_read_the_cluster() {
    let mut bed = Bed::on(Cluster::start_bare());
    bed.cluster.kill_api_server();
    let finished = bed.command(&["plan", "--live"], "{}");
    assert!(
        finished.status == 1 && finished.stdout.is_empty() && finished.stderr.contains("no answer from the API server"),
        "{}",
        finished.stderr
    );
    let finished = Chandler::new(&["plan", "--live"]).run();
    assert!(finished.status == 2 && finished.stderr.contains("set KUBECONFIG"), "{}", finished.stderr);
    assert!(finished.stderr.starts_with("note: without -c this uses the default config"), "{}", finished.stderr);
}

#[test]
fn release_lists_every_target_and_lets_go_only_with_yes() {
    let bed = Bed::new();
    bed.namespaces(3);
    let theirs = bed.cluster.apply(&own_broker("n2"));
    let run_worker = || {
        let mut worker = bed.worker(DELETING);
        worker.settles();
        worker.stop();
    };
    run_worker();
    // The config need not mention the kind any more.
    let bare = "brokers: {enabled: false, onRelease: delete}\ncatalog: {enabled: false}";
    let listed = bed.command(&["release"], bare).ok();
    assert!(
        listed.starts_with("delete   Broker n0/default\ndelete   Broker n1/default\n2 targets. Nothing was changed."),
        "{listed}"
    );
    assert_eq!(bed.brokers().len(), 3);

    bed.command(&["release", "--yes"], bare).ok();
    assert_eq!(bed.cluster.list(BROKERS), [theirs]);

    run_worker();
    let kept = bed.brokers();
    bed.command(&["release", "--yes", "--keep"], DELETING).ok();
    assert!(bed.brokers() == kept && kept.len() == 3 && !bed.cluster.list(BROKERS).iter().any(is_marked));
}
