//! A subject reaches into another namespace only if that namespace agrees, or the config allows it.

use crate::object::Key;
use crate::protocol::{Reason, Verdict};
use crate::settings::Patterns;
use crate::tracking::{Unknown, View};

/// On a Namespace: the namespaces, separated by commas, whose subjects may have targets in it.
const ACCEPT_FROM: &str = "chandler.dev/accept-from";

/// Why the subject may not have the target. `allowed` is what the config allows, with that key's name, if any.
pub fn refusal(
    subject: &Key,
    target: &Key,
    (allowed, key): (&Patterns, &str),
    view: &mut View<'_>,
) -> Result<Option<Verdict>, Unknown> {
    let (from, to) = (subject.home(), target.home());
    if to.is_empty() || to == from || allowed.matches(to) {
        return Ok(None);
    }
    let namespace = view.get(&Key::of_namespace(to))?.map(|namespace| namespace.value());
    let listed = namespace.as_ref().and_then(|namespace| namespace["metadata"]["annotations"][ACCEPT_FROM].as_str());
    if !from.is_empty() && listed.is_some_and(|listed| listed.split([',', ' ', '\n']).any(|name| name == from)) {
        return Ok(None);
    }
    let by_annotation =
        (!from.is_empty()).then(|| format!("{from} to the annotation {ACCEPT_FROM} of the namespace {to}"));
    let ways: Vec<String> =
        by_annotation.into_iter().chain((!key.is_empty()).then(|| format!("{to} to {key}"))).collect();
    let state = if namespace.is_some() { "has not agreed" } else { "does not exist, and so has not agreed" };
    let what = if target.kind().is_namespace() { String::new() } else { format!(" to {target}") };
    Ok(Some(Verdict::new(Reason::NoConsent, format!("The namespace {to} {state}{what}. Add {}.", ways.join(", or ")))))
}
