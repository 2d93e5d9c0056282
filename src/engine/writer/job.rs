//! The work that is under way for one target, and the phase that it is in.

use compact_str::CompactString;

use crate::drift::DriftedPath;
use crate::engine::Effect;
use crate::mirror::{MadeOnce, Stamp};
use crate::object::marks::MAX_CLAIMANTS;
use crate::object::{Cause, Claimant, Key, Mode, Uid};
use crate::planners::Claim;
use crate::protocol::Failure;
use crate::schedule::{Lane, Load};

pub struct Job {
    pub phase: Phase,
    pub cause: Cause,
    /// The fastest lane that the job has been asked for in. It returns there from a wait for plans.
    pub lane: Lane,
    /// The claim and the target together pass the size of a usual request.
    pub is_large: bool,
    pub to_confirm: ToConfirm,
    /// The first create may go without a GET before it. `first_claims` says when.
    pub expects_free_name: bool,
    /// How that create failed. It counts only once a GET has shown that the name is free.
    pub deferred_failure: Option<Box<(Sent, Failure)>>,
    /// Claimants that withdrew or changed their claim, perhaps on an event's word alone.
    pub former_claimants: Vec<Claimant>,
    /// How many of our own writes led to this job, each by changing a plan.
    pub depth: u32,
    pub failures: Option<Failures>,
    pub refusal: Option<Refusal>,
}

/// What a job is waiting for. The module `phases` has the moves between these.
pub enum Phase {
    /// For the queue to give it out.
    Queued(Attempt),
    /// For the answer to a GET, which other jobs may share.
    Confirming(Attempt),
    /// For the answer to its write.
    Writing(Attempt, Box<Sent>),
    /// For its time in `Writer::retries`, or for a claim other than the one that failed.
    WaitingToRetry,
    /// For subjects to be planned, whose plans bear on the target.
    WaitingForPlans,
    /// For the deletion brake to let it go.
    HeldByBrake,
    /// For the target or a claim on it to change, because asking again would not help.
    Stopped,
}

/// What one try at a write has fetched. A wait for a retry, for the brake or for a change ends the attempt,
/// because what was confirmed is old by then.
#[derive(Default)]
pub struct Attempt {
    /// Keys that the API server has answered for.
    pub fetched: Vec<Key>,
    /// GETs for keys that had been fetched already, because events keep changing them.
    pub refetches: u32,
}

/// What a job must confirm even if the mirror has no doubt. These last through every phase and
/// attempt, until nothing is left to confirm.
#[derive(Default)]
pub struct ToConfirm {
    /// The target itself has to be fetched.
    pub target: bool,
    /// A held deletion seems no longer wanted. It leaves its batch only once that is confirmed.
    pub cancelled_delete: bool,
    /// A claim on a target that may be a subject has ended or changed. `withdrawals` says why that matters.
    pub withdrawal: bool,
    /// When a deletion was decided on. Kinds that its plans searched must have been listed since.
    pub delete_decided_at: Option<Stamp>,
}

/// A write in flight.
#[derive(Clone)]
pub struct Sent {
    pub effect: Effect,
    pub claimant: Option<Claimant>,
    pub claim: Option<Claim>,
    /// Of the claimant's subject, as it was confirmed. It is empty if that does not exist.
    pub subject_uid: Uid,
    /// The id of the result, if this write releases the target.
    pub release_id: String,
    /// What a repair is for.
    pub drift: Vec<DriftedPath>,
}

/// The requests that have failed since the job began or was given another claim.
pub struct Failures {
    pub count: u32,
    /// The hash of the claim that the latest one was about.
    pub claim_hash: CompactString,
    /// Of the latest one.
    pub matter: Matter,
}

/// Whose business a failure is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Matter {
    Platform,
    /// A quota, a webhook's 429, or a permission that the team has not granted.
    Team,
    /// Any other refusal within a namespace. It is the team's, unless the planner is refused in many.
    TeamIfRare,
}

/// The API server refused to change this object to this claim, because a field is immutable.
pub struct Refusal {
    pub uid: Uid,
    pub claim_hash: CompactString,
    /// Deleting the target and creating it again would work.
    pub is_recreatable: bool,
}

impl Job {
    /// The caller has to put the job in the queue, as `Writer::schedule` does.
    pub fn new(cause: Cause) -> Self {
        Self {
            phase: Phase::Queued(Attempt::default()),
            cause,
            lane: Lane::Backfill,
            is_large: false,
            to_confirm: ToConfirm::default(),
            expects_free_name: false,
            deferred_failure: None,
            former_claimants: Vec::new(),
            depth: 0,
            failures: None,
            refusal: None,
        }
    }

    pub fn add_former_claimant(&mut self, claimant: Claimant) {
        let former = &mut self.former_claimants;
        if former.len() < MAX_CLAIMANTS && !former.contains(&claimant) {
            former.push(claimant);
        }
    }

    pub fn load(&self) -> Load {
        if self.is_large {
            Load::Large
        } else if self.failures.is_some() {
            Load::Failing
        } else {
            Load::Usual
        }
    }

    /// Returns how many failures there have been, with this one.
    pub fn count_failure(&mut self, claim_hash: CompactString, matter: Matter) -> u32 {
        let count = self.failures.as_ref().map_or(0, |failures| failures.count) + 1;
        self.failures = Some(Failures { count, claim_hash, matter });
        count
    }
}

impl ToConfirm {
    /// Whether the plans have to be confirmed even if they call for no write.
    pub fn has_plans(&self) -> bool {
        self.cancelled_delete || self.withdrawal
    }
}

impl Sent {
    /// For a write that was carried out: what its subject's record has yet to say.
    pub fn made_once(&self) -> Option<MadeOnce> {
        let claim = self.claim.as_ref().filter(|claim| claim.policy.mode == Mode::Once && !claim.policy.has_run)?;
        let claimant = self.claimant.clone()?;
        Some(MadeOnce { claimant, subject_uid: self.subject_uid.clone(), target: claim.target.clone() })
    }
}

impl Phase {
    pub fn has_request_in_flight(&self) -> bool {
        matches!(self, Self::Confirming(_) | Self::Writing(..))
    }

    pub fn attempt(&self) -> Option<&Attempt> {
        match self {
            Self::Queued(attempt) | Self::Confirming(attempt) => Some(attempt),
            Self::Writing(attempt, _) => Some(attempt),
            Self::WaitingToRetry | Self::WaitingForPlans | Self::HeldByBrake | Self::Stopped => None,
        }
    }

    pub fn attempt_mut(&mut self) -> Option<&mut Attempt> {
        match self {
            Self::Queued(attempt) | Self::Confirming(attempt) => Some(attempt),
            Self::Writing(attempt, _) => Some(attempt),
            Self::WaitingToRetry | Self::WaitingForPlans | Self::HeldByBrake | Self::Stopped => None,
        }
    }

    /// Moves to the phase that `next` makes of the attempt, which is a new one after a wait.
    /// Returns the write that was in flight, if there was one.
    pub fn move_to(&mut self, next: impl FnOnce(Attempt) -> Self) -> Option<Box<Sent>> {
        let attempt = self.attempt_mut().map(std::mem::take).unwrap_or_default();
        match std::mem::replace(self, next(attempt)) {
            Self::Writing(_, sent) => Some(sent),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn confirming_after_one_get() -> Phase {
        Phase::Confirming(Attempt { fetched: vec![Key::of_namespace("n")], refetches: 1 })
    }

    #[test]
    fn an_attempt_lasts_through_a_write_whose_details_are_given_back_once() {
        let mut phase = confirming_after_one_get();
        let sent = Sent {
            effect: Effect::Create,
            claimant: None,
            claim: None,
            subject_uid: Uid::default(),
            release_id: String::new(),
            drift: Vec::new(),
        };
        assert!(phase.move_to(|attempt| Phase::Writing(attempt, Box::new(sent))).is_none());
        assert!(phase.has_request_in_flight());
        assert_eq!(phase.move_to(Phase::Queued).unwrap().effect, Effect::Create);
        assert!(phase.move_to(Phase::Queued).is_none() && !phase.has_request_in_flight());
        assert_eq!(phase.attempt().unwrap().fetched, [Key::of_namespace("n")]);
    }

    #[test]
    fn what_was_fetched_before_a_wait_counts_for_nothing_after_it() {
        for wait in [Phase::WaitingToRetry, Phase::WaitingForPlans, Phase::HeldByBrake, Phase::Stopped] {
            let mut phase = confirming_after_one_get();
            phase.move_to(|_| wait);
            phase.move_to(Phase::Queued);
            let attempt = phase.attempt().unwrap();
            assert_eq!((attempt.fetched.len(), attempt.refetches), (0, 0));
        }
    }
}
