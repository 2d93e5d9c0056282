//! What tenants, other controllers and the operator do to a target.

use serde_json::{Value, json};

use super::edits::{Edit, Way};
use super::fields::{Fields, REPLICAS, fields_of, is_within};
use super::oracle;
use super::target::{MODES, Mode, Target};
use crate::live::truth::api::Client;
use crate::support::Cluster;

/// The server refuses many random edits, so this many are tried.
const EDIT_TRIES: usize = 6;

impl Target {
    /// Sometimes another manager has made the object before the worker first runs.
    pub fn maybe_exist_already(&mut self, cluster: &Cluster) {
        if self.rng.u8(..3) > 0 {
            return;
        }
        self.adopts = true;
        let object = if self.rng.bool() { self.claim.clone() } else { self.random_claim() };
        let installer = Client::new(cluster, "installer");
        let applies = self.rng.bool();
        if applies { installer.apply(&object) } else { installer.create(&object) }.unwrap();
        self.history
            .push(format!("to be adopted, another manager {} {object}", if applies { "applies" } else { "creates" }));
    }

    /// Up to two writes by others, and then perhaps a change of the rule.
    pub fn make_moves(&mut self, cluster: &Cluster, is_running: bool) {
        let was_kept = self.mode.keeps_content();
        let mut lost_managed_fields = false;
        for _ in 0..self.rng.u8(..3) {
            let Some(live) = cluster.get(&self.path) else { break };
            match self.rng.u8(..if was_kept { 13 } else { 17 }) {
                12.. => self.delete(cluster, live),
                0 => self.apply_whole(cluster, &live),
                1 => {
                    self.restore(cluster, &live);
                    lost_managed_fields = true;
                }
                2 => {
                    self.wipe_managed_fields(cluster);
                    lost_managed_fields = true;
                }
                3..6 if self.shape.scalable => self.scale(cluster),
                _ => self.edit(cluster, &live),
            }
        }
        self.aggregate(cluster);
        if !was_kept {
            // They are checked with all the rest. A claim that was written long ago may have set the same fields.
            self.additions.clear();
        }
        if is_running && self.deleted.is_some() {
            // It could be made again by the old rule or by the new one.
            return;
        }
        // A running worker may act under the old rule first, so an addition has to last under both.
        self.additions = oracle::lasting_additions(cluster, self);
        if self.rng.u8(..5) < 2 {
            self.change_claim(cluster);
            if lost_managed_fields {
                // Nothing in managedFields tells an addition from what the earlier claim set, so both may go.
                self.additions.clear();
            }
        }
        // What a running worker repairs under the old rule could not be told from what it must leave under the new.
        if !is_running && self.rng.u8(..if was_kept { 8 } else { 3 }) == 0 {
            self.choose_mode(&MODES);
        } else if was_kept && self.rng.u8(..10) == 0 {
            self.choose_mode(&[Mode::Repair, Mode::Enforce]);
        }
        if !is_running && self.rng.u8(..8) == 0 {
            self.choose_ignored();
        }
        self.additions = oracle::lasting_additions(cluster, self);
    }

    /// Fills an aggregated ClusterRole, as its controller would.
    pub fn aggregate(&self, cluster: &Cluster) {
        if self.claim["aggregationRule"].is_object() && cluster.get(&self.path).is_some() {
            let role = json!({
                "apiVersion": self.claim["apiVersion"], "kind": "ClusterRole", "metadata": {"name": self.name},
                "rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}],
            });
            Client::new(cluster, "clusterrole-aggregation-controller").apply(&role).unwrap();
        }
    }

    fn edit(&mut self, cluster: &Cluster, live: &Value) {
        for _ in 0..EDIT_TRIES {
            let Some(edit) = Edit::random(self.shape, &self.claim, live, self.history.len(), &mut self.rng) else {
                continue;
            };
            let way = self.rng.choice([Way::MergePatch, Way::JsonPatch, Way::Put, Way::Apply]).unwrap();
            let manager = self.rng.choice(["tenant", "kubectl-edit"]).unwrap();
            let Ok(edited) = edit.send(&Client::new(cluster, manager), way, live) else { continue };
            if edit.is_addition {
                let before = fields_of(live);
                let mut added = fields_of(&edited);
                added.retain(|path, value| before.get(path) != Some(value) && *value != json!({}));
                // The server counts a DaemonSet's templates in an annotation.
                added.retain(|path, _| !is_within(path, "/metadata/annotations"));
                self.additions.extend(added);
            }
            let change = edit.value.map_or("removes it".to_owned(), |value| format!("sets {value}"));
            self.history.push(format!("{manager}, by {way:?} at {}, {change}", edit.pointer));
            return;
        }
    }

    fn delete(&mut self, cluster: &Cluster, live: Value) {
        Client::new(cluster, "tenant").delete(&self.path).unwrap();
        self.deleted = Some(live);
        self.additions.clear();
        self.written.clear();
        self.was_scaled = false;
        self.history.push("it is deleted".to_owned());
    }

    fn scale(&mut self, cluster: &Cluster) {
        let replicas = 100 + self.history.len();
        let patch = json!({"spec": {"replicas": replicas}});
        Client::new(cluster, "autoscaler").merge_patch(&format!("{}/scale", self.path), &patch).unwrap();
        self.was_scaled = true;
        self.additions.insert(REPLICAS.to_owned(), replicas.into());
        self.history.push(format!("an autoscaler sets {replicas} replicas through /scale"));
    }

    fn apply_whole(&mut self, cluster: &Cluster, live: &Value) {
        if Client::new(cluster, "gitops").apply(&exported(live)).is_ok() {
            self.history.push("gitops applies the whole object as it is".to_owned());
        }
    }

    fn restore(&mut self, cluster: &Cluster, live: &Value) {
        let mut backup = exported(live);
        if backup["kind"] == "Job" {
            // These hold the old uid, so backup tools leave them out.
            backup["spec"]["selector"] = Value::Null;
            backup["spec"]["template"]["metadata"] = Value::Null;
        }
        for port in backup.pointer_mut("/spec/ports").and_then(Value::as_array_mut).into_iter().flatten() {
            port["nodePort"] = Value::Null;
        }
        let client = Client::new(cluster, "restore");
        client.delete(&self.path).unwrap();
        client.create(&backup).unwrap();
        self.history.push("it is deleted, and restored without managedFields".to_owned());
    }

    fn wipe_managed_fields(&mut self, cluster: &Cluster) {
        Client::new(cluster, "tenant").merge_patch(&self.path, &json!({"metadata": {"managedFields": [{}]}})).unwrap();
        self.history.push("its managedFields are wiped".to_owned());
    }

    fn change_claim(&mut self, cluster: &Cluster) {
        if self.rng.u8(..4) == 0 {
            self.fixed_seed = self.rng.u64(..);
        }
        let old = fields_of(&self.claim);
        self.choose_claim(cluster);
        let new = fields_of(&self.claim);
        self.additions.retain(|path, _| !is_within_dropped_field(path, &old, &new));
    }
}

/// What was added inside something that the claim drops may go with it.
fn is_within_dropped_field(path: &str, old: &Fields, new: &Fields) -> bool {
    let sets = |claim: &Fields, field: &str| claim.keys().any(|claimed| is_within(claimed, field));
    let mut fields = path.match_indices('/').map(|(end, _)| &path[..end]).chain([path]);
    !is_within(path, "/metadata") && fields.any(|field| sets(old, field) && !sets(new, field))
}

/// The object as a backup or a repository would hold it, with chandler's marks.
pub fn exported(live: &Value) -> Value {
    let mut object = live.clone();
    object.as_object_mut().unwrap().remove("status");
    let metadata = object["metadata"].as_object_mut().unwrap();
    metadata.retain(|name, _| ["name", "namespace", "labels", "annotations"].contains(&name.as_str()));
    object
}
