//! Verdicts and effects. Each is seen by those who may see the object that it is about.

use std::collections::HashSet;

use async_graphql::{Enum, SimpleObject};
use compact_str::CompactString;

use super::access::Way;
use super::kinds::{Mirrored, Reference, is_cluster_scoped};
use super::{Gate, Seen};
use crate::engine::{Engine, Progress};
use crate::object::{Claimant, Key, secret, yaml};
use crate::planners::{Reason, Verdict};
use crate::query::Fault;
use crate::query::page::{Cut, Position, Window};
use crate::query::selection::Selection;

/// Why an object got what it got, or nothing.
#[derive(SimpleObject)]
#[graphql(name = "Verdict")]
pub struct VerdictReport {
    about: Reference,
    /// Where it belongs, also when it is about a Namespace.
    namespace: Option<String>,
    planner: String,
    reason: &'static str,
    message: String,
    needs_attention: bool,
}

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

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum About {
    Subject,
    Target,
    Entity,
}

/// A verdict without its sentence, which is worked out only for those on a page.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Judgement {
    pub key: Key,
    pub planner: CompactString,
    about: About,
    pub reason: Reason,
}

#[derive(Default)]
pub struct VerdictFilter {
    pub attention: bool,
    pub planner: Option<String>,
    pub reason: Option<String>,
}

impl VerdictFilter {
    fn passes(&self, Judgement { planner, reason, .. }: &Judgement) -> bool {
        (!self.attention || reason.needs_attention())
            && self.planner.as_ref().is_none_or(|wanted| wanted == planner)
            && self.reason.as_ref().is_none_or(|wanted| wanted == <&str>::from(reason))
    }
}

impl Judgement {
    fn of_subject(claimant: &Claimant, reason: Reason) -> Self {
        Self { key: claimant.subject.clone(), planner: claimant.planner.clone(), about: About::Subject, reason }
    }

    fn of_target(engine: &Engine, key: &Key, progress: Progress) -> Option<Self> {
        let (reason, planner) = (progress.reason?, engine.world().responsible(key)?.planner.clone());
        Some(Self { key: key.clone(), planner, about: About::Target, reason })
    }

    pub fn of_entity(engine: &Engine, key: &Key) -> Option<Self> {
        let reason = engine.catalog().finding(key)?.reason;
        Some(Self { key: key.clone(), planner: "catalog".into(), about: About::Entity, reason })
    }

    /// As a subject and as a part of the catalog.
    fn of_object(engine: &Engine, key: &Key) -> Vec<Self> {
        let world = engine.world();
        let planners = world.setup.planners_for(key.kind());
        let claimants = planners.map(|planner| Claimant { subject: key.clone(), planner: planner.name().into() });
        let planned =
            claimants.filter_map(|claimant| Some(Self::of_subject(&claimant, world.plans.reason(&claimant)?)));
        planned.chain(Self::of_entity(engine, key)).collect()
    }

    fn claimant(&self) -> Claimant {
        Claimant { subject: self.key.clone(), planner: self.planner.clone() }
    }

    /// Somebody else's object that the verdict tells of.
    fn tells_of(&self, engine: &Engine) -> Option<Key> {
        match (self.about, self.reason) {
            (About::Entity, Reason::SubscriberMissing | Reason::SubscriberUnlabelled) => {
                engine.catalog().foreign_subscriber(&self.key).cloned()
            }
            (About::Subject, _) => Some(engine.world().plans.overruling(&self.claimant())?.claimant.subject.clone()),
            _ => None,
        }
    }

    /// None if it has ceased to hold since it was admitted.
    fn explain(&self, engine: &Engine, others: &HashSet<Key>) -> Option<VerdictReport> {
        let mut verdict = match self.about {
            About::Subject => engine.world().explain(&self.claimant()),
            About::Target => engine.explain_target(&self.key, self.reason),
            About::Entity => engine.catalog().finding(&self.key).filter(|now| now.reason == self.reason)?.clone(),
        };
        if verdict.reason == Reason::Overruled && self.tells_of(engine).is_some_and(|key| !others.contains(&key)) {
            verdict.message =
                "An object that you may not see wants a different target of that name, and came first.".into();
        }
        let Verdict { reason, message } = verdict;
        Some(VerdictReport {
            about: Reference::of(engine, &self.key),
            namespace: Some(self.key.home().to_owned()).filter(|home| !home.is_empty()),
            planner: self.planner.to_string(),
            reason: reason.into(),
            message,
            needs_attention: reason.needs_attention(),
        })
    }
}

impl Gate {
    /// In key order.
    pub(super) async fn targets(&self, namespace: Option<&str>) -> Result<Vec<(Key, Progress)>, Fault> {
        let keys = self.admit(Way::List(namespace), self.read(|engine| engine.targets(namespace)), |key| key).await?;
        self.read_each(&keys, |engine, key| Some((key.clone(), engine.progress(key)?)))
    }

    /// In no order. `targets` are what [`Self::targets`] gave for the same namespace.
    pub(super) async fn judgements(
        &self,
        namespace: Option<&str>,
        targets: &[(Key, Progress)],
        filter: &VerdictFilter,
    ) -> Result<Vec<Judgement>, Fault> {
        let mut all: Vec<Judgement> = self.read(|engine| {
            let world = engine.world();
            let Some(namespace) = namespace else {
                let planned = world.plans.subjects().map(|(claimant, reason)| Judgement::of_subject(claimant, reason));
                let found = engine.catalog().iter().filter(|(_, entity)| entity.finding.is_some());
                return planned.chain(found.filter_map(|(key, _)| Judgement::of_entity(engine, key))).collect();
            };
            let inside =
                world.mirror.kinds().iter().flat_map(|spec| world.mirror.objects_in(&spec.kind, Some(namespace)));
            let keys = inside.map(|object| object.key.clone()).chain([Key::of_namespace(namespace)]);
            keys.flat_map(|key| Judgement::of_object(engine, &key)).collect()
        });
        all.extend(self.read_each(targets, |engine, (key, progress)| Judgement::of_target(engine, key, *progress))?);
        all.retain(|judgement| filter.passes(judgement));
        self.admit_judgements(Way::List(namespace), all).await
    }

    pub(super) async fn admit_judgements(&self, way: Way<'_>, all: Vec<Judgement>) -> Result<Vec<Judgement>, Fault> {
        self.without_foreign(self.admit(way, all, |judgement| &judgement.key).await?).await
    }

    /// A finding about a subscriber in another namespace would tell whether that exists.
    async fn without_foreign(&self, all: Vec<Judgement>) -> Result<Vec<Judgement>, Fault> {
        let (findings, mut kept): (Vec<_>, Vec<_>) = all.into_iter().partition(|one| one.about == About::Entity);
        let paired = self.read_each(&findings, |engine, one| [(one.tells_of(engine), one.clone())])?;
        let (foreign, own): (Vec<_>, Vec<_>) = paired.into_iter().partition(|(other, _)| other.is_some());
        let foreign = self.admit(Way::List(None), foreign, |(other, one)| other.as_ref().unwrap_or(&one.key)).await?;
        kept.extend(own.into_iter().chain(foreign).map(|(_, one)| one));
        Ok(kept)
    }

    pub(super) async fn explain(&self, admitted: &[Judgement]) -> Result<Vec<VerdictReport>, Fault> {
        self.budget().spend_items(admitted.len())?;
        let others = self.read_each(admitted, |engine, one| one.tells_of(engine))?;
        let others = self.admit(Way::Get, others, |key| key).await?.into_iter().collect();
        self.read_each(admitted, |engine, one| one.explain(engine, &others))
    }

    pub async fn verdicts(
        &self,
        namespace: Option<&str>,
        filter: &VerdictFilter,
        window: &Window,
    ) -> Result<Cut<VerdictReport>, Fault> {
        let mut all = self.judgements(namespace, &self.targets(namespace).await?, filter).await?;
        all.sort();
        let position = |one: &Judgement| Position::of(&one.key, &format!("{} {}", one.planner, one.about as u8));
        let Cut { items, total, next } = window.cut(all, false, position);
        Ok(Cut { items: self.explain(&items).await?, total, next })
    }

    pub async fn verdicts_on(&self, object: &Seen) -> Result<Vec<VerdictReport>, Fault> {
        let all = self.read(|engine| {
            let as_target =
                engine.progress(&object.key).and_then(|progress| Judgement::of_target(engine, &object.key, progress));
            Judgement::of_object(engine, &object.key).into_iter().chain(as_target).collect()
        });
        self.explain(&self.without_foreign(all).await?).await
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
