//! chandler turns Kubernetes watch and audit events into namespace effects and a catalog.
//! `docs/architecture.md` says how the modules fit together.

mod catalog;
mod cli;
mod cluster;
mod config;
mod engine;
mod intake;
mod kafka;
mod mirror;
mod object;
mod planners;
mod relay;
mod results;
mod schedule;
mod telemetry;
mod tracking;
mod web;
mod worker;

fn main() -> std::process::ExitCode {
    // A panic in one task would leave the others running on a half-updated engine. A restart loses nothing.
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !kafka::expects_panic() {
            report(panic);
            std::process::abort();
        }
    }));
    cli::run()
}
