//! The limits on how much may be under way at once.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::query::{Code, Fault};

/// A bound in all, and a lower one for each viewer, so that no tenant can use up the others' share.
#[derive(Clone)]
pub struct Quota(Arc<Bounds>);

struct Bounds {
    refusal: String,
    in_all: usize,
    each: usize,
    held: Mutex<HashMap<String, usize>>,
}

/// A part of a quota, which is given back when this is dropped.
pub struct Slot {
    quota: Quota,
    holder: String,
    amount: usize,
}

impl Quota {
    pub fn new(what: &str, in_all: usize, each: usize) -> Self {
        let refusal = format!("too many {what} at once: {each} for each user, and {in_all} in all");
        Self(Arc::new(Bounds { refusal, in_all, each, held: Mutex::default() }))
    }

    /// Its amounts are bytes.
    pub fn of_mebibytes(what: &str, in_all: usize, each: usize) -> Self {
        let refusal = format!("too much in {what} at once: {each} MiB for each user, and {in_all} MiB in all");
        Self(Arc::new(Bounds { refusal, in_all: in_all << 20, each: each << 20, held: Mutex::default() }))
    }

    pub fn take(&self, holder: &str) -> Result<Slot, Fault> {
        self.empty_slot(holder).grown_to(1)
    }

    pub fn empty_slot(&self, holder: &str) -> Slot {
        Slot { quota: self.clone(), holder: holder.to_owned(), amount: 0 }
    }
}

impl Slot {
    /// An empty slot of the same holder in the same quota.
    pub fn another(&self) -> Self {
        self.quota.empty_slot(&self.holder)
    }

    pub fn grown_to(mut self, amount: usize) -> Result<Self, Fault> {
        self.grow_to(amount).map(|()| self)
    }

    /// A slot never shrinks.
    pub fn grow_to(&mut self, amount: usize) -> Result<(), Fault> {
        let more = amount.saturating_sub(self.amount);
        if more == 0 {
            return Ok(());
        }
        let Bounds { refusal, in_all, each, held } = &*self.quota.0;
        let mut held = held.lock();
        let own = held.get(&self.holder).copied().unwrap_or(0);
        if own + more > *each || held.values().sum::<usize>() + more > *in_all {
            return Err(Code::Overloaded.because(refusal.clone()));
        }
        held.insert(self.holder.clone(), own + more);
        self.amount = amount;
        Ok(())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if self.amount == 0 {
            return;
        }
        let mut held = self.quota.0.held.lock();
        held.entry(self.holder.clone()).and_modify(|own| *own -= self.amount);
        held.retain(|_, own| *own > 0);
    }
}

/// How much of its bytes an answer has to find room for. A small one needs none, and so is never refused.
pub fn counted_bytes(bytes: usize) -> usize {
    const FREE: usize = 64 << 10;
    bytes.saturating_sub(FREE).next_multiple_of(FREE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_viewer_cannot_use_up_a_quota() {
        let quota = Quota::new("things", 3, 2);
        let held = [quota.take("a").unwrap(), quota.take("a").unwrap(), quota.take("b").unwrap()];
        assert!(quota.take("c").is_err());
        let [first, _second, third] = held;
        drop(third);
        assert!(quota.take("a").is_err());
        drop(first);
        assert!(quota.take("a").is_ok());
    }

    #[test]
    fn a_slot_grows_only_as_far_as_its_holder_and_all_have_room() {
        let quota = Quota::of_mebibytes("answers", 3, 2);
        let mut slot = quota.empty_slot("a").grown_to(2 << 20).unwrap();
        assert!(slot.grow_to((2 << 20) + 1).is_err() && slot.another().grown_to(1).is_err());
        assert!(quota.empty_slot("b").grown_to(2 << 20).is_err());
        assert!(slot.another().grown_to(counted_bytes(64 << 10)).is_ok());
        drop(slot);
        assert!(quota.empty_slot("b").grown_to(2 << 20).is_ok());
    }
}
