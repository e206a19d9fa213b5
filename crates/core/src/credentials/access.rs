//! Credentials for Git and for registries, each good for the addresses under one prefix and for no other.
//!
//! The controller fetches sources and runners fetch modules with the same [`Setup`].

mod app;
mod artifacts;
mod forge;
mod host_keys;
mod setup;

use std::collections::BTreeMap;

pub use app::App;
use furrow_api::Reason;
pub use host_keys::HostKeys;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
pub use setup::{Setup, token_variable};

use crate::{Hasher, Problem, Secrets};

/// The keys of a Secret that are read, under Flux's names.
const HTTP_KEYS: [&str; 6] =
    ["username", "password", "bearerToken", "ca.crt", "tls.crt", "tls.key"];
const SSH_KEYS: [&str; 3] = ["identity", "password", "known_hosts"];
const SECRET_KEYS: [&str; 7] =
    ["password", "bearerToken", "tls.key", "identity", "proxy", "secretkey", "sessiontoken"];

/// What may be used for the addresses under one prefix. The type can't be printed.
#[derive(Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Grant {
    /// The prefix, as it was written.
    pub prefix: String,
    /// The values, by the names of a Secret's keys; and `proxy`.
    pub keys: BTreeMap<String, String>,
}

/// A prefix in the form in which it is matched.
#[derive(Debug, PartialEq, Eq)]
enum Prefix {
    /// An address with no user, and no `.git` or slash at its end.
    Http(String),
    /// `host:port/path/`.
    Ssh(String),
}

impl Prefix {
    /// `scheme://host/path/`.
    fn folder(self) -> String {
        match self {
            Self::Http(address) => format!("{address}/"),
            Self::Ssh(address) => format!("ssh://{address}"),
        }
    }

    fn parse(written: &str) -> Option<Self> {
        let written = written.trim_start_matches("git::");
        if written.contains(|c: char| c.is_control() || c == '*') {
            return None;
        }
        let (scheme, authority, path) = match written.split_once("://") {
            Some((scheme, rest)) => {
                rest.split_once('/').map_or((scheme, rest, ""), |(host, path)| (scheme, host, path))
            }
            None => {
                // A colon in brackets is a port's, or an IPv6 address's.
                let end = if written.split(':').next()?.contains('[') { "]:" } else { ":" };
                let (host, path) = written.split_at(written.find(end)? + end.len());
                ("ssh", host.strip_suffix(':').filter(|host| !host.contains('/'))?, path)
            }
        };
        let host = authority.rsplit('@').next().filter(|host| !host.is_empty())?;
        let path = path.trim_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        let slash = if path.is_empty() { "" } else { "/" };
        match scheme {
            "http" | "https" => Some(Self::Http(format!("{scheme}://{host}{slash}{path}"))),
            "ssh" => {
                // Git also takes `[host:port]`.
                let has_one_colon = host.matches(':').count() == 1;
                let host = if has_one_colon { host.trim_matches(['[', ']']) } else { host };
                let (host, port) = host
                    .rsplit_once(':')
                    .filter(|(_, port)| !port.ends_with(']'))
                    .unwrap_or((host, "22"));
                Some(Self::Ssh(format!("{}:{port}/{path}{slash}", host.trim_matches(['[', ']']))))
            }
            _ => None,
        }
    }
}

/// A Secret's name and data.
pub type Named<'a> = (&'a str, &'a BTreeMap<String, Vec<u8>>);

/// A value as programs want it, however it was saved: a file with Unix line ends, or one line.
fn value((secret, data): Named, key: &str) -> Result<Option<String>, Problem> {
    let Some(bytes) = data.get(key) else { return Ok(None) };
    let refuse =
        |why| Problem::new(Reason::InvalidInput, format!("Key {key:?} of Secret {secret:?} {why}"));
    let text = crate::decode(bytes).map_err(|_| refuse("is not UTF-8 text"))?;
    let text = text.replace("\r\n", "\n");
    let text = text.trim_end_matches('\n');
    let is_line = matches!(
        key,
        "username"
            | "password"
            | "bearerToken"
            | "address"
            | "accesskey"
            | "secretkey"
            | "sessiontoken"
    );
    if is_line && text.contains(char::is_control) {
        return Err(refuse("must be one line"));
    }
    Ok((!text.is_empty()).then(|| if is_line { text.into() } else { format!("{text}\n") }))
}

impl Grant {
    /// What a Secret, and a proxy's Secret, give for `prefix`.
    pub fn new(prefix: &str, secret: Option<Named>, proxy: Option<Named>) -> Result<Self, Problem> {
        let refuse = |message: String| Err(Problem::new(Reason::InvalidInput, message));
        let wanted: Vec<&str> = match Prefix::parse(prefix) {
            Some(Prefix::Http(_)) => [&HTTP_KEYS[..], &app::KEYS].concat(),
            Some(Prefix::Ssh(_)) if proxy.is_none() => SSH_KEYS.into(),
            Some(Prefix::Ssh(_)) => {
                return refuse("A proxy works only for an https or http address".into());
            }
            None => {
                return refuse(format!(
                    "Credentials need an https, http or ssh address with no *, not {prefix:?}"
                ));
            }
        };
        let mut keys = BTreeMap::new();
        if let Some(secret @ (name, _)) = secret {
            for key in &wanted {
                let older_name = if *key == "ca.crt" { value(secret, "caFile")? } else { None };
                keys.extend(
                    value(secret, key)?.or(older_name).map(|text| ((*key).to_owned(), text)),
                );
            }
            if keys.is_empty() {
                return refuse(format!(
                    "Secret {name:?} has none of the keys that this address can use: {}",
                    wanted.join(", ")
                ));
            }
            let needs = [("username", "password"), ("tls.crt", "tls.key"), ("tls.key", "tls.crt")];
            let needs = needs
                .into_iter()
                .chain(wanted.contains(&"identity").then_some(("password", "identity")));
            if let Some((has, lacks)) = needs
                .into_iter()
                .find(|(has, lacks)| keys.contains_key(*has) && !keys.contains_key(*lacks))
            {
                return refuse(format!("Secret {name:?} has {has:?} but no {lacks:?}"));
            }
        }
        keys.extend(proxy.map(proxy_address).transpose()?.map(|address| ("proxy".into(), address)));
        let grant = Self { prefix: prefix.into(), keys };
        match secret.zip(grant.app_mistake()) {
            Some(((name, _), mistake)) => refuse(format!("Secret {name:?} {mistake}")),
            None => Ok(grant),
        }
    }

    /// The grant with the longest prefix that `url` is under.
    pub fn best_for<'a>(grants: &'a [Self], url: &str) -> Option<&'a Self> {
        let url = Prefix::parse(url)?.folder();
        let under = |grant: &'a Self| Some((Prefix::parse(&grant.prefix)?.folder(), grant));
        let fitting = grants.iter().filter_map(under).filter(|(prefix, _)| url.starts_with(prefix));
        fitting.max_by_key(|(prefix, _)| prefix.len()).map(|(_, grant)| grant)
    }

    /// Returns a grant of these credentials for `url`, if `url` has the same scheme, host and port as this
    /// grant.
    pub fn widened_to(&self, url: &str) -> Option<Self> {
        let [ours, theirs] =
            [Prefix::parse(&self.prefix)?, Prefix::parse(url)?].map(Prefix::folder);
        let same = ours.split('/').take(3).eq(theirs.split('/').take(3));
        same.then(|| Self { prefix: url.into(), keys: self.keys.clone() })
    }

    /// Adds its secret values to `secrets`.
    pub fn reveal_to(&self, secrets: &mut Secrets) {
        SECRET_KEYS
            .iter()
            .filter_map(|key| self.keys.get(*key))
            .for_each(|text| secrets.add_text(text));
    }

    /// Adds all of it to a hash.
    pub fn hash_into(&self, hasher: &mut Hasher) {
        self.keys.iter().fold(hasher.part("grant").part(&self.prefix), |hasher, (key, text)| {
            hasher.part(key).part(text)
        });
    }
}

fn proxy_address(secret: Named) -> Result<String, Problem> {
    let missing = || {
        Problem::new(Reason::InvalidInput, format!("Secret {:?} has no key \"address\"", secret.0))
    };
    let address = value(secret, "address")?.ok_or_else(missing)?;
    let Some(user) = value(secret, "username")? else { return Ok(address) };
    let password = value(secret, "password")?.unwrap_or_default();
    let (scheme, rest) = address.split_once("://").unwrap_or(("http", &address));
    let [user, password] =
        [&user, &password].map(|text| utf8_percent_encode(text, NON_ALPHANUMERIC));
    Ok(format!("{scheme}://{user}:{password}@{rest}"))
}

/// Explains an error message of git or ssh, for the known errors whose first line does not give the cause.
pub fn explain(complaint: &str) -> Option<&'static str> {
    let complaint = complaint.split_whitespace().collect::<Vec<_>>().join(" ");
    let causes = [
        ("REMOTE HOST IDENTIFICATION HAS CHANGED", HostKeys::CHANGED),
        ("host key is known for", "The host is not in the Secret's known_hosts"),
        ("Load key ", "The Secret's identity is not a private key, or its password is wrong"),
        (
            "Permission denied (",
            "The server refused the SSH key, or there is none for this address",
        ),
        // This one quotes the user's name, which is sometimes a token.
        ("could not read Password", "The server wants a password for the user in the address"),
        ("Authentication failed", "The server refused the credentials"),
        (
            "could not read Username",
            "The server wants credentials, and accepted none for this address",
        ),
    ];
    causes.into_iter().find(|(sign, _)| complaint.contains(sign)).map(|(_, cause)| cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn grant(prefix: &str, keys: &[(&str, &str)]) -> Result<Grant, Problem> {
        let data =
            keys.iter().map(|(key, text)| (key.to_string(), text.as_bytes().to_vec())).collect();
        Grant::new(prefix, Some(("s", &data)), None)
    }

    #[test]
    fn every_way_to_write_an_address_gives_one_prefix() {
        for written in [
            "git@example.com:shop/infra.git",
            "git@[example.com:22]:shop/infra",
            "[git@example.com:22]:shop/infra",
            "ssh://git@example.com/shop/infra/",
            "git::ssh://example.com:22/shop/infra",
        ] {
            assert_eq!(
                Prefix::parse(written),
                Some(Prefix::Ssh("example.com:22/shop/infra/".into()))
            );
        }
        assert_eq!(Prefix::parse("git@[::1]:a"), Some(Prefix::Ssh("::1:22/a/".into())));
        assert_eq!(Prefix::parse("ssh://[::1]"), Some(Prefix::Ssh("::1:22/".into())));
        assert_eq!(
            Prefix::parse("https://user@example.com/"),
            Some(Prefix::Http("https://example.com".into()))
        );
        for written in
            ["example.com/shop", "https://", "https://*.example.com", "git://example.com", "/a:b"]
        {
            assert_eq!(Prefix::parse(written), None, "{written}");
        }
    }

    #[test]
    fn values_as_people_save_them_read_like_clean_ones() {
        let keys = grant(
            "git@example.com:",
            &[("identity", "\u{feff}a\r\nb"), ("password", "p\r\n"), ("other", "")],
        )
        .unwrap()
        .keys;
        assert_eq!(
            keys,
            [("identity".into(), "a\nb\n".into()), ("password".into(), "p".into())].into()
        );
    }

    #[test]
    fn a_secret_that_does_not_fit_its_address_is_refused_by_name() {
        for (prefix, keys, cause) in [
            ("https://example.com", ("identity", "k"), "none of the keys"),
            ("https://example.com", ("username", "u"), "no \"password\""),
            ("https://example.com", ("password", "p\nhost=other"), "one line"),
            ("https://example.com", ("githubAppID", "1"), "needs githubAppID, githubAppPrivateKey"),
            ("ssh://example.com", ("password", "p"), "no \"identity\""),
        ] {
            assert!(grant(prefix, &[keys]).err().unwrap().message.contains(cause), "{cause}");
        }
    }
}
