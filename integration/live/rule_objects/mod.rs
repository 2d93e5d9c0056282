//! Rule objects, as a platform engineer drives them with kubectl.

mod holding;
mod status;

use std::collections::BTreeMap;

use super::*;
use crate::queries::client::assert_has;

const ON: &str =
    "cluster: {access: write, namespace: chandler}\nruleObjects: {enabled: true}\ncatalog: {enabled: false}";

fn install_crd(bed: &Bed) {
    bed.cluster.install(&documents(&Chandler::new(&["manifests", "crd"]).run().ok())[0]);
}

/// With the CRD, and with the namespaces `a`, `b` and `c`, of which the example selects the first two.
fn bed() -> Bed {
    let bed = Bed::on(Cluster::start_quiet());
    install_crd(&bed);
    for (name, tier) in [("a", "team"), ("b", "team"), ("c", "other")] {
        bed.labelled(name, json!({"tier": tier, "ring": name}));
    }
    bed
}

/// The example of the manual, under another name for itself and its ConfigMap.
fn rule(name: &str) -> Value {
    documents(&example_rule().replace("name: team", &format!("name: {name}"))).remove(0)
}

/// The version of each ConfigMap of that name, by its namespace.
fn made(bed: &Bed, name: &str) -> BTreeMap<String, Value> {
    let all = bed.cluster.list(&format!("/api/v1/configmaps?fieldSelector=metadata.name={name}"));
    let metadata = all.iter().map(|found| &found["metadata"]);
    metadata.map(|it| (it["namespace"].as_str().unwrap().to_owned(), it["resourceVersion"].clone())).collect()
}

/// The Rule, once `Ready` has that reason for its present generation.
#[track_caller]
fn with_reason(bed: &Bed, name: &str, reason: &str) -> Value {
    found(&format!("{name} is {reason}"), || {
        let rule = bed.cluster.get(&format!("/apis/chandler.dev/v1alpha1/rules/{name}"))?;
        let is_current = rule["status"]["observedGeneration"] == rule["metadata"]["generation"];
        (is_current && rule["status"]["conditions"][0]["reason"] == reason).then_some(rule)
    })
}

fn message(rule: &Value) -> &str {
    rule["status"]["conditions"][0]["message"].as_str().unwrap()
}

#[test]
fn the_api_server_refuses_a_typo_anywhere_and_takes_every_shipped_rule_unchanged() {
    let bed = bed();
    let try_out = |rule: &Value| {
        let path = "/apis/chandler.dev/v1alpha1/rules?dryRun=All&fieldValidation=Strict";
        bed.cluster.request(reqwest::Method::POST, path, "application/json", rule)
    };
    for (wrong, typo, place) in [
        ("objects:", "objcts:", "spec.objcts"),
        ("selector:", "selectr:", "spec.for"),
        ("tier=team", "{matchLabel: {a: b}}", "spec.for.selector"),
        (
            "for: {apiVersion: v1, kind: Namespace, selector: tier=team}",
            "for: [{apiVersion: v1, kind: Pod, a: b}]",
            "spec.for[0]",
        ),
        ("    data:", "    chandler: {mod: once}\n    data:", "chandler.mod"),
        ("  objects:", "  mode: repare\n  objects:", "spec.mode"),
        ("\nmetadata: {name: team}", "\nmetadata: {name: a.b}", "metadata.name"),
    ] {
        let (status, answer) = try_out(&documents(&example_rule().replace(wrong, typo))[0]);
        assert!(status >= 400, "{typo}");
        assert_has(&answer["message"], place);
    }
    let mut count = 0;
    for entry in walkdir::WalkDir::new(in_repository("config")).into_iter().flatten().filter(|it| it.path().is_file()) {
        let config = documents(&std::fs::read_to_string(entry.path()).unwrap()).remove(0);
        for mut spec in config["rules"].as_array().cloned().unwrap_or_default() {
            let name = spec.as_object_mut().unwrap().remove("name");
            let rule = json!({"apiVersion": "chandler.dev/v1alpha1", "kind": "Rule", "metadata": {"name": name}, "spec": spec});
            let (_, answer) = try_out(&rule);
            assert_eq!(answer["spec"], spec, "{answer}");
            count += 1;
        }
    }
    assert!(count > 15);
    assert_has(bed.cluster.kubectl("explain rule.spec.objects.chandler.generate.length"), "From 1 to 4096");
}

#[test]
fn a_new_kind_needs_only_the_command_in_the_status_and_no_restart() {
    let bed = bed();
    let (worker, relay) = bed.pair(ON);
    let mut rule = rule("robots");
    rule["spec"]["for"] = json!({"apiVersion": "v1", "kind": "ServiceAccount"});
    rule["spec"]["objects"][0] =
        json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "${object.metadata.name}"}});
    bed.cluster.apply(&rule);
    let stalled = with_reason(&bed, "robots", "Forbidden");
    assert_has(message(&stalled), "The permission to list limitranges is missing");
    assert!(bed.proxy.take_writes().iter().all(|write| !write.contains("rbac")));

    let command = message(&stalled).split_once(": chandler ").unwrap().1.strip_suffix(" | kubectl apply -f -").unwrap();
    let printed =
        Chandler::new(&Vec::from_iter(command.split(' '))).env("KUBECONFIG", bed.cluster.admin_kubeconfig()).run();
    for object in documents(&printed.ok()) {
        bed.cluster.apply(&object);
    }
    with_reason(&bed, "robots", "Applied");
    until("the relay watches it", || relay.metric(r#"relay_kind_state{kind="serviceaccounts",state="watched""#) == 1);
    bed.cluster.kubectl("create serviceaccount robot -n a");
    until("the event has its effect", || bed.cluster.get("/api/v1/namespaces/a/limitranges/robot").is_some());
    assert_eq!(worker.metric("permission_missing"), 0);
    assert_has(bed.command(&["manifests", "rbac", "--live"], ON).ok(), "limitranges");

    rule["spec"]["objects"][0]["kind"] = "ResourceQuota".into();
    bed.cluster.apply(&rule);
    let printed = bed.command(&["manifests", "rbac", "--rule", "robots"], ON).ok();
    assert!(printed.contains("resourcequotas") && printed.contains("limitranges"), "{printed}");
}

#[test]
fn a_rule_moves_from_the_file_to_an_object_and_back_with_no_write_of_a_target() {
    let bed = bed();
    let mut object = rule("team");
    object["spec"]["rollout"] = json!({"waves": ["ring=a"], "approval": true});
    let mut in_file = object["spec"].clone();
    in_file["name"] = "team".into();
    let with_rule = |more: &str| format!("{}\nrules: [{in_file}]", ON.replace("write,", &format!("write, {more}")));
    let (worker, _relay) = bed.pair(&with_rule(""));
    let line = worker.logs("to be put in cluster.approvedRollouts");
    let revision = &line[line.find("rev-").unwrap()..][..16];
    worker.reconfigure(&with_rule(&format!("approvedRollouts: [{revision}],")));
    until("both have it", || made(&bed, "team").len() == 2);
    let before = made(&bed, "team");

    bed.cluster.apply(&object);
    assert_has(message(&with_reason(&bed, "team", "Invalid")), "the name is taken by the rule at config.yaml:");
    worker.reconfigure(ON);
    assert_eq!(with_reason(&bed, "team", "Applied")["status"]["revision"], revision);
    worker.reconfigure(&with_rule(""));
    with_reason(&bed, "team", "Invalid");
    bed.cluster.kubectl("delete rule team");
    worker.logs("the Rule team has gone");
    worker.settles();
    assert_eq!((made(&bed, "team"), worker.metric("targets ")), (before, 2));
}

#[test]
fn plan_live_has_the_clusters_rules_and_lays_a_files_over_them() {
    let bed = bed();
    bed.cluster.apply(&rule("team"));
    let _worker = bed.worker(ON);
    with_reason(&bed, "team", "Applied");
    assert_has(bed.command(&["plan", "--live", "--strict"], ON).ok(), "Targets: 2 up to date.");

    bed.cluster.kubectl("create serviceaccount robot -n c");
    let mut changed = rule("team");
    changed["spec"]["for"] = json!({"apiVersion": "v1", "kind": "ServiceAccount"});
    let plan = bed.command(&["plan", "--live", &bed.cluster.file(&changed)], ON).ok();
    // The worker's own account is a subject too.
    assert_has(&plan, "Targets: 2 to create, 2 to delete.");
    assert_has(&plan, "may not get, list serviceaccounts");
    assert_has(&plan, "rbac --rule");
}
