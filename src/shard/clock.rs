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
            self.in_turn(|shard| shard.step(Input::Tick)).await;
            self.alarm.wait().await;
        }
    }

    /// Runs a slice of work once the shards that asked earlier have had theirs. None if the work has failed the shard.
    pub async fn in_turn<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Arc<Self>) -> T + Send + 'static,
    ) -> Option<T> {
        let _turn = self.turns.acquire().await;
        // It must not hold up a thread that answers probes.
        let shard = self.clone();
        tokio::task::spawn_blocking(move || shard.contain(|| work(&shard))).await.ok()?
    }
}
