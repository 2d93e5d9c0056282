//! What a panic does. It ends the process, since the other tasks would run on a half-updated engine and a restart
//! loses nothing. The exceptions are a call into a library that outside input can make panic, and the engine of one
//! cluster among many, which is thrown away.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local!(static CONTAINED: Cell<bool> = const { Cell::new(false) });

pub fn abort_on_panic() {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !CONTAINED.get() {
            report(panic);
            std::process::abort();
        }
    }));
}

/// Runs `call`, and returns None if it panics. It must leave nothing half-changed that is used afterwards.
pub fn contain<T>(call: impl FnOnce() -> T) -> Option<T> {
    contain_with_message(call).ok()
}

pub fn contain_with_message<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    let outer = CONTAINED.replace(true);
    let outcome = catch_unwind(AssertUnwindSafe(call));
    CONTAINED.set(outer);
    outcome.map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        text.unwrap_or_default().to_owned()
    })
}
