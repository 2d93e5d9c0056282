//! Rules that go with their CRD, or because Rule objects are turned off, have not been deleted on purpose. Their
//! targets are held until they are back, or until the loss is approved as a batch of the deletion brake is.
//!
//! The state has the CRD that was last accepted, so a loss outlasts a restart and a new CRD.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::RuleSource;
use super::crd::FoundCrd;
use crate::engine::leadership::Role;
use crate::engine::{Engine, Step, World};
use crate::mirror::Trouble;
use crate::object::{Key, Kind, name};
use crate::protocol::{Report, RuleCrd, State};
use crate::schedule::Batch;
use crate::settings::Access;

pub const LOSS_ADVICE: &str = "The CRD of Rule objects has been deleted, or ruleObjects is turned off, \
    so the targets of every rule that has gone are held. Bring the Rules back, or approve the release of all of them, \
    which counts once the CRD's deletion has finished.";
/// A review goes through every target.
const REVIEW_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Loss {
    /// As in the state.
    accepted: Option<RuleCrd>,
    /// None if the next step reviews it.
    next_review_at: Option<Instant>,
    /// The log has said why targets are held.
    is_reported: bool,
}

impl Loss {
    pub fn of(state: &State) -> Self {
        Self { accepted: state.rule_crd.clone(), ..Self::default() }
    }

    pub fn has_record(&self) -> bool {
        self.accepted.is_some()
    }

    pub fn review_now(&mut self) {
        self.next_review_at = None;
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.next_review_at
    }

    /// Whether Rules can have gone since the accepted CRD. With no record, only a missing CRD suggests that.
    fn is_possible(&self, found: &FoundCrd) -> bool {
        match &self.accepted {
            Some(RuleCrd::InUse { uid, .. }) => !matches!(found, FoundCrd::Uid(live) if live == uid),
            Some(RuleCrd::Absent) => false,
            None => *found == FoundCrd::Absent,
        }
    }

    /// It approves this loss and no later one.
    fn digest(&self, world: World<'_>) -> String {
        let digest = match &self.accepted {
            Some(RuleCrd::InUse { uid, since }) => name::digest([uid, &since.to_string()]),
            _ => name::digest(orphans(world).filter_map(|(key, _)| Some(world.mirror.get(key)?.uid()))),
        };
        format!("batch-{digest}")
    }
}

impl Engine {
    /// A replica that waits to be the writer has not read the state, and so cannot tell a loss.
    fn judges_losses(&self) -> bool {
        self.access == Access::Read || matches!(self.role, Role::Writing(..))
    }

    /// The CRD as far as a loss goes. None while that is not known. Rule objects that are turned off have none.
    fn found_crd(&self, is_enabled: bool) -> Option<&FoundCrd> {
        let RuleSource { crd, loss, .. } = &self.rule_source;
        if is_enabled { crd.confirmed() } else { loss.has_record().then_some(&FoundCrd::Absent) }
    }

    pub(super) fn has_loss(&self, is_enabled: bool) -> bool {
        self.judges_losses() && self.found_crd(is_enabled).is_some_and(|found| self.rule_source.loss.is_possible(found))
    }

    /// Accepts the CRD that there is now, or its absence, unless that would release a target without approval.
    pub(super) fn review_loss(&mut self, step: &mut Step) {
        let loss = &mut self.rule_source.loss;
        if loss.next_review_at.is_some_and(|at| at > step.now) {
            return;
        }
        loss.next_review_at = None;
        let is_enabled = self.has_rule_objects();
        if !self.judges_losses() || (self.has_loss(is_enabled) && !self.end_loss(step)) {
            return;
        }
        let in_use = |uid: &str| Some(RuleCrd::InUse { uid: uid.to_owned(), since: self.date_at(step.now) });
        let former = &self.rule_source.loss.accepted;
        let accepted = match (self.found_crd(is_enabled), former) {
            (Some(FoundCrd::Absent), _) => is_enabled.then_some(RuleCrd::Absent),
            (Some(FoundCrd::Uid(live)), Some(RuleCrd::InUse { uid, .. })) if live == uid => former.clone(),
            (Some(FoundCrd::Uid(live)), _) => in_use(live),
            // Rules get their targets whether or not the CRD can be read.
            (None, None | Some(RuleCrd::Absent)) if self.rule_source.failure().is_some() => in_use(""),
            (None, _) => return,
        };
        if accepted == *former && !self.rule_source.loss.is_reported {
            return;
        }
        if let Role::Writing(_, writer) = &mut self.role {
            writer.set_rule_crd(accepted.clone());
            writer.brake_mut().set_lost(Vec::new());
        }
        self.rule_source.loss = Loss { accepted, ..Loss::default() };
    }

    /// Returns whether the loss is approved or holds nothing. If not, it says what is held.
    fn end_loss(&mut self, step: &mut Step) -> bool {
        if !self.reader.all_ended() {
            return false;
        }
        let world = World { setup: &self.setup, mirror: &self.mirror, plans: &self.plans, readiness: &self.readiness };
        let digest = self.rule_source.loss.digest(world);
        let is_approved = self.setup.settings.cluster.approved_deletes.contains(&digest);
        let is_being_deleted =
            self.rule_source.crd.confirmed() == Some(&FoundCrd::Absent) && self.mirror.count(Kind::rule()) > 0;
        let has_no_orphan = || orphans(world).next().is_none() && !self.awaits_former_entities();
        let ends = !is_being_deleted && (is_approved || (has_no_orphan() && self.knows_all_targets(step)));
        let loss = &mut self.rule_source.loss;
        loss.next_review_at = Some(step.now + REVIEW_INTERVAL);
        let Role::Writing(_, writer) = &mut self.role else { return ends };
        if !ends {
            let batches = batches_of(world, writer.state(), &digest);
            if !batches.is_empty() && !std::mem::replace(&mut loss.is_reported, true) {
                step.out.reports.push(Report::Problem(LOSS_ADVICE.to_owned()));
            }
            writer.brake_mut().set_lost(batches);
        } else if is_approved {
            let with_uid = |(key, _): (&Key, &str)| Some((key.clone(), world.mirror.get(key)?.uid().into()));
            writer.brake_mut().approve_lost(&digest, orphans(world).filter_map(with_uid));
        }
        ends
    }

    /// Whether every kind that may have targets is listed, with none hidden by an event. It asks about any that may be.
    fn knows_all_targets(&self, step: &mut Step) -> bool {
        let mut knows_all = true;
        for kind in self.written.targets.iter().chain(&self.written.hosts) {
            let doubted: Option<Vec<Key>> = self.mirror.doubts(kind, None).map(|keys| keys.cloned().collect());
            let is_listed = self.mirror.is_sound(kind) || self.mirror.trouble(kind) == Some(&Trouble::Dormant);
            knows_all &= is_listed && doubted.as_ref().is_some_and(Vec::is_empty);
            if is_listed {
                step.out.hints.extend(doubted.unwrap_or_default());
            }
        }
        knows_all
    }

    /// For a command: what a writer with this state holds on account of a loss.
    pub fn lost_batches(&self, state: &State) -> Vec<Batch> {
        if !self.has_loss(self.has_rule_objects()) {
            return Vec::new();
        }
        batches_of(self.world(), state, &self.rule_source.loss.digest(self.world()))
    }
}

/// The targets whose marks name a planner that no source has, and the entities of one, each with that name.
fn orphans(world: World<'_>) -> impl Iterator<Item = (&Key, &str)> {
    let names: BTreeSet<&str> = world.setup.registry.names().collect();
    let of_targets = world.mirror.own_keys(None).map(move |key| (key, world.recorded(key)));
    let entities = world.plans.entities.winners();
    let of_entities = entities.map(|winner| (&winner.claim.target, std::slice::from_ref(&winner.claimant)));
    of_targets.chain(of_entities).filter_map(move |(key, claimants)| {
        let gone = claimants.iter().find(|claimant| !names.contains(claimant.planner.as_str()))?;
        Some((key, gone.planner.as_str()))
    })
}

fn batches_of(world: World<'_>, state: &State, digest: &str) -> Vec<Batch> {
    let mut by_planner: BTreeMap<&str, Vec<&Key>> = BTreeMap::new();
    for (key, planner) in orphans(world) {
        by_planner.entry(state.trusted_name(planner)).or_default().push(key);
    }
    let batch = |(planner, keys): (&str, Vec<&Key>)| Batch {
        planner: planner.into(),
        digest: digest.to_owned(),
        targets: keys.len(),
        namespaces: keys.iter().map(|key| key.home()).collect::<BTreeSet<_>>().len(),
    };
    by_planner.into_iter().map(batch).collect()
}
