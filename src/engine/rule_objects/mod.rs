//! Makes planners of the Rule objects in the mirror. With cluster access, the mirror has only those that the API server
//! has given. Each change of them is a new setup, as a change of the file is.
//!
//! A name that is in neither source is held until its absence is sure: `crd` lists the Rules again and then looks at
//! their CRD, and `loss` holds on if that has gone. `survey` counts each Rule's subjects and targets, `status` says what
//! they come to, and `status_writer` when that is written.

mod crd;
mod loss;
mod status;
mod status_writer;
mod survey;

use std::sync::Arc;
use std::time::Instant;

pub use loss::LOSS_ADVICE;
pub use status_writer::StatusWriter;

use super::setup::Reconfigured;
use super::{Engine, Setup, Step};
use crate::mirror::{Diff, Mirror, Trouble};
use crate::object::{Kind, name};
use crate::policy::{Gap, RuleObjects};
use crate::protocol::{Failure, Report, State};
use crate::settings::Access;
use crd::CrdCheck;
use loss::Loss;

#[derive(Default)]
pub struct RuleSource {
    objects: RuleObjects,
    crd: CrdCheck,
    loss: Loss,
    /// What the setup was made with.
    gap: Option<Gap>,
}

impl RuleSource {
    /// Returns the setup to start with too. Until the Rules are listed, any name may be one of theirs.
    pub fn new(setup: &Arc<Setup>) -> (Self, Arc<Setup>) {
        let file = setup.file_alone();
        let source = Self { gap: file.settings.rule_objects.enabled.then_some(Gap::Unread), ..Self::default() };
        let setup = source.join(&file);
        (source, setup)
    }

    fn join(&self, file: &Arc<Setup>) -> Arc<Setup> {
        let is_a_source = file.settings.rule_objects.enabled || self.gap.is_some();
        if is_a_source { file.with_rule_objects(&self.objects, self.gap) } else { file.clone() }
    }

    pub fn inherit(&mut self, state: &State) {
        self.loss = Loss::of(state);
    }

    /// The CRD is looked at after each listing, since it may have been made anew with no event to tell of it.
    pub fn note_listing(&mut self, now: Instant) {
        self.crd.ask_at(now);
    }

    pub(super) fn send_due(&mut self, mirror: &Mirror, step: &mut Step) {
        self.crd.send_due(mirror, step);
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.crd.wake_at().into_iter().chain(self.loss.wake_at()).min()
    }

    pub fn awaits_answer(&self) -> bool {
        self.crd.is_in_flight()
    }

    /// Why the CRD could not be fetched.
    pub fn failure(&self) -> Option<&Failure> {
        self.crd.failure()
    }
}

impl Engine {
    fn has_rule_objects(&self) -> bool {
        self.setup.settings.rule_objects.enabled
    }

    /// Takes a new config file. What the Rules compile to depends on it.
    pub(super) fn take_config(&mut self, setup: &Arc<Setup>, step: &mut Step) -> Reconfigured {
        let file = setup.file_alone();
        let is_enabled = file.settings.rule_objects.enabled;
        if is_enabled {
            self.rule_source.objects.update(self.mirror.objects(Kind::rule()), &file.settings, &file.registry);
        } else {
            self.rule_source.objects = RuleObjects::default();
        }
        if is_enabled != self.has_rule_objects() {
            self.rule_source.crd = CrdCheck::default();
            if is_enabled {
                self.doubt_absences(step.now);
            }
        }
        // It may have an approval.
        self.rule_source.loss.review_now();
        self.join_sources(&file, step)
    }

    /// For a new writer, which has just read the state, and may have missed any event until now.
    pub(super) fn rejoin_sources(&mut self, step: &mut Step) -> Option<Reconfigured> {
        if self.has_rule_objects() {
            self.doubt_absences(step.now);
        } else if !self.rule_source.loss.has_record() {
            return self.restage(step);
        }
        Some(self.join_sources(&self.setup.file_alone(), step))
    }

    /// Brings the setup up to date with the Rules in the mirror, and with how sure it is that there are no others.
    pub(super) fn follow_rule_objects(&mut self, diffs: &[Diff], step: &mut Step) -> Option<Reconfigured> {
        if !self.has_rule_objects() && !self.rule_source.loss.has_record() && self.rule_source.gap.is_none() {
            return None;
        }
        let file = self.setup.file_alone();
        if self.has_rule_objects() && self.take_rule_diffs(diffs, &file, step.now) {
            return Some(self.join_sources(&file, step));
        }
        self.review_loss(step);
        (self.gap_in_rules(&file) != self.rule_source.gap).then(|| self.join_sources(&file, step))
    }

    /// Returns whether a Rule has come or gone, or has another spec.
    fn take_rule_diffs(&mut self, diffs: &[Diff], file: &Setup, now: Instant) -> bool {
        let mut of_rules = diffs.iter().filter(|diff| diff.key.kind() == Kind::rule()).peekable();
        if of_rules.peek().is_none() {
            return false;
        }
        // A new Rule may have come with a new CRD.
        if self.access != Access::None && of_rules.any(|diff| diff.old.is_none()) {
            self.rule_source.crd.ask_at(now);
        }
        self.rule_source.objects.update(self.mirror.objects(Kind::rule()), &file.settings, &file.registry)
    }

    /// Runs by the file and the Rules from now on.
    fn join_sources(&mut self, file: &Arc<Setup>, step: &mut Step) -> Reconfigured {
        let is_enabled = file.settings.rule_objects.enabled;
        let has_gone = |name: &str| file.registry.get(name).is_none() && !self.rule_source.objects.has(name);
        if is_enabled && self.setup.registry.names().any(has_gone) {
            self.doubt_absences(step.now);
        }
        self.rule_source.gap = self.gap_in_rules(file);
        let joined = self.rule_source.join(file);
        report_changes(&self.setup.unstaged(), &joined, &mut step.out.reports);
        self.rule_source.loss.review_now();
        let staged = self.stage(&joined, step);
        self.reconfigure(staged, step)
    }

    /// A name that has gone may live on as a Rule whose event is late, or have gone with the CRD.
    fn doubt_absences(&mut self, now: Instant) {
        if self.access != Access::None {
            self.rule_source.crd.doubt(self.mirror.clock());
            self.reader.list_now([Kind::rule().clone()], now);
        }
    }

    fn gap_in_rules(&self, file: &Setup) -> Option<Gap> {
        let is_enabled = file.settings.rule_objects.enabled;
        let rules = Kind::rule();
        let is_listed = self.mirror.is_sound(rules) || self.mirror.trouble(rules) == Some(&Trouble::Dormant);
        let is_sure = is_listed && (self.access == Access::None || self.rule_source.crd.confirmed().is_some());
        if is_enabled && !is_sure { Some(Gap::Unread) } else { self.has_loss(is_enabled).then_some(Gap::Lost) }
    }
}

fn report_changes(former: &Setup, new: &Setup, reports: &mut Vec<Report>) {
    for (name, flaw) in &new.rule_objects {
        if former.rule_objects.get(name) == Some(flaw) && new.registry.defines_like(&former.registry, name) {
            continue;
        }
        let Some(flaw) = flaw else {
            reports.push(Report::RuleObject(format!("the Rule {name} is loaded")));
            let warnings = new.registry.get(name).into_iter().flat_map(|definition| &definition.warnings);
            reports.extend(warnings.map(|warning| Report::Warning(name::printable(&warning.message))));
            continue;
        };
        reports.push(Report::Problem(name::printable(&format!("a Rule object cannot be used: {flaw}"))));
    }
    for name in former.rule_objects.keys().filter(|name| !new.rule_objects.contains_key(*name)) {
        reports.push(Report::RuleObject(name::printable(&format!("the Rule {name} has gone"))));
    }
}
