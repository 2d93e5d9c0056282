//! A rollout across the clusters that the hub writes to. Each cluster runs its own. If a wave selects clusters, they
//! go in step: a wave begins anywhere only once the waves before it have passed everywhere.

use std::collections::BTreeMap;

use super::overview::ClusterView;
use super::records::RolloutStanding;
use crate::engine::{RolloutReport, RolloutStep, Setup};
use crate::object::Labels;
use crate::planners::rollout::Rollout;
use crate::settings::{Access, Fleet};

/// A cluster that has had no writer for this long is not waited for, unless it is in the middle of a wave.
const PATIENCE_MILLIS: i64 = 60_000;

pub struct FleetRollout {
    pub name: String,
    pub revision: String,
    /// Each as the config has it, and then the rest.
    pub waves: Vec<String>,
    /// How many waves may have begun.
    pub open_waves: usize,
    /// The clusters that the next wave waits for.
    pub waits_for: Vec<String>,
    pub clusters: Vec<Participant>,
}

pub struct Participant {
    pub cluster: String,
    /// For each wave but the rest: whether it can reach any of this cluster's subjects.
    concerned: Vec<bool>,
    /// None unless it has reported on this revision.
    pub standing: Option<RolloutStanding>,
    is_in_reach: bool,
}

impl Participant {
    pub fn state(&self) -> &str {
        self.standing.as_ref().map_or("unknown", |standing| &standing.state)
    }

    /// The index of the first wave that concerns it.
    pub fn first_wave(&self) -> usize {
        self.concerned.iter().take_while(|is_concerned| !**is_concerned).count()
    }

    fn has_passed(&self, wave: usize) -> bool {
        self.standing.as_ref().is_some_and(|standing| standing.waves_passed > wave)
    }

    /// A cluster that falls silent in a wave may have done so because of it.
    fn holds_up(&self, wave: usize) -> bool {
        let is_in_a_wave = self.standing.as_ref().is_some_and(|it| it.waves_passed < it.waves_begun);
        self.first_wave() <= wave && !self.has_passed(wave) && (self.is_in_reach || is_in_a_wave)
    }
}

impl RolloutStanding {
    pub fn of(report: &RolloutReport) -> Self {
        let has_passed_all_begun = matches!(
            report.step,
            RolloutStep::Complete | RolloutStep::AwaitingApproval | RolloutStep::AwaitingClusters
        );
        Self {
            revision: report.revision.clone(),
            state: <&str>::from(&report.step).to_owned(),
            waves_begun: report.waves_begun,
            waves_passed: report.waves_begun.saturating_sub(usize::from(!has_passed_all_begun)),
            message: if let RolloutStep::Failed(failure) = &report.step { Some(failure.message.clone()) } else { None },
        }
    }
}

/// A wave whose clusters are all out of reach has proved nothing, and is waited for.
fn awaited(clusters: &[Participant], wave: usize) -> Vec<String> {
    let is_proved = clusters.iter().any(|one| one.concerned[wave] && one.has_passed(wave));
    let awaited = clusters.iter().filter(|one| one.holds_up(wave) || (one.concerned[wave] && !is_proved));
    awaited.map(|one| one.cluster.clone()).collect()
}

/// Access and labels are as this replica's config has them, since a cluster's owner may not have loaded it yet.
pub fn survey(clusters: &BTreeMap<String, ClusterView>, fleet: &Fleet, setup: &Setup, now: i64) -> Vec<FleetRollout> {
    let definitions = setup.registry.definitions().iter().filter(|definition| definition.name == definition.section);
    let rollouts: Vec<(&String, &Rollout, &String)> = definitions
        .filter_map(|it| Some((&it.section, it.rollout.as_deref()?, &it.written.as_ref()?.revision.id)))
        .collect();
    if rollouts.is_empty() {
        return Vec::new();
    }
    let mut written = Vec::new();
    for (cluster, view) in clusters {
        let entry = fleet.entry_for(cluster);
        if entry.access == Access::Write {
            let labels = setup.settings.cluster.labels.clone().into_iter().chain(entry.labels).collect();
            written.push((cluster, view, Labels::of_checked(&labels)));
        }
    }
    let surveyed = rollouts.into_iter().filter(|_| !written.is_empty()).map(|(name, rollout, revision)| {
        let participants = written.iter().map(|(cluster, view, labels)| Participant {
            cluster: (*cluster).clone(),
            concerned: rollout.waves.iter().map(|wave| wave.concerns(labels)).collect(),
            standing: view.summary.rollouts.get(name).filter(|standing| standing.revision == *revision).cloned(),
            is_in_reach: view.not_writing_since.is_none_or(|since| now - since < PATIENCE_MILLIS),
        });
        let clusters: Vec<Participant> = participants.collect();
        let in_step = if rollout.has_wave_of_clusters() { rollout.waves.len() } else { 0 };
        let unpassed =
            (0..in_step).map(|wave| (wave, awaited(&clusters, wave))).find(|(_, awaited)| !awaited.is_empty());
        let (last_open, waits_for) = unpassed.unwrap_or((rollout.waves.len(), Vec::new()));
        let waves = rollout.waves.iter().map(ToString::to_string).chain(["the rest".to_owned()]).collect();
        FleetRollout {
            name: name.clone(),
            revision: revision.clone(),
            waves,
            open_waves: last_open + 1,
            waits_for,
            clusters,
        }
    });
    surveyed.collect()
}
