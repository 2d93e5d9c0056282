//! Finds, reads and rewrites the files of `chandler test`.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use super::config::read_text;
use super::inputs::is_hidden;
use crate::policy::{ConfigError, Source, is_test_file, tested_name};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// The named files, and the test files in and below the named folders. A folder without any is an error.
pub fn find_test_files(paths: &[PathBuf]) -> Result<BTreeSet<PathBuf>, ConfigError> {
    let mut files = BTreeSet::new();
    for path in paths {
        if !path.is_dir() {
            files.insert(path.clone());
            continue;
        }
        let mut has_any = false;
        for entry in WalkDir::new(path).follow_links(true).into_iter().filter_entry(|entry| !is_hidden(entry)) {
            let entry = entry.map_err(|error| ConfigError(error.to_string()))?;
            if entry.file_type().is_file() && tested_name(&entry.file_name().to_string_lossy()).is_some() {
                has_any = true;
                files.insert(entry.into_path());
            }
        }
        if !has_any {
            return Err(ConfigError(format!("{}: there is no *.test.yaml in it", path.display())));
        }
    }
    Ok(files)
}

/// `x.yaml` for `x.test.yaml`, or else `x.yml`, `x.json` or the folder `x`.
pub fn config_beside(test: &Path) -> Result<PathBuf, ConfigError> {
    let name = test.file_name().unwrap_or_default().to_string_lossy();
    let Some(tested) = tested_name(&name) else {
        return Err(ConfigError(format!("{}: call it NAME.test.yaml, or give its config with -c", test.display())));
    };
    let candidates = [".yaml", ".yml", ".json", ""].map(|end| test.with_file_name(format!("{tested}{end}")));
    candidates.into_iter().find(|path| path.exists()).ok_or_else(|| {
        ConfigError(format!("{}: there is no {tested}.yaml beside it; give its config with -c", test.display()))
    })
}

pub fn read_test_file(path: &Path) -> Result<Source, ConfigError> {
    Ok(Source { name: path.display().to_string(), text: read_text(path, "the test file")? })
}

pub(super) fn has_test_cases(path: &Path) -> bool {
    tested_name(&path.to_string_lossy()).is_some()
        && read_test_file(path).is_ok_and(|file| is_test_file(&file.name, &file.text))
}

pub fn replace_test_file(path: &Path, text: &str) -> Result<(), ConfigError> {
    replace(path, text).map_err(|error| ConfigError(format!("{}: cannot write the test file: {error}", path.display())))
}

/// Writes beside the file and then renames, so that a full disk or a kill leaves the old one whole.
fn replace(path: &Path, text: &str) -> io::Result<()> {
    let path = path.canonicalize()?;
    let mark = if std::fs::read(&path)?.starts_with(BYTE_ORDER_MARK.as_bytes()) { BYTE_ORDER_MARK } else { "" };
    let draft = path.with_file_name(format!(".chandler-{}.tmp", std::process::id()));
    let written = std::fs::write(&draft, [mark, text].concat())
        .and_then(|()| std::fs::set_permissions(&draft, path.metadata()?.permissions()))
        .and_then(|()| std::fs::rename(&draft, &path));
    if written.is_err() {
        let _ = std::fs::remove_file(&draft);
    }
    written
}
