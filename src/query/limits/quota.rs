//! The limits on how much may be under way at once.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::query::{Code, Fault};

/// A bound in all, and a lower one for each viewer, so that no tenant can use up the others' share.
pub struct Quota {
    what: &'static str,
    in_all: usize,
    each: usize,
    held: Arc<Mutex<HashMap<String, usize>>>,
}

/// One place in a quota, which is given back when this is dropped.
pub struct Slot {
    holder: String,
    held: Arc<Mutex<HashMap<String, usize>>>,
}

impl Quota {
    pub fn new(what: &'static str, in_all: usize, each: usize) -> Self {
        Self { what, in_all, each, held: Arc::default() }
    }

    pub fn take(&self, holder: &str) -> Result<Slot, Fault> {
        let Self { what, in_all, each, .. } = self;
        let mut held = self.held.lock();
        if held.get(holder) >= Some(each) || held.values().sum::<usize>() >= *in_all {
            let message = format!("too many {what} at once: {each} for each user, and {in_all} in all");
            return Err(Code::Overloaded.because(message));
        }
        *held.entry(holder.to_owned()).or_default() += 1;
        Ok(Slot { holder: holder.to_owned(), held: self.held.clone() })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut held = self.held.lock();
        held.entry(self.holder.clone()).and_modify(|count| *count -= 1);
        held.retain(|_, count| *count > 0);
    }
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
}
