//! Manifests, event files and configs as editors, shells and web pages leave them. Each gives the clean file's result,
//! or a message with the line and the cause.

use std::io::Write;

use serde_json::{Value, json};

use crate::support::*;

const MANIFESTS: &str = "\
apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    eventing.knative.dev/injection: enabled
  annotations:
    note: café
---
apiVersion: v1
kind: Namespace
metadata: {name: quiet}
";

const CONFIG: &str = "\
brokers:
  name: main
rules:
- name: note
  for: {apiVersion: v1, kind: Namespace, selector: eventing.knative.dev/injection}
  objects:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: note}
    data:
      note: olé, ${object.metadata.annotations.note}
";

fn plan(config: impl AsRef<[u8]>, input: impl AsRef<[u8]>) -> Finished {
    Chandler::new(&["plan", "-o", "json", "-c", "c", "input"]).file("c", config).file("input", input).run()
}

fn list() -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": documents(MANIFESTS)})
}

fn events() -> Vec<String> {
    documents(MANIFESTS).iter().map(|object| watch_event("add", object).to_string()).collect()
}

fn encodings(text: &str) -> Vec<Vec<u8>> {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    vec![
        text.into(),
        text.trim_end().into(),
        text.replace('\n', "\r").into(),
        text.replace('\n', "  \n").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ]
}

fn latin1(text: &str) -> Vec<u8> {
    text.chars().map(|c| u8::try_from(c).unwrap()).collect()
}

#[test]
fn how_a_file_was_saved_changes_nothing() {
    let clean = plan(CONFIG, MANIFESTS).json();
    assert_eq!([&clean["items"][0]["metadata"]["name"], &clean["items"][1]["data"]["note"]], ["main", "olé, café"]);
    for text in [
        format!("---\n# nothing\n---\n\n{MANIFESTS}---\n...\n"),
        format!("// exported\n{:#}", list()).replace("  ", "\t"),
        serde_saphyr::to_string(&list()).unwrap(),
        format!("[{}]", events().join(",\n")),
        events().join("\n\n"),
        events().concat(),
    ] {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        gzip.write_all(format!("\u{feff}{text}").as_bytes()).unwrap();
        for bytes in encodings(&text).into_iter().chain([gzip.finish().unwrap()]) {
            assert_eq!(plan(CONFIG, &bytes).json(), clean, "{text}");
            assert_eq!(
                Chandler::new(&["plan", "-o", "json", "-"]).config(CONFIG).run_with(&bytes).json(),
                clean,
                "{text}"
            );
        }
    }
    for config in encodings(&format!("---\n{CONFIG}...\n")) {
        assert_eq!(plan(config, MANIFESTS).json(), clean);
    }
}

#[test]
fn what_cannot_be_read_for_certain_is_refused_with_its_line_and_cause() {
    let (pretty, event) = (format!("{:#}", list()), &events()[0]);
    let fenced = |text: &str| format!("```yaml\n{text}\n```\n").into_bytes();
    let inputs: [(Vec<u8>, &str); _] = [
        (fenced(MANIFESTS), "1: a Markdown code fence"),
        (fenced(&pretty), "1: a Markdown code fence"),
        (MANIFESTS.replace("  ", "\t").into(), "4: not valid YAML: a tab; indent with spaces"),
        (MANIFESTS.replacen("kind: ", "kind:\u{a0}", 1).into(), "2: a no-break space"),
        (MANIFESTS.replace("note: ", "note:\u{a0}").into(), "8: a no-break space"),
        (MANIFESTS.replace("  ", "\u{a0}\u{a0}").into(), "4: a no-break space"),
        (latin1(MANIFESTS), "8: not UTF-8 or UTF-16 text"),
        (MANIFESTS.replacen("Namespace", "Namespace.", 1).into(), "1: its kind has a space or another character"),
        (event.replace("\"Namespace\"", "\" Namespace\"").into(), "1: its kind has a space or another character"),
        (
            MANIFESTS.replace("enabled", "yes").into(),
            "1: Namespace shop: the label \"eventing.knative.dev/injection\" is not a string",
        ),
        (pretty.replace("\"List\"", "\"List\",").into(), "trailing comma"),
        (pretty.replacen('\n', "\n  \"a\": 1, // why\n", 1).into(), "2: not valid JSON: a comment"),
        (pretty.replacen('\n', "\n  // why\n", 1).into(), "2: not valid JSON: a comment"),
        (pretty.replacen("\"v1\"", "“v1”", 1).into(), "2: not valid JSON: a quotation mark other than"),
        (pretty.replacen(": ", ":\u{a0}", 1).into(), "2: not valid JSON: a no-break space"),
        (event[..event.len() - 9].into(), "1: not valid JSON: the record is cut short"),
        (
            event.replacen('{', r#"{"time":"2026-01-02T03:04:05+0100","#, 1).into(),
            "1: not a valid CloudEvent: time must be in RFC 3339",
        ),
    ];
    let configs: [(Vec<u8>, &str); _] = [
        (fenced(CONFIG), "c:1: a Markdown code fence"),
        (CONFIG.replace("  name: main", "\tname: main").into(), "c:2: tabs"),
        (CONFIG.replace("name: main", "name:\u{a0}main").into(), "c:2: a no-break space"),
        (CONFIG.replace("  ", "\u{a0}\u{a0}").into(), "c:2: a no-break space"),
        (CONFIG.replace("main", "“main”").into(), "c:2: \"“main”\" will not do"),
        (latin1(CONFIG), "valid UTF-8"),
    ];
    let outcomes = inputs.into_iter().map(|(input, cause)| (plan(CONFIG, input), cause));
    let outcomes = outcomes.chain(configs.into_iter().map(|(config, cause)| (plan(config, MANIFESTS), cause)));
    let unnamed = outcomes.filter(|(finished, cause)| finished.status != 2 || !finished.stderr.contains(cause));
    let unnamed: Vec<_> = unnamed.map(|(finished, cause)| (cause, finished.stderr)).collect();
    assert!(unnamed.is_empty(), "{unnamed:#?}");
}

#[test]
fn the_examples_in_a_folders_readme_are_no_input() {
    let readme = format!("# Namespaces\n\n```yaml\n{MANIFESTS}```\n");
    let plan = Chandler::new(&["plan", "-o", "json", "in"]).file("in/README.md", readme).run().json();
    assert_eq!(plan["items"], json!([]));
}
