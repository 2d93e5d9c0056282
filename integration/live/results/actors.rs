//! Who and what a result names, with audit events under the printed policy as the only source.

use tempfile::TempDir;

use super::*;
use crate::queries::client::Client;

#[test]
fn each_result_of_one_audit_batch_names_its_own_cause_and_a_repair_what_had_drifted() {
    let config = format!("{WRITE}\n{NOTES}");
    let (mut cluster, folder) = (Cluster::start_quiet(), TempDir::new().unwrap());
    let [policy, log] = ["policy.yaml", "audit.log"].map(|name| folder.path().join(name));
    std::fs::write(&policy, Chandler::new(&["manifests", "audit-policy"]).config(&config).run().ok()).unwrap();
    cluster.restart_with(&format!("--audit-policy-file {} --audit-log-path {}", policy.display(), log.display()));
    let bed = Bed::on(cluster);
    let worker = bed.worker(&config);
    worker.settles();
    let as_user =
        |user: &str, command: &str| bed.cluster.kubectl(&format!("--as {user} --as-group system:masters {command}"));
    let mut shipped = 0;
    let mut ship_until = |last_user: &str| {
        let read = || std::fs::read_to_string(&log).unwrap().split_off(shipped);
        let batch =
            found("it is logged", || Some(read()).filter(|lines| lines.contains(last_user) && lines.ends_with('\n')));
        shipped += batch.len();
        assert_no_secret(&batch);
        assert_eq!(worker.post(&[], batch).0, 202);
    };
    let actor_of = |namespace: &str, planner: &str, effect: &str, count: usize| {
        let wanted = |event: &&Value| {
            event["namespace"] == namespace && event["planner"] == planner && event["effect"] == effect
        };
        let result =
            found("it is applied", || bed.sink.of_type("applied").iter().filter(wanted).nth(count - 1).cloned());
        (result["data"]["actor"]["impersonatedUser"].clone(), result["data"]["drift"].clone())
    };

    bed.labelled("one", json!({}));
    bed.labelled("two", json!({}));
    bed.cluster.kubectl("create secret generic s --from-literal k=made-up-1 --save-config");
    as_user("ann", &format!("label namespace one {INJECTION}=enabled"));
    as_user("bob", "label namespace two noted=yes a=1");
    ship_until("bob");
    assert_eq!(actor_of("one", "brokers", "create", 1), (json!("ann"), Value::Null));
    assert_eq!(actor_of("two", "notes", "create", 1), (json!("bob"), Value::Null));

    as_user("ann", "label namespace one unrelated=yes");
    as_user("cyd", "delete broker default -n one");
    as_user("dee", r#"patch configmap note -n two --type merge -p {"data":{"a":"private-value","b":null}}"#);
    ship_until("dee");
    assert_eq!(actor_of("one", "brokers", "create", 2).0, "cyd");
    let drift = json!([{"path": "data.a", "manager": "kubectl-patch"}, {"path": "data.b", "manager": null}]);
    assert_eq!(actor_of("two", "notes", "repair", 1), (json!("dee"), drift));
    assert!(!json!(bed.sink.events()).to_string().contains("private-value"));

    // A watch says nothing of who did it, and whoever last changed the subject did not.
    let broker = bed.broker("one");
    bed.cluster.delete(&broker_path("one"));
    let mut last_state = broker.clone();
    last_state["metadata"]["resourceVersion"] = bed.cluster.get(BROKERS).unwrap()["metadata"]["resourceVersion"].take();
    worker.send(&watch_event("delete", &last_state));
    assert_eq!(actor_of("one", "brokers", "create", 3).0, Value::Null);

    as_user("eve", "label broker default -n one mine=yes");
    as_user(
        "controller",
        r#"patch broker default -n one --subresource status --type merge -p {"status":{"observedGeneration":7}}"#,
    );
    ship_until("\"controller\"");
    let query = r#"genericGet(schema: "brokers.eventing.knative.dev/v1", namespace: "one", name: "default") { raw lastChange { impersonatedUser } }"#;
    let shown = Client::new(&worker).with(ADMIN_TOKEN).one(query);
    assert_eq!(
        (&shown["raw"]["status"]["observedGeneration"], &shown["lastChange"]["impersonatedUser"]),
        (&json!(7), &json!("eve"))
    );
    assert!(
        worker.metric("last_audit_event_timestamp_seconds") >= worker.metric("last_watched_change_timestamp_seconds")
    );
    assert!(worker.metric("last_watched_change_timestamp_seconds") > 0);
}
