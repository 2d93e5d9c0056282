//! Pipelines in a namespace of their own: the account and its rights (`access`), and Tekton objects from archives
//! (`assets`). A `kabanero` and each `stack` beside it ask for them and get a `status`, or a label on a namespace
//! asks (`pairs`).

mod access;
mod assets;
mod config;
mod ignored;
mod kabanero;
mod pairs;
mod stack;
mod status;

use std::sync::Arc;

use serde_json::Value;

pub use config::{Pipelines, UrlPrefixes};

use super::draft::RBAC;
use super::rollout::Rollout;
use super::{Definition, Grant, Plan, Planner, Section, SharedSettings, TargetState};
use crate::object::{Key, Kind, KindSpec, Object};
use crate::settings::{Flaw, Name, Patterns};
use crate::tracking::{Unknown, View};

/// The planner's name, as marks store it.
const NAME: &str = "pipelines";

impl Section for Pipelines {
    fn define(&self, shared: SharedSettings<'_>) -> Vec<Definition> {
        let rollout = Rollout::of_section(self.rollout.as_ref(), shared);
        let definition = Definition::new(NAME, self, planners(self, shared)).with_rollout(rollout);
        vec![Definition { paused: self.paused, status_condition: self.status_condition.clone(), ..definition }]
    }
}

fn planners(config: &Pipelines, shared: SharedSettings<'_>) -> Result<Vec<Box<dyn Planner>>, Flaw> {
    if !config.enabled {
        return Ok(Vec::new());
    }
    for bundle in &config.bundles {
        if let Err(cause) = assets::checked_download(config, bundle.url.0.as_str(), &bundle.sha256) {
            let message = format!("bundle {}: {cause}", bundle.name.0);
            return Err(Flaw { line: 1, ..Flaw::near(&bundle.sha256, message) });
        }
    }
    let context = Arc::new(PipelinesContext {
        config: config.clone(),
        instance: shared.instance.to_owned(),
        protected_namespaces: shared.protected_namespaces.clone(),
    });
    let planner = |subject: Kind, plan: PlanFunction| -> Box<dyn Planner> {
        Box::new(PipelinesPlanner { context: context.clone(), subject, plan })
    };
    Ok(vec![
        planner(kabanero::kabanero_kind(), kabanero::plan_kabanero),
        planner(Kind::in_any_version("kabanero.io/v1alpha2", "Stack"), stack::plan_stack),
        planner(Kind::namespace().clone(), pairs::plan_pair),
    ])
}

/// What the planners of the three kinds of subject share.
struct PipelinesContext {
    config: Pipelines,
    instance: String,
    protected_namespaces: Patterns,
}

type PlanFunction = fn(&PipelinesContext, &Object, &mut View<'_>) -> Result<Plan, Unknown>;

struct PipelinesPlanner {
    context: Arc<PipelinesContext>,
    subject: Kind,
    plan: PlanFunction,
}

impl Planner for PipelinesPlanner {
    fn name(&self) -> &str {
        NAME
    }

    fn subjects(&self) -> &[Kind] {
        std::slice::from_ref(&self.subject)
    }

    fn uses(&self) -> Vec<KindSpec> {
        let rbac = format!("{RBAC}/v1");
        let mut kinds = Vec::from(["Namespace", "ServiceAccount", "ConfigMap"].map(|name| Kind::new("v1", name)));
        kinds.push(Kind::new(&rbac, "RoleBinding"));
        if self.context.config.cluster_wide {
            kinds.push(Kind::new(&rbac, "ClusterRoleBinding"));
        }
        kinds.extend(assets::kinds());
        kinds.iter().map(KindSpec::written).collect()
    }

    fn keeps(&self, kind: &Kind) -> bool {
        kind.holds_data()
    }

    fn own_condition(&self) -> Option<&'static str> {
        if self.subject.is_namespace() { None } else { Some("Ready") }
    }

    fn fill_status(&self, status: &mut Value, state_of: &dyn Fn(&Key) -> TargetState) {
        status::fill(status, state_of);
    }

    fn grants(&self) -> Vec<Grant> {
        let roles = &self.context.config.roles;
        let bind =
            |role: &Name| Grant { verb: "bind", resource: "clusterroles".to_owned(), name: Some(role.0.clone()) };
        [&roles.pipeline, &roles.deploy, &roles.read].map(bind).into()
    }

    fn lacks_consent(&self, subject: &Key, target: &Key, view: &mut View<'_>) -> bool {
        !subject.kind().is_namespace()
            && matches!(kabanero::refusal(&self.context, subject, target.home(), view), Ok(Some(_)))
    }

    fn plan(&self, subject: &Object, view: &mut View<'_>) -> Plan {
        (self.plan)(&self.context, subject, view).unwrap_or_else(Plan::from)
    }
}
