//! Every mix of components is accepted, and keeps to the limits that no webhook is here to enforce.

use reqwest::Method;

use super::*;

#[test]
fn every_component_is_in_a_mix() {
    for entry in std::fs::read_dir(in_repository("deploy/components")).unwrap() {
        let name = entry.unwrap().file_name().into_string().unwrap();
        assert!(MIXES.iter().any(|mix| mix.split(' ').any(|used| used == name)), "{name}");
    }
}

#[test]
fn every_mix_is_accepted_with_strict_validation_and_its_pods_are_restricted() {
    let cluster = cluster_with_crds();
    if upstream("knative").is_none() {
        skipped("validating deploy/ against Knative's own CRDs");
    }
    let admit = |spec: &Value| {
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
        cluster.request(Method::POST, "/api/v1/namespaces/chandler/pods?dryRun=All", "application/json", &pod)
    };
    // This API server is too old for those two. Their twins in v1beta1 are made from them.
    for mix in MIXES.iter().filter(|mix| !mix.ends_with("trigger-defaulting") && !mix.ends_with("creator")) {
        let overlay = Overlay::with(mix);
        overlay.apply(&cluster);
        for workload in overlay.workloads() {
            let mut spec = workload["spec"]["template"]["spec"].clone();
            // Serving fills in a probe's port.
            let probes: &[&str] =
                if workload["kind"] == "Service" { &["readinessProbe", "livenessProbe"] } else { &[] };
            for probe in probes {
                spec["containers"][0][probe]["httpGet"]["port"] = 8080.into();
            }
            let (status, answer) = admit(&spec);
            assert_eq!(status, 201, "{mix}: {answer}");

            spec["containers"][0]["securityContext"]["runAsNonRoot"] = Value::Null;
            assert!(text(&admit(&spec).1["message"]).contains("violates PodSecurity \"restricted"));
        }
    }
}

#[test]
fn the_knative_service_needs_no_feature_flag_and_has_one_replica_without_kafka() {
    for mix in MIXES.iter().filter(|mix| !mix.contains("plain")) {
        let overlay = Overlay::with(mix);
        let service = overlay.workloads().into_iter().find(|workload| workload["kind"] == "Service").unwrap();
        assert_eq!(service["metadata"]["labels"]["networking.knative.dev/visibility"], "cluster-local");
        let template = &service["spec"]["template"];
        for bound in ["min", "max"] {
            let replicas = &template["metadata"]["annotations"][format!("autoscaling.knative.dev/{bound}-scale")];
            assert_eq!(replicas, if mix.contains("kafka") { "3" } else { "1" }, "{mix}");
        }
        let fields = Vec::from_iter(template["spec"].as_object().unwrap().keys());
        assert_eq!(fields, ["containers", "enableServiceLinks", "serviceAccountName", "volumes"], "{mix}");
        let [container] = each(&template["spec"]["containers"]) else { panic!("{mix}") };
        assert_eq!(container["ports"], json!([{"containerPort": 8080}]), "{mix}");
        for variable in each(&container["env"]) {
            let is_reserved = ["PORT", "K_SERVICE", "K_CONFIGURATION", "K_REVISION"].contains(&text(&variable["name"]));
            assert!(!is_reserved && variable["valueFrom"]["fieldRef"].is_null(), "{mix}: {variable}");
        }
        assert!(each(&container["volumeMounts"]).iter().all(|mount| mount["readOnly"] == true), "{mix}");
    }
}

#[test]
fn whatever_an_object_refers_to_is_in_its_mix() {
    for mix in MIXES {
        let overlay = Overlay::with(mix);
        let exists = |reference: &Value| {
            overlay.objects.iter().any(|object| {
                (&object["apiVersion"], &object["kind"], &object["metadata"]["name"])
                    == (&reference["apiVersion"], &reference["kind"], &reference["name"])
            })
        };
        for object in &overlay.objects {
            let paths = ["subject", "sink/ref", "subscriber/ref", "delivery/deadLetterSink/ref", "to/0/ref"];
            let mut references = paths.iter().filter_map(|path| object.pointer(&format!("/spec/{path}")));
            assert!(references.all(exists), "{mix}: {object}");
            let selector = &object["spec"]["selector"];
            if object["apiVersion"] == "v1" && object["kind"] == "Service" {
                let selects = |workload: &&Value| {
                    let labels = &workload["spec"]["template"]["metadata"]["labels"];
                    selector.as_object().unwrap().iter().all(|(key, value)| labels[key] == *value)
                };
                assert!(overlay.workloads().iter().any(selects), "{mix}: {object}");
            }
            assert!(!mix.contains("plain") || !text(&object["apiVersion"]).contains("knative"), "{mix}: {object}");
        }
    }
}
