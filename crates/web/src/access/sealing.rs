//! Encrypting what the dashboard leaves with others: a sign-in under way, and a session.
//!
//! Each has a key of its own, made from the client's secret and a random id. So every replica can open
//! it, and neither a reader nor a writer of ConfigMaps can, nor make one.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce};
use ring::hkdf::{HKDF_SHA256, Prk, Salt};
use serde::Serialize;
use serde::de::DeserializeOwned;

pub(super) struct Sealer(Prk);

impl Sealer {
    pub fn new(purpose: &str, secret: &str) -> Self {
        Self(Salt::new(HKDF_SHA256, purpose.as_bytes()).extract(secret.as_bytes()))
    }

    fn key(&self, id: &str) -> LessSafeKey {
        LessSafeKey::new(
            self.0
                .expand(&[id.as_bytes()], &CHACHA20_POLY1305)
                .expect("one key is within HKDF's limit")
                .into(),
        )
    }

    pub fn seal(&self, id: &str, value: &impl Serialize) -> String {
        let (nonce, mut bytes) =
            (rand::random::<[u8; NONCE_LEN]>(), serde_json::json!(value).to_string().into_bytes());
        let sealed = self.key(id).seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::empty(),
            &mut bytes,
        );
        sealed.expect("it is far below the cipher's limit");
        URL_SAFE_NO_PAD.encode([&nonce[..], &bytes].concat())
    }

    pub fn open<T: DeserializeOwned>(&self, id: &str, text: &str) -> Option<T> {
        let mut bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
        let (nonce, rest) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        serde_json::from_slice(
            self.key(id)
                .open_in_place(Nonce::assume_unique_for_key(*nonce), Aad::empty(), rest)
                .ok()?,
        )
        .ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_purpose_secret_and_id_open_it() {
        let sealed = Sealer::new("a", "secret").seal("id", &7);
        let open = |purpose, secret, id| Sealer::new(purpose, secret).open::<u8>(id, &sealed);
        assert_eq!(
            [
                open("a", "secret", "id"),
                open("b", "secret", "id"),
                open("a", "other", "id"),
                open("a", "secret", "other")
            ],
            [Some(7), None, None, None]
        );
    }
}
