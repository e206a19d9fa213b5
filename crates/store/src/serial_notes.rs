//! Telling that the store has gone back in time, as it does when etcd is restored from a backup.
//!
//! All that is in etcd goes back together, so nothing there can show it. The controller therefore
//! notes on its own disk what it last knew of each state: a lineage, a serial and a count, and no
//! value. A head that is behind its note gets that knowledge back, and its Stack then holds.

use std::fs;
use std::path::PathBuf;

use furrow_api::KnownState;
use serde::{Deserialize, Serialize};

use crate::{Error, Head, StateStore};

/// A folder outside the store, with a note for each state that Furrow holds.
#[derive(Clone)]
pub struct SerialNotes(pub PathBuf);

#[derive(Serialize, Deserialize)]
struct Note {
    changes: u64,
    known: KnownState,
}

impl SerialNotes {
    pub(crate) fn note(&self, state_store: &str, head: &Head) {
        // A state in a module's own backend does not go back with etcd.
        let Some(known) = head.known.clone().filter(|known| known.backend.is_none()) else {
            return self.forget(state_store);
        };
        let note = serde_json::json!(Note { changes: head.known_changes, known });
        // The state is stored by now, and a full disk here must not make that a failure.
        let _ = fs::write(self.0.join(state_store), note.to_string());
    }

    pub(crate) fn forget(&self, state_store: &str) {
        // There may be no note.
        let _ = fs::remove_file(self.0.join(state_store));
    }

    fn read(&self, state_store: &str) -> Option<Note> {
        serde_json::from_slice(&fs::read(self.0.join(state_store)).ok()?).ok()
    }
}

impl StateStore {
    /// Brings back what was known of the state, if the head is from before that.
    pub async fn recall(&mut self) -> Result<(), Error> {
        let Some(serial_notes) = &self.store.serial_notes else { return Ok(()) };
        match serial_notes.read(&self.name) {
            Some(Note { changes, known }) if changes >= self.head().known_changes => {
                self.set(|head| {
                    if head.known_changes < changes {
                        (head.known, head.known_changes) = (Some(known.clone()), changes);
                    }
                })
                .await?
            }
            // This controller is new, or another has led meanwhile.
            _ => serial_notes.note(&self.name, self.head()),
        }
        Ok(())
    }
}
