//! Who is asking, as the API server has identified them.

use std::sync::Arc;

use crate::cluster::{Action, Caller, Cluster, Identity};
use crate::query::{Code, Fault};

#[derive(Clone)]
pub enum Viewer {
    /// There is no API server to ask, or a token from a file stands for everything.
    Unrestricted,
    User(ReviewedUser),
}

#[derive(Clone)]
pub struct ReviewedUser {
    /// The worker's own client, which may read more than the user. It must not leave `access`.
    pub(super) cluster: Arc<Cluster>,
    pub(super) identity: Arc<Identity>,
    token: Arc<str>,
}

impl Viewer {
    pub async fn of_token(cluster: &Cluster, token: &str) -> Result<Self, Fault> {
        let Some(identity) = cluster.identify(token, None).await.map_err(Fault::of_review)? else {
            return Err(Code::Unauthenticated.because("this needs a bearer token that the cluster accepts"));
        };
        Ok(Self::User(ReviewedUser { cluster: cluster.clone().into(), identity, token: token.into() }))
    }

    pub fn identity(&self) -> Option<&Identity> {
        match self {
            Self::Unrestricted => None,
            Self::User(user) => Some(&user.identity),
        }
    }

    pub fn name(&self) -> &str {
        self.identity().map_or("", |identity| &identity.username)
    }

    /// A client that sends the viewer's own token, so that the API server decides on each request.
    pub fn as_caller(&self) -> Option<Caller> {
        match self {
            Self::Unrestricted => None,
            Self::User(user) => Some(user.cluster.as_caller(&user.token)),
        }
    }

    /// For a viewer that a hub's API server has identified. The empty name stands for every cluster.
    pub async fn may_see_cluster(&self, name: &str) -> Result<bool, Fault> {
        let Self::User(user) = self else { return Ok(true) };
        let action = Action {
            verb: "get",
            group: "chandler.dev".into(),
            resource: "clusters".into(),
            namespace: "".into(),
            name: name.into(),
        };
        user.cluster.allows(&user.identity, &action).await.map_err(Fault::of_review)
    }

    /// Reviews the token again, since a token expires and a user's groups change.
    pub(super) async fn refreshed(&self) -> Result<Self, Fault> {
        match self {
            Self::Unrestricted => Ok(Self::Unrestricted),
            Self::User(user) => Self::of_token(&user.cluster, &user.token).await,
        }
    }
}
