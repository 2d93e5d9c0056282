//! What the directory topic holds. `docs/fleet-directory.md` describes the format. Times are milliseconds since 1970.

use std::collections::BTreeMap;
use std::io::Write;

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use crate::catalog::Entity;
use crate::intake::kafka::Record;
use crate::intake::payload;
use crate::object::name;
use crate::settings::Access;

/// On a summary and on entities: when the cluster was last forgotten, as far as their writer knew.
const EPOCH: &str = "chandler-epoch";

pub fn now() -> i64 {
    chrono::Utc::now().timestamp_millis()
}

/// What a cluster's owner last said of it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Summary {
    /// The URL of the replica.
    pub owner: String,
    pub phase: Phase,
    /// Why it is not live, or what it lacks.
    pub reason: Option<String>,
    pub first_seen: i64,
    pub last_event: Option<i64>,
    pub access: Access,
    pub labels: BTreeMap<String, String>,
    /// The owner has a listing of every kind that is read.
    pub is_complete: bool,
    pub counts: Counts,
    /// With write access: since when the hub has not been its writer.
    pub not_writing_since: Option<i64>,
    /// By rule or section.
    pub rollouts: BTreeMap<String, RolloutStanding>,
    /// By planner.
    pub deletions: BTreeMap<String, Deletions>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Live,
    /// The hub has access, and cannot list.
    Unreachable,
    Failed,
    #[default]
    #[serde(other)]
    CatchingUp,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Counts {
    /// They are of a complete mirror, and only another such takes their place.
    pub are_whole: bool,
    pub objects: usize,
    pub targets: usize,
    pub attention: Vec<AttentionCount>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AttentionCount {
    pub planner: String,
    pub reason: String,
    pub count: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutStanding {
    pub revision: String,
    /// As the metric `chandler_rollout_state` spells it.
    pub state: String,
    pub waves_begun: usize,
    pub waves_passed: usize,
    pub message: Option<String>,
}

/// One planner's deletions in one cluster.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Deletions {
    /// How many wait for the fleet, and their digest.
    pub waiting: usize,
    pub digest: String,
    pub waiting_since: i64,
    /// When the latest of them was first reported.
    pub asked_at: i64,
    pub is_held: bool,
    /// When some were last let go without an approval.
    pub let_go_at: Option<i64>,
}

/// A replica's sign of life.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Heartbeat {
    pub at: i64,
    pub has_left: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Forgetting {
    pub at: i64,
    /// Where each partition of the cluster's topic ended. Nothing before that is read again.
    pub ends: Vec<i64>,
    /// Subscribers to results have been told.
    pub is_announced: bool,
}

/// A cluster's entities, packed: in gzip, a line for each, of its reference, a space and its JSON.
#[derive(Debug, Clone, PartialEq)]
pub struct PackedEntities {
    bytes: Bytes,
    pub digest: String,
}

impl PackedEntities {
    fn new(bytes: Bytes) -> Self {
        Self { digest: name::digest([&bytes]), bytes }
    }

    pub fn pack(entities: &[Entity]) -> Self {
        let text: String = entities.iter().flat_map(|entity| [&entity.reference, " ", &entity.json, "\n"]).collect();
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        let packed = encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish());
        Self::new(packed.expect("writing to memory does not fail").into())
    }

    /// Calls `take` with each reference and its JSON.
    pub fn unpack(&self, mut take: impl FnMut(&str, &str)) -> Result<(), String> {
        let text = payload::inflate(self.bytes.clone()).map_err(|error| error.to_string())?;
        for (reference, entity) in String::from_utf8_lossy(&text).lines().filter_map(|line| line.split_once(' ')) {
            take(reference, entity);
        }
        Ok(())
    }
}

/// One record. Without a value, it removes its key.
#[derive(Debug, Clone, PartialEq)]
pub enum Entry {
    Summary {
        cluster: String,
        epoch: i64,
        value: Option<Box<Summary>>,
    },
    Entities {
        cluster: String,
        epoch: i64,
        value: Option<PackedEntities>,
    },
    Forgetting {
        cluster: String,
        value: Forgetting,
    },
    Heartbeat {
        replica: String,
        value: Option<Heartbeat>,
    },
    /// Each cluster that the directory began with has had its time to report, so the feed may be served.
    Ready,
}

impl Entry {
    pub fn to_record(&self) -> Record {
        fn json(value: &impl Serialize) -> Bytes {
            serde_json::to_vec(value).unwrap_or_default().into()
        }
        let (key, epoch, payload) = match self {
            Self::Summary { cluster, epoch, value } => (format!("summary/{cluster}"), *epoch, value.as_ref().map(json)),
            Self::Entities { cluster, epoch, value } => {
                (format!("entities/{cluster}"), *epoch, value.as_ref().map(|packed| packed.bytes.clone()))
            }
            Self::Forgetting { cluster, value } => (format!("forgotten/{cluster}"), 0, Some(json(value))),
            Self::Heartbeat { replica, value } => (format!("replica/{replica}"), 0, value.as_ref().map(json)),
            Self::Ready => ("ready/".to_owned(), 0, Some("{}".into())),
        };
        let headers = (epoch != 0).then(|| (EPOCH.to_owned(), Some(epoch.to_string().into())));
        Record { key: Some(key.into()), headers: headers.into_iter().collect(), payload }
    }

    /// None for a record that is not ours, or is of a later release.
    pub fn parse(record: Record) -> Option<Self> {
        let Record { key, headers, payload } = record;
        let (sort, name) = str::from_utf8(key.as_deref()?).ok()?.split_once('/')?;
        let epoch = headers.iter().find(|(name, _)| name == EPOCH).and_then(|(_, value)| value.as_deref());
        let epoch = epoch.map_or(Some(0), |text| serde_json::from_slice(text).ok())?;
        let cluster = name::is_dns_label(name).then(|| name.to_owned());
        Some(match sort {
            "summary" => {
                let value = payload.as_deref().map(serde_json::from_slice).transpose().ok()?;
                Self::Summary { cluster: cluster?, epoch, value }
            }
            "entities" => Self::Entities { cluster: cluster?, epoch, value: payload.map(PackedEntities::new) },
            "forgotten" => Self::Forgetting { cluster: cluster?, value: serde_json::from_slice(&payload?).ok()? },
            "replica" => {
                let value = payload.as_deref().map(serde_json::from_slice).transpose().ok()?;
                Self::Heartbeat { replica: name.to_owned(), value }
            }
            "ready" => Self::Ready,
            _ => return None,
        })
    }
}
