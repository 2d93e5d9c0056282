//! How a key of the config file becomes planners.

use std::fmt::Debug;

use serde_json::Value;

use super::Planner;
use crate::settings::{Flaw, Patterns};

/// The type of one key of the config file.
pub trait Section {
    /// One definition for each name that the section has. One that is turned off still has its name, and no planner.
    fn define(&self, shared: SharedSettings<'_>) -> Vec<Definition>;

    /// Adjusts the section of an earlier and of a later config file, before the later is merged over the earlier.
    fn prepare_merge(_earlier: &mut Value, _later: &mut Value) {}
}

/// All that a planner may know of the settings outside its own section.
#[derive(Clone, Copy)]
pub struct SharedSettings<'a> {
    pub instance: &'a str,
    pub protected_namespaces: &'a Patterns,
}

/// The planners of one name: one for each kind of subject.
pub struct Definition {
    pub name: String,
    /// Where the name is written, or 0 if it is built in.
    pub line: usize,
    /// Spells out all that the planners were made from. While it stays the same, their plans stand.
    pub text: String,
    /// Released targets are kept whatever their marks say, even if no planner is left to ask.
    pub keeps_all: bool,
    pub planners: Result<Vec<Box<dyn Planner>>, Flaw>,
}

impl Definition {
    pub fn new(name: &str, made_from: &impl Debug, planners: Result<Vec<Box<dyn Planner>>, Flaw>) -> Self {
        Self { name: name.to_owned(), line: 0, text: format!("{made_from:?}"), keeps_all: false, planners }
    }
}

/// Declares `Sections`, which has a field for each key, and does for all of them what [`Section`] does for one.
macro_rules! sections {
    ($($key:ident: $type:ty,)*) => {
        #[derive(Debug, Clone, Default, PartialEq)]
        pub struct Sections {
            $(pub $key: $type,)*
        }

        impl Sections {
            pub const KEYS: &[&str] = &[$(stringify!($key),)*];

            /// Reads the map's next value as the section with that key. An empty section has its defaults.
            pub fn read<'de, A: serde::de::MapAccess<'de>>(&mut self, key: &str, map: &mut A) -> Result<(), A::Error> {
                match key {
                    $(stringify!($key) => self.$key = map.next_value::<Option<_>>()?.unwrap_or_default(),)*
                    _ => return Err(serde::de::Error::unknown_field(key, Self::KEYS)),
                }
                Ok(())
            }

            pub fn define(&self, shared: SharedSettings<'_>) -> Vec<Definition> {
                [$(self.$key.define(shared),)*].into_iter().flatten().collect()
            }

            /// Takes the keys of two whole files.
            pub fn prepare_merge(earlier: &mut serde_json::Value, later: &mut serde_json::Value) {
                $(if let Some(later) = later.get_mut(stringify!($key)) {
                    <$type>::prepare_merge(&mut earlier[stringify!($key)], later);
                })*
            }
        }
    };
}

pub(super) use sections;
