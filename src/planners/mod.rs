//! Planners: pure functions from one subject to its claims and a verdict. None knows another.
//! A new planner is its module, which has its keys and its names, and one line in `sections!` below.

pub mod brokers;
mod claim;
mod consent;
mod draft;
mod exports;
pub mod pipelines;
pub mod rollout;
mod rules;
mod section;
#[cfg(test)]
mod tests;

use serde_json::Value;

pub use claim::{Adopt, Body, Claim, ClaimPolicy};
pub use rules::Rule;
pub use section::{Definition, Section, SharedSettings, WrittenDefinition};

use crate::object::{Key, Kind, KindSpec, Object, Selector};
use crate::protocol::{Reason, Verdict};
use crate::tracking::{Unknown, View};

// Each key of the config file that belongs to planners, with its type. An earlier one has first choice of names.
section::sections! {
    /// A default Knative Broker for each namespace that asks for one.
    #[schemars(with = "Option<brokers::Brokers>")]
    brokers: brokers::Brokers,
    /// An endpoint's address as a ConfigMap, a Secret or a Service.
    #[schemars(with = "Option<exports::Exports>")]
    exports: exports::Exports,
    /// Tekton pipelines and their RBAC.
    #[schemars(with = "Option<pipelines::Pipelines>")]
    pipelines: pipelines::Pipelines,
    /// Each says what should exist for every object of some kind.
    rules: rules::Rules,
}

pub trait Planner: Send + Sync {
    /// The name that ownership marks store. It has no slash.
    fn name(&self) -> &str;

    /// The kinds of the objects that the planner plans for.
    fn subjects(&self) -> &[Kind];

    /// The other kinds that the planner reads, and those that it claims.
    fn uses(&self) -> Vec<KindSpec>;

    /// Whether released targets are kept, even those whose marks were written under a policy to delete.
    fn keeps(&self, kind: &Kind) -> bool;

    /// Like `keeps`, for the fields of released patches.
    fn keeps_patches(&self) -> bool {
        false
    }

    /// Whether any claim can have the mode `once`, which has to be recorded on its subject.
    fn has_once(&self) -> bool {
        false
    }

    /// Whether a subject's plan is sure to stay the same through this change of it. False is always right.
    fn ignores_change(&self, _old: &Object, _new: &Object) -> bool {
        false
    }

    /// The message of the verdict `Selected`, if it is the same for every subject. It saves planning again for it.
    fn message_when_selected(&self) -> Option<&'static str> {
        None
    }

    /// Whether any plan can have entities.
    fn has_entities(&self) -> bool {
        false
    }

    /// The type of a condition that every subject gets without `statusCondition`, along with [`Plan::status`].
    fn own_condition(&self) -> Option<&'static str> {
        None
    }

    /// Completes a [`Plan::status`] with what only the writer knows.
    fn fill_status(&self, _status: &mut Value, _state_of: &dyn Fn(&Key) -> TargetState) {}

    /// The permissions that the planner needs, besides writing its targets.
    fn grants(&self) -> Vec<Grant> {
        Vec::new()
    }

    /// Whether the target's namespace is known not to want it. No hold keeps such a target, or a subject could keep
    /// what it has elsewhere by making itself unplannable.
    fn lacks_consent(&self, _subject: &Key, _target: &Key, _view: &mut View<'_>) -> bool {
        false
    }

    /// Plans for one subject. The plan must depend on nothing but the config, the subject and what is read
    /// through the view.
    fn plan(&self, subject: &Object, view: &mut View<'_>) -> Plan;
}

/// How far the writer has got with a target.
#[derive(Debug, Clone, PartialEq)]
pub enum TargetState {
    /// It is as claimed, or is left to somebody else on purpose.
    AsMeant,
    Pending,
    Unmet(Verdict),
}

/// The permission to bind a role, or to write one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grant {
    pub verb: &'static str,
    pub resource: String,
    /// The role's name, or None if that depends on the subject.
    pub name: Option<String>,
}

/// What one planner says about one subject.
#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub claims: Vec<Claim>,
    pub hold: Hold,
    /// For the catalog. Each body is a whole entity that has passed Backstage's rules.
    pub entities: Vec<Claim>,
    /// An entity could not be made, so those that the subject had stay.
    pub holds_entities: bool,
    pub verdict: Verdict,
    /// The verdict is about this object's absence, and gives way to `Waiting` while anything claims it.
    pub awaits: Option<Key>,
    /// Fields for the subject's status, if the planner has a condition of its own. A null removes its field.
    pub status: Value,
    /// While a rollout is under way: what it means for the subject.
    pub staging: Option<Box<rollout::Staging>>,
}

/// What a planner cannot know about. A held target is neither written nor released.
#[derive(Debug, Clone, PartialEq)]
pub enum Hold {
    Targets(Vec<Key>),
    /// Every target that records this subject as a claimant, and that this plan does not claim.
    Subject,
}

impl Plan {
    pub fn claiming(claims: Vec<Claim>, reason: Reason, message: impl Into<String>) -> Self {
        let verdict = Verdict::new(reason, message);
        Self {
            claims,
            hold: Hold::Targets(Vec::new()),
            entities: Vec::new(),
            holds_entities: false,
            verdict,
            awaits: None,
            status: Value::Null,
            staging: None,
        }
    }

    /// Makes a plan without claims, which releases whatever the subject had.
    pub fn nothing(reason: Reason, message: impl Into<String>) -> Self {
        Self::claiming(Vec::new(), reason, message)
    }

    /// Makes a plan without claims, which holds whatever the subject had.
    pub fn holding(reason: Reason, message: impl Into<String>) -> Self {
        Self { hold: Hold::Subject, ..Self::nothing(reason, message) }
    }
}

impl From<Unknown> for Plan {
    fn from(Unknown(kind): Unknown) -> Self {
        Self::holding(
            Reason::Held,
            format!("The plan depends on {kind}, of which not enough is known yet. Nothing is changed meanwhile."),
        )
    }
}

/// Makes the plan of a subject that a selector leaves out. Its verdict says which labels would get it selected.
fn not_selected(selector_name: &str, selector: &Selector, subject: &Object) -> Plan {
    let key = &subject.key;
    // Nobody can change that label.
    let remedy = selector.remedy(&subject.labels).filter(|edits| !edits.contains("kubernetes.io/metadata.name"));
    let advice = match remedy {
        Some(edits) if !is_one_word(key.name()) => format!("These labels would: {edits}"),
        Some(edits) => {
            let place = if key.namespace().is_empty() { String::new() } else { format!(" -n {}", key.namespace()) };
            let kind = key.kind().to_string().to_lowercase();
            format!("This would: kubectl label --overwrite {kind} {}{place} {edits}", key.name())
        }
        None => "No label would; change the selector.".to_owned(),
    };
    Plan::nothing(Reason::NotSelected, format!("{selector_name} does not select it. {advice}"))
}

/// Whether a shell and kubectl both take the name as it is. Some kinds, such as Roles, allow almost any name.
fn is_one_word(name: &str) -> bool {
    !name.starts_with('-') && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._:".contains(c))
}
