//! Why a subject or a target got what it got. The codes are public.
//!
//! The tables of `docs/verdicts.md` are made from the doc comments of the reasons, so their links are relative to
//! `docs/`. Each gives the meaning and, if the reason needs attention, goes on with `What to do:`.

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::IntoStaticStr, strum::EnumIter,
)]
pub enum Reason {
    // Of a subject.
    /// The subject claims its targets.
    Selected,
    /// The subject claims no targets; the message says which label would change that.
    NotSelected,
    /// The subject asks nothing of this planner. Another planner's verdict says it all, so this one is shown only to
    /// explain a release.
    NotApplicable,
    /// The namespace has the label `eventing.knative.dev/injection=disabled`.
    OptedOut,
    /// The namespace or the target is being deleted.
    Terminating,
    /// The namespace is in `protectedNamespaces`.
    Protected,
    /// Something that it needs is on its way, such as an address or the object to patch.
    Waiting,
    /// A Trigger's Broker neither exists nor is claimed.
    /// What to do: Create it, or select the namespace.
    BrokerMissing,
    /// A copy's source does not exist; the copies stay.
    /// What to do: Restore the source, or remove the `copy`.
    SourceMissing,
    /// The target is in a namespace that has not agreed.
    /// What to do: [Have it agree](rules.md#other-namespaces).
    NoConsent,
    /// An export cannot be read or made; what it had stays.
    /// What to do: Fix the entry that the message names.
    BadExport,
    /// A Kabanero or a Stack has an invalid name, or a list that is too long; what it had stays. Or
    /// `chandler.dev/rotate` names no generated key.
    /// What to do: Fix the field.
    BadSpec,
    /// An archive's URL or content is not allowed; what is there stays.
    /// What to do: Fix the archive, or `pipelines.archiveUrls`.
    ArchiveRefused,
    /// An archive could not be fetched, or has another sha256.
    /// What to do: It is retried at least every five minutes.
    DownloadFailed,
    /// An expression failed, or passed [a limit](limits.md#rules); nothing changes for this subject. For
    /// [an entity](entities.md#checks), the rest is still made.
    /// What to do: Fix the rule or the subject.
    RuleError,
    /// A rule feeds on its own output, or its patch would undo its selection.
    /// What to do: Narrow its selector or `when`.
    Loop,
    /// An older subject claims the same target or entity differently.
    /// What to do: Make the claims agree, or rename one target.
    Overruled,
    /// A [rollout](rollouts.md) has not reached it, so it is planned by the last completed revision.
    Staged,
    /// This subject has failed a wave, and the [rollout](rollouts.md#when-a-wave-fails) has stopped.
    /// What to do: Restore the config, or fix the cause that the message names.
    RolloutFailed,
    /// The target was released because its subject no longer exists.
    SubjectGone,
    /// The target was released because its rule no longer exists.
    PlannerGone,

    // Of an object in the catalog.
    /// No Trigger or Subscription gets this EventType.
    Unconsumed,
    /// This EventType is consumed, and [nothing is known to send it](producers.md#who-sends-a-type).
    Unproduced,
    /// This Trigger or Subscription gets no EventType. A Trigger that has `BrokerMissing` does not get this too.
    MatchesNothing,
    /// A subscriber, or a flow's step, does not exist.
    SubscriberMissing,
    /// A subscriber, or a flow's step, has no `backstage.io/kubernetes-id` and no Component selects it.
    SubscriberUnlabelled,
    /// No Component is linked to a subscriber, and one in another Backstage namespace has its id and no
    /// `backstage.io/kubernetes-namespace`.
    ComponentElsewhere,

    // Of a target.
    /// The object exists, and need not be ours.
    Satisfied,
    /// Somebody else's object has the target's name.
    /// What to do: Delete or rename it, or set `adopt`.
    NotOurs,
    /// A team has taken the target over.
    Unmanaged,
    /// Something that it depends on could not be listed or planned, so it stays as it is.
    Held,
    /// The target's namespace is missing, or being deleted.
    NamespaceGone,
    /// The target went without our doing, as with its namespace.
    TargetGone,
    /// The cluster does not serve the kind.
    /// What to do: Install the CRD; no restart is needed.
    KindMissing,
    /// A permission is missing, and the message names it.
    /// What to do: Apply `chandler manifests -c FILE rbac` again, or the commands in the message.
    Forbidden,
    /// Validation, admission or a quota refused the write.
    /// What to do: Fix the cause; it is retried at least every two minutes, or when a webhook's 429 says. A write that
    /// was taken [and not kept](ownership.md#drift) waits for a change.
    Rejected,
    /// The change is not allowed, and the object is not one to recreate.
    /// What to do: Undo the change, or delete the object.
    Immutable,
    /// The API server failed or did not answer; it is retried.
    Unavailable,
    /// Something keeps changing or deleting the target.
    /// What to do: Stop it, or [take the target over](ownership.md#taking-a-target-over).
    Fight,
    /// The deletion brake holds the target.
    /// What to do: [Approve it or undo its cause](operations.md#held-deletions).
    DeletionHeld,
    /// Somebody has set a [patch's](patches.md) field differently, or uses the type of a `statusCondition`.
    /// What to do: Remove their value, or set `force`.
    Conflict,
    /// The target is as claimed, or `Satisfied`, and its condition `Ready` has not been true for `cluster.readyWithin`,
    /// five minutes by default. A Broker without that condition counts too. `plan` on files has no clock, and counts
    /// any `Ready` that is `False`.
    /// What to do: See the target's own message, which the verdict repeats.
    NotReady,
    /// The target has the mode `once`, was made, and has since been deleted.
    RanOnce,
    /// The rule or section of this subject or target is [paused](rules.md#pausing).
    Paused,
    /// A Secret has new [generated values](rules.md#generated-values) in the place of others. It is said one time: in
    /// an Event, and in results that raise and clear it at once.
    /// What to do: Give the new value to whatever checks it.
    // It tells of one write, and is no target's verdict afterwards.
    Regenerated,
}

impl Reason {
    /// Whether a planner that gives a subject this reason has nothing to do with it.
    pub fn passes_over(self) -> bool {
        matches!(self, Self::NotSelected | Self::NotApplicable | Self::OptedOut | Self::Protected | Self::Terminating)
    }

    /// Whether somebody has to act. These fail `plan --strict`, and become results and Kubernetes Events.
    pub fn needs_attention(self) -> bool {
        matches!(
            self,
            Self::Overruled
                | Self::BrokerMissing
                | Self::SourceMissing
                | Self::NoConsent
                | Self::BadExport
                | Self::BadSpec
                | Self::ArchiveRefused
                | Self::DownloadFailed
                | Self::RuleError
                | Self::Loop
                | Self::RolloutFailed
                | Self::NotOurs
                | Self::KindMissing
                | Self::Forbidden
                | Self::Rejected
                | Self::Immutable
                | Self::Fight
                | Self::DeletionHeld
                | Self::Conflict
                | Self::NotReady
                | Self::Regenerated
        )
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Verdict {
    pub reason: Reason,
    /// A sentence that says what to do, if anything.
    pub message: String,
}

impl Verdict {
    pub fn new(reason: Reason, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }
}
