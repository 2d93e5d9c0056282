//! Spans, exported over OTLP when the standard variables ask for it. Otherwise a span is an empty `Option`.
//!
//! Work passes between tasks through the engine, so a span's parent is the `traceparent` of its cause, and never
//! something ambient.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::ensure;
use opentelemetry::propagation::TextMapPropagator;
pub use opentelemetry::trace::SpanKind;
use opentelemetry::trace::{Span as _, Status, Tracer, TracerProvider};
use opentelemetry::{Context, KeyValue};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::error::OTelSdkResult;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::resource::EnvResourceDetector;
use opentelemetry_sdk::trace::{self, SdkTracer, SdkTracerProvider, SpanData, SpanExporter};

use super::process_metrics;

/// How long a stop waits for the collector.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

static EXPORT: OnceLock<SpanExport> = OnceLock::new();

struct SpanExport {
    provider: SdkTracerProvider,
    tracer: SdkTracer,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

/// Reads a setting of the exporter. The one for traces goes before the general one.
fn exporter_setting(name: &str) -> Option<String> {
    variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{name}")).or_else(|| variable(&format!("OTEL_EXPORTER_OTLP_{name}")))
}

fn is_wanted() -> anyhow::Result<bool> {
    let exporters = variable("OTEL_TRACES_EXPORTER").map(|names| names.to_lowercase());
    let is_disabled = variable("OTEL_SDK_DISABLED").is_some_and(|value| value.eq_ignore_ascii_case("true"));
    if is_disabled {
        return Ok(false);
    }
    match exporters.as_deref() {
        None => Ok(exporter_setting("ENDPOINT").is_some()),
        Some("none") => Ok(false),
        Some(names) => {
            let has_otlp = names.split(',').any(|name| name.trim() == "otlp");
            ensure!(has_otlp, "OTEL_TRACES_EXPORTER is {names:?}, and only otlp and none are supported");
            Ok(true)
        }
    }
}

fn provider() -> anyhow::Result<Option<SdkTracerProvider>> {
    if !is_wanted()? {
        return Ok(None);
    }
    if let Some(protocol) = exporter_setting("PROTOCOL") {
        ensure!(
            protocol.eq_ignore_ascii_case("http/protobuf"),
            "the OTLP protocol is set to {protocol:?}; use http/protobuf, which collectors take on port 4318"
        );
    }
    if let Some(endpoint) = exporter_setting("ENDPOINT") {
        // It may hold a password, so it is not quoted.
        let is_http = url::Url::parse(&endpoint).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        ensure!(is_http, "the OTLP endpoint must be a URL like http://collector:4318");
    }
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_http().build()?;
    // Later attributes replace earlier ones.
    let resource = Resource::builder()
        .with_service_name("chandler")
        .with_attribute(KeyValue::new("service.version", env!("CARGO_PKG_VERSION")))
        .with_detector(Box::new(EnvResourceDetector::new()))
        .with_attributes(variable("OTEL_SERVICE_NAME").map(|name| KeyValue::new("service.name", name)));
    let counted = CountingExporter { exporter, is_failing: AtomicBool::new(false) };
    Ok(Some(SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(counted).build()))
}

/// Starts the export, if the environment asks for it.
/// Wrong variables cost the spans and nothing else, since an operator often injects them into every pod.
pub fn start() {
    match provider() {
        Ok(None) => {}
        Ok(Some(provider)) => {
            let tracer = provider.tracer("chandler");
            EXPORT.get_or_init(|| SpanExport { provider, tracer });
            tracing::info!("exporting spans over OTLP");
        }
        Err(error) => tracing::error!("no spans are exported: {error:#}"),
    }
}

/// Sends the spans that are still waiting.
pub fn flush_spans() {
    if let Some(SpanExport { provider, .. }) = EXPORT.get() {
        let _ = provider.shutdown_with_timeout(FLUSH_TIMEOUT);
    }
}

/// Counts what is exported, and logs when the collector goes and comes back.
#[derive(Debug)]
struct CountingExporter {
    exporter: opentelemetry_otlp::SpanExporter,
    is_failing: AtomicBool,
}

impl SpanExporter for CountingExporter {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let spans = batch.len() as u64;
        let outcome = self.exporter.export(batch).await;
        match (&outcome, self.is_failing.swap(outcome.is_err(), Ordering::Relaxed)) {
            (Err(error), false) => tracing::warn!(cause = %error, "the OTLP collector is failing; spans are dropped"),
            (Ok(()), true) => tracing::info!("the OTLP collector is taking spans again"),
            _ => {}
        }
        let label = if outcome.is_ok() { "exported" } else { "failed" };
        process_metrics().spans.with_label_values(&[label]).inc_by(spans);
        outcome
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}

/// A span, which ends when it is dropped.
#[derive(Default)]
pub struct Span(Option<Box<trace::Span>>);

impl Span {
    pub fn are_exported() -> bool {
        EXPORT.get().is_some()
    }

    /// Starts a span. Without a valid `traceparent`, it begins a trace.
    pub fn start(name: &'static str, kind: SpanKind, traceparent: Option<&str>) -> Self {
        let Some(SpanExport { tracer, .. }) = EXPORT.get() else { return Self(None) };
        let mut carrier = HashMap::new();
        if let Some(traceparent) = traceparent {
            carrier.insert("traceparent".to_owned(), traceparent.to_owned());
        }
        let parent = TraceContextPropagator::new().extract_with_context(&Context::new(), &carrier);
        let span = tracer.span_builder(name).with_kind(kind).start_with_context(tracer, &parent);
        Self(Some(Box::new(span)))
    }

    /// Sets an attribute. The value is formatted only for a span that is sampled.
    pub fn set(&mut self, name: &'static str, value: Option<impl ToString>) {
        if let Some(span) = &mut self.0
            && span.is_recording()
            && let Some(value) = value
        {
            span.set_attribute(KeyValue::new(name, value.to_string()));
        }
    }

    pub fn fail(&mut self, cause: impl ToString) {
        if let Some(span) = &mut self.0 {
            span.set_status(Status::error(cause.to_string()));
        }
    }

    /// Returns the `traceparent` for this span's children, or None unless spans are exported.
    pub fn traceparent(&self) -> Option<Arc<str>> {
        let context = Some(self.0.as_ref()?.span_context()).filter(|context| context.is_valid())?;
        Some(format!("00-{}-{}-{:02x}", context.trace_id(), context.span_id(), u8::from(context.is_sampled())).into())
    }
}
