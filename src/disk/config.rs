//! Reads the config's text, from a file or a folder.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::policy::{ConfigError, Source, is_part, is_test_file};

const MAX_BYTES: usize = 16 << 20;

pub fn read_config(path: &Path) -> Result<Source, ConfigError> {
    let name = path.display().to_string();
    if path.is_dir() {
        Ok(Source::of_folder(name, read_folder(path)?))
    } else {
        Ok(Source { name, text: read_file(path)? })
    }
}

fn read_folder(path: &Path) -> Result<BTreeMap<String, String>, ConfigError> {
    let mut files = BTreeMap::new();
    for entry in std::fs::read_dir(path).map_err(|error| unreadable(path, error))? {
        let entry = entry.map_err(|error| unreadable(path, error))?;
        if let Some(name) = entry.file_name().to_str().filter(|name| is_part(name)) {
            files.insert(name.to_owned(), read_file(&entry.path())?);
        }
    }
    files.retain(|name, text| !is_test_file(name, text));
    Ok(files)
}

fn read_file(path: &Path) -> Result<String, ConfigError> {
    read_text(path, "the config")
}

/// `what` is what an error calls the file.
pub(super) fn read_text(path: &Path, what: &str) -> Result<String, ConfigError> {
    let unreadable = |error: io::Error| ConfigError(format!("{}: cannot read {what}: {error}", path.display()));
    let file = File::open(path).map_err(unreadable)?;
    let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
    let mut text = String::new();
    decoded.take(MAX_BYTES as u64 + 1).read_to_string(&mut text).map_err(unreadable)?;
    if text.len() > MAX_BYTES {
        return Err(ConfigError(format!("{}: {what} is larger than {} MiB", path.display(), MAX_BYTES >> 20)));
    }
    Ok(text)
}

fn unreadable(path: &Path, error: io::Error) -> ConfigError {
    ConfigError(format!("{}: cannot read the config: {error}", path.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_is_too_large_is_refused_and_not_cut_short() {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, " ".repeat(MAX_BYTES) + "instance: a").unwrap();
        let error = read_config(file.path()).map(drop).unwrap_err();
        assert!(error.0.ends_with("the config is larger than 16 MiB"), "{error}");
    }
}
