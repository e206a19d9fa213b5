//! What a plan was seen to read of its source.
//!
//! The code of a module does not tell which files it uses: a path can come from a variable, and a
//! provider or a script can read any. So the runner watches each plan, and a commit is skipped only
//! if it changes nothing that was seen.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// How much of a path a plan depends on. Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Read {
    /// Whether it is there, what it is, and its size.
    Checked,
    /// A file's content.
    Opened,
    /// The names in a folder.
    Listed,
    /// All that is at it or below it. This stands in where nothing more exact is known.
    Whole,
}

/// Paths from the source's root, of which some may not exist.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Reads(BTreeMap<String, Read>);

impl Reads {
    /// The most paths that are kept for a Stack.
    const MOST: usize = 500;

    /// The reads of a plan that could not be watched.
    pub fn everything() -> Self {
        Self([(String::new(), Read::Whole)].into())
    }

    /// Adds one.
    pub fn add(&mut self, path: &str, read: Read) {
        let known = self.0.entry(path.into()).or_insert(read);
        *known = read.max(*known);
    }

    /// Adds all of another plan's.
    pub fn extend(&mut self, other: &Self) {
        other.iter().for_each(|(path, read)| self.add(path, read));
    }

    /// Each, in the order of their paths.
    pub fn iter(&self) -> impl Iterator<Item = (&str, Read)> {
        self.0.iter().map(|(path, read)| (path.as_str(), *read))
    }

    /// Those that pass the test. If they are too many, whole folders stand for the deepest.
    pub fn keeping(&self, test: impl Fn(&str, Read) -> bool) -> Self {
        let mut kept = self.clone();
        kept.0.retain(|path, read| test(path, *read));
        while kept.0.len() > Self::MOST {
            let depth = |path: &str| path.matches('/').count();
            let deepest = kept.0.keys().map(|path| depth(path)).max();
            for (path, read) in std::mem::take(&mut kept.0) {
                match Some(depth(&path)) == deepest {
                    true => kept.add(path.rsplit_once('/').map_or("", |(up, _)| up), Read::Whole),
                    false => kept.add(&path, read),
                }
            }
        }
        kept
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn too_many_paths_become_their_folder() {
        let mut reads = Reads::default();
        reads.add("site.yaml", Read::Opened);
        (0..1000).for_each(|number| reads.add(&format!("zones/{number}.yaml"), Read::Opened));
        let kept = reads.keeping(|_, _| true);
        let expected = [("site.yaml", Read::Opened), ("zones", Read::Whole)];
        assert_eq!(Vec::from_iter(kept.iter()), expected);
    }
}
