//! `Mutation`

use async_graphql::{Context, Object};

use super::{Answer, answer, gate};
use crate::query::command::Apply;
use crate::query::gate::Outcome;
use crate::query::selection::Arguments;

pub struct Mutation;

/// These go to the API server with the caller's own token. `query.mutations` turns them on.
#[Object]
impl Mutation {
    /// As `kubectl apply --server-side`. `namespace` is for objects that name none, and `force` takes over fields
    /// that somebody else manages.
    async fn apply(
        &self,
        context: &Context<'_>,
        yaml: String,
        namespace: Option<String>,
        #[graphql(default)] dry_run: bool,
        #[graphql(default)] force: bool,
    ) -> Answer<Outcome> {
        answer(async {
            gate(context).budget().spend_bytes(yaml.len())?;
            gate(context).apply(Apply::parse(&yaml, namespace.as_deref(), dry_run, force)?).await
        })
        .await
    }

    /// As `kubectl delete`. The kind need not be mirrored.
    async fn delete(
        &self,
        context: &Context<'_>,
        schema: String,
        name: String,
        namespace: Option<String>,
        #[graphql(default)] dry_run: bool,
    ) -> Answer<Outcome> {
        let arguments = Arguments { schema, namespace, name: Some(name), ..Arguments::default() };
        answer(async { gate(context).delete(&arguments.parse(None)?, dry_run).await }).await
    }
}
