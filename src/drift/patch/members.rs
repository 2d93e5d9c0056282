//! Our members in lists that others have members in too. Lists of members are given in maps of the object's shape.

use serde_json::Value;

use super::Host;
use crate::drift::compare::is_within;
use crate::drift::lookup::name_of_field;
use crate::drift::special;
use crate::drift::surplus::is_content;

/// Each list among the maps, with the fields that lead to it.
fn lists_in(maps: &Value) -> Vec<(Vec<&str>, &[Value])> {
    if let Some(members) = maps.as_array() {
        return vec![(Vec::new(), members)];
    }
    let mut lists = Vec::new();
    for (field, inside) in maps.as_object().into_iter().flatten() {
        lists.extend(
            lists_in(inside).into_iter().map(|(path, members)| ([&[field.as_str()], &path[..]].concat(), members)),
        );
    }
    lists
}

fn list_at<'a>(maps: &'a Value, path: &[&str]) -> &'a [Value] {
    path.iter().fold(maps, |value, field| &value[field]).as_array().map_or(&[], Vec::as_slice)
}

/// Makes the maps that lead to the place, in the place of anything else.
fn set_at(maps: &mut Value, path: &[&str], list: Value) {
    let place = path.iter().fold(maps, |value, field| {
        if !value.is_object() {
            *value = Value::Null;
        }
        &mut value[field]
    });
    *place = list;
}

/// Whether the second value is what the API server has made of the first, which is a member that a patch wants.
type IsStoredAs = fn(&Value, &Value) -> bool;

/// In most lists the API server may have added any field to a member, as a default.
fn test_for(live: &Value, path: &[&str]) -> IsStoredAs {
    if special::has_exact_members(live, path) { has_same_essence } else { is_within }
}

fn has_same_essence(member: &Value, other: &Value) -> bool {
    special::essence_of(member) == special::essence_of(other)
}

fn has(list: &[Value], member: &Value, is_stored_as: IsStoredAs) -> bool {
    list.iter().any(|other| is_stored_as(member, other))
}

pub fn add_all(maps: &mut Value, more: &Value) {
    for (path, members) in lists_in(more) {
        let mut list = list_at(maps, &path).to_vec();
        for member in members {
            if !list.contains(member) {
                list.push(member.clone());
            }
        }
        set_at(maps, &path, list.into());
    }
}

pub fn paths_with_missing(wanted: &Value, live: &Value) -> Vec<String> {
    let lists = lists_in(wanted).into_iter();
    let lacking = lists
        .filter(|(path, members)| !members.iter().all(|member| has(list_at(live, path), member, test_for(live, path))));
    lacking.map(|(path, _)| path.join(".")).collect()
}

/// Both are null if they have no list.
#[derive(Default)]
pub struct ListEdits {
    /// A merge patch with each list that changes.
    pub lists: Value,
    /// The members that are ours afterwards.
    pub appended: Value,
}

impl Host<'_> {
    /// The members that the mark says we have added. Anybody may have written a mark that is not in our entry, so on
    /// its word nothing is removed.
    pub(super) fn removable_members(&self) -> &Value {
        if self.is_mark_ours() { &self.mark.appended } else { &Value::Null }
    }

    /// A member that somebody had put there before us never becomes ours. One that two patches want is both's, and
    /// goes with the last of them.
    pub(super) fn edit_lists(&self, wanted: &Value) -> ListEdits {
        let removable = self.removable_members();
        let mut all = removable.clone();
        add_all(&mut all, wanted);
        let others = self.fields_of_others();
        let mut edits = ListEdits::default();
        for (path, _) in lists_in(&all) {
            // Only a forged mark names a list that is no content, such as the finalizers.
            if !path.first().is_some_and(|top| is_content(top)) {
                continue;
            }
            let live = list_at(self.live, &path);
            let wanted = list_at(wanted, &path);
            let is_stored_as = test_for(self.live, &path);
            let is_anothers = |member: &Value| {
                self.other_marks.iter().any(|(_, mark)| list_at(&mark.appended, &path).contains(member))
            };

            let mut list = live.to_vec();
            for member in list_at(removable, &path) {
                if !wanted.contains(member) && !is_anothers(member) {
                    remove_member(&mut list, member, is_stored_as);
                }
            }
            let mut ours = Vec::new();
            for member in wanted {
                let is_missing = !has(&list, member, is_stored_as);
                if is_missing {
                    list.push(member.clone());
                }
                if is_missing || list_at(&self.mark.appended, &path).contains(member) || is_anothers(member) {
                    ours.push(member.clone());
                }
            }
            if list != live {
                let is_somebodys = others.at(&Vec::from_iter(path.iter().copied().map(name_of_field))).is_some();
                set_at(
                    &mut edits.lists,
                    &path,
                    if list.is_empty() && !is_somebodys { Value::Null } else { list.into() },
                );
            }
            if !ours.is_empty() {
                set_at(&mut edits.appended, &path, ours.into());
            }
        }
        edits
    }
}

/// Removes the member itself, or else what the API server's defaults have made of it. If several could be that, it
/// cannot be told from somebody else's, and none goes.
fn remove_member(list: &mut Vec<Value>, member: &Value, is_stored_as: IsStoredAs) {
    let candidates: Vec<usize> = (0..list.len()).filter(|place| is_stored_as(member, &list[*place])).collect();
    match (list.iter().position(|other| other == member), &candidates[..]) {
        (Some(place), _) | (None, &[place]) => {
            list.remove(place);
        }
        (None, _) => {}
    }
}
