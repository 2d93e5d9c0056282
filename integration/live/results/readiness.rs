//! A target that is as claimed, and does not work.

use super::*;

#[test]
fn a_broker_that_stays_unready_needs_attention_everywhere_until_it_is_ready() {
    let bed = Bed::new();
    let config = "cluster: {access: write, readyWithin: 2s}\nbrokers: {env: {}}";
    let (worker, _relay) = bed.pair(config);
    bed.namespace("shop", "enabled");
    assert!(bed.event("shop", "NotReady").contains("no controller has picked it up"));
    let printed = || bed.cluster.kubectl("get namespaces,brokers -A -o yaml");
    let plan_files = || Chandler::new(&["plan", "--strict"]).config(config).run_with(printed().as_bytes());
    assert_eq!((plan_files().status, bed.command(&["plan", "--live", "--strict"], config).status), (0, 1));
    let patient = "cluster: {readyWithin: 1h}\nbrokers: {env: {}}";
    bed.command(&["plan", "--live", "--strict"], patient).ok();

    let report = |status: &str| {
        let ready =
            json!({"type": "Ready", "status": status, "reason": "TopicReady", "message": "no Kafka broker answers"});
        bed.cluster.patch(&format!("{}/status", broker_path("shop")), &json!({"status": {"conditions": [ready]}}));
    };
    report("False");
    until("it is raised with the Broker's own message", || {
        json!(bed.sink.of_type("raised")).to_string().contains("TopicReady: no Kafka broker answers")
    });
    assert_eq!(worker.metric("attention_needed{planner=\"brokers\",reason=\"NotReady\""), 1);
    for plan in [plan_files(), bed.command(&["plan", "--live", "--strict"], config)] {
        assert!(plan.status == 1 && plan.stdout.contains("NotReady. Broker shop/default is not ready: TopicReady"));
    }

    report("True");
    result_with(&bed, "cleared", json!({"namespace": "shop", "reason": "NotReady"}));
    assert_eq!((worker.metric("attention_needed"), worker.metric("effects_total")), (0, 1));
    bed.command(&["plan", "--live", "--strict"], config).ok();
}
