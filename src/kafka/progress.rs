//! How far the reader has come, and how far the member may therefore commit.

use std::collections::BTreeMap;

use crate::intake::kafka::Record;

/// Unreadable records wait in memory until the group has dealt with them.
const MAX_POISON_BYTES: usize = 32 << 20;
const MAX_POISONS: usize = 100_000;

/// A partition and an offset.
pub type Place = (i32, i64);

pub struct Poison {
    /// None if there was no room.
    pub record: Option<Record>,
    pub reason: String,
    pub sending: bool,
}

#[derive(Default)]
pub struct Progress {
    /// Per partition, the first offset that is not yet in the mirror.
    folded: BTreeMap<i32, i64>,
    ends: BTreeMap<i32, i64>,
    /// Every replica notes every one, so that whichever comes to hold the partition can send it.
    poisons: BTreeMap<Place, Poison>,
    poison_bytes: usize,
}

impl Progress {
    pub fn fold_up_to(&mut self, partition: i32, next: i64) {
        self.folded.insert(partition, next);
    }

    pub fn set_end(&mut self, partition: i32, end: i64) {
        self.ends.insert(partition, end);
    }

    pub fn last_partition(&self) -> Option<i32> {
        self.folded.keys().next_back().copied()
    }

    pub fn lag(&self) -> usize {
        let behind = self.folded.iter().filter_map(|(partition, next)| Some(self.ends.get(partition)? - next));
        behind.map(|records| usize::try_from(records).unwrap_or(0)).sum()
    }

    /// Reports whether there was room to note it.
    pub fn poison(&mut self, place: Place, record: Record, reason: String) -> bool {
        self.forget(place);
        let record = Some(record).filter(|record| self.poison_bytes + record.size() <= MAX_POISON_BYTES);
        let has_room = self.poisons.len() < MAX_POISONS;
        if has_room {
            self.poison_bytes += record.as_ref().map_or(0, Record::size);
            self.poisons.insert(place, Poison { record, reason, sending: false });
        }
        has_room
    }

    pub fn forget(&mut self, place: Place) {
        self.poison_bytes -=
            self.poisons.remove(&place).and_then(|poison| poison.record).map_or(0, |record| record.size());
    }

    /// The group has committed this far, so what lies before has been dealt with.
    pub fn forget_before(&mut self, partition: i32, committed: i64) {
        let done: Vec<Place> =
            self.poisons.range((partition, 0)..(partition, committed)).map(|(place, _)| *place).collect();
        done.into_iter().for_each(|place| self.forget(place));
    }

    pub fn poisons_in(&mut self, partition: i32) -> impl Iterator<Item = (&Place, &mut Poison)> {
        self.poisons.range_mut((partition, 0)..=(partition, i64::MAX))
    }

    /// Up to the first record that is not in the mirror, or whose dead letter has not gone out.
    pub fn committable(&mut self, partition: i32) -> Option<i64> {
        let folded = *self.folded.get(&partition)?;
        Some(self.poisons_in(partition).next().map_or(folded, |((_, offset), _)| folded.min(*offset)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_stops_at_a_dead_letter_that_has_not_gone_out() {
        let mut progress = Progress::default();
        assert_eq!(progress.committable(0), None);
        for offset in [3, 7] {
            progress.poison((0, offset), Record { payload: Some("x".into()), ..Record::default() }, String::new());
        }
        progress.fold_up_to(0, 10);
        progress.forget_before(0, 4);
        assert_eq!(progress.committable(0), Some(7));
        progress.forget((0, 7));
        assert_eq!((progress.committable(0), progress.poison_bytes), (Some(10), 0));
    }
}
