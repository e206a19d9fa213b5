//! What Furrow's HTTP clients share.

use std::time::Duration;

/// Chooses the provider of cryptography. Crates differ in their default, and rustls panics unless
/// one is chosen.
pub fn install_cryptography() {
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but is what kube and rcgen build"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

/// A client that uses the system's authorities and proxy settings, and gives up on silence.
pub fn client() -> reqwest::ClientBuilder {
    install_cryptography();
    reqwest::Client::builder()
        .user_agent(concat!("furrow/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(15))
        .read_timeout(Duration::from_secs(60))
}

/// The deepest cause of an error, which is the one that says what to mend.
pub fn cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
