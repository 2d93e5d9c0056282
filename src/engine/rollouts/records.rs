//! Fits the state's records of rollouts to a config.

use crate::engine::Setup;
use crate::planners::Definition;
use crate::policy::{MAX_STORED_BYTES, why_not_storable};
use crate::protocol::{Revision, RolloutProgress, RolloutRecord, RolloutRecords};

/// Each rule and section with a rollout, and the revision that the config has of it.
pub fn configured(setup: &Setup) -> impl Iterator<Item = (&Definition, &Revision)> {
    let definitions = setup.registry.definitions().iter();
    let with_rollout =
        definitions.filter(|definition| definition.rollout.is_some() && definition.name == definition.section);
    with_rollout.filter_map(|definition| Some((definition, &definition.written.as_ref()?.revision)))
}

/// `former` is the config that was in force until now, if that is known.
pub fn fitted(records: &RolloutRecords, setup: &Setup, former: Option<&Setup>) -> RolloutRecords {
    let mut fitted = records.clone();
    fitted.retain(|name, _| setup.registry.is_invalid_or_unknown(name));
    for (definition, revision) in configured(setup).filter(|(definition, _)| definition.planners.is_ok()) {
        let name = &definition.section;
        let mut record = records.get(name).cloned().unwrap_or_else(|| RolloutRecord {
            completed: former.and_then(|former| applied_without_rollout(former, name)),
            progress: None,
        });
        if record.completed.as_ref().is_some_and(|completed| completed.id == revision.id) {
            record.progress = None;
        } else if record.progress.as_ref().is_none_or(|progress| progress.revision != revision.id) {
            let former = record.progress.unwrap_or_default();
            let superseded = if former.waves_begun == 0 { former.superseded } else { former.reached };
            record.progress =
                Some(RolloutProgress { revision: revision.id.clone(), superseded, ..RolloutProgress::default() });
        }
        fitted.insert(name.clone(), record);
    }
    fitted
}

/// What every subject has been given at once counts as completed.
fn applied_without_rollout(former: &Setup, name: &str) -> Option<Revision> {
    let definition =
        former.registry.get(name).filter(|definition| definition.rollout.is_none() && !definition.paused)?;
    let written = definition.written.as_ref()?;
    why_not_storable(definition, MAX_STORED_BYTES, &former.settings).is_none().then(|| written.revision.clone())
}

/// A line for the log about each rollout that has begun, begun a wave, begun to wait for approval, or ended.
pub fn describe_changes<'a>(before: &'a RolloutRecords, after: &'a RolloutRecords) -> impl Iterator<Item = String> {
    after.iter().filter_map(|(name, record)| {
        let former = before.get(name).and_then(|record| record.progress.as_ref());
        let completed = record.completed.as_ref().map_or("", |completed| &completed.id);
        let (revision, news) = match (former, &record.progress) {
            (None, None) => return None,
            (Some(former), None) if former.revision == completed => (&former.revision, "is complete".to_owned()),
            (Some(former), None) => {
                (&former.revision, format!("is given up, and every subject gets {completed} again"))
            }
            (_, Some(now)) if now.awaits_approval && former.is_none_or(|former| !former.awaits_approval) => {
                (&now.revision, format!("waits after wave {} to be put in cluster.approvedRollouts", now.waves_begun))
            }
            (_, Some(now)) if now.awaits_clusters && former.is_none_or(|former| !former.awaits_clusters) => {
                (&now.revision, format!("waits after wave {} for other clusters", now.waves_begun))
            }
            (Some(former), Some(now)) if former.revision == now.revision && former.waves_begun == now.waves_begun => {
                return None;
            }
            (_, Some(now)) if now.waves_begun == 0 && completed.is_empty() => (
                &now.revision,
                "begins with no completed revision, so a subject keeps what it has until its wave".to_owned(),
            ),
            (_, Some(now)) if now.waves_begun == 0 => (&now.revision, "begins".to_owned()),
            (_, Some(now)) => (&now.revision, format!("is at wave {}", now.waves_begun)),
        };
        Some(format!("the rollout of {revision} of {name} {news}"))
    })
}
