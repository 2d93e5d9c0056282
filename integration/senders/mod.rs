//! Who may send, what is shown to a sink, and what becomes of slow clients.

mod connections;
mod oidc;
mod tls;
mod tokens;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// Files that are replaced by renaming, as the kubelet does.
struct Files(TempDir);

impl Files {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> String {
        self.0.path().join(name).display().to_string()
    }

    /// Returns the file's path.
    fn put(&self, name: &str, content: &str) -> String {
        std::fs::write(self.path("next"), content).unwrap();
        std::fs::rename(self.path("next"), self.path(name)).unwrap();
        self.path(name)
    }
}

fn event(namespace: &str) -> Value {
    watch_event("add", &made_up_namespace(namespace, "1", "enabled"))
}

/// Status and body. An empty token is not sent.
fn send_as(server: &Server, token: &str, namespace: &str) -> (u16, String) {
    let bearer = format!("Bearer {token}");
    let headers = [("content-type", "application/cloudevents+json"), ("authorization", &bearer)];
    server.post(&headers[..if token.is_empty() { 1 } else { 2 }], event(namespace).to_string())
}
