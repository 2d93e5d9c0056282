//! `patches`: fields that a rule sets in somebody else's object.

use serde_json::{Map, Value};

use super::RuleFailure;
use super::evaluator::Evaluator;
use super::expression::Declarations;
use super::object::grant_for;
use super::options::Options;
use super::target::{Identity, Manifest, RenderedTarget, within_size_limit};
use super::template::Template;
use crate::drift::is_content;
use crate::drift::patch::Patch;
use crate::object::{Key, Kind, Mode, Object, Part};
use crate::planners::{Body, Claim, Grant};
use crate::settings::Flaw;
use crate::syntax::json;
use crate::syntax::path::Path;

pub struct PatchTemplate {
    manifest: Manifest,
    pub options: Options,
    append: Template,
    force: bool,
}

impl PatchTemplate {
    pub fn compile(written: &Value, declared: Declarations<'_>) -> Result<Self, Flaw> {
        let (manifest, options) = Manifest::compile(written, declared)?;
        let append = options.append.as_ref().map_or(Ok(Value::Null), nest_paths)?;
        let kind = manifest.kind.name();
        let mut fields = manifest.written.as_object().into_iter().flat_map(Map::keys);
        let has_content = fields.any(|field| is_content(field)) || !append.is_null();
        let has_metadata = ["labels", "annotations"].iter().any(|map| !manifest.written["metadata"][map].is_null());
        let mut appended_to = append.as_object().into_iter().flat_map(Map::keys);
        let refusal = if manifest.written.get("status").is_some() {
            Some(("status:", "a patch cannot set a status; the rule's statusCondition writes a condition".to_owned()))
        } else if appended_to.any(|field| !is_content(field)) {
            Some(("append:", "`append` cannot add to an object's metadata or status".to_owned()))
        } else if has_content && manifest.kind.is_metadata_only() {
            Some(("", format!("a patch of a {kind} can set only labels and annotations")))
        } else if !has_content && !has_metadata {
            Some(("", format!("the patch of the {kind} sets nothing")))
        } else if matches!(options.mode, Some(Mode::Enforce | Mode::Once)) {
            Some(("mode:", "a patch's mode is repair or ifAbsent".to_owned()))
        } else if options.force && options.mode == Some(Mode::IfAbsent) {
            Some(("force:", "`force` takes a field that is set, and ifAbsent leaves it; choose one".to_owned()))
        } else {
            None
        };
        if let Some((near, message)) = refusal {
            return Err(Flaw::near(near, message));
        }
        Ok(Self {
            manifest,
            options: Options::compile(&options, "a patch", &["append", "force"], declared)?,
            append: Template::compile(&append, declared)?,
            force: options.force,
        })
    }

    pub fn kind(&self) -> &Kind {
        &self.manifest.kind
    }

    pub fn warning(&self) -> Option<Flaw> {
        self.manifest.misplaced_option()
    }

    pub fn grant(&self) -> Option<Grant> {
        grant_for(&self.manifest)
    }

    /// None if its `when` is false.
    pub fn render(
        &self,
        rule: &str,
        evaluator: &mut Evaluator<'_, '_>,
    ) -> Result<Option<RenderedTarget<'_>>, RuleFailure> {
        let options = &self.options;
        if !options.is_wanted(evaluator)? {
            return Ok(None);
        }
        // The object has its name already, so that is not shortened.
        let Identity { namespace, name } = self.manifest.render_identity(evaluator)?;
        let host = Key::checked(self.kind(), &namespace, &name).map_err(|error| error.to_string())?;
        let target = host.with_part(Part::Patch(rule.into()));
        if let Some(why) = options.why_waiting(&target, evaluator)? {
            return Ok(Some(RenderedTarget { target, options, body: Err(why) }));
        }
        let fields = self.manifest.render_content(&host, evaluator)?;
        let mut append = self.append.render(evaluator)?.unwrap_or_default();
        json::drop_nulls(&mut append);
        check_lists(&append, &fields).map_err(|cause| format!("{host}: {cause}"))?;
        let body = Body::of_patch(&Patch { fields, append, force: self.force, made: Vec::new() });
        Ok(Some(RenderedTarget { body: Ok(within_size_limit(&target, body)?), target, options }))
    }
}

/// Turns keys that are paths, like `spec.tolerations`, into maps inside maps.
fn nest_paths(append: &Value) -> Result<Value, Flaw> {
    let flaw = |cause: String| Flaw::near("append:", format!("append: {cause}"));
    let lists =
        append.as_object().ok_or_else(|| flaw("write it like {imagePullSecrets: [{name: registry}]}".into()))?;
    let mut nested = Value::Null;
    for (text, inside) in lists {
        let path = Path::parse(text).map_err(flaw)?;
        let fields = path.plain_fields().filter(|fields| !fields.is_empty());
        let mut place = &mut nested;
        for field in fields.ok_or_else(|| flaw(format!("{text:?} must lead to a list through maps alone")))? {
            if !place.is_null() && !place.is_object() {
                return Err(flaw(format!("{text:?} leads into another list")));
            }
            place = &mut place[field];
        }
        if !place.is_null() {
            return Err(flaw(format!("{text:?} overlaps another key")));
        }
        *place = inside.clone();
    }
    Ok(nested)
}

/// The apply of the fields would replace a list that is also appended to.
fn check_lists(append: &Value, fields: &Value) -> Result<(), String> {
    for (field, inside) in append.as_object().into_iter().flatten() {
        match inside {
            Value::Object(_) => check_lists(inside, &fields[field])?,
            Value::Array(_) if fields.get(field).is_some() => {
                return Err(format!("{field} is both set and appended to"));
            }
            Value::Array(_) => {}
            _ => return Err(format!("{field} under `append` is not a list")),
        }
    }
    Ok(())
}

/// The subject as it would be after its patch, as far as that can be told without its schema.
/// None if the patch would change nothing.
pub fn subject_after(claim: &Claim, subject: &Object) -> Option<Object> {
    let patch = claim.body.patch();
    let before = subject.value();
    let mut after = before.clone();
    lay_over(&mut after, &patch.fields, claim.policy.mode.keeps_content());
    patch.append_to(&mut after);
    if after == before { None } else { Object::parse(subject.key.kind(), after).ok() }
}

/// Members of a list are taken to be known by their names, if they have any.
fn lay_over(live: &mut Value, fields: &Value, may_replace: bool) {
    match (live, fields) {
        (live @ Value::Object(_), Value::Object(members)) => {
            for (name, member) in members {
                lay_over(&mut live[name], member, may_replace);
            }
        }
        (Value::Array(live), Value::Array(members)) if members.iter().all(|member| member["name"].is_string()) => {
            for member in members {
                match live.iter_mut().find(|twin| twin["name"] == member["name"]) {
                    Some(twin) => lay_over(twin, member, may_replace),
                    None => live.push(member.clone()),
                }
            }
        }
        (live, _) if may_replace || live.is_null() => *live = fields.clone(),
        _ => {}
    }
}
