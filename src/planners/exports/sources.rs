//! Where each kind keeps its address.

use std::collections::BTreeMap;

use serde_json::Value;

use super::Exports;
use super::endpoint::{Address, Endpoint, Port, pem, some_text};
use crate::object::{Kind, KindSpec};
use crate::syntax::json::{items, text};
use crate::syntax::path::Path;

#[derive(Clone)]
pub enum Source {
    AddressSpace,
    Addressable,
    Service,
    Ingress,
    Gateway,
    Kafka,
    Paths(BTreeMap<String, Path>),
}

const BUILT_IN: &[(&str, &[&str], Source)] = &[
    ("v1", &["Service"], Source::Service),
    ("networking.k8s.io/v1", &["Ingress"], Source::Ingress),
    ("gateway.networking.k8s.io/v1", &["Gateway"], Source::Gateway),
    ("enmasse.io/v1beta1", &["AddressSpace"], Source::AddressSpace),
    ("kafka.strimzi.io/v1", &["Kafka"], Source::Kafka),
    ("eventing.knative.dev/v1", &["Broker"], Source::Addressable),
    ("eventing.knative.dev/v1alpha1", &["KafkaSink"], Source::Addressable),
    ("flows.knative.dev/v1", &["Sequence", "Parallel"], Source::Addressable),
    ("messaging.knative.dev/v1", &["Channel", "InMemoryChannel"], Source::Addressable),
    ("messaging.knative.dev/v1beta1", &["KafkaChannel"], Source::Addressable),
    ("serving.knative.dev/v1", &["Service", "Route"], Source::Addressable),
    ("sinks.knative.dev/v1alpha1", &["JobSink", "IntegrationSink"], Source::Addressable),
];

/// A kind in the config replaces the built-in one.
pub fn all(config: &Exports) -> Vec<(KindSpec, Source)> {
    // The fields that are read here are the same in every version of these kinds.
    let built_in = BUILT_IN.iter().flat_map(|(api_version, names, source)| {
        names.iter().map(|name| (KindSpec::read(&Kind::in_any_version(api_version, name)), source.clone()))
    });
    let added = config.kinds.iter().map(|added| {
        (
            added.spec.clone(),
            if added.paths.is_empty() { Source::Addressable } else { Source::Paths(added.paths.clone()) },
        )
    });
    let by_kind: BTreeMap<Kind, _> = built_in.chain(added).map(|entry| (entry.0.kind.clone(), entry)).collect();
    by_kind.into_values().collect()
}

/// The members with the wanted name, or all of them.
fn named<'a>(members: &'a [Value], wanted: Option<&'a str>) -> impl Iterator<Item = &'a Value> {
    members.iter().filter(move |member| wanted.is_none_or(|wanted| member["name"] == wanted))
}

fn load_balancer(object: &Value) -> Option<&str> {
    let hosts = items(object, "/status/loadBalancer/ingress")
        .iter()
        .flat_map(|entry| [text(entry, "/hostname"), text(entry, "/ip")]);
    hosts.into_iter().find(|host| !host.is_empty())
}

impl Source {
    /// None while it has no address.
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
        (endpoint.service.is_some() || endpoint.external.is_some()).then_some(endpoint)
    }
}

fn address_space(object: &Value, wanted: Option<&str>) -> Option<Endpoint> {
    let status = named(items(object, "/status/endpointStatuses"), wanted).next()?;
    Some(Endpoint {
        service: Some(Address::new(text(status, "/serviceHost"), Port::all(items(status, "/servicePorts")))?),
        external: Address::new(text(status, "/externalHost"), Port::all(items(status, "/externalPorts"))),
        ca: pem(text(object, "/status/caCert")),
        protocol: "amqp",
        ..Endpoint::default()
    })
}

fn addressable(object: &Value, wanted: Option<&str>) -> Option<Endpoint> {
    let listed = items(object, "/status/addresses");
    let addresses = if listed.is_empty() { std::slice::from_ref(&object["status"]["address"]) } else { listed };
    let address = named(addresses, wanted).next()?;
    let (url, public) = (text(address, "/url"), text(object, "/status/url"));
    Some(Endpoint {
        service: Some(Address::of_url(url)?),
        external: Address::of_url(public).filter(|_| public != url),
        ca: pem(text(address, "/CACerts")),
        url: some_text(url),
        audience: some_text(text(address, "/audience")),
        protocol: "http",
        ..Endpoint::default()
    })
}

fn service(object: &Value) -> Endpoint {
    let host = format!("{}.{}.svc", text(object, "/metadata/name"), text(object, "/metadata/namespace"));
    let at = |host: &str| Address::new(host, Port::all(items(object, "/spec/ports")));
    Endpoint {
        service: at(&host),
        external: load_balancer(object).and_then(at),
        protocol: "tcp",
        ..Endpoint::default()
    }
}

fn is_one_host(host: &&str) -> bool {
    !host.is_empty() && !host.contains('*')
}

fn ingress(object: &Value) -> Option<Endpoint> {
    let balancer = load_balancer(object)?;
    let host =
        items(object, "/spec/rules").iter().map(|rule| text(rule, "/host")).find(is_one_host).unwrap_or(balancer);
    let schemes = &[("https", 443), ("http", 80)][usize::from(items(object, "/spec/tls").is_empty())..];
    let ports = schemes.iter().filter_map(|(scheme, port)| Port::new(scheme, &(*port).into(), "")).collect();
    let url =
        if host.contains(':') { format!("{}://[{host}]", schemes[0].0) } else { format!("{}://{host}", schemes[0].0) };
    Some(Endpoint { external: Address::new(host, ports), url: Some(url), protocol: "http", ..Endpoint::default() })
}

fn gateway(object: &Value, wanted: Option<&str>) -> Option<Endpoint> {
    let address = items(object, "/status/addresses").iter().map(|address| text(address, "/value")).find(is_one_host)?;
    let listeners: Vec<Value> = named(items(object, "/spec/listeners"), wanted).cloned().collect();
    // A listener's own host name is right only for that listener.
    let host = wanted.map_or(Some(address), |_| {
        Some(Some(text(listeners.first()?, "/hostname")).filter(is_one_host).unwrap_or(address))
    })?;
    Some(Endpoint { external: Address::new(host, Port::all(&listeners)), protocol: "http", ..Endpoint::default() })
}

fn kafka(object: &Value, wanted: Option<&str>) -> Endpoint {
    let listeners: Vec<&Value> = named(items(object, "/status/listeners"), wanted).collect();
    let host_of = |listener: &Value| text(&listener["addresses"][0], "/host").to_owned();
    let is_internal = |listener: &&&Value| host_of(listener).ends_with(".svc") || host_of(listener).contains(".svc.");
    let (internal, external) =
        (listeners.iter().find(is_internal), listeners.iter().find(|listener| !is_internal(listener)));
    // Listeners on one host differ only in their port.
    let address = |first: &&Value| {
        let same_host = listeners.iter().filter(|listener| host_of(listener) == host_of(first));
        Address::new(
            &host_of(first),
            same_host
                .filter_map(|listener| Port::new(text(listener, "/name"), &listener["addresses"][0]["port"], ""))
                .collect(),
        )
    };
    Endpoint {
        service: internal.and_then(address),
        external: external.and_then(address),
        ca: listeners.iter().find_map(|listener| pem(listener["certificates"][0].as_str()?)),
        bootstrap_servers: internal.or(external).and_then(|listener| some_text(text(listener, "/bootstrapServers"))),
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
        Address::new(field(&format!("{side}.host")), ports.collect())
    };
    Endpoint {
        service: address("service").or_else(|| Address::of_url(field("url"))),
        external: address("external"),
        ca: pem(field("ca.crt")),
        url: some_text(field("url")),
        audience: some_text(field("audience")),
        protocol: "tcp",
        ..Endpoint::default()
    }
}
