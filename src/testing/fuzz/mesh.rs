//! Random histories of a small mesh, in which Channels back one another and every part comes, changes and goes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::catalog::Catalog;
use crate::engine::{Engine, Input, Setup};
use crate::object::{Cause, Change, Key, Kind, Object, Version};
use crate::policy::Source;
use crate::settings::Access;
use crate::testing::seeds;
use crate::testing::seeds::pick;

const MESSAGING: &str = "messaging.knative.dev/v1";
const NAMES: &[&str] = &["x", "y"];

/// The hub that each part that exists names, if any.
type HubsByPart = BTreeMap<Key, Option<Key>>;

fn any_key(rng: &mut Rng, kinds: &[(&str, &str)]) -> Key {
    let (api_version, kind) = pick(rng, kinds);
    Key::new(&Kind::new(api_version, kind), "a", pick(rng, NAMES))
}

/// An object without its version, and the hub that it names.
fn any_part(rng: &mut Rng) -> (Key, Value, Option<Key>) {
    let hubs = [(MESSAGING, "Channel"), (MESSAGING, "InMemoryChannel")];
    let others = [
        (MESSAGING, "Subscription"),
        ("eventing.knative.dev/v1beta2", "EventType"),
        ("sources.knative.dev/v1", "PingSource"),
    ];
    let key = any_key(rng, &[&hubs[..], &others].concat());
    let hub = any_key(rng, &hubs);
    let ty = pick(rng, NAMES);
    let mut value = json!({"kind": key.kind().name(), "metadata": {"namespace": "a", "name": key.name()}});
    match key.kind().name() {
        "Subscription" => value["spec"] = json!({"channel": hub.reference()}),
        "EventType" => value["spec"] = json!({"reference": hub.reference(), "type": ty}),
        "PingSource" => value["status"] = json!({"ceAttributes": [{"type": ty}]}),
        "InMemoryChannel" if hub.kind().name() == "Channel" => {
            value["metadata"]["ownerReferences"] = json!([hub.reference()]);
        }
        _ => return (key, value, None),
    }
    (key, value, Some(hub))
}

/// Whether two hubs exist, and are the same or one backs the other.
fn are_joined(hubs_by_part: &HubsByPart, one: &Key, other: &Key) -> bool {
    let (Some(front), Some(other_front)) = (hubs_by_part.get(one), hubs_by_part.get(other)) else { return false };
    one == other || front.as_ref() == Some(other) || other_front.as_ref() == Some(one)
}

fn of_kind<'a>(hubs_by_part: &'a HubsByPart, kind: &'a str) -> impl Iterator<Item = (&'a Key, &'a Key)> {
    hubs_by_part
        .iter()
        .filter(move |(key, _)| key.kind().name() == kind)
        .filter_map(|(key, hub)| Some((key, hub.as_ref()?)))
}

#[test]
fn after_every_change_the_catalog_is_as_if_rebuilt_and_subscriptions_get_the_types_of_joined_channels() {
    let setup = Setup::load(&Source { name: "c".into(), text: "{}".into() }).unwrap();
    let mut through_backing = 0;
    let is_usual = seeds::each(30, |rng| {
        let mut engine = Engine::new(setup.clone(), Access::None, Instant::now());
        let mut hubs_by_part = HubsByPart::new();
        for version in (1..=80).map(|version: u32| version.to_string()) {
            let (key, mut value, hub) = any_part(rng);
            let change = if rng.u8(..4) == 0 {
                hubs_by_part.remove(&key);
                Change::Absent { key, version: Version::parse(&version) }
            } else {
                hubs_by_part.insert(key.clone(), hub);
                value["metadata"]["resourceVersion"] = version.into();
                Change::Seen(Object::parse(key.kind(), value).unwrap().into())
            };
            engine.step(Input::Event(vec![change.into()], Cause::default()), Instant::now());

            let catalog = engine.catalog();
            let rebuilt = Catalog::from_scratch(setup.for_catalog(), engine.world().mirror);
            assert_eq!((catalog.sorted(), catalog.footprint()), (rebuilt.sorted(), rebuilt.footprint()));
            for (subscription, channel) in of_kind(&hubs_by_part, "Subscription") {
                let carried =
                    || of_kind(&hubs_by_part, "EventType").filter(|(_, hub)| are_joined(&hubs_by_part, channel, hub));
                let expected: BTreeSet<String> = carried().map(|(ty, _)| format!("api:a/{}", ty.name())).collect();
                let (_, entity) = catalog.iter().find(|(key, _)| *key == subscription).unwrap();
                assert_eq!(entity.value()["spec"]["consumesApis"], json!(expected), "{hubs_by_part:?}");
                through_backing += carried().filter(|(_, hub)| *hub != channel).count();
            }
        }
    });
    assert!(!is_usual || through_backing > 50, "{through_backing}");
}
