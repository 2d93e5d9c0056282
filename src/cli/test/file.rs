//! Parses a test file. `docs/rule-tests.md` explains each key.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::verdicts::ExpectedVerdicts;
use crate::policy::{ConfigError, Source};
use crate::settings::Located;

pub type Vars = Option<Map<String, Value>>;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TestFile {
    /// Merged over the config's.
    pub vars: Vars,
    /// Each is planned by itself.
    #[serde(default)]
    pub cases: Vec<Located<Case>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Case {
    /// What the case shows.
    pub name: String,
    /// Merged over the file's.
    pub vars: Vars,
    /// All that the cluster has: subjects, and whatever the rule looks up or copies.
    #[schemars(with = "Vec<Map<String, Value>>")]
    pub objects: Vec<Located<Value>>,
    /// Every claimed object, whole. `--update` writes it.
    #[schemars(with = "Option<Vec<Map<String, Value>>>")]
    pub expect: Option<Vec<Located<Value>>>,
    /// The verdicts on the subjects, like {shop: Selected}.
    #[serde(rename = "verdicts")]
    written_verdicts: Option<Located<Value>>,
    #[serde(skip)]
    pub verdicts: Option<ExpectedVerdicts>,
}

impl TestFile {
    pub fn parse(source: &Source) -> Result<Self, ConfigError> {
        let mut documents: Vec<Self> = source.documents()?;
        if documents.len() > 1 {
            return Err(source.error("a test file must be one YAML document; put all its cases in one list"));
        }
        let Some(mut file) = documents.pop().filter(|file| !file.cases.is_empty()) else {
            return Err(source.error_on_line(1, "there is no case; a test file needs a list under cases"));
        };
        for Located { value: case, .. } in &mut file.cases {
            let mut objects = case.objects.iter().chain(case.expect.iter().flatten());
            if let Some(bad) = objects.find(|object| !object.value["kind"].is_string()) {
                return Err(source.error_on_line(bad.line, "not a Kubernetes object: it needs apiVersion and kind"));
            }
            if let Some(Located { line, value }) = case.written_verdicts.take() {
                let verdicts = ExpectedVerdicts::parse(&value);
                case.verdicts =
                    Some(verdicts.map_err(|cause| source.error_on_line(line, format!("verdicts: {cause}")))?);
            }
        }
        Ok(file)
    }
}

impl Case {
    pub fn expected_objects(&self) -> Vec<&Value> {
        self.expect.iter().flatten().map(|object| &object.value).collect()
    }
}
