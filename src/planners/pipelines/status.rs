//! The status of a Kabanero and of a Stack, in the shape that Kabanero's operator gave it, which its tasks read.
//!
//! A plan has the outline. `fill` adds how far each target has got, which only the writer knows.

use serde_json::{Value, json};

use super::access::{Layout, deploy_binding_in};
use crate::object::{Key, Kind};
use crate::planners::TargetState;
use crate::protocol::{Reason, Verdict};
use crate::syntax::json::{self, items, text};

/// An object has to fit into etcd. The condition tells of every target all the same.
const MAX_LISTED_ASSETS: usize = 500;
const MAX_LISTED_VERSIONS: usize = 200;
const MAX_MESSAGE_BYTES: usize = 500;

/// What has become of one entry in a list of pipelines.
pub struct Activated<'a> {
    pub pipeline: &'a Value,
    pub url: String,
    pub assets: Result<Vec<Key>, Verdict>,
}

pub enum VersionOutcome<'a> {
    Inactive,
    /// The Stack or its Kabanero cannot be used.
    Unusable(Verdict),
    Active(Vec<Activated<'a>>),
}

fn shortened(message: &str) -> &str {
    &message[..message.floor_char_boundary(MAX_MESSAGE_BYTES)]
}

fn true_or_false(is_true: bool) -> &'static str {
    if is_true { "True" } else { "False" }
}

fn non_empty(list: &[String]) -> Option<&[String]> {
    if list.is_empty() { None } else { Some(list) }
}

fn first_failure<'a>(pipelines: &'a [Activated<'_>]) -> Option<&'a Verdict> {
    pipelines.iter().find_map(|activated| activated.assets.as_ref().err())
}

/// `room` is how many more assets the status may list.
fn of_pipelines(pipelines: &[Activated<'_>], room: &mut usize) -> Value {
    let mut listed = Vec::new();
    for Activated { pipeline, url, assets } in pipelines {
        let assets = assets.iter().flatten().take(*room).map(|key| {
            let kind = key.kind();
            json!({
                "assetName": key.name(), "namespace": key.namespace(),
                "group": kind.group(), "version": kind.version(), "kind": kind.name(),
            })
        });
        let assets: Vec<Value> = assets.collect();
        *room -= assets.len();
        let [name, digest] = ["/id", "/sha256"].map(|field| shortened(text(pipeline, field)));
        listed.push(json!({"name": name, "url": shortened(url), "digest": digest, "activeAssets": assets}));
    }
    listed.into()
}

/// `refusing` are in the order of the layout's targets, which is by name.
pub fn of_kabanero(layout: &Layout, refusing: &[&str], gitops: &[Activated<'_>], ignored: &[String]) -> Value {
    let agreeing: Vec<&String> =
        layout.targets.iter().filter(|name| refusing.binary_search(&name.as_str()).is_err()).collect();
    let message = if refusing.is_empty() { String::new() } else { format!("No consent from {}.", refusing.join(", ")) };
    let gitops = (!gitops.is_empty()).then(|| {
        let message = first_failure(gitops).map_or("", |verdict| shortened(&verdict.message));
        let mut room = MAX_LISTED_ASSETS;
        json!({"message": message, "pipelines": of_pipelines(gitops, &mut room)})
    });
    json!({
        "pipelinesNamespace": layout.pipelines,
        "targetNamespaces": {"namespaces": agreeing, "message": shortened(&message)},
        "gitops": gitops,
        "ignoredFields": non_empty(ignored),
    })
}

pub fn of_unusable_kabanero(why: &Verdict, ignored: &[String]) -> Value {
    json!({
        "pipelinesNamespace": null,
        "targetNamespaces": {"namespaces": [], "message": shortened(&why.message)},
        "gitops": null,
        "ignoredFields": non_empty(ignored),
    })
}

pub fn of_stack(layout: Option<&Layout>, outcomes: &[(&Value, VersionOutcome<'_>)], ignored: &[String]) -> Value {
    let mut room = MAX_LISTED_ASSETS;
    let mut versions = Vec::new();
    for (version, outcome) in outcomes.iter().take(MAX_LISTED_VERSIONS) {
        let (pipelines, failure) = match outcome {
            VersionOutcome::Inactive => (&[][..], None),
            VersionOutcome::Unusable(verdict) => (&[][..], Some(verdict)),
            VersionOutcome::Active(pipelines) => (&pipelines[..], first_failure(pipelines)),
        };
        let status = match (outcome, failure) {
            (VersionOutcome::Inactive, _) => "inactive",
            // Tasks go on finding their image while an archive is downloaded.
            (VersionOutcome::Active(_), Some(Verdict { reason: Reason::Waiting, .. })) | (_, None) => "active",
            (_, Some(_)) => "error",
        };
        let images = items(version, "/images").iter();
        let images: Value =
            images.map(|image| json!({"id": text(image, "/id"), "image": text(image, "/image")})).collect();
        versions.push(json!({
            "version": shortened(text(version, "/version")),
            "status": status,
            "statusMessage": failure.map_or("", |verdict| shortened(&verdict.message)),
            "images": images,
            "pipelines": of_pipelines(pipelines, &mut room),
        }));
    }
    json!({
        "pipelinesNamespace": layout.map(|layout| &layout.pipelines),
        "versions": versions,
        "ignoredFields": non_empty(ignored),
    })
}

pub fn fill(status: &mut Value, state_of: &dyn Fn(&Key) -> TargetState) {
    if let Some(versions) = status.get_mut("versions").and_then(Value::as_array_mut) {
        let mut summary = Vec::new();
        for version in versions {
            if let Some(Unfinished::Failed(message)) = fill_assets(version, state_of)
                && version["status"] == "active"
            {
                version["status"] = "error".into();
                version["statusMessage"] = message.into();
            }
            summary.push(format!("{}: {}", text(version, "/version"), text(version, "/status")));
        }
        status["summary"] = format!("[ {} ]", summary.join(", ")).into();
    }
    if let Some(gitops) = status.get_mut("gitops").filter(|gitops| gitops.is_object()) {
        let unfinished = fill_assets(gitops, state_of);
        gitops["ready"] = true_or_false(unfinished.is_none() && gitops["message"] == "").into();
        if let Some(Unfinished::Failed(message)) = unfinished {
            gitops["message"] = message.into();
        }
    }
    if let Some(targets) = status.get_mut("targetNamespaces") {
        fill_target_namespaces(targets, state_of);
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Unfinished {
    Pending,
    Failed(String),
}

/// Gives each asset under `pipelines` its state. Returns the worst, unless all are active.
fn fill_assets(parent: &mut Value, state_of: &dyn Fn(&Key) -> TargetState) -> Option<Unfinished> {
    let pipelines = parent.get_mut("pipelines")?.as_array_mut()?;
    let assets = pipelines.iter_mut().filter_map(|pipeline| pipeline.get_mut("activeAssets")?.as_array_mut());
    let mut worst = None;
    for asset in assets.flatten() {
        let api_version = format!("{}/{}", text(asset, "/group"), text(asset, "/version"));
        let kind = Kind::new(&api_version, text(asset, "/kind"));
        let (status, unfinished) =
            match state_of(&Key::new(&kind, text(asset, "/namespace"), text(asset, "/assetName"))) {
                TargetState::AsMeant => ("active", None),
                TargetState::Pending => ("unknown", Some(Unfinished::Pending)),
                TargetState::Unmet(verdict) => {
                    ("failed", Some(Unfinished::Failed(shortened(&verdict.message).to_owned())))
                }
            };
        asset["status"] = status.into();
        if let Some(Unfinished::Failed(message)) = &unfinished {
            asset["statusMessage"] = message.as_str().into();
        }
        worst = worst.max(unfinished);
    }
    worst
}

/// Leaves in the list those that have their binding, and names the others.
fn fill_target_namespaces(targets: &mut Value, state_of: &dyn Fn(&Key) -> TargetState) {
    let is_bound =
        |name: &Value| state_of(&deploy_binding_in(name.as_str().unwrap_or_default())) == TargetState::AsMeant;
    let (bound, unbound): (Vec<Value>, Vec<Value>) =
        json::take_items(targets, "namespaces").into_iter().partition(is_bound);
    if !unbound.is_empty() {
        let names: Vec<&str> = unbound.iter().filter_map(Value::as_str).collect();
        let message = format!("{} Missing, or not bound yet: {}.", text(targets, "/message"), names.join(", "));
        targets["message"] = shortened(message.trim_start()).into();
    }
    targets["ready"] = true_or_false(targets["message"] == "").into();
    targets["namespaces"] = bound.into();
}
