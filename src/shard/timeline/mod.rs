//! What has happened lately: effects, changes of verdicts and reloads, each with its cause and its actor.
//!
//! It is made from the results that steps give out, so only the leader has any but reloads. Nothing is decided by it.

mod actors;
mod entry;
mod store;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

pub use entry::{Entry, Micros, RecordedKey, Reload};

use crate::mirror::Mirror;
use crate::object::{Actor, CausedBy, Observation, ToldChange};
use crate::protocol::{Announcement, ResultType};
use actors::Actors;
use store::Store;

/// Reloads have room of their own, since each may be followed by an effect in every namespace.
const MAX_RELOADS: usize = 100;
const MAX_PLANNERS_PER_RELOAD: usize = 1000;

#[derive(Default)]
pub struct Timeline(Mutex<State>);

#[derive(Default)]
struct State {
    store: Store,
    actors: Actors,
    reloads: VecDeque<Arc<Reload>>,
    reloads_dropped_until: Micros,
    latest: Micros,
    leading_since: Option<Micros>,
    /// A new leader is making its first full announcement, in which it raises every problem that it finds.
    is_taking_over: bool,
}

/// An entry, and who is known by now to have made the change behind it.
pub struct AttributedEntry {
    pub entry: Arc<Entry>,
    pub actor: Option<Arc<Actor>>,
}

impl State {
    /// The present, or just after the latest entry if the clock has stood still or gone back.
    fn next_time(&mut self) -> Micros {
        self.latest = chrono::Utc::now().timestamp_micros().max(self.latest + 1);
        self.latest
    }

    fn add(&mut self, entry: Entry, actor: Option<&Arc<Actor>>) {
        if let Some(change) = change_behind(&entry) {
            self.actors.hold(change);
            if let Some(actor) = actor {
                self.actors.attribute(change, actor);
            }
        }
        for dropped in self.store.add(entry) {
            if let Some(change) = change_behind(&dropped) {
                self.actors.release(change);
            }
        }
    }
}

fn change_behind(entry: &Entry) -> Option<&ToldChange> {
    match entry.caused_by.as_deref()? {
        CausedBy::Change(change) => Some(change),
        CausedBy::Reload | CausedBy::Several => None,
    }
}

impl Timeline {
    pub(super) fn small() -> Self {
        let timeline = Self::default();
        timeline.0.lock().store.is_small = true;
        timeline
    }

    pub(super) fn begin_leading(&self, announces_everything: bool) {
        let mut state = self.0.lock();
        state.leading_since = Some(state.next_time());
        state.is_taking_over = announces_everything;
    }

    pub(super) fn end_leading(&self) {
        self.0.lock().leading_since = None;
    }

    /// Takes the news out of a step's results.
    pub(super) fn record(&self, results: &mut [Announcement], mirror: &Mirror) {
        if results.is_empty() {
            return;
        }
        let mut state = self.0.lock();
        for result in results {
            state.is_taking_over &= result.ty != ResultType::Complete;
            let Some(news) = result.news.take() else { continue };
            if state.is_taking_over && result.ty == ResultType::Raised && result.cause.caused_by.is_none() {
                continue;
            }
            if let Some(entry) = Entry::new(state.next_time(), result, &news, mirror) {
                state.add(entry, result.cause.actor.as_ref());
            }
        }
    }

    /// Notes who made the changes that an audit event tells of, whether or not they are news to the mirror.
    pub(super) fn note_actors(&self, observations: &[Observation]) {
        let mut state = self.0.lock();
        for Observation { change, actor } in observations {
            if let (Some(change), Some(actor)) = (ToldChange::of(change, |_| None), actor) {
                state.actors.note(change, actor);
            }
        }
    }

    /// `outcome` has the planners that came, went or changed, or else why the config was refused.
    pub(super) fn record_reload(&self, outcome: Result<Vec<String>, &str>) {
        let outcome = match outcome {
            Ok(planners) => Ok(planners.into_iter().take(MAX_PLANNERS_PER_RELOAD).collect()),
            Err(refusal) => Err(entry::without_rule_text(refusal)),
        };
        let mut state = self.0.lock();
        let time = state.next_time();
        state.reloads.push_back(Arc::new(Reload { time, outcome }));
        if state.reloads.len() > MAX_RELOADS
            && let Some(oldest) = state.reloads.pop_front()
        {
            state.reloads_dropped_until = oldest.time;
        }
    }

    /// The newest first. Nothing here has been checked for any viewer.
    pub fn entries(&self, is_wanted: impl Fn(&Entry) -> bool) -> Vec<Arc<Entry>> {
        self.0.lock().store.entries().filter(|entry| is_wanted(entry)).cloned().collect()
    }

    pub fn reloads(&self) -> Vec<Arc<Reload>> {
        self.0.lock().reloads.iter().cloned().collect()
    }

    pub fn attributed(&self, entry: Arc<Entry>) -> AttributedEntry {
        let actor = change_behind(&entry).and_then(|change| self.0.lock().actors.of(change));
        AttributedEntry { entry, actor }
    }

    /// After this time nothing is missing, of one namespace or of all. None while this process does not lead.
    pub fn complete_since(&self, namespace: Option<&str>) -> Option<Micros> {
        let state = self.0.lock();
        let of_reloads = if namespace.is_none() { state.reloads_dropped_until } else { 0 };
        Some(state.leading_since?.max(state.store.dropped_until(namespace)).max(of_reloads))
    }
}
