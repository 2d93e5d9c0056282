//! Generated values are made once, and are seen nowhere but in their Secret.

use base64::Engine as _;

use super::*;

const SECRET: &str = "/api/v1/namespaces/shop/secrets/db";

fn rules(fields: &str, options: &str) -> String {
    let generate = "generate: {password: {length: 40}, pin: {length: 12, characters: '0123456789'}}";
    let secret =
        format!("apiVersion: v1, kind: Secret, metadata: {{name: db}}, {fields}, chandler: {{{generate}, {options}}}");
    config(&team_rule("a", &format!("objects: [{{{secret}}}]")))
}

/// Empty if the key or the Secret is missing.
fn value_of(bed: &Bed, key: &str) -> String {
    let secret = bed.cluster.get(SECRET).unwrap_or_default();
    String::from_utf8(base64::prelude::BASE64_STANDARD.decode(secret["data"][key].as_str().unwrap_or("")).unwrap())
        .unwrap()
}

#[track_caller]
fn next_value(bed: &Bed, key: &str, former: &str) -> String {
    found("it has a new value", || Some(value_of(bed, key)).filter(|value| !value.is_empty() && value != former))
}

fn regenerations(bed: &Bed) -> Vec<String> {
    let results = bed.sink.of_type("applied").into_iter().filter(|result| result["data"]["reason"] == "Regenerated");
    results.map(|result| result["data"]["message"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn a_value_survives_repairs_restarts_changes_and_a_recreation_and_is_never_shown() {
    let bed = with_shop();
    let (mut worker, relay) = bed.pair(&rules("stringData: {user: app}", "mode: enforce"));
    let [password, pin] = ["password", "pin"].map(|key| value_of(&bed, key));
    assert!(password.len() == 40 && password.chars().all(|c| c.is_ascii_alphanumeric()));
    assert!(pin.len() == 12 && pin.chars().all(|c| c.is_ascii_digit()));
    let hash = bed.cluster.get(SECRET).unwrap()["metadata"]["annotations"]["chandler.dev/hash"].clone();
    bed.labelled("blog", json!({"tier": "team"}));
    let other = found("the other has one", || bed.cluster.get(&SECRET.replace("shop", "blog")));
    assert_eq!(other["metadata"]["annotations"]["chandler.dev/hash"], hash);
    assert_ne!(other["data"], bed.cluster.get(SECRET).unwrap()["data"]);

    bed.cluster.patch(SECRET, &json!({"stringData": {"user": "edited", "added": "x"}}));
    bed.comes_to(SECRET, "/data/added", Value::Null);
    assert_eq!(value_of(&bed, "user"), "app");
    worker.stop();
    let mut seen = worker.process.log() + &relay.process.log();
    let changed = rules("type: example.com/db, stringData: {user: new}", "").replace("length: 40", "length: 20");
    let worker = bed.worker(&changed);
    bed.comes_to(SECRET, "/type", json!("example.com/db"));
    bed.is_at_rest(&worker, &changed);
    assert_eq!(["password", "pin"].map(|key| value_of(&bed, key)), [password.clone(), pin]);
    assert_eq!(regenerations(&bed), [""; 0]);

    seen += &(worker.process.log() + &worker.get("/metrics").1 + &Value::from(bed.sink.events()).to_string());
    seen += &bed.command(&["plan", "--live", "-o", "yaml"], &changed).ok();
    assert!(!seen.contains(&password) && !seen.contains(&base64::prelude::BASE64_STANDARD.encode(&password)));
}

#[test]
fn a_new_value_in_the_place_of_an_old_one_is_always_told() {
    let bed = with_shop();
    let rules = rules("type: Opaque", "");
    let (mut worker, _relay) = bed.pair(&rules);
    let first = value_of(&bed, "password");
    bed.cluster.delete(SECRET);
    let second = next_value(&bed, "password", &first);
    assert!(bed.event("shop", "Regenerated").contains("was deleted. It has a new value for password, pin"));

    bed.cluster.patch(SECRET, &json!({"stringData": {"pin": "theirs"}, "data": {"password": null}}));
    let third = next_value(&bed, "password", &second);
    assert_eq!(value_of(&bed, "pin"), "theirs");
    worker.settles();
    worker.stop();
    bed.cluster.delete(SECRET);
    let worker = bed.worker(&rules);
    next_value(&bed, "password", &third);
    worker.settles();
    let told = regenerations(&bed);
    let causes = ["was deleted", "had lost a generated key. It has a new value for password,", "may have been deleted"];
    assert!(told.len() == 3 && told.iter().zip(causes).all(|(message, cause)| message.contains(cause)), "{told:?}");
}

#[test]
fn an_annotation_rotates_the_keys_that_it_names_exactly_once() {
    let bed = with_shop();
    let rules = rules("type: Opaque", "mode: ifAbsent");
    let (worker, _relay) = bed.pair(&rules);
    let [password, pin] = ["password", "pin"].map(|key| value_of(&bed, key));
    bed.cluster.kubectl("annotate secret db -n shop chandler.dev/rotate=pasword");
    assert!(bed.event("shop", "BadSpec").contains("names a key that is not generated"));
    bed.cluster.kubectl("annotate secret db -n shop chandler.dev/rotate=password --overwrite");
    let rotated = next_value(&bed, "password", &password);
    bed.is_at_rest(&worker, &rules);
    assert_eq!(["password", "pin"].map(|key| value_of(&bed, key)), [rotated, pin.clone()]);
    bed.comes_to(SECRET, "/metadata/annotations/chandler.dev~1rotate", Value::Null);
    bed.cluster.kubectl("annotate secret db -n shop chandler.dev/rotate=true");
    next_value(&bed, "pin", &pin);
    until("both are told", || regenerations(&bed).len() == 2);
}
