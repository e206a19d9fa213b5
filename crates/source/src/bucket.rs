//! Fetching the objects under a prefix of an S3-compatible bucket.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use furrow_api::{BucketSource, Reason};
use furrow_core::credentials::access::Grant;
use furrow_core::{Hasher, Problem};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::path::Path;
use object_store::{
    Certificate, ClientOptions, Error, GetOptions, ObjectMeta, ObjectStore, RetryConfig,
};

use crate::archive::{self, Tally};
use crate::artifact::Fetched;
use crate::file::Kind;

/// How many objects are fetched at once.
const AT_ONCE: usize = 16;

fn open(source: &BucketSource, grant: Option<&Grant>) -> Result<AmazonS3, Error> {
    let key = |name| grant.and_then(|grant| grant.keys.get(name));
    furrow_http::install_cryptography();
    let is_plain = source.endpoint.as_ref().is_some_and(|url| url.starts_with("http://"));
    let mut options =
        ClientOptions::new().with_allow_http(is_plain).with_timeout(Duration::from_secs(300));
    for authority in key("ca.crt")
        .map(|pem| Certificate::from_pem_bundle(pem.as_bytes()))
        .transpose()?
        .into_iter()
        .flatten()
    {
        options = options.with_root_certificate(authority);
    }
    let mut builder = AmazonS3Builder::new()
        .with_bucket_name(&source.name)
        .with_region(source.region.as_deref().unwrap_or("us-east-1"))
        .with_retry(RetryConfig { max_retries: 2, ..RetryConfig::default() })
        .with_client_options(options);
    builder = source
        .endpoint
        .iter()
        .fold(builder, |builder, url| builder.with_endpoint(url.trim_end_matches('/')));
    builder = key("sessiontoken").into_iter().fold(builder, AmazonS3Builder::with_token);
    match key("accesskey").zip(key("secretkey")) {
        Some((id, secret)) => builder.with_access_key_id(id).with_secret_access_key(secret),
        // The library would otherwise ask a cloud's metadata address for the controller's identity.
        None => builder.with_skip_signature(true),
    }
    .build()
}

/// Turns an error into a problem. The spec chooses the address, so only S3's error code is passed on
/// from the response.
fn failed(source: &BucketSource, error: &Error) -> Problem {
    let cause = furrow_http::cause(error);
    let code = cause.split_once("<Code>").and_then(|(_, rest)| rest.split('<').next());
    let why = match (error, code) {
        (Error::Precondition { .. }, _) => "an object changed while it was fetched".into(),
        (_, Some(code)) => format!("the server answered {code:.40}"),
        _ => cause.split(": <").next().unwrap_or_default().chars().take(90).collect::<String>(),
    };
    Problem::new(Reason::SourceUnavailable, format!("Can't read the bucket {}: {why}", source.name))
}

pub(crate) async fn fetch(
    source: &BucketSource,
    grant: Option<&Grant>,
    known: Option<Arc<Fetched>>,
) -> Result<Arc<Fetched>, Problem> {
    let failed = |error: Error| failed(source, &error);
    let bucket = open(source, grant).map_err(failed)?;
    let prefix = Path::parse(source.prefix.trim_start_matches("./"));
    let prefix = prefix.map_err(|error| {
        Problem::new(Reason::InvalidSpec, format!("source.bucket.prefix: {error}"))
    })?;
    let (mut listing, mut objects, mut tally) =
        (bucket.list(Some(&prefix)), Vec::new(), Tally::default());
    while let Some(object) = listing.try_next().await.map_err(failed)? {
        tally.count(object.size)?;
        objects.push(object);
    }
    objects.sort_by(|one, other| one.location.cmp(&other.location));
    let describe =
        |object: &ObjectMeta| format!("{} {:?} {}", object.location, object.e_tag, object.size);
    let mark = objects
        .iter()
        .map(describe)
        .fold(&mut Hasher::default(), Hasher::part)
        .digest()
        .to_string();
    if let Some(known) = known.filter(|known| known.mark == mark) {
        return Ok(known);
    }
    let (bucket, prefix) = (&bucket, &prefix);
    let get = |object: ObjectMeta| async move {
        // The tag keeps a file from a later upload out of this revision.
        let options = GetOptions {
            if_match: object.e_tag,
            range: Some((0..object.size).into()),
            ..GetOptions::default()
        };
        let content = match object.size {
            0 => Vec::new(),
            _ => bucket.get_opts(&object.location, options).await?.bytes().await?.to_vec(),
        };
        let path = object
            .location
            .as_ref()
            .get(prefix.as_ref().len()..)
            .unwrap_or_default()
            .trim_start_matches('/');
        Ok((path.as_bytes().to_vec(), (Kind::of_text(&content), content)))
    };
    let mut files: BTreeMap<_, _> = stream::iter(objects)
        .map(get)
        .buffer_unordered(AT_ONCE)
        .try_collect()
        .await
        .map_err(failed)?;
    // Consoles mark a folder with an empty object of its name.
    let folders: Vec<_> = files
        .keys()
        .flat_map(|path| {
            path.iter()
                .enumerate()
                .filter(|(_, byte)| **byte == b'/')
                .map(|(end, _)| path[..end].to_vec())
        })
        .chain([Vec::new()])
        .collect();
    for folder in folders {
        files
            .get(&folder)
            .is_some_and(|(_, content)| content.is_empty())
            .then(|| files.remove(&folder));
    }
    let snapshot = Arc::new(archive::snapshot(files)?);
    Ok(Arc::new(Fetched { mark, revision: format!("sha256:{}", snapshot.digest), snapshot }))
}
