//! The rows of a fleet, on real Kafka. `peers/load/member.go` makes the members' events from the captures.

mod events;
mod flood;
mod hub;
mod idle;
mod members;
mod replicas;

pub use events::events;
pub use flood::flood;
pub use idle::idle;
pub use replicas::replicas;

use super::Bench;

/// `integration/bench --help` says what each is.
struct Sizes {
    clusters: usize,
    objects: usize,
    events: usize,
    flood: usize,
    seconds: usize,
}

impl Sizes {
    fn of(bench: &Bench) -> Self {
        let size = |name: &str, full, tiny, least| {
            let name = format!("CHANDLER_BENCH_{name}");
            let Ok(text) = std::env::var(&name) else { return bench.size(full, tiny) };
            let size = text.parse().ok().filter(|size| *size >= least);
            size.unwrap_or_else(|| panic!("{name} must be a number of at least {least}"))
        };
        Self {
            clusters: size("CLUSTERS", 1000, 6, 3),
            objects: size("OBJECTS", 1000, 40, 1),
            events: size("EVENTS", 300_000, 600, 1),
            flood: size("FLOOD", 2_000_000, 2000, 1),
            seconds: size("SECONDS", 20, 1, 1),
        }
    }
}
