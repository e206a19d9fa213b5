//! Fetching and parsing what an order has made.

use furrow_api::Reason;
use furrow_core::{Digest, Problem};
use furrow_runner::Connection;
use serde::de::DeserializeOwned;

/// A blob that must be there.
pub(super) async fn download(connection: &Connection, digest: &Digest) -> Result<Vec<u8>, Problem> {
    connection
        .download(digest)
        .await?
        .ok_or_else(|| Problem::new(Reason::RunnerFailed, "The runner lost a result"))
}

/// Downloads a blob that must exist, and parses it as JSON.
pub(super) async fn download_json<T: DeserializeOwned>(
    connection: &Connection,
    digest: &Digest,
) -> Result<T, Problem> {
    // The parser's own words could quote a value.
    serde_json::from_slice(&download(connection, digest).await?).map_err(|_| {
        Problem::new(Reason::RunnerFailed, "The runner gave a result that can't be read")
    })
}

/// A blob that an order may have made.
pub(super) async fn download_some(
    connection: &Connection,
    digest: Option<&Digest>,
) -> Result<Option<Vec<u8>>, Problem> {
    let Some(digest) = digest else { return Ok(None) };
    download(connection, digest).await.map(Some)
}
