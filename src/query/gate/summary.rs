//! Counts, for a namespace or the cluster. They count only what the viewer may see.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use async_graphql::SimpleObject;

use super::access::Way;
use super::effects::EffectState;
use super::kinds::{KindState, Reference, state_of};
use super::verdicts::VerdictFilter;
use super::{Gate, Seen};
use crate::object::{Key, Kind};
use crate::query::Fault;
use crate::query::page::{Cut, Position, Window};

#[derive(SimpleObject)]
pub struct Summary {
    /// False while the mirror is incomplete, when there may be more than is counted.
    complete: bool,
    namespaces: usize,
    /// Verdicts that need attention.
    attention: usize,
    /// The kinds that have objects.
    kinds: Vec<KindCount>,
    effects: Vec<EffectCount>,
    verdicts: Vec<VerdictCount>,
}

#[derive(SimpleObject)]
struct KindCount {
    schema: String,
    kind: String,
    state: KindState,
    count: usize,
    ready: usize,
    not_ready: usize,
}

#[derive(SimpleObject)]
struct EffectCount {
    state: EffectState,
    count: usize,
}

#[derive(SimpleObject)]
struct VerdictCount {
    planner: String,
    reason: &'static str,
    needs_attention: bool,
    count: usize,
}

pub struct NamespaceReport {
    pub name: String,
    pub attention: usize,
}

fn tally<T: Ord>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = (T, usize)> {
    let mut counts = BTreeMap::new();
    items.into_iter().for_each(|item| *counts.entry(item).or_default() += 1);
    counts.into_iter()
}

impl Gate {
    pub async fn summary(&self, namespace: Option<&str>) -> Result<Summary, Fault> {
        self.budget().spend_items(1)?;
        let mut kinds = Vec::new();
        for spec in self.shard().kinds().iter() {
            let objects =
                self.read(|engine| engine.world().mirror.objects_in(&spec.kind, namespace).cloned().collect());
            kinds.extend(self.count(&self.admit_objects(Way::List(namespace), objects).await?));
            self.budget().time_left()?;
        }
        let targets = self.targets(namespace).await?;
        let judgements = self.judgements(namespace, &targets, &VerdictFilter::default()).await?;
        let verdicts =
            tally(judgements.iter().map(|one| (one.planner.as_str(), one.reason))).map(|((planner, reason), count)| {
                VerdictCount {
                    planner: planner.to_owned(),
                    reason: reason.into(),
                    needs_attention: reason.needs_attention(),
                    count,
                }
            });
        let (verdicts, stages): (Vec<_>, _) =
            (verdicts.collect(), tally(targets.iter().map(|(_, progress)| progress.stage)));
        let effects: Vec<_> = stages.map(|(stage, count)| EffectCount { state: stage.into(), count }).collect();
        self.budget().spend_items(kinds.len() + verdicts.len())?;
        Ok(Summary {
            complete: self.status().complete,
            namespaces: self.own_namespaces(namespace).await?.len(),
            attention: judgements.iter().filter(|one| one.reason.needs_attention()).count(),
            kinds,
            effects,
            verdicts,
        })
    }

    fn count(&self, objects: &[Seen]) -> Option<KindCount> {
        let key = &objects.first()?.key;
        let spec = self.shard().kinds().describe(key.kind());
        let (kind, state) = self.read(|engine| (Reference::of(engine, key).kind, state_of(engine, &spec)));
        let said: Vec<bool> = objects.iter().filter_map(|object| object.is_ready()).collect();
        let ready = said.iter().filter(|is_ready| **is_ready).count();
        Some(KindCount {
            schema: spec.schema(),
            kind,
            state,
            count: objects.len(),
            ready,
            not_ready: said.len() - ready,
        })
    }

    /// Those that the viewer may get, or in which there is something that the viewer may list. In order.
    async fn own_namespaces(&self, only: Option<&str>) -> Result<Vec<Key>, Fault> {
        let mut all: Vec<Key> = self.read(|engine| {
            let mirror = engine.world().mirror;
            match only {
                Some(name) => {
                    mirror.get(&Key::of_namespace(name)).map(|object| object.key.clone()).into_iter().collect()
                }
                None => mirror.objects(Kind::namespace()).map(|object| object.key.clone()).collect(),
            }
        });
        if self.sees_every(Kind::namespace()).await? {
            return Ok(all);
        }
        let mut samples = all.clone();
        for spec in self.shard().kinds().iter().filter(|spec| !spec.kind.is_cluster_scoped()) {
            samples.extend(self.samples(&spec.kind, only));
        }
        let samples = self.admit(Way::List(only), samples, |key| key).await?;
        let homes: BTreeSet<&str> = samples.iter().map(Key::home).collect();
        all.retain(|key| homes.contains(key.name()));
        Ok(all)
    }

    pub async fn namespaces(
        &self,
        search: &str,
        attention: bool,
        window: &Window,
    ) -> Result<Cut<NamespaceReport>, Fault> {
        let filter = VerdictFilter { attention: true, ..VerdictFilter::default() };
        let judgements = self.judgements(None, &self.targets(None).await?, &filter).await?;
        let counts: HashMap<&str, usize> = tally(judgements.iter().map(|one| one.key.home())).collect();
        let (mut all, search) = (self.own_namespaces(None).await?, search.trim().to_lowercase());
        all.retain(|key| key.name().contains(&search) && (!attention || counts.contains_key(key.name())));
        let Cut { items, total, next } = window.cut(all, false, |key| Position::of(key, ""));
        self.budget().spend_items(items.len())?;
        let report = |key: &Key| NamespaceReport {
            name: key.name().to_owned(),
            attention: counts.get(key.name()).copied().unwrap_or(0),
        };
        Ok(Cut { items: items.iter().map(report).collect(), total, next })
    }
}
