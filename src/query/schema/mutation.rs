//! The fields of `Mutation`.

use async_graphql::{Context, Object};

use super::{Answer, access_of, answer};
use crate::query::command::Apply;
use crate::query::mutations::{self, MutationReport};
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
    ) -> Answer<MutationReport> {
        answer(async {
            let access = access_of(context);
            access.budget().spend_bytes(yaml.len())?;
            mutations::apply(access, Apply::parse(&yaml, namespace.as_deref(), dry_run, force)?).await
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
    ) -> Answer<MutationReport> {
        let arguments = Arguments { schema, namespace, name: Some(name), ..Arguments::default() };
        answer(async { mutations::delete(access_of(context), &arguments.parse(None)?, dry_run).await }).await
    }
}
