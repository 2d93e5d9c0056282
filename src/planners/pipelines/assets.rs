//! From a downloaded archive to claims on Tekton objects.

use std::collections::BTreeSet;

use serde_json::Value;
use url::Url;

use super::Pipelines;
use crate::object::Kind;
use crate::planners::draft::{Draft, target_key, with_metadata};
use crate::planners::{Body, Claim, Policy};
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

/// Definitions only: a run would start by being created, and cluster-scoped kinds would reach every tenant.
/// The trigger kinds were once in `tekton.dev` too.
const KINDS: &[(&str, &[&str])] = &[
    ("tekton.dev/v1", &["Pipeline", "Task"]),
    ("tekton.dev/v1beta1", &["StepAction"]),
    ("tekton.dev/v1alpha1", &["Condition", "TriggerBinding", "TriggerTemplate", "EventListener"]),
    ("triggers.tekton.dev/v1beta1", TRIGGER_KINDS),
];

/// Each archive chooses the version that it is written in.
pub fn kinds() -> impl Iterator<Item = Kind> {
    KINDS.iter().flat_map(|(api_version, names)| names.iter().map(|name| Kind::in_any_version(api_version, name)))
}

pub fn download(config: &Pipelines, url: &str, sha256: &str) -> Result<Download, String> {
    if sha256.len() != 64 || !sha256.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err("its sha256 must be 64 hex digits".to_owned());
    }
    let url = Url::parse(url)
        .ok()
        .filter(|url| config.archive_urls.allow(url))
        .ok_or("its URL is not under any of pipelines.archiveUrls")?;
    Ok(Download { url, sha256: sha256.to_ascii_lowercase() })
}

pub struct Activation<'a> {
    pub config: &'a Pipelines,
    /// A DNS name.
    pub id: &'a str,
    pub namespace: &'a str,
    /// Whether triggers may stay in a namespace of their own. It is shared, so tenants' may not.
    pub may_place_triggers: bool,
}

impl Activation<'_> {
    /// An archive counts whole or not at all. While it does not, whatever the subject had stays.
    pub fn claim(&self, url: &str, sha256: &str, draft: &mut Draft, view: &mut View<'_>) {
        // A query or a user name may be a credential.
        let shown = Url::parse(url)
            .map_or("with no valid URL".to_owned(), |url| url.origin().ascii_serialization() + url.path());
        let refused =
            |cause: String| Verdict::new(Reason::ArchiveRefused, format!("The archive {shown} is refused: {cause}."));
        let claims =
            download(self.config, url, sha256).map_err(refused).and_then(|download| match view.archive(&download) {
                None => Err(Verdict::new(Reason::Waiting, format!("The archive {shown} is being downloaded."))),
                Some(Err(failure)) if failure.is_lasting => Err(refused(failure.cause)),
                Some(Err(failure)) => Err(Verdict::new(
                    Reason::DownloadFailed,
                    format!("Downloading {shown} failed: {}. It is retried.", failure.cause),
                )),
                Some(Ok(archive)) => self.render(&archive, &download.sha256[..8]).map_err(refused),
            });
        match claims {
            Err(why) => draft.hold_unclaimed(why),
            Ok(claims) => {
                for claim in claims {
                    let message = format!(
                        "Two active pipelines have different versions of {}; the first listed counts.",
                        claim.target
                    );
                    if !draft.claim(claim) {
                        draft.note(Verdict::new(Reason::Overruled, message));
                    }
                }
            }
        }
    }

    fn render(&self, archive: &Archive, digest: &str) -> Result<Vec<Claim>, String> {
        let (mut claims, mut room, mut values) = (Vec::new(), MAX_RENDERED_BYTES, MAX_VALUES);
        for (file, text) in &archive.files {
            let within = |cause: String| format!("{file}: {cause}");
            let text = self.substitute(text, digest, room).map_err(within)?;
            room = room.saturating_sub(text.len());
            let documents = yaml::parse_within(&text, &mut values);
            for object in documents.map_err(|(line, cause)| format!("{file}:{line}: {cause}"))? {
                claims.push(self.claim_of(object).map_err(within)?);
            }
        }
        if (1..=MAX_OBJECTS).contains(&claims.len()) {
            Ok(claims)
        } else {
            Err(format!("it must hold from 1 to {MAX_OBJECTS} objects"))
        }
    }

    /// `#Kabanero! on activate substitute StackId for text 'NAME'` replaces NAME throughout its file.
    fn substitute(&self, text: &str, digest: &str, room: usize) -> Result<String, String> {
        let is_directive = |line: &&str| line.trim_start().starts_with(DIRECTIVE);
        let too_large = || format!("the archive's YAML comes to more than {} MiB", MAX_RENDERED_BYTES >> 20);
        if text.len() > room {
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
        for directive in text.lines().filter(is_directive).filter(|directive| applied.insert(directive.trim())) {
            let parts = directive
                .trim()
                .strip_prefix(DIRECTIVE)
                .and_then(|rest| rest.trim().strip_prefix("on activate substitute "));
            let parts = parts
                .and_then(|rest| rest.strip_suffix('\'')?.split_once(" for text '"))
                .filter(|(_, literal)| !literal.is_empty());
            let (literal, value) = match parts {
                Some(("StackId" | "CollectionId", literal)) => (literal, self.id),
                Some(("Digest", literal)) => (literal, digest),
                _ => {
                    return Err(format!(
                        "unknown directive {:?}; only StackId, CollectionId and Digest can be substituted",
                        directive.trim()
                    ));
                }
            };
            if result.len() + result.matches(literal).count() * value.len() > room {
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
        let own = json::text(&metadata, "/namespace");
        let stays = self.may_place_triggers
            && TRIGGER_KINDS.contains(&kind.name())
            && self.config.trigger_namespaces.matches(own);
        let target = target_key(&kind, if stays { own } else { self.namespace }, json::text(&metadata, "/name"))?;
        for field in ["apiVersion", "kind", "status"] {
            json::take(&mut object, field);
        }
        let content = with_metadata(object, &metadata["labels"], &metadata["annotations"])?;
        Ok(Claim { target, body: Body::new(&content), policy: Policy::default() })
    }
}
