//! Whether a patched object is right. A dry run says whether it is as a patch claims, and every other difference from
//! what its owners left has to have a cause in the history.
//!
//! Two rules may write in either order, so this says what each may have done, and not what the outcome must be.

use std::collections::BTreeSet;

use serde_json::Value;

use super::host::{Host, member_around};
use super::rule::{Manner, Rule, Written};
use crate::live::truth::api::Client;
use crate::live::truth::seeded::fields::{Fields, differences, fields_of, is_within};
use crate::live::truth::seeded::round::verdict_of;
use crate::support::Cluster;

/// What has become of one rule since the worker was given the object.
struct Outcome<'a> {
    rule: &'a Rule,
    claimed: Fields,
    verdict: Option<&'a str>,
    /// Its mark has changed.
    has_written: bool,
    /// What it answers for now.
    now: Option<Written>,
}

impl Outcome<'_> {
    fn holds(&self, path: &str, value: &Value) -> bool {
        self.now.as_ref().is_some_and(|now| now.fields.get(path) == Some(value))
    }

    fn is_forced(&self) -> bool {
        self.now.as_ref().is_some_and(|now| now.patch.manner == Manner::Force)
    }

    fn may_replace(&self, path: &str) -> bool {
        self.has_written && self.rule.keeps_content() && self.claimed.contains_key(path)
    }
}

struct Judgement<'a> {
    host: &'a Host,
    live: &'a Value,
    before: Fields,
    after: Fields,
    outcomes: [Outcome<'a>; 2],
}

fn mark_in<'a>(object: &'a Value, rule: &Rule) -> &'a Value {
    &object["metadata"]["annotations"][&rule.mark_name]
}

impl Host {
    /// Returns all that is wrong. If nothing is, it notes what the worker has done.
    pub fn judge(&mut self, cluster: &Cluster, metrics: &str) -> Vec<String> {
        let Some(live) = cluster.get(&self.path) else { return vec!["missing: there is no such object".to_owned()] };
        let judgement = Judgement::new(self, &live, metrics);
        let faults = judgement.faults(cluster);
        if !faults.is_empty() {
            return faults;
        }
        let unclear_members = judgement.unclear_members();
        let not_taken_back =
            Vec::from_iter(self.origins.restored.iter().filter(|path| !judgement.took_back(path)).cloned());
        let changed = judgement.changed_paths();
        let verdicts = format!("{:?}", judgement.outcomes.each_ref().map(|outcome| outcome.verdict));
        let written = judgement.outcomes.map(|outcome| outcome.now);

        for (rule, written) in self.rules.iter_mut().zip(written) {
            rule.written = written;
        }
        self.origins.restored.clear();
        self.origins.unclear.extend(not_taken_back);
        self.origins.unclear_members = unclear_members;
        for path in &changed {
            self.origins.forget(path);
        }
        self.history.push(format!("it is right, with the verdicts {verdicts}"));
        faults
    }

    /// Before the worker has acted: `plan --live` may call only a patch up to date that is, and shows each release.
    pub fn faults_of_early_plan(&self, cluster: &Cluster, plan: &str) -> Vec<String> {
        let mut faults = Vec::new();
        for rule in &self.rules {
            let line = self.line_in(plan, rule);
            if rule.keeps_content() && line.ends_with(": up to date") {
                let unmet = self.unmet_claims(cluster, &self.as_left, rule);
                faults.extend(unmet.iter().map(|fault| format!("plan: it says up to date; {fault}")));
            } else if !rule.claims() && rule.written.is_some() != self.shows_release(line, rule) {
                faults.push(format!("plan: of {}, which claims nothing, it says {line:?}", rule.name));
            }
        }
        faults
    }

    /// Once the worker has settled, `plan --live` has its verdicts and nothing to do.
    pub fn faults_of_plan(&self, plan: &str, metrics: &str) -> Vec<String> {
        let mut faults = Vec::new();
        for rule in &self.rules {
            let line = self.line_in(plan, rule);
            let verdict = verdict_of(metrics, &rule.name);
            let agrees = match verdict {
                _ if !rule.claims() => line.is_empty(),
                Some(reason) => line.contains(&format!("): {reason}.")),
                None => line.ends_with(": up to date"),
            };
            if !agrees {
                faults.push(format!("plan: {} has the verdict {verdict:?}, and it says {line:?}", rule.name));
            }
        }
        faults
    }

    /// A patch that the other rule is about to write alike, as after a renaming, is held until it has.
    fn shows_release(&self, line: &str, rule: &Rule) -> bool {
        let is_successor = |other: &Rule| {
            let is_alike = |Written { patch, .. }: &Written| {
                patch.fields == other.patch.fields && patch.members == other.patch.members
            };
            other.claims() && other.written.is_none() && rule.written.as_ref().is_some_and(is_alike)
        };
        line.ends_with("release, and take its fields away")
            || (line.contains("): Held.") && self.rules.iter().any(is_successor))
    }

    fn line_in<'a>(&self, plan: &'a str, rule: &Rule) -> &'a str {
        plan.lines().find(|line| line.contains(&format!("(patch {}): ", rule.name))).unwrap_or_default()
    }

    fn unmet_claims(&self, cluster: &Cluster, live: &Value, rule: &Rule) -> Vec<String> {
        let mut unmet = match Client::dry_run(cluster).apply(&self.identified(&rule.patch.fields)) {
            Ok(applied) => differences(&fields_of(live), &fields_of(&applied)),
            Err(refusal) => vec![refusal],
        };
        let members = self.shape.members_in(live);
        let missing = rule.patch.members.iter().filter(|member| !members.contains(member));
        unmet.extend(missing.map(|member| format!("the list lacks {member}")));
        unmet.iter().map(|line| format!("not as {} claims: {line}", rule.name)).collect()
    }
}

impl<'a> Judgement<'a> {
    fn new(host: &'a Host, live: &'a Value, metrics: &'a str) -> Self {
        let after = host.values_of(live);
        let members_before = host.shape.members_in(&host.as_left);
        let outcomes = host.rules.each_ref().map(|rule| {
            let claimed = host.values_of(&rule.patch.fields);
            let has_written = rule.claims() && mark_in(live, rule) != mark_in(&host.as_left, rule);
            let mut now = if rule.claims() { rule.written.clone() } else { None };
            if has_written {
                let mut fields = claimed.clone();
                fields.retain(|path, value| rule.keeps_content() || after.get(path) == Some(&*value));
                let mut added = rule.patch.members.clone();
                added.retain(|member| {
                    !members_before.contains(member) || host.rules.iter().any(|rule| rule.has_added(member))
                });
                now = Some(Written { patch: rule.patch.clone(), fields, added, has_lost_entry: false });
            }
            Outcome { rule, claimed, verdict: verdict_of(metrics, &rule.name), has_written, now }
        });
        Self { host, live, before: host.values_of(&host.as_left), after, outcomes }
    }

    /// Each rule's outcome, with the other's.
    fn pairs(&self) -> [(&Outcome<'a>, &Outcome<'a>); 2] {
        let [first, second] = &self.outcomes;
        [(first, second), (second, first)]
    }

    fn changed_paths(&self) -> BTreeSet<String> {
        let paths = self.before.keys().chain(self.after.keys());
        paths.filter(|path| self.before.get(*path) != self.after.get(*path)).cloned().collect()
    }

    fn faults(&self, cluster: &Cluster) -> Vec<String> {
        let mut faults = Vec::new();
        if self.live["metadata"]["uid"] != self.host.as_left["metadata"]["uid"] {
            faults.push("recreated: a patch never creates its object".to_owned());
        }
        for (outcome, other) in self.pairs() {
            faults.extend(self.faults_of_rule(cluster, outcome, other));
        }
        for path in self.changed_paths() {
            if let Some(fault) = self.fault_of_change(&path) {
                faults.push(format!(
                    "{fault}: {path} was {:?}, is {:?}",
                    self.before.get(&path),
                    self.after.get(&path)
                ));
            }
        }
        for (path, value) in &self.after {
            if !self.host.origins.may_be_theirs(path) && !self.outcomes.iter().any(|outcome| outcome.holds(path, value))
            {
                faults.push(format!("left over: {path} is {value}, which nobody sets"));
            }
        }
        faults.extend(self.faults_of_list());
        faults
    }

    fn faults_of_rule(&self, cluster: &Cluster, outcome: &Outcome<'_>, other: &Outcome<'_>) -> Vec<String> {
        let Outcome { rule, verdict, .. } = outcome;
        let name = &rule.name;
        let mark = mark_in(self.live, rule);
        let mut entries = self.live["metadata"]["managedFields"].as_array().into_iter().flatten();
        match verdict {
            _ if mark.as_str().is_some_and(|mark| mark.contains(r#""hash":"""#)) => {
                vec![format!("unfinished: the mark of {name} has no hash; its verdict is {verdict:?}")]
            }
            Some("Conflict") if rule.keeps_content() && self.has_cause_for_conflict(outcome, other) => Vec::new(),
            Some(reason) => vec![format!("verdict: {name} has {reason}")],
            None if !rule.claims() => {
                let has_trace = !mark.is_null() || entries.any(|entry| entry["manager"] == rule.mark_name);
                if has_trace { vec![format!("left over: the mark or an entry of {name}")] } else { Vec::new() }
            }
            None if !rule.keeps_content() => self.faults_of_if_absent(outcome, other),
            None if !outcome.has_written && has_to_write(rule) => vec![format!("not written: {name}")],
            None => self.host.unmet_claims(cluster, self.live, rule),
        }
    }

    fn has_cause_for_conflict(&self, outcome: &Outcome<'_>, other: &Outcome<'_>) -> bool {
        let is_forced = outcome.rule.patch.manner == Manner::Force;
        outcome.claimed.iter().any(|(path, claimed)| {
            let Some(value) = self.after.get(path).filter(|value| *value != claimed) else { return false };
            let has_written_it = outcome.now.as_ref().is_some_and(|now| now.fields.contains_key(path));
            let is_anothers = other.holds(path, value) && (!is_forced || other.is_forced());
            is_anothers || (self.host.origins.may_be_theirs(path) && !is_forced && !has_written_it)
        })
    }

    fn faults_of_if_absent(&self, outcome: &Outcome<'_>, other: &Outcome<'_>) -> Vec<String> {
        let rule = outcome.rule;
        match (rule.written.is_some(), outcome.has_written) {
            (true, false) => return Vec::new(),
            (true, true) => return vec![format!("further write: {} has ifAbsent, and was written before", rule.name)],
            (false, false) => return vec![format!("not written: {}", rule.name)],
            (false, true) => {}
        }
        // The other rule's value may have gone only after this one had found it there.
        let is_missing = |path: &&String| !self.after.contains_key(*path) && other.rule.written_value(path).is_none();
        let members = self.host.shape.members_in(self.live);
        let missing_members = rule.patch.members.iter().filter(|member| !members.contains(member));
        let missing = outcome.claimed.keys().filter(is_missing).cloned().chain(missing_members.map(Value::to_string));
        missing.map(|what| format!("not as {} claims: {what} is missing", rule.name)).collect()
    }

    fn fault_of_change(&self, path: &str) -> Option<&'static str> {
        let origins = &self.host.origins;
        let is_theirs = origins.theirs.contains(path);
        let Some(value) = self.after.get(path) else {
            let was_written = self.host.rules.iter().any(|rule| rule.written_value(path).is_some());
            let before = &self.before[path];
            let is_still_held = |outcome: &Outcome<'_>| outcome.has_written && outcome.holds(path, before);
            return (is_theirs || !was_written || self.outcomes.iter().any(is_still_held)).then_some("removed");
        };
        let pairs = self.pairs();
        let mut writers =
            pairs.iter().filter(|(outcome, _)| outcome.has_written && outcome.holds(path, value)).peekable();
        if writers.peek().is_none() {
            return Some("set by no rule");
        }
        let before = self.before.get(path)?;
        let may_take_from_others = |outcome: &Outcome<'_>| {
            outcome.may_replace(path) && (outcome.is_forced() || outcome.rule.written_value(path).is_some())
        };
        if is_theirs && !self.outcomes.iter().any(may_take_from_others) {
            return Some("taken from somebody");
        }
        let is_fair = |(outcome, other): &(&Outcome<'_>, &Outcome<'_>)| {
            let was_forced = other.rule.written.as_ref().is_some_and(|written| written.patch.manner == Manner::Force);
            let is_others = other.rule.written_value(path) == Some(before) && other.holds(path, before);
            let outranks = outcome.is_forced() && !(was_forced && other.is_forced());
            let had_it_too = outcome.rule.written_value(path) == Some(before);
            let may_have_lost_it =
                origins.may_be_theirs(path) || other.rule.has_lost_entry() || !other.rule.keeps_content();
            !is_others || may_have_lost_it || (outcome.may_replace(path) && (outranks || had_it_too))
        };
        (!writers.any(is_fair)).then_some("taken from the other rule")
    }

    fn faults_of_list(&self) -> Vec<String> {
        let Host { shape, rules, as_left, .. } = self.host;
        let before = shape.members_in(as_left);
        let after = shape.members_in(self.live);
        let unclear = self.unclear_members();
        let was_added = |member: &Value| rules.iter().any(|rule| rule.has_added(member));
        let is_held = |member: &Value| {
            self.outcomes.iter().any(|outcome| outcome.now.as_ref().is_some_and(|now| now.added.contains(member)))
        };
        let theirs_in = |list: &[Value]| {
            let is_theirs = |member: &&Value| {
                before.contains(member) && !was_added(member) && !self.host.origins.unclear_members.contains(member)
            };
            Value::from_iter(list.iter().filter(is_theirs).cloned())
        };
        let mut faults = Vec::new();
        if theirs_in(&before) != theirs_in(&after) {
            faults.push(format!("members lost: others had {}, and have {}", theirs_in(&before), theirs_in(&after)));
        }
        for (place, member) in after.iter().enumerate() {
            if after[..place].contains(member) {
                faults.push(format!("added twice: {member}"));
            }
            if (was_added(member) || !before.contains(member)) && !is_held(member) && !unclear.contains(member) {
                faults.push(format!("left over: the member {member}"));
            }
        }
        faults
    }

    /// A member may stay if its rule drops it while the mark is the restorer's.
    fn unclear_members(&self) -> Vec<Value> {
        let mut members = self.host.shape.members_in(self.live);
        members.retain(|member| {
            let was_dropped_unvouched = |outcome: &Outcome<'_>| {
                let is_kept = outcome.now.as_ref().is_some_and(|now| now.added.contains(member));
                outcome.rule.has_lost_entry() && outcome.rule.has_added(member) && !is_kept
            };
            self.host.origins.unclear_members.contains(member) || self.outcomes.iter().any(was_dropped_unvouched)
        });
        members
    }

    /// Whether a restored value must be ours again: a rule has written it anew, and its member holds nothing else.
    fn took_back(&self, path: &str) -> bool {
        let origins = &self.host.origins;
        let member = member_around(path).filter(|member| !origins.theirs.contains(&format!("{member}/name")));
        let together = Vec::from_iter(self.before.keys().filter(|other| is_within(other, member.unwrap_or(path))));
        self.pairs().iter().any(|(outcome, other)| {
            together.iter().all(|path| {
                let is_new_to_other = other.claimed.contains_key(*path) && other.rule.written_value(path).is_none();
                origins.restored.contains(*path)
                    && outcome.may_replace(path)
                    && outcome.rule.written_value(path).is_some()
                    && !(other.has_written && is_new_to_other)
            })
        })
    }
}

/// Whether a write is due even if the object has all that the patch claims.
fn has_to_write(rule: &Rule) -> bool {
    let Some(Written { patch, added, has_lost_entry, .. }) = &rule.written else { return true };
    let has_changed = patch.fields != rule.patch.fields
        || patch.members != rule.patch.members
        || (patch.manner == Manner::Force) != (rule.patch.manner == Manner::Force);
    let has_fields = rule.patch.fields.as_object().is_some_and(|fields| !fields.is_empty());
    has_changed || (*has_lost_entry && (has_fields || !added.is_empty()))
}
