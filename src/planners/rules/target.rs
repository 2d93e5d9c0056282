//! From a rule's template to a target: its key, and a body that is safe to claim.

use std::sync::Arc;

use base64::Engine as _;
use serde_json::Value;

use super::RuleFailure;
use super::config::ObjectOptions;
use super::evaluator::Evaluator;
use super::expression::Declarations;
use super::template::Template;
use crate::object::{Key, Kind, Mode, name};
use crate::planners::draft::{RBAC, target_key, with_metadata};
use crate::planners::{Body, Grant};
use crate::protocol::Verdict;
use crate::settings::Flaw;
use crate::syntax::json;

/// The key of an object under which it has options for us.
const OPTIONS: &str = "chandler";
/// The size of the largest object that etcd takes.
const MAX_BYTES: usize = 1536 << 10;

/// One target of a rule, before it is known whether it may go where it says.
pub struct RenderedTarget {
    pub target: Key,
    /// None if the rule's holds.
    pub mode: Option<Mode>,
    /// The target's body, or why the target is held.
    pub body: Result<Arc<Body>, Verdict>,
}

/// One of a rule's `objects`, compiled.
pub struct ObjectTemplate {
    pub kind: Kind,
    mode: Option<Mode>,
    template: Template,
    /// The object as it is written, for what has to be known without a subject.
    written: Value,
}

impl ObjectTemplate {
    pub fn compile(written: &Value, declared: Declarations<'_>) -> Result<Self, Flaw> {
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
        let mut object = written.clone();
        let options: Option<ObjectOptions> = serde_json::from_value(json::take(&mut object, OPTIONS))
            .map_err(|error| Flaw::near(format!("{OPTIONS}:"), format!("{OPTIONS}: {error}")))?;
        Ok(Self {
            kind: Kind::checked(api_version, kind)?,
            mode: options.unwrap_or_default().mode,
            template: Template::compile(&object, declared)?,
            written: object,
        })
    }

    /// Returns the permission that writing this object needs, if it is a role or a binding.
    /// Kubernetes lets nobody hand out permissions that they neither have nor may bind or escalate to.
    pub fn grant(&self) -> Option<Grant> {
        let literal = |pointer: &str| {
            Some(json::text(&self.written, pointer)).filter(|text| !text.is_empty() && !text.contains("${"))
        };
        let (verb, kind, name) = match (self.kind.group(), self.kind.name()) {
            (RBAC, "RoleBinding" | "ClusterRoleBinding") => {
                ("bind", literal("/roleRef/kind").unwrap_or("ClusterRole"), literal("/roleRef/name"))
            }
            (RBAC, kind) => ("escalate", kind, literal("/metadata/name")),
            _ => return None,
        };
        Some(Grant { verb, resource: format!("{}s", kind.to_lowercase()), name: name.map(str::to_owned) })
    }

    pub fn render(&self, evaluator: &mut Evaluator<'_, '_>) -> Result<RenderedTarget, RuleFailure> {
        let mut object = match self.template.render(evaluator) {
            Ok(object) => object.unwrap_or_default(),
            Err(failure) if self.kind.is_secret() => return Err(redact(failure)),
            Err(failure) => return Err(failure),
        };
        json::drop_nulls(&mut object);
        let mut metadata = json::take(&mut object, "metadata");
        let name = json::take(&mut metadata, "name");
        let name = name.as_str().ok_or_else(|| format!("the {}'s name is not a string", self.kind.name()))?;
        let namespace = match json::take(&mut metadata, "namespace") {
            Value::Null => None,
            Value::String(namespace) => Some(namespace),
            _ => return Err(format!("the {}'s namespace is not a string", self.kind.name()).into()),
        };
        // Only the rule's author can say that a kind has no namespace. An expression that comes out empty cannot.
        let target = if self.written["metadata"]["namespace"] == "" {
            target_key(&self.kind, "", name)?
        } else {
            key_with_default_namespace(&self.kind, namespace.as_deref(), name, &evaluator.subject.key)?
        };
        for field in ["apiVersion", "kind", "status"] {
            json::take(&mut object, field);
        }
        if self.kind.is_secret() {
            encode_string_data(&mut object)?;
        }
        let content = with_metadata(object, &metadata["labels"], &metadata["annotations"])
            .map_err(|cause| format!("{target}: {cause}"))?;
        let body = if self.kind.is_secret() { Body::of_secret(&content) } else { Body::new(&content) };
        if body.size() > MAX_BYTES {
            return Err(format!("{target} is larger than an API server takes").into());
        }
        Ok(RenderedTarget { target, mode: self.mode, body: Ok(body) })
    }
}

/// Removes the details of a failure. An expression in a Secret may hold a password,
/// and so may the values that its error quotes.
fn redact(failure: RuleFailure) -> RuleFailure {
    let RuleFailure::Error(flaw) = failure else { return failure };
    let details = match flaw.message.rsplit_once("failed: No such key: ") {
        Some((_, key)) => format!("No such key: {key}"),
        None => "the details could quote its data".to_owned(),
    };
    RuleFailure::Error(Flaw { message: format!("An expression in a Secret failed: {details}"), ..flaw })
}

/// Makes a key in the given namespace, or else in the subject's.
pub fn key_with_default_namespace(
    kind: &Kind,
    namespace: Option<&str>,
    name: &str,
    subject: &Key,
) -> Result<Key, String> {
    match namespace.unwrap_or(subject.home()) {
        "" if !kind.is_cluster_scoped() => Err(format!("the {} {name:?} has no namespace to go in", kind.name())),
        namespace => target_key(kind, &name::shorten(namespace, name::LABEL_LIMIT), name),
    }
}

/// Moves `stringData` into `data`, so that a key can be removed again.
/// A key that is dropped from `stringData` stays in the Secret, and one that is dropped from `data` goes.
fn encode_string_data(secret: &mut Value) -> Result<(), String> {
    let plain = json::take(secret, "stringData");
    if [&plain, &secret["data"]].iter().any(|map| !map.is_null() && !map.is_object()) {
        return Err("a Secret's data and stringData must be maps".to_owned());
    }
    for (key, value) in plain.as_object().into_iter().flatten() {
        let text = value.as_str().ok_or_else(|| format!("stringData[{key:?}] is not a string"))?;
        secret["data"][key] = base64::prelude::BASE64_STANDARD.encode(text).into();
    }
    Ok(())
}
