//! All that one engine runs by: a cluster's settings, its planners, and the kinds that follow from them.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;

use crate::catalog;
use crate::object::{Kind, KindSpec, Kinds, Object, Scope, name};
use crate::planners::{Definition, Sections, rollout};
use crate::policy::{Config, ConfigError, Gap, Offer, Registry, RuleFlaws, RuleObjects, Source, definitions_of};
use crate::protocol::{Permission, RolloutRecord, RolloutRecords, WrittenKinds};
use crate::settings::{ClusterSettings, Flaw};

pub struct Setup {
    pub settings: ClusterSettings,
    /// The planners' keys, as the config file has them.
    pub sections: Sections,
    pub registry: Registry,
    pub kinds: Kinds,
    /// A digest of `results.announce`, which is empty if that is not set.
    pub announce: String,
    pub rule_objects: RuleFlaws,
    /// If Rule objects are a source too, this is the setup without them.
    file_alone: Option<Arc<Setup>>,
    /// While a rollout is under way, the registry has staged planners, and this is the setup without them.
    unstaged: Option<Arc<Setup>>,
    /// The records that those planners were staged by.
    pub staged_by: RolloutRecords,
}

/// What a new setup changes for the plans that exist.
pub struct Reconfigured {
    /// The names of the planners that came, went or changed.
    pub planners: BTreeSet<String>,
    /// The names of the planners whose files changed, so that their lines may have moved.
    pub moved: BTreeSet<String>,
    /// The kinds that came, went, or have to be listed anew.
    pub kinds: BTreeSet<Kind>,
    /// A settled target may now be decided otherwise, even if its claims stay the same.
    pub affects_all_targets: bool,
}

impl Reconfigured {
    /// For two changes in one step.
    pub fn and(mut self, later: Self) -> Self {
        self.planners.extend(later.planners);
        self.moved.extend(later.moved);
        self.kinds.extend(later.kinds);
        self.affects_all_targets |= later.affects_all_targets;
        self
    }
}

impl Setup {
    /// With the file as the only source of planners. `config` is what `source` says.
    pub fn of_file(config: &Config, source: &Source) -> Result<Arc<Self>, ConfigError> {
        let mut offer = config.offer();
        offer.add_written(source, &config.settings);
        let registry = Registry::new([offer]);
        if let Some(flaw) = registry.first_flaw() {
            return Err(source.locate(flaw.clone()));
        }
        Self::new(config, registry).map_err(|flaw| source.locate(flaw))
    }

    #[cfg(test)]
    pub fn load(source: &Source) -> Result<Arc<Self>, ConfigError> {
        Self::of_file(&source.parse()?, source)
    }

    pub fn new(config: &Config, registry: Registry) -> Result<Arc<Self>, Flaw> {
        let settings = config.settings.clone();
        let kinds = kinds_of(&settings, &registry)?;
        let announce = match &config.process.results.announce {
            Value::Null => String::new(),
            text => name::digest([text.to_string()]),
        };
        Ok(Arc::new(Self {
            settings,
            sections: config.sections.clone(),
            registry,
            kinds,
            announce,
            rule_objects: RuleFlaws::new(),
            file_alone: None,
            unstaged: None,
            staged_by: RolloutRecords::new(),
        }))
    }

    /// The same settings, with other planners.
    fn with_planners(&self, registry: Registry, kinds: Kinds) -> Self {
        Self {
            settings: self.settings.clone(),
            sections: self.sections.clone(),
            registry,
            kinds,
            announce: self.announce.clone(),
            rule_objects: self.rule_objects.clone(),
            file_alone: self.file_alone.clone(),
            unstaged: None,
            staged_by: RolloutRecords::new(),
        }
    }

    /// As the config file has it, without Rule objects and rollouts.
    pub fn file_alone(self: &Arc<Self>) -> Arc<Self> {
        self.file_alone.clone().unwrap_or_else(|| self.unstaged())
    }

    /// With these Rule objects beside the file. One that uses a kind in another version than the rest is invalid.
    pub fn with_rule_objects(self: &Arc<Self>, objects: &RuleObjects, gap: Option<Gap>) -> Arc<Self> {
        let file = self.file_alone();
        let mut kinds = file.kinds.clone();
        let (offer, rule_objects) = objects.offer(&file.registry, gap, |definition| {
            let mut with_it = kinds.clone();
            add_kinds_of(definition, &mut with_it)?;
            kinds = with_it;
            Ok(())
        });
        let of_file = Offer { definitions: file.registry.definitions().to_vec(), gap: file.registry.gap() };
        let both = file.with_planners(Registry::new([of_file, offer]), kinds);
        Arc::new(Self { rule_objects, file_alone: Some(file), ..both })
    }

    /// For a command, which has all the Rule objects that there are.
    pub fn with_all_rule_objects<'a>(self: &Arc<Self>, all: impl Iterator<Item = &'a Arc<Object>>) -> Arc<Self> {
        let mut objects = RuleObjects::default();
        objects.update(all, &self.settings, &self.file_alone().registry);
        self.with_rule_objects(&objects, None)
    }

    /// With no planner and no kind but those of this Rule object, for working out its permissions.
    pub fn with_one_rule_alone(self: &Arc<Self>, rule: &Arc<Object>) -> Result<Arc<Self>, String> {
        let settings_alone = self.with_planners(Registry::new([]), Kinds::new(&self.settings.instance));
        let setup = Arc::new(settings_alone).with_all_rule_objects([rule].into_iter());
        let flaw = setup.invalid_rule_objects().next().map(|(_, flaw)| flaw.to_owned());
        flaw.map_or(Ok(setup), Err)
    }

    /// Each Rule object that cannot be used, and why.
    pub fn invalid_rule_objects(&self) -> impl Iterator<Item = (&str, &str)> {
        self.rule_objects.iter().filter_map(|(name, flaw)| Some((name.as_str(), flaw.as_deref()?)))
    }

    /// As the config has it, whatever is being rolled out.
    pub fn unstaged(self: &Arc<Self>) -> Arc<Self> {
        self.unstaged.as_ref().unwrap_or(self).clone()
    }

    pub fn configured_registry(&self) -> &Registry {
        &self.unstaged.as_deref().unwrap_or(self).registry
    }

    /// With each rollout where its record says.
    pub fn staged(self: &Arc<Self>, records: &RolloutRecords) -> Arc<Self> {
        let unstaged = self.unstaged();
        if records.values().all(|record| record.progress.is_none()) {
            return unstaged;
        }
        // The mirror has one version of a kind, so a completed revision that used another cannot go on being planned.
        let mut usable: Vec<&str> = Vec::new();
        let (mut registry, mut kinds) = (unstaged.staged_registry(records, &usable), unstaged.kinds.clone());
        for (section, _) in records.iter().filter(|(_, record)| record.progress.is_some()) {
            usable.push(section);
            let with_it = unstaged.staged_registry(records, &usable);
            match kinds_of(&self.settings, &with_it) {
                Ok(of_it) => (registry, kinds) = (with_it, of_it),
                Err(_) => _ = usable.pop(),
            }
        }
        let staged = unstaged.with_planners(registry, kinds);
        Arc::new(Self { unstaged: Some(unstaged), staged_by: records.clone(), ..staged })
    }

    /// Only the sections that are `usable` have their completed revisions.
    fn staged_registry(&self, records: &RolloutRecords, usable: &[&str]) -> Registry {
        self.registry.with_each(|definition| {
            let Some(RolloutRecord { completed, progress: Some(progress) }) = records.get(&definition.section) else {
                return definition.clone();
            };
            let completed = completed.iter().filter(|_| usable.contains(&definition.section.as_str()));
            let mut completed = completed.flat_map(|revision| definitions_of(revision, &self.settings));
            rollout::stage(definition, completed.find(|other| other.name == definition.name).as_ref(), progress)
        })
    }

    /// Whether each team grants the permission in its own namespace.
    pub fn is_delegated(&self, permission: &Permission) -> bool {
        self.kinds.iter().any(|spec| spec.delegated && spec.group_resource() == permission.resource)
    }

    pub fn for_catalog(&self) -> catalog::CatalogInputs<'_> {
        catalog::CatalogInputs {
            catalog: &self.settings.catalog,
            cluster_name: &self.settings.cluster.name,
            shares_apis: self.settings.is_member,
            instance: &self.settings.instance,
            plans_brokers: self.sections.brokers.enabled,
        }
    }

    /// The names of the planners whose plans may differ from those made under the former setup.
    pub fn planners_changed_since(&self, former: &Self) -> BTreeSet<String> {
        let mut names: BTreeSet<&str> = self.registry.names().chain(former.registry.names()).collect();
        if self.has_shared_settings_of(former) {
            names.retain(|name| !self.registry.defines_like(&former.registry, name));
        }
        names.into_iter().map(str::to_owned).collect()
    }

    /// These two bear on every plan. What a planner uses of the other shared settings is in its definition.
    fn has_shared_settings_of(&self, former: &Self) -> bool {
        self.settings.instance == former.settings.instance
            && self.settings.protected_namespaces == former.settings.protected_namespaces
    }

    /// Whether the two protect the same namespaces, and hold the targets of the same invalid or unknown planners.
    pub fn holds_like(&self, former: &Self) -> bool {
        let mut names = self.registry.names().chain(former.registry.names());
        self.has_shared_settings_of(former)
            && self.registry.gap() == former.registry.gap()
            && names
                .all(|name| self.registry.is_invalid_or_unknown(name) == former.registry.is_invalid_or_unknown(name))
    }

    pub fn planners_moved_since(&self, former: &Self) -> BTreeSet<String> {
        let names = self.registry.names().filter(|name| !self.registry.has_same_file(&former.registry, name));
        names.map(str::to_owned).collect()
    }

    /// The kinds that plans and the catalog depend on. Without cluster access, the others are of no use.
    pub fn kinds_read(&self) -> Kinds {
        let mut kinds = Kinds::new(&self.settings.instance);
        kinds.are_only_relayed = true;
        for spec in self.kinds.iter().filter(|spec| spec.scope == Scope::Everything) {
            kinds.add_if_new(spec.clone());
        }
        kinds
    }

    /// With the kinds that an earlier config wrote or patched, whose targets have to be found to be released.
    pub fn kinds_with(&self, written: &WrittenKinds) -> Kinds {
        let mut kinds = self.kinds.clone();
        for kind in written.hosts.iter().chain(&written.targets) {
            kinds.learn_name(kind);
        }
        for kind in &written.hosts {
            kinds.add_host(kind);
        }
        for kind in &written.targets {
            kinds.recorded.insert(kind.clone());
            kinds.add_if_new(KindSpec { written: false, ..KindSpec::written(kind) });
        }
        kinds
    }
}

fn kinds_of(settings: &ClusterSettings, registry: &Registry) -> Result<Kinds, Flaw> {
    let mut kinds = Kinds::new(&settings.instance);
    kinds.add(KindSpec::read(Kind::namespace()))?;
    for definition in registry.definitions() {
        add_kinds_of(definition, &mut kinds).map_err(|message| registry.flaw_of(&definition.name, message))?;
    }
    if settings.rule_objects.enabled {
        kinds.add(KindSpec::read(Kind::rule()))?;
    }
    for spec in catalog::uses(&settings.catalog).into_iter().chain(settings.query.kinds.clone()) {
        kinds.add(spec)?;
    }
    Ok(kinds)
}

fn add_kinds_of(definition: &Definition, kinds: &mut Kinds) -> Result<(), String> {
    for planner in definition.planners.iter().flatten() {
        let has_condition = definition.status_condition.is_some() || planner.own_condition().is_some();
        let patched = planner.has_once();
        let subjects = planner.subjects().iter().map(|kind| {
            let spec = if has_condition || patched { KindSpec::hosting(kind) } else { KindSpec::read(kind) };
            KindSpec { patched, has_condition, ..spec }
        });
        for spec in subjects.chain(planner.uses()) {
            kinds.add(spec)?;
        }
    }
    Ok(())
}
