//! Converts values between JSON and CEL.

use std::sync::Arc;

use base64::Engine as _;
use cel::Value as Cel;
use cel::objects::{Key as CelKey, Map, OptionalValue};
use serde_json::{Value, json};

use crate::object::Object;

/// Converts an object. Its labels and annotations are always there to be read, if only as empty maps.
pub fn object_to_cel(object: &Object) -> Cel {
    let mut value = object.value();
    for map in ["labels", "annotations"] {
        if value["metadata"][map].is_null() {
            value["metadata"][map] = json!({});
        }
    }
    to_cel(&value)
}

/// Converts JSON. Whole numbers become `int`, as in Kubernetes' own CEL.
pub fn to_cel(value: &Value) -> Cel {
    match value {
        Value::Null => Cel::Null,
        Value::Bool(truth) => Cel::Bool(*truth),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| Cel::Float(number.as_f64().unwrap_or_default()), Cel::Int)
        }
        Value::String(text) => text.as_str().into(),
        Value::Array(items) => Cel::List(Arc::new(items.iter().map(to_cel).collect())),
        Value::Object(map) => Cel::Map(Map {
            map: Arc::new(map.iter().map(|(key, value)| (key.as_str().into(), to_cel(value))).collect()),
        }),
    }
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
        _ => return Err("the result cannot be written as JSON".to_owned()),
    }))
}
