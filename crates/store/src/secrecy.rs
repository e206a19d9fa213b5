//! What a state store keeps so that old secrets stay hidden: their values for a while, and their paths.

use furrow_core::secrecy::SecretPaths;
use furrow_core::{Digest, HashKey, Masker, Secrets};

use crate::{Blob, Error, Head, StateStore};

/// How many previous values are kept while the resources have not matched their inputs.
const PREVIOUS_SECRETS: usize = 256;

/// A record of secret paths that is stored, and that the head is about to point at.
pub struct StoredPaths {
    blob: Option<Blob>,
    is_complete: bool,
}

impl StoredPaths {
    /// Makes the head point at this record.
    pub(crate) fn put_in(&self, head: &mut Head) {
        (head.secret_paths, head.knows_secret_paths) = (self.blob.clone(), self.is_complete);
    }
}

impl StateStore {
    /// Remembers the present secret inputs, if they are known, and returns them with the previous
    /// ones: a plan or an error can quote a value long after its Secret has changed.
    pub async fn remember(&mut self, present: Option<&Secrets>) -> Result<Secrets, Error> {
        let known: Vec<String> = loop {
            let blob = self.head().secrets.clone();
            match self.get_json(blob.as_ref()).await {
                Err(Error::Conflict) => self.refresh().await?,
                // A damaged list can't be recovered, so it is dropped. The values that are still in use are in
                // the state.
                Err(Error::Damaged(_)) => {
                    self.set(|head| drop(head.secrets.take_if(|now| Some(&*now) == blob.as_ref())))
                        .await?
                }
                known => break known?.unwrap_or_default(),
            }
        };
        let Some(present) = present else { return Ok(known.into_iter().collect()) };
        let mut all: Vec<String> = present.expose().map(Into::into).collect();
        let previous: Vec<String> =
            known.into_iter().filter(|value| all.binary_search(value).is_err()).collect();
        all.extend(previous.into_iter().take(PREVIOUS_SECRETS));
        if !all.is_empty() {
            let blob = self.put_json(&all, self.head().secrets.as_ref()).await?;
            self.set(|head| head.secrets = Some(blob.clone())).await?;
        }
        Ok(all.into_iter().collect())
    }

    /// Removes previous values that nothing can quote any more.
    pub async fn forget_secrets(&mut self, forgotten: &Secrets) -> Result<(), Error> {
        if forgotten.is_empty() {
            return Ok(());
        }
        let kept = self.remember(None).await?.without(forgotten);
        let blob = match kept.is_empty() {
            true => None,
            false => Some(self.put_json(&kept, self.head().secrets.as_ref()).await?),
        };
        self.set(|head| head.secrets.clone_from(&blob)).await
    }

    /// The record of the paths that hold secrets. One that is damaged counts as never made.
    pub async fn secret_paths(&self) -> Result<SecretPaths, Error> {
        match self.latest(|head| head.secret_paths.as_ref()).await {
            Err(Error::Damaged(_)) => Ok(SecretPaths::default()),
            found => {
                let mut paths: SecretPaths = found?.unwrap_or_default();
                paths.is_complete = self.head().knows_secret_paths;
                Ok(paths)
            }
        }
    }

    /// Stores a record, unless it is stored already.
    pub async fn put_secret_paths(&self, paths: &SecretPaths) -> Result<StoredPaths, Error> {
        let is_stored = self.head().secret_paths.is_some() && self.secret_paths().await? == *paths;
        let blob = match paths.is_empty() {
            true => None,
            false if is_stored => self.head().secret_paths.clone(),
            false => Some(self.put_json(paths, None).await?),
        };
        Ok(StoredPaths { blob, is_complete: paths.is_complete })
    }

    /// The key of the aliases of secret names. A runner gets it, so it is not the key of the plans' ids.
    pub fn alias_key(&self) -> HashKey {
        self.head().key.derive(&Digest::of("aliases"))
    }

    /// Finds the secrets that it remembers, and gives secret names their aliases.
    pub async fn masker(&mut self) -> Result<Masker, Error> {
        let (secrets, paths) = (self.remember(None).await?, self.secret_paths().await?);
        Ok(Masker::new(&secrets).with_aliases(paths.aliases, Some(self.alias_key())))
    }
}
