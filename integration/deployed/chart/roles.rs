//! What the chart makes of the roles hub and member, and what `chandler manifests` prints for them.

use std::collections::BTreeSet;

use super::*;

const HUB: &str = "role: hub\nconfig: {kafka: {brokers: 'kafka:9092'}}\n";
const MEMBER: &str = "role: member\nmember: {name: lab, hubUrl: 'https://hub.example.com/'}\n";

fn names(manifests: &Manifests) -> BTreeSet<String> {
    let name = |object: &Value| format!("{}/{}", text(&object["kind"]), text(&object["metadata"]["name"]));
    manifests.objects.iter().map(name).collect()
}

fn words(list: &str) -> BTreeSet<String> {
    list.split_whitespace().map(str::to_owned).collect()
}

#[test]
fn a_hub_has_replicas_that_reach_each_other_and_just_the_rbac_that_the_generator_prints() {
    let chart = Chart::offline("123");
    let hub = chart.render(&format!("{HUB}pipelines: true"));
    let expected = "ConfigMap/chandler-config Deployment/chandler Service/chandler Service/chandler-ops
        NetworkPolicy/chandler-ops NetworkPolicy/chandler-worker PodDisruptionBudget/chandler ServiceAccount/chandler-hub
        ClusterRole/chandler-hub ClusterRoleBinding/chandler-hub ClusterRole/chandler-hub-reader";
    assert_eq!(names(&hub), words(expected));
    assert_eq!(hub.named("Deployment", "chandler")["spec"]["replicas"], 3);

    let peer = json!({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "ingress"}}});
    let config = json!({"instance": "456", "kafka": {"brokers": "kafka:9092"}});
    let narrowed = chart.render(&json!({"role": "hub", "hub": {"allowFrom": [peer]}, "config": config}).to_string());
    for (rendered, others) in [(&hub, Value::Null), (&narrowed, json!([peer]))] {
        let pod = pod_template(rendered, "chandler");
        let address = json!({"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}});
        assert!(each(&pod["spec"]["containers"][0]["env"]).contains(&address));
        let ingress = &rendered.named("NetworkPolicy", "chandler-worker")["spec"]["ingress"];
        assert_eq!(ingress[0]["from"], json!([{"podSelector": {"matchLabels": pod["metadata"]["labels"]}}]));
        assert_eq!(ingress[1]["from"], others);

        let printed = rendered.generated(&["rbac"]);
        assert_eq!(printed.len(), 4);
        assert!(printed.iter().all(|object| rendered.objects.contains(object)), "{printed:#?}");
        assert_eq!(pod["spec"]["serviceAccountName"], printed[0]["metadata"]["name"]);
    }
}

#[test]
fn a_member_is_the_relay_alone_and_gives_the_hub_what_the_hubs_config_needs() {
    let chart = Chart::offline("chandler");
    let member = chart.render(MEMBER);
    let expected = "ConfigMap/chandler-config Deployment/chandler-relay NetworkPolicy/chandler-ops
        ServiceAccount/chandler-relay ClusterRole/chandler-relay-member ClusterRoleBinding/chandler-relay-member";
    assert_eq!(names(&member), words(expected));
    assert_eq!(
        pod_template(&member, "chandler-relay")["spec"]["containers"][0]["env"],
        json!([{"name": "K_SINK", "value": "https://hub.example.com/clusters/lab"}])
    );

    for (access, pipelines) in [("none", true), ("read", false), ("read", true), ("write", false), ("write", true)] {
        let entries = format!("{{kubeconfigSecrets: [a], clusters: [{{name: lab, access: {access}}}]}}");
        let hub = chart.render(&format!("{HUB}pipelines: {pipelines}\nhub: {entries}"));
        let values = json!({"name": "lab", "hubUrl": "https://hub.example.com", "access": access});
        let member = chart.render(&json!({"role": "member", "member": values, "pipelines": pipelines}).to_string());
        for (account, args) in [
            ("chandler", &["rbac", "--cluster", "lab"][..]),
            ("chandler-relay", &["rbac", "--cluster", "lab", "--relay"]),
        ] {
            let given = generated::permissions(&member.objects, account);
            assert_eq!(given.is_empty(), account == "chandler" && access == "none");
            assert_eq!(given, generated::permissions(&hub.generated(args), account), "{access}, {pipelines}");
        }
        assert_eq!(member.text.contains("name: kabanero-pipeline-role"), pipelines && access == "write");
    }
}

#[test]
fn a_member_can_share_a_cluster_with_a_worker_unless_the_hub_writes() {
    let chart = Chart::offline("chandler");
    let worker = names(&chart.render("write: true"));
    let shares_a_name = |values: &str| {
        names(&chart.render(values)).iter().any(|name| name.starts_with("Cluster") && worker.contains(name))
    };
    let member = |access: &str| MEMBER.replace("lab,", &format!("lab, access: {access},"));
    assert_eq!(["none", "read", "write"].map(|access| shares_a_name(&member(access))), [false, false, true]);
    assert!(!shares_a_name(HUB));
}

#[test]
fn a_member_has_every_alert_but_the_one_for_a_missing_worker() {
    let alerts = |values: &str| {
        let rendered = Chart::offline("chandler").render(&format!("{values}monitoring: true"));
        let groups = each(&rendered.named("PrometheusRule", "chandler")["spec"]["groups"]);
        Vec::from_iter(groups.iter().flat_map(|group| each(&group["rules"])).cloned())
    };
    let all = alerts("");
    assert_eq!(alerts(HUB), all);
    assert_eq!(all[0]["alert"], "ChandlerDown");
    assert_eq!(alerts(MEMBER), all[1..]);
    assert!(!json!(all[1..]).to_string().contains("absent"));
}

#[test]
fn a_hubs_restart_keys_replace_its_pods_and_a_new_cluster_does_not() {
    let pod = |fleet: Value, clusters: Value| {
        let config = json!({"kafka": {"brokers": "kafka:9092"}, "fleet": fleet});
        let values = json!({"role": "hub", "hub": {"clusters": clusters}, "config": config});
        pod_template(&Chart::offline("chandler").render(&values.to_string()), "chandler").clone()
    };
    let before = pod(json!({}), json!([]));
    for key in ["topicPrefix", "directoryTopic", "tokenFile", "advertise"] {
        assert_ne!(pod(json!({key: "other"}), json!([])), before, "{key}");
    }
    assert_eq!(pod(json!({"staleAfter": "1h"}), json!([{"name": "lab", "labels": {"env": "test"}}])), before);
}

#[test]
fn values_that_a_role_cannot_work_with_are_refused_with_their_cause() {
    let chart = Chart::offline("chandler");
    let hub = |more: &str| format!("{HUB}{more}");
    let member = |more: &str| format!("{MEMBER}{more}");
    let hub_config = |more: &str| format!("{{role: hub, config: {{kafka: {{brokers: a}}, {more}}}}}");
    let hub_url = |url: &str| format!("{{role: member, member: {{name: a, hubUrl: '{url}'}}}}");
    for (values, cause) in [
        ("role: hubb".to_owned(), "standalone"),
        ("config: {fleet: {}}".to_owned(), "config.fleet needs role: hub"),
        ("hub: {memberTokenSecrets: [a]}".to_owned(), "under hub need role: hub"),
        ("member: {name: a}".to_owned(), "under member need role: member"),
        ("role: hub".to_owned(), "needs config.kafka.brokers"),
        (hub("write: true"), "does not write to its own cluster"),
        (hub("ruleObjects: true"), "from its config alone"),
        (hub("oidc: true"), "oidc: true needs role: standalone"),
        (hub("source: apiserversource"), "source: apiserversource needs role: standalone"),
        (hub("audit: true"), "audit: true does nothing for a hub"),
        (hub("hub: {tokenSecret: ''}"), "tokenSecret"),
        (hub("hub: {clusters: [{name: Lab}]}"), "pattern"),
        (hub("hub: {clusters: [{name: lab, acess: write}]}"), "acess"),
        (hub("hub: {clusters: [{name: lab, access: write}]}"), "lab in hub.clusters has access: write, which needs"),
        (hub("worker: {extraEnv: [{name: POD_IP, value: a}]}"), "worker.extraEnv has POD_IP"),
        (hub_config("fleet: {clusters: []}"), "move them to hub.clusters"),
        (hub_config("cluster: {access: none}"), "config.cluster.access disagrees with role: hub"),
        (hub_config("senders: {worker: {tls: {certFile: a, keyFile: b}}}"), "needs config.fleet.advertise"),
        ("role: member".to_owned(), "needs member.name"),
        ("{role: member, member: {name: prod.eu}}".to_owned(), "pattern"),
        ("{role: member, member: {name: a}}".to_owned(), "needs member.hubUrl, or config.kafka.brokers"),
        (member("config: {kafka: {brokers: a}}"), "not to both"),
        (member("write: true"), "set member.access: write"),
        (member("ruleObjects: true"), "from its config alone"),
        (member("config: {fleet: {}}"), "config.fleet needs role: hub"),
        (member("config: {cluster: {name: other}}"), "config.cluster.name disagrees with member.name"),
        (member("config: {cluster: {access: write}}"), "config.cluster.access disagrees with member.access"),
        (hub_url("hub.example.com"), "as a URL"),
        (hub_url("https://hub.example.com/clusters/a"), "take /clusters/NAME off"),
    ] {
        let finished = chart.with_values("template", &values);
        assert!(finished.status == 1 && finished.stderr.contains(cause), "{values}: {}", finished.stderr);
    }
}

#[test]
fn the_hub_and_the_member_in_the_manual_are_accepted_and_their_pods_are_restricted() {
    let manual = read(&in_repository("docs/deploying.md"));
    let section = manual.split("\n## ").find(|section| section.starts_with("A hub and its members")).unwrap();
    let blocks = Vec::from_iter(section.split("```yaml\n").skip(1).map(|block| block.split("```").next().unwrap()));
    assert_eq!(blocks.len(), 2);
    let cluster = cluster_with_crds();
    for (namespace, values) in ["hub", "member"].into_iter().zip(blocks) {
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        cluster.apply(
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace, "labels": labels}}),
        );
        let chart = Chart::for_cluster(&cluster, namespace);
        let notes = chart.with_values("install", &format!("{values}monitoring: true")).ok();
        assert!(notes.contains(&format!("rollout status -n {namespace}")), "{notes}");
        let installed = chart.installed();
        cluster.kubectl(&format!(
            "apply --dry-run=server --validate=strict -f {}",
            cluster.file(&json!({"apiVersion": "v1", "kind": "List", "items": installed.objects}))
        ));
        assert!(!installed.generated(&["rbac"]).is_empty());

        let [workload] = installed.workloads()[..] else { panic!("{values}") };
        let spec = &workload["spec"]["template"]["spec"];
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
        cluster.create(&format!("/api/v1/namespaces/{namespace}/pods?dryRun=All"), &pod);
    }
}
