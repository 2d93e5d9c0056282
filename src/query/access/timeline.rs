//! The shard's timeline, with all left out that the viewer may not see. The check is by name, so it holds for objects
//! that no longer exist.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use super::{Keyed, Verb, ViewerAccess, Visible};
use crate::object::{Actor, CausedBy, Key, Kind, ToldChange};
use crate::protocol::{ResultType, Verdict};
use crate::query::Fault;
use crate::shard::{AttributedEntry, Entry, Micros, RecordedKey, Reload};

/// Which entries are asked for. One is in a namespace, or about an object, by its target or by its subject.
pub struct TimelineFilter<'a> {
    pub namespace: Option<&'a str>,
    pub object: Option<&'a Key>,
    pub planner: Option<&'a str>,
}

impl TimelineFilter<'_> {
    fn covers(&self, RecordedKey { key, .. }: &RecordedKey) -> bool {
        self.namespace.is_none_or(|namespace| namespace == key.home())
            && self.object.is_none_or(|object| object == key.host())
    }

    fn passes(&self, entry: &Entry) -> bool {
        self.planner.is_none_or(|planner| planner == entry.planner)
            && (self.covers(entry.about()) || self.covers(&entry.subject))
    }
}

/// An entry that the viewer may know of. [`ViewerAccess::open_entries`] says what they may read of it.
pub struct ListedEntry(Arc<Entry>);

impl ListedEntry {
    pub fn time(&self) -> Micros {
        self.0.time
    }
}

/// An entry, less what the viewer may not see.
pub struct VisibleEntry {
    pub time: Micros,
    pub ty: ResultType,
    pub planner: String,
    pub effect: Option<&'static str>,
    pub subject: Option<Visible<Key>>,
    pub target: Option<Visible<Key>>,
    pub verdict: Option<Verdict>,
    pub cause: VisibleCause,
}

pub enum VisibleCause {
    Change(VisibleChange),
    /// A change of an object that the viewer may not see.
    HiddenChange,
    Reload,
    Several,
    Other,
}

pub struct VisibleChange {
    pub object: Visible<Key>,
    pub version: Option<String>,
    pub is_deletion: bool,
    pub event_id: Option<String>,
    pub actor: Option<Arc<Actor>>,
}

/// Every viewer may know that there was a reload. The rest is None unless they may read rules.
pub struct VisibleReload {
    pub time: Micros,
    pub is_refused: bool,
    pub planners: Option<Vec<String>>,
    pub refusal: Option<String>,
}

/// One of the keys of the entry at that time.
struct KeyOfEntry<'a>(Micros, &'a RecordedKey);

impl Keyed for KeyOfEntry<'_> {
    fn key(&self) -> &Key {
        &self.1.key
    }
}

impl ViewerAccess {
    /// The entries whose target the viewer may see, or whose subject if they have no target. The newest comes first.
    pub async fn list_entries(&self, filter: &TimelineFilter<'_>) -> Result<Vec<ListedEntry>, Fault> {
        let mut entries = self.shard().timeline.entries(|entry| filter.passes(entry));
        let verb = if filter.object.is_some() { Verb::Get } else { Verb::List(filter.namespace) };
        let visible = self.entries_with_visible(verb, &entries, |entry| Some(entry.about())).await?;
        entries.retain(|entry| visible.contains(&entry.time));
        // That an entry is found by its subject tells who the subject is.
        let found_by_subject: Vec<_> = entries.iter().filter(|entry| !filter.covers(entry.about())).cloned().collect();
        let visible = self.entries_with_visible(verb, &found_by_subject, |entry| Some(&entry.subject)).await?;
        entries.retain(|entry| filter.covers(entry.about()) || visible.contains(&entry.time));
        Ok(entries.into_iter().map(ListedEntry).collect())
    }

    /// Checks each entry's subject, and the object whose change it was caused by.
    pub async fn open_entries(&self, listed: Vec<ListedEntry>) -> Result<Vec<VisibleEntry>, Fault> {
        let entries: Vec<Arc<Entry>> = listed.into_iter().map(|listed| listed.0).collect();
        let with_subject = self.entries_with_visible(Verb::Get, &entries, |entry| Some(&entry.subject)).await?;
        let with_change = self.entries_with_visible(Verb::Get, &entries, |entry| entry.changed.as_ref()).await?;
        let open = |entry: Arc<Entry>| {
            let shows_subject = entry.target.is_none() || with_subject.contains(&entry.time);
            let shows_change = with_change.contains(&entry.time);
            opened(self.shard().timeline.attributed(entry), shows_subject, shows_change)
        };
        Ok(entries.into_iter().map(open).collect())
    }

    /// A reload belongs to no namespace or object, and to the planners that it changed.
    pub async fn reloads(&self, filter: &TimelineFilter<'_>) -> Result<Vec<VisibleReload>, Fault> {
        if filter.namespace.is_some() || filter.object.is_some() {
            return Ok(Vec::new());
        }
        let any_rule = Key::new(Kind::rule(), "", "");
        let may_read_rules = !self.keep_visible(Verb::Get, vec![any_rule]).await?.is_empty();
        let mut reloads = Vec::new();
        for reload in self.shard().timeline.reloads() {
            let Reload { time, outcome } = &*reload;
            let mut visible =
                VisibleReload { time: *time, is_refused: outcome.is_err(), planners: None, refusal: None };
            match outcome {
                Ok(planners) if may_read_rules => visible.planners = Some(planners.clone()),
                Err(refusal) if may_read_rules => visible.refusal = Some(refusal.to_string()),
                _ => {}
            }
            if filter.planner.is_none_or(|wanted| visible.planners.iter().flatten().any(|name| name == wanted)) {
                reloads.push(visible);
            }
        }
        Ok(reloads)
    }

    /// A namespace's own time says how busy it is, so whoever may not see it gets the time that holds for all.
    pub async fn timeline_complete_since(&self, filter: &TimelineFilter<'_>) -> Result<Option<Micros>, Fault> {
        let home = filter.object.map(Key::home).or(filter.namespace).filter(|home| !home.is_empty());
        let visible = self.keep_visible(Verb::Get, home.map(Key::of_namespace).into_iter().collect()).await?;
        Ok(self.shard().timeline.complete_since(visible.first().map(|namespace| namespace.name())))
    }

    /// The times of the entries that have that key, and whose key the viewer may see. A permission in a namespace
    /// does not reach an earlier namespace of the same name.
    async fn entries_with_visible(
        &self,
        verb: Verb<'_>,
        entries: &[Arc<Entry>],
        key_of: fn(&Entry) -> Option<&RecordedKey>,
    ) -> Result<HashSet<Micros>, Fault> {
        let keys: Vec<_> = entries.iter().filter_map(|entry| Some(KeyOfEntry(entry.time, key_of(entry)?))).collect();
        let visible = self.keep_visible(verb, keys).await?;
        let mut times: HashSet<Micros> = visible.iter().map(|key| key.0.0).collect();
        let former = self.read_each(&visible, |facts, key| {
            let KeyOfEntry(time, recorded) = &key.0;
            facts.is_in_former_namespace(recorded).then(|| (*time, recorded.key.kind().clone()))
        })?;
        let kinds: BTreeSet<Kind> = former.iter().map(|(_, kind)| kind.clone()).collect();
        let mut listable = BTreeSet::new();
        for kind in kinds {
            if self.may_list_all(&kind).await? {
                listable.insert(kind);
            }
        }
        for (time, _) in former.iter().filter(|(_, kind)| !listable.contains(kind)) {
            times.remove(time);
        }
        Ok(times)
    }
}

fn opened(AttributedEntry { entry, actor }: AttributedEntry, shows_subject: bool, shows_change: bool) -> VisibleEntry {
    let cause = match entry.caused_by.as_deref() {
        Some(CausedBy::Change(ToldChange { key, version, deleted })) if shows_change => {
            VisibleCause::Change(VisibleChange {
                object: Visible(key.clone()),
                version: version.as_ref().map(|version| version.as_str().to_owned()),
                is_deletion: deleted.is_some(),
                event_id: entry.event_id.as_deref().map(str::to_owned),
                actor,
            })
        }
        Some(CausedBy::Change(_)) => VisibleCause::HiddenChange,
        Some(CausedBy::Reload) => VisibleCause::Reload,
        Some(CausedBy::Several) => VisibleCause::Several,
        None => VisibleCause::Other,
    };
    let shows_verdict = shows_subject || entry.has_verdict_of_target();
    VisibleEntry {
        time: entry.time,
        ty: entry.ty,
        planner: entry.planner.to_string(),
        effect: entry.effect,
        subject: shows_subject.then(|| Visible(entry.subject.key.clone())),
        target: entry.target.as_ref().map(|target| Visible(target.key.clone())),
        verdict: shows_verdict.then(|| Verdict::new(entry.reason, &*entry.message)),
        cause,
    }
}
