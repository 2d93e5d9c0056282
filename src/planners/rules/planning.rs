//! Plans one rule for a subject that it selects: renders its templates, and claims what they make.

use std::collections::BTreeMap;

use serde_json::Value;

use super::evaluator::Evaluator;
use super::options::{Options, is_true};
use super::patch::subject_after;
use super::target::RenderedTarget;
use super::{RuleFailure, RulePlanner};
use crate::object::{Key, Object, OnRelease};
use crate::planners::draft::Draft;
use crate::planners::{Adopt, Body, Claim, ClaimPolicy, Plan, consent};
use crate::protocol::{Reason, Verdict};
use crate::tracking::View;

pub const APPLIES: &str = "The rule applies.";
/// How many targets one rule may make for one subject.
const MAX_TARGETS: usize = 500;
/// How far the chain of a subject's claimants is traced, to find a rule that feeds on its own output.
const MAX_ANCESTORS: usize = 16;

impl RulePlanner {
    pub(super) fn try_plan(&self, subject: &Object, view: &mut View<'_>) -> Result<Plan, RuleFailure> {
        let mut evaluator = self.evaluator_for(subject, view);
        if let Some(when) = &self.when
            && !is_true("when", when, &mut evaluator)?
        {
            return Ok(Plan::nothing(Reason::NotSelected, format!("`when` is false: {}", when.source)));
        }
        if self.descends_from_own_target(subject, evaluator.view()) {
            let message = "The rule's own output is its subject, which would never end. Narrow its selector or `when`.";
            return Ok(Plan::holding(Reason::Loop, message));
        }
        let mut draft = Draft::default();
        let mut rendered = Vec::new();
        for item in self.items(&mut evaluator)? {
            evaluator.set_item(item);
            for object in &self.objects {
                rendered.extend(object.render(&mut evaluator)?);
            }
            for patch in &self.patches {
                rendered.extend(patch.render(&self.name, &mut evaluator)?);
            }
            for copy in &self.copies {
                let copies = copy.render(&self.name, &mut evaluator)?;
                if copies.len() > 1 && rendered.len() + copies.len() > MAX_TARGETS {
                    let count = copies.len();
                    return Err(
                        format!("a copy has {count} sources, and one subject may have {MAX_TARGETS} targets").into()
                    );
                }
                rendered.extend(copies);
            }
            self.add_entities(&mut draft, &mut evaluator)?;
        }
        let plan = self.plan_of(subject, rendered, draft, view)?;
        let own_patch = plan.claims.iter().find(|claim| *claim.target.host() == subject.key);
        if own_patch.is_some_and(|claim| self.would_end_itself(claim, subject, view)) {
            let message = "Its patch would make the rule stop applying to it, and be taken away again without end. \
                           Select by something that the patch does not set. To set only what is missing, use mode: ifAbsent.";
            return Ok(Plan::holding(Reason::Loop, message));
        }
        Ok(plan)
    }

    fn evaluator_for<'a, 'm>(&'a self, subject: &'a Object, view: &'a mut View<'m>) -> Evaluator<'a, 'm> {
        let mut evaluator = Evaluator::new(subject, &self.lookups, &self.scope, view);
        evaluator.secret_place = self.passes_secret_data.then_some("in a rule with a Secret");
        evaluator
    }

    /// An entity that cannot be made spoils no other, and no object.
    fn add_entities(&self, draft: &mut Draft, evaluator: &mut Evaluator<'_, '_>) -> Result<(), RuleFailure> {
        for entity in &self.entities {
            let flaw = match entity.render(evaluator) {
                Ok(Some(claim)) if !draft.claim_entity(claim.clone()) => {
                    format!("{} is rendered twice, differently", claim.target).into()
                }
                Ok(_) => continue,
                Err(RuleFailure::Error(flaw)) => flaw,
                Err(unknown) => return Err(unknown),
            };
            let message = format!("{}. None of its entities is removed meanwhile.", self.describe(&flaw));
            draft.hold_entities(Verdict::new(Reason::RuleError, message));
        }
        Ok(())
    }

    /// Whether the subject, once it has this patch, would no longer be given one. A failure is no answer to that.
    fn would_end_itself(&self, claim: &Claim, subject: &Object, view: &mut View<'_>) -> bool {
        let Some(patched) = subject_after(claim, subject) else { return false };
        self.selector_against(&patched).is_some() || self.renders_patch(&claim.target, &patched, view) == Ok(false)
    }

    fn renders_patch(&self, target: &Key, subject: &Object, view: &mut View<'_>) -> Result<bool, RuleFailure> {
        let mut evaluator = self.evaluator_for(subject, view);
        if let Some(when) = &self.when
            && !is_true("when", when, &mut evaluator)?
        {
            return Ok(false);
        }
        for item in self.items(&mut evaluator)? {
            evaluator.set_item(item);
            for patch in &self.patches {
                if patch.render(&self.name, &mut evaluator)?.is_some_and(|rendered| rendered.target == *target) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    /// Returns the items of `forEach`. A rule without it has one item, which no expression can see.
    fn items(&self, evaluator: &mut Evaluator<'_, '_>) -> Result<Vec<Value>, RuleFailure> {
        let Some(for_each) = &self.for_each else { return Ok(vec![Value::Null]) };
        let items = match evaluator.evaluate(for_each)? {
            Some(Value::Array(items)) => items,
            Some(Value::Object(map)) => map.into_iter().map(|(key, _)| key.into()).collect(),
            None => Vec::new(),
            Some(_) => return Err(for_each.failure("`forEach` must be a list or a map".to_owned())),
        };
        let targets = items.len() * (self.objects.len() + self.copies.len() + self.patches.len() + self.entities.len());
        if targets > MAX_TARGETS {
            let message =
                format!("`forEach` would make {targets} objects for one subject, and the limit is {MAX_TARGETS}");
            return Err(for_each.failure(message));
        }
        Ok(items)
    }

    /// Whether this rule made the subject, or what the subject was made for, and so on.
    fn descends_from_own_target(&self, subject: &Object, view: &mut View<'_>) -> bool {
        let claimants_of = |object: &Object| object.marks().map(|marks| marks.claimants.clone()).unwrap_or_default();
        let mut generation = claimants_of(subject);
        for _ in 0..MAX_ANCESTORS {
            if generation.iter().any(|claimant| claimant.planner == self.name) {
                return true;
            }
            let parent = generation.first().map(|claimant| &claimant.subject).filter(|key| view.mirrors(key.kind()));
            let Some(parent) = parent.and_then(|key| view.get(key).ok().flatten()) else { return false };
            generation = claimants_of(&parent);
        }
        false
    }

    /// Claims each rendered target that has consent. One that lacks it spoils no other.
    fn plan_of(
        &self,
        subject: &Object,
        rendered: Vec<RenderedTarget<'_>>,
        mut draft: Draft,
        view: &mut View<'_>,
    ) -> Result<Plan, RuleFailure> {
        // All of a rule's patches of one object are one target. None while any of them waits.
        let mut patches: BTreeMap<Key, Option<Claim>> = BTreeMap::new();
        for RenderedTarget { target, options, body } in rendered {
            if target == subject.key {
                return Err(format!("{target} is the rule's own subject, which a rule can only patch").into());
            }
            let twice = || format!("{target} is rendered twice, differently");
            match (consent::refusal(&subject.key, &target, self.allowance(), view)?, body) {
                (Some(refusal), _) => draft.note(refusal),
                (None, Err(why)) => {
                    if target.is_patch() {
                        patches.insert(target.clone(), None);
                    }
                    draft.hold(target.clone(), why);
                }
                (None, Ok(body)) => {
                    let claim = Claim { policy: self.policy(&target, options), target: target.clone(), body };
                    if !target.is_patch() {
                        if !draft.claim(claim) {
                            return Err(twice().into());
                        }
                    } else if let Some(earlier) = patches.entry(target.clone()).or_insert(Some(claim.clone())) {
                        *earlier = merge_patches(earlier, claim).ok_or_else(twice)?;
                    }
                }
            }
        }
        for claim in patches.into_values().flatten() {
            draft.claim(claim);
        }
        Ok(draft.finish(APPLIES))
    }

    fn policy(&self, target: &Key, options: &Options) -> ClaimPolicy {
        let is_kept = self.is_kept(Some(options), !target.is_patch() && target.kind().holds_data());
        let on_release = if is_kept { OnRelease::Keep } else { OnRelease::Delete };
        if target.is_patch() {
            return ClaimPolicy { on_release, mode: options.mode.unwrap_or_default(), ..ClaimPolicy::default() };
        }
        let adopt = if self.adopt { Adopt::Any } else { Adopt::Never };
        ClaimPolicy { on_release, mode: options.mode.unwrap_or(self.mode), adopt, ..ClaimPolicy::default() }
    }
}

/// None if they give a field two values, or differ in `mode`, `force` or `onRelease`.
fn merge_patches(earlier: &Claim, later: Claim) -> Option<Claim> {
    if *earlier == later {
        return Some(later);
    }
    let merged = earlier.body.patch().merged_with(&later.body.patch())?;
    (earlier.policy == later.policy).then(|| Claim { body: Body::of_patch(&merged), ..later })
}
