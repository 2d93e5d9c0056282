//! Finds the cluster as kubectl does. The library's own loader fails on a missing file in `KUBECONFIG`, passes over a
//! broken one in silence, and reads the proxy variables in its own way.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::{Context, anyhow, bail, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::Config;
use kube::config::{Cluster, ExecAuthCluster, ExecInteractiveMode, Kubeconfig};
use tokio_rustls::rustls::pki_types::CertificateDer;
use tokio_rustls::rustls::pki_types::pem::PemObject;

pub fn find() -> anyhow::Result<Config> {
    let paths = paths();
    if let Some(config) = of_current_context(paths.iter().filter(|path| path.exists()))? {
        return Ok(config);
    }
    Config::incluster().map_err(|_| {
        let names: Vec<String> = paths.iter().map(|path| path.display().to_string()).collect();
        anyhow!(
            "no cluster found; set KUBECONFIG, or run in a pod with a ServiceAccount. No current-context is set in: {}",
            names.join(", ")
        )
    })
}

/// For a member of a fleet. Nothing takes the file's place, since that would be the hub's own cluster.
pub fn read(path: &PathBuf) -> anyhow::Result<Config> {
    let config = of_current_context([path].into_iter())?;
    let mut config = config.with_context(|| format!("{} sets no current-context", path.display()))?;
    if let Some(plugin) = &mut config.auth_info.exec {
        plugin.interactive_mode = Some(ExecInteractiveMode::Never);
    }
    Ok(config)
}

fn of_current_context<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> anyhow::Result<Option<Config>> {
    let mut merged = Kubeconfig::default();
    for path in paths {
        // The parser's own message quotes the lines around the fault, which may hold a token.
        let first_line = |error: kube::config::KubeconfigError| {
            anyhow!("{}: {}", path.display(), error.to_string().lines().next().unwrap_or_default())
        };
        merged = Kubeconfig::read_from(path).and_then(|next| merged.merge(next)).map_err(first_line)?;
    }
    let Some(context) = merged.current_context.as_ref().filter(|name| !name.is_empty()) else { return Ok(None) };
    of_context(&merged, context).map(Some).with_context(|| format!("the kubeconfig's context {context}"))
}

fn paths() -> Vec<PathBuf> {
    match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => std::env::home_dir().map(|home| home.join(".kube/config")).into_iter().collect(),
    }
}

fn of_context(kubeconfig: &Kubeconfig, name: &str) -> anyhow::Result<Config> {
    let context = kubeconfig.contexts.iter().find(|named| named.name == name).and_then(|named| named.context.as_ref());
    let context = context.context("it is not defined")?;
    let cluster = kubeconfig.clusters.iter().find(|named| named.name == context.cluster);
    let cluster = cluster.and_then(|named| named.cluster.as_ref()).context("its cluster is not defined")?;
    let user = kubeconfig.auth_infos.iter().find(|named| Some(&named.name) == context.user.as_ref());

    let server = cluster.server.as_ref().context("its cluster has no server")?;
    let mut config = Config::new(server.parse().context("its server is not a URL")?);
    if let Some(namespace) = context.namespace.as_ref().filter(|namespace| !namespace.is_empty()) {
        config.default_namespace = namespace.clone();
    }
    config.root_cert = authorities_of(cluster).context("its certificate authority cannot be read")?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify == Some(true);
    config.tls_server_name = cluster.tls_server_name.clone();
    config.auth_info = user.and_then(|named| named.auth_info.clone()).unwrap_or_default();
    if let Some(plugin) = config.auth_info.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(ExecAuthCluster::try_from(cluster)?);
    }
    let given = cluster.proxy_url.clone().filter(|url| !url.is_empty());
    let proxy = given.or_else(|| proxy_from_variables(&config.cluster_url, |name| std::env::var(name).ok()));
    config.proxy_url = proxy.as_deref().map(parse_proxy).transpose()?;
    Ok(config)
}

/// In DER. None stands for the system's.
fn authorities_of(cluster: &Cluster) -> anyhow::Result<Option<Vec<Vec<u8>>>> {
    let pem = match (&cluster.certificate_authority_data, &cluster.certificate_authority) {
        (Some(data), _) if !data.is_empty() => BASE64_STANDARD.decode(data.replace(['\r', '\n'], ""))?,
        (_, Some(path)) if !path.is_empty() => std::fs::read(path).with_context(|| path.clone())?,
        _ => return Ok(None),
    };
    let all: Vec<CertificateDer<'_>> = CertificateDer::pem_slice_iter(&pem).collect::<Result<_, _>>()?;
    ensure!(!all.is_empty(), "it holds no certificate in PEM");
    Ok(Some(all.iter().map(|certificate| certificate.to_vec()).collect()))
}

/// The proxy that Go's HTTP client would choose for the server.
fn proxy_from_variables(server: &Uri, read: impl Fn(&str) -> Option<String>) -> Option<String> {
    let variable = |name: &str| [name, &name.to_lowercase()].into_iter().filter_map(&read).find(|it| !it.is_empty());
    let is_plain = server.scheme_str() == Some("http");
    let proxy = variable(if is_plain { "HTTP_PROXY" } else { "HTTPS_PROXY" })?;
    let host = server.host()?.trim_matches(['[', ']']);
    if host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|address: IpAddr| address.is_loopback()) {
        return None;
    }
    let port = format!(":{}", server.port_u16().unwrap_or(if is_plain { 80 } else { 443 }));
    let no_proxy = variable("NO_PROXY").unwrap_or_default();
    let entries: Vec<&str> = no_proxy.split(',').map(str::trim).filter(|entry| !entry.is_empty()).collect();
    // The library's matcher knows no ports, and no `*` before a domain.
    let hosts =
        entries.iter().map(|entry| entry.trim_start_matches('*').trim_end_matches(&port).trim_matches(['[', ']']));
    let matcher = Matcher::builder().all("http://proxy").no(hosts.collect::<Vec<_>>().join(",")).build();
    if entries.contains(&"*") || matcher.intercept(server).is_none() { None } else { Some(proxy) }
}

fn parse_proxy(given: &str) -> anyhow::Result<Uri> {
    let url = if given.contains("://") { given.to_owned() } else { format!("http://{given}") };
    let url: Uri = url.parse().context("its proxy is not a URL")?;
    match url.scheme_str() {
        Some("socks5" | "socks5h") if given.contains('@') => bail!("a SOCKS proxy with a password is not supported"),
        Some("http" | "https" | "socks5" | "socks5h") => Ok(url),
        _ => bail!("its proxy's scheme must be http, https or socks5"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_proxy_is_used_unless_the_server_is_on_loopback_or_in_no_proxy() {
        for (server, no_proxy, is_used) in [
            ("https://api.example.com:6443", "", true),
            ("https://api.example.com:6443", "other.com, ,", true),
            ("https://api.example.com:6443", "other.com,example.com,", false),
            ("https://api.example.com:6443", "*.example.com", false),
            ("https://api.example.com:6443", "api.example.com:6443", false),
            ("https://api.example.com:6443", "api.example.com:443", true),
            ("https://api.example.com", "ample.com", true),
            ("https://10.1.2.3", "10.0.0.0/8,", false),
            ("https://10.1.2.3", "*", false),
            ("https://[fd00::1]:6443", "[fd00::1]:6443", false),
            ("https://127.0.0.2:6443", "", false),
            ("https://[::1]:6443", "", false),
            ("https://localhost:6443", "", false),
            ("http://api.example.com", "", false),
        ] {
            let read = |name: &str| match name {
                "https_proxy" => Some("proxy:3128".to_owned()),
                "NO_PROXY" => Some(no_proxy.to_owned()),
                _ => None,
            };
            assert_eq!(proxy_from_variables(&server.parse().unwrap(), read).is_some(), is_used, "{server} {no_proxy}");
        }
    }
}
