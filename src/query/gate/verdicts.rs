//! Verdicts. Each is seen by those who may see the object that it is about.

use std::collections::HashSet;

use async_graphql::SimpleObject;
use compact_str::CompactString;

use super::access::Way;
use super::kinds::Reference;
use super::{Gate, Seen};
use crate::engine::{Engine, Progress};
use crate::object::{Claimant, Key};
use crate::protocol::{Reason, Verdict};
use crate::query::Fault;
use crate::query::page::{Cut, Position, Window};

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
    pub fn of_subject(claimant: &Claimant, reason: Reason) -> Self {
        Self { key: claimant.subject.clone(), planner: claimant.planner.clone(), about: About::Subject, reason }
    }

    pub fn of_target(engine: &Engine, key: &Key, progress: Progress) -> Option<Self> {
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
        let planners = world.setup.registry.planners_for(key.kind());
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
        match self.about {
            // Whatever the reason: `MatchesNothing` is only found where the subscriber is not missing.
            About::Entity => engine.catalog().foreign_subscriber(&self.key).cloned(),
            About::Subject => Some(engine.world().plans.overruling(&self.claimant())?.claimant.subject.clone()),
            About::Target => None,
        }
    }

    /// None if it has ceased to hold since it was admitted.
    pub fn explain(&self, engine: &Engine, others: &HashSet<Key>) -> Option<VerdictReport> {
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

    /// A finding on a route whose subscriber is in another namespace would tell whether that exists.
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
}
