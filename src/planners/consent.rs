//! A subject reaches into another namespace only if that namespace agrees, or the config allows it.

use super::{Reason, Verdict};
use crate::object::Key;
use crate::tracking::{Unknown, View};

/// On a Namespace: the namespaces, separated by commas, whose subjects may have targets in it.
const ACCEPT_FROM: &str = "chandler.dev/accept-from";

/// Why the subject may not have the target, unless the config allows it.
pub fn refusal(subject: &Key, target: &Key, view: &mut View<'_>) -> Result<Option<Verdict>, Unknown> {
    let (from, to) = (subject.home(), target.home());
    if to.is_empty() || to == from {
        return Ok(None);
    }
    let namespace = view.get(&Key::of_namespace(to))?.map(|namespace| namespace.value());
    let listed = namespace.as_ref().and_then(|namespace| namespace["metadata"]["annotations"][ACCEPT_FROM].as_str());
    if !from.is_empty() && listed.is_some_and(|listed| listed.split([',', ' ', '\n']).any(|name| name == from)) {
        return Ok(None);
    }
    let advice = match namespace {
        Some(_) if !from.is_empty() => {
            format!("Add {from} to the annotation {ACCEPT_FROM} of the namespace {to}, or {to} to")
        }
        _ => format!("Add {to} to"),
    };
    Ok(Some(Verdict::new(
        Reason::NoConsent,
        format!("{target} is in another namespace, which has not agreed. {advice} the rule's targetNamespaces."),
    )))
}
