//! The control plane that these tests share, and requests to it under a chosen field manager.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::Cluster;

/// The object as the server returned it, or the server's reason for refusing.
pub type Answer = Result<Value, String>;

/// Tests that overlap in time get the same one, and it stops with the last of them.
pub fn shared_cluster() -> Arc<Cluster> {
    static RUNNING: Mutex<Weak<Cluster>> = Mutex::new(Weak::new());
    let mut running = RUNNING.lock();
    if let Some(cluster) = running.upgrade() {
        return cluster;
    }
    let cluster = Arc::new(Cluster::start_quiet());
    for name in ["chandler", "platform"] {
        cluster.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
    }
    *running = Arc::downgrade(&cluster);
    cluster
}

pub fn path_of(object: &Value) -> String {
    format!("{}/{}", collection_of(object), object["metadata"]["name"].as_str().unwrap())
}

fn collection_of(object: &Value) -> String {
    let version = object["apiVersion"].as_str().unwrap();
    let root = if version.contains('/') { "apis" } else { "api" };
    let namespace = object["metadata"]["namespace"].as_str().map(|name| format!("/namespaces/{name}"));
    let plural = (object["kind"].as_str().unwrap().to_lowercase() + "s").replace("cys", "cies").replace("sss", "sses");
    format!("/{root}/{version}{}/{plural}", namespace.unwrap_or_default())
}

/// Somebody other than chandler who writes to the cluster.
pub struct Client<'a> {
    cluster: &'a Cluster,
    query: String,
}

impl<'a> Client<'a> {
    pub fn new(cluster: &'a Cluster, manager: &str) -> Self {
        Self { cluster, query: format!("fieldManager={manager}") }
    }

    pub fn dry_run(cluster: &'a Cluster) -> Self {
        Self { cluster, query: "fieldManager=dry-run&dryRun=All".to_owned() }
    }

    pub fn create(&self, object: &Value) -> Answer {
        self.send(Method::POST, &format!("{}?", collection_of(object)), "application/json", object)
    }

    pub fn put(&self, object: &Value) -> Answer {
        self.send(Method::PUT, &format!("{}?", path_of(object)), "application/json", object)
    }

    /// With force.
    pub fn apply(&self, object: &Value) -> Answer {
        self.send(Method::PATCH, &format!("{}?force=true&", path_of(object)), "application/apply-patch+yaml", object)
    }

    pub fn merge_patch(&self, path: &str, patch: &Value) -> Answer {
        self.send(Method::PATCH, &format!("{path}?"), "application/merge-patch+json", patch)
    }

    pub fn json_patch(&self, path: &str, patch: &Value) -> Answer {
        self.send(Method::PATCH, &format!("{path}?"), "application/json-patch+json", patch)
    }

    /// In the background, since no garbage collector runs that would remove a finalizer.
    pub fn delete(&self, path: &str) -> Answer {
        let options = json!({"propagationPolicy": "Background"});
        self.send(Method::DELETE, &format!("{path}?"), "application/json", &options)
    }

    fn send(&self, method: Method, url: &str, content_type: &str, body: &Value) -> Answer {
        let (status, answer) = self.cluster.request(method, &format!("{url}{}", self.query), content_type, body);
        if status < 300 { Ok(answer) } else { Err(format!("{status} {}", answer["message"])) }
    }
}
