//! The console of a hub, on the demo's fleet.

use super::{no_requests, walk};
use crate::support::*;

fn demo(hub: Chandler) -> Server {
    let hub = hub.start();
    hub.logs(&format!("The console is at {}/", hub.url));
    hub
}

pub fn demo_fleet() -> Server {
    demo(Chandler::new(&["serve", "--demo", "--fleet"]))
}

#[test]
fn it_opens_on_the_fleet_and_leads_into_each_cluster() {
    let mut hub = demo_fleet();
    walk("fleet.js", &hub.url.clone(), |request| {
        assert_eq!(request, "stop");
        hub.stop();
        String::new()
    });
}

#[test]
fn a_token_is_sent_only_for_the_page_that_it_was_pasted_on() {
    let token = tempfile::NamedTempFile::new().unwrap();
    let config = format!("{{fleet: {{}}, query: {{tokenFile: {:?}}}}}", token.path());
    let hub = demo(Chandler::new(&["serve", "--demo"]).config(&config));
    walk("fleet-tokens.js", &hub.url, |request| {
        let Some(accepted) = request.strip_prefix("accept ") else { return no_requests(request) };
        std::fs::write(&token, accepted).unwrap();
        String::new()
    });
}

#[test]
fn a_thousand_clusters_are_paged_and_their_text_stays_text() {
    walk("fleet-large.js", &demo_fleet().url, |times| {
        tell(&format!("the console with 1,000 clusters: {times}"));
        String::new()
    });
}

#[test]
fn a_worker_under_a_prefix_like_a_hubs_is_no_member() {
    walk("fleet-lookalike.js", &super::demo(0).url, no_requests);
}

#[test]
fn the_demo_fleet_has_one_feed_and_stays_live() {
    let hub = demo(Chandler::new(&["serve", "--demo"]).config("fleet: {staleAfter: 3s}"));
    let feed = http().get(format!("{}/catalog-info.yaml", hub.ops)).send().unwrap().text().unwrap();
    let is_order_created = |entity: &&serde_json::Value| {
        entity["kind"] == "API" && entity["metadata"].to_string().contains("com.example.order.created")
    };
    assert_eq!(documents(&feed).iter().filter(is_order_created).count(), 1, "{feed}");

    let ask = || -> serde_json::Value {
        let query = serde_json::json!({"query": "{ clusters(state: LIVE) { lastEvent } }"});
        let request = http().post(format!("{}/graphql", hub.url)).header("content-type", "application/json");
        serde_json::from_str(&request.body(query.to_string()).send().unwrap().text().unwrap()).unwrap()
    };
    let four_live = || ask()["data"]["clusters"].as_array().filter(|live| live.len() == 4).cloned();
    let first = found("four clusters are live", four_live);
    until("each of them has sent again", || {
        four_live().is_some_and(|live| live.iter().all(|cluster| !first.contains(cluster)))
    });
}

#[test]
fn the_demo_fleet_refuses_a_config_that_does_not_fit() {
    for (config, expected) in [("{}", "has no key fleet"), ("{fleet: {}, cluster: {access: read}}", "makes events up")]
    {
        let refused = Chandler::new(&["serve", "--demo", "--fleet"]).config(config).run();
        assert!(refused.status == 2 && refused.stderr.contains(expected), "{}", refused.stderr);
    }
}
