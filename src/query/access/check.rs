//! Who may see what. The API server decides, and without its answer nothing is let through.

use std::collections::{BTreeSet, HashSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::{Keyed, UncheckedObject, Viewer, ViewerAccess, Visible, VisibleObject};
use crate::cluster::Action;
use crate::object::{Key, Kind, KindSpec};
use crate::query::limits::Budget;
use crate::query::{Code, Fault};

const MAX_REVIEWS: usize = 2000;
const REVIEWS_AT_ONCE: usize = 8;

/// How the objects were asked for, which decides the permission that they need.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verb<'a> {
    Get,
    /// With the namespace that was named, if any.
    List(Option<&'a str>),
    Watch(Option<&'a str>),
}

impl<'a> Verb<'a> {
    fn named_namespace(self) -> Option<&'a str> {
        match self {
            Self::Get => None,
            Self::List(namespace) | Self::Watch(namespace) => namespace,
        }
    }

    fn action(self, spec: &KindSpec, namespace: &str, name: &str) -> Action {
        Action {
            verb: match self {
                Self::Get => "get",
                Self::List(_) => "list",
                Self::Watch(_) => "watch",
            },
            group: spec.kind.group().into(),
            resource: spec.resource.as_str().into(),
            namespace: namespace.into(),
            name: name.into(),
        }
    }

    /// The permission that covers every object of the kind.
    fn cluster_wide(self, spec: &KindSpec) -> Action {
        self.action(spec, "", "")
    }

    /// The permission that is enough for one object. A tenant may get its own Namespace, and not list any.
    fn least_for(self, spec: &KindSpec, home: &str, name: &str) -> Action {
        if spec.kind.is_namespace() {
            return Self::Get.action(spec, home, home);
        }
        match self {
            Self::Get => self.action(spec, home, name),
            Self::List(_) | Self::Watch(_) => self.action(spec, home, ""),
        }
    }
}

impl ViewerAccess {
    /// Keeps the items whose key the viewer may see, whether or not there is an object under it. They stay in order.
    pub async fn keep_visible<T: Keyed>(&self, verb: Verb<'_>, mut items: Vec<T>) -> Result<Vec<Visible<T>>, Fault> {
        self.remove_hidden(verb, &mut items).await?;
        Ok(items.into_iter().map(Visible).collect())
    }

    /// Keeps the objects that the viewer may see, and opens their content.
    pub async fn visible_objects(
        &self,
        verb: Verb<'_>,
        objects: Vec<UncheckedObject>,
    ) -> Result<Vec<VisibleObject>, Fault> {
        let visible = self.keep_visible(verb, objects).await?;
        Ok(visible.into_iter().map(VisibleObject::new).collect())
    }

    /// For an object that was asked for by name. A refusal is an error, and says nothing of what exists.
    pub async fn demand_get(&self, spec: &KindSpec, namespace: &str, name: &str) -> Result<Visible<Key>, Fault> {
        let key = Key::new(&spec.kind, namespace, name);
        self.demand(Verb::Get, spec, key.home(), key.name()).await?;
        Ok(Visible(key))
    }

    /// Fails unless the viewer has the permission, either in the whole cluster or for this namespace and name.
    pub async fn demand(&self, verb: Verb<'_>, spec: &KindSpec, home: &str, name: &str) -> Result<(), Fault> {
        let least = verb.least_for(spec, home, name);
        if self.allows(verb.cluster_wide(spec)).await? || self.allows(least.clone()).await? {
            return Ok(());
        }
        Err(refusal(self.viewer().name(), "not", &least))
    }

    pub async fn may_list_all(&self, kind: &Kind) -> Result<bool, Fault> {
        self.allows(Verb::List(None).cluster_wide(&self.kinds().describe(kind))).await
    }

    /// The permissions that have let something through since the last call.
    pub fn take_grants(&self) -> HashSet<Action> {
        std::mem::take(&mut self.0.grants.lock())
    }

    /// Fails if the token, or any of these permissions, has been lost. Returns the viewer's access as of now.
    pub async fn rechecked(&self, grants: &HashSet<Action>) -> Result<Self, Fault> {
        let viewer = self.viewer().refreshed().await?;
        let access = Self::new(&self.0.indexed, &viewer, self.budget().renewed());
        let kept = access.allowed_among(grants.clone()).await?;
        match grants.difference(&kept).next() {
            Some(lost) => Err(refusal(self.viewer().name(), "no longer", lost)),
            None => Ok(access),
        }
    }

    async fn remove_hidden<T: Keyed>(&self, verb: Verb<'_>, items: &mut Vec<T>) -> Result<(), Fault> {
        let Some(identity) = self.viewer().identity() else { return Ok(()) };
        let kinds = self.kinds();

        // One review for each kind settles those that the viewer may see in the whole cluster.
        let present: BTreeSet<Kind> = items.iter().map(|item| item.key().kind().clone()).collect();
        let mut restricted = BTreeSet::new();
        for kind in present {
            if !self.allows(verb.cluster_wide(&kinds.describe(&kind))).await? {
                restricted.insert(kind);
            }
        }
        if restricted.is_empty() {
            return Ok(());
        }
        let is_restricted = |key: &Key| restricted.contains(key.kind());

        // In a large cluster, a namespace that was not named is reviewed only if the viewer has a RoleBinding there.
        let is_elsewhere = |key: &Key| is_restricted(key) && verb.named_namespace() != Some(key.home());
        if verb != Verb::Get
            && items.iter().map(T::key).any(is_elsewhere)
            && let Some(bound) = self.namespaces_with_binding_for(identity)?
        {
            items.retain(|item| !is_elsewhere(item.key()) || bound.contains(item.key().home()));
        }

        // Every other item of a restricted kind needs a permission of its own.
        let action_for = |key: &Key| verb.least_for(&kinds.describe(key.kind()), key.home(), key.name());
        let actions: HashSet<Action> =
            items.iter().map(T::key).filter(|key| is_restricted(key)).map(action_for).collect();
        if actions.len() > MAX_REVIEWS {
            return Err(Code::Limit.because(format!(
                "this would take more than {MAX_REVIEWS} access reviews; name a namespace, \
                 or have rolebindings.rbac.authorization.k8s.io/v1 added to query.kinds"
            )));
        }
        let allowed = self.allowed_among(actions).await?;
        items.retain(|item| !is_restricted(item.key()) || allowed.contains(&action_for(item.key())));
        Ok(())
    }

    async fn allowed_among(&self, actions: HashSet<Action>) -> Result<HashSet<Action>, Fault> {
        let review = |action: Action| async move {
            let is_allowed = self.allows(action.clone()).await?;
            Ok::<_, Fault>(is_allowed.then_some(action))
        };
        let reviews = stream::iter(actions).map(review).buffer_unordered(REVIEWS_AT_ONCE);
        let answers: Vec<Option<Action>> = reviews.try_collect().await?;
        Ok(answers.into_iter().flatten().collect())
    }

    async fn allows(&self, action: Action) -> Result<bool, Fault> {
        let Viewer::User(user) = self.viewer() else { return Ok(true) };
        let time_left = self.budget().time_left()?;
        let answer = tokio::time::timeout(time_left, user.cluster.allows(&user.identity, &action)).await;
        let is_allowed = answer.map_err(|_| Budget::late())?.map_err(Fault::of_review)?;
        if is_allowed {
            self.0.grants.lock().insert(action);
        }
        Ok(is_allowed)
    }
}

/// `negation` is "not" or "no longer".
fn refusal(who: &str, negation: &str, action: &Action) -> Fault {
    let Action { verb, group, resource, namespace, name } = action;
    let qualified = format!("{resource}.{group}");
    let what = qualified.trim_end_matches('.');
    let name = if name.is_empty() { String::new() } else { format!(" {name:?}") };
    let place =
        if namespace.is_empty() { "the whole cluster".to_owned() } else { format!("the namespace {namespace}") };
    Code::Forbidden.because(format!("{who} may {negation} {verb} {what}{name} in {place}"))
}
