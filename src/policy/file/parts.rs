//! A config in several files: a folder, or the ConfigMap that is mounted as one. Kustomize can add a file to a
//! ConfigMap but cannot edit one, so this is how components and overlays each set their own keys.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Config, ConfigError, Source};
use crate::planners::Sections;
use crate::syntax::{json, yaml};

/// The label that tells the config from the other ConfigMaps in a stream of manifests.
const LABEL: &str = "chandler.dev/config";

/// Whether a file of that name in a folder is a part of the config.
pub fn is_part(name: &str) -> bool {
    !name.starts_with('.') && [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end))
}

/// The name alone does not tell. Passing over a config's part that happens to have such a name would release its targets.
pub fn is_test_file(name: &str, text: &str) -> bool {
    tested_name(name).is_some() && text.lines().any(|line| line.starts_with("cases:"))
}

/// `x` for the test file `x.test.yaml`. None for any other file.
pub fn tested_name(name: &str) -> Option<&str> {
    name.strip_suffix(".test.yaml").or_else(|| name.strip_suffix(".test.yml"))
}

impl Source {
    /// Makes one source of a folder's files, which are given by name. Its text is that of a ConfigMap with them.
    pub fn of_folder(name: String, files: BTreeMap<String, String>) -> Self {
        Self { text: json::yaml_safe(&json!({"apiVersion": "v1", "kind": "ConfigMap", "data": files})), name }
    }

    /// Returns the files in the order of their names, or none if this is one plain file.
    pub(super) fn parts(&self) -> Result<Vec<Self>, ConfigError> {
        let documents = yaml::parse_all(&self.text).unwrap_or_default();
        if !documents.first().is_some_and(|first| first["apiVersion"].is_string() && first["kind"].is_string()) {
            return Ok(Vec::new());
        }
        let is_ours = |found: &&Value| documents.len() == 1 || !found["metadata"]["labels"][LABEL].is_null();
        let ours: Vec<&Value> = documents.iter().filter(|found| found["kind"] == "ConfigMap").filter(is_ours).collect();
        let [config_map] = ours[..] else {
            if self.has_only_rule_objects() {
                return Err(
                    self.error("a Rule object is no config; give it to `plan` as an input, or to `rbac --rule`")
                );
            }
            let count = ours.len();
            return Err(self.error(format!("these manifests need one ConfigMap labelled {LABEL}, and have {count}")));
        };
        let files = config_map["data"].as_object().into_iter().flatten().filter(|(name, _)| is_part(name));
        let part = |(name, text): (&String, &Value)| Self {
            name: format!("{}/{name}", self.name.trim_end_matches('/')),
            text: text.as_str().unwrap_or_default().to_owned(),
        };
        let mut parts: Vec<Self> = files.map(part).filter(|part| !is_test_file(&part.name, &part.text)).collect();
        parts.sort_by(|a, b| a.name.cmp(&b.name));
        if parts.is_empty() { Err(self.error("there is no .yaml file in it")) } else { Ok(parts) }
    }

    /// Merges the parts in order. Each is read alone first, so that an error has its file and line.
    pub(super) fn merge(&self, parts: &[Self]) -> Result<Config, ConfigError> {
        let mut merged = json!({});
        let mut rules = Vec::new();
        for part in parts {
            if part.text.trim().is_empty() {
                return Err(part.error("the file is empty; write {} if it has nothing to say"));
            }
            let mut alone = part.deserialize()?;
            // If the later list replaced the earlier, the earlier rules' targets would be deleted.
            rules.append(&mut alone.sections.rules.0);
            let mut keys = part.keys();
            json::take(&mut keys, "rules");
            // Merging goes through untyped values, which must not change what the part says.
            if self.with_keys(&keys).deserialize().ok() != Some(alone) {
                return Err(part.error("some text in it reads as a number or a boolean, like 1.10 or yes; quote it"));
            }
            merge_part(&mut merged, keys);
        }
        let mut config = self.with_keys(&merged).deserialize()?;
        config.sections.rules.0 = rules;
        Ok(config)
    }

    /// The top-level map without types, as `parse` merges it, for a config that has passed that.
    pub fn merged_keys(&self) -> Value {
        let parts = self.parts().unwrap_or_default();
        if parts.is_empty() {
            return self.keys();
        }
        let mut merged = json!({});
        let mut rules = Vec::new();
        for part in parts {
            let mut keys = part.keys();
            rules.extend(json::take_items(&mut keys, "rules"));
            merge_part(&mut merged, keys);
        }
        merge_over(&mut merged, json!({"rules": rules}));
        merged
    }

    /// Returns the top-level map of one plain file, without types.
    fn keys(&self) -> Value {
        yaml::parse_all(&self.text).unwrap_or_default().pop().unwrap_or_else(|| json!({}))
    }

    fn with_keys(&self, keys: &Value) -> Self {
        Self { name: self.name.clone(), text: yaml::write(keys) }
    }
}

/// Merges one part's keys, without its rules, into those of the parts before it.
fn merge_part(merged: &mut Value, mut keys: Value) {
    Sections::prepare_merge(merged, &mut keys);
    merge_over(merged, keys);
}

/// Merges a later value into an earlier one. Maps are merged and anything else is replaced.
/// A selector is one value: two merged would select fewer objects than either.
pub fn merge_over(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            for (key, value) in later {
                if key.ends_with("Selector") {
                    earlier.insert(key, value);
                } else {
                    merge_over(earlier.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        // A section whose keys are all commented out changes nothing.
        (Value::Object(_), Value::Null) => {}
        (earlier, later) => *earlier = later,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::disk::read_config;
    use crate::engine::Setup;

    fn folder(files: &[(&str, &str)]) -> Result<Config, String> {
        let dir = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::write(dir.path().join(name), text).unwrap();
        }
        let config = read_config(dir.path()).and_then(|source| Setup::load(&source).and_then(|_| source.parse()));
        config.map_err(|error| error.0.replace(dir.path().to_str().unwrap(), "d"))
    }

    fn one(text: &str) -> Result<Config, String> {
        Source { name: "c".into(), text: text.into() }.parse().map_err(|error| error.0)
    }

    #[test]
    fn later_files_merge_maps_and_replace_the_rest() {
        let merged = folder(&[
            ("2.yaml", "cluster: {access: write}\nprotectedNamespaces: [b]\nbrokers: {namespaceSelector: {}, env: {}}"),
            ("1.yaml", "cluster: {access: read, name: x}\nprotectedNamespaces: [a]\nsenders: {worker: none}"),
            ("0.yaml", "brokers: {name: hub, namespaceSelector: {matchLabels: {a: b}}, env: {URL: {}}}"),
            ("3.yaml", "cluster:\n  # paused: true\nsenders: {worker: {tokenFile: t}}"),
            ("4.yaml", "cluster: {confirm: all}"),
            ("5.yaml", "# nothing\n"),
            ("README.md", "not: a config"),
            (".6.yaml", "hidden: true"),
        ]);
        let whole = "cluster: {access: write, name: x, confirm: all}\nprotectedNamespaces: [b]
brokers: {name: hub, namespaceSelector: {}, env: {}}\nsenders: {worker: {tokenFile: t}}";
        assert_eq!(merged.unwrap(), one(whole).unwrap());
    }

    #[test]
    fn a_selector_under_sugars_key_replaces_the_earlier_one_under_either() {
        let later = "brokers: {namespace-selector: {matchLabels: {c: d}}, trigger-selector: {}}";
        for earlier in [
            "brokers: {namespace-selector: {matchLabels: {a: b}}, trigger-selector: {matchLabels: {a: b}}}",
            "brokers: {namespaceSelector: a=b, triggerSelector: a=b}",
        ] {
            assert_eq!(folder(&[("1.yaml", earlier), ("2.yaml", later)]), one(later), "{earlier}");
        }
    }

    #[test]
    fn an_empty_env_replaces_the_earlier_one_also_where_it_is_a_variables_name() {
        let earlier = "brokers: {env: {env: {apiVersion: v1, kind: Service, name: s}}}";
        for later in ["brokers: {env: {}}", "brokers: {env: {env: {}}}"] {
            assert_eq!(folder(&[("1.yaml", earlier), ("2.yaml", later)]), one(later), "{later}");
        }
    }

    #[test]
    fn each_file_adds_its_rules_and_its_vars() {
        let rules = |name: &str| {
            format!("rules: [{{name: {name}, for: {{apiVersion: v1, kind: Pod}}, copy: [{{kind: Secret, name: s}}]}}]")
        };
        let config = folder(&[
            ("1.yaml", &format!("{}\nvars: {{a: 1, b: {{c: [2], d: 3}}}}\ncluster: {{labels: {{e: f}}}}", rules("z"))),
            ("2.yaml", "rules: []\nvars:"),
            ("3.yaml", &format!("{}\nvars: {{b: {{c: [4]}}}}\ncluster: {{labels: {{g: h}}}}", rules("a"))),
        ]);
        let Config { settings, sections, .. } = config.unwrap();
        assert_eq!(Vec::from_iter(sections.rules.0.iter().map(|rule| &rule.name.value.0)), ["z", "a"]);
        assert_eq!(json!(settings.vars), json!({"a": 1, "b": {"c": [4], "d": 3}}));
        assert_eq!(json!(settings.cluster.labels), json!({"e": "f", "g": "h"}));
    }

    #[test]
    fn the_commented_default_survives_a_merge() {
        assert_eq!(folder(&[("a.yaml", include_str!("../../../config/default.yaml"))]).unwrap(), Config::default());
    }

    #[test]
    fn a_fault_has_its_own_file_and_line() {
        let rule = "rules:\n- name: r\n  for: {apiVersion: v1, kind: Namespace}\n  copy: [{kind: Secret, namespace: a, name: b}]\n";
        let bad_rule = format!("{rule}  when: 'a +'");
        for (first, second, expected) in [
            ("{}", "\nclutser: {}", "d/b.yaml:2: unknown key"),
            ("\ncluster: {confirm: all}", "{}", "d/a.yaml:2: cluster.confirm: all needs"),
            (bad_rule.as_str(), "instance: x", "d/a.yaml:5: rule r"),
            (rule, &format!("\n{rule}"), "d/b.yaml:3: rule r: the name is taken by the rule at d/a.yaml:2;"),
            (&bad_rule, &bad_rule.replace("name: r", "name: s"), "d/a.yaml:5: rule r"),
            (&format!("# a +\n{rule}"), &bad_rule.replace("name: r", "name: s"), "d/b.yaml:5: rule s"),
            (
                &format!("{rule}  lookups: [widgets.example.com/v1]"),
                &format!("{}  lookups: [widgets.example.com/v2]", rule.replace("name: r", "name: s")),
                "d/b.yaml:2: rule s: ",
            ),
            ("{}", "", "d/b.yaml: the file is empty"),
            ("catalog: {lifecycle: 1.10}", "{}", "d/a.yaml: some text in it reads as a number"),
        ] {
            let error = folder(&[("a.yaml", first), ("b.yaml", second)]).unwrap_err();
            assert!(error.starts_with(expected), "{error}");
        }
        assert_eq!(folder(&[]).unwrap_err(), "d: there is no .yaml file in it");
    }

    #[test]
    fn the_config_is_found_among_manifests() {
        let config_map = |labels: &str, instance: &str| {
            format!(
                "---\napiVersion: v1\nkind: ConfigMap\nmetadata: {{labels: {labels}}}\ndata: {{a.yaml: 'instance: {instance}'}}\n"
            )
        };
        let ours = config_map("{chandler.dev/config: 'true'}", "ours");
        let other = config_map("{}", "other");
        assert_eq!(one(&format!("{other}{ours}")).unwrap().settings.instance, "ours");
        assert_eq!(one(&other).unwrap().settings.instance, "other");
        assert!(one(&other.repeat(2)).unwrap_err().ends_with("and have 0"));
    }
}
