//! Random histories of a mesh with every sort of part, among so few names that all of them meet.

use std::collections::BTreeSet;
use std::time::Instant;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::catalog::{Catalog, Directory};
use crate::engine::{Engine, Input, Setup};
use crate::object::{Cause, Change, Key, Kind, Object, Version};
use crate::policy::Source;
use crate::protocol::Component;
use crate::settings::Access;
use crate::syntax::json::items;
use crate::testing::seeds::{self, pick};

type KindName = (&'static str, &'static str);

const BROKER: KindName = ("eventing.knative.dev/v1", "Broker");
const TRIGGER: KindName = ("eventing.knative.dev/v1", "Trigger");
const EVENT_TYPE: KindName = ("eventing.knative.dev/v1beta2", "EventType");
const CHANNEL: KindName = ("messaging.knative.dev/v1", "Channel");
const BACKING: KindName = ("messaging.knative.dev/v1", "InMemoryChannel");
const SUBSCRIPTION: KindName = ("messaging.knative.dev/v1", "Subscription");
const BINDING: KindName = ("sources.knative.dev/v1", "SinkBinding");
const SEQUENCE: KindName = ("flows.knative.dev/v1", "Sequence");
const SERVICE: KindName = ("v1", "Service");

const HUBS: &[KindName] = &[BROKER, BROKER, BROKER, CHANNEL, BACKING, SEQUENCE];
const OTHERS: &[KindName] = &[TRIGGER, SUBSCRIPTION, BINDING, SERVICE];
const TYPES: &[&str] = &["s", "s", "t"];
const SOURCES: &[&str] = &["", "/1", "/2"];

fn any_key(rng: &mut Rng, kinds: &[KindName]) -> Key {
    let kind = pick(rng, kinds);
    let name =
        if kind == EVENT_TYPE { pick(rng, &["x", "y", "et-1", "et-2", "et-3"]) } else { pick(rng, &["x", "x", "y"]) };
    Key::new(&Kind::new(kind.0, kind.1), if rng.u8(..8) == 0 { "b" } else { "a" }, name)
}

fn any_object(rng: &mut Rng, key: &Key) -> Value {
    let anything = [HUBS, OTHERS].concat();
    let destination = |rng: &mut Rng| json!({"ref": any_key(rng, &[HUBS, &[SERVICE; 3]].concat()).reference()});
    let attributes = |rng: &mut Rng| json!({"type": pick(rng, TYPES), "source": pick(rng, SOURCES)});
    let labels = json!({"backstage.io/kubernetes-id": pick(rng, &["x", "y"])});
    let mut value = json!({"metadata": {"namespace": key.namespace(), "name": key.name(), "labels": labels}});
    if rng.u8(..4) == 0 {
        let mut owner = any_key(rng, &[BROKER, TRIGGER, SEQUENCE, CHANNEL, CHANNEL, BINDING]).reference();
        owner["controller"] = true.into();
        value["metadata"]["ownerReferences"] = json!([owner]);
    }
    if rng.u8(..4) == 0 {
        let to = pick(rng, &["", "x", "b/x"]);
        value["metadata"]["annotations"] = json!({"chandler.dev/sends": pick(rng, TYPES), "chandler.dev/sends-to": to});
    }
    value["spec"] = match key.kind().name() {
        "EventType" => {
            let mut spec = attributes(rng);
            let kinds = if rng.bool() { HUBS } else { &anything };
            spec["reference"] = any_key(rng, kinds).reference();
            if key.name().starts_with("et-") {
                value["metadata"]["ownerReferences"] = json!([spec["reference"]]);
            }
            spec
        }
        "Trigger" => {
            let filter = json!({"attributes": if rng.bool() { attributes(rng) } else { json!({}) }});
            json!({"brokerRef": any_key(rng, &[BROKER]).reference(), "filter": filter, "subscriber": destination(rng)})
        }
        "Subscription" => json!({
            "channel": any_key(rng, &[CHANNEL, BACKING]).reference(),
            "subscriber": rng.bool().then(|| destination(rng)),
            "reply": rng.bool().then(|| destination(rng)),
        }),
        "Sequence" => json!({"steps": [destination(rng), destination(rng)], "reply": destination(rng)}),
        "SinkBinding" => {
            value["status"] = json!({"ceAttributes": rng.bool().then(|| [attributes(rng)])});
            json!({"sink": rng.bool().then(|| destination(rng)), "subject": any_key(rng, &[SERVICE]).reference()})
        }
        _ => json!({}),
    };
    value
}

fn directory() -> Directory {
    let component = |id: &str| Component {
        id: Some(id.to_owned()),
        label_selector: None,
        namespace: "a".to_owned(),
        name: id.to_owned(),
        kubernetes_namespace: None,
    };
    ["x", "y"].map(component).into_iter().collect()
}

/// Each pair of a sender and a type that it provides, as the senders' entities say and as the types' parties do.
fn pairs_from_both_sides(engine: &Engine) -> [BTreeSet<(Key, String)>; 2] {
    let catalog = engine.catalog();
    let mut of_senders = BTreeSet::new();
    for (key, entity) in catalog.iter() {
        let value = entity.value();
        if !matches!(value["spec"]["type"].as_str(), Some("broker" | "channel")) {
            let apis = items(&value, "/spec/providesApis").iter().filter_map(Value::as_str);
            of_senders.extend(apis.map(|api| (key.clone(), api.to_owned())));
        }
    }
    let mut of_types = BTreeSet::new();
    for key in catalog.event_types(None) {
        let producers = catalog.topic(&key, true, engine.world().mirror).unwrap().parties.producers;
        let api = catalog.entity(&key).unwrap().reference.to_string();
        of_types.extend(producers.iter().map(|party| (party.via[0].clone(), api.clone())));
    }
    [of_senders, of_types]
}

#[test]
fn after_every_change_the_catalog_is_as_if_rebuilt_and_senders_and_types_agree() {
    let setup = Setup::load(&Source { name: "c".into(), text: "catalog: {definitions: asyncapi}".into() }).unwrap();
    let kinds = [HUBS, OTHERS, &[TRIGGER], &[EVENT_TYPE; 7]].concat();
    let mut pairs = 0;
    let mut folded = 0;
    let is_usual = seeds::each(15, |rng| {
        let mut engine = Engine::new(setup.clone(), Access::None, Instant::now());
        engine.step(Input::Components(directory().into()), Instant::now());
        let listed_at = rng.u32(1..100);
        for version in 1..=150 {
            let key = any_key(rng, &kinds);
            let mut value = any_object(rng, &key);
            value["metadata"]["resourceVersion"] = version.to_string().into();
            let change = match rng.u8(..5) {
                0 => Change::Absent { key, version: Version::parse(&version.to_string()) },
                _ => Change::Seen(Object::parse(key.kind(), value).unwrap().into()),
            };
            let told = format!("{change:?}");
            engine.step(Input::Event(vec![change.into()], Cause::default()), Instant::now());
            if version == listed_at {
                engine.step(Input::Replayed, Instant::now());
            }

            let rebuilt = Catalog::with_directory(setup.for_catalog(), engine.world().mirror, Some(directory()));
            for (key, _) in rebuilt.iter().chain(engine.catalog().iter()) {
                assert_eq!(engine.catalog().entity(key), rebuilt.entity(key), "{key} after {told}");
            }
            assert_eq!(engine.catalog().footprint(), rebuilt.footprint(), "{told}");
            let [of_senders, of_types] = pairs_from_both_sides(&engine);
            assert_eq!(of_senders, of_types, "{told}");
            pairs += of_senders.len();
            folded += rebuilt.iter().filter(|(_, entity)| entity.json.contains("same-as")).count();
        }
    });
    assert!(!is_usual || (pairs > 1000 && folded > 100), "{pairs} pairs, and {folded} folded types");
}
