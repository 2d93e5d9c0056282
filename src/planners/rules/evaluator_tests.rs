//! The budget changes no value that the library gives, and stops whatever would cost too much.

use std::sync::Arc;

use cel::Context;
use serde_json::{Value, json};

use super::RuleFailure;
use super::convert::to_json;
use super::evaluator::Evaluator;
use super::expression::{Declarations, ENV, Expression};
use crate::mirror::Mirror;
use crate::object::{Kind, Object};
use crate::tracking::View;

pub fn evaluate(source: &str, spec: &Value) -> Result<Option<Value>, String> {
    let scope = Arc::default();
    let expression = Expression::compile(source, Declarations::new(&scope, &[])).unwrap();
    let subject = Object::parse(Kind::namespace(), json!({"metadata": {"name": "n"}, "spec": spec})).unwrap();
    let mirror = Mirror::new(false);
    let outcome = Evaluator::new(&subject, &[], &scope, &mut View::new(&mirror)).evaluate(&expression);
    outcome.map_err(|failure| match failure {
        RuleFailure::Error(flaw) => flaw.message.split_once("` failed: ").unwrap().1.to_owned(),
        RuleFailure::Unknown(unknown) => panic!("{unknown:?}"),
    })
}

/// Without our meters, functions and shared values.
fn evaluate_with_library(source: &str, spec: &Value) -> Option<Option<Value>> {
    fn plain(value: &Value) -> cel::Value {
        match value {
            Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().into(),
            Value::Object(map) => map
                .iter()
                .map(|(key, value)| (key.clone(), plain(value)))
                .collect::<std::collections::HashMap<_, _>>()
                .into(),
            Value::Number(number) if number.is_i64() => number.as_i64().unwrap().into(),
            scalar => cel::to_value(scalar).unwrap(),
        }
    }
    let mut context = Context::with_env(ENV.clone());
    context.add_variable_from_value("object", plain(&json!({"spec": spec})));
    to_json(&ENV.compile(source).unwrap().execute(&context).ok()?).ok()
}

#[test]
fn every_operation_gives_what_the_library_gives_on_every_type() {
    let long = "a,é ".repeat(100);
    let spec = json!({
        "short": "a,b", "long": long, "same": long, "number": 2, "nothing": null, "pattern": "^a,[bé]",
        "texts": ["b", long, "a", "b", long], "mixed": [1, 1.0, "1", [1], [1.0], {"k": 0.0}, {"k": -0.0}, null, true],
        "nested": [[2, 1], [3]], "map": {"a,b": {"k": [1]}},
    });
    let operands: Vec<String> = spec.as_object().unwrap().keys().map(|key| format!("object.spec.{key}")).collect();
    let unary = [
        "X",
        "[X]",
        "{'k': X}",
        "{X: 1}.size()",
        "[?optional.of(X)]",
        "size(X)",
        "X.size()",
        "type(X) == list",
        "type(X) == string",
        "string(X)",
        "bytes(X)",
        "dyn(X)",
        "int(X)",
        "X[0]",
        "X[?0]",
        "X.?k.orValue(1)",
        "has(X.k)",
        "[X][0][0]",
        "[X][0].k",
        "-X",
        "optional.ofNonZeroValue(X)",
        "optional.of(X).optMap(v, [v])",
        "optional.of(X).value()",
        "X.distinct()",
        "X.sort()",
        "X.reverse()",
        "X.flatten()",
        "X.slice(0, 1)",
        "X.join()",
        "X.sortBy(v, size(v))",
        "X.map(v, v)",
        "X.filter(v, v == 'b')",
        "X.exists(v, v == 1)",
        "X.all(v, size(v) > 0)",
        "X.exists_one(v, v == 'a')",
        "X.upperAscii()",
        "X.trim()",
        "X.charAt(2)",
        "X.substring(1, 3)",
        "strings.quote(X)",
        "'%s'.format([X])",
        "base64.encode(bytes(X))",
        "math.greatest(X)",
        "X.matches('é')",
        "X.matches('(')",
        "X.replace('a', 'bb', 1)",
        "X.indexOf('a', 1)",
    ];
    let binary = [
        "X == Y",
        "X != Y",
        "X < Y",
        "X + Y",
        "X * Y",
        "X in Y",
        "X[Y]",
        "X.contains(Y)",
        "X.startsWith(Y)",
        "X.split(Y)",
        "X.join(Y)",
        "X.indexOf(Y)",
        "X.lastIndexOf(Y)",
        "X.replace(Y, '-')",
        "X.matches(Y)",
        "matches(X, Y)",
    ];
    let with = |form: &str, name: char| operands.iter().map(|operand| form.replace(name, operand)).collect::<Vec<_>>();
    let forms = binary.iter().flat_map(|form| with(form, 'Y')).chain(unary.map(str::to_owned));
    let mut values = 0;
    for source in forms.flat_map(|form| with(&form, 'X')) {
        let expected = evaluate_with_library(&source, &spec);
        // The library has these for texts alone, and we add them for lists.
        if source.contains("ndexOf(") && ["texts.", "mixed.", "nested."].iter().any(|list| source.contains(list)) {
            continue;
        }
        values += usize::from(expected.is_some());
        assert_eq!(evaluate(&source, &spec).ok(), expected, "{source}");
    }
    assert!(values > 500, "{values}");
}

#[test]
fn a_failure_does_not_quote_a_map_whose_order_would_vary() {
    let spec = json!({"map": {"a": "first", "b": "second"}});
    for source in ["object.spec.map + {'c': 'third'}", "'a' + object.spec.map", "shorten(object.spec.map, 20)"] {
        let cause = evaluate(source, &spec).expect_err(source);
        assert!(cause.ends_with("Map(…)") && !cause.contains("first"), "{source}: {cause}");
    }
}

#[test]
fn what_a_tenant_can_make_costly_is_stopped() {
    let members: Vec<String> = (0..10_000).map(|number| format!("member-{number}")).collect();
    let spec = json!({"text": "a".repeat(250_000), "members": members, "pattern": r"(a|b)*a\w{100}!"});
    for source in [
        "T.replace('', T)",
        "M.join(T)",
        "T.indexOf(T.substring(125000) + 'b')",
        "M.map(m, T + m).size()",
        "M.map(m, object)",
        "M.all(m, T.lowerAscii() != m)",
        "M.all(m, (M + [m]).size() > 0)",
        "M.all(m, m in M)",
        "M.exists(m, M * 2 == 1)",
        "M.exists(m, {T: 1}.size() == 0)",
        "T.matches(object.spec.pattern)",
        "lists.range(40).exists(n, lists.range(100000).size() == n)",
        "lists.range(40).exists(n, T.split('').size() == n)",
        "M.map(m, timestamp('2026-01-01T00:00:00Z') + duration(m.substring(7) + 's')).distinct()",
    ] {
        let source = source.replace("T.", "object.spec.text.").replace("T)", "object.spec.text)");
        let source = source
            .replace("T +", "object.spec.text +")
            .replace("T:", "object.spec.text:")
            .replace('M', "object.spec.members");
        let cause = evaluate(&source, &spec).map(drop).expect_err(&source);
        assert!(cause.starts_with("more than 10000000 units of work"), "{source}: {cause}");
    }
}

#[test]
fn what_users_really_bring_is_within_the_budget() {
    let member = |number| json!({"name": format!("member-{number}"), "notes": "x".repeat(1000)});
    let spec = json!({"members": (0..1000).map(member).collect::<Vec<_>>(), "names": (0..1000).map(|n| format!("member-{n}")).collect::<Vec<_>>()});
    for source in [
        "!object.spec.members.slice(0, 200).exists(a, object.spec.members.slice(0, 200).exists(b, a.name == b.name + '!'))",
        "object.spec.members.all(member, member.name in object.spec.names)",
        "object.spec.members.filter(member, member.name.matches('^[a-z]+-[0-9]+$')).sortBy(member, member.name).size() == 1000",
    ] {
        assert_eq!(evaluate(source, &spec), Ok(Some(json!(true))), "{source}");
    }
}
