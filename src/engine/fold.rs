//! Folds events and replies into the mirror.

use std::sync::Arc;

use super::messages::Purpose;
use super::problems::Concern;
use super::{Ask, Engine, Step, reader};
use crate::mirror::{Stamp, Trouble};
use crate::object::{Cause, CausedBy, Change, Key, Kind, ListingPage, Object, Observation, Scope, Version};
use crate::protocol::{Class, Outcome, Reply, Report};
use crate::schedule::Lane;
use crate::settings::{Access, Confirm};

/// How much the mirror holds on the word of events alone, where the API server can be asked.
const MAX_UNCONFIRMED_BYTES: usize = 128 << 20;
/// Objects above this size may fill only a quarter of that, so that they leave room for the usual ones.
const LARGE_OBJECT: usize = 32 << 10;

impl Engine {
    pub(super) fn fold_event(&mut self, observations: Vec<Observation>, step: &mut Step) -> Outcome {
        // The shard makes a step of each audit event, so that its results can name its actor.
        let first = observations.first().and_then(|observation| observation.actor.clone());
        step.occasion.cause.actor =
            first.filter(|first| observations.iter().all(|other| other.actor.as_ref() == Some(first)));
        let held = |key: &Key| self.mirror.get(key).map(Arc::as_ref);
        step.occasion.cause.caused_by = CausedBy::of_event(&observations, held).map(Arc::new);
        let mut outcome = Outcome::Ignored;
        for Observation { change, actor } in observations {
            let key = if actor.is_some() { change.key().cloned() } else { None };
            let content = match &change {
                Change::Seen(object) if actor.is_some() => object.content_digest(),
                _ => None,
            };
            let cause = Cause { actor: actor.clone(), ..step.occasion.cause.clone() };
            outcome = outcome.max(self.fold_change(change, &cause, step));
            if let (Some(key), Some(actor)) = (key, actor) {
                self.mirror.attribute(&key, actor, content);
            }
        }
        outcome
    }

    fn fold_change(&mut self, change: Change, cause: &Cause, step: &mut Step) -> Outcome {
        let can_read = self.access != Access::None;
        // A Rule has the worker's power, so the mirror has none but the API server's.
        let is_rule = change.kind() == Kind::rule();
        let confirms_all = can_read && (is_rule || self.setup.settings.cluster.confirm == Confirm::All);
        if !can_read && let Change::Page(page) = &change {
            step.is_resync = !self.is_behind && self.repairs.is_kept_up(&self.setup, &self.mirror, &page.kind);
        } else if can_read || !matches!(change, Change::Hint { .. } | Change::KindHint(_)) {
            self.repairs.note_change(&self.mirror, &change);
        }
        match change {
            Change::Hint { .. } | Change::KindHint(_) if !can_read => Outcome::Hint,
            Change::Hint { key, version } => self.fold_hint(key, version.as_ref(), false, cause, step),
            Change::Page(page) if can_read && self.agrees_with(&page) => Outcome::Stale,
            Change::KindHint(kind) | Change::Page(ListingPage { kind, .. }) if can_read => {
                self.reader.list_soon(&kind, step.now);
                Outcome::Hint
            }
            // Word of an object of a dormant kind suggests that its CRD has arrived.
            Change::Seen(object) if can_read && self.is_dormant(object.key.kind()) => {
                self.fold_hint(object.key.clone(), None, true, cause, step)
            }
            Change::Seen(object) if !self.mirror.is_in_scope(&object) => match self.access {
                // It may be in the way of a claim, which a writer finds out by itself.
                Access::Read => self.fold_hint(object.key.clone(), None, false, cause, step),
                Access::None | Access::Write => Outcome::Ignored,
            },
            Change::Seen(object) if can_read && lacks_secret_type(&object) => {
                self.fold_hint(object.key.clone(), object.version.as_ref(), true, cause, step)
            }
            Change::Seen(object) if confirms_all || (can_read && !self.has_room_for_unconfirmed(&object)) => {
                self.fold_hint(object.key.clone(), object.version.as_ref(), true, cause, step)
            }
            Change::Absent { key, .. } | Change::Gone { key, .. } if confirms_all => {
                self.fold_hint(key, None, false, cause, step)
            }
            change => {
                if self.mirror.observe(change) {
                    Outcome::Applied
                } else {
                    Outcome::Stale
                }
            }
        }
    }

    /// Has the reader fetch the object, unless the hint is stale or of no interest.
    /// `in_scope`: the event has shown that the mirror would keep the object.
    fn fold_hint(
        &mut self,
        key: Key,
        version: Option<&Version>,
        in_scope: bool,
        cause: &Cause,
        step: &Step,
    ) -> Outcome {
        if self.is_dormant(key.kind()) {
            self.reader.list_soon(key.kind(), step.now);
        }
        let mirrored = self.mirror.get(&key);
        if version.is_some() && mirrored.is_some_and(|mirrored| mirrored.version.as_ref() == version) {
            return Outcome::Stale;
        }
        // Most objects of a kind that is only written are none of our business.
        let mirrored_whole = self.mirror.spec(key.kind()).is_some_and(|spec| spec.scope == Scope::Everything);
        if !(in_scope || mirrored_whole || mirrored.is_some() || !self.plans.claims_on(&key).is_empty()) {
            return Outcome::Ignored;
        }
        self.reader.hint(key, cause, step.now);
        Outcome::Hint
    }

    /// Whether an event's word may be taken for the object. If not, it is fetched, and a forged one is not found.
    fn has_room_for_unconfirmed(&self, object: &Object) -> bool {
        let size = object.size();
        let max = if size > LARGE_OBJECT { MAX_UNCONFIRMED_BYTES / 4 } else { MAX_UNCONFIRMED_BYTES };
        self.mirror.bytes_from_events() + size <= max
    }

    fn is_dormant(&self, kind: &Kind) -> bool {
        self.mirror.trouble(kind) == Some(&Trouble::Dormant)
    }

    /// A relay's listing that says just what the mirror does is no reason to list.
    fn agrees_with(&self, page: &ListingPage) -> bool {
        page.pages == 1
            && self.mirror.is_listed(&page.kind)
            && page.items.len() == self.mirror.count(&page.kind)
            && page
                .items
                .iter()
                .all(|item| self.mirror.get(&item.key).is_some_and(|mirrored| mirrored.version == item.version))
    }

    /// Returns a reply that the writer has to see too, once plans have caught up with it.
    pub(super) fn fold_reply(&mut self, ask: Ask, reply: Reply, step: &mut Step) -> Option<(Purpose, Reply)> {
        let Ask { asked, purpose, secret_claim } = ask;
        let reply = match (reply, secret_claim) {
            (Reply::Compared { secret, is_equal }, Some(claim_hash)) => {
                self.mirror.comparisons.put(&secret, claim_hash, is_equal);
                Reply::Object(Some(secret))
            }
            // What we have just written needs no comparing.
            (reply, claim_hash) => {
                if let Some((secret, claim_hash)) = reply.object().flatten().zip(claim_hash) {
                    self.mirror.comparisons.put(secret, claim_hash, true);
                }
                reply
            }
        };
        if let Some(object) = reply.object() {
            if let Purpose::Hint(key)
            | Purpose::Confirm(key, _)
            | Purpose::Write(key, _)
            | Purpose::RuleStatus(key, _) = &purpose
            {
                self.mirror.answer(key.host(), object.cloned(), asked);
            }
            if let Purpose::Write(key, _) = &purpose {
                self.repairs.note_version(key.host(), object.and_then(|object| object.version.as_ref()));
            }
        }
        match &purpose {
            Purpose::Listing(kind, serial) => {
                if self.reader.is_current(kind, *serial) {
                    // A listing that was demanded, as by a new writer, covers a time without events.
                    step.is_resync =
                        self.reader.has_ended(kind) && self.repairs.is_kept_up(&self.setup, &self.mirror, kind);
                    self.fold_listing(kind, reply, asked, step);
                }
                None
            }
            Purpose::Hint(key) => {
                self.repairs.note_any_change(key);
                let failure = if let Reply::Failed(failure) = &reply { Some(failure) } else { None };
                step.occasion.cause = self.reader.end_get(key, failure, step.now);
                step.occasion.lane = Lane::Fresh;
                self.attribute_fetched(key, &mut step.occasion.cause);
                None
            }
            Purpose::RuleCrd => {
                self.take_rule_crd(&reply, step);
                None
            }
            Purpose::RuleStatus(key, _) => {
                if self.is_of_this_term(&purpose) {
                    self.take_rule_status_reply(key, reply, step);
                }
                None
            }
            _ => Some((purpose, reply)),
        }
    }

    /// A GET for an audit event may bring a later version than that event's, and so somebody else's change.
    fn attribute_fetched(&mut self, key: &Key, cause: &mut Cause) {
        let Some(fetched) = self.mirror.get(key) else { return };
        cause.note_fetched(fetched);
        let Some(actor) = cause.actor.clone() else { return };
        if actor.version == fetched.version {
            let content = fetched.content_digest();
            self.mirror.attribute(key, actor, content);
        } else if actor.version.is_some() {
            cause.actor = None;
        }
    }

    fn fold_listing(&mut self, kind: &Kind, reply: Reply, asked: Stamp, step: &mut Step) {
        let failure = match reply {
            Reply::Page { mut items, first } => {
                let claimed = |key: &Key| Some(&self.plans.claims_on(key).first()?.claim.target);
                let known = |key: &Key| claimed(key).or_else(|| Some(&self.mirror.get(key)?.key));
                for item in items.iter_mut().filter_map(Arc::get_mut) {
                    item.share_keys(known);
                }
                self.mirror.answer_page(kind, items, first, asked);
                return;
            }
            Reply::Listed(version) => {
                self.mirror.answer_listed(kind, version, asked);
                None
            }
            Reply::Failed(failure) => {
                self.mirror.answer_trouble(kind, reader::trouble_of(&failure), asked);
                Some(failure)
            }
            Reply::Object(_) | Reply::Compared { .. } | Reply::Generated { .. } | Reply::Done => return,
        };
        if kind == Kind::rule() && failure.as_ref().is_none_or(|failure| failure.class == Class::KindMissing) {
            self.rule_source.note_listing(step.now);
        }
        let is_normal = failure.as_ref().is_some_and(|failure| self.is_normal(kind, failure));
        let report = match &failure {
            Some(failure) => {
                Report::Unlisted { kind: kind.clone(), verdict: self.verdict_on(kind, failure), is_normal }
            }
            None => Report::Listed { kind: kind.clone(), objects: self.mirror.count(kind) },
        };
        let is_awaited =
            || self.is_dormant(kind) && self.plans.winners().any(|winner| winner.claim.target.kind() == kind);
        let is_expected = is_normal && !is_awaited();
        let resync = self.setup.settings.cluster.resync.0;
        let is_news = self.reader.end_listing(kind, failure, is_expected, resync, step.now);
        if is_news {
            step.out.reports.push(report);
            step.out.concerns.push((Concern::Kind(kind.clone()), Cause::default()));
        }
    }
}

/// An event with only a Secret's metadata does not say enough where a copy chooses its sources by type.
fn lacks_secret_type(object: &Object) -> bool {
    object.key.kind().detail().secret_type && object.value()["type"].is_null()
}
