//! A pipeline archive: a fact from outside the cluster.

use std::sync::Arc;

use url::Url;

/// What to fetch, and what it must turn out to be.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Download {
    pub url: Url,
    /// Lowercase hex.
    pub sha256: String,
}

/// An archive's YAML files by name, each checked against the archive's manifest.
#[derive(Debug, PartialEq)]
pub struct Archive {
    pub files: Vec<(String, String)>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct DownloadFailure {
    pub cause: String,
    /// The bytes have the right digest and are no good, so trying again is of no use.
    pub is_lasting: bool,
}

pub type Downloaded = Result<Arc<Archive>, DownloadFailure>;
