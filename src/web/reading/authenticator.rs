//! Who is asking. With cluster access the API server says; without, a token file does, or being on this machine.
//!
//! In a fleet the hub is asked first. A member's API server sees only a token that the hub does not know, and that
//! came in the Authorization header of a request for that member.

use std::net::IpAddr;
use std::path::Path;
use std::sync::Arc;

use axum::http::request::Parts;
use axum::http::uri::Authority;

use crate::cluster::Cluster;
use crate::disk::is_same_token;
use crate::fleet::Hub;
use crate::query::{Code, Fault, Viewer};
use crate::settings::ClusterSettings;
use crate::shard::Shard;

/// Where oauth2-proxy puts the token, when it is in the request's path and when it is asked by an ingress.
const FORWARDED: [&str; 2] = ["x-forwarded-access-token", "x-auth-request-access-token"];

pub struct Authenticator {
    pub shard: Arc<Shard>,
    /// Set if the shard is one of a fleet.
    pub hub: Option<Arc<Hub>>,
    /// The listener is bound to a loopback address.
    pub is_local: bool,
}

#[derive(Clone)]
pub struct Credential {
    token: String,
    meant_for: Judge,
}

/// The scheme of an Authorization header says this.
#[derive(Clone, Copy, PartialEq)]
enum Judge {
    Any,
    Hub,
    Member,
}

impl Credential {
    /// Reads the value of an Authorization header.
    pub fn parse(value: &str) -> Option<Self> {
        let (scheme, token) = value.trim().split_once(' ')?;
        let schemes = [("bearer", Judge::Any), ("hub", Judge::Hub), ("member", Judge::Member)];
        let (_, meant_for) = schemes.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(scheme))?;
        Some(Self { token: token.trim().to_owned(), meant_for })
    }

    /// A proxy adds its token to every request, whichever cluster that is for.
    pub fn of(head: &Parts) -> Option<Self> {
        let forwarded = || FORWARDED.iter().find_map(|name| header(head, name));
        let of_proxy = || forwarded().map(|token| Self { token: token.to_owned(), meant_for: Judge::Hub });
        header(head, "authorization").and_then(Self::parse).or_else(of_proxy)
    }
}

fn token_of(credential: Option<&Credential>) -> Option<&str> {
    credential.map(|credential| credential.token.as_str())
}

fn header<'a>(head: &'a Parts, name: &str) -> Option<&'a str> {
    head.headers.get(name).map(|value| value.to_str().unwrap_or_default())
}

/// The file is read each time, so that it can be rotated.
fn matches_file(token: Option<&str>, path: &Path, key: &str) -> Result<bool, Fault> {
    let unreadable = |_| Code::Unavailable.because(format!("{key} cannot be read"));
    let known = std::fs::read_to_string(path).map_err(unreadable)?;
    Ok(token.is_some_and(|given| !given.is_empty() && is_same_token(given, known.trim())))
}

fn host(head: &Parts) -> &str {
    header(head, "host").or(head.uri.authority().map(Authority::as_str)).unwrap_or_default()
}

fn is_loopback(authority: &str) -> bool {
    let Ok(authority) = authority.parse::<Authority>() else { return false };
    let address = authority.host().trim_matches(['[', ']']).parse::<IpAddr>();
    authority.host().eq_ignore_ascii_case("localhost") || address.is_ok_and(|address| address.is_loopback())
}

/// Refuses a request from another site's page, since a proxy may add a token to whatever a browser sends.
pub fn check_origin(head: &Parts) -> Result<(), Fault> {
    let Some(origin) = header(head, "origin") else { return Ok(()) };
    let mut ours = [host(head)].into_iter().chain(header(head, "x-forwarded-host"));
    if origin.split_once("://").is_some_and(|(_, site)| ours.any(|host| host.eq_ignore_ascii_case(site))) {
        return Ok(());
    }
    Err(Code::Forbidden.because("the Origin is not this host; a proxy must pass on Host or X-Forwarded-Host"))
}

async fn identify(
    cluster: Option<&Cluster>,
    settings: &ClusterSettings,
    is_local: bool,
    head: &Parts,
    token: Option<&str>,
) -> Result<Viewer, Fault> {
    check_origin(head)?;
    if let Some(cluster) = cluster {
        return Viewer::of_token(cluster, token.unwrap_or_default()).await;
    }
    if let Some(path) = &settings.query.token_file {
        if matches_file(token, path, "query.tokenFile")? {
            return Ok(Viewer::Unrestricted);
        }
        return Err(Code::Unauthenticated.because("this needs the bearer token in query.tokenFile"));
    }
    // A sidecar's requests come from loopback too, so the listener's address decides, and not the peer's.
    if !is_local {
        let cause = "on a listener that is not on loopback, reading needs cluster access or query.tokenFile";
        return Err(Code::Forbidden.because(cause));
    }
    // Any site can point a name of its own at 127.0.0.1.
    if !is_loopback(host(head)) {
        let cause = "without cluster access or query.tokenFile, the Host must be localhost or a loopback address";
        return Err(Code::Forbidden.because(cause));
    }
    Ok(Viewer::Unrestricted)
}

/// Who the hub says that it is.
pub async fn viewer_of_hub(
    hub: &Hub,
    is_local: bool,
    head: &Parts,
    credential: Option<&Credential>,
) -> Result<Viewer, Fault> {
    let credential = credential.filter(|credential| credential.meant_for != Judge::Member);
    identify(hub.cluster.as_ref(), &hub.config().loaded.setup.settings, is_local, head, token_of(credential)).await
}

/// Whoever the hub lets see a cluster sees all of it.
pub async fn viewer_in_cluster(of_hub: Viewer, cluster: &str) -> Result<Viewer, Fault> {
    if of_hub.may_see_cluster(cluster).await? {
        return Ok(Viewer::Unrestricted);
    }
    Err(Code::Forbidden.because(format!("{} may not get clusters.chandler.dev/{cluster} in the hub", of_hub.name())))
}

impl Authenticator {
    pub async fn viewer(&self, head: &Parts, credential: Option<&Credential>) -> Result<Viewer, Fault> {
        let snapshot = self.shard.snapshot();
        let settings = snapshot.settings();
        let Some(hub) = &self.hub else {
            return identify(self.shard.cluster.as_ref(), settings, self.is_local, head, token_of(credential)).await;
        };
        check_origin(head)?;
        let of_hub = viewer_of_hub(hub, self.is_local, head, credential).await;
        let is_known_to_hub = match &of_hub {
            // An open hub has not looked at the token.
            Ok(_) => hub.cluster.is_some() || settings.query.token_file.is_some(),
            // If the hub could not be asked, the token may be one of its own.
            Err(fault) => !matches!(fault.code, Code::Unauthenticated | Code::Forbidden),
        };
        match (&self.shard.cluster, credential) {
            (Some(member), Some(Credential { token, meant_for })) if *meant_for != Judge::Hub && !is_known_to_hub => {
                Viewer::of_token(member, token).await
            }
            _ => viewer_in_cluster(of_hub?, &settings.cluster.name).await,
        }
    }

    /// `catalog.meshTokenFile` opens all of the mesh. Without cluster access, nothing else then does.
    pub async fn viewer_for_mesh(&self, head: &Parts) -> Result<Viewer, Fault> {
        let credential = Credential::of(head);
        if let Some(path) = &self.shard.snapshot().settings().catalog.mesh_token_file {
            if matches_file(token_of(credential.as_ref()), path, "catalog.meshTokenFile")? {
                return Ok(Viewer::Unrestricted);
            }
            if self.shard.cluster.is_none() {
                return Err(Code::Unauthenticated.because("this needs the bearer token in catalog.meshTokenFile"));
            }
        }
        self.viewer(head, credential.as_ref()).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Setup;
    use crate::policy::Source;
    use crate::publish::{Origin, Sink};
    use crate::shard::Start;

    /// The refusals, if any, for GraphQL and for the mesh. The worker has no cluster access.
    async fn refusals(config: &str, is_local: bool, bearer: &str) -> [Option<Code>; 2] {
        let setup = Setup::load(&Source { name: "c".into(), text: config.into() }).unwrap();
        let origin = Origin::new(&setup.settings, "worker").unwrap();
        let authenticator =
            Authenticator { shard: Shard::new(setup, Start::Events, origin, Sink::Stdout), hub: None, is_local };
        let request = http::Request::get("/").header("host", "localhost");
        let (head, ()) = request.header("authorization", format!("Bearer {bearer}")).body(()).unwrap().into_parts();
        [authenticator.viewer(&head, Credential::of(&head).as_ref()).await, authenticator.viewer_for_mesh(&head).await]
            .map(|answer| answer.err().map(|fault| fault.code))
    }

    #[tokio::test]
    async fn off_loopback_only_a_token_file_lets_anybody_read() {
        assert_eq!(refusals("{}", true, "any").await, [None; 2]);
        assert_eq!(refusals("{}", false, "any").await, [Some(Code::Forbidden); 2]);

        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, "right\n").unwrap();
        let for_all = format!("query: {{tokenFile: {:?}}}", file.path());
        assert_eq!(refusals(&for_all, false, "right").await, [None; 2]);
        assert_eq!(refusals(&for_all, false, "wrong").await, [Some(Code::Unauthenticated); 2]);
        let for_mesh = format!("catalog: {{meshTokenFile: {:?}}}", file.path());
        assert_eq!(refusals(&for_mesh, false, "right").await, [Some(Code::Forbidden), None]);
    }
}
