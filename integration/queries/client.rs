//! A GraphQL client, over HTTP and over a WebSocket.

use std::net::TcpStream;
use std::time::Duration;

use serde_json::{Value, json};
use tungstenite::client::IntoClientRequest;
use tungstenite::{Message, WebSocket};

use crate::support::*;

#[derive(Clone)]
pub struct Client {
    url: String,
    token: Option<String>,
}

pub struct Socket(WebSocket<TcpStream>);

impl Client {
    pub fn new(worker: &Server) -> Self {
        Self { url: worker.url.clone(), token: None }
    }

    /// For one cluster of a hub.
    pub fn of_cluster(&self, name: &str) -> Self {
        Self { url: format!("{}/clusters/{name}", self.url), token: self.token.clone() }
    }

    pub fn with(&self, token: &str) -> Self {
        Self { url: self.url.clone(), token: Some(token.to_owned()) }
    }

    fn signed(&self, request: reqwest::blocking::RequestBuilder) -> reqwest::blocking::RequestBuilder {
        self.token.iter().fold(request, |request, token| request.bearer_auth(token))
    }

    /// Status and body.
    pub fn post(&self, headers: &[(&str, &str)], body: &Value) -> (u16, Value) {
        let request = self.signed(http().post(format!("{}/graphql", self.url)));
        let request = headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let response = request.json(body).send().unwrap();
        (response.status().as_u16(), response.json().unwrap())
    }

    pub fn ask_with(&self, query: &str, variables: Value) -> Value {
        self.post(&[], &json!({"query": query, "variables": variables})).1
    }

    pub fn ask(&self, query: &str) -> Value {
        self.ask_with(query, json!({}))
    }

    /// The answer to a query of one field, which must have no errors.
    #[track_caller]
    pub fn one(&self, field: &str) -> Value {
        let mut answer = self.ask(&format!("{{ it: {field} }}"));
        assert_eq!(answer["errors"], Value::Null, "{field}");
        answer["data"]["it"].take()
    }

    /// The code and message of the error on a query of one field.
    #[track_caller]
    pub fn fault(&self, field: &str) -> String {
        let answer = self.ask(&format!("{{ it: {field} }}"));
        assert_eq!(answer["data"]["it"], Value::Null, "{field}");
        error_in(&answer["errors"])
    }

    pub fn mesh(&self) -> (u16, String) {
        self.get("/v1/getEventMesh")
    }

    pub fn get(&self, path: &str) -> (u16, String) {
        let response = self.signed(http().get(format!("{}{path}", self.url))).send().unwrap();
        (response.status().as_u16(), response.text().unwrap())
    }

    /// Before `connection_init`. The error is the status of a refused upgrade.
    pub fn dial(&self, headers: &[(&'static str, &str)]) -> Result<Socket, u16> {
        let address = self.url.trim_start_matches("http://");
        let mut request = format!("ws://{address}/graphql").into_client_request().unwrap();
        for (name, value) in [("sec-websocket-protocol", "graphql-transport-ws")].iter().chain(headers) {
            request.headers_mut().insert(*name, value.parse().unwrap());
        }
        let stream = TcpStream::connect(address.split('/').next().unwrap()).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        match tungstenite::client(request, stream) {
            Ok((socket, _)) => Ok(Socket(socket)),
            Err(tungstenite::HandshakeError::Failure(tungstenite::Error::Http(response))) => {
                Err(response.status().as_u16())
            }
            Err(error) => panic!("{error}"),
        }
    }

    /// With what the server says to `connection_init`.
    pub fn connect(&self) -> (Socket, Value) {
        let mut socket = self.dial(&[]).unwrap();
        let payload = self.token.as_ref().map(|token| json!({"Authorization": format!("Bearer {token}")}));
        socket.say(&json!({"type": "connection_init", "payload": payload}));
        let said = socket.hear();
        (socket, said)
    }

    pub fn subscribe(&self, field: &str) -> Socket {
        let (mut socket, said) = self.connect();
        assert_eq!(said, json!({"type": "connection_ack"}));
        socket.start("1", field);
        socket
    }

    /// Of changes as [`Socket::change`] reads them.
    pub fn watch(&self, arguments: &str) -> Socket {
        self.subscribe(&format!("watch({arguments}) {{ type object {{ metadata {{ namespace name }} }} }}"))
    }
}

impl Socket {
    pub fn say(&mut self, message: &Value) {
        self.0.send(message.to_string().into()).unwrap();
    }

    pub fn start(&mut self, id: &str, field: &str) {
        self.say(
            &json!({"type": "subscribe", "id": id, "payload": {"query": format!("subscription {{ it: {field} }}")}}),
        );
    }

    /// The next message, or `{closed, reason}`.
    pub fn hear(&mut self) -> Value {
        // Pings keep coming, so a read never times out.
        for _ in 0..8 {
            match self.0.read().unwrap() {
                Message::Text(text) => return serde_json::from_str(&text).unwrap(),
                Message::Close(Some(frame)) => {
                    return json!({"closed": u16::from(frame.code), "reason": frame.reason.as_str()});
                }
                _ => {}
            }
        }
        panic!("nothing but pings came");
    }

    /// `ADDED a/b`, `SYNCED`, or an error's code and message.
    pub fn change(&mut self) -> String {
        let message = self.hear();
        let change = &message["payload"]["data"]["it"];
        match change["type"].as_str() {
            Some(ty) if change["object"].is_null() => ty.to_owned(),
            Some(ty) => format!("{ty} {}", names(&json!([change["object"]]))),
            None => error_in(&message["payload"]),
        }
    }
}

#[track_caller]
pub fn error_in(errors: &Value) -> String {
    let message = errors[0]["message"].as_str().unwrap_or_else(|| panic!("no error in {errors}"));
    format!("{}: {message}", errors[0]["extensions"]["code"].as_str().unwrap_or_default())
}

/// `a/b c/d`, of a list of objects with their metadata.
#[track_caller]
pub fn names(objects: &Value) -> String {
    let name = |object: &Value| {
        let parts = ["namespace", "name"].iter().filter_map(|field| object["metadata"][field].as_str());
        parts.collect::<Vec<_>>().join("/")
    };
    objects.as_array().unwrap().iter().map(name).collect::<Vec<_>>().join(" ")
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "{part:?} is not in {text}");
}
