//! Scalars that kubectl reads and prints as text without quotes, and that our YAML library would take for a number or a
//! boolean: a commit hash such as `123e456`, an address such as `0xffffffffffffffff01`, or a name such as `oN`.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_automata::meta::Regex;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

const BOOLEANS: [&str; 6] = ["yes", "no", "on", "off", "true", "false"];

/// Puts quotes around each such scalar. Every line keeps its number.
pub fn quote_texts(yaml: &str) -> Cow<'_, str> {
    static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
        let pattern = r"(?-u)[-+]?[0-9.][0-9a-zA-Z_.+-]{4,}|\b(?i:yes|no|on|off|true|false)\b";
        Regex::new(pattern).expect("the pattern is valid")
    });
    // Few texts have one, and finding where the scalars are takes a second parse.
    if !CANDIDATE.find_iter(yaml).any(|found| is_text_to_kubectl(&yaml[found.range()])) {
        return yaml.into();
    }
    let mut quoted = String::with_capacity(yaml.len());
    let mut copied_until = 0;
    for (event, span) in Parser::new_from_str(yaml).map_while(Result::ok) {
        if let Event::Scalar { value: scalar, style: ScalarStyle::Plain { .. }, tag: None, .. } = event
            && is_text_to_kubectl(&scalar)
            && let Some(range) = span.byte_range()
            && range.start >= copied_until
            && yaml.get(range.clone()) == Some(&scalar)
        {
            quoted.extend([&yaml[copied_until..range.start], "'", &scalar, "'"]);
            copied_until = range.end;
        }
    }
    (quoted + &yaml[copied_until..]).into()
}

fn is_text_to_kubectl(scalar: &str) -> bool {
    if BOOLEANS.iter().any(|word| scalar.eq_ignore_ascii_case(word)) {
        let is_capitals = scalar.bytes().all(|letter| letter.is_ascii_uppercase());
        return !is_capitals && scalar.bytes().skip(1).any(|letter| letter.is_ascii_uppercase());
    }
    let number = scalar.trim_start_matches(['-', '+']).replace('_', "").to_ascii_lowercase();
    for (prefix, radix) in [("0x", 16), ("0o", 8), ("0b", 2)] {
        if let Some(digits) = number.strip_prefix(prefix) {
            let is_number = !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix));
            return is_number && u64::from_str_radix(digits, radix).is_err();
        }
    }
    number.starts_with(|first: char| !first.is_alphabetic()) && number.parse().is_ok_and(f64::is_infinite)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_plain_scalars_are_quoted() {
        let yaml = "é: [123e456, 1e30, oN, On] # 123e456\n9e999: |\n  123e456\nb: is 123e456\nc: 0xffffffffffffffff01";
        let quoted =
            "é: ['123e456', 1e30, 'oN', On] # 123e456\n'9e999': |\n  123e456\nb: is 123e456\nc: '0xffffffffffffffff01'";
        assert_eq!(quote_texts(yaml), quoted);
    }
}
