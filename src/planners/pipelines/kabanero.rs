//! A Kabanero says where pipelines run and deploy. The Stacks beside it, and its own `gitops`, say which pipelines.

use serde_json::Value;

use super::access::Layout;
use super::assets::{Activation, shown_url};
use super::status::Activated;
use super::{PipelinesContext, ignored, status};
use crate::object::{Key, Kind, Object, name};
use crate::planners::draft::Draft;
use crate::planners::{Plan, consent};
use crate::protocol::{Reason, Verdict};
use crate::syntax::json::{items, text};
use crate::tracking::{Unknown, View};

const MAX_TARGET_NAMESPACES: usize = 2000;
pub const MAX_ARCHIVES: usize = 32;

/// Any version will do, because the fields that are read are the same in v1alpha1.
pub fn kabanero_kind() -> Kind {
    Kind::in_any_version("kabanero.io/v1alpha2", "Kabanero")
}

fn layout_of(context: &PipelinesContext, kabanero: &Object) -> Result<Layout, String> {
    let value = kabanero.value();
    let control = kabanero.key.namespace();
    let namespace = |field: &str, value: &Value| match value.as_str() {
        Some(name) if name::is_dns_label(name) => Ok(name.to_owned()),
        _ => Err(format!("spec.{field} has {value}, which is not a namespace's name")),
    };
    let pipelines = match &value["spec"]["pipelinesNamespace"] {
        unset if unset.is_null() || unset == "" => control.to_owned(),
        given => namespace("pipelinesNamespace", given)?,
    };
    let mut targets = match &value["spec"]["targetNamespaces"] {
        Value::Null => Vec::new(),
        Value::Array(listed) if listed.len() <= MAX_TARGET_NAMESPACES => {
            listed.iter().map(|name| namespace("targetNamespaces", name)).collect::<Result<_, _>>()?
        }
        _ => return Err(format!("spec.targetNamespaces must be a list of up to {MAX_TARGET_NAMESPACES} names")),
    };
    targets.sort();
    targets.dedup();
    if targets.is_empty() {
        targets.push(control.to_owned());
    }
    let is_trusted = context.config.control_namespaces.matches(control);
    Ok(Layout { control: control.to_owned(), pipelines, targets, is_trusted })
}

/// Says why a Kabanero or a Stack may not reach into a namespace. Returns None if it may.
pub fn refusal(
    context: &PipelinesContext,
    subject: &Key,
    namespace: &str,
    view: &mut View<'_>,
) -> Result<Option<Verdict>, Unknown> {
    if context.config.control_namespaces.matches(subject.namespace()) {
        return Ok(None);
    }
    consent::refusal(subject, &Key::of_namespace(namespace), None, view)
}

/// Returns the Kabanero's layout or, if that cannot be used, the plan to give its subject.
/// That plan holds what there is, so a typo deletes nothing.
pub fn usable_layout(
    context: &PipelinesContext,
    kabanero: &Object,
    view: &mut View<'_>,
) -> Result<Result<Layout, Plan>, Unknown> {
    let layout = match layout_of(context, kabanero) {
        Ok(layout) => layout,
        Err(cause) => return Ok(Err(Plan::holding(Reason::BadSpec, format!("{}: {cause}.", kabanero.key)))),
    };
    Ok(match refusal(context, &kabanero.key, &layout.pipelines, view)? {
        Some(refusal) => Err(Plan::holding(refusal.reason, refusal.message)),
        None if context.protected_namespaces.matches(&layout.pipelines) => {
            Err(Plan::holding(Reason::Protected, format!("protectedNamespaces rules out {}.", layout.pipelines)))
        }
        None => Ok(layout),
    })
}

pub fn plan_kabanero(context: &PipelinesContext, kabanero: &Object, view: &mut View<'_>) -> Result<Plan, Unknown> {
    let config = &context.config;
    let value = kabanero.value();
    let ignored = ignored::of_kabanero(&value, config.gitops);
    let gitops = if config.gitops { items(&value, "/spec/gitops/pipelines") } else { &[] };
    let layout = match usable_layout(context, kabanero, view)? {
        Ok(_) if gitops.len() > MAX_ARCHIVES => {
            Err(Plan::holding(Reason::BadSpec, format!("spec.gitops may have {MAX_ARCHIVES} pipelines.")))
        }
        layout => layout,
    };
    let layout = match layout {
        Ok(layout) => layout,
        Err(plan) => return Ok(Plan { status: status::of_unusable_kabanero(&plan.verdict, &ignored), ..plan }),
    };
    let mut draft = Draft::default();
    if layout.is_trusted && layout.pipelines != layout.control {
        draft.claim(layout.namespace_claim());
    }
    layout.claim_account(config, &mut draft);
    draft.claim(layout.read_binding(config));
    let mut refusing = Vec::new();
    for target in &layout.targets {
        if let Some(refusal) = refusal(context, &kabanero.key, target, view)? {
            draft.note(refusal);
            refusing.push(target.as_str());
        } else {
            draft.claim(layout.deploy_binding(config, target));
        }
    }
    let activation = Activation { config, id: kabanero.key.name(), layout: &layout };
    let gitops: Vec<Activated<'_>> = gitops.iter().map(|one| activate(&activation, one, &mut draft, view)).collect();
    // An attempt that no target agrees to writes nothing at all.
    if refusing.len() == layout.targets.len() {
        draft.defer();
    }
    let status = status::of_kabanero(&layout, &refusing, &gitops, &ignored);
    let message = format!("Pipelines run in {}.{}", layout.pipelines, ignored::sentence(&ignored));
    Ok(Plan { status, ..draft.finish(&message) })
}

/// Claims the objects of one entry in a list of pipelines.
pub fn activate<'a>(
    activation: &Activation<'_>,
    pipeline: &'a Value,
    draft: &mut Draft,
    view: &mut View<'_>,
) -> Activated<'a> {
    let url = url_of(pipeline);
    let assets = activation.claim(&url, text(pipeline, "/sha256"), draft, view);
    if let Err(verdict) = &assets {
        draft.hold_unclaimed(verdict.clone());
    }
    Activated { pipeline, url: shown_url(&url).unwrap_or_default(), assets }
}

/// Returns the URL of a pipeline's archive. A GitHub release outranks a plain URL.
fn url_of(pipeline: &Value) -> String {
    let field = |pointer| text(&pipeline["gitRelease"], pointer);
    let asset = field("/assetName");
    if asset.is_empty() {
        return text(pipeline, "/https/url").to_owned();
    }
    let repository = format!("{}/{}/{}", field("/hostname"), field("/organization"), field("/project"));
    format!("https://{repository}/releases/download/{}/{asset}", field("/release"))
}
