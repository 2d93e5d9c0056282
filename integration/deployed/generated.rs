//! `deploy/` and `chandler manifests` agree.

use std::collections::BTreeSet;

use super::*;

pub const SOURCES: &[&str] = &["sources", "--with", "serving.knative.dev/v1"];

/// All that the bindings among these objects give to an account, one line for each verb on each resource.
pub fn permissions(objects: &[Value], account: &str) -> BTreeSet<String> {
    let mut lines = BTreeSet::new();
    let is_bound = |binding: &&Value| each(&binding["subjects"]).iter().any(|subject| subject["name"] == account);
    for binding in objects.iter().filter(is_bound) {
        let (wanted, place) = (&binding["roleRef"], binding["metadata"]["namespace"].as_str().unwrap_or("the cluster"));
        let role =
            objects.iter().find(|role| role["kind"] == wanted["kind"] && role["metadata"]["name"] == wanted["name"]);
        let Some(role) = role else {
            lines.insert(format!("in {place}: what {} may get and \"list\"", wanted["name"]));
            assert_eq!(wanted["name"], "source-observer");
            continue;
        };
        for rule in each(&role["rules"]) {
            let names = rule.get("resourceNames").cloned().unwrap_or(json!(["*"]));
            let parts = [&rule["verbs"], &rule["resources"], &rule["apiGroups"], &names];
            lines.extend(parts.into_iter().fold(vec![format!("in {place}:")], |starts, words| {
                starts.iter().flat_map(|start| each(words).iter().map(move |word| format!("{start} {word}"))).collect()
            }));
        }
    }
    lines
}

#[test]
fn every_mix_holds_just_what_the_generator_derives_from_its_config() {
    for mix in MIXES {
        let overlay = Overlay::with(mix);
        for (component, account, args) in [
            ("", "chandler", &["rbac"][..]),
            ("relay", "chandler-relay", &["rbac", "--relay"]),
            ("apiserversource", "chandler-source", SOURCES),
        ] {
            let derived = if mix.contains(component) { overlay.generated(args) } else { Vec::new() };
            let (wanted, given) = (permissions(&derived, account), permissions(&overlay.objects, account));
            assert_eq!(wanted.is_empty(), !mix.contains(component));
            let (lacks, spare) = (Vec::from_iter(wanted.difference(&given)), Vec::from_iter(given.difference(&wanted)));
            assert!(wanted == given, "with [{mix}], {account} lacks {lacks:#?} and has no need of {spare:#?}");
        }
        let admission =
            if mix.contains("v1beta1") { &["admission", "--api-version", "v1beta1"][..] } else { &["admission"] };
        for (component, kind, args) in
            [("apiserversource", "ApiServerSource", SOURCES), ("trigger-defaulting", "MutatingAdmission", admission)]
        {
            let of_kind = |objects: &[Value]| {
                BTreeSet::from_iter(
                    objects.iter().filter(|object| text(&object["kind"]).starts_with(kind)).map(Value::to_string),
                )
            };
            if mix.contains(component) {
                assert_eq!(
                    of_kind(&overlay.objects),
                    of_kind(&overlay.generated(args)),
                    "{mix}: run `chandler manifests {args:?}`"
                );
            }
        }
    }
}

#[test]
fn without_write_nothing_may_be_changed_and_bind_is_limited_to_the_roles_named() {
    let worker = |mix| permissions(&Overlay::with(mix).objects, "chandler");
    let is_harmless = |line: &String| ["\"get\"", "\"list\"", "reviews\""].iter().any(|word| line.contains(word));
    assert!(worker("relay pipelines").iter().all(is_harmless));
    let binds = Vec::from_iter(worker("relay write pipelines").into_iter().filter(|line| line.contains("\"bind\"")));
    assert!(binds.len() == 3 && binds.iter().all(|line| line.contains("\"kabanero-pipeline-")), "{binds:?}");
}

#[test]
fn sources_send_secrets_as_references_and_watch_namespaces_and_each_add_on_apart() {
    let config = "instance: b\nquery: {kinds: [secrets/v1, nodes/v1, networkpolicies.networking.k8s.io/v1, widgets.example.com/v1,
        ingressclasses.networking.k8s.io/v1, monkeys.example.com/v1]}";
    let run = |args: &[&str]| Chandler::new(&[&["manifests", "sources"], args].concat()).config(config).run();
    let finished = run(&["-n", "ops", "--with", "kafka.strimzi.io/v1"]);
    assert!(finished.stderr.contains("cannot spell the plural monkeys.example.com"), "{}", finished.stderr);
    assert!(
        finished.stderr.contains("enmasse.io/v1beta1") && !finished.stderr.contains("strimzi"),
        "{}",
        finished.stderr
    );
    let objects = documents(&finished.ok());
    let source_of = |kind: &str| {
        let has_it =
            |source: &&Value| each(&source["spec"]["resources"]).iter().any(|resource| resource["kind"] == kind);
        let [source] = Vec::from_iter(objects.iter().filter(has_it))[..] else { panic!("{kind}") };
        let spec = &source["spec"];
        assert_eq!([&source["metadata"]["namespace"], &spec["sink"]["ref"]["name"]], ["ops", "chandler-b-events"]);
        (text(&spec["mode"]), spec["namespaceSelector"] == json!({}), each(&spec["resources"]).len())
    };
    assert_eq!(source_of("Secret"), ("Reference", true, 1));
    assert_eq!(source_of("Namespace"), ("Resource", false, 1));
    assert_eq!([source_of("node"), source_of("ingressclass")], [("Resource", false, 2); 2]);
    assert_eq!([source_of("widget"), source_of("Kafka")], [("Resource", true, 1); 2]);
    assert_eq!(source_of("networkpolicy"), source_of("Broker"));
    let marked =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "selector": {"matchLabels": {"chandler.dev/instance": "b"}}});
    assert!(objects.iter().any(|source| each(&source["spec"]["resources"]).contains(&marked)));

    let finished = run(&["--with", "kafka.strimzi.io"]);
    assert!(finished.status == 2 && finished.stderr.contains("no kind with that apiVersion"), "{}", finished.stderr);
}

#[test]
fn the_shipped_audit_policy_and_event_types_are_the_printed_ones() {
    let overlay = Overlay::with("relay write audit");
    for (file, command) in
        [("components/audit/api-server/policy.yaml", "audit-policy"), ("base/event-types.yaml", "event-types")]
    {
        let shipped = documents(&std::fs::read_to_string(in_repository("deploy").join(file)).unwrap());
        assert!(shipped == overlay.generated(&[command]), "{file}: run `chandler manifests {command}`");
    }
}

#[test]
fn the_audit_policy_has_the_kinds_of_rules_and_never_the_body_of_a_secret() {
    let config = "query: {kinds: [serviceaccounts/v1]}\nrules: [{name: r, for: {apiVersion: v1, kind: Secret},
        objects: [{apiVersion: example.com/v1, kind: Widget, metadata: {name: w}}]}]";
    let policy = documents(&Chandler::new(&["manifests", "audit-policy"]).config(config).run().ok()).remove(0);
    let (first, others) = each(&policy["rules"]).split_first().unwrap();
    assert_eq!(
        (&first["level"], &first["resources"][0]["resources"]),
        (&json!("Metadata"), &json!(["secrets", "serviceaccounts/token"]))
    );
    let others = json!(others).to_string();
    assert!(others.contains("\"widgets\"") && !others.contains("secrets") && !others.contains('*'), "{others}");
}

#[test]
fn the_trigger_in_the_manual_gets_just_the_problems_in_chandlers_own_catalog() {
    let manual = std::fs::read_to_string(in_repository("docs/results.md")).unwrap();
    let trigger = manual.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let input = format!("{}\n---\n{trigger}", Overlay::with("relay").text);
    let entities = Chandler::new(&["plan", "--catalog", "-o", "json"]).run_with(input.as_bytes()).json();
    let described =
        each(&entities).iter().find(|entity| entity["metadata"]["name"] == "trigger-shop-problems").unwrap();
    let apis = ["cleared", "raised"].map(|end| format!("api:chandler/chandler-verdict-{end}"));
    assert_eq!(described["spec"]["consumesApis"], json!(apis));
}

#[test]
fn with_a_hubs_config_a_command_about_one_cluster_asks_for_its_name() {
    for (command, cause) in [
        ("release", "release needs --cluster NAME"),
        ("plan --live", "plan --live needs --cluster NAME"),
        ("manifests rbac --live", "need --cluster NAME"),
        ("manifests rbac --previous config.yaml", "need --cluster NAME"),
        ("manifests rbac --rule config.yaml", "from the config alone"),
        // With a name, it goes on to look for that cluster.
        ("release --cluster lab", "no cluster found"),
        ("plan --live --cluster lab", "no cluster found"),
    ] {
        let config = "fleet: {clusters: [{name: lab, access: write, kubeconfig: lab}]}";
        let finished = Chandler::new(&Vec::from_iter(command.split(' '))).config(config).run();
        assert!(finished.status == 2 && finished.stderr.contains(cause), "{command}: {}", finished.stderr);
    }
}

#[test]
fn a_hub_without_access_gets_no_role_and_a_member_keeps_what_the_hubs_previous_config_needed() {
    let fleet = "fleet: {clusters: [{name: lab, access: write, kubeconfig: lab}]}";
    let own = documents(&Chandler::new(&["manifests", "rbac"]).config(fleet).run().ok());
    assert_eq!(Vec::from_iter(own.iter().map(|object| &object["kind"])), ["ServiceAccount"]);

    let rule = "{name: r, for: {apiVersion: v1, kind: Namespace},
        objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}}]}";
    let command = Chandler::new(&["manifests", "rbac", "--cluster", "lab", "--previous", "old.yaml"]);
    let printed = command.config(fleet).file("old.yaml", format!("{fleet}\nrules: [{rule}]")).run().ok();
    let given = permissions(&documents(&printed), "chandler");
    assert!(given.iter().any(|line| line.contains("\"delete\" \"resourcequotas\"")), "{given:#?}");
}
