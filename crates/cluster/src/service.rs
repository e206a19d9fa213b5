//! Calling a cloud's services. Only the operator says where they are, so no credential can be sent astray.

use std::time::Duration;

use furrow_core::ClusterAccess;
use reqwest::{Client, RequestBuilder, Url, redirect};
use serde_json::Value;

const TIMEOUT: Duration = Duration::from_secs(15);
pub(crate) const FORM: &str = "application/x-www-form-urlencoded";

/// A bearer token, and how long it lasts.
pub(crate) struct Token {
    pub text: String,
    pub life: Duration,
}

/// A cluster's address and credentials, and how long the credentials are valid.
pub(crate) type Entry = (ClusterAccess, Duration);

pub(crate) fn client() -> Result<Client, String> {
    let client = furrow_http::client().timeout(TIMEOUT).redirect(redirect::Policy::none());
    client.build().map_err(|error| furrow_http::cause(&error))
}

/// The address of `path` at the service that the variable names, or else at the usual one.
pub(crate) fn url(variable: &str, usual: &str, path: &[&str]) -> Result<Url, String> {
    let given = std::env::var(variable).ok().filter(|text| !text.is_empty());
    let unfit = || format!("{variable} is not an address");
    let mut url = Url::parse(given.as_deref().unwrap_or(usual)).map_err(|_| unfit())?;
    url.path_segments_mut().map_err(|()| unfit())?.pop_if_empty().extend(path);
    Ok(url)
}

pub(crate) fn form(fields: &[(&str, &str)]) -> String {
    serde_urlencoded::to_string(fields).unwrap_or_default()
}

/// Sends the request and returns the response body. `what` completes "can't ..." in error messages.
pub(crate) async fn text(request: RequestBuilder, what: &str) -> Result<String, String> {
    let broke = |error: reqwest::Error| {
        format!("can't {what}: {}", furrow_http::cause(&error.without_url()))
    };
    let mut response = request.send().await.map_err(broke)?;
    let body = furrow_http::body(&mut response, 4 << 20).await.map_err(broke)?;
    let body = body.ok_or_else(|| format!("can't {what}: the answer is over 4 MiB, the limit"))?;
    let (status, body) = (response.status(), String::from_utf8_lossy(&body).into_owned());
    if status.is_success() {
        return Ok(body);
    }
    let json: Value = serde_json::from_str(&body).unwrap_or_default();
    let in_json = [&json["error_description"], &json["error"]["message"], &json["message"]];
    let in_xml = body.split_once("<Message>").and_then(|(_, rest)| rest.split('<').next());
    // AWS goes on to quote the request, with its session token.
    let words = in_json
        .into_iter()
        .find_map(Value::as_str)
        .or(in_xml)
        .and_then(|words| words.lines().next());
    Err(format!(
        "can't {what}: {status}. {}",
        words.unwrap_or("It gave no cause").trim_end_matches('.')
    ))
}

/// Like `text`, but parses the response body as JSON.
pub(crate) async fn json(request: RequestBuilder, what: &str) -> Result<Value, String> {
    let answer = serde_json::from_str(&text(request, what).await?);
    answer.map_err(|_| format!("can't {what}: the answer is not JSON"))
}

/// Asks an OAuth 2 endpoint for a token.
pub(crate) async fn token(
    client: &Client,
    url: Url,
    fields: &[(&str, &str)],
) -> Result<Token, String> {
    let answer =
        json(client.post(url).header("content-type", FORM).body(form(fields)), "sign in").await?;
    let text = answer["access_token"].as_str().ok_or("can't sign in: the answer has no token")?;
    Ok(Token {
        text: text.into(),
        life: Duration::from_secs(answer["expires_in"].as_u64().unwrap_or(600)),
    })
}

/// Builds the access to a cluster from a token, and from the endpoint and CA certificate that its cloud reported.
pub(crate) fn entry(endpoint: &Value, authority: &Value, token: Token) -> Result<Entry, String> {
    let endpoint = endpoint.as_str().ok_or("it has no address yet")?;
    let authority = authority.as_str().map(crate::pem).transpose();
    let access = ClusterAccess {
        server: crate::server(endpoint).map_err(|why| format!("its address {why}"))?,
        authority: authority.map_err(|why| format!("its CA certificate {why}"))?,
        token: Some(token.text),
        ..ClusterAccess::default()
    };
    Ok((access, token.life))
}
