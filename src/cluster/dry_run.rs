//! Asks the API server what it would make of a write. The call takes the writer's own path, and nothing is stored.

use super::{Cluster, Exchange, failure};
use crate::protocol::{Call, Class, Failure, Permission, Reply};

const PARAMETER: &str = "dryRun=All";
/// How often a call is made while the API server asks all its clients to wait.
const MAX_TRIES: usize = 3;

#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    Accepted,
    /// A field cannot be changed, and a new object would be accepted in the old one's place.
    Recreated,
    Immutable(String),
    Rejected(String),
    /// The answer says nothing of what the worker would be told. This is why.
    NotChecked(String),
}

/// How far an answer may hold for the same write in other namespaces.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reach {
    /// It is taken to hold everywhere: the write was accepted, or does not fit the kind's schema.
    Everywhere,
    /// It holds wherever the values are alike, and the namespace's name may be among those.
    SameValues,
    /// It may be this namespace's own, as from a quota or an admission policy.
    Namespace,
}

pub struct DryRun {
    pub outcome: Outcome,
    pub reach: Reach,
}

impl Cluster {
    pub async fn dry_run(&self, call: Call) -> DryRun {
        let cluster = Self { is_dry_run: true, ..self.clone() };
        let is_binding =
            matches!(&call, Call::Apply { target, .. } if target.kind().plural().ends_with("rolebindings"));
        let mut tries = 0;
        loop {
            let mut reply = Reply::Done;
            cluster.call(call.clone(), |answer| reply = answer).await;
            let Reply::Failed(failure) = reply else {
                return DryRun { outcome: Outcome::Accepted, reach: Reach::Everywhere };
            };
            tries += 1;
            match failure.class {
                Class::Throttled(pause) if tries < MAX_TRIES => tokio::time::sleep(pause).await,
                _ => return DryRun { reach: reach_of(&failure), outcome: outcome_of(failure, is_binding) },
            }
        }
    }

    /// The request's URL. In a dry run, every request that could write says that it is one, or is not sent.
    pub(super) fn url_of(&self, exchange: &Exchange<'_>) -> Result<String, Failure> {
        let url = &exchange.url;
        match exchange.verb {
            // The API server takes a deletion's options from its body, and would pass over the parameter.
            "delete" if self.is_dry_run => Err(Failure::new(Class::Unreachable, "a deletion has no dry run")),
            "create" | "patch" if self.is_dry_run && !url.contains(PARAMETER) => {
                Ok(format!("{url}{}{PARAMETER}", if url.contains('?') { '&' } else { '?' }))
            }
            _ => Ok(url.clone()),
        }
    }
}

fn outcome_of(failure: Failure, is_binding: bool) -> Outcome {
    let Failure { class, message, retry_after, .. } = failure;
    match class {
        Class::Immutable { recreatable: true } => Outcome::Recreated,
        Class::Immutable { recreatable: false } => Outcome::Immutable(message),
        Class::Rejected if retry_after.is_some() => Outcome::NotChecked(message),
        // Only who lacks `bind` is told this.
        Class::Rejected if is_binding && message.ends_with("\" not found") => {
            Outcome::NotChecked("you may not bind a role that does not exist".to_owned())
        }
        Class::Rejected => Outcome::Rejected(message),
        Class::Forbidden(Permission { verb, resource }) => {
            Outcome::NotChecked(format!("you may not {verb} {resource}"))
        }
        Class::Conflict => Outcome::NotChecked("the cluster's object is not the one that was read".to_owned()),
        Class::NamespaceGone => Outcome::NotChecked("the namespace does not exist yet, or is being deleted".to_owned()),
        Class::KindMissing | Class::Throttled(_) | Class::Unreachable | Class::Unavailable => {
            Outcome::NotChecked(message)
        }
    }
}

fn reach_of(failure: &Failure) -> Reach {
    match failure.class {
        Class::Rejected if failure::UNFIT_BODY.iter().any(|words| failure.message.contains(words)) => Reach::Everywhere,
        // Only the API server's own validation names fields.
        Class::Rejected | Class::Immutable { .. } if failure.invalid_fields.is_empty() => Reach::Namespace,
        Class::Conflict | Class::NamespaceGone => Reach::Namespace,
        _ => Reach::SameValues,
    }
}
