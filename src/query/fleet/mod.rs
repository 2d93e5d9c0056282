//! GraphQL over a fleet. What is known of each cluster as a whole comes from the directory. A list that spans clusters
//! asks each cluster's own schema, wherever that cluster is held.
//!
//! The hub alone judges who may see which cluster, and whoever may sees all of it. `visible_clusters` is the one check.

mod asking;
mod schema;
mod spanning;
mod views;

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, LazyLock};

use async_graphql::parser::types::OperationType;
use async_graphql::{Request, Response};
use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use tokio::sync::OnceCell;

pub use asking::{PEER_PATH, Question};

use super::{Code, Fault, Queries, Quota, Viewer, limits, run_and_count};
use crate::fleet::Hub;
use crate::fleet::hub::Overview;
use crate::shard::Shard;

static SCHEMA: LazyLock<schema::Schema> = LazyLock::new(schema::build);
const REVIEWS_AT_ONCE: usize = 8;

pub struct FleetQueries {
    pub hub: Arc<Hub>,
    /// By the address of their shard, for as long as that is open.
    of_shards: Arc<Mutex<HashMap<usize, Arc<Queries>>>>,
    running: Quota,
}

/// What one viewer may read of the fleet, for one answer.
struct FleetAccess {
    queries: Arc<FleetQueries>,
    viewer: Viewer,
    overview: Arc<Overview>,
    visible: OnceCell<BTreeSet<String>>,
    spanning_lists: AtomicUsize,
}

pub fn sdl() -> String {
    SCHEMA.sdl()
}

impl FleetQueries {
    pub fn new(hub: &Arc<Hub>) -> Arc<Self> {
        Arc::new(Self { hub: hub.clone(), of_shards: Arc::default(), running: Quota::new("requests", 16, 8) })
    }

    /// They are made at their first use.
    pub fn of_shard(&self, shard: &Arc<Shard>) -> Arc<Queries> {
        let address = Arc::as_ptr(shard).addr();
        let mut all = self.of_shards.lock();
        let queries = all.entry(address).or_insert_with(|| {
            let of_shards = self.of_shards.clone();
            let closed = shard.closed();
            tokio::spawn(async move {
                closed.await;
                let _ = of_shards.lock().remove(&address);
            });
            Queries::new(shard).into()
        });
        queries.clone()
    }

    pub async fn answer(self: &Arc<Self>, viewer: &Viewer, mut request: Request) -> Result<Response, Fault> {
        if limits::measure(&mut request)?.operation != OperationType::Query {
            return Err(Code::BadArgument.because("subscriptions and mutations are at /clusters/NAME/graphql"));
        }
        if !self.hub.is_directory_read() {
            return Err(Code::Unavailable.because("the directory topic has not been read yet"));
        }
        let _slot = self.running.take(viewer.name())?;
        let answer = async {
            let access = FleetAccess {
                queries: self.clone(),
                viewer: viewer.clone(),
                overview: self.hub.overview(),
                visible: OnceCell::new(),
                spanning_lists: AtomicUsize::new(0),
            };
            SCHEMA.execute(request.data(access)).await
        };
        Ok(run_and_count(answer).await)
    }
}

impl FleetAccess {
    async fn visible_clusters(&self) -> Result<&BTreeSet<String>, Fault> {
        let review = async || {
            let all: Vec<String> = self.overview.clusters.keys().cloned().collect();
            if self.viewer.may_see_cluster("").await? {
                return Ok(all.into_iter().collect());
            }
            let reviews = stream::iter(all).map(|name| {
                let viewer = self.viewer.clone();
                async move { Ok::<_, Fault>(viewer.may_see_cluster(&name).await?.then_some(name)) }
            });
            let allowed: Vec<Option<String>> = reviews.buffer_unordered(REVIEWS_AT_ONCE).try_collect().await?;
            Ok(allowed.into_iter().flatten().collect())
        };
        self.visible.get_or_try_init(review).await
    }
}
