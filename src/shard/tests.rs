//! Shards side by side in one process, and a shard whose engine is busy.

use std::sync::mpsc;

use axum::Router;
use axum::extract::State as Shared;
use axum::http::{StatusCode, Uri};
use prometheus::TextEncoder;
use serde_json::json;
use tokio::net::TcpListener;

use super::*;
use crate::intake::Intake;
use crate::object::{Change, Key, Kind, KindSpec, Object};
use crate::planners::{Definition, Plan, Planner};
use crate::policy::{Offer, Registry, Source};
use crate::protocol::{Reason, State};
use crate::settings::Fleet;
use crate::tracking::View;

/// Far longer than any wait of the code's own. It ends a test that would otherwise hang.
const PATIENCE: Duration = Duration::from_secs(60);

/// A server that notes the path of each request. It takes results, and forbids everything else.
struct Server {
    url: String,
    paths: Arc<Mutex<Vec<String>>>,
}

impl Server {
    async fn start() -> Self {
        async fn note(Shared(paths): Shared<Arc<Mutex<Vec<String>>>>, uri: Uri) -> StatusCode {
            paths.lock().push(uri.to_string());
            if uri.path() == "/results" { StatusCode::ACCEPTED } else { StatusCode::FORBIDDEN }
        }
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let paths = Arc::default();
        let router = Router::new().fallback(note).with_state(Arc::clone(&paths));
        tokio::spawn(async move { axum::serve(listener, router).await });
        Self { url, paths }
    }

    fn count(&self, part: &str) -> usize {
        self.paths.lock().iter().filter(|path| path.contains(part)).count()
    }
}

fn setup(config: &str) -> Arc<Setup> {
    Setup::load(&Source { name: "c".into(), text: config.into() }).unwrap()
}

/// It has the server as its sink and, with cluster access, as its API server. It is not started.
fn shard_at(server: &Server, config: &str) -> Arc<Shard> {
    let setup = setup(config);
    let start = match setup.settings.cluster.access {
        crate::settings::Access::None => Start::Events,
        _ => Start::Listing(
            Cluster::new(kube::Config::new(server.url.parse().unwrap()), &setup.settings).unwrap().into(),
        ),
    };
    let origin = Origin::new(&setup.settings, "worker").unwrap();
    let sink = Sink::http(Some(&format!("{}/results", server.url).parse().unwrap()), None).unwrap().unwrap();
    let shard = Shard::new(setup, start, origin, sink);
    tokio::spawn(shard.results.clone().deliver());
    shard
}

fn namespace_asking_for_a_broker(name: &str) -> Intake {
    let labels = json!({"eventing.knative.dev/injection": "enabled"});
    let metadata = json!({"name": name, "uid": name, "resourceVersion": "5", "labels": labels});
    let object = Object::parse(Kind::namespace(), json!({"metadata": metadata})).unwrap();
    Intake { observations: vec![Change::Seen(Arc::new(object)).into()], ..Intake::default() }
}

/// The sum of the series whose line starts with that text.
async fn metric(shard: &Arc<Shard>, start: &str) -> usize {
    let text = TextEncoder::new().encode_to_string(&shard.gather_metrics().await).unwrap();
    let lines = text.lines().filter(|line| line.starts_with(start));
    lines.map(|line| line.rsplit(' ').next().unwrap().parse::<usize>().unwrap()).sum()
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let polling = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(PATIENCE, polling).await.unwrap();
}

/// Holds the engine as a long step does, until what it returns is dropped.
fn occupy(shard: &Arc<Shard>) -> mpsc::Sender<()> {
    let (release, released) = mpsc::channel();
    let (tell, told) = mpsc::channel();
    let shard = shard.clone();
    std::thread::spawn(move || {
        let _engine = shard.engine.write();
        tell.send(()).unwrap();
        // A test that has waited for the engine all this time must not pass now.
        if released.recv_timeout(PATIENCE) == Err(mpsc::RecvTimeoutError::Timeout) {
            eprintln!("something has waited for the engine's lock");
            std::process::abort();
        }
    });
    told.recv().unwrap();
    release
}

#[tokio::test(flavor = "multi_thread")]
async fn two_shards_share_no_mirror_lock_lead_setting_feed_outbox_or_metric() {
    let servers = [Server::start().await, Server::start().await];
    let [a, b] = servers.each_ref().map(|server| shard_at(server, "{}"));
    let [mut feed_a, mut feed_b] = [&a, &b].map(|shard| shard.feed.subscribe("viewer", Interest::default()));

    let b_is_busy = occupy(&b);
    a.step(Input::Lead(State::default(), None));
    a.take(namespace_asking_for_a_broker("shop"));
    a.reconfigure(setup("cluster: {maxDeletes: 7}"));
    let delivered = r#"chandler_results_total{outcome="delivered""#;
    until(async || metric(&a, delivered).await == 1 && metric(&a, "chandler_targets").await == 1).await;
    drop(b_is_busy);

    let shop = Key::of_namespace("shop");
    assert_eq!([&a, &b].map(|shard| shard.engine().world().mirror.get(&shop).is_some()), [true, false]);
    assert_eq!([&a, &b].map(|shard| shard.snapshot().is_leading), [true, false]);
    assert_eq!([&a, &b].map(|shard| shard.snapshot().settings().cluster.max_deletes), [7, 50]);
    assert_eq!([feed_a.take_next().is_some(), feed_b.take_next().is_some()], [true, false]);
    assert_eq!(servers.each_ref().map(|server| server.count("/results")), [1, 0]);
    for name in ["chandler_events_total", "chandler_results_total", "chandler_targets", "chandler_writer"] {
        assert_eq!([metric(&a, name).await, metric(&b, name).await], [1, 0], "{name}");
    }

    // The same object is news to the other shard, which announces it to its own sink.
    b.step(Input::Lead(State::default(), None));
    b.take(namespace_asking_for_a_broker("shop"));
    until(async || metric(&b, delivered).await == 1).await;
    assert_eq!(metric(&b, r#"chandler_events_total{outcome="applied""#).await, 1);
    assert_eq!(servers.each_ref().map(|server| server.count("/results")), [1, 1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_shard_calls_its_own_api_server_and_counts_its_own_calls() {
    let servers = [Server::start().await, Server::start().await];
    let [a, b] = servers.each_ref().map(|server| shard_at(server, "cluster: {access: read}"));

    a.step(Input::Tick);
    until(async || a.snapshot().is_ready).await;
    assert!(servers[0].count("/api") > 0 && metric(&a, "chandler_api_requests_total").await > 0);
    assert!(!b.snapshot().is_ready);
    assert_eq!((servers[1].count("/"), metric(&b, "chandler_api_requests_total").await), (0, 0));

    b.step(Input::Tick);
    until(async || b.snapshot().is_ready).await;
    assert!(servers[1].count("/api") > 0);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn probes_settings_metrics_and_a_renewal_do_not_wait_for_a_step() {
    let shard = shard_at(&Server::start().await, "cluster: {maxDeletes: 7}");
    shard.take(namespace_asking_for_a_broker("shop"));
    until(async || metric(&shard, "chandler_targets").await == 1).await;

    let is_busy = occupy(&shard);
    // This task waits for the engine on the runtime's only thread, which the next one needs.
    let (tell, told) = tokio::sync::oneshot::channel();
    let waiting = tokio::spawn({
        let shard = shard.clone();
        async move {
            tell.send(()).unwrap();
            shard.take(namespace_asking_for_a_broker("bank"));
        }
    });
    told.await.unwrap();
    let probing = tokio::spawn({
        let shard = shard.clone();
        async move {
            shard.renew_lead(Instant::now());
            let snapshot = shard.snapshot();
            (snapshot.is_ready, snapshot.settings().cluster.max_deletes, metric(&shard, "chandler_targets").await)
        }
    });
    assert_eq!(probing.await.unwrap(), (true, 7, 1));

    drop(is_busy);
    waiting.await.unwrap();
    until(async || metric(&shard, "chandler_targets").await == 2).await;
}

/// It stands for any fault in the engine.
struct Panicking;

impl Planner for Panicking {
    fn name(&self) -> &str {
        "panicking"
    }

    fn subjects(&self) -> &[Kind] {
        std::slice::from_ref(Kind::namespace())
    }

    fn uses(&self) -> Vec<KindSpec> {
        Vec::new()
    }

    fn keeps(&self, _: &Kind) -> bool {
        false
    }

    fn plan(&self, subject: &Object, _: &mut View<'_>) -> Plan {
        assert!(subject.key.name() != "poison", "a fault");
        Plan::nothing(Reason::NotSelected, "")
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_panic_in_a_members_engine_fails_that_shard_alone() {
    let [a, b] = ["a", "b"].map(|name| {
        let config = Source::default().parse().unwrap().for_member(&Fleet::default().entry_for(name));
        let definitions = vec![Definition::new("panicking", &(), Ok(vec![Box::new(Panicking)]))];
        let setup = Setup::new(&config, Registry::new([Offer { definitions, gap: None }])).unwrap();
        let shard = Shard::new(setup, Start::Events, Origin::new(&config.settings, "worker").unwrap(), Sink::Stdout);
        shard.lead(State::default(), None);
        shard
    });
    a.take(namespace_asking_for_a_broker("poison"));
    for shard in [&a, &b] {
        shard.take(namespace_asking_for_a_broker("shop"));
    }
    assert_eq!([a.failure(), b.failure()], [Some("its engine failed: a fault"), None]);
    assert_eq!(
        [&a, &b].map(|shard| (shard.lead.is_held(), shard.engine().world().mirror.total_count())),
        [(false, 0), (true, 1)]
    );
}
