//! Writes an endpoint as the content of an export's target, in the format that the export asks for.

use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::endpoint::{Endpoint, HostAndPorts};
use super::export::{Export, Exported, Format};
use crate::object::name;

type Entries = Vec<(String, String)>;

pub fn content(export: &Export, endpoint: &Endpoint, cluster_domain: &str) -> Result<Value, String> {
    let address = endpoint.service.as_ref().or(endpoint.external.as_ref()).ok_or("it has no address")?;
    match (export.kind, export.format) {
        (Exported::Service, None) => external_name(address, cluster_domain),
        (Exported::Service, Some(_)) => Err("a Service has no format".to_owned()),
        (Exported::ConfigMap, Some(Format::ServiceBinding)) => {
            Err("format: servicebinding needs kind: Secret".to_owned())
        }
        (Exported::Secret, Some(Format::ServiceBinding)) => {
            let ty = export.binding_type.as_deref().unwrap_or(endpoint.protocol);
            let entries = binding_entries(ty, export.port.as_deref(), endpoint, address)?;
            Ok(secret(&format!("servicebinding.io/{ty}"), entries))
        }
        (Exported::Secret, format) => Ok(secret("Opaque", entries_in(format, endpoint))),
        (Exported::ConfigMap, format) => Ok(json!({"data": Value::from_iter(entries_in(format, endpoint))})),
    }
}

fn secret(ty: &str, entries: Entries) -> Value {
    let encoded = entries.into_iter().map(|(key, value)| (key, BASE64_STANDARD.encode(value)));
    json!({"type": ty, "data": encoded.collect::<Value>()})
}

/// Returns the endpoint's entries. `format: env` spells their keys as environment variables.
fn entries_in(format: Option<Format>, endpoint: &Endpoint) -> Entries {
    let mut entries = plain_entries(endpoint);
    if format == Some(Format::Env) {
        for (key, _) in &mut entries {
            *key = key.to_ascii_uppercase().replace(['.', '-'], "_");
        }
    }
    entries
}

/// Keeps the entries that have a value.
fn present<const N: usize>(entries: [(&str, &Option<String>); N]) -> Entries {
    entries.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value.clone()?))).collect()
}

fn plain_entries(endpoint: &Endpoint) -> Entries {
    let Endpoint { service, external, ca, url, audience, bootstrap_servers, .. } = endpoint;
    let mut entries =
        present([("ca.crt", ca), ("url", url), ("audience", audience), ("bootstrap.servers", bootstrap_servers)]);
    for (side, address) in [("service", service), ("external", external)] {
        let Some(HostAndPorts { host, ports }) = address else { continue };
        entries.push((format!("{side}.host"), host.clone()));
        entries.extend(ports.iter().map(|port| (format!("{side}.port.{}", port.name), port.number.to_string())));
    }
    entries
}

/// The well-known entries of the Service Binding specification.
fn binding_entries(
    ty: &str,
    wanted_port: Option<&str>,
    endpoint: &Endpoint,
    address: &HostAndPorts,
) -> Result<Entries, String> {
    let port = address.ports.iter().find(|port| wanted_port.is_none_or(|wanted| port.name == wanted));
    if let (Some(wanted), None) = (wanted_port, port) {
        return Err(format!("it has no port called {wanted:?}"));
    }
    let port = port.map(|port| port.number.to_string());
    let servers = match (&endpoint.bootstrap_servers, &port) {
        (Some(_), Some(port)) => Some(format!("{}:{port}", address.host)),
        _ => None,
    };
    Ok(present([
        ("type", &Some(ty.to_owned())),
        ("provider", &Some("chandler".to_owned())),
        ("host", &Some(address.host.clone())),
        ("port", &port),
        ("uri", &endpoint.url),
        ("certificates", &endpoint.ca),
        ("audience", &endpoint.audience),
        ("bootstrap-servers", &servers),
    ]))
}

/// Makes the content of an ExternalName Service that points to the address.
fn external_name(address: &HostAndPorts, cluster_domain: &str) -> Result<Value, String> {
    let host = address.host.to_ascii_lowercase();
    // A CNAME gets no help from a pod's search path.
    let qualified = if host.ends_with(".svc") { format!("{host}.{cluster_domain}") } else { host };
    if qualified.parse::<std::net::IpAddr>().is_ok() || !name::is_dns_subdomain(qualified.trim_end_matches('.')) {
        return Err(format!(
            "an ExternalName Service needs a DNS name, and the address is {qualified:?}; export a ConfigMap"
        ));
    }
    let mut seen = std::collections::HashSet::new();
    let distinct = address.ports.iter().filter(|port| seen.insert((port.number, port.protocol)));
    let ports: Value =
        distinct.map(|port| json!({"name": port.name, "port": port.number, "protocol": port.protocol})).collect();
    Ok(json!({"spec": {"type": "ExternalName", "externalName": qualified, "ports": ports}}))
}
