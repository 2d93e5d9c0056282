//! The counters that a worker with a given config can have, started at zero.

use strum::IntoEnumIterator;

use crate::config::Access;
use crate::engine::{Effect, Outcome, Setup};
use crate::telemetry::{counters, foresee};

pub fn foresee_for(Setup { config, planners, kinds }: &Setup) {
    let counters = counters();
    let refusals = ["malformed", "too_large", "overloaded", "unauthorized"];
    foresee(&counters.events, Outcome::iter().map(<&str>::from).chain(refusals).map(|outcome| [outcome]));
    kinds.iter().for_each(|spec| foresee(&counters.repairs, [[spec.group_resource().as_str()]]));
    foresee(&counters.reloads, [["loaded"], ["refused"]]);
    foresee(&counters.subscriptions_dropped, [["slow"], ["forbidden"], ["error"]]);
    if config.cluster.access == Access::Write {
        for planner in planners {
            foresee(&counters.effects, Effect::iter().map(|effect| [planner.name(), effect.into()]));
        }
    }
    if config.kafka.dead_letter_topic.is_some() {
        foresee(&counters.dead_letters, [["sent"], ["withheld"], ["dropped"]]);
    }
}
