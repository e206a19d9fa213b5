//! Fetching a chart from a Helm repository that has an index.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use furrow_api::{HelmSource, OciSource, Reason, VersionRange};
use furrow_core::credentials::access::Grant;
use furrow_core::formats::yaml;
use furrow_core::{Digest, Problem};
use reqwest::{Certificate, Client, Url};
use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use crate::artifact::Fetched;
use crate::{archive, oci, run_blocking};

/// The most bytes of an index, and of a packaged chart.
const MAX_BYTES: usize = 64 << 20;

#[derive(Deserialize)]
struct Index {
    entries: BTreeMap<String, Part>,
}

#[derive(Clone, Default)]
struct Entry {
    version: Option<String>,
    urls: Vec<String>,
    digest: Option<String>,
}

/// A part of an index, which may have any shape, so that one odd entry does not fail the rest. Only
/// an entry's own fields are kept: a whole index would take many times its size in memory.
enum Part {
    Text(String),
    List(Vec<Part>),
    Map(Entry),
    Null,
}

impl Part {
    fn text(self) -> Option<String> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    fn entry(self) -> Option<Entry> {
        if let Self::Map(entry) = self { Some(entry) } else { None }
    }

    fn items(self) -> Vec<Self> {
        if let Self::List(items) = self { items } else { Vec::new() }
    }
}

impl<'de> Deserialize<'de> for Part {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PartVisitor)
    }
}

struct PartVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $scalar:ty),*) => {
        $(fn $method<E>(self, value: $scalar) -> Result<Part, E> {
            Ok(Part::Text(value.to_string()))
        })*
    };
}

impl<'de> Visitor<'de> for PartVisitor {
    type Value = Part;

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64);
    visit_scalars!(visit_i128: i128, visit_u128: u128, visit_str: &str);

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Part, E> {
        Ok(Part::Null)
    }

    fn visit_none<E>(self) -> Result<Part, E> {
        Ok(Part::Null)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Part, A::Error> {
        let mut parts = Vec::new();
        while let Some(part) = items.next_element::<Part>()? {
            parts.push(part);
        }
        Ok(Part::List(parts))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Part, A::Error> {
        let mut entry = Entry::default();
        while let Some(key) = fields.next_key::<Part>()? {
            match key.text().as_deref() {
                Some("version") => entry.version = fields.next_value::<Part>()?.text(),
                Some("digest") => entry.digest = fields.next_value::<Part>()?.text(),
                Some("urls") => {
                    let urls = fields.next_value::<Part>()?.items();
                    entry.urls = urls.into_iter().filter_map(Part::text).collect();
                }
                _ => {
                    fields.next_value::<IgnoredAny>()?;
                }
            }
        }
        Ok(Part::Map(entry))
    }
}

struct Repository<'a> {
    source: &'a HelmSource,
    grant: Option<&'a Grant>,
    base: Url,
    client: Client,
}

fn unavailable(source: &HelmSource, why: impl fmt::Display) -> Problem {
    Problem::new(Reason::SourceUnavailable, format!("Can't read {}: {why}", source.repository))
}

impl Repository<'_> {
    /// Downloads from `address`. The spec chooses the address, so errors never quote the response body.
    async fn get(&self, what: &str, address: &str) -> Result<Vec<u8>, Problem> {
        let broke = |error: reqwest::Error| {
            unavailable(self.source, furrow_http::cause(&error.without_url()))
        };
        let url = self
            .base
            .join(address)
            .map_err(|_| unavailable(self.source, format!("its {what} has no address")))?;
        // An index may point at any host, and the password is for this one.
        let own = if url.origin() == self.base.origin() { self.grant } else { None };
        let mut request = self.client.get(url);
        if let Some(user) = own.and_then(|grant| grant.keys.get("username")) {
            request = request.basic_auth(user, own.and_then(|grant| grant.keys.get("password")));
        }
        let mut response = request.send().await.map_err(broke)?;
        let status = response.status();
        if !status.is_success() {
            let hint = if matches!(status.as_u16(), 401 | 403) {
                ". See source.helm.secretRef"
            } else {
                ""
            };
            return Err(unavailable(
                self.source,
                format!("it answered {status} for the {what}{hint}"),
            ));
        }
        furrow_http::body(&mut response, MAX_BYTES).await.map_err(broke)?.ok_or_else(|| {
            let message = format!("The {what} is over {} MiB, the limit", MAX_BYTES >> 20);
            Problem::new(Reason::SourceRefused, message)
        })
    }
}

/// The highest version of the chart that the source allows.
fn choose(source: &HelmSource, index: &[u8]) -> Result<Entry, Problem> {
    let mut index: Index = furrow_core::decode(index)
        .map_err(|why| why.to_string())
        .and_then(|text| yaml::parse(&text))
        .map_err(|why| {
            unavailable(source, format!("its index.yaml is not an index of charts: it {why}"))
        })?;
    let (HelmSource { chart, repository, .. }, range) =
        (source, source.version.as_deref().unwrap_or("*"));
    let missing = |message: String| Problem::new(Reason::RevisionNotFound, message);
    let entries = index
        .entries
        .remove(chart)
        .ok_or_else(|| missing(format!("There is no chart {chart:?} in {repository}")))?;
    let entries = Vec::from_iter(entries.items().into_iter().filter_map(Part::entry));
    let versions = || entries.iter().filter_map(|entry| entry.version.as_deref());
    let highest = VersionRange::parse(range).and_then(|range| range.highest(versions()));
    let entry =
        entries.iter().find(|entry| highest.is_some() && entry.version.as_deref() == highest);
    entry.cloned().ok_or_else(|| {
        let some = Vec::from_iter(versions().take(10)).join(", ");
        missing(format!(
            "No version of {chart} in {repository} fits {range:?}. Among those that it has: {some}"
        ))
    })
}

/// The artifact at `oci://HOST/REPOSITORY[:TAG][@DIGEST]`. With neither, the version is the tag.
fn in_registry(source: &HelmSource, address: &str, version: &str) -> OciSource {
    // A colon before the last slash is a port's.
    let split = |text: &str, sign: char| match text.rsplit_once(sign) {
        Some((start, end)) if !end.contains('/') => (start.to_owned(), Some(end.to_owned())),
        _ => (text.to_owned(), None),
    };
    let (name, digest) = split(address, '@');
    let (url, tag) = split(&name, ':');
    OciSource {
        url,
        // Helm pushes a `+`, which registries refuse, as `_`.
        tag: digest.is_none().then(|| tag.as_deref().unwrap_or(version).replace('+', "_")),
        semver: None,
        digest,
        secret_ref: None,
        insecure: false,
        interval: source.interval,
    }
}

pub(crate) async fn fetch(
    source: &HelmSource,
    grant: Option<&Grant>,
    known: Option<Arc<Fetched>>,
) -> Result<Arc<Fetched>, Problem> {
    let authority = grant.and_then(|grant| grant.keys.get("ca.crt"));
    let client = (authority.map(|pem| Certificate::from_pem_bundle(pem.as_bytes())).transpose())
        .and_then(|more| furrow_http::client().tls_certs_merge(more.unwrap_or_default()).build())
        .map_err(|error| unavailable(source, furrow_http::cause(&error)))?;
    let base = Url::parse(&format!("{}/", source.repository.trim_end_matches('/')));
    let repository = Repository {
        source,
        grant,
        base: base.map_err(|error| unavailable(source, error))?,
        client,
    };
    let index = repository.get("index", "index.yaml").await?;
    let mark = Digest::of(&index).to_string();
    if let Some(known) = known.clone().filter(|known| known.mark == mark) {
        return Ok(known);
    }
    let (own, crashed) = (source.clone(), |error| unavailable(source, error));
    let Entry { version, urls, digest } =
        run_blocking(move || choose(&own, &index)).await.map_err(crashed)??;
    let named = |digest: &str| {
        format!(
            "{}@sha256:{}",
            version.as_deref().unwrap_or_default(),
            digest.trim_start_matches("sha256:")
        )
    };
    let promised = digest.filter(|digest| !digest.is_empty()).map(|digest| named(&digest));
    if let Some(known) = known.filter(|known| Some(&known.revision) == promised.as_ref()) {
        return Ok(Arc::new(Fetched {
            mark,
            revision: known.revision.clone(),
            snapshot: known.snapshot.clone(),
        }));
    }
    let address = urls.first().ok_or_else(|| unavailable(source, "its chart has no address"))?;
    if address.starts_with("oci://") {
        let artifact = in_registry(source, address, version.as_deref().unwrap_or_default());
        // An index may point at any host, and the password is for its own.
        let is_own = artifact.url.split('/').nth(2) == Some(repository.base.authority());
        let fetched = oci::fetch(&artifact, true, grant.filter(|_| is_own), None).await?;
        let revision = match &artifact.digest {
            Some(digest) => named(digest),
            None => fetched.revision.clone(),
        };
        return Ok(Arc::new(Fetched { mark, revision, snapshot: fetched.snapshot.clone() }));
    }
    let bytes = repository.get("chart", address).await?;
    let revision = named(Digest::of(&bytes).as_str());
    if promised.is_some_and(|promised| promised != revision) {
        let message = format!(
            "The chart from {} does not have the digest that its index gives",
            source.repository
        );
        return Err(Problem::new(Reason::SourceRefused, message));
    }
    let snapshot = run_blocking(move || archive::unpack(&bytes)).await.map_err(crashed)??;
    Ok(Arc::new(Fetched { mark, revision, snapshot: snapshot.into() }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn source() -> HelmSource {
        serde_json::from_value(json!({"repository": "https://example.com", "chart": "app"}))
            .unwrap()
    }

    #[test]
    fn an_odd_entry_does_not_fail_the_index() {
        let index = "
entries:
  none:
  text: removed
  map: {version: 1.0.0}
  other:
    - {version: 1.0, urls: other.tgz, digest: {sha256: abc}}
  app:
    - null
    - removed
    - {version: [2.0.0]}
    - {version: 1.1.0, urls: [null, app.tgz], digest: abc, appVersion: 123456789012345678901234}
    - {version: 1.0.0, urls: {main: old.tgz}}
";
        let entry = choose(&source(), index.as_bytes()).unwrap();
        assert_eq!(entry.version.as_deref(), Some("1.1.0"));
        assert_eq!(entry.digest.as_deref(), Some("abc"));
        assert_eq!(entry.urls, ["app.tgz"]);
    }

    #[test]
    fn a_registrys_address_may_have_a_tag_a_digest_or_neither() {
        for url in ["oci://example.com/charts/app", "oci://example.com:5000/app"] {
            for (end, tag, digest) in [
                ("", Some("1.0.0_build"), None),
                (":v1", Some("v1"), None),
                ("@sha256:abc", None, Some("sha256:abc")),
                (":v1@sha256:abc", None, Some("sha256:abc")),
            ] {
                let found = in_registry(&source(), &format!("{url}{end}"), "1.0.0+build");
                assert_eq!(
                    (found.url.as_str(), found.tag.as_deref(), found.digest.as_deref()),
                    (url, tag, digest)
                );
            }
        }
    }
}
