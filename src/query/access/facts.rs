//! All that a view can read from the engine. A method that gives out text from an object takes a proof of the check.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::{UncheckedObject, VisibleKey, VisibleKeys, VisibleObject};
use crate::catalog::asyncapi::Topic;
use crate::catalog::{self, Edge, Role};
use crate::engine::{Comeback, Effect, Engine, Progress, RolloutReport};
use crate::mirror::{Mirror, Trouble};
use crate::object::{Actor, Claimant, Key, Kind, Kinds, Object, secret};
use crate::planners::Claim;
use crate::protocol::{BackfillProgress, Permission, Reason, Verdict};
use crate::shard::RecordedKey;

/// The engine between two steps.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    engine: &'a Engine,
}

/// Why a kind's latest listing failed.
pub struct ListingFailure {
    pub message: String,
    pub needs_attention: bool,
}

/// The winning claim on a visible target. Its body is parsed later, without the engine's lock.
pub struct VisibleClaim {
    claim: Claim,
    is_secret: bool,
}

impl VisibleClaim {
    pub fn size(&self) -> usize {
        self.claim.body.size()
    }

    /// The claimed object, without a Secret's data.
    pub fn redacted(&self) -> Value {
        let mut object = self.claim.object();
        if self.is_secret {
            secret::redact(&mut object);
        }
        object
    }
}

/// Open to every viewer: the state of the worker and of its kinds.
impl<'a> Facts<'a> {
    pub(super) fn new(engine: &'a Engine) -> Self {
        Self { engine }
    }

    fn mirror(self) -> &'a Mirror {
        self.engine.world().mirror
    }

    pub fn is_complete(self) -> bool {
        self.engine.is_complete()
    }

    pub fn is_catalog_complete(self) -> bool {
        self.engine.is_catalog_complete()
    }

    pub fn is_writer(self) -> bool {
        self.engine.is_writer(Instant::now())
    }

    /// Its counts span all namespaces, so only shares and times are for every viewer.
    pub fn backfill(self) -> Option<BackfillProgress> {
        self.engine.backfill(Instant::now())
    }

    /// The failure of one names a subject, which is unchecked.
    pub fn rollouts(self) -> Vec<RolloutReport> {
        self.engine.rollouts(Instant::now())
    }

    pub fn missing_permissions(self) -> BTreeSet<Permission> {
        self.engine.missing_permissions()
    }

    pub fn kinds(self) -> &'a Kinds {
        self.mirror().kinds()
    }

    pub fn knows_all_of(self, kind: &Kind) -> bool {
        self.engine.knows_all_of(kind)
    }

    pub fn trouble(self, kind: &Kind) -> Option<&'a Trouble> {
        self.mirror().trouble(kind)
    }

    pub fn listing_failure(self, kind: &Kind) -> Option<ListingFailure> {
        let mut verdicts = self.engine.kind_verdicts().into_iter();
        let (_, verdict, is_normal) = verdicts.find(|(failed, ..)| failed == kind)?;
        Some(ListingFailure { message: verdict.message, needs_attention: !is_normal })
    }

    pub fn has_objects(self, kind: &Kind) -> bool {
        self.mirror().count(kind) > 0
    }

    /// The config does not say whether a kind has namespaces, but its objects do. An event can leave a namespace out,
    /// so all of them have to lack one.
    pub fn is_cluster_scoped(self, kind: &Kind) -> bool {
        let lacks_namespace = |key: &Key| key.namespace().is_empty();
        kind.is_cluster_scoped() || (self.has_objects(kind) && self.keys_in(kind, None).all(lacks_namespace))
    }

    /// The `kind` field of the kind's first object.
    pub fn kind_name_in_objects(self, kind: &Kind) -> Option<String> {
        let (_, name) = self.mirror().objects(kind).next()?.type_names();
        Some(name)
    }
}

/// Unchecked: objects, keys and codes, which a view must pass through the check before it returns or counts them.
impl<'a> Facts<'a> {
    pub fn object(self, key: &Key) -> Option<UncheckedObject> {
        self.mirror().get(key).cloned().map(UncheckedObject)
    }

    /// In key order.
    pub fn objects_in(self, kind: &Kind, namespace: Option<&'a str>) -> impl Iterator<Item = UncheckedObject> {
        self.mirror().objects_in(kind, namespace).cloned().map(UncheckedObject)
    }

    /// In key order.
    pub fn keys_in(self, kind: &Kind, namespace: Option<&'a str>) -> impl Iterator<Item = &'a Key> {
        self.mirror().objects_in(kind, namespace).map(|object| &object.key)
    }

    /// In key order.
    pub fn targets(self, namespace: Option<&str>) -> Vec<Key> {
        self.engine.targets(namespace)
    }

    /// The patches that are claimed on an object, or that it has.
    pub fn patches_of(self, host: &Key) -> Vec<Key> {
        let world = self.engine.world();
        let patches: BTreeSet<&Key> = world.parts_of(host).filter(|part| part.is_patch()).collect();
        patches.into_iter().cloned().collect()
    }

    pub fn released_without(self, gone: &Key) -> Vec<(Key, Effect)> {
        self.engine.released_without(gone)
    }

    pub(super) fn is_in_former_namespace(self, key: &RecordedKey) -> bool {
        key.is_in_former_namespace(self.mirror())
    }

    pub fn progress(self, target: &Key) -> Option<Progress> {
        self.engine.progress(target)
    }

    /// The target's winning claimant, or else its last one.
    pub fn responsible(self, target: &Key) -> Option<&'a Claimant> {
        self.engine.world().responsible(target)
    }

    /// Those that claim the target, the winner first, or else those that last did.
    pub fn claimants(self, target: &Key) -> Vec<&'a Claimant> {
        let world = self.engine.world();
        let mut claimants: Vec<&Claimant> = world.claimants(target).collect();
        if claimants.is_empty() {
            claimants.extend(world.recorded(target));
        }
        claimants
    }

    /// The subject, paired with each planner of its kind.
    pub fn possible_claimants(self, subject: &Key) -> impl Iterator<Item = Claimant> {
        let planners = self.engine.world().setup.registry.planners_for(subject.kind());
        planners.map(|planner| Claimant { subject: subject.clone(), planner: planner.name().into() })
    }

    pub fn subject_reason(self, claimant: &Claimant) -> Option<Reason> {
        self.engine.world().plans.reason(claimant)
    }

    pub fn subject_reasons(self) -> impl Iterator<Item = (&'a Claimant, Reason)> {
        self.engine.world().plans.subjects()
    }

    /// The subject whose differing claim has won over this claimant's.
    pub fn overruling_subject(self, claimant: &Claimant) -> Option<&'a Key> {
        Some(&self.engine.world().plans.overruling(claimant)?.claimant.subject)
    }

    pub fn finding_reason(self, key: &Key) -> Option<Reason> {
        Some(self.engine.catalog().finding(key)?.reason)
    }

    pub fn finding_reasons(self) -> impl Iterator<Item = (&'a Key, Reason)> {
        let entities = self.engine.catalog().iter();
        entities.filter_map(|(key, entity)| Some((key, entity.finding.as_ref()?.reason)))
    }

    /// The object in another namespace that a route's finding may be about.
    pub fn foreign_subscriber(self, route: &Key) -> Option<&'a Key> {
        self.engine.catalog().foreign_subscriber(route)
    }

    /// The parts of the mesh that are in these namespaces or tied to them, or all of them.
    pub fn mesh_parts(self, namespaces: Option<&BTreeSet<&str>>) -> Vec<Key> {
        self.engine.catalog().parts(namespaces)
    }

    pub fn mesh_parts_mentioning(self, text: &str) -> Vec<Key> {
        self.engine.catalog().parts_mentioning(text)
    }

    pub fn streams_near(self, node: &catalog::Node) -> Vec<catalog::Stream> {
        self.engine.catalog().streams_near(node)
    }

    pub fn journey_of(self, stream: &catalog::Stream) -> catalog::Journey {
        self.engine.catalog().journey_of(stream, self.mirror())
    }

    /// In key order, less those that are folded into another.
    pub fn event_types(self, namespace: Option<&str>) -> Vec<Key> {
        self.engine.catalog().event_types(namespace)
    }

    /// Every object that [`Self::backstage_mesh_item`] may draw on, in order.
    pub fn backstage_mesh_keys(self) -> Vec<Key> {
        self.engine.catalog().event_mesh_keys()
    }
}

/// Checked: what comes from an object's content.
impl<'a> Facts<'a> {
    pub fn exists(self, key: VisibleKey<'_>) -> bool {
        self.mirror().get(&key).is_some()
    }

    /// None if the object is missing, or does not say.
    pub fn is_ready(self, key: VisibleKey<'_>) -> Option<bool> {
        self.mirror().get(&key)?.is_ready()
    }

    /// Who last changed the object, other than its status, if an audit event has said so.
    pub fn actor(self, object: &VisibleObject) -> Option<Arc<Actor>> {
        self.mirror().last_actor(object).cloned()
    }

    pub fn winning_claim(self, target: VisibleKey<'_>) -> Option<VisibleClaim> {
        let winner = self.engine.world().winner(&target)?;
        Some(VisibleClaim { claim: winner.claim.clone(), is_secret: target.kind().is_secret() })
    }

    pub fn put_back_in(self, target: VisibleKey<'_>, edited: &Object) -> Vec<String> {
        self.engine.put_back_in(&target, edited)
    }

    pub fn is_lost_in(self, key: VisibleKey<'_>, edited: &Object) -> bool {
        self.engine.is_lost_in(&key, edited)
    }

    pub fn comeback_of(self, target: VisibleKey<'_>) -> Option<Comeback> {
        self.engine.comeback_of(&target)
    }

    /// The message of `Overruled` names the [`Self::overruling_subject`], which is unchecked.
    pub fn subject_verdict(self, subject: VisibleKey<'_>, planner: &str) -> Verdict {
        self.engine.world().explain(&Claimant { subject: Key::clone(&subject), planner: planner.into() })
    }

    pub fn target_verdict(self, target: VisibleKey<'_>, reason: Reason) -> Verdict {
        self.engine.explain_target(&target, reason)
    }

    /// It may tell of the [`Self::foreign_subscriber`], which is unchecked.
    pub fn finding(self, key: VisibleKey<'_>) -> Option<&'a Verdict> {
        self.engine.catalog().finding(&key)
    }

    /// None for a consumer that plays no other part.
    pub fn mesh_role(self, key: VisibleKey<'_>) -> Option<Role> {
        self.engine.catalog().role(&key)
    }

    pub fn mesh_title(self, key: VisibleKey<'_>) -> String {
        self.engine.catalog().title(&key).to_owned()
    }

    /// The edges that a part's own spec brings about. Their other ends are unchecked.
    pub fn mesh_edges(self, part: VisibleKey<'_>) -> Vec<Edge> {
        self.engine.catalog().edges_of(&part, self.mirror())
    }

    /// Its hub, with that one's address, and its parties are unchecked. What is folded into it is in its namespace.
    pub fn topic(self, event_type: VisibleKey<'_>, with_parties: bool) -> Option<Topic> {
        self.engine.catalog().topic(&event_type, with_parties, self.mirror())
    }

    /// An object in the shape of Knative's Backstage plugin. It names only `visible` types and subscribers.
    pub fn backstage_mesh_item(
        self,
        key: VisibleKey<'_>,
        config: catalog::CatalogInputs<'_>,
        visible: &VisibleKeys,
    ) -> Option<catalog::EventMeshItem> {
        self.engine.catalog().event_mesh_item(&key, config, self.mirror(), visible)
    }
}
