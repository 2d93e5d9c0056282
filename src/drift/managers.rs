//! Which field manager has set each path that has drifted.

use super::lookup::extend_path;
use crate::object::fields::FieldSet;

/// A result names no more paths than this.
const MAX_PATHS: usize = 100;

#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct DriftedPath {
    pub path: String,
    /// None for a field that was removed, since the API server does not record who did that.
    pub manager: Option<String>,
}

/// Of several managers that have a path, the last is named. They are in the order of their entries, which the API
/// server sorts with applies before updates, and then by time.
pub fn with_managers(paths: Vec<String>, managers: &[(String, FieldSet)]) -> Vec<DriftedPath> {
    let with_manager = |path: String| {
        let owner = managers.iter().rev().find(|(_, fields)| has_path(fields, "", &path));
        DriftedPath { manager: owner.map(|(manager, _)| manager.clone()), path }
    };
    paths.into_iter().take(MAX_PATHS).map(with_manager).collect()
}

/// Whether the set, which is found at `start`, has the path, something inside it, or a whole value around it.
fn has_path(fields: &FieldSet, start: &str, path: &str) -> bool {
    fields.children().any(|(name, inside)| {
        let here = extend_path(start, name);
        match path.strip_prefix(&here) {
            Some("") => true,
            Some(rest) if rest.starts_with(['.', '[']) => inside.is_empty() || has_path(inside, &here, path),
            _ => false,
        }
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_path_is_the_last_managers_that_has_it_and_a_removed_one_is_nobodys() {
        let set = |fields| FieldSet::of_entry(&json!({"fieldsV1": fields}));
        let managers = [
            ("first".to_owned(), set(json!({"f:data": {"f:a": {}, "f:ab": {}}, "f:spec": {"f:selector": {}}}))),
            (
                "second".to_owned(),
                set(json!({"f:data": {"f:ab": {}}, "f:ports": {r#"k:{"port":80}"#: {"f:name": {}}}})),
            ),
        ];
        let paths = ["data.a", "data.ab", "data.abc", "spec.selector.app", "ports[port=80].name", "ports[port=81]"];
        let found = with_managers(paths.map(str::to_owned).into(), &managers);
        let found: Vec<_> = found.iter().map(|drifted| drifted.manager.as_deref()).collect();
        assert_eq!(found, [Some("first"), Some("second"), None, Some("first"), Some("second"), None]);
    }
}
