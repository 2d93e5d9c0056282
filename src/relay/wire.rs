//! The events that the relay makes of watches and listings. `docs/events.md` describes them.

use bytes::Bytes;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::cluster::Page;
use crate::intake::MAX_FORWARDED_BYTES;
use crate::intake::event::{LISTING, REFERENCE_PREFIX, RESOURCE_PREFIX};
use crate::intake::forward::trim;
use crate::object::{Key, Kind, Version};
use crate::publish::{Origin, Outgoing};
use crate::syntax::json;

fn namespace_and_name(object: &Value) -> Value {
    json!({"namespace": json::text(object, "/metadata/namespace"), "name": json::text(object, "/metadata/name")})
}

/// One watch event, in ApiServerSource's form.
#[derive(Clone)]
pub struct WatchEvent {
    key: Key,
    action: &'static str,
    version: String,
    /// The object as JSON, or None for a hint.
    data: Option<Bytes>,
}

impl WatchEvent {
    pub fn new(kind: &Kind, ty: &str, mut object: Value) -> Option<Self> {
        let action = match ty {
            "ADDED" => "add",
            "MODIFIED" => "update",
            "DELETED" => "delete",
            _ => return None,
        };
        trim(kind, &mut object);
        let served = Kind::new(json::text(&object, "/apiVersion"), json::text(&object, "/kind"));
        let namespace = json::text(&object, "/metadata/namespace");
        let key = Key::checked(&served, namespace, json::text(&object, "/metadata/name")).ok()?;
        let version = json::text(&object, "/metadata/resourceVersion").to_owned();
        let watched = Self { key, action, version, data: Some(object.to_string().into()) };
        Some(if watched.size() > MAX_FORWARDED_BYTES { watched.into_hint() } else { watched })
    }

    /// Drops the object's content. A deletion needs none, so it keeps its bare metadata and stays a fact.
    pub fn into_hint(self) -> Self {
        if self.action != "delete" {
            return Self { data: None, ..self };
        }
        let mut bare = self.key.reference();
        bare["metadata"] =
            json!({"namespace": self.key.namespace(), "name": self.key.name(), "resourceVersion": self.version});
        Self { data: Some(bare.to_string().into()), ..self }
    }

    /// Estimates the bytes that the event takes in the backlog.
    pub fn size(&self) -> usize {
        200 + self.data.as_ref().map_or(0, Bytes::len)
    }

    pub fn event(&self, origin: &Origin) -> Outgoing {
        let key = &self.key;
        let kind = key.kind();
        let path = key.path();
        let prefix = if self.data.is_some() { RESOURCE_PREFIX } else { REFERENCE_PREFIX };
        let subject =
            format!("/apis/{}/namespaces/{}/{}/{}", kind.api_version(), key.namespace(), kind.plural(), key.name());
        let extensions = [
            ("apiversion", kind.api_version()),
            ("kind", kind.name()),
            ("namespace", key.namespace()),
            ("name", key.name()),
            ("partitionkey", &path),
        ];
        // Two relays give one change the same id.
        let id = crate::object::name::digest([path.as_str(), &self.version, prefix, self.action]);
        let data = self.data.clone().unwrap_or_else(|| key.reference().to_string().into());
        origin.event(&format!("{prefix}{}", self.action), &id, &subject, extensions, data)
    }
}

#[derive(Default)]
struct ListingPage {
    items: Vec<Box<RawValue>>,
    /// The names of the objects that are too large to forward.
    hints: Vec<Value>,
    bytes: usize,
}

/// A listing, cut into pages that a Broker accepts. It is held whole, because each page says how many there are.
pub struct PagedListing {
    kind: Kind,
    selector: Option<String>,
    pages: Vec<ListingPage>,
}

impl PagedListing {
    pub fn new(kind: &Kind, selector: Option<String>) -> Self {
        Self { kind: kind.clone(), selector, pages: vec![ListingPage::default()] }
    }

    pub fn add(&mut self, page: &Page<'_>) {
        if page.first {
            self.kind = page.kind().clone();
            self.pages = vec![ListingPage::default()];
        }
        for mut object in page.values() {
            trim(&self.kind, &mut object);
            let item =
                serde_json::value::to_raw_value(&object).ok().filter(|raw| raw.get().len() <= MAX_FORWARDED_BYTES);
            let bytes = item.as_ref().map_or(400, |raw| raw.get().len());
            let mut last = self.pages.pop_if(|last| last.bytes + bytes <= MAX_FORWARDED_BYTES).unwrap_or_default();
            last.bytes += bytes;
            match item {
                Some(item) => last.items.push(item),
                None => last.hints.push(namespace_and_name(&object)),
            }
            self.pages.push(last);
        }
    }

    pub fn into_events(self, origin: &Origin, version: &Version) -> impl Iterator<Item = Outgoing> {
        #[derive(serde::Serialize)]
        struct PageData {
            #[serde(flatten)]
            about: Value,
            items: Vec<Box<RawValue>>,
        }
        let Self { kind, selector, pages } = self;
        let id = uuid::Uuid::new_v4().to_string();
        let page_count = pages.len();
        pages.into_iter().zip(1..).map(move |(ListingPage { items, hints, .. }, page)| {
            let about = json!({
                "id": id,
                "apiVersion": kind.api_version(),
                "kind": kind.name(),
                "selector": selector.as_deref().unwrap_or_default(),
                "resourceVersion": version.as_str(),
                "page": page,
                "pages": page_count,
                "hints": hints,
            });
            let subject = kind.to_string();
            let data = serde_json::to_vec(&PageData { about, items }).unwrap_or_default();
            // A compacted topic keeps one record of each key.
            let key = if page == 1 { subject.clone() } else { format!("{subject}#{page}") };
            let extensions = [("apiversion", kind.api_version()), ("kind", kind.name()), ("partitionkey", &key)];
            origin.event(LISTING, &format!("{id}-{page}"), &subject, extensions, data.into())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_two_pages_of_a_listing_share_the_key_by_which_a_topic_is_compacted() {
        let mut listing = PagedListing::new(Kind::namespace(), None);
        listing.pages.resize_with(3, ListingPage::default);
        let origin = Origin::new(&Default::default(), "relay").unwrap();
        let keys: Vec<Bytes> =
            listing.into_events(&origin, &Version::lowest()).filter_map(|page| page.record().key).collect();
        assert_eq!(keys, ["Namespace", "Namespace#2", "Namespace#3"]);
    }
}
