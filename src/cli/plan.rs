//! `chandler plan`

use std::collections::BTreeSet;
use std::io::IsTerminal;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::report::{Live, Report};
use super::survey::Survey;
use super::{Exit, counted, note, print};
use crate::archives;
use crate::backstage::Backstage;
use crate::disk::read_inputs;
use crate::engine::{Engine, Input, Setup};
use crate::intake::files::{Files, Found};
use crate::mirror::Mirror;
use crate::object::{Change, Key, Kind, Object, Observation, name};
use crate::settings::{Access, Label};
use crate::syntax::json::{items, text};
use crate::syntax::yaml;

const PROGRESS_EVERY: Duration = Duration::from_secs(2);
/// Planning once for many records saves planning states that the next record replaces.
const STEP_SIZE: usize = 1000;

#[derive(clap::Args)]
pub struct Options {
    /// text says why; yaml and json give the claimed objects as a List
    #[arg(short, long, value_enum, default_value = "text")]
    output: Format,
    /// Show the catalog's entities in place of the claims
    #[arg(long)]
    catalog: bool,
    /// Read the cluster, and show what would be created, changed or released. Files are laid over it
    #[arg(long)]
    pub(super) live: bool,
    /// Exit 1 if a verdict needs attention
    #[arg(long)]
    strict: bool,
    /// Show only this namespace, and put objects that name none in it
    #[arg(short, long, value_name = "NS")]
    namespace: Option<Label>,
    /// Events, audit logs or manifests, in files or folders; - is stdin
    #[arg(value_name = "FILE|DIR|-")]
    inputs: Vec<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Yaml,
    Json,
}

pub async fn run(mut options: Options, setup: Arc<Setup>) -> Result<(), Exit> {
    if options.inputs.is_empty() && !options.live {
        if std::io::stdin().is_terminal() {
            return Err(Exit::usage("nothing to plan from; give files, a folder, - for stdin, or --live"));
        }
        options.inputs.push("-".into());
    }
    let (engine, live, faults) = if options.live {
        let backstage = Backstage::new(&setup.settings.catalog).map_err(Exit::usage)?.filter(|_| options.catalog);
        let mut survey = Survey::take(setup).await?;
        if let Some(backstage) = backstage {
            let components = backstage
                .components()
                .await
                .map_err(|error| Exit::failed(format!("Backstage cannot be asked: {error:#}")))?;
            survey.engine.step(Input::Components(components.into_iter().collect()), Instant::now());
        }
        let faults = read(&mut survey.engine, &options, Instant::now, note);
        download(&mut survey.engine).await;
        let live = Live { unfetched: survey.fetch_targets().await.into_iter().collect(), braked: survey.state.braked };
        (survey.engine, Some(live), faults)
    } else {
        let mut engine = Engine::new(setup, Access::None, Instant::now());
        engine.remember_every_deletion();
        let faults = read(&mut engine, &options, Instant::now, note);
        engine.step(Input::Replayed, Instant::now());
        download(&mut engine).await;
        (engine, None, faults)
    };

    let only = options.namespace.as_ref().map(|label| label.0.as_str());
    let report = Report::new(&engine, live.as_ref(), only);
    print(&if options.catalog {
        entities(&engine, options.output, only)
    } else {
        claims(&engine, &report, options.output, only)
    })?;
    if options.catalog || !matches!(options.output, Format::Text) {
        report.attention.iter().for_each(|line| note(format!("warning: {line}")));
    }
    if faults > 0 {
        Err(Exit::usage(format!("skipped {}; the plan is of the rest", counted(faults, "bad record"))))
    } else if options.strict && !report.attention.is_empty() {
        Err(Exit::failed(format!("{} in need of attention", counted(report.attention.len(), "verdict"))))
    } else {
        Ok(())
    }
}

/// Tries each archive that the plans ask for, once.
async fn download(engine: &mut Engine) {
    while let Some(download) = engine.untried_downloads().pop() {
        let outcome = archives::fetch(&download, engine.world().setup.sections.pipelines.archive_urls.clone()).await;
        engine.step(Input::Downloaded(download, outcome), Instant::now());
    }
}

/// Feeds the files in, and returns how many records were bad. `clock` paces the progress lines that go to `note`.
fn read(
    engine: &mut Engine,
    options: &Options,
    mut clock: impl FnMut() -> Instant,
    mut note: impl FnMut(String),
) -> usize {
    let kinds = engine.world().mirror.kinds().clone();
    let (mut records, mut faults, mut hints, mut batch) = (0_usize, 0, 0, Vec::new());
    let mut components = Vec::new();
    let mut progress_at = clock() + PROGRESS_EVERY;
    let default_namespace = options.namespace.as_ref().map_or("default", |label| &label.0);
    let files = Files::new(&kinds, default_namespace, |found| match found {
        Found::Fault(fault) => {
            faults += 1;
            note(fault);
        }
        Found::Record(intake) => {
            records += 1;
            hints += intake
                .observations
                .iter()
                .filter(|o| matches!(o.change, Change::Hint { .. } | Change::KindHint(_)))
                .count();
            batch.extend(intake.observations);
            components.extend(intake.components);
            if batch.len() >= STEP_SIZE {
                engine.suppose(std::mem::take(&mut batch), Instant::now());
            }
            let now = clock();
            if now >= progress_at {
                progress_at = now + PROGRESS_EVERY;
                note(format!("read {records} records so far"));
            }
        }
    });
    let mentioned = read_inputs(files, &options.inputs);
    engine.suppose(batch, Instant::now());
    if !components.is_empty() {
        engine.step(Input::ComponentsInFile(components), Instant::now());
    }
    engine.suppose(implied_namespaces(engine.world().mirror, &mentioned), Instant::now());
    if hints > 0 && !options.live && engine.world().mirror.count(Kind::namespace()) == 0 {
        note(format!("note: {} said that something changed, but not to what; add --live", counted(hints, "event")));
    }
    faults
}

/// A bare Namespace for each one that objects were in and that the input itself left out.
pub fn implied_namespaces(mirror: &Mirror, mentioned: &BTreeSet<String>) -> Vec<Observation> {
    let missing = mentioned.iter().filter(|name| !mirror.has_heard_of(&Key::of_namespace(name)));
    let bare = missing.map(|name| json!({"metadata": {"name": name, "labels": {"kubernetes.io/metadata.name": name}}}));
    bare.filter_map(|value| Object::parse(Kind::namespace(), value).ok())
        .map(|object| Change::Seen(object.into()).into())
        .collect()
}

fn claims(engine: &Engine, report: &Report, format: Format, only: Option<&str>) -> String {
    let list = || {
        let shown =
            engine.world().plans.winners().filter(|stake| only.is_none_or(|only| stake.claim.target.home() == only));
        json!({"apiVersion": "v1", "kind": "List", "items": shown.map(|stake| stake.claim.object()).collect::<Value>()})
    };
    match format {
        Format::Text => report.to_string(),
        Format::Yaml => yaml::write(&list()),
        Format::Json => format!("{:#}\n", list()),
    }
}

fn entities(engine: &Engine, format: Format, only: Option<&str>) -> String {
    let all = engine.catalog().sorted().into_iter().map(|entity| (entity.value(), entity.reference));
    let shown = all.filter(|(entity, _)| only.is_none_or(|only| entity["metadata"]["namespace"] == only));
    match format {
        Format::Json => format!("{:#}\n", shown.map(|(entity, _)| entity).collect::<Value>()),
        Format::Yaml => shown.map(|(entity, _)| format!("---\n{}", yaml::write(&entity))).collect(),
        Format::Text => {
            let mut lines = String::new();
            for (entity, reference) in shown {
                lines += &format!("{reference}  {}\n", name::printable(text(&entity, "/metadata/title")));
                let consumers = entity["metadata"]["annotations"]["chandler.dev/consumed-by"].as_str().into_iter();
                let related = [
                    ("provides", "/spec/providesApis"),
                    ("consumes", "/spec/consumesApis"),
                    ("delivers to", "/spec/dependencyOf"),
                ];
                let related = related.iter().flat_map(|(verb, pointer)| {
                    items(&entity, pointer).iter().filter_map(move |other| Some((*verb, other.as_str()?)))
                });
                for (verb, other) in related.chain(consumers.map(|consumers| ("is consumed by", consumers))) {
                    lines += &format!("  {verb} {other}\n");
                }
            }
            if lines.is_empty() { "The catalog is empty.\n".to_owned() } else { lines }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::policy::Source;

    /// What is said while five records are read, each of which takes this long.
    fn notes(each: Duration) -> Vec<String> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "---\n{apiVersion: v1, kind: Namespace, metadata: {name: a}}\n".repeat(5)).unwrap();
        let inputs = vec![file.path().to_owned()];
        let options =
            Options { output: Format::Text, catalog: false, live: false, strict: false, namespace: None, inputs };
        let (mut now, mut notes) = (Instant::now(), Vec::new());
        let mut engine = Engine::new(Setup::load(&Source::default()).unwrap(), Access::None, now);
        let clock = || {
            now += each;
            now
        };
        read(&mut engine, &options, clock, |line| notes.push(line));
        notes
    }

    #[test]
    fn a_long_read_says_how_far_it_is_every_two_seconds_and_a_short_one_says_nothing() {
        assert_eq!(notes(Duration::from_secs(1)), ["read 2 records so far", "read 4 records so far"]);
        assert_eq!(notes(Duration::from_millis(300)), [""; 0]);
    }
}
