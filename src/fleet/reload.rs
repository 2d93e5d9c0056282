//! Notices changes of the config file. It compares content, so editors' renames and a ConfigMap's symlink swap
//! are all the same to it.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use prometheus::proto::MetricFamily;

use crate::disk::read_config;
use crate::engine::Setup;
use crate::policy::{Config, ConfigError, Source};
use crate::settings::{BadKey, MemberEntry};
use crate::telemetry::{Gauges, process_metrics};

const POLL: Duration = Duration::from_millis(500);

/// One version of the config that has passed every check.
#[derive(Clone)]
pub struct Loaded {
    source: Source,
    pub config: Config,
    pub setup: Arc<Setup>,
}

impl Loaded {
    pub fn new(source: Source) -> Result<Self, ConfigError> {
        let config = source.parse()?;
        let setup = Setup::of_file(&config, &source)?;
        Ok(Self { source, config, setup })
    }

    /// What a hub with this config runs one of its clusters by. The name must be a DNS label.
    pub fn for_member(&self, name: &str) -> Result<Self, ConfigError> {
        let no_fleet = || self.source.error("it has no key fleet, so it describes no member");
        self.for_entry(&self.config.process.fleet.as_ref().ok_or_else(no_fleet)?.entry_for(name))
    }

    pub fn for_entry(&self, entry: &MemberEntry) -> Result<Self, ConfigError> {
        let config = self.config.for_member(entry);
        let setup = Setup::of_file(&config, &self.source)?;
        Ok(Self { source: self.source.clone(), config, setup })
    }

    /// Each is `file:line: what is most likely not meant`.
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings = self.config.sections.warnings();
        if self.config.process.fleet.is_some() && self.config.settings.rule_objects.enabled {
            warnings.push(BadKey { key: "ruleObjects", message: "a hub takes its rules from the config alone" });
        }
        let of_keys = warnings.into_iter().map(|warning| self.source.error_at_key(warning.key, warning.message));
        let of_rules = self.setup.registry.warnings().map(|flaw| self.source.locate(flaw.clone()));
        of_keys.chain(of_rules).map(|warning| warning.0).collect()
    }

    fn log_warnings(&self) {
        for warning in self.warnings() {
            tracing::warn!("{warning}");
        }
    }

    /// Checks a later version for a process that started with this one.
    fn check_successor(&self, source: Source) -> Result<Self, ConfigError> {
        if source.text.trim().is_empty() {
            return Err(source.error("the file is empty; write {} if you mean the defaults"));
        }
        let mut successor = Self::new(source)?;
        if self.config.settings.is_member {
            successor = successor.for_member(&self.config.settings.cluster.name)?;
        }
        let Some(key) = self.config.needs_restart_for(&successor.config) else { return Ok(successor) };
        let last_part = key.rsplit('.').next().unwrap_or(key);
        Err(successor.source.error_at_key(last_part, format!("changing {key} needs a restart")))
    }
}

#[derive(Default)]
pub struct Reloader {
    is_file_refused: AtomicBool,
}

impl Reloader {
    /// Passes on each version of the file after `first`, or why it is refused.
    /// A pipe, as from `<(…)`, can be read only once.
    pub fn start(
        path: Option<PathBuf>,
        first: Loaded,
        take: impl FnMut(Result<&Loaded, &ConfigError>) + Send + 'static,
    ) -> Arc<Self> {
        first.log_warnings();
        let reloader = Arc::<Self>::default();
        if let Some(path) = path.filter(|path| path.is_file() || path.is_dir()) {
            tokio::spawn(reloader.clone().watch_file(path, first, take));
        }
        reloader
    }

    async fn watch_file(
        self: Arc<Self>,
        path: PathBuf,
        first: Loaded,
        mut take: impl FnMut(Result<&Loaded, &ConfigError>),
    ) {
        let mut last_read = Ok(first.source.clone());
        let mut last_handled = last_read.clone();
        loop {
            tokio::time::sleep(POLL).await;
            let read = read_config(&path);
            // A file that is being written may be cut at a line, and half a config can release targets.
            let is_steady = read == last_read;
            last_read = read.clone();
            if !is_steady || read == last_handled {
                continue;
            }
            last_handled = read.clone();
            let checked = read.and_then(|source| first.check_successor(source));
            self.is_file_refused.store(checked.is_err(), Ordering::Relaxed);
            process_metrics().reloads.with_label_values(&[if checked.is_ok() { "loaded" } else { "refused" }]).inc();
            match checked {
                Ok(loaded) => {
                    loaded.log_warnings();
                    take(Ok(&loaded));
                    tracing::info!("config reloaded");
                }
                Err(error) => {
                    take(Err(&error));
                    tracing::error!("the last good config stays in use: {error}");
                }
            }
        }
    }

    pub fn gather_metrics(&self) -> Vec<MetricFamily> {
        let gauges = Gauges::default();
        let is_in_use = !self.is_file_refused.load(Ordering::Relaxed);
        gauges.set("config_valid", "0 while the config file is refused and an older one is in use.", is_in_use.into());
        gauges.gather()
    }
}
