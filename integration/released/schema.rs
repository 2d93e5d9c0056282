//! The GraphQL schema, by introspection.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

use super::comparison::assert_as_recorded;
use super::current_build;
use super::fields::text;
use super::files::{self, Observed};
use crate::support::*;

const INTROSPECTION: &str = "
    { __schema {
        queryType { name } mutationType { name } subscriptionType { name }
        types {
            kind name
            fields(includeDeprecated: true) { name type { ...Type } args(includeDeprecated: true) { ...Input } }
            inputFields(includeDeprecated: true) { ...Input }
            enumValues(includeDeprecated: true) { name }
            possibleTypes { name }
        }
    } }
    fragment Input on __InputValue { name defaultValue type { ...Type } }
    fragment Type on __Type {
        kind name ofType { kind name ofType { kind name ofType { kind name ofType { name } } } }
    }";

pub fn observe(binary: &Path) -> Vec<Observed> {
    vec![Observed::facts("schema.txt", introspect(binary))]
}

fn introspect(binary: &Path) -> BTreeSet<String> {
    let worker = Chandler::at(binary, &["serve"]).start();
    let request = http().post(format!("{}/graphql", worker.url)).json(&json!({"query": INTROSPECTION}));
    let answer: Value = request.send().unwrap().json().unwrap();
    assert_eq!(answer["errors"], Value::Null);
    let schema = &answer["data"]["__schema"];
    let mut facts = BTreeSet::new();
    for root in ["query", "mutation", "subscription"] {
        facts.insert(format!("schema.{root}: {}", text(schema, &format!("/{root}Type/name"))));
    }
    for ty in members(schema, "types").filter(|ty| !name(ty).starts_with("__")) {
        let type_name = name(ty);
        facts.insert(format!("{type_name} is {}", text(ty, "/kind")));
        for field in members(ty, "fields") {
            let field_name = format!("{type_name}.{}", name(field));
            facts.insert(format!("{field_name}: {}", spelled(&field["type"])));
            facts.extend(members(field, "args").map(|argument| input(&field_name, argument)));
        }
        facts.extend(members(ty, "inputFields").map(|field| input(type_name, field)));
        for member in members(ty, "enumValues").chain(members(ty, "possibleTypes")) {
            facts.insert(format!("{type_name} may be {}", name(member)));
        }
    }
    facts
}

fn name(value: &Value) -> &str {
    text(value, "/name")
}

fn members<'a>(value: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    value[field].as_array().into_iter().flatten()
}

/// `Query.objects(first: Int! = 100)`, for an argument or for a field of an input type.
fn input(owner: &str, input: &Value) -> String {
    let default = input["defaultValue"].as_str().map(|value| format!(" = {value}")).unwrap_or_default();
    format!("{owner}({}: {}{default})", name(input), spelled(&input["type"]))
}

fn spelled(ty: &Value) -> String {
    match ty["kind"].as_str() {
        Some("NON_NULL") => format!("{}!", spelled(&ty["ofType"])),
        Some("LIST") => format!("[{}]", spelled(&ty["ofType"])),
        _ => name(ty).to_owned(),
    }
}

#[test]
fn no_part_of_the_released_schema_is_removed_or_retyped() {
    assert_as_recorded(&observe(current_build()));
}

#[test]
fn no_released_field_or_input_type_requires_a_new_value() {
    let recorded = files::read("schema.txt");
    let released: BTreeSet<&str> = recorded.lines().filter_map(|fact| fact.split([':', ' ']).next()).collect();
    let mut required = introspect(current_build());
    required.retain(|fact| fact.ends_with("!)") && released.contains(fact.split('(').next().unwrap()));
    assert!(!required.is_empty());
    required.retain(|fact| !recorded.lines().any(|line| line == fact));
    assert_eq!(required, BTreeSet::new());
}
