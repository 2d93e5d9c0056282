//! Results, as the engine states them. `docs/events.md` describes their data.

use std::sync::Arc;

use serde_json::{Value, json};

use super::World;
use crate::catalog::Entity;
use crate::object::{Cause, Claimant, Key, secret};
use crate::planners::Claim;
use crate::protocol::{Announcement, ResultType, Verdict};
use crate::syntax::{SharedText, json};

/// Knative's Kafka Broker takes 1 MiB with the headers. It answers more with 503, which would be retried for ever.
const MAX_DATA_BYTES: usize = 1_000_000;
/// These are left out of a result that is too large, in this order, until it fits.
const UNBOUNDED_FIELDS: [&str; 4] = ["object", "entity", "actor", "message"];

/// A result about a target.
pub struct EffectResult<'a> {
    pub ty: ResultType,
    pub target: &'a Key,
    pub claimant: &'a Claimant,
    pub verdict: Verdict,
    pub claim: Option<&'a Claim>,
    /// What was done or tried.
    pub effect: Option<&'static str>,
}

impl EffectResult<'_> {
    pub fn announce(self, world: World<'_>, cause: &Cause) -> Announcement {
        let mut data = json!({
            "target": self.target.reference(),
            "subject": self.claimant.subject.reference(),
            "planner": self.claimant.planner,
            "reason": <&str>::from(self.verdict.reason),
            "message": self.verdict.message,
        });
        if let Some(claim) = self.claim {
            data["object"] = claim.object();
            if self.target.kind().is_secret() {
                secret::redact(&mut data["object"]);
            }
        }
        if self.target.is_patch() {
            data["patch"] = true.into();
        }
        if let Some(effect) = self.effect {
            data["effect"] = effect.into();
        }
        if let Some(actor) = cause.actor.as_ref().or(world.mirror.actor(&self.claimant.subject)) {
            data["actor"] = json!(actor);
        }
        Announcement::new(self.ty, self.target.path().into(), self.target, data, cause)
    }
}

impl Announcement {
    pub(super) fn of_entity(ty: ResultType, source: &Key, entity: &Entity, cause: &Cause) -> Self {
        let data = json!({"ref": entity.reference, "entity": entity.value()});
        Self::new(ty, entity.reference.clone(), source, data, cause)
    }

    fn new(ty: ResultType, key: Arc<str>, about: &Key, data: Value, cause: &Cause) -> Self {
        let data = SharedText::new(&text_within_limit(data));
        Self { ty, id: None, key, about: about.clone(), data, cause: cause.clone() }
    }
}

fn text_within_limit(mut data: Value) -> String {
    let mut text = data.to_string();
    for field in UNBOUNDED_FIELDS {
        if text.len() > MAX_DATA_BYTES && !json::take(&mut data, field).is_null() {
            data["truncated"] = true.into();
            text = data.to_string();
        }
    }
    text
}
