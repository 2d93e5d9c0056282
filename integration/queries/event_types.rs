//! `eventTypes`, and the AsyncAPI documents, which AsyncAPI's own parser judges.

use super::*;

const ASYNCAPI: &str = "catalog: {definitions: asyncapi}";
const ADDRESS: &str = "http://broker-ingress.knative-eventing.svc.cluster.local/shop/default";

fn broker() -> Value {
    object("eventing.knative.dev/v1", "Broker", "shop/default", json!({"status": {"address": {"url": ADDRESS}}}))
}

fn event_type(name: &str, mut spec: Value) -> Value {
    spec["broker"] = "default".into();
    object("eventing.knative.dev/v1beta2", "EventType", &format!("shop/{name}"), json!({"spec": spec}))
}

/// `shop/till` sends `sold`, which has two EventTypes. `books/ledger` gets it, and nothing gets `lost`.
fn shop() -> Vec<Value> {
    let app = |path: &str, annotations: Value| {
        let id = json!({"backstage.io/kubernetes-id": path.split_once('/').unwrap().1});
        [
            object("v1", "Service", path, json!({"metadata": {"labels": id, "annotations": annotations}})),
            object("backstage.io/v1alpha1", "Component", path, json!({"metadata": {"annotations": id}})),
        ]
    };
    let subscriber = json!({"ref": {"apiVersion": "v1", "kind": "Service", "namespace": "books", "name": "ledger"}});
    let spec = json!({"broker": "default", "filter": {"attributes": {"type": "sold"}}, "subscriber": subscriber});
    let schema = json!({"properties": {"price": {"$ref": "#/$defs/price"}}, "$defs": {"price": {"type": "integer"}}});
    let mesh = [
        broker(),
        event_type("sold-eu", json!({"type": "sold", "source": "/eu", "schemaData": schema.to_string()})),
        event_type("sold-us", json!({"type": "sold", "source": "/us", "schemaData": schema.to_string()})),
        event_type("lost", json!({"type": "lost", "description": "![x](http://example.com/x)\n# <b>"})),
        object("eventing.knative.dev/v1", "Trigger", "shop/book", json!({"spec": spec})),
    ];
    [&mesh[..], &app("shop/till", json!({"chandler.dev/sends": "sold"})), &app("books/ledger", json!({}))].concat()
}

/// The definition of each API, and last the namespace's document.
fn all_documents(worker: &Server, client: &Client) -> Vec<String> {
    let feed =
        found("the feed is served", || Some(worker.get("/catalog-info.yaml")).filter(|(status, _)| *status == 200)).1;
    let entities = feed.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let apis =
        entities.filter(|entity| entity["kind"] == "API").inspect(|api| assert_eq!(api["spec"]["type"], "asyncapi"));
    let (status, of_namespace) = client.get("/v1/namespaces/shop/asyncapi.json");
    assert_eq!(status, 200, "{of_namespace}");
    apis.map(|api| api["spec"]["definition"].as_str().unwrap().to_owned()).chain([of_namespace]).collect()
}

#[track_caller]
fn assert_valid(documents: &[String]) {
    assert_eq!(asyncapi_errors(&Vec::from_iter(documents.iter().map(String::as_str))), [""; 0]);
}

#[test]
fn the_query_in_the_manual_says_who_breaks_and_who_sends() {
    let (worker, client) = holding("", &shop());
    until("it has replayed", || worker.get("/catalog-info.yaml").0 == 200);
    let manual = std::fs::read_to_string(in_repository("docs/producers.md")).unwrap();
    let query = manual.split("```graphql\n").nth(1).unwrap().split("```").next().unwrap();
    let party = |component: &str, via: &str, name: &str| json!([{"components": [component], "via": [{"kind": via, "namespace": "shop", "name": name}], "certain": true}]);
    let ask = |me: &str| client.ask_with(query, json!({"me": me}))["data"].take();
    let breaks = json!([{"type": "sold", "consumers": party("component:books/ledger", "Trigger", "book")}]);
    assert_eq!(ask("component:shop/till"), json!({"iSend": {"items": breaks}, "iGet": {"items": []}}));
    let sends = json!([{"type": "sold", "producers": party("component:shop/till", "Service", "till")}]);
    assert_eq!(ask("books/ledger"), json!({"iSend": {"items": []}, "iGet": {"items": sends}}));

    let fields = "{ total next complete items { type hub { name } declarations { name } } }";
    let first = client.one(&format!("eventTypes(first: 1) {fields}"));
    assert_eq!(
        (&first["total"], &first["complete"], &first["items"][0]["type"]),
        (&json!(2), &json!(true), &json!("lost"))
    );
    let sold = json!([{"type": "sold", "hub": {"name": "default"}, "declarations": [{"name": "sold-eu"}, {"name": "sold-us"}]}]);
    assert_eq!(client.one(&format!("eventTypes(after: {}) {fields}", first["next"]))["items"], sold);
    assert_eq!(client.one(&format!(r#"eventTypes(namespace: "shop", type: "sold") {fields}"#))["items"], sold);
}

#[test]
fn a_document_has_the_address_the_attributes_the_schema_and_who_sends_and_receives() {
    let (worker, client) = holding(ASYNCAPI, &shop());
    let documents = all_documents(&worker, &client);
    assert_eq!(documents.len(), 4);
    assert_valid(&documents);
    assert!(!asyncapi_errors(&[&documents[3].replace("integer", "whole")]).is_empty(), "the parser does judge");

    let whole: Value = serde_json::from_str(&documents[3]).unwrap();
    let text = json!({"type": "string"});
    let headers = json!({
        "type": "object",
        "required": ["ce-id", "ce-source", "ce-specversion", "ce-type"],
        "properties": {
            "ce-id": text,
            "ce-source": {"type": "string", "enum": ["/eu", "/us"]},
            "ce-specversion": text,
            "ce-type": {"type": "string", "const": "sold"},
        },
    });
    let message =
        json!({"title": "sold", "headers": headers, "payload": {"properties": {"price": {"type": "integer"}}}});
    assert_eq!(
        whole["channels"]["sold-eu"],
        json!({"title": "sold", "address": ADDRESS, "description": "It is sent to Broker shop/default.", "messages": {"event": message}})
    );
    let operations = whole["operations"].as_object().unwrap().values();
    assert_eq!(
        Vec::from_iter(operations.map(|operation| operation["description"].as_str().unwrap())),
        ["component:books/ledger receives it, by way of Trigger shop/book.", "component:shop/till sends it."]
    );
    assert_has(whole["channels"]["lost"]["description"].as_str().unwrap(), r"!\[x\](http://example.com/x) \# \<b\>");
    assert_eq!(client.get("/v1/namespaces/No_Such/asyncapi.json").0, 400);
}

#[test]
fn no_schema_makes_a_document_invalid_or_leaves_a_reference_to_follow() {
    let doubling = (0..28).map(|level| {
        let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
        (level.to_string(), json!({"allOf": [next, next]}))
    });
    let mut doubling = json!({"$ref": "#/$defs/0", "$defs": Value::from_iter(doubling)});
    doubling["$defs"]["28"] = json!({});
    let cases = [
        (json!({"$ref": "http://schemas.invalid/order.json"}).to_string(), "which is not fetched"),
        (
            json!({"$id": "file:///order", "items": {"$ref": "#"}}).to_string(),
            "The same as a schema that holds this one",
        ),
        (json!({"examples": [{"$ref": "order.json"}], "title": "kept"}).to_string(), "kept"),
        ("type: object\nrequired: [from-yaml]".to_owned(), "from-yaml"),
        ("https://schemas.invalid/a>b".to_owned(), "<https://schemas.invalid/a%3Eb>"),
        (json!({"properties": {"$ref": {}}}).to_string(), "a property called $ref"),
        (json!({"properties": {"__proto__": {"type": "string"}}}).to_string(), "proto"),
        (json!({"properties": {"hasOwnProperty": {}}}).to_string(), "a property called hasOwnProperty"),
        (
            json!({"properties": {"constructor": {}, "toString": {}}, "default": {"hasOwnProperty": 1}}).to_string(),
            "toString",
        ),
        (json!({"$ref": "#/nowhere"}).to_string(), "leads nowhere"),
        (
            json!({"type": "record", "fields": []}).to_string(),
            "type has a value that JSON Schema draft 7 does not allow",
        ),
        (r#"{"enum": [1, 1.0]}"#.to_owned(), "enum has a value"),
        ("{\"type\": ".to_owned(), "not valid JSON"),
        ("syntax = \"proto3\";".to_owned(), "no JSON Schema"),
        (json!({"title": "x".repeat(900_000)}).to_string(), "larger than 64 KiB"),
        (doubling.to_string(), "left out"),
        ("{\"not\":".repeat(100) + "{}" + &"}".repeat(100), "more than 32 levels"),
    ];
    // Every keyword that is passed on, with values of every shape.
    let keywords = "type enum const default examples required items allOf not properties patternProperties minimum \
                    exclusiveMaximum multipleOf minLength uniqueItems pattern title deprecated discriminator schemaFormat";
    let values = json!([null, true, -1, 1.5, "string", [], ["a", "a"], [{}], {}, {"a": 1}, {"a": {}}]);
    let mixed = keywords
        .split_whitespace()
        .flat_map(|key| values.as_array().unwrap().iter().map(move |value| json!({key: value})));
    let schemas = cases.iter().map(|(schema, _)| schema.clone()).chain(mixed.map(|schema| schema.to_string()));
    let types = schemas
        .enumerate()
        .map(|(n, schema)| event_type(&format!("t{n:03}"), json!({"type": format!("t{n}"), "schemaData": schema})));
    let (worker, client) = holding(ASYNCAPI, &Vec::from_iter(types.chain([broker()])));

    let mut documents = all_documents(&worker, &client);
    documents.drain(cases.len()..documents.len() - 1);
    for (document, (_, expected)) in documents.iter().zip(&cases) {
        assert_has(document, expected);
    }
    assert!(documents.iter().all(|document| !document.contains("\"$ref\"") && document.len() < 200_000));
    assert_valid(&documents);
}
