//! The viewer's own namespaces, which a viewer gets also without the permission to list namespaces.

use std::collections::BTreeSet;

use super::effects;
use super::summary::tally;
use super::verdicts::{self, VerdictFilter};
use crate::object::{Key, Kind};
use crate::query::Fault;
use crate::query::access::{Keyed, Verb, ViewerAccess};
use crate::query::page::{Cut, Position, Window};

pub struct NamespaceReport {
    pub name: String,
    /// How many of its verdicts need attention.
    pub attention: usize,
}

/// `search` is a part of the name. `only_attention` keeps the namespaces with a verdict that needs attention.
pub async fn page(
    access: &ViewerAccess,
    search: &str,
    only_attention: bool,
    window: &Window,
) -> Result<Cut<NamespaceReport>, Fault> {
    let filter = VerdictFilter { attention: true, ..VerdictFilter::default() };
    let targets = effects::targets(access, None).await?;
    let briefs = verdicts::list_briefly(access, None, &targets, &filter).await?;
    let attention = tally(briefs.iter().map(|brief| brief.key.home()));

    let search = search.trim().to_lowercase();
    let mut all = of_viewer(access, None).await?;
    all.retain(|key| key.name().contains(&search) && (!only_attention || attention.contains_key(key.name())));
    let Cut { items, total, next } = window.cut(all, false, |key| Position::of(key, ""));
    access.budget().spend_items(items.len())?;
    let report = |key: &Key| NamespaceReport {
        name: key.name().to_owned(),
        attention: attention.get(key.name()).copied().unwrap_or(0),
    };
    Ok(Cut { items: items.iter().map(report).collect(), total, next })
}

/// The Namespaces that the viewer may get, or in which there is something that the viewer may list. In order.
pub(super) async fn of_viewer(access: &ViewerAccess, only: Option<&str>) -> Result<Vec<Key>, Fault> {
    let mut all: Vec<Key> = access.read(|facts| match only {
        Some(name) => facts.object(&Key::of_namespace(name)).iter().map(|found| found.key().clone()).collect(),
        None => facts.keys_in(Kind::namespace(), None).cloned().collect(),
    });
    if access.may_list_all(Kind::namespace()).await? {
        return Ok(all);
    }
    let mut samples = all.clone();
    for spec in access.kinds().iter().filter(|spec| !spec.kind.is_cluster_scoped()) {
        samples.extend(access.one_key_per_namespace(&spec.kind, only));
    }
    let samples = access.keep_visible(Verb::List(only), samples).await?;
    let homes: BTreeSet<&str> = samples.iter().map(|key| key.home()).collect();
    all.retain(|key| homes.contains(key.name()));
    Ok(all)
}
