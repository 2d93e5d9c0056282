//! `statusCondition`: what a team's pipeline waits for.

use super::*;

const CONDITION: &str = "/status/conditions/0";

fn map_rule(name: &str, key: &str) -> String {
    let map = format!("apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{'{key}': x}}");
    team_rule(name, &format!("statusCondition: Provisioned, objects: [{{{map}}}]"))
}

impl Bed {
    /// Waits for the first condition to have that status and reason, and returns its message.
    #[track_caller]
    fn condition(&self, path: &str, status: &str, reason: &str) -> String {
        found(&format!("{path} is {status} for the reason {reason}"), || {
            let condition = self.cluster.get(path)?.pointer(CONDITION)?.clone();
            (condition["status"] == status && condition["reason"] == reason).then(|| condition["message"].to_string())
        })
    }
}

#[test]
fn kubectl_waits_until_every_rule_that_names_the_condition_is_done() {
    let bed = bare();
    let rules = |key: &str| config(&(map_rule("a", "k") + &map_rule("b", key)));
    let (mut worker, _relay) = bed.pair(&rules("k"));
    bed.labelled("shop", json!({"tier": "team"}));
    bed.cluster.kubectl("wait --for=condition=Provisioned namespace/shop");
    assert_eq!(bed.cluster.list("/api/v1/namespaces/shop/configmaps").len(), 2);
    worker.settles();
    assert_eq!((bed.proxy.take_writes().len(), bed.sink.of_type("applied").len()), (3, 2));

    worker.reconfigure(&rules("not a key"));
    assert!(bed.condition(SHOP, "False", "Rejected").contains("ConfigMap shop/b"));
    worker.reconfigure(&rules("${object.absent}"));
    bed.condition(SHOP, "False", "RuleError");
    worker.reconfigure(&rules("k"));
    bed.condition(SHOP, "True", "Applied");

    worker.stop();
    bed.proxy.take();
    worker = bed.worker(&rules("k"));
    worker.settles();
    assert_eq!(bed.proxy.take_writes(), [""; 0]);
    worker.stop();
    let _worker = bed.worker_as(&bed.token(&rules("k")), &config("  []"));
    bed.comes_to(SHOP, "/status/conditions", Value::Null);
}

#[test]
fn the_condition_is_pending_while_a_slow_write_is_under_way() {
    let bed = with_shop();
    let (worker, _relay) = bed.pair(&config(&map_rule("a", "k")));
    bed.condition(SHOP, "True", "Applied");
    bed.proxy.inject(|request| {
        request.starts_with("PATCH /api/v1/namespaces/shop/configmaps").then_some(Fault::Answer(409, json!({})))
    });
    worker.reconfigure(&config(&map_rule("a", "new")));
    bed.condition(SHOP, "False", "Pending");
    bed.proxy.inject(|_| None);
    bed.condition(SHOP, "True", "Applied");
    bed.labelled("shop", json!({}));
    bed.comes_to(SHOP, "/status/conditions", Value::Null);
}

#[test]
fn other_conditions_stay_and_a_kind_without_any_is_told_so() {
    let bed = with_shop();
    bed.cluster.install_stand_in("eventing.knative.dev", "v1", "Widget");
    let path = "/apis/eventing.knative.dev/v1/namespaces/shop/widgets/w";
    let metadata = json!({"namespace": "shop", "name": "w"});
    bed.cluster.apply(&json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Widget", "metadata": metadata}));
    let ready = json!({"type": "Ready", "status": "Unknown"});
    bed.cluster.patch(&format!("{path}/status"), &json!({"status": {"conditions": [ready]}}));
    bed.cluster.apply(&in_shop("ServiceAccount", "s", json!({"metadata": {"labels": {"chosen": ""}}})));
    let rules = |ty: &str| {
        config(&format!(
            "- name: a
  for: [{{apiVersion: eventing.knative.dev/v1, kind: Widget}}, {{apiVersion: v1, kind: ServiceAccount, selector: chosen}}]
  statusCondition: {ty}
  objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: '${{object.metadata.name}}'}}}}]"
        ))
    };
    let worker = bed.worker(&rules("Provisioned"));
    let _relay = bed.relay(&rules("Provisioned"), &worker.url);
    assert!(bed.event("shop", "Rejected").contains("a ServiceAccount has no status.conditions"));
    bed.cluster.patch(path, &json!({"spec": {"changed": true}}));
    bed.comes_to(path, "/status/conditions/1/observedGeneration", json!(2));
    assert_eq!(bed.cluster.list("/api/v1/namespaces/shop/configmaps").len(), 2);

    worker.reconfigure(&rules("Ready"));
    bed.event("shop", "Conflict");
    bed.comes_to(path, "/status/conditions", json!([ready]));
}

#[test]
fn the_built_in_planners_have_a_condition_and_can_be_paused() {
    let bed = Bed::new();
    let sections = |paused: bool| {
        let keys = format!("paused: {paused}, statusCondition: Provisioned");
        format!("{WRITE}\ncatalog: {{enabled: false}}\nbrokers: {{{keys}}}\nexports: {{{keys}}}")
    };
    bed.namespace("shop", "enabled");
    let annotations = json!({"chandler.dev/exports": "[{kind: ConfigMap, name: db}]"});
    let service = json!({"metadata": {"annotations": annotations}, "spec": {"ports": [{"port": 80}]}});
    let service = Cluster::path_of(&bed.cluster.apply(&in_shop("Service", "db", service)));
    let (worker, _relay) = bed.pair(&sections(true));
    until("both are paused", || {
        verdicts(&worker, "brokers", "Paused") > 0 && verdicts(&worker, "exports", "Paused") > 0
    });
    assert_eq!(bed.proxy.take_writes(), [""; 0]);

    worker.reconfigure(&sections(false));
    bed.condition(SHOP, "True", "Applied");
    bed.condition(&service, "True", "Applied");
    assert!(
        bed.cluster.get(&broker_path("shop")).and(bed.cluster.get("/api/v1/namespaces/shop/configmaps/db")).is_some()
    );
}
