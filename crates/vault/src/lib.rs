//! Reading secrets from HashiCorp Vault, signed in by its Kubernetes auth method.
//!
//! A [`Session`] is one token, and the leases of the dynamic secrets that it has read. Revoking the
//! token revokes them all. A session can be stored, so that another controller can go on with it.

use std::collections::BTreeMap;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use furrow_api::{Reason, Span, Vault, VaultRef};
use furrow_core::{Json, Problem};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::{Certificate, Method, StatusCode, redirect};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const TIMEOUT: Duration = Duration::from_secs(20);
/// How long AWS may take to accept the key of a new IAM user.
const IAM_DELAY: Duration = Duration::from_secs(10);
const MAX_ANSWER: usize = 4 * 1024 * 1024;
const IN_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'?').add(b'#').add(b'%').add(b'\\');

/// The keys and values of one secret.
pub type Secret = BTreeMap<String, Json>;

/// A token, and what it has leased. The type can't be printed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Session {
    address: String,
    namespace: Option<String>,
    authority: Option<String>,
    token: String,
    leases: Vec<String>,
    /// The shortest life, in seconds, among the token and the leases that can be renewed.
    shortest: Option<u64>,
    /// Whether the token can be neither renewed nor revoked. Such a session leases nothing, and is never stored.
    #[serde(skip)]
    is_batch: bool,
}

/// Whether a call is safe to retry after a server error, given that the server may have carried it out.
#[derive(Clone, Copy, PartialEq)]
enum Repeat {
    Harmless,
    /// A retry could create a second secret.
    Harmful,
}

fn failed(message: String) -> Problem {
    Problem::new(Reason::VaultFailed, message)
}

fn nothing_at(path: &str) -> Problem {
    failed(format!("Vault has nothing at {path}"))
}

/// The API's path for a secret in a KV 2 engine. Vault gives a mount in a child namespace from the root
/// namespace on, so that is shortened until the secret's path starts with it.
fn data_path(mount: &str, secret: &str) -> String {
    let mut ends = std::iter::successors(Some(mount), |rest| Some(rest.split_once('/')?.1));
    let root = ends.find(|end| !end.is_empty() && secret.starts_with(end)).unwrap_or(mount);
    let inside = secret.strip_prefix(root).unwrap_or(secret);
    // The API's own form, with data/ in it, is how policies name a secret.
    format!("{root}data/{}", inside.strip_prefix("data/").unwrap_or(inside))
}

/// Validates the PEM and removes its indentation, because the parser silently skips an indented certificate.
fn certificates(saved: &str) -> Result<String, Problem> {
    let lines = Vec::from_iter(saved.lines().map(str::trim));
    let pem = lines.join("\n");
    match Certificate::from_pem_bundle(pem.as_bytes()) {
        Ok(found) if !found.is_empty() => Ok(pem),
        _ => Err(Problem::new(
            Reason::InvalidInput,
            "The key that vault.caSecretRef names is not a certificate in PEM",
        )),
    }
}

impl Session {
    /// Logs in to Vault with a service account's token.
    pub async fn open(
        vault: &Vault,
        authority: Option<String>,
        jwt: &str,
    ) -> Result<Self, Problem> {
        let mut session = Self {
            address: vault.address.trim_end_matches('/').into(),
            namespace: vault.namespace.clone(),
            authority: authority.as_deref().map(certificates).transpose()?,
            token: String::new(),
            leases: Vec::new(),
            shortest: None,
            is_batch: false,
        };
        let path = format!(
            "auth/{}/login",
            vault.auth_mount.as_deref().unwrap_or("kubernetes").trim_matches('/')
        );
        let answer =
            session.need(Method::POST, &path, json!({"role": vault.role, "jwt": jwt})).await?;
        let token = answer.field("auth").field("client_token").as_str();
        session.token =
            token.ok_or_else(|| failed(format!("Vault's answer to {path} has no token")))?.into();
        session.is_batch = answer.field("auth").field("token_type").as_str() == Some("batch");
        session.note_life(answer.field("auth"));
        Ok(session)
    }

    fn note_life(&mut self, lease: &Json) {
        let life =
            lease.field("lease_duration").to_text().parse().ok().filter(|seconds| *seconds > 0);
        let life = if *lease.field("renewable") == Json::Bool(true) { life } else { None };
        self.shortest = self.shortest.into_iter().chain(life).min();
    }

    /// `None` if there is nothing at the path.
    async fn call(
        &self,
        method: Method,
        path: &str,
        body: Value,
        repeat: Repeat,
    ) -> Result<Option<Json>, Problem> {
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(250))
            .with_max_times(4)
            .build();
        let (status, answer) = loop {
            let (status, answer) = self.send(method.clone(), path, &body).await?;
            // A standby that does not have a new token yet answers 412.
            let was_not_tried =
                [StatusCode::PRECONDITION_FAILED, StatusCode::TOO_MANY_REQUESTS].contains(&status);
            let may_pass =
                was_not_tried || (status.is_server_error() && repeat == Repeat::Harmless);
            match pauses.next() {
                Some(pause) if may_pass => tokio::time::sleep(pause).await,
                _ => break (status, answer),
            }
        };
        match status {
            StatusCode::NOT_FOUND => Ok(None),
            status if status.is_success() => Ok(Some(answer)),
            status => {
                // The spec chooses the address, so nothing but Vault's own form of error is passed on.
                let errors: Vec<_> =
                    answer.field("errors").items().iter().filter_map(Json::as_str).collect();
                Err(failed(format!("Vault refused {path} ({status}): {}", errors.join("; "))))
            }
        }
    }

    async fn send(
        &self,
        method: Method,
        path: &str,
        body: &Value,
    ) -> Result<(StatusCode, Json), Problem> {
        let broke = |error: reqwest::Error| {
            failed(format!(
                "Vault at {} can't be reached: {}",
                self.address,
                furrow_http::cause(&error.without_url())
            ))
        };
        // A redirect would take the token elsewhere.
        let mut client = furrow_http::client().timeout(TIMEOUT).redirect(redirect::Policy::none());
        if let Some(pem) = &self.authority {
            client =
                client.tls_certs_only(Certificate::from_pem_bundle(pem.as_bytes()).map_err(broke)?);
        }
        let url = format!("{}/v1/{}", self.address, utf8_percent_encode(path, IN_PATH));
        let mut request = client.build().map_err(broke)?.request(method, url);
        let token = Some(&self.token).filter(|token| !token.is_empty());
        for (name, value) in
            [("X-Vault-Token", token), ("X-Vault-Namespace", self.namespace.as_ref())]
        {
            request = value.into_iter().fold(request, |request, value| request.header(name, value));
        }
        if !body.is_null() {
            request = request.body(body.to_string());
        }
        let mut response = request.send().await.map_err(broke)?;
        let too_long = || failed(format!("Vault answered {path} with over 4 MiB, the limit"));
        let bytes = furrow_http::body(&mut response, MAX_ANSWER)
            .await
            .map_err(broke)?
            .ok_or_else(too_long)?;
        Ok((response.status(), Json::parse(&String::from_utf8_lossy(&bytes)).unwrap_or_default()))
    }

    async fn need(&self, method: Method, path: &str, body: Value) -> Result<Json, Problem> {
        self.call(method, path, body, Repeat::Harmless).await?.ok_or_else(|| nothing_at(path))
    }

    /// The secret at a path of a KV engine, of either version. `None` for any other engine, whose
    /// secrets are dynamic: reading one would make it.
    pub async fn stored(&self, path: &str) -> Result<Option<Secret>, Problem> {
        let path = path.trim_matches('/');
        let mount =
            self.need(Method::GET, &format!("sys/internal/ui/mounts/{path}"), Value::Null).await;
        let mount = mount.map_err(|problem| {
            failed(format!("The role can't read {path}, or no engine is there. {problem}"))
        })?;
        let mount = mount.field("data");
        if !matches!(mount.field("type").as_str(), Some("kv" | "generic")) {
            return Ok(None);
        }
        if mount.field("options").field("version").to_text() != "2" {
            return Ok(Some(fields(
                self.need(Method::GET, path, Value::Null).await?.field("data"),
            )));
        }
        let path = data_path(&mount.field("path").to_text(), path);
        Ok(Some(fields(
            self.need(Method::GET, &path, Value::Null).await?.field("data").field("data"),
        )))
    }

    /// Has a dynamic secret made.
    pub async fn lease(&mut self, secret: &VaultRef) -> Result<Secret, Problem> {
        let path = secret.path.trim_matches('/');
        if self.is_batch {
            return Err(failed(format!(
                "The role gives batch tokens, so the dynamic secret {path} could not be revoked. Set the role's token_type to service"
            )));
        }
        let (method, body) = match secret.parameters.is_empty() {
            true => (Method::GET, Value::Null),
            false => (Method::POST, json!(secret.parameters)),
        };
        let answer = self
            .call(method, path, body, Repeat::Harmful)
            .await?
            .ok_or_else(|| nothing_at(path))?;
        if *answer.field("renewable") == Json::Bool(true) {
            self.leases.push(answer.field("lease_id").to_text());
            self.note_life(&answer);
        }
        Ok(fields(answer.field("data")))
    }

    /// Renews the token and the leases for as long as it is polled, as far as Vault allows.
    pub async fn keep_alive(self) {
        let Some(life) = self.shortest else { return };
        loop {
            let leases = self.leases.iter().map(|id| ("sys/leases/renew", json!({"lease_id": id})));
            for (path, body) in [("auth/token/renew-self", json!({}))].into_iter().chain(leases) {
                if let Err(problem) = self.call(Method::POST, path, body, Repeat::Harmless).await {
                    tracing::warn!(%problem, "a lease was not renewed");
                }
            }
            tokio::time::sleep(Duration::from_secs(life) / 3).await;
        }
    }

    /// Revokes the token, and so its leases. If that fails they run out by themselves.
    pub async fn close(&self) {
        if !self.is_batch
            && let Err(problem) =
                self.call(Method::POST, "auth/token/revoke-self", json!({}), Repeat::Harmless).await
        {
            tracing::warn!(%problem, "a token was not revoked");
        }
    }
}

fn fields(data: &Json) -> Secret {
    if let Json::Object(fields) = data { fields.clone() } else { Secret::new() }
}

/// How long a new dynamic secret takes to work.
pub fn delay(secret: &Secret, wanted: &VaultRef) -> Duration {
    let has =
        |key: &str| secret.get(key).and_then(Json::as_str).is_some_and(|text| !text.is_empty());
    // The keys of an assumed role come with a token, and work at once.
    let is_iam_user =
        has("access_key") && has("secret_key") && !has("security_token") && !has("session_token");
    wanted.ready_after.map_or(if is_iam_user { IAM_DELAY } else { Duration::ZERO }, Span::duration)
}

/// The value of the key that `wanted` names.
pub fn value(secret: &Secret, wanted: &VaultRef) -> Result<Json, Problem> {
    secret.get(&wanted.key).cloned().ok_or_else(|| {
        let keys = Vec::from_iter(secret.keys().cloned()).join(", ");
        failed(format!(
            "The secret {} in Vault has no key {:?}. It has: {keys}",
            wanted.path, wanted.key
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_in_a_child_namespace_is_shortened_to_the_secrets_path() {
        assert_eq!(data_path("secret/", "secret/data/app"), "secret/data/app");
        assert_eq!(data_path("admin/team/secret/", "team/secret/app"), "team/secret/data/app");
        assert_eq!(data_path("admin/kv/", "kv/admin/app"), "kv/data/admin/app");
    }

    #[test]
    fn only_the_key_of_a_new_iam_user_is_waited_for_unless_the_spec_says() {
        let seconds = |secret: Value, wait: Option<&str>| {
            let wanted = json!({"path": "aws/creds/a", "key": "access_key", "readyAfter": wait});
            delay(&fields(&Json::from(&secret)), &serde_json::from_value(wanted).unwrap()).as_secs()
        };
        let aws = |token: Option<&str>| json!({"access_key": "a", "secret_key": "s", "security_token": token});
        assert_eq!([seconds(aws(None), None), seconds(aws(Some("t")), None)], [10, 0]);
        assert_eq!(seconds(json!({"password": "p"}), Some("30s")), 30);
    }

    #[test]
    fn an_authority_is_read_however_it_was_saved_and_other_text_is_refused() {
        let pem = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----";
        for saved in [
            pem.to_owned(),
            format!("{}\r\n", pem.replace('\n', "\r\n")),
            format!("  {}", pem.replace('\n', " \n  ")),
        ] {
            assert_eq!(certificates(&saved).unwrap(), pem);
        }
        for saved in ["", "AAAA", "-----BEGIN CERTIFICATE-----\nAAAA"] {
            assert_eq!(certificates(saved).unwrap_err().reason, Reason::InvalidInput);
        }
    }
}
