//! `GET /graphql`: the `graphql-transport-ws` protocol. The library's own handler has no bounds, cannot drop a slow
//! client, and closes with other codes than the protocol gives.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_graphql::{Request as Operation, Response as Answer};
use axum::extract::ws::{CloseFrame, Message, WebSocket, WebSocketUpgrade};
use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures::stream::{self, AbortHandle, BoxStream, SelectAll, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, interval_at, timeout};

use super::door::{self, Door};
use super::{Reading, graphql, status_of};
use crate::query::{Code, Fault, MAX_BODY_BYTES, Slot, Viewer};
use crate::telemetry::process_metrics;
use crate::web::bearer;

const PROTOCOL: &str = "graphql-transport-ws";
const MAX_OPERATIONS: usize = 20;
/// For `connection_init` to come, and for the client to take one message.
const PATIENCE: Duration = Duration::from_secs(10);
/// A ping keeps proxies from closing the connection, and finds a client that has gone.
const PING_EVERY: Duration = Duration::from_secs(15);

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Incoming {
    ConnectionInit { payload: Option<Value> },
    Subscribe { id: String, payload: Box<Operation> },
    Complete { id: String },
    Ping,
    Pong,
}

/// A close code and its reason. None if the client has gone.
type End = Option<(u16, String)>;

fn end<T>(code: u16, reason: impl Into<String>) -> Result<T, End> {
    Err(Some((code, reason.into())))
}

fn end_for(fault: Fault) -> End {
    graphql::count(&fault);
    Some((if matches!(fault.code, Code::Overloaded | Code::Unavailable) { 1013 } else { 4403 }, fault.message))
}

/// Without an upgrade it answers with the schema, which is the same for everybody.
pub async fn open(State(reading): State<Arc<Reading>>, request: Request) -> Response {
    let (mut head, _) = request.into_parts();
    let Ok(upgrade) = WebSocketUpgrade::from_request_parts(&mut head, &()).await else {
        return reading.queries.sdl().into_response();
    };
    let upgrade = upgrade.protocols([PROTOCOL]).max_message_size(MAX_BODY_BYTES).max_frame_size(MAX_BODY_BYTES);
    let unnamed = Door::check_origin(&head).and_then(|()| match upgrade.selected_protocol() {
        Some(_) => reading.sockets.take("(unnamed)"),
        None => Err(Code::BadArgument.because(format!("ask for the subprotocol {PROTOCOL}"))),
    });
    match unnamed {
        Ok(slot) => {
            upgrade.read_buffer_size(4096).on_upgrade(async move |socket| serve(&reading, head, socket, slot).await)
        }
        Err(fault) => graphql::refusal(status_of(&fault), &fault),
    }
}

async fn serve(reading: &Arc<Reading>, head: Parts, socket: WebSocket, slot: Slot) {
    let mut connection = Connection {
        reading,
        head,
        socket,
        slot,
        token: None,
        is_greeted: false,
        answers: SelectAll::new(),
        running: HashMap::new(),
    };
    let Err(ending) = connection.converse().await;
    // The subscriptions go now, and the socket waits a while for a slow client to reach the reason.
    let Connection { mut socket, slot: _slot, answers, is_greeted, .. } = connection;
    drop(answers);
    if let Some((code, mut reason)) = ending {
        reason.truncate(reason.floor_char_boundary(123));
        let farewell = async {
            let _ = socket.send(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await;
            while let Some(Ok(_)) = socket.recv().await {}
        };
        let _ = timeout(if is_greeted { PATIENCE * 3 } else { Duration::from_secs(1) }, farewell).await;
    }
}

struct Connection<'a> {
    reading: &'a Arc<Reading>,
    head: Parts,
    socket: WebSocket,
    slot: Slot,
    token: Option<String>,
    is_greeted: bool,
    /// Each operation's messages, with its id.
    answers: SelectAll<BoxStream<'static, (String, &'static str, Option<Value>)>>,
    running: HashMap<String, AbortHandle>,
}

impl Connection<'_> {
    async fn converse(&mut self) -> Result<std::convert::Infallible, End> {
        timeout(PATIENCE, self.greet()).await.unwrap_or_else(|_| end(4408, "Connection initialisation timeout"))?;
        let (mut pings, mut heard) = (interval_at(Instant::now() + PING_EVERY, PING_EVERY), Instant::now());
        loop {
            tokio::select! {
                message = self.socket.recv() => {
                    heard = Instant::now();
                    self.take(parse(message)?).await?;
                }
                Some((id, ty, payload)) = self.answers.next() => {
                    if ty != "next" {
                        self.running.remove(&id).inspect(AbortHandle::abort);
                    }
                    let mut message = json!({"type": ty, "id": id});
                    if let Some(payload) = payload { message["payload"] = payload; }
                    self.say(&message).await?;
                }
                _ = pings.tick() => {
                    // A token from a file may have been rotated.
                    self.viewer().await?;
                    if heard.elapsed() > PING_EVERY * 4 {
                        return end(1001, "no answer to pings");
                    }
                    self.send(Message::Ping(Default::default())).await?;
                }
            }
        }
    }

    async fn greet(&mut self) -> Result<(), End> {
        let payload = loop {
            match parse(self.socket.recv().await)? {
                Some(Incoming::ConnectionInit { payload }) => break payload.unwrap_or_default(),
                Some(Incoming::Subscribe { .. }) => return end(4401, "Unauthorized"),
                other => self.take(other).await?,
            }
        };
        let mut members = payload.as_object().into_iter().flatten();
        let given =
            members.find(|(name, _)| name.eq_ignore_ascii_case("authorization")).and_then(|(_, value)| value.as_str());
        self.token = given.and_then(bearer).or(door::token(&self.head)).map(str::to_owned);
        let viewer = self.viewer().await?;
        self.slot = self.reading.sockets.take(viewer.name()).map_err(end_for)?;
        self.is_greeted = true;
        self.say(&json!({"type": "connection_ack"})).await
    }

    /// Asked anew each time, since a connection outlives any review.
    async fn viewer(&mut self) -> Result<Viewer, End> {
        self.reading.door.admit(&self.head, self.token.as_deref()).await.map_err(end_for)
    }

    async fn take(&mut self, message: Option<Incoming>) -> Result<(), End> {
        match message {
            Some(Incoming::ConnectionInit { .. }) => return end(4429, "Too many initialisation requests"),
            Some(Incoming::Subscribe { id, .. }) if self.running.contains_key(&id) => {
                return end(4409, format!("Subscriber for {id} already exists"));
            }
            Some(Incoming::Subscribe { id, .. }) if self.running.len() >= MAX_OPERATIONS => {
                let fault = Code::Limit.because(format!("a connection may have {MAX_OPERATIONS} operations at once"));
                self.say(&json!({"type": "error", "id": id, "payload": fault.errors()})).await?;
            }
            Some(Incoming::Subscribe { id, payload }) => {
                let (reading, viewer) = (self.reading.clone(), self.viewer().await?);
                let (messages, handle) = stream::abortable(messages(reading, viewer, *payload));
                self.running.insert(id.clone(), handle);
                self.answers.push(messages.map(move |(ty, payload)| (id.clone(), ty, payload)).boxed());
            }
            Some(Incoming::Complete { id }) => _ = self.running.remove(&id).inspect(AbortHandle::abort),
            Some(Incoming::Ping) => self.say(&json!({"type": "pong"})).await?,
            Some(Incoming::Pong) | None => {}
        }
        Ok(())
    }

    async fn say(&mut self, message: &Value) -> Result<(), End> {
        self.send(message.to_string().into()).await
    }

    async fn send(&mut self, message: Message) -> Result<(), End> {
        let Ok(sent) = timeout(PATIENCE, self.socket.send(message)).await else {
            process_metrics().subscriptions_dropped.with_label_values(&["slow"]).inc_by(self.running.len() as u64);
            return end(1013, "too slow: no message was taken for 10 s; subscribe again for the current state");
        };
        sent.map_err(|_| None)
    }
}

/// None for a frame that is no message of the protocol.
fn parse(frame: Option<Result<Message, axum::Error>>) -> Result<Option<Incoming>, End> {
    match frame {
        None | Some(Ok(Message::Close(_))) => Err(None),
        Some(Err(_)) => end(1009, "a message must be whole, and may have 1 MiB"),
        Some(Ok(Message::Ping(_) | Message::Pong(_))) => Ok(None),
        Some(Ok(message)) => serde_json::from_slice(&message.into_data())
            .map(Some)
            .or_else(|error| end(4400, format!("not a message of {PROTOCOL}: {error}"))),
    }
}

/// An operation's messages, by type and payload. An answer without data is an error, which ends the operation.
fn messages(
    reading: Arc<Reading>,
    viewer: Viewer,
    operation: Operation,
) -> BoxStream<'static, (&'static str, Option<Value>)> {
    let message = |answer: Answer| match answer.data {
        async_graphql::Value::Null if answer.is_err() => ("error", Some(json!(answer.errors))),
        _ => ("next", Some(json!(answer))),
    };
    let started = async move {
        match reading.queries.stream(&viewer, operation).await.inspect_err(graphql::count) {
            Ok(answers) => answers.map(message).chain(stream::iter([("complete", None)])).boxed(),
            Err(fault) => stream::iter([("error", Some(fault.errors()))]).boxed(),
        }
    };
    stream::once(started).flatten().boxed()
}
