//! What the library's functions give, and that none of them gets around the budget.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::planners::rules::evaluator_tests::evaluate;
use crate::planners::rules::expression::{Declarations, Expression};
use crate::syntax::yaml;

#[test]
fn expressions_hold_and_fail_as_in_kubernetes() {
    let cases = yaml::parse(include_str!("kubernetes.yaml")).unwrap();
    let cases: BTreeMap<String, Vec<String>> = serde_json::from_value(cases).unwrap();
    for source in &cases["hold"] {
        assert_eq!(evaluate(source, &json!({})), Ok(Some(json!(true))), "{source}");
    }
    for source in &cases["fail"] {
        let cause = evaluate(source, &json!({})).expect_err(source);
        assert!(!cause.contains(['@']) && !cause.contains("gave up"), "{source}: {cause}");
    }
}

#[test]
fn each_expression_gives_its_value() {
    let spec = json!({"map": {"c": 3, "a": 1, "d": 4, "b": 2}, "yaml": "a: &a [yes, 0644, '1']\nb: *a\n"});
    for (source, expected) in [
        ("cel.bind(a, 2, cel.bind(a, a * a, a + 1) + a)", json!(7)),
        ("cel.bind(object, object.spec.map, object.b)", json!(2)),
        ("cel.bind(a, [optional.of({'k': b'x'}), type(1)], [a[0].value().k, a[1] == int])", json!(["eA==", true])),
        ("[1].map(json, [2].map(vars, [3].map(url, [4].map(cel, json + vars + url + cel))))", json!([[[[10]]]])),
        ("['a'].map(sets, sets.contains('a'))", json!([true])),
        ("object.spec.map.transformList(k, v, k + string(v))", json!(["a1", "b2", "c3", "d4"])),
        (
            "['1.5Gi', '0.5', '1000', '1024Ki', '0.5Ki', '0Gi'].map(t, quantity(t))",
            json!(["1536Mi", "500m", "1k", "1Mi", "512", "0"]),
        ),
        (
            "['12e5', '1e0', '-1e-4', '1000E', '0.1Ki'].map(t, quantity(t))",
            json!(["1200e3", "1", "-100e-6", "1000E", "102400m"]),
        ),
        ("[quantity('1Gi').add(1), quantity('0').add(quantity('1Ki'))]", json!(["1073741825", "1Ki"])),
        ("quantity('-1').sign()", json!(-1)),
        ("['1e101', '1e-101', '1e2147483647', '1e-2147483648'].exists(t, isQuantity(t))", json!(false)),
        ("cel.bind(u, url('https://a/b?c#d'), {'u': u})", json!({"u": "https://a/b?c#d"})),
        ("string(quantity('2048Mi')) + string(url('/a'))", json!("2Gi/a")),
        ("json.encode(object.spec.map)", json!(r#"{"a":1,"b":2,"c":3,"d":4}"#)),
        ("json.marshal([null, 'a\"', 0.5, quantity('1k'), object.spec.?absent])", json!(r#"[null,"a\"",0.5,"1k"]"#)),
        (r#"json.parse('{"a": [1]}').a[0] + json.unmarshal('1')"#, json!(2)),
        ("yaml.encode({'b': [1, 'yes'], 'a': {'c': null}})", json!("a:\n  c: null\nb:\n- 1\n- \"yes\"\n")),
        ("yaml.parse(object.spec.yaml).b", json!([true, 420, "1"])),
        ("yaml.parse('')", Value::Null),
        ("yaml.parse(yaml.encode(object.spec)) == object.spec", json!(true)),
    ] {
        assert_eq!(evaluate(source, &spec), Ok(Some(expected)), "{source}");
    }
}

#[test]
fn a_bad_operand_is_an_error_that_does_not_quote_it() {
    let mut aliases = "a0: &a0 [hunter2, x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..12 {
        aliases += &format!("a{level}: &a{level} [{}]\n", vec![format!("*a{}", level - 1); 9].join(", "));
    }
    let spec = json!({"aliases": aliases, "deep": "[".repeat(200), "long": "9".repeat(100_000)});
    for (source, expected) in [
        ("json.parse('{hunter2')", "not valid JSON"),
        ("json.parse(object.spec.deep)", "nested deeper than 128"),
        ("json.parse(1)", "it takes a string, and was given a value of type int"),
        ("json.encode({1: 'hunter2'})", "keys must be strings"),
        ("yaml.parse('a: *hunter2')", "line 1: not valid YAML"),
        ("yaml.parse('a\\n---\\nhunter2')", "more than one document"),
        ("yaml.parse(object.spec.deep)", "not valid YAML"),
        ("yaml.parse(object.spec.aliases)", "too many aliases"),
        ("quantity('hunter2')", "not a quantity"),
        ("quantity(object.spec.long)", "not a quantity"),
        ("url('http://a:hunter2')", "neither an absolute URL"),
        ("['hunter2', 1].max()", "cannot be compared"),
        ("['hunter2'].transformMapEntry(i, v, v)", "it takes a map for each entry"),
    ] {
        let cause = evaluate(source, &spec).expect_err(source);
        assert!(cause.contains(expected) && !cause.contains("hunter2"), "{source}: {cause}");
    }
}

#[test]
fn a_wrong_call_is_refused_at_load() {
    let deep = (0..20).fold("1".to_owned(), |body, _| format!("[1].transformMap(k, v, {body})"));
    for (source, expected) in [
        (deep.as_str(), "it is nested too deeply"),
        ("'a'.findAll()", "call `findAll` as `_.findAll(_)` or `_.findAll(_, _)`"),
        ("min([1])", "call `min` as `_.min()`"),
        ("json.decode('1')", "unknown function `json.decode`"),
        ("cel.bind(a, a, 1)", "unknown variable `a`"),
        ("cel.bind(a, 1, a) + a", "unknown variable `a`"),
        ("cel.bind(a.b, 1, 2)", "a variable must be a simple name"),
        ("[1].all(a, a, true)", "both variables are called `a`"),
    ] {
        let flaw = Expression::compile(source, Declarations::new(&Arc::default(), &[])).map(drop).expect_err(source);
        assert!(flaw.message.starts_with(expected), "{source}: {}", flaw.message);
    }
}

/// Fills in `TEXT`, `NAMES` and the other keys of the spec.
fn evaluate_on(spec: &Value, source: &str) -> Result<Option<Value>, String> {
    let keys = spec.as_object().unwrap().keys();
    let source =
        keys.fold(source.to_owned(), |source, key| source.replace(&key.to_uppercase(), &format!("object.spec.{key}")));
    evaluate(&source, spec)
}

#[test]
fn what_a_tenant_can_make_costly_is_stopped() {
    let spec = json!({
        "text": "A".repeat(250_000),
        "names": Vec::from_iter((0..10_000).map(|number| format!("member-{number}"))),
        "numbers": format!("[{}0]", "0,".repeat(50_000)),
        "link": format!("/?{}", "a&".repeat(100_000)),
        "pattern": r"(a|b)*a\w{100}!",
        "tall": (0..40).fold(json!("a\n".repeat(20_000)), |inner, _| json!({"a": inner})),
    });
    for source in [
        "TEXT.find(PATTERN)",
        "TEXT.findAll(PATTERN)",
        "TEXT.findAll('.*[^A-Z]|[A-Z]')",
        "TEXT.findAll('')",
        "sets.equivalent(NAMES, NAMES.reverse())",
        "sets.intersects(NAMES, lists.range(10000))",
        "NAMES.all(n, NAMES.indexOf(n) >= 0)",
        "NAMES.all(n, [NAMES].lastIndexOf(NAMES) == 0)",
        "NAMES.map(n, TEXT).isSorted()",
        "NAMES.map(n, TEXT).max()",
        "NAMES.all(n, json.parse(NUMBERS) != null)",
        "NAMES.all(n, yaml.parse(n) != null)",
        "yaml.parse(TEXT + TEXT)",
        "json.encode(NAMES.map(n, object))",
        "yaml.encode(TALL)",
        "NAMES.all(n, isURL(LINK))",
        "cel.bind(u, url(LINK), NAMES.all(n, u.getQuery() != null))",
        "cel.bind(u, url(LINK), NAMES.map(n, u))",
        "NAMES.transformMap(i, n, TEXT + n).size()",
        "NAMES.map(n, NAMES).flatten().size()",
        "NAMES.all(n, [object] == [object])",
        "NAMES.all(n, '%s'.format([object]) != '')",
        "NAMES.exists(n, object + n == n)",
        "NAMES.exists(n, [object] + n == n)",
        "NAMES.exists(n, n + [object] == n)",
    ] {
        let cause = evaluate_on(&spec, source).map(drop).expect_err(source);
        assert!(cause.starts_with("more than 10000000 units of work"), "{source}: {cause}");
    }
    let cause = evaluate_on(&spec, "NAMES.all(i, a, [1, 2, 3, 4, 5].all(j, b, true))").unwrap_err();
    assert!(cause.starts_with("more than"), "{cause}");
}

#[test]
fn bindings_cannot_double_a_value_for_nothing() {
    for doubled in ["a + a", "[a, a]", "{'l': a, 'r': a}", "[optional.of(a), optional.of(a)]", "json.encode([a, a])"] {
        let body = (0..24).fold("1".to_owned(), |body, _| format!("cel.bind(a, {doubled}, {body})"));
        let cause = evaluate(&format!("cel.bind(a, 'some text', {body})"), &json!({})).expect_err(doubled);
        assert!(cause.starts_with("more than 10000000 units of work"), "{doubled}: {cause}");
    }
}

#[test]
fn what_users_really_bring_is_within_the_budget() {
    let names = Vec::from_iter((0..1000).map(|number| format!("member-{number}")));
    let map: BTreeMap<&String, Value> =
        names.iter().map(|name| (name, json!({"cpu": "250m", "notes": "x".repeat(20)}))).collect();
    let spec = json!({"names": names, "joined": names.join(","), "table": map});
    for source in [
        "sets.equivalent(NAMES, NAMES.reverse())",
        "JOINED.findAll('[^,]+') == NAMES",
        "TABLE.transformMap(k, v, quantity(v.cpu).add(1)).size() == 1000",
        "cel.bind(table, TABLE.transformMapEntry(k, v, {k + '!': v}), NAMES.all(n, table[?n + '!'].hasValue()))",
        "json.parse(json.encode(TABLE)) == TABLE",
        "yaml.parse(yaml.encode(TABLE)) == TABLE",
        "lists.range(30000).all(i, n, i == n)",
    ] {
        assert_eq!(evaluate_on(&spec, source), Ok(Some(json!(true))), "{source}");
    }
}
