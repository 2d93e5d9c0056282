//! One instance of chandler on the shared control plane, with a namespace of its own to serve.
//!
//! The test sends the worker its events. So when `send` returns, the worker has heard, and no relay is waited for.

use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::api::{Client, shared_cluster};
use super::comes_true;
use crate::support::{Chandler, Cluster, Proxy, Server, until, watch_event};

pub struct Installation {
    /// Of the instance and of the namespace.
    pub name: String,
    pub proxy: Proxy,
    config: String,
    token: String,
    worker: Option<Server>,
    pub cluster: Arc<Cluster>,
}

fn chandler(args: &[&str]) -> Chandler {
    match std::env::var_os("CHANDLER_TEST_BINARY") {
        Some(binary) => Chandler::at(&PathBuf::from(binary), args),
        None => Chandler::new(args),
    }
}

impl Installation {
    pub fn new(name: &str) -> Self {
        let cluster = shared_cluster();
        cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": name, "labels": {"tier": name}}}));
        let proxy = Proxy::start(&cluster.url, &cluster.ca);
        Self { name: name.to_owned(), proxy, config: String::new(), token: String::new(), worker: None, cluster }
    }

    /// With a worker that has done its first writes.
    pub fn running(name: &str, config: &str) -> Self {
        let mut installation = Self::new(name);
        installation.configure(config);
        installation.start();
        installation
    }

    /// Grants the permissions that the config needs, and has the worker load it, if one runs. The selector
    /// `tier=team` comes to mean this installation's namespace alone.
    pub fn configure(&mut self, config: &str) {
        let config =
            format!("instance: {}\n{}", self.name, config.replace("tier=team", &format!("tier={}", self.name)));
        if config == self.config {
            return;
        }
        self.token = self.cluster.grant(&chandler(&["manifests", "rbac"]).config(&config).run().ok());
        self.config = config;
        if let Some(worker) = &self.worker {
            worker.reconfigure(&self.config);
            assert_eq!(worker.metric("config_valid"), 1);
            self.await_idle();
        }
    }

    pub fn start(&mut self) {
        let kubeconfig = self.cluster.kubeconfig(&self.proxy.url, &self.token);
        let serve = chandler(&["serve"]).config(&self.config).env("KUBECONFIG", kubeconfig);
        self.worker = Some(serve.env("RUST_LOG", "chandler=debug").start());
        self.await_idle();
    }

    pub fn stop(&mut self) {
        self.worker.take().expect("no worker runs").stop();
    }

    pub fn restart(&mut self) {
        self.stop();
        self.start();
    }

    pub fn worker(&self) -> &Server {
        self.worker.as_ref().expect("no worker runs")
    }

    /// Waits until nothing is due or postponed. Targets that have failed may still be waiting for a retry.
    pub fn await_idle(&self) {
        until("the worker is idle", || {
            let metrics = self.worker().get("/metrics").1;
            let lines = ["writer 1", "mirror_complete 1", "effects_due 0", "results_pending 0"];
            // The first release postpones nothing, and has no such gauge.
            let postponed = metrics.lines().find_map(|line| line.strip_prefix("chandler_work_postponed "));
            postponed.is_none_or(|count| count == "0")
                && lines.iter().all(|line| metrics.contains(&format!("\nchandler_{line}\n")))
        });
    }

    /// Tells the worker of the object as it is now.
    pub fn send(&self, path: &str) {
        if let Some(object) = self.cluster.get(path) {
            self.worker().send(&watch_event("update", &object));
        }
    }

    /// A tenant's merge patch, of which the worker hears.
    #[track_caller]
    pub fn edit(&self, path: &str, patch: &Value) {
        Client::new(&self.cluster, "tenant").merge_patch(path, patch).unwrap();
        self.send(path);
    }

    /// The path of something in the namespace. `group_version` is like `v1` or `apps/v1`.
    pub fn path(&self, group_version: &str, resource_and_name: &str) -> String {
        let root = if group_version.contains('/') { "apis" } else { "api" };
        format!("/{root}/{group_version}/namespaces/{}/{resource_and_name}", self.name)
    }

    /// Null if there is no such object.
    pub fn get(&self, path: &str) -> Value {
        self.cluster.get(path).unwrap_or_default()
    }

    /// Waits until the object has this value at the JSON pointer. Null stands for no value.
    #[track_caller]
    pub fn expect(&self, path: &str, pointer: &str, wanted: Value) {
        let is_there = comes_true(|| {
            self.cluster.get(path).is_some_and(|object| *object.pointer(pointer).unwrap_or(&Value::Null) == wanted)
        });
        assert!(is_there, "{pointer} did not become {wanted} in {}", self.get(path));
    }

    /// Waits for a Kubernetes Event with this reason whose message has all of these parts.
    #[track_caller]
    pub fn expect_verdict(&self, reason: &str, parts: &[&str]) {
        let mut verdicts = Vec::new();
        let is_there = comes_true(|| {
            let events = self.cluster.list(&self.path("v1", "events"));
            verdicts = events.iter().map(|event| format!("{} {}", event["reason"], event["message"])).collect();
            verdicts.iter().any(|verdict| {
                verdict.starts_with(&format!("\"{reason}")) && parts.iter().all(|part| verdict.contains(part))
            })
        });
        assert!(is_there, "no verdict {reason} with {parts:?} among {verdicts:#?}");
    }

    /// What `plan --live` prints, under the worker's permissions.
    pub fn plan(&self) -> String {
        self.command_at(&self.cluster.url, &["plan", "--live", "--verbose"]).run().ok()
    }

    /// `url` is the API server's or the proxy's.
    pub fn command_at(&self, url: &str, args: &[&str]) -> Chandler {
        chandler(args).config(&self.config).env("KUBECONFIG", self.cluster.kubeconfig(url, &self.token))
    }

    /// The worker's writes since the last call, apart from dry runs and Kubernetes Events.
    pub fn take_writes(&self) -> Vec<String> {
        let mut writes = self.proxy.take_writes();
        writes.retain(|write| !write.contains("dryRun=All") && !write.contains("/events"));
        writes
    }

    /// Neither events about these targets nor a restart cause a write, and `plan --live` calls each up to date.
    #[track_caller]
    pub fn assert_settled(&mut self, paths: &[&str]) {
        self.await_idle();
        self.take_writes();
        for path in paths {
            self.send(path);
        }
        self.await_idle();
        self.restart();
        assert_eq!(self.take_writes(), [""; 0]);
        let plan = self.plan();
        for path in paths {
            assert!(calls_up_to_date(&plan, &self.get(path)), "{path} is not up to date in:\n{plan}");
        }
    }
}

pub fn calls_up_to_date(plan: &str, object: &Value) -> bool {
    let kind = object["kind"].as_str().unwrap();
    let name = object["metadata"]["name"].as_str().unwrap();
    plan.contains(&format!("= {kind} {name}: up to date"))
}
