//! Prometheus and promtool, set up from the component as the Prometheus Operator would.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::*;

fn program(name: &str) -> Command {
    let folder = std::env::var_os("CHANDLER_TEST_PROMETHEUS")
        .expect("Prometheus is missing: run the tests with integration/run");
    let mut command = Command::new(PathBuf::from(folder).join(name));
    command.env_clear().stdin(Stdio::null());
    command
}

/// Runs beside a file `input` and the rule file `rules.json`, and must succeed. Returns stdout.
#[track_caller]
pub fn promtool(args: &str, input: &str) -> String {
    let dir = TempDir::new().unwrap();
    std::fs::write(dir.path().join("rules.json"), rule_file().to_string()).unwrap();
    std::fs::write(dir.path().join("input"), input).unwrap();
    let stdin = std::fs::File::open(dir.path().join("input")).unwrap();
    let output = program("promtool").args(args.split(' ')).current_dir(&dir).stdin(stdin).output().unwrap();
    let stdout = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "promtool {args}: {stdout}{}", String::from_utf8_lossy(&output.stderr));
    stdout
}

/// A job for one Knative pod, with the PodMonitor's rules. Discovery finds it once for each port that it declares.
pub fn job(role: &str, ip: &str, ops_port: &str) -> Value {
    let found = [("user-container", 8080), ("queue-proxy", 8012), ("queue-proxy", 9091)].map(|(container, port)| {
        let address = std::net::SocketAddr::new(ip.parse().unwrap(), port).to_string();
        json!({"targets": [address], "labels": {
            "namespace": "chandler", "pod": role, "container": container,
            "__meta_kubernetes_pod_ip": ip, "__meta_kubernetes_pod_label_app_kubernetes_io_component": role,
        }})
    });
    let monitor = documents(&component("pod-monitor.yaml")).remove(0);
    let endpoint = &monitor["spec"]["podMetricsEndpoints"][0];
    let rules = endpoint["relabelings"].to_string().replace("9464", ops_port);
    let mut rules: Vec<Value> =
        serde_json::from_str(&rules.replace("sourceLabels", "source_labels").replace("targetLabel", "target_label"))
            .unwrap();
    // Should the rules ever fail, nothing but our own port is scraped.
    rules.push(json!({"action": "keep", "source_labels": ["__address__"], "regex": format!(".*:{ops_port}")}));
    json!({"job_name": role, "metrics_path": endpoint["path"], "static_configs": found, "relabel_configs": rules})
}

pub struct Prometheus {
    url: String,
    _process: Process,
    _dir: TempDir,
}

impl Prometheus {
    /// Scrapes each server, given with its component label, every second.
    pub fn start(servers: &[(&str, &Server)]) -> Self {
        let (dir, address) = (TempDir::new().unwrap(), format!("127.0.0.1:{}", free_port()));
        let jobs = servers.iter().map(|(role, server)| job(role, "127.0.0.1", server.ops.rsplit(':').next().unwrap()));
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.json"],
            "scrape_configs": jobs.collect::<Value>(),
        });
        std::fs::write(dir.path().join("config.json"), config.to_string()).unwrap();
        std::fs::write(dir.path().join("rules.json"), rule_file().to_string()).unwrap();
        let mut command = program("prometheus");
        command.args(["--config.file=config.json", "--storage.tsdb.path=data", "--web.listen-address", &address]);
        let mut process = Process::spawn(command.current_dir(&dir), dir.path().join("prometheus.log"));
        let url = format!("http://{address}");
        until("Prometheus is ready", || {
            process.assert_alive();
            http().get(format!("{url}/-/ready")).send().is_ok_and(|response| response.status() == 200)
        });
        Self { url, _process: process, _dir: dir }
    }

    #[track_caller]
    pub fn get(&self, path: &str, parameters: &[(&str, &str)]) -> Value {
        let url = url::Url::parse_with_params(&format!("{}/api/v1/{path}", self.url), parameters).unwrap();
        let mut answer: Value = http().get(url).send().unwrap().json().unwrap();
        assert_eq!(answer["status"], "success", "{parameters:?}: {answer}");
        answer["data"].take()
    }

    /// The values of an instant query. NaN, as of an empty histogram, is no value.
    #[track_caller]
    pub fn values(&self, query: &str) -> Vec<f64> {
        let data = self.get("query", &[("query", query)]);
        let values = data["result"].as_array().unwrap().iter().map(|series| series["value"][1].as_str().unwrap());
        values.map(|value| value.parse::<f64>().unwrap()).filter(|value| !value.is_nan()).collect()
    }
}
