//! The limits on a request's text, which are checked before anything runs.

use async_graphql::Request;
use async_graphql::parser::types::{ExecutableDocument, OperationType, Selection, SelectionSet};

use crate::query::{Code, Fault};

const MAX_QUERY_BYTES: usize = 32 << 10;
/// Enough for the introspection query of the usual tools.
const MAX_DEPTH: usize = 24;
const MAX_FIELDS: usize = 500;
/// Aliases of fields without arguments. Each repeats a value that is charged once.
const MAX_REPEATS: usize = 10;
const MAX_ALIAS_BYTES: usize = 64;
/// The depth of brackets in the text, which the parser follows by recursion.
const MAX_NESTING: usize = 40;

pub struct Shape {
    pub operation: OperationType,
    /// With every fragment counted as often as it is used.
    pub fields: usize,
}

/// Checks the limits. It comes before the library's own checks, whose cost doubles with each fragment that uses the
/// next one twice.
pub fn measure(request: &mut Request) -> Result<Shape, Fault> {
    if request.query.len() > MAX_QUERY_BYTES {
        return Err(Code::Limit.because("a query may have 32 KiB; pass a manifest as a variable"));
    }
    if nesting(request.query.as_bytes()) > MAX_NESTING {
        return Err(too_deep());
    }
    let has_long_variables = serde_json::to_vec(&request.variables).is_ok_and(|text| text.len() > MAX_QUERY_BYTES);
    let wanted = request.operation_name.clone();
    let document = request.parsed_query().map_err(|error| Fault::argument("query", error.message))?;
    let mut operations = document.operations.iter();
    let chosen = operations.find(|(name, _)| wanted.is_none() || name.map(|name| name.as_str()) == wanted.as_deref());
    let (_, chosen) = chosen.ok_or_else(|| Fault::argument("operationName", "the query has no such operation"))?;
    let chosen = &chosen.node;
    // The library runs each root field of a subscription as one of its own, and passes over fragments there.
    let top_level = &chosen.selection_set.node.items;
    let is_one_field = matches!(&top_level[..], [one] if matches!(one.node, Selection::Field(_)));
    if chosen.ty == OperationType::Subscription && !is_one_field {
        return Err(Fault::argument("query", "a subscription has exactly one field at its top"));
    }
    // A variable is copied for each object whose field takes it.
    if has_long_variables && !top_level.iter().all(|selection| takes_manifest(&selection.node)) {
        return Err(Code::Limit.because("variables may have 32 KiB, except for apply, create, edit and their commands"));
    }
    let mut tally = Tally::default();
    for (_, operation) in document.operations.iter() {
        count(document, &operation.node.selection_set.node, 1, &mut tally)?;
    }
    // A fragment that is not used is checked all the same.
    for fragment in document.fragments.values() {
        count(document, &fragment.node.selection_set.node, 1, &mut Tally::default())?;
    }
    Ok(Shape { operation: chosen.ty, fields: tally.fields })
}

fn takes_manifest(selection: &Selection) -> bool {
    let Selection::Field(field) = selection else { return false };
    ["apply", "create", "edit"].iter().any(|verb| field.node.name.node.starts_with(verb))
}

fn too_deep() -> Fault {
    Code::Limit.because(format!("a query may be {MAX_DEPTH} levels deep"))
}

#[derive(Default)]
struct Tally {
    fields: usize,
    repeats: usize,
}

fn count(document: &ExecutableDocument, set: &SelectionSet, depth: usize, tally: &mut Tally) -> Result<(), Fault> {
    for selection in &set.items {
        tally.fields += 1;
        if depth > MAX_DEPTH {
            return Err(too_deep());
        }
        if tally.fields > MAX_FIELDS {
            return Err(
                Code::Limit.because(format!("a query may have {MAX_FIELDS} fields, counting each use of a fragment"))
            );
        }
        if let Selection::Field(field) = &selection.node
            && let Some(alias) = &field.node.alias
        {
            tally.repeats += usize::from(field.node.arguments.is_empty());
            if alias.node.len() > MAX_ALIAS_BYTES || tally.repeats > MAX_REPEATS {
                return Err(Code::Limit.because(format!(
                    "an alias may have {MAX_ALIAS_BYTES} bytes, and {MAX_REPEATS} may be for fields without arguments"
                )));
            }
        }
        let inner = match &selection.node {
            Selection::Field(field) => Some(&field.node.selection_set),
            Selection::InlineFragment(fragment) => Some(&fragment.node.selection_set),
            Selection::FragmentSpread(spread) => {
                document.fragments.get(&spread.node.fragment_name.node).map(|fragment| &fragment.node.selection_set)
            }
        };
        if let Some(inner) = inner {
            count(document, &inner.node, depth + 1, tally)?;
        }
    }
    Ok(())
}

/// How deep the brackets go, outside strings and comments.
fn nesting(mut text: &[u8]) -> usize {
    fn past<'a>(mut text: &'a [u8], ends: &[&[u8]], escapes: &[&[u8]]) -> &'a [u8] {
        while !text.is_empty() {
            if let Some(rest) = ends.iter().find_map(|end| text.strip_prefix(*end)) {
                return rest;
            }
            text = escapes.iter().find_map(|escape| text.strip_prefix(*escape)).unwrap_or(&text[1..]);
        }
        text
    }
    let mut depth = 0_usize;
    let mut deepest = 0;
    while let Some((byte, rest)) = text.split_first() {
        text = match byte {
            b'#' => past(rest, &[b"\n", b"\r"], &[]),
            // The parser reads a block string that has no end as an empty string and the start of another.
            b'"' if let Some(block) = rest.strip_prefix(b"\"\"") => {
                let after = past(block, &[b"\"\"\""], &[b"\\\"\"\""]);
                if after.is_empty() { &rest[1..] } else { after }
            }
            b'"' => past(rest, &[b"\""], &[b"\\\\", b"\\\""]),
            _ => rest,
        };
        match byte {
            b'{' | b'[' | b'(' => depth += 1,
            b'}' | b']' | b')' => depth = depth.saturating_sub(1),
            _ => {}
        }
        deepest = deepest.max(depth);
    }
    deepest
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(query: String) -> String {
        measure(&mut Request::new(query)).err().expect("it is refused").message
    }

    #[test]
    fn fragments_that_double_are_refused_without_being_expanded() {
        let fragments: String =
            (0..20).map(|n| format!("fragment f{n} on Query {{ ...f{0} ...f{0} }} ", n + 1)).collect();
        for operation in ["{ ...f0 }", "{ viewer { username } }"] {
            assert!(refusal(format!("{operation} {fragments} fragment f20 on Query {{ a }}")).contains("500 fields"));
        }
        assert!(refusal("{ ...a } fragment a on Query { ...a }".into()).contains("levels deep"));
    }

    #[test]
    fn brackets_in_strings_and_comments_neither_count_nor_hide_any() {
        let deep = |filler: &str| format!("{{ a(b: {}) }}", format!("[ {filler} ").repeat(2000));
        for filler in ["", "\"]\"", "\"\\\"]\"", "# ]\n", "# \"\r", "\"\"\" \" ] \"\"\"", "\"\"\"\\\"\"\"]\"\"\""] {
            assert!(refusal(deep(filler)).contains("levels deep"), "{filler}");
        }
        assert!(refusal(format!("{{ a(b: [\"\"\"x\" {}]) }}", "[".repeat(2000))).contains("levels deep"));
        let harmless = format!("{{ a(b: \"{0}\", c: \"\"\"{0}\"\"\") }} # {0}", "[".repeat(100));
        assert_eq!(measure(&mut Request::new(harmless)).unwrap().fields, 1);
    }
}
