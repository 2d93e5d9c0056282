//! Pipeline archives: the gzip, the tar inside it, its manifest, and the YAML with its directives.

use std::io::{Read, Write};
use std::sync::Arc;
use std::time::Instant;

use super::objects::{claims, load, planned};
use super::*;
use crate::archives::unpack::tests::packed;
use crate::archives::unpack::{sha256, unpack};
use crate::engine::Input;
use crate::protocol::Archive;
use crate::testing::seeds;

const TASKS: &str = "#Kabanero! on activate substitute StackId for text 'NAME'
apiVersion: tekton.dev/v1
kind: Task
metadata: {name: NAME-build, namespace: elsewhere, labels: {a: b}}
spec: {steps: [&step {name: build}, *step]}
---
apiVersion: triggers.tekton.dev/v1beta1
kind: EventListener
metadata: {name: listener, namespace: elsewhere}
";

#[test]
fn a_damaged_archive_is_refused_or_has_the_files_that_its_manifest_vouches_for() {
    let manifest = format!("contents:\n- {{file: a.yaml, sha256: '{}'}}\n", sha256(TASKS.as_bytes()));
    let good = packed(&[("manifest.yaml", manifest.as_bytes()), ("a.yaml", TASKS.as_bytes())]);
    let mut tarball = Vec::new();
    flate2::read::GzDecoder::new(&good[..]).read_to_end(&mut tarball).unwrap();
    let mut opened = 0;
    let is_usual = seeds::each(2000, |rng| {
        let archive = match rng.u8(..4) {
            0 => mutate_bytes(rng, &[&good], &["\x1f"]),
            1 => {
                let manifest = mutate_bytes(
                    rng,
                    &[&manifest],
                    &["- ", "./", "../", "{file: manifest.yaml}", "&a ", "*a", "\n---\n"],
                );
                packed(&[("manifest.yaml", &manifest), ("a.yaml", TASKS.as_bytes())])
            }
            _ => {
                // A header with a wrong checksum is refused before any of its fields is read.
                let mut damaged = tarball.clone();
                let start = pick(rng, &[0, 1024]);
                let (at, word) = pick(
                    rng,
                    &[(0, "../"), (0, "._"), (124, "77777777777"), (124, "0"), (156, "LKxgS125"), (257, "ustar\0")],
                );
                let word = mutate_bytes(rng, &[word, &word[word.len() / 2..]], &["7", "S", "x", "L"]);
                for (byte, new) in damaged[start + at..start + 512].iter_mut().zip(word) {
                    *byte = new;
                }
                let mut header = tar::Header::from_byte_slice(&damaged[start..start + 512]).clone();
                header.set_cksum();
                damaged[start..start + 512].copy_from_slice(header.as_bytes());
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::none());
                encoder.write_all(&damaged).unwrap();
                encoder.finish().unwrap()
            }
        };
        if let Ok(Archive { files }) = unpack(&archive) {
            opened += 1;
            assert!(!archive.starts_with(&good[..2]) || files.iter().all(|(_, text)| text == TASKS), "{files:?}");
        }
    });
    assert!(!is_usual || opened > 50, "{opened}");
}

#[test]
fn whatever_an_archive_says_it_gives_only_tekton_definitions_in_the_pipelines_namespace() {
    let setup = load("pipelines: {enabled: true, archiveUrls: ['https://example.com/']}").unwrap();
    let pipeline = json!({"sha256": "0".repeat(64), "https": {"url": "https://example.com/a"}});
    let subject = |kind, spec| json!({"apiVersion": "kabanero.io/v1alpha2", "kind": kind, "metadata": {"namespace": "t", "name": "s"}, "spec": spec});
    let objects =
        json!([subject("Kabanero", json!({})), subject("Stack", json!({"versions": [{"pipelines": [pipeline]}]}))]);
    let without = claims(&planned(&setup, &objects));
    let words = [
        "NAME",
        "\n---\n",
        "\n#Kabanero! on activate substitute Digest for text 'a'\n",
        "Run",
        "Cluster",
        "&a ",
        "*step",
        "<<: ",
        ", finalizers: [a]",
        ", annotations: 1",
        "\nstatus: {}\n",
        "[",
        "{",
        "}",
    ];
    let mut rendered = 0;
    let is_usual = seeds::each(600, |rng| {
        let mut engine = planned(&setup, &objects);
        let text = mutate_text(rng, &[TASKS], &words);
        let archive = Arc::new(Archive { files: vec![("a.yaml".to_owned(), text.clone())] });
        engine.step(Input::Downloaded(engine.untried_downloads().remove(0), Ok(archive)), Instant::now());
        for claim in claims(&engine).into_iter().filter(|claim| !without.contains(claim)) {
            rendered += 1;
            let is_definition = ["Task", "EventListener"].contains(&claim["kind"].as_str().unwrap());
            assert!(is_definition && claim["metadata"]["namespace"] == "t", "{claim}\n{text}");
        }
    });
    assert!(!is_usual || rendered > 100, "{rendered}");
}
