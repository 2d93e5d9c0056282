//! What nearly empty clusters add to a hub that has one. Each has one Namespace, and a listing of every kind.

use std::time::Duration;

use super::Sizes;
use super::hub::{megabytes_of, settled_hub, share_of_a_core};
use super::members::Members;
use crate::benchmark::table::Target::AtMost;
use crate::benchmark::{Bench, Figures, Line};
use crate::support::tell;

pub fn idle(bench: &Bench) -> Vec<Line> {
    let Sizes { clusters, seconds, .. } = Sizes::of(bench);
    let window = Duration::from_secs(seconds as u64);
    let cpu_and_memory = |clusters: usize| {
        tell(&format!("fleet-idle: a hub with {clusters} of them"));
        let members = Members::listed(&bench.kafka, clusters, 1);
        let hub = settled_hub(&members);
        (share_of_a_core(&hub, window), megabytes_of(&hub, "VmRSS"))
    };
    let run = || {
        let (base_cpu, base_memory) = cpu_and_memory(1);
        let (cpu, memory) = cpu_and_memory(1 + clusters);
        let figures = Figures::default().with("memory", (memory - base_memory) / clusters as f64);
        figures.with("cpu", (cpu - base_cpu) * 100.0)
    };
    let [runs] = bench.interleave([&run]);
    vec![
        Line::alone("Memory that an idle cluster adds, MB", runs.of("memory")).target(AtMost(0.5)),
        Line::alone(&format!("CPU that {clusters} idle clusters add, % of a core"), runs.of("cpu"))
            .target(AtMost(5.0 * clusters as f64 / 1000.0)),
    ]
}
