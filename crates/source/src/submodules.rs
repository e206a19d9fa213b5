//! Adding to a checkout the submodules that a module uses, and no others.

use std::sync::Arc;

use furrow_api::Reason;
use furrow_core::credentials::access::{Grant, HostKeys};
use furrow_core::{Hasher, Problem};

use crate::git::Git;
use crate::snapshot::Submodule;
use crate::{Access, Checkout, Layout, Snapshot, Sources, is_path, run_blocking};

/// The most submodules that one module may use.
const MOST: usize = 64;

/// What a stack may fetch submodules with.
pub struct Keys<'a> {
    /// The source's own grant, which serves every repository on its host.
    pub source: Option<&'a Grant>,
    /// The grants by prefix, which come first.
    pub others: &'a [Grant],
    /// The host keys that the stack has pinned.
    pub pinned: &'a HostKeys,
}

impl Sources {
    /// The checkout with each submodule that the module or chart uses in its place.
    pub async fn with_submodules(
        &self,
        mut checkout: Checkout,
        layout: &Layout,
        keys: &Keys<'_>,
    ) -> Result<Checkout, Problem> {
        for _ in 0..=MOST {
            let (snapshot, layout) = (checkout.snapshot.clone(), layout.clone());
            let find = move || layout.missing_submodule(&snapshot);
            let Some(missing) = run_blocking(find).await.map_err(refused)?? else {
                return Ok(checkout);
            };
            let named = |problem: Problem| {
                let message = format!(
                    "The submodule {:?} can't be fetched. {problem}. See spec.credentials, or set source.git.ignoreSubmodules",
                    missing.path
                );
                Problem::new(problem.reason, message)
            };
            let git = self.git_for(&missing, keys).map_err(named)?;
            let key = checkout.snapshot.identity().part(&missing.path).digest();
            // One fetch at a time in each copy, and one snapshot for the stacks that share it.
            let copy = self.submodules.lock().await.entry(git.folder.clone()).or_default().clone();
            let mut grafts = copy.lock().await;
            checkout.snapshot = match grafts.get(&key).and_then(|graft| graft.upgrade()) {
                Some(known) => known,
                None => {
                    let inner = fetch(&git, &missing.commit).await.map_err(named)?;
                    let outer = checkout.snapshot.clone();
                    let graft = run_blocking(move || outer.with(&missing.path, &inner));
                    Arc::new(graft.await.map_err(refused)??)
                }
            };
            grafts.retain(|_, graft| graft.strong_count() > 0);
            grafts.insert(key, Arc::downgrade(&checkout.snapshot));
            checkout.host_keys = checkout.host_keys.with(&git.host_keys())?;
        }
        Err(refused(format!("The module uses over {MOST} submodules, the limit")))
    }

    fn git_for(&self, submodule: &Submodule, keys: &Keys) -> Result<Git, Problem> {
        let url = submodule.url.clone().map_err(refused)?;
        let on_its_host = keys.source.and_then(|grant| grant.widened_to(&url));
        let grant = Grant::best_for(keys.others, &url).cloned().or(on_its_host);
        // A commit that the copy has is not fetched again, so only the same credentials may share it.
        let mut hasher = Hasher::default();
        grant.iter().for_each(|grant| grant.hash_into(&mut hasher));
        let name = hasher.part("submodule").part(&url).digest();
        self.git(
            url,
            self.folder.join(&name.as_str()[..24]),
            &Access { grant, pinned: keys.pinned },
        )
    }
}

fn refused(why: impl ToString) -> Problem {
    Problem::new(Reason::SourceRefused, why.to_string())
}

async fn fetch(git: &Git, commit: &str) -> Result<Snapshot, Problem> {
    if !git.has_commit(commit).await {
        git.open().await?;
        git.fetch(false).await?;
    }
    if !git.has_commit(commit).await {
        git.fetch_commit(commit).await?;
    }
    git.snapshot(commit).await
}

/// The address in `.gitmodules`, which may be relative to that of its own repository.
pub(crate) fn address(parent: &str, written: &str) -> Result<String, &'static str> {
    let is_local = |url: &str| is_path(url) || url.starts_with("file:");
    if !written.starts_with("./") && !written.starts_with("../") {
        let allowed = !is_local(written) || is_local(parent);
        return allowed
            .then(|| written.into())
            .ok_or("Its address is a path on the controller's machine");
    }
    let start = match parent.split_once("://") {
        Some((scheme, rest)) => scheme.len() + 3 + rest.find('/').map_or(rest.len(), |at| at + 1),
        None if is_path(parent) => 1,
        None => {
            // A colon in brackets is a port's, or an IPv6 address's.
            let has_brackets = parent.split(':').next().is_some_and(|start| start.contains('['));
            let end = if has_brackets { "]:" } else { ":" };
            parent.find(end).map_or(0, |at| at + end.len())
        }
    };
    let (host, path) = parent.split_at(start);
    let joined = furrow_core::joined(path, written).ok_or("Its address leaves its host")?;
    let slash = if path.starts_with('/') || !host.ends_with([':', '/']) { "/" } else { "" };
    Ok(format!("{host}{slash}{joined}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_relative_address_stays_on_its_repositorys_host() {
        for (parent, written, expected) in [
            ("https://example.com/a/b.git", "../c.git", Some("https://example.com/a/c.git")),
            ("git@example.com:a/b", "../../c/d", Some("git@example.com:c/d")),
            ("git@example.com:/srv/b", "../c", Some("git@example.com:/srv/c")),
            ("git@[example.com:2222]:b", "../c", Some("git@[example.com:2222]:c")),
            ("git@[::1]:b", "../c", Some("git@[::1]:c")),
            ("/srv/git/a", "./b", Some("/srv/git/a/b")),
            ("https://example.com/a", "../../example.org/b", None),
            ("https://example.com/a", "/srv/git/b", None),
            ("https://example.com/a", "file:///srv/git/b", None),
        ] {
            assert_eq!(address(parent, written).ok().as_deref(), expected, "{parent} {written}");
        }
    }
}
