//! The move from Kabanero's operator in `docs/migrating.md`, from the objects that it leaves.

use super::*;

fn binding(kind: &str, namespace: Option<&str>, name: &str, role: &str) -> Value {
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"namespace": namespace, "name": name},
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "namespace": "kabanero", "name": "kabanero-pipeline"}],
    })
}

fn asset(kind: &str, namespace: &str, name: &str, owner: Option<&Value>) -> Value {
    let reference = |owner: &Value| {
        let metadata = &owner["metadata"];
        json!([{"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": metadata["name"], "uid": metadata["uid"]}])
    };
    let metadata = json!({"namespace": namespace, "name": name, "ownerReferences": owner.map(reference)});
    json!({"apiVersion": "tekton.dev/v1", "kind": kind, "metadata": metadata, "spec": {"description": "old"}})
}

#[test]
fn what_the_operator_made_is_adopted_with_no_gap_and_nothing_else_is() {
    let (bed, archives) = (bed(), Archives::start());
    let one = archives.add("one", bundle("one"));
    let digest = &one["sha256"].as_str().unwrap()[..8];
    let bundles = json!([{"name": "web", "url": one["https"]["url"], "sha256": one["sha256"]}]);
    let config = |adopt: bool| archives.config(&format!("adopt: {adopt}, clusterWide: true, bundles: {bundles}"));
    for name in ["app", "tenant", "pair-build", "pair"] {
        bed.labelled(name, json!({}));
    }
    kabanero(&bed, "kabanero", "", &["app"]);
    let web = stack(&bed, "web", &[("active", &one)]);
    let owner = bed.cluster.patch(&web, &json!({"metadata": {"finalizers": ["kabanero.io/stack-controller"]}}));
    stack(&bed, "api", &[("active", &one)]);
    let made = [
        binding("ClusterRoleBinding", None, "kabanero-pipeline-cluster-role-binding", "kabanero-pipeline-role"),
        asset("Task", "kabanero", "shared", Some(&owner)),
        asset("Pipeline", "kabanero", &format!("web-{digest}"), Some(&owner)),
    ];
    let made = made.map(|object| bed.cluster.apply(&object));

    // The operator's account and its binding of another name stay, and so does all that is not its work.
    kabanero(&bed, "tenant", "", &[]);
    bed.cluster.kubectl("annotate namespace pair chandler.dev/accept-from=pair-build");
    bed.cluster.kubectl("annotate namespace pair-build chandler.dev/accept-from=pair");
    bed.cluster.kubectl("label namespace pair chandler.dev/pipelines=paired");
    let others = [
        json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"namespace": "kabanero", "name": "kabanero-pipeline"}}),
        binding("RoleBinding", Some("app"), "kabanero-pipeline-deploy-rolebinding", "kabanero-pipeline-deploy-role"),
        binding("RoleBinding", Some("kabanero"), "kabanero-pipeline-read-role-binding", "view"),
        asset("Pipeline", "kabanero", &format!("api-{digest}"), None),
        binding("RoleBinding", Some("tenant"), "kabanero-pipeline-role-binding", "kabanero-pipeline-role"),
        binding("RoleBinding", Some("pair-build"), "kabanero-pipeline-role-binding", "kabanero-pipeline-role"),
        bed.cluster
            .get("/api/v1/namespaces/pair-build")
            .map(|mut namespace| {
                namespace["metadata"] = json!({"name": "pair-build"});
                namespace
            })
            .unwrap(),
    ];
    let others = others.map(|object| bed.cluster.apply(&object));
    let now = |object: &Value| bed.cluster.get(&Cluster::path_of(object)).unwrap();

    let adopted = |adopt| bed.command(&["plan", "--live"], &config(adopt)).ok().matches(": adopt\n").count();
    assert_eq!([adopted(false), adopted(true)], [0, 3]);
    let (worker, _relay) = bed.pair(&config(true));
    until("they are adopted", || made.iter().all(|object| is_marked(&now(object))));
    until("the others are in the way", || verdicts(&worker, "pipelines", "NotOurs") == 4);
    assert!(made.iter().all(|object| now(object)["metadata"]["uid"] == object["metadata"]["uid"]));
    assert_eq!(now(&made[2])["spec"]["description"], "one");
    assert!(others.iter().all(|object| now(object) == *object));

    until("ours is there", || {
        marked(&bed, "rolebindings").contains(&"app/kabanero-pipeline-deploy-role-binding".into())
    });
    bed.cluster.delete(&Cluster::path_of(&others[1]));
    bed.cluster.kubectl(r#"patch stack web -n kabanero --type merge -p {"metadata":{"finalizers":null}}"#);
    worker.reconfigure(&config(false));
    bed.cluster.kubectl("wait -n kabanero --for condition=Ready --timeout 100s stack/web");
    assert!(may_deploy(&bed, "kabanero", "app") && made.iter().all(|object| is_marked(&now(object))));
}
