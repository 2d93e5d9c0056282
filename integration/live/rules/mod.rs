//! What the engine does with targets that only rules can make.

mod conditions;
mod copies;
mod generated;
mod modes;
mod patches;

use super::*;

const SHOP: &str = "/api/v1/namespaces/shop";

fn config(rules: &str) -> String {
    format!("{WRITE}\nbrokers: {{enabled: false}}\ncatalog: {{enabled: false}}\nrules:\n{rules}")
}

fn bare() -> Bed {
    Bed::on(Cluster::start_bare())
}

/// A rule for the namespaces labelled `tier=team`. `keys` are its others, in YAML's flow style.
fn team_rule(name: &str, keys: &str) -> String {
    format!("- {{name: {name}, for: {{apiVersion: v1, kind: Namespace, selector: tier=team}}, {keys}}}\n")
}

/// With the team's namespace `shop`.
fn with_shop() -> Bed {
    let bed = bare();
    bed.labelled("shop", json!({"tier": "team"}));
    bed
}

fn in_shop(kind: &str, name: &str, mut content: Value) -> Value {
    content["apiVersion"] = "v1".into();
    content["kind"] = kind.into();
    content["metadata"]["namespace"] = "shop".into();
    content["metadata"]["name"] = name.into();
    content
}

impl Bed {
    /// Waits until the object has this value at the pointer. Null stands for none, and for no object.
    #[track_caller]
    fn comes_to(&self, path: &str, pointer: &str, wanted: Value) {
        let live = || self.cluster.get(path).and_then(|object| object.pointer(pointer).cloned()).unwrap_or_default();
        until(&format!("{path} has {wanted} at {pointer}"), || live() == wanted);
    }

    /// The worker has nothing to do, and `plan --live` agrees.
    #[track_caller]
    fn is_at_rest(&self, worker: &Server, config: &str) {
        worker.settles();
        let plan = self.command(&["plan", "--live"], config).ok();
        assert!(!plan.lines().last().unwrap().replace("up to date", "").contains(" to "), "{plan}");
    }
}

#[test]
fn namespaces_and_accounts_go_first_long_names_stay_valid_and_data_is_kept_on_release() {
    let config = config(
        "- name: sandbox
  for: {apiVersion: v1, kind: Namespace, selector: sandbox}
  targetNamespaces: [box-*]
  objects:
  - apiVersion: v1
    kind: Pod
    metadata: {name: p, namespace: 'box-${object.metadata.name}', labels: {of: 'sandbox-of-${object.metadata.name}'}}
    spec: {serviceAccountName: runner, containers: [{name: c, image: i}]}
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, namespace: 'box-${object.metadata.name}'}
    spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - {apiVersion: v1, kind: ServiceAccount, metadata: {name: runner, namespace: 'box-${object.metadata.name}'}}
  - {apiVersion: v1, kind: Namespace, metadata: {name: 'box-${object.metadata.name}'}}",
    );
    let (bed, owner) = (bare(), "a".repeat(63));
    bed.labelled(&owner, json!({"sandbox": ""}));
    let (worker, _relay) = bed.pair(&config);
    let order: Vec<Value> = bed.sink.of_type("applied").iter().map(|result| result["data"]["target"].clone()).collect();
    assert_eq!((order.len(), bed.sink.of_type("failed")), (4, vec![]));
    let writes = bed.proxy.take_writes();
    assert!(writes[0].starts_with("POST /api/v1/namespaces?") && writes[1].contains("/serviceaccounts"), "{writes:?}");

    let namespace = format!(
        "/api/v1/namespaces/{}",
        order.iter().find_map(|target| target["namespace"].as_str().filter(|name| !name.is_empty())).unwrap()
    );
    bed.labelled(&owner, json!({}));
    until("all four are released", || bed.sink.of_type("released").len() == 4);
    worker.settles();
    let left = ["", "/persistentvolumeclaims/data", "/serviceaccounts/runner", "/pods/p"]
        .map(|path| bed.cluster.get(&format!("{namespace}{path}")));
    assert_eq!(left.map(|object| object.map(|object| is_marked(&object))), [Some(false), Some(false), None, None]);
}

#[test]
fn neither_a_validation_error_nor_an_evaluation_error_deletes_anything() {
    let rule = |role: &str, group: &str| {
        config(&format!(
            "- name: access
  for: {{apiVersion: v1, kind: Namespace, selector: team}}
  objects:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {{name: team}}
    roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {role}}}
    subjects: [{{kind: {group}, name: '${{object.metadata.annotations.group}}'}}]"
        ))
    };
    let (bed, path) = (bare(), "/apis/rbac.authorization.k8s.io/v1/namespaces/a/rolebindings/team");
    bed.labelled("a", json!({"team": ""}));
    bed.cluster.kubectl("annotate namespace a group=g");
    let (mut worker, _relay) = bed.pair(&rule("view", "Group"));
    let before = bed.cluster.get(path).unwrap();

    // The changed role alone would recreate it, but the typo beside it means that the new one would be refused.
    bed.token(&rule("edit", "Gruop"));
    worker.reconfigure(&rule("edit", "Gruop"));
    assert!(bed.event("a", "Rejected").contains("Gruop"));
    worker.reconfigure(&rule("view", "Group"));
    bed.cluster.kubectl("annotate namespace a group-");
    assert!(bed.event("a", "RuleError").contains("No such key: group"));

    // Not even after a restart under another name.
    worker.stop();
    let worker = bed.worker(&rule("view", "Group").replace("name: access", "name: renamed"));
    until("it is held", || verdicts(&worker, "access", "Held") == 1);
    assert_eq!(bed.cluster.get(path).unwrap(), before);
}

#[test]
fn an_admission_policy_is_never_got_round_by_recreating_the_target() {
    let rule = |value: &str| {
        config(&format!(
            "- {{name: r, for: {{apiVersion: v1, kind: Namespace, selector: a}}, objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: frozen}}, data: {{k: {value}}}}}]}}"
        ))
    };
    let (bed, path) = (bare(), "/api/v1/namespaces/a/configmaps/frozen");
    bed.labelled("a", json!({"a": ""}));
    let worker = bed.worker(&rule("old"));
    worker.settles();
    let updates = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "resourceNames": ["frozen"], "operations": ["UPDATE"]});
    let policy = json!({"matchConstraints": {"resourceRules": [updates]}, "validations": [{"expression": "false", "message": "you cannot change this"}]});
    for (kind, spec) in
        [("Policy", policy), ("PolicyBinding", json!({"policyName": "freeze", "validationActions": ["Deny"]}))]
    {
        let kind = format!("ValidatingAdmission{kind}");
        bed.cluster.apply(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "freeze"}, "spec": spec}));
    }
    let edit = json!({"data": {"k": "x"}});
    until("the policy counts", || {
        bed.cluster
            .request(reqwest::Method::PATCH, &format!("{path}?dryRun=All"), "application/merge-patch+json", &edit)
            .0
            == 422
    });
    let before = bed.cluster.get(path);
    worker.reconfigure(&rule("new"));
    assert!(bed.event("a", "Rejected").contains("you cannot change this"));
    assert_eq!(bed.cluster.get(path), before);
}

#[test]
fn consent_lets_a_target_in_and_withdrawing_it_takes_it_out() {
    let config = config(
        "- name: share
  for: {apiVersion: v1, kind: ServiceAccount, selector: to}
  objects:
  - apiVersion: v1
    kind: Secret
    metadata: {name: shared, namespace: '${object.metadata.labels.to}'}
    stringData: {note: 'made-up-${object.metadata.annotations.note}'}",
    );
    let (bed, path) = (bare(), "/api/v1/namespaces/b/secrets/shared");
    ["a", "b"].iter().for_each(|name| _ = bed.labelled(name, json!({})));
    let (_worker, _relay) = bed.pair(&config);
    let metadata = json!({"namespace": "a", "name": "s", "labels": {"to": "b"}, "annotations": {"note": "x"}});
    bed.cluster.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    assert!(bed.event("a", "NoConsent").contains("chandler.dev/accept-from"));
    bed.cluster.kubectl("annotate namespace b chandler.dev/accept-from=a");
    assert_eq!(found("it is there", || bed.cluster.get(path))["data"]["note"], "bWFkZS11cC14");

    // A composed Secret is shown by `plan`, and nowhere else.
    assert!(bed.command(&["plan", "--live", "-o", "json"], &config).ok().contains("bWFkZS11cC14"));
    assert_eq!(
        found("it is announced", || bed.sink.of_type("applied").pop())["data"]["object"]["data"],
        json!({"note": "(redacted)"})
    );
    bed.cluster.kubectl("annotate namespace b chandler.dev/accept-from-");
    until("it is gone", || bed.cluster.get(path).is_none());
}

#[test]
fn adopt_takes_over_and_keep_leaves_behind_and_any_text_arrives_unchanged() {
    let config = config(
        "- name: notes
  for: {apiVersion: v1, kind: Namespace, selector: notes}
  adopt: true
  onRelease: keep
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: notes}, data: {note: '${object.metadata.annotations.note}'}}]",
    );
    let (bed, path) = (bare(), "/api/v1/namespaces/a/configmaps/notes");
    let text = "a: b\n---\n\"\\ \t\u{7f}\u{85}\u{2028}\u{feff}\u{1f30e} ${x} yes";
    bed.labelled("a", json!({"notes": ""}));
    bed.cluster.patch("/api/v1/namespaces/a", &json!({"metadata": {"annotations": {"note": text}}}));
    bed.cluster.kubectl("create configmap notes -n a --from-literal note=old --from-literal other=theirs");
    let (_worker, _relay) = bed.pair(&config);
    assert_eq!(bed.cluster.get(path).unwrap()["data"], json!({"note": text, "other": "theirs"}));
    bed.labelled("a", json!({}));
    let kept = found("it is released", || bed.cluster.get(path).filter(|object| !is_marked(object)));
    assert_eq!(kept["data"]["note"], text);
}

#[test]
fn a_rule_that_feeds_on_its_own_output_is_stopped_and_reported() {
    let config = config(
        "- name: chain
  for: {apiVersion: v1, kind: ServiceAccount, selector: seed}
  objects: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: '${object.metadata.name}-x', labels: {seed: ''}}}]
- name: counter
  for: {apiVersion: v1, kind: Namespace, selector: counter}
  lookups: [configmaps/v1]
  objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: count}
    data:
      count: \"${lookup('v1', 'ConfigMap', 'b', 'count') == null ? '' : lookup('v1', 'ConfigMap', 'b', 'count').data.count}x\"",
    );
    let bed = bare();
    let (worker, _relay) = bed.pair(&config);
    bed.labelled("a", json!({}));
    bed.cluster.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "a", "name": "s", "labels": {"seed": ""}}}));
    bed.labelled("b", json!({"counter": ""}));
    assert!(bed.event("a", "Loop").contains("own output") && bed.event("b", "Loop").contains("own output"));
    assert_eq!(bed.cluster.list("/api/v1/namespaces/a/serviceaccounts").len(), 2);
    assert!(worker.metric("effects_total{effect=\"update\",planner=\"counter\"") <= 17);
}
