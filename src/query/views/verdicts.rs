//! Verdicts. Each is seen by those who may see the object that it is about.

use async_graphql::{Enum, SimpleObject};
use compact_str::CompactString;

use super::effects::{self, VisibleTarget};
use super::reference::Reference;
use crate::engine::Progress;
use crate::object::{Claimant, Key};
use crate::protocol::{Reason, Verdict};
use crate::query::Fault;
use crate::query::access::{Facts, Keyed, Verb, ViewerAccess, Visible, VisibleKey, VisibleKeys};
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

// Cursors hold these by their number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Enum)]
pub enum VerdictAbout {
    Subject,
    Target,
    /// A part of the event mesh.
    Entity,
}

/// A verdict without its message, which is worked out only for those on a page. Pages are in the fields' order.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct BriefVerdict {
    pub key: Key,
    pub planner: CompactString,
    pub about: VerdictAbout,
    pub reason: Reason,
}

impl Keyed for BriefVerdict {
    fn key(&self) -> &Key {
        &self.key
    }
}

impl BriefVerdict {
    pub fn of_subject(claimant: &Claimant, reason: Reason) -> Self {
        Self { key: claimant.subject.clone(), planner: claimant.planner.clone(), about: VerdictAbout::Subject, reason }
    }

    pub fn of_target(facts: Facts<'_>, key: &Key, progress: Progress) -> Option<Self> {
        let reason = progress.reason?;
        let planner = facts.responsible(key)?.planner.clone();
        Some(Self { key: key.clone(), planner, about: VerdictAbout::Target, reason })
    }

    pub fn of_entity(facts: Facts<'_>, key: &Key) -> Option<Self> {
        Some(Self::of_finding(key, facts.finding_reason(key)?))
    }

    /// Whether it is on a subject that its planner does not pass over.
    pub fn is_on_selected_subject(&self) -> bool {
        self.about == VerdictAbout::Subject && !self.reason.passes_over()
    }

    fn of_finding(key: &Key, reason: Reason) -> Self {
        Self { key: key.clone(), planner: "catalog".into(), about: VerdictAbout::Entity, reason }
    }

    /// The verdicts on an object as a subject, and as a part of the catalog.
    fn of_object(facts: Facts<'_>, key: &Key) -> Vec<Self> {
        let of_claimant = |claimant| Some(Self::of_subject(&claimant, facts.subject_reason(&claimant)?));
        let planned = facts.possible_claimants(key).filter_map(of_claimant);
        planned.chain(Self::of_entity(facts, key)).collect()
    }

    /// Somebody else's object that the verdict tells of.
    fn other_object(&self, facts: Facts<'_>) -> Option<Key> {
        match self.about {
            // Whatever the reason: `MatchesNothing` is only found where the subscriber is not missing.
            VerdictAbout::Entity => facts.foreign_subscriber(&self.key).cloned(),
            VerdictAbout::Subject => {
                let claimant = Claimant { subject: self.key.clone(), planner: self.planner.clone() };
                facts.overruling_subject(&claimant).cloned()
            }
            VerdictAbout::Target => None,
        }
    }

    fn position(&self) -> Position {
        Position::of(&self.key, &format!("{} {}", self.planner, self.about as u8))
    }
}

#[derive(Default)]
pub struct VerdictFilter {
    pub attention: bool,
    pub planner: Option<String>,
    pub reason: Option<String>,
    pub about: Option<VerdictAbout>,
    pub selected: bool,
}

impl VerdictFilter {
    fn passes(&self, brief: &BriefVerdict) -> bool {
        let BriefVerdict { planner, reason, about, .. } = brief;
        (!self.attention || reason.needs_attention())
            && (!self.selected || brief.is_on_selected_subject())
            && self.about.is_none_or(|wanted| wanted == *about)
            && self.planner.as_ref().is_none_or(|wanted| wanted == planner)
            && self.reason.as_ref().is_none_or(|wanted| wanted == <&str>::from(reason))
    }
}

pub async fn page(
    access: &ViewerAccess,
    namespace: Option<&str>,
    filter: &VerdictFilter,
    window: &Window,
) -> Result<Cut<VerdictReport>, Fault> {
    let targets = effects::targets(access, namespace).await?;
    let mut all = list_briefly(access, namespace, &targets, filter).await?;
    all.sort();
    let Cut { items, total, next } = window.cut(all, false, |brief| brief.position());
    Ok(Cut { items: explain_all(access, &items).await?, total, next })
}

/// The verdicts on one object: as a subject, as a part of the catalog, and as a target.
pub async fn on_key(access: &ViewerAccess, key: VisibleKey<'_>) -> Result<Vec<VerdictReport>, Fault> {
    let all = access.read(|facts| {
        let as_target = facts.progress(&key).and_then(|progress| BriefVerdict::of_target(facts, &key, progress));
        let all = BriefVerdict::of_object(facts, &key).into_iter().chain(as_target);
        all.filter_map(|brief| key.cover(brief)).collect()
    });
    let shown = without_hidden_subscribers(access, all).await?;
    explain_all(access, &shown).await
}

/// In no order. `targets` are what [`effects::targets`] gave for the same namespace.
pub(super) async fn list_briefly(
    access: &ViewerAccess,
    namespace: Option<&str>,
    targets: &[VisibleTarget],
    filter: &VerdictFilter,
) -> Result<Vec<Visible<BriefVerdict>>, Fault> {
    let mut all = access.read(|facts| match namespace {
        Some(namespace) => on_objects_in(facts, namespace),
        None => on_all_objects(facts),
    });
    let on_targets =
        access.read_each(targets, |facts, target| BriefVerdict::of_target(facts, &target.key, target.progress))?;
    all.extend(on_targets);
    all.retain(|brief| filter.passes(brief));
    keep_shown(access, Verb::List(namespace), all).await
}

fn on_all_objects(facts: Facts<'_>) -> Vec<BriefVerdict> {
    let planned = facts.subject_reasons().map(|(claimant, reason)| BriefVerdict::of_subject(claimant, reason));
    let found = facts.finding_reasons().map(|(key, reason)| BriefVerdict::of_finding(key, reason));
    planned.chain(found).collect()
}

/// A Namespace counts as being in itself.
fn on_objects_in(facts: Facts<'_>, namespace: &str) -> Vec<BriefVerdict> {
    let itself = Key::of_namespace(namespace);
    let inside = facts.kinds().iter().flat_map(|spec| facts.keys_in(&spec.kind, Some(namespace)));
    inside.chain([&itself]).flat_map(|key| BriefVerdict::of_object(facts, key)).collect()
}

/// Keeps the verdicts that may be shown to the viewer.
pub(super) async fn keep_shown(
    access: &ViewerAccess,
    verb: Verb<'_>,
    all: Vec<BriefVerdict>,
) -> Result<Vec<Visible<BriefVerdict>>, Fault> {
    let visible = access.keep_visible(verb, all).await?;
    without_hidden_subscribers(access, visible).await
}

/// A finding on a route whose subscriber is in another namespace. It tells whether that subscriber exists.
struct ForeignFinding {
    subscriber: Key,
    finding: Visible<BriefVerdict>,
}

impl Keyed for ForeignFinding {
    fn key(&self) -> &Key {
        &self.subscriber
    }
}

/// Drops each [`ForeignFinding`] whose subscriber the viewer may not see.
async fn without_hidden_subscribers(
    access: &ViewerAccess,
    all: Vec<Visible<BriefVerdict>>,
) -> Result<Vec<Visible<BriefVerdict>>, Fault> {
    let (findings, mut kept): (Vec<_>, Vec<_>) = all.into_iter().partition(|brief| brief.about == VerdictAbout::Entity);
    let subscribers = access.read_each(&findings, |facts, finding| [finding.other_object(facts)])?;
    let mut foreign = Vec::new();
    for (finding, subscriber) in findings.into_iter().zip(subscribers) {
        match subscriber {
            Some(subscriber) => foreign.push(ForeignFinding { subscriber, finding }),
            None => kept.push(finding),
        }
    }
    let foreign = access.keep_visible(Verb::List(None), foreign).await?;
    kept.extend(foreign.into_iter().map(|visible| visible.into_inner().finding));
    Ok(kept)
}

/// Works out the messages.
pub(super) async fn explain_all(
    access: &ViewerAccess,
    briefs: &[Visible<BriefVerdict>],
) -> Result<Vec<VerdictReport>, Fault> {
    access.budget().spend_items(briefs.len())?;
    let others = access.read_each(briefs, |facts, brief| brief.other_object(facts))?;
    let others: VisibleKeys = access.keep_visible(Verb::Get, others).await?.into_iter().collect();
    access.read_each(briefs, |facts, brief| explain(facts, brief, &others))
}

/// The message may name an overruling subject only if that is among `others`. None if a finding has ceased to hold
/// since it was checked.
pub(super) fn explain(facts: Facts<'_>, brief: &Visible<BriefVerdict>, others: &VisibleKeys) -> Option<VerdictReport> {
    let key = brief.visible_key();
    let Verdict { reason, mut message } = match brief.about {
        VerdictAbout::Subject => facts.subject_verdict(key, &brief.planner),
        VerdictAbout::Target => facts.target_verdict(key, brief.reason),
        VerdictAbout::Entity => facts.finding(key).filter(|now| now.reason == brief.reason)?.clone(),
    };
    if reason == Reason::Overruled && brief.other_object(facts).is_some_and(|other| !others.contains(&other)) {
        message = "An object that you may not see wants a different target of that name, and came first.".into();
    }
    Some(VerdictReport {
        about: Reference::of(facts, key),
        namespace: Some(key.home().to_owned()).filter(|home| !home.is_empty()),
        planner: brief.planner.to_string(),
        reason: reason.into(),
        message,
        needs_attention: reason.needs_attention(),
    })
}
