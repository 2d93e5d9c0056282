//! Rule objects, as a source of planners. Each is compiled by itself, and one that cannot be used spoils no other.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use super::revisions::{flaw_at_rollout, no_room, stored_size, written_of_object};
use super::{ConfigError, Gap, MAX_STORED_BYTES, Offer, Registry, Source, why_not_storable};
use crate::object::{Kind, Object};
use crate::planners::{Definition, Section, SharedSettings};
use crate::settings::{ClusterSettings, Flaw};
use crate::syntax::yaml;

/// Each planner is looked for among all, and has its own series in the metrics.
const MAX_RULES: usize = 500;

/// The name of every Rule object, with why it cannot be used, if it cannot.
pub type RuleFlaws = BTreeMap<String, Option<String>>;

/// The oldest comes first. Of two that cannot both be used, it is the one that stays.
#[derive(Default)]
pub struct RuleObjects(Vec<RuleObject>);

struct RuleObject {
    object: Arc<Object>,
    /// None past [`MAX_RULES`].
    definition: Option<Definition>,
}

impl RuleObjects {
    /// Takes all the Rules that there are, compiles those that are new or changed, and returns whether any is, or
    /// has gone. `settings` and `file` have to be those of earlier calls.
    pub fn update<'a>(
        &mut self,
        objects: impl Iterator<Item = &'a Arc<Object>>,
        settings: &ClusterSettings,
        file: &Registry,
    ) -> bool {
        let mut objects: Vec<&Arc<Object>> = objects.filter(|object| object.key.namespace().is_empty()).collect();
        objects.sort_by_key(|object| (object.created, object.key.name()));
        let mut is_changed = !objects.iter().map(|object| &object.key).eq(self.0.iter().map(|rule| &rule.object.key));
        let mut former: BTreeMap<_, _> = self.0.drain(..).map(|rule| (rule.object.key.clone(), rule)).collect();
        for (index, object) in objects.into_iter().enumerate() {
            let has_same_spec = |rule: &RuleObject| {
                Arc::ptr_eq(&rule.object, object) || rule.object.value()["spec"] == object.value()["spec"]
            };
            let definition = match former.remove(&object.key).filter(has_same_spec).and_then(|rule| rule.definition) {
                _ if index >= MAX_RULES => None,
                Some(definition) => Some(definition),
                None => {
                    is_changed = true;
                    Some(define(object, settings, file))
                }
            };
            self.0.push(RuleObject { object: object.clone(), definition });
        }
        is_changed
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.iter().any(|rule| rule.object.key.name() == name)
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
        for RuleObject { object, definition } in &self.0 {
            let name = object.key.name();
            let flaw = match (definition.clone(), file.holder_of(name)) {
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

fn define(object: &Object, settings: &ClusterSettings, file: &Registry) -> Definition {
    let name = object.key.name();
    let spec = object.value()["spec"].take();
    let definition = compile(name, &spec, settings, file).unwrap_or_else(|cause| {
        let flaw = Flaw::from(format!("rule {name}: {cause}"));
        Definition { line: 1, ..Definition::new(name, &spec, Err(flaw)) }
    });
    Definition { is_rule_object: true, ..definition }
}

/// The rule is read as a config of its own, so that it has the plans and the revision that it would have in the file.
fn compile(name: &str, spec: &Value, settings: &ClusterSettings, file: &Registry) -> Result<Definition, String> {
    let keys = spec.as_object().ok_or("it has no spec")?;
    if keys.contains_key("name") {
        return Err("spec takes no name; that is metadata.name".to_owned());
    }
    // A list that is nested too deep to be read is null too, and must not pass for no targets.
    if let Some(key) = ["objects", "patches"].into_iter().find(|key| keys.get(*key).is_some_and(Value::is_null)) {
        return Err(format!("{key} has no value, or is nested too deep; write [] for none"));
    }
    let mut rule = spec.clone();
    rule["name"] = name.into();
    let source = Source { name: String::new(), text: yaml::write(&json!({"rules": [&rule]})) };
    // Nobody has seen that text, so its lines are left out.
    let without_line = |ConfigError(error)| error.split_once(": ").map_or("", |(_, cause)| cause).to_owned();
    let rules = source.parse().map_err(without_line)?.sections.rules;
    let mut definition = rules.define(SharedSettings::of(settings)).remove(0);
    definition.written = Some(Arc::new(written_of_object(&definition, &rule, file)));
    if definition.rollout.is_some()
        && definition.planners.is_ok()
        && let Some(cause) = why_not_storable(&definition, MAX_STORED_BYTES, settings)
    {
        definition.planners = Err(flaw_at_rollout(&definition, &cause));
    }
    Ok(definition)
}

impl Source {
    /// The default config, with Rule objects turned on.
    pub fn for_rule_objects() -> Self {
        Self { name: String::new(), text: "ruleObjects: {enabled: true}".to_owned() }
    }

    pub fn has_only_rule_objects(&self) -> bool {
        self.documents()
            .is_ok_and(|documents: Vec<Value>| !documents.is_empty() && documents.iter().all(is_rule_object))
    }
}

/// The Rule objects among a file's documents.
pub fn rule_objects_in(source: &Source) -> Result<Vec<Arc<Object>>, ConfigError> {
    let documents: Vec<Value> = source.documents()?;
    let parse = |document| Object::parse(Kind::rule(), document).map(Arc::new).map_err(|cause| source.error(cause));
    documents.into_iter().filter(is_rule_object).map(parse).collect()
}

fn is_rule_object(document: &Value) -> bool {
    document["apiVersion"] == Kind::rule().api_version() && document["kind"] == Kind::rule().name()
}
