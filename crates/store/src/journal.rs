//! The journal of an apply in the store, and its key.
//!
//! Where the store has the state in the clear, the key is derived from the head's. Where the state is
//! encrypted or elsewhere, the store must not reveal it through the journal either. The key is then
//! a random one that is kept beside the Stack, with the credentials that open the state.

use furrow_core::recovery::journal::Sealed;
use furrow_core::{Digest, HashKey};

use crate::{Blob, Error, StateStore};

/// Once the journal has this many pieces, the next write merges some.
const MOST_PIECES: usize = 16;

/// The index of the first piece to merge. A piece in the older half is included only if the pieces after it are
/// together at least as large, so that a long journal is not rewritten at every merge.
fn first_to_merge(pieces: &[Blob]) -> usize {
    if pieces.len() < MOST_PIECES {
        return pieces.len();
    }
    let mut first = MOST_PIECES / 2;
    let bytes_from = |first: usize| pieces[first..].iter().map(|piece| piece.bytes).sum::<u64>();
    while first > 0 && pieces[first - 1].bytes <= bytes_from(first) {
        first -= 1;
    }
    first
}

impl StateStore {
    /// Adds records to the journal, unless the apply of this Run has ended.
    pub async fn extend_journal(&mut self, run: &str, records: &[Sealed]) -> Result<(), Error> {
        let pieces = &self.head().journal;
        let merged = pieces[first_to_merge(pieces)..].to_vec();
        let mut all = self.read_pieces(&merged).await?;
        all.extend_from_slice(records);
        let piece = self.put_json(&all, None).await?;
        self.update(|head| {
            if head.applying.as_ref().is_some_and(|applying| applying.awaits(run)) {
                head.journal.retain(|one| !merged.contains(one));
                head.journal.push(piece.clone());
            }
            Ok(())
        })
        .await?;
        if !self.head().journal.contains(&piece) {
            self.discard(&piece).await;
        }
        Ok(())
    }

    /// The journal's records, in order.
    pub async fn journal(&self) -> Result<Vec<Sealed>, Error> {
        let mut records = self.read_pieces(&self.head().journal).await?;
        records.sort_by_key(|record| record.number);
        records.dedup_by_key(|record| record.number);
        Ok(records)
    }

    /// A piece that is damaged is left out. What it had stays in doubt.
    async fn read_pieces(&self, pieces: &[Blob]) -> Result<Vec<Sealed>, Error> {
        let mut records = Vec::new();
        for piece in pieces {
            match self.get_json::<Vec<Sealed>>(Some(piece)).await {
                Err(Error::Damaged(_)) => {}
                read => records.extend(read?.unwrap_or_default()),
            }
        }
        Ok(records)
    }

    fn derived_journal_key(&self) -> HashKey {
        self.head().key.derive(&Digest::of("journal"))
    }

    /// The key for a new journal.
    pub async fn new_journal_key(&self, is_encrypted: bool) -> Result<HashKey, Error> {
        if !is_encrypted && self.head().backend.is_none() {
            return Ok(self.derived_journal_key());
        }
        let (mirror, place) = (&self.store.mirror, self.place());
        // Another controller may be about to use the one that is there.
        if let Some(key) = mirror.journal_key(&place).await? {
            return Ok(key);
        }
        let key = HashKey::new(self.store.environment.random());
        mirror.create_journal_key(&place, &key).await.map(|()| key)
    }

    /// The keys that the stored journal may have.
    pub async fn journal_keys(&self) -> Result<Vec<HashKey>, Error> {
        let apart = self.store.mirror.journal_key(&self.place()).await?;
        Ok(apart.into_iter().chain([self.derived_journal_key()]).collect())
    }

    /// Removes the key from beside the Stack, unless a journal needs it.
    pub async fn drop_journal_key(&self) -> Result<(), Error> {
        let head = self.head();
        let is_apart = head.backend.is_some() || head.current().is_some_and(|one| one.encrypted);
        if !is_apart || !head.journal.is_empty() || !head.stack.kind().has_state() {
            return Ok(());
        }
        self.store.mirror.remove_journal_key(&self.place()).await
    }
}
