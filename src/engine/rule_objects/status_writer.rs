//! When the status of each Rule is worked out, and when it is written: by the writer, if it has changed, and once the API
//! server has confirmed whatever events have said of the Rule's kinds.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::status::LiveRule;
use super::survey::{Tally, kinds_of};
use crate::engine::leadership::Role;
use crate::engine::messages::Purpose;
use crate::engine::{Engine, Step};
use crate::object::{Key, Kind, Object};
use crate::protocol::{Call, Class, Failure, Reply, Report, RuleStatus};
use crate::schedule::backoff;

const SURVEY_INTERVAL: Duration = Duration::from_secs(1);
/// A survey goes through every subject and target, so each makes the interval this much longer.
const INTERVAL_PER_ITEM: Duration = Duration::from_micros(20);
/// Most writes and listings take less, and then a status does not change for them.
const PASSING_DELAY: Duration = Duration::from_secs(2);
/// The least time between two writes, whichever Rules they are for.
const WRITE_GAP: Duration = Duration::from_millis(50);
const MAX_BACKOFF: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct StatusWriter {
    /// Something has happened since the last survey.
    is_stale: bool,
    next_survey_at: Option<Instant>,
    /// The last survey has found changes, and waits for doubts to be settled until the next is due.
    confirming: Option<Confirming>,
    rules: BTreeMap<Key, History>,
    /// What the last survey has found to write.
    due: VecDeque<(Arc<Object>, RuleStatus)>,
    in_flight: Option<RuleStatus>,
    next_write_at: Option<Instant>,
    failures: u32,
    failure: Option<Failure>,
}

struct Confirming {
    kinds: BTreeSet<Kind>,
    fetched: BTreeSet<Key>,
}

#[derive(Default)]
struct History {
    /// Every survey since then has found something under way.
    unsteady_since: Option<Instant>,
    tried_at: Option<Instant>,
    /// How often in a row the API server has refused this Rule's status, as for a webhook.
    refusals: u32,
    /// The version that our last write made, and what it sent. An older CRD may not keep all of that.
    written: Option<(String, RuleStatus)>,
}

impl StatusWriter {
    /// Why the last write failed.
    pub fn failure(&self) -> Option<&Failure> {
        self.failure.as_ref()
    }
}

impl History {
    /// Whether a status that differs from the live one is to be written now.
    fn is_due(&self, live: &RuleStatus, wanted: &RuleStatus, tally: &Tally<'_>, now: Instant) -> bool {
        let is_new_definition =
            (live.observed_generation, &live.revision) != (wanted.observed_generation, &wanted.revision);
        let has_news = !tally.is_unknown || tally.is_pending || tally.attention > 0 || tally.waiting.is_some();
        let is_backing_off =
            self.refusals > 0 && self.tried_at.is_some_and(|at| now - at < backoff(self.refusals, MAX_BACKOFF));
        let has_lasted = self.unsteady_since.is_none_or(|since| has_news && now - since >= PASSING_DELAY);
        !is_backing_off && (is_new_definition || has_lasted)
    }
}

impl Engine {
    pub(in crate::engine) fn rule_statuses_wake_at(&self) -> Option<Instant> {
        let statuses = &self.rule_statuses;
        let survey_at = if statuses.is_stale { statuses.next_survey_at } else { None };
        let can_write = statuses.in_flight.is_none() && !statuses.due.is_empty();
        let write_at = if can_write { statuses.next_write_at } else { None };
        // A writer without its Lease does nothing at these times, and has a clock of its own.
        survey_at.into_iter().chain(write_at).filter(|at| *at > self.last_step_at).min()
    }

    pub(in crate::engine) fn write_rule_statuses(&mut self, is_tick: bool, step: &mut Step) {
        let Role::Writing(leadership, _) = &self.role else { return };
        if !self.has_rule_objects() {
            self.rule_statuses = StatusWriter::default();
            return;
        }
        self.rule_statuses.is_stale |= !is_tick || step.work.done() > 0;
        if !leadership.may_write(step.now) {
            return;
        }
        let term = leadership.term();
        let statuses = &mut self.rule_statuses;
        if statuses.is_stale && statuses.next_survey_at.is_none_or(|at| at <= step.now) {
            let kinds = self.find_changed_statuses(step);
            let confirming = Confirming { kinds, fetched: BTreeSet::new() };
            self.rule_statuses.confirming = (!confirming.kinds.is_empty()).then_some(confirming);
        }
        if let Some(mut confirming) = self.rule_statuses.confirming.take() {
            if confirming.kinds.iter().any(|kind| self.has_doubts_about(kind)) {
                self.fetch_doubted(&mut confirming, step);
                self.rule_statuses.confirming = Some(confirming);
            } else {
                self.find_changed_statuses(step);
            }
        }
        self.send_rule_status(term, step);
    }

    /// Makes a survey, and has the statuses that differ written. Returns the kinds whose doubts hold any back.
    fn find_changed_statuses(&mut self, step: &Step) -> BTreeSet<Kind> {
        let mut histories = std::mem::take(&mut self.rule_statuses.rules);
        histories.retain(|key, _| self.mirror.get(key).is_some());
        let Some(writer) = self.writer() else { return BTreeSet::new() };
        let (mut tallies, surveyed) = self.survey_rules(writer);
        let rollouts = self.rollouts(step.now);
        let mut due = Vec::new();
        let mut kinds = BTreeSet::new();
        let mut is_put_off = false;
        for object in self.mirror.objects(Kind::rule()) {
            let rule = LiveRule::of(object);
            let tally = tallies.remove(rule.name).unwrap_or_default();
            let rollout = rollouts.iter().find(|rollout| rollout.name == rule.name);
            let wanted = self.status_of_rule(writer, &rule, &tally, rollout, step.now);
            let history = histories.entry(object.key.clone()).or_default();
            history.unsteady_since = if tally.is_steady() { None } else { history.unsteady_since.or(Some(step.now)) };
            let is_as_written =
                |(version, sent): &(String, RuleStatus)| version == object.version_text() && *sent == wanted;
            if wanted == rule.status || history.written.as_ref().is_some_and(is_as_written) {
                continue;
            }
            if !history.is_due(&rule.status, &wanted, &tally, step.now) {
                is_put_off = true;
                continue;
            }
            let definition = self.setup.registry.get(rule.name).filter(|definition| definition.is_rule_object);
            let mut doubted = definition.map(kinds_of).unwrap_or_default();
            doubted.retain(|kind| self.has_doubts_about(kind));
            if doubted.is_empty() {
                due.push((history.tried_at, object.clone(), wanted));
            }
            kinds.extend(doubted);
        }
        due.sort_by_key(|(tried_at, ..)| *tried_at);
        let statuses = &mut self.rule_statuses;
        statuses.due = due.into_iter().map(|(_, object, status)| (object, status)).collect();
        statuses.rules = histories;
        statuses.is_stale = is_put_off || !kinds.is_empty();
        statuses.next_survey_at = Some(step.now + SURVEY_INTERVAL + INTERVAL_PER_ITEM.mul_f64(surveyed as f64));
        kinds
    }

    /// Nothing can be confirmed of a kind that cannot be listed, and that is just what a status has to say.
    fn has_doubts_about(&self, kind: &Kind) -> bool {
        self.mirror.is_sound(kind) && self.mirror.doubts(kind, None).is_none_or(|mut doubted| doubted.next().is_some())
    }

    fn fetch_doubted(&self, Confirming { kinds, fetched }: &mut Confirming, step: &mut Step) {
        if self.reader.waiting_hints() > 0 {
            return;
        }
        for kind in kinds.iter() {
            match self.mirror.doubts(kind, None) {
                Some(doubted) => step.out.hints.extend(doubted.filter(|key| fetched.insert((*key).clone())).cloned()),
                None => step.out.relists.push(kind.clone()),
            }
        }
    }

    fn send_rule_status(&mut self, term: u64, step: &mut Step) {
        let statuses = &mut self.rule_statuses;
        if statuses.in_flight.is_some() || statuses.next_write_at.is_some_and(|at| at > step.now) {
            return;
        }
        // A Rule that has changed since the survey gets another.
        statuses.due.retain(|(rule, _)| self.mirror.get(&rule.key).is_some_and(|live| live.version == rule.version));
        let Some((rule, status)) = statuses.due.pop_front() else { return };
        statuses.rules.entry(rule.key.clone()).or_default().tried_at = Some(step.now);
        statuses.in_flight = Some(status.clone());
        statuses.next_write_at = Some(step.now + WRITE_GAP);
        step.out.calls.push((Purpose::RuleStatus(rule.key.clone(), term), Call::SetRuleStatus(rule, status.into())));
    }

    pub(in crate::engine) fn take_rule_status_reply(&mut self, key: &Key, reply: Reply, step: &mut Step) {
        let statuses = &mut self.rule_statuses;
        let Some(sent) = statuses.in_flight.take() else { return };
        match reply {
            // The Rule has changed or gone, and the event has not come yet.
            Reply::Failed(Failure { class: Class::Conflict | Class::KindMissing, .. }) => {
                step.out.hints.push(key.clone())
            }
            Reply::Failed(failure @ Failure { class: Class::Rejected, .. }) => {
                let history = statuses.rules.entry(key.clone()).or_default();
                history.refusals += 1;
                if history.refusals == 1 {
                    step.out.reports.push(Report::Problem(format!("The status of {key} is refused: {failure}")));
                }
            }
            Reply::Failed(failure) => {
                if statuses.failure.as_ref().is_none_or(|former| former.class != failure.class) {
                    step.out.reports.push(Report::Problem(format!("The status of {key} cannot be written: {failure}")));
                }
                statuses.failures += 1;
                let pause = match failure.class {
                    Class::Throttled(pause) => pause,
                    _ => backoff(statuses.failures, MAX_BACKOFF),
                };
                statuses.next_write_at = Some(step.now + pause);
                statuses.failure = Some(failure);
            }
            reply => {
                statuses.failures = 0;
                statuses.failure = None;
                let written = reply.object().flatten().map(|rule| (rule.version_text().to_owned(), sent));
                let history = statuses.rules.entry(key.clone()).or_default();
                history.written = written;
                history.refusals = 0;
            }
        }
    }
}
