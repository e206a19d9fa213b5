//! A source that is fetched whole whenever it changes: an OCI artifact, a bucket's objects, a chart,
//! or an artifact of Flux's.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use furrow_api::{BucketSource, HelmSource, OciSource, Reason};
use furrow_core::Problem;
use furrow_core::credentials::access::Grant;

use crate::poller::Remote;
use crate::{FluxArtifact, Snapshot, bucket, index, oci};

const TIMEOUT: Duration = Duration::from_secs(600);

pub(crate) enum Artifact {
    Oci(OciSource, Option<Grant>),
    Bucket(BucketSource, Option<Grant>),
    Chart(HelmSource, Option<Grant>),
    Flux(FluxArtifact),
}

/// The files as they were last fetched.
pub(crate) struct Fetched {
    /// What tells, without a fetch, that they are still the same.
    pub mark: String,
    pub revision: String,
    pub snapshot: Arc<Snapshot>,
}

impl PartialEq for Fetched {
    fn eq(&self, other: &Self) -> bool {
        self.revision == other.revision
    }
}

#[async_trait]
impl Remote for Artifact {
    type Seen = Fetched;

    async fn look(&self, known: Option<Arc<Fetched>>) -> Result<Arc<Fetched>, Problem> {
        let fetch = async {
            match self {
                Self::Oci(source, grant) => oci::fetch(source, false, grant.as_ref(), known).await,
                Self::Flux(artifact) => match known {
                    Some(known) => Ok(known),
                    None => artifact.fetch().await,
                },
                Self::Bucket(source, grant) => bucket::fetch(source, grant.as_ref(), known).await,
                Self::Chart(source, grant) => match source.artifact() {
                    Some(artifact) => oci::fetch(&artifact, true, grant.as_ref(), known).await,
                    None => index::fetch(source, grant.as_ref(), known).await,
                },
            }
        };
        let late = |_| {
            Problem::new(Reason::SourceUnavailable, "The source was not fetched in ten minutes")
        };
        tokio::time::timeout(TIMEOUT, fetch).await.map_err(late)?
    }
}
