//! A real Backstage catalog backend, on SQLite in memory.

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Process, http, until};

pub struct Backstage {
    pub url: String,
    _process: Process,
    _dir: TempDir,
}

impl Backstage {
    pub const TOKEN: &str = "made-up-backstage-token";

    /// It reads each of the `locations`, which are on loopback.
    pub fn start(port: u16, locations: &[&str], with_module: bool) -> Self {
        let variable = |name| std::env::var(name).expect("Backstage is missing: run the tests with integration/run");
        let (dir, url) = (TempDir::new().unwrap(), format!("http://127.0.0.1:{port}"));
        let rules = json!([{"allow": ["API", "Component", "Domain", "Group", "Location", "Resource", "System"]}]);
        let location = |target| json!({"type": "url", "target": target});
        let config = json!({
            "backend": {
                "baseUrl": url,
                "listen": {"host": "127.0.0.1", "port": port},
                "database": {"client": "better-sqlite3", "connection": ":memory:"},
                "auth": {"externalAccess": [{"type": "static", "options": {"token": Self::TOKEN, "subject": "chandler"}}]},
                "reading": {"allow": locations.iter().map(|target| json!({"host": target.split('/').nth(2)})).collect::<Value>()},
            },
            "catalog": {"rules": rules, "locations": locations.iter().map(location).collect::<Value>()},
        });
        std::fs::write(dir.path().join("config.yaml"), config.to_string()).unwrap();
        let mut node = Command::new(variable("CHANDLER_TEST_NODE") + "/bin/node");
        node.env_clear().current_dir(variable("CHANDLER_TEST_BACKSTAGE")).stdin(Stdio::null()).stdout(Stdio::null());
        node.args(["backend.ts", "--config"])
            .arg(dir.path().join("config.yaml"))
            .args(with_module.then_some("--module"));
        let mut process = Process::spawn(&mut node, dir.path().join("backstage.log"));
        until("Backstage is ready", || {
            process.assert_alive();
            http()
                .get(format!("{url}/.backstage/health/v1/readiness"))
                .send()
                .is_ok_and(|response| response.status() == 200)
        });
        Self { url, _process: process, _dir: dir }
    }

    pub fn get(&self, path: &str) -> Value {
        http().get(format!("{}/api/catalog/{path}", self.url)).bearer_auth(Self::TOKEN).send().unwrap().json().unwrap()
    }

    /// Whether the entity would pass all of its checks.
    pub fn accepts(&self, entity: &Value) -> bool {
        let request = http().post(format!("{}/api/catalog/validate-entity", self.url)).bearer_auth(Self::TOKEN);
        let body = json!({"entity": entity, "location": "url:http://feed.invalid/catalog-info.yaml"});
        request.json(&body).send().unwrap().status() == 200
    }

    /// The targets of one sort of relation, for an entity given as `kind/namespace/name`.
    pub fn relations(&self, entity: &str, relation: &str) -> Vec<String> {
        let entity = self.get(&format!("entities/by-name/{entity}"));
        let of_sort = entity["relations"].as_array().into_iter().flatten().filter(|found| found["type"] == relation);
        of_sort.map(|found| found["targetRef"].as_str().unwrap().to_owned()).collect()
    }
}
