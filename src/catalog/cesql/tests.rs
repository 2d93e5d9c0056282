//! Expressions on a type with a fixed `type`, `size`, `urgent` and `city`, and a `source` of any value.

use serde_json::json;

use crate::catalog::filter::Match::*;
use crate::catalog::filter::{Filter, Match};

fn answer(expression: &str) -> Match {
    let fixed = [("type", "order.paid"), ("size", "10"), ("urgent", "True"), ("city", " Åre ")];
    let fixed = fixed.map(|(name, value)| (name.to_owned(), Some(value.to_owned())));
    let attributes = fixed.into_iter().chain([("source".to_owned(), None)]).collect();
    Filter::of_trigger(&json!({"filters": [{"cesql": expression}]})).matches(&attributes)
}

#[test]
fn operators_functions_and_casts_give_their_values() {
    for expression in [
        "type = 'order.paid' AND \"x\" <> TYPE",
        "type LIKE 'order._a%' and size >= 9",
        "type NOT LIKE 'order\\_%'",
        "size IN (1, 10) AND size NOT IN ('010')",
        "'it''s' = \"it's\" AND 'a\\'' = \"a'\" AND LENGTH('\\\\') = 2",
        "2 + size * 3 - 8 / 3 = 30",
        "20 - size - 3 = 7 AND size-1 = +9",
        "-7 / 2 = -3 AND -7 % 2 = -1 AND - - size = 10",
        "2147483647 + 1 = -2147483648",
        "1 < 2 = TRUE",
        "'007' = 7 AND 7 != '007'",
        "urgent = TRUE AND TRUE != urgent",
        "BOOL(urgent) + 0 = 1",
        "INT(size) = 10 AND BOOL(size + 0) AND STRING(1 = 1) = 'true' AND NOT 0",
        "ABS(3 - size) = 7",
        "LENGTH(city) = 5 AND upper(TRIM(city)) = 'ÅRE' AND Lower(city) = ' åre '",
        "CONCAT(type, '/', size + 1, CONCAT()) = 'order.paid/11'",
        "CONCAT_WS('.', 'order', 'paid') = type",
        "LEFT(city, 2) = ' Å' AND RIGHT(type, 4) = 'paid' AND RIGHT(type, 99) = type",
        "SUBSTRING(type, 7) = 'paid' AND SUBSTRING(city, -4, 2) = 'År' AND SUBSTRING(type, 0) = ''",
        "(FALSE AND FALSE OR TRUE) = FALSE",
        "TRUE XOR size < 3",
        "TRUE OR 1 / 0 = 1",
        "EXISTS source",
        &format!("{}type = 'order.paid'", "type = 'x' OR ".repeat(400)),
        &format!("{}0 = 2000", "1 + ".repeat(2000)),
    ] {
        assert_eq!([answer(expression), answer(&format!("NOT ({expression})"))], [Yes, No], "{expression}");
    }
    assert_eq!(answer("urgent"), Yes);
}

#[test]
fn an_error_lets_no_event_through_however_it_is_negated() {
    for expression in [
        "size / 0 = 1",
        "region % 0 = 1",
        "type = 1",
        "type = FALSE",
        "type > 'a'",
        "size IN (1 / 0, 10)",
        "1 / 0 = 1 OR TRUE",
        "ABS(-2147483647 - 1) > 0",
        "LEFT(type, -1) = type",
        "SUBSTRING(type, 11) = ''",
        "SUBSTRING(type, 1, -1) = ''",
        "NOT 3",
        "LOWER(type, type) = ''",
        "NO_SUCH(type)",
        "type = ",
        "type IN ()",
        "type IN ('a' 'b')",
        "size = 2147483648",
        "my_name = 'x'",
        "'open",
    ] {
        assert_eq!([answer(expression), answer(&format!("NOT ({expression})"))], [No, No], "{expression}");
    }
    assert_eq!([answer("size + 1"), answer("'true'")], [No, No], "only a Boolean passes");
}

#[test]
fn only_a_value_that_is_not_declared_makes_it_maybe() {
    for (expression, expected) in [
        ("source = '/shop'", Maybe),
        ("LENGTH(source) > 3", Maybe),
        ("type IN ('a', region)", Maybe),
        ("type IN ('order.paid', region)", Yes),
        ("EXISTS region OR FALSE", Maybe),
        ("LEFT(source, 1) = '/' OR type != 'x'", Yes),
        ("type != 'x' OR region = 'eu'", Yes),
        // An event without a region, or with a source that is no number, is an error before the right side counts.
        ("region = 'eu' OR type != 'x'", Maybe),
        ("source > 1 OR TRUE", Maybe),
        ("region = 'eu' AND type = 'x'", No),
        ("NOT (region = 'eu' AND type = 'x')", Maybe),
        ("source = 'x' AND 1 / 0 = 1", No),
        ("source = 'x' OR 1 / 0 = 1", Maybe),
        ("KN_VERIFY_CORRELATIONID(id, 'a', 'b')", Maybe),
    ] {
        assert_eq!(answer(expression), expected, "{expression}");
    }
}

#[test]
fn past_a_limit_it_is_maybe() {
    let growing = (0..40).fold("type".to_owned(), |inner, _| format!("CONCAT_WS({inner}, 1, 2, 3, 4, 5)"));
    let runs = (0..60).fold("TRUE".to_owned(), |inner, _| format!("({inner}){}", " IN (1)".repeat(15)));
    for expression in ["(".repeat(5000), "TRUE AND ".repeat(1000), format!("{growing} = ''"), runs] {
        assert_eq!(answer(&expression), Maybe, "{expression}");
    }
    let deepest = (0..98).fold("TRUE".to_owned(), |inner, _| format!("(0 + 1 * {inner} IN (TRUE) = 1 OR FALSE)"));
    assert_eq!(answer(&deepest), Yes);
}
