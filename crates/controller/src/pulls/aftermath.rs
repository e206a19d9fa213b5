//! After a merge: noting it, which may approve a plan, and reporting what each Stack then does.

use furrow_api::{Action, Phase, Reason, Run, StackKey, Subject, names};
use furrow_core::diff::render_changes;
use furrow_core::reconcile::dependencies::is_caught_up;
use furrow_core::reconcile::preview::{Merge, Outcome, Preview};
use furrow_forge::{Attribution, ForgeClient, Item, Report, State, Status};
use jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;

use super::reporter::{Reporter, Setback};
use super::reporting::tally;
use super::thread::{PreviewState, Thread};

/// For how long a Stack that does not catch up is reported on.
const FOLLOWED: SignedDuration = SignedDuration::from_hours(7 * 24);

/// Whether the Stack sets `pullRequests.git`, instead of taking pull requests from its source's repository.
fn has_own_repository(stack: &Subject) -> bool {
    stack.spec.pull_requests().is_some_and(|pulls| pulls.git.is_some())
}

impl Reporter {
    /// Notes the merge in each preview, once.
    async fn note_merge(
        &mut self,
        forge: &ForgeClient,
        thread: &Thread,
        merge: &Merge,
    ) -> Result<(), Setback> {
        let (number, keys) =
            (thread.pull.number, self.followers(&thread.pull).map(|(key, _)| key.clone()));
        let is_unnoted = |key: &StackKey| {
            self.previews
                .get(key)
                .and_then(|all| all.get(&number))
                .is_some_and(|preview| preview.merge.is_none())
        };
        let keys = Vec::from_iter(keys.filter(is_unnoted));
        if keys.is_empty() {
            return Ok(());
        }
        // Someone, or another Furrow under the same name, may have deleted or replaced what was shown.
        let comments = forge.comments(number, &self.report_target.name).await?;
        for key in &keys {
            let Some(preview) = self.previews.get_mut(key).and_then(|all| all.get_mut(&number))
            else {
                continue;
            };
            let stands = preview.plan.as_ref().is_some_and(|(id, _)| {
                comments.iter().any(|comment| comment.body.contains(id.as_str()))
            });
            (preview.merge, preview.shown) =
                (Some(merge.clone()), preview.shown.filter(|_| stands));
            self.unsaved.insert(key.clone());
        }
        self.save().await;
        self.shared.flow.parts.sources.poll(&keys).await;
        Ok(())
    }

    /// Says whether there is no more to report.
    pub async fn report_applies(
        &mut self,
        forge: &ForgeClient,
        thread: &mut Thread,
        merge: &Merge,
    ) -> Result<bool, Setback> {
        self.note_merge(forge, thread, merge).await?;
        let (number, mut items, mut all_final) = (thread.pull.number, Vec::new(), true);
        for (key, stack) in self.followers(&thread.pull) {
            let preview = self.previews.get(key).and_then(|all| all.get(&number));
            let Some(preview) = preview.filter(|preview| !preview.is_only_for_others) else {
                continue;
            };
            let now = stack.resource_version().unwrap_or_default();
            let (item, is_final) = match thread.preview_states.get(key) {
                // A pending item is always checked again: it may be waiting for a fetch, which does not change the
                // Stack's resource version.
                Some(PreviewState::Merged { item, version, is_final })
                    if *is_final || (*version == now && item.outcome != Outcome::Pending) =>
                {
                    ((**item).clone(), *is_final)
                }
                _ => self.progress(stack, preview, merge).await?,
            };
            thread.preview_states.insert(
                key.clone(),
                PreviewState::Merged { item: item.clone().into(), version: now, is_final },
            );
            all_final &= is_final;
            items.push(item);
        }
        let is_late = Timestamp::now().duration_since(merge.at) > FOLLOWED;
        let state = match items.iter().any(|item| item.outcome == Outcome::Failed) {
            true => State::Failure,
            false if all_final => State::Success,
            false if is_late => State::Abandoned,
            false => State::Pending,
        };
        let (name, description) = (self.status_name("apply"), tally(&items));
        let status = (!items.is_empty()).then(|| Status {
            commit: merge.commit.clone(),
            name,
            state,
            description,
            link: furrow_forge::first_link(&items),
        });
        let report = Report {
            title: self.title("apply"),
            origin: Some(Attribution {
                commit: merge.commit.clone(),
                role: "merged by",
                user: merge.by.clone(),
            }),
            lead: items.is_empty().then(|| "No Stack or Release had a plan for it.".into()),
            items,
            elsewhere: "`furrow history NAME`".into(),
        };
        if (thread.has_comment || status.is_some()) && thread.said.as_ref() != Some(&report) {
            forge.comment(number, &self.report_target.name, &report).await?;
            thread.said = Some(report);
        }
        thread.set_status(forge, status).await?;
        Ok(all_final || is_late)
    }

    /// Returns the first Run that applied the merged change, or else the latest Run that includes it.
    async fn run_of(
        &self,
        stack: &Subject,
        preview: &Preview,
        merge: &Merge,
    ) -> Result<Option<Run>, Setback> {
        let (parts, mut last) = (&self.shared.flow.parts, None);
        for run in parts.stack_api.history(stack).await? {
            let plan = &run.spec.plan;
            if run.phase() == Phase::Superseded
                || plan.action != Action::Apply
                || plan.operation.is_some()
            {
                continue;
            }
            let was_shown = preview.plan.as_ref().is_some_and(|(id, _)| *id == plan.id);
            let is_of_it = match has_own_repository(stack) {
                true => run.creation_timestamp().is_some_and(|at| at.0 >= merge.at),
                // It may have been applied before the merge.
                false => plan.revision.ends_with(&merge.head),
            };
            if was_shown
                || is_of_it
                || parts.sources.contains(&stack.key(), &plan.revision, &merge.commit).await
            {
                if run.phase() == Phase::Applied {
                    return Ok(Some(run));
                }
                last = Some(run);
            }
        }
        Ok(last)
    }

    /// How far the Stack has come with the merge, and whether that is the end.
    async fn progress(
        &self,
        stack: &Subject,
        preview: &Preview,
        merge: &Merge,
    ) -> Result<(Item, bool), Setback> {
        let (parts, ready) = (&self.shared.flow.parts, stack.ready());
        let mut item = Item {
            name: self.label(stack),
            link: self.shared.links.subject(&stack.key()),
            checks: preview.checks.clone(),
            ..Item::default()
        };
        let revision =
            stack.status.as_ref().and_then(|status| status.revision.as_deref()).unwrap_or_default();
        let lacks_commit = !has_own_repository(stack)
            && !parts.sources.contains(&stack.key(), revision, &merge.commit).await;
        if lacks_commit {
            parts.sources.catch_up(&stack.key());
        }
        if lacks_commit || (preview.changes_spec && stack.generation() <= preview.generation) {
            item.notes.push(
                if lacks_commit {
                    "It has not fetched the merge yet"
                } else {
                    "Its new manifest has not reached the cluster yet"
                }
                .into(),
            );
            item.notes.extend(
                ready.filter(|ready| ready.status != "True").map(|ready| ready.message.clone()),
            );
            return Ok((item, false));
        }
        let (run, reason) = (
            self.run_of(stack, preview, merge).await?,
            ready.and_then(|ready| Reason::named(&ready.reason)),
        );
        let mut message = ready.map(|ready| ready.message.clone());
        let (outcome, is_final) = match (&run, reason) {
            (Some(run), _) if run.phase() == Phase::Applied => {
                message = Some(run.message().into());
                (Outcome::Applied, true)
            }
            (_, Some(Reason::Excluded)) => (Outcome::Excluded, true),
            _ if is_caught_up(stack) => {
                return Ok((Item { outcome: Outcome::Unchanged, ..item }, true));
            }
            (_, Some(Reason::AwaitingApproval | Reason::AwaitingWindow)) => {
                (Outcome::Planned, false)
            }
            (_, Some(Reason::PlanOnly)) => (Outcome::Planned, true),
            (_, Some(Reason::Rejected | Reason::Cancelled)) => (Outcome::Failed, true),
            (_, Some(reason)) if !reason.is_normal() && !reason.is_transient() => {
                (Outcome::Failed, false)
            }
            _ => (Outcome::Pending, false),
        };
        (item.outcome, item.notes) = (outcome, Vec::from_iter(message));
        if let Some(run) = run {
            let (plan, diff) =
                (&run.spec.plan, parts.stack_api.diff(stack, &names::diff(&run.name_any())).await?);
            let refusal = if stack.spec.merge_approves() && run.phase() == Phase::Waiting {
                preview.approval(&plan.id).err()
            } else {
                None
            };
            item.notes
                .extend(refusal.map(|why| format!("The merge did not approve this plan: {why}")));
            item.summary = Some(plan.summary);
            (item.plan, item.diff) =
                (Some(plan.id.to_string()), diff.as_ref().map(render_changes).unwrap_or_default());
        }
        Ok((item, is_final))
    }
}
