//! What a Rule's status says, to kubectl and to Argo CD's health check.

use std::process::Command;

use super::*;

fn in_lua(value: &Value) -> String {
    let table = |members: Vec<String>| format!("{{{}}}", members.join(", "));
    match value {
        Value::Null => "nil".to_owned(),
        Value::Array(items) => table(items.iter().map(in_lua).collect()),
        Value::Object(members) => {
            table(members.iter().map(|(key, it)| format!("[{key:?}] = {}", in_lua(it))).collect())
        }
        scalar => scalar.to_string(),
    }
}

/// Argo CD runs the check in Lua 5.1, with the object as `obj`.
fn health(rule: &Value) -> String {
    let patch = documents(&std::fs::read_to_string(in_repository("deploy/rules/argocd-health.yaml")).unwrap());
    let check = patch[0]["data"]["resource.customizations.health.chandler.dev_Rule"].as_str().unwrap();
    let script = format!("obj = {}\nio.write((function()\n{check}\nend)().status)", in_lua(rule));
    let lua = std::env::var_os("CHANDLER_TEST_LUA").expect("run the tests with integration/run");
    let output = Command::new(lua).args(["-e", &script]).output().unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// The true conditions, and the health.
fn standing(rule: &Value) -> String {
    let conditions = rule["status"]["conditions"].as_array().unwrap().iter().filter(|it| it["status"] == "True");
    conditions.map(|it| format!("{} ", it["type"].as_str().unwrap())).chain([health(rule)]).collect()
}

/// The row of `kubectl get rules`, less its age.
fn row(bed: &Bed) -> String {
    let table = bed.cluster.kubectl("get rules --no-headers");
    let words: Vec<&str> = table.split_whitespace().collect();
    words[..words.len() - 1].join(" ")
}

#[test]
fn the_status_follows_a_rule_through_a_failure_a_rollout_and_a_pause_and_a_restart_writes_none() {
    let bed = bed();
    let mut team = rule("team");
    assert_eq!(standing(&bed.cluster.apply(&team)), "Progressing");
    assert_eq!(row(&bed), "team Unknown Unseen");
    bed.cluster.kubectl("create configmap team -n b");
    let (mut worker, relay) = bed.pair(ON);
    let stalled = with_reason(&bed, "team", "NotOurs");
    assert_eq!([standing(&stalled), row(&bed)], ["Stalled Degraded", "team False NotOurs 2 2 1"]);
    let failure = &stalled["status"]["failures"][0];
    assert_eq!([&failure["subject"], &failure["target"]], ["Namespace b", "ConfigMap b/team"]);

    team["spec"]["adopt"] = true.into();
    assert_eq!(health(&bed.cluster.apply(&team)), "Progressing");
    bed.cluster.kubectl("wait --for=condition=Ready --timeout=2m rule/team");
    assert_eq!(made(&bed, "team").len(), 2);
    let ready = with_reason(&bed, "team", "Applied");
    assert_eq!([standing(&ready), row(&bed)], ["Ready Healthy", "team True Applied 2 2 0"]);

    worker.stop();
    drop(relay);
    bed.proxy.take();
    let (worker, _relay) = bed.pair(ON);
    bed.labelled("c", json!({"tier": "team"}));
    until("it counts", || row(&bed) == "team True Applied 3 3 0");
    assert_eq!(bed.proxy.take_writes().iter().filter(|write| write.contains("rules/team")).count(), 1);

    team["spec"]["rollout"] = json!({"waves": ["ring=a"], "approval": true});
    team["spec"]["objects"][0]["data"]["more"] = "yes".into();
    bed.cluster.apply(&team);
    let waiting = with_reason(&bed, "team", "AwaitingApproval");
    assert_eq!([standing(&waiting), row(&bed)], ["Reconciling Suspended", "team False AwaitingApproval 3 3 0 1/2"]);
    worker
        .reconfigure(&ON.replace("write,", &format!("write, approvedRollouts: [{}],", waiting["status"]["revision"])));
    with_reason(&bed, "team", "Applied");

    team["spec"]["paused"] = true.into();
    bed.cluster.apply(&team);
    with_reason(&bed, "team", "Applied");
    bed.cluster.kubectl("delete configmap team -n a");
    assert_eq!(standing(&with_reason(&bed, "team", "Paused")), "Suspended");
}
