//! The comment and the status of a pull request that has not been merged.

use std::collections::BTreeMap;

use furrow_api::{StackKey, Subject, names};
use furrow_core::diff::render_changes;
use furrow_core::reconcile::preview::Outcome;
use furrow_forge::{Attribution, ForgeClient, Item, Report, State, Status, code};
use kube::ResourceExt;

use super::reporter::{RIVAL, Reporter, Setback};
use super::thread::{Leave, Thread};

/// The counts of each outcome, such as `1 failed, 2 planned`.
pub(super) fn tally(items: &[Item]) -> String {
    let mut counts = BTreeMap::<Outcome, usize>::new();
    items.iter().for_each(|item| *counts.entry(item.outcome).or_default() += 1);
    Vec::from_iter(
        counts.iter().map(|(outcome, count)| format!("{count} {outcome:?}").to_lowercase()),
    )
    .join(", ")
}

impl Reporter {
    /// Returns the Stack's name for a report. It includes the namespace if the reporter's Stacks span several.
    pub fn label(&self, stack: &Subject) -> String {
        let name = format!("{}/{}", stack.subject_kind(), stack.name_any()).to_lowercase();
        let [first, last] = [self.members.first_key_value(), self.members.last_key_value()]
            .map(|one| one.map(|(key, _)| &key.namespace));
        if first == last { name } else { format!("{name} in {}", stack.key().namespace) }
    }

    pub async fn report_plans(
        &mut self,
        forge: &ForgeClient,
        thread: &mut Thread,
    ) -> Result<(), Setback> {
        let pull = &thread.pull;
        let (lines, lead, verdict) = match (thread.leave, self.lines(thread)) {
            (Leave::Unknown, _) | (Leave::Given, None) => return Ok(()),
            (Leave::Given, Some(lines)) => {
                let mut words = self.words_on_applying(thread);
                words.extend(
                    thread
                        .queue_failure
                        .as_ref()
                        .map(|why| format!("**It has failed in the merge queue:** {}", code(why))),
                );
                (lines, Some(words.join("\n\n")).filter(|lead| !lead.is_empty()), None)
            }
            (Leave::Awaited, _) => {
                let why = if pull.is_fork {
                    "This is from a fork"
                } else {
                    "The author can't write to this repository"
                };
                let lead = format!(
                    "{why}, and a plan runs its code with real credentials. To allow that for this commit, someone who can write comments:\n\n`/furrow plan {}`",
                    pull.head
                );
                (
                    Vec::new(),
                    Some(lead),
                    Some((State::Pending, "Waits for a maintainer to allow this commit")),
                )
            }
            (Leave::Refused, _) => {
                let lead = "This is from a fork, and is not planned: this Furrow's runners are processes, which isolate nothing. Push the commit to a branch of this repository, or give Furrow runners in pods.";
                (
                    Vec::new(),
                    Some(lead.into()),
                    Some((State::Failure, "Process runners plan no fork")),
                )
            }
        };
        let (items, keys): (Vec<_>, Vec<_>) = lines.into_iter().unzip();
        let has = |outcome| items.iter().any(|item| item.outcome == outcome);
        let (state, description) = match verdict {
            Some((state, description)) => (state, description.into()),
            None if items.is_empty() => (State::Success, "Nothing is affected".into()),
            None if has(Outcome::Failed) => (State::Failure, tally(&items)),
            None if has(Outcome::Pending) => (State::Pending, tally(&items)),
            None => (State::Success, tally(&items)),
        };
        thread.state = Some(state);
        let status = self.plan_status(thread, state, description, furrow_forge::first_link(&items));
        let pull = &thread.pull;
        let (role, user) = match &thread.pusher {
            Some(pusher) => ("pushed by", pusher.clone()),
            None => ("in a pull request of", pull.author.name.clone()),
        };
        let origin = Some(Attribution { commit: pull.head.clone(), role, user });
        let elsewhere = format!("`furrow diff NAME --pull-request {}`", pull.number);
        let report = Report { title: self.title("plan"), origin, lead, items, elsewhere };
        let is_wanted = thread.has_comment || !report.items.is_empty() || report.lead.is_some();
        // Success must not let anyone merge before the plan can be read. Any other state goes first.
        if let Some(status) = status.clone().filter(|status| status.state != State::Success) {
            thread.set_status(forge, Some(status)).await?;
        }
        if is_wanted && thread.said.as_ref() != Some(&report) {
            self.show_plans(forge, thread.pull.number, report.clone(), &keys).await?;
            (thread.said, thread.has_comment) = (Some(report), true);
        }
        self.save().await;
        if status.is_some() {
            thread.set_status(forge, status).await?;
            self.voice.branches().insert(thread.pull.base.clone());
        }
        Ok(())
    }

    /// A status belongs to a commit, so open pull requests with the same head share the worst of their states.
    /// A pull request that still needs permission to be planned sets no status if another with that head has
    /// permission, since anyone can open a pull request.
    fn plan_status(
        &self,
        thread: &Thread,
        mut state: State,
        mut description: String,
        link: Option<String>,
    ) -> Option<Status> {
        let pull = &thread.pull;
        for other in self.threads.values().filter(|other| {
            other.pull.head == pull.head && other.pull.is_open && other.leave == Leave::Given
        }) {
            let theirs = other.state.unwrap_or(State::Pending);
            if thread.leave != Leave::Given {
                return None;
            } else if theirs > state {
                (state, description) = (
                    theirs,
                    format!("See pull request {}, which has the same commit", other.pull.number),
                );
            }
        }
        if state == State::Success && self.voice.has_rival(&pull.base) {
            (state, description) = (State::Pending, RIVAL.into());
        }
        Some(Status {
            commit: pull.head.clone(),
            name: self.status_name("plan"),
            state,
            description,
            link,
        })
    }

    /// For a pull request that is closed with no merge, or is now for a branch that no Stack follows.
    pub async fn report_end(
        &self,
        forge: &ForgeClient,
        thread: &mut Thread,
        is_followed: bool,
    ) -> Result<(), Setback> {
        let left = self
            .locks
            .iter()
            .filter(|(_, lock)| lock.pull == thread.pull.number && lock.has_applied);
        let left = Vec::from_iter(
            left.filter_map(|(key, _)| Some(code(&self.label(self.members.get(key)?)))).take(20),
        )
        .join(", ");
        let lead = match is_followed {
            _ if !left.is_empty() => Some(format!(
                "This was applied, and is not merged. These follow their branch again: {left}. Each plans a Run that reverts the change, which `furrow diff` shows and `furrow approve` applies."
            )),
            true => None,
            false => Some("No Stack or Release follows the branch that this is for.".into()),
        };
        if lead.is_some() && (thread.has_comment || !left.is_empty()) {
            let report = Report { title: self.title("plan"), lead, ..Report::default() };
            forge.comment(thread.pull.number, &self.report_target.name, &report).await?;
        }
        Ok(thread.set_status(forge, None).await?)
    }

    pub fn status_name(&self, what: &str) -> String {
        format!("{}/{what}", self.report_target.name)
    }

    pub fn title(&self, what: &str) -> String {
        match &*self.report_target.name {
            names::MANAGER => what.into(),
            name => format!("{what} of {name}"),
        }
    }

    /// Adds the diffs, writes the comment, and notes which plans it has whole.
    async fn show_plans(
        &mut self,
        forge: &ForgeClient,
        number: u64,
        mut report: Report,
        keys: &[Option<StackKey>],
    ) -> Result<(), Setback> {
        let mut complete = Vec::new();
        for (item, key) in report.items.iter_mut().zip(keys) {
            let found = key.as_ref().and_then(|key| {
                Some((self.members.get(key)?, self.previews.get(key)?.get(&number)?))
            });
            let Some((stack, preview)) = found else {
                complete.push(false);
                continue;
            };
            let diff = self
                .shared
                .flow
                .parts
                .stack_api
                .diff(stack, &names::diff(&names::preview(stack, number)))
                .await?;
            let diff = diff.filter(|diff| preview.is_of(diff));
            item.diff += &diff
                .as_ref()
                .map_or("Its diff has been lost. Ask for another plan".into(), render_changes);
            complete.push(diff.is_some_and(|diff| diff.is_whole()));
        }
        let written = forge.comment(number, &self.report_target.name, &report).await?;
        for ((key, is_complete), fits) in keys.iter().zip(complete).zip(written.whole) {
            let Some(key) = key else { continue };
            let Some(preview) = self.previews.get_mut(key).and_then(|all| all.get_mut(&number))
            else {
                continue;
            };
            let shown = if is_complete && fits { preview.shown.or(written.at) } else { None };
            if std::mem::replace(&mut preview.shown, shown) != shown {
                self.unsaved.insert(key.clone());
            }
        }
        Ok(())
    }
}
