//! The part of a grant that is a GitHub App's.

use super::{Grant, Prefix};

/// Flux's names.
pub(super) const KEYS: [&str; 5] = [ID, INSTALLATION, OWNER, PRIVATE_KEY, BASE_URL];
const PRIVATE_KEY: &str = "githubAppPrivateKey";
pub(super) const ID: &str = "githubAppID";
const INSTALLATION: &str = "githubAppInstallationID";
const OWNER: &str = "githubAppInstallationOwner";
pub(super) const BASE_URL: &str = "githubAppBaseURL";

/// A GitHub App, and where it is installed. The type can't be printed.
pub struct App<'a> {
    /// Its id, or its client id.
    pub id: &'a str,
    /// Its private key.
    pub private_key: &'a str,
    /// The installation's id.
    pub installation: Option<&'a str>,
    /// Without that, the organisation or user that has installed it.
    pub owner: &'a str,
    /// The address of the API.
    pub api: String,
}

impl Grant {
    /// Returns the GitHub App whose credentials this grant holds, if it holds any.
    pub fn app(&self) -> Option<App<'_>> {
        let key = |name| self.keys.get(name).map(String::as_str);
        let Prefix::Http(prefix) = Prefix::parse(&self.prefix)? else { return None };
        let (scheme, rest) = prefix.split_once("://")?;
        // The App authenticates to the API of the repository's own host, unless the Secret names another API.
        let api = match (key(BASE_URL), rest.split('/').next()?) {
            (Some(named), _) => named.trim().trim_end_matches('/').into(),
            (None, host) if host == "github.com" || host.ends_with(".ghe.com") => {
                format!("https://api.{host}")
            }
            (None, host) => format!("{scheme}://{host}/api/v3"),
        };
        Some(App {
            id: key(ID)?.trim(),
            private_key: key(PRIVATE_KEY)?,
            installation: key(INSTALLATION).map(str::trim),
            owner: key(OWNER).unwrap_or_default().trim(),
            api,
        })
    }

    /// The grant with an installation's token as its password, and none of the App's keys.
    pub fn with_app_token(&self, token: &str) -> Self {
        let mut grant = self.clone();
        grant.keys.retain(|key, _| !KEYS.contains(&key.as_str()));
        let login = [("username", "x-access-token"), ("password", token)];
        grant.keys.extend(login.map(|(key, value)| (key.into(), value.into())));
        grant
    }

    /// What is wrong with the App's keys, if it has any.
    pub(super) fn app_mistake(&self) -> Option<String> {
        KEYS.iter().find(|key| self.keys.contains_key(**key))?;
        let is_word = |text: &str| {
            !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        };
        let whole = self.app().is_some_and(|app| {
            app.installation.is_some() == app.owner.is_empty()
                && is_word(app.installation.unwrap_or(app.owner))
        });
        (!whole)
            .then(|| format!("needs {ID}, {PRIVATE_KEY}, and one of {INSTALLATION} and {OWNER}"))
    }
}
