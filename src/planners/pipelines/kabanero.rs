//! A Kabanero says where pipelines run and deploy. The Stacks beside it say which pipelines.

use serde_json::Value;

use super::access::Layout;
use super::{PipelinesContext, assets};
use crate::object::{Key, Kind, Object, Selector, name};
use crate::planners::draft::Draft;
use crate::planners::{Plan, consent};
use crate::protocol::{Reason, Verdict};
use crate::syntax::json::{items, text};
use crate::tracking::{Unknown, View};

const MAX_TARGET_NAMESPACES: usize = 2000;
const MAX_ARCHIVES: usize = 32;

/// Any version will do, because the two fields that are read are the same in v1alpha1.
pub fn kabanero_kind() -> Kind {
    Kind::in_any_version("kabanero.io/v1alpha2", "Kabanero")
}

fn layout_of(kabanero: &Object) -> Result<Layout, String> {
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
    Ok(Layout { control: control.to_owned(), pipelines, targets })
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
fn usable_layout(
    context: &PipelinesContext,
    kabanero: &Object,
    view: &mut View<'_>,
) -> Result<Result<Layout, Plan>, Unknown> {
    let layout = match layout_of(kabanero) {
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
    let layout = match usable_layout(context, kabanero, view)? {
        Ok(layout) => layout,
        Err(plan) => return Ok(plan),
    };
    let config = &context.config;
    let mut draft = Draft::default();
    let is_trusted = config.control_namespaces.matches(&layout.control);
    if is_trusted && layout.pipelines != layout.control {
        draft.claim(layout.namespace_claim());
    }
    layout.claim_account(config, is_trusted && config.cluster_wide, &mut draft);
    draft.claim(layout.read_binding(config));
    let mut has_target = false;
    for target in &layout.targets {
        match refusal(context, &kabanero.key, target, view)? {
            Some(refusal) => draft.note(refusal),
            None => has_target |= draft.claim(layout.deploy_binding(config, target)),
        }
    }
    // An attempt that no target agrees to writes nothing at all.
    if !has_target {
        draft.defer();
    }
    Ok(draft.finish(&format!("Pipelines run in {}.", layout.pipelines)))
}

pub fn plan_stack(context: &PipelinesContext, stack: &Object, view: &mut View<'_>) -> Result<Plan, Unknown> {
    let kind = kabanero_kind();
    let home = stack.key.namespace();
    let kabaneros = view.select(&kind, Some(home), &Selector::default());
    let Some(kabanero) = kabaneros.iter().min_by_key(|kabanero| kabanero.created) else {
        if !view.is_listed(&kind) {
            return Err(Unknown(kind));
        }
        let message = format!("There is no Kabanero in {home} to say where its pipelines go.");
        return Ok(Plan::nothing(Reason::Waiting, message));
    };
    let layout = match usable_layout(context, kabanero, view)? {
        Ok(layout) => layout,
        Err(plan) => return Ok(plan),
    };
    let value = stack.value();
    let id = match text(&value, "/spec/name") {
        "" => stack.key.name(),
        name => name,
    };
    let pipelines = active_pipelines(&value);
    // The id is put into YAML as text, so it must be able to be nothing but a name.
    if !name::is_dns_subdomain(id) || pipelines.len() > MAX_ARCHIVES {
        let message = format!(
            "A Stack's spec.name must be lowercase letters, digits and dashes, and it may have {MAX_ARCHIVES} active pipelines."
        );
        return Ok(Plan::holding(Reason::BadSpec, message));
    }
    if pipelines.is_empty() {
        return Ok(Plan::nothing(Reason::NotSelected, "No active version has a pipeline."));
    }
    let mut draft = Draft::default();
    let is_trusted = context.config.control_namespaces.matches(home);
    let activation = assets::Activation {
        config: &context.config,
        id,
        namespace: &layout.pipelines,
        may_place_triggers: is_trusted,
    };
    for pipeline in &pipelines {
        activation.claim(&url_of(pipeline), text(pipeline, "/sha256"), &mut draft, view);
    }
    Ok(draft.finish(&format!("Its active versions' pipelines go in {}.", layout.pipelines)))
}

fn active_pipelines(stack: &Value) -> Vec<&Value> {
    let is_active = |version: &&Value| !text(version, "/desiredState").eq_ignore_ascii_case("inactive");
    let active = items(stack, "/spec/versions").iter().filter(is_active);
    active.flat_map(|version| items(version, "/pipelines")).collect()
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
