//! `copy`: a Secret or a ConfigMap that is kept equal to its source.

use std::sync::Arc;

use serde_json::{Value, json};

use super::evaluator::Evaluator;
use super::expression::Declarations;
use super::target::{RenderedTarget, key_with_default_namespace};
use super::template::Template;
use super::{RuleFailure, config};
use crate::object::{Kind, Object};
use crate::planners::Body;
use crate::planners::draft::with_metadata;
use crate::protocol::{Reason, Verdict};
use crate::settings::Flaw;
use crate::syntax::json;

pub struct CopyTemplate {
    pub kind: Kind,
    written: config::Copy,
    /// Copies of one source that have the same purpose have the same body.
    purpose: String,
    name: Template,
    to_namespace: Option<Template>,
    to_name: Option<Template>,
}

impl CopyTemplate {
    pub fn compile(written: &config::Copy, declared: Declarations<'_>) -> Result<Self, Flaw> {
        let text = |text: &Option<String>| text.as_ref().map(|text| Template::compile_text(text, declared)).transpose();
        Ok(Self {
            kind: Kind::new("v1", written.kind.into()),
            purpose: format!("copy with {:?} and {:?}", written.labels, written.annotations),
            name: Template::compile_text(&written.name, declared)?,
            to_namespace: text(&written.to.namespace)?,
            to_name: text(&written.to.name)?,
            written: written.clone(),
        })
    }

    /// Renders the copy for one subject. Returns None where the copy would be its own source.
    pub fn render(&self, evaluator: &mut Evaluator<'_, '_>) -> Result<Option<RenderedTarget>, RuleFailure> {
        let subject = evaluator.subject.key.clone();
        let name = self.name.render_text(evaluator)?;
        let source_namespace = self.written.namespace.as_ref().map(|label| label.0.as_str());
        let source = key_with_default_namespace(&self.kind, source_namespace, &name, &subject)?;
        let mut text =
            |template: &Option<Template>| template.as_ref().map(|template| template.render_text(evaluator)).transpose();
        let to_namespace = text(&self.to_namespace)?;
        let to_name = text(&self.to_name)?.unwrap_or(name);
        let target = key_with_default_namespace(&self.kind, to_namespace.as_deref(), &to_name, &subject)?;
        if target == source {
            return Ok(None);
        }
        let Some(original) = evaluator.view().get(&source)? else {
            let message = format!("{source} does not exist. Its copies stay as they are, and no new ones are made.");
            return Ok(Some(RenderedTarget {
                target,
                mode: None,
                body: Err(Verdict::new(Reason::SourceMissing, message)),
            }));
        };

        let body = evaluator.view().derive_from(&original, &self.purpose, || self.body_of(&original));
        Ok(Some(RenderedTarget { target, mode: None, body: Ok(Result::clone(&body)?) }))
    }

    fn body_of(&self, original: &Arc<Object>) -> Result<Arc<Body>, String> {
        // Argo CD, Flux and Helm know their objects by labels and annotations, and would take the copy for theirs.
        let mut value = original.value();
        let labels = pick(&value["metadata"]["labels"], &self.written.labels);
        let annotations = pick(&value["metadata"]["annotations"], &self.written.annotations);
        let mut content =
            json!({"data": json::take(&mut value, "data"), "binaryData": json::take(&mut value, "binaryData")});
        json::drop_nulls(&mut content);
        let content = with_metadata(content, &labels, &annotations)?;
        Ok(if self.kind.is_secret() { Body::copy_of(&content, original.clone()) } else { Body::new(&content) })
    }
}

/// Returns the members of a map that have one of the keys.
fn pick(map: &Value, keys: &[String]) -> Value {
    let present = keys.iter().filter_map(|key| Some((key.clone(), map.get(key)?.clone())));
    Value::Object(present.collect())
}
