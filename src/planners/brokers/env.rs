//! A selected namespace claims a ConfigMap of addresses, for `envFrom`.

use std::sync::{Arc, LazyLock};

use serde_json::{Map, Value, json};

use super::Shared;
use crate::object::{Key, Kind, KindSpec, Object, name};
use crate::planners::{Body, Claim, Hold, Plan, Planner, Policy};
use crate::protocol::Reason;
use crate::syntax::json;
use crate::tracking::View;

static CONFIG_MAP: LazyLock<Kind> = LazyLock::new(|| Kind::new("v1", "ConfigMap"));

pub struct Env(pub Arc<Shared>);

fn address_of(addressable: &Object) -> Option<String> {
    let (key, value) = (&addressable.key, addressable.value());
    let listed = json::items(&value, "/status/addresses").iter().map(|address| json::text(address, "/url"));
    let url = [json::text(&value, "/status/address/url")].into_iter().chain(listed).find(|url| !url.is_empty());
    // Knative treats a plain Service as addressable too.
    url.map(str::to_owned)
        .or_else(|| key.kind().is_core("services").then(|| format!("http://{}.{}.svc", key.name(), key.namespace())))
}

impl Planner for Env {
    fn name(&self) -> &str {
        super::ENV_NAME
    }

    fn subject(&self) -> &Kind {
        Kind::namespace()
    }

    fn uses(&self) -> Vec<KindSpec> {
        let read = self.0.config.env.values().map(|addressable| KindSpec::read(&addressable.kind));
        read.chain([KindSpec::written(&CONFIG_MAP)]).collect()
    }

    fn keeps(&self, _: &Kind) -> bool {
        false
    }

    fn plan(&self, namespace: &Object, view: &mut View<'_>) -> Plan {
        let (config, home) = (&self.0.config, namespace.key.name());
        if self.0.veto(namespace).is_some() || !config.namespace_selector.matches(&namespace.labels) {
            return Plan::nothing(Reason::NotApplicable, "The namespace claims no Broker.");
        }
        let target =
            Key::new(&CONFIG_MAP, home, &name::shorten(&config.env_config_map.0, name::limit_for(&CONFIG_MAP)));
        let (mut data, mut awaited) = (Map::new(), Vec::new());
        for (variable, addressable) in &config.env {
            let name = addressable.name.as_ref().unwrap_or(&self.0.shape(&namespace.labels).name);
            let key = Key::new(&addressable.kind, addressable.namespace.as_deref().unwrap_or(home), name);
            match view.get(&key).ok().flatten().and_then(|object| address_of(&object)) {
                Some(url) => _ = data.insert(variable.0.clone(), url.into()),
                None => awaited.push((&variable.0, key)),
            }
        }
        let Some((variable, key)) = awaited.first() else {
            return claiming(
                target,
                data,
                Reason::Selected,
                "Every variable in brokers.env has an address.".to_owned(),
            );
        };
        let message = format!("{variable} waits for {key} to have an address.");
        // An address that vanishes usually comes back, and a pod that starts meanwhile is better off with the last one.
        if data.is_empty() {
            return Plan { hold: Hold::Targets(vec![target]), ..Plan::nothing(Reason::Waiting, message) };
        }
        let written =
            view.get(&target).ok().flatten().filter(|object| object.marks().is_some()).map(|object| object.value());
        for (variable, _) in &awaited {
            data.extend(
                written
                    .as_ref()
                    .and_then(|written| written["data"].get(variable))
                    .map(|last| ((*variable).clone(), last.clone())),
            );
        }
        claiming(target, data, Reason::Waiting, message)
    }
}

fn claiming(target: Key, data: Map<String, Value>, reason: Reason, message: String) -> Plan {
    Plan::claiming(
        vec![Claim { target, body: Body::new(&json!({"data": data})), policy: Policy::default() }],
        reason,
        message,
    )
}
