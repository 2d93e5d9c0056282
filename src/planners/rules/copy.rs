//! `copy`: a Secret or a ConfigMap that follows its source.

use serde_json::{Value, json};

use super::expression::Vocabulary;
use super::scope::Scope;
use super::target::Made;
use super::template::Template;
use super::{Failure, config, target};
use crate::object::Kind;
use crate::planners::Body;
use crate::planners::draft::with_metadata;
use crate::protocol::{Reason, Verdict};
use crate::settings::Flaw;
use crate::syntax::json;

pub struct Copier {
    pub kind: Kind,
    written: config::Copy,
    name: Template,
    to_namespace: Option<Template>,
    to_name: Option<Template>,
}

impl Copier {
    pub fn compile(written: &config::Copy, vocabulary: Vocabulary<'_>) -> Result<Self, Flaw> {
        let text =
            |text: &Option<String>| text.as_ref().map(|text| Template::compile_text(text, vocabulary)).transpose();
        Ok(Self {
            kind: Kind::new("v1", written.kind.into()),
            name: Template::compile_text(&written.name, vocabulary)?,
            to_namespace: text(&written.to.namespace)?,
            to_name: text(&written.to.name)?,
            written: written.clone(),
        })
    }

    /// None where the copy would be its own source.
    pub fn render(&self, scope: &mut Scope<'_, '_>) -> Result<Option<Made>, Failure> {
        let subject = scope.subject.key.clone();
        let name = self.name.render_text(scope)?;
        let source = target::key_near(
            &self.kind,
            self.written.namespace.as_ref().map(|label| label.0.as_str()),
            &name,
            &subject,
        )?;
        let mut text =
            |template: &Option<Template>| template.as_ref().map(|template| template.render_text(scope)).transpose();
        let (to_namespace, to_name) = (text(&self.to_namespace)?, text(&self.to_name)?);
        let target = target::key_near(&self.kind, to_namespace.as_deref(), &to_name.unwrap_or(name), &subject)?;
        if target == source {
            return Ok(None);
        }
        let Some(original) = scope.view().get(&source)? else {
            let message = format!("{source} does not exist. Its copies stay as they are, and no new ones are made.");
            return Ok(Some(Made { target, body: Err(Verdict::new(Reason::SourceMissing, message)) }));
        };

        // Argo CD, Flux and Helm know their objects by labels and annotations, and would take the copy for theirs.
        let mut value = original.value();
        let [labels, annotations] =
            [("labels", &self.written.labels), ("annotations", &self.written.annotations)].map(|(field, listed)| {
                let present =
                    listed.iter().filter_map(|key| Some((key.clone(), value["metadata"][field].get(key)?.clone())));
                Value::Object(present.collect())
            });
        let mut content =
            json!({"data": json::take(&mut value, "data"), "binaryData": json::take(&mut value, "binaryData")});
        json::drop_nulls(&mut content);
        let content = with_metadata(content, &labels, &annotations)?;
        let body = if self.kind.is_secret() { Body::copy_of(&content, original) } else { Body::new(&content) };
        Ok(Some(Made { target, body: Ok(body) }))
    }
}
