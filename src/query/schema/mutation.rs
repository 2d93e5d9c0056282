//! The fields of `Mutation`.

use async_graphql::{Context, Object};

use super::{Answer, access_of, answer};
use crate::query::command::{Manifests, Method};
use crate::query::edit::Edit;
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
            let manifests = Manifests::parse(&yaml, namespace.as_deref(), Method::Apply { force }, dry_run)?;
            mutations::write(access, manifests).await
        })
        .await
    }

    /// As `kubectl create`. It never changes an object that exists.
    async fn create(
        &self,
        context: &Context<'_>,
        yaml: String,
        namespace: Option<String>,
        #[graphql(default)] dry_run: bool,
    ) -> Answer<MutationReport> {
        answer(async {
            let access = access_of(context);
            access.budget().spend_bytes(yaml.len())?;
            mutations::write(access, Manifests::parse(&yaml, namespace.as_deref(), Method::Create, dry_run)?).await
        })
        .await
    }

    /// As `kubectl edit`: sends only how `yaml` differs from `base`, which is the object's `yaml` as it was read.
    /// It is a `CONFLICT` if the object has changed since.
    async fn edit(
        &self,
        context: &Context<'_>,
        base: String,
        yaml: String,
        #[graphql(default)] dry_run: bool,
    ) -> Answer<MutationReport> {
        answer(async {
            let access = access_of(context);
            access.budget().spend_bytes(base.len() + yaml.len())?;
            mutations::edit(access, Edit::parse(&base, &yaml)?, dry_run).await
        })
        .await
    }

    /// As `kubectl delete`. The kind need not be mirrored. With `uid`, another object of that name is a `CONFLICT`.
    async fn delete(
        &self,
        context: &Context<'_>,
        schema: String,
        name: String,
        namespace: Option<String>,
        uid: Option<String>,
        #[graphql(default)] dry_run: bool,
    ) -> Answer<MutationReport> {
        let arguments = Arguments { schema, namespace, name: Some(name), ..Arguments::default() };
        answer(async { mutations::delete(access_of(context), &arguments.parse(None)?, uid.as_deref(), dry_run).await })
            .await
    }
}
