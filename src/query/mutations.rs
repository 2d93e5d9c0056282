//! Mutations. They are the caller's own requests to the API server, which alone decides on them.

use async_graphql::SimpleObject;

use super::access::ViewerAccess;
use super::command::{self, Manifests, Method};
use super::edit::Edit;
use super::refusal::fault_of;
use super::selection::Selection;
use super::views::consequences::{self, PutBack};
use super::views::reference::Reference;
use super::{Code, Fault};
use crate::cluster::{Caller, Written};
use crate::object::{Key, Object};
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
    /// After an edit: the fields that are no longer as a rule claims them, and that chandler will put back.
    put_back: Vec<PutBack>,
    /// After an edit that removes chandler's marks or takes the object over: the rule whose target it no longer is.
    taken_from: Option<String>,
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

/// Writes one object after the other. The first refusal ends it.
pub async fn write(access: &ViewerAccess, manifests: Manifests) -> Result<MutationReport, Fault> {
    let Manifests { objects: wanted, method, dry_run, command } = manifests;
    let caller = caller(access, dry_run)?;
    let done_word = if method == Method::Create { "created" } else { "applied" };
    let mut objects = Vec::new();
    for (done, (key, object)) in wanted.iter().enumerate() {
        let with_progress = |fault: Fault| {
            if done == 0 || dry_run {
                return fault;
            }
            Fault { message: format!("{} (the {done} before it were {done_word})", fault.message), ..fault }
        };
        access.budget().time_left().map_err(with_progress)?;
        let written = match method {
            Method::Apply { force } => caller.apply(key, object, dry_run, force).await,
            Method::Create => caller.create(key, object, dry_run).await,
        };
        let Written { spec, key, answer } = written.map_err(|refusal| with_progress(fault_of(key, refusal)))?;
        let yaml = Object::parse(&spec.kind, answer).ok().map(|object| yaml::write(&object.value()));
        tracing::info!(user = access.viewer().name(), object = %key, dry_run, "{done_word} for a caller");
        objects.push(WrittenReport {
            r#ref: Reference::new(&spec, &key),
            yaml,
            put_back: Vec::new(),
            taken_from: None,
        });
    }
    Ok(MutationReport { command, dry_run, objects })
}

pub async fn edit(access: &ViewerAccess, edit: Edit, dry_run: bool) -> Result<MutationReport, Fault> {
    let caller = caller(access, dry_run)?;
    if !edit.has_precondition() {
        return Err(Fault::argument("base", "it needs the metadata.resourceVersion that it was read at"));
    }
    let edited = caller.edit(&edit.key, &edit.patch, dry_run).await;
    let Written { spec, key, answer } = edited.map_err(|refusal| fault_of(&edit.key, refusal))?;
    tracing::info!(user = access.viewer().name(), object = %key, dry_run, "edited for a caller");
    let object = Object::parse(&access.kinds().in_detail(&spec.kind), answer).ok();
    let (mut put_back, mut taken_from) = (Vec::new(), None);
    if let Some(object) = &object {
        // The write has happened, so a failed review must not make it look refused.
        put_back = consequences::of_edit(access, object).await.unwrap_or_default();
        taken_from = consequences::loser_of_edit(access, object).await.unwrap_or_default();
    }
    let yaml = object.map(|object| yaml::write(&object.value()));
    let objects = vec![WrittenReport { r#ref: Reference::new(&spec, &key), yaml, put_back, taken_from }];
    Ok(MutationReport { command: edit.command(&spec, dry_run), dry_run, objects })
}

pub async fn delete(
    access: &ViewerAccess,
    selection: &Selection,
    uid: Option<&str>,
    dry_run: bool,
) -> Result<MutationReport, Fault> {
    let namespace = selection.namespace.as_deref().unwrap_or_default();
    let name = selection.name.as_deref().unwrap_or_default();
    let key = Key::checked(&selection.spec.kind, namespace, name).map_err(|error| Fault::argument("name", error))?;
    let deleted = caller(access, dry_run)?.delete(&key, uid, dry_run).await;
    let Written { spec, key, .. } = deleted.map_err(|refusal| fault_of(&key, refusal))?;
    tracing::info!(user = access.viewer().name(), object = %key, dry_run, "deleted for a caller");
    let command = command::on_object("delete", &spec, &key, command::dry_run_flag(dry_run));
    let objects =
        vec![WrittenReport { r#ref: Reference::new(&spec, &key), yaml: None, put_back: Vec::new(), taken_from: None }];
    Ok(MutationReport { command, dry_run, objects })
}
