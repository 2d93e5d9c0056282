//! `chandler plan`: plans once, from files or a cluster, and prints the outcome.

use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value, json};

use super::live::LiveCluster;
use super::load::load_inputs;
use super::report::{LiveFindings, PlanReport};
use super::{Exit, counted, entities, note, print};
use crate::archives;
use crate::backstage::Backstage;
use crate::engine::{Engine, Input, Setup};
use crate::settings::{Access, Label};
use crate::syntax::yaml;

#[derive(clap::Args)]
pub struct PlanOptions {
    /// text says why; yaml and json give the claimed objects as a List
    #[arg(short, long, value_enum, default_value = "text")]
    pub(super) output: OutputFormat,
    /// Show the catalog's entities in place of the claims
    #[arg(long)]
    pub(super) catalog: bool,
    /// Read the cluster, and show what would be created, changed or released. Files are laid over it
    #[arg(long)]
    pub(super) live: bool,
    /// Exit 1 if a verdict needs attention
    #[arg(long)]
    pub(super) strict: bool,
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
}

pub async fn run(mut options: PlanOptions, setup: Arc<Setup>) -> Result<(), Exit> {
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
        print(&render_claims(&engine, &report, options.output, only))?;
    }
    // Only the report as text has the verdicts in it.
    if options.catalog || !matches!(options.output, OutputFormat::Text) {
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
    let mut engine = Engine::new(setup, Access::None, Instant::now());
    engine.prepare_for_files(Instant::now());
    let faults = load_inputs(&mut engine, options, Instant::now, note);
    engine.step(Input::Replayed, Instant::now());
    download_archives(&mut engine).await;
    Planned { engine, findings: None, faults }
}

/// Plans from the cluster, with the files applied on top of it.
async fn plan_live(options: &PlanOptions, setup: Arc<Setup>) -> Result<Planned, Exit> {
    let backstage = Backstage::new(&setup.settings.catalog).map_err(Exit::usage)?;
    let mut live = LiveCluster::list(setup).await?;
    if options.catalog
        && let Some(backstage) = backstage
    {
        let components = backstage.components().await;
        let components = components.map_err(|error| Exit::failed(format!("Backstage cannot be asked: {error:#}")))?;
        live.engine.step(Input::Components(components.into_iter().collect()), Instant::now());
    }
    let faults = load_inputs(&mut live.engine, options, Instant::now, note);
    download_archives(&mut live.engine).await;
    let unfetched = live.fetch_targets().await.into_iter().collect();
    let findings = LiveFindings { unfetched, state: live.state };
    Ok(Planned { engine: live.engine, findings: Some(findings), faults })
}

/// Tries each archive that the plans ask for, once.
async fn download_archives(engine: &mut Engine) {
    while let Some(download) = engine.untried_downloads().pop() {
        let allowed = engine.world().setup.sections.pipelines.archive_urls.clone();
        let outcome = archives::fetch(&download, allowed).await;
        engine.step(Input::Downloaded(download, outcome), Instant::now());
    }
}

fn render_claims(engine: &Engine, report: &PlanReport, format: OutputFormat, only: Option<&str>) -> String {
    let list = || {
        let claims = engine.world().plans.winners().map(|winner| &winner.claim);
        let shown = claims.filter(|claim| only.is_none_or(|only| claim.target.home() == only));
        let items: Value = shown.map(|claim| claim.object()).collect();
        json!({"apiVersion": "v1", "kind": "List", "items": items})
    };
    match format {
        OutputFormat::Text => report.to_string(),
        OutputFormat::Yaml => yaml::write(&list()),
        OutputFormat::Json => format!("{:#}\n", list()),
    }
}
