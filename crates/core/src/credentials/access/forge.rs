//! The grant for a forge's API.

use furrow_api::Reason;

use super::{Grant, Named, app, value};
use crate::Problem;

impl Grant {
    /// A token as `bearerToken`, or a GitHub App's keys, with `ca.crt` and the proxy. It has no other
    /// key, so Secrets that give the same access give the same grant.
    pub fn for_forge(
        api: &str,
        secret @ (name, data): Named,
        proxy: Option<Named>,
    ) -> Result<Self, Problem> {
        let is_kept = |key: &str| app::KEYS.contains(&key) || matches!(key, "ca.crt" | "caFile");
        let mut own = data.clone();
        own.retain(|key, _| is_kept(key));
        if own.contains_key(app::ID) {
            own.entry(app::BASE_URL.into()).or_insert_with(|| api.into());
        } else {
            // If the Secret has an SSH key, `password` is the passphrase of that key and not a token.
            let keys = ["token", "bearerToken", "password"]
                .into_iter()
                .filter(|key| *key != "password" || !data.contains_key("identity"));
            let token = keys.filter_map(|key| value(secret, key).transpose()).next().transpose()?;
            let token = token.ok_or_else(|| {
                let message = format!("Secret {name:?} has no token, and no keys of a GitHub App. Add the key token, or set pullRequests.secretRef");
                Problem::new(Reason::InvalidInput, message)
            })?;
            own.insert("bearerToken".into(), token.trim().into());
        }
        Self::new(api, Some((name, &own)), proxy)
    }
}
