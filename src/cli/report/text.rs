//! The report as text: by namespace while that is short, and otherwise in groups. What matters most comes last.

use std::io::IsTerminal;

use super::grouping::{Group, Grouped};
use super::{Closing, PlanReport, Sort};

/// With more namespaces than this, a report is always grouped.
const MAX_LISTED_NAMESPACES: usize = 20;

#[derive(Clone, Copy)]
pub struct Style {
    /// Every namespace is listed, however many there are.
    pub is_verbose: bool,
    pub has_colour: bool,
}

pub fn stdout_takes_colour() -> bool {
    let is_refused = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
    let is_dumb = std::env::var_os("TERM").is_some_and(|name| name == "dumb");
    std::io::stdout().is_terminal() && !is_refused && !is_dumb
}

pub fn render(report: &PlanReport, style: Style) -> String {
    if let Some(grouped) = groups_to_show(report, style) {
        return render_grouped(&grouped, &report.closing(), style.has_colour);
    }
    let mut page = Page { text: String::new(), has_colour: style.has_colour };
    page.add_by_namespace(report);
    page.close(&report.closing())
}

pub(super) fn render_grouped(grouped: &Grouped, closing: &Closing<'_>, has_colour: bool) -> String {
    let mut page = Page { text: String::new(), has_colour };
    page.add_section("Unchanged (--verbose lists every namespace)", &grouped.unchanged);
    page.add_groups("Changes", &grouped.changes);
    page.add_groups("Releases", &grouped.releases);
    page.add_groups("Not known", &grouped.unknown);
    page.add_groups("Needs attention", &grouped.attention);
    page.close(closing)
}

fn groups_to_show(report: &PlanReport, style: Style) -> Option<Grouped> {
    let is_large = report.namespace_count() > MAX_LISTED_NAMESPACES;
    if style.is_verbose || !(is_large || report.is_live) {
        return None;
    }
    let grouped = Grouped::new(report, false);
    (is_large || grouped.has_repeats).then_some(grouped)
}

/// Each but the first is its number in an ANSI escape sequence.
#[derive(Clone, Copy, PartialEq)]
enum Look {
    Plain = 0,
    Bold = 1,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Magenta = 35,
}

fn look_of(sort: Sort) -> Look {
    match sort {
        Sort::Attention => Look::Magenta,
        Sort::Release | Sort::Recreation => Look::Red,
        Sort::Change | Sort::Unknown => Look::Yellow,
        Sort::Creation | Sort::Ended => Look::Green,
        Sort::UpToDate | Sort::AsBefore | Sort::Left(_) | Sort::Heading => Look::Plain,
    }
}

struct Page {
    text: String,
    has_colour: bool,
}

impl Page {
    fn add(&mut self, depth: usize, look: Look, line: &str) {
        self.text += &"  ".repeat(depth);
        if self.has_colour && look != Look::Plain {
            self.text += &format!("\x1b[{}m{line}\x1b[0m", look as u8);
        } else {
            self.text += line;
        }
        self.text.push('\n');
    }

    fn add_gap(&mut self) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
    }

    fn add_diff(&mut self, depth: usize, diff: &str) {
        for line in diff.lines() {
            let look = match line.chars().next() {
                Some('+') => Look::Green,
                Some('-') => Look::Red,
                _ => Look::Plain,
            };
            self.add(depth, look, line);
        }
    }

    fn add_section(&mut self, title: &str, lines: &[String]) {
        if lines.is_empty() {
            return;
        }
        self.add_gap();
        self.add(0, Look::Bold, title);
        for line in lines {
            self.add(1, Look::Plain, line);
        }
    }

    fn add_by_namespace(&mut self, report: &PlanReport) {
        let (cluster, namespaces): (Vec<_>, Vec<_>) = report.entries.iter().partition(|(home, _)| home.is_empty());
        for (home, entries) in namespaces.into_iter().chain(cluster) {
            self.add(0, Look::Bold, if home.is_empty() { "(cluster)" } else { home });
            for entry in entries {
                self.add(if entry.is_target { 2 } else { 1 }, look_of(entry.sort), &entry.line);
                self.add_diff(4, &entry.diff);
            }
        }
    }

    fn close(mut self, closing: &Closing<'_>) -> String {
        for section in closing.sections {
            self.add_section(section.title, &section.lines);
        }
        self.add_gap();
        for sentence in closing.summary {
            self.add(0, Look::Plain, sentence);
        }
        self.add(0, Look::Bold, &closing.totals);
        self.text
    }

    fn add_groups(&mut self, title: &str, groups: &[Group]) {
        if groups.is_empty() {
            return;
        }
        self.add_gap();
        self.add(0, Look::Bold, title);
        for group in groups {
            self.add(1, look_of(group.sort), &group.line);
            for line in [&group.extent, &group.cause] {
                if !line.is_empty() {
                    self.add(2, Look::Plain, line);
                }
            }
            self.add_diff(3, &group.diff);
        }
    }
}
