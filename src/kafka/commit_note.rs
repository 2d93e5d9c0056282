//! What a member writes beside each offset that it commits. `docs/kafka.md` describes it.

use std::fmt;

use crate::settings::Access;

const NO_TOPIC_ID: &str = "-";

#[derive(Debug, Clone, PartialEq)]
pub struct CommitNote {
    pub instance: String,
    pub access: Access,
    /// Of the topic that the offset is in. Brokers before Kafka 2.8 give none.
    pub topic_id: Option<String>,
}

impl CommitNote {
    /// None for a commit of the first release, or of another tool.
    pub fn parse(text: &str) -> Option<Self> {
        let ["chandler", instance, access, topic_id, ..] = text.split(' ').collect::<Vec<_>>()[..] else { return None };
        let topic_id = (topic_id != NO_TOPIC_ID).then(|| topic_id.to_owned());
        Some(Self { instance: instance.to_owned(), access: access.parse().ok()?, topic_id })
    }

    /// Whether both know their topic, and it is not the same.
    pub fn is_of_other_topic_than(&self, other: &Self) -> bool {
        matches!((&self.topic_id, &other.topic_id), (Some(one), Some(other)) if one != other)
    }

    /// Whether this member should lead in place of the other.
    pub fn outranks(&self, other: &Self) -> bool {
        self.instance == other.instance && self.access > other.access
    }
}

impl fmt::Display for CommitNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "chandler {} {} {}", self.instance, self.access, self.topic_id.as_deref().unwrap_or(NO_TOPIC_ID))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_stored_format_is_read_and_written_back_unchanged() {
        for text in ["chandler default write q1Zb0n+TQ0aB/cDe", "chandler b none -"] {
            assert_eq!(CommitNote::parse(text).unwrap().to_string(), text);
        }
        assert_eq!(["", "chandler b", "other b read -"].map(CommitNote::parse), [None, None, None]);
    }
}
