//! Gzip, which both the store and the engines' `kubernetes` backend use.

use std::io::{self, Read};

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};

/// The most that is ever unpacked. Anyone who can write a Secret can offer a gzip bomb.
const MAX_BYTES: u64 = 1024 * 1024 * 1024;

pub fn compress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut packed = Vec::new();
    GzEncoder::new(bytes, Compression::default()).read_to_end(&mut packed)?;
    Ok(packed)
}

/// `None` if the bytes are not whole gzip, or unpack to too much.
pub fn decompress(packed: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = GzDecoder::new(packed).take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
    ((read as u64) < MAX_BYTES).then_some(bytes)
}
