//! What is amiss with a part of the mesh. None of it needs attention in the sense of `plan --strict`.

use super::entities::Describer;
use super::filter::Match;
use super::mesh::{EventType, Part, SENDS, Subscriber};
use super::parties::{Parties, Steps};
use super::roles::Role;
use crate::object::Key;
use crate::protocol::component::KUBERNETES_NAMESPACE;
use crate::protocol::{Reason, Verdict};
use crate::tracking::View;

/// A longer type is not quoted.
const MAX_QUOTED_BYTES: usize = 200;

pub fn on_type(ty: &EventType, parties: &Parties) -> Option<Verdict> {
    // Knative names these with a hash, which tells a person nothing.
    let is_unnamed = (ty.is_auto_created || ty.owner.is_some()) && (1..=MAX_QUOTED_BYTES).contains(&ty.ty().len());
    let events =
        if is_unnamed { format!("events of the type {:?}", ty.ty()) } else { "events of this type".to_owned() };
    if parties.consumers.is_empty() {
        Some(Verdict::new(Reason::Unconsumed, format!("No Trigger or Subscription gets {events}.")))
    } else if parties.producers.is_empty() {
        let message = format!(
            "Nothing is known to send {events}, though they are consumed. Name the type in the sender's annotation {SENDS}."
        );
        Some(Verdict::new(Reason::Unproduced, message))
    } else {
        None
    }
}

impl Describer<'_> {
    pub(super) fn finding_on_route(
        &self,
        part: &Part,
        subscriber: &Subscriber,
        matches_nothing: bool,
        is_linked: bool,
    ) -> Option<Verdict> {
        // The brokers planner has the verdict on such a Trigger. No planner looks at a Subscription.
        let lacks_broker = self.config.plans_brokers
            && part.role == Role::Trigger
            && part.hub.as_ref().is_none_or(|hub| self.linker.mesh.get(hub).is_none());
        if matches_nothing && !lacks_broker && !matches!(subscriber, Subscriber::Missing(_)) {
            return Some(Verdict::new(Reason::MatchesNothing, "It matches no EventType of its Broker or Channel."));
        }
        if is_linked { None } else { self.finding_on_unlinked("subscriber", subscriber) }
    }

    /// Whoever may see the flow sees this, so it tells only of steps in the flow's own namespace.
    pub(super) fn finding_on_flow(&self, key: &Key, part: &Part, view: &mut View<'_>) -> Option<Verdict> {
        let parties = self.linker.behind(key, Steps::Any, Match::Yes, view);
        let mut findings = Vec::new();
        for step in part.destinations() {
            let Some(workload) = step.key(view).filter(|workload| workload.namespace() == key.namespace()) else {
                continue;
            };
            if !parties.iter().any(|party| party.workload.as_ref() == Some(&workload) && !party.components.is_empty()) {
                findings.extend(self.finding_on_unlinked("step", &step.resolve(view)));
            }
        }
        findings.into_iter().min_by_key(|finding| finding.reason)
    }

    fn finding_on_unlinked(&self, what: &str, subscriber: &Subscriber) -> Option<Verdict> {
        match subscriber {
            Subscriber::Missing(key) => {
                Some(Verdict::new(Reason::SubscriberMissing, format!("Its {what}, {key}, does not exist.")))
            }
            Subscriber::Labelled(key, id) => {
                let component = self.linker.directory?.unplaced(id)?.reference();
                let message = format!(
                    "{component} has the id of its {what}, {key}, and is in another namespace. \
                     To link the two, give that Component the annotation {KUBERNETES_NAMESPACE}: {}",
                    key.namespace()
                );
                Some(Verdict::new(Reason::ComponentElsewhere, message))
            }
            // A Broker, a Channel or a flow is in the catalog as it is.
            Subscriber::Unlabelled(key) if !self.linker.mesh.is_knatives(key) => {
                let message =
                    format!("Its {what}, {key}, needs the label backstage.io/kubernetes-id to be found in Backstage.");
                Some(Verdict::new(Reason::SubscriberUnlabelled, message))
            }
            Subscriber::Unlabelled(_) | Subscriber::OutOfSight => None,
        }
    }
}
