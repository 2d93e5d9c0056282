//! What nearly empty clusters add to a hub that has one. Each has one Namespace, and a listing of every kind.

use std::time::Duration;

use super::Sizes;
use super::hub::{hub_settles, megabytes_of, settled_hub, share_of_a_core};
use super::members::Members;
use crate::benchmark::table::Target::AtMost;
use crate::benchmark::{Bench, Figures, Line};
use crate::support::tell;

pub fn idle(bench: &Bench) -> Vec<Line> {
    let Sizes { clusters, seconds, .. } = Sizes::of(bench);
    let window = Duration::from_secs(seconds as u64);
    let run = || {
        tell(&format!("fleet-idle: a hub with one cluster, and then {clusters} more"));
        let mut members = Members::listed(&bench.kafka, 1, 1);
        let hub = settled_hub(&members);
        let cpu_before = share_of_a_core(&hub, window / 2);
        let memory_before = megabytes_of(&hub, "VmRSS");
        members.add(clusters);
        hub_settles(&hub, &members);
        let cpu = share_of_a_core(&hub, window) - cpu_before;
        let memory = megabytes_of(&hub, "VmRSS") - memory_before;
        Figures::default().with("memory", memory / clusters as f64).with("cpu", cpu * 100.0)
    };
    let [runs] = bench.interleave([&run]);
    vec![
        Line::alone("Memory that an idle cluster adds, MB", runs.of("memory")).target(AtMost(0.5)),
        Line::alone(&format!("CPU that {clusters} idle clusters add, % of a core"), runs.of("cpu"))
            .target(AtMost(5.0 * clusters as f64 / 1000.0)),
    ]
}
