//! `plan` as text: per namespace, what should exist and why, or why not.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Instant;

use super::{counted, diff};
use crate::engine::{Decision, Effect, Engine, World};
use crate::object::{Claimant, Key, name};
use crate::protocol::{Reason, Verdict};
use crate::schedule::Brake;

/// What only `--live` knows.
pub struct Live {
    /// Targets that could not be fetched, and why.
    pub unfetched: BTreeMap<Key, String>,
    /// Planners whose deletions the worker is holding.
    pub braked: BTreeSet<String>,
}

#[derive(Default)]
pub struct Report {
    /// By namespace; the empty one is the cluster.
    sections: BTreeMap<String, Vec<String>>,
    /// How many targets each word applies to.
    totals: BTreeMap<&'static str, usize>,
    pub attention: Vec<String>,
}

impl Report {
    pub fn new(engine: &Engine, live: Option<&Live>, only: Option<&str>) -> Self {
        let (world, mut report) = (engine.world(), Self::default());
        for (kind, verdict, _) in engine.kind_verdicts().into_iter().filter(|(.., is_normal)| !is_normal) {
            // A kind that is only written need not be listable.
            let matters = verdict.reason == Reason::Forbidden && !world.mirror.is_complete();
            report.verdict("", 1, &kind.to_string(), &verdict, matters);
        }
        let mut targets: BTreeSet<&Key> = world.plans.winners().map(|stake| &stake.claim.target).collect();
        if let Some(live) = live {
            targets.extend(world.mirror.own_objects(None).map(|object| &object.key));
            report.brake(world, &targets, live);
        }
        // A target is shown in its own namespace, under the subject that answers for it.
        let mut groups: BTreeMap<(&str, &Claimant), Vec<&Key>> = BTreeMap::new();
        for (claimant, _) in world.plans.subjects() {
            groups.entry((claimant.subject.home(), claimant)).or_default();
        }
        for (key, claimant) in targets.into_iter().filter_map(|key| Some((key, world.responsible(key)?))) {
            groups.entry((key.home(), claimant)).or_default().push(key);
        }
        for ((home, claimant), keys) in
            groups.into_iter().filter(|((home, _), _)| only.is_none_or(|only| only == *home))
        {
            let subject = &claimant.subject;
            let who = match subject.kind().is_namespace() && subject.name() == home {
                true => claimant.planner.to_string(),
                false => format!("{} for {subject}", claimant.planner),
            };
            let verdict = world.explain(claimant);
            report.verdict(home, 1, &who, &verdict, verdict.reason.needs_attention() && subject.home() == home);
            keys.into_iter().for_each(|key| report.target(world, key, live));
        }
        for (key, entity) in engine.catalog().iter().filter(|(key, _)| only.is_none_or(|only| only == key.home())) {
            entity
                .finding
                .iter()
                .for_each(|finding| report.verdict(key.home(), 1, &format!("catalog for {key}"), finding, false));
        }
        report
    }

    fn line(&mut self, home: &str, depth: usize, text: &str) {
        self.sections.entry(home.to_owned()).or_default().push("  ".repeat(depth) + &name::printable(text));
    }

    fn verdict(&mut self, home: &str, depth: usize, who: &str, verdict: &Verdict, needs_attention: bool) {
        let text = format!("{who}: {}. {}", verdict.reason, verdict.message);
        self.line(home, depth, &text);
        if needs_attention {
            self.attention.push(if home.is_empty() { text } else { format!("{home}: {text}") });
        }
    }

    fn target(&mut self, world: World<'_>, key: &Key, live: Option<&Live>) {
        let (home, what) = (key.home(), format!("{} {}", key.kind().name(), key.name()));
        let Some(live) = live else {
            *self.totals.entry("claimed").or_default() += 1;
            return self.line(home, 2, &format!("+ {what}"));
        };
        let namespace = Key::of_namespace(key.namespace());
        let decision = match world.decide(key) {
            Decision::Leave(Reason::NamespaceGone) if world.decide(&namespace) == Decision::Do(Effect::Create) => {
                Decision::Do(Effect::Create)
            }
            decision => decision,
        };
        let left = match (live.unfetched.get(key), decision) {
            (Some(cause), _) => Some(Verdict::new(Reason::Forbidden, format!("Could not check it: {cause}"))),
            (None, Decision::Leave(reason)) => Some(world.explain_leaving(key, reason)),
            _ => None,
        };
        if let Some(verdict) = left {
            *self.totals.entry("left alone").or_default() += 1;
            return self.verdict(home, 2, &format!("! {what}"), &verdict, verdict.reason.needs_attention());
        }
        let (sign, total, doing) = match decision {
            Decision::Do(Effect::Create) => ('+', "to create", "create"),
            Decision::Do(Effect::Update) => ('~', "to change", "update"),
            Decision::Do(Effect::Repair) => ('~', "to change", "repair, because somebody edited it"),
            Decision::Do(Effect::Adopt) => ('~', "to change", "adopt"),
            Decision::Do(Effect::Delete) => ('-', "to delete", "release and delete"),
            Decision::Do(Effect::Keep) => ('-', "to release and keep", "release; it stays, without our marks"),
            Decision::Do(Effect::Disown) => ('-', "to release and keep", "release, because a team took it over"),
            Decision::Settled | Decision::Leave(_) => ('=', "up to date", "up to date"),
        };
        *self.totals.entry(total).or_default() += 1;
        self.line(home, 2, &format!("{sign} {what}: {doing}"));
        if sign == '~' {
            diff::of_target(world, key).lines().for_each(|line| self.line(home, 4, line));
        }
    }

    /// Asks a brake of its own what the worker's would say.
    fn brake(&mut self, world: World<'_>, targets: &BTreeSet<&Key>, live: &Live) {
        let (mut brake, cluster, now) = (Brake::default(), &world.setup.settings.cluster, Instant::now());
        live.braked.iter().for_each(|planner| brake.inherit(planner));
        let doomed: Vec<&Key> =
            targets.iter().copied().filter(|key| world.decide(key) == Decision::Do(Effect::Delete)).collect();
        for key in &doomed {
            if let (Some(claimant), Some((object, _))) = (world.responsible(key), world.own(key)) {
                brake.intend(&claimant.planner, key, object.uid());
            }
        }
        doomed.iter().for_each(|key| _ = brake.admit(key, cluster.max_deletes, now));
        brake.review(&cluster.approved_deletes, cluster.max_deletes, |_| true, now);
        for batch in brake.batches() {
            self.verdict("", 1, &batch.planner, &Verdict::new(Reason::DeletionHeld, batch.to_string()), true);
        }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // What concerns the whole cluster goes last, where it is seen.
        let (cluster, namespaces): (Vec<_>, Vec<_>) = self.sections.iter().partition(|(home, _)| home.is_empty());
        for (home, lines) in namespaces.iter().chain(&cluster) {
            writeln!(f, "{}\n{}", if home.is_empty() { "(cluster)" } else { home }, lines.join("\n"))?;
        }
        let totals: Vec<String> = self.totals.iter().map(|(word, count)| format!("{count} {word}")).collect();
        let totals = if totals.is_empty() { "none".to_owned() } else { totals.join(", ") };
        let gap = if self.sections.is_empty() { "" } else { "\n" };
        writeln!(f, "{gap}{}. Targets: {totals}.", counted(namespaces.len(), "namespace"))
    }
}
