//! Reads the files, folders and stdin that `plan` and `--replay` are given.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::intake::files::{FileReader, Found};

/// In a folder, a file with one of these in its name is meant as input, so its faults are reported.
const DATA_EXTENSIONS: &[&str] = &["json", "jsonl", "ndjson", "yaml", "yml", "log", "gz"];

/// Gives everything to `files`, and returns the namespaces that hand-written objects were in.
pub fn read_inputs(mut files: FileReader<'_, impl FnMut(Found)>, paths: &[PathBuf]) -> BTreeSet<String> {
    for path in paths {
        if path == Path::new("-") {
            files.read("stdin", std::io::stdin().lock(), true);
        } else if path.is_dir() {
            read_folder(&mut files, path);
        } else {
            read_file(&mut files, path, true);
        }
    }
    files.into_mentioned_namespaces()
}

fn read_folder(files: &mut FileReader<'_, impl FnMut(Found)>, folder: &Path) {
    let is_hidden = |entry: &DirEntry| entry.depth() > 0 && entry.file_name().as_encoded_bytes().starts_with(b".");
    let walk = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
    for entry in walk.filter_entry(|entry| !is_hidden(entry)) {
        match entry {
            Ok(entry) if entry.file_type().is_file() => {
                let name = entry.file_name().to_string_lossy().to_lowercase();
                let is_input = name.split('.').skip(1).any(|part| DATA_EXTENSIONS.contains(&part));
                read_file(files, entry.path(), is_input);
            }
            Ok(_) => {}
            Err(error) => files.report(error.to_string()),
        }
    }
}

fn read_file(files: &mut FileReader<'_, impl FnMut(Found)>, path: &Path, is_input: bool) {
    match File::open(path) {
        Ok(file) => files.read(&path.display().to_string(), file, is_input),
        Err(error) => files.report(format!("{}: {error}", path.display())),
    }
}
