//! Opens an archive in memory, within limits, and checks it against its manifest. Nothing is written to disk.

use std::collections::BTreeMap;
use std::io::Read;

use sha2::{Digest, Sha256};

use crate::protocol::Archive;
use crate::syntax::{json, yaml};

const MAX_UNPACKED: usize = 16 << 20;
const MAX_ENTRIES: usize = 1000;
const MANIFEST: &str = "manifest.yaml";

pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// Unpacks a `.tar.gz` with a manifest, or one bare YAML file.
pub fn unpack(bytes: &[u8]) -> Result<Archive, String> {
    if !bytes.starts_with(&[0x1f, 0x8b]) {
        let text = String::from_utf8(bytes.to_vec()).map_err(|_| "it is neither a .tar.gz nor YAML")?;
        return Ok(Archive { files: vec![("the file".to_owned(), text)] });
    }
    let mut entries = read_files(bytes)?;
    let manifest = entries.remove(MANIFEST).ok_or_else(|| format!("it has no {MANIFEST}"))?;
    let manifest = yaml::parse_within(&String::from_utf8_lossy(&manifest), &mut (MAX_ENTRIES * 20))
        .map_err(|(line, cause)| format!("{MANIFEST}:{line}: {cause}"))?;
    let manifest = manifest.into_iter().next().unwrap_or_default();
    let is_yaml = |name: &str| name.ends_with(".yaml") || name.ends_with(".yml");
    let mut files = Vec::new();
    for listed in json::items(&manifest, "/contents") {
        let name = json::text(listed, "/file").trim_start_matches("./");
        let content = entries.remove(name).ok_or_else(|| format!("{MANIFEST} lists {name}, which is not there"))?;
        let digest = json::text(listed, "/sha256");
        // A blank digest is allowed, since the archive's own digest covers the file.
        if !digest.is_empty() && !digest.eq_ignore_ascii_case(&sha256(&content)) {
            return Err(format!("{name} does not have the sha256 that {MANIFEST} gives"));
        }
        if is_yaml(name) {
            files.push((name.to_owned(), String::from_utf8(content).map_err(|_| format!("{name} is not UTF-8"))?));
        }
    }
    match entries.keys().find(|name| is_yaml(name)) {
        Some(unlisted) => Err(format!("{unlisted} is not listed in {MANIFEST}")),
        None => Ok(Archive { files }),
    }
}

/// Reads the regular files of a `.tar.gz`, by name.
fn read_files(bytes: &[u8]) -> Result<BTreeMap<String, Vec<u8>>, String> {
    let broken = |error: std::io::Error| format!("it is not a valid .tar.gz: {error}");
    let mut tarball = Vec::new();
    flate2::read::GzDecoder::new(bytes).take(MAX_UNPACKED as u64 + 1).read_to_end(&mut tarball).map_err(broken)?;
    if tarball.len() > MAX_UNPACKED {
        return Err(format!("it unpacks to more than {} MiB", MAX_UNPACKED >> 20));
    }
    let mut files = BTreeMap::new();
    for (count, entry) in tar::Archive::new(&tarball[..]).entries().map_err(broken)?.enumerate() {
        let mut entry = entry.map_err(broken)?;
        let name = String::from_utf8_lossy(&entry.path_bytes()).trim_start_matches("./").to_owned();
        if count >= MAX_ENTRIES {
            return Err(format!("it has more than {MAX_ENTRIES} entries"));
        }
        // macOS adds a `._` file beside each.
        let is_apple_double = name.rsplit('/').next().is_some_and(|last| last.starts_with("._"));
        if entry.header().entry_type().is_file() && !is_apple_double {
            let mut content = Vec::new();
            entry.read_to_end(&mut content).map_err(broken)?;
            if files.insert(name.clone(), content).is_some() {
                return Err(format!("it has {name} twice"));
            }
        }
    }
    Ok(files)
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn packed(files: &[(&str, &[u8])]) -> Vec<u8> {
        let mut builder = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for (name, content) in files {
            let mut header = tar::Header::new_gnu();
            header.set_size(content.len() as u64);
            builder.append_data(&mut header, name, *content).unwrap();
        }
        builder.into_inner().unwrap().finish().unwrap()
    }

    #[test]
    fn an_archive_that_differs_from_its_manifest_or_exceeds_a_limit_is_refused() {
        let manifest = format!("contents: [{{file: ./a.yaml, sha256: {}}}]", sha256(b"a: 1"));
        let manifest = (MANIFEST, manifest.as_bytes());
        let listed = ("a.yaml", &b"a: 1"[..]);
        assert_eq!(
            unpack(&packed(&[manifest, listed, ("README.md", b"x")])).unwrap().files,
            [("a.yaml".to_owned(), "a: 1".to_owned())]
        );
        let names: Vec<String> = (0..=MAX_ENTRIES).map(|n| n.to_string()).collect();
        for (archive, cause) in [
            (packed(&[listed]), "has no manifest.yaml"),
            (packed(&[manifest]), "which is not there"),
            (packed(&[manifest, ("a.yaml", b"a: 2")]), "does not have the sha256"),
            (packed(&[manifest, listed, ("b.yml", b"")]), "b.yml is not listed"),
            (packed(&[manifest, listed, listed]), "twice"),
            (packed(&[("zeros", &vec![0; MAX_UNPACKED])]), "more than 16 MiB"),
            (packed(&names.iter().map(|name| (name.as_str(), &b""[..])).collect::<Vec<_>>()), "more than 1000 entries"),
            (packed(&[(MANIFEST, format!("[{}]", "{a},".repeat(100_000)).as_bytes())]), "too large"),
            (packed(&[manifest, listed])[..40].to_vec(), "not a valid .tar.gz"),
        ] {
            assert!(unpack(&archive).unwrap_err().contains(cause), "{cause}");
        }
    }
}
