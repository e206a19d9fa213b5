//! Telling a folder that Terragrunt runs, by the names of its files.

use std::path::Path;

use furrow_core::formats::hcl::is_code;
use furrow_core::terragrunt::{Role, STACK_FILE, UNIT_FILE};

use crate::Snapshot;

impl Snapshot {
    /// Whether there is a file at this path, through any link.
    pub fn has_file(&self, path: &str) -> bool {
        self.resolve("", path).is_some_and(|path| self.file(&path).is_some())
    }

    /// What the folder at `path` is to Terragrunt, if anything.
    pub fn terragrunt_role(&self, path: &str) -> Option<Role> {
        let folder = self.resolve("", path)?;
        let has = |folder: &str, name: &str| self.has_file(&format!("./{folder}/{name}"));
        if has(&folder, UNIT_FILE) {
            return Some(Role::Unit);
        }
        if has(&folder, STACK_FILE) {
            return Some(Role::Stack);
        }
        let mut above = Path::new(&folder).ancestors().skip(1).filter_map(Path::to_str);
        let stack = above.find(|one| has(one, STACK_FILE))?;
        (!self.under(&folder).any(|file| is_code(file.path))).then(|| Role::Generated(stack.into()))
    }
}
