//! One page of a relay's listing. The format is in `docs/events.md`.

use std::sync::Arc;

use bytes::Bytes;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Listings, sighting};
use crate::object::{Change, Kinds, ListingPage, Object, Observation, Version};
use crate::syntax::{Malformed, json};

/// All but the items, and the items unparsed. A tree of the whole page would take twenty times its size.
fn split(text: &[u8]) -> Result<(Value, Option<json::Members<'_>>), Malformed> {
    #[derive(serde::Deserialize)]
    struct PageItems<'a> {
        #[serde(borrow)]
        items: &'a RawValue,
    }
    let Ok(PageItems { items }) = serde_json::from_slice(text) else { return Ok((json::parse(text)?, None)) };
    let (before, rest) = text.split_at(items.get().as_ptr().addr() - text.as_ptr().addr());
    let others = json::parse(&[before, b"0", &rest[items.get().len()..]].concat())?;
    Ok((others, serde_json::from_str(items.get()).ok()))
}

pub fn read(text: Bytes, kinds: &Kinds, listings: Listings) -> Result<Vec<Observation>, Malformed> {
    let text = json::rename_raw_marker(text);
    let (data, items) = split(&text).map_err(|error| error.within("data"))?;
    let missing = |what: &str| Malformed(format!("a listing needs {what}"));
    let named = sighting::spec_of(&data, kinds).map_err(|_| missing("apiVersion and kind"))?;
    let group = json::text(&data, "/apiVersion").rsplit_once('/').map_or("", |(group, _)| group);
    let Some(spec) = named.or_else(|| kinds.by_resource(group, json::text(&data, "/kind"))) else {
        return Ok(Vec::new());
    };
    let id = json::text(&data, "/id").to_owned();
    if id.is_empty() || id.len() > 256 {
        return Err(missing("an id of up to 256 bytes"));
    }
    let version = Version::parse(json::text(&data, "/resourceVersion")).ok_or_else(|| missing("a resourceVersion"))?;
    let (page, pages) = match (data["page"].as_u64(), data["pages"].as_u64()) {
        (Some(page), Some(pages)) if (1..=pages).contains(&page) => (page, pages),
        _ => return Err(missing("page and pages, with 1 <= page <= pages")),
    };
    // A page that lacks its items must not pass for an empty one.
    let json::Members(items) = items.ok_or_else(|| missing("items"))?;
    if !spec.kind.takes(json::text(&data, "/apiVersion")) {
        return Ok(vec![Change::KindHint(spec.kind.clone()).into()]);
    }
    let hints = json::items(&data, "/hints").iter().map(|names| sighting::key_of(&spec.kind, names));
    let hints = hints.collect::<Result<_, _>>()?;
    let objects = || items.iter().map(|item| Object::of_text(&spec.kind, item.get().as_bytes()).map(Arc::new));

    // A listing narrower than our own scope says nothing about what it leaves out.
    let selector = json::text(&data, "/selector");
    if !selector.is_empty() && kinds.selector(spec).as_deref() != Some(selector) {
        return objects().map(|object| Ok(Change::Seen(object?).into())).collect();
    }
    // As a prompt, a listing's items matter only if it has one page, which can be seen to agree with the mirror.
    let is_only_a_prompt = listings == Listings::Prompts && pages > 1;
    let items = if is_only_a_prompt { Vec::new() } else { objects().collect::<Result<_, _>>()? };
    let page = ListingPage { kind: spec.kind.clone(), id, version, page, pages, items, hints };
    Ok(vec![Change::Page(page).into()])
}

#[cfg(test)]
mod tests {
    use super::Listings::{Facts, Prompts};
    use super::*;
    use crate::object::{Kind, KindSpec};

    fn items_read(pages: u8, items: &str, listings: Listings) -> Result<usize, String> {
        let mut kinds = Kinds::new("default");
        kinds.add(KindSpec::read(Kind::namespace())).unwrap();
        let about = r#""id": "1", "apiVersion": "v1", "kind": "Namespace", "resourceVersion": "9", "page": 1"#;
        let text = format!(r#"{{{about}, {items} "pages": {pages}}}"#);
        match &read(text.into(), &kinds, listings).map_err(|error| error.0)?[0].change {
            Change::Page(page) => Ok(page.items.len()),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn items_are_read_unless_the_listing_can_only_be_a_prompt() {
        let items = r#""items": [{"metadata": {"name": "a"}}, {"metadata": {"name": "b"}}],"#;
        let read = [(1, Facts), (2, Facts), (1, Prompts), (2, Prompts)]
            .map(|(pages, listings)| items_read(pages, items, listings));
        assert_eq!(read, [Ok(2), Ok(2), Ok(2), Ok(0)]);
    }

    #[test]
    fn a_page_whose_items_cannot_be_read_does_not_pass_for_an_empty_one() {
        let deep =
            format!(r#""items": [{{"metadata": {{"name": "a"}}, "a": {}{}}}],"#, "[".repeat(200), "]".repeat(200));
        for (items, cause) in [
            ("", "needs items"),
            (r#""items": null,"#, "needs items"),
            (r#""items": {},"#, "needs items"),
            (r#""items": [], "items": [],"#, "needs items"),
            (r#""items": [1],"#, "has no metadata"),
            (r#""items": [,"#, "not valid JSON"),
            (&deep, "nested deeper"),
        ] {
            assert!(items_read(1, items, Facts).unwrap_err().contains(cause), "{items}");
        }
    }
}
