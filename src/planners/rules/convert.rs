//! Converts values between JSON and CEL.

use std::collections::HashMap;

use base64::Engine as _;
use cel::Value as Cel;
use cel::common::types::{CelBool, CelDouble, CelInt, CelList, CelMap, CelMapKey, CelNull, CelString};
use cel::common::value::Val;
use cel::objects::{Key as CelKey, Map, OptionalValue};
use serde_json::{Value, json};

use super::library;
use super::shared::Shared;
use crate::object::Object;

/// A text up to this length is as quickly copied as shared.
const MAX_COPIED_TEXT: usize = 256;

/// Converts an object. Its labels and annotations are always there to be read, if only as empty maps.
pub fn object_to_cel(object: &Object) -> Box<dyn Val> {
    let mut value = object.value();
    for map in ["labels", "annotations"] {
        if value["metadata"][map].is_null() {
            value["metadata"][map] = json!({});
        }
    }
    to_cel(value)
}

/// Converts JSON. Whole numbers become `int`, as in Kubernetes' own CEL.
pub fn to_cel(value: Value) -> Box<dyn Val> {
    match value {
        Value::Null => Box::new(CelNull),
        Value::Bool(truth) => Box::new(CelBool::from(truth)),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => Box::new(CelInt::from(whole)),
            None => Box::new(CelDouble::from(number.as_f64().unwrap_or_default())),
        },
        Value::String(text) if text.len() <= MAX_COPIED_TEXT => Box::new(CelString::from(text)),
        Value::String(text) => Shared::boxed(CelString::from(text)),
        Value::Array(items) => list_of(items.into_iter().map(to_cel).collect()),
        Value::Object(map) => {
            let members = map.into_iter().map(|(key, value)| (CelMapKey::String(key.into()), to_cel(value)));
            Shared::boxed(CelMap::from(members.collect::<HashMap<_, _>>()))
        }
    }
}

pub fn list_of(members: Vec<Box<dyn Val>>) -> Box<dyn Val> {
    Shared::boxed(CelList::from(members))
}

/// Converts a result. Returns None for an empty optional, which a list or a map leaves out.
pub fn to_json(value: &Cel) -> Result<Option<Value>, String> {
    Ok(Some(match value {
        Cel::Null => Value::Null,
        Cel::Bool(truth) => (*truth).into(),
        Cel::Int(number) => (*number).into(),
        Cel::UInt(number) => (*number).into(),
        Cel::Float(number) => serde_json::Number::from_f64(*number).ok_or("the result is not a finite number")?.into(),
        Cel::String(text) => text.as_str().into(),
        Cel::Bytes(bytes) => base64::prelude::BASE64_STANDARD.encode(&**bytes).into(),
        Cel::Timestamp(time) => time.to_utc().to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true).into(),
        Cel::Duration(duration) => format!("{}s", duration.as_seconds_f64()).into(),
        Cel::List(items) => items.iter().filter_map(|item| to_json(item).transpose()).collect::<Result<_, _>>()?,
        Cel::Map(Map { map }) => {
            let member = |(key, value): (&CelKey, &Cel)| match key {
                CelKey::String(key) => to_json(value).map(|value| value.map(|value| (key.to_string(), value))),
                _ => Err("a map's keys must be strings".to_owned()),
            };
            Value::Object(map.iter().filter_map(|entry| member(entry).transpose()).collect::<Result<_, _>>()?)
        }
        Cel::Opaque(opaque) if let Some(optional) = opaque.downcast_ref::<OptionalValue>() => {
            return optional.value().map_or(Ok(None), to_json);
        }
        Cel::Opaque(opaque) if let Some(text) = library::text_of(opaque.as_ref()) => text.into(),
        _ => return Err("the result cannot be written as JSON".to_owned()),
    }))
}
