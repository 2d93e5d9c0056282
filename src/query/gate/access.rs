//! Who may see what. The API server decides, and without its answer nothing is let through.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use futures::{StreamExt, TryStreamExt, stream};

use super::Gate;
use super::index::Probe;
use crate::cluster::{Action, Cluster, Identity};
use crate::object::{Key, Kind, KindSpec, Scope};
use crate::query::limits::Budget;
use crate::query::{Code, Fault};

/// In a cluster with more namespaces, RoleBindings say which of them are worth a review.
const FEW_NAMESPACES: usize = 200;
const MAX_REVIEWS: usize = 2000;

#[derive(Clone)]
pub enum Viewer {
    /// There is no API server to ask, or a token from a file stands for everything.
    Unrestricted,
    User {
        cluster: Arc<Cluster>,
        token: Arc<str>,
        identity: Arc<Identity>,
    },
}

impl Viewer {
    pub async fn of_token(cluster: &Cluster, token: &str) -> Result<Self, Fault> {
        match cluster.identify(token, None).await.map_err(Fault::of_review)? {
            Some(identity) => Ok(Self::User { cluster: cluster.clone().into(), token: token.into(), identity }),
            None => Err(Code::Unauthenticated.because("this needs a bearer token that the cluster accepts")),
        }
    }

    pub fn identity(&self) -> Option<&Identity> {
        if let Self::User { identity, .. } = self { Some(identity) } else { None }
    }

    pub fn name(&self) -> &str {
        self.identity().map_or("", |identity| &identity.username)
    }

    /// As of now, since a token expires and a user's groups change.
    pub async fn refreshed(&self) -> Result<Self, Fault> {
        if let Self::User { cluster, token, .. } = self {
            Self::of_token(cluster, token).await
        } else {
            Ok(self.clone())
        }
    }
}

/// How the objects were asked for, which decides the permission that they need.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way<'a> {
    Get,
    /// With the namespace that was named, if any.
    List(Option<&'a str>),
    Watch(Option<&'a str>),
}

impl Way<'_> {
    fn action(self, spec: &KindSpec, namespace: &str, name: &str) -> Action {
        let verb = match self {
            Self::Get => "get",
            Self::List(_) => "list",
            Self::Watch(_) => "watch",
        };
        let (group, resource) = (spec.kind.group().into(), spec.resource.as_str().into());
        Action { verb, group, resource, namespace: namespace.into(), name: name.into() }
    }

    /// The permission that is enough for one object. A tenant may get its own Namespace, and not list any.
    fn least_for(self, spec: &KindSpec, home: &str, name: &str) -> Action {
        match self {
            _ if spec.kind.is_namespace() => Self::Get.action(spec, home, home),
            Self::Get => self.action(spec, home, name),
            _ => self.action(spec, home, ""),
        }
    }
}

fn refusal(who: &str, Action { verb, group, resource, namespace, name }: &Action, how: &str) -> Fault {
    let what = [resource.as_str(), group].join(".").trim_end_matches('.').to_owned();
    let name = if name.is_empty() { String::new() } else { format!(" {name:?}") };
    let place =
        if namespace.is_empty() { "the whole cluster".to_owned() } else { format!("the namespace {namespace}") };
    Code::Forbidden.because(format!("{who} may {how} {verb} {what}{name} in {place}"))
}

impl Gate {
    /// Keeps the items whose key the viewer may see, whether or not there is an object under it.
    pub(super) async fn admit<T>(
        &self,
        way: Way<'_>,
        mut items: Vec<T>,
        key_of: fn(&T) -> &Key,
    ) -> Result<Vec<T>, Fault> {
        let Some(identity) = self.viewer().identity() else { return Ok(items) };
        let kinds = self.shard().kinds();
        let mut closed = BTreeSet::new();
        for kind in items.iter().map(|item| key_of(item).kind().clone()).collect::<BTreeSet<Kind>>() {
            if !self.allows(way.action(&kinds.describe(&kind), "", "")).await? {
                closed.insert(kind);
            }
        }
        if closed.is_empty() {
            return Ok(items);
        }
        let action_for = |key: &Key| way.least_for(&kinds.describe(key.kind()), key.home(), key.name());
        let named = if let Way::List(namespace) | Way::Watch(namespace) = way { namespace } else { None };
        let is_elsewhere = |item: &T| closed.contains(key_of(item).kind()) && named != Some(key_of(item).home());
        if way != Way::Get
            && items.iter().any(is_elsewhere)
            && let Some(likely) = self.likely_namespaces(identity)?
        {
            items.retain(|item| !is_elsewhere(item) || likely.contains(key_of(item).home()));
        }
        let doubtful = items.iter().map(key_of).filter(|key| closed.contains(key.kind()));
        let actions: HashSet<Action> = doubtful.map(action_for).collect();
        if actions.len() > MAX_REVIEWS {
            return Err(Code::Limit.because(format!(
                "this would take more than {MAX_REVIEWS} access reviews; name a namespace, \
                 or have rolebindings.rbac.authorization.k8s.io/v1 added to query.kinds"
            )));
        }
        let allowed = self.allowed_among(actions).await?;
        items.retain(|item| !closed.contains(key_of(item).kind()) || allowed.contains(&action_for(key_of(item))));
        Ok(items)
    }

    /// For what was asked for by name: a refusal is an error, and says nothing of what exists.
    pub(super) async fn demand(&self, way: Way<'_>, spec: &KindSpec, home: &str, name: &str) -> Result<(), Fault> {
        let least = way.least_for(spec, home, name);
        if self.allows(way.action(spec, "", "")).await? || self.allows(least.clone()).await? {
            return Ok(());
        }
        Err(refusal(self.viewer().name(), &least, "not"))
    }

    pub(super) async fn sees_every(&self, kind: &Kind) -> Result<bool, Fault> {
        self.allows(Way::List(None).action(&self.shard().kinds().describe(kind), "", "")).await
    }

    /// Fails if the token, or any of these permissions, has been lost. Returns a gate for the viewer as of now.
    pub(super) async fn rechecked(&self, grants: &HashSet<Action>) -> Result<Self, Fault> {
        let gate = Self::with(&self.0.source, &self.viewer().refreshed().await?, self.budget().renewed());
        let kept = gate.allowed_among(grants.clone()).await?;
        let lost = grants.difference(&kept).next();
        lost.map_or(Ok(gate), |action| Err(refusal(self.viewer().name(), action, "no longer")))
    }

    pub(super) fn take_grants(&self) -> HashSet<Action> {
        std::mem::take(&mut self.0.grants.lock())
    }

    async fn allowed_among(&self, actions: HashSet<Action>) -> Result<HashSet<Action>, Fault> {
        let review =
            |action: Action| async move { Ok::<_, Fault>(self.allows(action.clone()).await?.then_some(action)) };
        let answers: Vec<Option<Action>> = stream::iter(actions).map(review).buffer_unordered(8).try_collect().await?;
        Ok(answers.into_iter().flatten().collect())
    }

    async fn allows(&self, action: Action) -> Result<bool, Fault> {
        let Viewer::User { cluster, identity, .. } = self.viewer() else { return Ok(true) };
        let answer = tokio::time::timeout(self.budget().time_left()?, cluster.allows(identity, &action)).await;
        let is_allowed = answer.map_err(|_| Budget::late())?.map_err(Fault::of_review)?;
        if is_allowed {
            self.0.grants.lock().insert(action);
        }
        Ok(is_allowed)
    }

    /// The namespaces with a RoleBinding that names the user. It only saves reviews, and never stands in for one.
    fn likely_namespaces(&self, who: &Identity) -> Result<Option<HashSet<String>>, Fault> {
        let bindings = Kind::new("rbac.authorization.k8s.io/v1", "RoleBinding");
        let is_of_use = self.read(|engine| {
            let mirror = engine.world().mirror;
            mirror.count(Kind::namespace()) > FEW_NAMESPACES
                && mirror.spec(&bindings).is_some_and(|spec| spec.scope == Scope::Everything)
                && engine.knows_all_of(&bindings)
        });
        if !is_of_use {
            return Ok(None);
        }
        let mut namespaces = HashSet::new();
        for name in who.groups.iter().chain([&who.username]) {
            let found = self.look_up(&bindings, &Probe::Subjects, name)?;
            namespaces.extend(found.iter().map(|binding| binding.key.namespace().to_owned()));
        }
        Ok(Some(namespaces))
    }
}
