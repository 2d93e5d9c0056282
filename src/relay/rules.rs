//! The Rule objects that the relay's own feed has brought, so that it also watches the kinds that those need.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use crate::cluster::Page;
use crate::engine::Setup;
use crate::object::{Key, Kind, Object};
use crate::policy::RuleObjects;

pub enum RuleChange {
    Listed(Vec<Arc<Object>>),
    Seen(Arc<Object>),
    Deleted(Key),
}

impl RuleChange {
    /// None for a watch event about anything else.
    pub fn of_watched(kind: &Kind, ty: &str, object: &Value) -> Option<Self> {
        if kind != Kind::rule() {
            return None;
        }
        let rule = Object::parse(kind, object.clone()).ok()?;
        match ty {
            "ADDED" | "MODIFIED" => Some(Self::Seen(Arc::new(rule))),
            "DELETED" => Some(Self::Deleted(rule.key)),
            _ => None,
        }
    }
}

/// Adds a page to what a listing has brought, if that is one of Rules.
pub fn add_page(listed: &mut Option<Vec<Arc<Object>>>, page: &Page<'_>) {
    if page.kind() != Kind::rule() {
        return;
    }
    let rules = if page.first { listed.insert(Vec::new()) } else { listed.get_or_insert_default() };
    rules.extend(page.values().filter_map(|value| Object::parse(Kind::rule(), value).ok()).map(Arc::new));
}

#[derive(Default)]
pub struct Rules {
    known: BTreeMap<Key, Arc<Object>>,
    compiled: RuleObjects,
}

impl Rules {
    /// The setup to run by with a new config file.
    pub fn setup_with_file(&mut self, file: &Arc<Setup>) -> Arc<Setup> {
        if file.kinds.get(Kind::rule()).is_none() {
            self.known.clear();
        }
        self.compile(file);
        file.with_rule_objects(&self.compiled, None)
    }

    /// The setup to run by, if the change makes it another.
    pub fn setup_after(&mut self, change: RuleChange, setup: &Arc<Setup>) -> Option<Arc<Setup>> {
        match change {
            RuleChange::Listed(all) => self.known = all.into_iter().map(|rule| (rule.key.clone(), rule)).collect(),
            RuleChange::Seen(rule) => _ = self.known.insert(rule.key.clone(), rule),
            RuleChange::Deleted(key) => _ = self.known.remove(&key),
        }
        let file = setup.file_alone();
        self.compile(&file).then(|| file.with_rule_objects(&self.compiled, None))
    }

    /// Returns whether the Rules in use have changed.
    fn compile(&mut self, file: &Setup) -> bool {
        let in_use = if file.settings.rule_objects.enabled { &self.known } else { &BTreeMap::new() };
        self.compiled.update(in_use.values(), &file.settings, &file.registry)
    }
}
