//! `chandler manifests`: what the cluster needs for a config, derived so that nobody has to guess it.

mod admission;
mod audit_policy;
mod crd;
mod event_types;
mod hub;
mod needs;
mod rbac;
mod rule_roles;
mod schema;
mod sources;

pub use needs::{Needs, Rule, Served};

use super::{Exit, print};
use crate::fleet::Loaded;
use crate::settings::{ClusterSettings, Label};
use crate::syntax::yaml;

#[derive(clap::Subcommand)]
pub enum Manifest {
    /// A ServiceAccount, with the least permissions that the config needs
    Rbac(rbac::RbacOptions),
    /// Knative ApiServerSources for the config's kinds, with their ServiceAccount
    Sources(sources::SourcesOptions),
    /// A MutatingAdmissionPolicy that gives a Trigger without spec.broker its namespace's Broker
    Admission {
        /// v1 needs Kubernetes 1.36. v1beta1 needs 1.34, with a feature gate
        #[arg(long, default_value = "v1", value_parser = ["v1", "v1beta1"])]
        api_version: String,
    },
    /// The API server's audit policy, so that results can say who changed any kind in use
    AuditPolicy,
    /// A Knative EventType for each type of result, with the JSON Schema of its data
    EventTypes(event_types::EventTypesOptions),
    /// The CustomResourceDefinition of Rule objects
    Crd,
    /// A JSON Schema with which an editor completes and checks configs, test files and Rule objects
    Schema,
}

impl Manifest {
    pub fn follows_config(&self) -> bool {
        match self {
            Self::Crd | Self::Schema => false,
            Self::Rbac(options) => options.rule.is_none(),
            _ => true,
        }
    }
}

pub async fn run(manifest: Manifest, loaded: &Loaded) -> Result<(), Exit> {
    let setup = &loaded.setup;
    let objects = match manifest {
        Manifest::Rbac(options) => rbac::objects(loaded, options).await?,
        Manifest::Sources(options) => sources::objects(setup, options)?,
        Manifest::Admission { api_version } => admission::objects(setup, &api_version)?,
        Manifest::AuditPolicy => vec![audit_policy::object(setup)],
        Manifest::EventTypes(options) => event_types::objects(&setup.settings, options)?,
        Manifest::Crd => vec![crd::object()],
        Manifest::Schema => return print(&format!("{:#}\n", schema::of_files())),
    };
    print(&objects.iter().map(|object| format!("---\n{}", yaml::write(object))).collect::<String>())
}

pub fn namespace_for(settings: &ClusterSettings, given: Option<Label>) -> Result<String, Exit> {
    match (given, settings.cluster.namespace.clone()) {
        (Some(given), Some(configured)) if given != configured => {
            Err(Exit::usage("--namespace differs from cluster.namespace; give one of them"))
        }
        (given, configured) => Ok(given.or(configured).map_or("chandler".to_owned(), |label| label.0)),
    }
}

/// Makes a name of `chandler`, then the instance unless it is the default, then the suffix.
pub fn name_for(settings: &ClusterSettings, suffix: Option<&str>) -> String {
    let mut parts = vec!["chandler"];
    if settings.instance != "default" {
        parts.push(&settings.instance);
    }
    if let Some(suffix) = suffix {
        parts.push(suffix);
    }
    parts.join("-")
}
