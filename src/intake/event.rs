//! What a CloudEvent says about the cluster, by its type.

use serde_json::Value;

use super::{Envelope, Intake, Listings, audit, listing, sighting};
use crate::object::{Kinds, Observation};
use crate::syntax::Malformed;

pub const RESOURCE_PREFIX: &str = "dev.knative.apiserver.resource.";
pub const REFERENCE_PREFIX: &str = "dev.knative.apiserver.ref.";
pub const AUDIT: &str = "dev.chandler.audit";
pub const LISTING: &str = "dev.chandler.listing";

type ReadData = fn(Value, &Kinds) -> Result<Vec<Observation>, Malformed>;

/// An event of no interest yields nothing, and no fault.
pub fn read(envelope: Envelope<'_>, kinds: &Kinds, listings: Listings) -> Intake {
    let mut intake = Intake { cause: envelope.cause(), ..Intake::default() };
    let ty = envelope.ty();
    if let (Some("add" | "update"), Some(text)) = (ty.strip_prefix(RESOURCE_PREFIX), envelope.text())
        && let Some(observations) = sighting::seen_in_text(text, kinds)
    {
        return Intake { observations, ..intake };
    }
    if ty == LISTING {
        intake.add(None, envelope.into_text().and_then(|text| listing::read(text, kinds, listings)));
        return intake;
    }
    let is_audit = ty == AUDIT;
    let reader: Option<ReadData> = match (ty.strip_prefix(RESOURCE_PREFIX), ty.strip_prefix(REFERENCE_PREFIX)) {
        (Some("add" | "update"), _) => Some(sighting::seen),
        (Some("delete"), _) => Some(sighting::deleted),
        (_, Some("add" | "update" | "delete")) => Some(sighting::referenced),
        // Our own results are never input, whatever they hold, so they cannot loop.
        _ if ty.starts_with("dev.chandler.") && !is_audit => return intake,
        _ => None,
    };
    if let Some(reader) = reader {
        intake.add(None, envelope.into_json().and_then(|data| reader(data, kinds)));
        return intake;
    }
    let data = if is_audit { envelope.into_json() } else { envelope.into_json_if_any() };
    match data {
        Ok(data) if is_audit || audit::recognises(&data) => audit::read(data, kinds, &mut intake),
        Ok(_) => {}
        Err(error) => intake.add(None, Err(error)),
    }
    intake
}
