//! To and from JSON and YAML. A map's keys are written in order.

use cel::{ExecutionError, Value as Cel};
use serde_json::Value;

use super::{Answer, Call, Function, answer};
use crate::planners::rules::budget::whole_weight;
use crate::planners::rules::convert::{to_cel, to_json};
use crate::syntax::{json, yaml};

/// These allow for a text that has nothing but the shortest values.
const JSON_WORK_PER_BYTE: usize = 4;
const YAML_WORK_PER_BYTE: usize = 30;
/// A YAML text may have one value for each byte and this many more, those that aliases repeat included.
const SPARE_YAML_VALUES: usize = 256;
/// A value is copied twice on its way to a text, and an escape takes six bytes.
const ENCODING_COPIES: usize = 8;
/// About what a number, or the punctuation around a value, takes.
const VALUE_BYTES: usize = 8;
/// No line of a long text is folded into less than this.
const SHORTEST_FOLDED_LINE: usize = 32;

pub(super) const FUNCTIONS: &[Function] = &[
    Function::global("json.parse", 1, parse_json),
    Function::global("json.unmarshal", 1, parse_json),
    Function::global("json.encode", 1, encode_json),
    Function::global("json.marshal", 1, encode_json),
    Function::global("yaml.parse", 1, parse_yaml),
    Function::global("yaml.encode", 1, encode_yaml),
];

fn parse_json(call: &Call<'_>) -> Answer {
    let text = call.text(0)?;
    call.budget().charge(text.len() * JSON_WORK_PER_BYTE);
    json::parse(text.as_bytes()).map(to_cel).map_err(|malformed| call.error(malformed))
}

fn parse_yaml(call: &Call<'_>) -> Answer {
    let text = call.text(0)?;
    let mut room = text.len() + SPARE_YAML_VALUES;
    call.budget().charge(room * YAML_WORK_PER_BYTE);
    let mut documents =
        yaml::parse_within(text, &mut room).map_err(|(line, cause)| call.error(format!("line {line}: {cause}")))?;
    if documents.len() > 1 {
        return Err(call.error("the text has more than one document"));
    }
    Ok(to_cel(documents.pop().unwrap_or_default()))
}

fn operand_as_json(call: &Call<'_>) -> Result<Value, ExecutionError> {
    call.budget().charge(whole_weight(call.operands[0]) * ENCODING_COPIES);
    let value = to_json(&Cel::try_from(call.operands[0])?).map_err(|cause| call.error(cause))?;
    Ok(value.unwrap_or_default())
}

fn encode_json(call: &Call<'_>) -> Answer {
    answer(operand_as_json(call)?.to_string())
}

fn encode_yaml(call: &Call<'_>) -> Answer {
    let value = operand_as_json(call)?;
    // The writer reads its text back, to be sure that it means the same.
    call.budget().charge((yaml_length(&value, 0) + SPARE_YAML_VALUES) * YAML_WORK_PER_BYTE);
    answer(yaml::write(&value))
}

/// About how long the value is as YAML. Indentation can make that many times its length as JSON.
fn yaml_length(value: &Value, indent: usize) -> usize {
    let text_length = |text: &str| text.len() + indent * (text.lines().count() + text.len() / SHORTEST_FOLDED_LINE);
    let inside = match value {
        Value::String(text) => text_length(text),
        Value::Array(members) => members.iter().map(|member| yaml_length(member, indent + 2)).sum(),
        Value::Object(map) => map.iter().map(|(key, member)| text_length(key) + yaml_length(member, indent + 2)).sum(),
        _ => 0,
    };
    indent + VALUE_BYTES + inside
}
