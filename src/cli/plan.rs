//! `chandler plan`: plans once, from files or a cluster, and prints the outcome.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use super::live::{LiveCluster, LiveFindings, namespace_of};
use super::load::{Loader, needs_other_kinds};
use super::manifests::{name_for, namespace_for};
use super::report::text::{self, Style};
use super::report::{PlanReport, markdown};
use super::{Exit, counted, entities, note, print};
use crate::archives;
use crate::backstage::Backstage;
use crate::cluster::Account;
use crate::engine::{Engine, Input, Setup};
use crate::object::name;
use crate::settings::{Access, Label};
use crate::syntax::yaml;

#[derive(clap::Args)]
pub struct PlanOptions {
    /// text says why, and markdown does so for a pull request; yaml and json give the claimed objects as a List
    #[arg(short, long, value_enum, default_value = "text")]
    pub(super) output: OutputFormat,
    /// Show the catalog's entities in place of the claims
    #[arg(long)]
    pub(super) catalog: bool,
    /// Read the cluster, and show what would be created, changed, released or refused. Files are laid over it
    #[arg(long)]
    pub(super) live: bool,
    /// With a hub's config: read its clusters' topics, and show what would be created, changed or released in them
    #[arg(long, conflicts_with_all = ["live", "catalog", "service_account", "inputs"])]
    pub(super) fleet: bool,
    /// With --fleet: the config in use. Show only what the two plan differently, whether or not anybody writes
    #[arg(long, value_name = "FILE", requires = "fleet", conflicts_with_all = ["live", "catalog", "inputs"])]
    pub(super) previous: Option<PathBuf>,
    /// Exit 1 if a verdict needs attention
    #[arg(long)]
    pub(super) strict: bool,
    /// List every namespace, where equal changes would be grouped
    #[arg(long)]
    pub(super) verbose: bool,
    /// The worker's ServiceAccount, whose permissions --live checks. Unset, it is the one that `manifests rbac` prints
    #[arg(long, value_name = "NS/NAME", requires = "live", value_parser = parse_account)]
    pub(super) service_account: Option<Account>,
    /// Show only this namespace, and put objects that name none in it
    #[arg(short, long, value_name = "NS")]
    pub(super) namespace: Option<Label>,
    /// Events, audit logs or manifests, in files or folders; - is stdin
    #[arg(value_name = "FILE|DIR|-")]
    pub(super) inputs: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum OutputFormat {
    Text,
    Yaml,
    Json,
    Markdown,
}

fn parse_account(text: &str) -> Result<Account, String> {
    match text.split_once('/') {
        Some((namespace, account)) if name::is_dns_label(namespace) && name::is_dns_subdomain(account) => {
            Ok(Account { namespace: namespace.to_owned(), name: account.to_owned() })
        }
        _ => Err("write it as a namespace and a name, like chandler/worker".to_owned()),
    }
}

pub async fn run(mut options: PlanOptions, setup: Arc<Setup>) -> Result<(), Exit> {
    if options.catalog && matches!(options.output, OutputFormat::Markdown) {
        return Err(Exit::usage("the catalog has no Markdown form; use -o text, yaml or json"));
    }
    if options.inputs.is_empty() && !options.live {
        if std::io::stdin().is_terminal() {
            return Err(Exit::usage("nothing to plan from; give files, a folder, - for stdin, or --live"));
        }
        options.inputs.push("-".into());
    }
    let Planned { engine, findings, faults } =
        if options.live { plan_live(&options, setup).await? } else { plan_files(&options, setup).await };

    let only = options.namespace.as_ref().map(|label| label.0.as_str());
    let report = PlanReport::new(&engine, findings.as_ref(), only);
    if options.catalog {
        print(&entities::render(&engine, options.output, only))?;
    } else {
        print(&render_claims(&engine, &report, &options, only))?;
    }
    // Only the report has the verdicts in it.
    if options.catalog || matches!(options.output, OutputFormat::Yaml | OutputFormat::Json) {
        for section in &report.sections {
            for line in &section.lines {
                note(format!("note: {}: {line}", section.title.to_lowercase()));
            }
        }
        for line in &report.attention {
            note(format!("warning: {line}"));
        }
    }
    if faults > 0 {
        Err(Exit::usage(format!("skipped {}; the plan is of the rest", counted(faults, "bad record"))))
    } else if options.strict && !report.attention.is_empty() {
        Err(Exit::failed(format!("{} in need of attention", counted(report.attention.len(), "verdict"))))
    } else {
        Ok(())
    }
}

/// An engine that has taken in all its input.
struct Planned {
    engine: Engine,
    findings: Option<LiveFindings>,
    /// How many records of the files were bad.
    faults: usize,
}

async fn plan_files(options: &PlanOptions, setup: Arc<Setup>) -> Planned {
    let mut engine = Engine::new(setup.clone(), Access::None, Instant::now());
    engine.prepare_for_files(Instant::now());
    let mut loader = Loader::new(options, &setup);
    loader.load(&mut engine, Instant::now, note);
    if needs_other_kinds(&setup, engine.setup()) {
        loader.load(&mut engine, Instant::now, note);
    }
    engine.step(Input::Replayed, Instant::now());
    download_archives(&mut engine).await;
    Planned { engine, findings: None, faults: loader.faults }
}

/// Plans from the cluster, with the files applied on top of it.
async fn plan_live(options: &PlanOptions, setup: Arc<Setup>) -> Result<Planned, Exit> {
    let backstage = Backstage::new(&setup.settings.catalog).map_err(Exit::usage)?;
    let account = match &options.service_account {
        Some(account) => account.clone(),
        None => Account { namespace: namespace_for(&setup.settings, None)?, name: name_for(&setup.settings, None) },
    };
    let mut live = LiveCluster::list(setup).await?;
    let mut requests = Vec::new();
    if options.catalog
        && let Some(backstage) = backstage
    {
        let failed = |error| Exit::failed(format!("Backstage cannot be asked: {error:#}"));
        let former = backstage.entities_of_rules().await.map_err(failed)?;
        let components = backstage.components().await.map_err(failed)?;
        for input in [Input::FormerEntities(former), Input::Components(Arc::new(components.into_iter().collect()))] {
            requests.extend(live.engine.step(input, Instant::now()).requests);
        }
    }
    let of_cluster = live.engine.setup().clone();
    let mut loader = Loader::new(options, &of_cluster);
    requests.extend(loader.load(&mut live.engine, Instant::now, note));
    if needs_other_kinds(&of_cluster, live.engine.setup()) {
        live.read(requests).await?;
        loader.load(&mut live.engine, Instant::now, note);
    }
    download_archives(&mut live.engine).await;
    let findings = live.check(&account, options.namespace.as_ref().map(|label| label.0.as_str())).await;
    Ok(Planned { engine: live.engine, findings: Some(findings), faults: loader.faults })
}

/// Tries each archive that the plans ask for, once.
async fn download_archives(engine: &mut Engine) {
    while let Some(download) = engine.untried_downloads().pop() {
        let allowed = engine.world().setup.sections.pipelines.archive_urls.clone();
        let outcome = archives::fetch(&download, allowed).await;
        engine.step(Input::Downloaded(download, outcome), Instant::now());
    }
}

fn render_claims(engine: &Engine, report: &PlanReport, options: &PlanOptions, only: Option<&str>) -> String {
    let list = || {
        let world = engine.world();
        let claims = world.plans.winners().map(|winner| &winner.claim);
        let shown = claims.filter(|claim| only.is_none_or(|only| namespace_of(world, &claim.target) == only));
        let items: Value = shown.map(|claim| claim.object()).collect();
        json!({"apiVersion": "v1", "kind": "List", "items": items})
    };
    match options.output {
        OutputFormat::Text => {
            text::render(report, Style { is_verbose: options.verbose, has_colour: text::stdout_takes_colour() })
        }
        OutputFormat::Markdown => markdown::render(report, options.verbose),
        OutputFormat::Yaml => yaml::write(&list()),
        OutputFormat::Json => format!("{:#}\n", list()),
    }
}
