//! One request to a channel, in its form.

use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use furrow_client::channels::{Channel, Form};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use reqwest::{StatusCode, header};
use serde_json::{Value, json};

/// Sends one notification. An error holds a message and, if a retry may help, the minimum delay before it.
pub(super) async fn post(
    client: &reqwest::Client,
    channel: &Channel,
    body: &Value,
) -> Result<(), (String, Option<Duration>)> {
    let request = client.post(&channel.url).header(header::CONTENT_TYPE, "application/json");
    let request = match &channel.form {
        Form::Slack => request.body(for_slack(body).to_string()),
        Form::Webhook(token) => {
            let (id, time) =
                (body["id"].as_str().unwrap_or_default(), Timestamp::now().as_second());
            let signature = sign(token, &format!("{id}.{time}.{body}"));
            let request = request.header("webhook-id", id).header("webhook-timestamp", time);
            request.header("webhook-signature", signature).body(body.to_string())
        }
    };
    // A Slack webhook's URL is a secret, so it is removed from the error.
    let answer = request
        .send()
        .await
        .map_err(|error| (furrow_http::cause(&error.without_url()), Some(Duration::ZERO)))?;
    let (status, asked) = (answer.status(), answer.headers().get(header::RETRY_AFTER));
    let wait =
        Duration::from_secs(asked.and_then(|text| text.to_str().ok()?.parse().ok()).unwrap_or(0));
    let passes = status.is_server_error()
        || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status);
    if status.is_success() { Ok(()) } else { Err((status.to_string(), passes.then_some(wait))) }
}

/// Signs the text as Standard Webhooks specifies. As in its libraries, a token that starts with `whsec_` holds the
/// key in base64.
fn sign(token: &str, text: &str) -> String {
    let key = token.strip_prefix("whsec_").and_then(|rest| STANDARD.decode(rest).ok());
    let mac = Hmac::<sha2::Sha256>::new_from_slice(key.as_deref().unwrap_or(token.as_bytes()));
    let mac = mac.expect("HMAC takes a key of any length").chain_update(text);
    format!("v1,{}", STANDARD.encode(mac.finalize().into_bytes()))
}

/// A module's words are plain text, so they can't mention anyone or hide a link.
fn for_slack(body: &Value) -> Value {
    let field = |name: &str| body[name].as_str().unwrap_or_default();
    let title =
        format!("{} {}/{}: {}", field("kind"), field("namespace"), field("name"), field("topic"));
    let plain = |text: &str| json!({"type": "plain_text", "text": text, "emoji": false});
    let context = format!("{} {}", field("reason"), field("revision"));
    let heading = body["url"].as_str().map_or(title.clone(), |url| format!("<{url}|{title}>"));
    let blocks = json!([
        {"type": "section", "text": {"type": "mrkdwn", "text": format!("*{heading}*"), "verbatim": true}},
        {"type": "section", "text": plain(field("message"))},
        {"type": "context", "elements": [plain(&context)]},
    ]);
    json!({"text": title, "blocks": blocks})
}
