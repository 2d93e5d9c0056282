//! The fields at the top of the fleet's schema.
#![allow(clippy::too_many_arguments, reason = "a field's arguments are its resolver's")]

use async_graphql::{Context, EmptyMutation, EmptySubscription, InputType, Object};
use serde_json::json;

use super::FleetAccess;
use super::spanning::{self, FleetPage, List};
use super::views::{
    ClusterReport, ClusterState, FleetEffect, FleetResource, FleetRollout, FleetVerdict, HeldDeletions, HubReport,
};
use crate::fleet::hub::ClusterView;
use crate::object::{Labels, Selector};
use crate::query::Fault;
use crate::query::views::effects::EffectState;

pub type Schema = async_graphql::Schema<Query, EmptyMutation, EmptySubscription>;

pub fn build() -> Schema {
    Schema::build(Query, EmptyMutation, EmptySubscription).limit_directives(8).limit_complexity(300).finish()
}

const VERDICTS: &str = "query($namespace: String, $attention: Boolean!, $planner: String, $reason: String, $first: Int!, $after: String) {
    list: verdicts(namespace: $namespace, attention: $attention, planner: $planner, reason: $reason, first: $first, after: $after) {
        total next complete items { about { schema kind namespace name } namespace planner reason message needsAttention }
    }
}";
const EFFECTS: &str = "query($namespace: String, $state: EffectState, $planner: String, $first: Int!, $after: String) {
    list: effects(namespace: $namespace, state: $state, planner: $planner, first: $first, after: $after) {
        total next complete items { target { schema kind namespace name } planner state }
    }
}";
const RESOURCES: &str = "query($schema: String!, $namespace: String, $labels: String, $fields: String, $first: Int!, $after: String) {
    list: genericPage(schema: $schema, namespace: $namespace, labelSelector: $labels, fieldSelector: $fields, partial: true, first: $first, after: $after) {
        total next complete items { kind ready metadata { namespace name labels } }
    }
}";

/// With this type a fault makes the field null, and leaves the rest of the answer.
type Answer<T> = Option<Result<T, Fault>>;

fn access_of<'a>(context: &Context<'a>) -> &'a FleetAccess {
    context.data_unchecked()
}

impl FleetAccess {
    /// Of the clusters that the viewer may see, those with one of the names and with such labels.
    async fn choose(
        &self,
        names: Option<Vec<String>>,
        selector: Option<String>,
    ) -> Result<Vec<(&String, &ClusterView)>, Fault> {
        let selector = selector.filter(|text| !text.trim().is_empty()).map(|text| Selector::parse(&text));
        let selector = selector.transpose().map_err(|cause| Fault::argument("the clusters' selector", cause))?;
        let visible = self.visible_clusters().await?;
        let chosen = self.overview.clusters.iter().filter(|(name, view)| {
            visible.contains(*name)
                && names.as_ref().is_none_or(|names| names.contains(name))
                && selector.as_ref().is_none_or(|selector| selector.matches(&Labels::of_checked(&view.summary.labels)))
        });
        Ok(chosen.collect())
    }

    async fn choose_names(&self, names: Option<Vec<String>>, selector: Option<String>) -> Result<Vec<String>, Fault> {
        Ok(self.choose(names, selector).await?.into_iter().map(|(name, _)| name.clone()).collect())
    }
}

pub struct Query;

/// Every answer has only the clusters that the hub lets the viewer see.
#[Object]
impl Query {
    async fn hub(&self, context: &Context<'_>) -> HubReport {
        let hub = &access_of(context).queries.hub;
        let config = hub.config();
        let settings = &config.loaded.setup.settings;
        HubReport {
            version: env!("CARGO_PKG_VERSION"),
            instance: settings.instance.clone(),
            replica: hub.url.clone(),
            paused: settings.cluster.paused,
        }
    }

    /// In the order of their names. `selector` is on their labels.
    async fn clusters(
        &self,
        context: &Context<'_>,
        names: Option<Vec<String>>,
        selector: Option<String>,
        state: Option<ClusterState>,
    ) -> Result<Vec<ClusterReport>, Fault> {
        let chosen = access_of(context).choose(names, selector).await?.into_iter();
        let in_state = chosen.filter(|(_, view)| state.is_none_or(|state| state == view.state.into()));
        Ok(in_state.map(|(name, view)| ClusterReport::new(name, view)).collect())
    }

    async fn rollouts(&self, context: &Context<'_>) -> Result<Vec<FleetRollout>, Fault> {
        let access = access_of(context);
        let visible = access.visible_clusters().await?;
        Ok(access.overview.rollouts.iter().filter_map(|rollout| FleetRollout::new(rollout, visible)).collect())
    }

    async fn held_deletions(&self, context: &Context<'_>) -> Result<Vec<HeldDeletions>, Fault> {
        let access = access_of(context);
        let visible = access.visible_clusters().await?;
        let all = access.overview.deletions.iter().map(|(planner, tally)| {
            let held = tally.held.iter().filter(|(cluster, _)| visible.contains(*cluster));
            HeldDeletions {
                planner: planner.clone(),
                approval: tally.approval(planner),
                clusters: held.clone().map(|(cluster, _)| cluster.clone()).collect(),
                targets: held.map(|(_, targets)| targets).sum(),
            }
        });
        Ok(all.filter(|held| !held.clusters.is_empty()).collect())
    }

    /// Each chosen cluster is asked, so name them where you can.
    async fn verdicts(
        &self,
        context: &Context<'_>,
        clusters: Option<Vec<String>>,
        cluster_selector: Option<String>,
        namespace: Option<String>,
        #[graphql(default)] attention: bool,
        planner: Option<String>,
        reason: Option<String>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Answer<FleetPage<FleetVerdict>> {
        let access = access_of(context);
        let variables = json!({"namespace": namespace, "attention": attention, "planner": planner, "reason": reason});
        let page = async {
            let clusters = access.choose_names(clusters, cluster_selector).await?;
            spanning::page(access, List { query: VERDICTS, variables, clusters, first, after }).await
        };
        Some(page.await)
    }

    async fn effects(
        &self,
        context: &Context<'_>,
        clusters: Option<Vec<String>>,
        cluster_selector: Option<String>,
        namespace: Option<String>,
        state: Option<EffectState>,
        planner: Option<String>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Answer<FleetPage<FleetEffect>> {
        let access = access_of(context);
        let variables = json!({"namespace": namespace, "state": state.to_value(), "planner": planner});
        let page = async {
            let clusters = access.choose_names(clusters, cluster_selector).await?;
            spanning::page(access, List { query: EFFECTS, variables, clusters, first, after }).await
        };
        Some(page.await)
    }

    /// `schema` is spelled like `pods/v1` or `deployments.apps/v1`.
    async fn generic_page(
        &self,
        context: &Context<'_>,
        schema: String,
        clusters: Option<Vec<String>>,
        cluster_selector: Option<String>,
        namespace: Option<String>,
        label_selector: Option<String>,
        field_selector: Option<String>,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Answer<FleetPage<FleetResource>> {
        let access = access_of(context);
        let variables =
            json!({"schema": schema, "namespace": namespace, "labels": label_selector, "fields": field_selector});
        let page = async {
            let clusters = access.choose_names(clusters, cluster_selector).await?;
            spanning::page(access, List { query: RESOURCES, variables, clusters, first, after }).await
        };
        Some(page.await)
    }
}
