//! This process as a revision of a Knative Service. Revisions overlap, and an old one may never be stopped, so only one
//! that the Service routes events to may lead or serve the catalog's feed.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use crate::cluster::Cluster;
use crate::engine::Input;
use crate::protocol::{Class, Failure};
use crate::shard::Shard;

const POLL: Duration = Duration::from_secs(2);
/// By then the former revision has seen the new route too, and refuses events.
const RELIST_AFTER: Duration = Duration::from_secs(5);
/// A former revision that still holds the Lease by then is of the first release, which never gives way.
const YIELDS_WITHIN: Duration = Duration::from_secs(8);
/// Knative numbers the revisions that it names: `chandler-00002`.
const NUMBER_DIGITS: usize = 5;

pub struct Revision {
    name: String,
    service: String,
    view: Mutex<View>,
}

struct View {
    route: Route,
    changed_at: Instant,
    was_ever_routed: bool,
    /// The latest holder of the Lease to be seen was of a later revision.
    has_seen_later: bool,
}

#[derive(Clone, PartialEq)]
enum Route {
    /// The API server has not answered yet, or the Service routes nowhere yet.
    Unknown,
    /// The Service cannot be read, so the revision with the highest number is taken to get the events.
    Unreadable,
    To(Vec<String>),
}

impl Revision {
    /// None unless Knative Serving has started this process. It asks for the route once, and then keeps asking.
    pub async fn follow(shard: &Arc<Shard>) -> Option<Arc<Self>> {
        let cluster = shard.cluster.clone()?;
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        let service = variable("K_SERVICE").or_else(|| variable("K_CONFIGURATION"))?;
        let view =
            View { route: Route::Unknown, changed_at: Instant::now(), was_ever_routed: false, has_seen_later: false };
        let revision = Arc::new(Self { name: variable("K_REVISION")?, service, view: Mutex::new(view) });
        revision.poll(&cluster).await;
        tokio::spawn(revision.clone().keep_polling(cluster, shard.clone()));
        Some(revision)
    }

    async fn keep_polling(self: Arc<Self>, cluster: Cluster, shard: Arc<Shard>) {
        loop {
            // Each try for a Service that is forbidden is a line in the audit log.
            let is_unreadable = self.view.lock().route == Route::Unreadable;
            sleep(if is_unreadable { Duration::from_secs(30) } else { POLL }).await;
            let could_lead = self.may_lead();
            self.poll(&cluster).await;
            if self.may_lead() && !could_lead {
                let shard = shard.clone();
                tokio::spawn(async move {
                    sleep(RELIST_AFTER).await;
                    shard.step(Input::Relist);
                });
            }
        }
    }

    async fn poll(&self, cluster: &Cluster) {
        let Ok(answer) = timeout(POLL, cluster.routed_revisions(&self.service)).await else { return };
        let mut view = self.view.lock();
        let route = match answer {
            Ok(names) if names.is_empty() => Route::Unknown,
            Ok(names) => Route::To(names),
            Err(failure @ Failure { class: Class::Forbidden(_) | Class::KindMissing, .. }) => {
                if view.route != Route::Unreadable {
                    tracing::warn!(
                        "the newest revision is taken to get the events, since its route is unknown: {failure}"
                    );
                }
                Route::Unreadable
            }
            Err(_) => return,
        };
        view.was_ever_routed |= matches!(&route, Route::To(names) if names.contains(&self.name));
        if view.route != route {
            view.route = route;
            view.changed_at = Instant::now();
        }
    }

    pub fn may_lead(&self) -> bool {
        !matches!(&self.view.lock().route, Route::To(names) if !names.contains(&self.name))
    }

    /// Whether the events have gone over to another revision.
    pub fn is_superseded(&self) -> bool {
        !self.may_lead() && self.view.lock().was_ever_routed
    }

    /// Whether the events come here, as far as is known.
    pub fn gets_events(&self) -> bool {
        let is_outranked = {
            let view = self.view.lock();
            view.route == Route::Unreadable && view.has_seen_later
        };
        self.may_lead() && !is_outranked
    }

    /// A name for the Lease that starts with the revision's, as that of its pod usually does.
    pub fn holder_name(&self, host: &str) -> String {
        if host.starts_with(&self.name) { host.to_owned() } else { format!("{}-{host}", self.name) }
    }

    /// Whether the holder of the Lease is of a revision that gets no events, and has failed to give way.
    pub fn may_take_over_from(&self, holder: &str) -> bool {
        let Some(theirs) = self.numbered_revision_in(holder) else { return false };
        let ours = self.numbered_revision_in(&self.name);
        let mut view = self.view.lock();
        view.has_seen_later = ours.is_some_and(|ours| ours < theirs);
        match &view.route {
            Route::Unknown => false,
            Route::Unreadable => ours.is_some_and(|ours| ours > theirs),
            Route::To(names) => names.iter().all(|name| name != theirs) && view.changed_at.elapsed() > YIELDS_WITHIN,
        }
    }

    /// The revision of this Service with which the name starts.
    fn numbered_revision_in<'a>(&self, name: &'a str) -> Option<&'a str> {
        let number = name.strip_prefix(&self.service)?.strip_prefix('-')?.split('-').next()?;
        let is_number = number.len() == NUMBER_DIGITS && number.bytes().all(|digit| digit.is_ascii_digit());
        if is_number { name.get(..self.service.len() + 1 + NUMBER_DIGITS) } else { None }
    }
}
