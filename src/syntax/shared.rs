//! Long texts, stored so that what they have in common is in memory once.
//!
//! A long text is cut where its content says, and not at fixed offsets. A ConfigMap, its thousand copies, their claim
//! and the results about them therefore consist of the same chunks, apart from those at either end.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::fmt;
use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock, Weak};

use fastcdc::v2020::FastCDC;
use foldhash::fast::RandomState;
use parking_lot::Mutex;

/// A text up to this length is stored whole.
const MAX_WHOLE: usize = 16 << 10;
const MIN_CHUNK: u32 = 1 << 10;
const USUAL_CHUNK: u32 = 4 << 10;
const MAX_CHUNK: u32 = 8 << 10;

static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);
/// The chunks in use, by hash. No result depends on it.
static CHUNKS: LazyLock<Mutex<HashMap<u64, Weak<Chunk>>>> = LazyLock::new(Mutex::default);

#[derive(PartialEq, Eq)]
struct Chunk {
    hash: u64,
    text: Box<str>,
}

impl Chunk {
    /// Returns the equal chunk that is in use, or else a new one.
    fn intern(text: &str) -> Arc<Self> {
        let hash = HASHER.hash_one(text);
        let known = CHUNKS.lock().get(&hash).and_then(Weak::upgrade);
        known.filter(|known| *known.text == *text).unwrap_or_else(|| {
            let chunk = Arc::new(Self { hash, text: text.into() });
            CHUNKS.lock().insert(hash, Arc::downgrade(&chunk));
            chunk
        })
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        if let Entry::Occupied(known) = CHUNKS.lock().entry(self.hash)
            && known.get().strong_count() == 0
        {
            known.remove();
        }
    }
}

#[derive(Clone, PartialEq, Eq)]
struct Chunked {
    chunks: Box<[Arc<Chunk>]>,
    len: usize,
}

#[derive(Clone, PartialEq, Eq)]
enum Form {
    Whole(Box<str>),
    Chunked(Box<Chunked>),
}

#[derive(Clone, PartialEq, Eq)]
pub struct SharedText(Form);

impl SharedText {
    pub fn new(text: &str) -> Self {
        Self::with_head(text, 0)
    }

    /// The first `head_length` bytes stay in one piece, for [`Self::head`].
    pub fn with_head(text: &str, head_length: usize) -> Self {
        if text.len() <= MAX_WHOLE {
            return Self(Form::Whole(text.into()));
        }
        let (head, rest) = text.split_at(head_length);
        let mut chunks = vec![Chunk::intern(head)];
        let mut start = 0;
        for cut in FastCDC::new(rest.as_bytes(), MIN_CHUNK, USUAL_CHUNK, MAX_CHUNK) {
            let end = rest.floor_char_boundary(cut.offset + cut.length);
            chunks.push(Chunk::intern(&rest[start..end]));
            start = end;
        }
        Self(Form::Chunked(Box::new(Chunked { chunks: chunks.into(), len: text.len() })))
    }

    /// A beginning of the text, which includes the head that it was made with.
    pub fn head(&self) -> &str {
        match &self.0 {
            Form::Whole(text) => text,
            Form::Chunked(chunked) => &chunked.chunks[0].text,
        }
    }

    /// A long text is put together anew.
    pub fn text(&self) -> Cow<'_, str> {
        match &self.0 {
            Form::Whole(text) => Cow::Borrowed(text),
            Form::Chunked(chunked) => {
                let mut text = String::with_capacity(chunked.len);
                text.extend(chunked.chunks.iter().map(|chunk| &*chunk.text));
                Cow::Owned(text)
            }
        }
    }

    pub fn len(&self) -> usize {
        match &self.0 {
            Form::Whole(text) => text.len(),
            Form::Chunked(chunked) => chunked.len,
        }
    }
}

impl Default for SharedText {
    fn default() -> Self {
        Self::new("")
    }
}

impl fmt::Debug for SharedText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text().fmt(f)
    }
}

/// How many bytes a collection of texts keeps in memory. A chunk counts once, however many of them have it.
#[derive(Default)]
pub struct SharedSize {
    uses_by_hash: HashMap<u64, usize>,
    bytes: usize,
}

impl SharedSize {
    pub fn add(&mut self, text: &SharedText) {
        let Form::Chunked(chunked) = &text.0 else {
            self.bytes += text.len();
            return;
        };
        self.bytes += size_of_val(&*chunked.chunks);
        for chunk in &chunked.chunks {
            let uses = self.uses_by_hash.entry(chunk.hash).or_default();
            if *uses == 0 {
                self.bytes += chunk.text.len();
            }
            *uses += 1;
        }
    }

    /// For a text that was added.
    pub fn remove(&mut self, text: &SharedText) {
        let Form::Chunked(chunked) = &text.0 else {
            self.bytes -= text.len();
            return;
        };
        self.bytes -= size_of_val(&*chunked.chunks);
        for chunk in &chunked.chunks {
            let Entry::Occupied(mut uses) = self.uses_by_hash.entry(chunk.hash) else { continue };
            *uses.get_mut() -= 1;
            if *uses.get() == 0 {
                uses.remove();
                self.bytes = self.bytes.saturating_sub(chunk.text.len());
            }
        }
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn random_text(seed: u64, chars: usize) -> String {
        let mut rng = fastrand::Rng::with_seed(seed);
        (0..chars).map(|_| if rng.u8(..8) == 0 { rng.char('é'..='😀') } else { rng.alphanumeric() }).collect()
    }

    #[test]
    fn a_text_of_any_length_comes_back_as_it_was() {
        for chars in [3, 1000, MAX_WHOLE, 100_000] {
            let text = format!("head{}", random_text(1, chars));
            let shared = SharedText::with_head(&text, 4);
            assert_eq!((&*shared.text(), shared.len(), &shared.head()[..4]), (&*text, text.len(), "head"));
            assert_eq!(shared, SharedText::with_head(&text, 4));
            assert_ne!(shared, SharedText::with_head(&(text + "."), 4));
        }
        assert_eq!(size_of::<SharedText>(), size_of::<Box<str>>());
    }

    #[test]
    fn equal_content_is_held_once_wherever_in_a_text_it_is() {
        for content in [random_text(2, 300_000), "x".repeat(400_000)] {
            let texts: Vec<_> = (0..20).map(|n| SharedText::new(&format!("{}{content}{n}", "-".repeat(n)))).collect();
            let mut size = SharedSize::default();
            for text in &texts {
                size.add(text);
            }
            assert!(size.bytes() < 2 * content.len(), "{} bytes", size.bytes());
            for text in &texts {
                size.remove(text);
            }
            assert_eq!((size.bytes(), size.uses_by_hash.len()), (0, 0));
        }
    }

    #[test]
    fn a_chunk_is_forgotten_with_its_last_text() {
        let text = SharedText::new(&random_text(3, 50_000));
        let Form::Chunked(chunked) = &text.0 else { panic!("the text is stored whole") };
        let hash = chunked.chunks[2].hash;
        assert!(CHUNKS.lock().contains_key(&hash));
        drop(text);
        assert!(!CHUNKS.lock().contains_key(&hash));
    }
}
