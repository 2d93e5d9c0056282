//! The least permissions that a config needs. `manifests rbac` prints them, and `plan --live` checks them.

use std::collections::{BTreeMap, BTreeSet};

use crate::cluster::{Cluster, Resource, state_name};
use crate::engine::Setup;
use crate::object::{Key, Kind, KindSpec};
use crate::planners::Grant;
use crate::protocol::Failure;
use crate::settings::Access;

pub const RBAC: &str = "rbac.authorization.k8s.io";
const SERVING: &str = "serving.knative.dev";

#[derive(Clone)]
pub struct Rule {
    pub group: String,
    pub resource: String,
    /// None is any name.
    pub name: Option<String>,
    pub verbs: Vec<&'static str>,
}

impl Rule {
    pub fn new(group: &str, resource: &str, verbs: &[&'static str]) -> Self {
        Self { group: group.to_owned(), resource: resource.to_owned(), name: None, verbs: verbs.to_vec() }
    }

    fn for_name(group: &str, resource: &str, name: &str, verbs: &[&'static str]) -> Self {
        Self { name: Some(name.to_owned()), ..Self::new(group, resource, verbs) }
    }

    fn is_about_the_same(&self, other: &Self) -> bool {
        (&self.group, &self.resource, &self.name) == (&other.group, &other.resource, &other.name)
    }
}

/// What the cluster's discovery says of kinds. For any other kind, the config's word is taken.
#[derive(Default)]
pub struct Served {
    pub resources: BTreeMap<Kind, Resource>,
    pub failures: BTreeMap<Kind, Failure>,
}

impl Served {
    pub async fn discover(cluster: &Cluster, kinds: impl Iterator<Item = &Kind>) -> Self {
        let mut served = Self::default();
        for kind in kinds.collect::<BTreeSet<_>>() {
            match cluster.resource(kind).await {
                Ok(resource) => {
                    served.resources.insert(kind.clone(), resource);
                }
                Err(failure) => {
                    served.failures.insert(kind.clone(), failure);
                }
            }
        }
        served
    }

    pub fn plural<'a>(&'a self, spec: &'a KindSpec) -> &'a str {
        self.resources.get(&spec.kind).map_or(&spec.resource, |resource| &resource.name)
    }

    /// Whether each namespace's owner grants the permissions, which only a kind with namespaces allows.
    pub fn is_delegated(&self, spec: &KindSpec) -> bool {
        spec.delegated && self.resources.get(&spec.kind).is_none_or(|resource| resource.namespaced)
    }
}

#[derive(Default)]
pub struct Needs {
    pub cluster_rules: Vec<Rule>,
    /// In the account's own namespace.
    pub own_rules: Vec<Rule>,
    /// On roles whose names are computed. For any name, either verb is as good as cluster-admin, so they have no rule.
    pub unnamed_grants: BTreeSet<Grant>,
}

impl Needs {
    pub fn of_relay(setup: &Setup, checks_tokens: bool, served: &Served) -> Self {
        let mut needs = Self::default();
        for spec in setup.kinds.iter().filter(|spec| !served.is_delegated(spec)) {
            needs.cluster_rules.push(Rule::new(spec.kind.group(), served.plural(spec), &["list", "watch"]));
        }
        if checks_tokens {
            needs.cluster_rules.push(Rule::new("authentication.k8s.io", "tokenreviews", &["create"]));
        }
        needs
    }

    /// `service` is the name of the worker's own Knative Service.
    pub fn of_worker(setup: &Setup, access: Access, service: &str, served: &Served) -> Self {
        let mut needs = Self::default();
        if access == Access::None {
            return needs;
        }
        needs.add_kinds(setup, access, served);
        if setup.settings.rule_objects.enabled {
            needs.add_for_rule_objects(access);
        }
        // The worker checks its readers.
        needs.cluster_rules.push(Rule::new("authentication.k8s.io", "tokenreviews", &["create"]));
        needs.cluster_rules.push(Rule::new("authorization.k8s.io", "subjectaccessreviews", &["create"]));
        if access == Access::Write {
            needs.cluster_rules.push(Rule::new("", "events", &["create", "patch"]));
            needs.add_grants(setup);
            // The Lease and the state are created by apply, which is what lets `create` be limited to a name.
            let state = state_name(&setup.settings.instance);
            let verbs = ["get", "create", "patch"];
            needs.own_rules.push(Rule::for_name("coordination.k8s.io", "leases", &state, &verbs));
            needs.own_rules.push(Rule::for_name("", "configmaps", &state, &verbs));
        }
        // Under Knative the worker asks its own Service which revision gets the events.
        if setup.kinds.by_resource(SERVING, "services").is_none() {
            needs.own_rules.push(Rule::for_name(SERVING, "services", service, &["get"]));
        }
        needs
    }

    /// What a writer needs for the setup's planners, and nothing for itself.
    pub fn of_planners(setup: &Setup, served: &Served) -> Self {
        let mut needs = Self::default();
        needs.add_kinds(setup, Access::Write, served);
        needs.add_grants(setup);
        needs
    }

    fn add_kinds(&mut self, setup: &Setup, access: Access, served: &Served) {
        for spec in setup.kinds.iter().filter(|spec| !served.is_delegated(spec)) {
            let group = spec.kind.group();
            let plural = served.plural(spec);
            self.cluster_rules.push(Rule::new(group, plural, worker_verbs(setup, access, spec)));
            if spec.has_condition && access == Access::Write {
                self.cluster_rules.push(Rule::new(group, &format!("{plural}/status"), &["patch"]));
            }
        }
    }

    /// The CRD tells whether a Rule was deleted, or has gone with it.
    fn add_for_rule_objects(&mut self, access: Access) {
        let crd = Key::of_rule_crd();
        self.cluster_rules.push(Rule::for_name(crd.kind().group(), crd.kind().plural(), crd.name(), &["get"]));
        if access == Access::Write {
            self.cluster_rules.push(Rule::new(Kind::rule().group(), "rules/status", &["patch"]));
        }
    }

    /// Adds the rules that let the planners bind and write roles.
    fn add_grants(&mut self, setup: &Setup) {
        let grants: BTreeSet<Grant> = setup.registry.planners().flat_map(|planner| planner.grants()).collect();
        for grant in grants {
            if let Some(name) = &grant.name {
                self.cluster_rules.push(Rule::for_name(RBAC, &grant.resource, name, &[grant.verb]));
            } else {
                self.unnamed_grants.insert(grant);
            }
        }
    }

    /// Adds a rule for the whole cluster, to the one that is about the same objects if there is one.
    pub fn add(&mut self, rule: Rule) {
        let Some(known) = self.cluster_rules.iter_mut().find(|known| known.is_about_the_same(&rule)) else {
            self.cluster_rules.push(rule);
            return;
        };
        for verb in rule.verbs {
            if !known.verbs.contains(&verb) {
                known.verbs.push(verb);
            }
        }
    }
}

fn worker_verbs(setup: &Setup, access: Access, spec: &KindSpec) -> &'static [&'static str] {
    let deletes = setup.registry.planners().any(|planner| {
        !planner.keeps(&spec.kind) && planner.uses().iter().any(|used| used.written && used.kind == spec.kind)
    });
    match access {
        Access::Write if deletes => &["get", "list", "create", "patch", "delete"],
        Access::Write if spec.written => &["get", "list", "create", "patch"],
        Access::Write if spec.patched => &["get", "list", "patch"],
        _ => &["get", "list"],
    }
}
