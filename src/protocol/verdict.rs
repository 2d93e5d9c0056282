//! Why a subject or a target got what it got. The codes are public, and listed in `docs/verdicts.md`.

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, strum::Display, strum::IntoStaticStr, strum::EnumIter,
)]
pub enum Reason {
    // Of a subject.
    Selected,
    NotSelected,
    /// Another planner's verdict says it all, so this one is shown only to explain a release.
    NotApplicable,
    OptedOut,
    Terminating,
    Protected,
    Waiting,
    BrokerMissing,
    SourceMissing,
    NoConsent,
    BadExport,
    BadSpec,
    ArchiveRefused,
    DownloadFailed,
    RuleError,
    Loop,
    Overruled,
    Staged,
    RolloutFailed,
    SubjectGone,
    PlannerGone,
    // Of an object in the catalog.
    Unconsumed,
    Unproduced,
    MatchesNothing,
    SubscriberMissing,
    SubscriberUnlabelled,
    ComponentElsewhere,
    // Of a target.
    Satisfied,
    NotOurs,
    Unmanaged,
    Held,
    NamespaceGone,
    TargetGone,
    KindMissing,
    Forbidden,
    Rejected,
    Immutable,
    Unavailable,
    Fight,
    DeletionHeld,
    Conflict,
    NotReady,
    RanOnce,
    /// Of a subject too.
    Paused,
    /// It tells of one write, and is no target's verdict afterwards.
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
