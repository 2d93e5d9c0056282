//! Advice for a name that is misspelled.

/// Names the known word that is most like the given one, or else lists them all.
pub fn suggest(given: &str, known: &[&str]) -> String {
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&given.to_lowercase(), &name.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(best) if likeness(best) >= 0.5 => format!("did you mean {best:?}?"),
        _ => format!("use one of {}", known.join(", ")),
    }
}
