//! Trading a GitHub App's key for an installation's token, with the least rights that will do.

use std::collections::HashMap;
use std::time::Duration;

use furrow_api::Reason;
use furrow_core::credentials::access::{App, Grant};
use furrow_core::{Digest, Hasher, Problem};
use furrow_http::jwt;
use jiff::Timestamp;
use reqwest::{Client, RequestBuilder, StatusCode, redirect};
use serde_json::{Value, json};
use tokio::sync::Mutex;

/// A token is used only while it has this long left, so that it outlasts a fetch or an `init`.
const MARGIN: Duration = Duration::from_secs(20 * 60);
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_ANSWER: usize = 4 * 1024 * 1024;

/// What a token is for.
#[derive(Clone, Copy, Debug)]
pub enum Rights {
    /// Reading repositories.
    Fetch,
    /// Comments and commit statuses. Such a token never reaches git or a runner.
    Report,
    /// Merging a pull request. This token never reaches git or a runner either.
    Merge,
}

impl Rights {
    fn permissions(self) -> Value {
        match self {
            Self::Fetch => json!({"contents": "read"}),
            Self::Merge => json!({"contents": "write", "pull_requests": "write"}),
            Self::Report => {
                json!({"contents": "read", "metadata": "read", "pull_requests": "write", "statuses": "write"})
            }
        }
    }

    fn refusal(self) -> &'static str {
        match self {
            Self::Merge => "To merge, the App needs the permission to write contents",
            Self::Fetch => "The App must be allowed to read contents",
            Self::Report => {
                "The App must be allowed to read contents, and to write pull requests and commit statuses"
            }
        }
    }
}

/// The tokens that are still good, by a digest of their grant.
#[derive(Default)]
pub(crate) struct Tokens(Mutex<HashMap<Digest, (String, Timestamp)>>);

impl Tokens {
    /// The grant with a token in place of an App's keys. Any other grant stays as it is.
    pub async fn redeem(&self, grant: &Grant, rights: Rights) -> Result<Grant, Problem> {
        let Some(app) = grant.app() else { return Ok(grant.clone()) };
        let mut hasher = Hasher::default();
        grant.hash_into(&mut hasher);
        let key = hasher.part(format!("{rights:?}")).digest();
        let known = {
            let (mut tokens, needed) = (self.0.lock().await, Timestamp::now() + MARGIN);
            tokens.retain(|_, (_, expires)| *expires > needed);
            tokens.get(&key).cloned()
        };
        let token = match known {
            Some(token) => token,
            None => ask(grant, &app, rights).await.map_err(|why| {
                let message = format!("GitHub App {} got no token from {}: {why}", app.id, app.api);
                Problem::new(Reason::SourceUnavailable, message)
            })?,
        };
        self.0.lock().await.insert(key, token.clone());
        Ok(grant.with_app_token(&token.0))
    }
}

async fn ask(grant: &Grant, app: &App<'_>, rights: Rights) -> Result<(String, Timestamp), String> {
    let jwt = sign(app).ok_or("githubAppPrivateKey is not an RSA private key in PEM")?;
    let client = client(grant).map_err(|error| furrow_http::cause(&error))?;
    let call = |request: RequestBuilder| answer(request.bearer_auth(&jwt), rights);
    let installation = match app.installation {
        Some(id) => id.to_owned(),
        None => {
            let of =
                |kind| call(client.get(format!("{}/{kind}/{}/installation", app.api, app.owner)));
            let found = match of("orgs").await {
                Ok(found) => found,
                Err(_) => of("users").await?,
            };
            found["id"].as_u64().ok_or("the answer names no installation")?.to_string()
        }
    };
    let request =
        client.post(format!("{}/app/installations/{installation}/access_tokens", app.api));
    let wanted = json!({"permissions": rights.permissions()}).to_string();
    let made = call(request.header("content-type", "application/json").body(wanted)).await?;
    let token = made["token"].as_str().filter(|token| !token.contains(char::is_control));
    let expires = made["expires_at"].as_str().and_then(|time| time.parse().ok());
    Ok(token.map(Into::into).zip(expires).ok_or("the answer has no token")?)
}

fn client(grant: &Grant) -> reqwest::Result<Client> {
    furrow_http::client_with(&grant.keys)?
        .timeout(TIMEOUT)
        .redirect(redirect::Policy::none())
        .build()
}

async fn answer(request: RequestBuilder, rights: Rights) -> Result<Value, String> {
    let broke = |error: reqwest::Error| furrow_http::cause(&error.without_url());
    let (name, version) = furrow_http::GITHUB_API_VERSION;
    let request = request.header("accept", "application/vnd.github+json").header(name, version);
    let mut response = request.send().await.map_err(broke)?;
    let body = furrow_http::body(&mut response, MAX_ANSWER).await.map_err(broke)?;
    let body = body.ok_or("It answered with over 4 MiB, the limit")?;
    // The Secret chooses the address, so nothing that it says is passed on but its status.
    let why = match response.status() {
        status if status.is_success() => {
            return Ok(serde_json::from_slice(&body).unwrap_or_default());
        }
        StatusCode::UNAUTHORIZED => "It refused githubAppID or githubAppPrivateKey",
        StatusCode::NOT_FOUND => "The App has no such installation",
        StatusCode::UNPROCESSABLE_ENTITY => rights.refusal(),
        _ => "Check githubAppBaseURL",
    };
    Err(format!("{}. {why}", response.status()))
}

/// The JSON Web Token by which an App proves who it is.
fn sign(app: &App) -> Option<String> {
    let now = Timestamp::now().as_second();
    // GitHub refuses a time that is ahead of its own clock, and a life of over ten minutes.
    jwt::sign(app.private_key, json!({"iat": now - 60, "exp": now + 300, "iss": app.id}))
}
