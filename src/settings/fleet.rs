//! The `fleet` section, which makes a worker the hub of many clusters.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};
use wildmatch::WildMatch;

use super::kafka::Topic;
use super::{Access, BadKey, Label, Period, values};
use crate::object::name;

/// In a member's paths, it stands for the cluster's name.
const NAME: &str = "{name}";

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Fleet {
    /// The topic with this prefix and a name is the cluster of that name. A change needs a restart.
    pub topic_prefix: Topic,
    /// A compacted topic for each cluster's owner, summary and entities. A change needs a restart.
    pub directory_topic: Topic,
    /// A bearer token that replicas show each other. A change needs a restart.
    pub token_file: Option<PathBuf>,
    /// Where other replicas reach this one. {host} is its host's name. Unset, it is the pod's address, or --listen. A
    /// change needs a restart.
    pub advertise: Option<String>,
    /// A cluster that has sent nothing for this long is STALE. Keep it above twice the relays' relay.relist.
    pub stale_after: Period,
    /// A planner that would delete in more clusters than this within ten minutes is held.
    pub max_deletes: usize,
    /// A cluster with more objects than this is FAILED.
    pub max_objects: usize,
    /// A cluster whose events have brought objects of more than this size is FAILED.
    #[serde(deserialize_with = "values::positive")]
    pub max_megabytes: f64,
    /// A cluster takes the first entry whose name matches. With none, the hub has no access to it.
    #[serde(deserialize_with = "values::section")]
    #[schemars(with = "Option<Vec<MemberEntry>>")]
    pub clusters: Vec<MemberEntry>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MemberEntry {
    /// A cluster's name, in which `*` stands for any text.
    #[serde(deserialize_with = "name_pattern")]
    pub name: String,
    /// Rules read them as `cluster.labels`, and waves select by them. They are laid over the key cluster.labels.
    #[serde(default, deserialize_with = "values::labels")]
    #[schemars(with = "Option<BTreeMap<String, String>>")]
    pub labels: BTreeMap<String, String>,
    /// The bearer token for POST /clusters/NAME. {name} is the cluster's name.
    pub token_file: Option<PathBuf>,
    /// none: use its events alone. read: also list from its API server. write: also write targets.
    #[serde(default)]
    pub access: Access,
    /// For access read and write. {name} is the cluster's name.
    pub kubeconfig: Option<PathBuf>,
    /// Where its Lease and its state ConfigMap are. Unset, it is cluster.namespace, or else the kubeconfig's.
    pub namespace: Option<Label>,
}

fn name_pattern<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    values::checked(deserializer, |text| {
        if name::is_dns_label(&text.replace('*', "x")) {
            Ok(text.to_owned())
        } else {
            Err(format!("{text:?} can match no cluster; use lowercase letters, digits and dashes, with * for any text"))
        }
    })
}

impl Default for Fleet {
    fn default() -> Self {
        Self {
            topic_prefix: Topic("chandler.cluster.".to_owned()),
            directory_topic: Topic("chandler.fleet".to_owned()),
            token_file: None,
            advertise: None,
            stale_after: Period(Duration::from_mins(25)),
            max_deletes: 10,
            max_objects: 200_000,
            max_megabytes: 512.0,
            clusters: Vec::new(),
        }
    }
}

impl Fleet {
    pub fn topic_of(&self, cluster: &str) -> String {
        format!("{}{cluster}", self.topic_prefix.0)
    }

    /// None unless the topic has the prefix, and then a name that a cluster can have.
    pub fn cluster_of<'a>(&self, topic: &'a str) -> Option<&'a str> {
        topic.strip_prefix(&self.topic_prefix.0).filter(|cluster| name::is_dns_label(cluster))
    }

    /// The entry that holds for one cluster, with that cluster's name in its paths. The name must be a DNS label.
    pub fn entry_for(&self, cluster: &str) -> MemberEntry {
        let found = self.clusters.iter().find(|entry| entry.matches(cluster));
        let filled = |path: &PathBuf| PathBuf::from(path.to_string_lossy().replace(NAME, cluster));
        MemberEntry {
            name: cluster.to_owned(),
            labels: found.map(|entry| entry.labels.clone()).unwrap_or_default(),
            token_file: found.and_then(|entry| entry.token_file.as_ref()).map(filled),
            access: found.map(|entry| entry.access).unwrap_or_default(),
            kubeconfig: found.and_then(|entry| entry.kubeconfig.as_ref()).map(filled),
            namespace: found.and_then(|entry| entry.namespace.clone()),
        }
    }

    /// Checks the keys against each other.
    pub fn check(&self) -> Result<(), BadKey> {
        if self.directory_topic.0.starts_with(&self.topic_prefix.0) {
            let message = "the directory topic would count as a cluster; give it a name without fleet.topicPrefix";
            return Err(BadKey { key: "fleet", message });
        }
        let is_url = |text: &String| text.replace("{host}", "host").parse::<values::HttpUrl>().is_ok();
        if !self.advertise.iter().all(is_url) {
            return Err(BadKey { key: "advertise", message: "write it as a URL, like http://10.0.0.5:8080" });
        }
        for (index, entry) in self.clusters.iter().enumerate() {
            entry.check(&self.clusters[..index])?;
        }
        Ok(())
    }
}

impl MemberEntry {
    fn matches(&self, cluster: &str) -> bool {
        self.name == cluster || (self.name.contains('*') && WildMatch::new(&self.name).matches(cluster))
    }

    fn check(&self, earlier: &[Self]) -> Result<(), BadKey> {
        let has_name = |path: &Path| path.to_string_lossy().contains(NAME);
        let is_shared = |path_of: fn(&Self) -> Option<&Path>| {
            let Some(path) = path_of(self).filter(|path| !has_name(path)) else { return false };
            self.name.contains('*') || earlier.iter().any(|other| path_of(other) == Some(path))
        };
        let (key, message) = if self.access != Access::None && self.kubeconfig.is_none() {
            ("access", "a cluster with access read or write needs a kubeconfig")
        } else if self.access == Access::None && self.kubeconfig.is_some() {
            ("kubeconfig", "a cluster's kubeconfig is used only with access: read or write; set that, or remove it")
        } else if is_shared(|entry| entry.token_file.as_deref()) {
            ("clusters", "clusters that share a tokenFile could speak for each other; put {name} in its path")
        } else if is_shared(|entry| entry.kubeconfig.as_deref()) {
            ("kubeconfig", "several clusters would have one kubeconfig; put {name} in its path")
        } else if earlier.iter().any(|other| other.matches(&self.name)) {
            ("clusters", "an entry is never used, since an earlier one matches all of its clusters; move it up")
        } else {
            return Ok(());
        };
        Err(BadKey { key, message })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Fleet {
        serde_saphyr::from_str(text).unwrap()
    }

    #[test]
    fn a_cluster_takes_the_first_entry_that_matches_with_its_name_in_the_paths() {
        let fleet = parse(
            "clusters: [{name: prod-us, labels: {env: us}}, {name: 'prod-*', labels: {env: prod}, tokenFile: '/t/{name}'}]",
        );
        assert!(fleet.check().is_ok());
        let [us, eu, other] = ["prod-us", "prod-eu", "lab"].map(|name| fleet.entry_for(name));
        assert_eq!((us.labels["env"].as_str(), us.token_file), ("us", None));
        assert_eq!((eu.labels["env"].as_str(), eu.token_file), ("prod", Some("/t/prod-eu".into())));
        assert_eq!((other.access, other.labels.len(), other.token_file), (Access::None, 0, None));
    }

    #[test]
    fn only_a_dns_label_after_the_prefix_is_a_cluster() {
        let topics = ["chandler.cluster.a-1", "chandler.cluster.A", "chandler.cluster...", "chandler.cluster.", "a"];
        assert_eq!(topics.map(|topic| Fleet::default().cluster_of(topic)), [Some("a-1"), None, None, None, None]);
    }

    #[test]
    fn entries_that_would_mix_clusters_up_are_refused() {
        for (text, expected) in [
            ("clusters: [{name: 'a*', tokenFile: /t}]", "speak for each other"),
            ("clusters: [{name: a, tokenFile: /t}, {name: b, tokenFile: /t}]", "speak for each other"),
            ("clusters: [{name: '*', access: write, kubeconfig: /k}]", "one kubeconfig"),
            ("clusters: [{name: a, access: write}]", "needs a kubeconfig"),
            ("clusters: [{name: a, kubeconfig: /k}]", "only with access"),
            ("clusters: [{name: 'a*'}, {name: ab}]", "never used"),
            ("topicPrefix: chandler.", "would count as a cluster"),
            ("advertise: 10.0.0.5:8080", "as a URL"),
        ] {
            assert!(parse(text).check().is_err_and(|bad| bad.message.contains(expected)), "{text}");
        }
    }
}
