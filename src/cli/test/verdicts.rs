//! The `verdicts` of a case: the forms in which they may be written, and how they are compared.

use std::fmt;

use serde_json::{Map, Value};
use strum::IntoEnumIterator;

use crate::object::Claimant;
use crate::protocol::{Reason, Verdict};
use crate::settings::suggest;

const FIELDS: [&str; 8] = ["reason", "message", "rule", "planner", "subject", "kind", "namespace", "name"];

/// What a planner has said of a subject.
pub struct GivenVerdict {
    pub claimant: Claimant,
    pub verdict: Verdict,
}

impl GivenVerdict {
    pub fn needs_attention(&self) -> bool {
        self.verdict.reason.needs_attention()
    }

    /// Every planner has a verdict on every object of its kind, and most say only that it is none of theirs.
    fn may_be_left_out(&self) -> bool {
        matches!(self.verdict.reason, Reason::NotSelected | Reason::NotApplicable)
    }

    fn who(&self) -> String {
        format!("{}: {}", self.claimant.planner, self.claimant.subject)
    }
}

impl fmt::Display for GivenVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}. {}", self.who(), self.verdict.reason, self.verdict.message)
    }
}

struct ExpectedVerdict {
    /// Any of the planner, and the subject's kind, namespace and name, in that order.
    who: String,
    reason: Reason,
    /// A part of the message. It may be empty.
    message: String,
}

impl ExpectedVerdict {
    /// `text` is a reason, and optionally `: ` and a part of the message.
    fn new(who: &str, text: &str) -> Result<Self, String> {
        let (name, message) = text.split_once([':', '.']).unwrap_or((text, ""));
        let Some(reason) = reason_named(name) else {
            let names: Vec<&str> = Reason::iter().map(Into::into).collect();
            return Err(format!("unknown reason {:?}; {}", name.trim(), suggest(name.trim(), &names)));
        };
        Ok(Self { who: who.trim().to_owned(), reason, message: message.trim().to_owned() })
    }

    /// `team: Namespace shop: Selected: a part of the message`, of which only the reason is needed.
    fn of_line(line: &str) -> Result<Self, String> {
        let parts: Vec<&str> = line.split(':').collect();
        let is_reason = |part: &&str| part.split('.').next().and_then(reason_named).is_some();
        // A rule or a subject may be called like a reason, but not with a capital.
        let is_capitalised = |part: &&str| part.trim().starts_with(char::is_uppercase);
        let at = parts.iter().position(|part| is_reason(part) && is_capitalised(part)).unwrap_or(parts.len() - 1);
        Self::new(&parts[..at].join(":"), &parts[at..].join(":"))
    }

    fn of_fields(who: &str, fields: &Map<String, Value>) -> Result<Self, String> {
        if let Some(unknown) = fields.keys().find(|key| !FIELDS.contains(&key.as_str())) {
            return Err(format!("unknown key {unknown:?}; {}", suggest(unknown, &FIELDS)));
        }
        let mut words = vec![who.to_owned()];
        for value in FIELDS[2..].iter().filter_map(|field| fields.get(*field)) {
            match value {
                Value::Object(_) => words.extend(["kind", "namespace", "name"].map(|field| text_of(&value[field]))),
                _ => words.push(text_of(value)),
            }
        }
        words.retain(|word| !word.is_empty());
        let field = |name: &str| fields.get(name).map(text_of).unwrap_or_default();
        Self::new(&words.join(" "), &format!("{}: {}", field("reason"), field("message")))
    }

    /// The members of a map from whom a verdict is about to what it is.
    fn of_map(map: &Map<String, Value>) -> Result<Vec<Self>, String> {
        if map.contains_key("reason") {
            return Ok(vec![Self::of_fields("", map)?]);
        }
        let member = |(who, value): (&String, &Value)| match value {
            Value::String(text) => Self::of_line(&format!("{who}: {text}")),
            Value::Object(fields) => Self::of_fields(who, fields),
            _ => Err(format!("{who:?} needs a reason, such as Selected")),
        };
        map.iter().map(member).collect()
    }

    fn is_about(&self, Claimant { subject, planner }: &Claimant) -> bool {
        let names = [planner.as_str(), subject.kind().name(), subject.namespace(), subject.name()];
        let mut names = names.into_iter().flat_map(words_of);
        words_of(&self.who).all(|word| names.any(|name| name.eq_ignore_ascii_case(word)))
    }

    /// Whether a verdict that may be left out is one that this was written for, whatever its reason now.
    fn means(&self, verdict: &GivenVerdict, all: &[GivenVerdict]) -> bool {
        let is_about_another = || all.iter().any(|other| !other.may_be_left_out() && self.is_about(&other.claimant));
        self.matches(verdict) || (self.is_about(&verdict.claimant) && !is_about_another())
    }

    fn matches(&self, given: &GivenVerdict) -> bool {
        self.reason == given.verdict.reason
            && given.verdict.message.contains(&self.message)
            && self.is_about(&given.claimant)
    }
}

impl fmt::Display for ExpectedVerdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [self.who.as_str(), self.reason.into(), self.message.as_str()];
        let given: Vec<&str> = parts.into_iter().filter(|part| !part.is_empty()).collect();
        f.write_str(&given.join(": "))
    }
}

fn reason_named(name: &str) -> Option<Reason> {
    Reason::iter().find(|reason| <&str>::from(reason).eq_ignore_ascii_case(name.trim()))
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split([':', '/', ' ']).filter(|word| !word.is_empty())
}

fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

pub struct ExpectedVerdicts(Vec<ExpectedVerdict>);

impl ExpectedVerdicts {
    pub fn parse(value: &Value) -> Result<Self, String> {
        let members = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
        let mut all = Vec::new();
        for member in members {
            match member {
                Value::String(line) => all.push(ExpectedVerdict::of_line(line)?),
                Value::Object(map) => all.extend(ExpectedVerdict::of_map(map)?),
                _ => {
                    return Err(
                        "use a map like {shop: Selected}, or a list like [{name: shop, reason: Selected}]".into()
                    );
                }
            }
        }
        Ok(Self(all))
    }

    /// The lines that say how the two differ, or none.
    pub fn differences(&self, given: &[GivenVerdict]) -> Vec<String> {
        let missing = self.0.iter().filter(|expected| !given.iter().any(|verdict| expected.matches(verdict)));
        let missing: Vec<&ExpectedVerdict> = missing.collect();
        let mut lines: Vec<String> = missing.iter().map(|expected| format!("  -{expected}")).collect();
        for verdict in given.iter().filter(|verdict| !self.0.iter().any(|expected| expected.matches(verdict))) {
            if !verdict.may_be_left_out() || missing.iter().any(|expected| expected.means(verdict, given)) {
                lines.push(format!("  +{verdict}"));
            }
        }
        if !lines.is_empty() {
            lines.insert(0, "The verdicts differ (- expected, + given):".to_owned());
        }
        lines
    }
}

/// What `--update` writes: each verdict that has to be listed or was, with any part of its message that still holds.
pub fn to_write(former: Option<&ExpectedVerdicts>, given: &[GivenVerdict]) -> Value {
    let former = former.map_or(&[][..], |former| &former.0);
    let mut written = Map::new();
    for verdict in given {
        if verdict.may_be_left_out() && !former.iter().any(|expected| expected.means(verdict, given)) {
            continue;
        }
        let reason = verdict.verdict.reason;
        let text = match former.iter().find(|expected| expected.matches(verdict) && !expected.message.is_empty()) {
            Some(expected) => format!("{reason}: {}", expected.message),
            None => reason.to_string(),
        };
        written.insert(verdict.who(), text.into());
    }
    written.into()
}
