//! How strictly a target is kept to its claim.

/// It is in no mark and no hash, so changing it rewrites no target that is right under the new one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Mode {
    /// Our fields come back when they are edited, and those that others add stay.
    #[default]
    Repair,
    /// Fields that others add are removed too, outside metadata and status, and nobody can take the target over.
    Enforce,
}
