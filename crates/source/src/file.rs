//! One file of a snapshot. The bytes of one from Git stay in the repository until they are read.

use std::io::{self, Read};
use std::sync::{Arc, OnceLock};

use furrow_api::Reason;
use furrow_core::{Digest, Problem};

use crate::lfs::{LargeFile, Pointer};
use crate::objects::Objects;
use crate::snapshot::refused;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Plain,
    Executable,
    /// The content is the link's target.
    Link,
}

impl Kind {
    /// The kind of a file that has no mode: a script is executable.
    pub fn of_text(content: &[u8]) -> Self {
        if content.starts_with(b"#!") { Self::Executable } else { Self::Plain }
    }
}

/// A file, apart from its path.
#[derive(Clone)]
pub(crate) struct Entry {
    pub kind: Kind,
    pub size: u64,
    /// Equal ids mean equal bytes. It is Git's for a file from Git.
    pub id: Box<str>,
    /// Its path, if that is not UTF-8.
    pub raw_path: Option<Box<[u8]>>,
    bytes: Bytes,
    digest: OnceLock<Digest>,
}

#[derive(Clone)]
enum Bytes {
    Held(Arc<[u8]>),
    InGit(Arc<Objects>),
    InLfs(Box<LargeFile>),
}

impl Entry {
    pub fn held(kind: Kind, content: &[u8]) -> Self {
        let (digest, size, bytes) =
            (Digest::of(content), content.len() as u64, Bytes::Held(content.into()));
        Self {
            kind,
            size,
            id: digest.as_str().into(),
            raw_path: None,
            bytes,
            digest: digest.into(),
        }
    }

    /// A link's target is needed for every path that leads through it, and so is read at once.
    pub fn in_git(kind: Kind, id: &str, size: u64, objects: &Arc<Objects>) -> io::Result<Self> {
        const LONGEST_TARGET: u64 = 4096;
        if kind == Kind::Link {
            let mut target = Vec::new();
            objects.read(id, size, |bytes| bytes.take(LONGEST_TARGET).read_to_end(&mut target))?;
            return Ok(Self::held(kind, &target));
        }
        let (bytes, digest) = (Bytes::InGit(objects.clone()), OnceLock::new());
        Ok(Self { kind, size, id: id.into(), raw_path: None, bytes, digest })
    }

    pub fn in_lfs(kind: Kind, file: LargeFile) -> Self {
        let (size, digest) = (file.pointer.size, file.pointer.digest.clone());
        let (id, bytes) = (digest.as_str().into(), Bytes::InLfs(file.into()));
        Self { kind, size, id, raw_path: None, bytes, digest: digest.into() }
    }

    /// Where its bytes are, if that is in Git LFS.
    pub fn large_file(&self) -> Option<&LargeFile> {
        match &self.bytes {
            Bytes::InLfs(file) => Some(file),
            _ => None,
        }
    }

    /// Whether it is the pointer to a file in Git LFS, in a source that has no way to that file.
    pub fn is_bare_pointer(&self) -> bool {
        matches!(&self.bytes, Bytes::Held(bytes) if Pointer::SIZES.contains(&self.size) && Pointer::parse(bytes).is_some())
    }

    /// Where it leads, if it is a link.
    pub fn target(&self) -> Option<&[u8]> {
        match (self.kind, &self.bytes) {
            (Kind::Link, Bytes::Held(target)) => Some(target),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct File<'a> {
    pub path: &'a str,
    pub entry: &'a Entry,
}

impl PartialEq for File<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.path, self.entry.kind, &self.entry.id)
            == (other.path, other.entry.kind, &other.entry.id)
    }
}

impl File<'_> {
    /// The largest file that is read whole: code, variables and values.
    pub const MAX_READ: u64 = 64 << 20;

    pub fn raw_path(&self) -> &[u8] {
        self.entry.raw_path.as_deref().unwrap_or(self.path.as_bytes())
    }

    /// Gives `take` its bytes. This blocks.
    pub fn stream<T>(
        &self,
        take: impl FnOnce(&mut dyn Read) -> io::Result<T>,
    ) -> Result<T, Problem> {
        let taken = match &self.entry.bytes {
            Bytes::Held(bytes) => take(&mut &bytes[..]),
            Bytes::InGit(objects) => objects.read(&self.entry.id, self.entry.size, take),
            Bytes::InLfs(file) => file.open().and_then(|mut bytes| take(&mut bytes)),
        };
        taken.map_err(|error| {
            Problem::new(Reason::SourceUnavailable, format!("Can't read {:?}: {error}", self.path))
        })
    }

    pub fn read(&self) -> Result<Vec<u8>, Problem> {
        if self.entry.size > Self::MAX_READ {
            return Err(refused(
                self.path,
                &format!("is over {} MiB, the limit", Self::MAX_READ >> 20),
            ));
        }
        let mut content = Vec::new();
        self.stream(|bytes| bytes.read_to_end(&mut content)).map(|_| content)
    }

    pub fn text(&self) -> Result<String, Problem> {
        furrow_core::decode(&self.read()?).map_err(|why| {
            Problem::new(Reason::InvalidInput, format!("The file {:?} {why}", self.path))
        })
    }

    /// The digest of its bytes, wherever they came from.
    pub fn digest(&self) -> Result<&Digest, Problem> {
        if let Some(known) = self.entry.digest.get() {
            return Ok(known);
        }
        let digest = self.stream(|bytes| Digest::of_all(bytes))?;
        Ok(self.entry.digest.get_or_init(|| digest))
    }
}
