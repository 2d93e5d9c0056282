//! What the object's owners and the operator do to a patched object and its rules.

use serde_json::{Value, json};

use super::host::{Host, Origins, member_around};
use super::rule::{Manner, Patch, Standing};
use crate::live::truth::api::Client;
use crate::live::truth::seeded::fields::Fields;
use crate::live::truth::seeded::moves::exported;
use crate::support::Cluster;

impl Host {
    /// A running worker may act between an edit and a change of the rules, so it is given only one of the two.
    pub fn make_moves(&mut self, cluster: &Cluster, heading: &str, is_running: bool) {
        self.history.push(heading.to_owned());
        let changes_rules = if is_running { self.rng.bool() } else { self.rng.u8(..4) > 0 };
        if !(is_running && changes_rules) {
            for _ in 0..self.rng.u8(1..3) {
                self.change_object(cluster);
            }
        }
        if changes_rules {
            let places = self.rng.choice([0..1, 1..2, 0..2]).unwrap();
            for place in places {
                self.change_rule(place);
            }
        }
        self.record_start(cluster);
    }

    fn change_rule(&mut self, place: usize) {
        let others_fields = self.rules[1 - place].patch.fields.clone();
        let rule = &mut self.rules[place];
        match self.rng.u8(..10) {
            _ if !rule.claims() => rule.standing = Standing::Claims,
            0..3 => rule.standing = Standing::Gone,
            3 => rule.standing = Standing::NotSelected,
            4 => rule.patch.manner = self.rng.choice([Manner::Plain, Manner::Force, Manner::IfAbsent]).unwrap(),
            5 if others_fields != json!({}) => rule.patch.fields = others_fields,
            _ => rule.patch = Patch::random(self.shape, &mut self.rng),
        }
    }

    fn change_object(&mut self, cluster: &Cluster) {
        let live = cluster.get(&self.path).unwrap();
        // No controller runs that would finish the deletion of a Namespace.
        let can_be_deleted = live["kind"] != "Namespace";
        match self.rng.u8(..16) {
            0 | 1 if can_be_deleted => self.restore(cluster, &live),
            0..3 => self.wipe_managed_fields(cluster, &live),
            3 if can_be_deleted => {
                Client::new(cluster, "tenant").delete(&self.path).unwrap();
                self.create(cluster);
            }
            4 => self.stamp(cluster),
            5..8 => self.apply_fields(cluster),
            8..12 if self.shape.list.is_some() => self.edit_list(cluster, live),
            _ => self.edit_field(cluster, live),
        }
    }

    /// Makes the object anew, perhaps with fields and members that a patch has too.
    pub(super) fn create(&mut self, cluster: &Cluster) {
        let installer = Client::new(cluster, "installer");
        let base = self.identified(&self.shape.base);
        let applies = self.rng.bool();
        let created = if applies { installer.apply(&base) } else { installer.create(&base) }.unwrap();
        self.history.push(format!("it is made anew, by {}", if applies { "an apply" } else { "a POST" }));
        self.origins = Origins { theirs: self.values_of(&created).into_keys().collect(), ..Origins::default() };
        for rule in &mut self.rules {
            rule.written = None;
        }
        if self.shape.list.is_some() && self.rng.bool() {
            self.edit_list(cluster, created);
        }
        match self.rng.u8(..4) {
            0 => self.apply_fields(cluster),
            1 => self.stamp(cluster),
            _ => {}
        }
    }

    /// Each such apply has a manager of its own, so that it drops nothing.
    fn apply_fields(&mut self, cluster: &Cluster) {
        let before = self.values_of(&cluster.get(&self.path).unwrap());
        let fields = self.shape.random_fields(&mut self.rng);
        let manager = format!("gitops-{}", self.history.len());
        Client::new(cluster, &manager).apply(&self.identified(&fields)).unwrap();
        self.history.push(format!("{manager} applies {fields}"));
        for (path, value) in self.values_of(&fields) {
            if !(self.origins.theirs.contains(&path) && before.get(&path) == Some(&value)) {
                self.note_theirs(path);
            }
        }
    }

    fn note_theirs(&mut self, path: String) {
        self.origins.forget(&path);
        let writers = Vec::from_iter(self.rules.iter().filter(|rule| rule.written_value(&path).is_some()));
        if writers.iter().any(|rule| rule.has_lost_entry()) {
            self.origins.unclear.insert(path);
            return;
        }
        if !writers.is_empty() {
            self.origins.joined.insert(path.clone());
        }
        self.origins.theirs.insert(path);
    }

    /// Changes or removes a value of a sort that patches set, by a PUT.
    fn edit_field(&mut self, cluster: &Cluster, mut live: Value) {
        let before = self.values_of(&live);
        let mut candidates = Fields::new();
        for rule in &self.rules {
            candidates.extend(self.values_of(&rule.patch.fields));
        }
        candidates.retain(|path, _| before.contains_key(path) && !path.ends_with("/containers/main/name"));
        let Some(path) = self.rng.choice(candidates.into_keys()) else { return };
        let serial = self.history.len();
        let value = match &before[&path] {
            _ if path.ends_with("/name") || path.contains("/tags/") || self.rng.u8(..3) == 0 => None,
            Value::Bool(flag) => Some(json!(!flag)),
            Value::Number(_) => Some(json!(100 + serial)),
            Value::Array(_) => Some(json!([format!("theirs-{serial}")])),
            _ => Some(json!(format!("theirs-{serial}"))),
        };
        let steps: Vec<&str> = path.strip_suffix("/name").unwrap_or(&path).split('/').skip(1).collect();
        set_at(&mut live, &steps, value.clone());
        let after = self.values_of(&Client::new(cluster, "tenant").put(&live).unwrap());
        self.history.push(format!("the tenant sets {path} to {}", json!(value)));
        for gone in before.keys().filter(|path| !after.contains_key(*path)) {
            self.origins.forget(gone);
        }
        // A member that is only a patch's goes whole, with whatever has been edited in it.
        let is_in_our_member =
            member_around(&path).is_some_and(|member| !self.origins.theirs.contains(&format!("{member}/name")));
        match value {
            Some(_) if is_in_our_member => {
                self.origins.forget(&path);
                self.origins.unclear.insert(path);
            }
            Some(_) => self.note_theirs(path),
            None => {}
        }
    }

    /// Adds or removes one member, by a PUT.
    fn edit_list(&mut self, cluster: &Cluster, mut live: Value) {
        let mut members = self.shape.members_in(&live);
        let member = self.shape.member(self.rng.choice(["first", "second", "third", "theirs"]).unwrap());
        match members.iter().position(|other| *other == member) {
            Some(place) => {
                members.remove(place);
            }
            None => members.insert(self.rng.usize(..=members.len()), member),
        }
        self.history.push(format!("the tenant makes the list {}", json!(members)));
        let steps: Vec<&str> = self.shape.list.as_ref().unwrap().split('/').skip(1).collect();
        set_at(&mut live, &steps, Some(members.into()));
        Client::new(cluster, "tenant").put(&live).unwrap();
    }

    /// Adds a label and an annotation that nobody owns, as a mutating webhook does.
    fn stamp(&mut self, cluster: &Cluster) {
        let admission = Client::new(cluster, "admission");
        let stamps = json!({"metadata": {"labels": {"stamp": "theirs"}, "annotations": {"stamp": "theirs"}}});
        let mut entries = admission.merge_patch(&self.path, &stamps).unwrap()["metadata"]["managedFields"].take();
        if let Some(entries) = entries.as_array_mut() {
            entries.retain(|entry| entry["manager"] != "admission");
            admission.merge_patch(&self.path, &json!({"metadata": {"managedFields": entries}})).unwrap();
        }
        self.origins.theirs.extend(self.values_of(&stamps).into_keys());
        self.history.push("admission stamps it".to_owned());
    }

    fn restore(&mut self, cluster: &Cluster, live: &Value) {
        let client = Client::new(cluster, "restore");
        client.delete(&self.path).unwrap();
        client.create(&exported(live)).unwrap();
        self.history.push("it is deleted, and restored without managedFields".to_owned());
        self.note_lost_entries(live);
    }

    fn wipe_managed_fields(&mut self, cluster: &Cluster, live: &Value) {
        Client::new(cluster, "tenant").merge_patch(&self.path, &json!({"metadata": {"managedFields": [{}]}})).unwrap();
        self.history.push("its managedFields are wiped".to_owned());
        self.note_lost_entries(live);
    }

    fn note_lost_entries(&mut self, live: &Value) {
        for path in self.values_of(live).into_keys() {
            if self.origins.joined.contains(&path) {
                self.origins.forget(&path);
                self.origins.unclear.insert(path);
            } else if !self.origins.may_be_theirs(&path) {
                self.origins.restored.insert(path);
            }
        }
        for written in self.rules.iter_mut().filter_map(|rule| rule.written.as_mut()) {
            written.has_lost_entry = true;
        }
    }
}

/// A step into a list is a member's name, or the member itself. None removes what the steps lead to.
fn set_at(object: &mut Value, steps: &[&str], value: Option<Value>) {
    let [step, rest @ ..] = steps else { return };
    let is_named = |member: &Value| member == step || member["name"] == *step;
    match (object, value) {
        (Value::Array(members), _) if rest.is_empty() => members.retain(|member| !is_named(member)),
        (Value::Array(members), value) => {
            set_at(members.iter_mut().find(|member| is_named(member)).unwrap(), rest, value);
        }
        (Value::Object(members), None) if rest.is_empty() => {
            members.remove(*step);
        }
        (object, Some(value)) if rest.is_empty() => object[step] = value,
        (object, value) => set_at(&mut object[step], rest, value),
    }
}
