//! Mutations. They are the caller's own requests to the API server, which alone decides on them.

use async_graphql::SimpleObject;

use super::kinds::Reference;
use super::{Gate, Viewer};
use crate::cluster::{self, Caller, Refusal};
use crate::object::{Key, Object};
use crate::protocol::Class;
use crate::query::command::Apply;
use crate::query::selection::Selection;
use crate::query::{Code, Fault, command};
use crate::syntax::yaml;

#[derive(SimpleObject)]
pub struct Outcome {
    /// The kubectl command that does the same.
    command: String,
    dry_run: bool,
    objects: Vec<Written>,
}

#[derive(SimpleObject)]
struct Written {
    r#ref: Reference,
    /// As the API server answered, less what the mirror would leave out. Null after a deletion.
    yaml: Option<String>,
}

fn fault(key: &Key, refusal: Refusal) -> Fault {
    let (code, cause) = match refusal {
        Refusal::Answered(401, cause) => (Code::Unauthenticated, cause),
        Refusal::Answered(403, cause) => (Code::Forbidden, cause),
        Refusal::Answered(409, cause) => (Code::Conflict, cause),
        Refusal::Answered(429 | 502.., cause) => (Code::Unavailable, cause),
        Refusal::Answered(_, cause) => (Code::Refused, cause),
        Refusal::Failed(failure) if failure.class == Class::KindMissing => (Code::NotInstalled, failure.message),
        Refusal::Failed(failure) if failure.class == Class::Rejected => (Code::Refused, failure.message),
        Refusal::Failed(failure) => (Code::Unavailable, failure.message),
    };
    code.because(format!("{key}: {cause}"))
}

impl Gate {
    fn caller(&self, dry_run: bool) -> Result<Caller, Fault> {
        self.budget().time_left()?;
        let is_on = self.shard().snapshot().settings().query.mutations;
        match self.viewer() {
            _ if is_on && !dry_run && self.shard().snapshot().settings().cluster.paused => {
                Err(Code::Disabled.because("cluster.paused is set"))
            }
            Viewer::User { cluster, token, .. } if is_on => Ok(cluster.as_caller(token)),
            _ => Err(Code::Disabled.because("mutations are off; query.mutations turns them on")),
        }
    }

    /// One object after the other. The first refusal ends it.
    pub async fn apply(&self, Apply { objects: wanted, dry_run, force, command }: Apply) -> Result<Outcome, Fault> {
        let (caller, mut objects) = (self.caller(dry_run)?, Vec::new());
        for (done, (key, object)) in wanted.iter().enumerate() {
            let written = async {
                self.budget().time_left()?;
                caller.apply(key, object, dry_run, force).await.map_err(|refusal| fault(key, refusal))
            };
            let cluster::Written { spec, key, answer } = written.await.map_err(|fault| match done {
                1.. if !dry_run => fault.code.because(format!("{} (the {done} before it were applied)", fault.message)),
                _ => fault,
            })?;
            let yaml = Object::parse(&spec.kind, answer).ok().map(|object| yaml::write(&object.value()));
            tracing::info!(user = self.viewer().name(), object = %key, dry_run, "applied for a caller");
            objects.push(Written { r#ref: Reference::new(&spec, &key), yaml });
        }
        Ok(Outcome { command, dry_run, objects })
    }

    pub async fn delete(&self, selection: &Selection, dry_run: bool) -> Result<Outcome, Fault> {
        let (namespace, name) = (selection.namespace.as_deref(), selection.name.as_deref());
        let key = Key::checked(&selection.spec.kind, namespace.unwrap_or_default(), name.unwrap_or_default());
        let key = key.map_err(|error| Fault::argument("name", error))?;
        let deleted = self.caller(dry_run)?.delete(&key, dry_run).await;
        let cluster::Written { spec, key, .. } = deleted.map_err(|refusal| fault(&key, refusal))?;
        tracing::info!(user = self.viewer().name(), object = %key, dry_run, "deleted for a caller");
        let command = command::on_object("delete", &spec, &key, command::dry_run_flag(dry_run));
        Ok(Outcome { command, dry_run, objects: vec![Written { r#ref: Reference::new(&spec, &key), yaml: None }] })
    }
}
