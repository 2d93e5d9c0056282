//! What a Rule's status says, given its tally and its rollout. The conditions are those that kstatus reads.

use std::time::Instant;

use chrono::{DateTime, SecondsFormat};

use super::survey::{About, Tally};
use crate::engine::writer::Writer;
use crate::engine::{Engine, RolloutReport, RolloutStep};
use crate::object::Object;
use crate::planners::Definition;
use crate::protocol::{Permission, Reason, RuleCondition, RuleFailure, RuleStatus};

/// A tenant's text can be in a verdict.
const MAX_MESSAGE_BYTES: usize = 1000;

/// The one condition that is true. With `Paused` there is none: the pause is holding something back.
#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
enum Health {
    Ready,
    Reconciling,
    Stalled,
    Paused,
}

struct Summary {
    health: Health,
    reason: String,
    message: String,
}

impl Summary {
    fn new(health: Health, reason: &str, message: impl Into<String>) -> Self {
        Self { health, reason: reason.to_owned(), message: message.into() }
    }
}

/// A Rule object, as the mirror has it.
pub struct LiveRule<'a> {
    pub name: &'a str,
    pub generation: i64,
    pub status: RuleStatus,
}

impl<'a> LiveRule<'a> {
    pub fn of(object: &'a Object) -> Self {
        let mut value = object.value();
        Self {
            name: object.key.name(),
            generation: value["metadata"]["generation"].as_i64().unwrap_or_default(),
            status: serde_json::from_value(value["status"].take()).unwrap_or_default(),
        }
    }
}

impl Engine {
    pub(super) fn status_of_rule(
        &self,
        writer: &Writer,
        rule: &LiveRule<'_>,
        tally: &Tally<'_>,
        rollout: Option<&RolloutReport>,
        now: Instant,
    ) -> RuleStatus {
        let definition = self.setup.registry.get(rule.name).filter(|definition| definition.is_rule_object);
        let flaw = self.setup.rule_objects.get(rule.name).and_then(Option::as_deref);
        let rollout = rollout.filter(|rollout| flaw.is_none() && rollout.step != RolloutStep::Complete);
        let explain = |about: &About<'_>| self.explain_for_rule(writer, rule.name, about);
        let failures: Vec<RuleFailure> = tally.failures.iter().map(explain).collect();
        let summary = if let Some(flaw) = flaw {
            let held = if tally.targets > 0 { " Its targets are left as they are." } else { "" };
            Summary::new(Health::Stalled, "Invalid", format!("{}.{held}", flaw.trim_end_matches('.')))
        } else if let Some(first) = failures.first() {
            Summary::new(Health::Stalled, &first.reason, format!("{}: {}", first.subject, first.message))
        } else if let Some(rollout) = rollout {
            summary_of_rollout(rollout)
        } else if tally.is_pending || tally.is_unknown {
            Summary::new(Health::Reconciling, "Pending", "Targets are being planned and written.")
        } else if let Some(RuleFailure { subject, reason, message, .. }) = tally.waiting.as_ref().map(explain) {
            let health = if reason == Reason::Paused.to_string() { Health::Paused } else { Health::Reconciling };
            Summary::new(health, &reason, format!("{subject}: {message}"))
        } else {
            summary_when_ready(tally, definition)
        };
        RuleStatus {
            observed_generation: rule.generation,
            revision: definition.and_then(|definition| Some(definition.written.as_ref()?.revision.id.clone())),
            subjects: tally.subjects,
            targets: tally.targets,
            attention: tally.attention,
            wave: rollout.map(|rollout| format!("{}/{}", rollout.waves_begun, rollout.waves.len())),
            failures,
            conditions: conditions_of(rule, &summary, self.date_at(now)),
        }
    }

    fn explain_for_rule(&self, writer: &Writer, name: &str, about: &About<'_>) -> RuleFailure {
        let (subject, target, verdict, permission) = match about {
            About::Kind(kind) => {
                let failure = self.reader.failures().find(|(other, _)| other == kind).map(|(_, failure)| failure);
                let verdict = failure.map(|failure| self.verdict_on(kind, failure));
                (kind.to_string(), None, verdict, failure.and_then(|failure| failure.missing_permission()))
            }
            About::Rollout(claimant) | About::Subject(claimant) => {
                (claimant.subject.to_string(), None, Some(self.world().explain(claimant)), None)
            }
            About::Target(claimant, key, reason) => {
                let verdict = Some(self.explain_target(key, *reason));
                (claimant.subject.to_string(), Some(key.to_string()), verdict, writer.missing_permission(key))
            }
        };
        let (reason, message) =
            verdict.map(|verdict| (verdict.reason.to_string(), verdict.message)).unwrap_or_default();
        let message = permission.map_or(message, |permission| self.advice_on(permission, name));
        RuleFailure { subject, target, reason, message: cut(&message) }
    }

    fn advice_on(&self, Permission { verb, resource }: &Permission, name: &str) -> String {
        let settings = &self.setup.settings;
        let uses_vars = self.setup.registry.get(name).is_some_and(|definition| !definition.vars.is_empty());
        let flag = match &settings.cluster.namespace {
            Some(namespace) if !uses_vars && settings.instance == "default" => format!("-n {}", namespace.0),
            _ => "-c CONFIG".to_owned(),
        };
        format!(
            "The permission to {verb} {resource} is missing. \
             To grant what this Rule needs: chandler manifests rbac --rule {name} {flag} | kubectl apply -f -"
        )
    }
}

fn summary_of_rollout(rollout: &RolloutReport) -> Summary {
    let revision = &rollout.revision;
    match &rollout.step {
        RolloutStep::Failed(failure) => Summary::new(Health::Stalled, "RolloutFailed", &failure.message),
        RolloutStep::Paused => Summary::new(Health::Paused, "Paused", format!("The rollout of {revision} is paused.")),
        RolloutStep::AwaitingApproval => {
            let message = format!("The rollout waits for {revision} to be put in cluster.approvedRollouts.");
            Summary::new(Health::Reconciling, "AwaitingApproval", message)
        }
        _ => Summary::new(Health::Reconciling, "RollingOut", format!("{revision} is being rolled out.")),
    }
}

fn summary_when_ready(tally: &Tally<'_>, definition: Option<&Definition>) -> Summary {
    let mut message =
        if tally.subjects == 0 { "It selects nothing." } else { "Every target is as claimed." }.to_owned();
    if let Some(warning) = definition.and_then(|definition| definition.warnings.first()) {
        message += &format!(" Warning: {}", warning.message);
    }
    Summary::new(Health::Ready, "Applied", message)
}

/// Other people's conditions stay. `date` is in milliseconds since 1970.
fn conditions_of(rule: &LiveRule<'_>, summary: &Summary, date: i64) -> Vec<RuleCondition> {
    let now = DateTime::from_timestamp_millis(date).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Secs, true);
    let mut others = rule.status.conditions.clone();
    let mut conditions = Vec::new();
    for health in [Health::Ready, Health::Reconciling, Health::Stalled] {
        let ty: &str = health.into();
        let is_true = health == summary.health;
        let status = if is_true { "True" } else { "False" };
        let former = others.extract_if(.., |condition| condition.r#type == ty).last();
        let since = former.filter(|former| former.status == status).and_then(|former| former.last_transition_time);
        conditions.push(RuleCondition {
            r#type: ty.to_owned(),
            status: status.to_owned(),
            reason: summary.reason.clone(),
            message: if is_true || health == Health::Ready { cut(&summary.message) } else { String::new() },
            last_transition_time: Some(since.unwrap_or_else(|| now.clone())),
            observed_generation: Some(rule.generation),
        });
    }
    conditions.extend(others);
    conditions
}

fn cut(message: &str) -> String {
    message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned()
}
