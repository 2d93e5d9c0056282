//! What can be said of the worker and its kinds. None of it tells of any object.

use async_graphql::{Enum, SimpleObject};

use super::Gate;
use crate::engine::Engine;
use crate::mirror::Trouble;
use crate::object::{Key, Kind, KindSpec, Scope};
use crate::query::{Code, Fault};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Enum)]
pub enum KindState {
    Complete,
    /// Only the objects that chandler wrote are mirrored.
    OwnOnly,
    /// It has not been listed, so there may be more.
    Incomplete,
    NotInstalled,
    /// The worker may not list it.
    Forbidden,
    /// Its latest listing failed.
    Failed,
}

pub struct KindReport {
    pub schema: String,
    pub state: KindState,
    pub message: Option<String>,
    pub needs_attention: bool,
}

/// The worker that answers.
#[derive(PartialEq, SimpleObject)]
pub struct Status {
    version: &'static str,
    instance: String,
    cluster: String,
    /// `none`, `read` or `write`
    access: String,
    /// Every kind that is read has been listed.
    pub complete: bool,
    paused: bool,
    /// Only the writer knows which effects have failed.
    writer: bool,
    mutations: bool,
    /// What the API server has refused the worker.
    missing_permissions: Vec<String>,
}

/// An object's name. The object need not exist.
#[derive(Clone, SimpleObject)]
#[graphql(name = "Ref")]
pub struct Reference {
    schema: String,
    api_version: String,
    pub(super) kind: String,
    namespace: Option<String>,
    name: String,
}

impl Reference {
    pub(super) fn new(spec: &KindSpec, key: &Key) -> Self {
        Self {
            schema: spec.schema(),
            api_version: spec.kind.api_version().to_owned(),
            kind: if spec.kind.is_named() { &spec.kind } else { key.kind() }.name().to_owned(),
            namespace: Some(key.namespace().to_owned()).filter(|namespace| !namespace.is_empty()),
            name: key.name().to_owned(),
        }
    }

    pub(super) fn of(engine: &Engine, key: &Key) -> Self {
        let mirror = engine.world().mirror;
        let reference = Self::new(&mirror.kinds().describe(key.kind()), key);
        // A kind that the config names by its resource is named only by its objects.
        let sample = mirror.objects(key.kind()).next().filter(|_| reference.kind == key.kind().plural());
        Self { kind: sample.map_or(reference.kind.clone(), |sample| sample.type_names().1), ..reference }
    }
}

pub(super) fn state_of(engine: &Engine, spec: &KindSpec) -> KindState {
    match engine.world().mirror.trouble(&spec.kind) {
        Some(Trouble::Dormant) => KindState::NotInstalled,
        Some(Trouble::Forbidden) => KindState::Forbidden,
        Some(Trouble::Failed) => KindState::Failed,
        None if !engine.knows_all_of(&spec.kind) => KindState::Incomplete,
        None if spec.scope == Scope::Marked => KindState::OwnOnly,
        None => KindState::Complete,
    }
}

/// Why an object that the mirror does not hold may exist all the same.
fn gap_in(engine: &Engine, spec: &KindSpec) -> Option<Fault> {
    let schema = spec.schema();
    if spec.scope == Scope::Marked {
        let message = format!("only chandler's own {schema} are mirrored; add it to query.kinds for the others");
        return Some(Code::NotMirrored.because(message));
    }
    (!engine.knows_all_of(&spec.kind)).then(|| {
        let cause =
            trouble_with(engine, &spec.kind).map_or("It has not been listed yet.".to_owned(), |(cause, _)| cause);
        Code::Incomplete.because(format!(
            "the mirror of {schema} is incomplete; a list with partial: true gives what is known. {cause}"
        ))
    })
}

fn trouble_with(engine: &Engine, kind: &Kind) -> Option<(String, bool)> {
    let found = engine.kind_verdicts().into_iter().find(|(troubled, ..)| troubled == kind);
    found.map(|(_, verdict, is_normal)| (verdict.message, !is_normal))
}

/// The config does not say, but the kind's objects do.
pub(super) fn is_cluster_scoped(engine: &Engine, kind: &Kind) -> bool {
    kind.is_cluster_scoped()
        || engine.world().mirror.objects(kind).next().is_some_and(|first| first.key.namespace().is_empty())
}

/// A kind as the mirror has it.
pub(super) struct Mirrored {
    pub spec: KindSpec,
    pub gap: Option<Fault>,
    pub is_cluster_scoped: bool,
}

impl Mirrored {
    pub fn find(engine: &Engine, asked: &KindSpec) -> Result<Self, Fault> {
        let (mirror, schema) = (engine.world().mirror, asked.schema());
        let Some(spec) = mirror.kinds().by_resource(asked.kind.group(), &asked.resource) else {
            return Err(Code::NotMirrored.because(format!("{schema} is not mirrored; add it to query.kinds")));
        };
        if !spec.kind.takes(asked.kind.api_version()) {
            return Err(Code::NotMirrored.because(format!("{schema} is mirrored as {}; ask for that", spec.schema())));
        }
        if state_of(engine, spec) == KindState::NotInstalled {
            return Err(Code::NotInstalled.because(format!("{schema} is not installed: the cluster does not serve it")));
        }
        Ok(Self {
            spec: spec.clone(),
            gap: gap_in(engine, spec),
            is_cluster_scoped: is_cluster_scoped(engine, &spec.kind),
        })
    }
}

impl Gate {
    pub fn status(&self) -> Status {
        self.read(|engine| {
            let (config, missing) = (&engine.world().setup.settings, engine.missing_permissions());
            Status {
                version: env!("CARGO_PKG_VERSION"),
                instance: config.instance.clone(),
                cluster: config.cluster.name.clone(),
                access: config.cluster.access.to_string(),
                complete: engine.is_complete(),
                paused: config.cluster.paused,
                writer: engine.is_writer(std::time::Instant::now()),
                mutations: config.query.mutations,
                missing_permissions: missing.iter().map(|one| format!("{} {}", one.verb, one.resource)).collect(),
            }
        })
    }

    /// Fails if one of the kinds has yet to be listed, and is expected to be.
    pub(super) fn demand_listed<'a>(&self, specs: impl Iterator<Item = &'a KindSpec>) -> Result<(), Fault> {
        self.read(|engine| {
            let expected = specs.filter(|spec| spec.scope == Scope::Everything && !spec.delegated);
            expected.filter_map(|spec| gap_in(engine, spec)).next().map_or(Ok(()), Err)
        })
    }

    pub fn kinds(&self) -> Vec<KindReport> {
        self.read(|engine| {
            let report = |spec: &KindSpec| {
                let (message, needs_attention) = trouble_with(engine, &spec.kind).unzip();
                let (schema, state) = (spec.schema(), state_of(engine, spec));
                KindReport { schema, state, message, needs_attention: needs_attention == Some(true) }
            };
            engine.world().mirror.kinds().iter().map(report).collect()
        })
    }
}
