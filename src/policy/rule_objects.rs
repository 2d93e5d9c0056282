//! Rule objects, as a source of planners. Each is compiled by itself, and one that cannot be used spoils no other.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Value, json};

use super::revisions::{flaw_at_rollout, no_room, spells_out_any_secret, stored_size, written_of};
use super::{ConfigError, Gap, MAX_STORED_BYTES, Offer, Registry, Source, why_not_storable};
use crate::object::{Condition, Kind, Object, require_rule_object, resembles_rule_object};
use crate::planners::{Definition, Section, SharedSettings};
use crate::settings::{ClusterSettings, Flaw};
use crate::syntax::{json, yaml};

/// Each planner is looked for among all, and has its own series in the metrics.
const MAX_RULES: usize = 500;

/// The name of every Rule object, with why it cannot be used, if it cannot.
pub type RuleFlaws = BTreeMap<String, Option<String>>;

#[derive(Default)]
pub struct RuleObjects {
    /// The oldest comes first.
    rules: Vec<RuleObject>,
    /// The `Debug` output of the settings that they were compiled with.
    compiled_with: String,
}

struct RuleObject {
    object: Arc<Object>,
    precedence: Precedence,
    /// None past [`MAX_RULES`].
    compiled: Option<Compiled>,
}

/// Of two Rules that cannot both be used, the one that was working stays, so that a bad edit spoils only its own Rule.
/// This is read from the status, so every replica and every later start agrees.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    InUse,
    Edited,
    NewOrInvalid,
}

impl Precedence {
    fn of(rule: &Value) -> Self {
        let reason = Condition::find(rule, "Ready").map_or("", |ready| json::text(ready, "/reason"));
        match reason {
            "" | "Unseen" | "Invalid" => Self::NewOrInvalid,
            _ if rule["status"]["observedGeneration"] == rule["metadata"]["generation"] => Self::InUse,
            _ => Self::Edited,
        }
    }
}

struct Compiled {
    /// As it would be in the file.
    rule: Value,
    /// Before its revision is worked out.
    bare: Definition,
    /// With its revision, and whether all of the rule may be stored in that.
    written: Option<(Definition, bool)>,
}

impl RuleObjects {
    /// Takes all the Rules that there are, compiles those that are new or changed, and returns whether any is, or has gone.
    pub fn update<'a>(
        &mut self,
        objects: impl Iterator<Item = &'a Arc<Object>>,
        settings: &ClusterSettings,
        file: &Registry,
    ) -> bool {
        let mut objects: Vec<&Arc<Object>> = objects.filter(|object| object.key.namespace().is_empty()).collect();
        objects.sort_by_key(|object| (object.created, object.key.name()));
        let has_others = !objects.iter().map(|object| &object.key).eq(self.rules.iter().map(|rule| &rule.object.key));
        let mut former: BTreeMap<_, _> = self.rules.drain(..).map(|rule| (rule.object.key.clone(), rule)).collect();
        let compiled_with = format!("{:?}", SharedSettings::of(settings));
        if std::mem::replace(&mut self.compiled_with, compiled_with) != self.compiled_with {
            former.clear();
        }
        for (index, object) in objects.into_iter().enumerate() {
            let mut rule = match former.remove(&object.key) {
                Some(same) if Arc::ptr_eq(&same.object, object) => same,
                other => {
                    let value = object.value();
                    let compiled =
                        other.filter(|it| it.object.value()["spec"] == value["spec"]).and_then(|it| it.compiled);
                    RuleObject { object: object.clone(), precedence: Precedence::of(&value), compiled }
                }
            };
            rule.compiled = (index < MAX_RULES).then(|| rule.compiled.unwrap_or_else(|| compile(object, settings)));
            self.rules.push(rule);
        }
        self.add_revisions(settings, file) || has_others
    }

    /// A Rule is no Secret, so what it spells out may be stored. One of the `vars` that any rule puts in a Secret may not.
    /// Returns whether any definition is new.
    fn add_revisions(&mut self, settings: &ClusterSettings, file: &Registry) -> bool {
        let mut all: Vec<&mut Compiled> = self.rules.iter_mut().filter_map(|rule| rule.compiled.as_mut()).collect();
        let of_file = file.definitions().iter().filter(|it| it.written.iter().any(|it| it.whole_config.is_none()));
        let of_objects = all.iter().filter(|it| spells_out_any_secret(&it.rule)).map(|it| &it.bare);
        let secret_vars: BTreeSet<String> = of_file.chain(of_objects).flat_map(|it| it.vars.keys()).cloned().collect();
        let mut has_new = false;
        for Compiled { rule, bare, written } in &mut all {
            let is_whole = bare.vars.keys().all(|name| !secret_vars.contains(name));
            if written.as_ref().is_some_and(|(_, was_whole)| *was_whole == is_whole) {
                continue;
            }
            let mut definition =
                Definition { written: Some(Arc::new(written_of(bare, rule, is_whole))), ..bare.clone() };
            if definition.rollout.is_some()
                && definition.planners.is_ok()
                && let Some(cause) = why_not_storable(&definition, MAX_STORED_BYTES, settings)
            {
                definition.planners = Err(flaw_at_rollout(&definition, &cause));
            }
            *written = Some((definition, is_whole));
            has_new = true;
        }
        has_new
    }

    pub fn has(&self, name: &str) -> bool {
        self.rules.iter().any(|rule| rule.object.key.name() == name)
    }

    /// `admit` is asked about each valid definition in turn, and says why it does not go with those before it.
    pub fn offer(
        &self,
        file: &Registry,
        gap: Option<Gap>,
        mut admit: impl FnMut(&Definition) -> Result<(), String>,
    ) -> (Offer, RuleFlaws) {
        let mut offer = Offer { definitions: Vec::new(), gap };
        let mut flaws = RuleFlaws::new();
        let mut stored: usize = file.definitions().iter().map(stored_size).sum();
        let mut rules: Vec<&RuleObject> = self.rules.iter().collect();
        rules.sort_by_key(|rule| rule.precedence);
        for RuleObject { object, compiled, .. } in rules {
            let name = object.key.name();
            let definition = compiled.as_ref().and_then(|compiled| Some(compiled.written.as_ref()?.0.clone()));
            let flaw = match (definition, file.holder_of(name)) {
                (_, Some(holder)) => Some(format!("rule {name}: the name is taken by {holder}")),
                (None, _) => {
                    offer.gap = gap.or(Some(Gap::Unread));
                    Some(format!("rule {name}: only the {MAX_RULES} oldest Rules are used"))
                }
                (Some(mut definition), None) => {
                    if definition.planners.is_ok() {
                        if stored + stored_size(&definition) > MAX_STORED_BYTES {
                            definition.planners = Err(flaw_at_rollout(&definition, &no_room()));
                        } else if let Err(cause) = admit(&definition) {
                            definition.planners = Err(definition.flaw(&cause));
                        } else {
                            stored += stored_size(&definition);
                        }
                    }
                    let flaw = definition.planners.as_ref().err().map(|flaw| flaw.message.clone());
                    offer.definitions.push(definition);
                    flaw
                }
            };
            flaws.insert(name.to_owned(), flaw);
        }
        (offer, flaws)
    }
}

fn compile(object: &Object, settings: &ClusterSettings) -> Compiled {
    let name = object.key.name();
    let mut rule = object.value()["spec"].take();
    let definition = define(name, &mut rule, settings).unwrap_or_else(|cause| {
        let flaw = Flaw::from(format!("rule {name}: {cause}"));
        Definition { line: 1, ..Definition::new(name, &rule, Err(flaw)) }
    });
    let rule = if rule.is_object() { rule } else { json!({}) };
    Compiled { rule, bare: Definition { is_rule_object: true, ..definition }, written: None }
}

/// Gives the spec its name, and reads it as a config of its own, so that it has the plans and the revision that it would
/// have in the file.
fn define(name: &str, spec: &mut Value, settings: &ClusterSettings) -> Result<Definition, String> {
    let keys = spec.as_object().ok_or("it has no spec")?;
    if keys.contains_key("name") {
        return Err("spec takes no name; that is metadata.name".to_owned());
    }
    // A list that is nested too deep to be read is null too, and must not pass for no targets.
    if let Some(key) =
        ["objects", "patches", "entities"].into_iter().find(|key| keys.get(*key).is_some_and(Value::is_null))
    {
        return Err(format!("{key} has no value, or is nested too deep; write [] for none"));
    }
    spec["name"] = name.into();
    let source = Source { name: String::new(), text: yaml::write(&json!({"rules": [spec]})) };
    // Nobody has seen that text, so its lines are left out.
    let without_line = |ConfigError(error)| error.split_once(": ").map_or("", |(_, cause)| cause).to_owned();
    let rules = source.parse().map_err(without_line)?.sections.rules;
    Ok(rules.define(SharedSettings::of(settings)).remove(0))
}

impl Source {
    /// The default config, with Rule objects turned on.
    pub fn for_rule_objects() -> Self {
        Self { name: String::new(), text: "ruleObjects: {enabled: true}".to_owned() }
    }

    pub fn has_only_rule_objects(&self) -> bool {
        objects_in(self).is_ok_and(|objects| !objects.is_empty() && objects.iter().all(resembles_rule_object))
    }
}

/// The Rule objects among a file's documents.
pub fn rule_objects_in(source: &Source) -> Result<Vec<Arc<Object>>, ConfigError> {
    let parse = |document| {
        require_rule_object(&document).map_err(|cause| source.error(cause))?;
        Object::parse(Kind::rule(), document).map(Arc::new).map_err(|cause| source.error(cause))
    };
    objects_in(source)?.into_iter().filter(resembles_rule_object).map(parse).collect()
}

/// The documents, with the items of a List in its place.
fn objects_in(source: &Source) -> Result<Vec<Value>, ConfigError> {
    Ok(source.documents()?.into_iter().flat_map(json::objects_of).collect())
}
