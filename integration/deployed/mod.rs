//! What is in `deploy/`: it builds, the API server accepts it, it agrees with `chandler manifests`, and it runs.

mod accepted;
mod broker;
mod chart;
mod generated;
mod pod;
mod running;

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// Each component is in one at least, and beside each other that it patches.
const MIXES: &[&str] = &[
    "",
    "relay",
    "relay write",
    "relay pipelines rules",
    "relay kafka",
    "relay write kafka",
    "relay oidc write pipelines audit trigger-defaulting-v1beta1 monitoring",
    "relay trigger-defaulting",
    "relay creator",
    "relay write creator-v1beta1",
    "relay plain",
    "relay plain write pipelines rules kafka audit monitoring",
    "apiserversource",
    "apiserversource oidc write kafka",
];

/// What kustomize or Helm has printed.
struct Manifests {
    text: String,
    objects: Vec<Value>,
}

/// `deploy/overlay`, edited as a user would, and built.
struct Overlay {
    manifests: Manifests,
    dir: TempDir,
}

impl std::ops::Deref for Overlay {
    type Target = Manifests;

    fn deref(&self) -> &Manifests {
        &self.manifests
    }
}

impl Overlay {
    fn with(components: &str) -> Self {
        Self::with_config(components, None)
    }

    fn with_config(components: &str, config: Option<&str>) -> Self {
        let dir = TempDir::new().unwrap();
        assert!(Command::new("cp").arg("-R").arg(in_repository("deploy")).arg(dir.path()).status().unwrap().success());
        let overlay = dir.path().join("deploy/overlay");
        let mut text = std::fs::read_to_string(overlay.join("kustomization.yaml"))
            .unwrap()
            .replace("\n- ../components", "\n# - ../components");
        for name in components.split_whitespace() {
            let line = format!("- ../components/{name}\n");
            assert!(text.contains(&line), "the overlay does not offer {name}");
            text = text.replace(&format!("# {line}"), &line);
        }
        std::fs::write(overlay.join("kustomization.yaml"), text).unwrap();
        config.inspect(|config| std::fs::write(overlay.join("config.yaml"), config).unwrap());

        let kubectl =
            PathBuf::from(std::env::var_os("CHANDLER_TEST_KUBERNETES").expect("run the tests with integration/run"));
        let built = Command::new(kubectl.join("kubectl")).arg("kustomize").arg(&overlay).output().unwrap();
        assert!(
            built.status.success() && built.stderr.is_empty(),
            "{components}: {}",
            String::from_utf8_lossy(&built.stderr)
        );
        Self { manifests: Manifests::new(String::from_utf8(built.stdout).unwrap()), dir }
    }

    fn apply(&self, cluster: &Cluster) {
        let overlay = self.dir.path().join("deploy/overlay");
        cluster.kubectl(&format!("apply --validate=strict -k {}", overlay.display()));
    }
}

impl Manifests {
    fn new(text: String) -> Self {
        Self { objects: documents(&text), text }
    }

    /// Where the pods run.
    fn namespace(&self) -> &str {
        text(&self.of_kind("ServiceAccount")[0]["metadata"]["namespace"])
    }

    fn of_kind(&self, kind: &str) -> Vec<&Value> {
        self.objects.iter().filter(|object| object["kind"] == kind).collect()
    }

    #[track_caller]
    fn named(&self, kind: &str, name: &str) -> &Value {
        self.of_kind(kind).into_iter().find(|object| object["metadata"]["name"] == name).expect(name)
    }

    /// Deployments and Knative Services.
    fn workloads(&self) -> Vec<&Value> {
        self.objects.iter().filter(|object| object["spec"]["template"]["spec"]["containers"].is_array()).collect()
    }

    /// What `chandler manifests` prints for the config in it.
    fn generated(&self, args: &[&str]) -> Vec<Value> {
        documents(&Chandler::new(&[&["manifests"], args].concat()).config(&self.text).run().ok())
    }
}

/// With the CRDs of Knative Eventing, Knative Serving and the Prometheus operator.
fn cluster_with_crds() -> Cluster {
    let cluster = Cluster::start_quiet();
    for (file, group, version, kind) in [
        ("serving-service", "serving", "v1", "Service"),
        ("sinkbindings", "sources", "v1", "SinkBinding"),
        ("apiserversource", "sources", "v1", "ApiServerSource"),
    ] {
        cluster.install_upstream(&format!("knative/{file}.yaml"), &format!("{group}.knative.dev"), version, kind);
    }
    cluster.install_upstream("knative/eventpolicy.yaml", "eventing.knative.dev", "v1alpha1", "EventPolicy");
    for kind in ["PodMonitor", "PrometheusRule"] {
        cluster.install_stand_in("monitoring.coreos.com", "v1", kind);
    }
    cluster
}

fn each(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
