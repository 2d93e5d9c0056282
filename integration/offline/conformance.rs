//! The CloudEvents project's conformance cases, when they are beside the checkout.

use base64::Engine as _;
use serde_json::{Value, json};

use crate::support::*;

#[test]
fn the_http_binding_scenarios_are_accepted() {
    let Some(path) = upstream("cloudevents/features/http-protocol-binding.feature") else {
        return skipped("the HTTP binding scenarios");
    };
    let worker = Chandler::new(&["serve"]).start();
    for scenario in std::fs::read_to_string(path).unwrap().split("Scenario Outline").skip(1) {
        let examples = scenario.split("Examples:").nth(1).unwrap().lines().filter_map(|row| row.split('|').nth(1));
        for content_type in examples.skip(1) {
            let request = scenario.split("\"\"\"").nth(1).unwrap().replace("<contentType>", content_type.trim());
            let (head, body) = request.trim().split_once("\n\n").unwrap();
            let headers = head.lines().filter_map(|line| line.trim().split_once(": "));
            let headers: Vec<_> = headers.filter(|(name, _)| !["Host", "Content-Length"].contains(name)).collect();
            assert_eq!(worker.post(&headers, body), (202, String::new()), "{request}");
        }
    }
    assert_eq!(worker.metric("events_total{outcome=\"ignored\""), 4);
}

#[test]
fn the_sample_events_are_accepted_in_every_mode() {
    let Some(folder) = upstream("cloudevents/yaml") else { return skipped("the CloudEvents samples") };
    let worker = Chandler::new(&["serve"]).start();
    let files =
        walkdir::WalkDir::new(folder).into_iter().map(Result::unwrap).filter(|entry| entry.file_type().is_file());
    let samples: Vec<Value> =
        files.flat_map(|file| documents(&std::fs::read_to_string(file.path()).unwrap())).collect();
    assert!(samples.len() >= 12);
    for sample in &samples {
        let mut attributes = sample["ContextAttributes"].as_object().unwrap().clone();
        let extensions = attributes.remove("Extensions").and_then(|extensions| extensions.as_object().cloned());
        let text = |value: Value| value.as_str().map_or(value.to_string(), |text| text.trim().to_owned());
        let attributes: Vec<_> = attributes
            .into_iter()
            .chain(extensions.unwrap_or_default())
            .map(|(name, value)| (name, text(value)))
            .collect();
        let data = sample["Data"].as_str().unwrap();

        let name =
            |name: &str| if name == "datacontenttype" { "content-type".to_owned() } else { format!("ce-{name}") };
        let names: Vec<String> = attributes.iter().map(|attribute| name(&attribute.0)).collect();
        let headers: Vec<_> =
            names.iter().zip(&attributes).map(|(name, attribute)| (name.as_str(), attribute.1.as_str())).collect();
        assert_eq!(worker.post(&headers, data), (202, String::new()), "{sample}");

        let (mut plain, mut encoded): (Value, Value) =
            (attributes.iter().cloned().collect(), attributes.into_iter().collect());
        plain["data"] = serde_json::from_str(data).unwrap_or(json!(data));
        encoded["data_base64"] = base64::prelude::BASE64_STANDARD.encode(data).into();
        worker.send(&plain);
        assert_eq!(
            worker
                .post(&[("content-type", "application/cloudevents-batch+json")], json!([plain, encoded]).to_string())
                .0,
            202
        );
    }
    assert_eq!(worker.metric("events_total{outcome=\"ignored\""), samples.len() as u64 * 4);
}
