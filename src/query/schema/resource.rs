//! `Resource`: any object, whatever its kind.

use std::sync::Arc;

use async_graphql::{InputObject, Json, Object, SimpleObject};
use serde_json::{Map, Value};

use super::listing::Lister;
use super::{Answer, Page, sparing};
use crate::query::gate::{EffectReport, Gate, Seen, VerdictReport};
use crate::query::selection::Arguments;
use crate::query::{Fault, command};
use crate::syntax::path::Path;
use crate::syntax::{json, yaml};

const MAX_PATHS: usize = 100;

#[derive(Clone)]
pub struct Resource {
    pub gate: Gate,
    pub object: Seen,
    pub parent: Option<Arc<Resource>>,
}

#[derive(InputObject)]
struct ResourceFieldInput {
    /// Its name in the answer. The default is the path.
    key: Option<String>,
    /// kubectl's JSONPath, from the root field or starting with its name.
    path: String,
}

/// Who made a change, as an audit event said.
#[derive(SimpleObject)]
struct Actor {
    username: String,
    impersonated_user: Option<String>,
    verb: String,
    time: String,
}

struct ResourceMetadata<'a>(&'a Resource);

fn some(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

impl Resource {
    fn below(&self) -> Lister<'_> {
        Lister { gate: &self.gate, parent: Some(self) }
    }

    fn tree(&self) -> Result<Value, Fault> {
        self.gate.budget().time_left().map(|_| self.object.value())
    }

    /// For a part of the object, which goes into the answer.
    fn weighed(&self, part: Value) -> Result<Value, Fault> {
        self.gate.budget().spend_bytes(part.to_string().len()).map(|()| part)
    }

    fn whole(&self) -> Result<Value, Fault> {
        self.gate.budget().spend_bytes(self.object.size()).and_then(|()| self.tree())
    }

    fn pick(&self, fields: Vec<ResourceFieldInput>, root_field: &str) -> Result<Value, Fault> {
        if fields.len() > MAX_PATHS {
            return Err(Fault::argument("fields", format!("there may be {MAX_PATHS}")));
        }
        let (root, tree) =
            (Path::parse(root_field).map_err(|cause| Fault::argument("rootField", cause))?, self.tree()?);
        let pick = |ResourceFieldInput { key, path: text }| {
            let path = Path::parse(&text).map_err(|cause| Fault::argument("path", cause))?;
            let below_root = root.then(&path);
            let is_whole = path.starts_with(&root) && below_root.find(&tree).is_empty();
            let name = key.unwrap_or(text);
            self.gate.budget().spend_bytes(name.len())?;
            Ok((name, self.weighed(if is_whole { path } else { below_root }.pick(&tree))?))
        };
        fields.into_iter().map(pick).collect::<Result<Map<_, _>, Fault>>().map(Value::Object)
    }
}

/// A Kubernetes object of any kind. Below it, `$parent.PATH` stands for its values in names, namespaces and selectors.
#[Object]
impl Resource {
    async fn api_version(&self) -> String {
        self.object.type_names().0
    }

    async fn kind(&self) -> String {
        self.object.type_names().1
    }

    /// What to pass as `schema` to get it again.
    async fn schema(&self) -> String {
        self.gate.spec_of(&self.object).schema()
    }

    async fn metadata(&self) -> ResourceMetadata<'_> {
        ResourceMetadata(self)
    }

    /// A map with one entry for each of `fields`. `rootField` may be any path, and `""` is the whole object.
    async fn spec(
        &self,
        fields: Vec<ResourceFieldInput>,
        #[graphql(default = "spec")] root_field: String,
    ) -> Answer<Json<Value>> {
        sparing(&self.gate, Some(self.pick(fields, &root_field).map(Json)))
    }

    /// The whole object, without managedFields.
    async fn raw(&self) -> Answer<Json<Value>> {
        sparing(&self.gate, Some(self.whole().map(Json)))
    }

    async fn yaml(&self) -> Answer<String> {
        sparing(&self.gate, Some(self.whole().map(|tree| yaml::write(&tree))))
    }

    /// The command that prints it.
    async fn kubectl(&self) -> String {
        command::on_object("get", &self.gate.spec_of(&self.object), &self.object.key, " -o yaml")
    }

    /// True for Secrets and CRDs, of which only the metadata is held.
    async fn metadata_only(&self) -> bool {
        self.object.key.kind().is_metadata_only()
    }

    /// By its condition Ready, Available or Succeeded, or else its replicas. Null if it has none of these.
    async fn ready(&self) -> Option<bool> {
        self.object.is_ready()
    }

    /// Who made this version. Null unless an audit event has said so.
    async fn last_change(&self) -> Option<Actor> {
        let crate::object::Actor { username, impersonated_user, verb, time, .. } =
            Arc::unwrap_or_clone(self.gate.actor(&self.object)?);
        Some(Actor { username, impersonated_user, verb, time })
    }

    /// The object above it in the query.
    async fn parent(&self) -> Option<&Resource> {
        self.parent.as_deref()
    }

    /// Null if it does not exist. `schema` is spelled like `pods/v1` or `deployments.apps/v1`.
    async fn sub_resource(&self, schema: String, name: String, namespace: Option<String>) -> Answer<Resource> {
        self.below().get(Arguments { schema, namespace, name: Some(name), ..Arguments::default() }).await
    }

    /// Up to 1,000 objects. `sortBy` is a path, and a `-` before it reverses the order.
    /// `partial` takes what is known of an incomplete kind, in place of an error.
    async fn sub_resources(
        &self,
        schema: String,
        namespace: Option<String>,
        name: Option<String>,
        label_selector: Option<String>,
        field_selector: Option<String>,
        sort_by: Option<String>,
        #[graphql(default)] partial: bool,
    ) -> Answer<Vec<Resource>> {
        self.below().list(Arguments { schema, namespace, name, label_selector, field_selector, partial }, sort_by).await
    }

    /// The same list, of any length, a page at a time.
    async fn sub_page(
        &self,
        schema: String,
        namespace: Option<String>,
        label_selector: Option<String>,
        field_selector: Option<String>,
        sort_by: Option<String>,
        #[graphql(default)] partial: bool,
        #[graphql(default = 100)] first: i32,
        after: Option<String>,
    ) -> Answer<Page<Resource>> {
        let arguments = Arguments { schema, namespace, name: None, label_selector, field_selector, partial };
        self.below().page(arguments, sort_by, first, after).await
    }

    async fn sub_count(
        &self,
        schema: String,
        namespace: Option<String>,
        label_selector: Option<String>,
        field_selector: Option<String>,
    ) -> Answer<usize> {
        self.below()
            .count(Arguments { schema, namespace, label_selector, field_selector, ..Arguments::default() })
            .await
    }

    /// Those of its ownerReferences that are mirrored.
    async fn owners(&self, #[graphql(default)] partial: bool) -> Answer<Vec<Resource>> {
        let found = self.gate.owners(&self.object, partial).await;
        sparing(&self.gate, Some(found.and_then(|found| self.below().resources(found))))
    }

    /// The mirrored objects whose ownerReferences name it.
    async fn dependents(&self, #[graphql(default)] partial: bool) -> Answer<Vec<Resource>> {
        let found = self.gate.dependents(&self.object, partial).await;
        sparing(&self.gate, Some(found.and_then(|found| self.below().resources(found))))
    }

    /// Why it exists, if it is one of chandler's targets.
    async fn why(&self) -> Answer<EffectReport> {
        sparing(&self.gate, self.gate.why_of(&self.object).await.transpose())
    }

    async fn verdicts(&self) -> Answer<Vec<VerdictReport>> {
        sparing(&self.gate, Some(self.gate.verdicts_on(&self.object).await))
    }
}

impl ResourceMetadata<'_> {
    fn member(&self, name: &str) -> Result<Value, Fault> {
        if !self.0.object.mentions(name) {
            return Ok(Value::Null);
        }
        self.0.weighed(json::take(&mut self.0.tree()?["metadata"], name))
    }

    fn text(&self, name: &str) -> Answer<String> {
        sparing(&self.0.gate, self.member(name).map(|value| value.as_str().map(str::to_owned)).transpose())
    }
}

#[Object]
impl ResourceMetadata<'_> {
    async fn name(&self) -> &str {
        self.0.object.key.name()
    }

    async fn namespace(&self) -> Option<&str> {
        some(self.0.object.key.namespace())
    }

    async fn uid(&self) -> Option<&str> {
        some(self.0.object.uid())
    }

    async fn resource_version(&self) -> Option<&str> {
        some(self.0.object.version_text())
    }

    async fn generation(&self) -> Answer<i64> {
        sparing(&self.0.gate, self.member("generation").map(|value| value.as_i64()).transpose())
    }

    async fn creation_timestamp(&self) -> Option<String> {
        let time = chrono::DateTime::from_timestamp(self.0.object.created, 0)?;
        Some(time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true))
    }

    async fn deletion_timestamp(&self) -> Answer<String> {
        self.text("deletionTimestamp")
    }

    async fn labels(&self) -> Answer<Json<Value>> {
        sparing(&self.0.gate, Some(self.0.weighed(self.0.object.labels.iter().collect()).map(Json)))
    }

    async fn annotations(&self) -> Answer<Json<Value>> {
        sparing(
            &self.0.gate,
            Some(self.member("annotations").map(|value| Json(if value.is_null() { Map::new().into() } else { value }))),
        )
    }
}
