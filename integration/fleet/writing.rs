//! A hub that writes to two real API servers.

use std::path::PathBuf;

use super::*;

const NAMES: [&str; 2] = ["dev", "prod"];
const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/chandler/leases/chandler-state-default";

struct Written {
    hub: Hub,
    beds: [Bed; 2],
    entries: Vec<Value>,
    _relays: Vec<Server>,
}

impl Written {
    /// Each member has what `manifests rbac --cluster` prints for a config with `more`, and a relay.
    fn new(more: &Value) -> Self {
        let hub = Hub::with_clusters(&NAMES);
        let beds = [(); 2].map(|()| Bed::on(Cluster::start_quiet()));
        let entry = |name: &str, kubeconfig: PathBuf| json!({"name": name, "labels": {"env": name}, "access": "write", "kubeconfig": kubeconfig});
        let mut written =
            Self { hub, beds, entries: NAMES.map(|name| entry(name, name.into())).into(), _relays: Vec::new() };
        let config = written.config(more.clone());
        for (index, (name, bed)) in NAMES.into_iter().zip(&written.beds).enumerate() {
            let grant = |flags: &[&str]| {
                let args = [&["manifests", "rbac", "--cluster", name], flags].concat();
                bed.cluster.grant(&Chandler::new(&args).config(&config).run().ok())
            };
            written.entries[index] = entry(name, bed.cluster.kubeconfig(&bed.proxy.url, &grant(&[])));
            let kubeconfig = bed.cluster.kubeconfig(&bed.cluster.url, &grant(&["--relay"]));
            written._relays.push(
                Chandler::new(&["relay", "--cluster", name]).config(&config).env("KUBECONFIG", kubeconfig).start(),
            );
        }
        written
    }

    fn config(&self, mut more: Value) -> String {
        more["brokers"]["onRelease"] = "delete".into();
        more["fleet"]["clusters"] = self.entries.clone().into();
        self.hub.config(more)
    }
}

fn lease_holder(bed: &Bed) -> String {
    bed.cluster.get(LEASE).unwrap()["spec"]["holderIdentity"].as_str().unwrap().to_owned()
}

#[test]
fn the_owner_writes_only_with_the_members_lease_through_a_kill_and_a_pause() {
    let mut written = Written::new(&json!({}));
    // Three more members are down, hung in a plugin, and without their kubeconfig.
    let dev = &written.beds[0];
    let mut hung: Value = serde_json::from_slice(&std::fs::read(dev.cluster.admin_kubeconfig()).unwrap()).unwrap();
    hung["users"][0]["user"] =
        json!({"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "/bin/sleep", "args": ["25"]}});
    let down = dev.cluster.kubeconfig(&format!("https://127.0.0.1:{}", free_port()), "t");
    for (name, kubeconfig) in [("down", down), ("hung", dev.cluster.file(&hung).into()), ("lost", "missing".into())] {
        written.hub.kafka.create_topic(&topic_of(name), 1);
        written.entries.push(json!({"name": name, "access": "write", "kubeconfig": kubeconfig}));
    }
    let Written { beds: [dev, prod], hub, .. } = &written;
    let config = written.config(json!({}));
    let start = |name: &str| ready(serve(&config).env("HOSTNAME", name).start());

    let mut local = dev.worker(
        "cluster: {access: write}\nbrokers: {onRelease: delete}\nexports: {enabled: false}\ncatalog: {enabled: false}",
    );
    local.settles();
    let first = start("first");
    let client = Client::new(&first);
    assert_has(first.logs("waiting for the Lease"), r#""cluster":"dev""#);
    dev.namespace("one", "enabled");
    prod.namespace("one", "enabled");
    prod.broker("one");
    becomes(
        &client,
        "dev",
        json!({"writer": false, "targets": 1, "reason": "nothing is written, since the hub does not hold its Lease"}),
    );
    assert_eq!(dev.brokers().len(), 0);
    until("it is counted", || first.metric("fleet_clusters_unwritten") == 1);
    local.stop();
    dev.broker("one");
    becomes(&client, "dev", json!({"state": "LIVE", "writer": true, "reason": null}));
    becomes(&client, "down", json!({"state": "STALE", "writer": false}));
    assert_has(&becomes(&client, "lost", json!({"state": "FAILED"}))["reason"], "missing");
    assert_ne!(clusters(&client)["hung"]["state"], "LIVE");

    let second = start("second");
    first.process.signal("KILL");
    for bed in [dev, prod] {
        bed.namespace("two", "enabled");
    }
    for bed in [dev, prod] {
        bed.broker("two");
        assert!(lease_holder(bed).starts_with("second_"));
    }

    // The paused owner still believes in a claim that has gone meanwhile, whose target it would put back.
    second.process.signal("STOP");
    let mut third = start("third");
    for bed in [dev, prod] {
        bed.namespace("two", "disabled");
        bed.namespace("three", "enabled");
    }
    for bed in [dev, prod] {
        until("the new owner has caught up", || Vec::from_iter(bed.brokers().into_keys()) == ["one", "three"]);
        assert!(lease_holder(bed).starts_with("third_"));
    }
    let client = Client::new(&third);
    for name in NAMES {
        hub.announces(name, "applied three");
        until("all is done", || client.of_cluster(name).one("effects(state: PENDING) { total }")["total"] == 0);
    }
    let before = [dev, prod].map(|bed| (bed.proxy.take(), bed.brokers()).1);
    second.process.signal("CONT");
    second.logs(r#""given_up":5"#);
    until("it has a share again", || second.metric("fleet_clusters_owned") > 0);

    // A clean stop frees the Leases at once.
    third.stop();
    let client = Client::new(&second);
    for (index, name) in NAMES.into_iter().enumerate() {
        becomes(&client, name, json!({"state": "LIVE", "writer": true, "owner": second.url}));
        let bed = &written.beds[index];
        assert_eq!(bed.proxy.take_writes().into_iter().find(|request| request.contains("/brokers")), None);
        assert_eq!(bed.brokers(), before[index]);
    }
}

fn note_rule(says: &str) -> Value {
    let note = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note"}, "data": {"says": says}});
    json!({
        "name": "note",
        "for": {"apiVersion": "v1", "kind": "Namespace", "selector": "team"},
        "objects": [note],
        "rollout": {"waves": [{"clusters": "env=dev"}], "soak": "2s", "healthy": "target.data.says != 'bad'"},
    })
}

fn note_in(bed: &Bed, namespace: &str) -> Option<String> {
    let note = bed.cluster.get(&format!("/api/v1/namespaces/{namespace}/configmaps/note"))?;
    Some(note["data"]["says"].as_str().unwrap().to_owned())
}

#[test]
fn a_rollout_goes_cluster_by_cluster_and_the_brake_counts_clusters() {
    let with = |says: &str| json!({"rules": [note_rule(says)], "fleet": {"maxDeletes": 1}});
    let written = Written::new(&with("old"));
    let [dev, prod] = &written.beds;
    for bed in [dev, prod] {
        bed.labelled("a", json!({"team": "a", INJECTION: "enabled"}));
    }
    let mut replicas = vec![replica(&written.config(with("old"))), replica(&written.config(with("old")))];
    let client = Client::new(&replicas[0]);
    let rollout_is = |states: [&str; 2]| {
        found(&format!("the rollout is {states:?}"), || {
            let rollout = client.one("rollouts { waves openWaves waitsFor clusters { state message } }")[0].clone();
            (rollout["clusters"][0]["state"] == states[0] && rollout["clusters"][1]["state"] == states[1])
                .then_some(rollout)
        })
    };
    let reconfigure =
        |replicas: &[Server], more: Value| replicas.iter().for_each(|it| it.reconfigure(&written.config(more.clone())));
    let notes = || [dev, prod].map(|bed| note_in(bed, "a").unwrap_or_default());
    rollout_is(["complete", "complete"]);
    assert_eq!(notes(), ["old", "old"]);

    reconfigure(&replicas, with("bad"));
    let failed = rollout_is(["failed", "awaiting_clusters"]);
    assert_eq!(
        (&failed["waves"], &failed["openWaves"], &failed["waitsFor"]),
        (&json!(["clusters env=dev", "the rest"]), &json!(1), &json!(["dev"]))
    );
    assert_has(&failed["clusters"][0]["message"], "is not healthy");
    assert_eq!(notes(), ["bad", "old"]);
    reconfigure(&replicas, with("new"));
    until("both have it", || {
        let [in_prod, in_dev] = [prod, dev].map(|bed| note_in(bed, "a").unwrap());
        assert!(in_prod == "old" || (in_prod == "new" && in_dev == "new"), "{in_dev} {in_prod}");
        in_prod == "new"
    });
    rollout_is(["complete", "complete"]);

    // One namespace in each cluster is far below each cluster's own limit. One replica sees both at the same moment.
    replicas.pop().unwrap().stop();
    for name in NAMES {
        becomes(&client, name, json!({"owner": replicas[0].url, "writer": true}));
    }
    let mut without_brokers = with("new");
    without_brokers["brokers"] = json!({"namespaceSelector": "nobody"});
    reconfigure(&replicas, without_brokers.clone());
    let is_held_in_both = |held: &Value| held["clusters"] == json!(NAMES);
    let held = found("both are held", || {
        Some(client.one("heldDeletions { planner approval clusters targets }")[0].clone()).filter(is_held_in_both)
    });
    assert_eq!((&held["planner"], &held["targets"]), (&json!("brokers"), &json!(2)));
    let approval = held["approval"].as_str().unwrap();
    until("the log has the approval", || replicas.iter().any(|replica| replica.process.log().contains(approval)));
    assert_has(dev.event("a", "DeletionHeld"), "fleet.maxDeletes");

    // The hold outlasts its owner, and a mistake that is undone in all clusters but one.
    replicas.push(replica(&written.config(without_brokers.clone())));
    replicas.remove(0).stop();
    let client = Client::new(&replicas[0]);
    for name in NAMES {
        becomes(&client, name, json!({"owner": replicas[0].url, "writer": true, "attention": 1}));
    }
    prod.labelled("a", json!({"team": "a", "nobody": "else", INJECTION: "enabled"}));
    until("one is held", || client.one("heldDeletions { clusters }") == json!([{"clusters": ["dev"]}]));
    assert_eq!([dev.brokers().len(), prod.brokers().len()], [1, 1]);
    without_brokers["cluster"] = json!({"approvedDeletes": [approval]});
    reconfigure(&replicas, without_brokers);
    until("the approved one is deleted", || dev.brokers().is_empty());
    until("nothing is held", || client.one("heldDeletions { clusters }") == json!([]));

    // Within the limit a deletion needs no approval. The next cluster is then one too many.
    prod.labelled("a", json!({"team": "a"}));
    until("it is deleted", || prod.brokers().is_empty());
    dev.labelled("b", json!({"nobody": "else"}));
    dev.broker("b");
    dev.labelled("b", json!({}));
    until("the next is held", || client.one("heldDeletions { clusters }") == json!([{"clusters": ["dev"]}]));
    assert_eq!(dev.brokers().len(), 1);
}
