//! Notices changes of the config file. It compares content, so editors' renames and a ConfigMap's symlink swap
//! are all the same to it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::config::Source;
use crate::engine::Setup;
use crate::telemetry::{Snapshot, counters};

const POLL: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Reloader {
    refused: AtomicBool,
}

impl Reloader {
    /// Passes on each good change, for ever.
    pub async fn follow(
        self: Arc<Self>,
        path: PathBuf,
        loaded: Source,
        first: Arc<Setup>,
        mut take: impl FnMut(Arc<Setup>),
    ) {
        let (mut seen, mut handled) = (Ok(loaded.clone()), Ok(loaded));
        loop {
            tokio::time::sleep(POLL).await;
            let read = Source::read(&path).map_err(|error| error.0);
            // A file that is being written may be cut at a line, and half a config can release targets.
            if std::mem::replace(&mut seen, read) != seen || seen == handled {
                continue;
            }
            handled = seen.clone();
            let checked = seen.clone().and_then(|source| check(&source, &first));
            self.refused.store(checked.is_err(), Ordering::Relaxed);
            counters().reloads.with_label_values(&[if checked.is_ok() { "loaded" } else { "refused" }]).inc();
            match checked {
                Ok(setup) => {
                    take(setup);
                    tracing::info!("config reloaded");
                }
                Err(error) => tracing::error!("the last good config stays in use: {error}"),
            }
        }
    }

    pub fn measure(&self, snapshot: &Snapshot) {
        let in_use = !self.refused.load(Ordering::Relaxed);
        snapshot.gauge("config_valid", "0 while the config file is refused and an older one is in use.", in_use.into());
    }
}

fn check(source: &Source, first: &Setup) -> Result<Arc<Setup>, String> {
    if source.text.trim().is_empty() {
        return Err(source.error("the file is empty; write {} if you mean the defaults").0);
    }
    let setup = Setup::load(source).map_err(|error| error.0)?;
    match first.config.needs_restart_for(&setup.config) {
        Some(key) => {
            Err(source.error_at(key.rsplit('.').next().unwrap_or(key), format!("changing {key} needs a restart")).0)
        }
        None => Ok(setup),
    }
}
