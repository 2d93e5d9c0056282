//! The rules for names, and how a name that is too long is shortened.

use sha2::{Digest, Sha256};

use super::Kind;

pub const LABEL_LIMIT: usize = 63;
const SUBDOMAIN_LIMIT: usize = 253;
const HASH_LENGTH: usize = 10;

fn is_token(text: &str, limit: usize, edge: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= limit
        && bytes.first().is_some_and(edge)
        && bytes.last().is_some_and(edge)
        && bytes.iter().all(|byte| edge(byte) || inner.contains(byte))
}

fn is_lowercase_or_digit(byte: &u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

pub fn is_dns_label(text: &str) -> bool {
    is_token(text, LABEL_LIMIT, is_lowercase_or_digit, b"-")
}

pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= SUBDOMAIN_LIMIT
        && text.split('.').all(|part| is_token(part, SUBDOMAIN_LIMIT, is_lowercase_or_digit, b"-"))
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || is_token(text, LABEL_LIMIT, u8::is_ascii_alphanumeric, b"-_.")
}

pub fn is_label_key(text: &str) -> bool {
    let (prefix, name) = match text.split_once('/') {
        Some((prefix, name)) => (Some(prefix), name),
        None => (None, text),
    };
    prefix.is_none_or(is_dns_subdomain) && !name.is_empty() && is_label_value(name)
}

/// `[kind:][namespace/]name`, as Backstage refers to an entity.
pub fn is_entity_ref(text: &str) -> bool {
    let rest = match text.split_once(':') {
        Some((kind, rest)) if is_token(kind, LABEL_LIMIT, u8::is_ascii_alphanumeric, b"") => rest,
        Some(_) => return false,
        None => text,
    };
    rest.splitn(2, '/').all(|part| !part.is_empty() && is_label_value(part))
}

/// The least that Kubernetes demands of any name. RBAC objects demand no more.
pub fn is_path_segment(text: &str) -> bool {
    !matches!(text, "" | "." | "..")
        && text.len() <= 1024
        && !text.contains(|c: char| c.is_control() || "/%".contains(c))
}

/// The longest name that an object of the kind may have.
pub fn limit_for(kind: &Kind) -> usize {
    match (kind.group(), kind.plural()) {
        ("batch", "cronjobs") | ("apps", "statefulsets") => 52,
        ("", "namespaces" | "services") | ("batch", "jobs") => LABEL_LIMIT,
        // Knative and Tekton copy the name into a label.
        (group, _) if group.ends_with("knative.dev") || group.ends_with("tekton.dev") => LABEL_LIMIT,
        _ => SUBDOMAIN_LIMIT,
    }
}

/// The name itself if it fits; otherwise its start and a hash of the whole, so that distinct names stay distinct.
pub fn shorten(name: &str, limit: usize) -> String {
    if name.len() <= limit { name.to_owned() } else { with_hash(name, name, limit) }
}

/// A name of letters, digits, `-`, `_` and `.` for any text: the text itself if it is one, else with a hash.
pub fn as_label_value(text: &str) -> String {
    if is_label_value(text) {
        return text.to_owned();
    }
    let plain = text.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "-");
    with_hash(plain.trim_start_matches(['-', '_', '.']), text, LABEL_LIMIT)
}

fn with_hash(start: &str, whole: &str, limit: usize) -> String {
    let start = start[..start.floor_char_boundary(limit - HASH_LENGTH - 1)].trim_end_matches(['-', '_', '.']);
    format!("{start}-{}", &digest([whole])[..HASH_LENGTH]).trim_start_matches('-').to_owned()
}

/// Text from outside, on one line and without the means to control a terminal.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() {
            printable.extend(c.escape_default());
        } else {
            printable.push(c);
        }
    }
    printable
}

/// Gives a count with its noun: `1 target`, `2 targets`
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// 96 bits of SHA-256 over the parts, in hex. It is stored in clusters, so it must never change.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(part);
        hasher.update([0]);
    }
    let mut hex = format!("{:x}", hasher.finalize());
    hex.truncate(24);
    hex
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shortened_names_fit_stay_valid_and_stay_distinct() {
        for cut in 48..56 {
            let long = |end: &str| format!("{}.b-{}{end}", "a".repeat(cut), "c".repeat(40));
            let one = shorten(&long("x"), 63);
            let other = shorten(&long("y"), 63);
            assert!(one.len() <= 63 && is_dns_subdomain(&one), "{one}");
            assert_ne!(one, other);
        }
        assert_eq!(shorten("default", 63), "default");
    }

    #[test]
    fn any_text_gives_a_valid_label_value() {
        for text in ["system:a", "ünï", "---", &"é".repeat(100), &"a".repeat(64)] {
            assert!(is_label_value(&as_label_value(text)), "{text}");
        }
        assert_ne!(as_label_value("a:b"), as_label_value("a/b"));
    }

    #[test]
    fn the_digest_is_the_one_that_released_versions_stored() {
        // printf 'a\0b\0' | sha256sum
        assert_eq!(digest(["a", "b"]), "8fb20ef63ced4145fc2e983f");
    }
}
