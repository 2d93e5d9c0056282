//! The planner of a rollout under way. It plans each subject by both definitions, gives it the one that is its turn,
//! and notes how the two differ.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use super::{Place, Reach, Rollout, Staging};
use crate::object::{Claimant, Key, Kind, KindSpec, Object};
use crate::planners::{Definition, Grant, Hold, Plan, Planner, TargetState};
use crate::protocol::{Reason, RolloutFailure, RolloutProgress, Verdict};
use crate::tracking::{Unknown, View};

/// What the planners of one staged definition share.
struct Stage {
    /// Of the rule or the section.
    section: String,
    rollout: Arc<Rollout>,
    revision: String,
    reach: Reach,
    superseded: Reach,
    has_completed: bool,
    failure: Option<RolloutFailure>,
}

struct StagedPlanner {
    name: String,
    stage: Arc<Stage>,
    subjects: Vec<Kind>,
    new: Option<Arc<dyn Planner>>,
    completed: Option<Arc<dyn Planner>>,
}

/// The definition that stands in for `new` while the rollout is at this point.
pub fn stage(new: &Definition, completed: Option<&Definition>, progress: &RolloutProgress) -> Definition {
    let (Some(rollout), Ok(new_planners)) = (&new.rollout, &new.planners) else { return new.clone() };
    let stage = Arc::new(Stage {
        section: new.section.clone(),
        rollout: rollout.clone(),
        revision: progress.revision.clone(),
        reach: Reach::new(progress.reached.clone()),
        superseded: Reach::new(progress.superseded.clone()),
        has_completed: completed.is_some(),
        failure: progress.failure.clone(),
    });
    // A rule stays one planner whatever its kinds. A section has one for each kind.
    let slot = |planner: &Arc<dyn Planner>| planner.subjects().first().filter(|_| new.is_built_in()).cloned();
    let mut pairs: BTreeMap<Option<Kind>, [Option<Arc<dyn Planner>>; 2]> = BTreeMap::new();
    for planner in new_planners {
        pairs.entry(slot(planner)).or_default()[0] = Some(planner.clone());
    }
    for planner in completed.iter().flat_map(|completed| &completed.planners).flatten() {
        pairs.entry(slot(planner)).or_default()[1] = Some(planner.clone());
    }
    let planners = pairs.into_values().map(|pair| {
        let subjects: BTreeSet<Kind> = pair.iter().flatten().flat_map(|planner| planner.subjects()).cloned().collect();
        let [new_planner, completed] = pair;
        let (name, subjects) = (new.name.clone(), subjects.into_iter().collect());
        Arc::new(StagedPlanner { name, stage: stage.clone(), subjects, new: new_planner, completed })
            as Arc<dyn Planner>
    });
    let completed_text = completed.map(|completed| &completed.text);
    // The staged plans say which targets are healthy, and `new.text` lacks what only `healthy` reads.
    let health_constants = rollout.healthy.as_ref().map(|healthy| healthy.constants_used());
    let RolloutProgress { reached, superseded, failure, .. } = progress;
    Definition {
        text: format!("{:?}", (&new.text, completed_text, health_constants, reached, superseded, failure)),
        keeps_all: new.keeps_all || completed.is_some_and(|completed| completed.keeps_all),
        planners: Ok(planners.collect()),
        ..new.clone()
    }
}

fn plan_by(planner: Option<&dyn Planner>, subject: &Object, view: &mut View<'_>) -> Plan {
    match planner.filter(|planner| planner.subjects().contains(subject.key.kind())) {
        Some(planner) => planner.plan(subject, view),
        None => Plan::nothing(Reason::NotApplicable, "This revision has no subjects of that kind."),
    }
}

fn is_concerned(plan: &Plan) -> bool {
    !plan.claims.is_empty() || !plan.verdict.reason.passes_over()
}

impl StagedPlanner {
    fn both(&self) -> impl Iterator<Item = &dyn Planner> {
        self.new.as_deref().into_iter().chain(self.completed.as_deref())
    }

    fn try_plan(&self, subject: &Object, view: &mut View<'_>) -> Result<Plan, Unknown> {
        let Stage { rollout, reach, superseded, has_completed, .. } = &*self.stage;
        let home = subject.key.home();
        let needs_namespace = (reach.needs_namespace() || superseded.needs_namespace()) && !home.is_empty();
        let namespace = if needs_namespace { view.get(&Key::of_namespace(home))? } else { None };
        let place = Place { position: rollout.position_of(&subject.key), namespace };
        let is_reached = reach.contains(&place);

        let new = plan_by(self.new.as_deref(), subject, view);
        let mut completed = has_completed.then(|| plan_by(self.completed.as_deref(), subject, view));
        if let Some(completed) = &mut completed {
            // Consent that the new revision withdraws is withdrawn from every subject at once.
            completed.claims.retain(|claim| !self.lacks_consent(&subject.key, &claim.target, view));
        }
        let staging = [&new].into_iter().chain(&completed).any(is_concerned).then(|| {
            let mut staging = Staging::new(place.position, &new, completed.as_ref());
            if is_reached && !staging.changed.is_empty() {
                staging.unhealthy = self.why_unhealthy(subject, &new, view);
            }
            Box::new(staging)
        });
        let completed = completed.filter(|_| !superseded.contains(&place));
        let mut plan = if is_reached { new } else { self.plan_until_reached(new, completed) };
        if let Some(verdict) = self.verdict_on_failure(&subject.key) {
            plan.verdict = verdict;
        }
        Ok(Plan { staging, ..plan })
    }

    fn plan_until_reached(&self, new: Plan, completed: Option<Plan>) -> Plan {
        let Stage { section, revision, .. } = &*self.stage;
        let staged = |meanwhile: &str| {
            Verdict::new(
                Reason::Staged,
                format!("The rollout of {revision} of {section} has not reached it. {meanwhile}"),
            )
        };
        match completed {
            Some(plan) if plan.verdict.reason == Reason::Selected || (!is_concerned(&plan) && is_concerned(&new)) => {
                Plan { verdict: staged("It is kept as the last completed revision says."), ..plan }
            }
            Some(plan) => plan,
            None if new.verdict.reason == Reason::Terminating => new,
            None => {
                let verdict = if is_concerned(&new) { staged("It keeps what it has.") } else { new.verdict };
                Plan::holding(verdict.reason, verdict.message)
            }
        }
    }

    fn why_unhealthy(&self, subject: &Object, plan: &Plan, view: &mut View<'_>) -> Option<String> {
        let healthy = self.stage.rollout.healthy.as_ref()?;
        let held = if let Hold::Targets(keys) = &plan.hold { &keys[..] } else { &[] };
        plan.claims.iter().map(|claim| &claim.target).chain(held).find_map(|key| {
            let target = view.get(key.host()).ok()??;
            let is_ours = key.is_patch() || (target.marks().is_some() && !target.unmanaged);
            if is_ours { healthy.why_not(subject, &target, view) } else { None }
        })
    }

    fn verdict_on_failure(&self, subject: &Key) -> Option<Verdict> {
        let Stage { section, revision, failure, .. } = &*self.stage;
        let failure = failure.as_ref()?;
        let claimant = Claimant { subject: subject.clone(), planner: self.name.as_str().into() };
        (claimant.to_string() == failure.claimant).then(|| {
            let message = format!(
                "The rollout of {revision} of {section} has stopped here, until this is put right or the config is \
                 changed. {}",
                failure.message
            );
            Verdict::new(Reason::RolloutFailed, message)
        })
    }
}

impl Planner for StagedPlanner {
    fn name(&self) -> &str {
        &self.name
    }

    fn subjects(&self) -> &[Kind] {
        &self.subjects
    }

    fn uses(&self) -> Vec<KindSpec> {
        self.both().flat_map(Planner::uses).collect()
    }

    fn keeps(&self, kind: &Kind) -> bool {
        self.both().any(|planner| planner.keeps(kind))
    }

    fn keeps_patches(&self) -> bool {
        self.both().any(Planner::keeps_patches)
    }

    fn has_once(&self) -> bool {
        self.both().any(Planner::has_once)
    }

    fn has_entities(&self) -> bool {
        self.both().any(Planner::has_entities)
    }

    fn own_condition(&self) -> Option<&'static str> {
        self.both().find_map(Planner::own_condition)
    }

    fn fill_status(&self, status: &mut Value, state_of: &dyn Fn(&Key) -> TargetState) {
        if let Some(planner) = self.both().next() {
            planner.fill_status(status, state_of);
        }
    }

    fn grants(&self) -> Vec<Grant> {
        self.both().flat_map(Planner::grants).collect()
    }

    fn lacks_consent(&self, subject: &Key, target: &Key, view: &mut View<'_>) -> bool {
        self.both().next().is_some_and(|planner| planner.lacks_consent(subject, target, view))
    }

    fn plan(&self, subject: &Object, view: &mut View<'_>) -> Plan {
        self.try_plan(subject, view).unwrap_or_else(Plan::from)
    }
}
