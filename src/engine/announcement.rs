//! Results, as the engine states them. `docs/results.md` describes their data.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::catalog::Entity;
use crate::drift::DriftedPath;
use crate::object::{Cause, Claimant, Key, name, secret};
use crate::planners::Claim;
use crate::protocol::{Announcement, Extensions, News, ResultType, Verdict};
use crate::syntax::{SharedText, json};

/// Knative's Kafka Broker takes 1 MiB with the headers. It answers more with 503, which would be retried for ever.
const MAX_DATA_BYTES: usize = 1_000_000;
/// These are left out of a result that is too large, in this order, until it fits.
const UNBOUNDED_FIELDS: [&str; 5] = ["object", "entity", "drift", "actor", "message"];

/// A result about a target.
pub struct EffectResult<'a> {
    pub ty: ResultType,
    pub target: &'a Key,
    pub claimant: &'a Claimant,
    pub verdict: Verdict,
    pub claim: Option<&'a Claim>,
    /// What was done or tried.
    pub effect: Option<&'static str>,
    /// What a repair was for.
    pub drift: &'a [DriftedPath],
}

impl<'a> EffectResult<'a> {
    /// For a result that tells of no write.
    pub fn new(ty: ResultType, target: &'a Key, claimant: &'a Claimant, verdict: Verdict) -> Self {
        Self { ty, target, claimant, verdict, claim: None, effect: None, drift: &[] }
    }

    pub fn announce(self, cause: &Cause) -> Announcement {
        let mut data = data_of_verdict(self.claimant, Some(self.target), &self.verdict, cause);
        if let Some(claim) = self.claim {
            data["object"] = claim.object();
            if self.target.kind().is_secret() {
                secret::redact(&mut data["object"]);
            }
        }
        if let Some(effect) = self.effect {
            data["effect"] = effect.into();
        }
        if !self.drift.is_empty() {
            data["drift"] = json!(self.drift);
        }
        let extensions = Some(Extensions { effect: self.effect, ..extensions_of(self.claimant, &self.verdict) });
        // What is applied without a write of ours has only been found so.
        let is_news = self.ty != ResultType::Applied || self.effect.is_some();
        let news = is_news.then(|| news_of(self.claimant, Some(self.target), &self.verdict));
        Announcement {
            extensions,
            news,
            ..Announcement::new(self.ty, self.target.path().into(), self.target, data, cause)
        }
    }
}

/// A verdict that needs attention.
#[derive(Debug, Clone, PartialEq)]
pub struct Problem {
    pub claimant: Claimant,
    /// None if the verdict is the subject's own.
    pub target: Option<Key>,
    pub verdict: Verdict,
}

impl Problem {
    /// What the problem is about, as in `Namespace//shop/team/ConfigMap/shop/settings`. The verdict is no part of it.
    pub fn path(&self) -> String {
        let planner = extensions_of(&self.claimant, &self.verdict).planner;
        let of_subject = format!("{}/{planner}", self.claimant.subject.path());
        match &self.target {
            Some(target) => format!("{of_subject}/{}", target.path()),
            None => of_subject,
        }
    }

    pub fn announce(&self, ty: ResultType, cause: &Cause) -> Announcement {
        let Self { claimant, target, verdict } = self;
        let data = data_of_verdict(claimant, target.as_ref(), verdict, cause);
        // Like its Kubernetes Event, it goes to the subject's team.
        let about = match target {
            Some(target) if claimant.subject.home().is_empty() => target,
            _ => &claimant.subject,
        };
        let extensions = Some(extensions_of(claimant, verdict));
        let news = Some(news_of(claimant, target.as_ref(), verdict));
        Announcement { extensions, news, ..Announcement::new(ty, self.path().into(), about, data, cause) }
    }
}

fn data_of_verdict(claimant: &Claimant, target: Option<&Key>, verdict: &Verdict, cause: &Cause) -> Value {
    let mut data = json!({
        "subject": claimant.subject.reference(),
        "planner": claimant.planner,
        "reason": <&str>::from(verdict.reason),
        "message": verdict.message,
    });
    if let Some(target) = target {
        data["target"] = target.reference();
        match target.part() {
            Some(_) if target.is_patch() => data["patch"] = true.into(),
            Some(part) => data["part"] = part.words().join(" ").into(),
            None => {}
        }
    }
    if let Some(actor) = &cause.actor {
        data["actor"] = json!(actor);
    }
    data
}

fn news_of(claimant: &Claimant, target: Option<&Key>, verdict: &Verdict) -> Box<News> {
    Box::new(News { subject: claimant.subject.clone(), target: target.cloned(), message: verdict.message.clone() })
}

fn extensions_of(claimant: &Claimant, verdict: &Verdict) -> Extensions {
    // A name from a target's marks can be any text of any length, and this goes into a header.
    let planner = match claimant.planner.as_str() {
        plain if name::is_label_value(plain) => plain.into(),
        other => name::as_label_value(other).into(),
    };
    Extensions { planner, reason: verdict.reason, effect: None }
}

impl Announcement {
    pub(super) fn of_entity(ty: ResultType, source: &Key, entity: &Entity, cause: &Cause) -> Self {
        let data = json!({"ref": entity.reference, "entity": entity.value()});
        Self::new(ty, entity.reference.clone(), entity.subject.as_ref().unwrap_or(source), data, cause)
    }

    /// The marker at the end of a full announcement, with how many of each there are at that moment.
    pub(super) fn marker(targets: usize, problems: usize, entities: usize) -> Self {
        let data = json!({"targets": targets, "problems": problems, "entities": entities});
        Self::new(ResultType::Complete, "announcement".into(), &Key::start_of(""), data, &Cause::default())
    }

    fn new(ty: ResultType, key: Arc<str>, about: &Key, data: Value, cause: &Cause) -> Self {
        let data = SharedText::new(&text_within_limit(data));
        Self { ty, id: None, key, about: about.clone(), data, extensions: None, cause: cause.clone(), news: None }
    }
}

fn text_within_limit(mut data: Value) -> String {
    let mut text = data.to_string();
    for field in UNBOUNDED_FIELDS {
        if text.len() > MAX_DATA_BYTES && !json::take(&mut data, field).is_null() {
            data["truncated"] = true.into();
            text = data.to_string();
        }
    }
    text
}
