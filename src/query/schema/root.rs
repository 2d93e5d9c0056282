//! `Query`

use std::convert::identity;

use async_graphql::{Context, Object, SimpleObject};

use super::listing::Lister;
use super::resource::Resource;
use super::{Answer, Page, answer, gate, sparing};
use crate::query::command::Apply;
use crate::query::gate::{
    EffectReport, EffectState, KindReport, KindState, Mesh, NamespaceReport, Status, Summary, VerdictFilter,
    VerdictReport,
};
use crate::query::page::Window;
use crate::query::selection::{Arguments, checked_namespace};
use crate::query::{Code, Fault};

pub struct Query;

#[derive(SimpleObject)]
struct Viewer {
    /// Null without cluster access.
    username: Option<String>,
    groups: Vec<String>,
}

struct Kind(KindReport);

pub struct Namespace(NamespaceReport);

fn top<'a>(context: &Context<'a>) -> Lister<'a> {
    Lister { gate: gate(context), parent: None }
}

/// Every answer holds and counts only what the viewer may see.
#[Object]
impl Query {
    async fn viewer(&self, context: &Context<'_>) -> Viewer {
        let known = gate(context).viewer().identity();
        Viewer {
            username: known.map(|who| who.username.clone()),
            groups: known.map(|who| who.groups.clone()).unwrap_or_default(),
        }
    }

    async fn status(&self, context: &Context<'_>) -> Status {
        gate(context).status()
    }

    /// The kinds that are mirrored.
    async fn kinds(&self, context: &Context<'_>) -> Vec<Kind> {
        gate(context).kinds().into_iter().map(Kind).collect()
    }

    /// Null if it does not exist. `schema` is spelled like `pods/v1` or `deployments.apps/v1`.
    async fn generic_get(
        &self,
        context: &Context<'_>,
        schema: String,
        name: String,
        namespace: Option<String>,
    ) -> Answer<Resource> {
        top(context).get(Arguments { schema, namespace, name: Some(name), ..Arguments::default() }).await
    }

    /// Up to 1,000 objects. `sortBy` is a path, and a `-` before it reverses the order.
    /// `partial` takes what is known of an incomplete kind, in place of an error.
    async fn generic_list(
        &self,
        context: &Context<'_>,
        schema: String,
        namespace: Option<String>,
        name: Option<String>,
        label_selector: Option<String>,
        field_selector: Option<String>,
        sort_by: Option<String>,
        #[graphql(default)] partial: bool,
    ) -> Answer<Vec<Resource>> {
        top(context).list(Arguments { schema, namespace, name, label_selector, field_selector, partial }, sort_by).await
    }

    /// The same list, of any length, a page at a time.
    async fn generic_page(
        &self,
        context: &Context<'_>,
        schema: String,
        namespace: Option<String>,
        label_selector: Option<String>,
        field_selector: Option<String>,
        sort_by: Option<String>,
        #[graphql(default)] partial: bool,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Answer<Page<Resource>> {
        let arguments = Arguments { schema, namespace, name: None, label_selector, field_selector, partial };
        top(context).page(arguments, sort_by, first, after).await
    }

    async fn generic_count(
        &self,
        context: &Context<'_>,
        schema: String,
        namespace: Option<String>,
        label_selector: Option<String>,
        field_selector: Option<String>,
    ) -> Answer<usize> {
        top(context)
            .count(Arguments { schema, namespace, label_selector, field_selector, ..Arguments::default() })
            .await
    }

    /// Of one namespace, or of the cluster.
    async fn summary(&self, context: &Context<'_>, namespace: Option<String>) -> Answer<Summary> {
        answer(async { gate(context).summary(checked_namespace(namespace.as_deref())?).await }).await
    }

    /// The viewer's own, also without the permission to list namespaces. `search` is a part of the name.
    async fn namespaces(
        &self,
        context: &Context<'_>,
        search: Option<String>,
        #[graphql(default)] attention: bool,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Answer<Page<Namespace>> {
        answer(async {
            let (gate, window) = (gate(context), Window::new(first, after.as_deref())?);
            let cut = gate.namespaces(&search.unwrap_or_default(), attention, &window).await?;
            Ok(Page::new(cut, gate.status().complete, Namespace))
        })
        .await
    }

    /// On subjects, targets and parts of the event mesh. `attention` keeps those that somebody has to act on.
    async fn verdicts(
        &self,
        context: &Context<'_>,
        namespace: Option<String>,
        #[graphql(default)] attention: bool,
        planner: Option<String>,
        reason: Option<String>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Answer<Page<VerdictReport>> {
        answer(async {
            let (gate, window) = (gate(context), Window::new(first, after.as_deref())?);
            let filter = VerdictFilter { attention, planner, reason };
            let cut = gate.verdicts(checked_namespace(namespace.as_deref())?, &filter, &window).await?;
            Ok(Page::new(cut, gate.status().complete, identity))
        })
        .await
    }

    async fn effects(
        &self,
        context: &Context<'_>,
        namespace: Option<String>,
        state: Option<EffectState>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Answer<Page<EffectReport>> {
        answer(async {
            let (gate, window) = (gate(context), Window::new(first, after.as_deref())?);
            let cut = gate.effects(checked_namespace(namespace.as_deref())?, state, &window).await?;
            Ok(Page::new(cut, gate.status().complete, identity))
        })
        .await
    }

    /// Why a target exists, or should. Null if it is none of chandler's.
    async fn why(
        &self,
        context: &Context<'_>,
        schema: String,
        name: String,
        namespace: Option<String>,
    ) -> Answer<EffectReport> {
        let arguments = Arguments { schema, namespace, name: Some(name), ..Arguments::default() };
        async { gate(context).why(&arguments.parse(None)?).await }.await.transpose()
    }

    /// Around one namespace, or in the whole cluster.
    async fn event_mesh(&self, context: &Context<'_>, namespace: Option<String>) -> Answer<Mesh> {
        answer(async { gate(context).mesh(checked_namespace(namespace.as_deref())?).await }).await
    }

    /// The kubectl command that does what the mutation `apply` would. It works while mutations are off.
    async fn apply_command(
        &self,
        context: &Context<'_>,
        yaml: String,
        namespace: Option<String>,
        #[graphql(default)] dry_run: bool,
        #[graphql(default)] force: bool,
    ) -> Answer<String> {
        let spent = gate(context).budget().spend_bytes(yaml.len());
        Some(spent.and_then(|()| Apply::parse(&yaml, namespace.as_deref(), dry_run, force)).map(|apply| apply.command))
    }
}

#[Object]
impl Kind {
    async fn schema(&self) -> &str {
        &self.0.schema
    }

    async fn state(&self) -> KindState {
        self.0.state
    }

    /// Why its latest listing did not end well.
    async fn message(&self) -> Option<&str> {
        self.0.message.as_deref()
    }

    async fn needs_attention(&self) -> bool {
        self.0.needs_attention
    }

    /// The objects that are known. Null if the kind is not installed, or not the viewer's to list.
    async fn count(&self, context: &Context<'_>, namespace: Option<String>) -> Answer<usize> {
        let arguments = Arguments { schema: self.0.schema.clone(), namespace, partial: true, ..Arguments::default() };
        let is_moot = |fault: &Fault| matches!(fault.code, Code::NotInstalled | Code::Forbidden);
        top(context).count(arguments).await.filter(|count| !count.as_ref().is_err_and(is_moot))
    }
}

#[Object]
impl Namespace {
    async fn name(&self) -> &str {
        &self.0.name
    }

    /// Its verdicts that need attention.
    async fn attention(&self) -> usize {
        self.0.attention
    }

    /// Its targets.
    async fn effects(&self, context: &Context<'_>) -> Answer<usize> {
        sparing(gate(context), Some(gate(context).count_effects(&self.0.name).await))
    }

    async fn summary(&self, context: &Context<'_>) -> Answer<Summary> {
        sparing(gate(context), Some(gate(context).summary(Some(&self.0.name)).await))
    }
}
