//! Why a request or one of its fields has no answer. The codes are public, and listed in `docs/graphql.md`.

use async_graphql::ErrorExtensions;
use serde_json::{Value, json};

use crate::protocol::Failure;

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Code {
    NotMirrored,
    NotInstalled,
    Incomplete,
    Unauthenticated,
    Forbidden,
    BadArgument,
    Limit,
    Overloaded,
    Unavailable,
    TooSlow,
    Disabled,
    Refused,
    Conflict,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Fault {
    pub code: Code,
    pub message: String,
    /// What the API server has found wrong with the fields of an object that it was sent.
    pub fields: Vec<FieldFault>,
}

#[derive(Debug, Clone, PartialEq, serde::Serialize)]
pub struct FieldFault {
    /// Like `spec.ports[0].port`.
    pub field: String,
    pub message: String,
}

impl Code {
    pub fn because(self, message: impl Into<String>) -> Fault {
        let mut message = message.into();
        // The message may repeat an argument of any length.
        message.truncate(message.floor_char_boundary(2000));
        Fault { code: self, message, fields: Vec::new() }
    }
}

impl Fault {
    pub fn argument(name: &str, cause: impl std::fmt::Display) -> Self {
        Code::BadArgument.because(format!("{name}: {cause}"))
    }

    /// Without a review's answer, nothing is let through.
    pub fn of_review(failure: Failure) -> Self {
        Code::Unavailable.because(format!("access is denied, because it could not be reviewed: {failure}"))
    }

    /// The fault as a list of GraphQL errors.
    pub fn errors(&self) -> Value {
        json!([{"message": self.message, "extensions": {"code": <&str>::from(self.code)}}])
    }
}

impl From<Fault> for async_graphql::Error {
    fn from(Fault { code, message, fields }: Fault) -> Self {
        Self::new(message).extend_with(|_, extensions| {
            extensions.set("code", <&str>::from(code));
            if !fields.is_empty() {
                extensions.set("fields", async_graphql::to_value(&fields).unwrap_or_default());
            }
        })
    }
}
