//! What a rule leaves to others: `ifAbsent`, `once`, `when`, `waitFor`, `ignore` and `paused`.

use super::*;

const SEED: &str = "/api/v1/namespaces/shop/configmaps/seed";
const JOB: &str = "/apis/batch/v1/namespaces/shop/jobs/seed";

fn seed(value: &str, options: &str) -> String {
    format!(
        "objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: seed}}, data: {{k: \"{value}\"}}, chandler: {{{options}}}}}]"
    )
}

fn creations(bed: &Bed) -> usize {
    bed.sink.of_type("applied").iter().filter(|result| result["data"]["effect"] == "create").count()
}

#[test]
fn a_seeded_object_is_the_teams_until_it_is_deleted() {
    let bed = with_shop();
    let rules = |name, value| config(&team_rule(name, &seed(value, "mode: ifAbsent")));
    let (worker, _relay) = bed.pair(&rules("a", "first"));
    bed.cluster.patch(SEED, &json!({"data": {"k": "theirs"}}));
    worker.reconfigure(&rules("b", "second"));
    bed.comes_to(SEED, "/metadata/annotations/chandler.dev~1claimants", json!("[\"b/Namespace.v1//shop\"]"));
    bed.is_at_rest(&worker, &rules("b", "second"));
    bed.comes_to(SEED, "/data/k", json!("theirs"));
    bed.cluster.delete(SEED);
    bed.comes_to(SEED, "/data/k", json!("second"));

    worker.reconfigure(&rules("a", "third"));
    worker.reconfigure(&config(&team_rule("a", &seed("third", ""))));
    bed.comes_to(SEED, "/data/k", json!("third"));
}

#[test]
fn a_job_with_a_ttl_runs_once_across_restarts_renamings_and_deselection() {
    let bed = Bed::on(Cluster::start_with_controllers("ttl-after-finished-controller"));
    bed.labelled("shop", json!({"tier": "team"}));
    let plain = std::fs::read_to_string(in_repository("integration/live/rules/job-with-ttl.yaml")).unwrap();
    let warning = Chandler::new(&["manifests", "rbac"]).config(&plain).run().stderr;
    assert!(warning.contains(":13: rule team: a Job with ttlSecondsAfterFinished runs again"), "{warning}");
    let once = plain.replace("  objects:", "  mode: once\n  objects:");
    assert_eq!(Chandler::new(&["manifests", "rbac"]).config(&once).run().stderr, "");

    let (mut worker, _relay) = bed.pair(&once);
    let time = "2026-01-01T00:00:00Z";
    let conditions =
        ["SuccessCriteriaMet", "Complete"].map(|ty| json!({"type": ty, "status": "True", "lastTransitionTime": time}));
    let status = json!({"startTime": time, "completionTime": time, "succeeded": 1, "conditions": conditions});
    bed.cluster.patch(&format!("{JOB}/status"), &json!({"status": status}));
    until("it has run", || verdicts(&worker, "team", "RanOnce") == 1);
    bed.labelled("shop", json!({}));
    until("it is not selected", || verdicts(&worker, "team", "RanOnce") == 0);
    bed.labelled("shop", json!({"tier": "team"}));
    until("it is selected again", || verdicts(&worker, "team", "RanOnce") == 1);

    worker.stop();
    let renamed = once.replace("name: team", "name: renamed");
    let worker = bed.worker(&renamed);
    let _relay = bed.relay_via(&bed.cluster.url, &renamed, &worker.url, free_port());
    bed.comes_to(SHOP, "/metadata/annotations/chandler.dev~1once.default.team", Value::Null);
    bed.is_at_rest(&worker, &renamed);
    assert_eq!((bed.cluster.get(JOB), creations(&bed)), (None, 1));
    let state = bed.cluster.get("/api/v1/namespaces/chandler/configmaps/chandler-state-default").unwrap();
    assert!(!state["data"].to_string().contains("shop"), "{state}");

    bed.cluster.kubectl("annotate namespace shop chandler.dev/once.default.renamed-");
    until("it runs again", || creations(&bed) == 2);
    worker.reconfigure(&config("  []"));
    bed.comes_to(JOB, "", Value::Null);
    bed.comes_to(SHOP, "/metadata/annotations", Value::Null);
}

#[test]
fn a_target_that_goes_before_it_is_recorded_is_not_made_again() {
    let bed = with_shop();
    bed.proxy.inject(|request| {
        request.starts_with("PATCH /api/v1/namespaces/shop?").then_some(Fault::Answer(500, json!({})))
    });
    let worker = bed.worker(&config(&team_rule("a", &seed("v", "mode: once"))));
    let made = found("it is made", || bed.cluster.get(SEED));
    bed.cluster.delete(SEED);
    let mut deleted = made;
    deleted["metadata"]["resourceVersion"] = "999999".into();
    worker.send(&watch_event("delete", &deleted));
    until("it has run", || verdicts(&worker, "a", "RanOnce") == 1);
    bed.proxy.inject(|_| None);
    until("it is recorded", || bed.cluster.get(SHOP).unwrap().to_string().contains("ConfigMap/shop/seed"));
    worker.settles();
    assert_eq!(bed.cluster.get(SEED), None);
}

#[test]
fn wait_for_holds_a_target_and_when_releases_it() {
    let bed = with_shop();
    let options = "when: \"!('off' in object.metadata.labels)\", waitFor: \"'note' in object.metadata.annotations\"";
    let (worker, _relay) = bed.pair(&config(&team_rule("a", &seed("${object.metadata.annotations.note}", options))));
    until("it waits", || verdicts(&worker, "a", "Waiting") == 1);
    assert_eq!(bed.cluster.get(SEED), None);
    bed.cluster.kubectl("annotate namespace shop note=hello");
    bed.comes_to(SEED, "/data/k", json!("hello"));
    bed.cluster.kubectl("annotate namespace shop note-");
    until("it is held", || verdicts(&worker, "a", "Held") == 1);
    bed.comes_to(SEED, "/data/k", json!("hello"));
    bed.cluster.kubectl("label namespace shop off=");
    bed.comes_to(SEED, "", Value::Null);
}

#[test]
fn an_ignored_path_is_set_at_creation_and_then_kept_as_others_leave_it() {
    let bed = with_shop();
    let path = "/apis/apps/v1/namespaces/shop/deployments/web";
    let rules = |value: &str, ignore: &str| {
        config(&team_rule("a", &format!(
            "mode: enforce, objects: [{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, chandler: {{ignore: [{ignore}]}},
              spec: {{replicas: 2, minReadySeconds: {value}, selector: {{matchLabels: {{a: b}}}},
                template: {{metadata: {{labels: {{a: b}}}}, spec: {{containers: [{{name: web, image: first}}]}}}}}}}}]"
        )))
    };
    let ignore = "spec.replicas, spec.paused, 'spec.template.spec.containers[*].image'";
    let (worker, _relay) = bed.pair(&rules("1", ignore));
    let changes_to = |value: u64| {
        let rules = rules(&value.to_string(), ignore);
        worker.reconfigure(&rules);
        bed.comes_to(path, "/spec/minReadySeconds", json!(value));
        bed.is_at_rest(&worker, &rules);
        let spec = bed.cluster.get(path).unwrap()["spec"].take();
        json!([spec["replicas"], spec["paused"], spec["template"]["spec"]["containers"][0]["image"]])
    };
    assert_eq!(changes_to(2), json!([2, null, "first"]));
    for edit in
        ["scale deployment web --replicas 5", "set image deployment/web web=theirs", "rollout pause deployment web"]
    {
        bed.cluster.kubectl(&format!("-n shop {edit}"));
    }
    assert_eq!(changes_to(3), json!([5, true, "theirs"]));
    assert!(bed.sink.of_type("applied").iter().all(|result| result["data"]["effect"] != "repair"));

    worker.reconfigure(&rules("3", ""));
    bed.comes_to(path, "/spec/replicas", json!(2));
    bed.comes_to(path, "/spec/paused", Value::Null);
}

#[test]
fn a_paused_rule_writes_and_releases_nothing_while_the_others_go_on() {
    let bed = with_shop();
    let other = team_rule("b", "objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}]");
    let rules = |paused: bool| config(&(team_rule("a", &format!("paused: {paused}, {}", seed("v", ""))) + &other));
    let (worker, _relay) = bed.pair(&rules(false));
    worker.reconfigure(&rules(true));
    bed.labelled("shop", json!({}));
    bed.labelled("blog", json!({"tier": "team"}));
    bed.comes_to("/api/v1/namespaces/shop/configmaps/other", "", Value::Null);
    bed.comes_to("/api/v1/namespaces/blog/configmaps/other", "/metadata/name", json!("other"));
    bed.is_at_rest(&worker, &rules(true));
    let exists = || [SEED, &SEED.replace("shop", "blog")].map(|path| bed.cluster.get(path).is_some());
    assert_eq!(exists(), [true, false]);
    worker.reconfigure(&rules(false));
    until("it catches up", || exists() == [false, true]);
}
