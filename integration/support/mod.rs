//! What the tests start and talk to. Everything listens on loopback, and stops when it is dropped.

mod asyncapi;
mod authority;
mod backstage;
mod bed;
mod chandler;
mod cluster;
mod kafka;
mod proxy;
mod schemas;
mod shipped;
mod sink;
mod tenant;
mod tls;
mod webhook;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

pub use asyncapi::asyncapi_errors;
pub use authority::{Authority, Issued, https, sign_jwt};
pub use backstage::Backstage;
pub use bed::{BROKERS, Bed, broker_path};
pub use chandler::{Chandler, Finished, Server};
pub use cluster::{ADMIN_TOKEN, Cluster};
pub use kafka::{Kafka, Producer, Record};
pub use proxy::{Fault, Proxy, is_write_to};
pub use shipped::{audit_event, gzip, shipped_bodies};
pub use sink::Sink;
pub use tls::serve_tls;
pub use webhook::ThrottlingWebhook;

pub const INJECTION: &str = "eventing.knative.dev/injection";

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The Rule object of the manual.
pub fn example_rule() -> String {
    let page = std::fs::read_to_string(in_repository("docs/rule-objects.md")).unwrap();
    page.split("```").nth(1).unwrap().trim_start_matches("yaml").to_owned()
}

pub fn capture(name: &str) -> String {
    in_repository("integration/fixtures/captures").join(name).display().to_string()
}

/// Other projects' files, which are not part of this repository.
pub fn upstream(path: &str) -> Option<PathBuf> {
    Some(in_repository("../shared/data/upstream").join(path)).filter(|path| path.exists())
}

/// Written past the test harness, which hides the output of a test that passes.
pub fn tell(line: &str) {
    std::io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

pub fn skipped(what: &str) {
    tell(&format!("notice: skipped {what}, because the upstream data is not beside the checkout"));
}

/// Polls until there is something. The limit is generous, since it only decides how long a failure takes.
#[track_caller]
pub fn found<T>(what: &str, mut look: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + Duration::from_secs(120);
    loop {
        if let Some(found) = look() {
            return found;
        }
        assert!(Instant::now() < deadline, "timed out waiting until {what}");
        std::thread::sleep(Duration::from_millis(50));
    }
}

#[track_caller]
pub fn until(what: &str, mut holds: impl FnMut() -> bool) {
    found(what, || holds().then_some(()));
}

/// Below the range that the kernel gives to outgoing connections, so that it stays free until it is used.
pub fn free_port() -> u16 {
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(fastrand::u16(12_000..30_000)));
    found("a port is free", || {
        let port = NEXT.fetch_add(1, Ordering::Relaxed);
        std::net::TcpListener::bind(("127.0.0.1", port)).is_ok().then_some(port)
    })
}

pub fn runtime() -> &'static tokio::runtime::Runtime {
    static RUNTIME: LazyLock<tokio::runtime::Runtime> = LazyLock::new(|| tokio::runtime::Runtime::new().unwrap());
    &RUNTIME
}

/// Serves on a free port until the handle is dropped.
pub fn serve(router: axum::Router) -> (String, tokio_util::task::AbortOnDropHandle<()>) {
    let listener = runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let listener = axum::serve::ListenerExt::tap_io(listener, |stream| stream.set_nodelay(true).unwrap());
    let task = runtime().spawn(async { axum::serve(listener, router).await.unwrap() });
    (url, tokio_util::task::AbortOnDropHandle::new(task))
}

pub fn http() -> &'static reqwest::blocking::Client {
    static CLIENT: LazyLock<reqwest::blocking::Client> =
        LazyLock::new(|| reqwest::blocking::Client::builder().no_proxy().build().unwrap());
    &CLIENT
}

/// A child that is killed when dropped, and whose log is shown if the test has failed.
pub struct Process {
    pub child: Child,
    log: PathBuf,
}

impl Process {
    pub fn spawn(command: &mut Command, log: PathBuf) -> Self {
        let spawned = command.stderr(std::fs::File::create(&log).unwrap()).spawn();
        Self { child: spawned.unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program())), log }
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap_or_default()
    }

    #[track_caller]
    pub fn assert_alive(&mut self) {
        assert_eq!(self.child.try_wait().unwrap(), None, "{} has ended", self.log.display());
    }

    pub fn signal(&self, name: &str) {
        assert!(
            Command::new("sh").args(["-c", &format!("kill -{name} {}", self.child.id())]).status().unwrap().success()
        );
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
        if std::thread::panicking() {
            let log = self.log();
            let shown = if log.starts_with("{\"timestamp") { 25 } else { 3 };
            let lines: Vec<&str> = log.lines().collect();
            eprintln!("--- {}\n{}", self.log.display(), lines[lines.len().saturating_sub(shown)..].join("\n"));
        }
    }
}

/// As an ApiServerSource would send it. `action` is `add`, `update` or `delete`.
pub fn watch_event(action: &str, object: &Value) -> Value {
    let (ty, id) = (format!("dev.knative.apiserver.resource.{action}"), fastrand::u64(..).to_string());
    json!({"specversion": "1.0", "id": id, "source": "test", "type": ty, "data": object})
}

/// A relay's listing, on one page, as of version 5.
pub fn listing(api_version: &str, kind: &str, items: Value) -> Value {
    let data = json!({"id": "l", "apiVersion": api_version, "kind": kind, "resourceVersion": "5", "page": 1, "pages": 1, "items": items});
    json!({"specversion": "1.0", "id": kind, "source": "relay", "type": "dev.chandler.listing", "data": data})
}

/// A Namespace that no API server has seen.
pub fn made_up_namespace(name: &str, version: &str, injection: &str) -> Value {
    let metadata = json!({"name": name, "uid": format!("uid-{name}"), "resourceVersion": version, "labels": {INJECTION: injection}});
    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
}

/// The data of every Secret in the tests starts alike. This looks for it in plain text, and in base64.
#[track_caller]
pub fn assert_no_secret(text: &str) {
    assert!(!text.contains("made-up-") && !text.contains("bWFkZS11c"), "{text}");
}

pub fn documents(yaml: &str) -> Vec<Value> {
    serde_saphyr::from_multiple(yaml).unwrap()
}

/// A CA's certificate, and a certificate and key for 127.0.0.1 that it signed, in PEM.
pub fn certificates() -> (String, String, String) {
    let authority = Authority::new();
    let Issued { certificate, key } = authority.issue("127.0.0.1");
    (authority.certificate(), certificate, key)
}
