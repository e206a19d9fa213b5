//! Keeping what the resources were last made to match, and destroying them from that. The
//! repository and the Secrets are often deleted along with the Stack, or before it.

use std::collections::BTreeMap;
use std::sync::Arc;

use furrow_api::{Action, Reason};
use furrow_core::credentials::access::HostKeys;
use furrow_core::{Inputs, Problem};
use furrow_source::{Checkout, Layout, Snapshot, run_blocking};
use furrow_store::{Applied, Blob, StateStore};
use serde::{Deserialize, Serialize};

use crate::driver;
use crate::inputs::gather::gather;
use crate::lookup::Lookup;
use crate::resolved::Resolved;

/// The most bytes of a module's files that are kept. A larger one is destroyed from its source.
const MAX_FILES: u64 = 32 * 1024 * 1024;
/// The most that a plan's folder may take in the store to be kept for its remote modules.
const MAX_BUNDLE: u64 = 8 * 1024 * 1024;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Recipe {
    revision: String,
    path: String,
    var_files: Vec<String>,
    inputs: Inputs,
}

fn unusable(why: impl std::fmt::Display) -> Problem {
    Problem::new(
        Reason::StorageFailed,
        format!("What was last applied can't be stored or read: {why}"),
    )
}

/// `header` as a line of JSON, and then the module's files as a tar archive. Also says whether those
/// are few enough to be in it.
pub(super) async fn pack(
    header: &impl Serialize,
    resolved: &Resolved,
) -> Result<(Vec<u8>, bool), Problem> {
    let mut bytes = serde_json::to_vec(header).map_err(unusable)?;
    bytes.push(b'\n');
    let files = resolved.checkout.snapshot.only(&resolved.module.used_paths())?;
    if files.size > MAX_FILES {
        return Ok((bytes, false));
    }
    let write = move || files.write_archive(&mut bytes).map(|()| (bytes, true));
    run_blocking(write).await.map_err(unusable)?
}

/// The header and the archive in what [`pack`] has made.
pub(super) fn unpack<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Result<(T, &[u8]), Problem> {
    let (json, archive) =
        bytes.split_at(bytes.iter().position(|byte| *byte == b'\n').map_or(0, |end| end + 1));
    // The parser's own words could quote a value.
    Ok((serde_json::from_slice(json).map_err(|_| unusable("it is damaged"))?, archive))
}

/// Keeps the source and the inputs, with the folder of their plan if there is one.
pub(crate) async fn keep(
    state_store: &mut StateStore,
    resolved: &Resolved,
    bundle: Option<Blob>,
) -> Result<(), Problem> {
    let (module, before) = (&resolved.module, state_store.head().applied.clone());
    let digests = (resolved.fingerprint.inputs.clone(), resolved.fingerprint.credentials.clone());
    let earlier = before.as_ref().filter(|before| before.module == module.digest);
    let bundle = bundle
        .filter(|bundle| bundle.bytes <= MAX_BUNDLE)
        .or(earlier.and_then(|earlier| earlier.bundle.clone()));
    let recipe = match before.filter(|before| before.digests == digests) {
        Some(same) => Some(same.recipe),
        None => {
            let recipe = Recipe {
                revision: resolved.checkout.revision.clone(),
                path: module.folder.clone(),
                var_files: module.var_files.iter().map(|file| file.name.clone()).collect(),
                inputs: Inputs { operation: None, ..resolved.inputs.clone() },
            };
            match pack(&recipe, resolved).await? {
                (bytes, true) => Some(state_store.put(&bytes).await?),
                (_, false) => None,
            }
        }
    };
    let (module, has_profile) = (module.digest.clone(), resolved.profile.name.is_some());
    let applied = recipe.map(|recipe| Applied { digests, module, recipe, bundle, has_profile });
    Ok(state_store.set_applied(applied).await?)
}

/// What a destroy is planned from. `current` is the source as it is now, if that can be had.
pub(crate) async fn resolve(
    mut lookup: Lookup<'_>,
    state_store: &mut StateStore,
    applied: Applied,
    current: Option<Resolved>,
) -> Result<Resolved, Problem> {
    let bytes = state_store.get(&applied.recipe).await?;
    let (Recipe { revision, path, var_files, mut inputs }, archive) = unpack(&bytes)?;
    // The whole source also has the files that the module uses without Furrow's knowing.
    let (checkout, module) = match current.filter(|current| current.module.digest == applied.module)
    {
        Some(same) => (same.checkout, same.module),
        None => {
            let snapshot = Arc::new(Snapshot::from_archive(archive)?);
            let module = Arc::new(
                Layout { kind: lookup.stack.subject_kind(), path, files: var_files }
                    .read(&snapshot)?,
            );
            (Checkout { revision, commit: None, snapshot, host_keys: HostKeys::default() }, module)
        }
    };
    let stack = lookup.stack;
    lookup.lenient = true;
    if let Ok((current, _)) = gather(&mut lookup, &module, &BTreeMap::new()).await {
        inputs.refresh_credentials(current);
    }
    let previous_secrets =
        state_store.remember(Some(&inputs.secrets)).await?.without(&inputs.secrets);
    driver::of(stack).check_module(&module)?;
    let resolved = Resolved::new(checkout, module, inputs, previous_secrets, Action::Destroy);
    Ok(Resolved { folder: applied.bundle, ..resolved })
}
