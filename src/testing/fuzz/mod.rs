//! Seeded mutation fuzzing of every parser that is ours. Each seed damages a few good inputs, and checks what must
//! hold for any input besides the absence of a panic. A find is kept as a named test beside the code that it was in.

mod archives;
mod intake;
mod mesh;
mod objects;
mod senders;
mod syntax;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::testing::seeds::pick;

/// What parsers of any syntax trip over.
const AWKWARD: &[&str] = &[
    "\0",
    "\n",
    "\r",
    "\t",
    " ",
    "\\",
    "\"",
    "'",
    "é",
    "İ",
    "😀",
    "\u{a0}",
    "\u{feff}",
    "\u{2028}",
    "-",
    "0",
    "-1",
    "9223372036854775808",
    "-9223372036854775808",
    "1e999",
];

/// One to four edits: cutting, repeating, replacing, and splicing in a word or a piece of another sample.
fn mutate_bytes(rng: &mut Rng, samples: &[impl AsRef<[u8]>], words: &[&str]) -> Vec<u8> {
    let sample = |rng: &mut Rng| samples[rng.usize(..samples.len())].as_ref();
    let span = |rng: &mut Rng, bytes: &[u8]| {
        let start = rng.usize(..=bytes.len());
        start..bytes.len().min(start + pick(rng, &[0, 0, 1, 1, 2, 4, 16, 256]))
    };
    let mut bytes = sample(rng).to_vec();
    for _ in 0..pick(rng, &[1, 1, 2, 4]) {
        let place = span(rng, &bytes);
        let other = sample(rng);
        let replacement = match rng.u8(..10) {
            0 => Vec::new(),
            1 => vec![rng.u8(..)],
            2 => bytes[place.clone()].repeat(pick(rng, &[2, 3, 200])),
            3 => other[span(rng, other)].to_vec(),
            4 => pick(rng, AWKWARD).into(),
            5 if rng.u8(..4) == 0 => return bytes[..place.start].to_vec(),
            _ => pick(rng, words).into(),
        };
        bytes.splice(place, replacement);
    }
    bytes
}

fn mutate_text(rng: &mut Rng, samples: &[impl AsRef<[u8]>], words: &[&str]) -> String {
    String::from_utf8_lossy(&mutate_bytes(rng, samples, words)).into_owned()
}

fn members(value: &mut Value) -> Vec<&mut Value> {
    match value {
        Value::Object(map) => map.values_mut().collect(),
        Value::Array(items) => items.iter_mut().collect(),
        _ => Vec::new(),
    }
}

/// Damages one value somewhere inside, and leaves valid JSON. Words serve as keys and as values.
fn mutate_value(rng: &mut Rng, value: &mut Value, words: &[&str]) {
    let mut inside = members(value);
    if !inside.is_empty() && rng.u8(..8) > 0 {
        let member = inside.swap_remove(rng.usize(..inside.len()));
        mutate_value(rng, member, words);
        return;
    }
    let word = pick(rng, words);
    let odd =
        pick(rng, &[json!(null), json!(true), json!(-1), json!(u64::MAX), json!(0.5), json!(""), json!([]), json!({})]);
    match (rng.u8(..8), &mut *value) {
        (0..3, Value::Object(map)) => {
            map.insert(word.to_owned(), if rng.bool() { odd } else { pick(rng, words).into() });
        }
        (3..5, Value::Object(map)) => map.retain(|_, _| rng.u8(..4) > 0),
        (0..4, Value::Array(items)) => items.extend(items.first().cloned().into_iter().chain([odd])),
        (0..3, Value::String(text)) => *text = mutate_text(rng, &[&text], words),
        (3 | 4, _) => *value = word.into(),
        (5, _) => *value = if rng.bool() { json!([value]) } else { json!({word: value}) },
        _ => *value = odd,
    }
}
