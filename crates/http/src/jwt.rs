//! Signing a JSON Web Token with an RSA key.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

/// The token, with RS256. `None` unless `key` is an RSA private key in PEM.
pub fn sign(key: &str, claims: Value) -> Option<String> {
    let key = match PrivateKeyDer::from_pem_slice(key.as_bytes()).ok()? {
        PrivateKeyDer::Pkcs1(der) => RsaKeyPair::from_der(der.secret_pkcs1_der()),
        other => RsaKeyPair::from_pkcs8(other.secret_der()),
    };
    let (key, parts) = (key.ok()?, [json!({"alg": "RS256", "typ": "JWT"}), claims]);
    let message = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let (random, mut signature) =
        (ring::rand::SystemRandom::new(), vec![0; key.public().modulus_len()]);
    key.sign(&RSA_PKCS1_SHA256, &random, message.as_bytes(), &mut signature).ok()?;
    Some(format!("{message}.{}", URL_SAFE_NO_PAD.encode(signature)))
}
