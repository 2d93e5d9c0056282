//! What is known of the values of the Secrets that rules spell out. The values themselves are never here.

use compact_str::CompactString;
use foldhash::HashMap;

use crate::object::{Key, Kinds, Object, Uid};

/// It holds until the Secret is next written by us. Somebody else's edit shows in its managedFields.
struct Comparison {
    uid: Uid,
    writes: Option<u64>,
    claim_hash: CompactString,
    is_equal: bool,
}

/// The latest for each Secret.
#[derive(Default)]
pub struct Comparisons(HashMap<Key, Comparison>);

fn writes_of(secret: &Object) -> Option<u64> {
    secret.marks().map(|marks| marks.writes)
}

impl Comparisons {
    pub fn put(&mut self, secret: &Object, claim_hash: CompactString, is_equal: bool) {
        let comparison = Comparison { uid: secret.uid().into(), writes: writes_of(secret), claim_hash, is_equal };
        self.0.insert(secret.key.clone(), comparison);
    }

    /// Whether the Secret has the values of the claim with this hash, if that is known.
    pub fn is_equal(&self, secret: &Object, claim_hash: &str) -> Option<bool> {
        let known = self.0.get(&secret.key)?;
        let applies = known.uid == secret.uid() && known.writes == writes_of(secret) && known.claim_hash == claim_hash;
        applies.then_some(known.is_equal)
    }

    pub(super) fn forget(&mut self, key: &Key) {
        self.0.remove(key);
    }

    pub(super) fn keep_only(&mut self, kinds: &Kinds) {
        self.0.retain(|key, _| kinds.get(key.kind()).is_some());
    }

    #[cfg(test)]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }
}
