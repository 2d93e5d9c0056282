//! The status of Kabaneros and Stacks, and what a run can find with it.

use std::process::Command;

use super::*;

fn apply(bed: &Bed, kind: &str, name: &str, spec: Value) -> String {
    let metadata = json!({"namespace": "kabanero", "name": name});
    let object = json!({"apiVersion": "kabanero.io/v1alpha2", "kind": kind, "metadata": metadata, "spec": spec});
    Cluster::path_of(&bed.cluster.apply(&object))
}

#[track_caller]
fn status_when(bed: &Bed, path: &str, reason: &str) -> Value {
    found(&format!("{path} has the reason {reason}"), || {
        let mut object = bed.cluster.get(path)?;
        let ready = &object["status"]["conditions"][0];
        let is_current = ready["reason"] == reason && ready["observedGeneration"] == object["metadata"]["generation"];
        is_current.then(|| object["status"].take())
    })
}

#[test]
fn a_run_finds_its_stack_and_its_policy_and_the_status_says_what_is_and_is_not_done() {
    let (bed, archives) = (bed(), Archives::start());
    let config = archives.config("gitops: true");
    let example =
        archives.add("example.yaml", std::fs::read(in_repository("deploy/pipelines/example-archive.yaml")).unwrap());
    let (mut worker, _relay) = bed.pair(&config);
    let spec = json!({
        "pipelinesNamespace": "build", "targetNamespaces": ["default", "later"],
        "governancePolicy": {"stackPolicy": "strictDigest"}, "stacks": {"repositories": [{"name": "central"}]},
        "gitops": {"pipelines": [archives.add("gitops", bundle("gitops"))]},
    });
    let kabanero = apply(&bed, "Kabanero", "kabanero", spec);
    let versions = json!([
        {"version": "1.0.0", "desiredState": "inactive", "images": [{"id": "web", "image": "example.test/old"}]},
        {"version": "2.0.0", "images": [{"id": "web", "image": "example.test/web"}], "pipelines": [example]},
    ]);
    let stack = apply(&bed, "Stack", "web", json!({"versions": versions}));

    let missing = json!({"namespaces": ["default"], "ready": "False", "message": "Missing, or not bound yet: later."});
    until("it names the missing namespace", || {
        status_when(&bed, &kabanero, "NamespaceGone")["targetNamespaces"] == missing
    });
    bed.labelled("later", json!({}));
    bed.cluster.kubectl("wait -n kabanero --for condition=Ready --timeout 100s kabanero/kabanero stack/web");
    let status = status_when(&bed, &kabanero, "Applied");
    assert_eq!(status["targetNamespaces"], json!({"namespaces": ["default", "later"], "ready": "True", "message": ""}));
    assert_eq!(
        (&status["ignoredFields"], &status["gitops"]["ready"]),
        (&json!(["spec.stacks.repositories"]), &json!("True"))
    );
    assert_eq!(marked(&bed, "tasks"), ["build/shared", "build/web-look-up"]);
    let status = status_when(&bed, &stack, "Applied");
    assert_eq!(status["summary"], "[ 1.0.0: inactive, 2.0.0: active ]");
    let asset = json!({
        "assetName": "web-look-up", "namespace": "build", "group": "tekton.dev", "version": "v1", "kind": "Task", "status": "active",
    });
    let pipeline = json!({"name": "example.yaml", "url": example["https"]["url"], "digest": example["sha256"], "activeAssets": [asset]});
    assert_eq!(status["versions"][1]["pipelines"], json!([pipeline]));

    let task = bed.cluster.get("/apis/tekton.dev/v1/namespaces/build/tasks/web-look-up").unwrap();
    let token = bed.cluster.kubectl("create token kabanero-pipeline -n build");
    let home = tempfile::TempDir::new().unwrap();
    let output = found("the run may look", || {
        let mut run = Command::new("/bin/sh");
        run.args(["-c", task["spec"]["steps"][0]["script"].as_str().unwrap()]).env_clear().env("HOME", home.path());
        run.env("PATH", std::env::var("CHANDLER_TEST_KUBERNETES").unwrap());
        let output = run.env("KUBECONFIG", bed.cluster.kubeconfig(&bed.cluster.url, token.trim())).output().unwrap();
        output.status.success().then_some(output.stdout)
    });
    assert_eq!(String::from_utf8(output).unwrap(), "images: example.test/web\npolicy: strictDigest\n");

    worker.stop();
    let worker = bed.worker(&config);
    until("the archives are in again", || verdicts(&worker, "pipelines", "Selected") == 2);
    worker.settles();
    assert_eq!(worker.metric("effects_total"), 0);

    let mut lost = example.clone();
    lost["https"]["url"] = format!("{}/ours/lost.yaml", archives.url).into();
    lost["sha256"] = "0".repeat(64).into();
    let changed =
        bed.cluster.patch(&stack, &json!({"spec": {"versions": [{"version": "3.0.0", "pipelines": [lost]}]}}));
    worker.send(&watch_event("update", &changed));
    let status = status_when(&bed, &stack, "DownloadFailed");
    assert!(
        status["summary"] == "[ 3.0.0: error ]"
            && status["versions"][0]["statusMessage"].as_str().unwrap().contains("404")
    );
    until("it is raised", || bed.sink.of_type("raised").iter().any(|event| event["reason"] == "DownloadFailed"));

    // The release takes our fields, and no others.
    bed.cluster.patch(&format!("{stack}/status"), &json!({"status": {"theirs": "kept"}}));
    worker.reconfigure(WRITE);
    until("the status has gone", || {
        bed.cluster.get(&stack).unwrap()["status"] == json!({"conditions": [], "theirs": "kept"})
    });
}

#[test]
fn with_the_first_releases_crds_or_rbac_it_warns_once_and_goes_on() {
    let (bed, archives) = (bed(), Archives::start());
    let config = archives.config("");
    bed.cluster.kubectl(
        r#"patch crd stacks.kabanero.io --type json -p [{"op":"remove","path":"/spec/versions/0/subresources"}]"#,
    );
    until("the subresource has gone", || {
        !bed.cluster.get("/apis/kabanero.io/v1alpha2").unwrap().to_string().contains("stacks/status")
    });
    let rbac = Chandler::new(&["manifests", "rbac"]).config(&config).run().ok();
    let token = bed.cluster.grant(&rbac.replace("kabaneros/status", "others/status"));
    kabanero(&bed, "kabanero", "build", &[]);
    let one = archives.add("one", bundle("one"));
    for name in ["api", "web", "job"] {
        stack(&bed, name, &[("active", &one)]);
    }
    let worker = bed.worker_as(&token, &config);
    for kind in ["Kabanero", "Stack"] {
        worker.logs(&format!("No status is written for {kind}"));
    }
    until("all is announced", || bed.sink.of_type("complete").len() == 1);
    worker.settles();
    assert_eq!(marked(&bed, "pipelines,tasks").len(), 4);
    let log = worker.process.log();
    assert_eq!((log.matches("\"WARN\"").count(), log.matches("\"ERROR\"").count()), (2, 0), "{log}");
    assert_eq!(["attention_needed", "permission_missing", "effects_failing"].map(|name| worker.metric(name)), [0; 3]);
}
