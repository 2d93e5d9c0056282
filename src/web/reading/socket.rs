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
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::time::{Instant, interval_at, timeout};

use super::authenticator::{self, Credential};
use super::{Reading, SOCKETS, UNREAD, graphql, status_of};
use crate::query::{Code, Fault, MAX_BODY_BYTES, Slot, Viewer, counted_bytes};
use crate::telemetry::process_metrics;

const PROTOCOL: &str = "graphql-transport-ws";
/// The user of a connection whose client has yet to say who it is.
const UNNAMED: &str = "(unnamed)";
const MAX_OPERATIONS: usize = 20;
/// How long a client has to send `connection_init`.
const INIT_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a client has to take one message.
const SEND_TIMEOUT: Duration = Duration::from_secs(10);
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

/// One message of an operation.
enum OperationMessage {
    Next(Box<Answer>),
    Error(Value),
    Complete,
}

impl OperationMessage {
    /// An answer without data is an error.
    fn of_answer(answer: Answer) -> Self {
        match answer.data {
            async_graphql::Value::Null if answer.is_err() => Self::Error(json!(answer.errors)),
            _ => Self::Next(Box::new(answer)),
        }
    }

    fn ends_operation(&self) -> bool {
        !matches!(self, Self::Next(_))
    }

    /// Only the text is left, so that a client that does not read keeps one copy of its message.
    fn into_text(self, id: &str) -> String {
        #[derive(Serialize)]
        struct Next<'a> {
            id: &'a str,
            payload: Box<Answer>,
            r#type: &'static str,
        }
        match self {
            Self::Next(payload) => serde_json::to_string(&Next { id, payload, r#type: "next" }).unwrap_or_default(),
            Self::Error(payload) => json!({"type": "error", "id": id, "payload": payload}).to_string(),
            Self::Complete => json!({"type": "complete", "id": id}).to_string(),
        }
    }
}

/// Why a connection ends.
enum End {
    ClientGone,
    Close { code: u16, reason: String },
}

impl End {
    /// Counts the fault as a refusal, and picks the close code for it.
    fn of_fault(fault: Fault) -> Self {
        graphql::count_refusal(&fault);
        let code = if matches!(fault.code, Code::Overloaded | Code::Unavailable) { 1013 } else { 4403 };
        Self::Close { code, reason: fault.message }
    }
}

fn close<T>(code: u16, reason: impl Into<String>) -> Result<T, End> {
    Err(End::Close { code, reason: reason.into() })
}

/// Without an upgrade it answers with the schema, which is the same for everybody.
pub async fn open(State(reading): State<Arc<Reading>>, request: Request) -> Response {
    let (mut head, _) = request.into_parts();
    let Ok(upgrade) = WebSocketUpgrade::from_request_parts(&mut head, &()).await else {
        return crate::query::sdl().into_response();
    };
    let upgrade = upgrade.protocols([PROTOCOL]).max_message_size(MAX_BODY_BYTES).max_frame_size(MAX_BODY_BYTES);
    let unnamed = authenticator::check_origin(&head).and_then(|()| match upgrade.selected_protocol() {
        Some(_) => SOCKETS.take(UNNAMED),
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
        buffer_room: UNREAD.empty_slot(UNNAMED),
        credential: None,
        is_acknowledged: false,
        answers: SelectAll::new(),
        running: HashMap::new(),
    };
    let Err(ending) = connection.run().await;
    // The subscriptions go now, and the socket waits a while for a slow client to reach the reason.
    let Connection { mut socket, slot: _slot, buffer_room: _room, answers, is_acknowledged, .. } = connection;
    drop(answers);
    if let End::Close { code, mut reason } = ending {
        reason.truncate(reason.floor_char_boundary(123));
        let closing_handshake = async {
            let _ = socket.send(Message::Close(Some(CloseFrame { code, reason: reason.into() }))).await;
            while let Some(Ok(_)) = socket.recv().await {}
        };
        let wait = if is_acknowledged { SEND_TIMEOUT * 3 } else { Duration::from_secs(1) };
        let _ = timeout(wait, closing_handshake).await;
    }
}

struct Connection<'a> {
    reading: &'a Arc<Reading>,
    head: Parts,
    socket: WebSocket,
    slot: Slot,
    buffer_room: Slot,
    credential: Option<Credential>,
    is_acknowledged: bool,
    /// Each operation's messages, with its id.
    answers: SelectAll<BoxStream<'static, (String, OperationMessage)>>,
    running: HashMap<String, AbortHandle>,
}

impl Connection<'_> {
    async fn run(&mut self) -> Result<std::convert::Infallible, End> {
        let initialised = timeout(INIT_TIMEOUT, self.initialise()).await;
        initialised.unwrap_or_else(|_| close(4408, "Connection initialisation timeout"))?;
        let mut pings = interval_at(Instant::now() + PING_EVERY, PING_EVERY);
        let mut last_heard = Instant::now();
        let mut moved = std::pin::pin!(self.reading.authenticator.shard.closed());
        loop {
            tokio::select! {
                () = &mut moved => return close(1012, "the cluster has moved or failed; connect again"),
                message = self.socket.recv() => {
                    last_heard = Instant::now();
                    self.handle(parse(message)?).await?;
                }
                Some((id, message)) = self.answers.next() => {
                    if message.ends_operation() {
                        self.stop_operation(&id);
                    }
                    self.send_text(message.into_text(&id)).await?;
                }
                _ = pings.tick() => {
                    // A token from a file may have been rotated.
                    self.viewer().await?;
                    if last_heard.elapsed() > PING_EVERY * 4 {
                        return close(1001, "no answer to pings");
                    }
                    self.send(Message::Ping(Default::default())).await?;
                }
            }
        }
    }

    async fn initialise(&mut self) -> Result<(), End> {
        let payload = loop {
            match parse(self.socket.recv().await)? {
                Some(Incoming::ConnectionInit { payload }) => break payload.unwrap_or_default(),
                Some(Incoming::Subscribe { .. }) => return close(4401, "Unauthorized"),
                other => self.handle(other).await?,
            }
        };
        self.credential = credential_in(&payload).or_else(|| Credential::of(&self.head));
        let viewer = self.viewer().await?;
        self.slot = SOCKETS.take(viewer.name()).map_err(End::of_fault)?;
        self.buffer_room = UNREAD.empty_slot(viewer.name());
        self.is_acknowledged = true;
        self.send_json(&json!({"type": "connection_ack"})).await
    }

    /// Authenticates the client anew each time, since a connection outlives any review.
    async fn viewer(&mut self) -> Result<Viewer, End> {
        self.reading.authenticator.viewer(&self.head, self.credential.as_ref()).await.map_err(End::of_fault)
    }

    async fn handle(&mut self, message: Option<Incoming>) -> Result<(), End> {
        match message {
            Some(Incoming::ConnectionInit { .. }) => return close(4429, "Too many initialisation requests"),
            Some(Incoming::Subscribe { id, .. }) if self.running.contains_key(&id) => {
                return close(4409, format!("Subscriber for {id} already exists"));
            }
            Some(Incoming::Subscribe { id, .. }) if self.running.len() >= MAX_OPERATIONS => {
                let fault = Code::Limit.because(format!("a connection may have {MAX_OPERATIONS} operations at once"));
                self.send_text(OperationMessage::Error(fault.errors()).into_text(&id)).await?;
            }
            Some(Incoming::Subscribe { id, payload }) => {
                let viewer = self.viewer().await?;
                let (messages, handle) = stream::abortable(run_operation(self.reading.clone(), viewer, *payload));
                self.running.insert(id.clone(), handle);
                self.answers.push(messages.map(move |message| (id.clone(), message)).boxed());
            }
            Some(Incoming::Complete { id }) => self.stop_operation(&id),
            Some(Incoming::Ping) => self.send_json(&json!({"type": "pong"})).await?,
            Some(Incoming::Pong) | None => {}
        }
        Ok(())
    }

    fn stop_operation(&mut self, id: &str) {
        if let Some(handle) = self.running.remove(id) {
            handle.abort();
        }
    }

    async fn send_json(&mut self, message: &Value) -> Result<(), End> {
        self.send_text(message.to_string()).await
    }

    async fn send_text(&mut self, text: String) -> Result<(), End> {
        if let Err(fault) = self.buffer_room.grow_to(counted_bytes(text.len())) {
            self.count_as_too_slow();
            return Err(End::of_fault(fault));
        }
        self.send(text.into()).await
    }

    fn count_as_too_slow(&self) {
        process_metrics().subscriptions_dropped.with_label_values(&["slow"]).inc_by(self.running.len() as u64);
    }

    async fn send(&mut self, message: Message) -> Result<(), End> {
        let Ok(sent) = timeout(SEND_TIMEOUT, self.socket.send(message)).await else {
            self.count_as_too_slow();
            return close(1013, "too slow: no message was taken for 10 s; subscribe again for the current state");
        };
        sent.map_err(|_| End::ClientGone)
    }
}

/// Looks in the payload of `connection_init`.
fn credential_in(payload: &Value) -> Option<Credential> {
    let mut members = payload.as_object()?.iter();
    let (_, value) = members.find(|(name, _)| name.eq_ignore_ascii_case("authorization"))?;
    Credential::parse(value.as_str()?)
}

/// None for a frame that is no message of the protocol.
fn parse(frame: Option<Result<Message, axum::Error>>) -> Result<Option<Incoming>, End> {
    match frame {
        None | Some(Ok(Message::Close(_))) => Err(End::ClientGone),
        Some(Err(_)) => close(1009, "a message must be whole, and may have 1 MiB"),
        Some(Ok(Message::Ping(_) | Message::Pong(_))) => Ok(None),
        Some(Ok(message)) => serde_json::from_slice(&message.into_data())
            .map(Some)
            .or_else(|error| close(4400, format!("not a message of {PROTOCOL}: {error}"))),
    }
}

/// The operation starts when the stream is first polled.
fn run_operation(reading: Arc<Reading>, viewer: Viewer, operation: Operation) -> BoxStream<'static, OperationMessage> {
    let started = async move {
        match reading.queries.stream(&viewer, operation).await {
            Ok(answers) => {
                let messages = answers.map(OperationMessage::of_answer);
                messages.chain(stream::iter([OperationMessage::Complete])).boxed()
            }
            Err(fault) => {
                graphql::count_refusal(&fault);
                stream::iter([OperationMessage::Error(fault.errors())]).boxed()
            }
        }
    };
    stream::once(started).flatten().boxed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operation_goes_on_until_an_error_or_complete() {
        for (message, ends_operation, expected) in [
            (
                OperationMessage::Next(Box::default()),
                false,
                json!({"type": "next", "id": "1", "payload": {"data": null}}),
            ),
            (OperationMessage::Error(json!([])), true, json!({"type": "error", "id": "1", "payload": []})),
            (OperationMessage::Complete, true, json!({"type": "complete", "id": "1"})),
        ] {
            assert_eq!(message.ends_operation(), ends_operation);
            assert_eq!(message.into_text("1").parse::<Value>().unwrap(), expected);
        }
    }
}
