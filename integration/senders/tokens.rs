//! Starting, a bearer token in a file, and the token that is shown to a sink.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode};
use parking_lot::Mutex;

use super::*;

#[test]
fn beyond_loopback_it_starts_only_once_the_config_says_who_may_send() {
    // The port is taken, so that a server that gets past the check listens nowhere.
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = taken.local_addr().unwrap().port().to_string();
    let (files, everywhere) = (Files::new(), format!("0.0.0.0:{port}"));
    let cluster = json!({"apiVersion": "v1", "kind": "Config", "current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://127.0.0.1:{port}")}}]});
    let (kubeconfig, token) = (files.put("kubeconfig", &cluster.to_string()), files.put("token", "t"));
    for (command, own, other) in [("serve", "worker", "relay"), ("relay", "relay", "worker")] {
        let start = |args: &[&str], config: &str| {
            let command = Chandler::new(&[&[command], args].concat()).config(config).env("KUBECONFIG", &kubeconfig);
            command.env("PORT", &port).env("K_SINK", format!("http://127.0.0.1:{port}")).run()
        };
        for refused in [start(&[], "{}"), start(&["--listen", &everywhere], &format!("senders: {{{other}: none}}"))] {
            assert!(
                refused.status == 2 && refused.stderr.contains(&format!("senders: {{{own}: none}}")),
                "{}",
                refused.stderr
            );
        }
        for choice in ["none".to_owned(), format!("{{tokenFile: {token}}}")] {
            let tried = start(&[], &format!("senders: {{{own}: {choice}}}"));
            assert!(tried.status == 1 && tried.stderr.contains("cannot listen on 0.0.0.0"), "{}", tried.stderr);
        }
    }
}

#[test]
fn a_check_that_cannot_work_stops_the_start_and_says_why() {
    let (authority, files) = (Authority::new(), Files::new());
    let (one, other) = (authority.issue("a"), authority.issue("b"));
    let tls = |certificate: &str, key: &str| json!({"tls": {"certFile": certificate, "keyFile": key}}).to_string();
    let (certificate, key) = (files.put("crt", &one.certificate), files.put("key", &other.key));
    for (choice, cause) in [
        ("{}", "config.yaml:1: set oidc, tokenFile or tls"),
        ("anybody", "or write none"),
        ("{tokenfile: t}", "did you mean \"tokenFile\""),
        ("{tokenFile: }", "config.yaml:1:"),
        ("{tls: {certFile: c, keyFile: k, clientCaFile: }}", "config.yaml:1:"),
        ("{tokenFile: absent}", "senders.worker.tokenFile: cannot read absent"),
        (&format!("{{tokenFile: {}}}", files.put("empty", "\n")), "is empty"),
        ("{oidc: {audience: a}}", "subjects"),
        ("{oidc: {audience: a, subjects: []}}", "name who may send"),
        ("{oidc: {audience: a, subjects: [b]}}", "set cluster.access to read or write"),
        (&tls(&certificate, &key), "certFile and keyFile do not go together"),
        (&tls(&key, &key), "certFile must hold certificates"),
        (&tls(&certificate, &certificate), "keyFile must hold a private key"),
    ] {
        let finished = Chandler::new(&["serve", "--listen", "127.0.0.1:0", "--ops-listen", "127.0.0.1:0"])
            .config(&format!("senders: {{worker: {choice}}}"))
            .run();
        assert!(finished.status == 2 && finished.stderr.contains(cause), "{choice}: {}", finished.stderr);
    }
}

#[test]
fn the_token_file_guards_only_events_and_follows_rotation() {
    let files = Files::new();
    let config = format!("senders: {{worker: {{tokenFile: {}}}}}", files.put("token", "first-secret\n"));
    let worker = Chandler::new(&["serve"]).config(&config).start();
    assert_eq!(send_as(&worker, "", "a"), (401, "this needs the bearer token; see senders.worker\n".to_owned()));
    for wrong in ["first", "first-secret2", " "] {
        assert_eq!(send_as(&worker, wrong, "a").0, 401);
    }
    // The refusal reaches a client that is still sending.
    assert_eq!(worker.post(&[], vec![b' '; 3 << 20]).0, 401);
    assert_eq!((worker.metric("events_total{outcome=\"unauthorized"), worker.metric("targets ")), (5, 0));
    assert_eq!((send_as(&worker, "first-secret", "a").0, worker.metric("targets ")), (202, 1));
    for path in ["/", "/healthz", "/readyz"] {
        assert_eq!(http().get(format!("{}{path}", worker.url)).send().unwrap().status(), 200, "{path}");
    }

    files.put("token", "second-secret");
    until("the new token counts", || send_as(&worker, "second-secret", "a").0 == 202);
    assert_eq!(send_as(&worker, "first-secret", "a").0, 401);
    files.put("token", "");
    until("an emptied file admits nobody", || send_as(&worker, "second-secret", "a").0 == 503);
    assert_eq!(send_as(&worker, "", "a").0, 401);
    assert!(worker.logs("refused a sender").contains("senders.worker") && !worker.process.log().contains("-secret"));

    worker.reconfigure("senders: {worker: none}");
    worker.logs("changing senders needs a restart");
}

#[test]
fn results_wait_for_a_good_token_and_carry_the_latest() {
    let (files, shown) = (Files::new(), Arc::new(Mutex::new(Vec::new())));
    let record = shown.clone();
    let (sink, _task) = serve(axum::Router::new().fallback(async move |headers: HeaderMap| {
        record.lock().push(headers["authorization"].to_str().unwrap().to_owned());
        if headers["authorization"] == "Bearer fresh" { StatusCode::ACCEPTED } else { StatusCode::UNAUTHORIZED }
    }));
    let config = format!("results: {{tokenFile: {}}}", files.put("token", "stale\n"));
    let worker = Chandler::new(&["serve"]).config(&config).env("K_SINK", sink).start();
    worker.send(&event("a"));
    until("the first token is shown", || shown.lock().contains(&"Bearer stale".to_owned()));
    files.put("token", "fresh\n");
    worker.settles();
    assert_eq!(shown.lock().last().unwrap(), "Bearer fresh");
}
