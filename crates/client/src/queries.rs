//! Asking the controller through Queries, and the form in which both ends write payloads and answers.
//!
//! The asker makes a Query, waits for its status, and deletes it. So it needs only the API server, which
//! also vouches for who asks. Others may be able to read the object, so each end encrypts what it sends
//! to a key of the other's that exists only in memory.

use std::time::Duration;

use age::pq::{Identity, Recipient};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use furrow_api::{Asker, Query, QuerySpec, QueryStatus};
use furrow_core::formats::gzip;
use furrow_core::query::{Question, Request};
use kube::api::{Api, DeleteParams, PostParams};
use serde::de::DeserializeOwned;
use tokio::sync::OnceCell;

use crate::{Error, StackClient};

/// The most bytes of a payload or an answer that go in one Query, before base64.
pub const PART: usize = 920 * 1024;
/// The most bytes of a payload, or of an answer.
pub const MAX_BYTES: usize = 128 << 20;
/// How long the controller has to answer anything but a preview.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A part, encrypted to the recipient and in base64.
pub fn seal(recipient: &Recipient, part: &[u8]) -> String {
    STANDARD
        .encode(age::encrypt(recipient, part).expect("encrypting in memory to one key can't fail"))
}

/// The part in such a text, unless that is damaged or is for another key.
pub fn unseal(identity: &Identity, text: &str) -> Option<Vec<u8>> {
    age::decrypt(identity, &STANDARD.decode(text).ok()?).ok()
}

/// The bytes in this gzip, unless it is damaged or they are more than [`MAX_BYTES`].
pub fn unpack(packed: &[u8]) -> Option<Vec<u8>> {
    gzip::decompress(packed, MAX_BYTES as u64)
}

/// One user's way to the controller that serves a namespace.
pub struct Queries {
    api: Api<Query>,
    asker: Asker,
    identity: Identity,
    controller: OnceCell<Recipient>,
}

fn damaged() -> Error {
    Error::Refused("the controller's answer can't be read".into())
}

impl StackClient {
    /// Makes Queries in this namespace.
    pub async fn queries(&self, namespace: &str) -> Result<Queries, Error> {
        let api = Api::namespaced(self.client.clone(), namespace);
        Ok(Queries {
            api,
            asker: self.identity().await?,
            identity: Identity::generate(),
            controller: OnceCell::new(),
        })
    }
}

impl Queries {
    /// The answer to a question that has no payload.
    pub async fn ask<T: DeserializeOwned>(&self, question: Question) -> Result<T, Error> {
        Ok(self.send(question, &[], &patience).await?.0)
    }

    /// Sends a question with a payload, and returns the answer with its payload. If the future from `stop`
    /// completes first, its error is returned.
    pub async fn send<T: DeserializeOwned, F: Future<Output = Error>>(
        &self,
        question: Question,
        payload: &[u8],
        stop: &impl Fn() -> F,
    ) -> Result<(T, Vec<u8>), Error> {
        if payload.len() > MAX_BYTES {
            return Err(Error::Refused(format!("it is over {} MiB, the limit", MAX_BYTES >> 20)));
        }
        let (id, mut last) = (format!("{:032x}", rand::random::<u128>()), String::new());
        if !payload.is_empty() {
            let recipient = self.controller.get_or_try_init(|| self.recipient()).await?;
            for part in gzip::compress_quickly(payload).chunks(PART) {
                let earlier = std::mem::replace(&mut last, seal(recipient, part));
                if !earlier.is_empty() {
                    self.call::<()>(
                        Request::Upload { question: question.clone(), id: id.clone() },
                        earlier,
                        &id,
                        patience(),
                    )
                    .await?;
                }
            }
        }
        self.call(Request::Ask { question, id: id.clone() }, last, &id, stop()).await
    }

    async fn recipient(&self) -> Result<Recipient, Error> {
        let (text, _) =
            self.call::<String>(Request::Recipient, String::new(), "", patience()).await?;
        text.parse().map_err(|_| damaged())
    }

    /// An answer is a result in JSON, a newline and a payload, all in gzip.
    async fn call<T: DeserializeOwned>(
        &self,
        request: Request,
        payload: String,
        id: &str,
        stop: impl Future<Output = Error>,
    ) -> Result<(T, Vec<u8>), Error> {
        let (mut status, mut packed) = (self.exchange(&request, payload, stop).await?, Vec::new());
        loop {
            packed.extend(unseal(&self.identity, &status.answer).ok_or_else(damaged)?);
            if !status.more {
                break;
            }
            status =
                self.exchange(&Request::More { id: id.into() }, String::new(), patience()).await?;
        }
        let mut json = unpack(&packed).ok_or_else(damaged)?;
        let payload = json.split_off(memchr::memchr(b'\n', &json).ok_or_else(damaged)? + 1);
        let result: Result<T, String> = serde_json::from_slice(&json).map_err(|_| damaged())?;
        Ok((result.map_err(Error::Refused)?, payload))
    }

    async fn exchange(
        &self,
        request: &Request,
        payload: String,
        stop: impl Future<Output = Error>,
    ) -> Result<QueryStatus, Error> {
        let (name, recipient) =
            (format!("{:032x}", rand::random::<u128>()), self.identity.to_public().to_string());
        let spec = QuerySpec {
            asker: self.asker.clone(),
            recipient,
            request: serde_json::json!(request).to_string(),
            payload,
        };
        self.api.create(&PostParams::default(), &Query::new(&name, spec)).await?;
        let answered = async {
            let mut pause = Duration::from_millis(10);
            loop {
                tokio::time::sleep(pause).await;
                if let Some(status) = self.api.get(&name).await?.status {
                    return Ok(status);
                }
                pause = (pause * 5 / 4).min(Duration::from_millis(250));
            }
        };
        let answered = tokio::select! {
            answered = answered => answered,
            why = stop => Err(why),
        };
        // Deleting it also ends any work on it. What is left behind, the controller removes.
        let _ = self.api.delete(&name, &DeleteParams::default()).await;
        answered
    }
}

/// Ends the wait for a controller that does not answer.
pub async fn patience() -> Error {
    tokio::time::sleep(PATIENCE).await;
    Error::Refused(
        "the controller did not answer. Is it running, and does it serve this namespace?".into(),
    )
}
