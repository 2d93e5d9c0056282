//! What `plan` has to say: what should exist and why, or why not. `text` and `markdown` lay it out.

mod difference;
pub mod fleet;
mod grouping;
pub mod markdown;
mod member;
mod rollouts;
mod rule_objects;
#[cfg(test)]
mod tests;
pub mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

use super::live::{self, LiveFindings};
use super::{counted, diff};
use crate::cluster::Outcome;
use crate::engine::{Decision, Effect, Engine, World};
use crate::object::{Claimant, Key, name};
use crate::protocol::{Reason, Verdict};
use crate::schedule::{Batch, Brake, Evidence};

#[derive(Default)]
pub struct PlanReport {
    is_live: bool,
    /// The entries of each namespace. The empty name stands for the cluster.
    entries: BTreeMap<String, Vec<Entry>>,
    /// They come between the entries and the summary, in every form.
    pub sections: Vec<Section>,
    /// Sentences that come just before the totals.
    summary: Vec<String>,
    /// How many targets each word applies to.
    totals: BTreeMap<&'static str, usize>,
    /// The deletions and recreations that the brake would hold.
    held: BTreeSet<Key>,
    /// In a cluster of a fleet: the planners that would delete anything.
    deleting_planners: BTreeSet<String>,
    /// The changes that wait for a later wave of a rollout.
    staged: usize,
    /// The verdicts that need attention, each as one line.
    pub attention: Vec<String>,
}

/// Lines about the plan as a whole.
pub struct Section {
    pub title: &'static str,
    pub lines: Vec<String>,
}

/// What comes after the entries.
struct Closing<'a> {
    sections: &'a [Section],
    summary: &'a [String],
    totals: String,
}

/// One subject or target. No control character is in it, but for the line breaks of a diff.
#[derive(Default)]
struct Entry {
    sort: Sort,
    is_target: bool,
    planner: String,
    /// For a cluster-scoped target, it is its subject's.
    namespace: String,
    line: String,
    diff: String,
    /// What a new object would hold. It is shown only where the entry is shown once for its group.
    content: String,
    /// The subject's verdict, if the target is released.
    cause: String,
}

/// Groups come in this order.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Sort {
    Attention,
    Release,
    Recreation,
    Change,
    Creation,
    /// A verdict that needed attention under the previous config, and is gone.
    Ended,
    /// A topic does not say enough about it.
    Unknown,
    UpToDate,
    /// The previous config has the same claim.
    AsBefore,
    /// A verdict that needs no attention.
    Left(Reason),
    /// It only heads the targets under it.
    #[default]
    Heading,
}

impl PlanReport {
    pub fn new(engine: &Engine, live: Option<&LiveFindings>, only: Option<&str>) -> Self {
        let world = engine.world();
        let mut report = Self { is_live: live.is_some(), ..Self::default() };
        for (kind, verdict, _) in engine.kind_verdicts().into_iter().filter(|(.., is_normal)| !is_normal) {
            // A kind that is only written need not be listable, unless it may have targets that are to be released.
            let is_claimable = world.setup.kinds.get(&kind).is_some_and(|spec| spec.written || spec.patched);
            let is_leftover = !is_claimable && live.is_some_and(|live| live.state.kinds.contains(&kind));
            let matters = verdict.reason == Reason::Forbidden && (is_leftover || !world.mirror.is_complete());
            report.add("", Entry::of_verdict(&kind.to_string(), &verdict, matters));
        }
        report.add_rule_objects(engine, live);
        if let Some(live) = live {
            let targets = shown_targets(world);
            for batch in report.hold_deletions(world, &targets, live) {
                let verdict = Verdict::new(Reason::DeletionHeld, batch.to_string());
                report.add("", Entry::of_verdict(&batch.planner, &verdict, true));
            }
            report.add_rollouts(&live.rollouts, only);
            report.add_checks(live, only);
            report.add_subjects(world, targets, only, |report, key| vec![report.live_target(world, key, live)]);
        } else {
            let targets = world.plans.winners().map(|winner| &winner.claim.target).collect();
            report.add_subjects(world, targets, only, |report, key| report.claimed_target(world, key));
        }
        report.add_catalog_findings(engine, only);
        report
    }

    fn add_catalog_findings(&mut self, engine: &Engine, only: Option<&str>) {
        for (key, entity) in engine.catalog().iter() {
            if only.is_none_or(|only| only == key.home())
                && let Some(finding) = &entity.finding
            {
                let entry = Entry::of_verdict(&format!("catalog for {key}"), finding, false);
                self.add(key.home(), Entry { planner: "catalog".to_owned(), namespace: key.home().into(), ..entry });
            }
        }
    }

    /// A section without lines is left out.
    pub fn add_section(&mut self, title: &'static str, lines: &[String]) {
        if !lines.is_empty() {
            self.sections.push(Section { title, lines: lines.iter().map(|line| name::printable(line)).collect() });
        }
    }

    pub fn add_to_summary(&mut self, sentence: &str) {
        self.summary.push(name::printable(sentence));
    }

    fn add(&mut self, home: &str, mut entry: Entry) {
        entry.line = name::printable(&entry.line);
        entry.planner = name::printable(&entry.planner);
        if entry.sort == Sort::Attention {
            self.attention.push(if home.is_empty() { entry.line.clone() } else { format!("{home}: {}", entry.line) });
        }
        self.entries.entry(home.to_owned()).or_default().push(entry);
    }

    /// Adds each subject's verdict, and under it the targets that it answers for, in their own namespace.
    fn add_subjects(
        &mut self,
        world: World<'_>,
        targets: BTreeSet<&Key>,
        only: Option<&str>,
        entries_of: impl Fn(&mut Self, &Key) -> Vec<Entry>,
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
            let subject = &claimant.subject;
            // A cluster-scoped target counts as being in its subject's namespace.
            if only.is_some_and(|only| only != if home.is_empty() { subject.home() } else { home }) {
                continue;
            }
            let planner = claimant.planner.to_string();
            let verdict = world.explain(claimant);
            let mut heading = Entry::of_verdict(&who(claimant, home), &verdict, verdict.reason.needs_attention());
            if subject.home() != home || verdict.reason == Reason::Selected {
                heading.sort = Sort::Heading;
            }
            self.add(home, Entry { planner: planner.clone(), namespace: home.to_owned(), ..heading });
            for key in keys {
                for mut entry in entries_of(self, key) {
                    if entry.sort == Sort::Release {
                        entry.cause = name::printable(&format!("{}. {}", verdict.reason, verdict.message));
                    }
                    let namespace = live::namespace_of(world, key).to_owned();
                    self.add(home, Entry { is_target: true, planner: planner.clone(), namespace, ..entry });
                }
            }
        }
    }

    fn count(&mut self, word: &'static str) {
        *self.totals.entry(word).or_default() += 1;
    }

    fn claimed_target(&mut self, world: World<'_>, key: &Key) -> Vec<Entry> {
        self.count("claimed");
        let what = describe(key);
        let mut entries = vec![Entry { sort: Sort::Creation, line: format!("+ {what}"), ..Entry::default() }];
        if world.readiness.is_overdue(key) {
            entries.push(Entry::of_verdict(&format!("! {what}"), &world.explain_leaving(key, Reason::NotReady), true));
        }
        entries
    }

    fn live_target(&mut self, world: World<'_>, key: &Key, live: &LiveFindings) -> Entry {
        let what = describe(key);
        let decision = live::decide(world, key);
        let why_left_alone = match (live.unfetched.get(key), world.reason_for(key, decision)) {
            (Some(failure), _) => {
                let reason =
                    if failure.missing_permission().is_some() { Reason::Forbidden } else { Reason::Unavailable };
                Some(Verdict::new(reason, format!("Could not check it: {failure}")))
            }
            (None, Some(reason)) => Some(world.explain_leaving(key, reason)),
            _ => None,
        };
        if let Some(verdict) = why_left_alone {
            self.count(if verdict.reason == Reason::NotReady { "not ready" } else { "left alone" });
            // The worker retries after an outage, but a plan has not checked the target.
            let matters = verdict.reason.needs_attention() || live.unfetched.contains_key(key);
            return Entry::of_verdict(&format!("! {what}"), &verdict, matters);
        }
        let outcome = live.dry_runs.outcomes.get(key);
        let (sort, total, doing) = if outcome == Some(&Outcome::Recreated) {
            (Sort::Recreation, "to recreate", "delete and create again, because a field cannot be changed")
        } else {
            words_for(decision)
        };
        let mut entry = Entry { sort, ..Entry::default() };
        match sort {
            Sort::Change | Sort::Recreation => entry.diff = printable_lines(&diff::of_target(world, key)),
            Sort::Creation => entry.content = printable_lines(&diff::of_new_target(world, key)),
            _ => {}
        }
        if let Some(verdict) = outcome.and_then(refusal) {
            self.count("refused");
            let refused = Entry::of_verdict(&format!("! {what}"), &verdict, true);
            return Entry { diff: entry.diff, ..refused };
        }
        self.count(total);
        let sign = match sort {
            Sort::Creation => '+',
            Sort::Change | Sort::Recreation => '~',
            Sort::Release => '-',
            _ => '=',
        };
        let hold = if self.held.contains(key) { " (held by the brake)" } else { "" };
        Entry { line: format!("{sign} {what}: {doing}{hold}"), ..entry }
    }

    /// Finds the deletions that the worker's brake would hold, by asking a brake of its own.
    fn hold_deletions(&mut self, world: World<'_>, targets: &BTreeSet<&Key>, live: &LiveFindings) -> Vec<Batch> {
        let cluster = &world.setup.settings.cluster;
        let now = Instant::now();
        let mut brake = Brake::default();
        let mut state = live.state.clone();
        state.planners.extend(world.setup.registry.names().map(str::to_owned));
        for planner in &state.braked {
            brake.inherit(planner);
        }
        let deletes = |key: &&Key| {
            matches!(world.decide(key), Decision::Do(effect) if world.is_destructive(key, effect))
                || live.dry_runs.outcomes.get(*key) == Some(&Outcome::Recreated)
        };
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
        self.held = to_delete.into_iter().filter(|key| brake.is_in_held_batch(key)).cloned().collect();
        brake.batches()
    }

    /// Adds what the reviews of the worker's permissions found, and how far they and the dry runs reached.
    fn add_checks(&mut self, live: &LiveFindings, only: Option<&str>) {
        if let Some(verdict) = &live.permissions.verdict {
            self.add("", Entry::of_verdict("worker", verdict, true));
        }
        self.add_section("Permissions", &live.permissions.remarks);

        let outcomes = &live.dry_runs.outcomes;
        let mut unchecked: BTreeMap<(&str, &str), Vec<&str>> = BTreeMap::new();
        for (key, outcome) in outcomes.iter().filter(|(key, _)| only.is_none_or(|only| only == key.home())) {
            if let Outcome::NotChecked(cause) = outcome {
                unchecked.entry((key.kind().name(), cause.trim_end_matches('.'))).or_default().push(key.home());
            }
        }
        let mut lines = Vec::new();
        for ((kind, cause), homes) in &unchecked {
            let place = grouping::place(&homes.iter().copied().collect(), grouping::FEW_NAMES);
            lines.push(format!("No dry run of {}, {place}: {cause}.", counted(homes.len(), &format!("{kind} write"))));
        }
        lines.extend_from_slice(&live.permissions.not_checked);
        self.add_section("Not checked", &lines);

        if !outcomes.is_empty() && only.is_none() {
            let checked = outcomes.len() - unchecked.values().map(Vec::len).sum::<usize>();
            let tried = counted(live.dry_runs.tried, "dry run");
            self.add_to_summary(&format!("{tried} covered {checked} of {}.", counted(outcomes.len(), "write")));
        }
    }

    fn namespace_count(&self) -> usize {
        self.entries.keys().filter(|home| !home.is_empty()).count()
    }

    fn closing(&self) -> Closing<'_> {
        Closing { sections: &self.sections, summary: &self.summary, totals: self.totals_line() }
    }

    /// The last line of every form. It has no text of a user's.
    fn totals_line(&self) -> String {
        let mut line = format!("{}. {}", counted(self.namespace_count(), "namespace"), targets_sentence(&self.totals));
        if !self.held.is_empty() {
            line += &format!(" The brake would hold {}.", counted(self.held.len(), "deletion"));
        }
        if self.staged > 0 {
            line += &format!(" Rollouts would hold {} for later waves.", counted(self.staged, "change"));
        }
        line
    }
}

impl Entry {
    fn of_verdict(who: &str, verdict: &Verdict, needs_attention: bool) -> Self {
        let sort = if needs_attention { Sort::Attention } else { Sort::Left(verdict.reason) };
        Self { sort, line: format!("{who}: {}. {}", verdict.reason, verdict.message), ..Self::default() }
    }

    /// All that a group shows of it.
    fn text(&self) -> String {
        format!("{}\n{}\n{}{}", self.line, self.cause, self.diff, self.content)
    }
}

/// What is claimed, and what is ours.
fn shown_targets(world: World<'_>) -> BTreeSet<&Key> {
    let is_shown = |key: &&Key| !key.is_bookkeeping() || world.decide(key) == Decision::Do(Effect::Unpatch);
    let claimed = world.plans.winners().map(|winner| &winner.claim.target);
    claimed.chain(world.mirror.own_keys(None).filter(is_shown)).collect()
}

/// The planner, and its subject unless that is the namespace under which it is shown.
fn who(Claimant { subject, planner }: &Claimant, home: &str) -> String {
    let is_own_namespace = subject.kind().is_namespace() && subject.name() == home;
    if is_own_namespace { planner.to_string() } else { format!("{planner} for {subject}") }
}

fn printable_lines(text: &str) -> String {
    text.lines().map(|line| name::printable(line) + "\n").collect()
}

fn targets_sentence(totals: &BTreeMap<&'static str, usize>) -> String {
    let totals: Vec<String> = totals.iter().map(|(word, count)| format!("{count} {word}")).collect();
    format!("Targets: {}.", if totals.is_empty() { "none".to_owned() } else { totals.join(", ") })
}

/// `Namespace shop (patch team)`
fn describe(key: &Key) -> String {
    let part = key.part().map(|part| format!(" ({})", part.words().join(" "))).unwrap_or_default();
    format!("{} {}{part}", key.kind().name(), key.name())
}

/// The sort of a target's entry, its word in the totals, and its words in its line.
fn words_for(decision: Decision) -> (Sort, &'static str, &'static str) {
    match decision {
        Decision::Do(Effect::Create) => (Sort::Creation, "to create", "create"),
        Decision::Do(Effect::Update) => (Sort::Change, "to change", "update"),
        Decision::Do(Effect::Repair) => (Sort::Change, "to change", "repair, because somebody edited it"),
        Decision::Do(Effect::Adopt) => (Sort::Change, "to change", "adopt"),
        Decision::Do(Effect::Patch) => (Sort::Change, "to change", "patch"),
        Decision::Do(Effect::Rotate) => (Sort::Change, "to change", "rotate its generated values"),
        Decision::Do(Effect::Unpatch) => (Sort::Release, "to unpatch", "release, and take its fields away"),
        Decision::Do(Effect::Delete) => (Sort::Release, "to delete", "release and delete"),
        Decision::Do(Effect::Keep) => (Sort::Release, "to release and keep", "release; it stays, without our marks"),
        Decision::Do(Effect::Disown) => (Sort::Release, "to release and keep", "release, because a team took it over"),
        Decision::Settled | Decision::Leave(_) => (Sort::UpToDate, "up to date", "up to date"),
    }
}

fn refusal(outcome: &Outcome) -> Option<Verdict> {
    match outcome {
        Outcome::Rejected(message) => Some(Verdict::new(Reason::Rejected, format!("A dry run was refused: {message}"))),
        Outcome::Immutable(message) => {
            Some(Verdict::new(Reason::Immutable, format!("It would be neither changed nor recreated: {message}")))
        }
        Outcome::Accepted | Outcome::Recreated | Outcome::NotChecked(_) => None,
    }
}
