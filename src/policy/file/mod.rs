//! Parses the config file, and finds the file and line of whatever is wrong with it.

mod explain;
mod parts;

pub use parts::{is_part, is_test_file, merge_over, tested_name};

use super::Config;
use crate::settings::{ConfigFile, Flaw};
use crate::syntax::yaml;
use explain::explain;

/// The keys whose value is an expression or a selector.
const NEGATABLE_KEYS: [&str; 7] =
    ["when", "waitFor", "expression", "healthy", "selector", "namespaceSelector", "triggerSelector"];

/// An error of the form `file:line: what is wrong; what to do`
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
    /// Parses the documents of one plain file that are not empty.
    pub fn documents<T: serde::de::DeserializeOwned>(&self) -> Result<Vec<T>, ConfigError> {
        if let Some(index) = self.text.lines().position(|line| line.starts_with("```")) {
            return Err(self.error_on_line(index + 1, yaml::FENCED));
        }
        if let Some((line, cause)) = yaml::misplaced_no_break_space(&self.text) {
            return Err(self.error_on_line(line, cause));
        }
        if let Some(line) = yaml::lost_negation(&self.text, &NEGATABLE_KEYS) {
            return Err(self.error_on_line(line, "YAML drops a ! at the start of a value; put the value in quotes"));
        }
        let parsed =
            serde_saphyr::from_multiple_with_options(&yaml::quote_texts(&self.text), yaml::options(&self.text));
        let documents: Vec<Option<T>> = parsed.map_err(|error| {
            let line = yaml::line_of(&error).unwrap_or(1);
            self.error_on_line(line, explain(&error, &self.text))
        })?;
        Ok(documents.into_iter().flatten().collect())
    }

    /// Parses one plain file, without the checks that span keys.
    fn deserialize(&self) -> Result<Config, ConfigError> {
        let mut documents: Vec<Config> = self.documents()?;
        if documents.len() > 1 {
            return Err(self.error("the config must be one YAML document; remove the --- between its parts"));
        }
        let mut config = documents.pop().unwrap_or_default();
        let file = ConfigFile { name: self.name.as_str().into(), text: self.text.as_str().into() };
        for rule in &mut config.sections.rules.0 {
            rule.file = file.clone();
        }
        Ok(config)
    }

    pub fn parse(&self) -> Result<Config, ConfigError> {
        let parts = self.parts()?;
        let config = if parts.is_empty() { self.deserialize()? } else { self.merge(&parts)? };
        config.check().map_err(|bad| self.error_at_key(bad.key, bad.message))?;
        Ok(config)
    }

    /// Makes an error about the config as a whole.
    pub fn error(&self, message: impl std::fmt::Display) -> ConfigError {
        ConfigError(format!("{}: {message}", self.name))
    }

    pub fn error_on_line(&self, line: usize, message: impl std::fmt::Display) -> ConfigError {
        ConfigError(format!("{}:{line}: {message}", self.name))
    }

    /// Makes an error at the flaw's own line, in the file that has it.
    pub fn locate(&self, flaw: Flaw) -> ConfigError {
        if flaw.line == 0 {
            return self.error(flaw.message);
        }
        let parts = self.parts().unwrap_or_default();
        let named = parts.iter().find(|part| part.name == flaw.file);
        let file = named.or_else(|| parts.iter().rfind(|part| part.text.contains(&flaw.near))).unwrap_or(self);
        file.error_on_line(flaw.line_in(&file.text), flaw.message)
    }

    /// Makes an error at the first line that has the key, in the last file that has it.
    pub fn error_at_key(&self, key: &str, message: impl std::fmt::Display) -> ConfigError {
        let has_key = |line: &str| line.split('#').next().is_some_and(|code| code.contains(&format!("{key}:")));
        let parts = self.parts().unwrap_or_default();
        let files = if parts.is_empty() { std::slice::from_ref(self) } else { &parts };
        for file in files.iter().rev() {
            if let Some(index) = file.text.lines().position(has_key) {
                return file.error_on_line(index + 1, message);
            }
        }
        self.error(message)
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
            ("results:\n  url: x", r#"2: unknown key "url"; use one of sink, announce, tokenFile"#),
            ("vars:\n  a: {b: ${object.c}}", "2: within { } or [ ], a value with ${…} needs quotes"),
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
            ("rules:\n- when: ! vars.off", "2: YAML drops a !"),
            ("rules:\n- for:\n    selector: !off\n  name: r", "3: YAML drops a !"),
            ("connections:\n  max: 0", "2: "),
            ("query:\n  mutations: true", "2: query.mutations needs the API server"),
            ("\nkafka: {topic: a}", "2: the kafka section needs brokers"),
            ("cluster:\n  labels:\n    env: a b", r#"3: "a b" will not do"#),
            ("cluster:\n  labels:\n    a b: c", r#"3: "a b" will not do"#),
            ("\nvars: [a]", r#"2: wrong type for "vars"; use a map"#),
            ("instance: a\ninstance: b", "2: duplicate"),
        ] {
            let error = parse(text).unwrap_err();
            assert!(error.starts_with(&format!("c.yaml:{expected}")), "{text}\n{error}");
        }
    }

    #[test]
    fn rules_left_without_a_value_do_not_pass_for_no_rules() {
        for text in ["rules:\n", "rules: ~\n"] {
            assert!(parse(text).unwrap_err().ends_with("use a list, like [a, b]"), "{text}");
        }
        assert_eq!(parse("rules: []").unwrap(), Config::default());
    }

    #[test]
    fn a_key_left_without_a_value_does_not_select_or_expose_everything() {
        for text in ["brokers:\n  namespaceSelector:\n", "protectedNamespaces:\n"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
