//! Changes an object at a path that ends with a field.

use serde_json::{Map, Value};

use super::{Path, Segment};

/// Where the new values at a path come from.
#[derive(Clone, Copy)]
enum Origin<'a> {
    /// There are none, so every value goes.
    Nowhere,
    /// The same place in another object. `may_add`: also where the edited one has no value yet.
    Other { value: &'a Value, may_add: bool },
}

impl Path {
    /// Also removes each map that is then empty.
    pub fn remove_from(&self, object: &mut Value) {
        edit(&self.0, object, Origin::Nowhere);
    }

    /// Gives the object what `other` has at the path, which may be nothing. A list's member that `other` lacks stays
    /// as it is. Without `may_add`, so does every place where the object has no value.
    pub fn copy_into(&self, object: &mut Value, other: &Value, may_add: bool) {
        edit(&self.0, object, Origin::Other { value: other, may_add });
    }
}

fn edit(segments: &[Segment], value: &mut Value, origin: Origin<'_>) {
    let [segment, rest @ ..] = segments else { return };
    match (segment, value) {
        (Segment::Field(name), Value::Object(members)) => edit_field(name, rest, members, origin),
        (Segment::Every, Value::Object(members)) => {
            for name in Vec::from_iter(members.keys().cloned()) {
                edit_field(&name, rest, members, origin);
            }
        }
        (_, list @ Value::Array(_)) => {
            let all = list.as_array().map_or(&[][..], Vec::as_slice);
            let selected = segment.select(list);
            let mut origins = Vec::new();
            for (place, item) in all.iter().enumerate() {
                let is_selected = selected.iter().any(|one| std::ptr::eq(*one, item));
                origins.push(if is_selected { origin.of_member(item, &all[..place]) } else { None });
            }
            for (item, origin) in list.as_array_mut().into_iter().flatten().zip(origins) {
                if let Some(origin) = origin {
                    edit(rest, item, origin);
                }
            }
        }
        _ => {}
    }
}

fn edit_field(name: &str, rest: &[Segment], members: &mut Map<String, Value>, origin: Origin<'_>) {
    let (origin, may_add) = match origin {
        Origin::Nowhere => (origin, false),
        Origin::Other { value, may_add } => (Origin::Other { value: &value[name], may_add }, may_add),
    };
    if !members.contains_key(name) && !may_add {
        return;
    }
    let is_empty_map = |value: &Value| value.as_object().is_some_and(Map::is_empty);
    let was_empty = members.get(name).is_some_and(is_empty_map);
    let member = members.entry(name).or_insert_with(|| Map::new().into());
    match origin {
        _ if !rest.is_empty() => edit(rest, member, origin),
        Origin::Other { value, .. } => *member = value.clone(),
        Origin::Nowhere => *member = Value::Null,
    }
    if member.is_null() || (!rest.is_empty() && !was_empty && is_empty_map(member)) {
        members.remove(name);
    }
}

impl Origin<'_> {
    /// The other list's member is the one with the same name or, among members without names, in the same place.
    /// Members that share a name, as two mounts of one volume do, are paired in their order.
    fn of_member(self, member: &Value, before: &[Value]) -> Option<Self> {
        let Self::Other { value: list, may_add } = self else { return Some(self) };
        let twin = match member.get("name") {
            Some(name) => {
                let has_name = |other: &&Value| other["name"] == *name;
                let rank = before.iter().filter(has_name).count();
                list.as_array()?.iter().filter(has_name).nth(rank)
            }
            None => list.get(before.len()),
        };
        Some(Self::Other { value: twin?, may_add })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn path(text: &str) -> Path {
        Path::parse(text).unwrap()
    }

    #[test]
    fn removing_takes_the_maps_that_it_empties_and_no_others() {
        let mut object = json!({"spec": {"replicas": 1}, "data": {}, "pods": [{"name": "a", "image": "x"}]});
        for text in ["spec.replicas", "data.key", "pods[*].image", "absent.key"] {
            path(text).remove_from(&mut object);
        }
        assert_eq!(object, json!({"data": {}, "pods": [{"name": "a"}]}));
    }

    #[test]
    fn copying_finds_members_by_name_and_leaves_new_ones_as_they_are() {
        let mut object = json!({"pods": [{"name": "a", "image": "ours"}, {"name": "new", "image": "ours"}]});
        let live = json!({"pods": [{"name": "sidecar", "image": "s"}, {"name": "a", "image": "theirs"}]});
        path("pods[*].image").copy_into(&mut object, &live, false);
        assert_eq!(object, json!({"pods": [{"name": "a", "image": "theirs"}, {"name": "new", "image": "ours"}]}));
    }

    #[test]
    fn copying_pairs_members_of_one_name_in_their_order() {
        let mounts = |files: &[&str]| {
            let members: Value = files.iter().map(|file| json!({"name": "config", "subPath": file})).collect();
            json!({"mounts": members})
        };
        let mut object = mounts(&["ours", "ours", "new"]);
        path("mounts[*].subPath").copy_into(&mut object, &mounts(&["a", "b"]), false);
        assert_eq!(object, mounts(&["a", "b", "new"]));
    }

    #[test]
    fn copying_adds_a_value_only_if_asked_and_drops_one_that_the_other_lacks() {
        let live = json!({"spec": {"replicas": 5}});
        let mut object = json!({"data": {"gone": "1"}});
        path("spec.replicas").copy_into(&mut object, &live, false);
        path("data.gone").copy_into(&mut object, &live, false);
        assert_eq!(object, json!({}));
        path("spec.replicas").copy_into(&mut object, &live, true);
        assert_eq!(object, live);
    }
}
