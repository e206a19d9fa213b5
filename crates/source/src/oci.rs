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
use oci_client::{Client, Reference, RegistryOperation};
use reqwest::{Response, StatusCode, Url};
use serde::Deserialize;
use serde_json::Value;

use crate::archive::{self, Tally};
use crate::artifact::Fetched;
use crate::run_blocking;

/// How many tags are asked for at once, and how many pages of them are read.
const PAGE: usize = 1000;
const PAGES: usize = 100;
/// The library reads a manifest whole, so time is the only bound on its size.
const ANSWER: Duration = Duration::from_secs(20);

const MAX_PAGE: usize = 16 << 20;

#[derive(Deserialize)]
struct Page {
    tags: Option<Vec<String>>,
}

struct Registry<'a> {
    url: &'a str,
    client: Client,
    auth: RegistryAuth,
    /// For lists of tags, since the library drops the header that leads to the next page.
    http: reqwest::Client,
    scheme: &'static str,
}

/// The address of the next page. ECR's has a token in it that only ECR can make.
fn next_page(response: &Response) -> Option<Url> {
    let links = response.headers().get_all("link").iter().filter_map(|links| links.to_str().ok());
    let next = links
        .flat_map(|links| links.split('<'))
        .filter_map(|link| link.split_once('>'))
        .find(|(_, rest)| rest.contains("next"))?;
    response.url().join(next.0).ok()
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

    /// Turns an error into a problem. The spec chooses the address, so the response body is never passed on.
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

    /// One page of tags, and the address of the next.
    async fn page(
        &self,
        url: Url,
        token: Option<&str>,
    ) -> Result<(Vec<String>, Option<Url>), OciDistributionError> {
        let request = match (token, &self.auth) {
            (Some(token), _) => self.http.get(url).bearer_auth(token),
            (None, RegistryAuth::Basic(user, password)) => {
                self.http.get(url).basic_auth(user, Some(password))
            }
            _ => self.http.get(url),
        };
        let mut response = request.send().await?;
        let (status, url, next) =
            (response.status(), response.url().to_string(), next_page(&response));
        let body = furrow_http::body(&mut response, MAX_PAGE).await?.unwrap_or_default();
        if status.is_success() {
            let page: Page = serde_json::from_slice(&body)?;
            return Ok((page.tags.unwrap_or_default(), next));
        }
        Err(match serde_json::from_slice(&body) {
            _ if status == StatusCode::UNAUTHORIZED => {
                OciDistributionError::UnauthorizedError { url }
            }
            Ok(envelope) => OciDistributionError::RegistryError { envelope, url },
            Err(_) => OciDistributionError::ServerError {
                code: status.as_u16(),
                url,
                message: String::new(),
            },
        })
    }

    async fn tags(&self) -> Result<BTreeSet<String>, Problem> {
        let (reference, mut tags) = (self.reference("latest"), BTreeSet::new());
        let token = self
            .ask(self.client.auth(&reference, &self.auth, RegistryOperation::Pull), "tag")
            .await?;
        let (host, repository) = (reference.resolve_registry(), reference.repository());
        let mut next =
            Url::parse(&format!("{}://{host}/v2/{repository}/tags/list?n={PAGE}", self.scheme))
                .ok();
        let first = next.clone();
        for _ in 0..PAGES {
            // The credentials go with each request, so only the link's query is used. A proxy may name another host in it.
            let Some((mut url, link)) = first.clone().zip(next.take()) else { break };
            url.set_query(link.query());
            let (page, after) = self.ask(self.page(url, token.as_deref()), "tag").await?;
            tags.extend(page);
            next = after;
        }
        if next.is_some() {
            let message =
                format!("{} has over {PAGES} pages of tags, the limit for a range", self.url);
            return Err(Problem::new(Reason::SourceRefused, message));
        }
        Ok(tags)
    }

    /// The digest of a tag's manifest. Unlike fetching that, asking for it is no pull to Docker Hub.
    async fn digest(&self, tag: &str) -> Result<String, Problem> {
        let reference = self.reference(tag);
        self.ask(self.client.fetch_manifest_digest(&reference, &self.auth), &format!("{tag:?}"))
            .await
    }

    /// The tag of the highest version in the range. With `is_chart`, `_` in a tag stands for the `+`
    /// that registries refuse.
    async fn highest(&self, range: &str, is_chart: bool) -> Result<String, Problem> {
        // A reader who may not list the tags can still have an exact version.
        let exact = range.replace('+', "_");
        if VersionRange::is_exact(range) && self.digest(&exact).await.is_ok() {
            return Ok(exact);
        }
        let tags = self.tags().await?;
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
    let unfit = || {
        Problem::new(
            Reason::InvalidInput,
            "The ca.crt in the source's secretRef is not a certificate",
        )
    };
    let auth = key("username")
        .zip(key("password"))
        .map_or(RegistryAuth::Anonymous, |(user, password)| RegistryAuth::Basic(user, password));
    let roots =
        key("ca.crt").map(|pem| reqwest::Certificate::from_pem_bundle(pem.as_bytes())).transpose();
    let http = roots
        .and_then(|more| furrow_http::client().tls_certs_merge(more.unwrap_or_default()).build());
    let registry = Registry {
        url: &source.url,
        client: Client::try_from(config).map_err(|_| unfit())?,
        auth,
        http: http.map_err(|_| unfit())?,
        scheme: if source.insecure { "http" } else { "https" },
    };

    let wanted = match &source.semver {
        Some(range) => registry.highest(range, is_chart).await?,
        None => source.digest.clone().or(source.tag.clone()).unwrap_or("latest".into()),
    };
    if let Some(known) = &known
        && known.revision == format!("{wanted}@{}", registry.digest(&wanted).await?)
    {
        return Ok(known.clone());
    }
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
