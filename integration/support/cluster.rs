//! A real control plane, without nodes: etcd, kube-apiserver and kube-controller-manager.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use base64::Engine as _;
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, certificates, documents, free_port, until, upstream};

pub const ADMIN_TOKEN: &str = "admin-token";

pub struct Cluster {
    pub url: String,
    pub ca: String,
    /// Where the API server sends its audit webhook.
    pub audit_port: u16,
    client: reqwest::blocking::Client,
    flags: Vec<String>,
    api_server: Option<Process>,
    others: Vec<Process>,
    dir: TempDir,
}

fn program(name: &str) -> Command {
    let folder = std::env::var_os("CHANDLER_TEST_KUBERNETES")
        .expect("the servers are missing: run the tests with integration/run");
    let mut command = Command::new(PathBuf::from(folder).join(name));
    command.env_clear().stdin(Stdio::null()).stdout(Stdio::null());
    command
}

fn words(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

fn plural(kind: &str) -> String {
    (kind.to_lowercase() + "s").replace("cys", "cies")
}

impl Cluster {
    /// With Knative's kinds installed.
    pub fn start() -> Self {
        let cluster = Self::start_bare();
        cluster.install_knative();
        cluster
    }

    /// With Knative's kinds, and with no audit and no controllers, so that it does nothing unasked.
    pub fn start_quiet() -> Self {
        let cluster = Self::start_storage_and_api("");
        cluster.install_knative();
        cluster
    }

    /// With no custom kinds, no audit and no controllers.
    pub fn start_empty() -> Self {
        Self::start_storage_and_api("")
    }

    pub fn start_bare() -> Self {
        Self::start_with_controllers("namespace-controller")
    }

    /// With no custom kinds, and with these controllers beside those that clean up. Commas go between them.
    pub fn start_with_controllers(more: &str) -> Self {
        let mut cluster = Self::start_storage_and_api(
            "--audit-policy-file policy.yaml --audit-webhook-config-file webhook.json
             --audit-webhook-batch-max-wait 200ms --audit-webhook-initial-backoff 500ms --audit-webhook-truncate-enabled",
        );
        let mut manager = program("kube-controller-manager");
        manager.arg("--kubeconfig").arg(cluster.kubeconfig(&cluster.url, "kcm-token")).args(words(&format!(
            "--secure-port 0 --bind-address 127.0.0.1 --leader-elect=false --use-service-account-credentials
             --controllers namespace-controller,garbage-collector-controller,{more}",
        )));
        cluster.others.push(Process::spawn(&mut manager, cluster.dir.path().join("manager.log")));
        cluster
    }

    fn start_storage_and_api(audit_flags: &str) -> Self {
        let (dir, (ca, certificate, key)) = (TempDir::new().unwrap(), certificates());
        let [etcd, peer, port, audit_port] = [(); 4].map(|()| free_port());
        let webhook = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "relay",
            "clusters": [{"name": "relay", "cluster": {"server": format!("http://127.0.0.1:{audit_port}/audit")}}],
            "contexts": [{"name": "relay", "context": {"cluster": "relay"}}],
        });
        let signing = rcgen::KeyPair::generate().unwrap();
        for (name, content) in [
            ("tls.crt", certificate),
            ("tls.key", key),
            ("sa.key", signing.serialize_pem()),
            ("sa.pub", signing.public_key_pem()),
            (
                "tokens.csv",
                format!("{ADMIN_TOKEN},admin,1,system:masters\nkcm-token,system:kube-controller-manager,2\n"),
            ),
            ("webhook.json", webhook.to_string()),
            ("policy.yaml", include_str!("../fixtures/audit-policy.yaml").to_owned()),
        ] {
            std::fs::write(dir.path().join(name), content).unwrap();
        }
        let (etcd, peer) = (format!("http://127.0.0.1:{etcd}"), format!("http://127.0.0.1:{peer}"));
        let etcd_flags = words(&format!(
            "--data-dir etcd --logger zap --log-level warn --unsafe-no-fsync --listen-client-urls {etcd} --advertise-client-urls {etcd}
             --listen-peer-urls {peer} --initial-advertise-peer-urls {peer} --initial-cluster default={peer}
             --experimental-watch-progress-notify-interval 5s"
        ));
        let flags = words(&format!(
            "--etcd-servers {etcd} --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --secure-port {port}
             --endpoint-reconciler-type none --service-cluster-ip-range 127.96.0.0/16 --authorization-mode RBAC
             --cert-dir . --tls-cert-file tls.crt --tls-private-key-file tls.key --token-auth-file tokens.csv
             --service-account-issuer https://kubernetes.default.svc --service-account-key-file sa.pub
             --service-account-signing-key-file sa.key {audit_flags}
             --feature-gates MutatingAdmissionPolicy=true --runtime-config admissionregistration.k8s.io/v1beta1=true"
        ));
        let trusted = reqwest::Certificate::from_pem(ca.as_bytes()).unwrap();
        let client = reqwest::blocking::Client::builder().no_proxy().tls_certs_only([trusted]).build().unwrap();
        let others =
            vec![Process::spawn(program("etcd").args(etcd_flags).current_dir(&dir), dir.path().join("etcd.log"))];
        let mut cluster = Self {
            url: format!("https://127.0.0.1:{port}"),
            ca,
            audit_port,
            client,
            flags,
            api_server: None,
            others,
            dir,
        };
        cluster.start_api_server();
        cluster
    }

    pub fn start_api_server(&mut self) {
        let mut server = Process::spawn(
            program("kube-apiserver").args(&self.flags).current_dir(&self.dir),
            self.dir.path().join("api.log"),
        );
        until("the API server is ready", || {
            server.assert_alive();
            self.client
                .get(format!("{}/readyz", self.url))
                .bearer_auth(ADMIN_TOKEN)
                .send()
                .is_ok_and(|r| r.status() == 200)
        });
        self.api_server = Some(server);
    }

    pub fn api_server(&self) -> &Process {
        self.api_server.as_ref().expect("the API server is not running")
    }

    /// With more flags.
    pub fn restart_with(&mut self, flags: &str) {
        self.kill_api_server();
        self.flags.extend(words(flags));
        self.start_api_server();
    }

    /// What the API server signs tokens with.
    pub fn signing_key(&self) -> rcgen::KeyPair {
        rcgen::KeyPair::from_pem(&std::fs::read_to_string(self.dir.path().join("sa.key")).unwrap()).unwrap()
    }

    pub fn kill_api_server(&mut self) {
        self.api_server = None;
    }

    pub fn install_knative(&self) {
        for (kind, version) in [("Broker", "v1"), ("Trigger", "v1"), ("EventType", "v1beta2")] {
            self.install_upstream(
                &format!("knative/{}.yaml", kind.to_lowercase()),
                "eventing.knative.dev",
                version,
                kind,
            );
        }
    }

    /// The project's own CRD if it is at hand, and otherwise a stand-in.
    pub fn install_upstream(&self, file: &str, group: &str, version: &str, kind: &str) {
        let Some(file) = upstream(file) else { return self.install_stand_in(group, version, kind) };
        let mut crd = documents(&std::fs::read_to_string(file).unwrap()).remove(0);
        crd["spec"].as_object_mut().unwrap().remove("conversion");
        self.install(&crd);
    }

    /// It has the right names, and takes any content.
    pub fn install_stand_in(&self, group: &str, version: &str, kind: &str) {
        let (plural, schema) = (plural(kind), json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true}));
        let status = (group == "eventing.knative.dev").then(|| json!({"status": {}}));
        let version = json!({"name": version, "served": true, "storage": true, "subresources": status, "schema": {"openAPIV3Schema": schema}});
        self.install(&json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": [version]},
        }));
    }

    /// Writes a file for kubectl, and returns its path.
    pub fn file(&self, content: &Value) -> String {
        let path = self.dir.path().join(format!("{}.json", fastrand::u64(..)));
        std::fs::write(&path, content.to_string()).unwrap();
        path.display().to_string()
    }

    /// Whether a ServiceAccount, given as `namespace:name`, may do this.
    pub fn allows(&self, account: &str, attributes: Value) -> bool {
        let review =
            json!({"spec": {"user": format!("system:serviceaccount:{account}"), "resourceAttributes": attributes}});
        self.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review)["status"]["allowed"] == true
    }

    pub fn install(&self, crd: &Value) {
        self.apply(crd);
        let spec = &crd["spec"];
        for version in spec["versions"].as_array().unwrap().iter().filter(|version| version["served"] == true) {
            let root = format!("/apis/{}/{}", spec["group"].as_str().unwrap(), version["name"].as_str().unwrap());
            let plural = spec["names"]["plural"].as_str().unwrap();
            until("the CRD is served", || {
                self.get(&root).is_some_and(|listed| listed.to_string().contains(plural))
                    && self.get(&format!("{root}/{plural}")).is_some()
            });
        }
    }

    /// For `server`, which is the API server or a proxy in front of it.
    pub fn kubeconfig(&self, server: &str, token: &str) -> PathBuf {
        let ca = base64::prelude::BASE64_STANDARD.encode(&self.ca);
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": server, "certificate-authority-data": ca}}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "chandler"}}],
        });
        let path = self.dir.path().join(format!("kubeconfig-{}", fastrand::u64(..)));
        std::fs::write(&path, config.to_string()).unwrap();
        path
    }

    pub fn admin_kubeconfig(&self) -> PathBuf {
        self.kubeconfig(&self.url, ADMIN_TOKEN)
    }

    #[track_caller]
    pub fn kubectl(&self, args: &str) -> String {
        let mut kubectl = program("kubectl");
        let output = kubectl
            .env("HOME", self.dir.path())
            .env("KUBECONFIG", self.admin_kubeconfig())
            .args(words(args))
            .stdout(Stdio::piped())
            .output()
            .unwrap();
        assert!(output.status.success(), "kubectl {args}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// As the administrator. Status and body.
    pub fn request(&self, method: Method, path: &str, content_type: &str, body: &Value) -> (u16, Value) {
        let request = self
            .client
            .request(method, format!("{}{path}", self.url))
            .bearer_auth(ADMIN_TOKEN)
            .header("content-type", content_type);
        let response = if body.is_null() { request } else { request.body(body.to_string()) }.send().unwrap();
        (response.status().as_u16(), response.json().unwrap_or_default())
    }

    #[track_caller]
    fn succeed(&self, method: Method, path: &str, content_type: &str, body: &Value) -> Value {
        let (status, answer) = self.request(method, path, content_type, body);
        assert!(status < 300, "{path}: {answer}");
        answer
    }

    pub fn get(&self, path: &str) -> Option<Value> {
        let (status, body) = self.request(Method::GET, path, "application/json", &Value::Null);
        (status == 200).then_some(body)
    }

    #[track_caller]
    pub fn list(&self, path: &str) -> Vec<Value> {
        self.get(path).unwrap()["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn create(&self, path: &str, object: &Value) -> Value {
        self.succeed(Method::POST, path, "application/json", object)
    }

    #[track_caller]
    pub fn apply(&self, object: &Value) -> Value {
        self.succeed(
            Method::PATCH,
            &format!("{}?fieldManager=test&force=true", Self::path_of(object)),
            "application/apply-patch+yaml",
            object,
        )
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.succeed(Method::PATCH, path, "application/merge-patch+json", patch)
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.succeed(Method::DELETE, path, "application/json", &Value::Null);
    }

    pub fn path_of(object: &Value) -> String {
        let (version, metadata) = (object["apiVersion"].as_str().unwrap(), &object["metadata"]);
        let root = if version.contains('/') { "apis" } else { "api" };
        let namespace = metadata["namespace"].as_str().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        let plural = plural(object["kind"].as_str().unwrap());
        format!("/{root}/{version}{namespace}/{plural}/{}", metadata["name"].as_str().unwrap())
    }

    /// Applies what `chandler manifests rbac` printed, and returns a token of its ServiceAccount.
    pub fn grant(&self, manifests: &str) -> String {
        if self.get("/api/v1/namespaces/chandler").is_none() {
            self.create("/api/v1/namespaces", &json!({"metadata": {"name": "chandler"}}));
        }
        let objects = documents(manifests);
        objects.iter().for_each(|object| _ = self.apply(object));
        let request = self.create(&format!("{}/token", Self::path_of(&objects[0])), &json!({"spec": {}}));
        self.await_roles(objects[0]["metadata"]["name"].as_str().unwrap(), &objects);
        request["status"]["token"].as_str().unwrap().to_owned()
    }

    /// Waits for the roles among these objects that are named after an account, which is among them too. The
    /// authorizer learns of them through a watch.
    pub fn await_roles(&self, account: &str, objects: &[Value]) {
        let named = || objects.iter().filter(|object| object["metadata"]["name"] == account);
        let service_account = named().find(|object| object["kind"] == "ServiceAccount").unwrap();
        let namespace = service_account["metadata"]["namespace"].as_str().unwrap();
        for rule in named().filter_map(|role| role["rules"].as_array()).flatten() {
            let attributes = json!({"namespace": namespace, "group": rule["apiGroups"][0], "resource": rule["resources"][0],
                "name": rule["resourceNames"][0], "verb": rule["verbs"].as_array().unwrap().last()});
            until("the role counts", || self.allows(&format!("{namespace}:{account}"), attributes.clone()));
        }
    }
}
