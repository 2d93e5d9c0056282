//! With cluster access: when each kind is listed, and how hints become GETs.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use super::messages::{Pending, Purpose};
use crate::mirror::Trouble;
use crate::object::{Cause, Key, Kind, Kinds};
use crate::protocol::{Call, Class, Failure, Reason, Verdict};
use crate::schedule::{Turns, backoff};

const MAX_LISTINGS: usize = 8;
const MAX_GETS: usize = 8;
/// Beyond this many waiting hints, a listing is cheaper.
const MAX_HINTS: usize = 5_000;
/// Any event can ask for a listing, so such listings keep a distance: this, or ten times what the last one took.
const MIN_LISTING_GAP: Duration = Duration::from_secs(10);

/// A listing under way.
#[derive(Clone, Copy)]
struct Running {
    serial: u64,
    started: Instant,
}

/// The listings of one kind: when the next is due, and how the last went.
struct Listing {
    due: Instant,
    running: Option<Running>,
    /// The earliest time to which `list_soon` may bring the next listing forward.
    not_before: Instant,
    /// Another was asked for while one was running, which may have missed the reason.
    must_repeat: bool,
    /// A listing has ended, well or not, since the last `list_now`.
    has_ended: bool,
    failures: u32,
    failure: Option<Failure>,
}

#[derive(Default)]
pub struct Reader {
    listings: BTreeMap<Kind, Listing>,
    serial: u64,
    /// The keys that wait for a GET.
    hints: Turns<Key>,
    /// The cause of every hint that no GET has been sent for.
    hint_causes: HashMap<Key, Cause>,
    gets_in_flight: HashMap<Key, Cause>,
    /// GETs wait, because the API server is away or has asked for a pause.
    paused_until: Option<Instant>,
    /// The first listing of every kind has ended, well or not.
    pub is_ready: bool,
}

impl Reader {
    /// Lists these kinds at once, abandoning any listing of them that is under way.
    pub fn list_now(&mut self, kinds: impl IntoIterator<Item = Kind>, now: Instant) {
        for kind in kinds {
            let failure = self.listings.remove(&kind).and_then(|listing| listing.failure);
            let listing = Listing {
                due: now,
                running: None,
                not_before: now,
                must_repeat: false,
                has_ended: false,
                failures: 0,
                failure,
            };
            self.listings.insert(kind, listing);
        }
    }

    /// Forgets all other kinds, and has each of these listed by `latest`.
    pub fn keep_only(&mut self, kinds: &Kinds, latest: Instant) {
        self.listings.retain(|kind, _| kinds.get(kind).is_some());
        for listing in self.listings.values_mut() {
            listing.due = listing.due.min(latest);
        }
    }

    /// Lists the kind as soon as the distance between its listings allows.
    pub fn list_soon(&mut self, kind: &Kind, now: Instant) {
        if let Some(listing) = self.listings.get_mut(kind) {
            listing.must_repeat = listing.running.is_some();
            listing.due = listing.due.min(listing.not_before.max(now));
        }
    }

    pub fn hint(&mut self, key: Key, cause: &Cause, now: Instant) {
        if self.hint_causes.len() >= MAX_HINTS && !self.hint_causes.contains_key(&key) {
            self.list_soon(key.kind(), now);
            return;
        }
        let mut cause = cause.clone();
        if let Some(earlier) = self.hint_causes.get(&key) {
            cause.note_other(earlier);
        }
        let was_hinted = self.hint_causes.insert(key.clone(), cause).is_some();
        if !was_hinted && !self.gets_in_flight.contains_key(&key) {
            self.hints.push(key.namespace(), key.clone());
        }
    }

    /// Whether a GET of the key waits or is under way.
    pub fn is_fetching(&self, key: &Key) -> bool {
        self.hint_causes.contains_key(key) || self.gets_in_flight.contains_key(key)
    }

    pub fn waiting_hints(&self) -> usize {
        self.hint_causes.len()
    }

    pub fn all_ended(&self) -> bool {
        self.listings.values().all(|listing| listing.has_ended)
    }

    pub fn has_ended(&self, kind: &Kind) -> bool {
        self.listings.get(kind).is_some_and(|listing| listing.has_ended)
    }

    /// The cause of the hint that a GET under way is for.
    pub fn cause_of(&self, key: &Key) -> Option<&Cause> {
        self.gets_in_flight.get(key)
    }

    pub fn is_current(&self, kind: &Kind, serial: u64) -> bool {
        let running = self.listings.get(kind).and_then(|listing| listing.running);
        running.is_some_and(|running| running.serial == serial)
    }

    /// Reports whether this is the kind's first listing to end this way. An `expected` failure waits for the resync.
    pub fn end_listing(
        &mut self,
        kind: &Kind,
        failure: Option<Failure>,
        expected: bool,
        resync: Duration,
        now: Instant,
    ) -> bool {
        let Some(listing) = self.listings.get_mut(kind) else { return false };
        let took = listing.running.take().map_or(Duration::ZERO, |running| now - running.started);
        listing.not_before = now + MIN_LISTING_GAP.max(took * 10).min(resync);
        listing.failures = if failure.is_some() { listing.failures + 1 } else { 0 };
        listing.due = match failure.as_ref().map(|failure| &failure.class) {
            None if listing.must_repeat => listing.not_before,
            None => now + resync,
            Some(_) if expected && !listing.must_repeat => now + resync,
            Some(Class::Throttled(pause)) => now + *pause,
            // Each try is a line in the audit log.
            Some(Class::Forbidden(_)) => now + backoff(listing.failures, Duration::from_mins(1).min(resync)),
            Some(_) => now + backoff(listing.failures, Duration::from_secs(10).min(resync)),
        };
        let class = |failure: &Option<Failure>| failure.as_ref().map(|failure| failure.class.clone());
        let is_news = class(&listing.failure) != class(&failure) || (!listing.has_ended && failure.is_none());
        listing.failure = failure;
        listing.has_ended = true;
        listing.must_repeat = false;
        self.is_ready |= self.all_ended();
        is_news
    }

    /// Returns the cause of the hint that the GET was for.
    pub fn end_get(&mut self, key: &Key, failure: Option<&Failure>, now: Instant) -> Cause {
        let cause = self.gets_in_flight.remove(key).unwrap_or_default();
        match failure.map(|failure| &failure.class) {
            Some(class @ (Class::Unreachable | Class::Throttled(_))) => {
                let pause = match class {
                    Class::Throttled(pause) => *pause,
                    _ => Duration::from_secs(1),
                };
                self.paused_until = Some(now + pause);
                self.hint_causes.entry(key.clone()).or_insert_with(|| cause.clone());
            }
            Some(Class::Unavailable | Class::KindMissing) => self.list_soon(key.kind(), now),
            _ => {}
        }
        // Hinted again in the meantime, so the answer may be too old.
        if self.hint_causes.contains_key(key) {
            self.hints.push(key.namespace(), key.clone());
        }
        cause
    }

    pub fn send_due(&mut self, kinds: &Kinds, now: Instant, out: &mut Pending) {
        let room = MAX_LISTINGS.saturating_sub(self.running_listings());
        let due = self.listings.iter_mut().filter(|(_, listing)| listing.running.is_none() && listing.due <= now);
        for (spec, listing) in due.filter_map(|(kind, listing)| Some((kinds.get(kind)?, listing))).take(room) {
            self.serial += 1;
            listing.running = Some(Running { serial: self.serial, started: now });
            let call = Call::List { spec: spec.clone(), selector: kinds.selector(spec) };
            out.calls.push((Purpose::Listing(spec.kind.clone(), self.serial), call));
        }
        self.paused_until = self.paused_until.filter(|until| *until > now);
        while self.paused_until.is_none() && self.gets_in_flight.len() < MAX_GETS {
            let Some(key) = self.hints.pop() else { break };
            self.gets_in_flight.insert(key.clone(), self.hint_causes.remove(&key).unwrap_or_default());
            out.calls.push((Purpose::Hint(key.clone()), Call::Get(key)));
        }
    }

    fn running_listings(&self) -> usize {
        self.listings.values().filter(|listing| listing.running.is_some()).count()
    }

    pub fn wake_at(&self) -> Option<Instant> {
        let idle = self.listings.values().filter(|listing| listing.running.is_none());
        let has_room = self.running_listings() < MAX_LISTINGS;
        let next_listing = if has_room { idle.map(|listing| listing.due).min() } else { None };
        [next_listing, self.paused_until].into_iter().flatten().min()
    }

    /// The kinds whose latest listing failed.
    pub fn failures(&self) -> impl Iterator<Item = (&Kind, &Failure)> {
        self.listings.iter().filter_map(|(kind, listing)| Some((kind, listing.failure.as_ref()?)))
    }
}

pub fn trouble_of(failure: &Failure) -> Trouble {
    match failure.class {
        Class::KindMissing => Trouble::Dormant,
        Class::Forbidden(_) => Trouble::Forbidden,
        _ => Trouble::Failed,
    }
}

/// What a failed listing means. `leftover`: the config no longer uses the kind, but targets of it may remain.
pub fn verdict_on(kind: &Kind, failure: &Failure, leftover: bool) -> Verdict {
    let (reason, mut message) = match trouble_of(failure) {
        Trouble::Dormant => {
            (Reason::KindMissing, format!("The cluster does not serve {kind}. It is used once its CRD appears."))
        }
        Trouble::Forbidden => (Reason::Forbidden, failure.message.clone()),
        Trouble::Failed => (Reason::Unavailable, format!("Listing {kind} failed: {failure}")),
    };
    if leftover && reason == Reason::Forbidden {
        message += " An earlier config wrote this kind, \
                    and its targets cannot be cleaned up without get, list, patch and delete.";
    }
    Verdict::new(reason, message)
}
