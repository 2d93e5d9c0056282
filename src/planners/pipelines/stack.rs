//! A Stack: the pipelines of its active versions go where the Kabanero beside it says.

use serde_json::Value;

use super::access::Layout;
use super::assets::Activation;
use super::kabanero::{MAX_ARCHIVES, activate, kabanero_kind, usable_layout};
use super::status::VersionOutcome;
use super::{PipelinesContext, ignored, status};
use crate::object::{Object, Selector, name};
use crate::planners::Plan;
use crate::planners::draft::Draft;
use crate::protocol::Reason;
use crate::syntax::json::{items, text};
use crate::tracking::{Unknown, View};

fn is_active(version: &Value) -> bool {
    !text(version, "/desiredState").eq_ignore_ascii_case("inactive")
}

pub fn plan_stack(context: &PipelinesContext, stack: &Object, view: &mut View<'_>) -> Result<Plan, Unknown> {
    let value = stack.value();
    let ignored = ignored::of_stack(&value);
    let versions = items(&value, "/spec/versions");
    let id = match text(&value, "/spec/name") {
        "" => stack.key.name(),
        name => name,
    };
    let active = versions.iter().filter(|version| is_active(version));
    let pipeline_count: usize = active.map(|version| items(version, "/pipelines").len()).sum();
    let layout = match layout_beside(context, stack, view)? {
        // The id is put into YAML as text, so it must be able to be nothing but a name.
        Ok(_) if !name::is_dns_subdomain(id) || pipeline_count > MAX_ARCHIVES => {
            let message = format!(
                "A Stack's spec.name must be lowercase letters, digits and dashes, and it may have {MAX_ARCHIVES} active pipelines."
            );
            Err(Plan::holding(Reason::BadSpec, message))
        }
        layout => layout,
    };
    let mut draft = Draft::default();
    let mut outcome_of = |version| match &layout {
        _ if !is_active(version) => VersionOutcome::Inactive,
        Err(plan) => VersionOutcome::Unusable(plan.verdict.clone()),
        Ok(layout) => {
            let activation = Activation { config: &context.config, id, layout };
            let pipelines = items(version, "/pipelines").iter();
            VersionOutcome::Active(
                pipelines.map(|pipeline| activate(&activation, pipeline, &mut draft, view)).collect(),
            )
        }
    };
    let outcomes: Vec<_> = versions.iter().map(|version| (version, outcome_of(version))).collect();
    let status = status::of_stack(layout.as_ref().ok(), &outcomes, &ignored);
    let plan = match layout {
        Err(plan) => plan,
        Ok(_) if pipeline_count == 0 => Plan::nothing(Reason::NotSelected, "No active version has a pipeline."),
        Ok(Layout { pipelines, .. }) => {
            draft.finish(&format!("Its active versions' pipelines go in {pipelines}.{}", ignored::sentence(&ignored)))
        }
    };
    Ok(Plan { status, ..plan })
}

/// The layout of the oldest Kabanero in the Stack's namespace, or else the plan to give the Stack.
fn layout_beside(
    context: &PipelinesContext,
    stack: &Object,
    view: &mut View<'_>,
) -> Result<Result<Layout, Plan>, Unknown> {
    let kind = kabanero_kind();
    let home = stack.key.namespace();
    let kabaneros = view.select(&kind, Some(home), &Selector::default());
    if let Some(kabanero) = kabaneros.iter().min_by_key(|kabanero| kabanero.created) {
        return usable_layout(context, kabanero, view);
    }
    if !view.is_listed(&kind) {
        return Err(Unknown(kind));
    }
    let message = format!("There is no Kabanero in {home} to say where its pipelines go.");
    Ok(Err(Plan::nothing(Reason::Waiting, message)))
}
