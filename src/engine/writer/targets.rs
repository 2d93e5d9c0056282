//! All that the writer remembers about each target, in one map.
//!
//! Most targets are settled, so that map is never scanned in a step. Small indexes list those with a
//! job, a verdict or a streak, and only this module's methods change them.

use std::time::Instant;

use compact_str::CompactString;
use foldhash::{HashMap, HashSet};

use super::job::Job;
use super::streak::Streak;
use crate::object::{Claimant, Key};
use crate::protocol::{Permission, Reason, Verdict};

#[derive(Default)]
struct Target {
    last_result: Option<LastResult>,
    /// None rather than empty, so that a settled target pays one pointer for it.
    activity: Option<Box<Activity>>,
}

/// What is going on with a target, or has lately.
#[derive(Default)]
struct Activity {
    job: Option<Box<Job>>,
    verdict: Option<TargetVerdict>,
    takeover: Option<Takeover>,
    streak: Option<Streak>,
    /// The digest of a target that differed from its claim right after our own write. Another would not help.
    lasting_drift: Option<String>,
    /// The planner whose claim this writer has seen end or change, until the target is settled or gone.
    ended_claim: Option<CompactString>,
}

/// What was last announced about a target.
pub struct LastResult {
    /// A digest of the result's id. None after a failure.
    pub fingerprint: Option<u64>,
    pub claimant: Claimant,
}

/// Why a target failed or is left alone.
pub struct TargetVerdict {
    pub verdict: Verdict,
    /// Only with the reason `Forbidden`.
    pub missing_permission: Option<Permission>,
}

/// A team has taken the target over with `chandler.dev/unmanaged`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Takeover {
    Exists,
    /// The team then deleted it, perhaps to replace it with an object of its own.
    Deleted {
        recreate_at: Instant,
    },
}

#[derive(Default)]
pub struct Targets {
    /// No entry is empty.
    by_key: HashMap<Key, Target>,
    with_job: HashSet<Key>,
    /// The reason of each verdict.
    reasons: HashMap<Key, Reason>,
    /// When each streak is over, unless another write comes first.
    streak_ends: HashMap<Key, Instant>,
}

impl Activity {
    fn is_empty(&self) -> bool {
        matches!(
            self,
            Self { job: None, verdict: None, takeover: None, streak: None, lasting_drift: None, ended_claim: None }
        )
    }
}

impl Targets {
    fn activity(&self, key: &Key) -> Option<&Activity> {
        self.by_key.get(key)?.activity.as_deref()
    }

    /// The caller has to set one of its fields.
    fn activity_or_default(&mut self, key: &Key) -> &mut Activity {
        self.by_key.entry(key.clone()).or_default().activity.get_or_insert_default()
    }

    /// Empties one field of a target's activity, and drops whatever is then empty.
    fn take<T>(&mut self, key: &Key, field: impl FnOnce(&mut Activity) -> &mut Option<T>) -> Option<T> {
        let target = self.by_key.get_mut(key)?;
        let activity = target.activity.as_deref_mut()?;
        let taken = field(activity).take();
        if activity.is_empty() {
            target.activity = None;
            if target.last_result.is_none() {
                self.by_key.remove(key);
            }
        }
        taken
    }

    pub fn job(&self, key: &Key) -> Option<&Job> {
        self.activity(key)?.job.as_deref()
    }

    pub fn job_mut(&mut self, key: &Key) -> Option<&mut Job> {
        self.by_key.get_mut(key)?.activity.as_mut()?.job.as_deref_mut()
    }

    pub fn job_or_insert_with(&mut self, key: &Key, new: impl FnOnce() -> Job) -> &mut Job {
        self.with_job.insert(key.clone());
        self.activity_or_default(key).job.get_or_insert_with(|| Box::new(new()))
    }

    pub fn remove_job(&mut self, key: &Key) -> Option<Box<Job>> {
        self.with_job.remove(key);
        self.take(key, |activity| &mut activity.job)
    }

    pub fn keys_with_job(&self) -> impl ExactSizeIterator<Item = &Key> {
        self.with_job.iter()
    }

    pub fn jobs(&self) -> impl Iterator<Item = (&Key, &Job)> {
        self.with_job.iter().filter_map(|key| Some((key, self.job(key)?)))
    }

    pub fn verdict(&self, key: &Key) -> Option<&Verdict> {
        Some(&self.activity(key)?.verdict.as_ref()?.verdict)
    }

    pub fn reason(&self, key: &Key) -> Option<Reason> {
        self.reasons.get(key).copied()
    }

    pub fn set_verdict(&mut self, key: &Key, verdict: TargetVerdict) {
        self.reasons.insert(key.clone(), verdict.verdict.reason);
        self.activity_or_default(key).verdict = Some(verdict);
    }

    pub fn clear_verdict(&mut self, key: &Key) {
        self.reasons.remove(key);
        self.take(key, |activity| &mut activity.verdict);
    }

    pub fn reasons(&self) -> impl Iterator<Item = (&Key, Reason)> {
        self.reasons.iter().map(|(key, reason)| (key, *reason))
    }

    pub fn keys_with_reason(&self, wanted: Reason) -> impl Iterator<Item = &Key> {
        self.reasons().filter(move |(_, reason)| *reason == wanted).map(|(key, _)| key)
    }

    pub fn missing_permissions(&self) -> impl Iterator<Item = &Permission> {
        self.keys_with_reason(Reason::Forbidden).filter_map(|key| self.missing_permission(key))
    }

    pub fn missing_permission(&self, key: &Key) -> Option<&Permission> {
        self.activity(key)?.verdict.as_ref()?.missing_permission.as_ref()
    }

    pub fn takeover(&self, key: &Key) -> Option<Takeover> {
        self.activity(key)?.takeover
    }

    pub fn set_takeover(&mut self, key: &Key, takeover: Takeover) {
        self.activity_or_default(key).takeover = Some(takeover);
    }

    pub fn clear_takeover(&mut self, key: &Key) {
        self.take(key, |activity| &mut activity.takeover);
    }

    pub fn streak(&self, key: &Key) -> Option<&Streak> {
        self.activity(key)?.streak.as_ref()
    }

    pub fn set_streak(&mut self, key: &Key, streak: Streak) {
        self.streak_ends.insert(key.clone(), streak.ends_at());
        self.activity_or_default(key).streak = Some(streak);
    }

    /// Forgets the streaks that are over, and returns their targets.
    pub fn end_streaks(&mut self, now: Instant) -> Vec<Key> {
        let ended = self.streak_ends.extract_if(|_, ends_at| now > *ends_at);
        let keys: Vec<Key> = ended.map(|(key, _)| key).collect();
        for key in &keys {
            self.take(key, |activity| &mut activity.streak);
        }
        keys
    }

    pub fn lasting_drift(&self, key: &Key) -> Option<&str> {
        self.activity(key)?.lasting_drift.as_deref()
    }

    pub fn set_lasting_drift(&mut self, key: &Key, digest: String) {
        self.activity_or_default(key).lasting_drift = Some(digest);
    }

    pub fn clear_lasting_drift(&mut self, key: &Key) {
        self.take(key, |activity| &mut activity.lasting_drift);
    }

    pub fn ended_claim(&self, key: &Key) -> Option<&CompactString> {
        self.activity(key)?.ended_claim.as_ref()
    }

    pub fn set_ended_claim(&mut self, key: &Key, planner: CompactString) {
        self.activity_or_default(key).ended_claim = Some(planner);
    }

    pub fn clear_ended_claim(&mut self, key: &Key) {
        self.take(key, |activity| &mut activity.ended_claim);
    }

    pub fn last_result(&self, key: &Key) -> Option<&LastResult> {
        self.by_key.get(key)?.last_result.as_ref()
    }

    pub fn set_last_result(&mut self, key: &Key, result: LastResult) {
        self.by_key.entry(key.clone()).or_default().last_result = Some(result);
    }

    pub fn remove_last_result(&mut self, key: &Key) -> Option<LastResult> {
        let target = self.by_key.get_mut(key)?;
        let result = target.last_result.take();
        if target.activity.is_none() {
            self.by_key.remove(key);
        }
        result
    }

    /// Goes through every target, so it is only for a handover or a full announcement.
    pub fn last_results(&self) -> impl Iterator<Item = (&Key, &LastResult)> {
        self.by_key.iter().filter_map(|(key, target)| Some((key, target.last_result.as_ref()?)))
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.by_key.len() + self.with_job.len() + self.reasons.len() + self.streak_ends.len()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::object::Cause;

    fn busy_target(key: &Key, now: Instant) -> Targets {
        let mut targets = Targets::default();
        let claimant = Claimant { subject: key.clone(), planner: "p".into() };
        targets.set_last_result(key, LastResult { fingerprint: Some(1), claimant });
        targets.job_or_insert_with(key, || Job::new(Cause::default()));
        let verdict = Verdict::new(Reason::Held, "");
        targets.set_verdict(key, TargetVerdict { verdict, missing_permission: None });
        targets.set_takeover(key, Takeover::Exists);
        targets.set_streak(key, Streak { claim_hash: "h".into(), count: 1, last_write: now });
        targets.set_lasting_drift(key, "digest".to_owned());
        targets
    }

    #[test]
    fn each_part_of_a_target_goes_alone_and_the_last_leaves_nothing_behind() {
        let key = Key::of_namespace("n");
        let now = Instant::now();
        let removals: [&dyn Fn(&mut Targets); 6] = [
            &|targets| assert!(targets.remove_last_result(&key).is_some()),
            &|targets| assert!(targets.remove_job(&key).is_some()),
            &|targets| targets.clear_verdict(&key),
            &|targets| targets.clear_takeover(&key),
            &|targets| assert_eq!(targets.end_streaks(now + Duration::from_mins(1)).len(), 1),
            &|targets| targets.clear_lasting_drift(&key),
        ];
        for first in 0..removals.len() {
            let mut targets = busy_target(&key, now);
            for remove in removals.iter().cycle().skip(first).take(removals.len()) {
                assert_eq!(targets.by_key.len(), 1);
                remove(&mut targets);
            }
            assert_eq!(targets.footprint(), 0);
        }
    }

    #[test]
    fn a_settled_target_is_in_no_index_and_costs_one_pointer_beside_its_last_result() {
        let key = Key::of_namespace("n");
        let now = Instant::now();
        let mut targets = busy_target(&key, now);
        targets.remove_job(&key);
        targets.clear_verdict(&key);
        targets.clear_takeover(&key);
        targets.clear_lasting_drift(&key);
        assert!(targets.end_streaks(now + Duration::from_secs(30)).is_empty());
        targets.end_streaks(now + Duration::from_secs(31));
        assert!(targets.activity(&key).is_none() && targets.last_result(&key).is_some());
        assert_eq!(targets.footprint(), 1);
        assert_eq!(size_of::<Target>(), size_of::<LastResult>() + size_of::<usize>());
    }
}
