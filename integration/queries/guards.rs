//! Access without a cluster, and the limits.

use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use super::*;

fn harmless() -> Value {
    json!({"query": "{ status { access } }"})
}

#[test]
fn on_loopback_no_other_site_can_read() {
    let worker = Chandler::new(&["serve"]).start();
    let client = Client::new(&worker);
    let status = |headers: &[(&str, &str)]| client.post(headers, &harmless()).0;
    assert_eq!([status(&[]), status(&[("origin", &worker.url)]), status(&[("host", "localhost:1")])], [200; 3]);
    let rebound = [("host", "rebound.example"), ("origin", "http://rebound.example")];
    assert_eq!(
        [status(&[("origin", "http://other.example")]), status(&[("origin", "null")]), status(&rebound)],
        [403; 3]
    );
    assert_eq!(status(&[("content-type", "text/plain")]), 415);
    assert_eq!(client.dial(&[("origin", "http://other.example")]).err(), Some(403));
    let mut socket = client.dial(&rebound).unwrap();
    socket.say(&json!({"type": "connection_init"}));
    assert_eq!(socket.hear()["closed"], 4403);
    let mesh = http().get(format!("{}/v1/getEventMesh", worker.url)).header("host", "rebound.example").send().unwrap();
    assert_eq!(mesh.status(), 403);
}

#[test]
fn a_token_file_guards_every_route_and_can_be_rotated() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "first\n").unwrap();
    let (_worker, nobody) =
        holding(&format!("query: {{tokenFile: {:?}}}", file.path()), &[made_up_namespace("a", "1", "enabled")]);
    let statuses =
        |client: &Client| (client.post(&[], &harmless()).0, client.mesh().0, client.connect().1["closed"].take());
    assert_eq!(
        [statuses(&nobody), statuses(&nobody.with("wrong"))],
        [(401, 401, json!(4403)), (401, 401, json!(4403))]
    );
    assert_eq!(statuses(&nobody.with("first")), (200, 200, Value::Null));
    assert_eq!(nobody.post(&[("x-forwarded-access-token", "first"), ("host", "chandler.example")], &harmless()).0, 200);
    std::fs::write(&file, "").unwrap();
    assert_eq!(
        [statuses(&nobody.with("first")).0, nobody.post(&[("x-forwarded-access-token", "")], &harmless()).0],
        [401; 2]
    );
}

#[test]
fn each_limit_is_named_when_it_is_passed() {
    let big = json!({"spec": {"filler": "x".repeat(100_000)}});
    let pods: Vec<Value> =
        (0..1000).map(|n| pod(&format!("a/p{n}"), 1, if n == 0 { big.clone() } else { json!({}) })).collect();
    let (_worker, client) = holding("query: {kinds: [pods/v1]}", &pods);
    let refusal = |query: String| {
        let (status, answer) = client.post(&[], &json!({"query": query}));
        format!("{status} {}", error_in(&answer["errors"]))
    };
    let aliases = |count: usize, field: &str| (0..count).map(|n| format!("a{n}: {field} ")).collect::<String>();
    let get = r#"genericGet(schema: "pods/v1", namespace: "a", name: "p0")"#;
    assert_has(
        refusal(format!("{{ {get} {{ {} kind {} }} }}", "parent { ".repeat(23), "}".repeat(23))),
        "400 LIMIT: a query may be 24 levels",
    );
    assert_has(refusal("{a".repeat(10_000)), "400 LIMIT: a query may be 24 levels");
    assert_has(refusal(format!("{{ {} }}", "__typename ".repeat(501))), "400 LIMIT: a query may have 500 fields");
    assert_has(refusal(format!("{{ __typename {} }}", " ".repeat(33_000))), "400 LIMIT: a query may have 32 KiB");
    assert_has(refusal(" ".repeat(1 << 20)), "413 LIMIT: a request may have 1 MiB");
    assert_has(
        refusal(format!("{{ {get} {{ {} }} }}", aliases(200, "spec(rootField: \"\", fields: [{path: \"\"}])"))),
        "200 LIMIT: an answer may hold 16 MiB",
    );
    let squared = format!(
        r#"{{ genericList(schema: "pods/v1") {{ subResources(schema: "pods/v1") {{ {} }} }} }}"#,
        "__typename ".repeat(400)
    );
    assert_has(refusal(squared), "200 LIMIT: a query with this many fields may return");
    for fields in [aliases(11, "kind"), format!("{}: kind", "a".repeat(65))] {
        assert_has(refusal(format!("{{ {get} {{ {fields} }} }}")), "400 LIMIT: an alias may have 64 bytes");
    }
    let failing =
        r#"query($s: String) { genericList(schema: "pods/v1") { subCount(schema: "pods/v1", fieldSelector: $s) } }"#;
    let errors = |length: usize| client.ask_with(failing, json!({"s": "x".repeat(length)}))["errors"].take();
    assert!(errors(4000).as_array().unwrap().len() == 100 && errors(4000).to_string().len() < 250_000);
    assert_has(error_in(&errors(5000)), "fieldSelector: it may have 4096 bytes");
    assert_has(error_in(&errors(40_000)), "LIMIT: variables may have 32 KiB");
    assert_has(refusal("subscription { pulse }".into()), "needs a WebSocket");
    assert_has(refusal("{ unclosed".into()), "400 BAD_ARGUMENT: query:");
    assert_has(
        refusal(r#"mutation { delete(schema: "pods/v1", namespace: "a", name: "p0") { command } }"#.into()),
        "200 DISABLED",
    );
}

#[test]
fn a_mesh_with_too_many_nodes_or_edges_is_refused_and_a_namespace_of_it_is_not() {
    let eventing = |version: &str, kind: &str, path: String| {
        object(&format!("eventing.knative.dev/{version}"), kind, &path, json!({"spec": {"broker": "b0"}}))
    };
    let brokers =
        |namespace: &'static str, count| (0..count).map(move |n| eventing("v1", "Broker", format!("{namespace}/b{n}")));
    // Each Trigger has an edge from its Broker and from each type, and each type has one from the Broker.
    let dense = |namespace: &'static str, triggers| {
        let types = (0..200).map(move |n| eventing("v1beta2", "EventType", format!("{namespace}/e{n}")));
        let triggers = (0..triggers).map(move |n| eventing("v1", "Trigger", format!("{namespace}/t{n}")));
        brokers(namespace, 1).chain(types).chain(triggers)
    };
    let objects: Vec<Value> = brokers("wide", 5000).chain(dense("under", 98)).chain(dense("over", 99)).collect();
    let (worker, client) = holding("{}", &objects);
    let mesh = |namespace: &str| format!("eventMesh(namespace: {namespace:?}) {{ complete }}");
    assert_eq!(["wide", "under"].map(|namespace| client.one(&mesh(namespace))["complete"].take()), [true; 2]);
    send_all(&worker, brokers("wide", 5001).skip(5000));
    for namespace in ["wide", "over", ""] {
        assert_has(client.fault(&mesh(namespace)), "LIMIT: a mesh may have 5000 nodes and 20000 edges");
    }
}

#[test]
fn events_are_taken_while_the_mesh_for_backstage_is_made() {
    let eventing = |version: &str, kind: &str, name: String| {
        let spec = json!({"broker": "b", "subscriber": {"uri": "http://app.a.svc"}});
        object(&format!("eventing.knative.dev/{version}"), kind, &format!("a/{name}"), json!({"spec": spec}))
    };
    let types = (0..500).map(|n| eventing("v1beta2", "EventType", format!("e{n}")));
    let triggers = (0..500).map(|n| eventing("v1", "Trigger", format!("t{n}")));
    let objects: Vec<Value> = types.chain(triggers).chain([eventing("v1", "Broker", "b".to_owned())]).collect();
    let (worker, client) = holding("query: {kinds: [pods/v1]}", &objects);
    until("the catalog is complete", || client.one("eventTypes(first: 0) { complete }")["complete"] == true);

    let began = Instant::now();
    let reading = std::thread::spawn(move || client.mesh().0);
    let mut longest = Duration::ZERO;
    let mut version = 0;
    while !reading.is_finished() {
        version += 1;
        let sent = Instant::now();
        worker.send(&watch_event("update", &pod("b/p", version, json!({}))));
        longest = longest.max(sent.elapsed());
    }
    let whole = began.elapsed();
    assert_eq!(reading.join().unwrap(), 200);
    assert!(longest < whole / 2, "an event waited {longest:?} of {whole:?}");
}

#[test]
fn the_titles_in_a_mesh_and_in_its_trace_count_towards_the_size_of_the_answer() {
    let event_type = |n: usize| {
        let spec = json!({"broker": "b", "type": format!("{n}{}", "x".repeat(900_000))});
        object("eventing.knative.dev/v1beta2", "EventType", &format!("a/e{n}"), json!({"spec": spec}))
    };
    let broker = object("eventing.knative.dev/v1", "Broker", "a/b", json!({}));
    let objects: Vec<Value> = (0..10).map(event_type).chain([broker]).collect();
    let (_worker, client) = holding("{}", &objects);
    let mesh = "eventMesh { nodes { id } }";
    assert_eq!(client.one(mesh)["nodes"].as_array().map(Vec::len), Some(11));
    let traced = r#"{ eventMesh(through: "brokers.eventing.knative.dev/a/b") { trace { certain } } }"#;
    for query in [format!("{{ one: {mesh} two: {mesh} }}"), traced.to_owned()] {
        assert_has(error_in(&client.ask(&query)["errors"]), "LIMIT: an answer may hold 16 MiB");
    }
}

#[test]
fn the_schema_is_served_as_text_and_by_introspection() {
    let worker = Chandler::new(&["serve"]).start();
    assert_has(
        http().get(format!("{}/graphql", worker.url)).send().unwrap().text().unwrap(),
        "input ResourceFieldInput",
    );
    // As deep as graphql-js asks.
    let types = format!("fragment T on __Type {{ {} kind {} }}", "kind name ofType { ".repeat(9), "}".repeat(9));
    let query = format!(
        "{{ __schema {{ types {{ ...F }} }} }} fragment F on __Type {{ fields {{ name args {{ ...V }} }} }} fragment V on __InputValue {{ type {{ ...T }} }} {types}"
    );
    assert_has(&Client::new(&worker).ask(&query)["data"], "genericGet");
}

#[test]
fn unfinished_queries_leave_room_for_events() {
    let (worker, _) = holding("query: {kinds: [pods/v1]}", &[]);
    let address = worker.url.trim_start_matches("http://");
    let head = format!("POST /graphql HTTP/1.1\r\nHost: {address}\r\nContent-Length: {}\r\n\r\n", 1 << 20);
    let unfinished = [head.into_bytes(), vec![b' '; (1 << 20) - 1]].concat();
    let mut connections = Vec::new();
    for _ in 0..100 {
        let mut connection = TcpStream::connect(address).unwrap();
        connection.write_all(&unfinished).unwrap();
        connections.push(connection);
    }
    until("a further query is refused", || {
        let query = http().post(format!("{}/graphql", worker.url)).header("content-type", "application/json");
        query.body(" ".repeat(1 << 20)).send().unwrap().status() == 503
    });
    let mut large = pod("b/p", 1, json!({}));
    large["metadata"]["annotations"] = json!({"filler": "x".repeat(2 << 20)});
    worker.send(&watch_event("add", &large));
}
