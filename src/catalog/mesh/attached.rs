//! The index of one place in the mesh: the parts that name a hub, or the types and senders of a namespace.

use std::collections::BTreeSet;

use crate::object::Key;

/// How an EventType stands to the others of its type on its hub.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Declared,
    AutoCreated,
    /// It is never counted as another, nor another as it: it is in a different namespace, or its type is not fixed.
    Apart,
}

/// In which of a place's indexes a part is. A type and a source are empty where they are not fixed.
pub enum Slot<'a> {
    Type { ty: &'a str, standing: Standing, source: &'a str },
    Route,
    Backing,
    Referring,
    Forwarder,
    Sender { ty: &'a str, source: &'a str },
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct TypeEntry {
    ty: Box<str>,
    standing: Standing,
    source: Box<str>,
    key: Key,
}

#[derive(Default)]
pub struct Attached {
    types: BTreeSet<TypeEntry>,
    pub routes: BTreeSet<Key>,
    /// The InMemoryChannel or the like that carries a generic Channel's events, and any object's plumbing.
    pub backing: BTreeSet<Key>,
    /// The EventTypes that refer to it or that it owns. It is not kept for a Broker.
    pub referring: BTreeSet<Key>,
    /// The routes that hand their events on to it.
    pub forwarders: BTreeSet<Key>,
    /// By each type and source that they name, and under the empty type those that may send any.
    senders: BTreeSet<(Box<str>, Box<str>, Key)>,
}

fn set<T: Ord>(members: &mut BTreeSet<T>, member: T, is_present: bool) {
    if is_present {
        members.insert(member);
    } else {
        members.remove(&member);
    }
}

/// The sources under which to look for what fits this one. None is all of them, and the empty one fits any.
fn fitting(source: &str) -> impl Iterator<Item = Option<&str>> {
    if source.is_empty() { vec![None] } else { vec![Some(""), Some(source)] }.into_iter()
}

impl Attached {
    pub fn set(&mut self, slot: &Slot<'_>, key: &Key, is_present: bool) {
        let key = key.clone();
        match *slot {
            Slot::Type { ty, standing, source } => {
                set(&mut self.types, TypeEntry { ty: ty.into(), standing, source: source.into(), key }, is_present);
            }
            Slot::Route => set(&mut self.routes, key, is_present),
            Slot::Backing => set(&mut self.backing, key, is_present),
            Slot::Referring => set(&mut self.referring, key, is_present),
            Slot::Forwarder => set(&mut self.forwarders, key, is_present),
            Slot::Sender { ty, source } => set(&mut self.senders, (ty.into(), source.into(), key), is_present),
        }
    }

    pub fn is_empty(&self) -> bool {
        let of_keys = [&self.routes, &self.backing, &self.referring, &self.forwarders];
        self.types.is_empty() && self.senders.is_empty() && of_keys.iter().all(|keys| keys.is_empty())
    }

    fn types_from(&self, ty: &str, standing: Standing, source: &str) -> impl Iterator<Item = &TypeEntry> + use<'_> {
        self.types.range(TypeEntry { ty: ty.into(), standing, source: source.into(), key: Key::start_of("") }..)
    }

    pub fn type_count(&self) -> usize {
        self.types.len()
    }

    pub fn all_types(&self) -> impl Iterator<Item = &Key> {
        self.types.iter().map(|entry| &entry.key)
    }

    pub fn types_named<'a>(&'a self, ty: &'a str) -> impl Iterator<Item = &'a Key> {
        self.types_from(ty, Standing::Declared, "").take_while(move |entry| *entry.ty == *ty).map(|entry| &entry.key)
    }

    /// The EventTypes of one type and standing, with this source or with any.
    pub fn variants<'a>(
        &'a self,
        ty: &'a str,
        standing: Standing,
        source: Option<&'a str>,
    ) -> impl Iterator<Item = &'a Key> {
        let fits = move |entry: &&TypeEntry| {
            *entry.ty == *ty && entry.standing == standing && source.is_none_or(|source| *entry.source == *source)
        };
        self.types_from(ty, standing, source.unwrap_or_default()).take_while(fits).map(|entry| &entry.key)
    }

    /// The EventTypes of a type whose source may be this one.
    pub fn types_from_source<'a>(&'a self, ty: &'a str, source: &'a str) -> impl Iterator<Item = &'a Key> {
        let standings = [Standing::Declared, Standing::AutoCreated, Standing::Apart];
        fitting(source)
            .flat_map(move |source| standings.into_iter().flat_map(move |each| self.variants(ty, each, source)))
    }

    /// All the types, or those that are not fixed or begin in one of these ways.
    pub fn types_with_prefixes(&self, prefixes: Option<Vec<&str>>) -> BTreeSet<&Key> {
        let Some(prefixes) = prefixes else { return self.all_types().collect() };
        let fixed = prefixes.into_iter().flat_map(|start| {
            self.types_from(start, Standing::Declared, "").take_while(move |entry| entry.ty.starts_with(start))
        });
        self.types_named("").chain(fixed.map(|entry| &entry.key)).collect()
    }

    pub fn all_senders(&self) -> impl Iterator<Item = &Key> {
        self.senders.iter().map(|(.., key)| key)
    }

    /// Those that name the type, with a source that may be this one.
    pub fn senders_of<'a>(&'a self, ty: &'a str, source: &'a str) -> impl Iterator<Item = &'a Key> {
        fitting(source).flat_map(move |source| {
            let from = self.senders.range((ty.into(), source.unwrap_or_default().into(), Key::start_of(""))..);
            let fitting =
                from.take_while(move |entry| *entry.0 == *ty && source.is_none_or(|source| *entry.1 == *source));
            fitting.map(|(.., key)| key)
        })
    }

    /// The senders that do not say what they send.
    pub fn possible_senders(&self) -> impl Iterator<Item = &Key> {
        self.senders_of("", "").chain(&self.forwarders)
    }
}
