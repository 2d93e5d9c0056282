//! Writes lines to stdout on a thread of its own, since a full pipe blocks. Those that wait are written together.

use std::io::Write;
use std::sync::{LazyLock, mpsc};

use tokio::sync::oneshot;

use super::LEAD_LOST;
use crate::lead::Permit;

/// A write ends with the line that reaches this. One that has begun cannot be taken back, however long it blocks.
const BYTES_PER_WRITE: usize = 4 << 10;

struct WaitingLine {
    text: Vec<u8>,
    permit: Option<Permit>,
    written: oneshot::Sender<Result<(), String>>,
}

/// Its length is bounded by how many lines each caller lets wait at once.
static QUEUE: LazyLock<mpsc::Sender<WaitingLine>> = LazyLock::new(|| {
    let (queue, waiting) = mpsc::channel();
    std::thread::spawn(move || write_waiting_lines(&waiting, &mut std::io::stdout()));
    queue
});

/// Returns once the line has left the process. It fails if the permit lapses before the line's turn.
pub async fn write_line(text: Vec<u8>, permit: Option<Permit>) -> Result<(), String> {
    let (written, outcome) = oneshot::channel();
    QUEUE.send(WaitingLine { text, permit, written }).map_err(|error| error.to_string())?;
    outcome.await.map_err(|error| error.to_string())?
}

/// An answer that cannot be sent is no fault, since its caller may have gone.
fn write_waiting_lines(waiting: &mpsc::Receiver<WaitingLine>, out: &mut impl Write) {
    for first in waiting {
        let mut text = Vec::new();
        let mut callers = Vec::new();
        for line in std::iter::once(first).chain(waiting.try_iter()) {
            if line.permit.as_ref().is_some_and(|permit| !permit.is_valid()) {
                let _ = line.written.send(Err(LEAD_LOST.to_owned()));
                continue;
            }
            text.extend_from_slice(&line.text);
            callers.push(line.written);
            if text.len() >= BYTES_PER_WRITE {
                break;
            }
        }
        // Stdout is flushed at the end of a line.
        let outcome = out.write_all(&text).map_err(|error| error.to_string());
        for caller in callers {
            let _ = caller.send(outcome.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::lead::Lead;

    /// Its first write takes so long that the lead is lost.
    struct SlowPipe {
        lead: Lead,
        bytes: usize,
    }

    impl Write for SlowPipe {
        fn write(&mut self, text: &[u8]) -> std::io::Result<usize> {
            self.lead.end();
            self.bytes += text.len();
            Ok(text.len())
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }

    #[test]
    fn lines_that_wait_behind_a_slow_write_are_not_written_once_the_lead_is_lost() {
        let lead = Lead::default();
        lead.begin();
        let (queue, waiting) = mpsc::channel();
        let outcomes = [(); 4].map(|()| {
            let (written, outcome) = oneshot::channel();
            let text = vec![b'x'; BYTES_PER_WRITE / 2];
            queue.send(WaitingLine { text, permit: Some(lead.permit()), written }).unwrap();
            outcome
        });
        drop(queue);
        let mut pipe = SlowPipe { lead, bytes: 0 };
        write_waiting_lines(&waiting, &mut pipe);
        assert_eq!(pipe.bytes, BYTES_PER_WRITE);
        assert_eq!(outcomes.map(|mut outcome| outcome.try_recv().unwrap().is_ok()), [true, true, false, false]);
    }
}
