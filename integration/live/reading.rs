//! Listing, hints, absent CRDs and missing permissions.

use super::*;

#[test]
fn it_lists_in_pages_only_what_it_uses_and_starts_over_when_a_token_expires() {
    let bed = Bed::new();
    bed.namespaces(520);
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": "n0", "name": "s"}, "stringData": {"k": "made-up-1"}});
    bed.cluster.apply(&secret);
    let mut expiries = 0..1;
    bed.proxy.inject(move |request| {
        request
            .contains("continue=")
            .then(|| expiries.next())?
            .map(|_| Fault::Answer(410, json!({"reason": "Expired"})))
    });
    let worker = bed.worker(
        "cluster: {access: read}\ncatalog: {enabled: false}\nexports: {enabled: false}\nquery: {kinds: [secrets/v1]}",
    );
    until("everything is planned", || {
        bed.sink.of_type("planned").len() == 520 && worker.metric("mirror_complete") == 1
    });
    assert_eq!(worker.mirror()["secrets"]["count"], 1);

    let mut requests: Vec<String> = bed
        .proxy
        .take()
        .into_iter()
        .filter(|request| request.contains("?limit") || !request.starts_with("GET"))
        .collect();
    requests
        .iter_mut()
        .for_each(|request| request.truncate(request.find("continue=").map_or(request.len(), |at| at + 8)));
    requests.sort();
    let expected = [
        "GET /api/v1/configmaps?limit=500&labelSelector=chandler.dev%2Finstance%3Ddefault application/json",
        "GET /api/v1/namespaces?limit=500 application/json",
        "GET /api/v1/namespaces?limit=500 application/json",
        "GET /api/v1/namespaces?limit=500&continue",
        "GET /api/v1/namespaces?limit=500&continue",
        "GET /api/v1/secrets?limit=500 application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1",
        "GET /apis/eventing.knative.dev/v1/brokers?limit=500 application/json",
        "GET /apis/eventing.knative.dev/v1/triggers?limit=500 application/json",
    ];
    assert_eq!(requests, expected);
}

#[test]
fn hints_become_coalesced_gets() {
    let bed = Bed::new();
    let worker = bed.worker(WRITE);
    worker.settles();
    bed.namespace("a", "enabled");
    bed.proxy.take();
    let data = json!({"apiVersion": "v1", "kind": "Namespace", "name": "a"});
    let hint = json!({"specversion": "1.0", "id": "1", "source": "test", "type": "dev.knative.apiserver.ref.update", "data": data});
    assert_eq!(
        worker.post(&[("content-type", "application/cloudevents-batch+json")], json!(vec![hint; 300]).to_string()).0,
        202
    );
    bed.broker("a");
    let gets = bed.proxy.take().iter().filter(|request| request.starts_with("GET /api/v1/namespaces/a ")).count();
    assert!((1..100).contains(&gets), "{gets}");
}

#[test]
fn a_kind_without_its_crd_is_dormant_and_wakes_without_a_restart() {
    let bed = Bed::on(Cluster::start_bare());
    bed.namespace("a", "enabled");
    let (worker, _relay) = bed.pair(WRITE);
    assert!(bed.event("a", "KindMissing").contains("Install its CRD"));
    assert_eq!(
        [
            worker.metric("kind_state{kind=\"brokers.eventing.knative.dev\",state=\"dormant\""),
            worker.metric("mirror_complete")
        ],
        [1, 1]
    );
    bed.cluster.install_knative();
    bed.broker("a");
    // The relay has woken too.
    bed.cluster.delete(&broker_path("a"));
    bed.broker("a");
}

#[test]
fn a_kind_that_may_be_written_in_one_namespace_and_not_listed_works_by_get() {
    let bed = Bed::new();
    bed.namespace("granted", "enabled");
    bed.namespace("denied", "enabled");
    let token = bed.token(
        "cluster: {access: write}\nbrokers: {enabled: false}\ncatalog: {enabled: false}\nexports: {enabled: false}",
    );
    bed.cluster
        .kubectl("create role broker -n granted --verb get,create,patch --resource brokers --resource-name default");
    bed.cluster.kubectl("create rolebinding broker -n granted --role broker --serviceaccount chandler:chandler");
    let worker = bed.worker_as(
        &token,
        "cluster: {access: write, resync: 2s}\ncatalog: {enabled: false}\nexports: {enabled: false}",
    );

    let first = bed.broker("granted");
    assert!(bed.event("denied", "Forbidden").contains("get brokers.eventing.knative.dev in the namespace \"denied\""));
    worker.logs("the permission to list brokers.eventing.knative.dev is missing");
    for verb in ["get", "list"] {
        assert_eq!(
            worker.metric(&format!("permission_missing{{resource=\"brokers.eventing.knative.dev\",verb=\"{verb}\"")),
            1
        );
    }
    bed.cluster.delete(&broker_path("granted"));
    assert_ne!(bed.broker("granted")["metadata"]["uid"], first["metadata"]["uid"]);
}

#[test]
fn targets_of_a_kind_that_the_config_dropped_are_named_in_an_error_and_then_cleaned_up() {
    let bed = Bed::new();
    bed.namespace("a", "enabled");
    let mut worker = bed.worker(DELETING);
    worker.settles();
    worker.stop();
    let without = "cluster: {access: write, resync: 2s}\nbrokers: {enabled: false, onRelease: delete}\ncatalog: {enabled: false}\nexports: {enabled: false}";
    let worker = bed.worker(without);
    assert!(worker.logs("An earlier config wrote this kind").contains("list brokers.eventing.knative.dev"));
    assert_eq!(bed.brokers().len(), 1);
    bed.token(DELETING);
    until("it is cleaned up, and the kind forgotten", || {
        bed.brokers().is_empty() && worker.mirror().as_object().unwrap().len() == 1
    });
}
