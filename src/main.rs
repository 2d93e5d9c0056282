//! chandler turns Kubernetes watch and audit events into namespace effects and a catalog.
//! `docs/architecture.md` says how the modules fit together.

mod archives;
mod backstage;
mod catalog;
mod cli;
mod cluster;
mod disk;
mod drift;
mod engine;
mod fleet;
mod intake;
mod kafka;
mod lead;
mod mirror;
mod object;
mod panics;
mod planners;
mod policy;
mod protocol;
mod publish;
mod query;
mod relay;
mod schedule;
mod settings;
mod shard;
mod syntax;
mod telemetry;
#[cfg(test)]
mod testing;
mod tracking;
mod web;

/// glibc's allocator is slow to free on one thread what another has allocated, and keeps what a burst has used.
/// The unit tests have an allocator that counts.
#[cfg(all(target_os = "linux", target_arch = "x86_64", not(test)))]
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

fn main() -> std::process::ExitCode {
    panics::abort_on_panic();
    let status = cli::run();
    telemetry::flush_spans();
    status
}
