//! Tokens of ServiceAccounts, from a real API server.

use base64::Engine as _;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;

use super::*;

const CONFIG: &str = "cluster: {access: read}\nquery: {reviewCache: 1s}\nsenders:
  worker: {oidc: {audience: worker, subjects: ['system:serviceaccount:senders:good-*']}}
  relay: {oidc: {audience: relay, subjects: ['system:serviceaccount:senders:good-1']}}";

type Post<'a> = &'a dyn Fn(&str) -> (u16, String);

fn bed() -> Bed {
    let bed = Bed::on(Cluster::start_quiet());
    bed.labelled("senders", json!({}));
    ["good-1", "stranger"]
        .iter()
        .for_each(|name| _ = bed.cluster.kubectl(&format!("create serviceaccount -n senders {name}")));
    bed
}

/// For ten minutes, which is the least that an API server issues.
fn issue(bed: &Bed, account: &str, audience: &str) -> String {
    bed.cluster
        .kubectl(&format!("create token -n senders {account} --audience {audience} --duration 10m"))
        .trim()
        .to_owned()
}

/// The same token, as the API server would have signed it that many seconds ago.
fn aged(bed: &Bed, token: &str, seconds: u64) -> String {
    let parts = Vec::from_iter(token.split('.'));
    let mut claims: Value = serde_json::from_slice(&BASE64.decode(parts[1]).unwrap()).unwrap();
    for time in ["iat", "nbf", "exp"] {
        claims[time] = (claims[time].as_u64().unwrap() - seconds).into();
    }
    sign_jwt(&bed.cluster.signing_key(), &format!("{}.{}", parts[0], BASE64.encode(claims.to_string())))
}

#[test]
fn a_wrong_audience_an_expired_token_a_stranger_and_no_token_are_each_refused() {
    let bed = bed();
    let (worker, relay) = (bed.worker(CONFIG), bed.relay(CONFIG, &bed.sink.url));
    let to_worker = |token: &str| send_as(&worker, token, "a");
    let to_relay = |token: &str| {
        let request = http().post(format!("{}/audit", relay.url)).body("{\"items\": []}");
        let response = if token.is_empty() { request } else { request.bearer_auth(token) }.send().unwrap();
        (response.status().as_u16(), response.text().unwrap())
    };
    let listeners: [(_, _, _, Post<'_>); 2] =
        [("worker", "relay", 202, &to_worker), ("relay", "worker", 200, &to_relay)];
    for (audience, other, taken, post) in listeners {
        let good = issue(&bed, "good-1", audience);
        // Signing it again does no harm, so it is age alone that gets the older one refused.
        assert_eq!([post(&good).0, post(&aged(&bed, &good, 5)).0], [taken; 2]);
        let invalid = (401, format!("the token is invalid, has expired, or is not for the audience {audience}\n"));
        let for_the_api_server = issue(&bed, "good-1", "https://kubernetes.default.svc");
        for token in [aged(&bed, &good, 3600), issue(&bed, "good-1", other), for_the_api_server, "nonsense".to_owned()]
        {
            assert_eq!(post(&token), invalid);
        }
        assert_eq!(
            post(""),
            (401, format!("this needs a token for the audience {audience}; see senders.{audience}\n"))
        );
        let stranger = format!("system:serviceaccount:senders:stranger is not in senders.{audience}.oidc.subjects\n");
        assert_eq!(post(&issue(&bed, "stranger", audience)), (403, stranger));
    }
    assert!(![&worker, &relay].iter().any(|server| server.process.log().contains("eyJ")));
}

#[test]
fn a_review_is_remembered_and_without_the_api_server_a_sender_is_told_to_retry() {
    let mut bed = bed();
    let worker = bed.worker(&CONFIG.replace("1s", "1h"));
    let [known, new] = [(); 2].map(|()| issue(&bed, "good-1", "worker"));
    assert_eq!(send_as(&worker, &known, "a").0, 202);
    bed.cluster.kill_api_server();
    assert_eq!([send_as(&worker, &known, "b").0, send_as(&worker, &new, "c").0], [202, 503]);
}

#[test]
#[ignore = "it waits eleven minutes"]
fn a_token_is_refused_once_it_has_really_expired() {
    let bed = bed();
    let (worker, token) = (bed.worker(CONFIG), issue(&bed, "good-1", "worker"));
    assert_eq!(send_as(&worker, &token, "a").0, 202);
    // The API server allows a minute for skew.
    std::thread::sleep(std::time::Duration::from_mins(11));
    until("it is refused", || send_as(&worker, &token, "a").0 == 401);
    assert_eq!(send_as(&worker, &issue(&bed, "good-1", "worker"), "a").0, 202);
}
