//! Effects. Each is seen by those who may see its target.

use std::collections::HashSet;

use async_graphql::{Enum, SimpleObject};

use super::access::Way;
use super::kinds::{Mirrored, Reference, is_cluster_scoped};
use super::verdicts::{Judgement, VerdictReport};
use super::{Gate, Seen};
use crate::engine::Progress;
use crate::object::{Claimant, Key, secret};
use crate::protocol::Reason;
use crate::query::Fault;
use crate::query::page::{Cut, Position, Window};
use crate::query::selection::Selection;
use crate::syntax::yaml;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
#[graphql(remote = "crate::engine::Stage")]
pub enum EffectState {
    Applied,
    Pending,
    /// It would be written, with write access.
    Planned,
    Failed,
    LeftAlone,
}

/// A target: why it exists, and what is being done about it.
#[derive(SimpleObject)]
#[graphql(name = "Effect")]
pub struct EffectReport {
    target: Reference,
    state: EffectState,
    /// What is still to be done: create, update, repair, adopt, delete, keep or disown.
    action: Option<&'static str>,
    exists: bool,
    /// Why it failed, is held or is left alone.
    verdict: Option<VerdictReport>,
    /// The verdicts of the subjects that claim it, the winner first, or of those that last did.
    claims: Vec<VerdictReport>,
    /// The claim, as YAML.
    desired: Option<String>,
}

impl Gate {
    /// In key order.
    pub(super) async fn targets(&self, namespace: Option<&str>) -> Result<Vec<(Key, Progress)>, Fault> {
        let keys = self.admit(Way::List(namespace), self.read(|engine| engine.targets(namespace)), |key| key).await?;
        self.read_each(&keys, |engine, key| Some((key.clone(), engine.progress(key)?)))
    }

    pub async fn count_effects(&self, namespace: &str) -> Result<usize, Fault> {
        Ok(self.targets(Some(namespace)).await?.len())
    }

    pub async fn effects(
        &self,
        namespace: Option<&str>,
        state: Option<EffectState>,
        window: &Window,
    ) -> Result<Cut<EffectReport>, Fault> {
        let mut targets = self.targets(namespace).await?;
        targets.retain(|(_, progress)| state.is_none_or(|state| state == progress.stage.into()));
        let Cut { items: targets, total, next } = window.cut(targets, false, |(key, _)| Position::of(key, ""));
        let mut items = Vec::new();
        for (key, _) in targets {
            items.extend(self.effect(&key).await?);
        }
        Ok(Cut { items, total, next })
    }

    /// A target need not exist, and its kind need not be mirrored.
    pub async fn why(&self, selection: &Selection) -> Result<Option<EffectReport>, Fault> {
        let (group, resource) = (selection.spec.kind.group(), &selection.spec.resource);
        let known = self.read(|engine| engine.world().setup.kinds.by_resource(group, resource).cloned());
        let spec = known.unwrap_or_else(|| selection.spec.clone());
        let mirrored =
            Mirrored { is_cluster_scoped: self.read(|engine| is_cluster_scoped(engine, &spec.kind)), spec, gap: None };
        self.effect(&self.named(selection, &mirrored).await?).await
    }

    pub async fn why_of(&self, object: &Seen) -> Result<Option<EffectReport>, Fault> {
        self.effect(&object.key).await
    }

    /// For a key that has been admitted.
    async fn effect(&self, key: &Key) -> Result<Option<EffectReport>, Fault> {
        let found = self.read(|engine| {
            let (world, progress) = (engine.world(), engine.progress(key)?);
            let mut claimants: Vec<&Claimant> = world.claimants(key).collect();
            if claimants.is_empty() {
                claimants.extend(world.recorded(key));
            }
            let judge =
                |claimant| Judgement::of_subject(claimant, world.plans.reason(claimant).unwrap_or(Reason::SubjectGone));
            let report = EffectReport {
                target: Reference::of(engine, key),
                state: progress.stage.into(),
                action: progress.effect.map(Into::into),
                exists: world.mirror.get(key).is_some(),
                verdict: Judgement::of_target(engine, key, progress)
                    .and_then(|one| one.explain(engine, &HashSet::new())),
                claims: Vec::new(),
                desired: None,
            };
            Some((
                report,
                claimants.into_iter().map(judge).collect(),
                world.winner(key).map(|stake| stake.claim.clone()),
            ))
        });
        let Some((report, claims, claim)) = found else { return Ok(None) };
        self.budget().spend_items(1)?;
        self.budget().spend_bytes(claim.as_ref().map_or(0, |claim| claim.body.size()))?;
        let mut desired = claim.map(|claim| claim.object());
        desired.iter_mut().filter(|_| key.kind().is_secret()).for_each(secret::redact);
        let claims = self.admit(Way::Get, claims, |one: &Judgement| &one.key).await?;
        Ok(Some(EffectReport {
            claims: self.explain(&claims).await?,
            desired: desired.as_ref().map(yaml::write),
            ..report
        }))
    }
}
