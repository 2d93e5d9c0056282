//! Results, as the engine states them. `docs/events.md` describes their data.

use std::sync::Arc;

use serde_json::{Value, json};

use super::World;
use crate::catalog::Entity;
use crate::object::{Cause, Claimant, Key, secret};
use crate::planners::{Claim, Verdict};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumIter)]
pub enum ResultType {
    #[strum(serialize = "dev.chandler.effect.planned")]
    Planned,
    #[strum(serialize = "dev.chandler.effect.withdrawn")]
    Withdrawn,
    #[strum(serialize = "dev.chandler.effect.applied")]
    Applied,
    #[strum(serialize = "dev.chandler.effect.released")]
    Released,
    #[strum(serialize = "dev.chandler.effect.failed")]
    Failed,
    #[strum(serialize = "dev.chandler.catalog.updated")]
    Updated,
    #[strum(serialize = "dev.chandler.catalog.removed")]
    Removed,
}

impl ResultType {
    /// About something that no longer exists, so the mirror does not bound how many there are.
    pub fn is_removal(self) -> bool {
        matches!(self, Self::Withdrawn | Self::Released | Self::Removed)
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Announcement {
    pub ty: ResultType,
    /// Set where it must be the same each time the result is announced.
    pub id: Option<String>,
    /// The target's path or the entity's ref. Results are ordered, and coalesce, by this.
    pub key: Arc<str>,
    pub namespace: String,
    /// JSON.
    pub data: String,
    pub cause: Cause,
}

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
        if let Some(effect) = self.effect {
            data["effect"] = effect.into();
        }
        if let Some(actor) = cause.actor.as_ref().or(world.mirror.actor(&self.claimant.subject)) {
            data["actor"] = json!(actor);
        }
        Announcement::new(self.ty, self.target.path().into(), self.target, &data, cause)
    }
}

impl Announcement {
    pub(super) fn of_entity(ty: ResultType, source: &Key, entity: &Entity, cause: &Cause) -> Self {
        let data = json!({"ref": entity.reference, "entity": entity.value()});
        Self::new(ty, entity.reference.clone(), source, &data, cause)
    }

    fn new(ty: ResultType, key: Arc<str>, about: &Key, data: &Value, cause: &Cause) -> Self {
        Self { ty, id: None, key, namespace: about.home().to_owned(), data: data.to_string(), cause: cause.clone() }
    }
}
