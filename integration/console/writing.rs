//! Edits, creations and deletions in the console, on a real API server. `kubectl edit` is the control.

use super::*;
use crate::queries::client::Client;
use crate::queries::tenants::tenant;

const DEPLOYMENT: &str = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {app: web}},
  spec: {selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: i}]}}}}";

fn config(data: &str, more: &str) -> String {
    format!(
        "cluster: {{access: write}}\nbrokers: {{enabled: false}}\ncatalog: {{enabled: false}}
query: {{mutations: true, kinds: [deployments.apps/v1, configmaps/v1, services/v1, serviceaccounts/v1]}}
rules:
- name: note
  for: {{apiVersion: v1, kind: Namespace, selector: tier=team}}
  objects: [{{apiVersion: v1, kind: ConfigMap, metadata: {{name: note}}, data: {data}}}]
{more}"
    )
}

/// Runs a command line with the real kubectl, as the administrator.
fn shell(bed: &Bed, line: &str) -> String {
    let path = format!("{}:{}", std::env::var("CHANDLER_TEST_KUBERNETES").unwrap(), std::env::var("PATH").unwrap());
    let home = TempDir::new().unwrap();
    let mut shell = Command::new("sh");
    shell.args(["-c", line]).env_clear().env("PATH", path).env("HOME", home.path());
    let output = shell.env("KUBECONFIG", bed.cluster.admin_kubeconfig()).output().unwrap();
    assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// What the edits and the applies have left, and who owns it.
fn outcome(bed: &Bed, path: &str) -> Value {
    let object = bed.cluster.get(path).unwrap();
    let entries = object["metadata"]["managedFields"].as_array().unwrap().iter();
    let owners: serde_json::Map<_, _> = entries.map(|it| (it["manager"].to_string(), it["fieldsV1"].clone())).collect();
    json!({"label": object["metadata"]["labels"]["edited"], "spec": object["spec"], "data": object["data"], "owners": owners})
}

#[test]
fn an_edit_leaves_what_kubectl_edit_leaves_before_either_kind_of_apply_and_a_changed_rule() {
    let bed = Bed::on(Cluster::start_quiet());
    let namespaces = ["console-client", "control-client", "console-server", "control-server"];
    let apply_files = |data: Value| {
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "keys"}, "data": data});
        let file =
            bed.cluster.file(&json!({"apiVersion": "v1", "kind": "List", "items": [documents(DEPLOYMENT)[0], map]}));
        for namespace in namespaces {
            bed.cluster
                .kubectl(&format!("apply -n {namespace} -f {file} --server-side={}", namespace.ends_with("server")));
        }
    };
    for namespace in namespaces {
        bed.labelled(namespace, json!({"tier": "team"}));
    }
    apply_files(json!({"a": "one", "b": "two", "c": "three"}));
    for namespace in namespaces {
        bed.cluster.kubectl(&format!("scale -n {namespace} deployment/web --replicas 5"));
    }
    let (worker, _relay) = bed.pair(&config("{kept: x, dropped: z}", ""));

    // Each is an object, a line that goes, and a line that comes after another.
    let edits = [
        ["deployments.apps/v1", "Deployment web", "(none)", "  labels:", "    edited: by-hand"],
        ["configmaps/v1", "ConfigMap keys", "  a: one", "data:", "  d: four"],
        ["configmaps/v1", "ConfigMap note", "(none)", "  labels:", "    edited: by-hand"],
    ];
    walk("editing.js", &worker.url, |_| json!({"token": ADMIN_TOKEN, "edits": edits}).to_string());
    let folder = TempDir::new().unwrap();
    let editor = folder.path().join("editor");
    for [_, title, removed, anchor, added] in edits {
        std::fs::write(&editor, format!("sed -i -e '/^{removed}$/d' -e 's/^{anchor}$/&\\n{added}/' \"$1\"")).unwrap();
        for namespace in ["control-client", "control-server"] {
            shell(&bed, &format!("KUBE_EDITOR='sh {}' kubectl edit -n {namespace} {title}", editor.display()));
        }
    }
    let paths = |namespace: &str| {
        let of_map = |name| format!("/api/v1/namespaces/{namespace}/configmaps/{name}");
        [format!("/apis/apps/v1/namespaces/{namespace}/deployments/web"), of_map("keys"), of_map("note")]
    };
    let alike = |kind: &str| {
        let [console, control] =
            ["console", "control"].map(|who| paths(&format!("{who}-{kind}")).map(|path| outcome(&bed, &path)));
        assert_eq!(console, control);
        console
    };
    for kind in ["client", "server"] {
        assert_eq!(alike(kind)[1]["data"], json!({"b": "two", "c": "three", "d": "four"}));
    }

    apply_files(json!({"c": "three"}));
    worker.reconfigure(&config("{kept: x}", ""));
    until("the field has gone", || {
        namespaces.iter().all(|it| outcome(&bed, &paths(it)[2])["data"] == json!({"kept": "x"}))
    });
    for kind in ["client", "server"] {
        let [web, keys, note] = alike(kind);
        assert_eq!(
            (&web["spec"]["replicas"], &web["label"], &note["label"]),
            (&json!(5), &json!("by-hand"), &json!("by-hand"))
        );
        assert_eq!(keys["data"], json!({"c": "three", "d": "four"}));
    }
}

#[test]
fn a_write_says_beforehand_what_follows_and_what_is_hidden_and_its_command_does_the_same() {
    let bed = Bed::on(Cluster::start_quiet());
    for (name, ring) in [("shop", "canary"), ("rival", "main")] {
        bed.labelled(name, json!({"tier": "team", "ring": ring}));
    }
    let robots = "  rollout: {waves: [ring=canary], approval: true}
- name: robots
  for: {apiVersion: v1, kind: ServiceAccount, selector: robot}
  targetNamespaces: [shop]
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: '${object.metadata.name}', namespace: shop}}]";
    for (namespace, name) in [("shop", "ours"), ("rival", "theirs")] {
        let metadata = json!({"namespace": namespace, "name": name, "labels": {"robot": ""}});
        bed.cluster.apply(&json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    }
    bed.cluster.kubectl("create configmap plain -n shop --from-literal a=one");
    bed.cluster.kubectl("create configmap other -n shop --from-literal z=theirs");
    let token = tenant(&bed, "shop", &["get", "list", "watch", "create", "patch", "delete"]);
    let config = config("{kept: x}", robots);
    let (worker, _relay) = bed.pair(&config);
    worker.logs("to be put in cluster.approvedRollouts");

    let data = |name: &str| {
        bed.cluster.get(&format!("/api/v1/namespaces/shop/configmaps/{name}")).map(|it| it["data"].clone())
    };
    walk("writing.js", &worker.url, |request| match request.split_once(' ') {
        Some(("data", name)) => json!(data(name)).to_string(),
        Some(("run", line)) => shell(&bed, &serde_json::from_str::<String>(line).unwrap()).replace('\n', " "),
        Some(("token", "admin")) => ADMIN_TOKEN.to_owned(),
        _ => token.clone(),
    });

    let client = Client::new(&worker).with(&token);
    let read = || {
        client.one(r#"genericGet(schema: "configmaps/v1", namespace: "shop", name: "other") { yaml }"#)["yaml"].take()
    };
    let base = read();
    bed.cluster.patch("/api/v1/namespaces/shop/configmaps/other", &json!({"data": {"z": "newer"}}));
    let variables = json!({"base": base, "yaml": base.as_str().unwrap().replace("theirs", "mine")});
    let stale = client
        .ask_with("mutation($base: String!, $yaml: String!) { edit(base: $base, yaml: $yaml) { command } }", variables);
    assert_eq!(
        (&stale["errors"][0]["extensions"]["code"], data("other")),
        (&json!("CONFLICT"), Some(json!({"z": "newer"})))
    );
    let replaced = client
        .ask(r#"mutation { delete(schema: "configmaps/v1", namespace: "shop", name: "other", uid: "u") { command } }"#);
    assert_eq!(replaced["errors"][0]["extensions"]["code"], "CONFLICT");

    let installed = json!({"namespace": "chandler", "name": "chandler-config"});
    bed.cluster.apply(
        &json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": installed, "data": {"90-overlay.yaml": config}}),
    );
    shell(
        &bed,
        client.one(r#"rules(name: "note") { rollout { approveCommand } }"#)[0]["rollout"]["approveCommand"]
            .as_str()
            .unwrap(),
    );
    worker.reconfigure(&shell(&bed, "kubectl get configmap chandler-config -n chandler -o yaml"));
    until("the last wave has it", || bed.cluster.get("/api/v1/namespaces/rival/configmaps/note").is_some());
}
