//! The API server's refusal of a caller's write, field by field and in plain words.

use serde_json::Value;

use super::fault::FieldFault;
use super::{Code, Fault};
use crate::cluster::CallerError;
use crate::object::Key;
use crate::protocol::Class;
use crate::syntax::json;

const MAX_FIELDS: usize = 50;
const MAX_MESSAGE_BYTES: usize = 500;

pub fn fault_of(key: &Key, refusal: CallerError) -> Fault {
    let (status, answer) = match refusal {
        CallerError::Answered(status, answer) => (status, answer),
        CallerError::Failed(failure) => {
            let code = match failure.class {
                Class::KindMissing => Code::NotInstalled,
                Class::Rejected => Code::Refused,
                _ => Code::Unavailable,
            };
            return code.because(format!("{key}: {failure}"));
        }
    };
    let code = match status {
        401 => Code::Unauthenticated,
        403 => Code::Forbidden,
        409 => Code::Conflict,
        429 | 502.. => Code::Unavailable,
        _ => Code::Refused,
    };
    let mut said = json::text(&answer, "/message");
    let causes = json::items(&answer, "/details/causes");
    let mut fields = Vec::new();
    // A patch that cannot be decoded is one cause, which quotes the whole object before it says why.
    if status == 400 || causes.iter().any(|cause| cause["field"] == "patch") {
        said = if status == 400 { said } else { said.rsplit_once("}\": ").map_or(said, |(_, why)| why) };
        fields = undecodable_fields(said);
    } else if status == 422 {
        fields.extend(causes.iter().filter(|cause| cause["field"].is_string()).map(invalid_field));
    }
    fields.truncate(MAX_FIELDS);
    Fault { fields, ..code.because(format!("{key}: {said}")) }
}

fn undecodable_fields(said: &str) -> Vec<FieldFault> {
    let fault = |field: &str, message: String| FieldFault { field: field.to_owned(), message };
    let unknown = said.split("unknown field \"").skip(1).filter_map(|rest| rest.split('"').next());
    let unknown =
        unknown.map(|field| fault(field, "There is no such field. Check its spelling and indentation.".into()));
    // `cannot unmarshal string into Go struct field ServicePort.spec.ports.port of type int32`
    let mistyped = said.split_once(" into Go struct field ").and_then(|(_, rest)| {
        let (field, ty) = rest.split_once('.')?.1.split_once(" of type ")?;
        let wanted = match ty {
            "string" => "text; put quotes around it",
            "bool" => "true or false",
            _ if ty.starts_with("int") || ty.starts_with("uint") => "a whole number",
            _ if ty.starts_with("[]") => "a list",
            _ if ty.starts_with("map[") => "a map",
            _ => "of another type",
        };
        Some(fault(field, format!("It has to be {wanted}.")))
    });
    unknown.chain(mistyped).collect()
}

fn invalid_field(cause: &Value) -> FieldFault {
    let said = json::text(cause, "/message");
    let (sort, detail) = said.split_once(": ").unwrap_or((said, ""));
    let message = match sort {
        _ if said.ends_with("field is immutable") => "It cannot be changed once the object exists.".to_owned(),
        "Required value" if detail.is_empty() => "It needs a value.".to_owned(),
        "Required value" => format!("It needs a value: {detail}"),
        "Duplicate value" => format!("{detail} is given twice."),
        "Invalid value" | "Unsupported value" => match detail.rsplit_once("\": ").or(detail.split_once(": ")) {
            Some((value, why)) if value.starts_with('"') => format!("{value}\" will not do: {why}"),
            Some((value, why)) if !value.contains('{') => format!("{value} will not do: {why}"),
            _ => format!("It will not do: {detail}"),
        },
        "Forbidden" => format!("It is not allowed: {detail}"),
        _ => said.to_owned(),
    };
    let message = message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)].to_owned();
    FieldFault { field: json::text(cause, "/field").to_owned(), message }
}
