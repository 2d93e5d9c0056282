//! Compares the objects that a case expects with those that are claimed: each whole, and in any order.

use serde_json::Value;
use similar::TextDiff;

use crate::syntax::{json, yaml};

/// The lines that say how the two differ, or none. `-` is for what is expected, and `+` for what is claimed.
pub fn differences(expected: &[&Value], claimed: &[Value]) -> Vec<String> {
    let mut unexpected: Vec<&Value> = claimed.iter().collect();
    let mut missing = Vec::new();
    for &object in expected {
        if take_first(&mut unexpected, |other| other == object).is_none() {
            missing.push(object);
        }
    }
    let mut lines = Vec::new();
    for object in missing {
        let title = title_of(object);
        if let Some(other) = take_first(&mut unexpected, |other| title_of(other) == title) {
            lines.push(format!("{title} differs (- expected, + claimed):"));
            lines.extend(diff(&yaml::write(object), &yaml::write(other)));
        } else {
            lines.push(format!("{title} is expected, and is not claimed:"));
            lines.extend(diff(&yaml::write(object), ""));
        }
    }
    for object in unexpected {
        lines.push(format!("{} is claimed, and is not expected:", title_of(object)));
        lines.extend(diff("", &yaml::write(object)));
    }
    lines
}

fn take_first<'a>(objects: &mut Vec<&'a Value>, is_wanted: impl Fn(&Value) -> bool) -> Option<&'a Value> {
    let index = objects.iter().position(|object| is_wanted(object))?;
    Some(objects.remove(index))
}

/// `ConfigMap shop/settings`, or `Namespace shop (patch)`
fn title_of(object: &Value) -> String {
    let path = format!("{}/{}", json::text(object, "/metadata/namespace"), json::text(object, "/metadata/name"));
    let patch = if object["chandler"]["patch"] == true { " (patch)" } else { "" };
    format!("{} {}{patch}", json::text(object, "/kind"), path.trim_start_matches('/'))
}

fn diff(expected: &str, claimed: &str) -> Vec<String> {
    let text = TextDiff::from_lines(expected, claimed).unified_diff().context_radius(3).to_string();
    let shown = |line: &str| if line.starts_with("@@") { "  ...".to_owned() } else { format!("  {line}") };
    text.lines().skip(1).map(shown).collect()
}
