//! What Furrow's HTTP clients share.

pub mod jwt;

use std::collections::BTreeMap;
use std::time::Duration;

/// The header that pins GitHub's API. From version 2026-03-10, a pull request has no `merge_commit_sha`.
pub const GITHUB_API_VERSION: (&str, &str) = ("x-github-api-version", "2022-11-28");

/// The one provider of cryptography.
#[expect(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but is what kube and rcgen build"
)]
pub fn cryptography() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Installs Furrow's cryptography provider as the default. Crates enable different providers, and rustls panics
/// unless one is chosen.
pub fn install_cryptography() {
    let _ = cryptography().install_default();
}

/// Starts building a client that uses the system's CA certificates and proxy settings, and has timeouts.
pub fn client() -> reqwest::ClientBuilder {
    install_cryptography();
    reqwest::Client::builder()
        .user_agent(concat!("furrow/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(15))
        .read_timeout(Duration::from_secs(60))
}

/// Like `client`, but also applies the `ca.crt` and `proxy` entries of a grant's keys.
pub fn client_with(keys: &BTreeMap<String, String>) -> reqwest::Result<reqwest::ClientBuilder> {
    let mut client = client();
    if let Some(pem) = keys.get("ca.crt") {
        client = client.tls_certs_only(reqwest::Certificate::from_pem_bundle(pem.as_bytes())?);
    }
    if let Some(address) = keys.get("proxy") {
        client = client.proxy(reqwest::Proxy::all(address)?);
    }
    Ok(client)
}

/// An answer's body; `None` if it has over `limit` bytes.
pub async fn body(
    response: &mut reqwest::Response,
    limit: usize,
) -> reqwest::Result<Option<Vec<u8>>> {
    let mut bytes = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        bytes.extend(chunk);
        if bytes.len() > limit {
            return Ok(None);
        }
    }
    Ok(Some(bytes))
}

/// The deepest cause of an error, which is the one that says what to fix.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}

/// Writes the system's CA certificates, and those in `FURROW_AUTHORITIES`, to the file that `SSL_CERT_FILE` names.
/// Most programs accept a bundle that replaces the system's, but not one that adds to it.
pub fn gather_authorities() -> std::io::Result<()> {
    let Some(own) = std::env::var_os("FURROW_AUTHORITIES") else { return Ok(()) };
    let file = std::env::var_os("SSL_CERT_FILE").ok_or_else(|| {
        std::io::Error::other("FURROW_AUTHORITIES needs SSL_CERT_FILE, the file to write them to")
    })?;
    let system = ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt"];
    let system = system.into_iter().find_map(|path| std::fs::read(path).ok()).unwrap_or_default();
    std::fs::write(file, [&system[..], b"\n", own.as_encoded_bytes(), b"\n"].concat())
}
