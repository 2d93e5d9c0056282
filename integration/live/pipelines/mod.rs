//! Kabaneros, Stacks and pairs, with archives from a server of the test's own.

mod moving;
mod status;

use std::collections::HashMap;
use std::sync::Arc;

use axum::response::IntoResponse;
use parking_lot::Mutex;
use sha2::Digest;

use super::*;

/// Serves what it is given under `/ours/`, and redirects `/ours/to/X` to `/X`.
struct Archives {
    url: String,
    files: Arc<Mutex<HashMap<String, Vec<u8>>>>,
    requests: Arc<Mutex<Vec<String>>>,
    _task: tokio_util::task::AbortOnDropHandle<()>,
}

fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", sha2::Sha256::digest(bytes))
}

impl Archives {
    fn start() -> Self {
        let (files, requests) =
            (Arc::<Mutex<HashMap<String, Vec<u8>>>>::default(), Arc::<Mutex<Vec<String>>>::default());
        let (served, log) = (files.clone(), requests.clone());
        let answer = move |uri: http::Uri| async move {
            log.lock().push(uri.path().to_owned());
            match (uri.path().strip_prefix("/ours/to"), served.lock().get(uri.path())) {
                (Some(elsewhere), _) => axum::response::Redirect::temporary(elsewhere).into_response(),
                (None, Some(bytes)) => bytes.clone().into_response(),
                (None, None) => http::StatusCode::NOT_FOUND.into_response(),
            }
        };
        let (url, _task) = serve(axum::Router::new().fallback(answer));
        Self { url, files, requests, _task }
    }

    /// Returns a Stack's entry for it.
    fn add(&self, name: &str, bytes: Vec<u8>) -> Value {
        let entry =
            json!({"id": name, "sha256": sha256(&bytes), "https": {"url": format!("{}/ours/{name}", self.url)}});
        self.files.lock().insert(format!("/ours/{name}"), bytes);
        entry
    }

    fn config(&self, more: &str) -> String {
        format!("{WRITE}\npipelines: {{enabled: true, archiveUrls: ['{}/ours/'], {more}}}", self.url)
    }
}

/// A `tekton.dev/v1` bundle: the Task `shared`, and a Pipeline named after the Stack and the digest.
fn bundle(description: &str) -> Vec<u8> {
    let task =
        "{apiVersion: tekton.dev/v1, kind: Task, metadata: {name: shared}, spec: {steps: [{name: s, image: i}]}}"
            .to_owned();
    let pipeline = format!(
        "#Kabanero! on activate substitute StackId for text 'STACK'\n#Kabanero! on activate substitute Digest for text '@D@'\n\
         apiVersion: tekton.dev/v1\nkind: Pipeline\nmetadata: {{name: STACK-@D@, namespace: kube-system}}\n\
         spec: {{description: {description}, tasks: [{{name: t, taskRef: {{name: shared}}}}]}}\n"
    );
    let mut files = vec![("task.yaml", task), ("pipeline.yaml", pipeline)];
    let contents: Value =
        files.iter().map(|(name, text)| json!({"file": name, "sha256": sha256(text.as_bytes())})).collect();
    files.push(("manifest.yaml", json!({"contents": contents}).to_string()));
    let mut builder = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    for (name, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        builder.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap().finish().unwrap()
}

fn bed_without_tekton() -> Bed {
    let bed = Bed::on(Cluster::start_bare());
    bed.cluster.kubectl(&format!("apply -k {}", in_repository("deploy/pipelines").display()));
    until("the CRDs are served", || {
        ["kabaneros", "stacks"]
            .iter()
            .all(|plural| bed.cluster.get(&format!("/apis/kabanero.io/v1alpha2/{plural}")).is_some())
    });
    bed.labelled("kabanero", json!({}));
    bed
}

fn bed() -> Bed {
    let bed = bed_without_tekton();
    bed.cluster.install_upstream("tekton/crds/300-pipeline.yaml", "tekton.dev", "v1", "Pipeline");
    bed.cluster.install_upstream("tekton/crds/v0.69.0-300-task.yaml", "tekton.dev", "v1", "Task");
    bed
}

fn kabanero(bed: &Bed, namespace: &str, pipelines: &str, targets: &[&str]) -> String {
    let spec = json!({"version": "0.3.0", "targetNamespaces": targets, "pipelinesNamespace": pipelines});
    let metadata = json!({"namespace": namespace, "name": "kabanero"});
    Cluster::path_of(
        &bed.cluster.apply(
            &json!({"apiVersion": "kabanero.io/v1alpha1", "kind": "Kabanero", "metadata": metadata, "spec": spec}),
        ),
    )
}

fn stack(bed: &Bed, name: &str, versions: &[(&str, &Value)]) -> String {
    let versions: Value = versions
        .iter()
        .map(|(state, pipeline)| json!({"version": "1.0.0", "desiredState": state, "pipelines": [pipeline]}))
        .collect();
    let metadata = json!({"namespace": "kabanero", "name": name});
    Cluster::path_of(&bed.cluster.apply(&json!({"apiVersion": "kabanero.io/v1alpha2", "kind": "Stack", "metadata": metadata, "spec": {"versions": versions}})))
}

fn may_deploy(bed: &Bed, from: &str, to: &str) -> bool {
    bed.cluster.allows(
        &format!("{from}:kabanero-pipeline"),
        json!({"namespace": to, "group": "apps", "resource": "deployments", "verb": "create"}),
    )
}

/// Every marked object of these kinds, as `namespace/name`.
fn marked(bed: &Bed, kinds: &str) -> Vec<String> {
    let listed: Value =
        serde_json::from_str(&bed.cluster.kubectl(&format!("get {kinds} -A -l chandler.dev/instance -o json")))
            .unwrap();
    let name = |item: &Value| {
        format!(
            "{}/{}",
            item["metadata"]["namespace"].as_str().unwrap_or(""),
            item["metadata"]["name"].as_str().unwrap()
        )
    };
    listed["items"].as_array().unwrap().iter().map(name).collect()
}

const EVERYTHING: &str = "namespaces,serviceaccounts,configmaps,rolebindings,clusterrolebindings,pipelines,tasks";

#[test]
fn a_kabanero_is_created_changed_moved_and_deleted() {
    let (bed, archives) = (bed(), Archives::start());
    let config = archives.config("controlNamespaces: [kabanero, second]");
    let (mut worker, _relay) = bed.pair(&config);
    ["ns1", "second"].iter().for_each(|name| _ = bed.labelled(name, json!({})));
    let path = kabanero(&bed, "kabanero", "kabanero-build", &["ns1", "ns2"]);
    stack(&bed, "web", &[("active", &archives.add("one", bundle("one")))]);
    until("the account may deploy, and the pipelines are there", || {
        may_deploy(&bed, "kabanero-build", "ns1") && marked(&bed, "pipelines,tasks").len() == 2
    });
    let may = |namespace, group, resource, verb| {
        bed.cluster.allows(
            "kabanero-build:kabanero-pipeline",
            json!({"namespace": namespace, "group": group, "resource": resource, "verb": verb}),
        )
    };
    until("it may read Stacks and start runs", || {
        may("kabanero", "kabanero.io", "stacks", "list")
            && may("kabanero-build", "tekton.dev", "pipelineruns", "create")
    });
    assert!(!may("ns1", "tekton.dev", "pipelineruns", "create") && !may_deploy(&bed, "kabanero-build", "kabanero"));
    for side in ["kabanero", "kabanero-build"] {
        let data = found("the ConfigMap is there", || {
            bed.cluster.get(&format!("/api/v1/namespaces/{side}/configmaps/kabanero-pipelines"))
        })["data"]
            .clone();
        assert_eq!(
            (&data["controlNamespace"], &data["pipelinesNamespace"]),
            (&json!("kabanero"), &json!("kabanero-build"))
        );
    }

    // A target that appears later, and a second instance that shares one.
    bed.labelled("ns2", json!({}));
    let second = kabanero(&bed, "second", "second", &["ns1"]);
    until("both work", || may_deploy(&bed, "kabanero-build", "ns2") && may_deploy(&bed, "second", "ns1"));
    assert!(may_deploy(&bed, "kabanero-build", "ns1"));

    kabanero(&bed, "kabanero", "moved", &["ns1"]);
    until("everything has moved", || {
        let all = marked(&bed, EVERYTHING);
        !all.iter().any(|name| name.contains("kabanero-build") || name.starts_with("ns2/"))
            && all.contains(&"moved/shared".to_owned())
    });
    until("the binding is repointed", || {
        may_deploy(&bed, "moved", "ns1")
            && !may_deploy(&bed, "kabanero-build", "ns1")
            && may_deploy(&bed, "second", "ns1")
    });

    worker.stop();
    [path, second].iter().for_each(|path| bed.cluster.delete(path));
    let _worker = bed.worker(&config);
    until("all is revoked", || marked(&bed, EVERYTHING).is_empty());
    assert!(
        ["kabanero-build", "moved"]
            .iter()
            .all(|name| bed.cluster.get(&format!("/api/v1/namespaces/{name}")).unwrap()["status"]["phase"] == "Active")
    );
    assert_eq!(archives.requests.lock().len(), 1);
}

#[test]
fn shared_objects_go_with_their_last_user_and_a_failed_download_keeps_what_is_there() {
    let (bed, archives) = (bed(), Archives::start());
    let (one, two) = (archives.add("one", bundle("one")), archives.add("two", bundle("two")));
    let named = |stack: &str, entry: &Value| format!("build/{stack}-{}", &entry["sha256"].as_str().unwrap()[..8]);
    let shows = |mut expected: Vec<String>| {
        expected.sort();
        expected.push("build/shared".into());
        until(&format!("there are {expected:?}"), || marked(&bed, "pipelines,tasks") == expected);
    };
    let config = archives.config("");
    kabanero(&bed, "kabanero", "build", &[]);
    stack(&bed, "web", &[("active", &one), ("", &two)]);
    let api = stack(&bed, "api", &[("active", &one)]);
    assert!(bed.command(&["plan", "--live"], &config).ok().contains("+ Task shared: create"));
    let (mut worker, _relay) = bed.pair(&config);
    shows(vec![named("api", &one), named("web", &one), named("web", &two)]);
    bed.cluster.kubectl("delete task shared -n build");
    let task = found("it has returned", || bed.cluster.get("/apis/tekton.dev/v1/namespaces/build/tasks/shared"));

    stack(&bed, "web", &[("inactive", &one), ("active", &two)]);
    bed.cluster.delete(&api);
    shows(vec![named("web", &two)]);
    assert_eq!(bed.cluster.get(&Cluster::path_of(&task)).unwrap()["metadata"]["uid"], task["metadata"]["uid"]);

    worker.stop();
    let files = std::mem::take(&mut *archives.files.lock());
    let worker = bed.worker(&config);
    assert!(bed.event("kabanero", "DownloadFailed").contains("404"));
    assert_eq!(verdicts(&worker, "pipelines", "Held"), 2);
    *archives.files.lock() = files;
    until("the retry has worked", || verdicts(&worker, "pipelines", "Held") == 0);
    shows(vec![named("web", &two)]);
}

#[test]
fn archives_come_only_from_the_allowed_urls_and_only_as_they_are_meant_to_be() {
    let archives = Archives::start();
    let good = archives.add("good", bundle("good"));
    archives.files.lock().insert("/theirs".into(), bundle("good"));
    let at = |path: &str| json!({"sha256": good["sha256"], "https": {"url": format!("{}{path}", archives.url)}});
    let run = b"{apiVersion: tekton.dev/v1, kind: PipelineRun, metadata: {name: now}}".to_vec();
    for (pipeline, expected) in [
        (at("/ours/to/ours/good"), "+ Task shared"),
        (at("/theirs"), "its URL is not under any of pipelines.archiveUrls"),
        (at("/ours/../theirs"), "its URL is not under"),
        (at("/ours/to/theirs"), "redirects to a URL on http://127.0.0.1"),
        (json!({"sha256": "0".repeat(64), "https": good["https"]}), "and not the one given"),
        (archives.add("large", vec![b' '; (8 << 20) + 1]), "larger than 8 MiB"),
        (archives.add("run", run), "PipelineRun.tekton.dev is not a Tekton definition"),
        (
            archives.add(
                "swelling",
                format!("#Kabanero! on activate substitute Digest for text 'x'\n{}", "x".repeat(300_000)).into(),
            ),
            "more than 2 MiB",
        ),
        (
            archives.add("directive", b"#Kabanero! on activate substitute Home for text 'x'".to_vec()),
            "unknown directive",
        ),
    ] {
        let metadata = json!({"namespace": "kabanero", "name": "web"});
        let objects = json!([{"apiVersion": "kabanero.io/v1alpha1", "kind": "Kabanero", "metadata": metadata},
            {"apiVersion": "kabanero.io/v1alpha2", "kind": "Stack", "metadata": metadata, "spec": {"versions": [{"pipelines": [pipeline]}]}}]);
        let plan = Chandler::new(&["plan"]).config(&archives.config("")).run_with(objects.to_string().as_bytes()).ok();
        assert!(plan.contains(expected) && plan.contains("+ Task") == expected.starts_with('+'), "{expected}\n{plan}");
    }
    assert!(!archives.requests.lock().contains(&"/theirs".to_owned()));
}

#[test]
fn the_real_archive_activates_its_19_objects_and_the_bad_one_is_refused() {
    let Some(folder) = upstream("kabanero/archives") else { return skipped("Kabanero's own archives") };
    let (bed, archives) = (bed_without_tekton(), Archives::start());
    ["Pipeline", "Task", "TriggerBinding", "TriggerTemplate"]
        .iter()
        .for_each(|kind| bed.cluster.install_stand_in("tekton.dev", "v1alpha1", kind));
    let add = |name: &str| archives.add(name, std::fs::read(folder.join(name)).unwrap());
    bed.labelled("tekton-pipelines", json!({}));
    kabanero(&bed, "kabanero", "build", &[]);
    stack(&bed, "java", &[("active", &add("incubator.common.pipeline.default.tar.gz"))]);
    stack(&bed, "bad", &[("active", &add("bad.pipeline.tar.gz"))]);
    let worker = bed.worker(&archives.config(""));
    let count = |namespace: &str| {
        marked(&bed, "pipelines,tasks,triggerbindings,triggertemplates")
            .iter()
            .filter(|name| name.starts_with(namespace))
            .count()
    };
    until("all are in the pipelines namespace", || count("build/java-") == 19);
    assert!(
        bed.event("kabanero", "ArchiveRefused")
            .contains("bad-task.yaml: BadTask.tekton.dev is not a Tekton definition")
    );
    assert_eq!(count(""), 19);

    worker.reconfigure(&archives.config("triggerNamespaces: [tekton-pipelines]"));
    until("the triggers have gone to their own", || count("build/") == 10 && count("tekton-pipelines/") == 9);
}

#[test]
fn a_pair_gets_its_build_namespace_and_somebody_elses_gets_no_rights_without_both_consents() {
    let (bed, archives) = (bed(), Archives::start());
    let entry = archives.add("one", bundle("one"));
    let (worker, _relay) = bed.pair(
        &archives
            .config(&format!("bundles: [{{name: app, url: {}, sha256: {}}}]", entry["https"]["url"], entry["sha256"])),
    );
    bed.labelled("taken-build", json!({}));
    ["myapp", "taken"].iter().for_each(|name| _ = bed.labelled(name, json!({"chandler.dev/pipelines": "paired"})));
    until("the pair is complete", || {
        may_deploy(&bed, "myapp-build", "myapp") && marked(&bed, "pipelines,tasks").len() == 2
    });
    assert!(marked(&bed, "pipelines")[0].starts_with("myapp-build/app-"));

    assert!(bed.event("taken", "NoConsent").contains("both must agree"));
    bed.cluster.kubectl("annotate namespace taken-build chandler.dev/accept-from=taken");
    until("one consent is not enough", || {
        bed.command(&["plan", "--live"], &archives.config("")).ok().contains("The namespace taken has not agreed")
    });
    worker.settles();
    assert!(!marked(&bed, EVERYTHING).iter().any(|name| name.contains("taken")));
    bed.cluster.kubectl("annotate namespace taken chandler.dev/accept-from=taken-build");
    until("both are", || may_deploy(&bed, "taken-build", "taken"));

    ["myapp", "taken"].iter().for_each(|name| _ = bed.labelled(name, json!({})));
    until("all is released", || marked(&bed, EVERYTHING).is_empty());
    assert!(bed.cluster.get("/api/v1/namespaces/myapp-build").is_some());
}

#[test]
fn a_tenants_attempt_on_another_namespace_writes_nothing() {
    let (bed, archives) = (bed(), Archives::start());
    let (worker, _relay) = bed.pair(&archives.config("clusterWide: true"));
    bed.labelled("victim", json!({}));
    for (index, (pipelines, target)) in
        [("victim", "t0"), ("t1", "victim"), ("kube-system", "t2"), ("t3", "kube-system"), ("new", "t4")]
            .into_iter()
            .enumerate()
    {
        let tenant = format!("t{index}");
        bed.labelled(&tenant, json!({}));
        kabanero(&bed, &tenant, pipelines, &[target]);
        bed.event(&tenant, "NoConsent");
    }
    let is_own_status = |write: &str| write.contains("/kabaneros/kabanero/status");
    assert!(bed.proxy.take_writes().iter().all(|write| write.contains("/events/") || is_own_status(write)));

    bed.cluster.kubectl("annotate namespace victim chandler.dev/accept-from=t1");
    until("consent lets it in", || may_deploy(&bed, "t1", "victim"));
    assert_eq!(marked(&bed, "namespaces,clusterrolebindings"), [""; 0]);
    bed.cluster.kubectl("annotate namespace victim chandler.dev/accept-from-");
    until("withdrawing it takes it out", || !may_deploy(&bed, "t1", "victim"));
    assert_eq!(marked(&bed, "serviceaccounts"), ["t1/kabanero-pipeline"]);

    // A Kabanero that cannot be planned keeps what it has, except where it is no longer welcome.
    bed.cluster.kubectl("annotate namespace victim chandler.dev/accept-from=t1,t3");
    kabanero(&bed, "t3", "t3", &["victim", "not-yet"]);
    until("both share the binding", || may_deploy(&bed, "t1", "victim") && may_deploy(&bed, "t3", "victim"));
    kabanero(&bed, "t1", "typo", &["victim"]);
    until("it is held", || verdicts(&worker, "pipelines", "Held") == 5);
    bed.cluster.kubectl("annotate namespace victim --overwrite chandler.dev/accept-from=t3");
    until("only its right in the victim has gone", || !may_deploy(&bed, "t1", "victim"));
    assert!(
        may_deploy(&bed, "t3", "victim")
            && marked(&bed, "serviceaccounts").contains(&"t1/kabanero-pipeline".to_owned())
    );
}
