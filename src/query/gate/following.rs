//! Subscriptions: the current state and then its changes, for as long as the viewer may see them.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use async_graphql::Enum;
use tokio::sync::mpsc::Receiver;
use tokio::time::{Instant, sleep, timeout_at};

use super::access::Way;
use super::kinds::{KindState, Mirrored, Status};
use super::{Gate, Seen};
use crate::cluster::Action;
use crate::mirror::Diff;
use crate::object::{Key, KindSpec};
use crate::query::selection::Selection;
use crate::query::{Code, Fault};
use crate::shard::{Interest, MAX_BEHIND};

/// How often permissions are looked at again. The answers come from the cache until they are too old.
const RECHECK: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Enum)]
pub enum ChangeType {
    /// It is there at the start, is new, or has come to match.
    Added,
    Modified,
    /// It has gone, or no longer matches.
    Deleted,
    /// The current state has been sent.
    Synced,
}

/// A viewer, and the permissions by which a subscription has shown them anything.
struct Pass {
    gate: Gate,
    grants: HashSet<Action>,
    due: Instant,
}

impl Pass {
    fn new(gate: &Gate) -> Self {
        Self { gate: gate.clone(), grants: gate.take_grants(), due: Instant::now() + RECHECK }
    }

    async fn recheck(&mut self) -> Result<(), Fault> {
        self.gate = self.gate.rechecked(&self.grants).await?;
        self.due = Instant::now() + RECHECK;
        Ok(())
    }
}

pub struct Watch {
    pass: Pass,
    selection: Selection,
    mirrored: KindSpec,
    changes: Receiver<Diff>,
    ready: VecDeque<(ChangeType, Option<Seen>)>,
}

impl Gate {
    pub async fn watch(&self, mut selection: Selection) -> Result<Watch, Fault> {
        let Mirrored { spec, is_cluster_scoped, .. } =
            self.open(Way::Watch(selection.namespace.as_deref()), &selection).await?;
        selection.namespace.take_if(|_| is_cluster_scoped);
        let namespace = selection.namespace.as_deref();
        let interest = Interest { kind: Some(spec.kind.clone()), namespace: namespace.map(Into::into) };
        let (changes, current) = self.read(|engine| {
            (
                self.shard().feed.subscribe(interest),
                engine.world().mirror.objects_in(&spec.kind, namespace).cloned().collect(),
            )
        });
        let current = self.matching(&selection, self.admit_objects(Way::Watch(namespace), current).await?)?;
        let ready =
            current.into_iter().map(|object| (ChangeType::Added, Some(object))).chain([(ChangeType::Synced, None)]);
        Ok(Watch { pass: Pass::new(self), mirrored: spec, changes, ready: ready.collect(), selection })
    }

    pub async fn pulse(&self, namespace: Option<&str>) -> Result<Pulse, Fault> {
        let interest = Interest { kind: None, namespace: namespace.map(Into::into) };
        let changes = self.shard().feed.subscribe(interest.clone());
        // So that it ends with the viewer's access to the namespace, even if nothing changes there.
        self.admit(Way::List(namespace), namespace.map(Key::of_namespace).into_iter().collect(), |key| key).await?;
        Ok(Pulse { pass: Pass::new(self), interest, changes, standing: None, beats: 0 })
    }
}

impl Watch {
    /// With a gate for whatever else is asked about the object.
    pub async fn next(&mut self) -> Result<(ChangeType, Option<Seen>, Gate), Fault> {
        loop {
            if self.changes.is_closed() {
                let message =
                    format!("the subscription fell {MAX_BEHIND} changes behind; subscribe again for the current state");
                return Err(Code::TooSlow.because(message));
            }
            if self.pass.due <= Instant::now() {
                self.pass.recheck().await?;
                self.check_kind()?;
            }
            if let Some((ty, object)) = self.ready.pop_front() {
                return Ok((ty, object, self.pass.gate.renewed()));
            }
            if let Ok(Some(diff)) = timeout_at(self.pass.due, self.changes.recv()).await {
                self.take(diff).await?;
            }
        }
    }

    fn check_kind(&self) -> Result<(), Fault> {
        let now = self.pass.gate.read(|engine| Mirrored::find(engine, &self.selection.spec))?;
        if now.spec.lists_like(&self.mirrored) {
            return Ok(());
        }
        Err(Code::NotMirrored
            .because(format!("the config has changed how {} is mirrored; subscribe again", now.spec.schema())))
    }

    async fn take(&mut self, Diff { old, new, .. }: Diff) -> Result<(), Fault> {
        // Admitted before it is matched, so that no review depends on what a hidden object holds.
        let (gate, had, both) = (self.pass.gate.renewed(), old.is_some(), old.into_iter().chain(new).collect());
        let mut seen = gate.admit_objects(Way::Watch(self.selection.namespace.as_deref()), both).await?.into_iter();
        let pair = [had.then(|| seen.next()).flatten(), seen.next()];
        match pair.map(|object| object.filter(|object| self.selection.matches(object))) {
            [Some(old), Some(new)] if old.uid() == new.uid() => self.ready.push_back((ChangeType::Modified, Some(new))),
            [old, new] => {
                let changes = [(ChangeType::Deleted, old), (ChangeType::Added, new)];
                self.ready.extend(changes.into_iter().filter(|(_, object)| object.is_some()));
            }
        }
        self.pass.grants.extend(gate.take_grants());
        Ok(())
    }
}

/// What a view depends on besides objects. The number tells one config from the next.
type Standing = (Status, Vec<KindState>, usize);

pub struct Pulse {
    pass: Pass,
    interest: Interest,
    changes: Receiver<Diff>,
    standing: Option<Standing>,
    beats: u32,
}

impl Pulse {
    pub async fn next(&mut self) -> Result<u32, Fault> {
        while self.standing.is_some() && !self.has_news().await? {}
        self.standing = Some(self.standing());
        self.beats += 1;
        Ok(self.beats - 1)
    }

    fn standing(&self) -> Standing {
        let gate = &self.pass.gate;
        let config = gate.read(|engine| std::ptr::from_ref(engine.world().setup).addr());
        (gate.status(), gate.kinds().iter().map(|kind| kind.state).collect(), config)
    }

    async fn has_news(&mut self) -> Result<bool, Fault> {
        sleep(RECHECK).await;
        self.pass.recheck().await?;
        let gate = &self.pass.gate;
        if self.changes.is_closed() {
            self.changes = gate.shard().feed.subscribe(self.interest.clone());
            return Ok(true);
        }
        let waiting = self.changes.len();
        let keys = std::iter::from_fn(|| self.changes.try_recv().ok()).take(waiting).map(|diff| diff.key).collect();
        let seen = gate.admit(Way::List(self.interest.namespace.as_deref()), keys, |key| key).await?;
        self.pass.grants.extend(gate.take_grants());
        Ok(!seen.is_empty() || self.standing != Some(self.standing()))
    }
}
