//! Planning a Stack's own code with the outputs that its dependencies will have.

use std::sync::Arc;

use furrow_api::{StackKey, Subject};
use furrow_core::Problem;
use furrow_core::diff::Diff;
use furrow_core::forecast::{Expected, PlannedOutputs};
use furrow_core::reconcile::preview::Preview;
use furrow_source::{Checkout, Freshness};

use crate::Flow;
use crate::aside::{Aside, Previewing};
use crate::inputs::fetcher::SourceFetcher;
use crate::runtime::Runtime;

impl Runtime {
    /// The diff, and the outputs that change in turn.
    pub(crate) async fn forecast(
        self: &Arc<Self>,
        stack: &Subject,
        checkout: Checkout,
        expected: &Expected,
        shared: &Previewing,
    ) -> Result<(Diff, PlannedOutputs), Problem> {
        let (state_store, mut preview) =
            (self.parts.detached_state_store(stack).await?, Preview::default());
        let aside =
            Aside { own: stack, label: "forecast".into(), checkout, is_unmerged: false, expected };
        let mut diff = self.plan_aside(&aside, state_store, shared, &mut preview).await?;
        diff.notes.extend(expected.notes(&stack.key().namespace));
        Ok((diff, preview.planned_outputs))
    }
}

impl Flow {
    /// Makes a forecast now, for a flow that makes none by itself.
    pub async fn forecast(
        &self,
        key: &StackKey,
        expected: &Expected,
    ) -> Result<(Diff, PlannedOutputs), Problem> {
        let (parts, stack) = (&self.parts, self.live(key).await?);
        let state_store = parts.detached_state_store(&stack).await?;
        let (values, pinned) = (&*parts.values, &state_store.head().host_keys);
        let fetcher = SourceFetcher {
            values,
            sources: &parts.sources,
            stack: &stack,
            pinned,
            freshness: Freshness::Now,
        };
        self.runtime
            .forecast(&stack, fetcher.checkout(None).await?, expected, &Previewing::default())
            .await
    }

    /// The outputs that the Stack's last plan with changes would change. They are kept only in a flow
    /// that makes forecasts on request.
    pub async fn planned_outputs(&self, key: &StackKey) -> PlannedOutputs {
        let Some(memory) = self.memories.lock().await.get(key).cloned() else {
            return PlannedOutputs::default();
        };
        memory.lock().await.planned_outputs.clone()
    }
}
