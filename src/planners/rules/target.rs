//! From a rule's template to a target: its key, and a body that is safe to claim.

use base64::Engine as _;
use serde_json::{Map, Value};

use super::Failure;
use super::copy::Made;
use super::expression::Vocabulary;
use super::scope::Scope;
use super::template::Template;
use crate::config::Flaw;
use crate::object::{Key, Kind, json, marks, name};
use crate::planners::{Body, Grant};

const RBAC: &str = "rbac.authorization.k8s.io";
/// etcd takes no more.
const MAX_BYTES: usize = 1536 << 10;

pub struct Blueprint {
    pub kind: Kind,
    template: Template,
    /// As written, for what has to be known without a subject.
    written: Value,
}

impl Blueprint {
    pub fn compile(written: &Value, vocabulary: Vocabulary<'_>) -> Result<Self, Flaw> {
        let (api_version, kind) = (json::text(written, "/apiVersion"), json::text(written, "/kind"));
        if [api_version, kind].iter().any(|text| text.is_empty() || text.contains("${")) {
            return Err("an object needs apiVersion and kind, without expressions, so that permissions can be derived"
                .to_owned()
                .into());
        }
        let metadata = written["metadata"].as_object().filter(|metadata| metadata.contains_key("name"));
        let metadata = metadata.ok_or_else(|| format!("the {kind} needs metadata.name"))?;
        // Finalizers would block deletions, and owner references have objects collected behind our back.
        if let Some(key) =
            metadata.keys().find(|key| !["name", "namespace", "labels", "annotations"].contains(&key.as_str()))
        {
            let message =
                format!("metadata.{key} cannot be set; metadata takes name, namespace, labels and annotations");
            return Err(Flaw { line: 0, near: key.clone(), message });
        }
        Ok(Self {
            kind: Kind::checked(api_version, kind)?,
            template: Template::compile(written, vocabulary)?,
            written: written.clone(),
        })
    }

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

    pub fn render(&self, scope: &mut Scope<'_, '_>) -> Result<Made, Failure> {
        let mut object = self.template.render(scope)?.unwrap_or_default();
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
        let target = match self.written["metadata"]["namespace"] == "" {
            true => key(&self.kind, "", name)?,
            false => key_near(&self.kind, namespace.as_deref(), name, &scope.subject.key)?,
        };
        for field in ["apiVersion", "kind", "status"] {
            json::take(&mut object, field);
        }
        if self.kind.is_secret() {
            encode_string_data(&mut object)?;
        }
        let content = with_metadata(object, &metadata["labels"], &metadata["annotations"])
            .map_err(|cause| format!("{target}: {cause}"))?;
        let body = Body::new(&content);
        if body.size() > MAX_BYTES {
            return Err(format!("{target} is larger than an API server takes").into());
        }
        Ok(Made { target, body: Ok(body) })
    }
}

/// In the given namespace, or else the subject's.
pub fn key_near(kind: &Kind, namespace: Option<&str>, name: &str, subject: &Key) -> Result<Key, String> {
    match namespace.unwrap_or(subject.home()) {
        "" if !kind.is_cluster_scoped() => Err(format!("the {} {name:?} has no namespace to go in", kind.name())),
        namespace => key(kind, &name::shorten(namespace, name::LABEL_LIMIT), name),
    }
}

fn key(kind: &Kind, namespace: &str, name: &str) -> Result<Key, String> {
    let short = name::shorten(name, name::limit_for(kind));
    let is_valid = kind.group() == RBAC || name::is_dns_subdomain(&short);
    let key = Key::checked(kind, namespace, &short).ok().filter(|_| is_valid);
    key.ok_or_else(|| format!("no {} can be called {short:?} in the namespace {namespace:?}", kind.name()))
}

/// Adds labels and annotations. Our own are left out, since they may have been copied from a subject that is a target.
pub fn with_metadata(mut content: Value, labels: &Value, annotations: &Value) -> Result<Value, String> {
    for (field, map) in [("labels", labels), ("annotations", annotations)] {
        let members = if map.is_null() {
            &Map::new()
        } else {
            map.as_object().ok_or_else(|| format!("metadata.{field} is not a map"))?
        };
        for (key, value) in members.iter().filter(|(key, _)| !marks::is_ours(key)) {
            let text = value
                .as_str()
                .ok_or_else(|| format!("metadata.{field}[{key:?}] is not a string; quote it, or use string()"))?;
            content["metadata"][field][key] =
                if field == "labels" { name::shorten(text, name::LABEL_LIMIT) } else { text.to_owned() }.into();
        }
    }
    Ok(content)
}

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
