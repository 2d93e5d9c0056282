//! A page of a list that spans clusters. Every cluster is asked for its total, and only those on the page for items.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use async_graphql::{OutputType, SimpleObject};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::FleetAccess;
use super::asking::{Question, Reply};
use super::views::{FleetEffect, FleetResource, FleetVerdict};
use crate::fleet::hub::ClusterState;
use crate::query::limits::MAX_PAGE;
use crate::query::{Code, Fault};
use crate::syntax::json;

const MAX_LISTS_PER_REQUEST: usize = 4;
/// A page that has taken this long ends early, and has a cursor for the rest.
const FILL_WITHIN: Duration = Duration::from_secs(3);

#[derive(SimpleObject)]
#[graphql(concrete(name = "FleetVerdictPage", params(FleetVerdict)))]
#[graphql(concrete(name = "FleetEffectPage", params(FleetEffect)))]
#[graphql(concrete(name = "FleetResourcePage", params(FleetResource)))]
pub struct FleetPage<T: OutputType> {
    /// In the order of their clusters' names.
    items: Vec<T>,
    /// In the clusters that have answered.
    total: usize,
    /// The cursor to pass as `after`. Null on the last page.
    next: Option<String>,
    /// False unless every cluster has answered, is LIVE and has a complete mirror.
    complete: bool,
    unanswered: Vec<Unanswered>,
}

#[derive(SimpleObject)]
struct Unanswered {
    cluster: String,
    reason: String,
}

/// One of a cluster's own lists.
pub struct List {
    /// Its field is called `list`, and takes `$first` and `$after`.
    pub query: &'static str,
    pub variables: Value,
    pub clusters: Vec<String>,
    pub first: i32,
    /// A cluster's name, a dot, and that cluster's own cursor if there is one.
    pub after: Option<String>,
}

impl List {
    fn question(&self, clusters: Vec<String>, first: usize, after: Option<&str>) -> Question {
        let mut variables = self.variables.clone();
        variables["first"] = first.into();
        variables["after"] = after.into();
        Question { clusters, query: self.query.to_owned(), variables }
    }
}

impl<T: OutputType> FleetPage<T> {
    /// None if the cluster has not answered, which the page then says.
    fn take_reply(&mut self, cluster: &str, reply: Reply) -> Result<Option<Value>, Fault> {
        match reply {
            Reply::Data(mut data) => Ok(Some(json::take(&mut data, "list"))),
            Reply::BadArgument(message) => Err(Code::BadArgument.because(message)),
            Reply::Unanswered(reason) => {
                self.complete = false;
                self.unanswered.push(Unanswered { cluster: cluster.to_owned(), reason });
                Ok(None)
            }
        }
    }
}

pub async fn page<T: OutputType + DeserializeOwned>(access: &FleetAccess, list: List) -> Result<FleetPage<T>, Fault> {
    if access.spanning_lists.fetch_add(1, Ordering::Relaxed) >= MAX_LISTS_PER_REQUEST {
        return Err(Code::Limit.because(format!("a request may have {MAX_LISTS_PER_REQUEST} lists that span clusters")));
    }
    let Ok(first @ 0..=MAX_PAGE) = usize::try_from(list.first) else {
        return Err(Fault::argument("first", format!("use a number from 0 to {MAX_PAGE}")));
    };
    let (start, cursor) = match &list.after {
        Some(after) => after.split_once('.').ok_or_else(|| Fault::argument("after", "use the `next` of a page"))?,
        None => ("", ""),
    };
    let mut page = FleetPage { items: Vec::new(), total: 0, next: None, complete: true, unanswered: Vec::new() };
    let mut with_items = Vec::new();
    for (cluster, reply) in access.queries.ask(&list.question(list.clusters.clone(), 0, None)).await {
        let Some(counted) = page.take_reply(&cluster, reply)? else { continue };
        let total = counted["total"].as_u64().unwrap_or(0) as usize;
        let is_live = access.overview.clusters.get(&cluster).is_some_and(|view| view.state == ClusterState::Live);
        page.total += total;
        page.complete &= is_live && counted["complete"] == true;
        if total > 0 && *cluster >= *start && first > 0 {
            with_items.push(cluster);
        }
    }
    let began = Instant::now();
    for cluster in with_items {
        if page.items.len() == first || began.elapsed() > FILL_WITHIN {
            page.next = Some(format!("{cluster}."));
            break;
        }
        let after = (cluster == start && !cursor.is_empty()).then_some(cursor);
        let question = list.question(vec![cluster.clone()], first - page.items.len(), after);
        let Some((_, reply)) = access.queries.ask(&question).await.pop_first() else { continue };
        let Some(mut part) = page.take_reply(&cluster, reply)? else { continue };
        for mut item in json::take_items(&mut part, "items") {
            item["cluster"] = cluster.as_str().into();
            let unreadable =
                |error| Code::Unavailable.because(format!("the answer of {cluster} cannot be read: {error}"));
            page.items.push(serde_json::from_value(item).map_err(unreadable)?);
        }
        if let Some(next) = part["next"].as_str() {
            page.next = Some(format!("{cluster}.{next}"));
            break;
        }
    }
    Ok(page)
}
