//! The subjects of one rollout: where each is in the order of waves, and how much the new revision changes for it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::records;
use crate::engine::World;
use crate::object::{Claimant, Key, Kind, Labels, Object};
use crate::planners::rollout::{Place, Reach, Rollout, Staging, Wave};
use crate::protocol::{Reached, Revision};

pub struct Survey<'a> {
    world: World<'a>,
    pub rollout: &'a Rollout,
    pub revision: &'a Revision,
    pub subject_kinds: BTreeSet<Kind>,
    pub subjects: Vec<Subject<'a>>,
}

pub struct Subject<'a> {
    pub claimant: &'a Claimant,
    pub place: Place,
    /// None if only the marks of its targets tell of it.
    pub staging: Option<&'a Staging>,
    /// How many of its targets the revision changes.
    pub changes: usize,
    /// Without a completed revision: what its marks say that it has, and the new revision does not claim.
    pub leftovers: Vec<&'a Key>,
}

impl Subject<'_> {
    pub fn is_changed(&self) -> bool {
        self.changes > 0 || self.staging.is_some_and(|staging| staging.failure.is_some())
    }
}

impl<'a> Survey<'a> {
    /// None unless the config has a rollout for the section.
    pub fn of(world: World<'a>, section: &str) -> Option<Self> {
        let (definition, revision) = records::configured(world.setup).find(|(found, _)| found.section == section)?;
        let registry = &world.setup.registry;
        let names: Vec<&str> =
            registry.names().filter(|name| registry.get(name).is_some_and(|found| found.section == section)).collect();
        let planners = registry.planners().filter(|planner| names.contains(&planner.name()));
        let subject_kinds = planners.flat_map(|planner| planner.subjects()).cloned().collect();
        let rollout = definition.rollout.as_deref()?;
        let mut survey = Self { world, rollout, revision, subject_kinds, subjects: Vec::new() };

        let stagings = world.plans.stagings().filter(|(claimant, _)| names.contains(&claimant.planner.as_str()));
        let mut subjects: BTreeMap<&Claimant, Subject<'a>> = BTreeMap::new();
        for (claimant, staging) in stagings {
            let place = Place { position: staging.position, namespace: survey.namespace_of(&claimant.subject) };
            let changes = count_changes(world, staging);
            subjects
                .insert(claimant, Subject { claimant, place, staging: Some(staging), changes, leftovers: Vec::new() });
        }
        if subjects.values().all(|subject| subject.staging.is_none_or(|staging| !staging.has_completed)) {
            survey.add_leftovers(&names, &mut subjects);
        }
        survey.subjects = subjects.into_values().collect();
        Some(survey)
    }

    fn add_leftovers(&self, names: &[&str], subjects: &mut BTreeMap<&'a Claimant, Subject<'a>>) {
        let world = self.world;
        for key in world.mirror.own_keys(None).filter(|key| !key.is_bookkeeping()) {
            for claimant in world.recorded(key).iter().filter(|claimant| names.contains(&claimant.planner.as_str())) {
                let subject = subjects.entry(claimant).or_insert_with(|| {
                    let place = self.place_of(&claimant.subject);
                    Subject { claimant, place, staging: None, changes: 0, leftovers: Vec::new() }
                });
                if subject.staging.is_none_or(|staging| staging.releases(key)) {
                    subject.changes += 1;
                    subject.leftovers.push(key);
                }
            }
        }
    }

    fn namespace_of(&self, subject: &Key) -> Option<Arc<Object>> {
        self.world.mirror.get(&Key::of_namespace(subject.home())).cloned()
    }

    pub fn place_of(&self, subject: &Key) -> Place {
        Place { position: self.rollout.position_of(subject), namespace: self.namespace_of(subject) }
    }

    pub fn has_changes(&self) -> bool {
        self.subjects.iter().any(|subject| subject.changes > 0)
    }

    /// The selectors among the waves that no subject's namespace has.
    pub fn empty_selectors(&self) -> impl Iterator<Item = &'a Wave> {
        let nobody = Reach::new(Reached::default());
        let waves = self.rollout.waves.iter().enumerate();
        waves
            .filter(move |(index, wave)| matches!(wave, Wave::Selector(_)) && self.wave(*index, &nobody).1.is_empty())
            .map(|(_, wave)| wave)
    }

    /// The reach after the wave with that index, and the subjects that it adds.
    pub fn wave(&self, index: usize, before: &Reach) -> (Reach, Vec<&Subject<'a>>) {
        let wave = self.rollout.waves.get(index);
        if wave.is_some_and(|wave| !wave.concerns(&Labels::of_checked(&self.world.setup.settings.cluster.labels))) {
            return (before.clone(), Vec::new());
        }
        let after = before.extended(wave, self.subjects.iter().map(|subject| &subject.place));
        let is_added = |subject: &&Subject<'a>| !before.contains(&subject.place) && after.contains(&subject.place);
        let added = self.subjects.iter().filter(is_added).collect();
        (after, added)
    }
}

/// Without a completed revision, only the cluster can show that a target is already as the new one claims.
fn count_changes(world: World<'_>, staging: &Staging) -> usize {
    let changed = staging.changed.iter().filter(|target| match world.own(&target.key) {
        _ if staging.has_completed => true,
        Some((_, marks)) => target.hash.as_ref().is_some_and(|hash| *hash != marks.hash),
        None if target.has_run => false,
        None => target.takes_over || world.mirror.get(&target.key).is_none(),
    });
    changed.count()
}
