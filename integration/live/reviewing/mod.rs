//! `plan --live` as the review of a change, and the permissions for making it.

mod refusals;

use super::*;

fn config(rules: &str) -> String {
    format!("{WRITE}\nbrokers: {{enabled: false}}\ncatalog: {{enabled: false}}\nrules:\n{rules}")
}

/// One rule for the namespaces that have this label. `keys` are its others, in YAML's flow style.
fn rule(selector: &str, keys: &str) -> String {
    config(&format!("- {{name: team, for: {{apiVersion: v1, kind: Namespace, selector: {selector}}}, {keys}}}"))
}

/// Runs `plan --live` through the proxy, and asserts that it asked for nothing but reads, reviews and dry runs.
/// Returns how many dry runs it made, too.
#[track_caller]
fn review_as(bed: &Bed, token: &str, args: &[&str], config: &str) -> (Finished, usize) {
    bed.proxy.take();
    let plan = Chandler::new(&[&["plan", "--live"], args].concat()).config(config);
    let finished = plan.env("KUBECONFIG", bed.cluster.kubeconfig(&bed.proxy.url, token)).run();
    let mut writes = bed.proxy.take();
    writes.retain(|request| !request.starts_with("GET") && !request.contains("/subjectaccessreviews"));
    assert!(writes.iter().all(|write| write.contains("dryRun=All") && !write.starts_with("DELETE")), "{writes:#?}");
    assert_no_secret(&format!("{}{}", finished.stdout, finished.stderr));
    (finished, writes.len())
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part}\nis not in\n{text}");
    }
}

#[test]
fn a_change_in_300_namespaces_is_shown_once_and_tried_once_and_recreations_count_for_the_brake() {
    let bed = Bed::on(Cluster::start_empty());
    bed.namespaces(300);
    let team = |pods: &str, tier: &str| {
        let quota = format!("kind: ResourceQuota, metadata: {{name: default}}, spec: {{hard: {{pods: '{pods}'}}}}");
        let data = format!("data: {{owner: '${{object.metadata.name}}', tier: {tier}}}");
        let map = format!("kind: ConfigMap, metadata: {{name: about}}, immutable: true, {data}");
        rule(
            &format!("{INJECTION}=enabled"),
            &format!("objects: [{{apiVersion: v1, {quota}}}, {{apiVersion: v1, {map}}}]"),
        )
    };
    let mut worker = bed.worker(&team("20", "old"));
    worker.settles();
    worker.stop();
    let stored = || {
        ["resourcequotas", "configmaps"]
            .map(|kind| bed.cluster.list(&format!("/api/v1/{kind}?labelSelector=chandler.dev/instance")))
    };
    let before = stored();

    let (plan, dry_runs) = review_as(&bed, ADMIN_TOKEN, &["--strict"], &team("0", "old"));
    let plan = plan.ok();
    let change = "
  ~ ResourceQuota default: update
    team, in 300 namespaces (n0, n1, n10 and 297 more)
       spec:
         hard:
      -    pods: \"20\"
      +    pods: \"0\"
";
    assert_has(&plan, &[change, "team: 300 targets up to date", "NotSelected", "1 dry run covered 300 of 300 writes."]);
    assert!(plan.ends_with("Targets: 300 to change, 300 up to date.\n") && plan.lines().count() <= 24, "{plan}");
    assert!(dry_runs == 1 && !plan.contains('\x1b'), "{dry_runs} dry runs");
    let verbose = bed.command(&["plan", "--live", "--verbose"], &team("0", "old")).ok();
    assert_eq!(verbose.matches("~ ResourceQuota default: update\n").count(), 300);

    let recreating = team("20", "new");
    let (plan, dry_runs) = review_as(&bed, ADMIN_TOKEN, &["--strict", "-o", "markdown"], &recreating);
    assert_has(
        &plan.stdout,
        &[
            "- `~ ConfigMap about: delete and create again, because a field cannot be changed (held by the brake)`",
            "     owner: <namespace>\n  -  tier: old\n  +  tier: new\n",
            "Targets: 300 to recreate, 300 up to date. The brake would hold 300 deletions.**\n",
        ],
    );
    assert!(plan.status == 1 && dry_runs < 20, "{dry_runs} dry runs");

    // The worker may not delete what the config that it was granted for did not have.
    bed.token(&config("  []"));
    let delete = json!({"verb": "delete", "resource": "resourcequotas"});
    until("the permission has gone", || !bed.cluster.allows("chandler:chandler", delete.clone()));
    let dropped = bed.command(&["plan", "--live"], &config("  []")).ok();
    assert_has(&dropped, &["600 to delete", "PlannerGone", "get, list, delete resourcequotas"]);
    let rbac = Chandler::new(&["manifests", "rbac", "--previous", "old.yaml"]).file("old.yaml", &recreating);
    bed.cluster.grant(&rbac.config(&config("  []")).run().ok());
    let dropped = bed.command(&["plan", "--live"], &config("  []")).ok();
    assert!(!dropped.contains("may not"), "{dropped}");
    assert!(stored() == before);
}

#[test]
fn a_plan_of_files_is_grouped_past_20_namespaces() {
    let plan = |count: usize| {
        let namespaces = (0..count).map(|n| format!("{}\n", made_up_namespace(&format!("n{n}"), "1", "enabled")));
        Chandler::new(&["plan"]).run_with(namespaces.collect::<String>().as_bytes()).ok()
    };
    assert_eq!(plan(20).matches("    + Broker default\n").count(), 20);
    assert_has(&plan(21), &["  + Broker default\n    brokers, in 21 namespaces (n0, n1, n10 and 18 more)\n"]);
}

/// The verbs that printed manifests grant on a resource in the whole cluster.
fn verbs(manifests: &str, resource: &str) -> Value {
    let role = documents(manifests).remove(1);
    let rules = role["rules"].as_array().unwrap().iter().filter(|rule| rule["resources"][0] == resource);
    rules.flat_map(|rule| rule["verbs"].as_array().unwrap().clone()).collect()
}

#[test]
fn rbac_with_the_previous_config_keeps_what_its_targets_patches_and_conditions_need() {
    let old = rule(
        "tier=team",
        "statusCondition: Done, objects: [{apiVersion: v1, kind: ResourceQuota, metadata: {name: q}}],
         patches: [{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, labels: {a: b}}}]",
    );
    let rbac = |new: &str| {
        Chandler::new(&["manifests", "rbac", "--previous", "old.yaml"]).file("old.yaml", &old).config(new).run()
    };
    let both = rbac(&rule("tier=team", "objects: [{apiVersion: v1, kind: LimitRange, metadata: {name: l}}]")).ok();
    for resource in ["resourcequotas", "limitranges"] {
        assert_eq!(verbs(&both, resource), json!(["get", "list", "create", "patch", "delete"]));
    }
    assert_eq!(verbs(&both, "serviceaccounts"), json!(["get", "list", "patch"]));
    assert_eq!(verbs(&both, "namespaces/status"), json!(["patch"]));
    assert_eq!(verbs(&both, "namespaces"), json!(["get", "list"]));
    assert_eq!(verbs(&rbac("cluster: {access: read}").ok(), "resourcequotas"), json!(["get", "list"]));
    let other = rbac("instance: other");
    assert!(other.status == 2 && other.stderr.contains("old.yaml is for the instance default"), "{}", other.stderr);
}

/// Installs a kind whose plural and scope cannot be guessed, and checks what `manifests rbac` makes of it.
fn assert_rbac_follows_discovery(bed: &Bed) {
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let names = json!({"kind": "Mouse", "plural": "mice"});
    bed.cluster.install(&json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": "mice.example.com"},
        "spec": {"group": "example.com", "scope": "Cluster", "names": names, "versions": [version]},
    }));
    let config = rule(
        "tier=team",
        "objects: [{apiVersion: example.com/v1, kind: Mouse, metadata: {name: m, namespace: ''}},
                   {apiVersion: example.com/v1, kind: Cat, metadata: {name: c}}]",
    );
    let rbac = bed.command(&["manifests", "rbac", "--live"], &config);
    assert_has(&rbac.stderr, &["Mouse.example.com is cluster-scoped", "the cluster does not serve Cat.example.com"]);
    let all = json!(["get", "list", "create", "patch", "delete"]);
    assert_eq!(["mice", "cats", "mouses"].map(|plural| verbs(&rbac.stdout, plural)), [all.clone(), all, json!([])]);
}
