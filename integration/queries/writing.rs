//! Mutations.

use super::tenants::tenant;
use super::*;

#[test]
fn apply_and_delete_are_the_callers_own_requests() {
    let bed = Bed::new();
    bed.namespace("apple", "enabled");
    bed.namespace("birch", "enabled");
    let tokens = [tenant(&bed, "apple", &["patch", "create", "delete"]), tenant(&bed, "birch", &["get"])];
    let config = "cluster: {access: write}\nquery: {mutations: true}";
    let worker = bed.worker(config);
    worker.settles();
    let [writer, reader] = tokens.map(|token| Client::new(&worker).with(&token));
    let apply = |client: &Client, yaml: &str, flags: &str| {
        let query = format!(
            "mutation($yaml: String!) {{ apply(yaml: $yaml, {flags}) {{ command objects {{ ref {{ schema name }} yaml }} }} }}"
        );
        client.ask_with(&query, json!({"yaml": yaml}))
    };
    let manifest =
        |value: &str| format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: note}}\ndata: {{a: {value}}}\n");
    let path = "/api/v1/namespaces/apple/configmaps/note";

    let tried = apply(&writer, &manifest("one"), r#"namespace: "apple", dryRun: true"#)["data"]["apply"].take();
    assert_eq!(
        tried["command"],
        format!("kubectl apply --server-side --dry-run=server -n apple -f - <<'EOF'\n{}EOF", manifest("one"))
    );
    assert_eq!(documents(tried["objects"][0]["yaml"].as_str().unwrap())[0]["data"], json!({"a": "one"}));
    assert_eq!(
        (&tried["objects"][0]["ref"], bed.cluster.get(path)),
        (&json!({"schema": "configmaps/v1", "name": "note"}), None)
    );
    assert_eq!(apply(&writer, &manifest("one"), r#"namespace: "apple""#)["errors"], Value::Null);
    assert_eq!(bed.cluster.get(path).unwrap()["metadata"]["managedFields"][0]["manager"], "kubectl");

    // The worker itself may write ConfigMaps anywhere.
    for (client, namespace) in [(&reader, "birch"), (&writer, "birch"), (&reader, "apple")] {
        let refused = error_in(&apply(client, &manifest("two"), &format!("namespace: {namespace:?}"))["errors"]);
        assert!(refused.starts_with("FORBIDDEN") && refused.contains(":dev\" cannot patch"), "{refused}");
    }
    bed.cluster.patch(path, &json!({"data": {"a": "theirs"}}));
    assert_has(error_in(&apply(&writer, &manifest("two"), r#"namespace: "apple""#)["errors"]), "CONFLICT");
    assert_has(&apply(&writer, &manifest("two"), r#"namespace: "apple", force: true"#)["data"], "--force-conflicts");
    assert_eq!(bed.cluster.get(path).unwrap()["data"]["a"], "two");
    for (yaml, flags, cause) in [
        (manifest("two"), "", "REFUSED: ConfigMap note: a ConfigMap needs a namespace"),
        ("a: [".to_owned(), "", "BAD_ARGUMENT: yaml: line 1"),
        (
            manifest("two") + "---\n" + &manifest("two").replace("\ndata", "\ndta"),
            r#"namespace: "apple""#,
            "the 1 before it were applied",
        ),
        (manifest("two").replace("ConfigMap", "Absent"), r#"namespace: "apple""#, "NOT_INSTALLED"),
    ] {
        assert_has(error_in(&apply(&writer, &yaml, flags)["errors"]), cause);
    }
    let secret = apply(
        &writer,
        "{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {a: made-up}}",
        r#"namespace: "apple""#,
    );
    let text = secret.to_string() + &worker.process.log();
    assert!(secret["errors"].is_null() && !text.contains("made-up") && !text.contains("bWFkZS11cA"), "{text}");

    let delete = |client: &Client, dry_run: bool| {
        client.ask(&format!(r#"mutation {{ delete(schema: "configmaps/v1", namespace: "apple", name: "note", dryRun: {dry_run}) {{ command }} }}"#))
    };
    assert_has(error_in(&delete(&reader, false)["errors"]), "FORBIDDEN");
    let command = delete(&writer, true)["data"]["delete"]["command"].take();
    assert_has(bed.cluster.kubectl(command.as_str().unwrap().trim_start_matches("kubectl")), "(server dry run)");
    for (config, cause) in [
        (config.replace("write", "write, paused: true"), "cluster.paused"),
        (config.replace("true", "false"), "mutations are off"),
    ] {
        worker.reconfigure(&config);
        until("it is refused", || {
            delete(&writer, true)["errors"].is_array() || writer.one("status { paused }")["paused"] == true
        });
        assert_has(error_in(&delete(&writer, false)["errors"]), cause);
    }
    assert!(bed.cluster.get(path).is_some());
    worker.reconfigure(config);
    until("it is deleted", || delete(&writer, false)["errors"].is_null());
    assert_eq!(bed.cluster.get(path), None);
}

#[test]
fn a_workers_impersonation_is_not_lent_to_callers() {
    let bed = Bed::new();
    bed.namespace("apple", "enabled");
    let token = tenant(&bed, "apple", &["get"]);
    let path = bed.cluster.admin_kubeconfig();
    let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    kubeconfig["users"][0]["user"] = json!({"token": "admin-token", "as": "boss", "as-groups": ["system:masters"]});
    std::fs::write(&path, kubeconfig.to_string()).unwrap();
    let worker = Chandler::new(&["serve"])
        .config("cluster: {access: read}\nquery: {mutations: true}")
        .env("KUBECONFIG", path)
        .start();
    let answer = Client::new(&worker)
        .with(&token)
        .ask(r#"mutation { delete(schema: "namespaces/v1", name: "apple") { command } }"#);
    assert_has(error_in(&answer["errors"]), "\"system:serviceaccount:apple:dev\" cannot delete");
}
