//! Which computation read what, so that a change recomputes exactly what depends on it.

mod memo;

use std::any::Any;
use std::collections::HashSet;
use std::hash::Hash;
use std::sync::Arc;

use compact_str::CompactString;
use foldhash::fast::RandomState;
use foldhash::{HashMap, HashMapExt};
use indexmap::IndexSet;

pub use memo::Memo;

use crate::mirror::{Diff, Mirror};
use crate::object::{Key, Kind, Object, Selector};
use crate::protocol::{Download, Downloaded};
use memo::Basis;

/// The work of finding one object, or of testing its labels.
const WORK_PER_READ: usize = 10;
/// Most computations look at only a little of what they read.
const BYTES_READ_PER_UNIT: usize = 8;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Read {
    /// One object, whether or not it existed.
    Object(Key),
    Select(SearchScope, Selector),
    Archive(Box<Download>),
    /// That the kind is not mirrored.
    Unmirrored(Kind),
}

/// A kind, in one namespace or in all.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct SearchScope {
    pub kind: Kind,
    pub namespace: Option<CompactString>,
}

impl Read {
    /// The kind whose objects were read.
    pub fn kind(&self) -> Option<&Kind> {
        match self {
            Self::Object(key) => Some(key.kind()),
            Self::Select(place, _) => Some(&place.kind),
            Self::Archive(_) | Self::Unmirrored(_) => None,
        }
    }
}

/// The kind has not been listed, so an object that is not in the mirror may exist all the same.
#[derive(Debug, Clone, PartialEq)]
pub struct Unknown(pub Kind);

/// A read-only view of the mirror that records what was asked of it.
pub struct View<'a> {
    mirror: &'a Mirror,
    reads: IndexSet<Read, RandomState>,
    work: usize,
    memo: Option<&'a mut Memo>,
    /// The memo has saved it some work, so doing the same alone may cost far more.
    pub has_used_memo: bool,
}

impl<'a> View<'a> {
    pub fn new(mirror: &'a Mirror) -> Self {
        Self { mirror, reads: IndexSet::default(), work: 0, memo: None, has_used_memo: false }
    }

    pub fn with_memo(mirror: &'a Mirror, memo: &'a mut Memo) -> Self {
        Self { memo: Some(memo), ..Self::new(mirror) }
    }

    /// What `derive` makes of an object that this view has given. One `purpose` always stands for one function, so
    /// that other computations can use the result.
    pub fn derive_from<T: Any + Send + Sync>(
        &mut self,
        object: &Object,
        purpose: &str,
        derive: impl FnOnce() -> T,
    ) -> Arc<T> {
        self.derive(Basis::Object(object.key.clone()), purpose, object.size(), |_| derive())
    }

    /// Like `derive_from`, for all the known objects of a kind, in one namespace or in all. It records the search.
    pub fn derive_from_all<T: Any + Send + Sync>(
        &mut self,
        place: SearchScope,
        purpose: &str,
        derive: impl FnOnce(&mut Self, Vec<Arc<Object>>) -> T,
    ) -> Arc<T> {
        self.record(Read::Select(place.clone(), Selector::default()));
        self.derive(Basis::All(place.clone()), purpose, 0, |view| {
            let objects = view.select(&place.kind, place.namespace.as_deref(), &Selector::default());
            derive(view, objects)
        })
    }

    fn derive<T: Any + Send + Sync>(
        &mut self,
        basis: Basis,
        purpose: &str,
        bytes: usize,
        derive: impl FnOnce(&mut Self) -> T,
    ) -> Arc<T> {
        if let Some(known) = self.memo.as_ref().and_then(|memo| memo.get(&basis, purpose)) {
            self.has_used_memo = true;
            return known;
        }
        self.work += bytes;
        let derived = Arc::new(derive(self));
        if let Some(memo) = &mut self.memo {
            memo.put(basis, purpose, derived.clone(), bytes);
        }
        derived
    }

    pub fn get(&mut self, key: &Key) -> Result<Option<Arc<Object>>, Unknown> {
        self.record(Read::Object(key.clone()));
        match self.mirror.get(key) {
            None if !self.mirror.is_listed(key.kind()) => Err(Unknown(key.kind().clone())),
            held => {
                self.work += held.map_or(0, |object| object.size() / BYTES_READ_PER_UNIT);
                Ok(held.cloned())
            }
        }
    }

    /// The matches that are known, in key order. There may be more until the kind is listed.
    pub fn select(&mut self, kind: &Kind, namespace: Option<&str>, selector: &Selector) -> Vec<Arc<Object>> {
        let place = SearchScope { kind: kind.clone(), namespace: namespace.map(Into::into) };
        self.record(Read::Select(place, selector.clone()));
        let objects = self.mirror.objects_in(kind, namespace).inspect(|_| self.work += WORK_PER_READ);
        objects.filter(|object| selector.matches(&object.labels)).cloned().collect()
    }

    /// None until it has been downloaded, which asking for it brings about.
    pub fn archive(&mut self, download: &Download) -> Option<Downloaded> {
        self.record(Read::Archive(Box::new(download.clone())));
        self.mirror.archives.get(download)
    }

    pub fn mirrors(&mut self, kind: &Kind) -> bool {
        let is_mirrored = self.mirror.spec(kind).is_some();
        if !is_mirrored {
            self.record(Read::Unmirrored(kind.clone()));
        }
        is_mirrored
    }

    /// A computation that read the kind is run again when this changes.
    pub fn is_listed(&self, kind: &Kind) -> bool {
        self.mirror.is_listed(kind)
    }

    fn record(&mut self, read: Read) {
        self.work += WORK_PER_READ;
        self.reads.insert(read);
    }

    /// Counts what the computation does beside reading. The unit is one byte parsed.
    pub fn add_work(&mut self, units: usize) {
        self.work += units;
    }

    pub fn work(&self) -> usize {
        self.work
    }

    pub fn into_reads(self) -> Vec<Read> {
        self.reads.into_iter().collect()
    }
}

/// The reads of every computation of type `C`, indexed by what was read.
pub struct Tracker<C> {
    reads: HashMap<C, Box<[Read]>>,
    by_object: HashMap<Key, HashSet<C>>,
    by_place: HashMap<SearchScope, HashMap<Selector, HashSet<C>>>,
    by_download: HashMap<Download, HashSet<C>>,
}

impl<C> Default for Tracker<C> {
    fn default() -> Self {
        Self { reads: HashMap::new(), by_object: HashMap::new(), by_place: HashMap::new(), by_download: HashMap::new() }
    }
}

impl<C: Clone + Eq + Hash> Tracker<C> {
    /// Replaces what a computation read. With no reads, nothing of it is kept.
    pub fn set(&mut self, reader: &C, reads: Vec<Read>) {
        if self.reads_of(reader) == reads {
            return;
        }
        for read in self.reads.remove(reader).unwrap_or_default() {
            match read {
                Read::Object(key) => unlink(&mut self.by_object, &key, reader),
                Read::Select(place, selector) => {
                    let Some(by_selector) = self.by_place.get_mut(&place) else { continue };
                    unlink(by_selector, &selector, reader);
                    if by_selector.is_empty() {
                        self.by_place.remove(&place);
                    }
                }
                Read::Archive(download) => unlink(&mut self.by_download, &download, reader),
                Read::Unmirrored(_) => {}
            }
        }
        for read in &reads {
            let readers = match read {
                Read::Object(key) => self.by_object.entry(key.clone()).or_default(),
                Read::Select(place, selector) => {
                    self.by_place.entry(place.clone()).or_default().entry(selector.clone()).or_default()
                }
                Read::Archive(download) => self.by_download.entry(Download::clone(download)).or_default(),
                Read::Unmirrored(_) => continue,
            };
            readers.insert(reader.clone());
        }
        if !reads.is_empty() {
            self.reads.insert(reader.clone(), reads.into());
        }
    }

    pub fn reads_of(&self, reader: &C) -> &[Read] {
        self.reads.get(reader).map_or(&[], |reads| reads)
    }

    /// The computations whose result any of the changes can alter. One may come more than once.
    pub fn affected_by_any(&self, diffs: &[Diff]) -> impl Iterator<Item = &C> + use<'_, C> {
        let mut groups: Vec<&HashSet<C>> = diffs.iter().filter_map(|diff| self.by_object.get(&diff.key)).collect();
        // However many changes a search has seen, its readers are gone through once.
        let mut changed_searches = HashSet::new();
        for diff in if self.by_place.is_empty() { &[] } else { diffs } {
            for namespace in [None, Some(diff.key.namespace().into())] {
                let place = SearchScope { kind: diff.key.kind().clone(), namespace };
                let Some((place, by_selector)) = self.by_place.get_key_value(&place) else { continue };
                for (selector, readers) in by_selector {
                    let is_selected = diff.old.iter().chain(&diff.new).any(|object| selector.matches(&object.labels));
                    if is_selected && changed_searches.insert((place, selector)) {
                        groups.push(readers);
                    }
                }
            }
        }
        groups.into_iter().flatten()
    }

    pub fn downloads(&self) -> HashSet<&Download> {
        self.by_download.keys().collect()
    }

    /// The readers of an archive. It is named by digest, since an archive is the same wherever it came from.
    pub fn readers_of_archive<'a>(&'a self, sha256: &'a str) -> impl Iterator<Item = &'a C> {
        let same_archive = self.by_download.iter().filter(move |(download, _)| download.sha256 == sha256);
        same_archive.flat_map(|(_, readers)| readers)
    }

    pub fn readers_of_object(&self, key: &Key) -> impl Iterator<Item = &C> {
        self.by_object.get(key).into_iter().flatten()
    }

    pub fn readers_of(&self, kind: &Kind) -> impl Iterator<Item = &C> {
        let is_about = move |read: &Read| match read {
            Read::Unmirrored(unmirrored) => unmirrored == kind,
            read => read.kind() == Some(kind),
        };
        self.reads.iter().filter(move |(_, reads)| reads.iter().any(is_about)).map(|(reader, _)| reader)
    }

    #[cfg(test)]
    pub fn footprint(&self) -> usize {
        self.reads.len() + self.by_object.len() + self.by_place.len()
    }
}

/// Takes a reader out of an index, and drops a key that has no reader left.
fn unlink<K: Eq + Hash, C: Eq + Hash>(index: &mut HashMap<K, HashSet<C>>, key: &K, reader: &C) {
    let Some(readers) = index.get_mut(key) else { return };
    if readers.remove(reader) && readers.is_empty() {
        index.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    fn broker(namespace: &str, tier: &str) -> Option<Arc<Object>> {
        let value = json!({"metadata": {"namespace": namespace, "name": "b", "labels": {"tier": tier}}});
        Some(Arc::new(Object::parse(Kind::broker(), value).unwrap()))
    }

    #[test]
    fn a_change_affects_exactly_its_readers() {
        let mirror = Mirror::new(false);
        let mut tracker = Tracker::default();
        let mut view = View::new(&mirror);
        assert_eq!(view.get(&Key::new(Kind::broker(), "a", "b")), Err(Unknown(Kind::broker().clone())));
        tracker.set(&"absence", view.into_reads());
        for (reader, namespace) in [("gold in b", Some("b")), ("gold anywhere", None)] {
            let mut view = View::new(&mirror);
            view.select(Kind::broker(), namespace, &Selector::label("tier", "gold"));
            tracker.set(&reader, view.into_reads());
        }
        let affected = |old, new: Option<Arc<Object>>| {
            let diff = Diff { key: new.clone().unwrap().key.clone(), old, new };
            tracker.affected_by_any(&[diff]).copied().collect::<Vec<_>>()
        };
        assert_eq!(affected(None, broker("a", "tin")), ["absence"]);
        assert_eq!(affected(None, broker("c", "gold")), ["gold anywhere"]);
        assert_eq!(affected(broker("b", "gold"), broker("b", "tin")), ["gold anywhere", "gold in b"]);
        assert!(affected(broker("b", "tin"), broker("b", "lead")).is_empty());

        for reader in ["absence", "gold in b", "gold anywhere"] {
            tracker.set(&reader, Vec::new());
        }
        assert_eq!(tracker.footprint(), 0);
    }
}
