//! Which of a plan's writes get a dry run, and which others each answer speaks for.
//!
//! Writes have one shape if they differ only by the namespace's name. If the first of a shape is accepted, or does
//! not fit the schema, that speaks for all. Any other answer does so only if a second namespace gives it too, and it
//! cannot be one namespace's own. Otherwise each write of the shape is tried.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, stream};

use super::progress::Progress;
use super::{decide, namespace_of};
use crate::cli::{diff, template};
use crate::cluster::{Cluster, DryRun, Outcome, Reach};
use crate::engine::{Decision, Effect, World, call_to_write};
use crate::object::{Key, name};
use crate::protocol::Failure;

const MAX_IN_FLIGHT: usize = 8;

#[derive(Default)]
pub struct DryRuns {
    /// For every target that would be written.
    pub outcomes: BTreeMap<Key, Outcome>,
    /// How many of them were tried themselves.
    pub tried: usize,
}

struct Write<'a> {
    key: &'a Key,
    effect: Effect,
    namespace: &'a str,
    /// Its namespace is in the cluster, and not only in the plan or in a file.
    has_real_namespace: bool,
}

/// Each target in the namespace `only` is tried itself. The others still count, for the brake.
pub async fn run(
    cluster: &Cluster,
    world: World<'_>,
    unfetched: &BTreeMap<Key, Failure>,
    only: Option<&str>,
) -> DryRuns {
    let progress = Progress::start("preparing the dry runs");
    let shapes = shapes(world, unfetched, only);
    let mut trials = Trials { cluster, world, progress, answers: BTreeMap::new() };
    trials.try_each(shapes.iter().map(|shape| &shape[0]).collect()).await;
    let doubted = shapes.iter().filter(|shape| trials.answers[shape[0].key].reach != Reach::Everywhere);
    trials.try_each(doubted.filter_map(|shape| shape.get(1)).collect()).await;

    let mut outcomes = BTreeMap::new();
    let mut undecided = Vec::new();
    for shape in &shapes {
        let common = trials.common_outcome(shape);
        for write in shape.iter().filter(|write| !trials.answers.contains_key(write.key)) {
            if let Some(outcome) = &common {
                outcomes.insert(write.key.clone(), reworded(outcome, |text| template::fill(text, write.namespace)));
            } else {
                undecided.push(write);
            }
        }
    }
    trials.try_each(undecided).await;
    let tried = trials.answers.len();
    outcomes.extend(trials.answers.into_iter().map(|(key, answer)| (key, answer.outcome)));
    excuse_missing_targets(&shapes, &mut outcomes);
    DryRuns { outcomes, tried }
}

/// The writes of each shape. No shape is empty, and its first two are the ones to try.
fn shapes<'a>(world: World<'a>, unfetched: &BTreeMap<Key, Failure>, only: Option<&str>) -> Vec<Vec<Write<'a>>> {
    let mut shapes: BTreeMap<(bool, String), Vec<Write<'a>>> = BTreeMap::new();
    for key in world.plans.winners().map(|winner| &winner.claim.target) {
        let Decision::Do(effect) = decide(world, key) else { continue };
        if effect == Effect::Disown || key.is_bookkeeping() || unfetched.contains_key(key) {
            continue;
        }
        let has_real_namespace = key.namespace().is_empty()
            || world.mirror.get(&Key::of_namespace(key.namespace())).is_some_and(|found| found.version.is_some());
        let write = Write { key, effect, namespace: namespace_of(world, key), has_real_namespace };
        shapes.entry((only == Some(key.home()), shape_of(world, &write))).or_default().push(write);
    }
    let mut shapes: Vec<_> = shapes.into_values().collect();
    for shape in &mut shapes {
        // The longest name is the likeliest to make a value too long, and the shortest shows whether that was why.
        shape.sort_by_key(|write| (!write.has_real_namespace, Reverse(write.namespace.len()), write.key));
        let real = shape.iter().filter(|write| write.has_real_namespace).count();
        let shortest = if real > 1 { real - 1 } else { shape.len() - 1 };
        if shortest > 1 {
            shape.swap(1, shortest);
        }
    }
    shapes
}

/// A digest of all that is known to bear on the answer. It may cover a Secret's values, and is never shown.
fn shape_of(world: World<'_>, write: &Write<'_>) -> String {
    let key = write.key;
    let mut parts = vec![key.path(), <&str>::from(write.effect).to_owned(), diff::of_target(world, key)];
    if let Some(claim) = world.winner(key).map(|winner| &winner.claim) {
        parts.push(claim.body.content().to_string());
        parts.push(format!("{:?} {:?} {:?}", claim.policy.mode, claim.policy.on_release, claim.body.filling));
        parts.extend(claim.body.source.iter().map(|source| source.key.path()));
    }
    if key.kind().is_secret() {
        // A Secret has no diff to tell what it is now.
        parts.extend(world.own(key).map(|(_, marks)| marks.hash.to_string()));
    } else if key.kind().is_core("configmaps") {
        parts.extend(world.mirror.get(key).map(|live| live.value()["immutable"].to_string()));
    }
    name::digest(parts.iter().map(|part| template::of(part, write.namespace)))
}

struct Trials<'a> {
    cluster: &'a Cluster,
    world: World<'a>,
    progress: Progress,
    answers: BTreeMap<Key, DryRun>,
}

impl Trials<'_> {
    async fn try_each(&mut self, writes: Vec<&Write<'_>>) {
        let total = self.answers.len() + writes.len();
        let cluster = self.cluster;
        let world = self.world;
        let tries = writes.into_iter().map(|write| async move { (write.key, try_one(cluster, world, write).await) });
        let mut answers = stream::iter(tries).buffer_unordered(MAX_IN_FLIGHT);
        loop {
            self.progress.set(format!("made {} of {total} dry runs so far", self.answers.len()));
            let Some((key, answer)) = answers.next().await else { return };
            self.answers.insert(key.clone(), answer);
        }
    }

    /// What holds for every write of the shape, with its message as a template. None if each has to be tried.
    fn common_outcome(&self, shape: &[Write<'_>]) -> Option<Outcome> {
        let first = &self.answers[shape[0].key];
        let common = reworded(&first.outcome, |text| template::of(text, shape[0].namespace));
        if first.reach == Reach::Everywhere {
            return Some(common);
        }
        let second = &self.answers[shape.get(1)?.key];
        if first.reach == Reach::Namespace || second.reach == Reach::Namespace {
            return None;
        }
        if first.outcome == second.outcome {
            return Some(first.outcome.clone());
        }
        // A refusal that quotes the namespace's name may be about that name, such as one that starts with a digit.
        if matches!(first.outcome, Outcome::Rejected(_)) {
            return None;
        }
        (reworded(&common, |text| template::fill(text, shape[1].namespace)) == second.outcome).then_some(common)
    }
}

async fn try_one(cluster: &Cluster, world: World<'_>, write: &Write<'_>) -> DryRun {
    let is_from_file = world.mirror.get(write.key).is_some_and(|live| live.version.is_none() || live.uid().is_empty());
    match call_to_write(world, write.key, write.effect) {
        Some(call) if !is_from_file => cluster.dry_run(call).await,
        _ => DryRun {
            outcome: Outcome::NotChecked("the object is known only from a file".into()),
            reach: Reach::Namespace,
        },
    }
}

fn reworded(outcome: &Outcome, reword: impl Fn(&str) -> String) -> Outcome {
    match outcome {
        Outcome::Accepted | Outcome::Recreated => outcome.clone(),
        Outcome::Immutable(message) => Outcome::Immutable(reword(message)),
        Outcome::Rejected(message) => Outcome::Rejected(reword(message)),
        Outcome::NotChecked(cause) => Outcome::NotChecked(reword(cause)),
    }
}

/// A Pod is refused until its ServiceAccount exists. That is no fault if the plan creates it.
fn excuse_missing_targets(shapes: &[Vec<Write<'_>>], outcomes: &mut BTreeMap<Key, Outcome>) {
    let creations = shapes.iter().flatten().filter(|write| write.effect == Effect::Create);
    let created: BTreeSet<(&str, &str)> = creations.map(|write| (write.key.namespace(), write.key.name())).collect();
    for (key, outcome) in outcomes {
        if let Outcome::Rejected(message) = &*outcome
            && let Some((_, name)) = message.strip_suffix("\" not found").and_then(|rest| rest.rsplit_once('"'))
            && name != key.name()
            && created.contains(&(key.namespace(), name))
        {
            *outcome = Outcome::NotChecked("it needs another target that does not exist yet".to_owned());
        }
    }
}
