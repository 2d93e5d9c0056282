//! Pairs: a labelled namespace `myapp` gets `myapp-build`, whose pipelines may deploy to it.

use super::access::Layout;
use super::{PipelinesContext, assets};
use crate::object::{Key, Object, name};
use crate::planners::draft::Draft;
use crate::planners::{Plan, consent};
use crate::protocol::Reason;
use crate::tracking::{Unknown, View};

const LABEL: &str = "chandler.dev/pipelines";

pub fn plan_pair(context: &PipelinesContext, app: &Object, view: &mut View<'_>) -> Result<Plan, Unknown> {
    let config = &context.config;
    let home = app.key.name();
    if app.labels.get(LABEL) != Some("paired") {
        return Ok(Plan::nothing(Reason::NotApplicable, format!("The namespace lacks the label {LABEL}=paired.")));
    }
    let build = Key::of_namespace(&name::shorten(&format!("{home}-build"), name::LABEL_LIMIT));
    if app.terminating {
        return Ok(Plan::nothing(Reason::Terminating, "The namespace is being deleted."));
    }
    if [home, build.name()].iter().any(|name| context.protected_namespaces.matches(name)) {
        return Ok(Plan::nothing(Reason::Protected, "protectedNamespaces rules out this pair."));
    }
    let existing = view.get(&build)?;
    let is_ours = |object: &Object| {
        let Some(marks) = object.marks_of(&context.instance) else { return false };
        marks.claimants.iter().any(|claimant| claimant.subject == app.key)
    };
    if existing.as_ref().is_some_and(|existing| !is_ours(existing)) {
        for (from, to) in [(&app.key, &build), (&build, &app.key)] {
            if let Some(refusal) = consent::refusal(from, to, None, view)? {
                let message = format!("{build} exists and is not ours, so both must agree. {}", refusal.message);
                return Ok(Plan::nothing(refusal.reason, message));
            }
        }
    }
    let layout = Layout {
        control: home.to_owned(),
        pipelines: build.name().to_owned(),
        targets: vec![home.to_owned()],
        is_trusted: false,
    };
    let mut draft = Draft::default();
    draft.claim(layout.namespace_claim());
    layout.claim_account(config, &mut draft);
    // Until the namespace exists, somebody else could still be the one to create it, and would inherit these rights.
    let mut deploy = layout.deploy_binding(config, home);
    deploy.policy.deferred = existing.is_none();
    draft.claim(deploy);
    for bundle in &config.bundles {
        let activation = assets::Activation { config, id: &bundle.name.0, layout: &layout };
        if let Err(verdict) = activation.claim(bundle.url.0.as_str(), &bundle.sha256, &mut draft, view) {
            draft.hold_unclaimed(verdict);
        }
    }
    Ok(draft.finish(&format!("The label {LABEL}=paired pairs it with {}.", build.name())))
}
