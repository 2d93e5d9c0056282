//! Reads an endpoint out of an object. Each kind keeps its address in a different place.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Exports;
use super::endpoint::{Endpoint, HostAndPorts, Port, non_empty, pem};
use crate::object::{Kind, KindSpec};
use crate::syntax::json::{items, text};
use crate::syntax::path::Path;

#[derive(Clone)]
pub enum EndpointReader {
    AddressSpace,
    Addressable,
    Service,
    Ingress,
    Gateway,
    Kafka,
    Paths(BTreeMap<String, Path>),
}

const BUILT_IN: &[(&str, &[&str], EndpointReader)] = &[
    ("v1", &["Service"], EndpointReader::Service),
    ("networking.k8s.io/v1", &["Ingress"], EndpointReader::Ingress),
    ("gateway.networking.k8s.io/v1", &["Gateway"], EndpointReader::Gateway),
    ("enmasse.io/v1beta1", &["AddressSpace"], EndpointReader::AddressSpace),
    ("kafka.strimzi.io/v1", &["Kafka"], EndpointReader::Kafka),
    ("eventing.knative.dev/v1", &["Broker"], EndpointReader::Addressable),
    ("eventing.knative.dev/v1alpha1", &["KafkaSink"], EndpointReader::Addressable),
    ("flows.knative.dev/v1", &["Sequence", "Parallel"], EndpointReader::Addressable),
    ("messaging.knative.dev/v1", &["Channel", "InMemoryChannel"], EndpointReader::Addressable),
    ("messaging.knative.dev/v1beta1", &["KafkaChannel"], EndpointReader::Addressable),
    ("serving.knative.dev/v1", &["Service", "Route"], EndpointReader::Addressable),
    ("sinks.knative.dev/v1alpha1", &["JobSink", "IntegrationSink"], EndpointReader::Addressable),
];

/// Returns every kind that can have exports, with its reader. A kind in the config replaces the built-in one.
pub fn all_kinds(config: &Exports) -> Vec<(KindSpec, EndpointReader)> {
    let mut by_kind = BTreeMap::new();
    for (api_version, names, reader) in BUILT_IN {
        for name in *names {
            // The fields that are read here are the same in every version of these kinds.
            let spec = KindSpec::read(&Kind::in_any_version(api_version, name));
            by_kind.insert(spec.kind.clone(), (spec, reader.clone()));
        }
    }
    for added in &config.kinds {
        let reader = if added.paths.is_empty() {
            EndpointReader::Addressable
        } else {
            EndpointReader::Paths(added.paths.clone())
        };
        by_kind.insert(added.spec.kind.clone(), (added.spec.clone(), reader));
    }
    by_kind.into_values().collect()
}

/// The members with the wanted name, or all of them.
fn named<'a>(members: &'a [Value], wanted: Option<&'a str>) -> impl Iterator<Item = &'a Value> {
    members.iter().filter(move |member| wanted.is_none_or(|wanted| member["name"] == wanted))
}

fn load_balancer_host(object: &Value) -> Option<&str> {
    let entries = items(object, "/status/loadBalancer/ingress").iter();
    let mut hosts = entries.flat_map(|entry| [text(entry, "/hostname"), text(entry, "/ip")]);
    hosts.find(|host| !host.is_empty())
}

impl EndpointReader {
    /// Reads the endpoint with the wanted name, or else the first. Returns None while it has no address.
    pub fn read(&self, object: &Value, wanted: Option<&str>) -> Option<Endpoint> {
        let endpoint = match self {
            Self::AddressSpace => address_space(object, wanted)?,
            Self::Addressable => addressable(object, wanted)?,
            Self::Service => service(object),
            Self::Ingress => ingress(object)?,
            Self::Gateway => gateway(object, wanted)?,
            Self::Kafka => kafka(object, wanted),
            Self::Paths(paths) => by_paths(object, paths),
        };
        let has_address = endpoint.service.is_some() || endpoint.external.is_some();
        if has_address { Some(endpoint) } else { None }
    }
}

fn address_space(object: &Value, wanted: Option<&str>) -> Option<Endpoint> {
    let status = named(items(object, "/status/endpointStatuses"), wanted).next()?;
    Some(Endpoint {
        service: Some(HostAndPorts::new(text(status, "/serviceHost"), Port::all(items(status, "/servicePorts")))?),
        external: HostAndPorts::new(text(status, "/externalHost"), Port::all(items(status, "/externalPorts"))),
        ca: pem(text(object, "/status/caCert")),
        protocol: "amqp",
        ..Endpoint::default()
    })
}

fn addressable(object: &Value, wanted: Option<&str>) -> Option<Endpoint> {
    let listed = items(object, "/status/addresses");
    let addresses = if listed.is_empty() { std::slice::from_ref(&object["status"]["address"]) } else { listed };
    let address = named(addresses, wanted).next()?;
    let url = text(address, "/url");
    let public_url = text(object, "/status/url");
    Some(Endpoint {
        service: Some(HostAndPorts::of_url(url)?),
        external: if public_url == url { None } else { HostAndPorts::of_url(public_url) },
        ca: pem(text(address, "/CACerts")),
        url: non_empty(url),
        audience: non_empty(text(address, "/audience")),
        protocol: "http",
        ..Endpoint::default()
    })
}

fn service(object: &Value) -> Endpoint {
    let host = format!("{}.{}.svc", text(object, "/metadata/name"), text(object, "/metadata/namespace"));
    let with_ports = |host: &str| HostAndPorts::new(host, Port::all(items(object, "/spec/ports")));
    Endpoint {
        service: with_ports(&host),
        external: load_balancer_host(object).and_then(with_ports),
        protocol: "tcp",
        ..Endpoint::default()
    }
}

/// Whether the host is set, and is no wildcard.
fn is_one_host(host: &&str) -> bool {
    !host.is_empty() && !host.contains('*')
}

/// An entry that names no host is for all. A wildcard stands for one label.
fn is_tls_for(tls: &Value, host: &str) -> bool {
    let wildcard = host.split_once('.').map(|(_, domain)| format!("*.{domain}"));
    let named = items(tls, "/hosts");
    named.is_empty()
        || named.iter().filter_map(Value::as_str).any(|name| name == host || Some(name) == wildcard.as_deref())
}

fn ingress(object: &Value) -> Option<Endpoint> {
    let balancer = load_balancer_host(object)?;
    let mut rule_hosts = items(object, "/spec/rules").iter().map(|rule| text(rule, "/host"));
    let rule_host = rule_hosts.find(is_one_host);
    let host = rule_host.unwrap_or(balancer);
    let has_tls = items(object, "/spec/tls").iter().any(|tls| rule_host.is_none_or(|host| is_tls_for(tls, host)));
    let schemes: &[(&str, u16)] = if has_tls { &[("https", 443), ("http", 80)] } else { &[("http", 80)] };
    let ports = schemes.iter().filter_map(|(scheme, port)| Port::new(scheme, &(*port).into(), "")).collect();
    let (scheme, _) = schemes[0];
    let is_ipv6 = host.contains(':');
    let url = if is_ipv6 { format!("{scheme}://[{host}]") } else { format!("{scheme}://{host}") };
    Some(Endpoint { external: HostAndPorts::new(host, ports), url: Some(url), protocol: "http", ..Endpoint::default() })
}

fn gateway(object: &Value, wanted: Option<&str>) -> Option<Endpoint> {
    let address = items(object, "/status/addresses").iter().map(|address| text(address, "/value")).find(is_one_host)?;
    let listeners: Vec<Value> = named(items(object, "/spec/listeners"), wanted).cloned().collect();
    let mut host = address;
    // A listener's own host name is right only for that listener.
    if wanted.is_some() {
        let listener_host = text(listeners.first()?, "/hostname");
        if is_one_host(&listener_host) {
            host = listener_host;
        }
    }
    Some(Endpoint { external: HostAndPorts::new(host, Port::all(&listeners)), protocol: "http", ..Endpoint::default() })
}

fn kafka(object: &Value, wanted: Option<&str>) -> Endpoint {
    let listeners: Vec<&Value> = named(items(object, "/status/listeners"), wanted).collect();
    let host_of = |listener: &Value| text(&listener["addresses"][0], "/host").to_owned();
    let is_internal = |listener: &&&Value| host_of(listener).ends_with(".svc") || host_of(listener).contains(".svc.");
    let internal = listeners.iter().find(is_internal);
    let external = listeners.iter().find(|listener| !is_internal(listener));
    let port_of = |listener: &&Value| Port::new(text(listener, "/name"), &listener["addresses"][0]["port"], "");
    // Listeners on one host differ only in their port.
    let address = |first: &&Value| {
        let host = host_of(first);
        let on_same_host = listeners.iter().filter(|listener| host_of(listener) == host);
        HostAndPorts::new(&host, on_same_host.filter_map(port_of).collect())
    };
    Endpoint {
        service: internal.and_then(address),
        external: external.and_then(address),
        ca: listeners.iter().find_map(|listener| pem(listener["certificates"][0].as_str()?)),
        bootstrap_servers: internal.or(external).and_then(|listener| non_empty(text(listener, "/bootstrapServers"))),
        protocol: "kafka",
        ..Endpoint::default()
    }
}

fn by_paths(object: &Value, paths: &BTreeMap<String, Path>) -> Endpoint {
    let field = |key: &str| paths.get(key).and_then(|path| path.find(object).first()?.as_str()).unwrap_or_default();
    let address = |side: &str| {
        let ports = paths.iter().filter_map(|(key, path)| {
            Port::new(key.strip_prefix(side)?.strip_prefix(".port.")?, path.find(object).first()?, "")
        });
        HostAndPorts::new(field(&format!("{side}.host")), ports.collect())
    };
    Endpoint {
        service: address("service").or_else(|| HostAndPorts::of_url(field("url"))),
        external: address("external"),
        ca: pem(field("ca.crt")),
        url: non_empty(field("url")),
        audience: non_empty(field("audience")),
        protocol: "tcp",
        ..Endpoint::default()
    }
}
