//! The `pipelines` section of the config file. `config/default.yaml` explains each key.

use serde::Deserialize;
use url::Url;

use crate::planners::rollout::WrittenRollout;
use crate::settings::{ConditionType, HttpUrl, Label, Name, Patterns};

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Pipelines {
    pub enabled: bool,
    pub paused: bool,
    pub status_condition: Option<ConditionType>,
    pub rollout: Option<WrittenRollout>,
    pub control_namespaces: Patterns,
    pub adopt: bool,
    pub gitops: bool,
    pub archive_urls: UrlPrefixes,
    pub roles: Roles,
    pub cluster_wide: bool,
    pub trigger_namespaces: Patterns,
    /// The archives that each pair of namespaces gets.
    pub bundles: Vec<Bundle>,
}

/// The names of ClusterRoles.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Roles {
    pub pipeline: Name,
    pub deploy: Name,
    pub read: Name,
}

#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Bundle {
    /// What the archive knows as `StackId`.
    pub name: Label,
    pub url: HttpUrl,
    pub sha256: String,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct UrlPrefixes(Vec<HttpUrl>);

impl UrlPrefixes {
    /// Parsed URLs are compared, whole path segments at a time, so neither `host.evil` nor `/../` passes.
    pub fn allow(&self, url: &Url) -> bool {
        // Some servers would read these as a way up that the parser has not resolved.
        let path = url.path().to_ascii_lowercase();
        let is_plain = url.username().is_empty()
            && url.password().is_none()
            && !["%2f", "%5c", "%2e", "%25", ".."].iter().any(|odd| path.contains(odd));
        let is_under = |HttpUrl(prefix): &HttpUrl| {
            let rest = url.path().strip_prefix(prefix.path().trim_end_matches('/'));
            prefix.origin() == url.origin()
                && prefix.scheme() == url.scheme()
                && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        is_plain && self.0.iter().any(is_under)
    }
}

impl Default for Pipelines {
    fn default() -> Self {
        Self {
            enabled: false,
            paused: false,
            status_condition: None,
            rollout: None,
            control_namespaces: Patterns::of(&["kabanero"]),
            adopt: false,
            gitops: false,
            archive_urls: UrlPrefixes::default(),
            roles: Roles::default(),
            cluster_wide: false,
            trigger_namespaces: Patterns::default(),
            bundles: Vec::new(),
        }
    }
}

impl Default for Roles {
    fn default() -> Self {
        Self {
            pipeline: Name("kabanero-pipeline-role".to_owned()),
            deploy: Name("kabanero-pipeline-deploy-role".to_owned()),
            read: Name("kabanero-pipeline-read-role".to_owned()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_urls_under_a_prefix_are_allowed() {
        let prefixes = UrlPrefixes(vec!["https://example.com/org".parse().unwrap()]);
        let allows = |url: &str| prefixes.allow(&url.parse().unwrap());
        assert!(allows("https://EXAMPLE.com:443/org/p.tar.gz?x=1"));
        for url in [
            "http://example.com/org/p",
            "https://example.com:444/org/p",
            "https://example.com.example.net/org/p",
            "https://example.com@example.net/org/p",
            "https://user@example.com/org/p",
            "https://example.com/organ/p",
            "https://example.com/org/../p",
            "https://example.com/org/%2e%2e/p",
            "https://example.com/org/..%2Fp",
            "https://example.com/org/..;/p",
            "blob:https://example.com/org/p",
        ] {
            assert!(!allows(url), "{url}");
        }
    }
}
