//! Counts the subjects and targets of every Rule object, and finds what keeps each from being ready.

use std::collections::{BTreeMap, BTreeSet};

use crate::engine::writer::{Standing, Writer};
use crate::engine::{Engine, World};
use crate::object::{Claimant, Key, Kind};
use crate::planners::Definition;
use crate::protocol::{Class, Reason};

/// How many failures a status names.
pub const MAX_FAILURES: usize = 5;

/// What a verdict is about. Those that explain the others come first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum About<'a> {
    Kind(&'a Kind),
    /// The subject at which a rollout has stopped.
    Rollout(&'a Claimant),
    Subject(&'a Claimant),
    Target(&'a Claimant, &'a Key, Reason),
}

#[derive(Default)]
pub struct Tally<'a> {
    pub subjects: usize,
    pub targets: usize,
    pub attention: usize,
    /// The first of the verdicts that need attention.
    pub failures: BTreeSet<About<'a>>,
    /// The first verdict that needs none, and by which something is not as claimed.
    pub waiting: Option<About<'a>>,
    /// A write is on its way.
    pub is_pending: bool,
    /// A listing, a plan or an answer that is on its way may change any of this.
    pub is_unknown: bool,
}

impl<'a> Tally<'a> {
    fn add_failure(&mut self, about: About<'a>) {
        self.attention += 1;
        self.failures.insert(about);
        if self.failures.len() > MAX_FAILURES {
            self.failures.pop_last();
        }
    }

    fn add_waiting(&mut self, about: About<'a>) {
        self.waiting = self.waiting.take().into_iter().chain([about]).min();
    }

    /// Nothing in it is about to change by itself.
    pub fn is_steady(&self) -> bool {
        !self.is_pending && !self.is_unknown && self.waiting.is_none()
    }
}

/// By the name of each Rule that is in the registry.
pub type Tallies<'a> = BTreeMap<&'a str, Tally<'a>>;

/// The kinds whose objects bear on a definition's plans and targets.
pub fn kinds_of(definition: &Definition) -> BTreeSet<Kind> {
    let mut kinds = BTreeSet::new();
    for planner in definition.planners.iter().flatten() {
        kinds.extend(planner.subjects().iter().chain([Kind::namespace()]).cloned());
        kinds.extend(planner.uses().into_iter().map(|spec| spec.kind));
    }
    kinds
}

impl Engine {
    /// Returns the tallies, and how many subjects and targets it took to make them.
    pub(super) fn survey_rules<'a>(&'a self, writer: &'a Writer) -> (Tallies<'a>, usize) {
        let world = self.world();
        let definitions = self.setup.registry.definitions().iter().filter(|definition| definition.is_rule_object);
        let mut tallies: Tallies<'a> =
            definitions.map(|definition| (definition.name.as_str(), self.tally_of_kinds(definition))).collect();
        if tallies.is_empty() {
            return (tallies, 0);
        }
        let mut surveyed = 0;
        for (claimant, reason) in self.plans.subjects() {
            surveyed += 1;
            if let Some(tally) = tallies.get_mut(claimant.planner.as_str()) {
                add_subject(claimant, reason, tally);
            }
        }
        for key in self.plans.all_targets().filter(|key| !key.is_bookkeeping()) {
            surveyed += 1;
            for claimant in one_for_each_planner(self.plans.claims_on(key).iter().map(|ranked| &ranked.claimant)) {
                if let Some(tally) = tallies.get_mut(claimant.planner.as_str()) {
                    tally.targets += 1;
                }
            }
        }
        for key in writer.unsettled() {
            let claiming = self.plans.claims_on(key).iter().map(|ranked| &ranked.claimant);
            for claimant in one_for_each_planner(claiming.chain(world.recorded(key))) {
                if let Some(tally) = tallies.get_mut(claimant.planner.as_str()) {
                    surveyed += 1;
                    add_unsettled(world, writer, claimant, key, tally);
                }
            }
        }
        (tallies, surveyed)
    }

    /// Begins a tally with what the listings say.
    fn tally_of_kinds<'a>(&'a self, definition: &Definition) -> Tally<'a> {
        let kinds = kinds_of(definition);
        let mut tally = Tally::default();
        for (kind, failure) in self.reader.failures().filter(|(kind, _)| kinds.contains(kind)) {
            let has_subjects = definition.planners.iter().flatten().any(|planner| planner.subjects().contains(kind));
            match failure.class {
                // Its targets say so themselves, and a lookup finds nothing.
                Class::KindMissing if !has_subjects => {}
                Class::KindMissing | Class::Forbidden(_) | Class::Rejected => tally.add_failure(About::Kind(kind)),
                _ => tally.add_waiting(About::Kind(kind)),
            }
        }
        tally.is_unknown = !kinds.iter().all(|kind| self.reader.has_ended(kind))
            || !self.unreviewed.is_empty()
            || self.plans.unplanned.planners().any(|waiting| waiting == definition.name);
        tally
    }
}

fn one_for_each_planner<'a>(claimants: impl Iterator<Item = &'a Claimant>) -> Vec<&'a Claimant> {
    let mut firsts: Vec<&Claimant> = Vec::new();
    for claimant in claimants {
        if firsts.iter().all(|first| first.planner != claimant.planner) {
            firsts.push(claimant);
        }
    }
    firsts
}

fn add_subject<'a>(claimant: &'a Claimant, reason: Reason, tally: &mut Tally<'a>) {
    tally.subjects += usize::from(!reason.passes_over());
    match reason {
        Reason::RolloutFailed => tally.add_failure(About::Rollout(claimant)),
        _ if reason.needs_attention() => tally.add_failure(About::Subject(claimant)),
        Reason::Held | Reason::Waiting => tally.add_waiting(About::Subject(claimant)),
        _ => {}
    }
}

/// Adds a target that has a job or a verdict, and that the claimant claims or has claimed.
fn add_unsettled<'a>(world: World<'a>, writer: &Writer, claimant: &'a Claimant, key: &'a Key, tally: &mut Tally<'a>) {
    let is_claimed = world.plans.is_claiming(claimant, key);
    if !is_claimed && world.mirror.is_doubted(key) {
        tally.is_unknown = true;
        return;
    }
    let verdict = writer.verdict(key);
    let standing = match verdict {
        Some(verdict) if key.is_bookkeeping() && verdict.reason.needs_attention() => Standing::Unmet(verdict.clone()),
        // Deciding is costly, and would add nothing.
        None if tally.is_pending => Standing::Pending,
        _ => writer.standing_of_target(world, claimant, key),
    };
    match standing {
        Standing::Done => return,
        Standing::Unknown => tally.is_unknown = true,
        Standing::Pending => tally.is_pending = true,
        Standing::Unmet(verdict) => match verdict.reason {
            // Its subject has that verdict too.
            Reason::Overruled => {}
            reason if reason.needs_attention() => tally.add_failure(About::Target(claimant, key, reason)),
            // These will never be written again.
            Reason::Protected | Reason::NamespaceGone | Reason::Terminating if !is_claimed => return,
            Reason::NamespaceGone if claimant.subject.home() == key.home() => {}
            reason => tally.add_waiting(About::Target(claimant, key, reason)),
        },
    }
    tally.targets += usize::from(!is_claimed && !key.is_bookkeeping());
}
