//! No subject gets a revision before its wave. The judge is the state that the API server has, and not the worker's.

use super::*;
use crate::object::Selector;

impl Run<'_> {
    pub fn approve_rollouts(&mut self) {
        self.choices.approved_rollouts = self.engine.rollouts(self.now).into_iter().map(|one| one.revision).collect();
        self.log_line(format!("approved: {:?}", self.choices.approved_rollouts));
        self.reload();
    }

    /// Checks a write of the rule `staged` at the moment when it is sent.
    pub fn check_wave(&mut self, call: &Call) {
        let Call::Apply { target, body, .. } = call else { return };
        let configured = self.engine.setup().unstaged();
        let rollout = configured.registry.get("staged").and_then(|definition| definition.rollout.as_ref());
        let written = &body["data"]["revision"];
        let (Some(rollout), true) = (rollout, written.is_string()) else { return };

        let record = &self.api.state.rollouts["staged"];
        let subject = Key::of_namespace(target.namespace());
        let labels = &self.engine.world().mirror.get(&subject).unwrap().labels;
        let reaching = record.progress.as_ref().filter(|progress| {
            let reached = &progress.reached;
            reached.all
                || reached.position.is_some_and(|last| rollout.position_of(&subject) <= last)
                || reached.selectors.iter().any(|text| Selector::parse(text).unwrap().matches(labels))
        });
        let expected = match reaching {
            Some(progress) => {
                self.reached.insert(if progress.waves_begun == 1 { "a first wave" } else { "a later wave" });
                configured.settings.vars["revision"].clone()
            }
            None => {
                self.reached.extend(record.progress.as_ref().map(|_| "a staged subject"));
                let completed =
                    record.completed.as_ref().unwrap_or_else(|| panic!("{target} is written before its wave"));
                serde_json::from_str::<Value>(&completed.config).unwrap()["vars"]["revision"].clone()
            }
        };
        assert_eq!(*written, expected, "{target} gets another revision than its wave has: {record:?}");
    }
}
