//! What a CloudEvent says about the cluster, by its type.

use super::audit::{self, Declared};
use super::payload::Room;
use super::{Envelope, Intake, Listings, listing, sighting};
use crate::object::Kinds;

pub const RESOURCE_PREFIX: &str = "dev.knative.apiserver.resource.";
pub const REFERENCE_PREFIX: &str = "dev.knative.apiserver.ref.";
pub const AUDIT: &str = "dev.chandler.audit";
pub const LISTING: &str = "dev.chandler.listing";

/// What an event's type says that its data is.
#[derive(Clone, Copy)]
pub enum Content {
    Object,
    DeletedObject,
    Reference,
    Listing,
    Audit(Declared),
    /// Our own results are never input, whatever they hold, so they cannot loop.
    Result,
}

impl Content {
    pub fn of(ty: &str) -> Self {
        match (ty.strip_prefix(RESOURCE_PREFIX), ty.strip_prefix(REFERENCE_PREFIX)) {
            (Some("add" | "update"), _) => Self::Object,
            (Some("delete"), _) => Self::DeletedObject,
            (_, Some("add" | "update" | "delete")) => Self::Reference,
            _ if ty == LISTING => Self::Listing,
            _ if ty == AUDIT => Self::Audit(Declared::Audit),
            _ if ty.starts_with("dev.chandler.") => Self::Result,
            _ => Self::Audit(Declared::Anything),
        }
    }
}

/// An event of no interest yields nothing, and no fault.
pub fn read(envelope: Envelope<'_>, kinds: &Kinds, listings: Listings) -> Intake {
    read_within(envelope, kinds, listings, &mut Room::default())
}

/// For one of several events that share their room.
pub fn read_within(envelope: Envelope<'_>, kinds: &Kinds, listings: Listings, room: &mut Room) -> Intake {
    let cause = envelope.cause();
    let observations = match Content::of(envelope.ty()) {
        Content::Object => match envelope.text().and_then(|text| sighting::seen_in_text(text, kinds)) {
            Some(observations) => Ok(observations),
            None => envelope.into_json(room).and_then(|data| sighting::seen(data, kinds)),
        },
        Content::DeletedObject => envelope.into_json(room).and_then(|data| sighting::deleted(data, kinds)),
        Content::Reference => envelope.into_json(room).and_then(|data| sighting::referenced(data, kinds)),
        Content::Listing => envelope.into_text(room).and_then(|text| listing::read(text, kinds, listings)),
        Content::Audit(declared) => {
            return Intake { cause, ..audit::read(envelope.into_payload(), declared, kinds, room) };
        }
        Content::Result => Ok(Vec::new()),
    };
    match observations {
        Ok(observations) => Intake { observations, cause, ..Intake::default() },
        Err(error) => Intake { cause, ..error.into() },
    }
}
