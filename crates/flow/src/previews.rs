//! What a pull request would do to a Stack: through its files, its manifest, and the outputs that it reads.
//! A preview is kept in the state store only by whoever asked for it.

mod effect;
mod manifests;
mod sets;

use furrow_api::{OnDelete, Reason, StackKey, Subject, names};
use furrow_core::credentials::access::Grant;
use furrow_core::diff::Diff;
use furrow_core::forecast::{Expected, PlannedOutputs};
use furrow_core::reconcile::manifests::edit;
use furrow_core::reconcile::preview::{Basis, Outcome, Preview, Previews};
use furrow_core::{Digest, Problem, Reads};
use furrow_source::{Checkout, Freshness, Layout, Proposal};
use furrow_store::StateStore;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

pub use self::effect::{Effect, Surveys, Viewpoint};
use crate::aside::{Aside, Previewing, passing};
use crate::inputs::fetcher::SourceFetcher;
use crate::inputs::reads;
use crate::lookup::grants;
use crate::{Error, Flow, Proposed};

fn applies(stack: &Subject) -> i64 {
    stack.status.as_ref().map_or(0, |status| status.record.applies)
}

/// Whether the Stack's pull requests are those of its source.
fn is_source_proposed(stack: &Subject) -> bool {
    stack.spec.pull_requests().is_none_or(|pulls| pulls.git.is_none())
}

/// A digest of the files that the Stack would use in this checkout of its pull requests' repository.
async fn files_digest(
    stack: &Subject,
    state_store: &StateStore,
    checkout: &Checkout,
) -> Result<Digest, Problem> {
    if !is_source_proposed(stack) {
        return Ok(Digest::of(""));
    }
    let (layout, snapshot) = (Layout::of(stack), checkout.snapshot.clone());
    let known = reads::known(stack, state_store).unwrap_or_else(Reads::everything);
    crate::inputs::blocking(move || Ok(layout.digest(&known, &snapshot))).await
}

/// Records in `preview` why its plan did not finish. A transient problem says nothing about the change,
/// so it is returned as an error instead.
fn conclude<T>(preview: &mut Preview, planned: Result<T, Problem>) -> Result<Option<T>, Problem> {
    match planned {
        Ok(made) => return Ok(Some(made)),
        Err(problem) if problem.reason.is_transient() => return Err(problem),
        Err(problem) => {
            let waits = problem.reason == Reason::AwaitingDependency;
            preview.outcome = if waits { Outcome::Waiting } else { Outcome::Failed };
            preview.message = Some(problem.message);
        }
    }
    Ok(None)
}

impl Flow {
    fn fetcher<'a>(
        &'a self,
        stack: &'a Subject,
        state_store: &'a StateStore,
        freshness: Freshness,
    ) -> SourceFetcher<'a> {
        let (values, pinned) = (&*self.parts.values, &state_store.head().host_keys);
        SourceFetcher { values, sources: &self.parts.sources, stack, pinned, freshness }
    }

    /// The state store, and the branch without and with the proposal.
    async fn proposed(
        &self,
        stack: &Subject,
        proposal: &Proposal,
        freshness: Freshness,
    ) -> Result<(StateStore, [Checkout; 2]), Problem> {
        let state_store = self
            .parts
            .own_state_store(stack)
            .await?
            .ok_or_else(|| passing("It has no state of its own yet"))?;
        let both = self.fetcher(stack, &state_store, freshness).with_proposal(proposal).await?;
        Ok((state_store, both))
    }

    /// The digest of the files that the Stack would use if the proposal were merged now.
    pub async fn proposed_files(
        &self,
        stack: &Subject,
        proposal: &Proposal,
    ) -> Result<Digest, Problem> {
        let (state_store, [_, merged]) = self.proposed(stack, proposal, Freshness::Polled).await?;
        files_digest(stack, &state_store, &merged).await
    }

    /// The proposal's head, unless it lacks a commit that its branch has by now.
    pub async fn up_to_date(
        &self,
        stack: &Subject,
        proposal: &Proposal,
        author: &str,
    ) -> Result<Option<Proposed>, Problem> {
        let (_, [base, checkout]) = self.proposed(stack, proposal, Freshness::Now).await?;
        let added = self.parts.sources.commits_added(&stack.key(), &base, proposal).await?;
        Ok(added.map(|commits| Proposed {
            checkout,
            authors: commits.into_iter().map(|commit| (commit, author.into())).collect(),
        }))
    }

    /// Plans the proposal, and writes its diff and its log under `label`. An error is a trouble that will pass,
    /// and no verdict on it.
    pub async fn preview(
        &self,
        key: &StackKey,
        (proposal, label): (&Proposal, &str),
        effect: &Effect,
        shared: &Previewing,
    ) -> Result<Preview, Problem> {
        let stack = self.live(key).await?;
        let mut preview = Preview {
            commit: proposal.head.clone(),
            generation: stack.generation(),
            expected: effect.expected.digest(),
            notes: effect.notes.clone(),
            changes_files: effect.changes_files,
            changes_manifest: effect.changes_manifest(),
            others: effect.others.clone(),
            is_only_for_others: !effect.is_on_stack(),
            ..Preview::default()
        };
        let made =
            Box::pin(self.make(&stack, (proposal, label), effect, shared, &mut preview)).await;
        if applies(&self.live(key).await?) != applies(&stack) {
            return Err(passing("It has applied something meanwhile"));
        }
        let is_strict = stack.spec.pull_requests().is_some_and(|pulls| pulls.strict);
        if conclude(&mut preview, made)?.is_some()
            && is_strict
            && preview.checks.failures().next().is_some()
        {
            preview.outcome = Outcome::Failed;
        }
        Ok(preview)
    }

    async fn make(
        &self,
        live: &Subject,
        (proposal, label): (&Proposal, &str),
        effect: &Effect,
        shared: &Previewing,
        preview: &mut Preview,
    ) -> Result<(), Problem> {
        let state_store = self.runtime.open_aside(live).await?;
        let fetcher = self.fetcher(live, &state_store, Freshness::Polled);
        let [base, merged] = fetcher.with_proposal(proposal).await?;
        let status = live.status.clone().unwrap_or_default();
        preview.basis = Some(Basis {
            revision: Some(base.revision.clone()),
            files: files_digest(live, &state_store, &merged).await?,
            applies: status.record.applies,
            pending: status.pending_plan,
        });
        for new in &effect.new_stacks {
            preview.others.push(self.plan_new_stack(live, new, (&merged, label), shared).await?);
        }
        preview.outcome = Outcome::Unchanged;
        if preview.is_only_for_others {
            return Ok(());
        }
        let Some(stack) = self.as_proposed(live, effect, preview)? else { return Ok(()) };
        let checkout = match is_source_proposed(live) {
            true if stack.is_deleting() => base,
            true => merged,
            false => fetcher.proposed(stack.spec.source()).await?,
        };
        if Layout::of(&stack).is_missing(&checkout.snapshot) && effect.changes_files {
            preview.outcome = Outcome::Waiting;
            preview.message = Some("Its folder is removed, so nothing is planned. Its resources stay until it is deleted, and then onDelete decides what happens to them".into());
            return Ok(());
        }
        let expected = if stack.is_deleting() { &Expected::default() } else { &effect.expected };
        let aside =
            Aside { own: &stack, label: label.into(), checkout, is_unmerged: true, expected };
        let diff = self.plan_or_forecast(aside, &state_store, shared, preview).await?;
        preview.notes.extend(self.unplanned_readers(live, preview).await?);
        Ok(self
            .parts
            .stack_api
            .write_diff(live, &names::diff(&names::aside(live, label)), &diff)
            .await?)
    }

    /// The Stack with what the pull request does to its manifest. `None` if there is nothing to plan.
    fn as_proposed(
        &self,
        live: &Subject,
        effect: &Effect,
        preview: &mut Preview,
    ) -> Result<Option<Subject>, Problem> {
        let mut stack = live.clone();
        match &effect.manifest {
            Some([_, after]) if after.is_null() && live.spec.on_delete() == OnDelete::Destroy => {
                preview.notes.push("It is removed. Deleting it destroys its resources".into());
                stack.metadata.deletion_timestamp = Some(Time(self.runtime.now()));
                return Ok(Some(stack));
            }
            Some([_, after]) if after.is_null() => {
                preview.notes.push("It is removed. Its resources stay, since onDelete is Keep, and nothing manages them".into());
                return Ok(None);
            }
            Some(versions) => {
                let edited = edit(live, versions).map_err(|why| {
                    Problem::new(Reason::InvalidSpec, format!("Its manifest has a mistake: {why}"))
                })?;
                preview.notes.extend(manifests::notes(&edited));
                preview.changes_spec = edited.stack.spec != live.spec;
                if edited.planned.is_empty() && !effect.changes_inputs() {
                    preview.outcome = Outcome::Waiting;
                    return Ok(None);
                }
                stack = edited.stack;
            }
            None if !effect.changes_inputs() => {
                preview.outcome = Outcome::Waiting;
                return Ok(None);
            }
            None => {}
        }
        Ok(Some(stack))
    }

    /// A forecast may fail only for want of what the dependency will make, so that is no failure of the pull
    /// request. The Stack's own changes are then planned with the outputs as they are.
    async fn plan_or_forecast(
        &self,
        aside: Aside<'_>,
        state_store: &StateStore,
        shared: &Previewing,
        preview: &mut Preview,
    ) -> Result<Diff, Problem> {
        preview.notes.extend(aside.expected.notes(&aside.own.key().namespace));
        let why = match self.runtime.plan_aside(&aside, state_store.clone(), shared, preview).await
        {
            Err(problem) if !aside.expected.is_empty() && !problem.reason.is_transient() => {
                format!("It can't be forecast: {}", problem.message)
            }
            planned => return planned,
        };
        let unknown = PlannedOutputs::all_unknown(state_store.outputs().await?);
        (preview.checks, preview.planned_outputs) = (Default::default(), unknown.clone());
        if !preview.changes_files && !preview.changes_manifest {
            return Err(Problem::new(Reason::AwaitingDependency, why));
        }
        preview.notes.extend([
            why,
            "So it is planned with the outputs as they are, and anew once those have changed"
                .into(),
        ]);
        let plain = Aside { expected: &Expected::default(), ..aside };
        let diff = self.runtime.plan_aside(&plain, state_store.clone(), shared, preview).await?;
        if preview.outcome != Outcome::Failed {
            (preview.outcome, preview.planned_outputs) = (Outcome::Waiting, unknown);
        }
        Ok(diff)
    }

    /// A note on the Stacks in the same namespace that read a changed output but do not report on pull requests.
    async fn unplanned_readers(
        &self,
        stack: &Subject,
        preview: &Preview,
    ) -> Result<Option<String>, Error> {
        if preview.planned_outputs.0.is_empty() {
            return Ok(None);
        }
        let (own, mut readers) = (stack.key(), self.parts.stack_api.dependants(stack).await?);
        let url = |of: &Subject| {
            of.spec
                .pull_repository()
                .map(|git| furrow_core::reconcile::dependencies::place(&git.url))
        };
        readers.retain(|reader| {
            let expected =
                Expected::of(reader, |key| (*key == own).then_some(&preview.planned_outputs));
            reader.key().namespace == own.namespace
                && url(reader) != url(stack)
                && !expected.is_empty()
        });
        let names =
            Vec::from_iter(readers.iter().map(|reader| names::subject(reader).to_lowercase()))
                .join(", ");
        Ok((!readers.is_empty()).then(|| format!("These read a changed output, and are not planned for this repository's pull requests: {names}")))
    }

    /// The previews that have been kept.
    pub async fn previews(&self, stack: &Subject) -> Result<Previews, Error> {
        match self.parts.own_state_store(stack).await {
            Ok(Some(state_store)) => state_store.previews().await,
            // Its next preview says what is damaged.
            Ok(None) | Err(Error::Damaged(_)) => Ok(Previews::new()),
            Err(error) => Err(error),
        }
    }

    /// Replaces the Stack's stored previews. The preview of a merged pull request may approve the waiting plan.
    pub async fn keep_previews(&self, stack: &Subject, previews: &Previews) -> Result<(), Error> {
        if let Some(mut state_store) = self.parts.own_state_store(stack).await? {
            self.runtime.replace_previews(stack, &mut state_store, previews).await?;
        }
        if previews.values().any(|preview| preview.merge.is_some()) {
            self.runtime.wake(stack.key());
        }
        Ok(())
    }

    /// The grant for the API of the Stack's forge.
    pub async fn forge_grant(&self, stack: &Subject, api: &str) -> Result<Grant, Problem> {
        grants::for_forge(&*self.parts.values, stack, api).await
    }

    /// Sets or clears the warning in the Stack's status that says why its pull requests are not being reported on.
    pub async fn set_trouble(&self, key: &StackKey, trouble: Option<String>) {
        let mut troubles = self.runtime.troubles.lock().await;
        let before = match trouble.clone() {
            Some(trouble) => troubles.insert(key.clone(), trouble),
            None => troubles.remove(key),
        };
        if before != trouble {
            self.runtime.wake(key.clone());
        }
    }
}
