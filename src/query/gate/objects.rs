//! Objects: by name, by selection, and by who owns them.

use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;

use serde_json::Value;

use super::Gate;
use super::access::Way;
use super::index::Probe;
use super::kinds::Mirrored;
use crate::object::{Actor, Key, Kind, KindSpec, Object};
use crate::query::Fault;
use crate::query::selection::Selection;
use crate::syntax::json;

/// Up to this many objects are looked through without an index.
const FEW_OBJECTS: usize = 64;

pub type Homes = Arc<HashSet<String>>;

/// An object that the viewer may see. Only the gate can make one.
#[derive(Clone)]
pub struct Seen(Arc<Object>);

impl Deref for Seen {
    type Target = Object;

    fn deref(&self) -> &Object {
        &self.0
    }
}

fn owner_references(object: &Object) -> Vec<Value> {
    let metadata = object.mentions("\"ownerReferences\"").then(|| json::take(&mut object.value(), "metadata"));
    json::take_items(&mut metadata.unwrap_or_default(), "ownerReferences")
}

impl Gate {
    pub(super) async fn admit_objects(&self, way: Way<'_>, objects: Vec<Arc<Object>>) -> Result<Vec<Seen>, Fault> {
        Ok(self.admit(way, objects, |object| &object.key).await?.into_iter().map(Seen).collect())
    }

    /// The key that a selection names, once it is clear that the viewer may get it.
    pub(super) async fn named(&self, selection: &Selection, mirrored: &Mirrored) -> Result<Key, Fault> {
        let namespace = selection.namespace.as_deref().filter(|_| !mirrored.is_cluster_scoped);
        let key =
            Key::new(&mirrored.spec.kind, namespace.unwrap_or_default(), selection.name.as_deref().unwrap_or_default());
        let is_namespaced = || self.read(|engine| engine.world().mirror.count(key.kind()) > 0);
        if namespace.is_none() && !mirrored.is_cluster_scoped && is_namespaced() {
            return Err(Fault::argument("namespace", format!("{} have namespaces; say which", mirrored.spec.schema())));
        }
        self.demand(Way::Get, &mirrored.spec, key.home(), key.name()).await?;
        Ok(key)
    }

    pub async fn get(&self, selection: &Selection) -> Result<Option<Seen>, Fault> {
        let mirrored = self.read(|engine| Mirrored::find(engine, &selection.spec))?;
        if selection.is_void {
            return Ok(None);
        }
        let key = self.named(selection, &mirrored).await?;
        match self.read(|engine| engine.world().mirror.get(&key).cloned()) {
            Some(object) => Ok(self.admit_objects(Way::Get, vec![object]).await?.pop()),
            None => mirrored.gap.map_or(Ok(None), Err),
        }
    }

    /// Checks that the kind is there to be listed or watched, and by this viewer. Across namespaces that needs no
    /// permission, since each viewer gets the namespaces that are theirs.
    pub(super) async fn open(&self, way: Way<'_>, selection: &Selection) -> Result<Mirrored, Fault> {
        let mirrored = self.read(|engine| Mirrored::find(engine, &selection.spec))?;
        let is_whole = mirrored.is_cluster_scoped && !mirrored.spec.kind.is_namespace();
        if let Some(home) = is_whole.then_some("").or(selection.namespace.as_deref()).filter(|_| !selection.is_void) {
            self.demand(way, &mirrored.spec, home, "").await?;
        }
        mirrored.gap.clone().filter(|_| !selection.partial).map_or(Ok(mirrored), Err)
    }

    /// In key order, and whether that is all there is.
    pub async fn select(&self, mut selection: Selection) -> Result<(Vec<Seen>, bool), Fault> {
        let mirrored = self.open(Way::List(selection.namespace.as_deref()), &selection).await?;
        selection.namespace.take_if(|_| mirrored.is_cluster_scoped);
        if selection.is_void {
            return Ok((Vec::new(), mirrored.gap.is_none()));
        }
        let mut candidates = self.candidates(&mirrored.spec, &mut selection)?;
        if let Some(homes) = self.homes(&mirrored.spec, &selection).await? {
            candidates.retain(|object| homes.contains(object.key.home()));
        }
        let matching = self.matching(&selection, candidates)?;
        Ok((self.admit_objects(Way::List(selection.namespace.as_deref()), matching).await?, mirrored.gap.is_none()))
    }

    /// For a list across namespaces by a viewer who may not see them all: the ones that they may. These are reviewed
    /// whatever the selectors say, or the time taken would tell whether a hidden object matches.
    async fn homes(&self, spec: &KindSpec, selection: &Selection) -> Result<Option<Homes>, Fault> {
        if selection.namespace.is_some() || self.sees_every(&spec.kind).await? {
            return Ok(None);
        }
        let cell = self.0.homes.lock().entry(spec.kind.clone()).or_default().clone();
        let find = || async {
            let admitted = self.admit(Way::List(None), self.samples(&spec.kind, None), |key| key).await?;
            Ok(Arc::new(admitted.iter().map(|key| key.home().to_owned()).collect()))
        };
        cell.get_or_init(find).await.clone().map(Some)
    }

    /// One key of the kind for each namespace that has any.
    pub(super) fn samples(&self, kind: &Kind, namespace: Option<&str>) -> Vec<Key> {
        let mut keys: Vec<Key> = self.read(|engine| {
            engine.world().mirror.objects_in(kind, namespace).map(|object| object.key.clone()).collect()
        });
        keys.dedup_by(|a, b| a.home() == b.home());
        keys
    }

    /// Only a field selector parses each object, so only then is the time checked for each.
    pub(super) fn matching<T: Deref<Target = Object>>(
        &self,
        selection: &Selection,
        mut objects: Vec<T>,
    ) -> Result<Vec<T>, Fault> {
        let is_costly = !selection.fields.0.is_empty();
        objects.retain(|object| (!is_costly || self.budget().time_left().is_ok()) && selection.matches(object));
        self.budget().time_left().map(|_| objects)
    }

    /// A superset of the selection. A field's test that an index has answered is taken out of it.
    fn candidates(&self, spec: &KindSpec, selection: &mut Selection) -> Result<Vec<Arc<Object>>, Fault> {
        let (kind, namespace) = (&spec.kind, selection.namespace.as_deref());
        let scan =
            |most| self.read(|engine| engine.world().mirror.objects_in(kind, namespace).take(most).cloned().collect());
        if let (Some(namespace), Some(name)) = (namespace, &selection.name) {
            return Ok(self
                .read(|engine| engine.world().mirror.get(&Key::new(kind, namespace, name)).cloned())
                .into_iter()
                .collect());
        }
        let few: Vec<Arc<Object>> = scan(FEW_OBJECTS + 1);
        if few.len() <= FEW_OBJECTS {
            return Ok(few);
        }
        if let Some(place) = selection.fields.0.iter().position(|term| term.is_equal && !term.value.is_empty()) {
            let term = selection.fields.0.remove(place);
            return self.look_up(kind, &Probe::Field(term.path), &term.value);
        }
        match selection.labels.equality() {
            Some((key, value)) => self.look_up(kind, &Probe::Label(key.to_owned()), value),
            None => Ok(scan(usize::MAX)),
        }
    }

    /// Those of its owners that are mirrored.
    pub async fn owners(&self, object: &Seen, partial: bool) -> Result<Vec<Seen>, Fault> {
        let (references, kinds) = (owner_references(object), self.shard().kinds());
        let named =
            references.iter().filter_map(|one| kinds.by_name(json::text(one, "/apiVersion"), json::text(one, "/kind")));
        self.demand_listed(named.filter(|_| !partial))?;
        let owners = self.read_each(&references, |engine, reference| {
            let (mirror, text) = (engine.world().mirror, |field| json::text(reference, field));
            let kind = &mirror.kinds().by_name(text("/apiVersion"), text("/kind"))?.kind;
            let mut homes = [object.key.namespace(), ""].into_iter();
            let found = homes.find_map(|home| mirror.get(&Key::new(kind, home, text("/name"))));
            found.filter(|owner| owner.uid() == text("/uid")).cloned()
        })?;
        self.admit_objects(Way::Get, owners).await
    }

    /// The mirrored objects that name it as an owner.
    pub async fn dependents(&self, owner: &Seen, partial: bool) -> Result<Vec<Seen>, Fault> {
        self.demand_listed(self.shard().kinds().iter().filter(|_| !partial))?;
        let namespace = Some(owner.key.namespace()).filter(|namespace| !namespace.is_empty());
        let mut dependents = Vec::new();
        for spec in self.shard().kinds().iter().filter(|_| !owner.uid().is_empty()) {
            self.budget().time_left()?;
            let near: Vec<_> =
                self.read(|engine| engine.world().mirror.objects_in(&spec.kind, namespace).cloned().collect());
            let is_owned = |object: &Arc<Object>| {
                object.mentions(owner.uid())
                    && owner_references(object).iter().any(|reference| reference["uid"] == owner.uid())
            };
            dependents.extend(near.into_iter().filter(is_owned));
        }
        self.admit_objects(Way::List(namespace), dependents).await
    }

    /// Who made the version that was seen, if an audit event has said so.
    pub fn actor(&self, object: &Seen) -> Option<Arc<Actor>> {
        self.read(|engine| {
            engine.world().mirror.actor(&object.key).filter(|actor| actor.version == object.version).cloned()
        })
    }

    pub fn spec_of(&self, object: &Seen) -> KindSpec {
        self.shard().kinds().describe(object.key.kind())
    }
}
