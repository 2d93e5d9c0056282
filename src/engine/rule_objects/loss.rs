//! Rules that go with their CRD, or because Rule objects are turned off, have not been deleted on purpose. Their
//! targets are held until they are back, or until the loss is approved as a batch of the deletion brake is.
//!
//! The state has the uid of the CRD that was last accepted, so a loss outlasts a restart and a new CRD.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::crd::NO_CRD;
use crate::engine::leadership::Role;
use crate::engine::{Engine, Step, World};
use crate::mirror::Trouble;
use crate::object::{Key, Kind, name};
use crate::protocol::{Report, State};
use crate::schedule::Batch;

/// A review goes through every target.
const REVIEW_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Loss {
    /// As in the state.
    accepted: Option<String>,
    /// While there is a loss: when it is reviewed next. None is at once.
    review_at: Option<Instant>,
    is_reported: bool,
}

impl Loss {
    pub fn inherit(&mut self, state: &State) {
        *self = Self { accepted: state.rule_crd.clone().or(self.accepted.take()), ..Self::default() };
    }

    pub fn has_record(&self) -> bool {
        self.accepted.is_some()
    }

    pub fn has_accepted(&self, uid: &str) -> bool {
        self.accepted.as_deref() == Some(uid)
    }

    pub fn review_now(&mut self) {
        self.review_at = None;
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.review_at
    }

    /// Whether Rules can have gone since the accepted CRD. With no record, only a missing CRD suggests that.
    fn is_possible(&self, found: &str) -> bool {
        self.accepted.as_deref().map_or(found == NO_CRD, |accepted| accepted != NO_CRD)
    }

    /// It names the lost CRD, so it approves this loss and no later one.
    fn digest(&self) -> String {
        format!("batch-{}", name::digest(["Rule objects", self.accepted.as_deref().unwrap_or_default()]))
    }
}

impl Engine {
    /// Accepts the CRD that there is now, or its absence, unless that would release a target without approval.
    pub(super) fn review_loss(&mut self, step: &mut Step) {
        let is_enabled = self.has_rule_objects();
        let source = &mut self.rule_source;
        if source.loss.review_at.is_some_and(|at| at > step.now) {
            return;
        }
        source.loss.review_at = None;
        let found = if is_enabled { source.crd.confirmed() } else { source.loss.has_record().then_some(NO_CRD) };
        let found = found.filter(|found| !is_enabled || !source.loss.has_accepted(found)).map(str::to_owned);
        if let Some(found) = found {
            if !source.loss.is_possible(&found) || self.end_loss(&found, step) {
                self.rule_source.loss = Loss { accepted: is_enabled.then_some(found), ..Loss::default() };
            }
        } else if source.loss.is_reported && source.crd.confirmed().is_some() {
            // Rule objects have been turned on again.
            source.loss.is_reported = false;
        }
        if let Role::Writing(_, writer) = &mut self.role {
            writer.set_rule_crd(self.rule_source.loss.accepted.as_deref());
            if !self.rule_source.loss.is_reported {
                writer.brake().set_lost(Vec::new());
            }
        }
    }

    /// Returns whether the loss is approved or holds nothing. If not, it says what is held.
    fn end_loss(&mut self, found: &str, step: &mut Step) -> bool {
        if !self.reader.all_ended() {
            return false;
        }
        let world = World { setup: &self.setup, mirror: &self.mirror, plans: &self.plans, readiness: &self.readiness };
        let digest = self.rule_source.loss.digest();
        let is_approved = self.setup.settings.cluster.approved_deletes.contains(&digest);
        let holds_nothing = || orphans(world).next().is_none() && self.knows_all_targets();
        let is_being_deleted = self.has_rule_objects() && found == NO_CRD && self.mirror.count(Kind::rule()) > 0;
        let ends = !is_being_deleted && (is_approved || holds_nothing());
        let loss = &mut self.rule_source.loss;
        loss.review_at = Some(step.now + REVIEW_INTERVAL);
        let Role::Writing(_, writer) = &mut self.role else { return ends };
        if !ends {
            let batches = batches_of(world, writer.state(), &digest);
            if !batches.is_empty() && !std::mem::replace(&mut loss.is_reported, true) {
                step.out.reports.push(Report::Problem(LOSS_ADVICE.to_owned()));
            }
            writer.brake().set_lost(batches);
        } else if is_approved {
            let with_uid = |(key, _): (&Key, &str)| Some((key.clone(), world.mirror.get(key)?.uid().into()));
            writer.brake().approve_lost(&digest, orphans(world).filter_map(with_uid));
        }
        ends
    }

    /// Whether every kind that may have targets is listed, other than those that each team grants.
    fn knows_all_targets(&self) -> bool {
        self.written.targets.iter().chain(&self.written.hosts).all(|kind| {
            self.mirror.is_sound(kind)
                || self.mirror.trouble(kind) == Some(&Trouble::Dormant)
                || self.setup.kinds.get(kind).is_some_and(|spec| spec.delegated)
        })
    }

    /// For a command: what a writer with this state holds on account of a loss, and what to do about it.
    pub fn lost_batches(&self, state: &State) -> (Vec<Batch>, &'static str) {
        let loss = &self.rule_source.loss;
        let is_open = loss.review_at.is_some();
        (if is_open { batches_of(self.world(), state, &loss.digest()) } else { Vec::new() }, LOSS_ADVICE)
    }
}

const LOSS_ADVICE: &str = "The CRD of Rule objects has been deleted, or ruleObjects is turned off, \
    so the targets of every rule that has gone are held. Bring the Rules back, or approve the release of all of them.";

/// The targets whose marks name a planner that no source has, each with that name.
fn orphans(world: World<'_>) -> impl Iterator<Item = (&Key, &str)> {
    let names: BTreeSet<&str> = world.setup.registry.names().collect();
    world.mirror.own_keys(None).filter_map(move |key| {
        let gone = world.recorded(key).iter().find(|claimant| !names.contains(claimant.planner.as_str()))?;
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
