//! What a rule's objects and patches have in common: a template like a manifest, and the target that it renders to.

use std::sync::Arc;

use serde_json::Value;

use super::evaluator::Evaluator;
use super::expression::{Declarations, ESCAPE_ADVICE};
use super::options::{OPTION_NAMES, OPTIONS, Options};
use super::template::Template;
use super::{RuleFailure, config};
use crate::object::{Key, Kind, name};
use crate::planners::Body;
use crate::planners::draft::{target_key, with_metadata};
use crate::protocol::Verdict;
use crate::settings::{Flaw, suggest};
use crate::syntax::json;

/// The size of the largest object that etcd takes.
const MAX_BYTES: usize = 1536 << 10;

/// One target of a rule, before it is known whether it may go where it says.
pub struct RenderedTarget<'a> {
    pub target: Key,
    pub options: &'a Options,
    /// The target's body, or why the target is held.
    pub body: Result<Arc<Body>, Verdict>,
}

/// Its identity is apart from its content, so that a target can wait without its content being rendered.
pub struct Manifest {
    pub kind: Kind,
    name: Template,
    namespace: Template,
    content: Template,
    /// As it is written, less its options, for what has to be known without a subject.
    pub written: Value,
    /// The line on which it starts.
    pub line: usize,
}

/// A manifest's name, and its namespace, which is empty if it has none.
pub struct Identity {
    pub namespace: String,
    pub name: String,
}

impl Manifest {
    pub fn compile(written: &Value, declared: Declarations<'_>) -> Result<(Self, config::Options), Flaw> {
        let api_version = json::text(written, "/apiVersion");
        let kind = json::text(written, "/kind");
        if [api_version, kind].iter().any(|text| text.is_empty() || text.contains("${")) {
            let message =
                "an object needs apiVersion and kind, without expressions, so that permissions can be derived";
            return Err(message.to_owned().into());
        }
        let metadata = written["metadata"].as_object().filter(|metadata| metadata.contains_key("name"));
        let metadata = metadata.ok_or_else(|| format!("the {kind} needs metadata.name"))?;
        // Finalizers would block deletions, and owner references have objects collected behind our back.
        let allowed = ["name", "namespace", "labels", "annotations"];
        if let Some(key) = metadata.keys().find(|key| !allowed.contains(&key.as_str())) {
            let message =
                format!("metadata.{key} cannot be set; metadata takes name, namespace, labels and annotations");
            return Err(Flaw::near(key, message));
        }
        let mut options = written[OPTIONS].as_object().into_iter().flatten().map(|(key, _)| key.as_str());
        if let Some(key) = options.find(|key| !OPTION_NAMES.contains(key)) {
            return Err(Flaw::near(key, format!("{OPTIONS}: unknown key {key:?}; {}", suggest(key, &OPTION_NAMES))));
        }
        let mut written = written.clone();
        let options: Option<config::Options> = serde_json::from_value(json::take(&mut written, OPTIONS))
            .map_err(|error| Flaw::near(format!("{OPTIONS}:"), format!("{OPTIONS}: {error}")))?;
        let mut content = written.clone();
        let kind = Kind::checked(api_version, kind)?;
        if kind.is_secret() {
            check_secret_values(&content, declared)?;
        }
        let manifest = Self {
            kind,
            name: Template::compile(&json::take(&mut content["metadata"], "name"), declared)?,
            namespace: Template::compile(&json::take(&mut content["metadata"], "namespace"), declared)?,
            content: Template::compile(&content, declared)?,
            written,
            line: declared.line,
        };
        Ok((manifest, options.unwrap_or_default()))
    }

    /// Warns of an option that is beside `kind`. It is no error, since a custom kind may have such a field.
    pub fn misplaced_option(&self) -> Option<Flaw> {
        let name = OPTION_NAMES.iter().find(|name| self.written.get(name).is_some())?;
        let kind = self.kind.name();
        let message = format!("`{name}` is sent as a field of the {kind}; as an option, it goes under `{OPTIONS}:`");
        Some(Flaw { line: self.line, ..Flaw::near(format!("{name}:"), message) })
    }

    fn render(&self, template: &Template, evaluator: &mut Evaluator<'_, '_>) -> Result<Value, RuleFailure> {
        let outer_place = evaluator.secret_place;
        if self.kind.is_secret() {
            evaluator.secret_place = Some("in a Secret");
        }
        let rendered = template.render(evaluator);
        evaluator.secret_place = outer_place;
        Ok(rendered?.unwrap_or_default())
    }

    pub fn render_identity(&self, evaluator: &mut Evaluator<'_, '_>) -> Result<Identity, RuleFailure> {
        let not_text = |field: &str| format!("the {}'s {field} is not a string", self.kind.name()).into();
        let Value::String(name) = self.render(&self.name, evaluator)? else { return Err(not_text("name")) };
        let given = match self.render(&self.namespace, evaluator)? {
            Value::Null => None,
            Value::String(namespace) => Some(namespace),
            _ => return Err(not_text("namespace")),
        };
        // Only the rule's author can say that a kind has no namespace. An expression that comes out empty cannot.
        let namespace = if self.written["metadata"]["namespace"] == "" {
            String::new()
        } else {
            namespace_for(&self.kind, given.as_deref(), &name, &evaluator.subject.key)?
        };
        Ok(Identity { namespace, name })
    }

    /// The object without its identity and its status.
    pub fn render_content(&self, target: &Key, evaluator: &mut Evaluator<'_, '_>) -> Result<Value, RuleFailure> {
        let mut object = self.render(&self.content, evaluator)?;
        json::drop_nulls(&mut object);
        let metadata = json::take(&mut object, "metadata");
        for field in ["apiVersion", "kind", "status"] {
            json::take(&mut object, field);
        }
        let content = with_metadata(object, &metadata["labels"], &metadata["annotations"]);
        Ok(content.map_err(|cause| format!("{target}: {cause}"))?)
    }
}

pub fn within_size_limit(target: &Key, body: Arc<Body>) -> Result<Arc<Body>, String> {
    if body.size() > MAX_BYTES { Err(format!("{target} is larger than an API server takes")) } else { Ok(body) }
}

/// The given namespace, or else the subject's.
fn namespace_for(kind: &Kind, given: Option<&str>, name: &str, subject: &Key) -> Result<String, String> {
    match given.unwrap_or(subject.home()) {
        "" if !kind.is_cluster_scoped() => Err(format!("the {} {name:?} has no namespace to go in", kind.name())),
        namespace => Ok(name::shorten(namespace, name::LABEL_LIMIT)),
    }
}

/// Makes a key in the given namespace, or else in the subject's.
pub fn key_with_default_namespace(
    kind: &Kind,
    namespace: Option<&str>,
    name: &str,
    subject: &Key,
) -> Result<Key, String> {
    target_key(kind, &namespace_for(kind, namespace, name, subject)?, name)
}

/// Whether a Secret or a ConfigMap can have this key in its data.
pub fn check_data_key(key: &str) -> Result<(), Flaw> {
    if !key.is_empty() && key.len() <= 253 && key.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)) {
        return Ok(());
    }
    Err(Flaw::near(key, format!("{key:?} cannot be a key; use letters, digits, dashes, underscores and dots")))
}

/// A password may have `${` in it by chance, and then the cause of the flaw would quote it.
fn check_secret_values(secret: &Value, declared: Declarations<'_>) -> Result<(), Flaw> {
    for field in ["data", "stringData"] {
        if let Err(flaw) = Template::compile(&secret[field], declared) {
            let message = format!(
                "an expression in the Secret's {field} cannot be used, and the cause could quote its data. \
                 Try it in a ConfigMap, or {ESCAPE_ADVICE}"
            );
            return Err(Flaw { message, ..flaw });
        }
    }
    Ok(())
}
