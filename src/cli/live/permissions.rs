//! Which permissions the worker lacks, of those that the config and the plan's releases need.

use std::collections::{BTreeMap, BTreeSet};

use futures::{StreamExt, TryStreamExt, stream};

use super::dry_runs::DryRuns;
use super::progress::Progress;
use crate::cli::manifests::{Needs, Rule, Served, name_for};
use crate::cluster::{Account, Action, Cluster, Outcome};
use crate::engine::{Decision, Effect, World};
use crate::object::{Key, Kind, KindSpec};
use crate::planners::Grant;
use crate::protocol::{Class, Failure, Reason, Verdict};
use crate::settings::Access;

const MAX_IN_FLIGHT: usize = 8;
const ADVICE: &str = "`chandler manifests rbac -c CONFIG --live --previous OLD_CONFIG` prints what it needs.";
const RULE_ADVICE: &str = " For a Rule object, `chandler manifests rbac --rule NAME|FILE` does.";

#[derive(Default)]
pub struct Permissions {
    /// About those without which the worker cannot do its work.
    pub verdict: Option<Verdict>,
    /// Sentences about those that it can do without for now.
    pub remarks: Vec<String>,
    /// What could not be checked, and why.
    pub not_checked: Vec<String>,
}

pub async fn check(cluster: &Cluster, world: World<'_>, account: &Account, dry_runs: &DryRuns) -> Permissions {
    let setup = world.setup;
    let access = setup.settings.cluster.access;
    let mut found = Permissions::default();
    if access == Access::None {
        return found;
    }
    let _progress = Progress::start("checking the worker's permissions");
    let written = world.mirror.own_keys(None).map(Key::kind);
    let served = Served::discover(cluster, setup.kinds.iter().map(|spec| &spec.kind).chain(written)).await;
    let mut needs = Needs::of_worker(setup, access, &name_for(&setup.settings, None), &served);
    let releases = if access == Access::Write { rules_to_release(world, dry_runs, &served) } else { Vec::new() };
    for rule in &releases {
        needs.add(rule.clone());
    }
    for Grant { verb, resource, .. } in &needs.unnamed_grants {
        found.not_checked.push(format!("Whether the worker may {verb} {resource}: a rule computes their names."));
    }
    let missing = match find_missing(cluster, account, &needs).await {
        Ok(missing) => missing,
        Err(Failure { class, message, .. }) => {
            let cause = match class {
                Class::Forbidden(permission) => format!("you may not {} {}", permission.verb, permission.resource),
                _ => message,
            };
            found.not_checked.push(format!("The worker's permissions: {cause}."));
            return found;
        }
    };
    if missing.is_empty() {
        return found;
    }
    let who = format!("The ServiceAccount {}/{}", account.namespace, account.name);
    // Before the first install, or where the worker runs as somebody else, this account's lack is no fault.
    if cluster.has_account(account).await == Ok(false) {
        found.not_checked.push(format!(
            "The worker's permissions: its ServiceAccount {}/{} does not exist. Name another with --service-account.",
            account.namespace, account.name
        ));
        let is_for_targets = |action: &Action| {
            let mut written = setup.kinds.iter().filter(|spec| spec.written || spec.patched);
            action.name.is_empty() && written.any(|spec| is_on(action, spec, &served))
        };
        let for_targets: Vec<Action> = missing.into_iter().filter(is_for_targets).collect();
        if !for_targets.is_empty() {
            found.remarks.push(format!("{who} would need, for the targets: {}.", describe(&for_targets)));
        }
        return found;
    }
    let can_wait = |action: &Action| {
        let is_deleted = |rule: &Rule| {
            rule.group == action.group && rule.resource == action.resource && rule.verbs.contains(&"delete")
        };
        let mut optional = setup.kinds.iter().filter(|spec| spec.optional);
        (action.verb == "delete" && !releases.iter().any(is_deleted))
            || optional.any(|spec| is_on(action, spec, &served))
    };
    let (later, now): (Vec<Action>, Vec<Action>) = missing.into_iter().partition(can_wait);
    if !now.is_empty() {
        let for_rules = if setup.rule_objects.is_empty() { "" } else { RULE_ADVICE };
        let message = format!("{who} may not {}. {ADVICE}{for_rules}", describe(&now));
        found.verdict = Some(Verdict::new(Reason::Forbidden, message));
    }
    if !later.is_empty() {
        found.remarks.push(format!("{who} may not {}. This plan does not need that.", describe(&later)));
    }
    found
}

fn is_on(action: &Action, spec: &KindSpec, served: &Served) -> bool {
    action.group == spec.kind.group() && action.resource == served.plural(spec)
}

/// What the plan's releases and recreations take. The config may no longer have their kinds.
fn rules_to_release(world: World<'_>, dry_runs: &DryRuns, served: &Served) -> Vec<Rule> {
    let mut uses: BTreeSet<(&Kind, &str, &'static str)> = BTreeSet::new();
    for key in world.mirror.own_keys(None) {
        let (subresource, verb) = match world.decide(key) {
            Decision::Do(Effect::Delete) => ("", "delete"),
            Decision::Do(Effect::Unpatch) if key.condition().is_some() => ("/status", "patch"),
            Decision::Do(Effect::Keep | Effect::Disown | Effect::Unpatch) => ("", "patch"),
            _ if dry_runs.outcomes.get(key) == Some(&Outcome::Recreated) => ("", "delete"),
            _ => continue,
        };
        uses.extend([(key.kind(), "", "get"), (key.kind(), "", "list"), (key.kind(), subresource, verb)]);
    }
    let mut rules = Vec::new();
    for (kind, subresource, verb) in uses {
        let spec = world.setup.kinds.describe(kind);
        if !served.is_delegated(&spec) {
            rules.push(Rule::new(kind.group(), &format!("{}{subresource}", served.plural(&spec)), &[verb]));
        }
    }
    rules
}

async fn find_missing(cluster: &Cluster, account: &Account, needs: &Needs) -> Result<Vec<Action>, Failure> {
    let mut actions = Vec::new();
    for (namespace, rules) in [("", &needs.cluster_rules), (account.namespace.as_str(), &needs.own_rules)] {
        for rule in rules {
            actions.extend(rule.verbs.iter().map(|&verb| Action {
                verb,
                group: rule.group.as_str().into(),
                resource: rule.resource.as_str().into(),
                namespace: namespace.into(),
                name: rule.name.as_deref().unwrap_or_default().into(),
            }));
        }
    }
    let review = async |action: Action| {
        let is_allowed = cluster.allows_account(account, &action).await?;
        Ok::<_, Failure>((!is_allowed).then_some(action))
    };
    let denied: Vec<Option<Action>> = stream::iter(actions).map(review).buffered(MAX_IN_FLIGHT).try_collect().await?;
    Ok(denied.into_iter().flatten().collect())
}

/// `get, list resourcequotas; bind clusterroles.rbac.authorization.k8s.io named admin`
fn describe(actions: &[Action]) -> String {
    let mut verbs: BTreeMap<String, Vec<&str>> = BTreeMap::new();
    for Action { verb, group, resource, namespace, name } in actions {
        let (plural, subresource) = resource.split_at(resource.find('/').unwrap_or(resource.len()));
        let mut what = format!("{plural}.{group}").trim_end_matches('.').to_owned() + subresource;
        if !name.is_empty() {
            what += &format!(" named {name}");
        }
        if !namespace.is_empty() {
            what += &format!(" in {namespace}");
        }
        verbs.entry(what).or_default().push(verb);
    }
    for verbs in verbs.values_mut() {
        verbs.sort_by_key(|verb| ["get", "list", "create", "patch", "delete"].iter().position(|known| known == verb));
    }
    let each: Vec<String> = verbs.iter().map(|(what, verbs)| format!("{} {what}", verbs.join(", "))).collect();
    each.join("; ")
}
