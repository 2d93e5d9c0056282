//! A queue in which namespaces take turns, so that one with many items delays another by one item.

use std::collections::VecDeque;

use compact_str::CompactString;
use foldhash::HashMap;

use super::IDLE_CAPACITY;

pub struct Turns<T> {
    /// The namespaces that have an item, the next to be served first.
    order: VecDeque<CompactString>,
    items: HashMap<CompactString, VecDeque<T>>,
    len: usize,
}

impl<T> Default for Turns<T> {
    fn default() -> Self {
        Self { order: VecDeque::new(), items: HashMap::default(), len: 0 }
    }
}

impl<T> Turns<T> {
    pub fn push(&mut self, namespace: &str, item: T) {
        let items = self.items.entry(namespace.into()).or_insert_with(|| {
            self.order.push_back(namespace.into());
            VecDeque::with_capacity(1)
        });
        items.push_back(item);
        self.len += 1;
    }

    pub fn pop(&mut self) -> Option<T> {
        let namespace = self.order.pop_front()?;
        let items = self.items.get_mut(&namespace)?;
        let item = items.pop_front();
        if items.is_empty() {
            self.items.remove(&namespace);
        } else {
            self.order.push_back(namespace);
        }
        self.len -= 1;
        if self.len == 0 {
            self.order.shrink_to(IDLE_CAPACITY);
            self.items.shrink_to(IDLE_CAPACITY);
        }
        item
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn namespaces_take_turns_and_each_keeps_its_order() {
        let mut turns = Turns::default();
        for (namespace, item) in [("a", 1), ("a", 2), ("a", 3), ("b", 4), ("c", 5), ("b", 6)] {
            turns.push(namespace, item);
        }
        assert_eq!(std::iter::from_fn(|| turns.pop()).collect::<Vec<_>>(), [1, 4, 5, 2, 6, 3]);
        assert!(turns.is_empty() && turns.items.is_empty());
    }
}
