//! Holding writes of a state, and shells, to the approvals that a Policy demands. They have no Run to
//! approve, so each person asks for the very same thing, and the last request is carried out.

use furrow_core::Hasher;
use furrow_core::recovery::state_operation::StateOperation;
use furrow_store::{Consent, Error, StateStore};
use jiff::SignedDuration;

use super::Reconcile;
use crate::OperationRequest;

/// How long a request counts.
const LIFE: SignedDuration = SignedDuration::from_hours(1);

impl Reconcile<'_> {
    /// Counts the request, and says who is still needed if it may not be carried out yet.
    pub(super) async fn lacks_consent(
        &self,
        asked: &OperationRequest,
        state_store: &mut StateStore,
    ) -> Result<Option<String>, Error> {
        let parts = &self.runtime.parts;
        let payload = match asked.state_operation {
            StateOperation::Push { .. } => true,
            StateOperation::Restore { .. }
            | StateOperation::Unlock { id: Some(_) }
            | StateOperation::Recover(_)
            | StateOperation::Shell => false,
            // These change nothing, or lead to a Run.
            _ => return Ok(None),
        };
        let governance = parts.values.governance(&self.stack).await?;
        let mut all = state_store.head().consents.clone();
        if governance.tally_of_requests(&[]).is_none() || all.iter().any(|one| one.what == asked.id)
        {
            return Ok(None);
        }
        let payload = if payload {
            parts.state_operations.payload(&self.stack, &asked.id).await?
        } else {
            Vec::new()
        };
        let digest = Hasher::default()
            .part(serde_json::json!(asked.state_operation).to_string())
            .part(payload)
            .digest();
        let own = Consent {
            what: state_store.head().key.seal(&digest),
            by: asked.by.clone(),
            at: self.now,
        };
        all.retain(|one| one.at + LIFE > self.now);
        if !all.iter().any(|one| (&one.what, &one.by) == (&own.what, &own.by)) {
            all.push(own.clone());
        }
        let users = Vec::from_iter(
            all.iter().filter(|one| one.what == own.what).map(|one| one.by.as_str()),
        );
        let lacking = governance.tally_of_requests(&users).filter(|tally| !tally.is_met());
        if lacking.is_none() {
            // The requests are spent, and this one may take several reconciles.
            all.retain(|one| one.what != own.what);
            all.push(Consent { what: asked.id.clone(), ..own });
        }
        state_store.set_consents(all).await?;
        Ok(lacking.map(|tally| format!("under a Policy {tally}. It is carried out once they have run the same command, within an hour")))
    }
}
