//! The names that a rule's expressions share: the config's `vars` and `cluster`, and the rule's `variables`.

use std::collections::BTreeMap;
use std::sync::Arc;

use cel::Context;
use cel::common::value::Val;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::config;
use super::convert::to_cel;
use super::expression::{Declarations, Expression};
use crate::object::KindSpec;
use crate::planners::SharedSettings;
use crate::settings::{Flaw, Located, suggest};

pub const VARS: &str = "vars";
pub const CLUSTER: &str = "cluster";
pub const VARIABLES: &str = "variables";

/// What is the same for every rule and subject: two maps, by their names.
#[derive(Default)]
pub struct Constants(BTreeMap<&'static str, Constant>);

struct Constant {
    json: Value,
    cel: Box<dyn Val>,
}

impl Constants {
    pub fn new(shared: SharedSettings<'_>) -> Self {
        let cluster = json!({"name": shared.cluster_name, "labels": shared.cluster_labels});
        let constant = |json: Value| Constant { cel: to_cel(json.clone()), json };
        Self(BTreeMap::from([(VARS, constant(json!(shared.vars))), (CLUSTER, constant(cluster))]))
    }
}

pub struct Variable {
    pub name: String,
    pub expression: Expression,
}

#[derive(Default)]
pub struct Scope {
    constants: Arc<Constants>,
    pub variables: Vec<Variable>,
    /// What the expressions compiled so far read of the constants, by its path. None is a key that is not set.
    used: Mutex<BTreeMap<String, Option<Value>>>,
}

impl Scope {
    /// Compiles each variable in the scope of those above it.
    pub fn compile(
        constants: &Arc<Constants>,
        written: &[config::Variable],
        lookups: &[KindSpec],
    ) -> Result<Self, Flaw> {
        let mut scope = Self { constants: constants.clone(), ..Self::default() };
        for config::Variable { name, expression } in written {
            scope.check_new_name(name)?;
            let declared = Declarations::new(&scope, lookups);
            let expression = declared.compile(expression, |text, declared| Expression::compile_bare(text, declared))?;
            scope.variables.push(Variable { name: name.value.clone(), expression });
        }
        Ok(scope)
    }

    fn check_new_name(&self, Located { line, value: name }: &Located<String>) -> Result<(), Flaw> {
        let is_identifier = name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
            && !["true", "false", "null", "in"].contains(&name.as_str());
        let message = if !is_identifier {
            format!("a variable cannot be called {name:?}; use letters, digits and underscores, like podLimit")
        } else if self.index_of(name).is_ok() {
            format!("there are two variables called {name:?}; rename one")
        } else {
            return Ok(());
        };
        Err(Flaw { line: *line, ..message.into() })
    }

    /// Finds a variable among those that are compiled.
    pub fn index_of(&self, name: &str) -> Result<usize, String> {
        let names: Vec<&str> = self.variables.iter().map(|variable| variable.name.as_str()).collect();
        names.iter().position(|known| *known == name).ok_or_else(|| {
            let advice = "declare it under the rule's variables, above any variable that uses it";
            unknown(VARIABLES, name, &names, advice)
        })
    }

    /// Checks that a constant has the key.
    pub fn check_key(&self, constant: &str, key: &str) -> Result<(), String> {
        let map = self.constants.0.get(constant).and_then(|constant| constant.json.as_object());
        let keys: Vec<&str> = map.into_iter().flat_map(|map| map.keys()).map(String::as_str).collect();
        if keys.contains(&key) {
            return Ok(());
        }
        Err(unknown(constant, key, &keys, "set it under the config's top-level key vars"))
    }

    /// Records that an expression reads one key of a constant, or else all of it.
    pub fn record_use(&self, constant: &str, key: Option<&str>) {
        let whole = self.constants.0.get(constant).map(|constant| &constant.json);
        let (path, value) = match key {
            Some(key) => (format!("{constant}.{key}"), whole.and_then(|whole| whole.get(key))),
            None => (constant.to_owned(), whole),
        };
        self.used.lock().entry(path).or_insert_with(|| value.cloned());
    }

    /// What the rule reads of `vars` and `cluster`. While it and the rule stay the same, the rule's plans stand.
    pub fn constants_used(&self) -> BTreeMap<String, Option<Value>> {
        self.used.lock().clone()
    }

    /// Those of the config's `vars` that the rule reads.
    pub fn vars_used(&self) -> Map<String, Value> {
        let used = self.used.lock();
        let all = self.constants.0.get(VARS).and_then(|vars| vars.json.as_object()).into_iter().flatten();
        let is_used = |name: &str| used.contains_key(VARS) || used.contains_key(&format!("{VARS}.{name}"));
        all.filter(|(name, _)| is_used(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    pub fn add_constants_to(&self, context: &mut Context<'_, '_>) {
        for (name, constant) in &self.constants.0 {
            context.add_variable_as_val(*name, constant.cel.clone_as_boxed());
        }
    }
}

fn unknown(map: &str, key: &str, known: &[&str], advice_if_none: &str) -> String {
    let advice = if known.is_empty() { advice_if_none.to_owned() } else { suggest(key, known) };
    format!("unknown name `{map}.{key}`; {advice}")
}
