//! The engines' dependency lock file, and what a Stack has chosen to run with.

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::{EngineName, EngineStatus};
use hcl_edit::expr::Expression;
use hcl_edit::structure::{Attribute, Block, Body};
use hcl_edit::{Ident, expr};
use serde::{Deserialize, Serialize};

use crate::formats::hcl::with_stack;

/// The engine and the providers that a Stack runs with, which change only when that is asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Toolchain {
    /// The engine and its exact version.
    pub engine: EngineStatus,
    /// The providers.
    pub providers: LockFile,
    /// The version of Terragrunt, if that is used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terragrunt: Option<String>,
}

impl Toolchain {
    /// A sentence for the engine, and for each provider, whose version is not that of `earlier`.
    pub fn changes_since(&self, earlier: &Self) -> Vec<String> {
        let (old, new, mut changes) = (&earlier.engine, &self.engine, Vec::new());
        if old != new {
            changes.push(format!(
                "The engine changes from {:?} {} to {:?} {}",
                old.name, old.version, new.name, new.version
            ));
        }
        if let Some((old, new)) = earlier
            .terragrunt
            .as_ref()
            .zip(self.terragrunt.as_ref())
            .filter(|(old, new)| old != new)
        {
            changes.push(format!("Terragrunt changes from {old} to {new}"));
        }
        // Each engine has the same provider under its own registry's name.
        let name = |address: &'_ str| address.split_once('/').map(|(_, name)| name.to_owned());
        for (address, new) in &self.providers.0 {
            let mut olds = earlier.providers.0.iter();
            let twin = olds.find(|(other, _)| name(other) == name(address)).map(|(_, old)| old);
            let old = earlier.providers.0.get(address).or(twin);
            if let Some(old) = old.filter(|old| old.version != new.version) {
                changes.push(format!(
                    "The provider {address} changes from {} to {}",
                    old.version, new.version
                ));
            }
        }
        changes
    }
}

/// Each provider by its address.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct LockFile(pub BTreeMap<String, Locked>);

/// One provider's version, and the hashes that its packages may have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Locked {
    /// The version.
    pub version: String,
    /// Each is `h1:` for a package's files, or `zh:` for its zip archive.
    pub hashes: BTreeSet<String>,
}

/// Whether the text is fit to be parts of a path below a folder.
fn is_plain(text: &str, parts: usize) -> bool {
    let is_part = |part: &str| {
        part.starts_with(char::is_alphanumeric)
            && part.chars().all(|c| c.is_alphanumeric() || "-_.:+".contains(c))
    };
    text.split('/').count() == parts && text.split('/').all(is_part)
}

impl LockFile {
    /// `None` if the text is not a plain lock file. The engine is then the one to say why.
    pub fn parse(text: &str) -> Option<Self> {
        with_stack(|| Self::read(text))
    }

    fn read(text: &str) -> Option<Self> {
        let body: Body = text.parse().ok()?;
        let entry = |block: &Block| {
            let value = |name| block.body.get_attribute(name).map(|attribute| &attribute.value);
            let (address, version) = (block.labels.first()?.as_str(), value("version")?.as_str()?);
            let listed = value("hashes").and_then(Expression::as_array).into_iter().flatten();
            let hashes = listed.map(|hash| hash.as_str().map(Into::into)).collect::<Option<_>>()?;
            (is_plain(address, 3) && is_plain(version, 1))
                .then(|| (address.into(), Locked { version: version.into(), hashes }))
        };
        body.get_blocks("provider").map(entry).collect::<Option<_>>().map(Self)
    }

    /// Returns this lock file's entries, plus the entries of `chosen` for providers that it does not list.
    ///
    /// OpenTofu gets a provider from another registry address than Terraform does, and as another build. So an
    /// entry that Terraform wrote gives OpenTofu the version, but none of the hashes.
    pub fn with(&self, chosen: &Self, engine: EngineName) -> Self {
        let mut all = chosen.0.clone();
        for (address, locked) in self.0.iter().filter(|_| engine == EngineName::OpenTofu) {
            let Some(name) = address.strip_prefix("registry.terraform.io/") else { continue };
            let theirs = Locked { version: locked.version.clone(), hashes: BTreeSet::new() };
            let entry =
                all.entry(format!("registry.opentofu.org/{name}")).or_insert(theirs.clone());
            if entry.version != theirs.version {
                *entry = theirs;
            }
        }
        all.extend(self.0.clone());
        Self(all)
    }

    /// The file's text.
    pub fn to_text(&self) -> String {
        let block = |(address, locked): (&String, &Locked)| {
            let hashes: expr::Array = locked.hashes.iter().map(String::as_str).collect();
            let block = Block::builder(Ident::new("provider"))
                .label(address.as_str())
                .attribute(Attribute::new(Ident::new("version"), locked.version.as_str()));
            match hashes.is_empty() {
                true => block.build(),
                false => block.attribute(Attribute::new(Ident::new("hashes"), hashes)).build(),
            }
        };
        Body::builder().blocks(self.0.iter().map(block)).build().to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_file_as_windows_saves_it_is_read_and_written_again() {
        let text = "# Note\r\nprovider \"a.io/b/c\" {\r\n  version = \"1.0.0\"\r\n  \
                    constraints = \">= 1\"\r\n  hashes = [\r\n    \"h1:x=\",\r\n    \"zh:y\",\r\n  ]\r\n}\r\n";
        let lock = LockFile::parse(text).unwrap();
        assert_eq!(lock.0["a.io/b/c"].hashes, ["h1:x=".into(), "zh:y".into()].into());
        assert_eq!(LockFile::parse(&lock.to_text()), Some(lock));
    }

    #[test]
    fn a_name_that_would_leave_a_folder_is_not_read() {
        for (address, version) in [("a.io/../c", "1.0.0"), ("a.io/b/c", "../1"), ("/b/c", "1")] {
            let text = format!("provider \"{address}\" {{ version = \"{version}\" }}");
            assert_eq!(LockFile::parse(&text), None, "{text}");
        }
    }

    #[test]
    fn a_long_lock_file_is_read_and_a_deep_one_is_not() {
        let block = |number: usize| {
            format!("provider \"a.io/b/c{number}\" {{\nversion = \"1\"\nhashes = []\n}}\n")
        };
        let long = String::from_iter((0..300).map(block));
        assert_eq!(LockFile::parse(&long).unwrap().0.len(), 300);
        let deep = format!("a = {}{}", "[".repeat(10_000), "]".repeat(10_000));
        assert_eq!(LockFile::parse(&deep), None);
    }
}
