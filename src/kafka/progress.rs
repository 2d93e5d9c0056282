//! How far the reader has come, and how far the member may therefore commit.

use std::collections::BTreeMap;

use crate::intake::kafka::Record;

/// Unreadable records wait in memory until the group has dealt with them.
const MAX_DEAD_LETTER_BYTES: usize = 32 << 20;
const MAX_DEAD_LETTERS: usize = 100_000;

/// Where a record is in the topic. Ids sort by partition, and then by offset.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct RecordId {
    pub partition: i32,
    pub offset: i64,
}

/// An unreadable record that has yet to reach the dead-letter topic.
pub struct DeadLetter {
    /// The record, or None if there was no room to keep it.
    pub record: Option<Record>,
    pub reason: String,
    pub is_being_sent: bool,
}

#[derive(Default)]
pub struct PartitionProgress {
    /// Of the topic that all these offsets are in.
    topic_id: Option<String>,
    /// How often the topic has been made anew.
    generation: u64,
    /// Per partition, the first offset that is not yet in the mirror.
    folded: BTreeMap<i32, i64>,
    /// Per partition, the offset after the last record in the topic.
    ends: BTreeMap<i32, i64>,
    /// Every replica notes every dead letter, so that whichever comes to hold the partition can send it.
    dead_letters: BTreeMap<RecordId, DeadLetter>,
    dead_letter_bytes: usize,
}

impl PartitionProgress {
    /// Forgets every offset if the topic had another id before.
    pub fn set_topic_id(&mut self, id: String) {
        if self.topic_id.as_ref().is_some_and(|known| *known != id) {
            *self = Self { generation: self.generation + 1, ..Self::default() };
        }
        self.topic_id = Some(id);
    }

    pub fn topic_id(&self) -> Option<String> {
        self.topic_id.clone()
    }

    pub fn generation(&self) -> u64 {
        self.generation
    }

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

    /// Notes an unreadable record. Returns false if there was no room to note it.
    pub fn add_dead_letter(&mut self, id: RecordId, record: Record, reason: String) -> bool {
        self.forget(id);
        if self.dead_letters.len() >= MAX_DEAD_LETTERS {
            return false;
        }
        let mut kept = None;
        if self.dead_letter_bytes + record.size() <= MAX_DEAD_LETTER_BYTES {
            self.dead_letter_bytes += record.size();
            kept = Some(record);
        }
        self.dead_letters.insert(id, DeadLetter { record: kept, reason, is_being_sent: false });
        true
    }

    /// Forgets one dead letter, so that commits may pass it.
    pub fn forget(&mut self, id: RecordId) {
        if let Some(DeadLetter { record: Some(record), .. }) = self.dead_letters.remove(&id) {
            self.dead_letter_bytes -= record.size();
        }
    }

    /// Forgets the dead letters before the group's commit, which have been dealt with.
    pub fn forget_before(&mut self, partition: i32, committed: i64) {
        let range = RecordId { partition, offset: 0 }..RecordId { partition, offset: committed };
        let done: Vec<RecordId> = self.dead_letters.range(range).map(|(id, _)| *id).collect();
        for id in done {
            self.forget(id);
        }
    }

    pub fn dead_letters_in(&mut self, partition: i32) -> impl Iterator<Item = (&RecordId, &mut DeadLetter)> {
        let range = RecordId { partition, offset: 0 }..=RecordId { partition, offset: i64::MAX };
        self.dead_letters.range_mut(range)
    }

    /// Returns the offset of the first record that is not in the mirror, or whose dead letter has not gone out.
    pub fn committable(&mut self, partition: i32) -> Option<i64> {
        let folded = *self.folded.get(&partition)?;
        match self.dead_letters_in(partition).next() {
            Some((first, _)) => Some(folded.min(first.offset)),
            None => Some(folded),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commit_stops_at_a_dead_letter_that_has_not_gone_out() {
        let mut progress = PartitionProgress::default();
        assert_eq!(progress.committable(0), None);
        for offset in [3, 7] {
            let record = Record { payload: Some("x".into()), ..Record::default() };
            progress.add_dead_letter(RecordId { partition: 0, offset }, record, String::new());
        }
        progress.fold_up_to(0, 10);
        progress.forget_before(0, 4);
        assert_eq!(progress.committable(0), Some(7));
        progress.forget(RecordId { partition: 0, offset: 7 });
        assert_eq!((progress.committable(0), progress.dead_letter_bytes), (Some(10), 0));
    }

    #[test]
    fn a_dead_letter_holds_back_only_its_own_partition() {
        let mut progress = PartitionProgress::default();
        progress.add_dead_letter(RecordId { partition: 1, offset: 2 }, Record::default(), String::new());
        for partition in 0..3 {
            progress.fold_up_to(partition, 10);
        }
        assert_eq!([0, 1, 2].map(|partition| progress.committable(partition)), [Some(10), Some(2), Some(10)]);
    }
}
