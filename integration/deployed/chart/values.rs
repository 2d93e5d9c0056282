//! What the chart makes of the values that kustomize has no component for, and which values it refuses.

use super::*;

#[test]
fn the_chart_passes_the_linter_and_renders_the_same_from_its_package() {
    let chart = Chart::offline("chandler");
    chart.helm("lint --strict deploy/chart --set image.repository=chandler").ok();
    let metadata = documents(&read(&chart.file("Chart.yaml"))).remove(0);
    assert_eq!(metadata["appVersion"], env!("CARGO_PKG_VERSION"));

    let values = "{write: true, ruleObjects: true, pipelines: true, monitoring: true}";
    let rendered = chart.render(values);
    chart.helm("package deploy/chart").ok();
    let package = format!("chandler-{}.tgz", text(&metadata["version"]));
    assert_eq!(chart.helm(&format!("template chandler {package} -f image.yaml -f values.yaml")).ok(), rendered.text);

    // As Git checks it out on Windows.
    let file = chart.file("files/base/rbac.yaml");
    std::fs::write(&file, read(&file).replace('\n', "\r\n")).unwrap();
    assert_eq!(chart.render(values).text, rendered.text);
}

#[test]
fn a_typo_or_an_impossible_mix_is_refused_with_its_cause() {
    let chart = Chart::offline("chandler");
    for (values, cause) in [
        ("wirte: true", "wirte"),
        ("write: 'false'", "boolean"),
        ("source: kafka", "apiserversource"),
        ("worker: {resources: {limit: {memory: 1Gi}}}", "limit"),
        ("relay: {extraRules: [{apiGroups: [''], resources: [pods], verb: [list]}]}", "verb"),
        ("worker: {extraEnv: [{name: A, value: 1}]}", "string"),
        ("image: {tag: 1.10}", "string"),
        ("labels: {a: true}", "string"),
        ("config: {cluster: write}", "object"),
        ("image: {repository: ''}", "set image.repository"),
        ("image: {repository: 'example.com:5000/chandler:1'}", "give that as image.tag"),
        ("{knative: false, source: apiserversource}", "knative: false needs source: relay"),
        ("{knative: false, oidc: true}", "oidc: true needs knative: true"),
        ("{audit: true, source: none}", "audit: true needs source: relay"),
        ("worker: {replicas: 2}", "needs kafka: true"),
        ("config: {cluster: {access: write}}", "config.cluster.access disagrees with the value write"),
        ("config: {cluster: {namespace: other}}", "config.cluster.namespace disagrees"),
        ("config: {pipelines: {enabled: true}}", "config.pipelines.enabled disagrees"),
        ("{ruleObjects: true, config: {ruleObjects: {enabled: false}}}", "config.ruleObjects.enabled disagrees"),
        ("{source: apiserversource, ruleObjects: true}", "does not watch the kinds that ruleObjects needs"),
        ("{triggerDefaulting: true, config: {brokers: {namespaceSelector: {}}}}", "yours sets namespaceSelector"),
        ("{triggerDefaulting: true, config: {protectedNamespaces: []}}", "yours sets protectedNamespaces"),
        ("worker: {tolerations: [{operator: Exists}]}", "flag kubernetes.podspec-tolerations"),
        ("worker: {extraEnv: [{name: A, valueFrom: {fieldRef: {fieldPath: b}}}]}", "flag kubernetes.podspec-fieldref"),
        ("worker: {extraVolumes: [{name: a, csi: {driver: b}}]}", "flag kubernetes.podspec-volumes-csi"),
        ("worker: {extraEnv: [{name: PORT, value: '1'}]}", "PORT, which Knative Serving sets"),
        ("{knative: false, relay: {extraEnv: [{name: K_SINK, value: a}]}}", "relay.extraEnv has K_SINK"),
        ("worker: {extraVolumes: [{name: config, emptyDir: {}}]}", "worker.extraVolumes has config"),
        ("worker: {podAnnotations: {autoscaling.knative.dev/max-scale: '9'}}", "which the chart sets itself"),
    ] {
        let finished = chart.with_values("template", values);
        assert!(finished.status == 1 && finished.stderr.contains(cause), "{values}: {}", finished.stderr);
    }
}

#[test]
fn the_usual_values_reach_objects_that_the_api_server_accepts() {
    let pod = json!({
        "resources": {"requests": {"cpu": "1", "memory": "1Gi"}, "limits": {"memory": "3Gi"}},
        "nodeSelector": {"pool": "true"},
        "tolerations": [{"key": "pool", "operator": "Exists"}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [{"topologyKey": "zone"}]}},
        "topologySpreadConstraints": [{"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "DoNotSchedule"}],
        "priorityClassName": "platform",
        "podLabels": {"cost": "007"},
        "podAnnotations": {"note": "{{ .Release.Name }}: yes"},
        "extraEnv": [{"name": "RUST_LOG", "value": "chandler=debug"}],
        "extraVolumes": [{"name": "kafka", "secret": {"secretName": "kafka"}}],
        "extraVolumeMounts": [{"name": "kafka", "mountPath": "/var/run/kafka", "readOnly": true}],
        "extraRules": [{"apiGroups": [""], "resources": ["resourcequotas"], "verbs": ["list"]}],
        "replicas": 2,
    });
    let scheduling = ["nodeSelector", "tolerations", "affinity", "topologySpreadConstraints", "priorityClassName"];
    let digest = format!("sha256:{}", "0".repeat(64));
    let cluster = cluster_with_crds();
    let chart = Chart::for_cluster(&cluster, "default");
    for (knative, image, reference) in [
        (true, json!({"tag": "1.10", "pullPolicy": "Always"}), "chandler:1.10".to_owned()),
        (false, json!({"tag": "1.10", "pullPolicy": "Always", "digest": digest}), format!("chandler@{digest}")),
    ] {
        let values = json!({
            "knative": knative, "image": image, "imagePullSecrets": [{"name": "registry"}], "worker": pod, "relay": pod,
            "write": true, "ruleObjects": true, "pipelines": true, "kafka": true, "audit": true, "monitoring": true,
            "oidc": knative, "creator": true, "triggerDefaulting": true, "admissionVersion": "v1beta1",
            "labels": {"release": "1e3"}, "annotations": {"owner": "a: b\n---\nc"},
            "knativeFeatures": scheduling.map(|field| format!("kubernetes.podspec-{}", field.to_lowercase())),
        });
        chart.with_values("upgrade --install", &values.to_string()).ok();
        let installed = chart.installed();
        let items = json!({"apiVersion": "v1", "kind": "List", "items": installed.objects});
        let live = cluster.kubectl(&format!("get -o json -f {}", cluster.file(&items)));
        let live = Manifests::new(live).objects.remove(0)["items"].as_array().unwrap().clone();
        assert_eq!(live.len(), installed.objects.len());
        for metadata in live.iter().map(|object| &object["metadata"]) {
            assert_eq!([&metadata["labels"]["release"], &metadata["annotations"]["owner"]], ["1e3", "a: b\n---\nc"]);
        }
        let live = Manifests { objects: live, ..installed };
        for name in ["chandler", "chandler-relay"] {
            let (metadata, spec) = (&pod_template(&live, name)["metadata"], &pod_template(&live, name)["spec"]);
            let container = &spec["containers"][0];
            assert_eq!([&container["image"], &container["imagePullPolicy"]], [&reference, "Always"]);
            assert_eq!(spec["imagePullSecrets"], values["imagePullSecrets"]);
            assert_eq!(container["resources"], pod["resources"]);
            assert_eq!(scheduling.map(|field| &spec[field]), scheduling.map(|field| &pod[field]));
            assert_eq!(
                [&metadata["labels"]["cost"], &metadata["annotations"]["note"]],
                ["007", "{{ .Release.Name }}: yes"]
            );
            assert!(each(&container["env"]).contains(&pod["extraEnv"][0]));
            assert!(each(&container["volumeMounts"]).contains(&pod["extraVolumeMounts"][0]));
            assert!(each(&spec["volumes"]).iter().any(|volume| volume["secret"]["secretName"] == "kafka"));
            assert!(each(&live.named("ClusterRole", name)["rules"]).contains(&pod["extraRules"][0]));
        }
        assert_eq!(live.named("Deployment", "chandler-relay")["spec"]["replicas"], 2);
        if knative {
            assert_eq!(
                pod_template(&live, "chandler")["metadata"]["annotations"]["autoscaling.knative.dev/min-scale"],
                "2"
            );
        } else {
            assert_eq!(live.named("Deployment", "chandler")["spec"]["replicas"], 2);
        }
    }
}

#[test]
fn the_users_config_is_laid_over_last_and_its_text_stays_text() {
    let data = json!({
        "template": "{{ .Release.Name }}", "version": "1.10", "answer": "no", "octal": "010", "power": "1e3",
        "null": "~", "place": "namespace: chandler\n", "documents": "a\n---\nb\n", "long": "word  ".repeat(40) + "é",
    });
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "texts"}, "data": data});
    let rule = json!({"name": "texts", "for": {"apiVersion": "v1", "kind": "Namespace"}, "objects": [object]});
    let config =
        json!({"rules": [rule], "cluster": {"maxDeletes": 10_000_000}, "query": {"kinds": []}, "brokers": null});
    let chart = Chart::offline("chandler");
    let rendered = chart.render(&json!({"config": config}).to_string());

    let namespace = made_up_namespace("shop", "1", "disabled").to_string();
    let claims = Chandler::new(&["plan", "-o", "json"]).config(&rendered.text).run_with(namespace.as_bytes()).json();
    assert_eq!(claims["items"][0]["data"], data, "{claims}");
    // The base config's query.kinds has been replaced.
    assert!(!json!(rendered.generated(&["rbac"])).to_string().contains("rolebindings"));
    assert_eq!(chart.render("config:\n  # paused: true").text, chart.render("{}").text);
}

#[test]
fn just_the_keys_marked_restart_replace_the_pods() {
    let chart = Chart::offline("chandler");
    let pods = |values: &Value| {
        let rendered = chart.render(&values.to_string());
        ["chandler", "chandler-relay"].map(|name| pod_template(&rendered, name).clone())
    };
    let base = json!({"config": {"catalog": {"backstage": {"url": "http://backstage"}}}});
    let before = pods(&base);

    // The comment that marks a key is on the line above it.
    let defaults = read(&in_repository("config/default.yaml"));
    let mut section = "";
    let mut marked = 0;
    for (comment, line) in defaults.lines().zip(defaults.lines().skip(1)) {
        let key = line.trim_start_matches([' ', '#']).split(':').next().unwrap();
        let is_top = line.starts_with(char::is_alphabetic);
        if is_top {
            section = key;
        }
        if !comment.contains("Restart") {
            continue;
        }
        marked += 1;
        let mut values = base.clone();
        match (section, key) {
            ("cluster", "access") => values["write"] = json!(true),
            // Helm cannot move a release to another namespace.
            ("cluster", "namespace") => continue,
            ("instance", _) => values["config"][key] = json!("other"),
            _ if is_top => values["config"][key] = json!({"any": "other"}),
            ("catalog", "enabled") => values["config"][section][key] = json!(false),
            _ => values["config"][section][key] = json!({"url": "other"}),
        }
        let after = pods(&values);
        assert!(before[0] != after[0] && before[1] != after[1], "add {section}: {key} to chandler.restartDigest");
    }
    assert!(marked >= 13, "{marked}");

    let mut values = base;
    values["config"]["cluster"] = json!({"paused": true, "labels": {"a": "b"}});
    values["config"]["results"] = json!({"announce": "again"});
    values["config"]["catalog"]["owner"] = json!("platform");
    values["config"]["relay"] = json!({"relist": "1m"});
    values["pipelines"] = json!(true);
    values["ruleObjects"] = json!(true);
    assert_eq!(pods(&values), before);
    assert_eq!(pods(&json!({"config": {"catalog": {"enabled": false}}})), pods(&json!({})));
}
