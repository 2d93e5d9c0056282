//! One apply of a target, with the requests that it may need around it. `drift` says which fields to seize.
//!
//! Each request that changes the object has the uid and the version of the one before as its preconditions.

use serde_json::{Value, json};

use super::discovery::Resource;
use super::reading::object_in;
use super::writing::WriteResult;
use super::{Cluster, Exchange, failure, has_changed};
use crate::drift::{self, Clash, Part};
use crate::object::fields::{FieldSet, MANAGER};
use crate::object::{Key, Mode};
use crate::protocol::{ApplyOptions, Class, Failure, Reply};
use crate::syntax::json;

struct Applying<'a> {
    cluster: &'a Cluster,
    resource: &'a Resource,
    key: &'a Key,
    /// Its resourceVersion is always the latest that we have made or seen.
    body: Value,
}

/// What came of looking for the parts of an object that clash with a refused body.
enum Clashing {
    Seized,
    /// Without them, the body would still be refused, like this, for a field that cannot change. Nothing was changed.
    BesideFixedField(Failure),
    Nothing,
}

impl Cluster {
    pub(super) async fn apply(&self, key: &Key, mut body: Value, options: ApplyOptions) -> Result<Reply, Failure> {
        if let Some(source) = &options.source {
            self.fill_from(source, &options.filling, &mut body).await?;
        }
        if options.filling.keeps_live_values() && body["metadata"]["uid"].is_string() {
            // The apply's preconditions see to it that these values are those of the version that it replaces.
            let live = self.get_whole(key).await?.ok_or_else(|| has_changed(key))?;
            drift::keep_live_values(&options.filling, options.mode, &live, &mut body);
        }
        let keys = self.fill_in_generated(key, &options.filling, &mut body);
        let written = self.apply_filled(key, body, options).await?;
        self.carried.forget(key);
        Ok(match written {
            Some(secret) if !keys.is_empty() => Reply::Generated { secret, keys },
            written => Reply::Object(written),
        })
    }

    async fn apply_filled(&self, key: &Key, mut body: Value, options: ApplyOptions) -> WriteResult {
        let resource = self.resource(key.kind()).await?;
        if resource.namespaced == key.namespace().is_empty() {
            let scope = if resource.namespaced {
                "needs a namespace"
            } else {
                "has no namespace; set metadata.namespace to \"\""
            };
            return Err(Failure::new(Class::Rejected, format!("a {} {scope}", key.kind())));
        }
        drift::leave_out_controllers_fields(key.kind(), &mut body);
        drift::record_outline(&mut body);

        let mut applying = Applying { cluster: self, resource: &resource, key, body };
        // A POST costs the API server a fifth less, but no later apply could remove the fields that it sets.
        // It also comes to own the defaults, which `enforce` would take for additions.
        if !applying.exists()
            && options.mode != Mode::Enforce
            && drift::sets_nothing(&applying.body)
            && let Some(created) = applying.post().await?
        {
            return Ok(Some(created));
        }
        let mut second_body = None;
        if options.may_have_surplus || (applying.exists() && drift::may_empty_something(key.kind(), &applying.body)) {
            let live = applying.get_live_with_entries().await?;
            if let Some(first_body) = drift::without_emptied(key.kind(), &live, &applying.body, options.mode) {
                second_body = Some(std::mem::replace(&mut applying.body, first_body));
            }
            applying.seize(&live, &drift::surplus(key.kind(), &live, &applying.body, options.mode)).await?;
        }
        let mut outcome = applying.send().await;
        if let Err(refusal) = &outcome {
            match applying.seize_what_clashes(refusal).await? {
                // A dry run has seized nothing, but has just shown that the body is valid without those parts.
                Clashing::Seized if self.is_dry_run => return Ok(None),
                Clashing::Seized => outcome = applying.send().await,
                Clashing::BesideFixedField(refusal) => outcome = Err(refusal),
                Clashing::Nothing => {}
            }
        }
        if let (Ok(Some(written)), Some(body)) = (&outcome, second_body) {
            applying.body = body;
            applying.body["metadata"]["resourceVersion"] = written.version_text().into();
            outcome = applying.send().await;
        }
        match outcome {
            Err(refusal) => Err(applying.explain(refusal, &options).await?),
            written => written,
        }
    }
}

impl Applying<'_> {
    fn exchange(&self, verb: &'static str) -> Exchange<'_> {
        Exchange::on(verb, self.resource, self.key.namespace(), self.key.name())
    }

    async fn send(&self) -> WriteResult {
        let exchange = Exchange::apply(self.resource, self.key.namespace(), self.key.name(), &self.body);
        let answer = self.cluster.send(&exchange).await?.ok_or_else(failure::unreadable)?;
        object_in(&answer, self.resource, self.key).map(Some)
    }

    /// Creates the object by POST. None where that is forbidden, as it is under a grant for one name.
    async fn post(&self) -> WriteResult {
        let refused_kinds = &self.cluster.kinds_without_post;
        if refused_kinds.lock().contains(self.key.kind()) {
            return Ok(None);
        }
        let body = self.body_without_preconditions();
        match self.cluster.send(&self.creation(&body)).await {
            Ok(answer) => object_in(&answer.ok_or_else(failure::unreadable)?, self.resource, self.key).map(Some),
            Err(Failure { class: Class::Forbidden(_), .. }) => {
                refused_kinds.lock().insert(self.key.kind().clone());
                Ok(None)
            }
            Err(failure) => Err(failure),
        }
    }

    fn creation<'b>(&'b self, body: &'b Value) -> Exchange<'b> {
        let mut exchange = Exchange::on("create", self.resource, self.key.namespace(), "");
        exchange.body = Some(("application/json", body));
        exchange.url += &format!("?fieldManager={MANAGER}&fieldValidation=Strict");
        exchange
    }

    fn body_without_preconditions(&self) -> Value {
        let mut body = self.body.clone();
        if let Some(metadata) = body["metadata"].as_object_mut() {
            metadata.retain(|name, _| name != "uid" && name != "resourceVersion");
        }
        body
    }

    fn exists(&self) -> bool {
        self.body["metadata"]["uid"].is_string()
    }

    fn preconditions(&self) -> Value {
        let metadata = &self.body["metadata"];
        json!({"uid": metadata["uid"], "resourceVersion": metadata["resourceVersion"]})
    }

    /// The object with its managedFields, if it is still as the preconditions say. A Secret comes without its data.
    async fn get_live(&self) -> Result<Value, Failure> {
        let live = self.cluster.send_for_json(&self.exchange("get")).await?.unwrap_or_default();
        let is_same = |field: &str| live["metadata"][field] == self.body["metadata"][field];
        if is_same("uid") && is_same("resourceVersion") { Ok(live) } else { Err(has_changed(self.key)) }
    }

    /// Takes the answer to a write that changed only the object's managedFields.
    fn note_version(&mut self, answer: Option<Value>) -> Result<Value, Failure> {
        let live = answer.ok_or_else(|| has_changed(self.key))?;
        self.body["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        Ok(live)
    }

    /// An apply of no field has the API server list all that an object without managedFields has, in one entry.
    async fn get_live_with_entries(&mut self) -> Result<Value, Failure> {
        let live = self.get_live().await?;
        if !json::items(&live, "/metadata/managedFields").is_empty() {
            return Ok(live);
        }
        let mut bare = json!({"apiVersion": self.body["apiVersion"], "kind": self.body["kind"]});
        bare["metadata"] = self.preconditions();
        bare["metadata"]["name"] = self.key.name().into();
        let exchange = Exchange::apply(self.resource, self.key.namespace(), self.key.name(), &bare);
        let answer = self.cluster.send_for_json(&exchange).await?;
        self.note_version(answer)
    }

    async fn seize(&mut self, live: &Value, fields: &FieldSet) -> Result<(), Failure> {
        if fields.is_empty() {
            return Ok(());
        }
        let entries = drift::entries_after_seizing(live, MANAGER, json::text(&self.body, "/apiVersion"), fields);
        let mut patch = json!({"metadata": self.preconditions()});
        patch["metadata"]["managedFields"] = entries.into();
        let exchange = self.exchange("patch").merging(&patch);
        let answer = self.cluster.send_for_json(&exchange).await?;
        self.note_version(answer).map(drop)
    }

    /// Seizes the fewest parts of the object without which the API server would take the body.
    async fn seize_what_clashes(&mut self, refusal: &Failure) -> Result<Clashing, Failure> {
        let mut found = Clashing::Nothing;
        if !self.exists() || refusal.class != Class::Rejected || refusal.invalid_fields.is_empty() {
            return Ok(found);
        }
        let live = self.get_live().await?;
        let clash = Clash::new(&live, &self.body);
        for suspects in clash.suspects(&refusal.invalid_fields) {
            if let Some(mut remaining) = self.refusal_without(&clash, &suspects).await? {
                let was_named = remaining.invalid_fields.iter().all(|field| refusal.invalid_fields.contains(field));
                if matches!(remaining.class, Class::Immutable { .. }) && was_named {
                    // The dry run is only our guess at the apply, which is too little to delete an object for.
                    remaining.class = Class::Immutable { recreatable: false };
                    found = Clashing::BesideFixedField(remaining);
                }
                continue;
            }
            let clashing = self.narrow_down(&clash, suspects).await?;
            if clashing.is_empty() {
                break;
            }
            self.seize(&live, &Clash::fields_of(&clashing)).await?;
            return Ok(Clashing::Seized);
        }
        Ok(found)
    }

    /// Lets each suspect stay that the body turns out to be valid beside.
    async fn narrow_down(&self, clash: &Clash<'_>, suspects: Vec<Part>) -> Result<Vec<Part>, Failure> {
        let mut clashing = suspects.clone();
        for suspect in &suspects {
            let others: Vec<Part> = clashing.iter().filter(|part| *part != suspect).cloned().collect();
            if self.refusal_without(clash, &others).await?.is_none() {
                clashing = others;
            }
        }
        Ok(clashing)
    }

    /// Asks by a dry run. None if the body would be valid.
    async fn refusal_without(&self, clash: &Clash<'_>, parts: &[Part]) -> Result<Option<Failure>, Failure> {
        let patch = clash.patch_without(parts);
        let mut exchange = Exchange { body: Some(("application/json-patch+json", &patch)), ..self.exchange("patch") };
        exchange.url += "?dryRun=All";
        match self.cluster.send(&exchange).await {
            Ok(Some(_)) => Ok(None),
            Ok(None) => Err(has_changed(self.key)),
            Err(failure) if failure.retry_after.is_some() => Err(failure),
            Err(failure) if matches!(failure.class, Class::Rejected | Class::Immutable { .. }) => Ok(Some(failure)),
            Err(failure) => Err(failure),
        }
    }

    /// Adds what the API server's refusal leaves out: the cause, and whether recreating the object would help.
    async fn explain(&self, mut refusal: Failure, options: &ApplyOptions) -> Result<Failure, Failure> {
        match (&refusal.class, &options.source) {
            (Class::Immutable { recreatable: true }, _) => {
                let recreatable = options.may_recreate
                    && !self.is_only_about_additions(options.mode).await?
                    && self.would_be_created().await?;
                refusal.class = Class::Immutable { recreatable };
            }
            // A StatefulSet's refusal names the fields that may change, and not the one that did.
            (Class::Immutable { .. }, _) if refusal.invalid_fields == ["spec"] => {
                let mut paths = drift::changed_paths(&self.body, &self.get_live().await?);
                let may_change =
                    |path: &str| path.split('.').any(|field| refusal.message.contains(&format!("'{field}'")));
                paths.retain(|path| !may_change(path));
                if !paths.is_empty() {
                    refusal.message = format!("{} cannot be changed: {}", paths.join(", "), refusal.message);
                }
            }
            (Class::Rejected, Some(source)) if !refusal.invalid_fields.is_empty() => {
                let ty = json::text(&self.body, "/type");
                refusal.message += &format!(", to a copy of {}, which is of type {ty:?}", source.key);
            }
            _ => {}
        }
        Ok(refusal)
    }

    /// An object whose claimed fields are all right is not deleted to get rid of one that somebody has added.
    async fn is_only_about_additions(&self, mode: Mode) -> Result<bool, Failure> {
        if mode != Mode::Enforce {
            return Ok(false);
        }
        let live = self.get_live().await?;
        Ok(drift::has_additions(self.key.kind(), &live, &self.body)
            && drift::changed_paths(&self.body, &live).is_empty())
    }

    /// A dry-run create gets as far as "already exists" only if permissions, validation and admission all let it.
    async fn would_be_created(&self) -> Result<bool, Failure> {
        let body = self.body_without_preconditions();
        let mut exchange = self.creation(&body);
        exchange.url += "&dryRun=All";
        match self.cluster.send(&exchange).await {
            Ok(_) => Ok(true),
            Err(failure) => match failure.class {
                Class::Conflict => Ok(true),
                Class::Throttled(_) | Class::Unreachable | Class::Unavailable | Class::Rejected => Err(failure),
                _ => Ok(false),
            },
        }
    }
}
