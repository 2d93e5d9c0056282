//! Who may read which cluster, with an API server for the hub and another for a member.

use super::*;
use crate::queries::tenants::tenant;

const NAMESPACES: &str = "{ namespaces { items { name } } }";

/// The status, and the names of the namespaces.
fn read(client: &Client, cluster: &str, header: (&str, &str)) -> (u16, String) {
    let (status, answer) = client.of_cluster(cluster).post(&[header], &json!({"query": NAMESPACES}));
    let items = answer["data"]["namespaces"]["items"].as_array().cloned().unwrap_or_default();
    (status, items.iter().map(|item| item["name"].as_str().unwrap()).collect::<Vec<_>>().join(" "))
}

#[test]
fn the_hub_judges_who_sees_a_cluster_and_a_member_sees_only_tokens_that_are_not_the_hubs() {
    let hub = Hub::with_clusters(&["lab", "prod", "secret"]);
    let [home, lab] = [(); 2].map(|()| Bed::on(Cluster::start_quiet()));
    for bed in [&home, &lab] {
        bed.namespace("shop", "disabled");
    }
    // These two have one name, and are different users.
    let [of_hub, of_member] = [&home, &lab].map(|bed| tenant(bed, "shop", &["get", "list"]));
    let rules = json!([{"apiGroups": ["chandler.dev"], "resources": ["clusters"], "resourceNames": ["prod"], "verbs": ["get"]}]);
    let rbac = "rbac.authorization.k8s.io";
    let mut role =
        json!({"apiVersion": format!("{rbac}/v1"), "kind": "ClusterRole", "metadata": {"name": "see"}, "rules": rules});
    home.cluster.apply(&role);
    home.cluster.apply(&json!({
        "apiVersion": format!("{rbac}/v1"), "kind": "ClusterRoleBinding", "metadata": {"name": "see"},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": "see"},
        "subjects": [{"kind": "ServiceAccount", "name": "dev", "namespace": "shop"}],
    }));
    let kubeconfig = lab.cluster.kubeconfig(&lab.proxy.url, ADMIN_TOKEN);
    let config = hub.config(json!({
        "cluster": {"access": "read"},
        "query": {"reviewCache": "1s", "mutations": true},
        "fleet": {"clusters": [{"name": "lab", "access": "read", "kubeconfig": kubeconfig}]},
    }));
    let replicas = [(); 2].map(|()| ready(serve(&config).env("KUBECONFIG", home.cluster.admin_kubeconfig()).start()));
    hub.send_namespaces("prod", &["in-prod"]);
    hub.send_namespaces("secret", &["in-secret"]);
    let administrator = Client::new(&replicas[0]).with(ADMIN_TOKEN);
    until("each replica has some", || replicas.iter().all(|replica| replica.metric("fleet_clusters_owned") > 0));
    until("all answer", || {
        let page = administrator.one("effects { total unanswered { cluster } }");
        page == json!({"total": 2, "unanswered": []})
            && clusters(&administrator).values().all(|it| it["state"] == "LIVE")
    });

    let [hubs, members] = [&of_hub, &of_member].map(|token| format!("Bearer {token}"));
    for replica in &replicas {
        let anybody = Client::new(replica);
        let viewer = anybody.with(&of_hub);
        until("the binding counts", || Vec::from_iter(clusters(&viewer).into_keys()) == ["prod"]);
        let page =
            viewer.one(r#"genericPage(schema: "namespaces/v1") { total items { name } unanswered { cluster } }"#);
        assert_eq!(page, json!({"total": 1, "items": [{"name": "in-prod"}], "unanswered": []}));
        assert_eq!(viewer.one(r#"verdicts(clusters: ["secret"]) { total }"#)["total"], 0);
        assert_eq!(read(&anybody, "prod", ("authorization", &hubs)), (200, "in-prod".to_owned()));
        for cluster in ["secret", "lab", "unknown"] {
            assert_eq!(read(&anybody, cluster, ("authorization", &hubs)).0, 403, "{cluster}");
        }
        assert_eq!(read(&anybody, "unknown", ("authorization", &format!("Bearer {ADMIN_TOKEN}"))).0, 404);
        for header in [("x-forwarded-access-token", "unknown"), ("authorization", "Hub unknown"), ("accept", "*/*")] {
            assert_eq!(read(&anybody, "lab", header).0, 401, "{header:?}");
        }
        // A member's token opens no other cluster, no list that spans clusters, and not the replicas' own route.
        assert_eq!(read(&anybody, "prod", ("authorization", &members)).0, 401);
        assert_eq!(anybody.with(&of_member).post(&[], &json!({"query": "{ clusters { name } }"})).0, 401);
        let question = json!({"clusters": ["secret"], "query": NAMESPACES, "variables": {}});
        let asked = http().post(format!("{}/fleet/ask", replica.url)).bearer_auth(ADMIN_TOKEN).json(&question);
        assert_eq!(asked.send().unwrap().status(), 401);
    }
    assert_eq!(lab.proxy.take().iter().find(|request| request.contains("reviews")), None);

    for replica in &replicas {
        let anybody = Client::new(replica);
        assert_eq!(read(&anybody, "lab", ("authorization", &members)), (200, "shop".to_owned()));
        assert_eq!(read(&anybody, "lab", ("authorization", &format!("Member {of_hub}"))).0, 401);
    }
    role["rules"][0]["resourceNames"] = json!(["lab"]);
    home.cluster.apply(&role);
    let viewer = Client::new(&replicas[0]);
    until("the hub's reader sees all of it", || {
        read(&viewer, "lab", ("authorization", &hubs)).1.contains("kube-system")
    });
    let deletion = r#"mutation { delete(schema: "namespaces/v1", name: "shop") { __typename } }"#;
    assert_has(&viewer.with(&of_hub).of_cluster("lab").ask(deletion)["errors"], "DISABLED");
}

#[test]
fn replicas_reach_each_other_over_tls() {
    let hub = Hub::with_clusters(&["a", "b", "c"]);
    let authority = Authority::new();
    let issued = authority.issue("127.0.0.1");
    let start = || {
        let port = free_port();
        let url = format!("https://127.0.0.1:{port}");
        let tls = json!({"worker": {"tls": {"certFile": "tls.crt", "keyFile": "tls.key"}}});
        let config = hub.config(json!({"senders": tls, "fleet": {"advertise": url}}));
        let chain = issued.certificate.clone() + &authority.certificate();
        ready(serve(&config).file("tls.crt", chain).file("tls.key", &issued.key).start_on(port))
    };
    let replicas = [start(), start()];
    until("each replica has some", || replicas.iter().all(|replica| replica.metric("fleet_clusters_owned") > 0));
    let client = https(&authority, None).build().unwrap();
    let ask = |path: &str, query: &str| -> Value {
        let url = replicas[0].url.replace("http:", "https:") + path;
        client.post(url).json(&json!({"query": query})).send().unwrap().json().unwrap()
    };
    for name in ["a", "b", "c"] {
        until("it answers", || {
            ask(&format!("/clusters/{name}/graphql"), "{ status { cluster } }")["data"]["status"]["cluster"] == name
        });
    }
    until("all answer", || {
        ask("/graphql", "{ verdicts { unanswered { reason } } }")["data"]["verdicts"]["unanswered"] == json!([])
    });
}
