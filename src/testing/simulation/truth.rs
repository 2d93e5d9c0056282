//! What an all-knowing worker would plan. No event reaches it, so it does not depend on the merge rule.

use super::*;
use crate::engine::{Changed, Occasion, Readiness};
use crate::mirror::Mirror;
use crate::protocol::Download;
use crate::schedule::Work;

pub struct Truth {
    setup: Arc<Setup>,
    mirror: Mirror,
    plans: Plans,
    readiness: Readiness,
}

impl Truth {
    pub fn of(api: &Api, setup: Arc<Setup>) -> Self {
        let mut mirror = Mirror::new(false);
        let mut written = api.kinds_in_use();
        // A target that has lost its managedFields no longer shows that its kind is in use.
        written.targets.extend(api.state.kinds.targets.iter().cloned());
        written.hosts.extend(api.state.kinds.hosts.iter().cloned());
        for kind in mirror.use_kinds(Arc::new(setup.kinds_with(&written))) {
            let asked = mirror.stamp();
            let items = api.objects.keys().filter(|key| *key.kind() == kind).filter_map(|key| api.read(key));
            mirror.answer_page(&kind, items.collect(), true, asked);
            mirror.answer_listed(&kind, None, asked);
        }
        for sha256 in ["1", "2"].map(|digit| digit.repeat(64)) {
            let archive = configs::archive(&sha256);
            mirror.archives.put(Download { url: "https://example.com/a".parse().unwrap(), sha256 }, Ok(archive));
        }
        mirror.take_changes();
        let plans = Plans::from_scratch(&setup, &mirror);
        Self { setup, mirror, plans, readiness: Readiness::default() }
    }

    pub fn apply_change(&mut self, Watched { object, is_deleted, .. }: &Watched) {
        let asked = self.mirror.stamp();
        let live = if *is_deleted { None } else { Some(object.clone()) };
        self.mirror.answer(&object.key, live, asked);
        let (diffs, shifted) = self.mirror.take_changes();
        self.plans.update(
            &self.setup,
            &self.mirror,
            Changed { diffs: &diffs, kinds: &shifted, archive: None, config: None },
            &mut Occasion::default(),
            &mut Work::new(usize::MAX),
        );
    }

    pub fn has_setup(&self, setup: &Arc<Setup>) -> bool {
        Arc::ptr_eq(&self.setup, setup)
    }

    pub fn world(&self) -> World<'_> {
        World { setup: &self.setup, mirror: &self.mirror, plans: &self.plans, readiness: &self.readiness }
    }
}
