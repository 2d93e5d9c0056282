//! Shaping Brokers, moving from sugar, and the rest of the ambient experience.

use super::*;

fn trigger(namespace: &str, name: &str, spec: Value) -> Value {
    let mut trigger = json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Trigger", "metadata": {"namespace": namespace, "name": name}, "spec": spec});
    trigger["spec"]["subscriber"] = json!({"uri": "http://subscriber"});
    trigger
}

#[test]
fn delivery_rolls_out_and_a_changed_class_is_a_verdict_and_no_retry() {
    let bed = Bed::new();
    bed.namespace("a", "enabled");
    let config = |class: &str, retry: u8| format!("{WRITE}\nbrokers: {{class: {class}, delivery: {{retry: {retry}}}}}");
    let (worker, _relay) = bed.pair(&config("Kafka", 1));
    let plan = bed.command(&["plan", "--live"], &config("Kafka", 2)).ok();
    assert!(plan.contains("-    retry: 1\n") && plan.contains("+    retry: 2\n"), "{plan}");
    worker.reconfigure(&config("Kafka", 2));
    until("it has rolled out", || bed.broker("a")["spec"]["delivery"]["retry"] == 2);

    let before = bed.broker("a");
    bed.proxy.take();
    worker.reconfigure(&config("Other", 2));
    assert!(bed.event("a", "Immutable").contains("broker.class cannot be changed"));
    worker.settles();
    assert!(bed.proxy.take_writes().iter().all(|write| write.contains("/events/")));

    // Knative's webhook, which the test bed lacks, refuses with a 400.
    let refusal = json!({"message": "admission webhook denied the request: validation failed: Immutable fields changed (-old +new): spec"});
    bed.proxy.inject(move |request| is_write_to(request, "/brokers").then(|| Fault::Answer(400, refusal.clone())));
    worker.reconfigure(&config("Kafka", 3));
    worker.logs("Immutable fields changed");
    bed.namespace("b", "enabled");
    until("a later write has been tried", || bed.sink.of_type("failed").len() == 2);
    assert_eq!(
        (bed.proxy.take_writes().iter().filter(|write| write.contains("/a/brokers/")).count(), bed.broker("a")),
        (1, before)
    );
}

#[test]
fn adopt_takes_over_sugars_brokers_and_no_others() {
    let bed = Bed::new();
    bed.namespaces(2);
    let mut injected = own_broker("n0");
    injected["metadata"]["labels"] = json!({"eventing.knative.dev/injected": "true"});
    let (injected, theirs) = (
        bed.cluster.create("/apis/eventing.knative.dev/v1/namespaces/n0/brokers", &injected),
        bed.cluster.apply(&own_broker("n1")),
    );
    bed.worker(&format!("{WRITE}\nbrokers: {{adopt: true, delivery: {{retry: 4}}}}")).settles();
    let adopted = bed.broker("n0");
    assert!(
        is_marked(&adopted)
            && adopted["metadata"]["uid"] == injected["metadata"]["uid"]
            && adopted["spec"]["delivery"]["retry"] == 4
    );
    assert_eq!(bed.broker("n1"), theirs);
}

#[test]
fn triggers_claim_their_broker_or_are_told_that_it_is_missing() {
    let bed = Bed::new();
    bed.namespace("a", "other");
    let (_worker, _relay) = bed.pair(DELETING);
    bed.cluster.apply(&trigger("a", "lost", json!({"broker": "nowhere"})));
    assert!(bed.event("a", "BrokerMissing").contains("Broker a/nowhere does not exist"));
    let asking = ["one", "two"].map(|name| {
        let mut asking = trigger("a", name, json!({"broker": "default"}));
        asking["metadata"]["annotations"] = json!({INJECTION: "enabled"});
        bed.cluster.apply(&asking)
    });
    let claimants = || {
        bed.broker("a")["metadata"]["annotations"]["chandler.dev/claimants"]
            .as_str()
            .unwrap()
            .matches("Trigger")
            .count()
    };
    until("both claim it", || claimants() == 2);
    bed.cluster.delete(&Cluster::path_of(&asking[0]));
    until("one claims it", || claimants() == 1);
    bed.cluster.delete(&Cluster::path_of(&asking[1]));
    until("it is released", || bed.brokers().is_empty());
}

#[test]
fn the_brokers_address_is_kept_in_a_config_map_even_while_it_vanishes() {
    let bed = Bed::new();
    bed.namespace("a", "enabled");
    let (worker, _relay) = bed.pair(WRITE);
    let url = || {
        bed.cluster.get("/api/v1/namespaces/a/configmaps/broker-env").map(|found| found["data"]["BROKER_URL"].clone())
    };
    let set =
        |address: Value| bed.cluster.patch(&(broker_path("a") + "/status"), &json!({"status": {"address": address}}));
    assert_eq!(url(), None);
    set(json!({"url": "http://one"}));
    until("it is bound", || url() == Some(json!("http://one")));
    set(Value::Null);
    until("it is held", || verdicts(&worker, "brokers-env", "Held") == 1);
    assert_eq!(url(), Some(json!("http://one")));
    bed.namespace("a", "disabled");
    until("it is deleted", || url().is_none());
}

#[test]
fn the_admission_policy_gives_a_trigger_its_namespaces_broker() {
    let bed = Bed::new();
    let config =
        "brokers: {triggerSelector: wants, profiles: [{namespaceSelector: 'tier in (gold), !plain', name: main}]}";
    let printed = |version| {
        documents(&Chandler::new(&["manifests", "admission", "--api-version", version]).config(config).run().ok())
    };
    assert_eq!(
        Value::from(printed("v1")).to_string().replace("k8s.io/v1\"", "k8s.io/v1beta1\""),
        Value::from(printed("v1beta1")).to_string()
    );
    printed("v1beta1").iter().for_each(|object| _ = bed.cluster.apply(object));
    bed.labelled("gold", json!({INJECTION: "enabled", "tier": "gold"}));
    for (name, injection) in
        [("usual", "enabled"), ("unselected", "other"), ("out", "disabled"), ("knative-x", "enabled")]
    {
        bed.namespace(name, injection);
    }
    let defaulted = |namespace: &str, spec: Value, labels: Value| {
        let mut object = trigger(namespace, "t", spec);
        object["metadata"]["labels"] = labels;
        bed.cluster.create(&format!("/apis/eventing.knative.dev/v1/namespaces/{namespace}/triggers?dryRun=All"), &object)["spec"]["broker"].clone()
    };
    // The API server answers 503 while it has the policy but not yet the new CRD's schema.
    until("the policy is loaded", || {
        let path = "/apis/eventing.knative.dev/v1/namespaces/usual/triggers?dryRun=All";
        let (_, answer) =
            bed.cluster.request(reqwest::Method::POST, path, "application/json", &trigger("usual", "t", json!({})));
        answer["spec"]["broker"] == "default"
    });
    for (namespace, spec, labels, expected) in [
        ("gold", json!({}), json!({}), json!("main")),
        ("gold", json!({"broker": "own"}), json!({}), json!("own")),
        ("gold", json!({"brokerRef": {"kind": "Broker", "name": "x"}}), json!({}), Value::Null),
        ("unselected", json!({}), json!({}), Value::Null),
        ("unselected", json!({}), json!({"wants": ""}), json!("default")),
        ("out", json!({}), json!({"wants": ""}), Value::Null),
        ("knative-x", json!({}), json!({}), Value::Null),
    ] {
        assert_eq!(defaulted(namespace, spec.clone(), labels), expected, "{namespace} {spec}");
    }

    // The field is immutable, so it must survive every way of sending the same file again, even under a new profile.
    let file = bed.cluster.file(&trigger("gold", "t", json!({})));
    for verb in ["apply", "apply", "replace", "apply --server-side", "apply --server-side"] {
        assert_eq!(bed.cluster.kubectl(&format!("{verb} -f {file} -o jsonpath={{.spec.broker}}")), "main", "{verb}");
        bed.namespace("gold", "disabled");
    }
}
