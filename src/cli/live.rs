//! One look at a cluster, for `plan --live` and `release`: the engine reads as a worker would, and then stops.

mod dry_runs;
mod permissions;
mod progress;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use futures::{StreamExt, stream};
use tokio::sync::mpsc;

use super::{Exit, note};
use crate::cluster::{Account, Cluster};
use crate::engine::{Decision, Effect, Engine, Input, Request, RolloutReport, Setup, World};
use crate::mirror::Trouble;
use crate::object::Key;
use crate::protocol::{Failure, Reason, Reply, State};
use crate::settings::Access;
use dry_runs::DryRuns;
use permissions::Permissions;
pub use progress::Progress;

/// What only `--live` knows.
#[derive(Default)]
pub struct LiveFindings {
    /// Targets that could not be fetched, and why.
    pub unfetched: BTreeMap<Key, Failure>,
    /// The worker's state, which says among other things whose deletions it is holding.
    pub state: State,
    pub dry_runs: DryRuns,
    pub permissions: Permissions,
    pub rollouts: Vec<RolloutReport>,
}

pub struct LiveCluster {
    pub engine: Engine,
    pub cluster: Cluster,
    pub state: State,
    /// False if the state could not be read, and an empty one stands in for it.
    pub is_state_known: bool,
}

impl LiveCluster {
    /// Lists every kind in use, and every kind that was written before.
    pub async fn list(setup: Arc<Setup>) -> Result<Self, Exit> {
        let cluster = Cluster::connect(&setup.settings).await.map_err(Exit::usage)?;
        let found = cluster.find_state().await;
        let state = found.clone().unwrap_or_default();
        let mut engine = Engine::new(setup, Access::Read, Instant::now());
        engine.set_date(Instant::now(), chrono::Utc::now());
        engine.inherit(&state, Instant::now());
        let mut live = Self { engine, cluster, state, is_state_known: found.is_ok() };
        live.read(Vec::new()).await?;
        if let Err(failure) = found {
            note(format!("warning: kinds that only an earlier config wrote are left out: {failure}"));
        }
        if let Some(failure) = live.engine.rule_crd_failure() {
            note(format!("warning: the targets of a rule that has gone are shown as held: {failure}"));
        }
        Ok(live)
    }

    /// Sends these requests and all that follow from them, until every kind in use is listed.
    pub async fn read(&mut self, mut requests: Vec<Request>) -> Result<(), Exit> {
        let progress = Progress::start("listing the cluster");
        let mut listed = 0;
        // With the clock held still, nothing is retried.
        let now = Instant::now();
        let (sender, mut replies) = mpsc::unbounded_channel();
        let mut input = Some(Input::Tick);
        while let Some(next) = input {
            if let Input::Reply(_, Reply::Page { items, .. }) = &next {
                listed += items.len();
                progress.set(format!("listed {listed} objects so far"));
            }
            requests.extend(self.engine.step(next, now).requests);
            for Request { ask, call } in requests.drain(..) {
                let cluster = self.cluster.clone();
                let sender = sender.clone();
                let on_reply = move |reply| {
                    // The receiver has gone once all is read, and then the reply is not needed.
                    let _ = sender.send(Input::Reply(ask.clone(), reply));
                };
                tokio::spawn(async move { cluster.call(call, on_reply).await });
            }
            input = if self.engine.has_read_all() { None } else { replies.recv().await };
        }
        let mut verdicts = self.engine.kind_verdicts().into_iter().map(|(_, verdict, _)| verdict);
        verdicts
            .find(|verdict| verdict.reason == Reason::Unavailable)
            .map_or(Ok(()), |it| Err(Exit::failed(it.message)))
    }

    /// Fetches the claimed targets that no listing has covered, and the Secrets whose values have to be compared.
    /// Returns those that could not be fetched, and why.
    pub async fn fetch_targets(&mut self) -> Vec<(Key, Failure)> {
        let world = self.engine.world();
        let claimed = world.plans.winners().map(|winner| winner.claim.target.clone()).filter(|key| !key.is_patch());
        let is_served = |key: &Key| world.mirror.trouble(key.kind()) != Some(&Trouble::Dormant);
        let is_unknown = |key: &Key| !world.mirror.vouches_for(key) || world.needs_comparison(key);
        let unknown: Vec<Key> = claimed.filter(|key| is_unknown(key) && is_served(key)).collect();
        let requests: Vec<_> = unknown.into_iter().map(|key| (self.engine.request_to_get(&key), key)).collect();
        let total = requests.len();
        let progress = Progress::start("fetching targets");
        let mut fetched = 0;
        let cluster = &self.cluster;
        let send = async |(Request { ask, call }, key)| {
            let mut answer = Reply::Done;
            cluster.call(call, |reply| answer = reply).await;
            (answer, ask, key)
        };
        let mut answers = stream::iter(requests).map(send).buffer_unordered(16);
        let mut failed = Vec::new();
        while let Some((answer, ask, key)) = answers.next().await {
            fetched += 1;
            progress.set(format!("fetched {fetched} of {total} targets so far"));
            match answer {
                Reply::Failed(failure) => failed.push((key, failure)),
                reply => {
                    self.engine.step(Input::Reply(ask, reply), Instant::now());
                }
            }
        }
        failed
    }

    /// Asks the API server what it would make of the plan, and whether the worker's account may carry it out.
    pub async fn check(&mut self, account: &Account, only: Option<&str>) -> LiveFindings {
        let unfetched: BTreeMap<Key, Failure> = self.fetch_targets().await.into_iter().collect();
        let is_staged = self.engine.setup().settings.cluster.access == Access::Write;
        let rollouts =
            if is_staged { self.engine.preview_rollouts(&self.state.rollouts, Instant::now()) } else { Vec::new() };
        let world = self.engine.world();
        let dry_runs = dry_runs::run(&self.cluster, world, &unfetched, only).await;
        let permissions = permissions::check(&self.cluster, world, account, &dry_runs).await;
        LiveFindings { unfetched, state: self.state.clone(), dry_runs, permissions, rollouts }
    }
}

/// The worker's decision, or for a target in a namespace that the plan creates, what it will be by then.
pub fn decide(world: World<'_>, key: &Key) -> Decision {
    match world.decide(key) {
        Decision::Leave(Reason::NamespaceGone)
            if world.decide(&Key::of_namespace(key.namespace())) == Decision::Do(Effect::Create) =>
        {
            let waits = key.part().is_some() || world.winner(key).is_some_and(|winner| winner.claim.policy.deferred);
            if waits { Decision::Leave(Reason::Waiting) } else { Decision::Do(Effect::Create) }
        }
        decision => decision,
    }
}

/// The namespace that a target is for: its own, or if it has none, its subject's.
pub fn namespace_of<'a>(world: World<'a>, key: &'a Key) -> &'a str {
    match world.responsible(key) {
        Some(claimant) if key.home().is_empty() => claimant.subject.home(),
        _ => key.home(),
    }
}
