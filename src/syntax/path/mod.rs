//! The part of kubectl's JSONPath that picks values out of an object, and field selectors made of it.

mod editing;

use serde_json::Value;

const MAX_LENGTH: usize = 1024;

/// `spec.containers[?(@.name=="web")].ports[*].containerPort`
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Path(Vec<Segment>);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
enum Segment {
    Field(String),
    /// A negative one counts from the end.
    Index(isize),
    Every,
    Where(Term),
}

/// `path=value` or `path!=value`. Values are compared as text.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Term {
    pub path: Path,
    pub is_equal: bool,
    pub value: String,
}

/// `status.phase=Running,spec.nodeName!=a`
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct FieldSelector(pub Vec<Term>);

/// Where the first character that `wanted` accepts stands, outside brackets and their quotes, and not escaped.
pub fn find_outside(text: &str, wanted: impl Fn(char) -> bool) -> Option<usize> {
    let mut depth = 0_usize;
    let mut quote = None;
    let mut chars = text.char_indices();
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => {
                chars.next();
            }
            _ if quote == Some(c) => quote = None,
            _ if quote.is_some() => {}
            _ if depth == 0 && wanted(c) => return Some(at),
            '\'' | '"' if depth > 0 => quote = Some(c),
            '[' => depth += 1,
            ']' if depth == 1 && wanted(c) => return Some(at),
            ']' => depth = depth.saturating_sub(1),
            _ => {}
        }
    }
    None
}

fn unescape(text: &str) -> String {
    let mut chars = text.chars();
    let mut plain = String::new();
    while let Some(c) = chars.next() {
        plain.push(if c == '\\' { chars.next().unwrap_or(c) } else { c });
    }
    plain
}

fn unquote(text: &str) -> Option<String> {
    let quote = text.chars().next().filter(|c| "'\"".contains(*c))?;
    let inner = text[1..].strip_suffix(quote)?;
    let without_escapes = inner.replace("\\\\", "").replace(&format!("\\{quote}"), "");
    if without_escapes.contains(quote) { None } else { Some(unescape(inner)) }
}

/// A string, number or boolean as selectors compare it.
pub fn as_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

impl Path {
    /// The braces, the `$` and the first dot are optional. The empty path is the whole object.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_LENGTH {
            return Err(format!("a path may have {MAX_LENGTH} bytes"));
        }
        let bare = text.trim();
        let bare = bare.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(bare).trim();
        let rooted = bare.strip_prefix('$').filter(|rest| rest.is_empty() || rest.starts_with(['.', '[']));
        Self::of_segments(rooted.unwrap_or(bare), true).map_err(|cause| format!("{text:?} is not a path: {cause}"))
    }

    fn of_segments(mut rest: &str, may_filter: bool) -> Result<Self, &'static str> {
        let mut segments = Vec::new();
        while !(rest.is_empty() || (rest == "." && segments.is_empty())) {
            if rest.starts_with("..") {
                return Err("recursive descent (..) is not supported");
            }
            let dotted = rest.strip_prefix('.');
            rest = dotted.unwrap_or(rest);
            if rest.starts_with('[') {
                let end = find_outside(rest, |c| c == ']').ok_or("a [ is not closed")?;
                segments.push(Segment::bracketed(rest[1..end].trim(), may_filter)?);
                rest = &rest[end + 1..];
                continue;
            }
            let (name, after) = rest.split_at(find_outside(rest, |c| ".[".contains(c)).unwrap_or(rest.len()));
            if name.is_empty() || (dotted.is_none() && !segments.is_empty()) {
                return Err("fields are joined by single dots");
            }
            if find_outside(name, |c| c.is_whitespace() || "]{}(),=@'\"".contains(c)).is_some() {
                return Err("write a key with spaces or signs in it as ['key']; templates are not supported");
            }
            segments.push(if name == "*" { Segment::Every } else { Segment::Field(unescape(name)) });
            rest = after;
        }
        Ok(Self(segments))
    }

    /// Every value that is there, in order.
    pub fn find<'a>(&self, root: &'a Value) -> Vec<&'a Value> {
        let mut values = vec![root];
        for segment in &self.0 {
            values = values.into_iter().flat_map(|value| segment.select(value)).collect();
        }
        values
    }

    /// A list if the path has a wildcard or a filter, and otherwise the one value, or null.
    pub fn pick(&self, root: &Value) -> Value {
        let mut found = self.find(root).into_iter().cloned();
        let is_plural = self.0.iter().any(|segment| matches!(segment, Segment::Every | Segment::Where(_)));
        if is_plural { found.collect() } else { found.next().unwrap_or_default() }
    }

    pub fn starts_with(&self, other: &Self) -> bool {
        self.0.starts_with(&other.0)
    }

    pub fn then(&self, other: &Self) -> Self {
        Self([&self.0[..], &other.0[..]].concat())
    }

    /// The fields with which it begins, up to its first index, wildcard or filter.
    pub fn leading_fields(&self) -> Vec<&str> {
        self.0
            .iter()
            .map_while(|segment| if let Segment::Field(name) = segment { Some(&**name) } else { None })
            .collect()
    }

    /// Its fields, if it has nothing else.
    pub fn plain_fields(&self) -> Option<Vec<&str>> {
        Some(self.leading_fields()).filter(|fields| fields.len() == self.0.len())
    }

    pub fn ends_with_field(&self) -> bool {
        matches!(self.0.last(), Some(Segment::Field(_)))
    }

    /// Whether it is just these fields, one inside the other.
    pub fn is(&self, fields: &[&str]) -> bool {
        let is_field = |(segment, field): (&Segment, &&str)| matches!(segment, Segment::Field(name) if name == field);
        self.0.len() == fields.len() && self.0.iter().zip(fields).all(is_field)
    }
}

impl Segment {
    fn bracketed(inner: &str, may_filter: bool) -> Result<Self, &'static str> {
        if let Some(filter) = inner.strip_prefix('?') {
            return Self::filter(filter, may_filter);
        }
        if inner == "*" {
            return Ok(Self::Every);
        }
        if let Ok(index) = inner.parse() {
            return Ok(Self::Index(index));
        }
        let wrong = "brackets take an index, *, a quoted key or a filter; slices and unions are not supported";
        unquote(inner).map(Self::Field).ok_or(wrong)
    }

    /// Parses what follows the `?` in brackets.
    fn filter(text: &str, may_filter: bool) -> Result<Self, &'static str> {
        let wrong = "write a filter like [?(@.type==\"Ready\")]; only == and != are supported, and no nesting";
        if !may_filter {
            return Err(wrong);
        }
        let test = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let Comparison { path, is_equal, value } = test.and_then(Comparison::split).ok_or(wrong)?;
        let is_bare = value.parse::<f64>().is_ok() || matches!(value, "true" | "false");
        let value = match unquote(value) {
            Some(unquoted) => unquoted,
            None if is_bare => value.to_owned(),
            None => return Err(wrong),
        };
        let path = path.strip_prefix('@').filter(|path| !path.ends_with(['<', '>'])).ok_or(wrong)?;
        Ok(Self::Where(Term { path: Path::of_segments(path, false)?, is_equal, value }))
    }

    fn select<'a>(&self, value: &'a Value) -> Vec<&'a Value> {
        match (self, value) {
            (Self::Field(name), Value::Object(members)) => members.get(name).into_iter().collect(),
            (Self::Field(name), Value::Array(items)) => {
                name.parse().ok().and_then(|index: usize| items.get(index)).into_iter().collect()
            }
            (Self::Index(index), Value::Array(items)) => {
                let place =
                    if *index < 0 { items.len().checked_add_signed(*index) } else { Some(index.unsigned_abs()) };
                place.and_then(|place| items.get(place)).into_iter().collect()
            }
            (Self::Every, Value::Array(items)) => items.iter().collect(),
            (Self::Every, Value::Object(members)) => members.values().collect(),
            // As in kubectl, an item without the field passes neither test.
            (Self::Where(term), Value::Array(items)) => {
                items.iter().filter(|item| !term.path.find(item).is_empty() && term.holds(item)).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// The two sides of `=`, `==` or `!=`, not yet parsed.
struct Comparison<'a> {
    path: &'a str,
    is_equal: bool,
    value: &'a str,
}

impl<'a> Comparison<'a> {
    fn split(text: &'a str) -> Option<Self> {
        let (left, right) = text.split_at(find_outside(text, |c| c == '=')?);
        let is_equal = !left.ends_with('!');
        let path = left.strip_suffix('!').unwrap_or(left);
        let value = if is_equal && right.starts_with("==") { &right[2..] } else { &right[1..] };
        Some(Self { path: path.trim(), is_equal, value: value.trim() })
    }
}

impl Term {
    /// One match among many values is enough. As to the API server, a missing field is the empty string.
    pub fn holds(&self, root: &Value) -> bool {
        let found = self.path.find(root);
        let is_missing = found.iter().all(|value| value.is_null());
        let is_met = found.into_iter().filter_map(as_text).any(|text| text == self.value);
        (is_met || (is_missing && self.value.is_empty())) == self.is_equal
    }
}

impl FieldSelector {
    #[cfg(test)]
    pub fn parse(text: &str) -> Result<Self, String> {
        Self::parse_with(text, |value| Ok(unescape(value)))
    }

    /// `read` gives the value that the text after an `=` stands for, if it begins with `$`.
    pub fn parse_with(text: &str, mut read: impl FnMut(&str) -> Result<String, String>) -> Result<Self, String> {
        let mut terms = Vec::new();
        let mut rest = text.trim();
        while !rest.is_empty() {
            let (term, after) = rest.split_at(find_outside(rest, |c| c == ',').unwrap_or(rest.len()));
            let Comparison { path, is_equal, value } = Comparison::split(term)
                .filter(|Comparison { path, .. }| !path.is_empty() && !path.ends_with(['<', '>']))
                .ok_or_else(|| format!("{term:?} is not a field selector; write it like status.phase=Running"))?;
            let value = if value.starts_with('$') { read(value)? } else { unescape(value) };
            terms.push(Term { path: Path::parse(path)?, is_equal, value });
            rest = after.strip_prefix(',').unwrap_or(after);
        }
        Ok(Self(terms))
    }

    pub fn matches(&self, root: &Value) -> bool {
        self.0.iter().all(|term| term.holds(root))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn pod() -> Value {
        json!({
            "metadata": {"labels": {"app.kubernetes.io/name": "shop", "a,b": "c=d"}},
            "spec": {"containers": [{"name": "web", "ports": [{"port": 80}, {"port": 443}]}, {"name": "a]b", "tty": true}]},
        })
    }

    #[test]
    fn paths_pick_what_kubectl_picks() {
        for (path, expected) in [
            ("spec.containers[0].name", json!("web")),
            ("{.spec.containers[-1].name}", json!("a]b")),
            ("$.spec.containers[*].name", json!(["web", "a]b"])),
            ("spec.containers[*].ports[*].port", json!([80, 443])),
            (r"metadata.labels.app\.kubernetes\.io/name", json!("shop")),
            ("metadata.labels['app.kubernetes.io/name']", json!("shop")),
            ("metadata.labels.*", json!(["c=d", "shop"])),
            ("spec.containers[?(@.name==\"a]b\")].tty", json!([true])),
            ("spec.containers[?(@.name != 'web')].name", json!(["a]b"])),
            ("spec.containers[?(@.tty!=false)].name", json!(["a]b"])),
            ("spec.containers[0].ports[?(@.port==443)]", json!([{"port": 443}])),
            ("spec.containers[?(@.name==\"none\")]", json!([])),
            ("spec.containers[-3]", Value::Null),
            ("spec.absent.deeper", Value::Null),
            ("", pod()),
        ] {
            assert_eq!(Path::parse(path).unwrap().pick(&pod()), expected, "{path}");
        }
    }

    #[test]
    fn what_is_not_supported_is_refused_by_name() {
        for (path, cause) in [
            ("..name", "recursive descent"),
            ("a[0:2]", "slices"),
            ("a['x','y']", "unions"),
            ("a[?(@.n>=2)]", "only == and !="),
            ("a[?(@.b[?(@.c==1)]==1)]", "no nesting"),
            ("{range .items[*]}", "templates"),
            ("a[0", "not closed"),
            ("a[0]b", "single dots"),
            ("a.", "single dots"),
        ] {
            assert!(Path::parse(path).unwrap_err().contains(cause), "{path}: {:?}", Path::parse(path));
        }
    }

    #[test]
    fn field_selectors_compare_any_path_as_text() {
        for (selector, expected) in [
            ("spec.containers[*].name=web,spec.containers[0].ports[1].port==443", true),
            ("spec.containers[*].name!=web", false),
            ("spec.nodeName=", true),
            ("spec.nodeName!=a", true),
            ("metadata.labels['a,b']=c=d", true),
            ("spec.containers[?(@.tty==true)].name=web", false),
            ("", true),
        ] {
            assert_eq!(FieldSelector::parse(selector).unwrap().matches(&pod()), expected, "{selector}");
        }
        assert!(FieldSelector::parse("spec.replicas>=2").unwrap_err().contains("status.phase=Running"));
    }
}
