//! GraphQL over the mirror. `schema` names the fields and `views` computes them. Both can reach the shard only through
//! `access`, which checks what the viewer may see. `docs/graphql.md` is the manual.

mod access;
mod command;
mod edit;
mod fault;
pub mod fleet;
mod limits;
mod mutations;
mod page;
mod refusal;
mod schema;
mod selection;
mod views;

use std::sync::{Arc, LazyLock};

use async_graphql::parser::types::OperationType;
use async_graphql::{Request, Response};
use futures::stream::{self, BoxStream, StreamExt};

pub use access::Viewer;
pub use fault::{Code, Fault};
pub use limits::{MAX_BODY_BYTES, Quota, Slot, counted_bytes};

use crate::shard::Shard;
use crate::telemetry::process_metrics;
use access::{IndexedShard, ViewerAccess};
use limits::Budget;

/// Built at its first use, since many workers are never asked.
static SCHEMA: LazyLock<schema::Schema> = LazyLock::new(schema::build);
/// For all clusters together.
static ANSWERS_BEING_MADE: LazyLock<Quota> = LazyLock::new(|| Quota::of_mebibytes("answers being made", 128, 96));

/// The queries of one cluster.
pub struct Queries {
    indexed: Arc<IndexedShard>,
    running: Quota,
    subscribed: Quota,
}

pub fn sdl() -> String {
    SCHEMA.sdl()
}

impl Queries {
    pub fn new(shard: &Arc<Shard>) -> Self {
        Self {
            indexed: IndexedShard::new(shard.clone()),
            running: Quota::new("requests", 32, 16),
            subscribed: Quota::new("subscriptions", 500, 100),
        }
    }

    /// Answers a query or a mutation.
    pub async fn answer(&self, viewer: &Viewer, mut request: Request) -> Result<Response, Fault> {
        let shape = limits::measure(&mut request)?;
        if shape.operation == OperationType::Subscription {
            return Err(Code::BadArgument.because("a subscription needs a WebSocket, with graphql-transport-ws"));
        }
        self.run(viewer, request, shape.fields).await
    }

    /// Answers any operation. A query or a mutation has one response.
    pub async fn stream(&self, viewer: &Viewer, mut request: Request) -> Result<BoxStream<'static, Response>, Fault> {
        let shape = limits::measure(&mut request)?;
        if shape.operation != OperationType::Subscription {
            return Ok(stream::iter([self.run(viewer, request, shape.fields).await?]).boxed());
        }
        let counted = CountedSubscription::new(self.subscribed.take(viewer.name())?);
        let mut responses = SCHEMA.execute_stream(request.data(self.access_for(viewer, shape.fields)));
        let responses = stream::poll_fn(move |context| {
            // The stream owns this, so that the subscription counts until the stream is dropped.
            let _counted = &counted;
            without_blocking_events(|| responses.poll_next_unpin(context))
        });
        Ok(responses.boxed())
    }

    async fn run(&self, viewer: &Viewer, request: Request, fields: usize) -> Result<Response, Fault> {
        let _slot = self.running.take(viewer.name())?;
        Ok(run_and_count(async { SCHEMA.execute(request.data(self.access_for(viewer, fields))).await }).await)
    }

    /// What Knative's Backstage plugin asks for, made of what the viewer may see.
    pub async fn backstage_mesh(&self, viewer: &Viewer) -> Result<serde_json::Value, Fault> {
        let _slot = self.running.take(viewer.name())?;
        views::mesh::for_backstage(&self.access_for(viewer, 1)).await
    }

    /// A namespace's AsyncAPI document, made of what the viewer may see.
    pub async fn asyncapi(&self, viewer: &Viewer, namespace: &str) -> Result<serde_json::Value, Fault> {
        let _slot = self.running.take(viewer.name())?;
        selection::checked_namespace(Some(namespace))?;
        let access = self.access_for(viewer, 1);
        let mut document = Box::pin(views::event_types::asyncapi(&access, namespace));
        std::future::poll_fn(|context| without_blocking_events(|| document.as_mut().poll(context))).await
    }

    fn access_for(&self, viewer: &Viewer, fields: usize) -> ViewerAccess {
        ViewerAccess::new(&self.indexed, viewer, Budget::new(fields, ANSWERS_BEING_MADE.empty_slot(viewer.name())))
    }
}

/// Gives this thread's other tasks to another thread, since resolvers compute without pause and events must not wait.
fn without_blocking_events<T>(work: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(work)
}

/// Runs a query or a mutation, and records its duration and its outcome.
async fn run_and_count(answer: impl Future<Output = Response>) -> Response {
    let _timer = process_metrics().query_seconds.start_timer();
    let mut answer = Box::pin(answer);
    let response = std::future::poll_fn(|context| without_blocking_events(|| answer.as_mut().poll(context))).await;
    let outcome = if response.is_ok() { "ok" } else { "error" };
    process_metrics().queries.with_label_values(&[outcome]).inc();
    response
}

/// Counts a subscription, in its quota and in the metric, for as long as it lives.
struct CountedSubscription {
    _slot: Slot,
}

impl CountedSubscription {
    fn new(slot: Slot) -> Self {
        process_metrics().subscriptions.inc();
        Self { _slot: slot }
    }
}

impl Drop for CountedSubscription {
    fn drop(&mut self) {
        process_metrics().subscriptions.dec();
    }
}
