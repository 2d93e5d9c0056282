//! What the dry runs and the reviews find. The cases share one cluster, which none of the plans changes.

use super::*;

const TYPOS: &str = include_str!("typos.yaml");
const CANARIES: [&str; 6] = ["ant", "bee", "cat", "dog", "eel", "longest"];
const MAP: &str = "objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: m}, data: {a: b}}]";

#[test]
fn a_review_names_what_the_server_would_refuse_and_what_it_could_not_check() {
    let bed = Bed::on(Cluster::start_empty());
    for name in CANARIES {
        bed.labelled(name, json!({"ring": "canary"}));
    }
    let stored = || ["namespaces", "secrets"].map(|kind| bed.cluster.list(&format!("/api/v1/{kind}")));
    let absent = review_as(&bed, ADMIN_TOKEN, &["--strict"], &rule("ring=canary", MAP)).0.ok();
    assert_has(&absent, &["chandler/chandler does not exist", "get, list, create, patch, delete configmaps"]);

    let without_budget: Vec<&str> = TYPOS.lines().filter(|line| !line.contains("norbac")).collect();
    bed.token(&without_budget.join("\n"));
    let before = stored();
    assert_typos_are_caught(&bed);
    assert_patches_and_secrets_are_tried(&bed);
    assert_one_namespaces_refusal_stays_its_own(&bed);
    assert_a_new_namespace_is_no_refusal(&bed);
    assert_a_reader_is_told_what_was_not_checked(&bed);
    assert_eq!(stored(), before);
    assert_rbac_follows_discovery(&bed);
    assert_fixed_fields_fare_as_with_the_worker(&bed);
}

fn assert_typos_are_caught(bed: &Bed) {
    let (plan, dry_runs) = review_as(bed, ADMIN_TOKEN, &["--strict"], TYPOS);
    for (target, fault) in
        [("ResourceQuota typo", "quantities"), ("NetworkPolicy typo", ".spec.po"), ("ConfigMap num", ".data.n")]
    {
        let lines: Vec<&str> =
            plan.stdout.lines().filter(|line| line.contains(&format!("! {target}: Rejected."))).collect();
        assert!(!lines.is_empty() && lines.iter().all(|line| line.contains(fault)), "{}", plan.stdout);
    }
    let lacking = "chandler/chandler may not get, list, create, patch poddisruptionbudgets.policy.";
    assert_has(&plan.stdout, &[lacking, "Targets: 18 refused, 6 to create.\n"]);
    assert_eq!((plan.status, dry_runs), (1, 4), "{}", plan.stdout);

    let (json, _) = review_as(bed, ADMIN_TOKEN, &["-o", "json"], TYPOS);
    assert_has(&json.stderr, &["warning: ant: ! ConfigMap num: Rejected.", lacking]);
    assert_eq!(json.json()["items"].as_array().unwrap().len(), 24);
}

fn assert_patches_and_secrets_are_tried(bed: &Bed) {
    let secret = |name: &str, ty: &str| {
        format!(
            "{{apiVersion: v1, kind: Secret, metadata: {{name: {name}}}, type: {ty}, stringData: {{a: made-up-a}}}}"
        )
    };
    let keys = |patch: &str| {
        format!(
            "objects: [{}, {}], patches: [{{apiVersion: v1, kind: Namespace, {patch}}}]",
            secret("good", "Opaque"),
            secret("bad", "kubernetes.io/tls")
        )
    };
    let labelled = "metadata: {name: '${object.metadata.name}', labels: {a: b}}";
    let plan = review_as(bed, ADMIN_TOKEN, &[], &rule("ring=canary", &keys(labelled))).0.ok();
    assert_has(
        &plan,
        &["+ Secret good: create", "! Secret bad: Rejected.", "~ Namespace <namespace> (patch team): patch"],
    );
    let misspelled = keys(&format!("{labelled}, spec: {{finalisers: [a]}}"));
    let plan = review_as(bed, ADMIN_TOKEN, &["-o", "markdown"], &rule("ring=canary", &misspelled)).0.ok();
    assert_has(&plan, &["(patch team): Rejected.", "finalisers", "12 refused"]);
}

fn assert_one_namespaces_refusal_stays_its_own(bed: &Bed) {
    // These are the two that are tried first, and one that is not.
    for namespace in ["longest", "eel", "bee"] {
        let quotas = format!("/api/v1/namespaces/{namespace}/resourcequotas");
        let none = json!({"configmaps": "0"});
        bed.cluster.create(&quotas, &json!({"metadata": {"name": "full"}, "spec": {"hard": none}}));
        bed.cluster.patch(&format!("{quotas}/full/status"), &json!({"status": {"hard": none, "used": none}}));
    }
    let plan = found("the quotas count", || {
        let plan = review_as(bed, ADMIN_TOKEN, &["-o", "markdown"], &rule("ring=canary", MAP)).0.ok();
        plan.contains("3 refused, 3 to create").then_some(plan)
    });
    assert_has(&plan, &["exceeded quota", "(bee, eel, longest)", "(ant, cat, dog)"]);

    // A port's name has room for all of these names but the longest.
    let spec = format!("{{ports: [{{port: 80, name: '{}-${{object.metadata.name}}'}}]}}", "x".repeat(58));
    let long = format!("objects: [{{apiVersion: v1, kind: Service, metadata: {{name: a}}, spec: {spec}}}]");
    let plan = review_as(bed, ADMIN_TOKEN, &[], &rule("ring=canary", &long)).0.ok();
    assert_has(&plan, &["must be no more than 63", "1 refused, 5 to create"]);
}

fn assert_fixed_fields_fare_as_with_the_worker(bed: &Bed) {
    bed.labelled("shop", json!({"tier": "team"}));
    let mut worker = bed.worker(include_str!("../truth/cases/unchangeable-before.yaml"));
    worker.settles();
    worker.stop();
    let plan = review_as(bed, ADMIN_TOKEN, &[], include_str!("../truth/cases/unchangeable-after.yaml")).0.ok();
    // The Deployment's new strategy is valid only once the worker has removed the defaulted one.
    let parts = ["~ Deployment web: update", "! StatefulSet db: Immutable.", "~ ConfigMap control: delete and create"];
    assert_has(&plan, &parts);
}

fn assert_a_new_namespace_is_no_refusal(bed: &Bed) {
    let keys = "targetNamespaces: ['*-ci'], objects: [
        {apiVersion: v1, kind: Namespace, metadata: {name: '${object.metadata.name}-ci'}},
        {apiVersion: v1, kind: ConfigMap, metadata: {name: m, namespace: '${object.metadata.name}-ci'}}]";
    let plan = review_as(bed, ADMIN_TOKEN, &[], &rule("ring=canary", keys)).0.ok();
    assert_has(&plan, &["No dry run of 6 ConfigMap writes", "does not exist yet", "Targets: 12 to create.\n"]);
}

fn assert_a_reader_is_told_what_was_not_checked(bed: &Bed) {
    let writing = rule("ring=canary", MAP);
    let reader = bed.token(&format!("instance: reader\n{}", writing.replace("access: write", "access: read")));
    // The API server's answers to a reader, and first a throttle, which makes the run a long one.
    let mut has_throttled = false;
    bed.proxy.inject(move |request| {
        if request.contains("/subjectaccessreviews") {
            let message = "User \"reader\" cannot create resource \"subjectaccessreviews\" at the cluster scope";
            return Some(Fault::Answer(403, json!({"message": message})));
        }
        let throttles = request.starts_with("PATCH") && !std::mem::replace(&mut has_throttled, true);
        throttles.then(|| Fault::Answer(429, json!({})))
    });
    let (plan, _) = review_as(bed, &reader, &["--strict"], &writing);
    bed.proxy.inject(|_| None);
    assert_has(&plan.stderr, &["dry runs so far"]);
    assert_has(
        &plan.ok(),
        &[
            "No dry run of 6 ConfigMap writes, in 6 namespaces (ant, bee, cat and 3 more): you may not patch configmaps.",
            "The worker's permissions: you may not create subjectaccessreviews.authorization.k8s.io.",
            "covered 0 of 6 writes.",
        ],
    );
}
