//! Talking to the OpenID provider, and taking its claims to a Kubernetes user.

use std::io;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use openidconnect::core::{
    CoreAuthenticationFlow, CoreClient, CoreGenderClaim, CoreProviderMetadata, CoreTokenResponse,
};
use openidconnect::{
    AdditionalClaims, AsyncHttpClient, AuthorizationCode, ClientId, ClientSecret, CsrfToken,
    EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest, HttpResponse, IssuerUrl, Nonce,
    OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, RefreshToken,
    RequestTokenError, Scope, SubjectIdentifier, TokenResponse, UserInfoClaims,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use tokio::sync::OnceCell;

use super::SignOnConfig;

/// How long one request to it may take, and how large its answer may be.
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_BYTES: usize = 1 << 20;

type Client = CoreClient<
    EndpointSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointNotSet,
    EndpointMaybeSet,
    EndpointMaybeSet,
>;

pub(super) struct Provider {
    config: SignOnConfig,
    http: Http,
    /// The cached client, used to redirect people to the provider. Tokens are verified with freshly fetched keys.
    known: OnceCell<Client>,
}

pub(super) enum Failure {
    /// It, or what it has said, lets nobody in.
    Refused(String),
    Unreachable(String),
}

/// What a browser keeps while its person is at the provider.
#[derive(Serialize, Deserialize)]
pub(super) struct Attempt {
    nonce: String,
    verifier: String,
}

/// Whom the provider vouches for.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Identity {
    subject: String,
    pub user: String,
    pub groups: Vec<String>,
    /// Until when.
    pub expires: Timestamp,
    pub refresh_token: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
struct OtherClaims(Map<String, Value>);

impl AdditionalClaims for OtherClaims {}

struct Http(reqwest::Client);

impl<'a> AsyncHttpClient<'a> for Http {
    type Error = io::Error;
    type Future = futures::future::BoxFuture<'a, io::Result<HttpResponse>>;

    fn call(&'a self, request: HttpRequest) -> Self::Future {
        Box::pin(async move {
            let failed = |error: reqwest::Error| io::Error::other(furrow_http::cause(&error));
            let mut answer =
                self.0.execute(request.try_into().map_err(failed)?).await.map_err(failed)?;
            let body = furrow_http::body(&mut answer, MAX_BYTES).await.map_err(failed)?;
            let mut response =
                HttpResponse::new(body.ok_or_else(|| io::Error::other("its answer is too large"))?);
            (*response.status_mut(), *response.headers_mut()) =
                (answer.status(), answer.headers().clone());
            Ok(response)
        })
    }
}

fn unreachable(error: impl std::error::Error + 'static) -> Failure {
    Failure::Unreachable(furrow_http::cause(&error))
}

fn of_token_request<T: openidconnect::ErrorResponse + 'static>(
    error: RequestTokenError<io::Error, T>,
) -> Failure {
    match error {
        RequestTokenError::ServerResponse(answer) => Failure::Refused(answer.to_string()),
        other => unreachable(other),
    }
}

impl Provider {
    pub fn new(config: SignOnConfig) -> Result<Self, String> {
        let http = furrow_http::client()
            .timeout(TIMEOUT)
            .redirect(reqwest::redirect::Policy::none())
            .build();
        Ok(Self {
            config,
            http: Http(http.map_err(|error| error.to_string())?),
            known: OnceCell::new(),
        })
    }

    async fn discover(&self) -> Result<Client, Failure> {
        let SignOnConfig { issuer, client_id, client_secret, .. } = self.config.clone();
        let found = CoreProviderMetadata::discover_async(
            IssuerUrl::new(issuer).map_err(unreachable)?,
            &self.http,
        )
        .await;
        let client = CoreClient::from_provider_metadata(
            found.map_err(unreachable)?,
            ClientId::new(client_id),
            Some(ClientSecret::new(client_secret)),
        );
        Ok(client.set_redirect_uri(
            RedirectUrl::new(format!("{}/callback", self.config.base())).map_err(unreachable)?,
        ))
    }

    /// Where to send a person, the `state` that they come back with, and what is needed then.
    pub async fn begin(&self) -> Result<(String, String, Attempt), Failure> {
        let (client, (challenge, verifier)) = (
            self.known.get_or_try_init(|| self.discover()).await?,
            PkceCodeChallenge::new_random_sha256(),
        );
        let request = client.authorize_url(
            CoreAuthenticationFlow::AuthorizationCode,
            CsrfToken::new_random,
            Nonce::new_random,
        );
        let scopes =
            self.config.scopes.iter().filter(|scope| *scope != "openid").cloned().map(Scope::new);
        let (url, state, nonce) = request.add_scopes(scopes).set_pkce_challenge(challenge).url();
        Ok((
            url.into(),
            state.into_secret(),
            Attempt { nonce: nonce.secret().clone(), verifier: verifier.into_secret() },
        ))
    }

    pub async fn finish(&self, code: String, attempt: Attempt) -> Result<Identity, Failure> {
        let client = self.discover().await?;
        let request = client.exchange_code(AuthorizationCode::new(code)).map_err(unreachable)?;
        let tokens = request
            .set_pkce_verifier(PkceCodeVerifier::new(attempt.verifier))
            .request_async(&self.http)
            .await
            .map_err(of_token_request)?;
        let token =
            tokens.id_token().ok_or_else(|| Failure::Refused("it has sent no ID token".into()))?;
        let claims = token
            .claims(&client.id_token_verifier(), &Nonce::new(attempt.nonce))
            .map_err(|error| Failure::Refused(error.to_string()))?;
        self.identify(&client, &tokens, claims.subject().to_string()).await
    }

    /// Asks whether it still vouches for them, and for their groups.
    pub async fn refresh(&self, earlier: &Identity, token: &str) -> Result<Identity, Failure> {
        let (client, token) = (self.discover().await?, RefreshToken::new(token.into()));
        let tokens = client
            .exchange_refresh_token(&token)
            .map_err(unreachable)?
            .request_async(&self.http)
            .await
            .map_err(of_token_request)?;
        if let Some(token) = tokens.id_token() {
            // A nonce ties a token to a browser, and none took part.
            let claims = token
                .claims(&client.id_token_verifier(), |_: Option<&Nonce>| Ok(()))
                .map_err(|error| Failure::Refused(error.to_string()))?;
            if **claims.subject() != earlier.subject {
                return Err(Failure::Refused("the new token is for someone else".into()));
            }
        }
        let now = self.identify(&client, &tokens, earlier.subject.clone()).await?;
        Ok(Identity {
            refresh_token: now.refresh_token.clone().or(earlier.refresh_token.clone()),
            ..now
        })
    }

    /// The ID token, if there is one, has been verified.
    async fn identify(
        &self,
        client: &Client,
        tokens: &CoreTokenResponse,
        subject: String,
    ) -> Result<Identity, Failure> {
        let payload = tokens
            .id_token()
            .and_then(|token| URL_SAFE_NO_PAD.decode(token.to_string().split('.').nth(1)?).ok());
        let mut claims: Map<String, Value> =
            payload.and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
        let life =
            SignedDuration::try_from(tokens.expires_in().unwrap_or(Duration::from_secs(300)))
                .unwrap_or_default();
        let expires = claims
            .get("exp")
            .and_then(Value::as_i64)
            .map_or(Timestamp::now().checked_add(life), Timestamp::from_second);
        // Some providers tell these only when they are asked.
        let is_whole = claims.contains_key(&self.config.user_claim)
            && claims.contains_key(&self.config.groups_claim);
        if let (false, Ok(request)) = (
            is_whole,
            client.user_info(
                tokens.access_token().clone(),
                Some(SubjectIdentifier::new(subject.clone())),
            ),
        ) {
            let more: UserInfoClaims<OtherClaims, CoreGenderClaim> =
                request.request_async(&self.http).await.map_err(unreachable)?;
            for (name, value) in json!(more).as_object().into_iter().flatten() {
                claims.entry(name).or_insert_with(|| value.clone());
            }
        }
        let (user, groups) = kubernetes_names(&self.config, &claims).map_err(Failure::Refused)?;
        let refresh_token = tokens.refresh_token().map(|token| token.secret().clone());
        Ok(Identity {
            subject,
            user,
            groups,
            expires: expires.map_err(unreachable)?,
            refresh_token,
        })
    }
}

/// The user and the groups to impersonate.
fn kubernetes_names(
    config: &SignOnConfig,
    claims: &Map<String, Value>,
) -> Result<(String, Vec<String>), String> {
    let name = |prefix: &str, claim: &str, value: &Value| {
        let own = value
            .as_str()
            .filter(|own| !own.is_empty())
            .ok_or(format!("the claim {claim} is missing or empty"))?;
        let name = format!("{prefix}{own}");
        // A header loses the spaces at its ends.
        match name.starts_with("system:") || name.trim() != name || name.contains(char::is_control)
        {
            true => {
                Err(format!("the claim {claim} has the name {name:?}, which nobody may act as"))
            }
            false => Ok(name),
        }
    };
    if config.user_claim == "email"
        && claims.get("email_verified").is_some_and(|is| *is != true && *is != "true")
    {
        return Err("the e-mail address is not verified".into());
    }
    let groups = match claims.get(&config.groups_claim) {
        Some(Value::Array(all)) => &all[..],
        Some(Value::Null) | None => &[],
        Some(one) => std::slice::from_ref(one),
    };
    let groups = groups.iter().map(|group| name(&config.group_prefix, &config.groups_claim, group));
    Ok((
        name(
            &config.user_prefix,
            &config.user_claim,
            claims.get(&config.user_claim).unwrap_or(&Value::Null),
        )?,
        groups.collect::<Result<_, _>>()?,
    ))
}
