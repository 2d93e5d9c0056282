//! Planners: pure functions from one subject to its claims and a verdict. None knows another.
//! A new planner is one new module and one line in [`all`].

mod brokers;
mod claim;
#[cfg(test)]
mod tests;
mod verdict;

pub use claim::{Adopt, Body, Claim, Policy};
pub use verdict::{Reason, Verdict};

use crate::config::Config;
use crate::object::{Key, Kind, KindSpec, Object};
use crate::tracking::View;

pub trait Planner: Send + Sync {
    /// Stored in ownership marks. It has no slash.
    fn name(&self) -> &str;

    fn subject(&self) -> &Kind;

    /// The other kinds that it reads, and those that it claims.
    fn uses(&self) -> Vec<KindSpec>;

    /// Whether released targets are kept, even those whose marks were written under a policy to delete.
    fn keeps(&self, kind: &Kind) -> bool;

    /// Must depend on nothing but the config, the subject and what it reads through the view.
    fn plan(&self, subject: &Object, view: &mut View<'_>) -> Plan;
}

/// The planners that a config turns on.
pub fn all(config: &Config) -> Vec<Box<dyn Planner>> {
    [brokers::planners(config)].into_iter().flatten().collect()
}

#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub claims: Vec<Claim>,
    pub hold: Hold,
    pub verdict: Verdict,
}

/// What a planner cannot know about. A held target is neither written nor released.
#[derive(Debug, Clone, PartialEq)]
pub enum Hold {
    Targets(Vec<Key>),
    /// Every target that records this subject as a claimant.
    Subject,
}

impl Plan {
    pub fn claiming(claims: Vec<Claim>, reason: Reason, message: impl Into<String>) -> Self {
        Self { claims, hold: Hold::Targets(Vec::new()), verdict: Verdict::new(reason, message) }
    }

    pub fn nothing(reason: Reason, message: impl Into<String>) -> Self {
        Self::claiming(Vec::new(), reason, message)
    }

    pub fn holding(reason: Reason, message: impl Into<String>) -> Self {
        Self { hold: Hold::Subject, ..Self::nothing(reason, message) }
    }
}
