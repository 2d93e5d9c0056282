//! A Kabanero says where pipelines run and deploy. The Stacks beside it say which pipelines.

use serde_json::Value;

use super::access::Layout;
use super::{Shared, assets};
use crate::object::{Key, Kind, Object, Selector, name};
use crate::planners::draft::Draft;
use crate::planners::{Plan, consent};
use crate::protocol::{Reason, Verdict};
use crate::settings::Patterns;
use crate::syntax::json::{items, text};
use crate::tracking::{Unknown, View};

const MAX_TARGET_NAMESPACES: usize = 2000;
const MAX_ARCHIVES: usize = 32;

/// The two fields that are read are the same in v1alpha1.
pub fn kabanero_kind() -> Kind {
    Kind::in_any_version("kabanero.io/v1alpha2", "Kabanero")
}

fn layout_of(kabanero: &Object) -> Result<Layout, String> {
    let (value, control) = (kabanero.value(), kabanero.key.namespace());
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
    targets.extend(targets.is_empty().then(|| control.to_owned()));
    Ok(Layout { control: control.to_owned(), pipelines, targets })
}

/// Why a Kabanero or a Stack may not reach into a namespace.
pub fn refusal(
    shared: &Shared,
    subject: &Key,
    namespace: &str,
    view: &mut View<'_>,
) -> Result<Option<Verdict>, Unknown> {
    if shared.config.control_namespaces.matches(subject.namespace()) {
        return Ok(None);
    }
    consent::refusal(subject, &Key::of_namespace(namespace), (&Patterns::default(), ""), view)
}

/// The layout, or else the plan of a subject that gets no further. That holds what there is, so a typo deletes nothing.
fn usable_layout(shared: &Shared, kabanero: &Object, view: &mut View<'_>) -> Result<Result<Layout, Plan>, Unknown> {
    let layout = match layout_of(kabanero) {
        Ok(layout) => layout,
        Err(cause) => return Ok(Err(Plan::holding(Reason::BadSpec, format!("{}: {cause}.", kabanero.key)))),
    };
    Ok(match refusal(shared, &kabanero.key, &layout.pipelines, view)? {
        Some(refusal) => Err(Plan::holding(refusal.reason, refusal.message)),
        None if shared.protected.matches(&layout.pipelines) => {
            Err(Plan::holding(Reason::Protected, format!("protectedNamespaces rules out {}.", layout.pipelines)))
        }
        None => Ok(layout),
    })
}

pub fn plan_kabanero(shared: &Shared, kabanero: &Object, view: &mut View<'_>) -> Result<Plan, Unknown> {
    let layout = match usable_layout(shared, kabanero, view)? {
        Ok(layout) => layout,
        Err(plan) => return Ok(plan),
    };
    let (config, mut draft) = (&shared.config, Draft::default());
    let is_trusted = config.control_namespaces.matches(&layout.control);
    if is_trusted && layout.pipelines != layout.control {
        draft.claim(layout.namespace());
    }
    layout.claim_account(config, is_trusted && config.cluster_wide, &mut draft);
    draft.claim(layout.read_binding(config));
    let mut has_target = false;
    for target in &layout.targets {
        match refusal(shared, &kabanero.key, target, view)? {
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

pub fn plan_stack(shared: &Shared, stack: &Object, view: &mut View<'_>) -> Result<Plan, Unknown> {
    let (kind, home) = (kabanero_kind(), stack.key.namespace());
    let kabaneros = view.select(&kind, Some(home), &Selector::default());
    let Some(kabanero) = kabaneros.iter().min_by_key(|kabanero| kabanero.created) else {
        let alone =
            Plan::nothing(Reason::Waiting, format!("There is no Kabanero in {home} to say where its pipelines go."));
        return if view.is_listed(&kind) { Ok(alone) } else { Err(Unknown(kind)) };
    };
    let layout = match usable_layout(shared, kabanero, view)? {
        Ok(layout) => layout,
        Err(plan) => return Ok(plan),
    };
    let value = stack.value();
    let id = Some(text(&value, "/spec/name")).filter(|name| !name.is_empty()).unwrap_or(stack.key.name());
    let active = items(&value, "/spec/versions")
        .iter()
        .filter(|version| !text(version, "/desiredState").eq_ignore_ascii_case("inactive"));
    let pipelines: Vec<&Value> = active.flat_map(|version| items(version, "/pipelines")).collect();
    // The id is put into YAML as text, so it must be able to be nothing but a name.
    if !name::is_dns_subdomain(id) || pipelines.len() > MAX_ARCHIVES {
        let message = format!(
            "A Stack's spec.name must be lowercase letters, digits and dashes, and it may have {MAX_ARCHIVES} active pipelines."
        );
        return Ok(Plan::holding(Reason::BadSpec, message));
    }
    let mut draft = Draft::default();
    let is_trusted = shared.config.control_namespaces.matches(home);
    let activation =
        assets::Activation { config: &shared.config, id, namespace: &layout.pipelines, may_place_triggers: is_trusted };
    for pipeline in &pipelines {
        activation.claim(&url_of(pipeline), text(pipeline, "/sha256"), &mut draft, view);
    }
    let all_well = format!("Its active versions' pipelines go in {}.", layout.pipelines);
    Ok(if pipelines.is_empty() {
        Plan::nothing(Reason::NotSelected, "No active version has a pipeline.")
    } else {
        draft.finish(&all_well)
    })
}

/// A GitHub release outranks a plain URL.
fn url_of(pipeline: &Value) -> String {
    let [host, organization, project, release, asset] =
        ["/hostname", "/organization", "/project", "/release", "/assetName"]
            .map(|field| text(&pipeline["gitRelease"], field));
    match asset {
        "" => text(pipeline, "/https/url").to_owned(),
        _ => format!("https://{host}/{organization}/{project}/releases/download/{release}/{asset}"),
    }
}
