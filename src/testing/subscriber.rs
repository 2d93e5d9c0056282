//! A subscriber that reads nothing but results, and keeps a table of targets, problems and entities.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::Value;

use crate::engine::{Engine, Outputs};
use crate::protocol::{Announcement, Reason, ResultType};

/// Stands in for the outbox, which gives each result the id of the latest full announcement.
#[derive(Default)]
pub struct Stamper(u64);

pub struct Stamped {
    pub announcement: u64,
    pub result: Announcement,
}

#[derive(Default)]
pub struct Subscriber {
    rows: BTreeMap<Arc<str>, Stamped>,
    /// The keys whose last result was a removal.
    removed: BTreeSet<Arc<str>>,
    pub markers: usize,
}

impl Stamper {
    pub fn stamp(&mut self, outputs: &Outputs) -> Vec<Stamped> {
        self.0 += u64::from(outputs.begins_announcement);
        outputs.results.iter().map(|result| Stamped { announcement: self.0, result: result.clone() }).collect()
    }
}

impl Subscriber {
    pub fn take(&mut self, stamped: Stamped) {
        match stamped.result.ty {
            ResultType::Complete => {
                self.markers += 1;
                self.rows.retain(|_, row| row.announcement >= stamped.announcement);
            }
            ty if ty.is_removal() => {
                self.rows.remove(&stamped.result.key);
                self.removed.insert(stamped.result.key);
            }
            _ => {
                self.removed.remove(&stamped.result.key);
                self.rows.insert(stamped.result.key.clone(), stamped);
            }
        }
    }

    fn rows_of(&self, is_wanted: fn(ResultType) -> bool) -> impl Iterator<Item = &Announcement> {
        self.rows.values().map(|row| &row.result).filter(move |result| is_wanted(result.ty))
    }

    /// Each as `what reason: message`, about the target if there is one.
    pub fn problems(&self) -> Vec<String> {
        let describe = |result: &Announcement| {
            let data: Value = serde_json::from_str(&result.data.text()).unwrap();
            format!("{} {}: {}", result.key, data["reason"].as_str().unwrap(), data["message"].as_str().unwrap())
        };
        let mut problems: Vec<String> = self.rows_of(|ty| ty == ResultType::Raised).map(describe).collect();
        problems.sort();
        problems
    }

    /// Compares with what the engine tells its readers, which it works out apart from its results.
    #[track_caller]
    pub fn assert_same_as(&self, engine: &Engine, is_writing: bool) {
        let world = engine.world();
        let mut problems = Vec::new();
        for (claimant, _) in world.plans.subjects().filter(|(_, reason)| reason.needs_attention()) {
            let verdict = world.explain(claimant);
            let path = format!("{}/{}", claimant.subject.path(), claimant.planner);
            problems.push(format!("{path} {}: {}", verdict.reason, verdict.message));
        }
        let mut targets = Vec::new();
        for key in engine.targets(None) {
            let reason = engine.progress(&key).and_then(|progress| progress.reason);
            if let Some(reason) = reason.filter(|reason| reason.needs_attention())
                && let Some(claimant) = world.responsible(&key)
            {
                let path = format!("{}/{}/{}", claimant.subject.path(), claimant.planner, key.path());
                problems.push(format!("{path} {reason}: {}", engine.explain_target(&key, reason).message));
            }
            let has_failed = matches!(reason, Some(Reason::Rejected | Reason::Forbidden | Reason::Unavailable))
                && self.rows.get(&*key.path()).is_some_and(|row| row.result.ty == ResultType::Failed);
            let is_there = if is_writing { world.own(&key).is_some() } else { world.winner(&key).is_some() };
            // A finalizer keeps a target after its release.
            let is_released =
                world.mirror.get(&key).is_some_and(|live| live.terminating) && self.removed.contains(&*key.path());
            if (is_there || has_failed) && !is_released && !key.is_bookkeeping() {
                targets.push(key.path());
            }
        }
        problems.sort();
        assert_eq!(self.problems(), problems, "10: the subscriber's problems");
        targets.sort();
        let known: Vec<&str> = self.rows_of(ResultType::is_about_effect).map(|result| &*result.key).collect();
        assert_eq!(known, targets, "10: the subscriber's targets");
        let known: Vec<_> = self.rows_of(|ty| ty == ResultType::Updated).map(|result| result.key.clone()).collect();
        let entities: Vec<_> = engine.catalog().sorted().into_iter().map(|entity| entity.reference).collect();
        assert_eq!(known, entities, "10: the subscriber's entities");
    }
}
