//! A selected namespace claims a ConfigMap of addresses, for `envFrom`.

use std::sync::{Arc, LazyLock};

use serde_json::{Map, Value, json};

use super::BrokersContext;
use super::config::{Addressable, Variable};
use crate::object::{Key, Kind, KindSpec, Object, name};
use crate::planners::{Body, Claim, ClaimPolicy, Hold, Plan, Planner};
use crate::protocol::Reason;
use crate::syntax::json;
use crate::tracking::View;

static CONFIG_MAP: LazyLock<Kind> = LazyLock::new(|| Kind::new("v1", "ConfigMap"));

pub struct EnvPlanner {
    pub context: Arc<BrokersContext>,
}

impl Planner for EnvPlanner {
    fn name(&self) -> &str {
        super::ENV_NAME
    }

    fn subjects(&self) -> &[Kind] {
        std::slice::from_ref(Kind::namespace())
    }

    fn uses(&self) -> Vec<KindSpec> {
        let addressables = self.context.config.env.values();
        let read = addressables.map(|addressable| KindSpec::read(&addressable.kind));
        read.chain([KindSpec::written(&CONFIG_MAP)]).collect()
    }

    fn keeps(&self, _: &Kind) -> bool {
        false
    }

    fn ignores_change(&self, old: &Object, new: &Object) -> bool {
        self.context.ignores_change(old, new)
    }

    fn plan(&self, namespace: &Object, view: &mut View<'_>) -> Plan {
        let config = &self.context.config;
        let is_excluded = self.context.exclusion_of(namespace).is_some();
        if is_excluded || !config.namespace_selector.matches(&namespace.labels) {
            return Plan::nothing(Reason::NotApplicable, "The namespace claims no Broker.");
        }
        let name = name::shorten(&config.env_config_map.0, name::limit_for(&CONFIG_MAP));
        let target = Key::new(&CONFIG_MAP, namespace.key.name(), &name);

        let mut data = Map::new();
        let mut missing = Vec::new();
        for (Variable(variable), addressable) in &config.env {
            let key = self.key_of(addressable, namespace);
            if let Ok(Some(object)) = view.get(&key)
                && let Some(address) = address_of(&object)
            {
                self.set_variables(&mut data, variable, |field, _| &address[field]);
            } else {
                missing.push(MissingAddress { variable, key });
            }
        }
        let Some(MissingAddress { variable, key }) = missing.first() else {
            let message = "Every variable in brokers.env has an address.";
            return Plan::claiming(vec![claim_config_map(target, data)], Reason::Selected, message);
        };

        // An address that vanishes usually comes back, and a pod that starts meanwhile is better off with the last one.
        let message = format!("{variable} waits for {key} to have an address.");
        if data.is_empty() {
            return Plan { hold: Hold::Targets(vec![target]), ..Plan::nothing(Reason::Waiting, message) };
        }
        let written = written_content(&target, view);
        for MissingAddress { variable, .. } in missing {
            self.set_variables(&mut data, variable, |_, name| &written["data"][name]);
        }
        Plan::claiming(vec![claim_config_map(target, data)], Reason::Waiting, message)
    }
}

impl EnvPlanner {
    /// Sets the variable for an address's URL, and beside it those for its audience and its CA, if it has them.
    /// `value_of` is given the address's field and the variable's name.
    fn set_variables<'a>(
        &self,
        data: &mut Map<String, Value>,
        variable: &str,
        value_of: impl Fn(&str, &str) -> &'a Value,
    ) {
        let stem = variable.strip_suffix("_URL").unwrap_or(variable);
        let beside = [("audience", format!("{stem}_AUDIENCE")), ("CACerts", format!("{stem}_CA_CERTS"))];
        let is_free = |name: &String| !self.context.config.env.contains_key(&Variable(name.clone()));
        let beside = beside.into_iter().filter(|(_, name)| is_free(name));
        for (field, name) in beside.chain([("url", variable.to_owned())]) {
            if let Some(text) = value_of(field, &name).as_str().filter(|text| !text.is_empty()) {
                data.insert(name, text.into());
            }
        }
    }

    /// Finds the object that a variable refers to. By default, that is the namespace's own Broker.
    fn key_of(&self, addressable: &Addressable, namespace: &Object) -> Key {
        let default_name = &self.context.template_for(&namespace.labels).name;
        Key::new(
            &addressable.kind,
            addressable.namespace.as_deref().unwrap_or(namespace.key.name()),
            addressable.name.as_ref().unwrap_or(default_name),
        )
    }
}

/// A variable whose object has no address, or does not exist.
struct MissingAddress<'a> {
    variable: &'a str,
    key: Key,
}

/// Knative's Addressable: `url`, and perhaps `audience` and `CACerts`.
fn address_of(addressable: &Object) -> Option<Value> {
    let value = addressable.value();
    let mut addresses = [&value["status"]["address"]].into_iter().chain(json::items(&value, "/status/addresses"));
    if let Some(address) = addresses.find(|address| !json::text(address, "/url").is_empty()) {
        return Some(address.clone());
    }
    // Knative treats a plain Service as addressable too.
    let key = &addressable.key;
    let is_service = key.kind().is_core("services");
    is_service.then(|| json!({"url": format!("http://{}.{}.svc", key.name(), key.namespace())}))
}

/// Returns the target as it is in the cluster, or null unless it exists and has marks.
fn written_content(target: &Key, view: &mut View<'_>) -> Value {
    match view.get(target) {
        Ok(Some(object)) if object.marks().is_some() => object.value(),
        _ => Value::Null,
    }
}

fn claim_config_map(target: Key, data: Map<String, Value>) -> Claim {
    Claim { target, body: Body::new(&json!({"data": data})), policy: ClaimPolicy::default() }
}
