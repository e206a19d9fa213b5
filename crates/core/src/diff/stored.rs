//! A diff as text that fits a ConfigMap.

use std::io;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::Diff;
use crate::formats::gzip;
use crate::printable;

/// A diff as it is kept.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Stored {
    /// JSON, which `kubectl` can show.
    Plain(String),
    /// The same through gzip and base64, where it would not fit.
    Packed(String),
}

impl Stored {
    /// A ConfigMap holds a mebibyte, and the rules' verdicts are added later.
    pub(super) const MAX_BYTES: usize = 768 * 1024;

    /// The form in which this diff is kept.
    pub fn of(diff: &Diff) -> io::Result<Self> {
        let json = printable(&serde_json::to_string(diff)?);
        if json.len() <= Self::MAX_BYTES {
            return Ok(Self::Plain(json));
        }
        let packed = STANDARD.encode(gzip::compress(json.as_bytes()));
        Ok(if packed.len() < json.len() { Self::Packed(packed) } else { Self::Plain(json) })
    }

    /// The text, in either form.
    pub fn text(&self) -> &str {
        let (Self::Plain(text) | Self::Packed(text)) = self;
        text
    }

    pub(super) fn fits(&self) -> bool {
        self.text().len() <= Self::MAX_BYTES
    }

    /// Decodes the diff. Returns `None` if the text is not a valid diff.
    pub fn read(&self) -> Option<Diff> {
        match self {
            Self::Plain(json) => serde_json::from_str(json).ok(),
            Self::Packed(text) => {
                let packed = STANDARD.decode(text).ok()?;
                // Anyone who can write ConfigMaps could make one that unpacks to a gigabyte.
                let json = gzip::decompress(&packed, 2 * Diff::MAX_BYTES as u64)?;
                serde_json::from_slice(&json).ok()
            }
        }
    }
}
