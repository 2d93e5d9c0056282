//! Kinds of Source in the catalog, and what is said of one that may not be listed.

use super::*;

const READ: &str = "cluster: {access: read}";

fn add_source(cluster: &Cluster, group: &str, kind: &str) {
    cluster.install_stand_in(group, "v1alpha1", kind);
    let crd = format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{}s.{group}", kind.to_lowercase());
    cluster.patch(&crd, &json!({"metadata": {"labels": {"duck.knative.dev/source": "true"}}}));
    let metadata = json!({"namespace": "default", "name": "s"});
    cluster.apply(&json!({"apiVersion": format!("{group}/v1alpha1"), "kind": kind, "metadata": metadata}));
}

fn feed(worker: &Server) -> String {
    found("the feed is served", || Some(worker.get("/catalog-info.yaml")).filter(|(status, _)| *status == 200)).1
}

#[test]
fn an_integration_source_is_built_in_and_any_other_is_read_through_source_observer_or_reported() {
    let bed = Bed::on(Cluster::start_quiet());
    add_source(&bed.cluster, "sources.knative.dev", "IntegrationSource");
    add_source(&bed.cluster, "example.com", "OtherSource");

    // The first release's RBAC has neither.
    let rbac = Chandler::new(&["manifests", "rbac"]).config(READ).run().ok();
    let worker = bed.worker_as(&bed.cluster.grant(&rbac.replace("- integrationsources", "- nothing")), READ);
    assert!(!feed(&worker).contains("source-s"));
    for resource in ["integrationsources.sources.knative.dev", "othersources.example.com"] {
        assert!(worker.logs(&format!("the permission to list {resource} is missing")).contains("ERROR"));
        assert_eq!(worker.metric(&format!("permission_missing{{resource=\"{resource}\"")), 1);
    }
    drop(worker);

    let rules =
        json!([{"apiGroups": ["example.com"], "resources": ["othersources"], "verbs": ["get", "list", "watch"]}]);
    let metadata = json!({"name": "source-observer"});
    bed.cluster.apply(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "metadata": metadata, "rules": rules}));
    let worker = bed.worker(READ);
    until("both are in the feed", || {
        ["integrationsource-s", "othersource-s"].iter().all(|name| feed(&worker).contains(name))
    });
}
