//! Reading the Secrets that give access to a Stack's source and to its modules.

use std::collections::BTreeMap;

use furrow_api::{Credential, NameRef, ObjectKind, Reason, Source, Subject};
use furrow_core::credentials::access::Grant;
use furrow_core::{Masker, Problem, Secrets};

use crate::{Data, Values};

/// The grant for one of the Stack's sources, if the spec names any Secret for it.
pub(crate) async fn for_source(
    values: &dyn Values,
    stack: &Subject,
    source: &Source,
) -> Result<Option<Grant>, Problem> {
    let address = source.address().unwrap_or_default();
    let oci = source.oci.as_ref().and_then(|oci| oci.secret_ref.as_ref().zip(Some("source.oci")));
    let helm =
        source.helm.as_ref().and_then(|helm| helm.secret_ref.as_ref().zip(Some("source.helm")));
    if let Some((name, user)) = oci.or(helm) {
        let data = secret(values, stack, name, user).await?;
        return Grant::for_registry(&address, (&name.name, &data)).map(Some);
    }
    if let Some(name) = source.bucket.as_ref().and_then(|bucket| bucket.secret_ref.as_ref()) {
        let data = secret(values, stack, name, "source.bucket").await?;
        return Grant::for_bucket(&address, (&name.name, &data)).map(Some);
    }
    let Some(git) = &source.git else { return Ok(None) };
    let secrets = [git.secret_ref.as_ref(), git.proxy_secret_ref.as_ref()];
    if secrets.iter().all(Option::is_none) {
        return Ok(None);
    }
    grant(values, stack, &git.url, secrets, &git.secret_keys, "source.git").await.map(Some)
}

/// The grant for the API of the Stack's forge.
pub(crate) async fn for_forge(
    values: &dyn Values,
    stack: &Subject,
    api: &str,
) -> Result<Grant, Problem> {
    let (git, own) = (stack.spec.pull_repository(), stack.spec.pull_requests());
    let name =
        own.and_then(|own| own.secret_ref.as_ref()).or(git.and_then(|git| git.secret_ref.as_ref()));
    let name = name.ok_or_else(|| {
        Problem::new(Reason::InvalidSpec, "There is no token. Set pullRequests.secretRef")
    })?;
    let data = secret(values, stack, name, "pullRequests").await?;
    let proxy = match git.and_then(|git| git.proxy_secret_ref.as_ref()) {
        Some(name) => Some((&*name.name, secret(values, stack, name, "source.git").await?)),
        None => None,
    };
    Grant::for_forge(api, (&name.name, &data), proxy.as_ref().map(|(name, data)| (*name, data)))
}

/// The grants with which `init` fetches modules.
pub(crate) async fn for_modules(
    values: &dyn Values,
    stack: &Subject,
) -> Result<Vec<Grant>, Problem> {
    let mut grants = Vec::new();
    for credential in stack.spec.credentials() {
        grants.push(for_module(values, stack, credential).await?);
    }
    Ok(grants)
}

/// The grant for one of the credentials with which `init` fetches modules.
pub(crate) async fn for_module(
    values: &dyn Values,
    stack: &Subject,
    credential: &Credential,
) -> Result<Grant, Problem> {
    let secrets = [Some(&credential.secret_ref), credential.proxy_secret_ref.as_ref()];
    grant(values, stack, &credential.url, secrets, &credential.secret_keys, "spec.credentials")
        .await
}

async fn grant(
    values: &dyn Values,
    stack: &Subject,
    prefix: &str,
    secrets: [Option<&NameRef>; 2],
    other_names: &BTreeMap<String, String>,
    user: &str,
) -> Result<Grant, Problem> {
    let mut read: [Option<(&str, Data)>; 2] = [None, None];
    for (slot, name) in read.iter_mut().zip(secrets) {
        let Some(name) = name else { continue };
        *slot = Some((&name.name, secret(values, stack, name, user).await?));
    }
    if let Some(((_, data), name)) = read[0].as_mut().zip(secrets[0]) {
        let renamed = |(key, other): (&String, &String)| {
            let value = data
                .get(other)
                .ok_or_else(|| Problem::missing_key(ObjectKind::Secret, name, other, user))?;
            Ok((key.clone(), value.clone()))
        };
        let renamed = other_names.iter().map(renamed).collect::<Result<Data, Problem>>()?;
        data.extend(renamed);
    }
    let [secret, proxy] =
        read.each_ref().map(|found| found.as_ref().map(|(name, data)| (*name, data)));
    Grant::new(prefix, secret, proxy)
}

/// A Secret that `user` can't do without.
pub(crate) async fn secret(
    values: &dyn Values,
    stack: &Subject,
    name: &NameRef,
    user: &str,
) -> Result<Data, Problem> {
    values
        .read(stack, ObjectKind::Secret, name)
        .await?
        .ok_or_else(|| Problem::missing(ObjectKind::Secret, name, user))
}

/// Returns the problem with the grants' secrets masked in its message.
pub(crate) fn masked<'a>(
    problem: &Problem,
    grants: impl IntoIterator<Item = &'a Grant>,
) -> Problem {
    let mut secrets = Secrets::default();
    grants.into_iter().for_each(|grant| grant.reveal_to(&mut secrets));
    Problem::new(problem.reason, Masker::new(&secrets).mask(&problem.message))
}

/// The text of a value, which `what` names.
pub(crate) fn text(bytes: &[u8], what: &str) -> Result<String, Problem> {
    furrow_core::decode(bytes)
        .map_err(|why| Problem::new(Reason::InvalidInput, format!("{what} {why}")))
}
