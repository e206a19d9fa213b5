//! Fetching the artifact that Flux's source-controller has published.

use std::sync::Arc;

use furrow_api::Reason;
use furrow_core::Problem;
use reqwest::Url;
use ring::digest::{self, Context};

use crate::artifact::Fetched;
use crate::{Snapshot, archive, run_blocking};

/// The variable with which Flux's own controllers reach the source-controller from outside its cluster.
const OTHER_HOST: &str = "SOURCE_CONTROLLER_LOCALHOST";

/// A gzipped tar archive, as a source object's status names it.
#[derive(Clone, Debug, PartialEq)]
pub struct FluxArtifact {
    /// Its address.
    pub url: String,
    /// The revision, in whichever form.
    pub revision: String,
    /// `ALGORITHM:HEX`, or the bare checksum of older versions.
    pub digest: String,
}

impl FluxArtifact {
    /// Reads the artifact from a source object's status. `None` if the object has none yet.
    pub fn of(object: &serde_json::Value) -> Option<Self> {
        let field = |name: &str| {
            object["status"]["artifact"][name]
                .as_str()
                .filter(|text| !text.is_empty())
                .map(String::from)
        };
        let digest = field("digest").or(field("checksum")).unwrap_or_default();
        Some(Self {
            url: field("url")?,
            revision: field("revision").unwrap_or(digest.clone()),
            digest,
        })
    }

    fn refused(&self, why: &str) -> Problem {
        Problem::new(Reason::SourceRefused, format!("Flux's artifact for {} {why}", self.revision))
    }

    fn hasher(&self) -> Result<(Context, &str), Problem> {
        let (name, hex) = self.digest.split_once(':').unwrap_or(("", &self.digest));
        let algorithm = match (name, hex.len()) {
            ("sha256" | "", 64) => &digest::SHA256,
            ("sha384", 96) => &digest::SHA384,
            ("sha512", 128) => &digest::SHA512,
            ("sha1" | "", 40) => &digest::SHA1_FOR_LEGACY_USE_ONLY,
            _ => return Err(self.refused("has no SHA digest, so it can't be checked")),
        };
        Ok((Context::new(algorithm), hex))
    }

    /// Downloads the artifact. The response body is passed on only if it has the expected digest.
    pub(crate) async fn fetch(&self) -> Result<Arc<Fetched>, Problem> {
        let (mut hasher, expected) = self.hasher()?;
        let url = Url::parse(&self.url).and_then(|url| match std::env::var(OTHER_HOST) {
            Ok(host) => Url::parse(&format!("{}://{host}{}", url.scheme(), url.path())),
            Err(_) => Ok(url),
        });
        let url = url.map_err(|_| self.refused("has no address"))?;
        let unavailable = |why: String| {
            Problem::new(Reason::SourceUnavailable, format!("Can't read {url}: {why}"))
        };
        let broke = |error: reqwest::Error| {
            let hint = if error.is_timeout() {
                ". Flux's NetworkPolicy may be in the way: see the chart's flux.networkPolicy"
            } else {
                ""
            };
            unavailable(furrow_http::cause(&error.without_url()) + hint)
        };
        let client = furrow_http::client().no_proxy().build().map_err(broke)?;
        let (mut response, mut bytes) =
            (client.get(url.clone()).send().await.map_err(broke)?, Vec::new());
        if !response.status().is_success() {
            return Err(unavailable(format!("it answered {}", response.status())));
        }
        while let Some(chunk) = response.chunk().await.map_err(broke)? {
            hasher.update(&chunk);
            bytes.extend(chunk);
            if response.content_length().max(Some(bytes.len() as u64)) > Some(Snapshot::MAX_BYTES) {
                return Err(
                    self.refused(&format!("is over {} MiB, the limit", Snapshot::MAX_BYTES >> 20))
                );
            }
        }
        if !hex::encode(hasher.finish()).eq_ignore_ascii_case(expected) {
            return Err(self.refused(&format!(
                "does not have the digest {} that its source's status gives",
                self.digest
            )));
        }
        let unpacked = run_blocking(move || archive::unpack(&bytes)).await;
        let snapshot = Arc::new(unpacked.map_err(|_| self.refused("can't be unpacked"))??);
        Ok(Arc::new(Fetched {
            mark: self.digest.clone(),
            revision: self.revision.clone(),
            snapshot,
        }))
    }
}
