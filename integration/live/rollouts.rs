//! A bad change is seen in review, or stops at the canary.

use super::*;
use crate::queries::client::{Client, assert_has};
use crate::queries::tenants::tenant;

/// The example of the manual, with another number of pods and a short soak.
fn config(pods: u8) -> String {
    let page = std::fs::read_to_string(in_repository("docs/rollouts.md")).unwrap();
    let example = page.split("```").nth(1).unwrap().trim_start_matches("yaml");
    let rules = example.replace("\"50\"", &format!("\"{pods}\"")).replace("soak: 5m", "soak: 2s");
    format!("{WRITE}\nbrokers: {{enabled: false}}{rules}")
}

fn allowing(bed: &Bed, pods: &str) -> Vec<String> {
    let quotas = bed.cluster.list("/api/v1/resourcequotas");
    let matching = quotas.iter().filter(|quota| quota["spec"]["hard"]["pods"] == pods);
    matching.map(|quota| quota["metadata"]["namespace"].as_str().unwrap().to_owned()).collect()
}

fn await_state(worker: &Server, state: &str) {
    until(state, || worker.metric(&format!("rollout_state{{planner=\"quota\",state=\"{state}\"")) == 1);
}

#[test]
fn a_bad_quota_is_on_one_screen_and_stays_at_the_canary_through_a_kill_until_the_file_is_restored() {
    let bed = Bed::on(Cluster::start_quiet());
    for number in 0..300 {
        bed.labelled(&format!("n{number}"), json!({"team": "a", "ring": if number < 3 { "canary" } else { "main" }}));
    }
    let worker = bed.worker(&config(50));
    await_state(&worker, "complete");
    assert_eq!(allowing(&bed, "50").len(), 300);

    let plan = bed.command(&["plan", "--live", "--strict"], &config(0)).ok();
    assert!(plan.lines().count() <= 30, "{plan}");
    for part in ["300 to change", "1. ring=canary: 3 subjects, 3 changes", "2. 10%: 27 subjects", "hold 297 changes"] {
        assert_has(&plan, part);
    }

    worker.reconfigure(&config(0));
    await_state(&worker, "failed");
    assert_has(bed.event("n0", "RolloutFailed"), "`int(target.spec.hard.pods) > 0` is false");
    until("it is raised", || bed.sink.of_type("raised").iter().any(|result| result["reason"] == "RolloutFailed"));
    let plan = bed.command(&["plan", "--live", "--strict"], &config(0));
    assert!(plan.status == 1 && plan.stdout.contains("RolloutFailed"), "{}", plan.stdout);

    worker.process.signal("KILL");
    let worker = bed.worker(&config(0));
    await_state(&worker, "failed");
    worker.settles();
    assert_eq!(allowing(&bed, "0"), ["n0", "n1", "n2"]);
    assert_eq!((worker.metric("effects_total"), verdicts(&worker, "quota", "Staged")), (0, 297));

    worker.reconfigure(&config(50));
    await_state(&worker, "complete");
    until("the canaries are restored", || allowing(&bed, "50").len() == 300);
    until("it is cleared", || bed.sink.of_type("cleared").iter().any(|result| result["reason"] == "RolloutFailed"));
}

#[test]
fn graphql_counts_a_viewers_own_and_gives_a_definition_only_with_the_permission() {
    let bed = Bed::on(Cluster::start_quiet());
    bed.labelled("early", json!({"team": "a", "ring": "canary"}));
    bed.labelled("late", json!({"team": "b"}));
    let login = "- {name: login, for: {apiVersion: v1, kind: Namespace, selector: none},
  objects: [{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {a: hunter2, b: '${vars.b}'}}]}
vars: {b: hunter3}";
    let worker = bed.worker(&(config(50) + login));
    await_state(&worker, "complete");
    worker.reconfigure(&(config(0) + login));
    await_state(&worker, "failed");

    let fields = r#"rules(name: "quota") { rollout { state wave waves }
        counts { subjects staged targets attention } failures { reason namespace } }"#;
    let rollout = json!({"state": "FAILED", "wave": 1, "waves": ["ring=canary", "10%", "the rest"]});
    let [early, late] = ["early", "late"].map(|name| Client::new(&worker).with(&tenant(&bed, name, &["get", "list"])));
    let counts = json!({"subjects": 1, "staged": 0, "targets": 1, "attention": 1});
    let failures = json!([{"reason": "RolloutFailed", "namespace": "early"}]);
    assert_eq!(early.one(fields), json!([{"rollout": rollout, "counts": counts, "failures": failures}]));
    let counts = json!({"subjects": 1, "staged": 1, "targets": 1, "attention": 0});
    assert_eq!(late.one(fields), json!([{"rollout": rollout, "counts": counts, "failures": []}]));

    let refused = late.ask(r#"{ rules(name: "login") { definition } }"#);
    assert_eq!(refused["data"]["rules"], json!([{"definition": null}]));
    assert_has(&refused["errors"], "may not get rules.chandler.dev");
    bed.cluster.apply(
        &json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": {"name": "rules"},
        "rules": [{"apiGroups": ["chandler.dev"], "resources": ["rules"], "verbs": ["get"]}]}),
    );
    bed.cluster.kubectl("create clusterrolebinding rules --clusterrole rules --serviceaccount early:dev");
    until("the binding counts", || {
        bed.cluster.allows("early:dev", json!({"group": "chandler.dev", "resource": "rules", "verb": "get"}))
    });
    let definitions = early.one("rules { definition }").to_string();
    assert!(
        definitions.contains("name: login") && definitions.contains("ResourceQuota") && !definitions.contains("hunter")
    );
}
