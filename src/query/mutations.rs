//! Mutations. They are the caller's own requests to the API server, which alone decides on them.

use async_graphql::SimpleObject;

use super::access::ViewerAccess;
use super::command::{self, Apply};
use super::selection::Selection;
use super::views::reference::Reference;
use super::{Code, Fault};
use crate::cluster::{Caller, CallerError, Written};
use crate::object::{Key, Object};
use crate::protocol::Class;
use crate::syntax::yaml;

#[derive(SimpleObject)]
#[graphql(name = "Outcome")]
pub struct MutationReport {
    /// The kubectl command that does the same.
    command: String,
    dry_run: bool,
    objects: Vec<WrittenReport>,
}

#[derive(SimpleObject)]
#[graphql(name = "Written")]
struct WrittenReport {
    r#ref: Reference,
    /// As the API server answered, less what the mirror would leave out. Null after a deletion.
    yaml: Option<String>,
}

fn fault_of(key: &Key, refusal: CallerError) -> Fault {
    let (code, cause) = match refusal {
        CallerError::Answered(401, cause) => (Code::Unauthenticated, cause),
        CallerError::Answered(403, cause) => (Code::Forbidden, cause),
        CallerError::Answered(409, cause) => (Code::Conflict, cause),
        CallerError::Answered(429 | 502.., cause) => (Code::Unavailable, cause),
        CallerError::Answered(_, cause) => (Code::Refused, cause),
        CallerError::Failed(failure) if failure.class == Class::KindMissing => (Code::NotInstalled, failure.message),
        CallerError::Failed(failure) if failure.class == Class::Rejected => (Code::Refused, failure.message),
        CallerError::Failed(failure) => (Code::Unavailable, failure.message),
    };
    code.because(format!("{key}: {cause}"))
}

/// A client with the viewer's own token, if the settings allow this mutation.
fn caller(access: &ViewerAccess, dry_run: bool) -> Result<Caller, Fault> {
    access.budget().time_left()?;
    let snapshot = access.snapshot();
    let settings = snapshot.settings();
    let off = || Code::Disabled.because("mutations are off; query.mutations turns them on");
    if !settings.query.mutations {
        return Err(off());
    }
    if settings.cluster.paused && !dry_run {
        return Err(Code::Disabled.because("cluster.paused is set"));
    }
    access.viewer().as_caller().ok_or_else(off)
}

/// Applies one object after the other. The first refusal ends it.
pub async fn apply(access: &ViewerAccess, apply: Apply) -> Result<MutationReport, Fault> {
    let Apply { objects: wanted, dry_run, force, command } = apply;
    let caller = caller(access, dry_run)?;
    let mut objects = Vec::new();
    for (done, (key, object)) in wanted.iter().enumerate() {
        let with_progress = |fault: Fault| {
            if done == 0 || dry_run {
                return fault;
            }
            fault.code.because(format!("{} (the {done} before it were applied)", fault.message))
        };
        access.budget().time_left().map_err(with_progress)?;
        let applied = caller.apply(key, object, dry_run, force).await;
        let Written { spec, key, answer } = applied.map_err(|refusal| with_progress(fault_of(key, refusal)))?;
        let yaml = Object::parse(&spec.kind, answer).ok().map(|object| yaml::write(&object.value()));
        tracing::info!(user = access.viewer().name(), object = %key, dry_run, "applied for a caller");
        objects.push(WrittenReport { r#ref: Reference::new(&spec, &key), yaml });
    }
    Ok(MutationReport { command, dry_run, objects })
}

pub async fn delete(access: &ViewerAccess, selection: &Selection, dry_run: bool) -> Result<MutationReport, Fault> {
    let namespace = selection.namespace.as_deref().unwrap_or_default();
    let name = selection.name.as_deref().unwrap_or_default();
    let key = Key::checked(&selection.spec.kind, namespace, name).map_err(|error| Fault::argument("name", error))?;
    let deleted = caller(access, dry_run)?.delete(&key, dry_run).await;
    let Written { spec, key, .. } = deleted.map_err(|refusal| fault_of(&key, refusal))?;
    tracing::info!(user = access.viewer().name(), object = %key, dry_run, "deleted for a caller");
    let command = command::on_object("delete", &spec, &key, command::dry_run_flag(dry_run));
    let objects = vec![WrittenReport { r#ref: Reference::new(&spec, &key), yaml: None }];
    Ok(MutationReport { command, dry_run, objects })
}
