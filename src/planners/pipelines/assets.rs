//! From a downloaded archive to claims on Tekton objects.

use std::collections::BTreeSet;

use serde_json::Value;
use url::Url;

use super::Pipelines;
use crate::object::Kind;
use crate::planners::draft::{Draft, target_key, with_metadata};
use crate::planners::{Body, Claim, ClaimPolicy};
use crate::protocol::{Archive, Download, Reason, Verdict};
use crate::syntax::{json, yaml};
use crate::tracking::View;

const DIRECTIVE: &str = "#Kabanero!";
const MAX_OBJECTS: usize = 500;
/// An archive is rendered each time that its subject is planned, which holds up everything else.
const MAX_DIRECTIVES: usize = 8;
const MAX_RENDERED_BYTES: usize = 2 << 20;
const MAX_VALUES: usize = 200_000;
const TRIGGER_KINDS: &[&str] = &["TriggerBinding", "TriggerTemplate", "EventListener", "Trigger"];

/// The kinds that an archive may hold. They are definitions only: a run would start by being created,
/// and cluster-scoped kinds would reach every tenant. The trigger kinds were once in `tekton.dev` too.
const KINDS: &[(&str, &[&str])] = &[
    ("tekton.dev/v1", &["Pipeline", "Task"]),
    ("tekton.dev/v1beta1", &["StepAction"]),
    ("tekton.dev/v1alpha1", &["Condition", "TriggerBinding", "TriggerTemplate", "EventListener"]),
    ("triggers.tekton.dev/v1beta1", TRIGGER_KINDS),
];

/// Returns the kinds that an archive may hold. Each archive chooses the version that it is written in.
pub fn kinds() -> impl Iterator<Item = Kind> {
    KINDS.iter().flat_map(|(api_version, names)| names.iter().map(|name| Kind::in_any_version(api_version, name)))
}

/// Checks an archive's URL and digest, and returns what to download.
pub fn checked_download(config: &Pipelines, url: &str, sha256: &str) -> Result<Download, String> {
    if sha256.len() != 64 || !sha256.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err("its sha256 must be 64 hex digits".to_owned());
    }
    match Url::parse(url) {
        Ok(url) if config.archive_urls.allow(&url) => Ok(Download { url, sha256: sha256.to_ascii_lowercase() }),
        _ => Err("its URL is not under any of pipelines.archiveUrls".to_owned()),
    }
}

/// The use of archives by one Stack or bundle: what is substituted in them, and where their objects go.
pub struct Activation<'a> {
    pub config: &'a Pipelines,
    /// What `StackId` stands for. It is a DNS name, so it cannot be YAML syntax.
    pub id: &'a str,
    pub namespace: &'a str,
    /// Whether triggers may stay in a namespace of their own. It is shared, so tenants' may not.
    pub may_place_triggers: bool,
}

impl Activation<'_> {
    /// Claims the objects of one archive. It counts whole or not at all, and while it does not, whatever the
    /// subject had stays.
    pub fn claim(&self, url: &str, sha256: &str, draft: &mut Draft, view: &mut View<'_>) {
        let claims = match self.claims_in(url, sha256, view) {
            Ok(claims) => claims,
            Err(verdict) => {
                draft.hold_unclaimed(verdict);
                return;
            }
        };
        for claim in claims {
            let target = claim.target.clone();
            if !draft.claim(claim) {
                let message =
                    format!("Two active pipelines have different versions of {target}; the first listed counts.");
                draft.note(Verdict::new(Reason::Overruled, message));
            }
        }
    }

    fn claims_in(&self, url: &str, sha256: &str, view: &mut View<'_>) -> Result<Vec<Claim>, Verdict> {
        // A query or a user name may be a credential.
        let shown = match Url::parse(url) {
            Ok(url) => url.origin().ascii_serialization() + url.path(),
            Err(_) => "with no valid URL".to_owned(),
        };
        let refused =
            |cause: String| Verdict::new(Reason::ArchiveRefused, format!("The archive {shown} is refused: {cause}."));
        let download = checked_download(self.config, url, sha256).map_err(refused)?;
        match view.archive(&download) {
            None => Err(Verdict::new(Reason::Waiting, format!("The archive {shown} is being downloaded."))),
            Some(Err(failure)) if failure.is_lasting => Err(refused(failure.cause)),
            Some(Err(failure)) => {
                let message = format!("Downloading {shown} failed: {}. It is retried.", failure.cause);
                Err(Verdict::new(Reason::DownloadFailed, message))
            }
            Some(Ok(archive)) => self.render(&archive, &download.sha256[..8]).map_err(refused),
        }
    }

    fn render(&self, archive: &Archive, digest: &str) -> Result<Vec<Claim>, String> {
        let mut claims = Vec::new();
        let mut bytes_left = MAX_RENDERED_BYTES;
        let mut values_left = MAX_VALUES;
        for (file, text) in &archive.files {
            let in_file = |cause: String| format!("{file}: {cause}");
            let text = self.substitute(text, digest, bytes_left).map_err(in_file)?;
            bytes_left = bytes_left.saturating_sub(text.len());
            let documents = yaml::parse_within(&text, &mut values_left);
            for object in documents.map_err(|(line, cause)| format!("{file}:{line}: {cause}"))? {
                claims.push(self.claim_of(object).map_err(in_file)?);
            }
        }
        if (1..=MAX_OBJECTS).contains(&claims.len()) {
            Ok(claims)
        } else {
            Err(format!("it must hold from 1 to {MAX_OBJECTS} objects"))
        }
    }

    /// `#Kabanero! on activate substitute StackId for text 'NAME'` replaces NAME throughout its file.
    fn substitute(&self, text: &str, digest: &str, bytes_left: usize) -> Result<String, String> {
        let is_directive = |line: &&str| line.trim_start().starts_with(DIRECTIVE);
        let too_large = || format!("the archive's YAML comes to more than {} MiB", MAX_RENDERED_BYTES >> 20);
        if text.len() > bytes_left {
            return Err(too_large());
        }
        // One directive may head each document of a file.
        let directives: BTreeSet<&str> = text.lines().filter(is_directive).map(str::trim).collect();
        if directives.len() > MAX_DIRECTIVES {
            return Err(format!("it has more than {MAX_DIRECTIVES} different directives"));
        }
        let mut applied = BTreeSet::new();
        // Lines are blanked and not removed, so that errors have their true line.
        let mut result: String =
            text.lines().flat_map(|line| [if is_directive(&line) { "" } else { line }, "\n"]).collect();
        for directive in text.lines().filter(is_directive).map(str::trim) {
            if !applied.insert(directive) {
                continue;
            }
            let (literal, value) = match parse_directive(directive) {
                Some(("StackId" | "CollectionId", literal)) => (literal, self.id),
                Some(("Digest", literal)) => (literal, digest),
                _ => {
                    return Err(format!(
                        "unknown directive {directive:?}; only StackId, CollectionId and Digest can be substituted"
                    ));
                }
            };
            if result.len() + result.matches(literal).count() * value.len() > bytes_left {
                return Err(too_large());
            }
            result = result.replace(literal, value);
        }
        Ok(result)
    }

    fn claim_of(&self, mut object: Value) -> Result<Claim, String> {
        let kind = Kind::checked(json::text(&object, "/apiVersion"), json::text(&object, "/kind"))?;
        if !kinds().any(|known| known == kind && known.name() == kind.name()) {
            return Err(format!("{kind} is not a Tekton definition"));
        }
        json::drop_nulls(&mut object);
        let metadata = json::take(&mut object, "metadata");
        let own_namespace = json::text(&metadata, "/namespace");
        let keeps_own_namespace = self.may_place_triggers
            && TRIGGER_KINDS.contains(&kind.name())
            && self.config.trigger_namespaces.matches(own_namespace);
        let namespace = if keeps_own_namespace { own_namespace } else { self.namespace };
        let target = target_key(&kind, namespace, json::text(&metadata, "/name"))?;
        for field in ["apiVersion", "kind", "status"] {
            json::take(&mut object, field);
        }
        let content = with_metadata(object, &metadata["labels"], &metadata["annotations"])?;
        Ok(Claim { target, body: Body::new(&content), policy: ClaimPolicy::default() })
    }
}

/// Returns the variable that a directive names, and the text that it replaces.
fn parse_directive(directive: &str) -> Option<(&str, &str)> {
    let command = directive.strip_prefix(DIRECTIVE)?.trim();
    let arguments = command.strip_prefix("on activate substitute ")?.strip_suffix('\'')?;
    let (variable, literal) = arguments.split_once(" for text '")?;
    if literal.is_empty() { None } else { Some((variable, literal)) }
}
