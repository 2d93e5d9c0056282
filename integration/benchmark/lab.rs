//! The cluster that the rows share. Every side reaches it directly, as one ServiceAccount.

use std::cell::Cell;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::processes::{Peer, chandler};
use super::{Figures, setting};
use crate::support::{Chandler, Cluster, Server, free_port, http, until};

pub const UNTHROTTLED: &str = "cluster: {access: write, writesPerSecond: 1000000}";

pub struct Lab {
    pub cluster: Cluster,
    pub token: String,
    kubeconfig: PathBuf,
    /// How many labelled namespaces there are.
    pub namespaces: Cell<usize>,
}

pub struct Controller {
    pub peer: Peer,
    metrics: String,
}

impl Lab {
    pub fn start() -> Self {
        let cluster = Cluster::start_quiet();
        // Not the administrator, whom the API server's priority and fairness would let pass.
        let account = json!({"name": "bench", "namespace": "chandler"});
        let (rbac, rule) =
            ("rbac.authorization.k8s.io", json!({"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}));
        let manifests = [
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": account}),
            json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": {"name": "bench"}, "rules": [rule]}),
            json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": "bench"},
                "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "bench"},
                "subjects": [{"kind": "ServiceAccount", "name": "bench", "namespace": "chandler"}]}),
        ];
        let token = cluster.grant(&manifests.map(|manifest| manifest.to_string()).join("\n---\n"));
        Self { kubeconfig: cluster.kubeconfig(&cluster.url, &token), token, cluster, namespaces: Cell::new(0) }
    }

    pub fn start_load(&self, arguments: &str) -> Peer {
        Peer::start(&format!("load {arguments}"), Some(&self.kubeconfig))
    }

    pub fn load(&self, arguments: &str) -> Figures {
        self.start_load(arguments).figures()
    }

    /// Adds namespaces until there are at least so many, and says how many there are.
    pub fn populate(&self, wanted: usize) -> usize {
        let had = self.namespaces.get();
        self.load(&format!("create-namespaces -from {had} -count {}", wanted.saturating_sub(had)));
        self.namespaces.set(had.max(wanted));
        self.namespaces.get()
    }

    /// Deletes the Brokers, and what the last worker recorded about them.
    pub fn clear(&self) {
        self.load("delete-brokers");
        self.cluster.delete("/api/v1/namespaces/chandler/configmaps");
    }

    /// Starts something, and waits until every namespace has a Broker. `seconds` is how long that took.
    pub fn provision<T>(&self, start: impl FnOnce() -> T) -> (T, Figures) {
        let mut watch = self.start_load(&format!("await-brokers -count {}", self.namespaces.get()));
        watch.figures();
        (start(), watch.figures())
    }

    pub fn worker(&self, config: &str) -> Server {
        self.worker_of(Path::new(&setting("BINARY")), config)
    }

    pub fn worker_of(&self, binary: &Path, config: &str) -> Server {
        // Or it would wait for the Lease of one that was killed.
        self.cluster.delete("/apis/coordination.k8s.io/v1/namespaces/chandler/leases");
        Chandler::at(binary, &["serve"]).config(config).env("KUBECONFIG", &self.kubeconfig).start()
    }

    /// Returns once it has listed, and the worker has taken that in.
    pub fn relay(&self, config: &str, worker: &Server) -> Server {
        let relay = chandler(&["relay", "--sink", &worker.url], config).env("KUBECONFIG", &self.kubeconfig).start();
        until("the relay has listed", || relay.get("/readyz").0 == 200 && relay.metric("relay_backlog_bytes ") == 0);
        worker.settles();
        relay
    }

    pub fn controller(&self) -> Controller {
        let address = format!("127.0.0.1:{}", free_port());
        let peer = Peer::start(&format!("controller -listen {address}"), Some(&self.kubeconfig));
        Controller { peer, metrics: format!("http://{address}/metrics") }
    }
}

impl Controller {
    /// It has looked at so many namespaces, and its queue is empty.
    pub fn settles(&self, namespaces: usize) {
        until("the controller has settled", || {
            let Ok(metrics) = http().get(&self.metrics).send().and_then(|answer| answer.text()) else { return false };
            let sum = |name: &str| -> f64 {
                let lines = metrics.lines().filter(|line| line.starts_with(name));
                lines.map(|line| line.rsplit(' ').next().unwrap().parse::<f64>().unwrap()).sum()
            };
            sum("controller_runtime_reconcile_total{") >= namespaces as f64 && sum("workqueue_depth{") == 0.0
        });
    }
}
