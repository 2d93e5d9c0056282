//! The fields of `Query`, and of the kinds and namespaces that it lists.

use std::convert::identity;

use async_graphql::{Context, Object, SimpleObject};

use super::listing::Lister;
use super::resource::Resource;
use super::rule::Rule;
use super::{Answer, Page, access_of, answer, limit_faults};
use crate::query::command::{Manifests, Method};
use crate::query::edit::Edit;
use crate::query::page::Window;
use crate::query::selection::{Arguments, checked_namespace};
use crate::query::views::effects::{self, EffectReport, EffectState};
use crate::query::views::event_types::{self, EventTypeFilter, EventTypeReport};
use crate::query::views::kinds::{self, KindReport, KindState};
use crate::query::views::mesh::{self, MeshReport};
use crate::query::views::namespaces::{self, NamespaceReport};
use crate::query::views::rules;
use crate::query::views::status::{self, Status};
use crate::query::views::summary::{self, Summary};
use crate::query::views::timeline::{self, TimelineArguments, TimelinePage};
use crate::query::views::verdicts::{self, VerdictAbout, VerdictFilter, VerdictReport};
use crate::query::{Code, Fault};

pub struct Query;

#[derive(SimpleObject)]
#[graphql(name = "Viewer")]
struct ViewerReport {
    /// Null without cluster access.
    username: Option<String>,
    groups: Vec<String>,
}

struct KindFields(KindReport);

pub struct Namespace(NamespaceReport);

fn top_level<'a>(context: &Context<'a>) -> Lister<'a> {
    Lister { access: access_of(context), parent: None }
}

/// Every answer holds and counts only what the viewer may see.
#[Object]
impl Query {
    async fn viewer(&self, context: &Context<'_>) -> ViewerReport {
        let known = access_of(context).viewer().identity();
        ViewerReport {
            username: known.map(|who| who.username.clone()),
            groups: known.map(|who| who.groups.clone()).unwrap_or_default(),
        }
    }

    async fn status(&self, context: &Context<'_>) -> Status {
        status::of_worker(access_of(context))
    }

    /// The kinds that are mirrored.
    async fn kinds(&self, context: &Context<'_>) -> Vec<KindFields> {
        kinds::all(access_of(context)).into_iter().map(KindFields).collect()
    }

    /// Null if it does not exist. `schema` is spelled like `pods/v1` or `deployments.apps/v1`.
    async fn generic_get(
        &self,
        context: &Context<'_>,
        schema: String,
        name: String,
        namespace: Option<String>,
    ) -> Answer<Resource> {
        top_level(context).get(Arguments { schema, namespace, name: Some(name), ..Arguments::default() }).await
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
        let arguments = Arguments { schema, namespace, name, label_selector, field_selector, ready: None, partial };
        top_level(context).list(arguments, sort_by).await
    }

    /// The same list, of any length, a page at a time. `ready` keeps the objects whose `ready` has that value.
    async fn generic_page(
        &self,
        context: &Context<'_>,
        schema: String,
        namespace: Option<String>,
        label_selector: Option<String>,
        field_selector: Option<String>,
        ready: Option<bool>,
        sort_by: Option<String>,
        #[graphql(default)] partial: bool,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Answer<Page<Resource>> {
        let arguments = Arguments { schema, namespace, name: None, label_selector, field_selector, ready, partial };
        top_level(context).page(arguments, sort_by, first, after).await
    }

    async fn generic_count(
        &self,
        context: &Context<'_>,
        schema: String,
        namespace: Option<String>,
        label_selector: Option<String>,
        field_selector: Option<String>,
    ) -> Answer<usize> {
        let arguments = Arguments { schema, namespace, label_selector, field_selector, ..Arguments::default() };
        top_level(context).count(arguments).await
    }

    /// Of one namespace, or of the cluster.
    async fn summary(&self, context: &Context<'_>, namespace: Option<String>) -> Answer<Summary> {
        answer(async { summary::of(access_of(context), checked_namespace(namespace.as_deref())?).await }).await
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
            let access = access_of(context);
            let window = Window::new(first, after.as_deref())?;
            let cut = namespaces::page(access, &search.unwrap_or_default(), attention, &window).await?;
            Ok(Page::new(cut, status::is_complete(access), Namespace))
        })
        .await
    }

    /// On subjects, targets and parts of the event mesh. `attention` keeps those that somebody has to act on, and
    /// `selected` those on subjects that their planner does not pass over.
    async fn verdicts(
        &self,
        context: &Context<'_>,
        namespace: Option<String>,
        #[graphql(default)] attention: bool,
        planner: Option<String>,
        reason: Option<String>,
        about: Option<VerdictAbout>,
        #[graphql(default)] selected: bool,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Answer<Page<VerdictReport>> {
        answer(async {
            let access = access_of(context);
            let window = Window::new(first, after.as_deref())?;
            let filter = VerdictFilter { attention, planner, reason, about, selected };
            let cut = verdicts::page(access, checked_namespace(namespace.as_deref())?, &filter, &window).await?;
            Ok(Page::new(cut, status::is_complete(access), identity))
        })
        .await
    }

    async fn effects(
        &self,
        context: &Context<'_>,
        namespace: Option<String>,
        state: Option<EffectState>,
        planner: Option<String>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Answer<Page<EffectReport>> {
        answer(async {
            let access = access_of(context);
            let window = Window::new(first, after.as_deref())?;
            let namespace = checked_namespace(namespace.as_deref())?;
            let cut = effects::page(access, namespace, state, planner.as_deref(), &window).await?;
            Ok(Page::new(cut, status::is_complete(access), identity))
        })
        .await
    }

    /// The rules and the built-in planners, or just the one with that name.
    async fn rules(&self, context: &Context<'_>, name: Option<String>) -> Answer<Vec<Rule>> {
        let asked = context.look_ahead();
        let is_counted = ["counts", "verdicts", "effects", "failures"].iter().any(|field| asked.field(field).exists());
        let reports = rules::list(access_of(context), name.as_deref(), is_counted).await;
        Some(reports.map(|reports| reports.into_iter().map(Rule).collect()))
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
        let found = async { effects::on_named(access_of(context), &arguments.parse(None)?).await };
        found.await.transpose()
    }

    /// What has happened lately, and who caused it: in a namespace, to the object that `schema` and `name` give, or
    /// by a rule. The object need not exist any more.
    async fn timeline(
        &self,
        context: &Context<'_>,
        namespace: Option<String>,
        schema: Option<String>,
        name: Option<String>,
        rule: Option<String>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Answer<TimelinePage> {
        answer(async {
            let window = Window::new(first, after.as_deref())?;
            timeline::page(access_of(context), TimelineArguments { namespace, schema, name, rule }, &window).await
        })
        .await
    }

    /// Around one namespace, or else around those where a type, a service or a namespace has `search` in its name, or else
    /// in the whole cluster. `through` is the id of a node to trace.
    async fn event_mesh(
        &self,
        context: &Context<'_>,
        namespace: Option<String>,
        search: Option<String>,
        through: Option<String>,
    ) -> Answer<MeshReport> {
        answer(async {
            let namespace = checked_namespace(namespace.as_deref())?;
            mesh::around(access_of(context), namespace, search.as_deref(), through.as_deref()).await
        })
        .await
    }

    /// Who sends and who gets each type of event. `producer` and `consumer` keep the types of one Component, like
    /// `component:default/checkout`, or of one workload, like `shop/checkout`.
    async fn event_types(
        &self,
        context: &Context<'_>,
        namespace: Option<String>,
        r#type: Option<String>,
        producer: Option<String>,
        consumer: Option<String>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Answer<Page<EventTypeReport>> {
        answer(async {
            let access = access_of(context);
            let window = Window::new(first, after.as_deref())?;
            let filter = EventTypeFilter { ty: r#type, producer, consumer };
            let cut = event_types::page(access, checked_namespace(namespace.as_deref())?, &filter, &window).await?;
            Ok(Page::new(cut, access.read(|facts| facts.is_catalog_complete()), identity))
        })
        .await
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
        answer(async {
            access_of(context).budget().spend_bytes(yaml.len())?;
            Ok(Manifests::parse(&yaml, namespace.as_deref(), Method::Apply { force }, dry_run)?.command)
        })
        .await
    }

    /// The same for `create`.
    async fn create_command(&self, context: &Context<'_>, yaml: String, namespace: Option<String>) -> Answer<String> {
        answer(async {
            access_of(context).budget().spend_bytes(yaml.len())?;
            Ok(Manifests::parse(&yaml, namespace.as_deref(), Method::Create, false)?.command)
        })
        .await
    }

    /// The same for `edit`.
    async fn edit_command(&self, context: &Context<'_>, base: String, yaml: String) -> Answer<String> {
        answer(async {
            let access = access_of(context);
            access.budget().spend_bytes(base.len() + yaml.len())?;
            let edit = Edit::parse(&base, &yaml)?;
            Ok(edit.command(&access.kinds().describe(edit.key.kind()), false))
        })
        .await
    }
}

#[Object(name = "Kind")]
impl KindFields {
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
        match top_level(context).count(arguments).await {
            Some(Err(Fault { code: Code::NotInstalled | Code::Forbidden, .. })) => None,
            count => count,
        }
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
        let access = access_of(context);
        limit_faults(access, Some(effects::count(access, &self.0.name).await))
    }

    async fn summary(&self, context: &Context<'_>) -> Answer<Summary> {
        let access = access_of(context);
        limit_faults(access, Some(summary::of(access, Some(&self.0.name)).await))
    }
}
