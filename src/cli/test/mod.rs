//! `chandler test`: plans each case of the test files, with no cluster, and compares the outcome with what it expects.

mod file;
mod objects;
mod outcome;
mod update;
mod verdicts;

use std::path::{Path, PathBuf};

pub use file::TestFile;

use super::{Exit, counted, note, print};
use crate::disk::{config_beside, find_test_files, read_config, read_test_file, replace_test_file};
use crate::object::name::printable;
use crate::policy::{ConfigError, Source};
use file::Case;
use outcome::Outcome;
use update::Edit;

#[derive(clap::Args)]
pub struct TestOptions {
    /// Write what each case gives into its file, as what it expects
    #[arg(long)]
    update: bool,
    /// Test files, or folders with *.test.yaml in them. Without -c, x.test.yaml tests the x.yaml beside it
    #[arg(value_name = "FILE|DIR", required = true)]
    inputs: Vec<PathBuf>,
}

#[derive(Default)]
struct Report {
    text: String,
    cases: usize,
    /// The cases that failed or, with `--update`, were rewritten.
    differing: usize,
}

impl Report {
    fn add_line(&mut self, line: &str) {
        self.text += &printable(line);
        self.text.push('\n');
    }
}

pub fn run(options: &TestOptions, config: Option<&Path>) -> Result<(), Exit> {
    let config = config.map(read_config).transpose()?;
    let mut cases = 0;
    let mut differing = 0;
    let mut bad_files = 0;
    for path in find_test_files(&options.inputs)? {
        match run_file(&path, config.as_ref(), options.update) {
            Ok(report) => {
                print(&report.text)?;
                cases += report.cases;
                differing += report.differing;
            }
            Err(error) => {
                note(format!("error: {error}"));
                bad_files += 1;
            }
        }
    }
    let word = if options.update { "updated" } else { "failed" };
    print(&format!("\n{}: {} passed, {differing} {word}.\n", counted(cases, "case"), cases - differing))?;
    if bad_files > 0 {
        Err(Exit::usage(format!("{} could not be run", counted(bad_files, "test file"))))
    } else if differing > 0 && !options.update {
        Err(Exit::failed(format!("{} failed; if the change is meant, run with --update", counted(differing, "case"))))
    } else {
        Ok(())
    }
}

fn run_file(path: &Path, config: Option<&Source>, is_update: bool) -> Result<Report, ConfigError> {
    let source = read_test_file(path)?;
    let file = TestFile::parse(&source)?;
    let config = match config {
        Some(config) => config.clone(),
        None => read_config(&config_beside(path)?)?,
    };
    let mut report = Report { cases: file.cases.len(), ..Report::default() };
    let mut edits = Vec::new();
    for (index, located) in file.cases.iter().enumerate() {
        let case = &located.value;
        if case.expect.is_none() && !is_update {
            let message = "the case has no expect; run with --update, or write expect: [] if nothing is to be claimed";
            return Err(source.error_on_line(located.line, message));
        }
        let title = format!("{}:{}: {}", source.name, located.line, case.name);
        let outcome = Outcome::of(&config, &source, &file, case)?;
        if is_update {
            let of_case = edits_for(index, case, &outcome);
            report.differing += usize::from(!of_case.is_empty());
            report.add_line(&format!("{} {title}", if of_case.is_empty() { "ok     " } else { "updated" }));
            edits.extend(of_case);
        } else {
            compare(&title, case, &outcome, &mut report);
        }
    }
    if !edits.is_empty() {
        replace_test_file(path, &update::apply(&source, &edits)?)?;
    }
    Ok(report)
}

fn compare(title: &str, case: &Case, outcome: &Outcome, report: &mut Report) {
    let mut differences = objects::differences(&case.expected_objects(), &outcome.objects);
    if let Some(expected) = &case.verdicts {
        differences.extend(expected.differences(&outcome.verdicts));
    }
    if differences.is_empty() {
        report.add_line(&format!("ok   {title}"));
        // A rule that fails claims nothing, which is just what many cases expect.
        if case.verdicts.is_none() {
            for verdict in outcome.verdicts.iter().filter(|verdict| verdict.needs_attention()) {
                note(format!("warning: {title}: {verdict}"));
            }
        }
        return;
    }
    report.differing += 1;
    report.add_line(&format!("FAIL {title}"));
    if case.verdicts.is_none() && !outcome.verdicts.is_empty() {
        differences.push("The verdicts, which this case does not compare:".to_owned());
        differences.extend(outcome.verdicts.iter().map(|verdict| format!("  {verdict}")));
    }
    for line in differences {
        report.add_line(&format!("  {line}"));
    }
}

/// What already holds is left as it is written. A case without `verdicts` gets them only if one needs attention.
fn edits_for(index: usize, case: &Case, outcome: &Outcome) -> Vec<Edit> {
    let mut edits = Vec::new();
    if case.expect.is_none() || !objects::differences(&case.expected_objects(), &outcome.objects).is_empty() {
        edits.push(Edit { case: index, key: "expect", value: outcome.objects.clone().into() });
    }
    let needs_verdicts = match &case.verdicts {
        Some(expected) => !expected.differences(&outcome.verdicts).is_empty(),
        None => outcome.verdicts.iter().any(|verdict| verdict.needs_attention()),
    };
    if needs_verdicts {
        let value = verdicts::to_write(case.verdicts.as_ref(), &outcome.verdicts);
        edits.push(Edit { case: index, key: "verdicts", value });
    }
    edits
}
