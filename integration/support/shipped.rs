//! Audit events in the shapes that log shippers give them.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};

use super::made_up_namespace;

/// The creation of a selected namespace.
pub fn audit_event(name: &str) -> Value {
    json!({"apiVersion": "audit.k8s.io/v1", "kind": "Event", "level": "RequestResponse", "auditID": name, "stage": "ResponseComplete",
        "verb": "create", "objectRef": {"resource": "namespaces", "name": name}, "responseStatus": {"code": 201},
        "responseObject": made_up_namespace(name, "1", "enabled")})
}

fn audited_secret(name: &str) -> Value {
    let metadata = json!({"namespace": name, "name": "s", "uid": "u", "resourceVersion": "2"});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {"k": "bWFkZS11cC0x"}});
    let mut event = audit_event(name);
    event["objectRef"] = json!({"resource": "secrets", "namespace": name, "name": "s"});
    event["requestObject"] = secret.clone();
    event["responseObject"] = secret;
    event
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// Each body creates a Secret, and then the namespace that is named beside it: the prefix, and the body's shape.
pub fn shipped_bodies(prefix: &str) -> Vec<(String, Vec<u8>)> {
    type Shape = fn(Value, Value) -> Vec<u8>;
    let shapes: [(&str, Shape); 8] = [
        ("array", |first, second| json!([first, second]).to_string().into()),
        ("lines", |first, second| format!("{first}\n{second}\n").into()),
        ("concatenated", |first, second| format!("{first}{second}").into()),
        ("members", |first, second| [first, second].map(|event| gzip(&format!("{event}\n"))).concat()),
        ("fluent-bit", |first, second| {
            json!([first, second].map(|event| json!({"date": 1.5, "log": event.to_string()}))).to_string().into()
        }),
        ("vector", |first, second| {
            [first, second].map(|event| json!({"message": event.to_string()}).to_string()).join("\n").into()
        }),
        ("firehose", |first, second| {
            let cloudwatch = |event: Value| gzip(&json!({"logEvents": [{"message": event.to_string()}]}).to_string());
            let records = [first, second].map(|event| json!({"data": BASE64_STANDARD.encode(cloudwatch(event))}));
            json!({"requestId": "1", "timestamp": 1, "records": records}).to_string().into()
        }),
        ("gke", |first, second| {
            let payload = json!({"serviceName": "k8s.io", "methodName": "io.k8s.core.v1.namespaces.create",
                "resourceName": format!("core/v1/namespaces/{}", second["auditID"].as_str().unwrap()),
                "response": second["responseObject"]});
            json!([first, {"message": json!({"protoPayload": payload}).to_string()}]).to_string().into()
        }),
    ];
    let body = |(shape_name, shape): (&str, Shape)| {
        let name = format!("{prefix}-{shape_name}");
        let body = shape(audited_secret(&name), audit_event(&name));
        (name, body)
    };
    shapes.into_iter().map(body).collect()
}
