//! A Trigger that asks for it claims the Broker that it names. Any other is told if that Broker is missing.

use std::sync::{Arc, LazyLock};

use super::{Brokers, BrokersContext};
use crate::object::{Key, Kind, KindSpec, Labels, Object, name};
use crate::planners::{Plan, Planner};
use crate::protocol::{Reason, Verdict};
use crate::syntax::json;
use crate::tracking::{Unknown, View};

static TRIGGER: LazyLock<Kind> = LazyLock::new(|| Kind::new("eventing.knative.dev/v1", "Trigger"));

pub struct TriggerPlanner {
    pub context: Arc<BrokersContext>,
}

impl Planner for TriggerPlanner {
    fn name(&self) -> &str {
        super::NAME
    }

    fn subjects(&self) -> &[Kind] {
        std::slice::from_ref(&TRIGGER)
    }

    fn uses(&self) -> Vec<KindSpec> {
        vec![KindSpec::written(Kind::broker()), KindSpec::read(Kind::broker())]
    }

    fn keeps(&self, _: &Kind) -> bool {
        self.context.config.keeps_released_brokers()
    }

    fn plan(&self, subject: &Object, view: &mut View<'_>) -> Plan {
        self.try_plan(subject, view).unwrap_or_else(Plan::from)
    }
}

impl TriggerPlanner {
    fn try_plan(&self, subject: &Object, view: &mut View<'_>) -> Result<Plan, Unknown> {
        let namespace = view.get(&Key::of_namespace(subject.key.namespace()))?;
        let template = match &namespace {
            Some(namespace) => self.context.template_for(&namespace.labels),
            None => self.context.template_for(&Labels::default()),
        };
        let trigger = Trigger::parse(subject, &template.name);
        let Some(broker) = trigger.broker_key() else {
            let message = format!("No Broker can be called {:?}.", trigger.broker_name);
            return Ok(Plan::nothing(Reason::BrokerMissing, message));
        };

        let exclusion = namespace.and_then(|namespace| self.context.exclusion_of(&namespace));
        let is_selected = self.context.config.trigger_selector.matches(&subject.labels);
        let asks_for_broker = trigger.injection.unwrap_or(is_selected);
        if asks_for_broker && !trigger.has_broker_ref && exclusion.is_none() {
            let claim = self.context.claim_broker(subject.key.namespace(), &trigger.broker_name, template);
            let message = if is_selected {
                "brokers.triggerSelector selects the Trigger."
            } else {
                "The Trigger's injection annotation asks for it."
            };
            return Ok(Plan::claiming(vec![claim], Reason::Selected, message));
        }
        if let Some(Verdict { reason: Reason::Terminating, message }) = &exclusion {
            return Ok(Plan::nothing(Reason::Terminating, message));
        }

        // The Trigger claims nothing whatever the answer, so an unlisted kind is no reason to hold.
        match view.get(&broker) {
            Ok(Some(_)) => Ok(Plan::nothing(Reason::Satisfied, format!("{broker} exists."))),
            Ok(None) => {
                let advice = advice_on_missing_broker(&trigger, exclusion, &template.name);
                let message =
                    format!("{broker} does not exist, and nothing claims it, so the Trigger gets no events. {advice}");
                Ok(Plan { awaits: Some(broker), ..Plan::nothing(Reason::BrokerMissing, message) })
            }
            Err(Unknown(_)) => {
                let message = format!("Brokers are not listed yet, so {broker} may be missing.");
                Ok(Plan::nothing(Reason::Waiting, message))
            }
        }
    }
}

fn advice_on_missing_broker(trigger: &Trigger, exclusion: Option<Verdict>, default_name: &str) -> String {
    if let Some(exclusion) = exclusion {
        format!("{} Create it yourself.", exclusion.message)
    } else if trigger.has_broker_ref {
        "Create it.".to_owned()
    } else if trigger.broker_name == default_name {
        "Create it, or have brokers.namespaceSelector select the namespace.".to_owned()
    } else {
        format!("Create it, or use the namespace's Broker, {default_name:?}.")
    }
}

/// What the planner reads of a Trigger, with the defaults filled in.
struct Trigger {
    broker_namespace: String,
    broker_name: String,
    /// The Broker is named by `spec.brokerRef`, which may point to another namespace, so it is never claimed.
    has_broker_ref: bool,
    /// Whether the injection annotation asks for a Broker or refuses one. None leaves it to the selector.
    injection: Option<bool>,
}

impl Trigger {
    fn parse(object: &Object, default_broker_name: &str) -> Self {
        let value = object.value();
        let field_or = |pointer: &str, default: &str| match json::text(&value, pointer) {
            "" => default.to_owned(),
            text => text.to_owned(),
        };
        let has_broker_ref = value["spec"]["brokerRef"].is_object();
        let broker_namespace = field_or("/spec/brokerRef/namespace", object.key.namespace());
        let broker_name = if has_broker_ref {
            field_or("/spec/brokerRef/name", "")
        } else {
            field_or("/spec/broker", default_broker_name)
        };
        let annotation = |key: &str| value["metadata"]["annotations"][key].as_str();
        let injection = match annotation(Brokers::INJECTION).or(annotation(Brokers::OLDER_INJECTION)) {
            Some("enabled") => Some(true),
            Some("disabled") => Some(false),
            _ => None,
        };
        Self { broker_namespace, broker_name, has_broker_ref, injection }
    }

    /// Returns None if no Broker can have that namespace and name.
    fn broker_key(&self) -> Option<Key> {
        if !name::is_dns_subdomain(&self.broker_name) {
            return None;
        }
        Key::checked(Kind::broker(), &self.broker_namespace, &self.broker_name).ok()
    }
}
