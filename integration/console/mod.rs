//! The console, in headless Chromium. Each test starts the servers, and a script beside this file does the walk.

mod fleet;
mod mesh;
mod writing;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::*;

/// Each line that the script prints is a request, which `answer` replies to.
fn walk(script: &str, url: &str, mut answer: impl FnMut(&str) -> String) {
    let variable = |name| std::env::var(name).expect("Chromium is missing: run the tests with integration/run");
    let home = TempDir::new().unwrap();
    let mut node = Command::new(variable("CHANDLER_TEST_NODE") + "/bin/node");
    node.arg(in_repository("integration/console").join(script)).stdin(Stdio::piped()).stdout(Stdio::piped());
    node.env_clear().env("HOME", home.path()).env("TMPDIR", home.path()).env("CHANDLER_URL", url);
    node.envs(["PATH", "CHANDLER_TEST_CONSOLE", "CHANDLER_TEST_CHROMIUM"].map(|name| (name, variable(name))));
    node.envs(std::env::var("CHANDLER_SCREENSHOTS").map(|folder| ("CHANDLER_SCREENSHOTS", folder)));
    let mut process = Process::spawn(&mut node, home.path().join("node.log"));
    let mut replies = process.child.stdin.take().unwrap();
    for request in BufReader::new(process.child.stdout.take().unwrap()).lines() {
        writeln!(replies, "{}", answer(&request.unwrap())).unwrap();
    }
    assert!(process.child.wait().unwrap().success(), "{script} failed:\n{}", process.log());
}

fn no_requests(request: &str) -> String {
    panic!("the script asked for {request:?}")
}

fn demo(port: u16) -> Server {
    let worker = Chandler::new(&["serve", "--demo"]).start_on(port);
    worker.logs(&format!("The console is at {}/", worker.url));
    worker
}

#[test]
fn the_page_and_its_files_come_with_a_strict_policy_and_are_revalidated() {
    let worker = demo(0);
    let hub = fleet::demo_fleet();
    let files = std::fs::read_dir(in_repository("src/web/console")).unwrap().map(|entry| entry.unwrap());
    for file in files.filter(|file| file.file_name() != "types.d.ts") {
        let name = file.file_name().into_string().unwrap();
        let url = match name.as_str() {
            "index.html" => worker.url.clone(),
            "fleet.html" => hub.url.clone(),
            "member.html" => format!("{}/clusters/dev/", hub.url),
            _ => format!("{}/console/{name}", worker.url),
        };
        let response = http().get(&url).send().unwrap();
        assert_eq!(response.status(), 200, "{name}");
        let policy = response.headers()["content-security-policy"].to_str().unwrap();
        for part in ["default-src 'none'", "frame-ancestors 'none'", "require-trusted-types-for 'script'"] {
            assert!(policy.contains(part) && !policy.contains("unsafe"), "{policy}");
        }
        assert_eq!(response.headers()["x-content-type-options"], "nosniff");
        let again = |etag: &str| http().get(&url).header("if-none-match", etag).send().unwrap().status().as_u16();
        assert_eq!((again(response.headers()["etag"].to_str().unwrap()), again("\"other\"")), (304, 200));
        assert_eq!(response.text().unwrap(), std::fs::read_to_string(file.path()).unwrap());
    }
    assert_eq!(http().get(format!("{}/console/missing.js", worker.url)).send().unwrap().status(), 404);
}

#[test]
fn diffs_merges_and_layouts_hold_on_random_input() {
    walk("algorithms.js", "", no_requests);
}

#[test]
fn every_view_explains_the_demo() {
    walk("views.js", &demo(0).url, no_requests);
}

#[test]
fn every_count_opens_its_list_and_back_returns_to_the_place() {
    walk("counts.js", &demo(0).url, no_requests);
}

#[test]
fn it_works_by_keyboard_alone() {
    walk("keyboard.js", &demo(0).url, no_requests);
}

#[test]
fn it_stays_live_keeps_text_as_text_and_says_when_it_cannot_be_trusted() {
    let port = free_port();
    let mut worker = demo(port);
    walk("live.js", &worker.url.clone(), |request| {
        match request {
            "stop" => worker.stop(),
            "start empty" => worker = Chandler::new(&["serve"]).start_on(port),
            _ => return no_requests(request),
        }
        String::new()
    });
}

#[test]
fn ten_thousand_namespaces_are_paged_and_searched_by_the_server() {
    let names = (0..10_000).map(|n| format!("team-{n:04}"));
    let objects = names.flat_map(|name| {
        let metadata = json!({"name": "default", "namespace": name});
        let broker = json!({"apiVersion": "eventing.knative.dev/v1", "kind": "Broker", "metadata": metadata});
        [made_up_namespace(&name, "1", "enabled"), broker]
    });
    let lines: String = objects.map(|object| object.to_string() + "\n").collect();
    let worker = Chandler::new(&["serve", "--replay", "cluster.jsonl"]).file("cluster.jsonl", lines).start();
    worker.settles();
    walk("large.js", &worker.url, |times| {
        tell(&format!("the console with 10,000 namespaces: {times}"));
        String::new()
    });
}

const TENANT: &str = "
{apiVersion: v1, kind: ServiceAccount, metadata: {name: dev, namespace: shop}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: dev, namespace: shop}
rules:
- {apiGroups: ['', eventing.knative.dev], resources: ['*'], verbs: [get, list, watch, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: dev, namespace: shop}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: dev}
subjects: [{kind: ServiceAccount, name: dev, namespace: shop}]
";

#[test]
fn a_tenant_signs_in_by_token_or_proxy_and_edits_through_a_dry_run() {
    let bed = Bed::new();
    for name in ["shop", "rival"] {
        bed.namespace(name, "enabled");
        let (metadata, spec) =
            (json!({"name": "web", "namespace": name}), json!({"ports": [{"port": 80, "targetPort": 8080}]}));
        bed.cluster.apply(&json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec}));
    }
    documents(TENANT).iter().for_each(|object| _ = bed.cluster.apply(object));
    let patching = json!({"namespace": "shop", "resource": "services", "verb": "patch"});
    until("the role counts", || bed.cluster.allows("shop:dev", patching.clone()));
    let token = bed.cluster.kubectl("create token dev -n shop");
    let (worker, _relay) = bed.pair("{cluster: {access: write}, query: {mutations: true}}");

    let service = || -> Value { bed.cluster.get("/api/v1/namespaces/shop/services/web").unwrap() };
    let answer = |request: &str| match request {
        "token" => token.trim().to_owned(),
        "port" => service()["spec"]["ports"][0]["targetPort"].to_string(),
        _ => no_requests(request),
    };
    walk("tenant.js", &worker.url, answer);
    walk("proxied.js", &worker.url, answer);
}

#[test]
fn a_backfill_shows_how_far_it_has_got_until_it_ends() {
    let bed = Bed::new();
    bed.namespaces(120);
    let worker = bed.worker("cluster: {access: write, writesPerSecond: 1}");
    walk("backfill.js", &worker.url, |request| match request {
        "token" => bed.token("cluster: {access: write}"),
        "speed up" => {
            worker.reconfigure("cluster: {access: write}");
            String::new()
        }
        _ => no_requests(request),
    });
}
