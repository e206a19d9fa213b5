//! The payloads and the answers that take more than one Query, while those come.

use std::collections::HashMap;

use furrow_client::queries::{MAX_BYTES, PART, PATIENCE};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Refusal;

/// Bytes, and when they were last used. They are found by the asker's recipient and an id, so that
/// only that asker can read them.
#[derive(Default)]
pub(super) struct Spool(Mutex<HashMap<(String, String), Held>>);

type Held = (Vec<u8>, Instant);

impl Spool {
    /// Adds a part, unless all that is held would then be over the limit.
    pub fn add(&self, recipient: &str, id: &str, part: Vec<u8>) -> Result<(), Refusal> {
        let mut all = self.0.lock();
        all.retain(|_, (_, used)| used.elapsed() < PATIENCE);
        if all.values().map(|(bytes, _)| bytes.len()).sum::<usize>() + part.len() > MAX_BYTES {
            return Err(Refusal(
                "the controller has too much on its way. Try again in a minute".into(),
            ));
        }
        let (bytes, used) = all
            .entry((recipient.into(), id.into()))
            .or_insert_with(|| (Vec::new(), Instant::now()));
        bytes.extend(part);
        *used = Instant::now();
        Ok(())
    }

    /// All that has been added.
    pub fn take(&self, recipient: &str, id: &str) -> Vec<u8> {
        self.0
            .lock()
            .remove(&(recipient.into(), id.into()))
            .map(|(bytes, _)| bytes)
            .unwrap_or_default()
    }

    /// The first part of an answer, and whether more is held.
    pub fn first_part(
        &self,
        recipient: &str,
        id: &str,
        mut answer: Vec<u8>,
    ) -> Result<(Vec<u8>, bool), Refusal> {
        let has_more = answer.len() > PART;
        if has_more {
            self.add(recipient, id, answer.split_off(PART))?;
        }
        Ok((answer, has_more))
    }

    /// Returns the next part of an answer, and whether more remain. The part is empty if the rest has been dropped.
    pub fn next_part(&self, recipient: &str, id: &str) -> (Vec<u8>, bool) {
        self.first_part(recipient, id, self.take(recipient, id)).unwrap_or_default()
    }
}
