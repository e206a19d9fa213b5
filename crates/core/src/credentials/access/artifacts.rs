//! Credentials for OCI registries and for buckets.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use furrow_api::Reason;
use serde_json::Value;

use super::{Grant, Named, value};
use crate::Problem;

const PULL_SECRET: &str = ".dockerconfigjson";

/// Builds a grant from the Secret's keys that are named in `pair` and `others`, and from its `ca.crt`. The
/// Secret must have both keys of the pair, unless it has only a CA certificate.
fn grant(prefix: &str, secret: Named, pair: [&str; 2], others: &[&str]) -> Result<Grant, Problem> {
    let mut keys = BTreeMap::new();
    for key in pair.iter().chain(others).chain(&["ca.crt"]) {
        keys.extend(value(secret, key)?.map(|text| ((*key).to_owned(), text)));
    }
    if pair.iter().all(|key| keys.contains_key(*key)) || keys.keys().eq(["ca.crt"]) {
        return Ok(Grant { prefix: prefix.into(), keys });
    }
    Err(Problem::new(
        Reason::InvalidInput,
        format!("Secret {:?} needs the keys {} and {}", secret.0, pair[0], pair[1]),
    ))
}

/// An address as `HOST/PATH/`, with one name for the three hosts of Docker Hub.
fn folder(address: &str) -> String {
    let address = address.rsplit("://").next().unwrap_or(address).trim_end_matches('/');
    let (host, path) = address.split_at(address.find('/').unwrap_or(address.len()));
    let is_hub = ["index.docker.io", "registry-1.docker.io"].contains(&host);
    format!("{}{path}/", if is_hub { "docker.io" } else { host })
}

/// The user and the password of the longest entry in a Docker configuration that `url` is under.
fn login(config: &str, url: &str) -> Option<(String, String)> {
    let (config, url): (Value, _) = (serde_json::from_str(config).ok()?, folder(url));
    let folder_of_entry = |name: &str| {
        folder(name.trim_end_matches('/').trim_end_matches("/v1").trim_end_matches("/v2"))
    };
    let fitting = config["auths"]
        .as_object()?
        .iter()
        .filter(|(name, _)| url.starts_with(&folder_of_entry(name)));
    let (_, entry) = fitting.max_by_key(|(name, _)| folder_of_entry(name).len())?;
    if let Some((user, password)) = entry["username"].as_str().zip(entry["password"].as_str()) {
        return Some((user.into(), password.into()));
    }
    let both = String::from_utf8(STANDARD.decode(entry["auth"].as_str()?).ok()?).ok()?;
    both.split_once(':').map(|(user, password)| (user.into(), password.into()))
}

impl Grant {
    /// What a pull Secret, or one with a user and a password, gives for a registry's `url`.
    pub fn for_registry(url: &str, secret @ (name, data): Named) -> Result<Self, Problem> {
        let mut data = data.clone();
        if let Some(config) = value(secret, PULL_SECRET)? {
            let message =
                format!("Secret {name:?} has no user and password for {url} in its {PULL_SECRET}");
            let (user, password) =
                login(&config, url).ok_or(Problem::new(Reason::InvalidInput, message))?;
            data.extend([("username".into(), user.into()), ("password".into(), password.into())]);
        }
        grant(url, (name, &data), ["username", "password"], &[])
    }

    /// What a Secret gives for a bucket, under Flux's names.
    pub fn for_bucket(address: &str, secret: Named) -> Result<Self, Problem> {
        grant(address, secret, ["accesskey", "secretkey"], &["sessiontoken"])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pull_secret_gives_only_the_entry_that_the_repository_is_under() {
        let config = r#"{"auths": {"https://a.test/v1/": {"auth": "dTpwOnE="}, "a.test/team": {"username": "t", "password": "s"}}}"#;
        assert_eq!(login(config, "oci://a.test/teams/x"), Some(("u".into(), "p:q".into())));
        assert_eq!(login(config, "oci://a.test/team/x"), Some(("t".into(), "s".into())));
        assert_eq!(login(config, "oci://a.test.example/x"), None);
    }

    #[test]
    fn docker_hub_is_one_registry_under_each_of_its_names() {
        let config = r#"{"auths": {"https://index.docker.io/v1/": {"auth": "dTpw"}}}"#;
        for host in ["docker.io", "index.docker.io", "registry-1.docker.io"] {
            assert!(login(config, &format!("oci://{host}/team/x")).is_some(), "{host}");
        }
    }
}
