//! Rules and sections. Their names, revisions and waves are open to every viewer, like the settings. What is counted is
//! the viewer's to see, and a definition takes a permission of its own.

use std::collections::BTreeMap;

use async_graphql::{Enum, SimpleObject};

use super::effects::{self, VisibleTarget};
use super::summary::EffectCount;
use super::verdicts::{self, BriefVerdict, VerdictAbout, VerdictFilter, VerdictReport};
use crate::engine::{RolloutReport, RolloutStep, Stage};
use crate::object::Kind;
use crate::planners::Definition;
use crate::protocol::Reason;
use crate::query::access::{Verb, ViewerAccess, Visible};
use crate::query::{Fault, command};
use crate::settings::ClusterSettings;
use crate::syntax::yaml;

const MAX_FAILURES: usize = 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum RolloutState {
    Starting,
    Writing,
    Soaking,
    AwaitingApproval,
    /// In a fleet: it waits for other clusters to pass the waves so far.
    AwaitingClusters,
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
    /// While the revision needs an approval: a kubectl command that gives it, for an installation from `deploy/`.
    approve_command: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum RuleSource {
    BuiltIn,
    /// The config.
    File,
    /// A Rule object.
    Object,
}

#[derive(SimpleObject)]
pub struct RuleVerdictCount {
    about: VerdictAbout,
    reason: &'static str,
    needs_attention: bool,
    count: usize,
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
    pub source: RuleSource,
    /// Why it cannot be used.
    flaw: Option<String>,
    /// Like `namespaces/v1`.
    pub subject_schemas: Vec<String>,
    pub is_paused: bool,
    pub revision: Option<String>,
    pub rollout: Option<RolloutView>,
    pub counts: RuleCounts,
    stages: BTreeMap<Stage, usize>,
    reasons: BTreeMap<(VerdictAbout, Reason), usize>,
    failures: Vec<Visible<BriefVerdict>>,
}

impl RolloutView {
    fn new(report: &RolloutReport, definition: &Definition, settings: &ClusterSettings) -> Self {
        let needs_approval = definition.rollout.as_ref().is_some_and(|rollout| rollout.needs_approval)
            && report.step != RolloutStep::Complete
            && settings.cluster.approved_rollouts.iter().all(|approved| approved.0 != report.revision);
        let (state, soak_seconds_left) = match &report.step {
            RolloutStep::Starting => (RolloutState::Starting, None),
            RolloutStep::Writing => (RolloutState::Writing, None),
            RolloutStep::Soaking(left) => (RolloutState::Soaking, Some(left.as_secs())),
            RolloutStep::AwaitingApproval => (RolloutState::AwaitingApproval, None),
            RolloutStep::AwaitingClusters => (RolloutState::AwaitingClusters, None),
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
            approve_command: needs_approval.then(|| command::to_approve(settings, &report.revision)),
        }
    }
}

/// In the order of their names. Counting goes through all that the viewer may see, so it is left out unless `is_counted`.
pub async fn list(access: &ViewerAccess, only: Option<&str>, is_counted: bool) -> Result<Vec<RuleReport>, Fault> {
    let setup = access.snapshot().setup.clone();
    let rollouts = access.read(|facts| facts.rollouts());
    let mut reports: BTreeMap<&str, RuleReport> = BTreeMap::new();
    for definition in setup.registry.definitions().iter().filter(|one| only.is_none_or(|only| only == one.name)) {
        let rollout = rollouts.iter().find(|rollout| rollout.name == definition.section);
        let subjects = definition.planners.iter().flatten().flat_map(|planner| planner.subjects());
        let report = RuleReport {
            name: definition.name.clone(),
            source: source_of(definition),
            flaw: definition.planners.as_ref().err().map(|flaw| flaw.message.clone()),
            subject_schemas: subjects.map(|kind| setup.kinds.describe(kind).schema()).collect(),
            is_paused: definition.paused,
            revision: definition.written.as_ref().map(|written| written.revision.id.clone()),
            rollout: rollout.map(|rollout| RolloutView::new(rollout, definition, &setup.settings)),
            counts: RuleCounts::default(),
            stages: BTreeMap::new(),
            reasons: BTreeMap::new(),
            failures: Vec::new(),
        };
        reports.insert(&definition.name, report);
    }
    access.budget().spend_items(reports.len())?;
    if !is_counted {
        return Ok(reports.into_values().collect());
    }

    let targets = effects::targets(access, None).await?;
    let of_planner = access.read_each(&targets, |facts, VisibleTarget { key, progress }| {
        facts.responsible(key).map(|claimant| (claimant.planner.clone(), progress.stage))
    })?;
    for (planner, stage) in of_planner {
        if let Some(report) = reports.get_mut(planner.as_str()) {
            *report.stages.entry(stage).or_default() += 1;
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

fn source_of(definition: &Definition) -> RuleSource {
    if definition.is_built_in() {
        RuleSource::BuiltIn
    } else if definition.is_rule_object {
        RuleSource::Object
    } else {
        RuleSource::File
    }
}

impl RuleReport {
    fn add(&mut self, brief: Visible<BriefVerdict>) {
        *self.reasons.entry((brief.about, brief.reason)).or_default() += 1;
        self.counts.subjects += usize::from(brief.is_on_selected_subject());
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

    pub fn verdict_counts(&self) -> Vec<RuleVerdictCount> {
        let count_of = |(&(about, reason), &count): (&(VerdictAbout, Reason), &usize)| RuleVerdictCount {
            about,
            reason: reason.into(),
            needs_attention: reason.needs_attention(),
            count,
        };
        self.reasons.iter().map(count_of).collect()
    }

    pub fn effect_counts(&self) -> Vec<EffectCount> {
        self.stages.iter().map(|(&stage, &count)| EffectCount { state: stage.into(), count }).collect()
    }

    pub fn is_valid(&self) -> bool {
        self.flaw.is_none()
    }

    /// What the rule says takes the permission that reading a Rule object of that name would.
    async fn demand_reading(&self, access: &ViewerAccess) -> Result<(), Fault> {
        access.demand(Verb::Get, &access.kinds().describe(Kind::rule()), "", &self.name).await
    }

    pub async fn flaw(&self, access: &ViewerAccess) -> Result<Option<String>, Fault> {
        if self.flaw.is_some() {
            self.demand_reading(access).await?;
        }
        Ok(self.flaw.clone())
    }

    pub async fn definition(&self, access: &ViewerAccess) -> Result<String, Fault> {
        self.demand_reading(access).await?;
        let snapshot = access.snapshot();
        let written = snapshot.setup.registry.get(&self.name).and_then(|definition| definition.written.as_ref());
        let text = written.map(|written| yaml::write(&written.shown)).unwrap_or_default();
        access.budget().spend_bytes(text.len())?;
        Ok(text)
    }
}
