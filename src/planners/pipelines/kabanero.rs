//! A Kabanero says where pipelines run and deploy. The Stacks beside it say which pipelines.

use serde_json::Value;

use super::access::Layout;
use super::{Shared, assets};
use crate::config::Patterns;
use crate::object::json::{items, text};
use crate::object::{Key, Kind, Object, Selector, name};
use crate::planners::draft::Draft;
use crate::planners::{Plan, Reason, Verdict, consent};
use crate::tracking::{Unknown, View};

const MAX_TARGET_NAMESPACES: usize = 2000;
const MAX_ARCHIVES: usize = 32;

/// The two fields that are read are the same in v1alpha1.
pub fn kabanero_kind() -> Kind {
    Kind::in_any_version("kabanero.io/v1alpha2", "Kabanero")
}

/// What a Kabanero may have.
enum Standing {
    /// With the target namespaces that have not agreed. While there are any, nothing new is made.
    Allowed(Layout, Vec<(String, Verdict)>),
    /// The pipelines namespace is out of its reach, and so is everything else.
    Refused(Verdict),
    Unreadable(Verdict),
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

fn standing(shared: &Shared, kabanero: &Object, view: &mut View<'_>) -> Result<Standing, Unknown> {
    let layout = match layout_of(kabanero) {
        Ok(layout) => layout,
        Err(cause) => {
            return Ok(Standing::Unreadable(Verdict::new(Reason::BadSpec, format!("{}: {cause}.", kabanero.key))));
        }
    };
    let is_trusted = shared.config.control_namespaces.matches(&layout.control);
    let mut refusal = |namespace: &str| match is_trusted {
        true => Ok(None),
        false => consent::refusal(&kabanero.key, &Key::of_namespace(namespace), (&Patterns::default(), ""), view),
    };
    if let Some(refusal) = refusal(&layout.pipelines)? {
        return Ok(Standing::Refused(refusal));
    }
    if shared.protected.matches(&layout.pipelines) {
        return Ok(Standing::Refused(Verdict::new(
            Reason::Protected,
            format!("protectedNamespaces rules out {}.", layout.pipelines),
        )));
    }
    let mut unwilling = Vec::new();
    for target in &layout.targets {
        unwilling.extend(refusal(target)?.map(|verdict| (target.clone(), verdict)));
    }
    Ok(Standing::Allowed(layout, unwilling))
}

impl Standing {
    /// Or the plan of a subject that gets no further.
    fn allowed(self) -> Result<(Layout, Vec<(String, Verdict)>), Plan> {
        match self {
            Self::Allowed(layout, unwilling) => Ok((layout, unwilling)),
            Self::Refused(verdict) => Err(Plan::nothing(verdict.reason, verdict.message)),
            Self::Unreadable(verdict) => Err(Plan::holding(verdict.reason, verdict.message)),
        }
    }
}

pub fn plan_kabanero(shared: &Shared, kabanero: &Object, view: &mut View<'_>) -> Result<Plan, Unknown> {
    let (layout, unwilling) = match standing(shared, kabanero, view)?.allowed() {
        Ok(allowed) => allowed,
        Err(plan) => return Ok(plan),
    };
    let (config, mut draft) = (&shared.config, Draft::default());
    let is_trusted = config.control_namespaces.matches(&layout.control);
    if is_trusted && layout.pipelines != layout.control {
        draft.claim(layout.namespace());
    }
    layout.claim_account(config, is_trusted && config.cluster_wide, &mut draft);
    draft.claim(layout.read_binding(config));
    for target in layout.targets.iter().filter(|target| unwilling.iter().all(|(name, _)| name != *target)) {
        draft.claim(layout.deploy_binding(config, target));
    }
    // A namespace that withdraws its consent loses its binding, and costs the others nothing that they have.
    for (_, refusal) in unwilling {
        draft.freeze();
        draft.note(refusal);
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
    let layout = match standing(shared, kabanero, view)?.allowed() {
        Ok((_, ref unwilling)) if let Some((_, refusal)) = unwilling.first() => {
            return Ok(Plan::holding(Reason::Waiting, &refusal.message));
        }
        Ok((layout, _)) => layout,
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
