//! Input past each stated limit, against a binary that the kernel ends if it takes too much memory.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use base64::prelude::{BASE64_STANDARD, Engine as _};
use bytes::Bytes;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::support::*;

const MIB: usize = 1 << 20;
/// For a debug build on a busy machine. Without the limits, these inputs take minutes or never end.
const QUICK: Duration = Duration::from_secs(60);

fn capped(mebibytes: usize, args: &[&str]) -> Chandler {
    let script = format!("ulimit -d {} && exec \"$0\" \"$@\"", mebibytes << 10);
    // Each thread's stack counts, so the cap must not depend on how many cores there are.
    Chandler::at(Path::new("/bin/sh"), &[&["-c", &script, env!("CARGO_BIN_EXE_chandler")], args].concat())
        .env("TOKIO_WORKER_THREADS", "2")
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// A JSON list of that size which takes the most memory.
fn many_values(bytes: usize) -> String {
    format!("[{}0]", r#"{"":0},"#.repeat(bytes / 7 - 1))
}

struct Case {
    content_type: &'static str,
    body: Bytes,
    /// 0 where the body alone says that it was refused.
    status: u16,
    cause: &'static str,
}

fn case(content_type: &'static str, body: impl Into<Bytes>, status: u16, cause: &'static str) -> Case {
    Case { content_type, body: body.into(), status, cause }
}

/// Each alone, and then all at once, several times over. Only then may the answer be that it is overloaded.
fn assail(server: &mut Server, path: &str, cases: &[Case]) {
    let url = format!("{}{path}", server.url);
    let send = |case: &Case| {
        let headers =
            [("ce-specversion", "1.0"), ("ce-id", "1"), ("ce-source", "s"), ("ce-type", "dev.chandler.audit")];
        let request = headers.iter().fold(http().post(&url), |request, (name, value)| request.header(*name, *value));
        let response =
            request.header("content-type", case.content_type).timeout(QUICK * 5).body(case.body.clone()).send()?;
        Ok::<_, reqwest::Error>((response.status().as_u16(), response.text()?))
    };
    for case in cases {
        let (start, (status, line)) = (Instant::now(), send(case).unwrap());
        assert!([0, status].contains(&case.status) && line.contains(case.cause), "{}: {status} {line}", case.cause);
        assert!(start.elapsed() < QUICK, "{} took {:?}", case.cause, start.elapsed());
    }
    std::thread::scope(|scope| {
        for case in cases.iter().cycle().take(cases.len() * 4) {
            // One that is refused while it is still being sent may find the connection closed.
            scope.spawn(move || match send(case) {
                Ok((status, line)) => {
                    let is_expected = [0, status].contains(&case.status) && line.contains(case.cause);
                    assert!(matches!(status, 429 | 503) || is_expected, "{status} {line}")
                }
                Err(error) => assert!(!error.is_timeout() && !error.is_connect(), "{error}"),
            });
        }
    });
    server.process.assert_alive();
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.child.id())).unwrap();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).unwrap().trim();
    tell(&format!(
        "measured: {} requests past the limits at once on /{}: at most {peak}",
        cases.len() * 4,
        path.trim_start_matches('/')
    ));
}

#[test]
fn events_past_each_limit_are_refused_also_many_at_once() {
    let (json, batch) = ("application/json", "application/cloudevents-batch+json");
    let padded = BASE64_STANDARD.encode(gzip(format!("{{{}}}", " ".repeat(17 * MIB)).as_bytes()));
    let bombs = json!({"logEvents": vec![json!({"awslogs": {"data": padded}}); 20]});
    let faulty =
        format!(r#"{{"apiVersion":"audit.k8s.io/v1","kind":"EventList","items":[{}0]}}"#, "0,".repeat(200_000));
    let cases = [
        case(json, " ".repeat(4 * MIB + 1), 413, "too large"),
        case(batch, " ".repeat(32 * MIB + 1), 413, "too large"),
        case(json, "[".repeat(4 * MIB), 400, "nested deeper than 128"),
        case(json, many_values(4 * MIB), 400, "too many values"),
        case(json, gzip(many_values(4 * MIB).as_bytes()), 400, "too many values"),
        case(json, gzip(&vec![b' '; 33 * MIB]), 400, "unpacks to more than 32 MiB"),
        case(json, bombs.to_string(), 400, "unpacks to more than 32 MiB"),
        case(batch, format!("[{}0]", "0,".repeat(15 * MIB)), 400, "up to 250000 events"),
        case(json, faulty, 400, "item 1: not an audit event"),
    ];
    let mut worker = capped(1024, &["serve"]).start();
    assail(&mut worker, "", &cases);
    worker.send(&watch_event("add", &made_up_namespace("after", "1", "enabled")));
    until("the next event has its result", || !worker.results().is_empty());
}

#[test]
fn audit_batches_past_each_limit_are_refused_or_pruned_also_many_at_once() {
    // It stands in for an API server that has nothing.
    let sink = Sink::start();
    let kubeconfig = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "c",
        "clusters": [{"name": "c", "cluster": {"server": sink.url}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
    });
    let relay = capped(1024, &["relay", "--sink", &sink.url]).file("kubeconfig", kubeconfig.to_string());
    let list = |items: String| format!(r#"{{"items":[{items}]}}"#);
    let cases = [
        case("application/json", " ".repeat(32 * MIB + 1), 413, "too large"),
        case("application/json", list("0,".repeat(15 * MIB) + "0"), 400, "up to 250000 items"),
        case("application/json", list(many_values(9 * MIB)), 200, ""),
        case("application/json", list("[".repeat(MIB) + &"]".repeat(MIB)), 200, ""),
    ];
    assail(&mut relay.env("KUBECONFIG", "kubeconfig").start(), "/audit", &cases);
}

#[track_caller]
fn refuses(chandler: Chandler, cause: &str) {
    let (start, finished) = (Instant::now(), chandler.run());
    let said = finished.stdout + &finished.stderr;
    assert!(matches!(finished.status, 1 | 2) && said.contains(cause), "{cause}: {} {said}", finished.status);
    assert!(start.elapsed() < QUICK, "{cause} took {:?}", start.elapsed());
}

#[test]
fn files_rules_and_annotations_past_each_limit_are_refused() {
    let plan = |input: &str| capped(512, &["plan", "--strict", "input"]).file("input", input);
    let doubling = (1..30).map(|n| format!("a{n}: &a{n} [*a{0}, *a{0}]\n", n - 1)).collect::<String>();
    let repeating = format!("a: &a {}\nb: [{}]", "x".repeat(MIB), "*a, ".repeat(5000));
    for (text, cause) in [
        (format!("a0: &a0 {{a: b}}\n{doubling}"), "too many aliases"),
        (repeating.clone(), "too many aliases"),
        (format!("a: {}", "[".repeat(MIB)), "not valid YAML"),
        ("- ".repeat(MIB), "nested too deeply"),
        ("[".repeat(MIB), "nested deeper than 128"),
    ] {
        refuses(plan(&text), cause);
    }
    // The cap counts what is mapped: the buffer as it doubles, and the start of a pipe, which is kept for a second reading.
    refuses(capped(1600, &["plan", "/dev/zero"]), "larger than 512 MiB");
    refuses(
        plan("").config(&format!("brokers:\n  delivery:\n    {}", repeating.replace('\n', "\n    "))),
        "config.yaml:",
    );

    let namespace = made_up_namespace("n", "1", "enabled").to_string();
    for (expression, cause) in [
        ("forEach: 'lists.range(501)'", "the limit is 500"),
        ("forEach: 'lists.range(1000000000)'", "exceeds maximum"),
        ("when: 'lists.range(9999).all(a, lists.range(9999).all(b, true))'", "more than 50000 iterations"),
        ("when: \"lists.range(501).all(n, lookup('v1', 'Pod', 'n', string(n)) == null)\"", "more than 500 lookups"),
        (&format!("when: '{}true{}'", "(".repeat(5000), ")".repeat(5000)), "config.yaml:2: rule r"),
        (&format!("when: '1{} > 0'", " + 1".repeat(5000)), "config.yaml:2: rule r"),
    ] {
        let objects = "objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: x}}]";
        let rule = format!(
            "{{name: r, for: {{apiVersion: v1, kind: Namespace}}, lookups: [pods/v1], {expression}, {objects}}}"
        );
        refuses(plan(&namespace).config(&format!("rules:\n- {rule}")), cause);
    }
    for (exports, cause) in [
        (format!("[{}]", "{kind: ConfigMap, name: x},".repeat(101)), "more than 100 exports"),
        (format!("[{}]", "{a},".repeat(60_000)), "too large"),
        (format!("a0: &a0 {{a: b}}\n{doubling}"), "too many aliases"),
    ] {
        let metadata = json!({"name": "s", "annotations": {"chandler.dev/exports": exports}});
        refuses(plan(&json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata}).to_string()), cause);
    }
}

fn tarball(files: &[(String, Vec<u8>)]) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        builder.append_data(&mut header, name, &content[..]).unwrap();
    }
    gzip(&builder.into_inner().unwrap())
}

#[test]
fn archives_past_each_limit_are_refused() {
    let task = |name: usize, spec: &str| {
        format!("---\n{{apiVersion: tekton.dev/v1, kind: Task, metadata: {{name: t{name}}}, spec: {spec}}}\n")
    };
    let repeating = format!("[&a {}, {}]", "x".repeat(MIB), "*a, ".repeat(5000));
    let crowded = format!("[{}]", "{a},".repeat(MIB / 3));
    let cases = [
        (vec![b' '; 8 * MIB + 1], "larger than 8 MiB"),
        (tarball(&[("zeros".to_owned(), vec![0; 17 * MIB])]), "more than 16 MiB"),
        (tarball(&(0..1001).map(|n| (n.to_string(), Vec::new())).collect::<Vec<_>>()), "more than 1000 entries"),
        (tarball(&[("manifest.yaml".to_owned(), crowded.into())]), "too large"),
        (task(0, &"x".repeat(2 * MIB)).into(), "more than 2 MiB"),
        ((0..501).map(|n| task(n, "{}")).collect::<String>().into(), "from 1 to 500 objects"),
        (task(0, &format!("[&a [{}], {}]", "{a},".repeat(1000), "*a, ".repeat(1000))).into(), "too large"),
        (task(0, &repeating).into(), "too many aliases"),
        (task(0, &("[".repeat(100) + &"]".repeat(100))).into(), "nested too deeply"),
    ];
    for (archive, cause) in cases {
        let (sha256, archive) = (format!("{:x}", Sha256::digest(&archive)), Bytes::from(archive));
        let (url, _server) = serve(axum::Router::new().fallback(move || std::future::ready(archive.clone())));
        let bundle = json!({"name": "b", "url": format!("{url}/a"), "sha256": sha256});
        let config = json!({"pipelines": {"enabled": true, "archiveUrls": [format!("{url}/")], "bundles": [bundle]}});
        let namespace: Value = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "n", "labels": {"chandler.dev/pipelines": "paired"}}});
        let plan = capped(512, &["plan", "--strict", "input"]).file("input", namespace.to_string());
        refuses(plan.config(&config.to_string()), cause);
    }
}

#[test]
fn queries_past_each_limit_are_refused_also_many_at_once() {
    let query = |text: String, cause| case("application/json", json!({"query": text}).to_string(), 0, cause);
    let doubling: String = (1..40).map(|n| format!("fragment f{n} on Query {{ ...f{0} ...f{0} }}", n - 1)).collect();
    let cases = [
        case("application/json", " ".repeat(MIB + 1), 413, ""),
        query(format!("{{{}__typename}}", " ".repeat(32 << 10)), "LIMIT"),
        query("{a".repeat(5000) + &"}".repeat(5000), "LIMIT"),
        query(format!("{{a(b: {})}}", "[".repeat(10_000)), "LIMIT"),
        query(format!("{{{}}}", "__typename ".repeat(501)), "500 fields"),
        query(format!("{{...f39}} fragment f0 on Query {{ __typename }} {doubling}"), "LIMIT"),
        case(
            "application/json",
            format!(r#"{{"query": "{{__typename}}", "variables": {{"a": {}"#, "[".repeat(MIB / 2)),
            400,
            "",
        ),
    ];
    assail(&mut capped(512, &["serve"]).start(), "/graphql", &cases);
}
