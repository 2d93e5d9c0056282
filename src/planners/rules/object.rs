//! `objects`: what a rule makes and owns.

use std::sync::Arc;

use base64::Engine as _;
use serde_json::Value;

use super::RuleFailure;
use super::evaluator::Evaluator;
use super::expression::Declarations;
use super::options::Options;
use super::target::{Identity, Manifest, RenderedTarget, check_data_key, within_size_limit};
use crate::object::{Filling, Kind, Mode};
use crate::planners::draft::{RBAC, target_key};
use crate::planners::{Body, Grant};
use crate::settings::Flaw;
use crate::syntax::json;

pub struct ObjectTemplate {
    manifest: Manifest,
    pub options: Options,
    filling: Arc<Filling>,
}

impl ObjectTemplate {
    pub fn compile(written: &Value, declared: Declarations<'_>) -> Result<Self, Flaw> {
        let (manifest, options) = Manifest::compile(written, declared)?;
        let allowed: &[&str] = if manifest.kind.is_secret() { &["ignore", "generate"] } else { &["ignore"] };
        for key in options.generate.keys() {
            check_data_key(key)?;
        }
        Ok(Self {
            options: Options::compile(&options, &format!("a {} of its own", manifest.kind.name()), allowed, declared)?,
            filling: Arc::new(Filling { ignored: options.ignore, generated: options.generate, ..Filling::default() }),
            manifest,
        })
    }

    pub fn kind(&self) -> &Kind {
        &self.manifest.kind
    }

    pub fn has_secret_data(&self) -> bool {
        self.kind().is_secret() && ["data", "stringData"].iter().any(|field| !self.manifest.written[field].is_null())
    }

    pub fn warning(&self, rules_mode: Mode) -> Option<Flaw> {
        self.manifest.misplaced_option().or_else(|| self.endless_job(rules_mode))
    }

    /// Kubernetes deletes such a Job when it has finished, and any mode but `once` would then make it again.
    fn endless_job(&self, rules_mode: Mode) -> Option<Flaw> {
        const TTL: &str = "ttlSecondsAfterFinished";
        let has_ttl = (self.kind().group(), self.kind().name()) == ("batch", "Job")
            && !self.manifest.written["spec"][TTL].is_null();
        let message =
            format!("a Job with {TTL} runs again each time that it is deleted; give it `chandler: {{mode: once}}`");
        (has_ttl && self.options.mode.unwrap_or(rules_mode) != Mode::Once)
            .then(|| Flaw { line: self.manifest.line, ..Flaw::near(TTL, message) })
    }

    /// None if its `when` is false.
    pub fn render(&self, evaluator: &mut Evaluator<'_, '_>) -> Result<Option<RenderedTarget<'_>>, RuleFailure> {
        let options = &self.options;
        if !options.is_wanted(evaluator)? {
            return Ok(None);
        }
        let Identity { namespace, name } = self.manifest.render_identity(evaluator)?;
        let target = target_key(self.kind(), &namespace, &name)?;
        if let Some(why) = options.why_waiting(&target, evaluator)? {
            return Ok(Some(RenderedTarget { target, options, body: Err(why) }));
        }
        let mut content = self.manifest.render_content(&target, evaluator)?;
        let body = if self.kind().is_secret() {
            encode_string_data(&mut content)?;
            if let Some(key) = self.filling.generated.keys().find(|key| content["data"].get(key).is_some()) {
                return Err(format!("{target} has a value for {key:?}, which is also to be generated").into());
            }
            Body::of_secret(&content, &self.filling)
        } else {
            Body::filled(&content, &self.filling)
        };
        Ok(Some(RenderedTarget { body: Ok(within_size_limit(&target, body)?), target, options }))
    }

    pub fn grant(&self) -> Option<Grant> {
        grant_for(&self.manifest)
    }
}

/// Returns the permission that writing the manifest needs, if it is a role or a binding.
/// Kubernetes lets nobody hand out permissions that they neither have nor may bind or escalate to.
pub fn grant_for(manifest: &Manifest) -> Option<Grant> {
    let literal = |pointer: &str| {
        Some(json::text(&manifest.written, pointer)).filter(|text| !text.is_empty() && !text.contains("${"))
    };
    let (verb, kind, name) = match (manifest.kind.group(), manifest.kind.name()) {
        (RBAC, "RoleBinding" | "ClusterRoleBinding") => {
            ("bind", literal("/roleRef/kind").unwrap_or("ClusterRole"), literal("/roleRef/name"))
        }
        (RBAC, kind) => ("escalate", kind, literal("/metadata/name")),
        _ => return None,
    };
    Some(Grant { verb, resource: format!("{}s", kind.to_lowercase()), name: name.map(str::to_owned) })
}

/// Moves `stringData` into `data`, so that a key can be removed again.
/// A key that is dropped from `stringData` stays in the Secret, and one that is dropped from `data` goes.
fn encode_string_data(secret: &mut Value) -> Result<(), String> {
    let plain = json::take(secret, "stringData");
    if [&plain, &secret["data"]].iter().any(|map| !map.is_null() && !map.is_object()) {
        return Err("a Secret's data and stringData must be maps".to_owned());
    }
    for (key, value) in plain.as_object().into_iter().flatten() {
        let text = value.as_str().ok_or_else(|| format!("stringData[{key:?}] is not a string"))?;
        secret["data"][key] = base64::prelude::BASE64_STANDARD.encode(text).into();
    }
    Ok(())
}
