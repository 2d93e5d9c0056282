//! The kinds in which an earlier config may have left targets. No topic has the writer's own record of them.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::intake::event::LISTING;
use crate::intake::kafka::BorrowedRecord;
use crate::object::{Kind, Kinds, marks, part};
use crate::protocol::WrittenKinds;

/// The kinds that a config writes or patches.
pub fn kinds_of(kinds: &Kinds) -> WrittenKinds {
    let targets = kinds.iter().filter(|spec| spec.written);
    let hosts = kinds.iter().filter(|spec| spec.kind.detail().parts);
    WrittenKinds {
        targets: targets.map(|spec| spec.kind.clone()).collect(),
        hosts: hosts.map(|spec| spec.kind.clone()).collect(),
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Page {
    api_version: String,
    kind: String,
    selector: String,
    items: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    labels: HashMap<String, String>,
    annotations: HashMap<String, IgnoredAny>,
}

/// Adds the kind of a relay's listing, if that shows our marks where the config with these kinds would not look.
pub fn note_former_kinds(record: &BorrowedRecord<'_>, in_use: &Kinds, former: &mut WrittenKinds) {
    let payload = record.payload.unwrap_or_default();
    let is_listing = record.headers.contains(&("ce_type", Some(LISTING.as_bytes())));
    if !is_listing || memchr::memmem::find(payload, b"chandler.dev/").is_none() {
        return;
    }
    let Ok(page) = serde_json::from_slice::<Page>(payload) else { return };
    let Ok(listed) = Kind::checked(&page.api_version, &page.kind) else { return };
    let spec = in_use.by_name(&page.api_version, &page.kind);
    let kind = spec.map_or(listed, |spec| spec.kind.clone());
    let all_metadata = || page.items.iter().map(|item| &item.metadata);
    let has_targets = page.selector == format!("{}={}", marks::INSTANCE, in_use.instance)
        || all_metadata().any(|metadata| metadata.labels.get(marks::INSTANCE) == Some(&in_use.instance));
    if has_targets && !in_use.may_own(&kind) {
        former.targets.insert(kind.clone());
    }
    let has_parts = all_metadata().any(|metadata| metadata.annotations.keys().any(|name| part::is_mark_name(name)));
    if has_parts && !kind.detail().parts {
        former.hosts.insert(kind);
    }
}
