//! The planners of one cluster, by name, from any number of sources.
//!
//! A name is Ready, Invalid or Unknown, or else known to be absent. Only absence releases a planner's targets.

use crate::object::{Claimant, Kind};
use crate::planners::{Definition, Planner};
use crate::protocol::{Reason, Verdict};
use crate::settings::Flaw;

/// Findings of the catalog are counted under this name, so no planner may have it.
const CATALOG: &str = "catalog";

/// What one source of planners has to say.
pub struct Offer {
    pub definitions: Vec<Definition>,
    /// None if the source has been read whole, so that a name which it leaves out is not one of its own.
    pub gap: Option<Gap>,
}

/// Why a source may have names that it does not offer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    Unread,
    /// Rule objects have gone with their CRD, or have been turned off.
    Lost,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum NameStatus<'a> {
    Ready,
    /// The name is defined, and the definition cannot be used.
    Invalid(&'a Flaw),
    /// No source has defined it, and one that has not been read whole still may.
    Unknown(Gap),
    /// Every source has been read whole, and none defines the name.
    Absent,
}

pub struct Registry {
    /// The definitions, in the order of their sources.
    /// Of two with one name, the later is invalid and the earlier counts.
    definitions: Vec<Definition>,
    gap: Option<Gap>,
}

impl Registry {
    pub fn new(offers: impl IntoIterator<Item = Offer>) -> Self {
        let mut registry = Self { definitions: Vec::new(), gap: None };
        for offer in offers {
            registry.gap = registry.gap.or(offer.gap);
            for mut definition in offer.definitions {
                if let Some(holder) = registry.holder_of(&definition.name) {
                    let message = format!("the name is taken by {holder}; choose another");
                    definition.planners = Err(definition.flaw(&message));
                }
                registry.definitions.push(definition);
            }
        }
        registry
    }

    /// Says what has the name, if anything does.
    pub(super) fn holder_of(&self, name: &str) -> Option<String> {
        match self.get(name) {
            Some(earlier) if earlier.line > 0 => Some(format!("the rule at {}:{}", earlier.file.name, earlier.line)),
            None if name != CATALOG => None,
            _ => Some("a built-in planner".to_owned()),
        }
    }

    /// Makes a flaw at the rule with that name. For a built-in planner it is a flaw of the config as a whole.
    pub fn flaw_of(&self, name: &str, message: String) -> Flaw {
        match self.get(name) {
            Some(definition) if definition.line > 0 => definition.flaw(&message),
            _ => message.into(),
        }
    }

    /// Whether the name's file is the same in both, so that none of its lines has moved.
    pub fn has_same_file(&self, other: &Self, name: &str) -> bool {
        self.get(name).map(|definition| &definition.file) == other.get(name).map(|definition| &definition.file)
    }

    pub fn get(&self, name: &str) -> Option<&Definition> {
        self.definitions.iter().find(|definition| definition.name == name)
    }

    fn status(&self, name: &str) -> NameStatus<'_> {
        match self.get(name).map(|definition| &definition.planners) {
            Some(Ok(_)) => NameStatus::Ready,
            Some(Err(flaw)) => NameStatus::Invalid(flaw),
            None => self.gap.map_or(NameStatus::Absent, NameStatus::Unknown),
        }
    }

    pub fn gap(&self) -> Option<Gap> {
        self.gap
    }

    pub fn is_rule_object(&self, name: &str) -> bool {
        self.get(name).is_some_and(|definition| definition.is_rule_object)
    }

    pub fn is_invalid_or_unknown(&self, name: &str) -> bool {
        matches!(self.status(name), NameStatus::Invalid(_) | NameStatus::Unknown(_))
    }

    /// The verdict on the subjects of a planner that is invalid or unknown.
    pub fn why_not_ready(&self, name: &str) -> Option<Verdict> {
        let cause = match self.status(name) {
            NameStatus::Invalid(Flaw { message, .. }) => {
                format!(
                    "The definition of {name} is invalid: {message}{}",
                    if message.ends_with('?') { "" } else { "." }
                )
            }
            NameStatus::Unknown(Gap::Unread) => format!("The definition of {name} is not known yet."),
            NameStatus::Unknown(Gap::Lost) => {
                format!("{name} may be a Rule object, and those have gone with their CRD or are turned off.")
            }
            NameStatus::Ready | NameStatus::Absent => return None,
        };
        Some(Verdict::new(Reason::Held, format!("{cause} Nothing is changed meanwhile.")))
    }

    pub fn first_flaw(&self) -> Option<&Flaw> {
        self.definitions.iter().find_map(|definition| definition.planners.as_ref().err())
    }

    pub fn definitions(&self) -> &[Definition] {
        &self.definitions
    }

    /// The same names, each with what `replace` makes of its definition.
    pub fn with_each(&self, replace: impl FnMut(&Definition) -> Definition) -> Self {
        Self { definitions: self.definitions.iter().map(replace).collect(), gap: self.gap }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.definitions.iter().map(|definition| definition.name.as_str())
    }

    /// Whether the name stands for the same planners in both.
    pub fn defines_like(&self, other: &Self, name: &str) -> bool {
        let text = self.get(name).map(|definition| &definition.text);
        text == other.get(name).map(|definition| &definition.text) && self.status(name) == other.status(name)
    }

    /// Whether the released targets of that name are kept, whatever their marks say.
    pub fn keeps_all_of(&self, name: &str) -> bool {
        self.get(name).is_some_and(|definition| definition.keeps_all)
    }

    pub fn is_paused(&self, name: &str) -> bool {
        self.get(name).is_some_and(|definition| definition.paused)
    }

    pub fn status_condition(&self, name: &str) -> Option<&str> {
        Some(&self.get(name)?.status_condition.as_ref()?.0)
    }

    /// The types of the conditions that the planner puts on its subjects: the one that is asked for, and its own.
    pub fn conditions_of(&self, planner: &dyn Planner) -> impl Iterator<Item = &str> + use<'_> {
        let asked_for = self.status_condition(planner.name());
        let own = planner.own_condition().filter(|own| Some(*own) != asked_for);
        asked_for.into_iter().chain(own)
    }

    pub fn warnings(&self) -> impl Iterator<Item = &Flaw> {
        self.definitions.iter().flat_map(|definition| &definition.warnings)
    }

    /// Returns the planners that are ready.
    pub fn planners(&self) -> impl Iterator<Item = &dyn Planner> {
        self.definitions.iter().flat_map(|definition| &definition.planners).flatten().map(AsRef::as_ref)
    }

    pub fn planners_for<'a, 'k>(&'a self, kind: &'k Kind) -> impl Iterator<Item = &'a dyn Planner> + use<'a, 'k> {
        self.planners().filter(move |planner| planner.subjects().contains(kind))
    }

    pub fn has_planner_for(&self, kind: &Kind) -> bool {
        self.planners_for(kind).next().is_some()
    }

    /// Finds the claimant's planner. Returns None if it is not ready, or no longer plans for the subject's kind.
    pub fn planner_of(&self, claimant: &Claimant) -> Option<&dyn Planner> {
        let kind = claimant.subject.kind();
        self.planners().find(|planner| planner.name() == claimant.planner && planner.subjects().contains(kind))
    }
}
