//! The blobs that an order names, which the controller uploads if the runner lacks them.

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use furrow_core::{Digest, State};

use crate::protocol::CHUNK;
use crate::protocol::wire::Chunk;

/// The blobs of one order. Each method that adds one returns the digest that the order names it by.
#[derive(Default)]
pub struct Blobs(pub(crate) BTreeMap<Digest, BlobSource>);

impl Blobs {
    /// Adds some bytes.
    pub fn add(&mut self, bytes: &[u8]) -> Digest {
        self.insert(Digest::of(bytes), BlobSource::Bytes(bytes.into()))
    }

    /// Adds a state, without copying it.
    pub fn add_state(&mut self, state: &State) -> Digest {
        self.insert(state.digest.clone(), BlobSource::Bytes(state.bytes().clone()))
    }

    /// Adds a file that has this digest.
    pub fn add_file(&mut self, digest: Digest, file: Arc<File>) -> Digest {
        self.insert(digest, BlobSource::File(file))
    }

    fn insert(&mut self, digest: Digest, source: BlobSource) -> Digest {
        self.0.insert(digest.clone(), source);
        digest
    }
}

/// The bytes of a blob that a runner may lack.
#[derive(Clone)]
pub(crate) enum BlobSource {
    /// In memory.
    Bytes(Arc<[u8]>),
    /// In a file.
    File(Arc<File>),
}

impl BlobSource {
    /// Splits the blob into chunks for upload. A read error ends the chunks early, so the runner stores the
    /// partial blob under a different digest and still lacks the one that it needs.
    pub(crate) fn chunks(self) -> impl Iterator<Item = Chunk> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let data = match &self {
                Self::Bytes(bytes) => bytes[start..bytes.len().min(start + CHUNK)].to_vec(),
                Self::File(file) => {
                    let mut data = vec![0; CHUNK];
                    let count = file.read_at(&mut data, start as u64).ok()?;
                    data.truncate(count);
                    data
                }
            };
            start += data.len();
            (!data.is_empty()).then_some(Chunk { data })
        })
    }
}
