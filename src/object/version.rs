//! Resource versions.

use std::cmp::Ordering;

use compact_str::CompactString;

/// A resourceVersion that can be compared: a decimal of any length.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Version(CompactString);

impl Version {
    /// Anything but `[1-9][0-9]*` has no order, and counts as no version.
    pub fn parse(text: &str) -> Option<Self> {
        let decimal = !text.is_empty() && !text.starts_with('0') && text.bytes().all(|byte| byte.is_ascii_digit());
        if decimal { Some(Self(text.into())) } else { None }
    }

    pub fn lowest() -> Self {
        Self("1".into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl Ord for Version {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.0.len(), &self.0).cmp(&(other.0.len(), &other.0))
    }
}

impl PartialOrd for Version {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_compare_as_decimals_of_any_length() {
        let ordered = ["9", "10", "18446744073709551616", &"1".repeat(60)].map(|text| Version::parse(text).unwrap());
        assert!(ordered.is_sorted());
        assert!(["", "0", "07", "-1", "1e3", "abc"].iter().all(|text| Version::parse(text).is_none()));
    }
}
