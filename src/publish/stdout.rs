//! Writes lines to stdout on a thread of its own, since a full pipe blocks. Those that wait are written together.

use std::io::Write;
use std::sync::{LazyLock, mpsc};

use tokio::sync::oneshot;

struct WaitingLine {
    text: Vec<u8>,
    written: oneshot::Sender<Result<(), String>>,
}

/// Its length is bounded by how many lines each caller lets wait at once.
static QUEUE: LazyLock<mpsc::Sender<WaitingLine>> = LazyLock::new(|| {
    let (queue, waiting) = mpsc::channel();
    std::thread::spawn(move || write_waiting_lines(&waiting));
    queue
});

/// Returns once the line has left the process.
pub async fn write_line(text: Vec<u8>) -> Result<(), String> {
    let (written, outcome) = oneshot::channel();
    QUEUE.send(WaitingLine { text, written }).map_err(|error| error.to_string())?;
    outcome.await.map_err(|error| error.to_string())?
}

fn write_waiting_lines(waiting: &mpsc::Receiver<WaitingLine>) {
    for first in waiting {
        let lines: Vec<WaitingLine> = std::iter::once(first).chain(waiting.try_iter()).collect();
        let texts: Vec<&[u8]> = lines.iter().map(|line| &line.text[..]).collect();
        // Stdout is flushed at the end of a line.
        let outcome = std::io::stdout().write_all(&texts.concat()).map_err(|error| error.to_string());
        for line in lines {
            // The caller may have gone.
            let _ = line.written.send(outcome.clone());
        }
    }
}
