//! `plan` as text: per namespace, what should exist and why, or why not.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::time::Instant;

use super::{counted, diff};
use crate::engine::{Decision, Effect, Engine, World};
use crate::object::{Claimant, Key, name};
use crate::protocol::{Reason, State, Verdict};
use crate::schedule::{Brake, Evidence};

/// What only `--live` knows.
pub struct LiveFindings {
    /// Targets that could not be fetched, and why.
    pub unfetched: BTreeMap<Key, String>,
    /// Planners whose deletions the worker is holding.
    pub state: State,
}

#[derive(Default)]
pub struct PlanReport {
    /// The lines of each namespace. The empty name stands for the cluster.
    sections: BTreeMap<String, Vec<String>>,
    /// How many targets each word applies to.
    totals: BTreeMap<&'static str, usize>,
    /// The verdicts that need attention, each as one line.
    pub attention: Vec<String>,
}

impl PlanReport {
    pub fn new(engine: &Engine, live: Option<&LiveFindings>, only: Option<&str>) -> Self {
        let world = engine.world();
        let mut report = Self::default();
        for (kind, verdict, _) in engine.kind_verdicts().into_iter().filter(|(.., is_normal)| !is_normal) {
            // A kind that is only written need not be listable.
            let matters = verdict.reason == Reason::Forbidden && !world.mirror.is_complete();
            report.add_verdict("", 1, &kind.to_string(), &verdict, matters);
        }
        let mut targets: BTreeSet<&Key> = world.plans.winners().map(|winner| &winner.claim.target).collect();
        if let Some(live) = live {
            let is_shown = |key: &&Key| !key.is_bookkeeping() || world.decide(key) == Decision::Do(Effect::Unpatch);
            targets.extend(world.mirror.own_keys(None).filter(is_shown));
            report.add_held_deletions(world, &targets, live);
        }
        report.add_subjects(world, targets, live, only);
        for (key, entity) in engine.catalog().iter() {
            if only.is_none_or(|only| only == key.home())
                && let Some(finding) = &entity.finding
            {
                report.add_verdict(key.home(), 1, &format!("catalog for {key}"), finding, false);
            }
        }
        report
    }

    /// Adds each subject's verdict, and under it the targets that it answers for, in their own namespace.
    fn add_subjects(
        &mut self,
        world: World<'_>,
        targets: BTreeSet<&Key>,
        live: Option<&LiveFindings>,
        only: Option<&str>,
    ) {
        let mut groups: BTreeMap<(&str, &Claimant), Vec<&Key>> = BTreeMap::new();
        for (claimant, _) in world.plans.subjects() {
            groups.entry((claimant.subject.home(), claimant)).or_default();
        }
        for key in targets {
            if let Some(claimant) = world.responsible(key) {
                groups.entry((key.home(), claimant)).or_default().push(key);
            }
        }
        for ((home, claimant), keys) in groups {
            if only.is_some_and(|only| only != home) {
                continue;
            }
            let subject = &claimant.subject;
            let who = if subject.kind().is_namespace() && subject.name() == home {
                claimant.planner.to_string()
            } else {
                format!("{} for {subject}", claimant.planner)
            };
            let verdict = world.explain(claimant);
            let needs_attention = verdict.reason.needs_attention() && subject.home() == home;
            self.add_verdict(home, 1, &who, &verdict, needs_attention);
            for key in keys {
                self.add_target(world, key, live);
            }
        }
    }

    fn add_line(&mut self, home: &str, depth: usize, text: &str) {
        self.sections.entry(home.to_owned()).or_default().push("  ".repeat(depth) + &name::printable(text));
    }

    fn add_verdict(&mut self, home: &str, depth: usize, who: &str, verdict: &Verdict, needs_attention: bool) {
        let text = format!("{who}: {}. {}", verdict.reason, verdict.message);
        self.add_line(home, depth, &text);
        if needs_attention {
            self.attention.push(if home.is_empty() { text } else { format!("{home}: {text}") });
        }
    }

    fn add_target(&mut self, world: World<'_>, key: &Key, live: Option<&LiveFindings>) {
        let home = key.home();
        let part = key.part().map(|part| format!(" ({})", part.words().join(" "))).unwrap_or_default();
        let what = format!("{} {}{part}", key.kind().name(), key.name());
        let Some(live) = live else {
            *self.totals.entry("claimed").or_default() += 1;
            self.add_line(home, 2, &format!("+ {what}"));
            if world.readiness.is_overdue(key) {
                self.add_verdict(home, 2, &format!("! {what}"), &world.explain_leaving(key, Reason::NotReady), true);
            }
            return;
        };
        let namespace = Key::of_namespace(key.namespace());
        let decision = match world.decide(key) {
            Decision::Leave(Reason::NamespaceGone) if world.decide(&namespace) == Decision::Do(Effect::Create) => {
                Decision::Do(Effect::Create)
            }
            decision => decision,
        };
        let why_left_alone = match (live.unfetched.get(key), world.reason_for(key, decision)) {
            (Some(cause), _) => Some(Verdict::new(Reason::Forbidden, format!("Could not check it: {cause}"))),
            (None, Some(reason)) => Some(world.explain_leaving(key, reason)),
            _ => None,
        };
        if let Some(verdict) = why_left_alone {
            let total = if verdict.reason == Reason::NotReady { "not ready" } else { "left alone" };
            *self.totals.entry(total).or_default() += 1;
            self.add_verdict(home, 2, &format!("! {what}"), &verdict, verdict.reason.needs_attention());
            return;
        }
        let (sign, total, doing) = match decision {
            Decision::Do(Effect::Create) => ('+', "to create", "create"),
            Decision::Do(Effect::Update) => ('~', "to change", "update"),
            Decision::Do(Effect::Repair) => ('~', "to change", "repair, because somebody edited it"),
            Decision::Do(Effect::Adopt) => ('~', "to change", "adopt"),
            Decision::Do(Effect::Patch) => ('~', "to change", "patch"),
            Decision::Do(Effect::Rotate) => ('~', "to change", "rotate its generated values"),
            Decision::Do(Effect::Unpatch) => ('-', "to unpatch", "release, and take its fields away"),
            Decision::Do(Effect::Delete) => ('-', "to delete", "release and delete"),
            Decision::Do(Effect::Keep) => ('-', "to release and keep", "release; it stays, without our marks"),
            Decision::Do(Effect::Disown) => ('-', "to release and keep", "release, because a team took it over"),
            Decision::Settled | Decision::Leave(_) => ('=', "up to date", "up to date"),
        };
        *self.totals.entry(total).or_default() += 1;
        self.add_line(home, 2, &format!("{sign} {what}: {doing}"));
        if sign == '~' {
            for line in diff::of_target(world, key).lines() {
                self.add_line(home, 4, line);
            }
        }
    }

    /// Adds the deletions that the worker's brake would hold, which it finds by asking a brake of its own.
    fn add_held_deletions(&mut self, world: World<'_>, targets: &BTreeSet<&Key>, live: &LiveFindings) {
        let cluster = &world.setup.settings.cluster;
        let now = Instant::now();
        let mut brake = Brake::default();
        let mut state = live.state.clone();
        state.planners.extend(world.setup.registry.names().map(str::to_owned));
        for planner in &state.braked {
            brake.inherit(planner);
        }
        let deletes =
            |key: &&Key| matches!(world.decide(key), Decision::Do(effect) if world.is_destructive(key, effect));
        let to_delete: Vec<&Key> = targets.iter().copied().filter(deletes).collect();
        for key in &to_delete {
            if let (Some(claimant), Some((object, _))) = (world.responsible(key), world.own(key)) {
                brake.note_deletion(state.trusted_name(&claimant.planner), key, object.uid(), Evidence::MarksAlone);
            }
        }
        for key in &to_delete {
            brake.admit(key, cluster.max_deletes, now);
        }
        brake.review(&cluster.approved_deletes, cluster.max_deletes, |_| true, now);
        for batch in brake.batches() {
            self.add_verdict("", 1, &batch.planner, &Verdict::new(Reason::DeletionHeld, batch.to_string()), true);
        }
    }
}

impl fmt::Display for PlanReport {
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
