//! The file: a tar archive, in gzip, encrypted with age to a passphrase. So `age -d FILE | tar -xz` opens it.
//!
//! ```text
//! format          the version of this layout
//! objects/N.json  the cluster's objects
//! parts/KEY       the store's blobs and segments
//! roots/KEY       the store's heads and claims
//! summary.json    last, so that it shows that nothing is missing
//! ```

use std::fmt;
use std::io::{self, BufReader, Read, Write};

use age::DecryptError;
use age::secrecy::SecretString;
use age::stream::StreamWriter;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Error;

const FORMAT: &str = "furrow-backup 1\n";
const SUMMARY: &str = "summary.json";
/// No object of Kubernetes' or of the store's is near this size.
const MAX_ITEM: u64 = 16 << 20;
/// The cost of scrypt for new backups, as a power of two. It takes 128 MiB of memory. Reading a backup accepts
/// up to `MAX_WORK_FACTOR`, which takes 1 GiB.
const WORK_FACTOR: u8 = 17;
const MAX_WORK_FACTOR: u8 = 20;

/// The key of a backup. It can't be printed.
#[derive(Clone)]
pub struct Passphrase(SecretString);

impl Passphrase {
    /// The text without the space around it, which editors and shells add. `None` if that leaves nothing.
    pub fn new(text: &str) -> Option<Self> {
        Some(text.trim()).filter(|text| !text.is_empty()).map(|text| Self(text.into()))
    }
}

/// What a backup has.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Summary {
    /// When it was begun.
    pub made: Timestamp,
    /// Furrow's own namespace at the time.
    pub home: String,
    /// How many Stacks and Releases.
    pub subjects: usize,
    /// How many objects in all.
    pub objects: usize,
    /// How many states.
    pub states: usize,
    /// The keys that were damaged or missing in the store itself.
    pub damaged: Vec<String>,
}

impl Summary {
    pub(crate) fn new(home: &str) -> Self {
        Self {
            made: Timestamp::now(),
            home: home.into(),
            subjects: 0,
            objects: 0,
            states: 0,
            damaged: Vec::new(),
        }
    }

    /// Whether it has no Stack, no Release and no state.
    pub fn is_empty(&self) -> bool {
        self.subjects == 0 && self.states == 0
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { subjects, objects, states, .. } = self;
        write!(
            f,
            "Stacks and Releases: {subjects}, other objects: {}, states: {states}",
            objects.saturating_sub(*subjects)
        )
    }
}

pub(crate) enum Item {
    Object(Value),
    Part(String, Vec<u8>),
    Root(String, Vec<u8>),
}

pub(crate) struct Writer<W: Write> {
    tar: tar::Builder<GzEncoder<StreamWriter<W>>>,
    objects: usize,
}

impl<W: Write> Writer<W> {
    pub fn new(to: W, Passphrase(passphrase): &Passphrase) -> io::Result<Self> {
        let mut recipient = age::scrypt::Recipient::new(passphrase.clone());
        recipient.set_work_factor(WORK_FACTOR);
        let encryptor = age::Encryptor::with_recipients([&recipient as _].into_iter())
            .map_err(io::Error::other)?;
        let tar =
            tar::Builder::new(GzEncoder::new(encryptor.wrap_output(to)?, Compression::fast()));
        let mut writer = Self { tar, objects: 0 };
        writer.file("format", FORMAT.as_bytes())?;
        Ok(writer)
    }

    fn file(&mut self, path: &str, bytes: &[u8]) -> io::Result<()> {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o600);
        self.tar.append_data(&mut header, path, bytes)
    }

    pub fn add(&mut self, item: Item) -> io::Result<()> {
        match item {
            Item::Object(object) => {
                self.objects += 1;
                self.file(&format!("objects/{}.json", self.objects), object.to_string().as_bytes())
            }
            Item::Part(key, bytes) => self.file(&format!("parts/{key}"), &bytes),
            Item::Root(key, bytes) => self.file(&format!("roots/{key}"), &bytes),
        }
    }

    pub fn finish(mut self, summary: &Summary) -> io::Result<()> {
        self.file(SUMMARY, &serde_json::to_vec(summary)?)?;
        self.tar.into_inner()?.finish()?.finish()?.flush()
    }
}

/// Hands each item to `take`, and returns the summary once the file has proved to be whole.
pub(crate) fn read(
    from: impl Read,
    Passphrase(passphrase): &Passphrase,
    mut take: impl FnMut(Item) -> io::Result<()>,
) -> Result<Summary, Error> {
    let mut identity = age::scrypt::Identity::new(passphrase.clone());
    identity.set_max_work_factor(MAX_WORK_FACTOR);
    let mut from = BufReader::new(from);
    if !io::BufRead::fill_buf(&mut from)?.starts_with(b"age-encryption.org/") {
        return Err(Error::NotABackup);
    }
    let decrypted = age::Decryptor::new_buffered(from)
        .and_then(|file| file.decrypt([&identity as _].into_iter()));
    let decrypted = decrypted.map_err(|error| match error {
        DecryptError::DecryptionFailed => Error::WrongPassphrase,
        DecryptError::NoMatchingKeys => Error::NotABackup,
        _ => Error::Damaged("its header can't be read".into()),
    })?;
    let damaged = |_| Error::Damaged("it has been changed or cut short".into());
    let mut decrypted = BufReader::new(decrypted);
    if !io::BufRead::fill_buf(&mut decrypted).map_err(damaged)?.starts_with(b"\x1f\x8b") {
        return Err(Error::NotABackup);
    }
    let (mut tar, mut summary) = (tar::Archive::new(GzDecoder::new(decrypted)), None);
    for (place, entry) in tar.entries().map_err(damaged)?.enumerate() {
        let (entry, mut bytes) = (entry.map_err(damaged)?, Vec::new());
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        entry.take(MAX_ITEM).read_to_end(&mut bytes).map_err(damaged)?;
        let unreadable = |_| Error::Damaged(format!("{path} can't be read"));
        match path.split_once('/') {
            _ if place == 0 && bytes == FORMAT.as_bytes() => {}
            _ if place == 0 && bytes.starts_with(b"furrow-backup ") => return Err(Error::Later),
            _ if place == 0 => return Err(Error::NotABackup),
            Some(("objects", _)) => {
                take(Item::Object(serde_json::from_slice(&bytes).map_err(unreadable)?))?
            }
            Some(("parts", key)) => take(Item::Part(key.into(), bytes))?,
            Some(("roots", key)) => take(Item::Root(key.into(), bytes))?,
            _ => summary = Some(serde_json::from_slice(&bytes).map_err(unreadable)?),
        }
    }
    // Only the last bytes show that the encryption ends where it should.
    let mut rest = tar.into_inner();
    io::copy(&mut rest, &mut io::sink())
        .and_then(|_| io::copy(&mut rest.into_inner(), &mut io::sink()))
        .map_err(damaged)?;
    summary.ok_or_else(|| Error::Damaged("it has no summary".into()))
}
