//! With `cluster.access: none`: no server but chandler, a sink, and canned answers for `release`.

mod conformance;
mod expressions;
mod folders;
mod limits;
mod plan;
mod release;
mod results;
mod rule_messages;
mod rule_objects;
mod rule_tests;
mod saved;
mod schema;
mod serve;
mod shipped;
mod warnings;

/// Mirrors every kind in the captures.
const ALL_KINDS: &str =
    "query: {kinds: [configmaps/v1, secrets/v1, services/v1, serviceaccounts/v1, deployments.apps/v1,
    roles.rbac.authorization.k8s.io/v1, rolebindings.rbac.authorization.k8s.io/v1, triggers.eventing.knative.dev/v1]}";
