//! Makes `docs/commands.md` from `--help`.

use super::*;

/// The help of a command, and then that of each command below it.
fn sections(command: &[&str]) -> String {
    let help = Chandler::new(&[command, &["--help"]].concat()).run().ok();
    let title = [&["chandler"], command].concat().join(" ");
    let level = if command.len() < 2 { "##" } else { "###" };
    // Every command repeats these three, so they are shown once, at the top.
    let is_repeated = |line: &str| {
        let flags = ["-c, --config ", "--cluster ", "-h, --help "];
        !command.is_empty() && flags.iter().any(|flag| line.trim_start().starts_with(flag))
    };
    let lines: Vec<&str> = help.lines().filter(|line| !is_repeated(line)).map(str::trim_end).collect();
    let shown = lines.join("\n");
    let mut text = format!("\n{level} {title}\n\n```text\n{}\n```\n", shown.trim_end_matches("Options:").trim_end());

    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    for name in listed.map_while(|line| line.split_whitespace().next()).filter(|name| *name != "help") {
        text += &sections(&[command, &[name]].concat());
    }
    text
}

#[test]
fn the_page_of_commands_is_what_help_prints() {
    assert_current("docs/commands.md", &sections(&[]));
}
