//! Slow clients, and the bound on connections.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::sync::Arc;
use std::time::Duration;

use tokio_rustls::rustls::crypto::aws_lc_rs::default_provider;
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use tungstenite::{ClientRequestBuilder, Message};

use super::*;

const PROBE: &[u8] = b"GET /healthz HTTP/1.1\r\nhost: x\r\n\r\n";
/// The preface of HTTP/2, and an empty SETTINGS frame.
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

fn connect(url: &str, sent: &[u8]) -> TcpStream {
    let mut stream = TcpStream::connect(url.strip_prefix("http://").unwrap()).unwrap();
    stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
    stream.write_all(sent).unwrap();
    stream
}

/// All that arrives until the server closes it.
#[track_caller]
fn rest(mut stream: TcpStream) -> String {
    let mut bytes = Vec::new();
    let ended = stream.read_to_end(&mut bytes).map_err(|error| error.kind());
    assert!(matches!(ended, Ok(_) | Err(ErrorKind::ConnectionReset)), "{ended:?}");
    String::from_utf8_lossy(&bytes).into_owned()
}

/// A request whose body is still to come, and that body. It returns once the server is waiting for it.
fn begun(worker: &Server) -> (TcpStream, String) {
    let body = event("a").to_string();
    let head = format!(
        "POST / HTTP/1.1\r\nhost: x\r\nconnection: close\r\nexpect: 100-continue\r\n\
         content-type: application/cloudevents+json\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let (mut stream, mut answer) = (connect(&worker.url, head.as_bytes()), [0; 25]);
    stream.read_exact(&mut answer).unwrap();
    assert_eq!(&answer, b"HTTP/1.1 100 Continue\r\n\r\n");
    (stream, body)
}

#[track_caller]
fn finish((mut stream, body): (TcpStream, String)) {
    stream.write_all(body.as_bytes()).unwrap();
    assert!(rest(stream).starts_with("HTTP/1.1 202"));
}

#[test]
fn a_client_that_is_silent_idle_or_trickling_is_closed_and_a_request_under_way_is_not() {
    let files = Files::new();
    let secure = json!({"connections": {"timeout": "2s"}, "senders": {"worker": {"tls": tls::put_certificate(&files, &Authority::new())}}});
    let secure = Chandler::new(&["serve"]).config(&secure.to_string()).start();
    let worker = Chandler::new(&["serve"]).config("connections: {timeout: 2s}").start();
    let under_way = begun(&worker);
    let mut slow = vec![connect(&secure.url, b""), connect(&secure.url, b"\x16\x03\x01"), connect(&worker.ops, b"")];
    slow.extend([&b""[..], PROBE, PREFACE, &PREFACE[..8]].map(|sent| connect(&worker.url, sent)));

    let mut trickling = connect(&worker.url, b"POST / HTTP/1.1\r\nx: ");
    until("the trickle is cut off", || trickling.write_all(b"x").is_err());
    slow.into_iter().for_each(|stream| _ = rest(stream));
    finish(under_way);
}

#[test]
fn a_client_that_does_not_read_its_answers_is_closed() {
    let worker = Chandler::new(&["serve"]).config("connections: {timeout: 2s}").start();
    let mut stream = connect(&worker.ops, b"");
    // Their answers are more than the sockets' buffers hold.
    stream.write_all(&b"GET /metrics HTTP/1.1\r\nhost: x\r\n\r\n".repeat(3000)).unwrap();
    until("it is cut off", || stream.write_all(b"\r\n").is_err());
}

#[test]
fn beyond_the_bound_a_client_waits_and_idle_connections_make_way() {
    let worker = Chandler::new(&["serve"]).config("connections: {max: 2, timeout: 1h}").start();
    let [first, second] = [(); 2].map(|()| begun(&worker));
    let mut waiting = connect(&worker.url, PROBE);
    worker.logs("see connections.max");
    waiting.set_nonblocking(true).unwrap();
    assert_eq!(waiting.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
    assert_eq!(worker.get("/healthz").0, 200);

    finish(first);
    waiting.set_nonblocking(false).unwrap();
    assert!(rest(waiting).starts_with("HTTP/1.1 200"));
    finish(second);
}

#[test]
fn a_stop_lets_a_request_under_way_finish() {
    let mut worker = Chandler::new(&["serve"]).start();
    let under_way = begun(&worker);
    worker.process.signal("TERM");
    worker.logs("stopping");
    finish(under_way);
    assert_eq!(found("it exits", || worker.process.child.try_wait().unwrap()).code(), Some(0));
}

#[test]
fn a_websocket_works_over_tls_without_a_client_certificate_outlasts_the_timeout_and_keeps_its_place() {
    let (files, authority) = (Files::new(), Authority::new());
    let mut tls = tls::put_certificate(&files, &authority);
    tls["clientCaFile"] = files.put("ca.crt", &authority.certificate()).into();
    let config = json!({"connections": {"max": 2, "timeout": "3s"}, "senders": {"worker": {"tls": tls}}});
    let worker = Chandler::new(&["serve"]).config(&config.to_string()).start();
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(authority.certificate().as_bytes()).unwrap()).unwrap();
    let client =
        ClientConfig::builder_with_provider(default_provider().into()).with_safe_default_protocol_versions().unwrap();
    let client = Arc::new(client.with_root_certificates(roots).with_no_client_auth());
    let ask = |socket: &mut tungstenite::WebSocket<_>, ty: &str| {
        socket.send(Message::text(json!({"type": ty}).to_string())).unwrap();
        let answer = std::iter::repeat_with(|| socket.read().unwrap()).find(Message::is_text).unwrap();
        serde_json::from_slice::<Value>(&answer.into_data()).unwrap()["type"].clone()
    };
    let open = || {
        let session = ClientConnection::new(client.clone(), "127.0.0.1".try_into().unwrap()).unwrap();
        let url = format!("{}/graphql", worker.url.replace("http:", "wss:"));
        let request = ClientRequestBuilder::new(url.parse().unwrap()).with_sub_protocol("graphql-transport-ws");
        let mut socket = tungstenite::client(request, StreamOwned::new(session, connect(&worker.url, b""))).unwrap().0;
        assert_eq!(ask(&mut socket, "connection_init"), "connection_ack");
        socket
    };
    let mut first = open();
    // Once these have timed out, one after the other, so would the WebSocket have.
    (0..2).for_each(|_| _ = rest(connect(&worker.ops, b"")));
    assert_eq!(ask(&mut first, "ping"), "pong");

    let (_second, waiting) = (open(), connect(&worker.url, b""));
    worker.logs("see connections.max");
    drop(first);
    rest(waiting);
}
