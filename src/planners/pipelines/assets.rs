//! From a downloaded archive to claims on Tekton objects.

use std::collections::BTreeSet;

use serde_json::Value;
use url::Url;

use super::Pipelines;
use super::access::Layout;
use crate::object::{Key, Kind};
use crate::planners::draft::{Draft, target_key, with_metadata};
use crate::planners::{Adopt, Body, Claim, ClaimPolicy};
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
    /// What `StackId` stands for. It is a DNS name, so it cannot change the YAML's structure. Unquoted, one like `123`
    /// or `true` is still read as a number or a boolean.
    pub id: &'a str,
    pub layout: &'a Layout,
}

/// A query or a user name may be a credential, so a URL is shown without them.
pub fn shown_url(url: &str) -> Option<String> {
    Url::parse(url).ok().map(|url| url.origin().ascii_serialization() + url.path())
}

impl Activation<'_> {
    /// Claims the objects of one archive, and returns their keys. It counts whole or not at all. While it does not, the
    /// caller has to hold whatever the subject had.
    pub fn claim(&self, url: &str, sha256: &str, draft: &mut Draft, view: &mut View<'_>) -> Result<Vec<Key>, Verdict> {
        let mut targets = Vec::new();
        for claim in self.claims_in(url, sha256, view)? {
            let target = claim.target.clone();
            if !draft.claim(claim) {
                let message =
                    format!("Two active pipelines have different versions of {target}; the first listed counts.");
                draft.note(Verdict::new(Reason::Overruled, message));
            }
            targets.push(target);
        }
        Ok(targets)
    }

    fn claims_in(&self, url: &str, sha256: &str, view: &mut View<'_>) -> Result<Vec<Claim>, Verdict> {
        let shown = shown_url(url).unwrap_or_else(|| "with no valid URL".to_owned());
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
                Some(("ControlNamespace", literal)) => (literal, self.layout.control.as_str()),
                Some(("PipelinesNamespace", literal)) => (literal, self.layout.pipelines.as_str()),
                _ => {
                    return Err(format!(
                        "unknown directive {directive:?}; only StackId, CollectionId, Digest, ControlNamespace and \
                         PipelinesNamespace can be substituted"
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
        let is_trigger = TRIGGER_KINDS.contains(&kind.name());
        // A namespace for triggers is shared, so tenants' triggers may not go there.
        let keeps_own_namespace =
            self.layout.is_trusted && is_trigger && self.config.trigger_namespaces.matches(own_namespace);
        let namespace = if keeps_own_namespace { own_namespace } else { &self.layout.pipelines };
        let target = target_key(&kind, namespace, json::text(&metadata, "/name"))?;
        for field in ["apiVersion", "kind", "status"] {
            json::take(&mut object, field);
        }
        let content = with_metadata(object, &metadata["labels"], &metadata["annotations"])?;
        let adopt = match (self.config.adopt && self.layout.is_trusted, is_trigger) {
            (false, _) => Adopt::Never,
            // Kabanero's operator makes these without an owner.
            (true, true) => Adopt::Any,
            (true, false) => Adopt::OwnedInGroup("kabanero.io"),
        };
        Ok(Claim { target, body: Body::new(&content), policy: ClaimPolicy { adopt, ..ClaimPolicy::default() } })
    }
}

/// Returns the variable that a directive names, and the text that it replaces.
fn parse_directive(directive: &str) -> Option<(&str, &str)> {
    let command = directive.strip_prefix(DIRECTIVE)?.trim();
    let arguments = command.strip_prefix("on activate substitute ")?.strip_suffix('\'')?;
    let (variable, literal) = arguments.split_once(" for text '")?;
    if literal.is_empty() { None } else { Some((variable, literal)) }
}
