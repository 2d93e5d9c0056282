//! One thing that happened. It holds names, codes and a sentence, and nothing of an object's content.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use compact_str::CompactString;

use crate::mirror::Mirror;
use crate::object::{CausedBy, Key};
use crate::protocol::{Announcement, News, Reason, ResultType};

const MAX_MESSAGE_BYTES: usize = 1024;
/// Who has won is not recorded, so it could not be checked whether a viewer may see the name in the usual sentence.
const OVERRULED: &str = "Another subject wants a different target of that name, and came first.";

/// Microseconds since 1970. No two entries have the same.
pub type Micros = i64;

/// An object's name, and which of the namespaces that have had the same name it was in.
#[derive(Debug, Clone)]
pub struct RecordedKey {
    pub key: Key,
    namespace_digest: Option<u64>,
}

impl RecordedKey {
    fn new(key: &Key, mirror: &Mirror) -> Self {
        Self { key: key.clone(), namespace_digest: namespace_digest(key, mirror) }
    }

    /// Whether a new namespace has taken the name since. That may be another team's.
    pub fn is_in_former_namespace(&self, mirror: &Mirror) -> bool {
        namespace_digest(&self.key, mirror).is_some_and(|present| Some(present) != self.namespace_digest)
    }

    fn size(&self) -> usize {
        self.key.namespace().len() + self.key.name().len()
    }
}

fn namespace_digest(key: &Key, mirror: &Mirror) -> Option<u64> {
    let mut hasher = DefaultHasher::new();
    mirror.get(&Key::of_namespace(key.home()))?.uid().hash(&mut hasher);
    Some(hasher.finish())
}

/// An effect, or a change of a verdict that needs attention.
#[derive(Debug)]
pub struct Entry {
    pub time: Micros,
    pub ty: ResultType,
    pub planner: CompactString,
    pub effect: Option<&'static str>,
    pub subject: RecordedKey,
    pub target: Option<RecordedKey>,
    pub reason: Reason,
    pub message: Box<str>,
    pub caused_by: Option<Arc<CausedBy>>,
    /// The object of the change that it was caused by, and the id of the event that told of that.
    pub changed: Option<RecordedKey>,
    pub event_id: Option<Arc<str>>,
}

impl Entry {
    pub(super) fn new(time: Micros, result: &Announcement, news: &News, mirror: &Mirror) -> Option<Self> {
        let extensions = result.extensions.as_ref()?;
        let changed = match result.cause.caused_by.as_deref() {
            Some(CausedBy::Change(change)) => Some(RecordedKey::new(&change.key, mirror)),
            _ => None,
        };
        Some(Self {
            time,
            ty: result.ty,
            planner: extensions.planner.clone(),
            effect: extensions.effect,
            subject: RecordedKey::new(&news.subject, mirror),
            target: news.target.as_ref().map(|target| RecordedKey::new(target, mirror)),
            reason: extensions.reason,
            message: shortened(if extensions.reason == Reason::Overruled { OVERRULED } else { &news.message }),
            caused_by: result.cause.caused_by.clone(),
            changed,
            event_id: result.cause.id.clone(),
        })
    }

    /// The target, or else the subject.
    pub fn about(&self) -> &RecordedKey {
        self.target.as_ref().unwrap_or(&self.subject)
    }

    /// Whether the reason and the message are the target's own. Most effects are explained by their subject's.
    pub fn has_verdict_of_target(&self) -> bool {
        match self.ty {
            ResultType::Failed | ResultType::Raised | ResultType::Cleared => self.target.is_some(),
            _ => self.effect == Some("disown") || matches!(self.reason, Reason::Regenerated | Reason::TargetGone),
        }
    }

    /// The namespace whose share it counts for. It is empty for the cluster's.
    pub(super) fn home(&self) -> &str {
        match self.about().key.home() {
            "" => self.subject.key.home(),
            home => home,
        }
    }

    pub(super) fn size(&self) -> usize {
        let keys: usize = self.target.iter().chain(&self.changed).chain([&self.subject]).map(RecordedKey::size).sum();
        let change = match self.caused_by.as_deref() {
            Some(CausedBy::Change(change)) => {
                change.version.as_ref().map_or(0, |version| version.as_str().len())
                    + change.deleted.as_ref().map_or(0, |uid| uid.len())
            }
            _ => 0,
        };
        size_of::<Self>() + keys + change + self.message.len() + self.event_id.as_ref().map_or(0, |id| id.len())
    }
}

/// A new version of the config file.
#[derive(Debug)]
pub struct Reload {
    pub time: Micros,
    /// The planners that came, went or changed, or else why it was refused.
    pub outcome: Result<Vec<String>, Box<str>>,
}

/// The error of a rule may quote it, and a rule may spell out a Secret. So only its place and the rule's name are kept.
pub(super) fn without_rule_text(refusal: &str) -> Box<str> {
    let Some((place, rest)) = refusal.split_once(": rule ") else { return shortened(refusal) };
    let name = rest.split(':').next().unwrap_or_default();
    shortened(&format!("{place}: rule {name} cannot be used; the worker's log says why"))
}

fn shortened(message: &str) -> Box<str> {
    if message.len() <= MAX_MESSAGE_BYTES {
        return message.into();
    }
    format!("{}…", &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES - '…'.len_utf8())]).into()
}
