//! Parsing the config file, and saying what is wrong with it.

mod parts;

use serde_saphyr::Error;

pub use parts::is_part;

use super::Config;
use crate::settings::{Access, Confirm, Flaw};
use crate::syntax::{json, yaml};

/// `file:line: what is wrong; what to do`
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);

/// The text of a config, and what to call it in errors.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Source {
    pub name: String,
    pub text: String,
}

impl Source {
    /// One plain file, without the checks that span keys.
    fn deserialize(&self) -> Result<Config, ConfigError> {
        let fence = self.text.lines().position(|line| line.starts_with("```"));
        if let Some((line, cause)) = fence.map(|index| (index + 1, yaml::FENCED.to_owned())).or(yaml::slip(&self.text))
        {
            return Err(ConfigError(format!("{}:{line}: {cause}", self.name)));
        }
        let parsed = serde_saphyr::from_multiple_with_options(&self.text, yaml::options(&self.text));
        let mut documents: Vec<Option<Config>> = parsed.map_err(|error| self.explain(&error))?;
        documents.retain(Option::is_some);
        if documents.len() > 1 {
            return Err(self.error("the config must be one YAML document; remove the --- between its parts"));
        }
        Ok(documents.pop().flatten().unwrap_or_default())
    }

    pub fn parse(&self) -> Result<Config, ConfigError> {
        let parts = self.parts()?;
        let config = if parts.is_empty() { self.deserialize()? } else { self.merge(&parts)? };
        if config.process.senders.worker.as_ref().is_some_and(|checks| checks.oidc.is_some())
            && config.settings.cluster.access == Access::None
        {
            let message =
                "senders.worker.oidc has the API server check each token; set cluster.access to read or write";
            return Err(self.error_at("oidc", message));
        }
        if config.settings.cluster.confirm == Confirm::All && config.settings.cluster.access == Access::None {
            return Err(self.error_at(
                "confirm",
                "cluster.confirm: all needs the API server; set cluster.access to read or write",
            ));
        }
        if let Some((key, message)) = config.settings.query.fault(config.settings.cluster.access != Access::None) {
            return Err(self.error_at(key, message));
        }
        match config.process.kafka.fault() {
            Some((key, message)) => Err(self.error_at(key, message)),
            None => Ok(config),
        }
    }

    pub fn error(&self, message: impl std::fmt::Display) -> ConfigError {
        ConfigError(format!("{}: {message}", self.name))
    }

    pub fn locate(&self, Flaw { line, near, message }: Flaw) -> ConfigError {
        let Some(skipped) = line.checked_sub(1) else { return self.error(message) };
        let mut parts = self.parts().unwrap_or_default();
        // Most flaws are in rules, which are all in one file.
        parts.sort_by_cached_key(|part| !json::items(&part.keys(), "/rules").is_empty());
        if let Some(part) = parts.iter().rfind(|part| part.text.contains(&near)).or(parts.last()) {
            return part.locate(Flaw { line, near, message });
        }
        let further = self.text.lines().skip(skipped).position(|text| text.contains(&near));
        ConfigError(format!("{}:{}: {message}", self.name, line + further.unwrap_or(0)))
    }

    /// An error at the first line that has the key, in the last file that has it.
    pub fn error_at(&self, key: &str, message: impl std::fmt::Display) -> ConfigError {
        let has_key = |line: &str| line.split('#').next().is_some_and(|code| code.contains(&format!("{key}:")));
        let parts = self.parts().unwrap_or_default();
        let files = if parts.is_empty() { std::slice::from_ref(self) } else { &parts };
        match files.iter().rev().find_map(|file| Some((&file.name, file.text.lines().position(has_key)?))) {
            Some((name, index)) => ConfigError(format!("{name}:{}: {message}", index + 1)),
            None => self.error(message),
        }
    }

    fn explain(&self, error: &Error) -> ConfigError {
        let line = yaml::line_of(error).unwrap_or(1);
        let message = match error {
            Error::SerdeUnknownField { field, expected, .. } => {
                format!("unknown key {field:?}; {}", suggest(field, expected))
            }
            Error::SerdeUnknownVariant { variant, expected, .. } => {
                format!("unknown value {variant:?}; {}", suggest(variant, expected))
            }
            Error::InvalidScalar { ty, .. } => self.wrong_type(error, ty),
            Error::Unexpected { expected, .. } => self.wrong_type(error, expected),
            Error::NullIntoString { .. } => self.wrong_type(error, "string"),
            other => other.to_string().split(" at line ").next().unwrap_or_default().to_owned(),
        };
        ConfigError(format!("{}:{line}: {message}", self.name))
    }

    fn wrong_type(&self, error: &Error, expected: &str) -> String {
        let wanted = match expected {
            _ if expected.contains("bool") => "true or false",
            _ if expected.contains("mapping") => "a map of keys and values",
            _ if expected.contains("sequence") => "a list, like [a, b]",
            _ if expected.contains("string") || expected.contains("scalar") => "a string",
            _ if expected.starts_with('f') => "a number",
            _ if expected.starts_with(['u', 'i']) => "a whole number, 0 or more",
            other => other,
        };
        match self.key_before(error) {
            Some(key) => format!("wrong type for {key:?}; use {wanted}"),
            None => format!("wrong type; use {wanted}"),
        }
    }

    /// The key whose value starts where the error points.
    fn key_before(&self, error: &Error) -> Option<String> {
        let column = usize::try_from(error.location()?.column()).ok()?;
        let line = self.text.lines().nth(yaml::line_of(error)? - 1)?;
        let before: String = line.chars().take(column.saturating_sub(1)).collect();
        let key = before.trim_end().strip_suffix(':')?.rsplit([' ', '{', ',']).next()?;
        Some(key.to_owned())
    }
}

fn suggest(given: &str, known: &[&str]) -> String {
    let likeness = |name: &&&str| strsim::normalized_damerau_levenshtein(&given.to_lowercase(), &name.to_lowercase());
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))).filter(|best| likeness(best) >= 0.5) {
        Some(best) => format!("did you mean {best:?}?"),
        None => format!("use one of {}", known.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Config, String> {
        Source { name: "c.yaml".into(), text: text.into() }.parse().map_err(|error| error.0)
    }

    #[test]
    fn the_commented_default_and_empty_configs_are_the_default() {
        for text in
            [include_str!("../../../config/default.yaml"), "", "# nothing\n", "---\n", "{}", "cluster:\nbrokers:\n"]
        {
            assert_eq!(parse(text).unwrap(), Config::default(), "{text}");
        }
    }

    #[test]
    fn a_fault_has_its_line_and_a_way_out() {
        for (text, expected) in [
            (
                "brokers:\n  namespaceSelecter: {}",
                r#"2: unknown key "namespaceSelecter"; did you mean "namespaceSelector"?"#,
            ),
            ("\ncluster: {access: wirte}", r#"2: unknown value "wirte"; did you mean "write"?"#),
            ("results:\n  url: x", r#"2: unknown key "url"; use one of sink, tokenFile"#),
            ("cluster:\n  paused: maybe", r#"2: wrong type for "paused"; use true or false"#),
            ("cluster:\n  maxDeletes: -1", r#"2: wrong type for "maxDeletes"; use a whole number"#),
            ("\nprotectedNamespaces: kube-*", r#"2: wrong type for "protectedNamespaces"; use a list"#),
            ("\nprotectedNamespaces: [kube-.*]", r#"2: "kube-.*" can match no namespace"#),
            ("\nbrokers: true", r#"2: wrong type for "brokers"; use a map"#),
            ("cluster:\n  name: a\n  resync: 10", r#"3: "10" will not do; use a time"#),
            ("cluster:\n  name: a\n  writesPerSecond: 0", "3: use a number from"),
            ("\ninstance: My_Instance", r#"2: "My_Instance" will not do"#),
            ("results:\n  sink: localhost:80", "2: not a URL"),
            ("query:\n  kinds:\n  - pods/v1\n  - pods", r#"4: "pods" is not a kind"#),
            ("cluster:\n  confirm: all", "2: cluster.confirm: all needs the API server"),
            ("brokers:\n  namespaceSelector:\n    matchLabel: {}", r#"3: unknown key "matchLabel"; did you mean"#),
            (
                "exports:\n  kinds:\n  - {apiVersion: a.b/v1, kind: C, paths: {url: 'a[*]'}}",
                r#"3: "a[*]" is not a path"#,
            ),
            ("connections:\n  max: 0", "2: "),
            ("instance: a\ninstance: b", "2: duplicate"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.starts_with(&format!("c.yaml:{expected}")), "{text}\n{error}");
        }
    }

    #[test]
    fn a_key_left_without_a_value_does_not_select_or_expose_everything() {
        for text in ["brokers:\n  namespaceSelector:\n", "protectedNamespaces:\n"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
