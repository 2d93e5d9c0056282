//! The report as a comment on a pull request. It is always grouped, and what matters most comes first.
//!
//! Whatever may hold a user's text is set as code, where nothing is markup, a link or a mention.

use super::grouping::{Group, Grouped};
use super::{Closing, PlanReport};

/// GitHub takes 65,536 characters. The rest is for the headings, and for a line that the poster adds.
const MAX_BYTES: usize = 64_000;
/// So that one line or diff cannot crowd out the others.
const MAX_PIECE_BYTES: usize = 8_000;

/// `names_all` names every namespace of each group.
pub fn render(report: &PlanReport, names_all: bool) -> String {
    render_grouped(&Grouped::new(report, names_all), &report.closing())
}

pub(super) fn render_grouped(grouped: &Grouped, closing: &Closing<'_>) -> String {
    let of_groups = |groups: &[Group]| -> Vec<String> { groups.iter().map(item).collect() };
    let of_lines =
        |lines: &[String]| -> Vec<String> { lines.iter().map(|line| format!("- {}\n", code(line))).collect() };
    let totals = format!("\n**{}**\n", closing.totals);

    // Room is given out in this order, which is not that of the page.
    let mut room = MAX_BYTES - totals.len();
    let summary = part(&of_lines(closing.summary), &mut room);
    let mut parts = vec![("Needs attention", part(&of_groups(&grouped.attention), &mut room))];
    for section in closing.sections {
        parts.push((section.title, part(&of_lines(&section.lines), &mut room)));
    }
    let groups = [("Releases", &grouped.releases), ("Not known", &grouped.unknown), ("Changes", &grouped.changes)];
    parts.splice(1..1, groups.map(|(title, groups)| (title, part(&of_groups(groups), &mut room))));
    parts.push(("Unchanged", part(&of_lines(&grouped.unchanged), &mut room)));

    let mut page = "## chandler plan\n".to_owned();
    for (title, text) in parts.iter().filter(|(_, text)| !text.is_empty()) {
        page += &format!("\n### {title}\n\n{text}");
    }
    page += "\n### Summary\n";
    if !summary.is_empty() {
        page += &format!("\n{summary}");
    }
    page + &totals
}

/// As many of the items as there is room for, and a count of the others.
fn part(items: &[String], room: &mut usize) -> String {
    let mut text = String::new();
    for (index, item) in items.iter().enumerate() {
        let Some(left) = room.checked_sub(item.len()) else {
            return text + &format!("- **{} more did not fit.** `chandler plan` prints all.\n", items.len() - index);
        };
        *room = left;
        text += item;
    }
    text
}

fn item(group: &Group) -> String {
    let mut text = format!("- {}", code(&group.line));
    for line in [&group.extent, &group.cause] {
        if !line.is_empty() {
            text += &format!("<br>{}", code(line));
        }
    }
    text.push('\n');
    if !group.diff.is_empty() {
        let diff = shortened(&group.diff);
        let fence = "`".repeat(longest_backticks(&diff).max(2) + 1);
        let lines: String = diff.lines().map(|line| format!("  {line}\n")).collect();
        text += &format!("  {fence}diff\n{lines}  {fence}\n");
    }
    text
}

/// One line as a code span.
fn code(line: &str) -> String {
    let line = shortened(line);
    let longest = longest_backticks(&line);
    let delimiter = "`".repeat(longest + 1);
    let pad = if longest > 0 { " " } else { "" };
    format!("{delimiter}{pad}{line}{pad}{delimiter}")
}

fn longest_backticks(text: &str) -> usize {
    text.split(|c| c != '`').map(str::len).max().unwrap_or(0)
}

fn shortened(text: &str) -> String {
    let end = text.floor_char_boundary(MAX_PIECE_BYTES);
    match text.len() - end {
        0 => text.to_owned(),
        rest => format!("{} ... and {rest} more bytes, which chandler plan prints", &text[..end]),
    }
}
