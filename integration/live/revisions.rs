//! Revisions of a Knative Service, started as Serving starts them. The test plays Serving's part, and moves the route.

use super::*;

const SERVICE: &str = "/apis/serving.knative.dev/v1/namespaces/chandler/services/chandler";

fn bed() -> Bed {
    let bed = Bed::on(Cluster::start_quiet());
    bed.labelled("chandler", json!({}));
    bed
}

fn with_service(bed: Bed) -> Bed {
    bed.cluster.install_stand_in("serving.knative.dev", "v1", "Service");
    let metadata = json!({"namespace": "chandler", "name": "chandler"});
    bed.cluster.apply(&json!({"apiVersion": "serving.knative.dev/v1", "kind": "Service", "metadata": metadata}));
    route_to(&bed, 1);
    bed
}

fn route_to(bed: &Bed, number: u8) {
    let traffic = json!([{"revisionName": format!("chandler-0000{number}"), "percent": 100}]);
    bed.cluster.patch(SERVICE, &json!({"status": {"traffic": traffic}}));
}

/// It is ready on return.
fn revision(bed: &Bed, config: &str, number: u8) -> Server {
    let worker = bed.serve_as(&bed.token(config), config).env("K_SINK", &bed.sink.url).env("K_SERVICE", "chandler");
    let worker = worker.env("K_REVISION", format!("chandler-0000{number}")).start();
    until("it is ready", || worker.get("/readyz").0 == 200);
    worker
}

fn feed_statuses<const N: usize>(workers: [&Server; N]) -> [u16; N] {
    workers.map(|worker| worker.get("/catalog-info.yaml").0)
}

#[test]
fn the_routed_revision_writes_and_serves_the_feed_however_long_the_others_live() {
    let bed = with_service(bed());
    bed.namespace("before", "enabled");
    let old = revision(&bed, WRITE, 1);
    bed.broker("before");
    old.settles();
    let new = revision(&bed, WRITE, 2);
    old.send(&watch_event("add", &bed.namespace("meanwhile", "enabled")));
    bed.broker("meanwhile");
    assert_eq!((new.metric("writer "), feed_statuses([&old, &new])), (0, [200, 503]));

    bed.namespace("unannounced", "enabled");
    route_to(&bed, 2);
    bed.broker("unannounced");
    new.settles();
    assert_eq!((old.metric("writer "), old.get("/readyz").0, feed_statuses([&old, &new])), (0, 503, [503, 200]));
    assert_eq!(new.metric("effects_total"), 1);
    // The Broker retries an event that still reaches the old revision.
    let late = watch_event("add", &bed.namespace("late", "other"));
    assert_eq!(old.post(&[("content-type", "application/cloudevents+json")], late.to_string()).0, 503);

    route_to(&bed, 1);
    old.settles();
    assert_eq!((new.metric("writer "), old.get("/readyz").0, feed_statuses([&old, &new])), (0, 200, [200, 503]));
}

#[test]
fn without_write_access_too_only_the_routed_revision_announces_and_it_misses_nothing() {
    let bed = with_service(bed());
    let config = "cluster: {access: read}\ncatalog: {enabled: false}\nexports: {enabled: false}";
    let [old, new] = [1, 2].map(|number| revision(&bed, config, number));
    assert_eq!([&old, &new].map(|worker| worker.metric("writer ")), [1, 0]);
    bed.namespace("unannounced", "enabled");
    route_to(&bed, 2);
    until("it is planned", || bed.sink.of_type("planned").len() == 1);
    assert_eq!([&old, &new].map(|worker| worker.metric("writer ")), [0, 1]);
}

#[test]
fn a_revision_that_never_gives_way_has_its_lease_taken() {
    let bed = with_service(bed());
    // Like the first release, this one knows nothing of revisions.
    let old = bed.serve_as(&bed.token(WRITE), WRITE).env("HOSTNAME", "chandler-00001-deployment-7c9f-x2k4q").start();
    old.settles();
    let new = revision(&bed, WRITE, 2);
    route_to(&bed, 2);
    until("the new one writes", || {
        let writers = [&new, &old].map(|worker| worker.metric("writer "));
        assert_ne!(writers, [1, 1]);
        writers == [1, 0]
    });
}

#[test]
fn where_the_route_cannot_be_read_the_highest_revision_writes() {
    let bed = bed();
    let old = revision(&bed, WRITE, 1);
    old.settles();
    let new = revision(&bed, WRITE, 2);
    new.logs("the newest revision is taken to get the events");
    new.settles();
    assert_eq!((old.metric("writer "), feed_statuses([&old, &new])), (0, [503, 200]));
}

#[test]
fn a_sink_that_comes_late_gets_everything_and_the_same_sink_nothing_twice() {
    let bed = bed();
    bed.namespaces(3);
    let mut without_sink = bed.serve_as(&bed.token(WRITE), WRITE).start();
    until("it has printed its results and the marker", || without_sink.results().len() == 7);
    without_sink.stop();
    for expected in [7, 0] {
        let mut worker = bed.worker(WRITE);
        worker.settles();
        worker.stop();
        assert_eq!(bed.sink.take().len(), expected);
    }
}
