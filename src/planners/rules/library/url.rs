//! A URL, split as Kubernetes splits it.
//!
//! The `url` crate follows browsers, and so gives other answers: it drops a default port, resolves `..`, lowers the
//! host's case, and refuses a path alone.

use std::collections::BTreeMap;
use std::net::Ipv6Addr;

use cel::objects::Opaque;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

pub const TYPE: &str = "kubernetes.URL";
/// The punctuation that every part of a URL may have.
const PUNCTUATION: &str = "-._~!$&'()*+,;=:%";
/// What is escaped in a path that needs any escaping.
const ESCAPED_IN_PATH: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~')
    .remove(b'$')
    .remove(b'&')
    .remove(b'+')
    .remove(b',')
    .remove(b'/')
    .remove(b':')
    .remove(b';')
    .remove(b'=')
    .remove(b'@');

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Url {
    /// As it was given, with the scheme in lower case.
    pub text: String,
    pub scheme: String,
    /// With the port, and with the brackets of an IPv6 address.
    pub host: String,
    path: String,
    query: String,
}

impl Url {
    /// Whether the text is an absolute URL or an absolute path, as a request can have. A `#` is nothing special there.
    pub fn is_valid(text: &str) -> bool {
        !text.contains(|c: char| c.is_ascii_control()) && Self::split(text, false).is_some()
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (before, fragment) = text.split_once('#').unwrap_or((text, ""));
        if !Self::is_valid(text) || !has_whole_escapes(fragment) {
            return None;
        }
        let url = Self::split(before, !before.starts_with("///"))?;
        Some(Self { text: format!("{}{}", url.scheme, &text[url.scheme.len()..]), ..url })
    }

    fn split(text: &str, may_start_with_host: bool) -> Option<Self> {
        let is_scheme = |scheme: &str| {
            scheme.starts_with(|c: char| c.is_ascii_alphabetic())
                && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme)).unwrap_or(("", text));
        let (mut path, query) = rest.split_once('?').unwrap_or((rest, ""));
        let mut url = Self { scheme: scheme.to_ascii_lowercase(), query: query.to_owned(), ..Self::default() };
        if !path.starts_with('/') && text != "*" {
            // One like `mailto:a@example.com` has neither host nor path.
            return (!scheme.is_empty()).then_some(url);
        }
        if let Some(rest) = path.strip_prefix("//")
            && (may_start_with_host || !scheme.is_empty())
        {
            let (authority, after) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            url.host = host_in(authority)?;
            path = after;
        }
        url.path = path.to_owned();
        has_whole_escapes(path).then_some(url)
    }

    /// Returns the host without port and brackets, and the port.
    pub fn hostname_and_port(&self) -> (&str, &str) {
        let (name, port) = self.host.rsplit_once(':').filter(|(_, port)| is_port(port)).unwrap_or((&self.host, ""));
        (name.strip_prefix('[').and_then(|name| name.strip_suffix(']')).unwrap_or(name), port)
    }

    pub fn escaped_path(&self) -> String {
        if self.path.chars().all(|c| is_plain(c, "@[]/")) {
            return self.path.clone();
        }
        percent_encode(&Vec::from_iter(percent_decode_str(&self.path)), ESCAPED_IN_PATH).to_string()
    }

    /// The values of each key, in their order. A pair with a semicolon or a broken escape is left out.
    pub fn query(&self) -> BTreeMap<String, Vec<String>> {
        let mut values: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for pair in self.query.split('&').filter(|pair| !pair.contains(';') && has_whole_escapes(pair)) {
            for (key, value) in ::url::form_urlencoded::parse(pair.as_bytes()).into_owned() {
                values.entry(key).or_default().push(value);
            }
        }
        values
    }
}

/// Checks `user:password@host:port`, and returns the host and port, unescaped.
fn host_in(authority: &str) -> Option<String> {
    let (user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
    let has_valid_shape = match host.strip_prefix('[') {
        Some(bracketed) => {
            let (address, rest) = bracketed.rsplit_once(']')?;
            let address = address.split_once("%25").map_or(address, |(address, _zone)| address);
            address.parse::<Ipv6Addr>().is_ok() && (rest.is_empty() || rest.strip_prefix(':').is_some_and(is_port))
        }
        None => host.rsplit_once(':').is_none_or(|(_, port)| is_port(port)),
    };
    // A host may escape only what is not ASCII, and the percent sign.
    let escapes_ascii = host.split('%').skip(1).any(|rest| rest < "8" && !rest.starts_with("25"));
    let is_valid = has_valid_shape
        && has_whole_escapes(authority)
        && !escapes_ascii
        && user.chars().all(|c| is_plain(c, "@"))
        && host.chars().all(|c| !c.is_ascii() || is_plain(c, "[]<>\""));
    is_valid.then(|| percent_decode_str(host).decode_utf8_lossy().into_owned())
}

fn is_plain(character: char, further: &str) -> bool {
    character.is_ascii_alphanumeric() || PUNCTUATION.contains(character) || further.contains(character)
}

fn is_port(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// Whether two hexadecimal digits follow each `%`.
fn has_whole_escapes(text: &str) -> bool {
    text.split('%')
        .skip(1)
        .all(|rest| rest.as_bytes().get(..2).is_some_and(|two| two.iter().all(u8::is_ascii_hexdigit)))
}

impl Opaque for Url {
    fn runtime_type_name(&self) -> &str {
        TYPE
    }
}
