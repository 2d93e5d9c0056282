//! How a key of the config file becomes planners.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::sync::Arc;

use serde::de::{Deserialize, MapAccess};
use serde_json::{Map, Value};

use super::Planner;
use super::rollout::Rollout;
use crate::protocol::Revision;
use crate::settings::{BadKey, ClusterSettings, ConditionType, ConfigFile, Flaw, Patterns};

/// The type of one key of the config file.
pub trait Section {
    /// Whether the key may be left without a value, which gives the section its defaults.
    const MAY_BE_NULL: bool = true;

    /// Returns one definition for each name that the section has.
    /// A definition that is turned off still has its name, and no planner.
    fn define(&self, shared: SharedSettings<'_>) -> Vec<Definition>;

    /// What is allowed, and is most likely not meant.
    fn warnings(&self) -> Vec<BadKey> {
        Vec::new()
    }

    /// Adjusts the section of an earlier and of a later config file, before the later is merged over the earlier.
    fn prepare_merge(_earlier: &mut Value, _later: &mut Value) {}
}

/// All that a planner may know of the settings outside its own section.
#[derive(Debug, Clone, Copy)]
pub struct SharedSettings<'a> {
    pub instance: &'a str,
    pub protected_namespaces: &'a Patterns,
    /// A change to this or to what follows replans nothing by itself.
    /// A definition must have what it uses of them in its `text`.
    pub cluster_name: &'a str,
    pub cluster_labels: &'a BTreeMap<String, String>,
    pub vars: &'a Map<String, Value>,
}

impl<'a> SharedSettings<'a> {
    pub fn of(settings: &'a ClusterSettings) -> Self {
        Self {
            instance: &settings.instance,
            protected_namespaces: &settings.protected_namespaces,
            cluster_name: &settings.cluster.name,
            cluster_labels: &settings.cluster.labels,
            vars: &settings.vars,
        }
    }
}

/// The planners of one name. No two have the same kind of subject.
#[derive(Clone)]
pub struct Definition {
    pub name: String,
    /// The rule or the section that has it, which is rolled out as one.
    pub section: String,
    /// The file in which the name is written. It is empty if the name is built in, and has no name for a Rule object.
    pub file: ConfigFile,
    pub is_rule_object: bool,
    /// The line on which the name is written, or 0 if it is built in.
    pub line: usize,
    /// The `Debug` output of all that the planners were made from. While it stays the same, their plans stand.
    pub text: String,
    /// Released targets are kept whatever their marks say, even if no planner is left to ask.
    pub keeps_all: bool,
    /// Nothing is written or released on its account.
    pub paused: bool,
    /// The condition that says on each subject whether its targets are as claimed.
    pub status_condition: Option<ConditionType>,
    /// What is allowed, and is most likely not meant.
    pub warnings: Vec<Flaw>,
    pub rollout: Option<Arc<Rollout>>,
    /// Those of the config's `vars` that it uses.
    pub vars: Map<String, Value>,
    /// What the rule or the section says. Whoever has read its text sets it.
    pub written: Option<Arc<WrittenDefinition>>,
    pub planners: Result<Vec<Arc<dyn Planner>>, Flaw>,
}

pub struct WrittenDefinition {
    pub revision: Revision,
    /// A config with all of it, and with its `vars`. None if that may hold a Secret's data, which the revision then lacks.
    pub whole_config: Option<String>,
    /// For readers: without `vars`, and without whatever may be a Secret's data.
    pub shown: Value,
}

impl Definition {
    /// `made_from` must derive `Debug` over all its fields, or a change to one would not be planned again.
    pub fn new(name: &str, made_from: &impl Debug, planners: Result<Vec<Box<dyn Planner>>, Flaw>) -> Self {
        Self {
            name: name.to_owned(),
            section: name.to_owned(),
            file: ConfigFile::default(),
            is_rule_object: false,
            line: 0,
            text: format!("{made_from:?}"),
            keeps_all: false,
            paused: false,
            status_condition: None,
            warnings: Vec::new(),
            rollout: None,
            vars: Map::new(),
            written: None,
            planners: planners.map(|planners| planners.into_iter().map(Arc::from).collect()),
        }
    }

    /// A rollout that cannot be used makes the definition invalid.
    pub fn with_rollout(self, rollout: Result<Option<Arc<Rollout>>, Flaw>) -> Self {
        match rollout {
            Ok(rollout) => Self { rollout, ..self },
            Err(flaw) => Self { planners: self.planners.and(Err(flaw)), ..self },
        }
    }

    pub fn is_built_in(&self) -> bool {
        self.line == 0
    }

    /// Makes a flaw at the definition's name.
    pub fn flaw(&self, message: &str) -> Flaw {
        let message = format!("rule {}: {message}", self.name);
        Flaw { file: self.file.name.to_string(), line: self.line, ..message.into() }
    }
}

/// Reads the map's next value as a section.
pub fn read_section<'de, A, S>(map: &mut A) -> Result<S, A::Error>
where
    A: MapAccess<'de>,
    S: Section + Deserialize<'de> + Default,
{
    if S::MAY_BE_NULL { map.next_value().map(Option::unwrap_or_default) } else { map.next_value() }
}

/// Declares `Sections`, which has a field for each key, and does for all of them what [`Section`] does for one.
macro_rules! sections {
    ($($(#[$attribute:meta])* $key:ident: $type:ty,)*) => {
        #[derive(Debug, Clone, Default, PartialEq, schemars::JsonSchema)]
        #[schemars(default)]
        pub struct Sections {
            $($(#[$attribute])* pub $key: $type,)*
        }

        impl Sections {
            pub const KEYS: &[&str] = &[$(stringify!($key),)*];

            /// Reads the map's next value as the section with that key.
            pub fn read<'de, A: serde::de::MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error> {
                match key {
                    $(stringify!($key) => self.$key = section::read_section(map)?,)*
                    _ => return Err(serde::de::Error::unknown_field(key, Self::KEYS)),
                }
                Ok(())
            }

            pub fn define(&self, shared: SharedSettings<'_>) -> Vec<Definition> {
                [$(self.$key.define(shared),)*].into_iter().flatten().collect()
            }

            pub fn warnings(&self) -> Vec<crate::settings::BadKey> {
                [$(self.$key.warnings(),)*].concat()
            }

            /// Has each section adjust its own key of two whole files, before they are merged.
            pub fn prepare_merge(earlier: &mut serde_json::Value, later: &mut serde_json::Value) {
                $(if let Some(later) = later.get_mut(stringify!($key)) {
                    <$type>::prepare_merge(&mut earlier[stringify!($key)], later);
                })*
            }
        }
    };
}

pub(super) use sections;
