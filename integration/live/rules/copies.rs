//! Copies of some of a Secret's keys, and of sources that are chosen by label or by type.

use super::*;

fn source(bed: &Bed, name: &str, ty: &str, labels: Value) -> String {
    let metadata = json!({"namespace": "platform", "name": name, "labels": labels});
    let data = json!({"tls.crt": "Y3J0", "tls.key": "a2V5", "ca.crt": "Y2E="});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": ty, "data": data});
    Cluster::path_of(&bed.cluster.apply(&secret))
}

fn with_platform() -> Bed {
    let bed = with_shop();
    bed.labelled("platform", json!({}));
    bed
}

#[test]
fn a_copy_has_only_the_keys_type_and_labels_that_it_asks_for() {
    let bed = with_platform();
    let labels = json!({"example.com/a": "a", "example.com/b": "b", "argocd": "theirs"});
    let original = source(&bed, "tls", "kubernetes.io/tls", labels);
    let rules = |keys: &str| {
        let copy = format!(
            "kind: Secret, namespace: platform, name: tls, keys: {keys}, type: Opaque, labels: [example.com/*]"
        );
        config(&team_rule("a", &format!("copy: [{{{copy}}}]")))
    };
    let path = "/api/v1/namespaces/shop/secrets/tls";
    let (worker, _relay) = bed.pair(&rules("{ca.crt: ca.pem}"));
    let copy = bed.cluster.get(path).unwrap();
    let labels = json!({"example.com/a": "a", "example.com/b": "b", "chandler.dev/instance": "default"});
    assert_eq!(
        [&copy["data"], &copy["type"], &copy["metadata"]["labels"]],
        [&json!({"ca.pem": "Y2E="}), &json!("Opaque"), &labels]
    );

    worker.reconfigure(&rules("[tls.crt, ca.crt]"));
    bed.comes_to(path, "/data", json!({"tls.crt": "Y3J0", "ca.crt": "Y2E="}));
    bed.cluster.patch(&original, &json!({"data": {"ca.crt": null}}));
    assert!(bed.event("shop", "Rejected").contains("Secret platform/tls has no key \"ca.crt\""));
    bed.comes_to(path, "/data/ca.crt", json!("Y2E="));
}

#[test]
fn sources_are_chosen_by_label_and_by_type_as_they_come_and_go() {
    let bed = with_platform();
    let labelled = source(&bed, "labelled", "Opaque", json!({"share": "yes"}));
    source(&bed, "typed", "kubernetes.io/tls", json!({}));
    source(&bed, "neither", "Opaque", json!({}));
    let copies = "copy: [{kind: Secret, namespace: platform, selector: share=yes},
        {kind: Secret, namespace: platform, sourceType: kubernetes.io/tls}]";
    let rules = config(&team_rule("a", copies));
    let (worker, relay) = bed.pair(&rules);
    let names_come_to = |wanted: &[&str]| {
        let copies = || bed.cluster.list("/api/v1/namespaces/shop/secrets");
        until(&format!("the copies are {wanted:?}"), || {
            copies().iter().map(|copy| &copy["metadata"]["name"]).eq(wanted)
        });
    };
    names_come_to(&["labelled", "typed"]);
    source(&bed, "later", "kubernetes.io/tls", json!({}));
    bed.cluster.patch(&labelled, &json!({"metadata": {"labels": {"share": null}}}));
    names_come_to(&["later", "typed"]);
    bed.is_at_rest(&worker, &rules);

    // An event with only the metadata does not say the type, and one that lies about it is not believed.
    drop(relay);
    let mut quiet = bed.cluster.get(&source(&bed, "quiet", "kubernetes.io/tls", json!({}))).unwrap();
    quiet.as_object_mut().unwrap().retain(|field, _| field != "type" && field != "data");
    let mut forged = bed.cluster.get("/api/v1/namespaces/platform/secrets/neither").unwrap();
    forged["type"] = "kubernetes.io/tls".into();
    forged["metadata"]["resourceVersion"] = "999999".into();
    for secret in [forged, quiet] {
        worker.send(&watch_event("update", &secret));
    }
    names_come_to(&["later", "quiet", "typed"]);
    worker.settles();
    names_come_to(&["later", "quiet", "typed"]);
}
