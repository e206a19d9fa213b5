//! The copy beside the Stack, in the form that the engines' `kubernetes` backend keeps.

use std::collections::BTreeMap;

use async_trait::async_trait;
use furrow_api::{StackKey, names};
use furrow_core::formats::gzip::{compress, decompress};
use furrow_core::{Digest, HashKey, Holder, State};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{Api, DeleteParams};
use kube::{Client, ResourceExt};

use super::chunks::Chunks;
use super::lease;
use crate::state_store::{CHUNK, MAX_BLOB, to_json};
use crate::{Copy, CopyLocation, Error, Mirror};

const KEY: &str = "tfstate";
/// The most data that a Secret holds.
const MAX_BYTES: usize = 1024 * 1024;
/// The most that is unpacked. Anyone who can write a Secret can offer a gzip bomb.
const MAX_STATE: u64 = 256 << 20;
/// Stands in for a state that does not fit, and is followed by its digest. It is not gzip, so a
/// plain engine fails on it and never finds old or empty state.
const MARKER: &str = "This state is too large for a Secret. Furrow's store has it: ";
/// An annotation beside the marker: how many chunks have the state.
const CHUNKS: &str = "furrow.dev/chunks";
/// A label's value may be this long, and the engines put the suffix in one.
const MAX_SUFFIX: usize = 63;

/// A Secret and a Lease in each Stack's namespace.
pub struct BackendMirror {
    client: Client,
    /// Whether a state that does not fit in one Secret is copied too.
    copies_large: bool,
}

impl BackendMirror {
    /// A mirror in the cluster of `client`. Where a bucket has the store, large states need no copy.
    pub fn new(client: Client, copies_large: bool) -> Self {
        Self { client, copies_large }
    }

    fn chunks(&self, place: &CopyLocation) -> Chunks {
        Chunks::new(self.secrets(&place.stack), &secret_name(place))
    }

    /// The state that a marker stands for, unless it is `known`, and whether its chunks are as they should be.
    async fn behind_marker(
        &self,
        place: &CopyLocation,
        secret: &Secret,
        digest: &str,
        known: Option<&Digest>,
    ) -> Result<(Option<State>, bool), Error> {
        let count = secret.annotations().get(CHUNKS).and_then(|count| count.parse::<usize>().ok());
        let Some(count) = count.filter(|count| *count <= MAX_BLOB as usize / CHUNK + 1) else {
            return Ok((None, !self.copies_large));
        };
        if known.is_some_and(|known| known.as_str() == digest) {
            return Ok((None, self.chunks(place).are_all_there(digest, count).await?));
        }
        let bytes = decompress(&self.chunks(place).read(digest, count).await?, MAX_BLOB);
        let state = bytes.and_then(|bytes| State::parse(bytes).ok());
        Ok((state.filter(|state| state.digest.as_str() == digest), true))
    }

    fn secrets(&self, stack: &StackKey) -> Api<Secret> {
        Api::namespaced(self.client.clone(), &stack.namespace)
    }

    /// The further Secrets over which Terraform splits a large state.
    async fn parts(&self, place: &CopyLocation) -> Result<Vec<Secret>, Error> {
        let (api, mut parts) = (self.secrets(&place.stack), Vec::new());
        while let Some(part) =
            api.get_opt(&format!("{}-part-{}", secret_name(place), parts.len() + 1)).await?
        {
            if !is_labelled_for(&part, place) {
                break;
            }
            parts.push(part);
        }
        Ok(parts)
    }
}

/// A workspace may have characters that a Secret's name can't. No plain engine can use such a one
/// with this backend, and the suffix is then a hash that covers it.
pub(super) fn secret_name(place: &CopyLocation) -> String {
    format!(
        "tfstate-{}-{}",
        place.workspace.to_ascii_lowercase().replace(['_', '.'], "-"),
        place.suffix
    )
}

fn journal_key_name(place: &CopyLocation) -> String {
    journal_key_beside(&secret_name(place))
}

/// The name of the Secret with the journal's key, beside the state's copy of this name.
pub fn journal_key_beside(copy: &str) -> String {
    copy.replacen("tfstate", "furrow-journal", 1)
}

/// Terraform overwrites a Secret that lacks one of these with empty state.
pub(super) fn labels(place: &CopyLocation) -> BTreeMap<String, String> {
    [
        ("app.kubernetes.io/managed-by", "terraform"),
        ("tfstate", "true"),
        ("tfstateSecretSuffix", &place.suffix),
        ("tfstateWorkspace", &place.workspace),
    ]
    .map(|(name, value)| (name.to_owned(), value.to_owned()))
    .into()
}

/// Whether no label says that the Secret is another state's.
fn is_labelled_for(secret: &Secret, place: &CopyLocation) -> bool {
    let agrees =
        |name, value: &String| secret.labels().get(name).is_none_or(|label| label == value);
    agrees("tfstateSecretSuffix", &place.suffix) && agrees("tfstateWorkspace", &place.workspace)
}

/// Whether both engines take `name` as a suffix, and can't confuse it with another Stack's.
fn is_plain(name: &str, workspace: &str) -> bool {
    // Terraform reads a number at the end of the suffix as the index of a part of a split state. A dash in the
    // workspace is ambiguous: `a` joined with `b-c` gives the same name as `a-b` joined with `c`.
    let ends_in_number =
        name.rsplit('-').next().is_some_and(|last| last.bytes().all(|byte| byte.is_ascii_digit()));
    let simple_workspace =
        workspace.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    name.len() <= MAX_SUFFIX && !ends_in_number && simple_workspace
}

fn hashed_suffix(name: &str, workspace: &str) -> String {
    format!("{}-h{}", names::stem(name, 40), names::short_hash(&[name, workspace], 12))
}

fn payload(secret: &Secret) -> &[u8] {
    secret.data.as_ref().and_then(|data| data.get(KEY)).map_or(&[], |bytes| &bytes.0)
}

#[async_trait]
impl Mirror for BackendMirror {
    async fn choose_suffix(&self, stack: &StackKey, workspace: &str) -> Result<String, Error> {
        let place = CopyLocation {
            stack: stack.clone(),
            workspace: workspace.into(),
            suffix: stack.name.clone(),
        };
        let left = match stack.name.len() {
            ..=MAX_SUFFIX => self.secrets(stack).get_opt(&secret_name(&place)).await?,
            _ => None,
        };
        let plain =
            left.map_or(is_plain(&stack.name, workspace), |left| is_labelled_for(&left, &place));
        Ok(if plain { place.suffix } else { hashed_suffix(&stack.name, workspace) })
    }

    fn name(&self, place: &CopyLocation) -> String {
        secret_name(place)
    }

    async fn read(&self, place: &CopyLocation, known: Option<&Digest>) -> Result<Copy, Error> {
        let Some(secret) = self.secrets(&place.stack).get_opt(&secret_name(place)).await? else {
            return Ok(Copy::default());
        };
        let mut packed = payload(&secret).to_vec();
        let marker = packed
            .strip_prefix(MARKER.as_bytes())
            .map(|digest| String::from_utf8_lossy(digest).into_owned());
        let mut bytes = decompress(&packed, MAX_STATE);
        if bytes.is_none() && marker.is_none() {
            self.parts(place).await?.iter().for_each(|part| packed.extend(payload(part)));
            bytes = decompress(&packed, MAX_STATE);
        }
        let (state, is_whole) = match &marker {
            Some(digest) => self.behind_marker(place, &secret, digest, known).await?,
            None => (bytes.and_then(|bytes| State::parse(bytes).ok()), true),
        };
        let unreadable = state.is_none() && marker.is_none() && !packed.is_empty();
        if unreadable {
            // Terraform may be between the parts of a write.
            lease::check_free(&self.client, place).await?;
        }
        Ok(Copy {
            unreadable,
            intact: is_whole
                && labels(place)
                    .iter()
                    .all(|(name, value)| secret.labels().get(name) == Some(value)),
            version: secret.resource_version(),
            state,
            marker,
        })
    }

    async fn write(&self, place: &CopyLocation, state: &State, over: &Copy) -> Result<(), Error> {
        let api = self.secrets(&place.stack);
        let mut packed = compress(state.bytes());
        let mut secret = api.get_opt(&secret_name(place)).await?.unwrap_or_default();
        if secret.resource_version() != over.version {
            return Err(Error::Conflict);
        }
        let had_chunks = secret.annotations_mut().remove(CHUNKS).is_some();
        let has_chunks = packed.len() > MAX_BYTES && self.copies_large;
        if has_chunks {
            let count = self.chunks(place).write(state.digest.as_str(), &packed).await?;
            secret.annotations_mut().insert(CHUNKS.into(), count.to_string());
        }
        if packed.len() > MAX_BYTES {
            packed = format!("{MARKER}{}", state.digest).into_bytes();
        }
        secret.metadata.name = Some(secret_name(place));
        secret.labels_mut().extend(labels(place));
        secret.annotations_mut().insert("encoding".into(), "gzip".into());
        secret.data = Some([(KEY.into(), ByteString(packed))].into());
        super::swap(&api, &secret).await?;
        if had_chunks || has_chunks {
            self.chunks(place).keep_only(has_chunks.then_some(state.digest.as_str())).await?;
        }
        // Terraform would add old parts to the end of the new state.
        for part in self.parts(place).await?.iter().rev() {
            api.delete(&part.name_any(), &DeleteParams::default()).await?;
        }
        Ok(())
    }

    async fn remove(&self, place: &CopyLocation) -> Result<(), Error> {
        let (api, parts) = (self.secrets(&place.stack), self.parts(place).await?);
        for name in parts.iter().rev().map(ResourceExt::name_any).chain([secret_name(place)]) {
            super::delete(&api, &name, &DeleteParams::default()).await?;
        }
        self.chunks(place).keep_only(None).await
    }

    async fn journal_key(&self, place: &CopyLocation) -> Result<Option<HashKey>, Error> {
        let secret = self.secrets(&place.stack).get_opt(&journal_key_name(place)).await?;
        Ok(secret.and_then(|secret| serde_json::from_slice(&secret.data?.get("key")?.0).ok()))
    }

    async fn create_journal_key(&self, place: &CopyLocation, key: &HashKey) -> Result<(), Error> {
        let mut secret = Secret::default();
        secret.metadata.name = Some(journal_key_name(place));
        secret.labels_mut().insert("app.kubernetes.io/managed-by".into(), names::MANAGER.into());
        secret.data = Some([("key".into(), ByteString(to_json(key)?))].into());
        super::swap(&self.secrets(&place.stack), &secret).await.map(drop)
    }

    async fn remove_journal_key(&self, place: &CopyLocation) -> Result<(), Error> {
        super::delete(
            &self.secrets(&place.stack),
            &journal_key_name(place),
            &DeleteParams::default(),
        )
        .await
    }

    async fn holder(&self, place: &CopyLocation) -> Result<Option<Holder>, Error> {
        lease::holder(&self.client, place).await
    }

    async fn lock(&self, place: &CopyLocation, run: &str) -> Result<(), Error> {
        lease::take(&self.client, place, run).await
    }

    async fn unlock(&self, place: &CopyLocation, run: &str) -> Result<(), Error> {
        lease::free(&self.client, place, run).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_the_engines_refuse_or_confuse_get_a_suffix_that_they_take() {
        let long = "a".repeat(64);
        for (name, workspace) in
            [("app-1", "default"), (&long, "default"), ("c", "a-b"), ("c", "Prod"), ("7", "a")]
        {
            assert!(!is_plain(name, workspace), "{name} in {workspace}");
            assert!(is_plain(&hashed_suffix(name, workspace), "default"), "{name} in {workspace}");
        }
        assert!(is_plain("b-c", "a") && is_plain("app-v1", "default"));
    }
}
