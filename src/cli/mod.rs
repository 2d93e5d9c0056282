//! The commands. Exit status: 0 done, 1 failed, 2 bad usage, config or input.

mod demo;
mod diff;
mod entities;
mod fleet;
mod fleet_plan;
mod listen;
mod live;
mod load;
mod manifests;
mod plan;
mod relay;
mod release;
mod report;
mod serve;
mod template;
mod test;

use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::disk::read_config;
use crate::fleet::Loaded;
use crate::object::name::counted;
use crate::policy::{ConfigError, Source};
use crate::settings::Label;
use listen::Listen;

/// Turns Kubernetes watch and audit events into namespace effects and a catalog.
#[derive(Parser)]
#[command(version)]
struct Cli {
    /// The config: a file, a folder of them, or manifests with its ConfigMap. Without one, every key has its default
    #[arg(short, long, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// With a hub's config: act for this member of its fleet, with its name, labels, access and topic
    #[arg(long, global = true, value_name = "NAME")]
    cluster: Option<Label>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run the worker: take events, plan, and announce or write the effects
    Serve(serve::ServeOptions),
    /// Show what each namespace should contain and why, from files, a cluster or a fleet. It writes nothing
    Plan(plan::PlanOptions),
    /// Check rules against test files of objects and what they should get. It needs no cluster
    Test(test::TestOptions),
    /// Publish the cluster's changes and audit events as CloudEvents
    Relay(relay::RelayOptions),
    /// Print Kubernetes manifests that follow from the config
    #[command(subcommand)]
    Manifests(manifests::Manifest),
    /// List every target in the cluster and, with --yes, let go of them all
    Release(release::ReleaseOptions),
    /// List a hub's clusters, or forget one
    #[command(subcommand)]
    Fleet(fleet::FleetCommand),
    /// Print a script with which a shell completes chandler's commands and flags
    Completions { shell: clap_complete::Shell },
}

impl Command {
    fn is_about_an_installation(&self) -> bool {
        match self {
            Self::Plan(options) => options.live,
            Self::Manifests(manifest) => manifest.follows_config(),
            Self::Release(_) => true,
            Self::Serve(_) | Self::Relay(_) | Self::Test(_) | Self::Fleet(_) | Self::Completions { .. } => false,
        }
    }

    /// Its name, if it would take the kubeconfig's cluster for the one that the config is about.
    fn name_if_about_one_cluster(&self) -> Option<&'static str> {
        match self {
            Self::Plan(options) if options.live => Some("plan --live"),
            Self::Release(_) => Some("release"),
            _ => None,
        }
    }
}

/// Why a command ends with a status other than 0.
struct Exit {
    status: u8,
    message: String,
}

impl Exit {
    fn usage(message: impl std::fmt::Display) -> Self {
        Self { status: 2, message: format!("{message:#}") }
    }

    fn failed(message: impl std::fmt::Display) -> Self {
        Self { status: 1, message: format!("{message:#}") }
    }
}

impl From<anyhow::Error> for Exit {
    fn from(error: anyhow::Error) -> Self {
        Self::failed(error)
    }
}

impl From<ConfigError> for Exit {
    fn from(error: ConfigError) -> Self {
        Self::usage(error)
    }
}

pub fn run() -> ExitCode {
    match execute(Cli::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(Exit { status, message }) => {
            note(format!("error: {message}"));
            ExitCode::from(status)
        }
    }
}

fn execute(Cli { config: path, cluster, command }: Cli) -> Result<(), Exit> {
    if cluster.is_some() && matches!(command, Command::Serve(_) | Command::Test(_) | Command::Fleet(_)) {
        return Err(Exit::usage("--cluster is for plan, relay, manifests and release"));
    }
    // A config may load only with the `vars` of a test file.
    if let Command::Test(options) = &command {
        return test::run(options, path.as_deref());
    }
    // Against a real cluster, the defaults would pass for the worker's config, and show its rules' targets as released.
    if path.is_none() && command.is_about_an_installation() {
        note("note: without -c this uses the default config, which may not be the worker's");
    }
    let source = match (&path, &command) {
        (Some(path), _) => read_config(path)?,
        (None, Command::Serve(options)) if options.fleet => demo::fleet::config(),
        // Whoever gives it a Rule object, and no config, means that Rule to count.
        (None, Command::Plan(options)) if !options.live && !options.fleet => Source::for_rule_objects(),
        (None, Command::Serve(options)) if options.demo => demo::config(),
        (None, _) => Source::default(),
    };
    let mut loaded = Loaded::new(source)?;
    let plans_fleet = matches!(&command, Command::Plan(options) if options.fleet);
    if !plans_fleet && let Some(Label(member)) = &cluster {
        loaded = loaded.for_member(member)?;
    }
    if loaded.config.process.fleet.is_some()
        && let Some(name) = command.name_if_about_one_cluster()
    {
        return Err(Exit::usage(format!(
            "with a hub's config, {name} needs --cluster NAME, and a kubeconfig whose current context is that cluster"
        )));
    }
    // A server has them in its log.
    if !matches!(command, Command::Serve(_) | Command::Relay(_)) {
        for warning in loaded.warnings() {
            note(format!("warning: {warning}"));
        }
    }
    let runtime = runtime().map_err(Exit::failed)?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Serve(options) => serve::run(options, loaded, path).await,
            Command::Plan(options) if options.fleet => fleet_plan::run(options, loaded, cluster).await,
            Command::Plan(options) => plan::run(options, loaded.setup).await,
            Command::Test(_) => unreachable!("it has been run above"),
            Command::Relay(options) => relay::run(options, loaded, path).await,
            Command::Manifests(manifest) => manifests::run(manifest, &loaded).await,
            Command::Release(options) => release::run(options, loaded.setup).await,
            Command::Fleet(command) => fleet::run(command, &loaded).await,
            Command::Completions { shell } => print_completions(shell),
        }
    });
    // A task may be stuck reading stdin or writing stdout.
    runtime.shutdown_background();
    outcome
}

fn print_completions(shell: clap_complete::Shell) -> Result<(), Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "chandler", &mut script);
    print(&String::from_utf8_lossy(&script))
}

/// Builds a runtime of up to four threads.
/// The engine is behind one lock, so more threads would bring only their heaps, and more bodies parsed at once.
fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    if std::env::var_os("TOKIO_WORKER_THREADS").is_none() {
        builder.worker_threads(std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4)));
    }
    // Every subscription may compute on a thread of its own, and the engine's ticks must still get one.
    builder.max_blocking_threads(1024).enable_all().build()
}

/// Returns a token that is cancelled by SIGTERM or Ctrl-C. A second signal ends the process at once.
fn stop_signal() -> Result<CancellationToken, Exit> {
    let mut term = signal(SignalKind::terminate()).map_err(Exit::failed)?;
    let mut interrupt = signal(SignalKind::interrupt()).map_err(Exit::failed)?;
    let stop = CancellationToken::new();
    let token = stop.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! { _ = term.recv() => {}, _ = interrupt.recv() => {} }
            if token.is_cancelled() {
                std::process::exit(1);
            }
            tracing::info!("stopping");
            token.cancel();
        }
    });
    Ok(stop)
}

/// Writes to stdout. A reader that has had enough, such as `head`, is no error.
fn print(text: &str) -> Result<(), Exit> {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Exit::failed(format!("cannot write to stdout: {error}")))
        }
        _ => Ok(()),
    }
}

/// Writes one line to stderr.
fn note(text: impl AsRef<str>) {
    let _ = writeln!(std::io::stderr(), "{}", crate::object::name::printable(text.as_ref()));
}
