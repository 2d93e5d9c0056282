//! GraphQL over the mirror. `schema` names the fields, and can reach the engine only through `gate`, which lets
//! out what the viewer may see and nothing else. `docs/graphql.md` is the manual.

mod command;
mod fault;
mod gate;
mod limits;
mod page;
mod schema;
mod selection;

use std::sync::{Arc, LazyLock};

use async_graphql::parser::types::OperationType;
use async_graphql::{Request, Response};
use futures::stream::{self, BoxStream, StreamExt};

pub use fault::{Code, Fault};
pub use gate::Viewer;
pub use limits::{MAX_BODY_BYTES, Quota, Slot};

use crate::shard::Shard;
use crate::telemetry::process_metrics;
use gate::{Gate, Source};

pub struct Queries {
    /// Many workers are never asked, and need not have its code in memory.
    schema: LazyLock<schema::Schema>,
    source: Arc<Source>,
    running: Quota,
    subscribed: Quota,
}

impl Queries {
    pub fn new(shard: &Arc<Shard>) -> Self {
        for outcome in ["ok", "error", "unauthenticated", "refused", "overloaded"] {
            process_metrics().queries.with_label_values(&[outcome]).reset();
        }
        Self {
            schema: LazyLock::new(schema::build),
            source: Source::new(shard.clone()),
            running: Quota::new("requests", 32, 16),
            subscribed: Quota::new("subscriptions", 500, 100),
        }
    }

    pub fn sdl(&self) -> String {
        self.schema.sdl()
    }

    /// A query or a mutation.
    pub async fn answer(&self, viewer: &Viewer, mut request: Request) -> Result<Response, Fault> {
        let shape = limits::measure(&mut request)?;
        if shape.operation == OperationType::Subscription {
            return Err(Code::BadArgument.because("a subscription needs a WebSocket, with graphql-transport-ws"));
        }
        self.run(viewer, request, shape.fields).await
    }

    /// Any operation. A query or a mutation has one response.
    pub async fn stream(&self, viewer: &Viewer, mut request: Request) -> Result<BoxStream<'static, Response>, Fault> {
        let shape = limits::measure(&mut request)?;
        if shape.operation != OperationType::Subscription {
            return Ok(stream::iter([self.run(viewer, request, shape.fields).await?]).boxed());
        }
        let running = Running::new(self.subscribed.take(viewer.name())?);
        let mut responses = self.schema.execute_stream(request.data(Gate::new(&self.source, viewer, shape.fields)));
        let responses = stream::poll_fn(move |context| {
            let _held = &running;
            aside(|| responses.poll_next_unpin(context))
        });
        Ok(responses.boxed())
    }

    async fn run(&self, viewer: &Viewer, request: Request, fields: usize) -> Result<Response, Fault> {
        let (_slot, _timer) = (self.running.take(viewer.name())?, process_metrics().query_seconds.start_timer());
        let mut answer = Box::pin(self.schema.execute(request.data(Gate::new(&self.source, viewer, fields))));
        let response = std::future::poll_fn(|context| aside(|| answer.as_mut().poll(context))).await;
        process_metrics().queries.with_label_values(&[if response.is_ok() { "ok" } else { "error" }]).inc();
        Ok(response)
    }

    /// What Knative's Backstage plugin asks for, made of what the viewer may see.
    pub async fn backstage_mesh(&self, viewer: &Viewer) -> Result<serde_json::Value, Fault> {
        let _slot = self.running.take(viewer.name())?;
        Gate::new(&self.source, viewer, 1).backstage_mesh().await
    }
}

/// Resolvers compute without pause, and events must not wait for them.
fn aside<T>(work: impl FnOnce() -> T) -> T {
    tokio::task::block_in_place(work)
}

/// Counts a subscription for as long as it lives.
struct Running {
    _slot: Slot,
}

impl Running {
    fn new(slot: Slot) -> Self {
        process_metrics().subscriptions.inc();
        Self { _slot: slot }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        process_metrics().subscriptions.dec();
    }
}
