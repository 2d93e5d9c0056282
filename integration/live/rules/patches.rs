//! Patches own fields of somebody else's object, and never the object.

use super::*;

const ACCOUNT: &str = "/api/v1/namespaces/shop/serviceaccounts/default";
const LEVEL: &str = "/metadata/labels/level";

fn label_patch(labels: &str, options: &str) -> String {
    let metadata = format!("{{name: '${{object.metadata.name}}', labels: {{{labels}}}}}");
    format!("patches: [{{apiVersion: v1, kind: Namespace, metadata: {metadata}, chandler: {{{options}}}}}]")
}

fn pull_patch(names: &[&str]) -> String {
    let append = json!({"imagePullSecrets": members(names)});
    format!(
        "patches: [{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: default}}, chandler: {{append: {append}}}}}]"
    )
}

fn members(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"name": name})).collect()
}

/// Without what any write changes.
fn content_and_owners(mut object: Value) -> Value {
    object["metadata"]["resourceVersion"].take();
    object
}

#[test]
fn a_patch_is_repaired_and_a_restart_without_its_rule_leaves_the_object_as_it_was() {
    let bed = bare();
    let before = bed.labelled("shop", json!({"tier": "team", "same": "x"}));
    let rules = config(&team_rule("a", &label_patch("level: high, same: x", "")));
    let token = bed.token(&rules);
    let plan = bed.command(&["plan", "--live"], &rules).ok();
    assert!(plan.contains("~ Namespace shop (patch a): patch") && plan.contains("+    level: high"), "{plan}");
    let (mut worker, _relay) = bed.pair(&rules);
    bed.comes_to(SHOP, LEVEL, json!("high"));
    for edit in ["level=low --overwrite", "level-"] {
        bed.cluster.kubectl(&format!("label namespace shop {edit}"));
        bed.comes_to(SHOP, LEVEL, json!("high"));
    }
    bed.is_at_rest(&worker, &rules);
    let applied = &bed.sink.of_type("applied")[0]["data"];
    assert_eq!(
        [&applied["effect"], &applied["patch"], &applied["target"]["name"]],
        [&json!("patch"), &json!(true), &json!("shop")]
    );

    worker.stop();
    bed.proxy.take();
    worker = bed.worker(&rules);
    worker.settles();
    assert_eq!(bed.proxy.take_writes(), [""; 0]);
    worker.stop();
    let worker = bed.worker_as(&token, &config("  []"));
    bed.comes_to(SHOP, "/metadata/annotations", Value::Null);
    assert_eq!(content_and_owners(bed.cluster.get(SHOP).unwrap()), content_and_owners(before));
    worker.settles();
    assert_eq!(bed.sink.of_type("released")[0]["data"]["effect"], "unpatch");
    bed.comes_to("/api/v1/namespaces/chandler/configmaps/chandler-state-default", "/data/patched", Value::Null);
}

#[test]
fn a_field_that_is_set_differently_is_a_conflict_until_it_is_forced() {
    let bed = bare();
    bed.labelled("shop", json!({"tier": "team", "level": "theirs"}));
    let rules = |options| config(&team_rule("a", &label_patch("level: high, more: x", options)));
    let (worker, _relay) = bed.pair(&rules(""));
    assert!(bed.event("shop", "Conflict").contains("\"test\" has set metadata.labels.level"));
    assert_eq!(bed.cluster.get(SHOP).unwrap()["metadata"]["labels"]["more"], Value::Null);
    let plan = bed.command(&["plan", "--live", "--strict"], &rules(""));
    assert!(plan.status == 1 && plan.stdout.contains("Conflict"), "{}", plan.stdout);

    worker.reconfigure(&rules("mode: ifAbsent"));
    bed.comes_to(SHOP, "/metadata/labels/more", json!("x"));
    bed.cluster.kubectl("label namespace shop more=mine --overwrite");
    bed.is_at_rest(&worker, &rules("mode: ifAbsent"));
    bed.comes_to(SHOP, LEVEL, json!("theirs"));

    worker.reconfigure(&rules("force: true"));
    bed.comes_to(SHOP, LEVEL, json!("high"));
    bed.comes_to(SHOP, "/metadata/labels/more", json!("x"));
}

#[test]
fn two_rules_patch_one_object_and_never_fight_over_a_field() {
    let bed = with_shop();
    let first = team_rule("a", &label_patch("level: high, both: x", ""));
    let second = |labels, options| team_rule("b", &label_patch(labels, options));
    let (worker, _relay) = bed.pair(&config(&(first.clone() + &second("both: x, b: x", ""))));
    bed.comes_to(SHOP, "/metadata/labels/b", json!("x"));

    worker.reconfigure(&config(&(first.clone() + &second("level: low", ""))));
    until("the second has a conflict", || verdicts(&worker, "b", "Conflict") == 1);
    worker.reconfigure(&config(&(first.clone() + &second("level: low, both: x", "force: true"))));
    until("the first has a conflict", || verdicts(&worker, "a", "Conflict") == 1);
    bed.comes_to(SHOP, LEVEL, json!("low"));

    worker.reconfigure(&config(&first));
    let labels = json!({"kubernetes.io/metadata.name": "shop", "tier": "team", "level": "high", "both": "x"});
    bed.comes_to(SHOP, "/metadata/labels", labels);
    bed.is_at_rest(&worker, &config(&first));
}

#[test]
fn appended_members_stay_beside_other_peoples_and_go_alone() {
    let bed = with_shop();
    let first = team_rule("a", &pull_patch(&["ours", "shared", "theirs"]));
    let (worker, _relay) = bed.pair(&config(&(first.clone() + &team_rule("b", &pull_patch(&["shared"])))));
    until("both wait", || verdicts(&worker, "a", "Waiting") + verdicts(&worker, "b", "Waiting") == 2);
    assert_eq!(bed.cluster.get(ACCOUNT), None);

    // Their applies are not forced, so they would fail if we owned the list.
    let apply = |names: &[&str]| {
        let account = in_shop("ServiceAccount", "default", json!({"imagePullSecrets": members(names)}));
        worker.settles();
        bed.cluster.kubectl(&format!("apply --server-side --field-manager gitops -f {}", bed.cluster.file(&account)));
    };
    let names_come_to = |wanted: &[&str]| {
        until(&format!("the list is {wanted:?}"), || {
            let mut list = bed.cluster.get(ACCOUNT).unwrap()["imagePullSecrets"].as_array().unwrap().clone();
            list.sort_by_key(Value::to_string);
            Value::from(list) == members(wanted)
        });
    };
    apply(&["theirs"]);
    names_come_to(&["ours", "shared", "theirs"]);
    apply(&["later", "theirs"]);
    names_come_to(&["later", "ours", "shared", "theirs"]);

    worker.reconfigure(&config(&team_rule("b", &pull_patch(&["shared"]))));
    names_come_to(&["later", "shared", "theirs"]);
    worker.reconfigure(&config("  []"));
    bed.comes_to(ACCOUNT, "/metadata/annotations", Value::Null);
    let account = bed.cluster.get(ACCOUNT).unwrap();
    assert_eq!(account["imagePullSecrets"], members(&["later", "theirs"]));
    assert_eq!(account["metadata"]["managedFields"].as_array().unwrap().len(), 1, "{account}");
}

#[test]
fn a_patch_merges_into_a_keyed_list_and_an_enforced_object_keeps_it() {
    let bed = with_shop();
    let path = "/apis/apps/v1/namespaces/shop/deployments/web";
    let rules = config(&(team_rule(
        "a",
        "mode: enforce, objects: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {selector: {matchLabels: {a: b}},
          template: {metadata: {labels: {a: b}}, spec: {containers: [{name: web, image: i, env: [{name: A, value: a}]}]}}}}]",
    ) + &team_rule(
        "b",
        "patches: [{apiVersion: apps/v1, kind: Deployment, metadata: {name: web},
          spec: {template: {spec: {containers: [{name: web, env: [{name: B, value: b}]}]}}},
          chandler: {append: {spec.template.spec.tolerations: [{key: team, operator: Exists}]}}}]",
    )));
    let (worker, _relay) = bed.pair(&rules);
    let env = json!([{"name": "A", "value": "a"}, {"name": "B", "value": "b"}]);
    bed.comes_to(path, "/spec/template/spec/containers/0/env", env);
    bed.comes_to(path, "/spec/template/spec/tolerations/0/key", json!("team"));
    bed.is_at_rest(&worker, &rules);

    worker.reconfigure(
        &rules.replace("{name: B, value: b}]", "{name: A, value: b}]").replace("{append:", "{force: true, append:"),
    );
    assert!(bed.event("shop", "Conflict").contains("chandler itself"));
}

#[test]
fn a_patch_that_undoes_its_own_selection_or_another_rules_ends_in_loop() {
    let bed = with_shop();
    let unless = |label: &str| format!("when: \"!('{label}' in object.metadata.labels)\"");
    let own = team_rule("a", &label_patch("tier: done", "force: true"))
        + &team_rule("b", &format!("{}, {}", unless("b"), label_patch("b: x", "")));
    let (worker, _relay) = bed.pair(&config(&own));
    until("both are loops", || verdicts(&worker, "a", "Loop") + verdicts(&worker, "b", "Loop") == 2);
    assert!(bed.event("shop", "Loop").contains("would make the rule stop applying"));
    assert!(bed.proxy.take_writes().iter().all(|write| write.contains("/events/")));

    let mutual = team_rule("c", &format!("{}, {}", unless("d"), label_patch("c: x", "")))
        + &team_rule("d", &format!("when: \"'c' in object.metadata.labels\", {}", label_patch("d: x", "")));
    worker.reconfigure(&config(&mutual));
    until("it ends", || verdicts(&worker, "c", "Loop") + verdicts(&worker, "d", "Loop") == 1);
    let version = bed.cluster.get(SHOP).unwrap()["metadata"]["resourceVersion"].clone();
    // The watch is in order, so the echo of the last write comes before this.
    bed.labelled("other", json!({}));
    let namespaces = bed.cluster.list("/api/v1/namespaces").len();
    until("the later namespace is mirrored", || worker.mirror()["namespaces"]["count"] == namespaces);
    assert_eq!(bed.cluster.get(SHOP).unwrap()["metadata"]["resourceVersion"], version);
}

#[test]
fn the_brake_holds_released_patches_and_lets_a_renamed_rule_through_with_no_gap() {
    let bed = bare();
    let paths = ["n1", "n2", "n3"].map(|name| {
        bed.labelled(name, json!({"tier": "team"}));
        format!("/api/v1/namespaces/{name}")
    });
    let braked = |rules: &str, approved: &str| {
        config(rules).replace("access: write", &format!("access: write, maxDeletes: 2, approvedDeletes: [{approved}]"))
    };
    let (worker, _relay) = bed.pair(&braked(&team_rule("a", &label_patch("level: high", "")), ""));
    bed.sink.take();
    worker.reconfigure(&braked(&team_rule("b", &label_patch("level: high", "")), ""));
    until("the old patches have gone", || bed.sink.of_type("released").len() == 3);
    worker.settles();
    let effects: Vec<Value> =
        bed.sink.of_type("applied").iter().map(|result| result["data"]["effect"].clone()).collect();
    assert_eq!(effects, ["patch"; 3]);

    worker.reconfigure(&braked("  []", ""));
    let line = worker.logs("b would delete 3 targets");
    assert!(paths.iter().all(|path| bed.cluster.get(path).unwrap().pointer(LEVEL).is_some()));
    let digest = line.split("add ").nth(1).unwrap().split(' ').next().unwrap();
    assert!(bed.command(&["plan", "--live"], &braked("  []", "")).ok().contains(digest));
    worker.reconfigure(&braked("  []", &format!("'{digest}'")));
    for path in &paths {
        bed.comes_to(path, LEVEL, Value::Null);
    }
}

#[test]
fn a_patch_needs_consent_and_its_kind_is_never_one_to_delete() {
    let bed = with_shop();
    bed.labelled("shared", json!({}));
    let list = |namespace: &str| {
        let map =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": namespace, "name": "teams"}});
        Cluster::path_of(&bed.cluster.apply(&map))
    };
    let [shared, protected] = ["shared", "kube-public"].map(list);
    let patch = |namespace: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{namespace: {namespace}, name: teams}}, data: {{'${{object.metadata.name}}': x}}}}"
        )
    };
    let keys = format!("targetNamespaces: [kube-public], patches: [{}, {}]", patch("shared"), patch("kube-public"));
    let rules = config(&team_rule("a", &keys)) + "exports: {enabled: false}";
    let rbac = documents(&Chandler::new(&["manifests", "rbac"]).config(&rules).run().ok());
    let rule = rbac[1]["rules"].as_array().unwrap().iter().find(|rule| rule["resources"][0] == "configmaps").unwrap();
    assert_eq!(rule["verbs"], json!(["get", "list", "patch"]));

    let annotations = json!({
        "chandler.dev/target": "ConfigMap/shop/forged", "chandler.dev/on-release": "delete",
        "chandler.dev/claimants": "[\"a/Namespace.v1//gone\"]",
    });
    let forged = json!({"metadata": {"labels": {"chandler.dev/instance": "default"}, "annotations": annotations}});
    bed.cluster.apply(&in_shop("ConfigMap", "forged", forged));
    let (worker, _relay) = bed.pair(&rules);
    bed.event("shop", "NoConsent");
    bed.labelled("blog", json!({"tier": "team"}));
    bed.cluster.kubectl("annotate namespace shared chandler.dev/accept-from=shop,blog");
    bed.comes_to(&shared, "/data", json!({"shop": "x", "blog": "x"}));
    bed.cluster.kubectl("annotate namespace shared chandler.dev/accept-from=blog --overwrite");
    bed.comes_to(&shared, "/data", json!({"blog": "x"}));
    bed.is_at_rest(&worker, &rules);
    assert_eq!(bed.cluster.get(&protected).unwrap()["data"], Value::Null);
    assert!(bed.proxy.take_writes().iter().all(|write| !write.contains("forged")));
}

#[test]
fn a_restored_patch_can_still_be_taken_away_by_the_release_command() {
    let bed = with_shop();
    let rules = config(&team_rule("a", &format!("statusCondition: Provisioned, {}", label_patch("level: high", ""))));
    let (mut worker, _relay) = bed.pair(&rules);
    bed.comes_to(SHOP, "/status/conditions/0/status", json!("True"));
    let labels = bed.cluster.get(SHOP).unwrap()["metadata"]["labels"].clone();
    let owned = json!({"f:metadata": {"f:labels": {"f:level": {}, "f:tier": {}}, "f:annotations": {"f:chandler.dev/patch.default.a": {}}}});
    let entry = json!({"manager": "restorer", "operation": "Update", "apiVersion": "v1", "fieldsType": "FieldsV1", "fieldsV1": owned});
    bed.cluster.patch(SHOP, &json!({"metadata": {"managedFields": [entry]}}));
    until("it is repaired", || bed.sink.of_type("applied").iter().any(|result| result["data"]["effect"] == "repair"));
    worker.stop();

    assert!(bed.command(&["release"], &rules).ok().contains("unpatch  Namespace shop (patch a)"));
    assert_eq!(bed.cluster.get(SHOP).unwrap()["metadata"]["labels"], labels);
    assert!(bed.command(&["release", "--yes"], &rules).ok().contains("Released 2 targets"));
    let shop = bed.cluster.get(SHOP).unwrap();
    assert_eq!(shop["metadata"]["labels"], json!({"kubernetes.io/metadata.name": "shop", "tier": "team"}));
    assert_eq!([&shop["metadata"]["annotations"], &shop["status"]["conditions"]], [&Value::Null; 2]);
}

#[test]
fn a_forged_event_brings_no_patch_and_takes_none_away() {
    let bed = with_shop();
    let plain = bed.labelled("plain", json!({}));
    let worker = bed
        .worker(&config(&team_rule("a", &format!("statusCondition: Provisioned, {}", label_patch("level: high", "")))));
    bed.comes_to(SHOP, "/status/conditions/0/status", json!("True"));
    worker.settles();
    bed.proxy.take();
    for (mut namespace, tier) in [(plain, "team"), (bed.cluster.get(SHOP).unwrap(), "other")] {
        namespace["metadata"]["labels"]["tier"] = tier.into();
        namespace["metadata"]["resourceVersion"] = "999999".into();
        worker.send(&watch_event("update", &namespace));
    }
    worker.settles();
    let requests = bed.proxy.take();
    assert!(requests.len() >= 2 && requests.iter().all(|request| request.starts_with("GET ")), "{requests:?}");
}
