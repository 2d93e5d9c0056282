//! How strictly a target is kept to its claim.

use schemars::JsonSchema;

/// It is in no mark and no hash, so changing it rewrites no target that is right under the new one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    /// Our fields come back when they are edited, and those that others add stay.
    #[default]
    Repair,
    /// Fields that others add are removed too, outside metadata and status, and nobody can take the target over.
    Enforce,
    /// It is created whenever it is missing, and its content is never written again.
    IfAbsent,
    /// It is created one time for its subject, and its content is never written again.
    Once,
}

impl Mode {
    /// Whether a target that exists is kept to its claim.
    pub fn keeps_content(self) -> bool {
        matches!(self, Self::Repair | Self::Enforce)
    }
}
