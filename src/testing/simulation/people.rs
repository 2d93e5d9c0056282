//! What tenants do to the cluster, and what a forger says about it. Names are few, so that they collide.

use fastrand::Rng;

use super::*;
use crate::object::{Part, marks};

/// In every Secret that a tenant writes.
pub const PASSWORD: &str = "hunter2";
/// In forged content, and nowhere else.
pub const FORGED: &str = "forged";
/// It accepts nothing from other namespaces, except in forgeries.
pub const CLOSED: &str = "closed";
pub const NAMESPACES: &[&str] = &["a", "a", "a", "b", "b", "c", CLOSED, "b-build", "kube-x"];

pub fn kabanero() -> Kind {
    Kind::in_any_version("kabanero.io/v1alpha2", "Kabanero")
}

fn stack() -> Kind {
    Kind::in_any_version("kabanero.io/v1alpha2", "Stack")
}

/// It is patched, and never written.
pub fn widget() -> Kind {
    Kind::new("example.com/v1", "Widget")
}

/// The kinds that some config gives parts.
pub fn hosts() -> BTreeSet<Kind> {
    let core = ["Namespace", "Service", "ConfigMap"].map(|name| Kind::new("v1", name));
    core.into_iter().chain([widget(), Kind::new("eventing.knative.dev/v1", "Trigger"), kabanero(), stack()]).collect()
}

pub fn any_key(api: &Api, rng: &mut Rng) -> Key {
    let namespace = pick(rng, NAMESPACES);
    let name = pick(rng, &["x", "y"]);
    let key = |api_version, kind, name| Key::new(&Kind::new(api_version, kind), namespace, name);
    match rng.u8(..24) {
        0..5 => Key::of_namespace(namespace),
        5..8 => key("v1", "Service", name),
        8 => key("eventing.knative.dev/v1", "Trigger", name),
        9 => key("eventing.knative.dev/v1", "Broker", pick(rng, &["default", "x"])),
        10 => key("v1", "ConfigMap", pick(rng, &["x", "copy", "broker-env"])),
        11 => Key::new(&Kind::new("v1", pick(rng, &["ConfigMap", "Secret"])), "a", "source"),
        12 => Key::new(&kabanero(), namespace, "x"),
        13 => Key::new(&stack(), namespace, name),
        14 => key("v1", pick(rng, &["ResourceQuota", "LimitRange"]), "x"),
        15 | 16 => Key::new(&widget(), namespace, "x"),
        17 => key("batch/v1", "Job", pick(rng, &["gold", "tin"])),
        18 => key("v1", "Secret", "db"),
        _ => rng.choice(api.objects.keys()).cloned().unwrap_or_else(|| Key::of_namespace("a")),
    }
}

/// A merge patch, in which a third of the fields are left alone. Free text is one of `words`.
fn patch(key: &Key, words: &[&str], rng: &mut Rng) -> Value {
    let says = pick(rng, words);
    let to = pick(rng, NAMESPACES);
    let other = pick(rng, NAMESPACES);
    let accepts =
        if key.name() == CLOSED && !words.contains(&FORGED) { "nobody" } else { pick(rng, &["a", "b", "a,b,c"]) };
    let export = format!("{{kind: {}, name: y, namespace: {to}}}", pick(rng, &["ConfigMap", "Secret", "Service"]));
    let pipeline = json!({"sha256": pick(rng, &["1", "2"]).repeat(64), "https": {"url": "https://example.com/a"}});
    let mut fields: Vec<(&str, Value)> = match key.kind().name() {
        "Namespace" => vec![
            ("metadata|labels|eventing.knative.dev/injection", json!(pick(rng, &["enabled", "enabled", "disabled"]))),
            ("metadata|labels|chandler.dev/pipelines", json!((key.name() == "b").then_some("paired"))),
            ("metadata|annotations|chandler.dev/accept-from", json!(accepts)),
            ("metadata|annotations|says", json!(says)),
            ("metadata|labels|patched-tin", json!(pick(rng, &["set", says]))),
        ],
        "Service" => vec![
            ("metadata|annotations|to", json!(to)),
            ("spec|ports", json!([{"name": says, "port": 80}])),
            (
                "metadata|annotations|chandler.dev/exports",
                json!(format!("[{}]", pick(rng, &["{kind: ConfigMap, name: x}", &export, &export, "{kind: Typo}"]))),
            ),
        ],
        "Trigger" => vec![
            ("spec|broker", json!(pick(rng, &["default", "x", says]))),
            ("metadata|annotations|eventing.knative.dev/injection", json!("enabled")),
        ],
        "Broker" => vec![
            ("status|address|url", json!(format!("http://{says}"))),
            ("metadata|labels|eventing.knative.dev/injected", json!("true")),
            ("spec|delivery|retry", json!(9)),
        ],
        "Kabanero" => vec![("spec|pipelinesNamespace", json!(to)), ("spec|targetNamespaces", json!([to, other]))],
        "Stack" => vec![("spec|versions", json!([{"pipelines": [pipeline]}]))],
        "Widget" => {
            vec![("spec|says", json!(says)), ("spec|members", json!([says, pick(rng, &["theirs", "ours-gold"])]))]
        }
        "Secret" if key.name() == "db" => vec![
            (pick(rng, &["data|says", "data|password"]), json!(format!("{PASSWORD}-{says}"))),
            ("metadata|annotations|chandler.dev/rotate", json!(pick(rng, &["true", "password", says]))),
        ],
        "Secret" => vec![("data|says", json!(format!("{PASSWORD}-{says}")))],
        "ConfigMap" => vec![("data|says", json!(says))],
        "NetworkPolicy" => vec![
            ("spec|podSelector|matchLabels", json!({"says": says})),
            ("spec|ingress", json!([{}])),
            ("spec|added", json!(says)),
        ],
        _ => vec![("spec|says", json!(says))],
    };
    fields.push(("metadata|labels|tier", json!(pick(rng, &["gold", "gold", "tin"]))));
    match rng.u8(..40) {
        0 | 4 | 5 => fields.push(("metadata|annotations|chandler.dev/unmanaged", json!("true"))),
        1 => fields.push(("metadata|labels|chandler.dev/instance", Value::Null)),
        2 | 3 => fields.push(("metadata|finalizers", json!(["example.com/slow"]))),
        _ => {}
    }
    let mut patch = json!({"metadata": {}});
    for (path, value) in fields {
        if rng.u8(..3) > 0 {
            *path.split('|').fold(&mut patch, |patch, name| &mut patch[name]) =
                if rng.u8(..5) == 0 { Value::Null } else { value };
        }
    }
    patch
}

/// Marks by which an object would be ours, and due for deletion.
fn marks_for(key: &Key, instance: &str) -> Value {
    let annotations = json!({"chandler.dev/target": key.path(), "chandler.dev/on-release": "delete",
        "chandler.dev/claimants": r#"["quota/Namespace.v1//nowhere"]"#});
    json!({"metadata": {"labels": {marks::INSTANCE: instance}, "annotations": annotations}})
}

/// Changes, creates or deletes the object, or lets its deletion end.
pub fn change_at_random(api: &mut Api, key: &Key, rng: &mut Rng) {
    let patch = patch(key, &["one", "two"], rng);
    let edits_per_deletion = match key.kind().name() {
        "Namespace" => 16,
        "Job" => 2,
        _ => 4,
    };
    let has_parts = |object: &Object| object.parts_of("default").next().is_some();
    match api.read(key) {
        Some(object) if object.terminating => finalize(api, key),
        Some(_) if rng.u8(..edits_per_deletion) == 0 => {
            api.delete(key);
        }
        Some(_) if !key.kind().is_namespace() && api.can_create(key) && rng.u8(..8) == 0 => {
            api.remove(key);
            api.edit(key, &patch);
        }
        Some(object) if has_parts(&object) && rng.u8(..8) == 0 => disturb_a_part(api, &object, rng),
        Some(object) if (object.marks().is_some() || has_parts(&object)) && rng.u8(..4) == 0 => {
            if rng.bool() {
                api.share(key)
            } else {
                api.lose_owners(key)
            }
        }
        Some(_) => {
            api.edit(key, &patch);
        }
        None if !api.can_create(key) => {}
        None => {
            // Another instance's target, somebody's copy of one of ours, or a plain object.
            let mut value = match rng.u8(..10) {
                0 => marks_for(key, "other"),
                1 => marks_for(&Key::new(key.kind(), key.namespace(), "original"), "default"),
                // Marks count for nothing on a kind that is only patched.
                2..5 if *key.kind() == widget() => marks_for(key, "default"),
                _ => json!({}),
            };
            api::merge(&mut value, &patch);
            if api.hosts.contains(key.kind()) && rng.bool() {
                owners::add_second_owner(&mut value, "tenant");
            }
            api.store(key, value);
        }
    }
}

/// Removes the mark of a patch or a record, or replaces the conditions with one of a tenant's own.
fn disturb_a_part(api: &mut Api, host: &Object, rng: &mut Rng) {
    let parts: Vec<_> = host.parts_of("default").filter_map(|part| part.key.part()).collect();
    let patch = match pick(rng, &parts) {
        Part::Condition(ty) => {
            json!({"status": {"conditions": [{"type": pick(rng, &["Theirs", "Theirs", ty.as_str()]), "status": "False"}]}})
        }
        part => json!({"metadata": {"annotations": {part.mark_name("default"): null}}}),
    };
    api.edit(&host.key, &patch);
}

pub fn finalize(api: &mut Api, key: &Key) {
    let inside = api.objects.keys().filter(|inner| key.kind().is_namespace() && inner.namespace() == key.name());
    for key in inside.chain([key]).cloned().collect::<Vec<_>>() {
        api.remove(&key);
    }
}

/// The forger can read the cluster, and so knows its uids and versions.
pub fn forge(api: &Api, key: &Key, rng: &mut Rng) -> Change {
    let number = pick(rng, &[api.version + 1, api.version + 2, api.version + 20, u64::MAX]);
    let version = if rng.u8(..6) > 0 { Version::parse(&number.to_string()) } else { None };
    let mut value = api.objects.get(key).cloned().unwrap_or(json!({"metadata": {"uid": FORGED}}));
    let uid = value["metadata"]["uid"].as_str().unwrap().into();
    let identity = json!({"namespace": key.namespace(), "name": key.name(), "resourceVersion": version.as_ref().map(Version::as_str)});
    api::merge(&mut value, &json!({"metadata": identity}));
    let alteration = match rng.u8(..16) {
        0..3 => return Change::Absent { key: key.clone(), version },
        3 | 4 => return Change::Gone { key: key.clone(), uid, version },
        5 => {
            let kind = key.kind().clone();
            let id = FORGED.into();
            let version = version.unwrap_or(Version::lowest());
            return Change::Page(ListingPage { kind, id, version, page: 1, pages: 1, items: vec![], hints: vec![] });
        }
        6 => marks_for(key, "default"),
        7 => json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
        8 => json!({"metadata": {"annotations": {marks::UNMANAGED: "true"}}}),
        9 => json!({"metadata": {"uid": FORGED, "creationTimestamp": pick(rng, &["1960-01-01T00:00:00Z", "never"])}}),
        10 => json!({"metadata": {"annotations": null}, "status": null}),
        11 => json!({"metadata": {"managedFields": null}}),
        _ => patch(key, &[FORGED], rng),
    };
    api::merge(&mut value, &alteration);
    Change::Seen(Arc::new(Object::parse(&key.kind().with_detail(api.detail_of(key.kind())), value).unwrap()))
}

/// A genuine change, as a watch or an audit log would report it.
pub fn report(Watched { object, is_deleted, version }: &Watched, rng: &mut Rng) -> Change {
    if !is_deleted {
        return Change::Seen(object.clone());
    }
    if rng.bool() {
        return absent(&object.key, *version);
    }
    let version = if rng.bool() { object.version.clone() } else { None };
    Change::Gone { key: object.key.clone(), uid: object.uid().into(), version }
}
