//! Only a Rule's confirmed absence releases its targets.

use super::*;

#[test]
fn forged_events_about_rules_change_nothing_and_an_invalid_rule_holds_while_others_go_on() {
    let bed = bed();
    let team = bed.cluster.apply(&rule("team"));
    bed.cluster.apply(&rule("other"));
    let (worker, _relay) = bed.pair(ON);
    for name in ["team", "other"] {
        with_reason(&bed, name, "Applied");
    }
    let before = made(&bed, "team");
    bed.proxy.take();

    let mut edited = team.clone();
    edited["metadata"]["resourceVersion"] = "999999".into();
    edited["spec"]["for"]["selector"] = "tier=other".into();
    let mut made_up = edited.clone();
    made_up["metadata"]["name"] = "made-up".into();
    for event in [watch_event("update", &edited), watch_event("delete", &edited), watch_event("add", &made_up)] {
        worker.send(&event);
    }
    let mut requests = Vec::new();
    until("the last is asked about", || {
        requests.extend(bed.proxy.take());
        requests.iter().any(|request| request.contains("rules/made-up"))
    });
    worker.settles();
    requests.extend(bed.proxy.take());
    assert!(requests.iter().all(|request| request.starts_with("GET")), "{requests:?}");

    let mut broken = rule("team");
    broken["spec"]["when"] = "a +".into();
    bed.cluster.apply(&broken);
    assert_has(message(&with_reason(&bed, "team", "Invalid")), "a +");
    assert_eq!(worker.metric("rule_objects_invalid"), 1);
    bed.labelled("a", json!({}));
    bed.labelled("c", json!({"tier": "team"}));
    until("the other has followed", || made(&bed, "other").keys().eq(["b", "c"]));
    worker.settles();
    assert_eq!(made(&bed, "team"), before);

    bed.cluster.kubectl("delete rule team");
    until("its targets have gone", || made(&bed, "team").is_empty());
    assert_eq!(made(&bed, "other").len(), 2);
}

#[test]
fn losing_the_crd_holds_through_a_kill_and_a_new_crd_until_it_is_approved() {
    let bed = bed();
    let config = ON.replace("write,", "write, maxDeletes: 1,");
    for name in ["team", "other"] {
        bed.cluster.apply(&rule(name));
    }
    let (worker, relay) = bed.pair(&config);
    for name in ["team", "other"] {
        with_reason(&bed, name, "Applied");
    }
    let before = (made(&bed, "team"), made(&bed, "other"));

    bed.cluster.kubectl("delete crd rules.chandler.dev");
    let line = worker.logs("team would delete 2 targets in 2 namespaces");
    let digest = line.split(' ').find(|word| word.starts_with("batch-")).unwrap();
    until("both are held", || worker.metric("deletions_held") == 4);
    let plan = bed.command(&["plan", "--live", "--strict"], &config);
    assert!(
        plan.status == 1 && plan.stdout.contains(digest) && plan.stdout.contains("4 left alone"),
        "{}",
        plan.stdout
    );

    drop((worker, relay));
    install_crd(&bed);
    bed.cluster.apply(&rule("other"));
    let (worker, _relay) = bed.pair(&config);
    assert_has(worker.logs("team would delete"), digest);
    with_reason(&bed, "other", "Applied");
    assert_eq!((made(&bed, "team"), made(&bed, "other")), before);

    let approved = config.replace("write,", &format!("write, approvedDeletes: [{digest}],"));
    worker.reconfigure(&approved);
    until("its targets have gone", || made(&bed, "team").is_empty());
    assert_eq!((made(&bed, "other"), worker.metric("deletions_held")), (before.1, 0));

    worker.reconfigure(&approved.replace("ruleObjects: {enabled: true}", ""));
    worker.logs("other would delete 2 targets in 2 namespaces, which the deletion brake holds");
    until("it is held", || worker.metric("deletions_held") == 2);
    assert_eq!(made(&bed, "other").len(), 2);
}
