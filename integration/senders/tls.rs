//! TLS, and client certificates.

use reqwest::blocking::Client;

use super::*;

pub fn put_certificate(files: &Files, authority: &Authority) -> Value {
    let served = authority.issue("127.0.0.1");
    json!({"certFile": files.put("tls.crt", &served.certificate), "keyFile": files.put("tls.key", &served.key)})
}

/// None if the handshake fails.
fn post(client: &Client, worker: &Server, token: Option<&str>) -> Option<u16> {
    let request =
        client.post(worker.url.replace("http:", "https:")).header("content-type", "application/cloudevents+json");
    let request = token.iter().fold(request, |request, token| request.bearer_auth(token));
    request.body(event("a").to_string()).send().ok().map(|response| response.status().as_u16())
}

#[test]
fn a_client_certificate_or_the_token_is_demanded_for_events_alone() {
    let (files, ours, clients, others) = (Files::new(), Authority::new(), Authority::new(), Authority::new());
    let mut tls = put_certificate(&files, &ours);
    tls["clientCaFile"] = files.put("ca.crt", &clients.certificate()).into();
    let config = json!({"senders": {"worker": {"tls": tls, "tokenFile": files.put("token", "t")}}});
    let worker = Chandler::new(&["serve"]).config(&config.to_string()).start();
    let [certified, foreign] = [&clients, &others].map(|by| https(&ours, Some(&by.issue("sender"))).build().unwrap());
    let bare = https(&ours, None).build().unwrap();

    assert_eq!([post(&certified, &worker, None), post(&foreign, &worker, None)], [Some(202), None]);
    assert_eq!([post(&bare, &worker, None), post(&bare, &worker, Some("t"))], [Some(401), Some(202)]);
    assert_eq!(bare.get(worker.url.replace("http:", "https:") + "/readyz").send().unwrap().status(), 200);
    assert!(http().get(&worker.url).send().is_err());
    worker.logs("a TLS handshake failed");

    // `certified` keeps its connection busy, and must lose it all the same.
    files.put("ca.crt", &others.certificate());
    let is_shut_out = || (0..3).all(|_| post(&certified, &worker, None).is_none());
    until("the old CA no longer counts", is_shut_out);
    assert_eq!(post(&foreign, &worker, None), Some(202));
}

#[test]
fn a_new_certificate_is_served_once_its_key_is_there_too() {
    let (files, old, new) = (Files::new(), Authority::new(), Authority::new());
    let config = json!({"senders": {"worker": {"tls": put_certificate(&files, &old)}}});
    let worker = Chandler::new(&["serve"]).config(&config.to_string()).start();
    let is_served = |by: &Authority| post(&https(by, None).build().unwrap(), &worker, None) == Some(202);
    assert!(is_served(&old) && !is_served(&new));

    let next = new.issue("127.0.0.1");
    files.put("tls.crt", &next.certificate);
    until("the half-rotated pair is refused", || {
        assert!(is_served(&old));
        worker.process.log().contains("the last good TLS files stay in use")
    });
    files.put("tls.key", &next.key);
    until("the new one is served", || is_served(&new));
}
