//! The timeline, a page at a time. `access` has left out what the viewer may not see.

use std::cmp::Reverse;

use async_graphql::{Enum, SimpleObject};
use chrono::{DateTime, SecondsFormat};

use super::actor::ActorReport;
use super::reference::Reference;
use super::{effects, status};
use crate::object::Key;
use crate::protocol::ResultType;
use crate::query::Fault;
use crate::query::access::{
    Facts, ListedEntry, TimelineFilter, ViewerAccess, Visible, VisibleCause, VisibleEntry, VisibleReload,
};
use crate::query::page::{Cut, Position, Rank, Window};
use crate::query::selection::{Arguments, checked_namespace};
use crate::shard::Micros;

#[derive(SimpleObject)]
pub struct TimelinePage {
    /// The newest first.
    items: Vec<TimelineEntry>,
    /// On all pages together.
    total: usize,
    /// The cursor to pass as `after`, for older entries. Null on the last page.
    next: Option<String>,
    /// False while the mirror is incomplete.
    complete: bool,
    /// Nothing after this time is missing. Null on a worker that is not the writer, which records only reloads.
    complete_since: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
enum TimelineEntryType {
    /// Without write access: a claim began or changed.
    EffectPlanned,
    /// Without write access: a claim ended.
    EffectWithdrawn,
    EffectApplied,
    EffectReleased,
    EffectFailed,
    VerdictRaised,
    VerdictCleared,
    ConfigLoaded,
    ConfigRefused,
}

/// One thing that happened. What the viewer may not see is null.
#[derive(SimpleObject)]
struct TimelineEntry {
    /// When the worker recorded it. No two of its entries have the same.
    time: String,
    r#type: TimelineEntryType,
    /// The rule, or another planner such as `brokers`.
    rule: Option<String>,
    /// What was done or tried: create, update, repair, adopt, delete, keep, disown, patch, unpatch or rotate.
    action: Option<&'static str>,
    subject: Option<Reference>,
    target: Option<Reference>,
    /// Set if only a part of the target is ours: `patch RULE`, `record RULE` or `condition TYPE`.
    part: Option<String>,
    reason: Option<&'static str>,
    /// The verdict's sentence, or why a config was refused.
    message: Option<String>,
    /// The rules and other planners that a config added, changed or removed.
    changed_rules: Option<Vec<String>>,
    cause: TimelineCause,
    /// Who made the change in `cause`. Null until an audit event has said so.
    actor: Option<ActorReport>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
enum TimelineCauseType {
    /// An event told of a change of one object.
    Change,
    /// The config changed.
    Config,
    /// Several changes came together, so that none can be named.
    Several,
    /// A listing, a timer, or the start of a writer.
    Other,
}

#[derive(SimpleObject)]
struct TimelineCause {
    r#type: TimelineCauseType,
    /// What changed.
    object: Option<Reference>,
    resource_version: Option<String>,
    deleted: Option<bool>,
    /// The id of the CloudEvent, which results have as `causeid`.
    event_id: Option<String>,
}

impl TimelineCause {
    fn of_type(ty: TimelineCauseType) -> Self {
        Self { r#type: ty, object: None, resource_version: None, deleted: None, event_id: None }
    }
}

/// The arguments as the caller wrote them.
pub struct TimelineArguments {
    pub namespace: Option<String>,
    pub schema: Option<String>,
    pub name: Option<String>,
    pub rule: Option<String>,
}

enum Item {
    Entry(ListedEntry),
    Reload(VisibleReload),
}

impl Item {
    fn time(&self) -> Micros {
        match self {
            Self::Entry(entry) => entry.time(),
            Self::Reload(reload) => reload.time,
        }
    }

    /// A count in a cursor would tell how many entries others have. A float holds any such time exactly.
    fn position(&self) -> Position {
        Position::ranked(Rank::Number(self.time() as f64), &Key::start_of(""))
    }
}

pub async fn page(access: &ViewerAccess, arguments: TimelineArguments, window: &Window) -> Result<TimelinePage, Fault> {
    let object = named_object(access, &arguments).await?;
    let namespace = checked_namespace(arguments.namespace.as_deref())?;
    let filter = TimelineFilter {
        namespace: if object.is_some() { None } else { namespace },
        object: object.as_deref(),
        planner: arguments.rule.as_deref(),
    };
    let mut all: Vec<Item> = access.list_entries(&filter).await?.into_iter().map(Item::Entry).collect();
    all.extend(access.reloads(&filter).await?.into_iter().map(Item::Reload));
    // This is read after the entries, so that it covers whatever was dropped meanwhile.
    let complete_since = access.timeline_complete_since(&filter).await?.map(spelled);
    all.sort_by_key(|item| Reverse(item.time()));
    let Cut { items, total, next } = window.cut(all, true, Item::position);
    access.budget().spend_items(items.len())?;

    let mut listed = Vec::new();
    let mut reports = Vec::new();
    for item in items {
        match item {
            Item::Entry(entry) => listed.push(entry),
            Item::Reload(reload) => reports.push((reload.time, of_reload(reload))),
        }
    }
    let entries = access.open_entries(listed).await?;
    reports.extend(access.read_each(&entries, |facts, entry| Some((entry.time, of_entry(facts, entry)?)))?);
    reports.sort_by_key(|(time, _)| Reverse(*time));
    let items: Vec<TimelineEntry> = reports.into_iter().map(|(_, report)| report).collect();
    let texts = items.iter().flat_map(|item| item.message.iter().chain(item.changed_rules.iter().flatten()));
    access.budget().spend_bytes(texts.map(String::len).sum())?;
    Ok(TimelinePage { items, total, next, complete: status::is_complete(access), complete_since })
}

async fn named_object(access: &ViewerAccess, arguments: &TimelineArguments) -> Result<Option<Visible<Key>>, Fault> {
    let (schema, name) = match (&arguments.schema, &arguments.name) {
        (None, None) => return Ok(None),
        (Some(schema), Some(name)) => (schema.clone(), Some(name.clone())),
        (Some(_), None) => return Err(Fault::argument("name", "say which object of that schema")),
        (None, Some(_)) => {
            return Err(Fault::argument("schema", "say of which kind the object is, as in configmaps/v1"));
        }
    };
    let selection = Arguments { schema, name, namespace: arguments.namespace.clone(), ..Arguments::default() };
    effects::key_of_named(access, &selection.parse(None)?).await.map(Some)
}

fn spelled(time: Micros) -> String {
    DateTime::from_timestamp_micros(time).unwrap_or_default().to_rfc3339_opts(SecondsFormat::Micros, true)
}

fn of_reload(reload: VisibleReload) -> TimelineEntry {
    TimelineEntry {
        time: spelled(reload.time),
        r#type: if reload.is_refused { TimelineEntryType::ConfigRefused } else { TimelineEntryType::ConfigLoaded },
        rule: None,
        action: None,
        subject: None,
        target: None,
        part: None,
        reason: None,
        message: reload.refusal,
        changed_rules: reload.planners,
        cause: TimelineCause::of_type(TimelineCauseType::Config),
        actor: None,
    }
}

/// None for a type of result that the timeline does not keep.
fn of_entry(facts: Facts<'_>, entry: &VisibleEntry) -> Option<TimelineEntry> {
    let ty = match entry.ty {
        ResultType::Planned => TimelineEntryType::EffectPlanned,
        ResultType::Withdrawn => TimelineEntryType::EffectWithdrawn,
        ResultType::Applied => TimelineEntryType::EffectApplied,
        ResultType::Released => TimelineEntryType::EffectReleased,
        ResultType::Failed => TimelineEntryType::EffectFailed,
        ResultType::Raised => TimelineEntryType::VerdictRaised,
        ResultType::Cleared => TimelineEntryType::VerdictCleared,
        _ => return None,
    };
    let reference = |key: &Visible<Key>| Reference::of(facts, key.visible_key());
    let mut actor = None;
    let cause = match &entry.cause {
        VisibleCause::Change(change) => {
            actor = change.actor.clone().map(ActorReport::from);
            TimelineCause {
                r#type: TimelineCauseType::Change,
                object: Some(reference(&change.object)),
                resource_version: change.version.clone(),
                deleted: Some(change.is_deletion),
                event_id: change.event_id.clone(),
            }
        }
        VisibleCause::HiddenChange => TimelineCause::of_type(TimelineCauseType::Change),
        VisibleCause::Reload => TimelineCause::of_type(TimelineCauseType::Config),
        VisibleCause::Several => TimelineCause::of_type(TimelineCauseType::Several),
        VisibleCause::Other => TimelineCause::of_type(TimelineCauseType::Other),
    };
    Some(TimelineEntry {
        time: spelled(entry.time),
        r#type: ty,
        rule: if entry.planner.is_empty() { None } else { Some(entry.planner.clone()) },
        action: entry.effect,
        subject: entry.subject.as_ref().map(reference),
        target: entry.target.as_ref().map(reference),
        part: entry.target.as_ref().and_then(|target| target.part()).map(|part| part.words().join(" ")),
        reason: entry.verdict.as_ref().map(|verdict| verdict.reason.into()),
        message: entry.verdict.as_ref().map(|verdict| verdict.message.clone()),
        changed_rules: None,
        cause,
        actor,
    })
}
