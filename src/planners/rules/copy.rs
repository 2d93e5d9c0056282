//! `copy`: a Secret or a ConfigMap that is kept equal to its source.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde_json::{Map, Value, json};
use wildmatch::WildMatch;

use super::config::MapOrList;
use super::evaluator::Evaluator;
use super::expression::Declarations;
use super::options::Options;
use super::target::{RenderedTarget, check_data_key, key_with_default_namespace};
use super::template::Template;
use super::{RuleFailure, config};
use crate::object::{Detail, Filling, Key, Kind, KindSpec, Object, secret};
use crate::planners::Body;
use crate::planners::draft::with_metadata;
use crate::protocol::{Reason, Verdict};
use crate::settings::Flaw;
use crate::syntax::json;
use crate::tracking::{SearchScope, Unknown, View};

pub struct CopyTemplate {
    pub kind: Kind,
    pub options: Options,
    written: config::Copy,
    /// Copies of one source that have the same purpose have the same body.
    purpose: String,
    filling: Arc<Filling>,
    /// None if the sources are chosen by label or by type.
    name: Option<Template>,
    to_namespace: Option<Template>,
    to_name: Option<Template>,
}

/// A source that is wanted, and what the mirror has of it.
struct Source {
    key: Key,
    name: String,
    object: Option<Arc<Object>>,
}

impl CopyTemplate {
    pub fn compile(written: &config::Copy, declared: Declarations<'_>) -> Result<Self, Flaw> {
        let kind = Kind::new("v1", written.kind.into());
        let is_chosen = written.selector.is_some() || written.source_type.is_some();
        if written.name.is_some() == is_chosen {
            return Err("a copy needs either its source's name, or a selector or a sourceType".to_owned().into());
        } else if is_chosen && written.to.name.is_some() {
            return Err(Flaw::near("to:", "to.name is for one source; copies that are chosen keep their names"));
        } else if !kind.is_secret() && (written.r#type.is_some() || written.source_type.is_some()) {
            return Err(Flaw::near("ype:", "only a Secret has a type"));
        }
        let copied_keys = written.keys.as_ref().map(new_names_of).transpose()?;
        let filling = Filling { copied_keys, copied_type: written.r#type.clone(), ..Filling::default() };
        let text = |text: &Option<String>| text.as_ref().map(|text| Template::compile_text(text, declared)).transpose();
        Ok(Self {
            kind,
            options: Options::compile(&written.chandler, "a copy", &[], declared)?,
            purpose: format!("copy with {:?}, {:?} and {filling:?}", written.labels, written.annotations),
            filling: Arc::new(filling),
            name: text(&written.name)?,
            to_namespace: text(&written.to.namespace)?,
            to_name: text(&written.to.name)?,
            written: written.clone(),
        })
    }

    pub fn source_spec(&self) -> KindSpec {
        let secret_type = self.written.source_type.is_some();
        KindSpec::read(&self.kind.with_detail(Detail { secret_type, ..Detail::default() }))
    }

    /// Renders a copy of each source, except where the copy would be its own source.
    pub fn render(
        &self,
        rule: &str,
        evaluator: &mut Evaluator<'_, '_>,
    ) -> Result<Vec<RenderedTarget<'_>>, RuleFailure> {
        let options = &self.options;
        if !options.is_wanted(evaluator)? {
            return Ok(Vec::new());
        }
        let subject = evaluator.subject.key.clone();
        let sources = self.sources(rule, evaluator)?;
        let mut text =
            |template: &Option<Template>| template.as_ref().map(|template| template.render_text(evaluator)).transpose();
        let to_namespace = text(&self.to_namespace)?;
        let to_name = text(&self.to_name)?;
        let mut rendered = Vec::new();
        for source in sources {
            let name = to_name.as_ref().unwrap_or(&source.name);
            let target = key_with_default_namespace(&self.kind, to_namespace.as_deref(), name, &subject)?;
            if target == source.key {
                continue;
            }
            let body = match (options.why_waiting(&target, evaluator)?, &source.object) {
                (Some(why), _) => Err(why),
                (None, None) => Err(source_missing(format!("{} does not exist", source.key))),
                (None, Some(original)) => {
                    Result::clone(&evaluator.view().derive_from(original, &self.purpose, || self.body_of(original)))?
                }
            };
            rendered.push(RenderedTarget { target, options, body });
        }
        Ok(rendered)
    }

    fn sources(&self, rule: &str, evaluator: &mut Evaluator<'_, '_>) -> Result<Vec<Source>, RuleFailure> {
        let subject = &evaluator.subject.key;
        let namespace = self.written.namespace.as_ref().map(|label| label.0.as_str());
        if let Some(name) = &self.name {
            let name = name.render_text(evaluator)?;
            let key = key_with_default_namespace(&self.kind, namespace, &name, subject)?;
            return Ok(vec![Source { object: evaluator.view().get(&key)?, key, name }]);
        }
        let namespace = namespace.unwrap_or(subject.home());
        if namespace.is_empty() {
            return Err(format!("the copy needs the namespace of its sources, since {subject} is in none").into());
        }
        // Two copies of the rule's own could otherwise keep each other alive.
        let is_own_copy = |object: &Object| {
            object.marks().is_some_and(|marks| marks.claimants.iter().any(|claimant| claimant.planner == rule))
        };
        let chosen = self.choose(namespace, evaluator.view())?.into_iter().filter(|object| !is_own_copy(object));
        Ok(chosen
            .map(|object| Source { key: object.key.clone(), name: object.key.name().to_owned(), object: Some(object) })
            .collect())
    }

    fn choose(&self, namespace: &str, view: &mut View<'_>) -> Result<Vec<Arc<Object>>, Unknown> {
        let of_type = |mut objects: Vec<Arc<Object>>| {
            if let Some(wanted) = &self.written.source_type {
                objects.retain(|secret| secret.value()["type"].as_str().unwrap_or("Opaque") == wanted);
            }
            objects
        };
        let chosen = match &self.written.selector {
            Some(selector) => of_type(view.select(&self.kind, Some(namespace), selector)),
            None => {
                let scope = SearchScope { kind: self.kind.clone(), namespace: Some(namespace.into()) };
                let purpose = format!("of type {:?}", self.written.source_type);
                Vec::clone(&view.derive_from_all(scope, &purpose, |_, all| of_type(all)))
            }
        };
        if view.is_listed(&self.kind) { Ok(chosen) } else { Err(Unknown(self.kind.clone())) }
    }

    /// The inner error is why the copy is held.
    fn body_of(&self, original: &Arc<Object>) -> Result<Result<Arc<Body>, Verdict>, String> {
        // Argo CD, Flux and Helm know their objects by labels and annotations, and would take the copy for theirs.
        let mut value = original.value();
        let labels = pick(&value["metadata"]["labels"], &self.written.labels);
        let annotations = pick(&value["metadata"]["annotations"], &self.written.annotations);
        if self.kind.is_secret() {
            let content = with_metadata(json!({}), &labels, &annotations)?;
            return Ok(Ok(Body::copy_of(&content, original.clone(), &self.filling)));
        }
        let mut content =
            json!({"data": json::take(&mut value, "data"), "binaryData": json::take(&mut value, "binaryData")});
        if let Some(names) = &self.filling.copied_keys {
            let all = std::mem::replace(&mut content, json!({}));
            for (key, name) in names {
                let Some(field) = ["data", "binaryData"].into_iter().find(|field| all[field].get(key).is_some()) else {
                    return Ok(Err(source_missing(format!("{} has no key {key:?}", original.key))));
                };
                content[field][name] = all[field][key].clone();
            }
        }
        json::drop_nulls(&mut content);
        Ok(Ok(Body::new(&with_metadata(content, &labels, &annotations)?)))
    }
}

fn source_missing(cause: String) -> Verdict {
    Verdict::new(Reason::SourceMissing, format!("{cause}. Its copies stay as they are, and no new ones are made."))
}

/// Each key with its name in the copy.
fn new_names_of(keys: &MapOrList<BTreeMap<String, String>, Vec<String>>) -> Result<BTreeMap<String, String>, Flaw> {
    let names: BTreeMap<String, String> = match keys {
        MapOrList::Map(names) => names.clone(),
        MapOrList::List(keys) => keys.iter().map(|key| (key.clone(), key.clone())).collect(),
    };
    for key in names.keys().chain(names.values()) {
        check_data_key(key)?;
    }
    if names.is_empty() || BTreeSet::from_iter(names.values()).len() < names.len() {
        return Err(Flaw::near("keys:", "`keys` must name at least one key, and give no two the same name"));
    }
    Ok(names)
}

/// Returns the members of a map whose keys match one of the patterns. An annotation that repeats the whole source, as
/// kubectl's does, is taken only by its exact name.
fn pick(map: &Value, patterns: &[String]) -> Value {
    let is_picked = |key: &str| {
        patterns
            .iter()
            .any(|pattern| pattern == key || (!secret::repeats_data(key) && WildMatch::new(pattern).matches(key)))
    };
    let picked = map.as_object().into_iter().flatten().filter(|(key, _)| is_picked(key));
    picked.map(|(key, value)| (key.clone(), value.clone())).collect::<Map<_, _>>().into()
}
