//! An HTTP sink that keeps what it accepts, and can be told to fail. A result that breaks its schema fails the test.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, AtomicUsize, Ordering};

use axum::body::Bytes;
use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;
use serde_json::Value;
use tokio_util::task::AbortOnDropHandle;

#[derive(Default)]
struct Shared {
    events: Mutex<Vec<Value>>,
    failure: AtomicU16,
    /// If it is not empty, only events whose subject has it fail.
    failing_subjects: Mutex<String>,
    refused: AtomicUsize,
}

pub struct Sink {
    pub url: String,
    shared: Arc<Shared>,
    _task: AbortOnDropHandle<()>,
}

impl Sink {
    pub fn start() -> Self {
        let shared = Arc::<Shared>::default();
        let state = shared.clone();
        let receive = move |headers: HeaderMap, body: Bytes| async move {
            let subject = headers.get("ce-subject").map_or("", |subject| subject.to_str().unwrap());
            if let Ok(status) = StatusCode::from_u16(state.failure.load(Ordering::SeqCst))
                && subject.contains(state.failing_subjects.lock().as_str())
            {
                state.refused.fetch_add(1, Ordering::SeqCst);
                return status;
            }
            assert_eq!(headers["content-type"], "application/json");
            let attributes = headers
                .iter()
                .filter_map(|(name, value)| Some((name.as_str().strip_prefix("ce-")?, value.to_str().unwrap())));
            let mut event: Value = attributes.collect();
            event["data"] = serde_json::from_slice(&body).unwrap();
            state.events.lock().push(event);
            StatusCode::ACCEPTED
        };
        let (url, _task) = super::serve(axum::Router::new().route("/", axum::routing::post(receive)));
        Self { url, shared, _task }
    }

    /// 0 ends the failure.
    pub fn fail_with(&self, status: u16) {
        self.shared.failure.store(status, Ordering::SeqCst);
    }

    /// From now on a failure is only for events whose subject has this in it.
    pub fn fail_only(&self, part_of_subject: &str) {
        *self.shared.failing_subjects.lock() = part_of_subject.to_owned();
    }

    pub fn refused(&self) -> usize {
        self.shared.refused.load(Ordering::SeqCst)
    }

    /// In structured form.
    pub fn events(&self) -> Vec<Value> {
        self.shared.events.lock().clone()
    }

    pub fn take(&self) -> Vec<Value> {
        let events = std::mem::take(&mut *self.shared.events.lock());
        assert_eq!(events.iter().find_map(super::schemas::fault_in), None);
        events
    }

    /// Those whose type ends like this.
    pub fn of_type(&self, end: &str) -> Vec<Value> {
        self.events().into_iter().filter(|event| event["type"].as_str().unwrap().ends_with(end)).collect()
    }
}

impl Drop for Sink {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.take();
        }
    }
}
