//! A cluster with the config and the subjects in `inputs/`, in which every planner has targets.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;

use super::files;
use crate::support::*;

pub const STATE: &str = "/api/v1/namespaces/chandler/configmaps/chandler-state-blue";
pub const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/chandler/leases/chandler-state-blue";
pub const SOURCE_SECRET: &str = "/api/v1/namespaces/platform/secrets/registry";

/// Stand-ins are used even where a project's own CRD is at hand, because a CRD's schema shapes `managedFields`.
const CUSTOM_KINDS: [(&str, &str, &str); 6] = [
    ("eventing.knative.dev", "v1", "Broker"),
    ("eventing.knative.dev", "v1", "Trigger"),
    ("eventing.knative.dev", "v1beta2", "EventType"),
    ("kabanero.io", "v1alpha2", "Kabanero"),
    ("kabanero.io", "v1alpha2", "Stack"),
    ("tekton.dev", "v1", "Task"),
];

/// Namespaces are first, so that the targets can be created in this order.
const TARGET_KINDS: [(&str, &str, &str); 10] = [
    ("/api/v1/namespaces", "v1", "Namespace"),
    ("/api/v1/configmaps", "v1", "ConfigMap"),
    ("/api/v1/resourcequotas", "v1", "ResourceQuota"),
    ("/api/v1/secrets", "v1", "Secret"),
    ("/api/v1/serviceaccounts", "v1", "ServiceAccount"),
    ("/api/v1/services", "v1", "Service"),
    ("/apis/eventing.knative.dev/v1/brokers", "eventing.knative.dev/v1", "Broker"),
    ("/apis/rbac.authorization.k8s.io/v1/clusterroles", "rbac.authorization.k8s.io/v1", "ClusterRole"),
    ("/apis/rbac.authorization.k8s.io/v1/rolebindings", "rbac.authorization.k8s.io/v1", "RoleBinding"),
    ("/apis/tekton.dev/v1/tasks", "tekton.dev/v1", "Task"),
];

/// The files in `inputs/`, and a server for the archive that they name.
pub struct Inputs {
    archives: String,
    _server: AbortOnDropHandle<()>,
}

impl Inputs {
    pub fn start() -> Self {
        let archive = axum::routing::get(files::read("inputs/archive.yaml"));
        let (archives, _server) = serve(axum::Router::new().route("/archive.yaml", archive));
        Self { archives, _server }
    }

    pub fn read(&self, file: &str) -> String {
        files::read(&format!("inputs/{file}")).replace("$ARCHIVES", &self.archives)
    }
}

pub struct Installation {
    pub bed: Bed,
    pub config: Value,
    binary: PathBuf,
    /// With the permissions that the binary prints for `config`.
    token: String,
    _inputs: Inputs,
}

impl Installation {
    /// No worker has run in it yet.
    pub fn start(binary: &Path) -> Self {
        let bed = Bed::on(Cluster::start_empty());
        let inputs = Inputs::start();
        for (group, version, kind) in CUSTOM_KINDS {
            bed.cluster.install_stand_in(group, version, kind);
        }
        for subject in documents(&inputs.read("subjects.yaml")) {
            bed.cluster.apply(&subject);
        }
        let config = inputs.read("config.yaml");
        let token = bed.cluster.grant(&Chandler::at(binary, &["manifests", "rbac"]).config(&config).run().ok());
        Self { bed, config: documents(&config).remove(0), binary: binary.to_owned(), token, _inputs: inputs }
    }

    pub fn worker(&self, config: &Value) -> Server {
        Chandler::at(&self.binary, &["serve"])
            .config(&config.to_string())
            .env("KUBECONFIG", self.bed.cluster.kubeconfig(&self.bed.proxy.url, &self.token))
            .env("K_SINK", &self.bed.sink.url)
            .start()
    }

    /// The config in which the rule `team` selects nothing, so that its targets in two namespaces are to be deleted.
    pub fn config_without_teams(&self, max_deletes: usize) -> Value {
        let mut config = self.config.clone();
        config["rules"][0]["for"]["selector"] = json!("tier=none");
        config["cluster"]["maxDeletes"] = json!(max_deletes);
        config
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.bed.cluster.get(path).unwrap_or_else(|| panic!("{path} does not exist"))
    }

    /// Every object that has the instance's label.
    pub fn targets(&self) -> Vec<Value> {
        let mut targets = Vec::new();
        for (path, api_version, kind) in TARGET_KINDS {
            for mut target in self.bed.cluster.list(&format!("{path}?labelSelector=chandler.dev/instance%3Dblue")) {
                target["apiVersion"] = json!(api_version);
                target["kind"] = json!(kind);
                targets.push(target);
            }
        }
        targets
    }
}

/// Waits until the worker has listed everything, claims this many targets, and has nothing left to do.
#[track_caller]
pub fn await_settled(worker: &Server, targets: usize) {
    until(&format!("the worker claims {targets} targets"), || {
        worker.metric("mirror_complete") == 1 && worker.metric("targets") == targets as u64
    });
    worker.settles();
}
