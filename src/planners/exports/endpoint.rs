//! An endpoint, whichever kind of object it came from.

use base64::Engine as _;
use serde_json::Value;
use url::Url;

use crate::object::name;

#[derive(Debug, Default)]
pub struct Endpoint {
    /// Inside the cluster.
    pub service: Option<Address>,
    pub external: Option<Address>,
    /// PEM.
    pub ca: Option<String>,
    pub url: Option<String>,
    pub audience: Option<String>,
    /// Kafka's, as its clients want them.
    pub bootstrap_servers: Option<String>,
    /// As a Service Binding's `type`.
    pub protocol: &'static str,
}

#[derive(Debug)]
pub struct Address {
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

pub fn some_text(text: &str) -> Option<String> {
    (!text.is_empty()).then(|| text.to_owned())
}

/// EnMasse stores its CA in base64, and others store plain PEM. What does not decode to PEM is passed on as it is.
pub fn pem(text: &str) -> Option<String> {
    let packed: String = text.split_whitespace().collect();
    let decoded = base64::prelude::BASE64_STANDARD.decode(packed).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    decoded.filter(|decoded| decoded.contains("-----BEGIN")).or_else(|| some_text(text))
}

impl Port {
    pub fn new(name: &str, number: &Value, protocol: &str) -> Option<Self> {
        let number =
            number.as_u64().or_else(|| number.as_str()?.parse().ok()).and_then(|number| u16::try_from(number).ok());
        let plain = name.to_ascii_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let name = name::shorten(plain.trim_matches('-'), name::LABEL_LIMIT);
        let protocol = ["UDP", "SCTP"].into_iter().find(|known| *known == protocol).unwrap_or("TCP");
        Some(Self {
            name: some_text(&name).unwrap_or_else(|| "default".to_owned()),
            number: number.filter(|number| *number > 0)?,
            protocol,
        })
    }

    /// From `[{name, port, protocol}]`.
    pub fn all(ports: &[Value]) -> Vec<Self> {
        let text = |port: &Value, field: &str| port[field].as_str().unwrap_or_default().to_owned();
        ports.iter().filter_map(|port| Self::new(&text(port, "name"), &port["port"], &text(port, "protocol"))).collect()
    }
}

impl Address {
    pub fn new(host: &str, mut ports: Vec<Port>) -> Option<Self> {
        let mut names = std::collections::HashSet::new();
        ports.retain(|port| names.insert(port.name.clone()));
        Some(Self { host: some_text(host)?, ports })
    }

    /// Its one port is named after the scheme.
    pub fn of_url(url: &str) -> Option<Self> {
        let url = Url::parse(url).ok()?;
        Self::new(url.host_str()?, Vec::from_iter(Port::new(url.scheme(), &url.port_or_known_default().into(), "")))
    }
}
