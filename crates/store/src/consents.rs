//! What a state store keeps for approvals by more than one person.

use furrow_api::Plan;
use furrow_core::reconcile::policy::MergeAuthors;
use furrow_core::reconcile::preview;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Error, StateStore};

/// One user's request for a write of the state, or for a shell, which others must ask for too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Consent {
    /// A keyed digest of what is asked for; or the id of the request that is to be carried out.
    pub what: String,
    /// The user.
    pub by: String,
    /// When.
    pub at: Timestamp,
}

impl StateStore {
    /// Replaces the requests that count.
    pub async fn set_consents(&mut self, consents: Vec<Consent>) -> Result<(), Error> {
        self.set(|head| head.consents.clone_from(&consents)).await
    }

    /// Who wrote the merged pull requests, if the plan names any commit.
    pub async fn merge_authors(&self, plan: &Plan) -> Result<MergeAuthors, Error> {
        if plan.commits.is_empty() {
            return Ok(MergeAuthors::new());
        }
        Ok(preview::merge_authors(&self.previews().await?))
    }
}
