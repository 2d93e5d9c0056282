//! The build script. Unpacked, the binary's relocations are 1.6 MB that is read at the start and stays resident.

use std::env::var;
use std::process::Command;

/// An older glibc refuses a binary whose relocations are packed.
fn glibc_unpacks_relocations() -> Option<bool> {
    let answer = Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout;
    let minor = str::from_utf8(&answer).ok()?.trim().strip_prefix("glibc 2.")?.split('.').next()?;
    Some(minor.parse::<u32>().ok()? >= 36)
}

fn main() {
    println!("cargo::rerun-if-changed=src/build.rs");
    let is_native = var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu" && var("HOST") == Ok(target));
    if is_native && glibc_unpacks_relocations() == Some(true) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
}
