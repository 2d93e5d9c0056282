//! The timeline: what it records and drops, who gets the blame, and what each tenant may read of it.

use super::tenants::tenant;
use super::*;

const FIELDS: &str = "total next completeSince items { time type rule action reason message changedRules
    subject { namespace name } target { namespace name } actor { username verb }
    cause { type object { namespace name } resourceVersion deleted eventId } }";

fn page(client: &Client, arguments: &str) -> Value {
    client.one(&format!("timeline({arguments}) {{ {FIELDS} }}"))
}

fn items(client: &Client, arguments: &str) -> Vec<Value> {
    page(client, arguments)["items"].as_array().unwrap().clone()
}

/// `TYPE actor` for each entry, the newest first.
fn blame(client: &Client, arguments: &str) -> Vec<String> {
    let line = |item: &Value| {
        format!("{} {}", item["type"].as_str().unwrap(), item["actor"]["username"].as_str().unwrap_or("nobody"))
    };
    items(client, arguments).iter().map(line).collect()
}

#[track_caller]
fn entry(client: &Client, arguments: &str, is_wanted: impl Fn(&Value) -> bool) -> Value {
    found(&format!("the timeline of {arguments} has the entry"), || {
        items(client, arguments).into_iter().find(&is_wanted)
    })
}

/// Has the worker take an audit event with that response.
fn audit(worker: &Server, user: &str, verb: &str, second: usize, response: Value) {
    let mut event = audit_event("shop");
    event["user"] = json!({"username": user});
    event["verb"] = verb.into();
    event["stageTimestamp"] = format!("2027-01-01T00:00:{second:02}.000000Z").into();
    event["responseObject"] = response;
    assert_eq!(worker.post(&[("content-type", "application/json")], event.to_string()).0, 202);
}

fn leading(config: &str) -> (Server, Client) {
    let (worker, client) = holding(config, &[]);
    worker.settles();
    (worker, client)
}

const ONLY_BROKERS: &str = "catalog: {enabled: false}\n";

#[test]
fn a_late_audit_event_names_the_actor_of_its_own_change_and_of_no_other() {
    let (worker, client) = leading(ONLY_BROKERS);
    let shop = |version: &str, injection: &str| made_up_namespace("shop", version, injection);
    let blamed = || blame(&client, r#"namespace: "shop""#);
    worker.send(&watch_event("add", &shop("5", "enabled")));
    worker.send(&watch_event("update", &shop("7", "disabled")));
    worker.send(&watch_event("update", &shop("8", "enabled")));
    worker.send(&watch_event("delete", &shop("9", "enabled")));
    until("four things have happened", || blamed().len() == 4);

    audit(&worker, "between", "update", 6, shop("6", "enabled"));
    audit(&worker, "earlier-life", "delete", 1, json!({"kind": "Status", "details": {"uid": "another"}}));
    assert!(blamed().iter().all(|line| line.ends_with("nobody")), "{:?}", blamed());

    audit(&worker, "changed-nothing", "update", 8, shop("7", "disabled"));
    audit(&worker, "bob", "update", 7, shop("7", "disabled"));
    audit(&worker, "alice", "create", 5, shop("5", "enabled"));
    // The answer to a deletion has the version of the change before it.
    audit(&worker, "carol", "delete", 9, shop("8", "enabled"));
    assert_eq!(
        blamed(),
        ["EFFECT_WITHDRAWN carol", "EFFECT_PLANNED nobody", "EFFECT_WITHDRAWN bob", "EFFECT_PLANNED alice"]
    );
    let cause = &items(&client, r#"namespace: "shop""#)[0]["cause"];
    assert_eq!((&cause["object"]["name"], &cause["deleted"]), (&json!("shop"), &json!(true)));
}

#[test]
fn a_busy_namespace_loses_only_its_own_history_and_says_so() {
    let (worker, client) = leading(ONLY_BROKERS);
    worker.send(&watch_event("add", &made_up_namespace("quiet", "5", "enabled")));
    let start = page(&client, "first: 0")["completeSince"].clone();
    assert!(start.is_string());
    let flip = |n: usize| made_up_namespace("busy", &(n + 10).to_string(), ["enabled", "disabled"][n % 2]);
    send_all(&worker, (0..600).map(flip));

    let quiet = page(&client, r#"namespace: "quiet""#);
    assert_eq!((&quiet["total"], &quiet["completeSince"]), (&json!(1), &start));
    let mut times = Vec::new();
    let mut after = Value::Null;
    let busy = loop {
        let busy = page(&client, &format!(r#"namespace: "busy", first: 150, after: {after}"#));
        times.extend(busy["items"].as_array().unwrap().iter().map(|item| item["time"].as_str().unwrap().to_owned()));
        after = busy["next"].clone();
        if after.is_null() {
            break busy;
        }
    };
    assert!(times.len() == 500 && times.is_sorted_by(|newer, older| newer > older), "{}", times.len());
    let since = busy["completeSince"].as_str().unwrap();
    assert!(quiet["items"][0]["time"].as_str().unwrap() < since && since < times[499].as_str());
    assert_eq!(page(&client, "first: 0")["completeSince"], since);
    assert_has(client.fault(r#"timeline(name: "x") { total }"#), "BAD_ARGUMENT: schema");
}

/// Each team gets a Secret. A ConfigMap that asks for it gets another in the namespace that it names.
fn config(size: &str) -> String {
    format!(
        r#"cluster: {{access: write}}
brokers: {{enabled: false}}
catalog: {{enabled: false}}
query: {{reviewCache: 1s}}
rules:
- name: team
  for: {{apiVersion: v1, kind: Namespace, selector: tier=team}}
  objects:
  - {{apiVersion: v1, kind: Secret, metadata: {{name: db}}, stringData: {{password: made-up-{size}}}}}
- name: gift
  for: {{apiVersion: v1, kind: ConfigMap, selector: to}}
  targetNamespaces: ["*"]
  objects:
  - {{apiVersion: v1, kind: ServiceAccount, metadata: {{name: gift, namespace: "${{object.metadata.labels.to}}"}}}}
"#
    )
}

#[test]
fn each_tenant_reads_what_happened_to_its_own_objects_and_who_did_it() {
    let bed = Bed::on(Cluster::start_bare());
    let (mut worker, relay) = bed.pair(&config("small"));
    let admin = Client::new(&worker).with(ADMIN_TOKEN);
    let [apple, birch] = ["apple", "birch"].map(|name| {
        bed.labelled(name, json!({"tier": "team"}));
        admin.with(&tenant(&bed, name, &["get", "list"]))
    });

    let created = entry(&apple, r#"namespace: "apple""#, |item| item["actor"]["username"] == "admin");
    assert_eq!(
        json!([
            created["type"],
            created["action"],
            created["rule"],
            created["target"],
            created["cause"]["object"]["name"]
        ]),
        json!(["EFFECT_APPLIED", "create", "team", {"namespace": "apple", "name": "db"}, "apple"])
    );
    bed.cluster.delete("/api/v1/namespaces/apple/secrets/db");
    let secret = r#"schema: "secrets/v1", namespace: "apple", name: "db""#;
    let restored = entry(&apple, secret, |item| item["actor"]["verb"] == "delete" && item["action"] == "create");
    assert_eq!(json!([restored["cause"]["object"]["name"], restored["cause"]["deleted"]]), json!(["db", true]));
    assert_has(birch.fault(&format!("timeline({secret}) {{ total }}")), "FORBIDDEN");

    // Birch's subject has a target in apple. Then it goes.
    let asking = |path: &str| object("v1", "ConfigMap", path, json!({"metadata": {"labels": {"to": "apple"}}}));
    bed.cluster.apply(&asking("birch/birch-wish"));
    let whole = entry(&admin, r#"namespace: "birch", rule: "gift""#, |item| item["action"] == "create");
    assert_eq!(json!([whole["subject"]["name"], whole["reason"]]), json!(["birch-wish", "Selected"]));
    bed.cluster.delete("/api/v1/namespaces/birch/configmaps/birch-wish");
    let released = entry(&apple, r#"rule: "gift""#, |item| item["type"] == "EFFECT_RELEASED");
    assert_eq!(released["target"]["name"], "gift");
    for hidden in [&released["subject"], &released["message"], &released["actor"], &released["cause"]["object"]] {
        assert_eq!(*hidden, Value::Null, "{released}");
    }
    assert_eq!(page(&birch, r#"rule: "gift""#)["total"], 0);
    assert_eq!(page(&apple, r#"namespace: "birch""#)["total"], 0);

    // A verdict is raised and cleared, and another stays open.
    bed.cluster.apply(&object("v1", "ServiceAccount", "apple/gift", json!({})));
    bed.cluster.apply(&asking("apple/apple-wish"));
    entry(&apple, r#"rule: "gift""#, |item| item["type"] == "VERDICT_RAISED" && item["reason"] == "NotOurs");
    bed.cluster.delete("/api/v1/namespaces/apple/configmaps/apple-wish");
    entry(&apple, r#"rule: "gift""#, |item| item["type"] == "VERDICT_CLEARED");
    bed.cluster.apply(&asking("apple/apple-wish"));
    until("it is raised again", || items(&apple, r#"rule: "gift""#)[0]["type"] == "VERDICT_RAISED");

    worker.reconfigure(&config("").replace("made-up-", "'made-up-${made-up-'"));
    worker.reconfigure(&config("large"));
    for tenant in [&apple, &birch] {
        entry(tenant, r#"rule: "team""#, |item| item["action"] == "update" && item["cause"]["type"] == "CONFIG");
    }
    let of_type = |client: &Client, ty: &str| entry(client, "first: 100", |item| item["type"] == ty);
    assert_has(&of_type(&admin, "CONFIG_REFUSED")["message"], "config.yaml:9: rule team cannot be used");
    assert_eq!(of_type(&admin, "CONFIG_LOADED")["changedRules"], json!(["team"]));
    assert_eq!(of_type(&apple, "CONFIG_REFUSED")["message"], Value::Null);
    assert_eq!(of_type(&apple, "CONFIG_LOADED")["changedRules"], Value::Null);
    for (tenant, other) in [(&apple, "birch"), (&birch, "apple")] {
        let all = page(tenant, "first: 1000");
        assert!(!all.to_string().contains(other), "{all}");
        assert_eq!(all["total"], all["items"].as_array().unwrap().len());
    }
    assert_no_secret(&page(&admin, "first: 1000").to_string());

    // Whoever gets the name of a deleted namespace does not get its history.
    bed.cluster.delete("/api/v1/namespaces/birch");
    entry(&admin, r#"namespace: "birch", rule: "team""#, |item| item["type"] == "EFFECT_RELEASED");
    until("birch has gone", || bed.cluster.get("/api/v1/namespaces/birch").is_none());
    bed.labelled("birch", json!({"tier": "team"}));
    let successor = admin.with(&tenant(&bed, "birch", &["get", "list"]));
    until("only the new Secret is in its history", || {
        let seen = items(&successor, r#"namespace: "birch""#);
        seen.len() == 1 && seen[0]["action"] == "create"
    });
    assert!(items(&admin, r#"namespace: "birch", rule: "team""#).len() > 3);

    // Neither a full announcement nor a new writer's repeats anything.
    worker.settles();
    let markers = || bed.sink.of_type("announcement.complete").len();
    let before = (markers(), items(&admin, "first: 1000").len());
    worker.reconfigure(&format!("{}results: {{announce: again}}", config("large")));
    until("all is announced", || markers() > before.0);
    assert_eq!(items(&admin, "first: 1000").len(), before.1 + 1);
    drop(relay);
    worker.stop();
    let worker = bed.worker(&config("large"));
    until("the new writer has announced all", || markers() > before.0 + 1);
    assert_eq!(items(&Client::new(&worker).with(ADMIN_TOKEN), "first: 1000"), [Value::Null; 0]);
}
