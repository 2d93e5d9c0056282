//! The roles of an engine, and the changes between them: it follows, announces or writes.

use std::time::Instant;

use super::announcer::Announcer;
use super::messages::Purpose;
use super::problems::Problems;
use super::rule_objects::StatusWriter;
use super::standby::Standby;
use super::writer::{Handover, Writer};
use super::{Engine, Step};
use crate::protocol::{Announcement, ResultType, State};
use crate::schedule::Worklist;
use crate::settings::Access;

pub(super) enum Role {
    /// Mirrors and plans, and says nothing.
    Following,
    /// Leads without write access.
    Announcing(Announcer),
    Writing(Leadership, Box<Writer>),
}

/// This process's right to write, from one election until it steps down.
pub struct Leadership {
    /// Counts this engine's elections. Requests carry it, since a reply may outlive the writer that asked.
    term: u64,
    /// When the Lease runs out. None if the lead lasts until it is taken away.
    until: Option<Instant>,
    /// Every kind has been listed since the election, so the last writer's work is known.
    started: bool,
}

impl Leadership {
    fn new(term: u64, until: Option<Instant>) -> Self {
        Self { term, until, started: false }
    }

    pub fn term(&self) -> u64 {
        self.term
    }

    pub fn start(&mut self) {
        self.started = true;
    }

    pub fn has_started(&self) -> bool {
        self.started
    }

    fn renew(&mut self, until: Instant) {
        self.until = Some(until);
    }

    pub fn may_write(&self, now: Instant) -> bool {
        self.started && self.until.is_none_or(|until| until > now)
    }
}

impl Engine {
    pub fn is_leading(&self) -> bool {
        !matches!(self.role, Role::Following)
    }

    /// Whether it is leading, has started, and is not out of touch with whatever elected it.
    pub fn is_writer(&self, now: Instant) -> bool {
        match &self.role {
            Role::Following => false,
            Role::Announcing(_) => true,
            Role::Writing(leadership, _) => leadership.may_write(now),
        }
    }

    pub fn is_announcing(&self) -> bool {
        match &self.role {
            Role::Following => false,
            Role::Announcing(_) => true,
            Role::Writing(leadership, _) => leadership.has_started(),
        }
    }

    pub(super) fn writer(&self) -> Option<&Writer> {
        match &self.role {
            Role::Writing(_, writer) => Some(writer),
            _ => None,
        }
    }

    pub(super) fn started_writer(&self) -> Option<&Writer> {
        match &self.role {
            Role::Writing(leadership, writer) if leadership.has_started() => Some(writer),
            _ => None,
        }
    }

    /// Whether the request was made by the present writer.
    pub(super) fn is_of_this_term(&self, purpose: &Purpose) -> bool {
        matches!(&self.role, Role::Writing(leadership, _) if purpose.term() == Some(leadership.term()))
    }

    /// Whether a result from an earlier time as the leader says that something has gone which is still gone.
    pub fn is_true_removal(&self, result: &Announcement) -> bool {
        match result.ty {
            ResultType::Released => self.world().own(&result.about).is_none(),
            ResultType::Withdrawn => self.plans.winner(&result.about).is_none(),
            ResultType::Removed => self.catalog.entity(&result.about).is_none_or(|now| now.reference != result.key),
            _ => false,
        }
    }

    /// Extends the time until which this process may write.
    pub fn renew_lead(&mut self, until: Instant) {
        if let Role::Writing(leadership, _) = &mut self.role {
            leadership.renew(until);
        }
    }

    /// What to leave for the next writer, once every result has been delivered.
    pub fn handover(&self, now: Instant) -> Option<State> {
        let Role::Writing(leadership, writer) = &self.role else { return None };
        if !leadership.may_write(now) {
            return None;
        }
        let announced = (!self.is_announcing_everything()).then(|| Handover {
            catalog: self.announced_catalog(),
            problems: self.problems.fingerprints(),
            announce: self.setup.announce.clone(),
        });
        Some(writer.handover(announced))
    }

    /// For a replica that has caught up with the shared stream, and may now be asked to lead.
    pub(super) fn become_standby(&mut self, now: Instant) {
        self.is_behind = false;
        self.mirror.is_order_arbitrary = false;
        self.catalog_has_gaps = true;
        self.standby = Some(Standby::new(self.world(), self.access));
        // A listing from before the stream was joined leaves a gap.
        if self.access != Access::None {
            self.list_every_kind(now);
        }
    }

    pub(super) fn lead(&mut self, state: State, until: Option<Instant>, step: &mut Step) {
        if self.is_leading() {
            return;
        }
        if self.access != Access::Write {
            let of_standby = self.standby.as_mut().and_then(Standby::take_announcer);
            self.role = Role::Announcing(of_standby.unwrap_or_else(|| Announcer::new(self.world())));
            self.begin_announcing(None, step);
        } else if !self.setup.settings.cluster.paused {
            self.last_term += 1;
            self.inherit(&state, step.now);
            // Whatever the last writer did since this mirror was listed must be known before anything is written.
            self.list_every_kind(step.now);
            let leadership = Leadership::new(self.last_term, until);
            self.role = Role::Writing(leadership, Box::new(Writer::new(state, self.last_term, step.now)));
        }
    }

    pub(super) fn step_down(&mut self) {
        if self.is_leading() && self.standby.is_some() {
            self.standby = Some(Standby::new(self.world(), self.access));
        }
        self.role = Role::Following;
        self.unreviewed = Worklist::default();
        self.problems = Problems::default();
        self.full_announcement = None;
        self.rule_statuses = StatusWriter::default();
    }

    fn list_every_kind(&mut self, now: Instant) {
        let kinds = self.mirror.kinds().iter().map(|spec| spec.kind.clone());
        self.reader.list_now(kinds, now);
    }

    /// Announces any removals that the last leader may have missed, and then everything, unless a handover has it all.
    pub(super) fn begin_announcing(&mut self, handover: Option<Handover>, step: &mut Step) {
        if let Some(standby) = &mut self.standby {
            step.out.results.extend(standby.take_removals(step.now));
        }
        self.note_every_concern(step);
        let Some(handover) = handover.filter(|handover| handover.announce == self.setup.announce) else {
            self.begin_full_announcement(step);
            return;
        };
        self.catalog_owed = Some(handover.catalog);
        self.problems.inherited = handover.problems;
        if !self.problems.inherited.is_empty() {
            self.check_inherited_problems();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_leader_may_write_only_once_it_has_started_and_while_its_lease_lasts() {
        let now = Instant::now();
        let expiry = now + Duration::from_secs(10);
        let mut leadership = Leadership::new(1, Some(expiry));
        assert!(!leadership.may_write(now));
        leadership.start();
        assert!(leadership.may_write(now) && !leadership.may_write(expiry));
        leadership.renew(expiry + Duration::from_secs(10));
        assert!(leadership.may_write(expiry));
    }
}
