//! Reads the files, folders and stdin that `plan` and `--replay` are given.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use super::test_files::has_test_cases;
use crate::intake::files::{ChosenBy, FileReader, Found, Renderer};

/// In a folder, a file with one of these in its name is meant as input, so its faults are reported.
const DATA_EXTENSIONS: &[&str] = &["json", "jsonl", "ndjson", "yaml", "yml", "log", "gz"];
const KUSTOMIZATION_NAMES: &[&str] = &["kustomization.yaml", "kustomization.yml", "kustomization"];

/// How much of a pipe is kept, in case it has to be read again.
const MAX_KEPT_BYTES: usize = 64 << 20;

/// Objects of a kind that is not in use are passed over, and a Rule object can bring a kind into use. So inputs that may
/// have one can be read a second time.
pub struct Inputs<'a> {
    paths: &'a [PathBuf],
    keeps_pipes: bool,
    /// What each pipe that has been read has given, by its place among the paths. None if that was not kept.
    piped: BTreeMap<usize, Option<Vec<u8>>>,
}

impl<'a> Inputs<'a> {
    pub fn new(paths: &'a [PathBuf], may_be_read_again: bool) -> Self {
        Self { paths, keeps_pipes: may_be_read_again, piped: BTreeMap::new() }
    }

    /// Gives everything to `files`, and returns the namespaces that hand-written objects were in.
    pub fn read(&mut self, mut files: FileReader<'_, impl FnMut(Found)>) -> BTreeSet<String> {
        for (index, path) in self.paths.iter().enumerate() {
            if path == Path::new("-") {
                self.read_pipe(&mut files, index, "stdin", || Ok(std::io::stdin().lock()));
            } else if path.is_dir() {
                read_folder(&mut files, path);
            } else if path.is_file() {
                read_file(&mut files, path, ChosenBy::Name);
            } else {
                self.read_pipe(&mut files, index, &path.display().to_string(), || File::open(path));
            }
        }
        files.finish()
    }

    fn read_pipe<R: Read>(
        &mut self,
        files: &mut FileReader<'_, impl FnMut(Found)>,
        index: usize,
        name: &str,
        open: impl FnOnce() -> io::Result<R>,
    ) {
        match self.piped.get(&index) {
            Some(Some(kept)) => files.read(name, kept.as_slice(), ChosenBy::Name),
            Some(None) => files.report(format!(
                "{name}: a Rule object needs kinds that were passed over, and a pipe of over {} MiB cannot be read again; \
                 save it to a file",
                MAX_KEPT_BYTES >> 20
            )),
            None => match open() {
                Ok(source) => {
                    let mut pipe = KeptPipe { source, kept: self.keeps_pipes.then(Vec::new) };
                    files.read(name, &mut pipe, ChosenBy::Name);
                    self.piped.insert(index, pipe.kept);
                }
                Err(error) => files.report(format!("{name}: {error}")),
            },
        }
    }
}

struct KeptPipe<R> {
    source: R,
    kept: Option<Vec<u8>>,
}

impl<R: Read> Read for KeptPipe<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.source.read(buffer)?;
        match &mut self.kept {
            Some(kept) if kept.len() + length <= MAX_KEPT_BYTES => kept.extend_from_slice(&buffer[..length]),
            _ => self.kept = None,
        }
        Ok(length)
    }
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
