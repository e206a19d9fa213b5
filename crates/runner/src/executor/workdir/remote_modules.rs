//! Telling when a remote module has moved. No lock file covers one that follows a branch or a range.

use std::fs::File;
use std::io;

use furrow_core::{Digest, Hasher};
use walkdir::{DirEntry, WalkDir};

use super::folder::{Folder, remove};

const FETCHED: &str = ".terraform/modules";

impl Folder {
    /// The digest of the code of the modules that `init` or Terragrunt has fetched, if any. Their other
    /// files are left out, since a plan may write among them.
    pub(crate) fn remote_modules(&self) -> io::Result<Option<Digest>> {
        let (mut hasher, mut has_any) = (Hasher::default(), false);
        let modules = (self.module().join(FETCHED), Vec::new());
        for (root, made) in [&modules].into_iter().chain(&self.fetched_source) {
            let entries = WalkDir::new(root).sort_by_file_name().into_iter();
            let is_fetched = |entry: &DirEntry| {
                entry.file_name() != ".git"
                    && entry.file_name() != ".terraform"
                    && !made.iter().any(|file| file == entry.path())
            };
            for entry in entries.filter_entry(is_fetched).flatten() {
                if entry.file_type().is_file()
                    && furrow_core::formats::hcl::is_code(&entry.file_name().to_string_lossy())
                {
                    let name = entry.path().strip_prefix(root).unwrap_or(entry.path());
                    hasher.part(name.as_os_str().as_encoded_bytes());
                    hasher.part(Digest::of_all(File::open(entry.path())?)?.as_str());
                    has_any = true;
                }
            }
        }
        Ok(has_any.then(|| hasher.digest()))
    }

    /// Has the modules fetched again, unless they are those that the Stack's last plan had. Two
    /// runners with different ones would each undo what the other applies.
    pub(crate) fn forget_other_modules(&mut self, last: &str) -> io::Result<()> {
        if self.remote_modules()?.is_some_and(|own| own.as_str() != last) {
            remove(&self.module().join(FETCHED))?;
            self.stamp.init.clear();
            self.distrust();
        }
        Ok(())
    }
}
