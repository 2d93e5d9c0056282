//! The fields of a rule.

use async_graphql::{Context, Object};

use super::{Answer, access_of, answer, limit_faults};
use crate::query::views::rules::{RolloutView, RuleCounts, RuleReport, RuleSource, RuleVerdictCount};
use crate::query::views::summary::EffectCount;
use crate::query::views::verdicts::VerdictReport;

pub struct Rule(pub RuleReport);

/// A rule, or a built-in planner.
#[Object]
impl Rule {
    async fn name(&self) -> &str {
        &self.0.name
    }

    async fn built_in(&self) -> bool {
        self.0.source == RuleSource::BuiltIn
    }

    async fn source(&self) -> RuleSource {
        self.0.source
    }

    /// False for a Rule object that cannot be used, and so holds its targets.
    async fn valid(&self) -> bool {
        self.0.is_valid()
    }

    /// Why it is not valid. It takes the same permission as `definition`.
    async fn error(&self, context: &Context<'_>) -> Answer<String> {
        let access = access_of(context);
        limit_faults(access, self.0.flaw(access).await.transpose())
    }

    /// The kinds of its subjects, like `namespaces/v1`. There are none if it is turned off or not valid.
    async fn subject_schemas(&self) -> &[String] {
        &self.0.subject_schemas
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

    /// Its subjects and its targets, by verdict. A target that is as claimed has none.
    async fn verdicts(&self) -> Vec<RuleVerdictCount> {
        self.0.verdict_counts()
    }

    /// Its targets, by state.
    async fn effects(&self) -> Vec<EffectCount> {
        self.0.effect_counts()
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
