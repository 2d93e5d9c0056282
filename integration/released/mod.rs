//! What the first release offered and stored, against the current build.
//!
//! `fixtures/released/1` was recorded from that release's binary. Each `observe` function here asks a binary what it
//! does, and returns files. `record` writes those files, and the tests compare the current build's with them.

mod commands;
mod comparison;
mod config;
mod digests;
mod events;
mod fields;
mod files;
mod installation;
mod kafka;
mod metrics;
mod plan;
mod record;
mod results;
mod routes;
mod schema;
mod upgrade;
mod writing;

use std::path::Path;

fn current_build() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_chandler"))
}
