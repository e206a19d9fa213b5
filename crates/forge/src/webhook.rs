//! Webhooks, by which a forge reports that a repository has changed. Nothing else in the payload is acted on, so a
//! replayed webhook costs only a poll.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::HeaderMap;
use serde_json::Value;
use sha2::Sha256;

/// A request, not yet trusted.
pub struct Webhook<'a> {
    /// Its headers.
    pub headers: &'a HeaderMap,
    /// Its body.
    pub body: &'a [u8],
}

fn mac(key: &[u8], parts: &[&[u8]]) -> Option<Hmac<Sha256>> {
    Some(parts.iter().fold(Hmac::new_from_slice(key).ok()?, Mac::chain_update))
}

/// Verifies an HMAC signature in constant time.
fn signs(signature: &[u8], key: &[u8], parts: &[&[u8]]) -> bool {
    mac(key, parts).is_some_and(|mac| mac.verify_slice(signature).is_ok())
}

impl Webhook<'_> {
    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether it claims a signature at all.
    pub fn has_signature(&self) -> bool {
        ["x-hub-signature-256", "webhook-signature", "x-gitlab-token"]
            .iter()
            .any(|name| self.header(name).is_some())
    }

    /// Whether its sender has this secret, which must not be empty.
    pub fn is_signed_with(&self, secret: &str) -> bool {
        let secret = secret.trim();
        let ways = [Self::is_githubs, Self::is_standard, Self::has_token];
        !secret.is_empty() && ways.iter().any(|way| way(self, secret) == Some(true))
    }

    /// Gitea signs in this way too.
    fn is_githubs(&self, secret: &str) -> Option<bool> {
        let signature =
            hex::decode(self.header("x-hub-signature-256")?.strip_prefix("sha256=")?).ok()?;
        Some(signs(&signature, secret.as_bytes(), &[self.body]))
    }

    /// Standard Webhooks, which GitLab's signing token follows.
    fn is_standard(&self, secret: &str) -> Option<bool> {
        let key =
            STANDARD.decode(secret.strip_prefix("whsec_")?).ok().filter(|key| !key.is_empty())?;
        let start =
            format!("{}.{}.", self.header("webhook-id")?, self.header("webhook-timestamp")?);
        let mut signatures = self
            .header("webhook-signature")?
            .split(' ')
            .filter_map(|one| STANDARD.decode(one.strip_prefix("v1,")?).ok());
        Some(signatures.any(|signature| signs(&signature, &key, &[start.as_bytes(), self.body])))
    }

    /// GitLab's secret token is sent as it is.
    fn has_token(&self, secret: &str) -> Option<bool> {
        let sent = mac(b"", &[self.header("x-gitlab-token")?.as_bytes()])?.finalize().into_bytes();
        Some(signs(&sent, b"", &[secret.as_bytes()]))
    }

    /// The last part of its repository's path, in lower case, if it names one.
    pub fn repository(&self) -> Option<String> {
        let json: Value = serde_json::from_slice(self.body).ok()?;
        let path = json["project"]["path_with_namespace"]
            .as_str()
            .or(json["repository"]["full_name"].as_str())?;
        Some(path.rsplit('/').next()?.to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(headers: &[(&'static str, &str)], body: &str, secret: &str) -> bool {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
            .collect();
        Webhook { headers: &headers, body: body.as_bytes() }.is_signed_with(secret)
    }

    /// The signatures were made with `openssl dgst -sha256 -hmac`.
    #[test]
    fn each_forges_signature_holds_only_for_its_body_and_its_secret() {
        let github = [(
            "x-hub-signature-256",
            "sha256=77325902caca812dc259733aacd046b73817372c777b8d95b402647474516e13",
        )];
        assert!(holds(&github, "{}", "secret\r\n"));
        assert!(!holds(&github, "{ }", "secret") && !holds(&github, "{}", "other"));

        let standard = [
            ("webhook-id", "7"),
            ("webhook-timestamp", "9"),
            ("webhook-signature", "v1,AAAA v1,pXkVqu+UgQtNbwihMMyTpOHDVO+xz8y65pdnz0hALsM="),
        ];
        assert!(holds(&standard, "{}", "whsec_c2VjcmV0"));
        assert!(
            !holds(&standard, "{ }", "whsec_c2VjcmV0") && !holds(&standard, "{}", "whsec_AAAA")
        );

        assert!(holds(&[("x-gitlab-token", "secret")], "{}", "secret"));
        assert!(!holds(&[("x-gitlab-token", "secre")], "{}", "secret"));
        assert!(!holds(&[("x-gitlab-token", "")], "{}", "\n") && !holds(&[], "{}", "secret"));
    }
}
