//! The state of the worker. It tells of no object, so every viewer may see it.

use async_graphql::SimpleObject;

use crate::query::access::ViewerAccess;

/// The worker that answers.
#[derive(PartialEq, SimpleObject)]
pub struct Status {
    version: &'static str,
    instance: String,
    cluster: String,
    /// `none`, `read` or `write`
    access: String,
    /// Every kind that is read has been listed.
    complete: bool,
    paused: bool,
    /// Only the writer knows which effects have failed.
    writer: bool,
    mutations: bool,
    /// What the API server has refused the worker.
    missing_permissions: Vec<String>,
    /// The names of the Rule objects that cannot be used.
    invalid_rules: Vec<String>,
    /// Null unless this replica is the writer, and has had many targets to write for some seconds.
    backfill: Option<Backfill>,
}

/// How far the writer has got with many targets that were due at once.
#[derive(PartialEq, SimpleObject)]
struct Backfill {
    percent: usize,
    /// At the speed so far.
    seconds_left: u64,
}

pub fn of_worker(access: &ViewerAccess) -> Status {
    let snapshot = access.snapshot();
    let settings = snapshot.settings();
    access.read(|facts| {
        let missing = facts.missing_permissions();
        Status {
            version: env!("CARGO_PKG_VERSION"),
            instance: settings.instance.clone(),
            cluster: settings.cluster.name.clone(),
            access: settings.cluster.access.to_string(),
            complete: facts.is_complete(),
            paused: settings.cluster.paused,
            writer: facts.is_writer(),
            mutations: settings.query.mutations,
            missing_permissions: missing.iter().map(|one| format!("{} {}", one.verb, one.resource)).collect(),
            invalid_rules: snapshot.setup.invalid_rule_objects().map(|(name, _)| name.to_owned()).collect(),
            backfill: facts
                .backfill()
                .map(|progress| Backfill { percent: progress.percent(), seconds_left: progress.seconds_left }),
        }
    })
}

/// Whether every kind that is read has been listed.
pub fn is_complete(access: &ViewerAccess) -> bool {
    access.read(|facts| facts.is_complete())
}
