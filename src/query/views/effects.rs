//! Effects. Each is seen by those who may see its target.

use async_graphql::{Enum, SimpleObject};

use super::kinds::MirroredKind;
use super::objects::named_key;
use super::reference::Reference;
use super::verdicts::{self, BriefVerdict, VerdictReport};
use crate::engine::Progress;
use crate::object::Key;
use crate::protocol::Reason;
use crate::query::Fault;
use crate::query::access::{Facts, Verb, ViewerAccess, Visible, VisibleKey, VisibleKeys};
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
    /// Set if only a part of that object is ours: `patch RULE`, `record RULE` or `condition TYPE`.
    part: Option<String>,
    /// The rule or other planner that answers for it.
    planner: Option<String>,
    state: EffectState,
    /// What is still to be done: create, update, repair, adopt, delete, keep, disown, patch, unpatch or rotate.
    action: Option<&'static str>,
    exists: bool,
    /// Why it failed, is held or is left alone.
    verdict: Option<VerdictReport>,
    /// The verdicts of the subjects that claim it, the winner first, or of those that last did.
    claims: Vec<VerdictReport>,
    /// Whether `claims` leaves out a subject that the viewer may not see.
    has_hidden_claims: bool,
    /// The claim, as YAML.
    desired: Option<String>,
}

pub(super) struct VisibleTarget {
    pub key: Visible<Key>,
    pub progress: Progress,
}

/// In key order.
pub(super) async fn targets(access: &ViewerAccess, namespace: Option<&str>) -> Result<Vec<VisibleTarget>, Fault> {
    let keys = access.read(|facts| facts.targets(namespace));
    let keys = access.keep_visible(Verb::List(namespace), keys).await?;
    access.read_each(&keys, |facts, key| Some(VisibleTarget { progress: facts.progress(key)?, key: key.clone() }))
}

pub async fn count(access: &ViewerAccess, namespace: &str) -> Result<usize, Fault> {
    Ok(targets(access, Some(namespace)).await?.len())
}

pub async fn page(
    access: &ViewerAccess,
    namespace: Option<&str>,
    state: Option<EffectState>,
    planner: Option<&str>,
    window: &Window,
) -> Result<Cut<EffectReport>, Fault> {
    let mut targets = targets(access, namespace).await?;
    if let Some(state) = state {
        targets.retain(|target| state == target.progress.stage.into());
    }
    if let Some(planner) = planner {
        let are_its = access.read_each(&targets, |facts, target| {
            [facts.responsible(&target.key).is_some_and(|claimant| claimant.planner == planner)]
        })?;
        targets = targets.into_iter().zip(are_its).filter(|(_, is_its)| *is_its).map(|(target, _)| target).collect();
    }
    let Cut { items: targets, total, next } = window.cut(targets, false, |target| Position::of(&target.key, ""));
    let mut items = Vec::new();
    for target in targets {
        if let Some(report) = on_key(access, target.key.visible_key()).await? {
            items.push(report);
        }
    }
    Ok(Cut { items, total, next })
}

/// The effect on the target that a selection names. The target need not exist, and its kind need not be mirrored.
pub async fn on_named(access: &ViewerAccess, selection: &Selection) -> Result<Option<EffectReport>, Fault> {
    on_key(access, key_of_named(access, selection).await?.visible_key()).await
}

/// The key that a selection names, if the viewer may get it. Its kind need not be mirrored.
pub(super) async fn key_of_named(access: &ViewerAccess, selection: &Selection) -> Result<Visible<Key>, Fault> {
    let asked = &selection.spec;
    let spec = access.snapshot().setup.kinds.by_resource(asked.kind.group(), &asked.resource).unwrap_or(asked).clone();
    let is_cluster_scoped = access.read(|facts| facts.is_cluster_scoped(&spec.kind));
    named_key(access, selection, &MirroredKind { spec, gap: None, is_cluster_scoped }).await
}

/// The effects on the fields that rules have in somebody else's object.
pub async fn on_patches(access: &ViewerAccess, host: &Key) -> Result<Vec<EffectReport>, Fault> {
    let mut reports = Vec::new();
    for patch in access.keep_visible(Verb::Get, access.read(|facts| facts.patches_of(host))).await? {
        reports.extend(on_key(access, patch.visible_key()).await?);
    }
    Ok(reports)
}

/// None if the key is no target.
pub async fn on_key(access: &ViewerAccess, key: VisibleKey<'_>) -> Result<Option<EffectReport>, Fault> {
    let found = access.read(|facts| {
        let report = report_without_claims(facts, key, facts.progress(&key)?);
        Some((report, verdicts_of_claimants(facts, &key), facts.winning_claim(key)))
    });
    let Some((mut report, claimants, claim)) = found else { return Ok(None) };
    access.budget().spend_items(1)?;
    access.budget().spend_bytes(claim.as_ref().map_or(0, |claim| claim.size()))?;
    let count = claimants.len();
    let claimants = access.keep_visible(Verb::Get, claimants).await?;
    report.has_hidden_claims = claimants.len() < count;
    report.claims = verdicts::explain_all(access, &claimants).await?;
    report.desired = claim.map(|claim| yaml::write(&claim.redacted()));
    Ok(Some(report))
}

fn report_without_claims(facts: Facts<'_>, key: VisibleKey<'_>, progress: Progress) -> EffectReport {
    let verdict = BriefVerdict::of_target(facts, &key, progress).and_then(|brief| key.cover(brief));
    EffectReport {
        target: Reference::of(facts, key),
        part: key.part().map(|part| part.words().join(" ")),
        planner: facts.responsible(&key).map(|claimant| claimant.planner.to_string()),
        state: progress.stage.into(),
        action: progress.effect.map(Into::into),
        exists: facts.exists(key),
        verdict: verdict.and_then(|brief| verdicts::explain(facts, &brief, &VisibleKeys::default())),
        claims: Vec::new(),
        has_hidden_claims: false,
        desired: None,
    }
}

fn verdicts_of_claimants(facts: Facts<'_>, target: &Key) -> Vec<BriefVerdict> {
    let verdict_of = |claimant| {
        let reason = facts.subject_reason(claimant).unwrap_or(Reason::SubjectGone);
        BriefVerdict::of_subject(claimant, reason)
    };
    facts.claimants(target).into_iter().map(verdict_of).collect()
}
