//! How an answer names whoever made a change.

use std::sync::Arc;

use async_graphql::SimpleObject;

use crate::object::Actor;

/// Who made a change, as an audit event said.
#[derive(SimpleObject)]
#[graphql(name = "Actor")]
pub struct ActorReport {
    username: String,
    impersonated_user: Option<String>,
    verb: String,
    time: String,
}

impl From<Arc<Actor>> for ActorReport {
    fn from(actor: Arc<Actor>) -> Self {
        let Actor { username, impersonated_user, verb, time, .. } = Arc::unwrap_or_clone(actor);
        Self { username, impersonated_user, verb, time }
    }
}
