//! A subject reaches into another namespace only if that namespace agrees, or the config allows it.

use crate::object::{Key, Object};
use crate::protocol::{Reason, Verdict};
use crate::settings::Patterns;
use crate::tracking::{Unknown, View};

/// On a Namespace: the namespaces, separated by commas, whose subjects may have targets in it.
const ACCEPT_FROM: &str = "chandler.dev/accept-from";

/// The namespaces that the config lets a planner's subjects reach without their consent.
#[derive(Clone, Copy)]
pub struct Allowance<'a> {
    pub namespaces: &'a Patterns,
    /// What a refusal calls the list, when it advises adding a namespace to it.
    pub config_key: &'static str,
}

/// Says why the subject may not have the target. Returns None if it may.
pub fn refusal(
    subject: &Key,
    target: &Key,
    allowance: Option<Allowance<'_>>,
    view: &mut View<'_>,
) -> Result<Option<Verdict>, Unknown> {
    let from = subject.home();
    let to = target.home();
    let is_allowed = allowance.is_some_and(|allowance| allowance.namespaces.matches(to));
    if to.is_empty() || to == from || is_allowed {
        return Ok(None);
    }
    let namespace = view.get(&Key::of_namespace(to))?;
    if namespace.as_ref().is_some_and(|namespace| accepts_from(namespace, from)) {
        return Ok(None);
    }

    let mut remedies = Vec::new();
    if !from.is_empty() {
        remedies.push(format!("{from} to the annotation {ACCEPT_FROM} of the namespace {to}"));
    }
    if let Some(allowance) = allowance {
        remedies.push(format!("{to} to {}", allowance.config_key));
    }
    let state = if namespace.is_some() { "has not agreed" } else { "does not exist, and so has not agreed" };
    let what = if target.kind().is_namespace() { String::new() } else { format!(" to {target}") };
    let message = format!("The namespace {to} {state}{what}. Add {}.", remedies.join(", or "));
    Ok(Some(Verdict::new(Reason::NoConsent, message)))
}

/// Whether the namespace's annotation lists `from`. A subject outside any namespace cannot be listed.
fn accepts_from(namespace: &Object, from: &str) -> bool {
    let value = namespace.value();
    let listed = value["metadata"]["annotations"][ACCEPT_FROM].as_str().unwrap_or_default();
    !from.is_empty() && listed.split([',', ' ', '\n']).any(|name| name == from)
}
