//! `Resource`: any object, whatever its kind.

use std::sync::Arc;

use async_graphql::{InputObject, Json, Object};
use serde_json::{Map, Value};

use super::listing::Lister;
use super::{Answer, Page, limit_faults};
use crate::query::access::{ViewerAccess, VisibleObject};
use crate::query::selection::Arguments;
use crate::query::views::actor::ActorReport;
use crate::query::views::consequences::{self, DeletionReport};
use crate::query::views::effects::{self, EffectReport};
use crate::query::views::verdicts::{self, VerdictReport};
use crate::query::views::{objects, owners};
use crate::query::{Fault, command};
use crate::syntax::path::Path;
use crate::syntax::{json, yaml};

const MAX_PATHS: usize = 100;

#[derive(Clone)]
pub struct Resource {
    pub access: ViewerAccess,
    pub object: VisibleObject,
    pub parent: Option<Arc<Resource>>,
}

#[derive(InputObject)]
struct ResourceFieldInput {
    /// Its name in the answer. The default is the path.
    key: Option<String>,
    /// kubectl's JSONPath, from the root field or starting with its name.
    path: String,
}

struct ResourceMetadata<'a>(&'a Resource);

fn non_empty(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

impl Resource {
    fn below(&self) -> Lister<'_> {
        Lister { access: &self.access, parent: Some(self) }
    }

    /// Parses the object, if the answer has time left.
    fn tree(&self) -> Result<Value, Fault> {
        self.access.budget().time_left()?;
        Ok(self.object.value())
    }

    /// Charges the budget for a part of the object that goes into the answer.
    fn charged(&self, part: Value) -> Result<Value, Fault> {
        self.access.budget().spend_bytes(part.to_string().len())?;
        Ok(part)
    }

    /// Charges the budget for the whole object, and parses it.
    fn whole(&self) -> Result<Value, Fault> {
        self.access.budget().spend_bytes(self.object.size())?;
        self.tree()
    }

    fn pick(&self, fields: Vec<ResourceFieldInput>, root_field: &str) -> Result<Value, Fault> {
        if fields.len() > MAX_PATHS {
            return Err(Fault::argument("fields", format!("there may be {MAX_PATHS}")));
        }
        let root = Path::parse(root_field).map_err(|cause| Fault::argument("rootField", cause))?;
        let tree = self.tree()?;
        let mut picked = Map::new();
        for ResourceFieldInput { key, path: text } in fields {
            let path = Path::parse(&text).map_err(|cause| Fault::argument("path", cause))?;
            let below_root = root.then(&path);
            let includes_root = path.starts_with(&root) && below_root.find(&tree).is_empty();
            let full_path = if includes_root { path } else { below_root };
            let name = key.unwrap_or(text);
            self.access.budget().spend_bytes(name.len())?;
            picked.insert(name, self.charged(full_path.pick(&tree))?);
        }
        Ok(Value::Object(picked))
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
        objects::spec_of(&self.access, &self.object).schema()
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
        limit_faults(&self.access, Some(self.pick(fields, &root_field).map(Json)))
    }

    /// The whole object, without managedFields.
    async fn raw(&self) -> Answer<Json<Value>> {
        limit_faults(&self.access, Some(self.whole().map(Json)))
    }

    async fn yaml(&self) -> Answer<String> {
        limit_faults(&self.access, Some(self.whole().map(|tree| yaml::write(&tree))))
    }

    /// The command that prints it.
    async fn kubectl(&self) -> String {
        command::on_object("get", &objects::spec_of(&self.access, &self.object), &self.object.key, " -o yaml")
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
    async fn last_change(&self) -> Option<ActorReport> {
        objects::actor(&self.access, &self.object).map(ActorReport::from)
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
        let arguments = Arguments { schema, namespace, name, label_selector, field_selector, ready: None, partial };
        self.below().list(arguments, sort_by).await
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
        let arguments =
            Arguments { schema, namespace, name: None, label_selector, field_selector, ready: None, partial };
        self.below().page(arguments, sort_by, first, after).await
    }

    async fn sub_count(
        &self,
        schema: String,
        namespace: Option<String>,
        label_selector: Option<String>,
        field_selector: Option<String>,
    ) -> Answer<usize> {
        let arguments = Arguments { schema, namespace, label_selector, field_selector, ..Arguments::default() };
        self.below().count(arguments).await
    }

    /// Those of its ownerReferences that are mirrored.
    async fn owners(&self, #[graphql(default)] partial: bool) -> Answer<Vec<Resource>> {
        let found = owners::of(&self.access, &self.object, partial).await;
        limit_faults(&self.access, Some(found.and_then(|found| self.below().resources(found))))
    }

    /// The mirrored objects whose ownerReferences name it.
    async fn dependents(&self, #[graphql(default)] partial: bool) -> Answer<Vec<Resource>> {
        let found = owners::dependents(&self.access, &self.object, partial).await;
        limit_faults(&self.access, Some(found.and_then(|found| self.below().resources(found))))
    }

    /// Why it exists, if it is one of chandler's targets.
    async fn why(&self) -> Answer<EffectReport> {
        let found = effects::on_key(&self.access, self.object.visible_key()).await;
        limit_faults(&self.access, found.transpose())
    }

    /// The fields that rules have in it, if it is somebody else's.
    async fn patches(&self) -> Answer<Vec<EffectReport>> {
        limit_faults(&self.access, Some(effects::on_patches(&self.access, &self.object.key).await))
    }

    /// What chandler would do if it were deleted.
    async fn deletion(&self) -> Answer<DeletionReport> {
        let command = command::on_object("delete", &objects::spec_of(&self.access, &self.object), &self.object.key, "");
        limit_faults(&self.access, Some(consequences::of_deletion(&self.access, &self.object, command).await))
    }

    async fn verdicts(&self) -> Answer<Vec<VerdictReport>> {
        let found = verdicts::on_key(&self.access, self.object.visible_key()).await;
        limit_faults(&self.access, Some(found))
    }
}

impl ResourceMetadata<'_> {
    fn member(&self, name: &str) -> Result<Value, Fault> {
        if !self.0.object.mentions(name) {
            return Ok(Value::Null);
        }
        self.0.charged(json::take(&mut self.0.tree()?["metadata"], name))
    }

    fn text(&self, name: &str) -> Answer<String> {
        let text = self.member(name).map(|value| value.as_str().map(str::to_owned));
        limit_faults(&self.0.access, text.transpose())
    }
}

#[Object]
impl ResourceMetadata<'_> {
    async fn name(&self) -> &str {
        self.0.object.key.name()
    }

    async fn namespace(&self) -> Option<&str> {
        non_empty(self.0.object.key.namespace())
    }

    async fn uid(&self) -> Option<&str> {
        non_empty(self.0.object.uid())
    }

    async fn resource_version(&self) -> Option<&str> {
        non_empty(self.0.object.version_text())
    }

    async fn generation(&self) -> Answer<i64> {
        let generation = self.member("generation").map(|value| value.as_i64());
        limit_faults(&self.0.access, generation.transpose())
    }

    async fn creation_timestamp(&self) -> Option<String> {
        let time = chrono::DateTime::from_timestamp(self.0.object.created, 0)?;
        Some(time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true))
    }

    async fn deletion_timestamp(&self) -> Answer<String> {
        self.text("deletionTimestamp")
    }

    async fn labels(&self) -> Answer<Json<Value>> {
        let labels = self.0.charged(self.0.object.labels.iter().collect());
        limit_faults(&self.0.access, Some(labels.map(Json)))
    }

    async fn annotations(&self) -> Answer<Json<Value>> {
        let or_empty = |value: Value| if value.is_null() { Map::new().into() } else { value };
        let annotations = self.member("annotations").map(or_empty);
        limit_faults(&self.0.access, Some(annotations.map(Json)))
    }
}
