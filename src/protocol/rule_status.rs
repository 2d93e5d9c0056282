//! The status of a Rule object. The comments on its fields are also their descriptions in the CRD.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct RuleStatus {
    /// The generation that all of this is about. It is -1 until a worker with write access has seen the Rule.
    pub observed_generation: i64,
    /// A digest of the rule and of the `vars` that it uses, by which a rollout is approved.
    pub revision: Option<String>,
    /// How many objects the rule selects.
    pub subjects: usize,
    /// How many objects and patches the rule claims, or has yet to release.
    pub targets: usize,
    /// How many verdicts need attention.
    pub attention: usize,
    /// While a rollout is under way: how many of its waves have begun, like 1/3.
    pub wave: Option<String>,
    /// The first few verdicts that need attention.
    pub failures: Vec<RuleFailure>,
    /// Ready: every target is as claimed. Reconciling: the worker is getting there. Stalled: it needs a person.
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<RuleCondition>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct RuleFailure {
    /// The subject, or the kind that cannot be listed.
    pub subject: String,
    /// The target, if the verdict is on one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// The verdict's reason.
    pub reason: String,
    /// The verdict's sentence.
    pub message: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuleCondition {
    /// Ready, Reconciling or Stalled.
    pub r#type: String,
    /// True, False or Unknown.
    pub status: String,
    /// Why, in one word.
    #[serde(default)]
    pub reason: String,
    /// Why, and what to do.
    #[serde(default)]
    pub message: String,
    /// When the status last changed.
    pub last_transition_time: Option<String>,
    /// The generation that it is about.
    pub observed_generation: Option<i64>,
}
