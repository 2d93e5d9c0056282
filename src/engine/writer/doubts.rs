//! What a decision rests on that the API server has not confirmed. Nothing is written while there is such a doubt.

use std::collections::BTreeSet;

use super::job::Job;
use super::standing::targets_behind;
use super::targets::Targets;
use crate::engine::{Decision, Effect, World};
use crate::mirror::Stamp;
use crate::object::marks::MAX_CLAIMANTS;
use crate::object::{Claimant, Key, Kind, Scope, Selector};
use crate::tracking::{Read, SearchScope};

/// With more of a condition's targets in doubt, they are fetched side by side. Each answer to a job's own GET has it
/// go through all of them again.
const MAX_FETCHED_IN_TURN: usize = 8;

pub enum Doubt {
    Fetch(Key),
    FetchAll(BTreeSet<Key>),
    /// What is unconfirmed cannot be fetched one by one.
    Relist(Kind),
}

/// The first doubt about the plans that the decision rests on, or else about the target. `others` are the claimants
/// that count beside the target's present and recorded ones.
pub fn first_doubt(
    world: World<'_>,
    key: &Key,
    job: &Job,
    others: &[Claimant],
    decision: Decision,
    deletes: bool,
) -> Option<Doubt> {
    let finder = DoubtFinder {
        world,
        target: key,
        fetched: job.phase.attempt().map_or(&[], |attempt| &attempt.fetched),
        deletes,
        delete_decided_at: job.to_confirm.delete_decided_at,
    };
    let carries_out_plans = matches!(decision, Decision::Do(_));
    if (carries_out_plans || job.to_confirm.has_plans() || has_doubted_record(world, key))
        && let Some(doubt) = finder.about_plans(others)
    {
        return Some(doubt);
    }
    if decision == Decision::Do(Effect::Update) && world.needs_comparison(key) {
        return Some(Doubt::Fetch(key.clone()));
    }
    let is_plain_create = decision == Decision::Do(Effect::Create) && job.expects_free_name && !job.to_confirm.target;
    if is_plain_create && is_absent_from_listing(world, key) {
        return None;
    }
    finder.about_object(key.host(), job.to_confirm.target)
}

/// Whether the target would be recorded as made once, on the word of an event about its subject.
pub fn has_doubted_record(world: World<'_>, key: &Key) -> bool {
    world.found_made_once(key).is_some_and(|made| world.mirror.is_doubted(&made.claimant.subject))
}

/// Whether a listing has shown that there is no such object of ours, and no event has said otherwise since.
fn is_absent_from_listing(world: World<'_>, key: &Key) -> bool {
    let mirror = world.mirror;
    mirror.is_sound(key.kind()) && mirror.doubts(key.kind(), None).is_some() && !mirror.is_doubted(key)
}

/// What a condition says also rests on its targets, on their namespaces, and on whoever else claims them or did.
pub fn doubt_behind_condition(world: World<'_>, key: &Key, targets: &Targets, decision: Decision) -> Option<Doubt> {
    if key.condition().is_none() || !matches!(decision, Decision::Do(_)) {
        return None;
    }
    let mut doubted = BTreeSet::new();
    // The marks have no room for these, so `first_doubt` has not looked at them.
    let mut rivals: BTreeSet<&Claimant> = world.all_claimants(key).skip(MAX_CLAIMANTS).collect();
    for (claimant, target) in targets_behind(world, key) {
        let objects = [target.host().clone(), Key::of_namespace(target.home())];
        doubted.extend(objects.into_iter().filter(|object| world.mirror.is_doubted(object)));
        let former = targets.job(target).into_iter().flat_map(|job| &job.former_claimants);
        rivals.extend(
            world.claimants(target).chain(world.recorded(target)).chain(former).filter(|other| *other != claimant),
        );
    }
    if doubted.len() > MAX_FETCHED_IN_TURN {
        return Some(Doubt::FetchAll(doubted));
    }
    let fetched = targets.job(key)?.phase.attempt().map_or(&[][..], |attempt| &attempt.fetched);
    let finder = DoubtFinder { world, target: key, fetched, deletes: false, delete_decided_at: None };
    let mut rivals = rivals.into_iter().filter(|rival| world.setup.registry.planner_of(rival).is_some());
    doubted.pop_first().map(Doubt::Fetch).or_else(|| rivals.find_map(|rival| finder.about_claimant(rival)))
}

struct DoubtFinder<'a> {
    world: World<'a>,
    target: &'a Key,
    /// The keys that this attempt has fetched.
    fetched: &'a [Key],
    /// A lost event leaves no doubt behind, so before a deletion the mirror's word is not enough.
    deletes: bool,
    delete_decided_at: Option<Stamp>,
}

impl DoubtFinder<'_> {
    fn about_plans(&self, others: &[Claimant]) -> Option<Doubt> {
        let world = self.world;
        let successors = Successors::of(world, self.target);
        let current_and_recorded = world.claimants(self.target).chain(world.recorded(self.target));
        current_and_recorded
            .chain(others)
            .chain(&successors.claimants)
            .filter(|claimant| world.setup.registry.planner_of(claimant).is_some())
            .find_map(|claimant| self.about_claimant(claimant))
            .or_else(|| successors.searches.iter().find_map(|read| self.about_read(read)))
    }

    /// Looks at the subject, at what its plan read, at the namespace whose consent it needs, and before a deletion at
    /// its Rule object.
    fn about_claimant(&self, claimant: &Claimant) -> Option<Doubt> {
        if self.deletes
            && self.world.setup.registry.is_rule_object(&claimant.planner)
            && let Some(doubt) = self.about_object(&Key::of_rule(&claimant.planner), true)
        {
            return Some(doubt);
        }
        if let Some(doubt) = self.about_object(&claimant.subject, self.deletes) {
            return Some(doubt);
        }
        let reads = self.world.plans.reads_of(claimant);
        if let Some(doubt) = reads.iter().find_map(|read| self.about_read(read)) {
            return Some(doubt);
        }
        let home = self.target.home();
        if home.is_empty() || home == claimant.subject.home() {
            return None;
        }
        self.about_object(&Key::of_namespace(home), self.deletes)
    }

    fn about_read(&self, read: &Read) -> Option<Doubt> {
        match read {
            Read::Object(key) => self.about_object(key, self.deletes),
            Read::Select(place, _) => self.about_search(place),
            // Its digest vouches for it.
            Read::Archive(_) => None,
            Read::Unmirrored(_) => None,
        }
    }

    fn about_search(&self, place: &SearchScope) -> Option<Doubt> {
        let mirror = self.world.mirror;
        if self.delete_decided_at.is_some_and(|decided| !mirror.is_listed_since(&place.kind, decided)) {
            return Some(Doubt::Relist(place.kind.clone()));
        }
        match mirror.doubts(&place.kind, place.namespace.as_deref()) {
            Some(mut doubted) => doubted.next().cloned().map(Doubt::Fetch),
            None => Some(Doubt::Relist(place.kind.clone())),
        }
    }

    /// With `must_fetch`, the attempt has to fetch the object even if the mirror vouches for it.
    fn about_object(&self, key: &Key, must_fetch: bool) -> Option<Doubt> {
        let mirror = self.world.mirror;
        let is_mirrored = mirror.spec(key.kind()).is_some();
        let needs_first_fetch = (must_fetch || !mirror.vouches_for(key)) && !self.fetched.contains(key);
        if is_mirrored && (mirror.is_doubted(key) || needs_first_fetch) {
            return Some(Doubt::Fetch(key.clone()));
        }
        None
    }
}

/// What could hold a target in the place of a recorded claimant whose planner has left the config.
/// That nothing does has to be confirmed too.
#[derive(Default)]
struct Successors {
    /// Every planner of the same subject.
    claimants: Vec<Claimant>,
    /// The kinds that a rule of the same name reads, since it could hold the target for any of its subjects.
    searches: Vec<Read>,
}

impl Successors {
    fn of(world: World<'_>, target: &Key) -> Self {
        let registry = &world.setup.registry;
        let search = |kind| Read::Select(SearchScope { kind, namespace: None }, Selector::default());
        let mut successors = Self::default();
        for gone in world.recorded(target).iter().filter(|claimant| registry.planner_of(claimant).is_none()) {
            for planner in registry.planners_for(gone.subject.kind()) {
                let claimant = Claimant { subject: gone.subject.clone(), planner: planner.name().into() };
                successors.claimants.push(claimant);
            }
            if let Some(rule) = world.namesake(gone) {
                let read_whole = rule.uses().into_iter().filter(|spec| spec.scope == Scope::Everything);
                successors.searches.extend(read_whole.map(|spec| search(spec.kind)));
                successors.searches.push(search(Kind::namespace().clone()));
            }
        }
        successors
    }
}
