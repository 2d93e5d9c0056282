//! Tokens and certificates, whose files are replaced under a running process.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

const FRESH_FOR: Duration = Duration::from_secs(1);

type Load<T> = Box<dyn Fn(&T) -> T + Send + Sync>;

/// A value that is loaded again when it is asked for, at most once a second.
pub struct Rotating<T> {
    cached: Mutex<Cached<T>>,
    load: Load<T>,
}

struct Cached<T> {
    value: T,
    loaded_at: Instant,
}

impl<T: Clone> Rotating<T> {
    /// Starts with the value `first`. `load` is given the current value, and returns the next.
    pub fn new(first: T, load: impl Fn(&T) -> T + Send + Sync + 'static) -> Self {
        let cached = Cached { value: first, loaded_at: Instant::now() };
        Self { cached: Mutex::new(cached), load: Box::new(load) }
    }

    pub fn get(&self) -> T {
        let mut cached = self.cached.lock();
        if cached.loaded_at.elapsed() >= FRESH_FOR {
            cached.loaded_at = Instant::now();
            cached.value = (self.load)(&cached.value);
        }
        cached.value.clone()
    }
}

/// The token, or why there is none. A file that has gone takes its token with it.
pub type Token = Result<std::sync::Arc<str>, String>;

impl Rotating<Token> {
    pub fn token(path: PathBuf) -> Self {
        Self::new(read_token(&path), move |_| read_token(&path))
    }
}

pub fn read_token(path: &Path) -> Token {
    let text = std::fs::read_to_string(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
    match text.trim() {
        "" => Err(format!("{} is empty", path.display())),
        token if token.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(token.into()),
        _ => Err(format!("{} must hold one token, in ASCII and without spaces", path.display())),
    }
}

/// Digests are compared, so that the time taken says nothing about the token.
pub fn is_same_token(given: &str, expected: &str) -> bool {
    Sha256::digest(given) == Sha256::digest(expected)
}
