//! Rules and sections. Their names, revisions and waves are open to every viewer, like the settings. What is counted is
//! the viewer's to see, and a definition takes a permission of its own.

use std::collections::BTreeMap;

use async_graphql::{Enum, SimpleObject};

use super::effects::{self, VisibleTarget};
use super::verdicts::{self, BriefVerdict, VerdictFilter, VerdictReport};
use crate::engine::{RolloutReport, RolloutStep, Stage};
use crate::object::Kind;
use crate::protocol::Reason;
use crate::query::Fault;
use crate::query::access::{Verb, ViewerAccess, Visible};
use crate::syntax::yaml;

const MAX_FAILURES: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum RolloutState {
    Starting,
    Writing,
    Soaking,
    AwaitingApproval,
    Paused,
    Failed,
    Complete,
}

#[derive(SimpleObject)]
#[graphql(name = "Rollout")]
pub struct RolloutView {
    state: RolloutState,
    /// How many of the waves have begun.
    wave: usize,
    /// As the config has them, and then `the rest`.
    waves: Vec<String>,
    /// What a subject that has not been reached is planned by.
    completed_revision: Option<String>,
    soak_seconds_left: Option<u64>,
}

#[derive(Default, SimpleObject)]
pub struct RuleCounts {
    /// Those that it has a verdict on, other than those that it passes over.
    subjects: usize,
    /// The subjects that wait for their wave.
    staged: usize,
    targets: usize,
    /// The targets that are as claimed.
    applied: usize,
    /// The verdicts that need attention.
    attention: usize,
}

pub struct RuleReport {
    pub name: String,
    pub is_built_in: bool,
    pub is_rule_object: bool,
    pub is_valid: bool,
    pub is_paused: bool,
    pub revision: Option<String>,
    pub rollout: Option<RolloutView>,
    pub counts: RuleCounts,
    failures: Vec<Visible<BriefVerdict>>,
}

impl From<&RolloutReport> for RolloutView {
    fn from(report: &RolloutReport) -> Self {
        let (state, soak_seconds_left) = match &report.step {
            RolloutStep::Starting => (RolloutState::Starting, None),
            RolloutStep::Writing => (RolloutState::Writing, None),
            RolloutStep::Soaking(left) => (RolloutState::Soaking, Some(left.as_secs())),
            RolloutStep::AwaitingApproval => (RolloutState::AwaitingApproval, None),
            RolloutStep::Paused => (RolloutState::Paused, None),
            RolloutStep::Failed(_) => (RolloutState::Failed, None),
            RolloutStep::Complete => (RolloutState::Complete, None),
        };
        Self {
            state,
            wave: report.waves_begun,
            waves: report.waves.iter().map(|wave| wave.label.clone()).collect(),
            completed_revision: report.completed_revision.clone(),
            soak_seconds_left,
        }
    }
}

/// In the order of their names.
pub async fn list(access: &ViewerAccess, only: Option<&str>) -> Result<Vec<RuleReport>, Fault> {
    let setup = access.snapshot().setup.clone();
    let rollouts = access.read(|facts| facts.rollouts());
    let mut reports: BTreeMap<&str, RuleReport> = BTreeMap::new();
    for definition in setup.registry.definitions().iter().filter(|one| only.is_none_or(|only| only == one.name)) {
        let report = RuleReport {
            name: definition.name.clone(),
            is_built_in: definition.is_built_in(),
            is_rule_object: definition.is_rule_object,
            is_valid: definition.planners.is_ok(),
            is_paused: definition.paused,
            revision: definition.written.as_ref().map(|written| written.revision.id.clone()),
            rollout: rollouts.iter().find(|rollout| rollout.name == definition.section).map(Into::into),
            counts: RuleCounts::default(),
            failures: Vec::new(),
        };
        reports.insert(&definition.name, report);
    }
    access.budget().spend_items(reports.len())?;

    let targets = effects::targets(access, None).await?;
    let of_planner = access.read_each(&targets, |facts, VisibleTarget { key, progress }| {
        facts.responsible(key).map(|claimant| (claimant.planner.clone(), progress.stage))
    })?;
    for (planner, stage) in of_planner {
        if let Some(report) = reports.get_mut(planner.as_str()) {
            report.counts.targets += 1;
            report.counts.applied += usize::from(stage == Stage::Applied);
        }
    }
    let filter = VerdictFilter { planner: only.map(str::to_owned), ..VerdictFilter::default() };
    let mut briefs = verdicts::list_briefly(access, None, &targets, &filter).await?;
    briefs.sort_by_key(|brief| (brief.reason != Reason::RolloutFailed, brief.key.clone()));
    for brief in briefs {
        if let Some(report) = reports.get_mut(brief.planner.as_str()) {
            report.add(brief);
        }
    }
    Ok(reports.into_values().collect())
}

impl RuleReport {
    fn add(&mut self, brief: Visible<BriefVerdict>) {
        self.counts.subjects += usize::from(brief.is_on_subject() && !brief.reason.passes_over());
        self.counts.staged += usize::from(brief.reason == Reason::Staged);
        if brief.reason.needs_attention() {
            self.counts.attention += 1;
            if self.failures.len() < MAX_FAILURES {
                self.failures.push(brief);
            }
        }
    }

    pub async fn failures(&self, access: &ViewerAccess) -> Result<Vec<VerdictReport>, Fault> {
        verdicts::explain_all(access, &self.failures).await
    }

    /// It takes the permission that reading a Rule object of that name would.
    pub async fn definition(&self, access: &ViewerAccess) -> Result<String, Fault> {
        let spec = access.kinds().describe(Kind::rule());
        access.demand(Verb::Get, &spec, "", &self.name).await?;
        let snapshot = access.snapshot();
        let written = snapshot.setup.registry.get(&self.name).and_then(|definition| definition.written.as_ref());
        let text = written.map(|written| yaml::write(&written.shown)).unwrap_or_default();
        access.budget().spend_bytes(text.len())?;
        Ok(text)
    }
}
