//! Gzip in memory.

use std::io::Read;

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};

/// The bytes in gzip, for keeping.
pub fn compress(bytes: &[u8]) -> Vec<u8> {
    compress_at(bytes, Compression::default())
}

/// Compresses at the fastest level. This is for bytes that are only sent, where time matters more than size.
pub fn compress_quickly(bytes: &[u8]) -> Vec<u8> {
    compress_at(bytes, Compression::fast())
}

/// Compresses at the best level. This is for bytes that must still fit where they did at that level, such as
/// Helm's record of a release.
pub fn compress_tightly(bytes: &[u8]) -> Vec<u8> {
    compress_at(bytes, Compression::best())
}

fn compress_at(bytes: &[u8], level: Compression) -> Vec<u8> {
    let mut packed = Vec::new();
    GzEncoder::new(bytes, level).read_to_end(&mut packed).expect("memory can be read");
    packed
}

/// `None` if the bytes are not whole gzip, or unpack to over `most` bytes.
pub fn decompress(packed: &[u8], most: u64) -> Option<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = GzDecoder::new(packed).take(most + 1).read_to_end(&mut bytes).ok()?;
    (read as u64 <= most).then_some(bytes)
}
