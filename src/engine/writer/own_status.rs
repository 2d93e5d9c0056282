//! A planner's own condition, such as a Stack's `Ready`, and the fields of the status that go with it.
//!
//! The config does not ask for it, so the CRD and the RBAC of an earlier release need not allow it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use crate::engine::{Step, World};
use crate::object::{Key, Kind};
use crate::planners::{Claim, Planner};
use crate::protocol::{Class, Failure, Report};
use crate::tracking::Read;

/// How long the status of a kind is left alone after it was not allowed.
const PAUSE: Duration = Duration::from_mins(1);

/// The kinds whose status could not be written, each with when that is tried again, unless it is being tried.
#[derive(Default)]
pub struct UnwritableKinds(BTreeMap<Kind, Option<Instant>>);

impl UnwritableKinds {
    /// Returns whether the failure is one to go on without the status for. The first of a kind gets a warning.
    pub fn take_failure(&mut self, world: World<'_>, key: &Key, failure: &Failure, step: &mut Step) -> bool {
        let is_not_allowed = matches!(failure.class, Class::Forbidden(_)) || failure.invalid_fields == ["status"];
        if !is_not_allowed || owner_of(world, key).is_none() {
            return false;
        }
        let kind = key.kind();
        if self.0.insert(kind.clone(), Some(step.now + PAUSE)).is_none() {
            step.out.reports.push(Report::Warning(format!(
                "No status is written for {kind} until its CRD and the RBAC are those of this release: {failure}"
            )));
        }
        true
    }

    pub fn is_left_alone(&self, world: World<'_>, key: &Key) -> bool {
        self.0.get(key.kind()).is_some_and(Option::is_some) && owner_of(world, key).is_some()
    }

    pub fn review_due(&mut self, world: World<'_>, step: &mut Step) {
        for (kind, retry_at) in &mut self.0 {
            if retry_at.take_if(|at| *at <= step.now).is_some() {
                let conditions =
                    world.plans.all_targets().filter(|key| key.kind() == kind && key.condition().is_some());
                step.out.reviews.extend(conditions.cloned());
            }
        }
    }
}

/// The claim on a condition that is its planner's own, and that planner.
pub fn owner_of<'a>(world: World<'a>, key: &Key) -> Option<(&'a Claim, &'a dyn Planner)> {
    let ty = key.condition()?;
    world.plans.claims_on(key).iter().find_map(|ranked| {
        let planner = world.setup.registry.planner_of(&ranked.claimant)?;
        (planner.own_condition() == Some(ty)).then_some((&ranked.claim, planner))
    })
}

/// Every start downloads the archives again, which is nothing that a condition has to tell of.
pub fn awaits_download(world: World<'_>, key: &Key) -> bool {
    let mut reads = world.claimants(key).flat_map(|claimant| world.plans.reads_of(claimant));
    reads.any(|read| matches!(read, Read::Archive(download) if world.mirror.archives.get(download).is_none()))
}
