//! The Helm chart in `deploy/chart`, with the real Helm.

mod equal;
mod releases;
mod values;

use std::path::Path;

use super::*;

/// A copy of the chart's folder, alone, so that it can rely on no other file of the repository.
struct Chart {
    dir: TempDir,
    kubeconfig: PathBuf,
    namespace: String,
}

impl Chart {
    /// With a kubeconfig that names no cluster.
    fn offline(namespace: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let mut copy = Command::new("cp");
        assert!(copy.arg("-R").arg(in_repository("deploy/chart")).arg(dir.path()).status().unwrap().success());
        let kubeconfig = dir.path().join("kubeconfig");
        std::fs::write(&kubeconfig, "").unwrap();
        Self { dir, kubeconfig, namespace: namespace.to_owned() }
    }

    fn for_cluster(cluster: &Cluster, namespace: &str) -> Self {
        Self { kubeconfig: cluster.admin_kubeconfig(), ..Self::offline(namespace) }
    }

    fn file(&self, path: &str) -> PathBuf {
        self.dir.path().join("chart").join(path)
    }

    /// Runs Helm in the folder that holds `chart`.
    fn helm(&self, args: &str) -> Finished {
        let program =
            std::env::var_os("CHANDLER_TEST_HELM").expect("Helm is missing: run the tests with integration/run");
        let output = Command::new(program)
            .args(args.split_whitespace())
            .env_clear()
            .env("HOME", self.dir.path())
            .env("KUBECONFIG", &self.kubeconfig)
            .env("HELM_NAMESPACE", &self.namespace)
            .current_dir(&self.dir)
            .output()
            .unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Finished { status: output.status.code().unwrap(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    /// Runs `helm COMMAND` on the chart, with these values laid over an image's name.
    fn with_values(&self, command: &str, values: &str) -> Finished {
        std::fs::write(self.dir.path().join("image.yaml"), "image: {repository: chandler}").unwrap();
        std::fs::write(self.dir.path().join("values.yaml"), values).unwrap();
        self.helm(&format!("{command} chandler ./chart -f image.yaml -f values.yaml"))
    }

    #[track_caller]
    fn render(&self, values: &str) -> Manifests {
        let finished = self.with_values("template", values);
        assert_eq!(finished.stderr, "", "{values}");
        Manifests::new(finished.ok())
    }

    /// What the release holds now.
    fn installed(&self) -> Manifests {
        Manifests::new(self.helm("get manifest chandler").ok())
    }
}

/// The worker's Deployment or Knative Service, or the relay's Deployment, has this template.
fn pod_template<'a>(manifests: &'a Manifests, name: &str) -> &'a Value {
    let workload = manifests.workloads().into_iter().find(|workload| workload["metadata"]["name"] == name);
    &workload.expect(name)["spec"]["template"]
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
