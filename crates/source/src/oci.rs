//! Fetching an artifact from an OCI registry.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use furrow_api::{OciSource, Reason, VersionRange};
use furrow_core::credentials::access::Grant;
use furrow_core::{Digest, Problem};
use futures::TryStreamExt;
use oci_client::client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol};
use oci_client::errors::{OciDistributionError, OciErrorCode};
use oci_client::manifest::{IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE};
use oci_client::secrets::RegistryAuth;
use oci_client::{Client, Reference};
use serde_json::Value;

use crate::archive::{self, Tally};
use crate::artifact::Fetched;
use crate::run_blocking;

/// How many tags are asked for at once, and how many pages of them are read.
const PAGE: usize = 1000;
const PAGES: usize = 100;
/// The library reads a manifest or a page whole, so time is the only bound on its size.
const ANSWER: Duration = Duration::from_secs(20);

struct Registry<'a> {
    url: &'a str,
    client: Client,
    auth: RegistryAuth,
}

fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", Digest::of(bytes))
}

impl Registry<'_> {
    fn reference(&self, tag_or_digest: &str) -> Reference {
        let (host, path) =
            self.url.trim_start_matches("oci://").split_once('/').unwrap_or_default();
        let make =
            if tag_or_digest.contains(':') { Reference::with_digest } else { Reference::with_tag };
        make(host.into(), path.trim_end_matches('/').into(), tag_or_digest.into())
    }

    fn forged(&self, what: &str) -> Problem {
        Problem::new(
            Reason::SourceRefused,
            format!("The {what} from {} does not have the digest that it should", self.url),
        )
    }

    /// The spec chooses the address, so no body that it answers with is passed on.
    fn failed(&self, error: OciDistributionError, wanted: &str) -> Problem {
        use OciDistributionError as Error;
        let absent =
            [OciErrorCode::ManifestUnknown, OciErrorCode::NameUnknown, OciErrorCode::NotFound];
        let why = match &error {
            Error::DigestError(_) => return self.forged("manifest"),
            Error::RegistryError { envelope, .. }
                if envelope.errors.iter().any(|one| absent.contains(&one.code)) =>
            {
                return Problem::new(
                    Reason::RevisionNotFound,
                    format!("There is no {wanted} in {}", self.url),
                );
            }
            Error::RegistryError { envelope, .. } => {
                format!("{:.40}", envelope.errors.first().map_or("", |one| &one.message))
            }
            Error::UnauthorizedError { .. } | Error::AuthenticationFailure(_) => {
                "the registry refused the credentials, or wants some. See the source's secretRef"
                    .into()
            }
            Error::ServerError { code, .. } => format!("the registry answered {code}"),
            Error::RequestError(error) => furrow_http::cause(error),
            _ => "the answer is not a registry's".into(),
        };
        Problem::new(Reason::SourceUnavailable, format!("Can't read {}: {why}", self.url))
    }

    async fn ask<T>(
        &self,
        call: impl Future<Output = Result<T, OciDistributionError>>,
        wanted: &str,
    ) -> Result<T, Problem> {
        let late = |_| {
            Problem::new(
                Reason::SourceUnavailable,
                format!("{} gave no answer in {ANSWER:?}", self.url),
            )
        };
        tokio::time::timeout(ANSWER, call)
            .await
            .map_err(late)?
            .map_err(|error| self.failed(error, wanted))
    }

    /// With `is_chart`, `_` in a tag stands for the `+` that registries refuse.
    async fn highest(&self, range: &str, is_chart: bool) -> Result<String, Problem> {
        let (reference, mut tags, mut last) = (self.reference("latest"), BTreeSet::new(), None);
        for number in 0.. {
            if number > PAGES {
                let message =
                    format!("{} has over {PAGES} pages of tags, the limit for a range", self.url);
                return Err(Problem::new(Reason::SourceRefused, message));
            }
            let page = self.client.list_tags(&reference, &self.auth, Some(PAGE), last.as_deref());
            let (page, known) = (self.ask(page, "tag").await?.tags, tags.len());
            last = page.last().cloned();
            tags.extend(page);
            // A registry may give fewer than were asked for, or ignore the paging.
            if tags.len() == known {
                break;
            }
        }
        let versions = BTreeMap::from_iter(
            tags.iter()
                .map(|tag| (if is_chart { tag.replace('_', "+") } else { tag.clone() }, tag)),
        );
        let found = VersionRange::parse(range)
            .and_then(|range| versions.get(range.highest(versions.keys().map(String::as_str))?));
        let missing = || {
            Problem::new(
                Reason::RevisionNotFound,
                format!("No tag of {} is in the range {range:?}", self.url),
            )
        };
        found.map(ToString::to_string).ok_or_else(missing)
    }

    async fn layer(&self, manifest: &[u8]) -> Result<Vec<u8>, Problem> {
        let manifest: Value = serde_json::from_slice(manifest).unwrap_or_default();
        let is_files = |layer: &&Value| {
            layer["mediaType"]
                .as_str()
                .is_some_and(|kind| kind.contains("tar") && kind.ends_with("gzip"))
        };
        let layer = manifest["layers"].as_array().into_iter().flatten().find(is_files);
        let Some((digest, size)) =
            layer.and_then(|layer| layer["digest"].as_str().zip(layer["size"].as_u64()))
        else {
            let message =
                format!("The artifact in {} has no layer that is a gzipped tar archive", self.url);
            return Err(Problem::new(Reason::SourceRefused, message));
        };
        Tally::default().count(size)?;
        let reference = self.reference("latest");
        let stream = self.client.pull_blob_stream(&reference, digest);
        let (mut stream, mut bytes) = (self.ask(stream, "such layer").await?, Vec::new());
        // The stream's own check of the digest is an error at its end.
        while (bytes.len() as u64) < size {
            let Ok(Some(chunk)) = stream.try_next().await else {
                return Err(Problem::new(
                    Reason::SourceUnavailable,
                    format!("Can't read {}: its layer was cut short", self.url),
                ));
            };
            bytes.extend(chunk);
        }
        if digest_of(&bytes) == digest { Ok(bytes) } else { Err(self.forged("layer")) }
    }
}

pub(crate) async fn fetch(
    source: &OciSource,
    is_chart: bool,
    grant: Option<&Grant>,
    known: Option<Arc<Fetched>>,
) -> Result<Arc<Fetched>, Problem> {
    if source.digest.is_some()
        && let Some(known) = known.clone()
    {
        return Ok(known);
    }
    let key = |name| grant.and_then(|grant| grant.keys.get(name).cloned());
    let authority =
        |pem: String| Certificate { encoding: CertificateEncoding::Pem, data: pem.into() };
    furrow_http::install_cryptography();
    let config = ClientConfig {
        protocol: if source.insecure { ClientProtocol::Http } else { ClientProtocol::Https },
        extra_root_certificates: key("ca.crt").map(authority).into_iter().collect(),
        connect_timeout: Some(Duration::from_secs(15)),
        read_timeout: Some(Duration::from_secs(60)),
        ..ClientConfig::default()
    };
    let unfit = |_| {
        Problem::new(
            Reason::InvalidInput,
            "The ca.crt in the source's secretRef is not a certificate",
        )
    };
    let auth = key("username")
        .zip(key("password"))
        .map_or(RegistryAuth::Anonymous, |(user, password)| RegistryAuth::Basic(user, password));
    let registry =
        Registry { url: &source.url, client: Client::try_from(config).map_err(unfit)?, auth };

    let wanted = match &source.semver {
        Some(range) => registry.highest(range, is_chart).await?,
        None => source.digest.clone().or(source.tag.clone()).unwrap_or("latest".into()),
    };
    let (reference, kinds) =
        (registry.reference(&wanted), [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE]);
    let manifest = registry.client.pull_manifest_raw(&reference, &registry.auth, &kinds);
    let (manifest, _) = registry.ask(manifest, &format!("{wanted:?}")).await?;
    let mark = digest_of(&manifest);
    let revision = match source.digest {
        Some(_) if mark != wanted => return Err(registry.forged("manifest")),
        Some(_) => wanted,
        None => format!("{wanted}@{mark}"),
    };
    let snapshot = match known.filter(|known| known.mark == mark) {
        Some(known) => known.snapshot.clone(),
        None => {
            let layer = registry.layer(&manifest).await?;
            let unpacked = run_blocking(move || archive::unpack(&layer)).await;
            Arc::new(
                unpacked
                    .map_err(|error| Problem::new(Reason::SourceRefused, error.to_string()))??,
            )
        }
    };
    Ok(Arc::new(Fetched { mark, revision, snapshot }))
}
