//! Three replicas with the whole fleet: their memory beside one worker's, and what happens when one is killed.

use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::Sizes;
use super::hub::{LIVE, Metrics, hub_settles, megabytes_of, settled_worker, start_replica, wait};
use super::members::Members;
use crate::benchmark::table::Target::{AtMost, RatioAtMost};
use crate::benchmark::{Bench, Figures, Line};
use crate::support::{Server, http, tell};

const REPLICAS: usize = 3;
const QUERY_EVERY: Duration = Duration::from_millis(20);

pub fn replicas(bench: &Bench) -> Vec<Line> {
    let Sizes { clusters, objects, .. } = Sizes::of(bench);
    // Kafka allows none below six seconds.
    let session_timeout = Duration::from_secs(bench.size(10, 6) as u64);
    let hub = || {
        tell(&format!("fleet-replicas: {clusters} clusters of {objects} objects on {REPLICAS} replicas"));
        let members = Members::listed(&bench.kafka, clusters, objects);
        let mut replicas: Vec<Server> = (0..REPLICAS).map(|_| start_replica(&members, session_timeout)).collect();
        wait(&replicas, |metrics| (metrics.sum("fleet_clusters_owned") > 0, "no cluster has an owner".to_owned()));
        let start = Instant::now();
        let replay = hub_settles(&replicas, &members) - start;
        share_evenly(&replicas, clusters);
        hub_settles(&replicas, &members);
        let run = memory_of(&replicas);
        let victim = replicas.pop().unwrap();
        let share = live_on(&victim).len() as f64 / clusters as f64;
        let allowed = session_timeout + replay.mul_f64(share);
        kill(victim, &replicas, &members, run.with("allowed", allowed.as_secs_f64()))
    };
    let worker = || {
        tell(&format!("fleet-replicas: one worker with {} objects", clusters * objects));
        let members = Members::merged(&bench.kafka, clusters, objects);
        memory_of(&settled_worker(&members))
    };
    let [ours, theirs] = bench.interleave([&hub, &worker]);
    let memory = |what: &str, figure| Line::pair(what, figure, &ours, ("one worker", &theirs));
    let size = format!("{clusters} clusters of {objects} objects");
    vec![
        memory(&format!("Memory of {REPLICAS} replicas with {size}, MB"), "resident").target(RatioAtMost(1.3)),
        memory("The sum of their peaks, MB", "peak"),
        Line::alone("From `kill -9` until its clusters are `LIVE` elsewhere, s", ours.of("live"))
            .beside("the session timeout, and their share of the first replay", ours.of("allowed"))
            .target(RatioAtMost(1.0)),
        Line::alone("Of that, until the first has a new owner, s", ours.of("owned")),
        Line::alone("Queries about the other clusters that failed meanwhile", ours.of("failed")).target(AtMost(0.0)),
        Line::alone("The slowest of those queries, ms", ours.of("slowest")),
    ]
}

fn live_on(replica: &Server) -> Vec<String> {
    Metrics::of(std::slice::from_ref(replica)).clusters(LIVE)
}

/// The first replica to join may have been given every cluster.
fn share_evenly(replicas: &[Server], clusters: usize) {
    wait(replicas, |_| {
        let shares: Vec<usize> = replicas.iter().map(|replica| live_on(replica).len()).collect();
        (shares.iter().all(|share| *share >= clusters / REPLICAS), format!("the replicas have {shares:?} clusters"))
    });
}

fn memory_of(servers: &[Server]) -> Figures {
    let (resident, peak) = (megabytes_of(servers, "VmRSS"), megabytes_of(servers, "VmHWM"));
    tell(&format!("  settled with {resident:.0} MB, and {peak:.0} MB at the peak"));
    Figures::default().with("resident", resident).with("peak", peak)
}

/// Kills a replica, and adds to the figures how the others took that.
fn kill(victim: Server, survivors: &[Server], members: &Members<'_>, run: Figures) -> Figures {
    let kept: Vec<String> = survivors.iter().flat_map(live_on).collect();
    let urls: Vec<&str> = survivors.iter().map(|survivor| survivor.url.as_str()).collect();
    let clusters = members.clusters;
    tell(&format!("killing the replica of {} clusters", clusters - kept.len()));
    std::thread::scope(|scope| {
        // It is dropped if the wait fails too, so that the queries end.
        let (go_on, ended) = channel();
        let queries = scope.spawn(|| keep_asking(&urls, &kept, ended));
        let start = Instant::now();
        drop(victim);
        let mut owned_after = None;
        wait(survivors, |metrics| {
            let (owned, live) = (metrics.sum("fleet_clusters_owned"), metrics.clusters(LIVE).len());
            if owned > kept.len() || live == clusters {
                owned_after.get_or_insert_with(|| start.elapsed());
            }
            let is_done = live == clusters && metrics.sum("cluster_objects{") == members.all_objects();
            (is_done, format!("{owned} of {clusters} clusters owned, {live} live"))
        });
        let run = run.with("live", start.elapsed().as_secs_f64()).with("owned", owned_after.unwrap().as_secs_f64());
        drop(go_on);
        let (failed, slowest) = queries.join().unwrap();
        run.with("failed", failed as f64).with("slowest", slowest.as_secs_f64() * 1000.0)
    })
}

/// Asks each replica about each cluster in turn, so that half of the queries are forwarded.
/// Returns how many failed, and how long the slowest took.
fn keep_asking(urls: &[&str], clusters: &[String], ended: Receiver<()>) -> (usize, Duration) {
    let query = json!({"query": r#"{ genericList(schema: "namespaces/v1") { metadata { name } } }"#});
    let mut failed = 0;
    let mut slowest = Duration::ZERO;
    for (url, cluster) in clusters.iter().flat_map(|cluster| urls.iter().map(move |url| (url, cluster))).cycle() {
        let start = Instant::now();
        let answer = http().post(format!("{url}/clusters/{cluster}/graphql")).json(&query).send();
        let answer = answer.and_then(|answer| answer.json::<Value>());
        slowest = slowest.max(start.elapsed());
        if !answer.as_ref().is_ok_and(|answer| answer["data"]["genericList"][0].is_object()) {
            failed += 1;
            if failed == 1 {
                tell(&format!("  a query about {cluster} failed: {answer:?}"));
            }
        }
        if ended.recv_timeout(QUERY_EVERY) == Err(RecvTimeoutError::Disconnected) {
            break;
        }
    }
    (failed, slowest)
}
