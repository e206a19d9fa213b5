//! The copy of the current state that a plain engine can use, and its lock.

use async_trait::async_trait;
use furrow_api::StackKey;
use furrow_core::{Digest, HashKey, Holder, State};

use crate::Error;

/// Where one Stack's copy stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CopyLocation {
    /// The Stack.
    pub stack: StackKey,
    /// Its workspace.
    pub workspace: String,
    /// What tells this copy from others in the namespace.
    pub suffix: String,
}

/// What is at a copy's location.
#[derive(Default)]
pub struct Copy {
    /// The state. `None` if there is none, or only the marker for one that is too large.
    pub state: Option<State>,
    /// The version that a guarded write must name. `None` if nothing stands there.
    pub version: Option<String>,
    /// Whether there are bytes that are neither a state nor the marker.
    pub unreadable: bool,
    /// Whether a plain engine would find it as it is. If not, it is written again.
    pub intact: bool,
    /// The digest of the state that the marker stands for.
    pub marker: Option<String>,
}

/// Keeps the copy, and the lock that Furrow shares with plain engines.
#[async_trait]
pub trait Mirror: Send + Sync {
    /// The suffix for a Stack that has none yet: that of state left by a plain engine, if any.
    async fn choose_suffix(&self, stack: &StackKey, workspace: &str) -> Result<String, Error>;

    /// The name under which people find the copy.
    fn name(&self, place: &CopyLocation) -> String;

    /// Reads the copy. A large one is not unpacked if it is `known`, and only its marker is returned.
    async fn read(&self, place: &CopyLocation, known: Option<&Digest>) -> Result<Copy, Error>;

    /// Replaces the copy that was read as `over`; else [`Error::Conflict`].
    async fn write(&self, place: &CopyLocation, state: &State, over: &Copy) -> Result<(), Error>;

    /// Removes the copy.
    async fn remove(&self, place: &CopyLocation) -> Result<(), Error>;

    /// The key of the journal, if one stands beside the copy.
    async fn journal_key(&self, place: &CopyLocation) -> Result<Option<HashKey>, Error>;

    /// Puts one there, where there is none; else [`Error::Conflict`].
    async fn create_journal_key(&self, place: &CopyLocation, key: &HashKey) -> Result<(), Error>;

    /// Removes it.
    async fn remove_journal_key(&self, place: &CopyLocation) -> Result<(), Error>;

    /// Who has the lock, if that can be told.
    async fn holder(&self, place: &CopyLocation) -> Result<Option<Holder>, Error>;

    /// Takes the lock in this name, or finds that it has this name; else [`Error::Locked`].
    async fn lock(&self, place: &CopyLocation, run: &str) -> Result<(), Error>;

    /// Frees the lock if it has that name.
    async fn unlock(&self, place: &CopyLocation, run: &str) -> Result<(), Error>;
}
