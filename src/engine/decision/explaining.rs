//! Why a target is left alone or repaired, in words.

use super::{Decision, World, immutable_change};
use crate::drift::patch::Conflict;
use crate::drift::{self, DriftedPath};
use crate::object::marks::ROTATE;
use crate::object::{Key, Part, fields};
use crate::protocol::{Reason, Verdict};
use crate::syntax::json;

/// How much of a target's own message a verdict repeats.
const MAX_QUOTED_BYTES: usize = 800;

impl World<'_> {
    /// The reason of the verdict on a target with that decision. One that is as it should be has none, unless it is
    /// not ready.
    pub fn reason_for(&self, key: &Key, decision: Decision) -> Option<Reason> {
        match decision {
            Decision::Settled | Decision::Leave(Reason::Satisfied) if self.readiness.is_overdue(key) => {
                Some(Reason::NotReady)
            }
            Decision::Leave(reason) => Some(reason),
            Decision::Settled | Decision::Do(_) => None,
        }
    }

    /// The sentence for a decision to leave a target alone.
    pub fn explain_leaving(&self, key: &Key, reason: Reason) -> Verdict {
        let owner = self.mirror.get(key).and_then(|object| object.marks());
        let message = match reason {
            Reason::Satisfied => format!("{key} exists and is somebody else's, which is enough."),
            Reason::NotOurs if let Some(marks) = owner => {
                format!("{key} belongs to the chandler instance {:?}, so it is left alone.", marks.instance)
            }
            Reason::NotOurs => {
                format!(
                    "{key} exists and is not ours, so it is left alone. \
                     Rename one of the two, or delete it; ours then comes by the next resync."
                )
            }
            Reason::Immutable => {
                let both = self.winner(key).zip(self.mirror.get(key));
                let field = both.and_then(|(winner, live)| immutable_change(&winner.claim, live));
                format!(
                    "{key} is left as it is, because its {} cannot be changed. \
                     Undo the change, or delete the object, with whatever it holds, to get a new one.",
                    field.unwrap_or_default()
                )
            }
            Reason::NotReady => self.explain_not_ready(key),
            Reason::Conflict => self.explain_conflict(key),
            Reason::Waiting if key.is_patch() => {
                format!("{key} waits for the object to exist. A patch never creates it.")
            }
            Reason::Held if self.awaits_successor(key) => {
                format!("{key} stays until the rule that has taken its place has written the same.")
            }
            Reason::Held if let (None, Some(planner)) = (self.winner(key), self.unlisted_planner_for(key)) => format!(
                "{key} is not released yet, because {} may claim it, and the subjects of that could not be listed.",
                planner.name()
            ),
            Reason::Held if let (None, Some(other)) = (self.winner(key), self.unlisted_replacement_of(key)) => {
                format!("{key} is not released yet, because {other} is claimed in its place, and cannot be made.")
            }
            Reason::RanOnce => self.explain_ran_once(key),
            Reason::Paused => format!("{key} is left as it is, because what claims it is paused."),
            Reason::BadSpec => format!(
                "The annotation {ROTATE} of {key} names a key that is not generated. \
                 Set it to true, or to generated keys with commas between."
            ),
            Reason::Waiting => format!("{key} is claimed, and not to be written yet."),
            Reason::Unmanaged => format!("{key} has been taken over with chandler.dev/unmanaged."),
            Reason::Protected => format!("{key} is in a protected namespace, so it is left as it is."),
            Reason::NamespaceGone => format!("The namespace of {key} is missing or being deleted."),
            Reason::Terminating => format!("{key} is being deleted. It is looked at again when it has gone."),
            Reason::KindMissing => {
                let kind = key.kind();
                format!("{key} has to wait: the cluster does not serve {kind} {}. Install its CRD.", kind.version())
            }
            _ => format!("{key} is left as it is, because what it depends on could not be listed or planned."),
        };
        Verdict::new(reason, message)
    }

    /// Where a target has drifted from its claim, and by whom.
    pub fn drift_of(&self, key: &Key) -> Vec<DriftedPath> {
        let (Some(winner), Some(object)) = (self.winner(key), self.mirror.get(key)) else { return Vec::new() };
        let managers = match key.part() {
            Some(part) => {
                let live = object.value_with_entries();
                let own_name = part.mark_name(&self.setup.settings.instance);
                fields::by_manager(json::items(&live, "/metadata/managedFields"), &own_name)
            }
            None => object.owners().by_manager(),
        };
        drift::with_managers(self.drifted_paths(&winner.claim, object), &managers)
    }

    fn explain_not_ready(&self, key: &Key) -> String {
        match self.mirror.get(key).and_then(|target| target.unreadiness()?.explanation) {
            Some(said) if said.is_empty() => format!("{key} is not ready, and does not say why."),
            Some(said) => format!("{key} is not ready: {}", &said[..said.floor_char_boundary(MAX_QUOTED_BYTES)]),
            None => format!("{key} is not ready, and no controller has picked it up. Check that one serves its class."),
        }
    }

    fn explain_conflict(&self, key: &Key) -> String {
        let Some(Conflict { path, manager, yields_to_force }) = self.conflict_of(key) else {
            return format!(
                "{key} is not written, because somebody else has a condition of that type. Choose another."
            );
        };
        let who = if manager.is_empty() { "somebody".to_owned() } else { format!("the field manager {manager:?}") };
        let advice = if yields_to_force {
            "Remove that value, or take it with `chandler: {force: true}`."
        } else {
            "That is chandler itself, so make the two rules agree."
        };
        format!("{key} is not written, because {who} has set {path} differently. {advice}")
    }

    fn explain_ran_once(&self, key: &Key) -> String {
        let Some(claimant) = self.responsible(key) else { return format!("{key} has been made once.") };
        let annotation = Part::Record(claimant.planner.clone()).mark_name(&self.setup.settings.instance);
        let subject = &claimant.subject;
        format!("{key} has been made once. To have it made again, remove the annotation {annotation} of {subject}.")
    }
}
