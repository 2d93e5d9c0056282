//! What resyncs had to repair: the measure of lost events.
//!
//! A listing also overtakes events that are merely on their way. So each difference that it makes to the mirror is
//! first a suspect, and counts only if no word of that very change follows within a grace period.

use std::collections::{BTreeMap, HashMap};
use std::time::{Duration, Instant};

use super::Setup;
use crate::mirror::{Diff, Mirror, Stamp, Trouble};
use crate::object::{Change, Key, Kind, Object, Scope, Version};
use crate::protocol::Report;

/// Twice the time for which the API server holds back a batch of audit events by default.
const GRACE: Duration = Duration::from_mins(1);
/// More differences than this are no race, and count at once.
const MAX_SUSPECTS: usize = 5_000;

struct Suspect {
    /// None if the listing showed the object to be gone.
    version: Option<Version>,
    until: Instant,
}

#[derive(Default)]
pub struct Repairs {
    suspects: HashMap<Key, Suspect>,
    review_at: Option<Instant>,
    /// How many changes of each kind were lost, and are not yet reported.
    lost: BTreeMap<Kind, usize>,
    /// When an event last said that something of a kind had changed, and not what.
    kind_hinted_at: BTreeMap<Kind, Stamp>,
}

impl Repairs {
    /// Whether a listing of the kind should find nothing new, if every event has arrived.
    pub fn is_kept_up(&self, setup: &Setup, mirror: &Mirror, kind: &Kind) -> bool {
        // No source is set up for a kind that is discovered, left over from another config, or delegated.
        setup.kinds.get(kind).is_some_and(|spec| !spec.delegated)
            && mirror.is_listed(kind)
            && mirror.trouble(kind) != Some(&Trouble::Dormant)
            && self.kind_hinted_at.get(kind).is_none_or(|said| mirror.is_listed_since(kind, *said))
    }

    /// Takes the differences that a listing has made to a kind that events should have kept up.
    pub fn suspect(&mut self, mirror: &Mirror, diffs: &[Diff], resync: Duration, now: Instant) {
        let until = now + GRACE.min(resync);
        for Diff { key, old, new } in diffs {
            let version = |object: &Option<_>| object.as_deref().and_then(|object: &Object| object.version.clone());
            // A selected listing also clears out other people's objects, which were fetched by name.
            let is_selected = mirror.spec(key.kind()).is_some_and(|spec| spec.scope == Scope::Marked);
            let is_foreign = |object: &Object| is_selected && object.marks_of(&mirror.kinds().instance).is_none();
            if version(old) == version(new) || (new.is_none() && old.as_deref().is_some_and(is_foreign)) {
                continue;
            }
            let suspect = Suspect { version: version(new), until };
            if self.suspects.len() >= MAX_SUSPECTS || self.suspects.insert(key.clone(), suspect).is_some() {
                *self.lost.entry(key.kind().clone()).or_default() += 1;
            }
            self.review_at.get_or_insert(until);
        }
    }

    /// Clears the suspects that an event accounts for.
    pub fn note_change(&mut self, mirror: &Mirror, change: &Change) {
        match change {
            Change::KindHint(kind) if mirror.is_listed(kind) => {
                self.suspects.retain(|key, _| key.kind() != kind);
                self.kind_hinted_at.insert(kind.clone(), mirror.clock());
            }
            Change::Seen(object) => self.note_version(&object.key, object.version.as_ref()),
            Change::Absent { key, .. } | Change::Gone { key, .. } => self.note_version(key, None),
            Change::Hint { key, .. } => self.note_any_change(key),
            _ => {}
        }
    }

    /// Clears a suspect on word of this very version or, without one, of a deletion.
    /// A later change says nothing about the suspected one.
    pub fn note_version(&mut self, key: &Key, version: Option<&Version>) {
        if self.suspects.get(key).is_some_and(|suspect| suspect.version.as_ref() == version) {
            self.suspects.remove(key);
        }
    }

    /// Clears a suspect on word of a change that does not say which it was.
    pub fn note_any_change(&mut self, key: &Key) {
        if !self.suspects.is_empty() {
            self.suspects.remove(key);
        }
    }

    /// Counts the suspects whose grace period is over as lost, and reports them.
    pub fn report_lost(&mut self, mirror: &Mirror, now: Instant, reports: &mut Vec<Report>) {
        if self.review_at.is_none_or(|at| at > now) {
            return;
        }
        for (key, _) in self.suspects.extract_if(|_, suspect| suspect.until <= now) {
            *self.lost.entry(key.kind().clone()).or_default() += 1;
        }
        self.suspects.shrink_to_fit();
        // The latest, so that the pages of a long listing do not make a report each.
        self.review_at = self.suspects.values().map(|suspect| suspect.until).max();
        for (kind, objects) in std::mem::take(&mut self.lost) {
            if let Some(spec) = mirror.spec(&kind) {
                reports.push(Report::Repaired { kind: spec.group_resource(), objects });
            }
        }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.review_at
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::engine::{Engine, Input, Request};
    use crate::object::{Cause, ListingPage};
    use crate::policy::Source;
    use crate::protocol::{Call, Reply};
    use crate::settings::Access;

    const RESYNC: Duration = Duration::from_mins(10);

    fn namespace(name: &str, version: u32) -> Arc<Object> {
        let metadata = json!({"name": name, "uid": name, "resourceVersion": version.to_string()});
        Arc::new(Object::parse(Kind::namespace(), json!({"metadata": metadata})).unwrap())
    }

    struct Run {
        engine: Engine,
        now: Instant,
        requests: Vec<Request>,
        repaired: usize,
    }

    impl Run {
        fn new(access: Access) -> Self {
            let setup = Setup::load(&Source::default()).unwrap();
            let now = Instant::now();
            Self { engine: Engine::new(setup, access, now), now, requests: Vec::new(), repaired: 0 }
        }

        fn step(&mut self, input: Input) {
            let outputs = self.engine.step(input, self.now);
            self.requests.extend(outputs.requests);
            for report in outputs.reports {
                if let Report::Repaired { objects, .. } = report {
                    self.repaired += objects;
                }
            }
        }

        fn event(&mut self, change: Change) {
            self.step(Input::Event(vec![change.into()], Cause::default()));
        }

        /// The cluster has these Namespaces and nothing else.
        fn resync(&mut self, namespaces: &[Arc<Object>]) {
            self.now += RESYNC;
            self.step(Input::Tick);
            while let Some(Request { ask, call, .. }) = self.requests.pop() {
                let Call::List { spec, .. } = call else { continue };
                let items = if spec.kind.is_namespace() { namespaces.to_vec() } else { Vec::new() };
                self.step(Input::Reply(ask.clone(), Reply::Page { items, first: true }));
                self.step(Input::Reply(ask, Reply::Listed(Version::parse("100"))));
            }
        }

        fn repaired_after_the_grace(&mut self) -> usize {
            self.now += GRACE;
            self.step(Input::Tick);
            assert_eq!((self.engine.repairs.suspects.len(), self.engine.repairs.wake_at()), (0, None));
            std::mem::take(&mut self.repaired)
        }
    }

    /// After the first listing, one Namespace is updated, one deleted and one made, and a resync finds that.
    fn overtaken() -> Run {
        let mut run = Run::new(Access::Read);
        run.resync(&[namespace("same", 1), namespace("updated", 2), namespace("deleted", 3)]);
        assert_eq!(run.repaired_after_the_grace(), 0);
        run.resync(&[namespace("same", 1), namespace("updated", 4), namespace("made", 5)]);
        run
    }

    #[test]
    fn changes_that_no_event_tells_of_count_once() {
        let mut run = overtaken();
        assert_eq!(run.engine.wake_at(), Some(run.now + GRACE));
        assert_eq!(run.repaired_after_the_grace(), 3);
        assert_eq!(run.repaired_after_the_grace(), 0);
    }

    #[test]
    fn events_that_a_listing_has_only_overtaken_do_not_count() {
        let mut run = overtaken();
        run.event(Change::Seen(namespace("updated", 4)));
        run.event(Change::Absent { key: Key::of_namespace("deleted"), version: Version::parse("6") });
        run.event(Change::Hint { key: Key::of_namespace("made"), version: None });
        assert_eq!(run.repaired_after_the_grace(), 0);
    }

    #[test]
    fn a_later_event_does_not_hide_a_lost_one() {
        let mut run = overtaken();
        run.event(Change::Seen(namespace("updated", 101)));
        run.event(Change::Seen(namespace("deleted", 102)));
        assert_eq!(run.repaired_after_the_grace(), 3);
    }

    #[test]
    fn a_listing_that_an_event_or_a_new_start_asked_for_repairs_nothing() {
        let mut run = Run::new(Access::Read);
        run.resync(&[]);
        run.event(Change::KindHint(Kind::namespace().clone()));
        run.resync(&[namespace("a", 1)]);
        run.step(Input::CaughtUp);
        run.resync(&[namespace("a", 2)]);
        assert_eq!(run.repaired_after_the_grace(), 0);
        run.resync(&[namespace("a", 3)]);
        assert_eq!(run.repaired_after_the_grace(), 1);
    }

    #[test]
    fn a_flood_of_repairs_is_counted_in_bounded_memory() {
        let mut run = Run::new(Access::Read);
        run.resync(&[]);
        run.resync(&(0..MAX_SUSPECTS + 10).map(|n| namespace(&format!("n{n}"), 1)).collect::<Vec<_>>());
        assert_eq!(run.engine.repairs.suspects.len(), MAX_SUSPECTS);
        assert_eq!(run.repaired_after_the_grace(), MAX_SUSPECTS + 10);
    }

    #[test]
    fn without_cluster_access_the_relays_later_listings_repair() {
        let mut run = Run::new(Access::None);
        for (version, expected) in [(1, 0), (2, 1)] {
            run.event(Change::Page(ListingPage {
                kind: Kind::namespace().clone(),
                id: version.to_string(),
                version: Version::parse(&version.to_string()).unwrap(),
                page: 1,
                pages: 1,
                items: vec![namespace("a", version)],
                hints: Vec::new(),
            }));
            assert_eq!(run.repaired_after_the_grace(), expected);
        }
    }
}
