//! An endpoint, whichever kind of object it came from.

use base64::Engine as _;
use serde_json::Value;
use url::Url;

use crate::object::name;

#[derive(Debug, Default)]
pub struct Endpoint {
    /// The address inside the cluster.
    pub service: Option<HostAndPorts>,
    pub external: Option<HostAndPorts>,
    /// The certificate authority, in PEM.
    pub ca: Option<String>,
    pub url: Option<String>,
    pub audience: Option<String>,
    /// Kafka's bootstrap servers, as its clients want them.
    pub bootstrap_servers: Option<String>,
    /// The default of a Service Binding's `type`.
    pub protocol: &'static str,
}

#[derive(Debug)]
pub struct HostAndPorts {
    pub host: String,
    pub ports: Vec<Port>,
}

#[derive(Debug)]
pub struct Port {
    /// A DNS label, and so fit for a key and for a Service's port.
    pub name: String,
    pub number: u16,
    pub protocol: &'static str,
}

pub fn non_empty(text: &str) -> Option<String> {
    if text.is_empty() { None } else { Some(text.to_owned()) }
}

/// EnMasse stores its CA in base64, and others store plain PEM. What does not decode to PEM is passed on as it is.
pub fn pem(text: &str) -> Option<String> {
    let packed: String = text.split_whitespace().collect();
    let decoded = base64::prelude::BASE64_STANDARD.decode(packed).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    decoded.filter(|decoded| decoded.contains("-----BEGIN")).or_else(|| non_empty(text))
}

impl Port {
    /// Returns None unless `number` is a valid port, as a number or as text.
    pub fn new(name: &str, number: &Value, protocol: &str) -> Option<Self> {
        let number = number.as_u64().or_else(|| number.as_str()?.parse().ok())?;
        let number = u16::try_from(number).ok().filter(|number| *number > 0)?;
        let plain = name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let mut name = name::shorten(plain.trim_matches('-'), name::LABEL_LIMIT);
        if name.is_empty() {
            name = "default".to_owned();
        }
        let protocol = match protocol {
            "UDP" => "UDP",
            "SCTP" => "SCTP",
            _ => "TCP",
        };
        Some(Self { name, number, protocol })
    }

    /// Reads a list of `{name, port, protocol}`, and skips the members without a valid port.
    pub fn all(ports: &[Value]) -> Vec<Self> {
        let text = |port: &Value, field: &str| port[field].as_str().unwrap_or_default().to_owned();
        ports.iter().filter_map(|port| Self::new(&text(port, "name"), &port["port"], &text(port, "protocol"))).collect()
    }
}

impl HostAndPorts {
    /// Returns None if the host is empty. Of two ports with one name, the first is kept.
    pub fn new(host: &str, mut ports: Vec<Port>) -> Option<Self> {
        let mut names = std::collections::HashSet::new();
        ports.retain(|port| names.insert(port.name.clone()));
        Some(Self { host: non_empty(host)?, ports })
    }

    /// Takes a URL's host and port. The port is named after the scheme.
    pub fn of_url(url: &str) -> Option<Self> {
        let url = Url::parse(url).ok()?;
        let port = Port::new(url.scheme(), &url.port_or_known_default().into(), "");
        Self::new(url.host_str()?, Vec::from_iter(port))
    }
}
