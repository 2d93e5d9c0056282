//! Narrows a search across namespaces to those that may be the viewer's. Nothing here stands in for the check.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::{IndexedBy, Keyed, Verb, ViewerAccess};
use crate::cluster::Identity;
use crate::object::{Key, Kind, Scope};
use crate::query::Fault;

/// In a cluster with more namespaces, RoleBindings say which of them are worth a review.
const FEW_NAMESPACES: usize = 200;

type NamespaceNames = Arc<HashSet<String>>;
type NamesOnce = OnceCell<Result<NamespaceNames, Fault>>;

/// For each kind, where the viewer may list it. It is kept for one answer, since a nested list asks for each parent.
#[derive(Default)]
pub(super) struct ListableNamespaces(Mutex<HashMap<Kind, Arc<NamesOnce>>>);

impl ViewerAccess {
    /// The namespaces that have objects of the kind, and in which the viewer may list them. None stands for all.
    pub async fn listable_namespaces(&self, kind: &Kind) -> Result<Option<NamespaceNames>, Fault> {
        if self.may_list_all(kind).await? {
            return Ok(None);
        }
        let cell = self.0.listable.0.lock().entry(kind.clone()).or_default().clone();
        let find = || async {
            let samples = self.one_key_per_namespace(kind, None);
            let visible = self.keep_visible(Verb::List(None), samples).await?;
            Ok(Arc::new(visible.iter().map(|key| key.home().to_owned()).collect()))
        };
        cell.get_or_init(find).await.clone().map(Some)
    }

    /// One unchecked key of the kind for each namespace that has any.
    pub fn one_key_per_namespace(&self, kind: &Kind, only: Option<&str>) -> Vec<Key> {
        let mut keys: Vec<Key> = self.read(|facts| facts.keys_in(kind, only).cloned().collect());
        keys.dedup_by(|a, b| a.home() == b.home());
        keys
    }

    /// The namespaces with a RoleBinding that names the user. None if there are few, or not all bindings are known.
    pub(super) fn namespaces_with_binding_for(&self, who: &Identity) -> Result<Option<HashSet<String>>, Fault> {
        let bindings = Kind::new("rbac.authorization.k8s.io/v1", "RoleBinding");
        let is_of_use = {
            let engine = self.shard().engine();
            let mirror = engine.world().mirror;
            mirror.count(Kind::namespace()) > FEW_NAMESPACES
                && mirror.spec(&bindings).is_some_and(|spec| spec.scope == Scope::Everything)
                && engine.knows_all_of(&bindings)
        };
        if !is_of_use {
            return Ok(None);
        }
        let mut namespaces = HashSet::new();
        for name in who.groups.iter().chain([&who.username]) {
            let found = self.look_up(&bindings, &IndexedBy::BindingSubjects, name)?;
            namespaces.extend(found.iter().map(|binding| binding.key().namespace().to_owned()));
        }
        Ok(Some(namespaces))
    }
}
