//! A viewer's access to a shard, with a stand-in for the API server's reviews.

use axum::Router;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::*;
use crate::cluster::Cluster;
use crate::engine::Setup;
use crate::intake::Intake;
use crate::object::{Change, Key, Kind, KindSpec, Object};
use crate::policy::Source;
use crate::publish::{Origin, Sink};
use crate::query::Code;
use crate::shard::Start;

/// Takes any token for the user `tenant`, who may do anything in the namespace `mine` and nothing elsewhere.
async fn review(body: String) -> String {
    let review: Value = serde_json::from_str(&body).unwrap();
    let is_allowed = review["spec"]["resourceAttributes"]["namespace"] == "mine";
    json!({"status": {"authenticated": true, "user": {"username": "tenant"}, "allowed": is_allowed}}).to_string()
}

/// The tenant's access to a shard that has the Namespaces `mine` and `theirs`.
async fn tenants_access() -> ViewerAccess {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move { axum::serve(listener, Router::new().fallback(review)).await });

    let setup = Setup::load(&Source { name: "c".into(), text: "{}".into() }).unwrap();
    let cluster = Cluster::new(kube::Config::new(url.parse().unwrap()), &setup.settings).unwrap();
    let viewer = Viewer::of_token(&cluster, "token").await.unwrap();
    let origin = Origin::new(&setup.settings, "worker").unwrap();
    let shard = Shard::new(setup, Start::Events, origin, Sink::Stdout);
    add_namespace(&shard, "mine");
    add_namespace(&shard, "theirs");
    ViewerAccess::new(
        &IndexedShard::new(shard),
        &viewer,
        Budget::new(1, crate::query::Quota::of_mebibytes("answers", 1, 1).empty_slot("")),
    )
}

fn add_namespace(shard: &Arc<Shard>, name: &str) {
    let metadata = json!({"name": name, "uid": name, "resourceVersion": "5"});
    let object = Object::parse(Kind::namespace(), json!({"metadata": metadata})).unwrap();
    shard.take(Intake { observations: vec![Change::Seen(Arc::new(object)).into()], ..Intake::default() });
}

#[tokio::test(flavor = "multi_thread")]
async fn only_the_objects_that_a_review_allows_become_visible() {
    let access = tenants_access().await;
    let all: Vec<UncheckedObject> = access.read(|facts| facts.objects_in(Kind::namespace(), None).collect());
    assert_eq!(all.len(), 2);
    let visible = access.visible_objects(Verb::List(None), all).await.unwrap();
    assert_eq!(visible.iter().map(|object| object.uid()).collect::<Vec<_>>(), ["mine"]);
    assert_eq!(access.take_grants().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_key_that_is_asked_for_by_name_is_visible_or_forbidden() {
    let access = tenants_access().await;
    let pods = KindSpec::parse("pods/v1").unwrap();
    assert_eq!(access.demand_get(&pods, "mine", "a").await.unwrap().namespace(), "mine");
    let refusal = Code::Forbidden.because("tenant may not get pods \"a\" in the namespace theirs");
    assert_eq!(access.demand_get(&pods, "theirs", "a").await.err(), Some(refusal));
}

#[tokio::test(flavor = "multi_thread")]
async fn a_queue_has_the_changes_that_follow_its_listing() {
    let access = tenants_access().await;
    let (current, mut changes) = access.list_and_subscribe(Kind::namespace(), None);
    add_namespace(&access.0.indexed.shard, "later");
    assert_eq!(current.len(), 2);
    assert_eq!(changes.take_keys(), [Key::of_namespace("later")]);
    assert!(!changes.has_overflowed());
}
