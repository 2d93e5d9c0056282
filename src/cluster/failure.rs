//! Names what went wrong with a request, so that the engine need not read messages.

use std::error::Error;
use std::time::Duration;

use http::response::Parts;
use serde_json::Value;

use super::Exchange;
use crate::protocol::{Class, Failure, Permission};
use crate::syntax::json;

/// Messages go into results, logs and Kubernetes Events.
const MAX_MESSAGE: usize = 700;
pub const UNFIT_BODY: &[&str] = &["failed to create typed patch object", "unable to convert unstructured object"];
const QUOTA: &[&str] = &["exceeded quota: ", "failed quota: ", "status unknown for quota: "];
/// How validation says that a field cannot change.
const IMMUTABLE: &[&str] = &["immutable", "cannot change", "may not change"];
/// How it says so of a StatefulSet, a StorageClass and a PriorityClass. Others depend on those, so none is recreated.
const FIXED: &[&str] = &["forbidden: updates to ", "may not be changed"];

pub fn unreadable() -> Failure {
    Failure::new(Class::Unavailable, "the API server's answer is not what was asked for")
}

pub fn of_transport(error: &kube::Error) -> Failure {
    let chain: Vec<String> =
        std::iter::successors(Some(error as &dyn Error), |error| (*error).source()).map(|e| e.to_string()).collect();
    let class =
        if chain.iter().any(|link| link.contains("(Connect)")) { Class::Unreachable } else { Class::Unavailable };
    Failure::new(class, format!("no answer from the API server: {}", chain.last().map_or("", String::as_str)))
}

/// None if the API server says that the object asked for does not exist. Any other 404 is not taken for that.
pub fn of_status(exchange: &Exchange<'_>, head: &Parts, body: &[u8]) -> Option<Failure> {
    let status = json::parse(body).unwrap_or_default();
    let said = json::text(&status, "/message");
    let causes = json::items(&status, "/details/causes");
    let about_kind = json::text(&status, "/details/kind");
    let about_name = json::text(&status, "/details/name");
    let resource = exchange.resource.map(|resource| resource.name.as_str());
    let is_apply = exchange.url.contains("&force=");
    let mut message = match exchange.resource {
        // A message about a Secret's content may quote it.
        Some(resource) if resource.kind.is_secret() && exchange.body.is_some() => {
            let fields: Vec<&str> = causes.iter().map(|cause| json::text(cause, "/field")).collect();
            format!("the API server answered {} {}", head.status, fields.join(" "))
        }
        _ if said.is_empty() => format!("the API server answered {}", head.status),
        _ => said[..said.floor_char_boundary(MAX_MESSAGE)].to_owned(),
    };
    // Recreating an object, or removing others' fields from it, must not be a way round an admission policy.
    let is_own_validation =
        head.status == 422 && !said.contains("denied request") && !said.contains("denied the request");
    // The API server puts these words before whatever a webhook says.
    let is_from_webhook = said.contains("admission webhook \"");
    let class = match head.status.as_u16() {
        404 if !is_apply && Some(about_kind) == resource && about_name == exchange.name && !about_name.is_empty() => {
            return None;
        }
        404 if about_kind == "namespaces" && !about_name.is_empty() => Class::NamespaceGone,
        404 if about_name.is_empty() => Class::KindMissing,
        403 if causes.iter().any(|cause| cause["reason"] == "NamespaceTerminating") => Class::NamespaceGone,
        403 if let Some(permission) = missing_permission(exchange, said) => {
            message = advice(exchange, said, &permission);
            Class::Forbidden(permission)
        }
        // Only a patch is applied without force.
        409 if causes.iter().any(|cause| cause["reason"] == "FieldManagerConflict") => Class::Rejected,
        409 | 410 => Class::Conflict,
        429 if is_from_webhook => Class::Rejected,
        429 => Class::Throttled(retry_after(head)),
        // Knative's webhook.
        400 if said.to_lowercase().contains("immutable") => Class::Immutable { recreatable: false },
        422 if is_own_validation && let Some(class) = immutable_class(causes) => class,
        // An apply that does not fit the schema, or has a quantity that cannot be parsed, is answered 500.
        500 if UNFIT_BODY.iter().any(|words| said.contains(words)) => Class::Rejected,
        401 | 408 | 500.. => Class::Unavailable,
        _ => Class::Rejected,
    };
    let mut failure = Failure::new(class, message.trim_end());
    if is_own_validation {
        failure.invalid_fields = causes.iter().map(|cause| json::text(cause, "/field").to_owned()).collect();
    }
    if head.status == 429 && is_from_webhook {
        failure.retry_after = Some(retry_after(head));
    }
    failure.is_quota = head.status == 403 && QUOTA.iter().any(|words| said.contains(words));
    Some(failure)
}

fn retry_after(head: &Parts) -> Duration {
    let seconds = head.headers.get(http::header::RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_secs(seconds.unwrap_or(1).clamp(1, 300))
}

/// Names the missing permission, and how to grant it.
fn advice(exchange: &Exchange<'_>, said: &str, Permission { verb, resource }: &Permission) -> String {
    let quoted = |before: &str| said.split_once(before).and_then(|(_, rest)| rest.split('"').next());
    let general = "`chandler manifests rbac -c CONFIG` prints the rules that the config needs";
    let Some(namespace) = quoted(" in the namespace \"") else {
        return format!("the permission to {verb} {resource} is missing; {general}.");
    };
    let lacking = format!("the permission to {verb} {resource} in the namespace {namespace:?} is missing");
    // The commands are meant to be pasted into a shell.
    let is_plain =
        |text: &&str| !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || ":@._-".contains(c));
    let (Some(user), Some(name)) = (quoted("User \"").filter(is_plain), Some(exchange.name).filter(is_plain)) else {
        return format!("{lacking}; {general}.");
    };
    format!(
        "{lacking}. To grant it for this object alone: \
         kubectl create role chandler-{name} -n {namespace} --verb get,create,patch,delete --resource {resource} --resource-name {name} && \
         kubectl create rolebinding chandler-{name} -n {namespace} --role chandler-{name} --user {user}"
    )
}

/// Quota and admission answer 403 too, and are no matter of permission.
fn missing_permission(exchange: &Exchange<'_>, said: &str) -> Option<Permission> {
    if said.contains("attempting to grant RBAC permissions") {
        let is_binding = exchange.resource?.name.ends_with("bindings");
        let kind = match exchange.body {
            Some((_, body)) if is_binding => json::text(body, "/roleRef/kind"),
            _ => exchange.resource?.kind.name(),
        };
        let resource = format!("{}s.rbac.authorization.k8s.io", kind.to_lowercase());
        return Some(Permission { verb: if is_binding { "bind" } else { "escalate" }.to_owned(), resource });
    }
    // An apply that creates is checked for `create` too, and only the message says which verb failed.
    let denied = ["get", "list", "watch", "create", "patch", "delete"]
        .into_iter()
        .find(|verb| said.contains(&format!(" cannot {verb} resource ")));
    if let Some(resource) = exchange.resource.filter(|resource| said.contains(&format!("\"{}/status\"", resource.name)))
    {
        return Some(Permission {
            verb: denied?.to_owned(),
            resource: format!("{}/status", resource.qualified_name()),
        });
    }
    let verb = match denied {
        Some(verb) => verb,
        None if said.ends_with("is forbidden: ") || said.ends_with("is forbidden") => "create",
        None => return None,
    };
    Some(Permission { verb: verb.to_owned(), resource: exchange.resource?.qualified_name() })
}

/// Every cause has to be about immutability: a typo beside it must never lead to a deletion.
fn immutable_class(causes: &[Value]) -> Option<Class> {
    let says = |cause: &Value, wordings: &[&str]| {
        let message = json::text(cause, "/message").to_lowercase();
        !json::text(cause, "/field").is_empty() && wordings.iter().any(|words| message.contains(words))
    };
    if causes.is_empty() || !causes.iter().all(|cause| says(cause, IMMUTABLE) || says(cause, FIXED)) {
        return None;
    }
    Some(Class::Immutable { recreatable: causes.iter().all(|cause| says(cause, IMMUTABLE)) })
}
