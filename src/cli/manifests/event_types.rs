//! An EventType for each type of result, which puts chandler in its own catalog.

use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::{Exit, name_for, namespace_for};
use crate::protocol::ResultType;
use crate::publish::{description_of, schema_of};
use crate::settings::{ClusterSettings, Label};

#[derive(clap::Args)]
pub struct EventTypesOptions {
    /// Where the Broker is [default: cluster.namespace, or chandler]
    #[arg(short, long, value_name = "NS")]
    namespace: Option<Label>,
    /// The Broker that gets the results [default: chandler-results]
    #[arg(long, value_name = "NAME")]
    broker: Option<Label>,
}

pub fn objects(settings: &ClusterSettings, options: EventTypesOptions) -> Result<Vec<Value>, Exit> {
    let namespace = namespace_for(settings, options.namespace)?;
    let broker = options.broker.map_or_else(|| name_for(settings, Some("results")), |label| label.0);
    let event_type = |ty: ResultType| {
        let name: &str = ty.into();
        let suffix = name.trim_start_matches("dev.chandler.").replace('.', "-");
        let schema: Value = serde_json::from_str(schema_of(ty)).unwrap_or_default();
        json!({
            "apiVersion": "eventing.knative.dev/v1beta2",
            "kind": "EventType",
            "metadata": {"name": name_for(settings, Some(&suffix)), "namespace": namespace},
            "spec": {
                "type": name,
                "description": description_of(ty),
                "reference": {"apiVersion": "eventing.knative.dev/v1", "kind": "Broker", "name": broker},
                "schemaData": schema.to_string(),
            },
        })
    };
    Ok(ResultType::iter().map(event_type).collect())
}
