//! Reads the files, folders and stdin that `plan` and `--replay` are given.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::test_files::has_test_cases;
use crate::intake::files::{ChosenBy, FileReader, Found, Renderer};

/// In a folder, a file with one of these in its name is meant as input, so its faults are reported.
const DATA_EXTENSIONS: &[&str] = &["json", "jsonl", "ndjson", "yaml", "yml", "log", "gz"];
const KUSTOMIZATION_NAMES: &[&str] = &["kustomization.yaml", "kustomization.yml", "kustomization"];

/// Gives everything to `files`, and returns the namespaces that hand-written objects were in.
pub fn read_inputs(mut files: FileReader<'_, impl FnMut(Found)>, paths: &[PathBuf]) -> BTreeSet<String> {
    for path in paths {
        if path == Path::new("-") {
            files.read("stdin", std::io::stdin().lock(), ChosenBy::Name);
        } else if path.is_dir() {
            read_folder(&mut files, path);
        } else {
            read_file(&mut files, path, ChosenBy::Name);
        }
    }
    files.finish()
}

pub(super) fn is_hidden(entry: &DirEntry) -> bool {
    entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".")
}

fn read_folder(files: &mut FileReader<'_, impl FnMut(Found)>, folder: &Path) {
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    let mut walk = walk.filter_entry(|entry| !is_hidden(entry));
    while let Some(entry) = walk.next() {
        match entry {
            Ok(entry) if entry.file_type().is_dir() && entry.path().join("Chart.yaml").is_file() => {
                files.ask_to_render(Renderer::Helm, &entry.path().display().to_string());
                walk.skip_current_dir();
            }
            Ok(entry) if has_test_cases(entry.path()) => {}
            Ok(entry) if entry.file_type().is_file() => {
                let name = entry.file_name().to_string_lossy().to_lowercase();
                if KUSTOMIZATION_NAMES.contains(&name.as_str()) {
                    files.ask_to_render(Renderer::Kustomize, &entry.path().display().to_string());
                } else if name.split('.').skip(1).any(|part| DATA_EXTENSIONS.contains(&part)) {
                    read_file(files, entry.path(), ChosenBy::Extension);
                } else {
                    read_file(files, entry.path(), ChosenBy::Folder);
                }
            }
            Ok(_) => {}
            Err(error) => files.report(error.to_string()),
        }
    }
}

fn read_file(files: &mut FileReader<'_, impl FnMut(Found)>, path: &Path, chosen: ChosenBy) {
    match File::open(path) {
        Ok(file) => files.read(&path.display().to_string(), file, chosen),
        Err(error) => files.report(format!("{}: {error}", path.display())),
    }
}
