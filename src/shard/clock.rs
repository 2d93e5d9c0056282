//! Steps the engine at the times that it has asked for.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Shard;
use crate::engine::Input;

/// How often an engine that has asked for nothing is stepped.
const IDLE_TICK: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Alarm {
    at: Mutex<Option<Instant>>,
    moved: Notify,
}

impl Alarm {
    pub fn ring_no_later_than(&self, wanted: Option<Instant>) {
        let Some(wanted) = wanted else { return };
        let mut at = self.at.lock();
        if at.is_none_or(|at| wanted < at) {
            *at = Some(wanted);
            self.moved.notify_one();
        }
    }

    /// Returns at the time that is set, and leaves none set.
    async fn wait(&self) {
        loop {
            let at = self.at.lock().unwrap_or_else(|| Instant::now() + IDLE_TICK);
            tokio::select! {
                () = tokio::time::sleep_until(at.into()) => break,
                () = self.moved.notified() => {}
            }
        }
        *self.at.lock() = None;
    }
}

impl Shard {
    /// Runs for ever.
    pub async fn keep_time(self: Arc<Self>) {
        loop {
            // A slice of work must not hold up a thread that answers probes.
            let shard = self.clone();
            let _ = tokio::task::spawn_blocking(move || shard.step(Input::Tick)).await;
            self.alarm.wait().await;
        }
    }
}
