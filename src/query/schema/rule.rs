//! The fields of a rule.

use async_graphql::{Context, Object};

use super::{Answer, access_of, answer, limit_faults};
use crate::query::views::rules::{RolloutView, RuleCounts, RuleReport};
use crate::query::views::verdicts::VerdictReport;

pub struct Rule(pub RuleReport);

/// A rule, or a built-in planner.
#[Object]
impl Rule {
    async fn name(&self) -> &str {
        &self.0.name
    }

    async fn built_in(&self) -> bool {
        self.0.is_built_in
    }

    /// Whether it is a Rule object, and not in the config.
    async fn rule_object(&self) -> bool {
        self.0.is_rule_object
    }

    /// False for a Rule object that cannot be used, and so holds its targets. Its status says why.
    async fn valid(&self) -> bool {
        self.0.is_valid
    }

    async fn paused(&self) -> bool {
        self.0.is_paused
    }

    /// Of its definition in the config, with the `vars` that it uses.
    async fn revision(&self) -> Option<&str> {
        self.0.revision.as_deref()
    }

    /// Null if it has none, or the worker that answers is not the writer.
    async fn rollout(&self) -> Option<&RolloutView> {
        self.0.rollout.as_ref()
    }

    async fn counts(&self) -> &RuleCounts {
        &self.0.counts
    }

    /// The first 20 of its verdicts that need attention. `verdicts` has them all.
    async fn failures(&self, context: &Context<'_>) -> Answer<Vec<VerdictReport>> {
        answer(self.0.failures(access_of(context))).await
    }

    /// As YAML, without the values of Secrets and `vars`. It takes `get` on `rules.chandler.dev`.
    async fn definition(&self, context: &Context<'_>) -> Answer<String> {
        let access = access_of(context);
        limit_faults(access, Some(self.0.definition(access).await))
    }
}
