//! Carries the engine's requests to the API server, each in a span of its own, and brings the replies back.

use std::sync::Arc;

use super::Worker;
use crate::engine::{Call, Input, Reply, Request};
use crate::telemetry::{Span, SpanKind};

impl Worker {
    pub(super) fn send(self: &Arc<Self>, request: Request) {
        let (worker, Some(cluster)) = (self.clone(), self.cluster.clone()) else { return };
        let mut span = if Span::are_exported() { self.span_of(&request) } else { Span::default() };
        let Request { ask, call } = request;
        let take = move |reply| {
            if let Reply::Failed(failure) = &reply {
                span.fail(failure);
            }
            if !matches!(reply, Reply::Page { .. }) {
                drop(std::mem::take(&mut span));
            }
            worker.step(Input::Reply(ask.clone(), reply));
        };
        tokio::spawn(async move { cluster.call(call, take).await });
    }

    fn span_of(&self, Request { ask, call }: &Request) -> Span {
        let (name, object) = match call {
            Call::List { spec, .. } => ("list", Some(spec.kind.to_string())),
            Call::Get(key) => ("get", Some(key.to_string())),
            Call::Apply { target, .. } => ("apply", Some(target.to_string())),
            Call::Unmark(object) => ("unmark", Some(object.key.to_string())),
            Call::Delete(object) => ("delete", Some(object.key.to_string())),
            Call::Notify(notice) => ("post verdict", Some(notice.about.key.to_string())),
            Call::Record(_) => ("save state", None),
        };
        let parent = self.engine().cause_of(ask).and_then(|cause| cause.traceparent.clone());
        let mut span = Span::start(name, SpanKind::Client, parent.as_deref());
        span.set("chandler.object", object);
        span
    }
}
