//! AsyncAPI's own parser.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::json;

use super::in_repository;

/// The errors in all of the documents.
pub fn asyncapi_errors(documents: &[&str]) -> Vec<String> {
    let node = std::env::var("CHANDLER_TEST_NODE").expect("Node is missing: run the tests with integration/run");
    let mut command = Command::new(node + "/bin/node");
    command.arg(in_repository("integration/asyncapi/validate.js")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut parser = command.spawn().unwrap();
    parser.stdin.take().unwrap().write_all(json!(documents).to_string().as_bytes()).unwrap();
    serde_json::from_slice(&parser.wait_with_output().unwrap().stdout).unwrap()
}
