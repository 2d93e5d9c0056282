//! What a backfill asks of the API server, how it gives way to it, and what it says meanwhile.

use super::*;

fn rule(object: &str) -> String {
    format!(
        "{WRITE}\nbrokers: {{enabled: false}}\nrules:\n- name: r\n  \
         for: {{apiVersion: v1, kind: Namespace, selector: {INJECTION}=enabled}}\n  objects:\n  - {object}"
    )
}

/// The method of each request for one ConfigMap in the namespace `a`.
fn methods(bed: &Bed) -> Vec<String> {
    let requests = bed.proxy.take().into_iter().filter(|request| request.contains("/namespaces/a/configmaps"));
    let requests = requests.filter(|request| !request.contains("/other"));
    requests.map(|request| request.split(' ').next().unwrap().to_owned()).collect()
}

const PATH: &str = "/api/v1/namespaces/a/configmaps/c";
const EMPTY: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}";

#[test]
fn a_claim_without_fields_is_posted_and_can_gain_fields_and_lose_them_again() {
    let bed = Bed::new();
    bed.namespace("a", "enabled");
    let (worker, _relay) = bed.pair(&rule(EMPTY));
    assert_eq!(methods(&bed), ["POST"]);

    let enforced = rule(EMPTY) + "\n  mode: enforce";
    worker.reconfigure(&enforced);
    worker.settles();
    assert_eq!(methods(&bed), [""; 0]);
    bed.cluster.patch(PATH, &json!({"data": {"added": "x"}}));
    until("the addition has gone", || bed.cluster.get(PATH).unwrap()["data"].is_null());

    worker.reconfigure(&rule("{apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {a: b}}, data: {k: v}}"));
    until("it has the fields", || bed.cluster.get(PATH).unwrap()["data"] == json!({"k": "v"}));
    worker.reconfigure(&rule(EMPTY));
    until("it has lost them", || bed.cluster.get(PATH).unwrap()["data"].is_null());
    assert_eq!(bed.cluster.get(PATH).unwrap()["metadata"]["labels"], json!({"chandler.dev/instance": "default"}));
}

#[test]
fn a_claim_with_fields_takes_one_apply_and_so_does_its_change_whatever_the_relay_sends_back() {
    let bed = Bed::new();
    let config =
        |value| rule(&format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}, data: {{k: {value}}}}}"));
    bed.namespace("a", "enabled");
    let (worker, _relay) = bed.pair(&rule(EMPTY).replace("name: c", "name: other"));
    bed.proxy.take();
    worker.reconfigure(&config("v"));
    until("it exists", || bed.cluster.get(PATH).is_some());
    worker.reconfigure(&config("w"));
    until("it has changed", || bed.cluster.get(PATH).unwrap()["data"]["k"] == "w");
    bed.namespace("later", "enabled");
    until("later events are in", || bed.cluster.get("/api/v1/namespaces/later/configmaps/c").is_some());
    assert_eq!(methods(&bed), ["PATCH", "PATCH"]);
}

#[test]
fn under_a_grant_for_one_name_an_apply_takes_the_place_of_the_post() {
    let bed = Bed::new();
    bed.namespace("a", "enabled");
    let config = rule(EMPTY) + "\nexports: {enabled: false}";
    let mut manifests = documents(&Chandler::new(&["manifests", "rbac"]).config(&config).run().ok());
    let role = manifests.iter_mut().find(|manifest| manifest["kind"] == "ClusterRole").unwrap();
    let rules = role["rules"].as_array_mut().unwrap();
    for rule in rules.iter_mut().filter(|rule| rule["resources"] == json!(["configmaps"])) {
        rule["resourceNames"] = json!(["c"]);
    }
    rules.push(json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["list"]}));
    let manifests: Vec<String> = manifests.iter().map(Value::to_string).collect();
    let worker = bed.worker_as(&bed.cluster.grant(&manifests.join("\n---\n")), &config);
    until("it exists", || bed.cluster.get(PATH).is_some());
    assert_eq!(methods(&bed), ["POST", "PATCH"]);

    worker.send(&watch_event("add", &bed.namespace("b", "enabled")));
    until("both are announced", || bed.sink.of_type("applied").len() == 2);
    assert!(bed.proxy.take_writes().iter().all(|write| write.starts_with("PATCH")));
    assert_eq!((bed.sink.of_type("failed").len(), worker.metric("permission_missing")), (0, 0));
}

#[test]
fn priority_and_fairness_slows_a_backfill_down_which_says_how_far_it_has_got() {
    let bed = Bed::new();
    bed.namespaces(300);
    let flow_control = "
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata: {name: narrow}
spec: {type: Limited, limited: {nominalConcurrencyShares: 1, borrowingLimitPercent: 0, limitResponse: {type: Reject}}}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {name: narrow}
spec:
  priorityLevelConfiguration: {name: narrow}
  matchingPrecedence: 500
  rules:
  - subjects: [{kind: Group, group: {name: 'system:serviceaccounts'}}]
    resourceRules: [{verbs: [create], apiGroups: [eventing.knative.dev], resources: [brokers], namespaces: ['*']}]";
    for object in documents(flow_control) {
        bed.cluster.apply(&object);
    }
    until("the schema is in use", || {
        let schema = bed.cluster.get("/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas/narrow").unwrap();
        schema["status"]["conditions"][0]["status"] == "False"
    });

    let worker = bed.worker(WRITE);
    worker.logs("answered 429, so writes slow down");
    assert!(worker.metric("write_rate_limit ") < 1000);
    let line: Value = serde_json::from_str(&worker.logs("a backfill is under way")).unwrap();
    assert_eq!(line["written"].as_u64().unwrap() + line["remaining"].as_u64().unwrap(), 300);
    assert!(worker.metric("backfill_written ") > 0 && worker.metric("backfill_remaining ") > 0);

    let line: Value = serde_json::from_str(&worker.logs("the backfill has ended")).unwrap();
    assert_eq!((&line["written"], &line["unfinished"]), (&json!(300), &json!(0)));
    assert_eq!((bed.brokers().len(), worker.metric("backfill_"), bed.sink.of_type("failed").len()), (300, 0, 0));
}
