//! A cluster with chandler set up beside it. The worker and the relay run as ServiceAccounts with only the
//! permissions that `chandler manifests rbac` prints.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::*;

pub const BROKERS: &str = "/apis/eventing.knative.dev/v1/brokers";

/// A cluster, a proxy through which the worker reaches it, and a sink for its results.
pub struct Bed {
    pub cluster: Cluster,
    pub proxy: Proxy,
    pub sink: Sink,
}

impl Bed {
    pub fn new() -> Self {
        Self::on(Cluster::start())
    }

    pub fn on(cluster: Cluster) -> Self {
        Self { proxy: Proxy::start(&cluster.url, &cluster.ca), sink: Sink::start(), cluster }
    }

    pub fn token(&self, config: &str) -> String {
        self.cluster.grant(&Chandler::new(&["manifests", "rbac"]).config(config).run().ok())
    }

    pub fn relay_token(&self, config: &str) -> String {
        self.cluster.grant(&Chandler::new(&["manifests", "rbac", "--relay"]).config(config).run().ok())
    }

    /// A worker that has yet to be started, and has no sink.
    pub fn serve_as(&self, token: &str, config: &str) -> Chandler {
        Chandler::new(&["serve"]).config(config).env("KUBECONFIG", self.cluster.kubeconfig(&self.proxy.url, token))
    }

    pub fn worker_as(&self, token: &str, config: &str) -> Server {
        self.serve_as(token, config).env("K_SINK", &self.sink.url).start()
    }

    pub fn worker(&self, config: &str) -> Server {
        self.worker_as(&self.token(config), config)
    }

    /// It takes the API server's audit webhook, and reaches it through `server`.
    pub fn relay_via(&self, server: &str, config: &str, sink: &str, port: u16) -> Server {
        let token = self.relay_token(config);
        let relay = Chandler::new(&["relay", "--sink", sink])
            .config(config)
            .env("KUBECONFIG", self.cluster.kubeconfig(server, &token))
            .start_on(port);
        until("the relay has listed", || relay.get("/readyz").0 == 200);
        relay
    }

    pub fn relay(&self, config: &str, sink: &str) -> Server {
        self.relay_via(&self.cluster.url, config, sink, self.cluster.audit_port)
    }

    /// A settled worker, and a relay that feeds it.
    pub fn pair(&self, config: &str) -> (Server, Server) {
        let worker = self.worker(config);
        worker.settles();
        let relay = self.relay(config, &worker.url);
        (worker, relay)
    }

    /// As the administrator.
    pub fn command(&self, args: &[&str], config: &str) -> Finished {
        Chandler::new(args).config(config).env("KUBECONFIG", self.cluster.admin_kubeconfig()).run()
    }

    pub fn labelled(&self, name: &str, labels: Value) -> Value {
        self.cluster
            .apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}}))
    }

    pub fn namespace(&self, name: &str, injection: &str) -> Value {
        self.labelled(name, json!({INJECTION: injection}))
    }

    /// Selected namespaces `n0`, `n1` and so on.
    pub fn namespaces(&self, count: usize) {
        std::thread::scope(|scope| {
            for start in 0..4 {
                scope.spawn(move || {
                    (start..count).step_by(4).for_each(|n| _ = self.namespace(&format!("n{n}"), "enabled"))
                });
            }
        });
    }

    /// Each Broker's uid, by its namespace.
    pub fn brokers(&self) -> BTreeMap<String, String> {
        let field = |broker: &Value, name: &str| broker["metadata"][name].as_str().unwrap().to_owned();
        self.cluster.list(BROKERS).iter().map(|broker| (field(broker, "namespace"), field(broker, "uid"))).collect()
    }

    #[track_caller]
    pub fn broker(&self, namespace: &str) -> Value {
        found(&format!("{namespace} has a Broker"), || self.cluster.get(&broker_path(namespace)))
    }

    /// The message of the Kubernetes Event with this reason, once there is one.
    #[track_caller]
    pub fn event(&self, namespace: &str, reason: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/events?fieldSelector=reason={reason}");
        found(&format!("{namespace} has an Event {reason}"), || self.cluster.list(&path).pop())["message"]
            .as_str()
            .unwrap()
            .to_owned()
    }
}

pub fn broker_path(namespace: &str) -> String {
    format!("/apis/eventing.knative.dev/v1/namespaces/{namespace}/brokers/default")
}
