//! Hashes of content, plain and keyed.

use std::fmt;
use std::io::{self, Read};

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

/// The SHA-256 of some bytes, in hex.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Digest(String);

impl Digest {
    /// The digest of these bytes.
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self(hex::encode(Sha256::digest(bytes)))
    }

    /// The digest of all that `reader` gives.
    pub fn of_all(mut reader: impl Read) -> io::Result<Self> {
        let (mut hash, mut buffer) = (Sha256::new(), vec![0; 1 << 16]);
        while let count @ 1.. = reader.read(&mut buffer)? {
            hash.update(&buffer[..count]);
        }
        Ok(Self(hex::encode(hash.finalize())))
    }

    /// The 64 hex digits.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for Digest {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let valid = text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
        valid.then_some(Self(text)).ok_or("a digest is 64 hexadecimal digits")
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// Hashes a list of parts, so that no two lists run together into the same bytes.
#[derive(Default)]
pub struct Hasher(Sha256);

impl Hasher {
    /// Adds one part.
    pub fn part(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.0.update((bytes.as_ref().len() as u64).to_be_bytes());
        self.0.update(bytes);
        self
    }

    /// The digest of the parts so far.
    pub fn digest(&self) -> Digest {
        Digest(hex::encode(self.0.clone().finalize()))
    }
}

/// A Stack's secret key. Every digest that people can see is keyed with it, since a plain hash of
/// a weak password can be guessed.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct HashKey(String);

impl HashKey {
    /// A key from random bytes.
    pub fn new(random: [u8; 32]) -> Self {
        Self(hex::encode(random))
    }

    /// Another key, from which this one can't be found.
    pub fn derive(&self, purpose: &Digest) -> Self {
        Self(Hasher::default().part(&self.0).part(purpose.as_str()).digest().to_string())
    }

    /// The key as a cipher takes it.
    pub fn to_bytes(&self) -> [u8; 32] {
        Sha256::digest(&self.0).into()
    }

    /// The first 8 bytes of the keyed hash of `digest`.
    pub fn sign(&self, digest: &Digest) -> [u8; 8] {
        let mut mac = Hmac::<Sha256>::new_from_slice(self.0.as_bytes())
            .expect("HMAC takes a key of any length");
        mac.update(digest.0.as_bytes());
        let hash = mac.finalize().into_bytes();
        std::array::from_fn(|index| hash[index])
    }

    /// The same, in hex.
    pub fn seal(&self, digest: &Digest) -> String {
        hex::encode(self.sign(digest))
    }
}

impl fmt::Debug for HashKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("HashKey(..)")
    }
}
