//! What shippers send, by each route that needs no other server.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::json;

use crate::support::*;

const STRUCTURED: (&str, &str) = ("content-type", "application/cloudevents+json");
const GZIP: (&str, &str) = ("content-encoding", "gzip");
const FOREIGN: [(&str, &str); 4] = [("ce-specversion", "1.0"), ("ce-id", "1"), ("ce-source", "s"), ("ce-type", "log")];

fn in_event(body: &[u8]) -> String {
    json!({"specversion": "1.0", "id": "1", "source": "s", "type": "log", "data_base64": BASE64_STANDARD.encode(body)})
        .to_string()
}

#[test]
fn every_shape_is_read_by_every_route() {
    let worker = Chandler::new(&["serve"]).start();
    type Route<'a> = (&'a str, &'a [(&'a str, &'a str)], fn(Vec<u8>) -> Vec<u8>);
    let routes: [Route<'_>; 5] = [
        ("bare", &[], |body| body),
        ("binary", &FOREIGN, |body| body),
        ("structured", &[STRUCTURED], |body| in_event(&body).into()),
        ("encoded", &[STRUCTURED, GZIP], |body| gzip(&in_event(&body))),
        ("batch", &[("content-type", "application/cloudevents-batch+json"), GZIP], |body| {
            gzip(&format!("[{}]", in_event(&body)))
        }),
    ];
    for (route, headers, wrap) in routes {
        for (name, body) in shipped_bodies(route) {
            assert_eq!(worker.post(headers, wrap(body)), (202, String::new()), "{name}");
            until(&name, || worker.results().iter().any(|result| result["namespace"] == name));
        }
    }
    for (name, body) in shipped_bodies("file") {
        assert_eq!(
            Chandler::new(&["plan", "-o", "json"]).run_with(&body).json()["items"][0]["metadata"]["namespace"],
            name
        );
    }
}

#[test]
fn what_cannot_be_read_is_refused_with_its_cause_and_costs_no_other_record() {
    let worker = Chandler::new(&["serve"]).start();
    let [first, last] = ["first", "last"].map(|name| audit_event(name).to_string());
    let packed = gzip(&first);
    for (headers, body, cause) in [
        (&FOREIGN[..], format!("{first}\n{}\n{last}\n", &first[..40]).into_bytes(), "item 2: not valid JSON"),
        (&FOREIGN, packed[..packed.len() - 20].to_vec(), "not valid gzip"),
        (&[&FOREIGN[..], &[("content-encoding", "zstd")]].concat(), b"(".to_vec(), "zstd is not supported"),
        (&[], br#"[{"log": "started"}]"#.to_vec(), "not a CloudEvent"),
    ] {
        let (status, line) = worker.post(headers, body);
        assert!(status == 400 && line.contains(cause), "{status} {line}");
    }
    until("the whole records are planned", || worker.metric("targets ") == 2);
    assert_eq!(worker.post(&FOREIGN, "{somebody else's").0, 202);
}

#[test]
fn the_events_of_a_batch_share_what_a_request_may_unpack_to() {
    let worker = Chandler::new(&["serve"]).start();
    let event = in_event(&gzip(&" ".repeat(12 << 20)));
    let batch = format!("[{event},{event},{event}]");
    let answer = worker.post(&[("content-type", "application/cloudevents-batch+json")], batch);
    assert_eq!(answer, (400, "event 3: data: it unpacks to more than 32 MiB\n".to_owned()));
}
