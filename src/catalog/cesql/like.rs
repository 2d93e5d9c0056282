//! The pattern of CESQL's `LIKE`: `%` is any text and `_` any character, unless a backslash comes first.

use crate::catalog::filter::Effort;

/// Trying one character costs as much as searching this many bytes.
const EFFORT_PER_TRY: usize = 8;

/// What stands between two `%`. None is any character.
type Segment = Vec<Option<char>>;

/// It has one segment more than it has `%`.
#[derive(Debug, Clone, PartialEq)]
pub struct Pattern(Vec<Segment>);

impl Pattern {
    pub fn parse(source: &str) -> Self {
        let mut chars = source.chars().peekable();
        let mut segments = Vec::new();
        let mut segment = Segment::new();
        while let Some(c) = chars.next() {
            match c {
                '%' => segments.push(std::mem::take(&mut segment)),
                '_' => segment.push(None),
                '\\' => segment.push(chars.next_if(|next| "%_".contains(*next)).or(Some(c))),
                _ => segment.push(Some(c)),
            }
        }
        segments.push(segment);
        Self(segments)
    }

    /// None if the effort runs out. Each segment is put where it first fits, so nothing is tried twice.
    pub fn matches(&self, text: &str, effort: &mut Effort) -> Option<bool> {
        let [first, between @ .., last] = &self.0[..] else {
            return Some(after_prefix(text, &self.0[0]) == Some(""));
        };
        let Some(mut rest) = after_prefix(text, first).and_then(|rest| before_suffix(rest, last)) else {
            return Some(false);
        };
        for segment in between {
            let Some(after) = after_first(rest, segment, effort)? else { return Some(false) };
            rest = after;
        }
        Some(true)
    }
}

fn fits(wanted: Option<char>, found: Option<char>) -> bool {
    found.is_some() && (wanted.is_none() || wanted == found)
}

fn after_prefix<'a>(text: &'a str, segment: &Segment) -> Option<&'a str> {
    let mut chars = text.chars();
    segment.iter().all(|wanted| fits(*wanted, chars.next())).then_some(chars.as_str())
}

fn before_suffix<'a>(text: &'a str, segment: &Segment) -> Option<&'a str> {
    let mut chars = text.chars();
    segment.iter().rev().all(|wanted| fits(*wanted, chars.next_back())).then_some(chars.as_str())
}

/// What follows the segment's first place in the text, if it has one. None if the effort runs out.
fn after_first<'a>(text: &'a str, segment: &Segment, effort: &mut Effort) -> Option<Option<&'a str>> {
    if let Some(literal) = segment.iter().copied().collect::<Option<String>>() {
        return Some(text.split_once(&literal).map(|(_, after)| after));
    }
    for (start, _) in text.char_indices() {
        effort.spend(segment.len() * EFFORT_PER_TRY)?;
        if let Some(after) = after_prefix(&text[start..], segment) {
            return Some(Some(after));
        }
    }
    Some(None)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_like(text: &str, pattern: &str) -> Option<bool> {
        Pattern::parse(pattern).matches(text, &mut Effort::default())
    }

    #[test]
    fn it_agrees_with_another_matcher() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let mut word =
                |letters: &[char]| (0..rng.usize(..7)).map(|_| *rng.choice(letters).unwrap()).collect::<String>();
            let (text, pattern) = (word(&['a', 'b', 'é']), word(&['a', 'b', 'é', '%', '%', '_']));
            let expected = wildmatch::WildMatchPattern::<'%', '_'>::new(&pattern).matches(&text);
            assert_eq!(is_like(&text, &pattern), Some(expected), "{text:?} LIKE {pattern:?}");
        }
    }

    #[test]
    fn thousands_of_wildcards_on_a_long_text_are_answered_and_a_search_that_would_be_long_is_given_up() {
        let text = "a".repeat(900_000);
        assert_eq!(is_like(&text, &format!("{}b", "%a".repeat(3900))), Some(false));
        assert_eq!(is_like(&text, &format!("{}%", "%_".repeat(3900))), Some(true));
        assert_eq!(is_like(&text, &format!("%{}b", "_".repeat(3900))), Some(false));
        assert_eq!(is_like(&text, &format!("%{}b%", "a".repeat(3900))), Some(false));
        assert_eq!(is_like(&text, &format!("%{}b%", "_".repeat(3900))), None);
    }
}
