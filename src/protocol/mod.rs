//! What crosses the core's edge. An edge that only carries these needs nothing of the engine.

mod announcement;
mod archive;
mod call;
pub mod component;
pub mod entity;
mod failure;
mod report;
mod rollout;
mod rule_status;
mod state;
mod verdict;

pub use announcement::{Announcement, Extensions, News, ResultType};
pub use archive::{Archive, Download, DownloadFailure, Downloaded};
pub use call::{ApplyOptions, Call, Notice, Reply};
pub use component::Component;
pub use failure::{Class, Failure, Permission};
pub use report::{BackfillProgress, Outcome, Report};
pub use rollout::{Reached, Revision, RolloutFailure, RolloutProgress, RolloutRecord, RolloutRecords};
pub use rule_status::{RuleCondition, RuleFailure, RuleStatus};
pub use state::{RuleCrd, State, WrittenKinds};
pub use verdict::{Reason, Verdict};
