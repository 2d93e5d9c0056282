//! A map by [`Key`] that can also be read in key order.

use std::collections::BTreeSet;

use foldhash::HashMap;

use super::Key;

/// Hashed for look-ups, whose cost must not grow with the map, and ordered for reading one namespace or all.
#[derive(Debug, PartialEq)]
pub struct KeyMap<V> {
    values: HashMap<Key, V>,
    /// The same keys as in `values`.
    order: BTreeSet<Key>,
}

impl<V> Default for KeyMap<V> {
    fn default() -> Self {
        Self { values: HashMap::default(), order: BTreeSet::new() }
    }
}

impl<V> KeyMap<V> {
    pub fn len(&self) -> usize {
        self.values.len()
    }

    pub fn contains_key(&self, key: &Key) -> bool {
        self.values.contains_key(key)
    }

    pub fn get(&self, key: &Key) -> Option<&V> {
        self.values.get(key)
    }

    pub fn get_mut(&mut self, key: &Key) -> Option<&mut V> {
        self.values.get_mut(key)
    }

    /// Returns the value that the key had before.
    pub fn insert(&mut self, key: Key, value: V) -> Option<V> {
        self.order.insert(key.clone());
        self.values.insert(key, value)
    }

    pub fn get_or_insert_with(&mut self, key: &Key, make: impl FnOnce() -> V) -> &mut V {
        self.values.entry(key.clone()).or_insert_with(|| {
            self.order.insert(key.clone());
            make()
        })
    }

    pub fn remove(&mut self, key: &Key) -> Option<V> {
        let value = self.values.remove(key)?;
        self.order.remove(key);
        Some(value)
    }

    /// The keys in one namespace or in all, in order.
    pub fn keys_in<'a, 'n>(&'a self, namespace: Option<&'n str>) -> impl Iterator<Item = &'a Key> + use<'a, 'n, V> {
        keys_within(&self.order, namespace)
    }

    /// The keys of an object's parts.
    pub fn parts_of<'a>(&'a self, host: &'a Key) -> impl Iterator<Item = &'a Key> {
        self.order.range(host..).take_while(move |key| key.host() == host).filter(|key| key.part().is_some())
    }

    /// The values in one namespace or in all, in key order.
    pub fn values_in<'a, 'n>(&'a self, namespace: Option<&'n str>) -> impl Iterator<Item = &'a V> + use<'a, 'n, V> {
        self.keys_in(namespace).filter_map(|key| self.values.get(key))
    }
}

/// The keys of a set that are in one namespace, or all of them.
pub fn keys_within<'a, 'n>(
    keys: &'a BTreeSet<Key>,
    namespace: Option<&'n str>,
) -> impl Iterator<Item = &'a Key> + use<'a, 'n> {
    let from = keys.range(Key::start_of(namespace.unwrap_or_default())..);
    from.take_while(move |key| namespace.is_none_or(|namespace| key.namespace() == namespace))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::object::Kind;

    fn key(namespace: &str, name: &str) -> Key {
        Key::new(Kind::broker(), namespace, name)
    }

    #[test]
    fn values_come_in_key_order_from_one_namespace_or_from_all() {
        let mut map = KeyMap::default();
        map.insert(key("ab", "x"), 4);
        map.insert(key("a", "y"), 3);
        map.insert(Key::of_namespace("a"), 1);
        map.insert(key("a", "x"), 2);
        let values = |namespace| map.values_in(namespace).copied().collect::<Vec<_>>();
        assert_eq!(values(None), [1, 2, 3, 4]);
        assert_eq!(values(Some("a")), [2, 3]);
        assert_eq!(values(Some("")), [1]);
        assert!(values(Some("b")).is_empty());
    }

    #[test]
    fn a_key_is_held_once_and_leaves_nothing_behind() {
        let mut map = KeyMap::default();
        let key = key("a", "x");
        assert_eq!(map.insert(key.clone(), 1), None);
        assert_eq!(map.insert(key.clone(), 2), Some(1));
        *map.get_mut(&key).unwrap() += 1;
        assert_eq!(map.get(&key), Some(&3));
        assert_eq!((map.len(), map.keys_in(None).count()), (1, 1));

        assert_eq!(map.remove(&key), Some(3));
        assert_eq!(map.remove(&key), None);
        assert!(!map.contains_key(&key));
        assert_eq!(map, KeyMap::default());
    }
}
