//! What one cluster's topic lacks, in words.

use std::collections::BTreeSet;

use super::extent::names;

const MAX_KINDS: usize = 6;

/// Each set has the names of kinds.
#[derive(Clone, Default)]
pub struct Gaps {
    /// Plans read them, and they have no complete listing.
    pub unlisted_inputs: BTreeSet<String>,
    /// Plans read them, and the relay has left something out.
    pub partial_inputs: BTreeSet<String>,
    /// They are only written, and have no complete listing.
    pub unlisted_targets: BTreeSet<String>,
    /// They are claimed, and only our own objects of them are listed.
    pub only_marked: BTreeSet<String>,
    pub has_bad_records: bool,
}

impl Gaps {
    pub(super) fn is_plan_incomplete(&self) -> bool {
        !self.unlisted_inputs.is_empty() || !self.partial_inputs.is_empty()
    }

    /// `window` is how far back the topic was read.
    pub(super) fn problems(&self, window: &str) -> impl Iterator<Item = String> {
        let unlisted = list(&self.unlisted_inputs).map(|kinds| {
            format!(
                "Planned only in part: the topic's last {window} have no complete listing of {kinds}. \
                 A relay lists what its own config needs, so give it this one first."
            )
        });
        let partial = list(&self.partial_inputs).map(|kinds| {
            format!(
                "Planned only in part: the relay has left out some of {kinds}. \
                 An object is too large, or the relay's config has no use for a Secret's type."
            )
        });
        unlisted.into_iter().chain(partial)
    }

    /// What is normal for a topic, or for a config that writes a new kind. Each is to be followed by a place.
    pub(super) fn remarks(&self) -> impl Iterator<Item = String> {
        let unlisted = list(&self.unlisted_targets).map(|kinds| format!("Which of {kinds} exist, with no listing"));
        let marked = list(&self.only_marked).map(|kinds| format!("Whether somebody else's {kinds} is in the way"));
        let bad = self.has_bad_records.then(|| "Records that cannot be read".to_owned());
        [unlisted, marked, bad].into_iter().flatten()
    }
}

fn list(kinds: &BTreeSet<String>) -> Option<String> {
    (!kinds.is_empty()).then(|| names(kinds.iter().map(String::as_str), MAX_KINDS))
}
