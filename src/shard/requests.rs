//! Carries the engine's requests to the API server and to archives' hosts, and brings the replies back.

use std::sync::Arc;

use super::Shard;
use crate::archives;
use crate::engine::{Input, Request};
use crate::lead::Permit;
use crate::protocol::{Call, Download, Reply};
use crate::telemetry::{Span, SpanKind};

impl Shard {
    pub(super) fn send(self: &Arc<Self>, request: Request, permit: Permit) {
        let Some(cluster) = self.cluster.as_ref().map(|cluster| cluster.with_permit(permit)) else { return };
        let shard = self.clone();
        let mut span = if Span::are_exported() { self.span_of(&request) } else { Span::default() };
        let Request { ask, call } = request;
        let take = move |reply| {
            if let Reply::Failed(failure) = &reply {
                span.fail(failure);
            }
            if !matches!(reply, Reply::Page { .. }) {
                drop(std::mem::take(&mut span));
            }
            shard.step(Input::Reply(ask.clone(), reply));
        };
        self.spawn(async move { cluster.call(call, take).await });
    }

    pub(super) fn download(self: &Arc<Self>, download: Download) {
        let allowed = self.snapshot().setup.sections.pipelines.archive_urls.clone();
        let shard = self.clone();
        self.spawn(async move {
            let outcome = archives::fetch(&download, allowed).await;
            shard.step(Input::Downloaded(download, outcome));
        });
    }

    fn span_of(&self, Request { ask, call }: &Request) -> Span {
        let (name, object) = match call {
            Call::List { spec, .. } => ("list", Some(spec.kind.to_string())),
            Call::Get(key) | Call::Compare { target: key, .. } => ("get", Some(key.to_string())),
            Call::Apply { target, .. } => ("apply", Some(target.to_string())),
            Call::Unmark(object) => ("unmark", Some(object.key.to_string())),
            Call::Remark(object, _) => ("mark", Some(object.key.to_string())),
            Call::Rotate { secret, .. } => ("rotate", Some(secret.key.to_string())),
            Call::Patch { target, .. } | Call::SetCondition { target, .. } => ("patch", Some(target.to_string())),
            Call::Delete(object) | Call::DeleteToRecreate(object, _) => ("delete", Some(object.key.to_string())),
            Call::SetRuleStatus(rule, _) => ("set status", Some(rule.key.to_string())),
            Call::Notify(notice) => ("post verdict", Some(notice.about.key.to_string())),
            Call::SaveState(_) => ("save state", None),
        };
        let parent = self.engine().cause_of(ask).and_then(|cause| cause.traceparent.clone());
        let mut span = Span::start(name, SpanKind::Client, parent.as_deref());
        span.set("chandler.object", object);
        span
    }
}
