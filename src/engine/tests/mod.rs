//! Scripted cases for the core, driven without I/O and on a clock that the tests move.

mod conditions;
mod cost;
mod deleting;
mod entities;
mod fairness;
mod members;
mod modes;
mod patches;
mod planning;
mod registry;
mod requests;
mod results;
mod rollouts;
mod rule_objects;
mod scripted;
mod writing;

use serde_json::{Value, json};

use super::*;
use crate::object::{Change, Kind, KindSpec, Object, Selector};
use crate::planners::{Body, Claim, ClaimPolicy, Definition, Hold, Plan, Planner};
use crate::policy::{Offer, Registry, Source};
use crate::protocol::{Announcement, Call, Class, Failure, Permission, Reason, Reply, ResultType, State};
use crate::testing::simulation::{absent, event};
use crate::tracking::View;

fn config_map() -> Kind {
    Kind::new("v1", "ConfigMap")
}

fn account() -> Kind {
    Kind::new("v1", "ServiceAccount")
}

fn service() -> Kind {
    Kind::new("v1", "Service")
}

/// Uses all that a planner can. A ServiceAccount labelled `wants: x` claims the ConfigMap `x`, whose content
/// depends on the subject's label `says`, on the Service `x`, present or not, and on the Services labelled `lit: on`.
struct Exercise;

impl Planner for Exercise {
    fn name(&self) -> &str {
        "exercise"
    }

    fn subjects(&self) -> &[Kind] {
        static KIND: std::sync::LazyLock<Kind> = std::sync::LazyLock::new(account);
        std::slice::from_ref(&KIND)
    }

    fn uses(&self) -> Vec<KindSpec> {
        vec![KindSpec::read(&service()), KindSpec::written(&config_map())]
    }

    fn keeps(&self, _: &Kind) -> bool {
        false
    }

    fn plan(&self, subject: &Object, view: &mut View<'_>) -> Plan {
        let namespace = subject.key.namespace();
        let Some(name) = subject.labels.get("wants") else { return Plan::nothing(Reason::NotSelected, "") };
        let target = Key::new(&config_map(), namespace, name);
        let found = match (subject.labels.get("says"), view.get(&Key::new(&service(), namespace, name))) {
            (Some("hold"), _) => return Plan { hold: Hold::Targets(vec![target]), ..Plan::nothing(Reason::Held, "") },
            (Some("error"), _) | (_, Err(_)) => return Plan::holding(Reason::Held, ""),
            (_, Ok(found)) => found.is_some(),
        };
        let lit = view.select(&service(), Some(namespace), &Selector::label("lit", "on")).len();
        let body = Body::new(
            &json!({"data": {"text": format!("{} {found} {lit}", subject.labels.get("says").unwrap_or(""))}}),
        );
        let policy = ClaimPolicy::default();
        Plan::claiming(vec![Claim { target, body, policy }], Reason::Selected, "")
    }
}

fn setup(config: &str) -> Arc<Setup> {
    let exercise = Definition::new(Exercise.name(), &(), Ok(vec![Box::new(Exercise)]));
    setup_with(config, Offer { definitions: vec![exercise], gap: None })
}

/// With a second source of planners, beside the file.
fn setup_with(config: &str, second: Offer) -> Arc<Setup> {
    let source = Source { name: "test".into(), text: config.into() };
    let config = source.parse().unwrap();
    let mut file = config.offer();
    file.add_written(&source, &config.settings);
    assert!(file.definitions.iter().all(|definition| definition.planners.is_ok()));
    Setup::new(&config, Registry::new([file, second])).unwrap()
}

fn object(key: &Key, uid: &str, version: u64, labels: Value) -> Arc<Object> {
    let metadata = json!({"namespace": key.namespace(), "name": key.name(), "uid": uid, "resourceVersion": version.to_string(), "labels": labels});
    let subscriber = json!({"ref": {"apiVersion": "v1", "kind": "Service", "name": "x"}});
    let filter = json!({"attributes": {"type": labels["lit"]}});
    let spec = json!({"broker": labels["wants"], "type": labels["lit"], "filter": filter, "subscriber": subscriber});
    Arc::new(Object::parse(key.kind(), json!({"metadata": metadata, "spec": spec})).unwrap())
}

fn selected() -> Value {
    json!({"eventing.knative.dev/injection": "enabled"})
}
