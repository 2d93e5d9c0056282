//! The exports that a subject lists, in its annotation or in an AddressSpace's endpoints.

use serde::Deserialize;
use serde_json::Value;

use crate::object::{Key, Kind, name};
use crate::planners::draft::target_key;
use crate::syntax::{json, yaml};

pub const ANNOTATION: &str = "chandler.dev/exports";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Export {
    pub kind: Exported,
    pub name: String,
    pub namespace: Option<String>,
    pub format: Option<Format>,
    /// Which of several endpoints: an AddressSpace's endpoint, a listener, or an Addressable's address.
    pub endpoint: Option<String>,
    /// The port that a Service Binding gives.
    pub port: Option<String>,
    /// A Service Binding's type.
    #[serde(rename = "type")]
    pub binding_type: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, strum::IntoStaticStr)]
pub enum Exported {
    ConfigMap,
    Secret,
    Service,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Env,
    ServiceBinding,
}

/// An export that has not been checked yet.
pub struct WrittenExport {
    value: Value,
    /// The endpoint of an AddressSpace that the export is listed under.
    endpoint: Option<String>,
}

/// Returns the exports that an AddressSpace lists under its endpoints.
pub fn listed_in_endpoints(address_space: &Value) -> Vec<Result<WrittenExport, String>> {
    let mut exports = Vec::new();
    for endpoint in json::items(address_space, "/spec/endpoints") {
        let name = json::text(endpoint, "/name");
        for value in json::items(endpoint, "/exports").iter().chain(json::items(endpoint, "/bindings")) {
            exports.push(Ok(WrittenExport { value: value.clone(), endpoint: Some(name.to_owned()) }));
        }
    }
    exports
}

/// Returns the exports in the object's annotation, or one error if the annotation cannot be read.
pub fn listed_in_annotation(object: &Value) -> Vec<Result<WrittenExport, String>> {
    let Some(text) = object["metadata"]["annotations"][ANNOTATION].as_str() else { return Vec::new() };
    match yaml::parse_plain(text) {
        Ok(Value::Null) => Vec::new(),
        Ok(Value::Array(values)) => {
            values.into_iter().map(|value| Ok(WrittenExport { value, endpoint: None })).collect()
        }
        Ok(_) => vec![Err(format!("{ANNOTATION} must be a list, like [{{kind: ConfigMap, name: orders}}]"))],
        Err((line, cause)) => vec![Err(format!("{ANNOTATION}, line {line}: {cause}"))],
    }
}

impl WrittenExport {
    /// Checks the export. An error calls it by its `number`, which counts from 1.
    pub fn parse(self, number: usize) -> Result<Export, String> {
        let export: Export = serde_json::from_value(self.value).map_err(|error| format!("Export {number}: {error}"))?;
        Ok(Export { endpoint: self.endpoint.or(export.endpoint), ..export })
    }
}

impl Export {
    /// Returns the key of the export's target, which by default is in the subject's namespace.
    pub fn target(&self, subject: &Key) -> Result<Key, String> {
        let namespace = match self.namespace.as_deref() {
            None | Some("") => subject.namespace(),
            Some(namespace) => namespace,
        };
        let target = target_key(&Kind::new("v1", self.kind.into()), namespace, &self.name)?;
        if namespace.is_empty() {
            Err(format!("The export {} needs a namespace", self.name))
        } else if self.kind == Exported::Service && !name::is_dns_label(target.name()) {
            Err(format!("no Service can be called {:?}", target.name()))
        } else if target == *subject {
            Err(format!("{subject} cannot be exported as itself"))
        } else {
            Ok(target)
        }
    }
}
