//! What `plan` says of Rule objects themselves: those that cannot be used, and those that are lost.

use super::{Entry, PlanReport};
use crate::cli::live::LiveFindings;
use crate::engine::{Engine, LOSS_ADVICE};
use crate::protocol::{Reason, Verdict};

impl PlanReport {
    pub(super) fn add_rule_objects(&mut self, engine: &Engine, live: Option<&LiveFindings>) {
        let setup = engine.setup();
        for (name, flaw) in setup.invalid_rule_objects() {
            let verdict = Verdict::new(Reason::RuleError, format!("It cannot be used: {flaw}"));
            self.add("", Entry::of_verdict(&format!("Rule {name}"), &verdict, true));
        }
        let definitions = setup.registry.definitions().iter().filter(|definition| definition.is_rule_object);
        let warnings = definitions.flat_map(|definition| &definition.warnings);
        self.add_section("Rule objects", &warnings.map(|warning| warning.message.clone()).collect::<Vec<_>>());

        let Some(live) = live else { return };
        for batch in engine.lost_batches(&live.state) {
            let verdict = Verdict::new(Reason::DeletionHeld, format!("{LOSS_ADVICE} {batch}"));
            self.add("", Entry::of_verdict(&batch.planner, &verdict, true));
        }
    }
}
