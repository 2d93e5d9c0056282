//! Whether this process leads at this very moment. It is asked before each result is sent and each write is made,
//! because a process can be frozen between deciding and doing, and wake when another has long taken over.

use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;

#[derive(Clone, Default)]
pub struct Lead(Arc<Mutex<Tenure>>);

#[derive(Default)]
struct Tenure {
    /// How often the lead has begun.
    term: u64,
    has_begun: bool,
    /// When the Lease or the Kafka session is no longer trusted. None where nobody is elected.
    until: Option<Instant>,
}

impl Tenure {
    fn is_held(&self) -> bool {
        self.has_begun && self.until.is_none_or(|until| until > Instant::now())
    }
}

/// The right to make a write that was decided on in one term.
#[derive(Clone)]
pub struct Permit {
    lead: Lead,
    term: u64,
}

impl Lead {
    pub fn begin(&self) {
        let mut tenure = self.0.lock();
        tenure.term += 1;
        tenure.has_begun = true;
    }

    pub fn end(&self) {
        self.0.lock().has_begun = false;
    }

    pub fn extend(&self, until: Instant) {
        self.0.lock().until = Some(until);
    }

    pub fn until(&self) -> Option<Instant> {
        self.0.lock().until
    }

    pub fn is_held(&self) -> bool {
        self.0.lock().is_held()
    }

    pub fn permit(&self) -> Permit {
        Permit { lead: self.clone(), term: self.0.lock().term }
    }
}

impl Permit {
    pub fn is_valid(&self) -> bool {
        let tenure = self.lead.0.lock();
        tenure.term == self.term && tenure.is_held()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_permit_lapses_with_the_lease_and_does_not_outlive_its_term() {
        let lead = Lead::default();
        assert!(!lead.is_held());
        lead.begin();
        let permit = lead.permit();
        lead.extend(Instant::now());
        assert!(!permit.is_valid() && !lead.is_held());
        lead.extend(Instant::now() + Duration::from_mins(1));
        assert!(permit.is_valid());
        lead.end();
        lead.begin();
        assert!(!permit.is_valid() && lead.permit().is_valid());
    }
}
