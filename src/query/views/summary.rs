//! Counts, for a namespace or the cluster. They count only what the viewer may see.

use std::collections::BTreeMap;

use async_graphql::SimpleObject;

use super::effects::{self, EffectState, VisibleTarget};
use super::kinds::{KindState, state_of};
use super::reference::Reference;
use super::verdicts::{self, BriefVerdict, VerdictFilter};
use super::{namespaces, status};
use crate::query::Fault;
use crate::query::access::{Verb, ViewerAccess, Visible, VisibleObject};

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
pub struct EffectCount {
    pub(super) state: EffectState,
    pub(super) count: usize,
}

#[derive(SimpleObject)]
struct VerdictCount {
    planner: String,
    reason: &'static str,
    needs_attention: bool,
    count: usize,
}

/// Without a namespace, it is of the cluster.
pub async fn of(access: &ViewerAccess, namespace: Option<&str>) -> Result<Summary, Fault> {
    access.budget().spend_items(1)?;
    let kinds = count_kinds(access, namespace).await?;
    let targets = effects::targets(access, namespace).await?;
    let briefs = verdicts::list_briefly(access, namespace, &targets, &VerdictFilter::default()).await?;
    let verdicts = count_verdicts(&briefs);
    access.budget().spend_items(kinds.len() + verdicts.len())?;
    Ok(Summary {
        complete: status::is_complete(access),
        namespaces: namespaces::of_viewer(access, namespace).await?.len(),
        attention: briefs.iter().filter(|brief| brief.reason.needs_attention()).count(),
        kinds,
        effects: count_effects(&targets),
        verdicts,
    })
}

async fn count_kinds(access: &ViewerAccess, namespace: Option<&str>) -> Result<Vec<KindCount>, Fault> {
    let mut counts = Vec::new();
    for spec in access.kinds().iter() {
        let objects = access.read(|facts| facts.objects_in(&spec.kind, namespace).collect());
        let objects = access.visible_objects(Verb::List(namespace), objects).await?;
        if let Some(count) = count_objects(access, &objects) {
            counts.push(count);
        }
        access.budget().time_left()?;
    }
    Ok(counts)
}

/// The objects are of one kind. None if there are none.
fn count_objects(access: &ViewerAccess, objects: &[VisibleObject]) -> Option<KindCount> {
    let first = objects.first()?.visible_key();
    let spec = access.kinds().describe(first.kind());
    let (kind, state) = access.read(|facts| (Reference::of(facts, first).kind, state_of(facts, &spec)));
    let readiness: Vec<bool> = objects.iter().filter_map(|object| object.is_ready()).collect();
    let ready = readiness.iter().filter(|is_ready| **is_ready).count();
    let not_ready = readiness.len() - ready;
    Some(KindCount { schema: spec.schema(), kind, state, count: objects.len(), ready, not_ready })
}

fn count_effects(targets: &[VisibleTarget]) -> Vec<EffectCount> {
    let counts = tally(targets.iter().map(|target| target.progress.stage));
    counts.into_iter().map(|(stage, count)| EffectCount { state: stage.into(), count }).collect()
}

fn count_verdicts(briefs: &[Visible<BriefVerdict>]) -> Vec<VerdictCount> {
    let counts = tally(briefs.iter().map(|brief| (brief.planner.as_str(), brief.reason)));
    let reports = counts.into_iter().map(|((planner, reason), count)| VerdictCount {
        planner: planner.to_owned(),
        reason: reason.into(),
        needs_attention: reason.needs_attention(),
        count,
    });
    reports.collect()
}

/// How often each item occurs.
pub(super) fn tally<T: Ord>(items: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    for item in items {
        *counts.entry(item).or_default() += 1;
    }
    counts
}
