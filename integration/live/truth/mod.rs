//! A target that is called up to date is right, as judged by the real API server.
//!
//! `CHANDLER_TEST_BINARY` names another binary to test, such as an earlier release.

mod api;
mod enforce;
mod installation;
mod patches;
mod repair;
mod secrets;
mod seeded;
mod unchangeable;

use std::time::{Duration, Instant};

/// How long a worker that looks idle is given to prove otherwise. It only decides how long a failure takes.
const PATIENCE: Duration = Duration::from_secs(15);

/// Polls until the condition holds or `PATIENCE` has run out, and says which.
fn comes_true(mut holds: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(250));
    }
    true
}

/// A config with these rules and no other planner.
fn with_rules(rules: &str) -> String {
    let others = "brokers: {enabled: false}\ncatalog: {enabled: false}\nexports: {enabled: false}";
    format!("cluster: {{access: write}}\n{others}\nrules:\n{rules}")
}
