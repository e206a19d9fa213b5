//! One pull request: whether its code may run, how far each Stack has come, and what has been said.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use furrow_api::StackKey;
use furrow_core::Problem;
use furrow_core::reconcile::pull_lock::{self, Answer};
use furrow_flow::Surveys;
use furrow_forge::{Command, Error, ForgeClient, Item, Pull, Report, State, Status};
use furrow_runner::Wait;
use furrow_source::Proposal;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::reporter::Setback;

/// How long GitLab is given to make a commit's pipeline. A status that came first would make one of its
/// own, whose success would stand for that of the project's CI.
const PIPELINE_GRACE: std::time::Duration = std::time::Duration::from_secs(30);

/// How many of the newest commands are looked into. Each costs a request.
const COMMANDS: usize = 100;

/// Whether the head commit's code may run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Leave {
    Unknown,
    Given,
    /// Until someone who may write names the commit.
    Awaited,
    /// It is a fork's, and the runners are processes.
    Refused,
}

/// How far a Stack has come that has no preview of the head commit.
pub(super) enum PreviewState {
    /// It waits for the previews of its dependencies.
    Behind,
    Listing,
    Unaffected,
    Planning(watch::Receiver<Option<Wait>>),
    /// `tried` is the Stack's version at the last attempt, and `None` during another.
    Stopped {
        problem: Problem,
        affected: bool,
        tried: Option<String>,
    },
    /// After the merge: what has come of it at this version of the Stack, and whether that is the end.
    Merged {
        item: Box<Item>,
        version: String,
        is_final: bool,
    },
}

/// The plans for one commit and one command. Dropping it interrupts them.
#[derive(Default)]
pub(super) struct Attempt {
    pub cancel: CancellationToken,
    pub tasks: TaskTracker,
    /// Those of the attempt before, which write the same logs until they have ended.
    pub earlier: TaskTracker,
    pub surveys: Arc<Surveys>,
}

impl Drop for Attempt {
    fn drop(&mut self) {
        self.cancel.cancel();
        self.tasks.close();
    }
}

struct HeadPipeline {
    commit: String,
    /// When that commit was first seen.
    since: tokio::time::Instant,
    id: Option<u64>,
}

pub(super) struct Thread {
    pub pull: Pull,
    pub leave: Leave,
    /// Whether all its Stacks list its author in `trustedAuthors`.
    is_trusted: bool,
    pub pusher: Option<String>,
    /// The id of the last command that counts.
    pub asked: u64,
    /// The newest comment that asks for an apply or an unlock, from someone who may write, with whether it was edited.
    pub command: Option<(pull_lock::Command, bool)>,
    /// The answer to the last such comment that has one.
    pub answer: Option<Answer>,
    /// The Stacks that its comment waits for, each with the pull request that goes first.
    pub waits: BTreeMap<StackKey, u64>,
    /// Why the forge has not merged it when it was asked to.
    pub merge_failure: Option<String>,
    /// Why it has failed in the merge queue.
    pub queue_failure: Option<String>,
    /// Whether nothing was known of it before, and its comments have not been read yet.
    pub is_new: bool,
    /// Whether it has been read from the forge in this round.
    pub is_fresh: bool,
    pub has_comment: bool,
    /// At GitLab, the pipeline of the head commit.
    pipeline: Option<HeadPipeline>,
    pub preview_states: BTreeMap<StackKey, PreviewState>,
    pub attempt: Attempt,
    /// The last report that was written, without its diffs.
    pub said: Option<Report>,
    pub setback: Option<Setback>,
    /// The state of this pull request's own plans, ignoring other pull requests with the same head commit.
    pub state: Option<State>,
    status: Option<Status>,
    /// The number of further polls at which the comments will be read.
    reads: u8,
    /// For each command, whether its author may write.
    judged: HashMap<u64, bool>,
}

impl Thread {
    /// A stamp is only good to the second, so a comment may come under one that has been seen.
    const READS: u8 = 2;

    pub fn new(pull: Pull) -> Self {
        let thread = Self {
            pull,
            leave: Leave::Unknown,
            is_trusted: false,
            pipeline: None,
            pusher: None,
            asked: 0,
            command: None,
            answer: None,
            waits: BTreeMap::new(),
            merge_failure: None,
            queue_failure: None,
            is_new: false,
            is_fresh: true,
            has_comment: false,
            preview_states: BTreeMap::new(),
            attempt: Attempt::default(),
            said: None,
            setback: None,
            state: None,
            status: None,
            reads: Self::READS,
            judged: HashMap::new(),
        };
        thread.attempt.earlier.close();
        thread
    }

    pub fn proposal(&self) -> Proposal {
        Proposal {
            number: self.pull.number,
            reference: self.pull.reference.clone(),
            head: self.pull.head.clone(),
        }
    }

    /// The command that has no answer yet, if there is one.
    pub fn open_command(&self) -> Option<&(pull_lock::Command, bool)> {
        self.command.as_ref().filter(|(command, _)| {
            self.answer.as_ref().is_none_or(|answer| answer.command < command.id)
        })
    }

    /// Takes the pull request as it now is. A new commit supersedes the plans in progress.
    pub fn follow(&mut self, pull: Pull) {
        let before = std::mem::replace(&mut self.pull, pull);
        self.is_fresh = true;
        if before != self.pull {
            self.reads = Self::READS;
        }
        if (&before.head, &before.base) != (&self.pull.head, &self.pull.base) {
            (self.leave, self.pusher, self.merge_failure, self.queue_failure) =
                (Leave::Unknown, None, None, None);
            self.start_over();
        } else if !self.pull.is_open {
            self.attempt.cancel.cancel();
        } else if !before.is_open {
            self.start_over();
        }
    }

    fn start_over(&mut self) {
        let (cancel, tasks, earlier) =
            (CancellationToken::new(), TaskTracker::new(), self.attempt.tasks.clone());
        self.attempt = Attempt { cancel, tasks, earlier, surveys: Arc::default() };
        self.preview_states.clear();
        self.state = None;
    }

    /// Forgets that the Stack was unaffected or stopped, so that it is examined again.
    pub fn reconsider(&mut self, key: &StackKey) {
        if matches!(
            self.preview_states.get(key),
            Some(PreviewState::Unaffected | PreviewState::Stopped { tried: Some(_), .. })
        ) {
            self.preview_states.remove(key);
        }
    }

    /// Notes whether its author is trusted. After a change of that, nothing is planned until it has been read again.
    pub fn set_trust(&mut self, is_trusted: bool) {
        if self.is_trusted != is_trusted {
            (self.is_trusted, self.leave, self.reads) =
                (is_trusted, Leave::Unknown, self.reads.max(1));
        }
    }

    /// Reads the commands, if there may be new ones, and finds whether the head commit may be planned.
    pub async fn read(
        &mut self,
        forge: &ForgeClient,
        key: &str,
        has_pods: bool,
    ) -> Result<(), Error> {
        if self.reads == 0 {
            return Ok(());
        }
        let comments = forge.comments(self.pull.number, key).await?;
        let has_comment = comments.iter().any(|comment| comment.command.is_none());
        // Someone has deleted it.
        if !has_comment {
            self.said = None;
        }
        self.has_comment = has_comment;
        let (mut asked, mut is_named, mut newest) = (0, false, None);
        let commands =
            comments.iter().rev().filter_map(|comment| Some((comment, comment.command.as_ref()?)));
        let commands = commands.filter(|(_, command)| !matches!(command, Command::Plan(Some(named)) if *named != self.pull.head));
        for (comment, command) in commands.take(COMMANDS) {
            let counts = match self.judged.get(&comment.id) {
                Some(counts) => *counts,
                None => forge.may_write(&comment.author).await?,
            };
            self.judged.insert(comment.id, counts);
            let plan = match command {
                _ if !counts => continue,
                Command::Plan(commit) => {
                    (asked, is_named) = (asked.max(comment.id), is_named || commit.is_some());
                    continue;
                }
                Command::Apply(id) => Some(id.clone()),
                Command::Unlock => None,
            };
            newest.get_or_insert((
                pull_lock::Command { id: comment.id, by: comment.author.name.clone(), plan },
                comment.is_edited,
            ));
        }
        // A command that predates the pull request's plans, such as one from before it was reopened, counts as
        // already answered.
        if std::mem::take(&mut self.is_new) {
            self.answer =
                newest.as_ref().map(|(command, _)| Answer { command: command.id, refusal: None });
        }
        self.command = newest;
        if asked > self.asked {
            self.start_over();
        }
        let is_news = self.leave == Leave::Unknown || asked > self.asked;
        self.leave = match self.leave {
            _ if self.pull.is_fork && !has_pods => Leave::Refused,
            _ if is_named => Leave::Given,
            _ if self.pull.is_fork => Leave::Awaited,
            _ if self.is_trusted => Leave::Given,
            known if !is_news => known,
            _ if forge.may_write(&self.pull.author).await? => Leave::Given,
            _ => Leave::Awaited,
        };
        self.asked = asked;
        if self.pusher.is_none() {
            self.pusher = forge.pusher(&self.pull).await?;
        }
        self.reads -= 1;
        Ok(())
    }

    /// Has the status set again if the head commit has another pipeline, as after "Run pipeline".
    pub async fn follow_pipeline(&mut self, forge: &ForgeClient) -> Result<(), Error> {
        if !forge.has_pipelines() {
            return Ok(());
        }
        let (id, commit) = (forge.head_pipeline(&self.pull).await?, self.pull.head.clone());
        let known = self.pipeline.take().filter(|known| known.commit == commit);
        if known.as_ref().is_some_and(|known| known.id != id) {
            self.status.take_if(|status| status.commit == commit);
        }
        let since = known.map_or_else(tokio::time::Instant::now, |known| known.since);
        self.pipeline = Some(HeadPipeline { commit, since, id });
        Ok(())
    }

    /// Assumes that an earlier controller left the status with this name pending on the head commit.
    pub fn assume_pending(&mut self, name: String) {
        let commit = self.pull.head.clone();
        self.status.get_or_insert(Status {
            commit,
            name,
            state: State::Pending,
            description: String::new(),
            link: None,
        });
    }

    /// Sets the commit status if it has changed. An earlier pending status that the new one does not replace is
    /// marked as abandoned, so that it does not stay pending forever.
    pub async fn set_status(
        &mut self,
        forge: &ForgeClient,
        status: Option<Status>,
    ) -> Result<(), Error> {
        let is_left = |old: &&Status| {
            old.state == State::Pending
                && status
                    .as_ref()
                    .is_none_or(|new| (&new.commit, &new.name) != (&old.commit, &old.name))
        };
        if let Some(old) = self.status.as_ref().filter(is_left).cloned() {
            let ended = Status {
                state: State::Abandoned,
                description: "The pull request has moved on".into(),
                ..old
            };
            // Its commit may be gone.
            if let Err(error @ Error { pause: Some(_), .. }) =
                forge.set_status(&self.pull, &ended).await
            {
                return Err(error);
            }
            self.status = None;
        }
        let is_early = |new: &Status| {
            self.pipeline.as_ref().is_some_and(|of| {
                of.commit == new.commit && of.id.is_none() && of.since.elapsed() < PIPELINE_GRACE
            })
        };
        if status.as_ref().is_some_and(is_early) {
            return Ok(());
        }
        if let Some(new) = status.as_ref().filter(|new| Some(*new) != self.status.as_ref()) {
            forge.set_status(&self.pull, new).await?;
        }
        self.status = status;
        Ok(())
    }
}
