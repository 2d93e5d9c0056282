//! Which subjects a rollout has reached, and which its next wave adds.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::config::PARTS;
use super::{Rollout, Wave};
use crate::object::{Key, Object, Selector, name};
use crate::protocol::Reached;

/// All that decides a subject's wave.
#[derive(Clone)]
pub struct Place {
    /// In the stable order, in which a namespace's subjects are next to each other.
    pub position: u64,
    pub namespace: Option<Arc<Object>>,
}

impl Rollout {
    /// The state stores positions, so this must give the same in every release.
    pub fn position_of(&self, subject: &Key) -> u64 {
        let half = |text: &str| u64::from_str_radix(&name::digest([text])[..8], 16).unwrap_or_default();
        let is_own_namespace = subject.kind().is_namespace() || (self.is_by_namespace && !subject.home().is_empty());
        half(subject.home()) << 32 | if is_own_namespace { 0 } else { half(&subject.path()) }
    }
}

#[derive(Clone)]
pub struct Reach {
    pub reached: Reached,
    selectors: Vec<Selector>,
}

impl Reach {
    pub fn new(reached: Reached) -> Self {
        Self { selectors: reached.selectors.iter().filter_map(|text| Selector::parse(text).ok()).collect(), reached }
    }

    pub fn needs_namespace(&self) -> bool {
        !self.reached.all && !self.reached.cluster && !self.selectors.is_empty()
    }

    pub fn contains(&self, place: &Place) -> bool {
        let is_selected = |namespace: &Arc<Object>| self.selectors.iter().any(|one| one.matches(&namespace.labels));
        self.reached.all
            || self.reached.cluster
            || Some(place.position) <= self.reached.position
            || place.namespace.as_ref().is_some_and(is_selected)
    }

    /// With one more wave that concerns this cluster, which for None is the last. `subjects` are all that a share is taken of.
    pub fn extended<'a>(&self, wave: Option<&Wave>, subjects: impl Iterator<Item = &'a Place> + Clone) -> Self {
        let mut reached = self.reached.clone();
        match wave {
            None => reached.all = true,
            Some(Wave::Selector(text)) => reached.selectors.push(text.clone()),
            Some(Wave::Clusters(_)) => reached.cluster = true,
            Some(Wave::Share(parts)) => {
                let all: BTreeSet<u64> = subjects.clone().map(|place| place.position).collect();
                let left: BTreeSet<u64> =
                    subjects.filter(|place| !self.contains(place)).map(|place| place.position).collect();
                let wanted = (all.len() * *parts as usize).div_ceil(PARTS as usize);
                let added = wanted.saturating_sub(all.len() - left.len());
                reached.position = reached.position.max(left.into_iter().take(added).next_back());
            }
        }
        Self::new(reached)
    }
}
