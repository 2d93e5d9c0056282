//! The small languages. A generator writes valid text together with what it means, and mutation makes the rest.

use super::*;
use crate::catalog::cesql;
use crate::catalog::filter::{Attributes, Filter, Match};
use crate::object::{Labels, Selector};
use crate::syntax::path::{FieldSelector, Path, Term};
use crate::syntax::yaml;
use crate::testing::seeds;

/// An expression, and whether it holds for the type `a.b` and the size 10.
fn cesql(rng: &mut Rng, depth: u8) -> (String, bool) {
    let text = pick(rng, &["a.b", "a", "", "it''s"]);
    let number = rng.i64(-2..12);
    match rng.u8(..if depth == 0 { 6 } else { 10 }) {
        0 => (format!("type = '{text}'"), text == "a.b"),
        1 => (format!("\"{text}\"<>TYPE"), text != "a.b"),
        2 => (format!("size >= {number}"), 10 >= number),
        3 => (format!("size not in ({number}, 3)"), number != 10),
        4 => pick(
            rng,
            &[("a%", true), ("_._", true), ("a\\_b", false), ("%c", false)]
                .map(|(like, holds)| (format!("type LIKE '{like}'"), holds)),
        ),
        5 => ("EXISTS size".to_owned(), true),
        6 => {
            let (inner, holds) = cesql(rng, depth - 1);
            (format!("NOT ({inner})"), !holds)
        }
        _ => {
            let (left, one) = cesql(rng, depth - 1);
            let (right, other) = cesql(rng, depth - 1);
            let (operator, holds) = pick(rng, &[("AND", one && other), ("or", one || other), ("XOR", one != other)]);
            (format!("({left}) {operator} ({right})"), holds)
        }
    }
}

#[test]
fn cesql_means_what_it_says_and_knowing_less_never_turns_an_answer_round() {
    let words = [
        "(", ")", ",", " NOT ", " AND ", " IN ", " LIKE ", "EXISTS ", "TRUE", "=", "<", "!", "+", "%", "_", "f(",
        "size", " / ", " - ", "LEFT(", "ABS(", "INT(", "0",
    ];
    let attributes = |size: Option<&str>| -> Attributes {
        [("type".to_owned(), Some("a.b".to_owned())), ("size".to_owned(), size.map(str::to_owned))].into()
    };
    seeds::each(5000, |rng| {
        let (text, holds) = cesql(rng, 3);
        assert_eq!(Filter::Sql(cesql::parse(&text).unwrap()).matches(&attributes(Some("10"))), holds.into(), "{text}");
        let text = mutate_text(rng, &[text], &words);
        let Ok(expression) = cesql::parse(&text).map(Filter::Sql) else { return };
        let known = expression.matches(&attributes(Some("10")));
        let vague = expression.matches(&attributes(None));
        assert!(vague == Match::Maybe || vague == known, "{text}");
        let undeclared = expression.matches(&[("type".to_owned(), Some("a.b".to_owned()))].into());
        assert!(undeclared == Match::Maybe || undeclared == known, "{text}");
        // After an error, neither it nor its opposite lets an event through.
        if let Ok(opposite) = cesql::parse(&format!("NOT ({text})")).map(Filter::Sql) {
            let opposite = opposite.matches(&attributes(Some("10")));
            assert!(known != Match::Yes || opposite == Match::No, "{text}");
        }
    });
}

#[test]
fn a_selector_means_the_same_in_each_form_and_its_remedy_works() {
    let words =
        [",", "(", ")", "=", "==", "!=", "!", " in ", " notin ", "a", "x", "/", ".", "{", "}", ": ", "matchLabels"];
    seeds::each(3000, |rng| {
        let mut labels = json!({"a": pick(rng, &["x", "y", ""]), pick(rng, &["example.com/b", "c"]): "x"});
        let mut terms = Vec::new();
        let mut expressions = Vec::new();
        let mut holds = true;
        for _ in 0..rng.u8(1..4) {
            let key = pick(rng, &["a", "example.com/b"]);
            let value = pick(rng, &["x", "y", ""]);
            let is_equal = labels[key] == value;
            let exists = !labels[key].is_null();
            let (term, operator, values, is_met) = match rng.u8(..6) {
                0 => (format!("{key}={value}"), "In", vec![value], is_equal),
                1 => (format!("{key} != {value}"), "NotIn", vec![value], !is_equal),
                2 => (format!("{key} in (z, {value})"), "In", vec!["z", value], is_equal),
                3 => (format!("{key} notin({value},z)"), "NotIn", vec![value, "z"], !is_equal),
                4 => (key.to_owned(), "Exists", vec![], exists),
                _ => (format!("!{key}"), "DoesNotExist", vec![], !exists),
            };
            terms.push(term);
            expressions.push(json!({"key": key, "operator": operator, "values": values}));
            holds &= is_met;
        }
        let forms = [terms.join(","), json!({"matchExpressions": expressions}).to_string()];
        let selector = Selector::parse(&forms[0]).unwrap();
        assert_eq!(
            selector.matches(&Labels::parse(&crate::syntax::Lean::of_value(&labels)).unwrap()),
            holds,
            "{forms:?} on {labels}"
        );
        assert_eq!(Selector::parse(&forms[1]), Ok(selector));

        let text = mutate_text(rng, &forms, &words);
        let Ok(selector) = Selector::parse(&text) else { return };
        // It is pasted into an admission policy, and into a shell.
        assert!(!selector.to_cel("l").contains(['"', '\\', '\n']), "{text}");
        let Some(remedy) = selector.remedy(&Labels::parse(&crate::syntax::Lean::of_value(&labels)).unwrap()) else {
            return;
        };
        assert!(remedy.chars().all(|c| c.is_ascii_alphanumeric() || " =-_./".contains(c)), "{remedy}");
        for edit in remedy.split(' ') {
            match edit.split_once('=') {
                Some((key, value)) => labels[key] = value.into(),
                None => {
                    crate::syntax::json::take(&mut labels, edit.strip_suffix('-').unwrap());
                }
            }
        }
        assert!(selector.matches(&Labels::parse(&crate::syntax::Lean::of_value(&labels)).unwrap()), "{text}: {remedy}");
    });
}

#[test]
fn any_text_survives_being_written_as_yaml() {
    let words = [
        ": ", " #", "- ", "---", "...", "|", ">", "&a", "*a", "!!", "%", "@", "`", "{", "[", "<<", "~", "no", "0o7",
        "1_0", ".inf",
    ];
    seeds::each(1500, |rng| {
        let [key, text] = [(); 2].map(|()| mutate_text(rng, &["a", "two\nlines\n"], &words));
        let value = json!({"kind": "x", "data": {key: [text]}});
        let written = yaml::write(&value);
        let read = crate::syntax::json::parse(written.as_bytes()).ok().or_else(|| yaml::parse(&written).ok());
        assert_eq!(read, Some(value), "{written}");
    });
}

#[test]
fn a_path_finds_what_it_spells_and_nothing_from_elsewhere() {
    fn holds(root: &Value, wanted: &Value) -> bool {
        let mut inside =
            root.as_object().into_iter().flat_map(|map| map.values()).chain(root.as_array().into_iter().flatten());
        std::ptr::eq(root, wanted) || inside.any(|member| holds(member, wanted))
    }
    let words = [".", "[", "]", "*", "[*]", "[-1]", "[?(@.k==", ")]", "@", "$", "{", "}", "=", "!=", ",", "..", "['"];
    let escaped = |text: &str| -> String {
        text.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_string() } else { format!("\\{c}") }).collect()
    };
    seeds::each(4000, |rng| {
        let [leaf, a, b] = [(); 3]
            .map(|()| format!("x{}x", mutate_text(rng, &["", "a.b/c"], &words).chars().take(12).collect::<String>()));
        let mut root = json!(leaf);
        let mut path = String::new();
        for key in [&a, &b] {
            let (step, outer) = match rng.u8(..5) {
                0 => (format!(".{}", escaped(key)), json!({key: root, "other": 1})),
                1 => (format!("['{}']", escaped(key)), json!({key: root, "other": 1})),
                2 => (pick(rng, &["[1]", "[-1]"]).to_owned(), json!([0, root])),
                3 => (pick(rng, &["[*]", ".*"]).to_owned(), json!([root])),
                _ => (format!("[?(@.k==\"{}\")].v", escaped(key)), json!([{"k": 1, "v": 2}, {"k": key, "v": root}])),
            };
            root = outer;
            path = step + &path;
        }
        assert_eq!(Path::parse(&path).map(|parsed| parsed.find(&root)), Ok(vec![&json!(leaf)]), "{path}");
        let selectors = ["=", "!="].map(|operator| format!("{path}{operator}{}", escaped(&leaf)));
        let answers =
            selectors.each_ref().map(|text| FieldSelector::parse(text).map(|selector| selector.matches(&root)));
        assert_eq!(answers, [Ok(true), Ok(false)], "{selectors:?}");

        let text = mutate_text(rng, &[&path, &selectors[0]], &words);
        if let Ok(parsed) = Path::parse(&text) {
            assert!(parsed.find(&root).into_iter().all(|found| holds(&root, found)), "{text}");
        }
        for term in FieldSelector::parse(&text).unwrap_or_default().0 {
            assert_ne!(term.holds(&root), Term { is_equal: !term.is_equal, ..term.clone() }.holds(&root), "{text}");
        }
    });
}
