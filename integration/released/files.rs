//! The files in `fixtures/released/1`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde_json::Value;

use crate::support::in_repository;

/// What a binary was seen to do, and the file in which the release's is recorded.
pub struct Observed {
    pub file: String,
    pub content: Content,
}

pub enum Content {
    /// A later build gives exactly this text.
    Text(String),
    /// One fact to a line. A later build may have more.
    Facts(BTreeSet<String>),
    /// One JSON object to a line. A later build may have more objects, and more fields in each.
    Objects(Vec<Value>),
}

impl Observed {
    pub fn text(file: &str, text: String) -> Self {
        Self { file: file.to_owned(), content: Content::Text(text) }
    }

    pub fn facts(file: &str, facts: BTreeSet<String>) -> Self {
        Self { file: file.to_owned(), content: Content::Facts(facts) }
    }

    pub fn objects(file: &str, objects: Vec<Value>) -> Self {
        Self { file: file.to_owned(), content: Content::Objects(objects) }
    }

    pub fn object(file: &str, object: Value) -> Self {
        Self::objects(file, vec![object])
    }
}

pub fn path(file: &str) -> PathBuf {
    in_repository("integration/fixtures/released/1").join(file)
}

pub fn read(file: &str) -> String {
    let text = std::fs::read_to_string(path(file)).unwrap_or_else(|error| panic!("cannot read {file}: {error}"));
    assert!(!text.is_empty(), "{file} is empty");
    text
}

pub fn read_objects(file: &str) -> Vec<Value> {
    read(file).lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

pub fn read_object(file: &str) -> Value {
    read_objects(file).remove(0)
}

pub fn write(observed: &Observed) {
    let text = match &observed.content {
        Content::Text(text) => text.clone(),
        Content::Facts(facts) => facts.iter().map(|fact| format!("{fact}\n")).collect(),
        Content::Objects(objects) => objects.iter().map(|object| format!("{object}\n")).collect(),
    };
    let path = path(&observed.file);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
}
