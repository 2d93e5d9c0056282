//! Text with its namespace's name left open, so that what differs only by that name compares equal.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// No text has it, since control characters are escaped before they get here.
const PLACEHOLDER: char = '\0';
/// How many of the commonest templates a text is tried against when its own is like no other.
const MAX_CANDIDATES: usize = 32;

/// Leaves open each place where the name stands as a word of its own.
pub fn of(text: &str, namespace: &str) -> String {
    if namespace.is_empty() {
        return text.to_owned();
    }
    let mut template = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(namespace) {
        let end = start + namespace.len();
        if !text[..start].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
            template += &text[copied..start];
            template.push(PLACEHOLDER);
            copied = end;
        }
    }
    template + &text[copied..]
}

pub fn fill(template: &str, namespace: &str) -> String {
    template.replace(PLACEHOLDER, namespace)
}

/// For each pair of a text and its namespace, a template that gives the text back, and that as many others have as can.
/// A text that shares none is its own. So `ResourceQuota default` keeps its name in the namespace `default`.
pub fn shared(texts: &[(String, &str)]) -> Vec<String> {
    let own: Vec<String> = texts.iter().map(|(text, namespace)| of(text, namespace)).collect();
    let mut namespaces: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (template, (_, namespace)) in own.iter().zip(texts) {
        namespaces.entry(template).or_default().insert(namespace);
    }
    let mut commonest: Vec<&str> = namespaces.keys().copied().filter(|known| namespaces[known].len() > 1).collect();
    commonest.sort_by_key(|known| Reverse(namespaces[known].len()));
    commonest.truncate(MAX_CANDIDATES);

    let mut chosen = Vec::new();
    for (template, (text, namespace)) in own.iter().zip(texts) {
        let best = if namespaces[template.as_str()].len() > 1 {
            template.as_str()
        } else {
            commonest.iter().copied().find(|known| fill(known, namespace) == *text).unwrap_or(text)
        };
        chosen.push(best.to_owned());
    }
    chosen
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(texts: &[(&str, &str)]) -> Vec<String> {
        let texts: Vec<(String, &str)> = texts.iter().map(|&(text, namespace)| (text.to_owned(), namespace)).collect();
        shared(&texts).iter().map(|template| fill(template, "NS")).collect()
    }

    #[test]
    fn a_name_is_left_open_only_where_it_is_a_word() {
        assert_eq!(fill(&of("a: hard a-build/a1 é a", "a"), "NS"), "NS: hard NS-build/a1 é NS");
    }

    #[test]
    fn a_namespace_that_is_named_like_a_word_of_the_text_is_grouped_with_the_others() {
        assert_eq!(shown(&[("Quota default", "default"), ("Quota default", "b")]), ["Quota default"; 2]);
        let texts = [("owner: a", "a"), ("owner: b", "b"), ("owner: owner", "owner"), ("owner: a", "c")];
        assert_eq!(shown(&texts), ["owner: NS", "owner: NS", "owner: NS", "owner: a"]);
    }
}
