//! Config files that the release took.

use super::files;
use crate::support::*;

#[test]
fn every_released_config_key_still_loads() {
    for name in ["every-key", "other-spellings", "default", "dead-letter-logger", "pull-secret", "team-defaults"] {
        let finished = Chandler::new(&["plan"]).config(&files::read(&format!("config/{name}.yaml"))).run();
        assert_eq!((finished.status, finished.stderr.as_str()), (0, ""), "{name}");
    }
}

#[test]
fn the_released_default_config_plans_and_grants_what_an_empty_config_does() {
    let released = files::read("config/default.yaml");
    let demo = files::path("inputs/demo").display().to_string();
    for args in [&["plan", &demo][..], &["plan", "--catalog", "-o", "json", &demo], &["manifests", "rbac", "--relay"]] {
        assert_eq!(Chandler::new(args).config(&released).run().ok(), Chandler::new(args).config("{}").run().ok());
    }
}

/// A running worker refuses a file that changes one of these keys.
#[test]
fn the_keys_that_need_a_restart_have_their_released_defaults() {
    let worker = Chandler::new(&["serve"]).config("{}").start();
    worker.reconfigure(&files::read("config/default.yaml"));
    assert_eq!(worker.metric("config_reloads_total{outcome=\"loaded\""), 1, "{}", worker.process.log());
}
