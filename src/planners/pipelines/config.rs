//! The `pipelines` section of the config file. `config/default.yaml` explains each key.

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use crate::planners::rollout::WrittenRollout;
use crate::settings::{ConditionType, HttpUrl, Label, Name, Patterns};

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Pipelines {
    /// Act on Kabaneros, Stacks and pairs of namespaces.
    pub enabled: bool,
    /// Write and release nothing on its account.
    pub paused: bool,
    /// The type of a condition, like Provisioned, that says on each subject whether its targets are as claimed.
    pub status_condition: Option<ConditionType>,
    /// Gives a change to the subjects in waves.
    pub rollout: Option<WrittenRollout>,
    /// A Kabanero here needs nobody's consent, and may create its pipelines namespace.
    pub control_namespaces: Patterns,
    /// Take over what Kabanero's operator made for those.
    pub adopt: bool,
    /// Activate a Kabanero's gitops.pipelines.
    pub gitops: bool,
    /// Archives are downloaded only from under these URLs.
    pub archive_urls: UrlPrefixes,
    /// The ClusterRoles that the pipelines' account is bound to.
    pub roles: Roles,
    /// Bind the first of them in the whole cluster, for Kabaneros in controlNamespaces.
    pub cluster_wide: bool,
    /// Triggers in an archive may stay in these namespaces.
    pub trigger_namespaces: Patterns,
    /// The archives that each pair of namespaces gets.
    pub bundles: Vec<Bundle>,
}

/// The names of ClusterRoles.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Roles {
    /// In its own namespace.
    pub pipeline: Name,
    /// In each target namespace.
    pub deploy: Name,
    /// Beside its Kabanero.
    pub read: Name,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bundle {
    /// What the archive knows as `StackId`.
    pub name: Label,
    pub url: HttpUrl,
    pub sha256: String,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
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
