//! Gathering all that a plan is made from: the source, variables, values and credentials. It starts at `resolve`.

pub(crate) mod applied;
pub(crate) mod fetcher;
pub(crate) mod gather;
pub(crate) mod reads;
pub(crate) mod resolve;
pub(crate) mod rollback;
pub(crate) mod tree;

use furrow_api::Reason;
use furrow_core::Problem;
use furrow_source::run_blocking;

/// Runs work that reads files.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
) -> Result<T, Problem> {
    run_blocking(work).await.map_err(|error| {
        Problem::new(Reason::SourceRefused, format!("The module can't be read: {error}"))
    })?
}
