//! Writes the fixtures from a given binary. Their README has the command.

use std::path::PathBuf;

use super::{commands, comparison, files, kafka, metrics, plan, results, routes, schema, writing};

#[test]
#[ignore = "it overwrites the fixtures, and needs the released binary in CHANDLER_TEST_RELEASED"]
fn a_released_binary_is_recorded() {
    let binary = std::env::var_os("CHANDLER_TEST_RELEASED").expect("set CHANDLER_TEST_RELEASED to the binary's path");
    let binary = PathBuf::from(binary);
    for observe in [
        commands::observe,
        routes::observe,
        schema::observe,
        metrics::observe,
        plan::observe,
        results::observe,
        writing::observe,
        kafka::observe,
    ] {
        let observed = observe(&binary);
        for file in &observed {
            files::write(file);
        }
        comparison::assert_as_recorded(&observed);
    }
}
