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
    /// A keyed digest of what is asked for, if that is something that needs consent.
    async fn subject_of_consent(
        &self,
        asked: &OperationRequest,
        state_store: &StateStore,
    ) -> Result<Option<String>, Error> {
        let payload = match asked.state_operation {
            StateOperation::Push { .. } => {
                self.runtime.parts.state_operations.payload(&self.stack, &asked.id).await?
            }
            StateOperation::Restore { .. }
            | StateOperation::Unlock { id: Some(_) }
            | StateOperation::Recover(_)
            | StateOperation::Shell => Vec::new(),
            // These change nothing, or lead to a Run.
            _ => return Ok(None),
        };
        let digest = Hasher::default()
            .part(serde_json::json!(asked.state_operation).to_string())
            .part(payload)
            .digest();
        Ok(Some(state_store.head().key.seal(&digest)))
    }

    /// Whether a Policy demands approvals of every change.
    pub(super) async fn needs_consent(&self) -> Result<bool, Error> {
        Ok(self
            .runtime
            .parts
            .values
            .governance(&self.stack)
            .await?
            .tally_of_requests(&[])
            .is_some())
    }

    /// Counts the request, and says who is still needed if it may not be carried out yet.
    pub(super) async fn lacks_consent(
        &self,
        asked: &OperationRequest,
        state_store: &mut StateStore,
    ) -> Result<Option<String>, Error> {
        let governance = self.runtime.parts.values.governance(&self.stack).await?;
        if governance.tally_of_requests(&[]).is_none() {
            return Ok(None);
        }
        let Some(what) = self.subject_of_consent(asked, state_store).await? else {
            return Ok(None);
        };
        let mut all = state_store.head().consents.clone();
        all.retain(|one| one.at + LIFE > self.now);
        if !all.iter().any(|one| one.what == what && one.by == asked.by) {
            all.push(Consent { what: what.clone(), by: asked.by.clone(), at: self.now });
        }
        let users =
            Vec::from_iter(all.iter().filter(|one| one.what == what).map(|one| one.by.as_str()));
        let lacking = governance.tally_of_requests(&users).filter(|tally| !tally.is_met());
        state_store.set_consents(all).await?;
        Ok(lacking.map(|tally| format!("under a Policy {tally}. It is carried out once they have run the same command, within an hour")))
    }

    /// Has the next such request start from zero, since this one is carried out.
    pub(super) async fn spend_consent(
        &self,
        asked: &OperationRequest,
        state_store: &mut StateStore,
    ) -> Result<(), Error> {
        let mut all = state_store.head().consents.clone();
        if all.is_empty() {
            return Ok(());
        }
        let what = self.subject_of_consent(asked, state_store).await?;
        all.retain(|one| Some(&one.what) != what.as_ref());
        state_store.set_consents(all).await
    }
}
