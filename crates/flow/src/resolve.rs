//! Gathering all that a plan is made from.

use std::sync::Arc;

use furrow_api::{Action, GitSource, Operation, Reason, Source, Stack};
use furrow_core::{Digest, Fingerprint, Inputs, Masker, Problem, Secrets};
use furrow_source::{Access, Checkout, Freshness, Module};
use furrow_store::Shelf;

use crate::decryption::Decrypted;
use crate::variables::resolve_inputs;
use crate::{Parts, grants};

/// All that a plan is made from.
pub(crate) struct Resolved {
    pub checkout: Checkout,
    pub module: Arc<Module>,
    /// Its secrets include the previous ones.
    pub inputs: Inputs,
    pub action: Action,
    pub fingerprint: Fingerprint,
    pub warnings: Vec<String>,
}

/// What spares a Stack's next pass from fetching and parsing again.
#[derive(Default)]
pub(crate) struct Cache {
    /// The UID, generation and sync token for which the source was last fetched.
    fetched: Option<(Option<String>, i64, Option<String>)>,
    /// Holding it keeps the snapshot in memory.
    pub checkout: Option<Checkout>,
    decrypted: Decrypted,
    module: Option<(ModuleKey, Arc<Module>)>,
}

type ModuleKey = (Digest, String, Vec<String>);

pub(crate) async fn resolve(
    parts: &Parts,
    stack: &Stack,
    operation: Option<&Operation>,
    shelf: &mut Shelf,
    cache: &mut Cache,
) -> Result<Resolved, Problem> {
    let checkout = checkout(
        parts,
        stack,
        operation.and_then(|operation| operation.revision.as_deref()),
        shelf,
        cache,
    )
    .await?;
    let module = module(stack, &checkout, cache).await?;
    let decrypted = cache.decrypted.values(&*parts.values, stack, &module).await?;
    let (mut inputs, warnings) = resolve_inputs(&*parts.values, stack, &module, decrypted).await?;
    inputs.operation = operation.cloned();
    inputs.secrets = shelf.remember(Some(&inputs.secrets)).await?;
    let action = if stack.is_deleting() { Action::Destroy } else { Action::Apply };
    let fingerprint =
        inputs.fingerprint(&shelf.head().key, &stack.spec, action, shelf.state_digest());
    Ok(Resolved { checkout, module, inputs, action, fingerprint, warnings })
}

async fn checkout(
    parts: &Parts,
    stack: &Stack,
    revision: Option<&str>,
    shelf: &mut Shelf,
    cache: &mut Cache,
) -> Result<Checkout, Problem> {
    // Dropped only at the end, so that an unchanged snapshot is not built again.
    let _previous = cache.checkout.take();
    if let Some(violation) = stack.spec.violations().first() {
        return Err(Problem::new(Reason::InvalidSpec, violation.to_string()));
    }
    if let (Some(_), Err(error)) = (stack.sync_request(), stack.requested_operation()) {
        return Err(Problem::new(
            Reason::InvalidSpec,
            format!("The operation in the sync annotation can't be read: {error}"),
        ));
    }
    // A new spec may have come from a commit that the last poll was too early for.
    let token = kube::ResourceExt::annotations(stack).get(furrow_api::names::SYNC).cloned();
    let occasion = Some((stack.metadata.uid.clone(), stack.generation(), token));
    let freshness = if cache.fetched == occasion { Freshness::Polled } else { Freshness::Now };
    cache.fetched = occasion;
    let access = Access {
        grant: grants::for_source(&*parts.values, stack).await?,
        pinned: &shelf.head().host_keys,
    };
    let mut secrets = Secrets::default();
    access.grant.iter().for_each(|grant| grant.reveal_to(&mut secrets));
    let mut checkout = Err(Problem::new(Reason::InvalidSpec, "A revision needs a Git source"));
    for source in readings(&stack.spec.source, revision) {
        checkout = parts.sources.checkout(&stack.key(), &source, &access, freshness).await;
        if !checkout.as_ref().is_err_and(|problem| problem.reason == Reason::RevisionNotFound) {
            break;
        }
    }
    let checkout = checkout.map_err(|problem| {
        Problem::new(problem.reason, Masker::new(&secrets).mask(&problem.message))
    })?;
    shelf.pin(&checkout.host_keys).await?;
    Ok(cache.checkout.insert(checkout).clone())
}

/// The source at `revision`, in each way that this can be read. As in git, a tag comes first.
fn readings(source: &Source, revision: Option<&str>) -> Vec<Source> {
    let Some(revision) = revision else { return vec![source.clone()] };
    let Some(git) = &source.git else { return Vec::new() };
    let (bare, name) = (
        GitSource { branch: None, tag: None, commit: None, semver: None, ..git.clone() },
        Some(revision.to_owned()),
    );
    let readings = if revision.len() == 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
    {
        vec![GitSource { commit: name, ..bare }]
    } else {
        vec![GitSource { tag: name.clone(), ..bare.clone() }, GitSource { branch: name, ..bare }]
    };
    readings.into_iter().map(|git| Source { git: Some(git), inline: None }).collect()
}

async fn module(
    stack: &Stack,
    checkout: &Checkout,
    cache: &mut Cache,
) -> Result<Arc<Module>, Problem> {
    let key =
        (checkout.snapshot.digest.clone(), stack.spec.path.clone(), stack.spec.var_files.clone());
    if let Some((_, module)) = cache.module.as_ref().filter(|(known, _)| *known == key) {
        return Ok(module.clone());
    }
    let (snapshot, (_, path, var_files)) = (checkout.snapshot.clone(), key.clone());
    let read =
        tokio::task::spawn_blocking(move || Module::read(&snapshot, &path, &var_files)).await;
    let module = read.map_err(|error| {
        Problem::new(Reason::SourceRefused, format!("The module can't be read: {error}"))
    })??;
    Ok(cache.module.insert((key, Arc::new(module))).1.clone())
}
