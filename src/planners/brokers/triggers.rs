//! A Trigger that asks for it claims the Broker that it names. Any other is told if that Broker is missing.

use std::sync::{Arc, LazyLock};

use super::{Brokers, Shared};
use crate::object::{Key, Kind, KindSpec, Object, OnRelease, name};
use crate::planners::{Plan, Planner};
use crate::protocol::Reason;
use crate::syntax::json;
use crate::tracking::{Unknown, View};

pub struct Triggers(pub Arc<Shared>);

struct Trigger {
    /// Empty if it is left to be defaulted.
    broker: String,
    /// Its namespace, perhaps empty, and its name.
    broker_ref: Option<(String, String)>,
    injection: Option<bool>,
}

impl Trigger {
    fn parse(object: &Object) -> Self {
        let value = object.value();
        let field = |path: &str| json::text(&value["spec"], path).to_owned();
        let annotation = |key: &str| value["metadata"]["annotations"][key].as_str();
        Self {
            broker: field("/broker"),
            broker_ref: value["spec"]["brokerRef"]
                .is_object()
                .then(|| (field("/brokerRef/namespace"), field("/brokerRef/name"))),
            injection: match annotation(Brokers::INJECTION).or(annotation(Brokers::OLDER_INJECTION)) {
                Some("enabled") => Some(true),
                Some("disabled") => Some(false),
                _ => None,
            },
        }
    }
}

impl Planner for Triggers {
    fn name(&self) -> &str {
        super::NAME
    }

    fn subject(&self) -> &Kind {
        static KIND: LazyLock<Kind> = LazyLock::new(|| Kind::new("eventing.knative.dev/v1", "Trigger"));
        &KIND
    }

    fn uses(&self) -> Vec<KindSpec> {
        vec![KindSpec::written(Kind::broker()), KindSpec::read(Kind::broker())]
    }

    fn keeps(&self, _: &Kind) -> bool {
        self.0.config.on_release == OnRelease::Keep
    }

    fn plan(&self, subject: &Object, view: &mut View<'_>) -> Plan {
        self.try_plan(subject, view).unwrap_or_else(Plan::from)
    }
}

impl Triggers {
    fn try_plan(&self, subject: &Object, view: &mut View<'_>) -> Result<Plan, Unknown> {
        let (trigger, home) = (Trigger::parse(subject), subject.key.namespace());
        let namespace = view.get(&Key::of_namespace(home))?;
        let shape = self.0.shape(&namespace.as_ref().map(|namespace| namespace.labels.clone()).unwrap_or_default());
        let or = |text: &str, fallback: &str| if text.is_empty() { fallback.to_owned() } else { text.to_owned() };
        let (broker_home, broker_name) = match &trigger.broker_ref {
            Some((namespace, name)) => (or(namespace, home), name.clone()),
            None => (home.to_owned(), or(&trigger.broker, &shape.name)),
        };
        let Some(broker) = Key::checked(Kind::broker(), &broker_home, &broker_name)
            .ok()
            .filter(|_| name::is_dns_subdomain(&broker_name))
        else {
            return Ok(Plan::nothing(Reason::BrokerMissing, format!("No Broker can be called {broker_name:?}.")));
        };

        let veto = namespace.and_then(|namespace| self.0.veto(&namespace));
        let is_selected = self.0.config.trigger_selector.matches(&subject.labels);
        if trigger.injection.unwrap_or(is_selected) && trigger.broker_ref.is_none() && veto.is_none() {
            let why = if is_selected {
                "brokers.triggerSelector selects the Trigger."
            } else {
                "The Trigger's injection annotation asks for it."
            };
            return Ok(Plan::claiming(vec![self.0.claim(home, &broker_name, shape)], Reason::Selected, why));
        }
        if let Some(veto) = veto.as_ref().filter(|veto| veto.reason == Reason::Terminating) {
            return Ok(Plan::nothing(veto.reason, &veto.message));
        }
        // It claims nothing whatever the answer, so there is nothing to hold.
        Ok(match view.get(&broker) {
            Ok(Some(_)) => Plan::nothing(Reason::Satisfied, format!("{broker} exists.")),
            Err(_) => {
                Plan::nothing(Reason::Waiting, format!("Brokers are not listed yet, so {broker} may be missing."))
            }
            Ok(None) => {
                let advice = match (&veto, &trigger.broker_ref) {
                    (Some(veto), _) => format!("{} Create it yourself.", veto.message),
                    (None, None) if broker_name == shape.name => {
                        "Create it, or have brokers.namespaceSelector select the namespace.".to_owned()
                    }
                    (None, None) => format!("Create it, or use the namespace's Broker, {:?}.", shape.name),
                    (None, Some(_)) => "Create it.".to_owned(),
                };
                let message =
                    format!("{broker} does not exist, and nothing claims it, so the Trigger gets no events. {advice}");
                Plan { awaits: Some(broker), ..Plan::nothing(Reason::BrokerMissing, message) }
            }
        })
    }
}
