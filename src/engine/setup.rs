//! A config, with the planners and kinds that follow from it.

use std::sync::Arc;

use crate::catalog;
use crate::config::{Config, ConfigError, Source};
use crate::object::{Claimant, Kind, KindSpec, Kinds, Scope};
use crate::planners::{self, Planner};

pub struct Setup {
    pub config: Config,
    pub planners: Vec<Box<dyn Planner>>,
    pub kinds: Kinds,
}

impl Setup {
    pub fn load(source: &Source) -> Result<Arc<Self>, ConfigError> {
        let config = source.parse()?;
        let planners = planners::all(&config).map_err(|flaw| source.locate(flaw))?;
        Self::new(config, planners).map_err(|message| source.error(message))
    }

    pub fn new(config: Config, planners: Vec<Box<dyn Planner>>) -> Result<Arc<Self>, String> {
        let mut kinds = Kinds::new(&config.instance);
        kinds.add(KindSpec::read(Kind::namespace()))?;
        for planner in &planners {
            kinds.add(KindSpec::read(planner.subject()))?;
            planner.uses().into_iter().try_for_each(|spec| kinds.add(spec))?;
        }
        catalog::uses(&config.catalog)
            .into_iter()
            .chain(config.query.kinds.clone())
            .try_for_each(|spec| kinds.add(spec))?;
        Ok(Arc::new(Self { config, planners, kinds }))
    }

    /// The kinds that plans and the catalog depend on. Without cluster access, the others are of no use.
    pub fn kinds_read(&self) -> Kinds {
        let mut kinds = Kinds::new(&self.config.instance);
        for spec in self.kinds.iter().filter(|spec| spec.scope == Scope::Everything) {
            kinds.add_if_new(spec.clone());
        }
        kinds
    }

    /// With the kinds that an earlier config wrote, whose targets have to be found to be released.
    pub fn kinds_with<'a>(&self, written: impl IntoIterator<Item = &'a Kind>) -> Kinds {
        let mut kinds = self.kinds.clone();
        for kind in written {
            kinds.recorded.insert(kind.clone());
            kinds.add_if_new(KindSpec { written: false, ..KindSpec::written(kind) });
        }
        kinds
    }

    /// None if the config no longer has the planner, or it no longer plans for that kind.
    pub fn planner_of(&self, claimant: &Claimant) -> Option<&dyn Planner> {
        self.planners_for(claimant.subject.kind()).find(|planner| planner.name() == claimant.planner)
    }

    pub fn planners_for<'a, 'k>(&'a self, kind: &'k Kind) -> impl Iterator<Item = &'a dyn Planner> + use<'a, 'k> {
        self.planners.iter().map(AsRef::as_ref).filter(move |planner| planner.subject() == kind)
    }
}
