//! Two replicas under steady churn, while everything around them is killed and paused in turn.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use reqwest::Method;
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::*;

const CONFIG: &str = r#"
cluster: {access: write, resync: 20s, maxDeletes: 1000}
brokers: {onRelease: delete}
rules:
- name: settings
  for: {apiVersion: v1, kind: Namespace, selector: says}
  objects: [{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {says: "${object.metadata.labels.says}"}}]
"#;
const NAMESPACES: usize = 16;
const PACE: Duration = Duration::from_millis(100);
/// How long something stays dead or paused, and how long all is well before the next.
const OUTAGE: Duration = Duration::from_secs(3);
const RESPITE: Duration = Duration::from_secs(2);
/// What the allocator and the records of deletions may add after the first faults.
const GROWTH_KIB: u64 = 10 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Health {
    Up,
    Paused,
    Dead,
}

/// The sink runs inside the test. This stands before it, and resets or stalls connections as its process would.
fn door(sink: &Sink) -> (String, watch::Sender<Health>, AbortOnDropHandle<()>) {
    let listener = runtime().block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let (url, behind) = (format!("http://{}", listener.local_addr().unwrap()), sink.url.replace("http://", ""));
    let (sender, health) = watch::channel(Health::Up);
    let task = runtime().spawn(async move {
        while let Ok((mut outer, _)) = listener.accept().await {
            let (mut health, mut inner) = (health.clone(), tokio::net::TcpStream::connect(&behind).await.unwrap());
            tokio::spawn(async move {
                let mut copying = std::pin::pin!(tokio::io::copy_bidirectional(&mut outer, &mut inner));
                loop {
                    let now = *health.borrow_and_update();
                    tokio::select! {
                        _ = &mut copying, if now == Health::Up => return,
                        Ok(()) = health.changed(), if now != Health::Dead => {}
                        else => return,
                    }
                }
            });
        }
    });
    (url, sender, AbortOnDropHandle::new(task))
}

fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}})
}

/// Tenants, who go on whatever happens. Returns how many of their changes the API server took.
fn churn(url: &str, ca: &str, token: &str, stop: &AtomicBool) -> usize {
    let client = reqwest::blocking::Client::builder().no_proxy().timeout(OUTAGE);
    let client = client.tls_certs_only([reqwest::Certificate::from_pem(ca.as_bytes()).unwrap()]).build().unwrap();
    let (mut rng, mut taken, mut passing) = (fastrand::Rng::with_seed(1), 0, Vec::new());
    for turn in (0_usize..).take_while(|_| !stop.load(Ordering::Relaxed)) {
        // The first namespace is where the strangers live.
        let (anywhere, home) = (format!("n{}", rng.usize(..NAMESPACES)), format!("n{}", rng.usize(1..NAMESPACES)));
        let mut settings = object("v1", "ConfigMap", &home, "settings");
        let (method, body) = match rng.u8(..10) {
            _ if passing.len() > 20 => (Method::DELETE, passing.swap_remove(rng.usize(..20))),
            0..4 => {
                let mut labels = json!({INJECTION: if rng.u8(..3) > 0 { "enabled" } else { "disabled" }});
                labels[if rng.u8(..4) > 0 { "says" } else { "other" }] = turn.to_string().into();
                (
                    Method::PATCH,
                    json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": anywhere, "labels": labels}}),
                )
            }
            4 => (Method::DELETE, object("eventing.knative.dev/v1", "Broker", &home, "default")),
            5 => (Method::DELETE, settings),
            6 => {
                settings["data"] = json!({"says": "edited"});
                (Method::PUT, settings)
            }
            _ => {
                let mut service = object("v1", "Service", &home, &format!("s{turn}"));
                service["metadata"]["annotations"] =
                    json!({"chandler.dev/exports": format!("[{{kind: ConfigMap, name: e{turn}}}]")});
                service["spec"] = json!({"clusterIP": "None", "ports": [{"port": 80}]});
                passing.push(service.clone());
                (Method::PATCH, service)
            }
        };
        let request = |method, query| {
            client.request(method, format!("{url}{}{query}", Cluster::path_of(&body))).bearer_auth(token)
        };
        let request = match method {
            Method::PATCH => request(method, "?fieldManager=tenant&force=true")
                .header("content-type", "application/apply-patch+yaml")
                .body(body.to_string()),
            // An edit, which keeps our marks and creates nothing.
            Method::PUT => {
                request(Method::PATCH, "").header("content-type", "application/merge-patch+json").body(body.to_string())
            }
            _ => request(method, ""),
        };
        taken += usize::from(request.send().is_ok_and(|response| response.status().is_success()));
        std::thread::sleep(PACE);
    }
    taken
}

/// In the way of claims, another instance's, and a copy of a target that looks due for deletion.
fn strangers(bed: &Bed) -> Vec<Value> {
    let marked = |name: &str, instance: &str, target: &str| {
        let mut marked = object("v1", "ConfigMap", "n0", name);
        marked["metadata"]["labels"] = json!({"chandler.dev/instance": instance});
        marked["metadata"]["annotations"] = json!({"chandler.dev/target": format!("ConfigMap/n0/{target}"),
            "chandler.dev/on-release": "delete", "chandler.dev/claimants": r#"["settings/Namespace.v1//gone"]"#});
        marked
    };
    let plain =
        [object("eventing.knative.dev/v1", "Broker", "n0", "default"), object("v1", "ConfigMap", "n0", "settings")];
    let all = plain.into_iter().chain([marked("theirs", "other", "theirs"), marked("copy", "default", "original")]);
    all.map(|stranger| bed.cluster.apply(&stranger)).collect()
}

/// By path.
fn targets(bed: &Bed) -> BTreeMap<String, Value> {
    let typed = |(path, api_version, kind): (&str, &'static str, &'static str)| {
        bed.cluster.list(&format!("{path}?labelSelector=chandler.dev/instance=default")).into_iter().map(
            move |mut target| {
                (target["apiVersion"], target["kind"]) = (api_version.into(), kind.into());
                (Cluster::path_of(&target), target)
            },
        )
    };
    let kinds = [(BROKERS, "eventing.knative.dev/v1", "Broker"), ("/api/v1/configmaps", "v1", "ConfigMap")];
    kinds.into_iter().flat_map(typed).filter(|(_, target)| target["metadata"]["namespace"] != "n0").collect()
}

/// Without the binary's own pages, which are read in as they are first needed.
fn heap_kib(server: &Server) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.child.id())).unwrap();
    status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.trim().strip_suffix(" kB")?.parse().ok()).unwrap()
}

fn pause(signal: impl Fn(&str)) {
    signal("STOP");
    std::thread::sleep(OUTAGE);
    signal("CONT");
}

struct Stop<'a>(&'a AtomicBool);

impl Drop for Stop<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn whatever_is_killed_or_paused_the_cluster_ends_as_planned_and_announced() {
    let seconds = std::env::var("CHANDLER_TEST_SECONDS").map_or(0, |seconds| seconds.parse().unwrap());
    let (mut bed, mut kafka) = (Bed::new(), Kafka::start());
    let (sink_url, sink_health, _door) = door(&bed.sink);
    let config = format!("kafka: {{brokers: {:?}}}\nresults: {{sink: {sink_url:?}}}{CONFIG}", kafka.address);
    bed.namespaces(NAMESPACES);
    let strangers = strangers(&bed);

    let (url, ca, audit_port) = (bed.cluster.url.clone(), bed.cluster.ca.clone(), bed.cluster.audit_port);
    let [as_worker, as_relay] =
        [bed.token(&config), bed.relay_token(&config)].map(|token| bed.cluster.kubeconfig(&url, &token));
    let start_worker = || Chandler::new(&["serve"]).config(&config).env("KUBECONFIG", &as_worker).start();
    let start_relay = || Chandler::new(&["relay"]).config(&config).env("KUBECONFIG", &as_relay).start_on(audit_port);
    let admin: Value = serde_json::from_slice(&std::fs::read(bed.cluster.admin_kubeconfig()).unwrap()).unwrap();
    // This one is never killed, so that a leak would show.
    let mut elder = start_worker();
    elder.settles();
    let (mut younger, mut relay) = (start_worker(), start_relay());

    let (stop, end, mut heap) = (AtomicBool::new(false), Instant::now() + Duration::from_secs(seconds), Vec::new());
    let changes = std::thread::scope(|scope| {
        let tenants = scope.spawn(|| churn(&url, &ca, admin["users"][0]["user"]["token"].as_str().unwrap(), &stop));
        let stopping = Stop(&stop);
        for turn in (0..).take_while(|turn| *turn < 10 || Instant::now() < end) {
            std::thread::sleep(RESPITE);
            match turn % 10 {
                0 => {
                    elder.process.signal("STOP");
                    until("the younger has taken over", || younger.metric("writer") == 1);
                    std::thread::sleep(RESPITE);
                    elder.process.signal("CONT");
                }
                1 => {
                    younger.process.child.kill().unwrap();
                    until("the elder has taken over", || elder.metric("writer") == 1);
                    younger = start_worker();
                }
                2 => pause(|signal| relay.process.signal(signal)),
                3 => {
                    relay.process.child.kill().unwrap();
                    std::thread::sleep(OUTAGE);
                    relay = start_relay();
                }
                4 => pause(|signal| kafka.signal(signal)),
                5 => kafka.restart(),
                6 => pause(|signal| bed.cluster.api_server().signal(signal)),
                7 => {
                    bed.cluster.kill_api_server();
                    bed.cluster.start_api_server();
                }
                last => {
                    until("there is a writer", || elder.metric("writer") + younger.metric("writer") == 1);
                    sink_health.send_replace(if last == 8 { Health::Paused } else { Health::Dead });
                    std::thread::sleep(OUTAGE);
                    sink_health.send_replace(Health::Up);
                }
            }
            [&mut elder, &mut younger, &mut relay].into_iter().for_each(|server| server.process.assert_alive());
            heap.push(heap_kib(&elder));
        }
        drop(stopping);
        tenants.join().unwrap()
    });

    let plan = bed.command(&["plan", "--live", "-o", "json"], &config).json();
    let claims = plan["items"].as_array().unwrap().iter().filter(|claim| claim["metadata"]["namespace"] != "n0");
    let planned: BTreeMap<_, _> = claims.map(|claim| (Cluster::path_of(claim), claim["data"].clone())).collect();
    assert!(changes > 100 && planned.len() > NAMESPACES, "{changes} changes, and {planned:?}");
    let targets = found("the cluster is as planned", || {
        let targets = targets(&bed);
        targets.iter().map(|(path, target)| (path, &target["data"])).eq(&planned).then_some(targets)
    });
    let live = bed.command(&["plan", "--live"], &config).ok();
    assert!(
        ["to create", "to change", "to release", "to delete"].iter().all(|effect| !live.contains(effect)),
        "{live}"
    );

    for stranger in strangers {
        assert_eq!(bed.cluster.get(&Cluster::path_of(&stranger)), Some(stranger));
    }
    let id = |target: &Value| {
        let (uid, writes) = (&target["metadata"]["uid"], &target["metadata"]["annotations"]["chandler.dev/writes"]);
        format!("{}-{}", uid.as_str().unwrap(), writes.as_str().unwrap())
    };
    until("every target has its result", || {
        let applied = bed.sink.of_type("applied");
        let announced: BTreeSet<&str> = applied.iter().map(|result| result["id"].as_str().unwrap()).collect();
        targets.values().all(|target| announced.contains(id(target).as_str()))
    });
    // Of ConfigMaps, the writer alone also holds the stranger that it has found in its way.
    let mirror = |server: &Server| {
        let mut kinds = server.mirror();
        kinds.pointer_mut("/configmaps").unwrap().take();
        kinds
    };
    until("the mirrors are the same", || mirror(&elder) == mirror(&younger));

    let (early, last) = (heap[4], heap_kib(&elder));
    let (faults, results) = (heap.len(), bed.sink.events().len());
    tell(&format!("measured: {faults} faults, {changes} changes, {results} results; heap from {early} to {last} KiB"));
    assert!(last < early + GROWTH_KIB, "memory grows: {heap:?}");
}
