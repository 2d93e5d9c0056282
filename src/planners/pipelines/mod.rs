//! Pipelines in a namespace of their own: the account and its rights (`access`), and Tekton objects from archives
//! (`assets`). A Kabanero and its Stacks ask for them (`kabanero`), or a label on a namespace does (`pairs`).

mod access;
mod assets;
mod config;
mod kabanero;
mod pairs;

use std::sync::Arc;

pub use config::{Pipelines, UrlPrefixes};

use super::draft::RBAC;
use super::{Definition, Grant, Plan, Planner, Section, SharedSettings};
use crate::object::{Key, Kind, KindSpec, Object};
use crate::settings::{Flaw, Name, Patterns};
use crate::tracking::{Unknown, View};

/// The planner's name, as marks store it.
const NAME: &str = "pipelines";

impl Section for Pipelines {
    fn define(&self, settings: SharedSettings<'_>) -> Vec<Definition> {
        vec![Definition::new(NAME, self, planners(self, settings))]
    }
}

fn planners(config: &Pipelines, settings: SharedSettings<'_>) -> Result<Vec<Box<dyn Planner>>, Flaw> {
    if !config.enabled {
        return Ok(Vec::new());
    }
    for bundle in &config.bundles {
        let flaw = |cause| Flaw {
            line: 1,
            near: bundle.sha256.clone(),
            message: format!("bundle {}: {cause}", bundle.name.0),
        };
        assets::download(config, bundle.url.0.as_str(), &bundle.sha256).map_err(flaw)?;
    }
    let shared = Arc::new(Shared {
        config: config.clone(),
        instance: settings.instance.to_owned(),
        protected: settings.protected_namespaces.clone(),
    });
    let subjects: [(Kind, PlanFor); 3] = [
        (kabanero::kabanero_kind(), kabanero::plan_kabanero),
        (Kind::in_any_version("kabanero.io/v1alpha2", "Stack"), kabanero::plan_stack),
        (Kind::namespace().clone(), pairs::plan),
    ];
    Ok(subjects
        .into_iter()
        .map(|(subject, plan)| Box::new(PipelinesPlanner { shared: shared.clone(), subject, plan }) as _)
        .collect())
}

struct Shared {
    config: Pipelines,
    instance: String,
    protected: Patterns,
}

type PlanFor = fn(&Shared, &Object, &mut View<'_>) -> Result<Plan, Unknown>;

struct PipelinesPlanner {
    shared: Arc<Shared>,
    subject: Kind,
    plan: PlanFor,
}

impl Planner for PipelinesPlanner {
    fn name(&self) -> &str {
        NAME
    }

    fn subject(&self) -> &Kind {
        &self.subject
    }

    fn uses(&self) -> Vec<KindSpec> {
        let core = ["Namespace", "ServiceAccount", "ConfigMap"].map(|name| Kind::new("v1", name));
        let bindings =
            ["RoleBinding"].into_iter().chain(self.shared.config.cluster_wide.then_some("ClusterRoleBinding"));
        let bindings = bindings.map(|name| Kind::new(&format!("{RBAC}/v1"), name));
        core.into_iter().chain(bindings).chain(assets::kinds()).map(|kind| KindSpec::written(&kind)).collect()
    }

    fn keeps(&self, kind: &Kind) -> bool {
        kind.holds_data()
    }

    fn grants(&self) -> Vec<Grant> {
        let roles = &self.shared.config.roles;
        let bind =
            |role: &Name| Grant { verb: "bind", resource: "clusterroles".to_owned(), name: Some(role.0.clone()) };
        [&roles.pipeline, &roles.deploy, &roles.read].map(bind).into()
    }

    fn is_unwelcome(&self, subject: &Key, target: &Key, view: &mut View<'_>) -> bool {
        !subject.kind().is_namespace()
            && matches!(kabanero::refusal(&self.shared, subject, target.home(), view), Ok(Some(_)))
    }

    fn plan(&self, subject: &Object, view: &mut View<'_>) -> Plan {
        (self.plan)(&self.shared, subject, view).unwrap_or_else(Plan::from)
    }
}
