//! What one plan has derived from the mirror, kept for the other plans of the same change. No result depends on it.

use std::any::Any;
use std::sync::Arc;

use compact_str::CompactString;
use foldhash::HashMap;

use super::SearchScope;
use crate::mirror::Diff;
use crate::object::Key;

/// When what is kept was made from more bytes of objects than this, all of it is dropped.
const MAX_BYTES: usize = 64 << 20;

/// What something is derived from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Basis {
    Object(Key),
    All(SearchScope),
}

#[derive(Default)]
pub struct Memo {
    by_basis: HashMap<Basis, HashMap<CompactString, Arc<dyn Any + Send + Sync>>>,
    /// Of all that has been put in since it was last empty.
    bytes: usize,
}

impl Memo {
    pub(super) fn get<T: Any + Send + Sync>(&self, basis: &Basis, purpose: &str) -> Option<Arc<T>> {
        self.by_basis.get(basis)?.get(purpose)?.clone().downcast().ok()
    }

    pub(super) fn put(&mut self, basis: Basis, purpose: &str, derived: Arc<dyn Any + Send + Sync>, bytes: usize) {
        if self.bytes > MAX_BYTES {
            *self = Self::default();
        }
        self.bytes += bytes;
        self.by_basis.entry(basis).or_default().insert(purpose.into(), derived);
    }

    /// Forgets whatever the changes make untrue.
    pub fn forget(&mut self, diffs: &[Diff]) {
        if self.by_basis.is_empty() {
            return;
        }
        for Diff { key, .. } in diffs {
            self.by_basis.remove(&Basis::Object(key.clone()));
            for namespace in [None, Some(key.namespace().into())] {
                self.by_basis.remove(&Basis::All(SearchScope { kind: key.kind().clone(), namespace }));
            }
        }
    }
}
