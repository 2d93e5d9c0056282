//! Says all that exists again, and then sends the marker after which a subscriber may drop what was not repeated.
//!
//! A leader makes one when it starts, unless a handover shows that nothing has changed, and whenever `results.announce`
//! changes. The marker is a promise that nothing was left out. So it waits until every kind is listed, every subject is
//! planned, and every target has been tried. What is known is repeated meanwhile, as fast as the sink takes it.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use foldhash::HashSet;

use super::leadership::Role;
use super::step::Occasion;
use super::{Engine, Step, World};
use crate::object::Key;
use crate::protocol::Announcement;
use crate::schedule::WORK_PER_ITEM;

/// Nothing more is repeated while this many results wait for the sink, since each takes more memory than its target.
const MAX_WAITING_RESULTS: usize = 4000;
const SINK_PAUSE: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct FullAnnouncement {
    /// Nothing is repeated. It only finds out whether a problem that the last writer left open has ended.
    is_only_checking: bool,
    /// The targets that have had a result since it began.
    said: HashSet<Key>,
    /// The targets of the present pass that have not been looked at.
    unvisited: VecDeque<Key>,
    /// The pass began when all was known.
    is_last_pass: bool,
    /// The latest target was still being worked on. Whatever ends that work is another step.
    is_blocked: bool,
    /// While the sink is behind: when to see whether it has caught up.
    resume_at: Option<Instant>,
}

impl FullAnnouncement {
    pub fn postponed_count(&self) -> usize {
        if self.is_blocked || self.resume_at.is_some() { 0 } else { self.unvisited.len() }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.resume_at
    }
}

impl Engine {
    pub(super) fn begin_full_announcement(&mut self, step: &mut Step) {
        step.out.begins_announcement = true;
        self.full_announcement =
            Some(FullAnnouncement { unvisited: self.every_target(), ..FullAnnouncement::default() });
        self.catalog_owed = Some(String::new());
        self.problems.owe_everything(step);
    }

    pub(super) fn check_inherited_problems(&mut self) {
        self.full_announcement = Some(FullAnnouncement { is_only_checking: true, ..FullAnnouncement::default() });
    }

    /// Says how many results wait for their turn at the sink.
    pub fn set_waiting_results(&mut self, count: usize) {
        self.waiting_results = count;
    }

    /// Whether one has begun, and has not got to its marker.
    pub fn is_announcing_everything(&self) -> bool {
        self.full_announcement.as_ref().is_some_and(|full| !full.is_only_checking)
    }

    pub(super) fn continue_full_announcement(&mut self, step: &mut Step) {
        let Some(mut full) = self.full_announcement.take() else { return };
        for result in step.out.results.iter().filter(|result| result.ty.is_about_effect()) {
            if result.ty.is_removal() {
                full.said.remove(&result.about);
            } else {
                full.said.insert(result.about.clone());
            }
        }
        self.visit_targets(&mut full, step);
        if full.unvisited.is_empty() && !full.is_last_pass && self.knows_everything() {
            full.unvisited = self.every_target();
            full.is_last_pass = true;
            if let Role::Writing(_, writer) = &mut self.role {
                writer.note_unsettled_announced();
            }
            self.visit_targets(&mut full, step);
        }
        let is_finished = full.unvisited.is_empty()
            && full.is_last_pass
            && self.problems.are_all_checked()
            && self.catalog_owed.is_none()
            && self.knows_everything();
        if !is_finished {
            self.full_announcement = Some(full);
        } else if !full.is_only_checking {
            let (targets, problems) = (self.announced_targets().count(), self.problems.open().len());
            step.out.results.push(Announcement::marker(targets, problems, self.catalog.iter().len()));
        } else if !self.problems.inherited.is_empty() {
            // A fingerprint does not say what to clear.
            self.begin_full_announcement(step);
            self.announce_problems(false, step);
            self.announce_catalog_if_owed(step);
            self.continue_full_announcement(step);
        }
    }

    fn knows_everything(&self) -> bool {
        self.is_complete()
            && self.plans.unplanned.is_empty()
            && self.unreviewed.is_empty()
            && self.undescribed.is_empty()
            && (self.writer().is_none() || self.reader.all_ended())
            && self.is_catalog_complete()
            && self.untried_downloads().is_empty()
    }

    fn visit_targets(&mut self, full: &mut FullAnnouncement, step: &mut Step) {
        full.is_blocked = false;
        full.resume_at = None;
        if self.waiting_results >= MAX_WAITING_RESULTS && !full.unvisited.is_empty() {
            full.resume_at = Some(step.now + SINK_PAUSE);
            return;
        }
        step.work.begin_slice();
        while !step.work.is_slice_used_up()
            && let Some(key) = full.unvisited.pop_front()
        {
            if self.is_being_worked_on(&key) {
                full.unvisited.push_back(key);
                full.is_blocked = true;
                return;
            }
            if !full.is_only_checking && !full.said.contains(&key) && self.repeat_result(&key, full.is_last_pass, step)
            {
                full.said.insert(key);
            }
        }
    }

    fn is_being_worked_on(&self, key: &Key) -> bool {
        let world = self.world();
        self.unreviewed.contains(key)
            || world.awaited_plans(key, world.recorded(key).iter()).is_some()
            || self.writer().is_some_and(|writer| writer.awaits_outcome(key))
    }

    /// Returns whether there was anything to say.
    fn repeat_result(&mut self, key: &Key, is_last_pass: bool, step: &mut Step) -> bool {
        let world = World { setup: &self.setup, mirror: &self.mirror, plans: &self.plans, readiness: &self.readiness };
        let results_before = step.out.results.len();
        step.occasion = Occasion::default();
        step.work.add(WORK_PER_ITEM + world.size_of(key));
        match &mut self.role {
            Role::Announcing(announcer) => announcer.repeat_result(world, key, step),
            Role::Writing(_, writer) => writer.repeat_result(world, key, is_last_pass, &mut step.out),
            Role::Following => {}
        }
        for repeated in &mut step.out.results[results_before..] {
            repeated.news = None;
        }
        step.out.results.len() > results_before
    }

    /// The targets whose last result is no removal, in no order.
    pub fn announced_targets(&self) -> Box<dyn Iterator<Item = &Key> + '_> {
        match &self.role {
            Role::Announcing(announcer) => Box::new(announcer.announced()),
            Role::Writing(_, writer) => Box::new(writer.announced()),
            Role::Following => Box::new(std::iter::empty()),
        }
    }

    /// All that has had a result, or may be about to.
    fn every_target(&self) -> VecDeque<Key> {
        let own = self.writer().into_iter().flat_map(|_| self.mirror.own_keys(None));
        let unclaimed: BTreeSet<&Key> =
            self.announced_targets().chain(own).filter(|key| self.plans.claims_on(key).is_empty()).collect();
        self.plans.all_targets().chain(unclaimed).cloned().collect()
    }
}
