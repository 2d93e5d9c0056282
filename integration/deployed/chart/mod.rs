//! The Helm chart in `deploy/chart`, with the real Helm.

mod equal;
mod fleet;
mod manual;
mod releases;
mod roles;
mod values;

use std::path::Path;

use super::pod::Pod;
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
        let deploy = dir.path().join("deploy");
        std::fs::create_dir(&deploy).unwrap();
        assert!(
            Command::new("cp").arg("-R").arg(in_repository("deploy/chart")).arg(deploy).status().unwrap().success()
        );
        let kubeconfig = dir.path().join("kubeconfig");
        std::fs::write(&kubeconfig, "").unwrap();
        Self { dir, kubeconfig, namespace: namespace.to_owned() }
    }

    fn for_cluster(cluster: &Cluster, namespace: &str) -> Self {
        Self { kubeconfig: cluster.admin_kubeconfig(), ..Self::offline(namespace) }
    }

    fn file(&self, path: &str) -> PathBuf {
        self.dir.path().join("deploy/chart").join(path)
    }

    fn helm(&self, args: &str) -> Finished {
        self.run(Command::new(helm_program()).args(args.split_whitespace()))
    }

    /// Runs a command that can find no cluster but this one.
    fn run(&self, command: &mut Command) -> Finished {
        let output = command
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
        self.helm(&format!("{command} chandler deploy/chart -f image.yaml -f values.yaml"))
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

    /// Starts the worker and the relay of a release that has `knative: false`.
    fn start_plain(&self, cluster: &Cluster) -> [Pod; 2] {
        let installed = self.installed();
        let worker = Pod::start(cluster, &installed, "chandler", &[], 0);
        worker.server.settles();
        let relay = Pod::start(cluster, &installed, "chandler-relay", &[("chandler", &worker.server.url)], 0);
        [worker, relay]
    }
}

fn helm_program() -> PathBuf {
    std::env::var_os("CHANDLER_TEST_HELM").expect("Helm is missing: run the tests with integration/run").into()
}

/// The worker's Deployment or Knative Service, or the relay's Deployment, has this template.
fn pod_template<'a>(manifests: &'a Manifests, name: &str) -> &'a Value {
    let workload = manifests.workloads().into_iter().find(|workload| workload["metadata"]["name"] == name);
    &workload.expect(name)["spec"]["template"]
}

fn read(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}
