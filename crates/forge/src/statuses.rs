//! Commit statuses, which a branch rule can require.

use reqwest::Method;
use serde_json::json;

use crate::forge::Pipeline;
use crate::{Error, ForgeClient, Pull, QueueEntry};

/// What a status says, from the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// The work went well.
    Success,
    /// It is under way, or waits for someone.
    Pending,
    /// It has failed.
    Failure,
    /// It was given up.
    Abandoned,
}

/// One status of one commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Status {
    /// The commit.
    pub commit: String,
    /// The name that a branch rule requires.
    pub name: String,
    /// What it says.
    pub state: State,
    /// The same in a few words, none of them a user's.
    pub description: String,
    /// The page that has more.
    pub link: Option<String>,
}

impl ForgeClient {
    /// Whether a status belongs to a pipeline, as at GitLab.
    pub fn has_pipelines(&self) -> bool {
        self.forge.has_pipelines()
    }

    /// At GitLab, returns the id of the pipeline that a status on the pull request's head commit would join.
    pub async fn head_pipeline(&self, pull: &Pull) -> Result<Option<u64>, Error> {
        Ok(self.pipeline_of(pull, &pull.head).await?.map(|pipeline| pipeline.id))
    }

    /// Sets a status of one of the pull request's commits, or of its merge.
    pub async fn set_status(&self, pull: &Pull, status: &Status) -> Result<(), Error> {
        let is_of_merge = pull.merge.as_ref().is_some_and(|merge| merge.commit == status.commit);
        let pipeline = match self.forge.has_pipelines() && !is_of_merge {
            true => self.pipeline_of(pull, &status.commit).await?,
            false => None,
        };
        self.post_status(pull, status, pipeline).await
    }

    /// Sets a status of the commit that the pull request has in a queue.
    pub async fn set_queue_status(
        &self,
        pull: &Pull,
        entry: &QueueEntry,
        status: &Status,
    ) -> Result<(), Error> {
        let pipeline = entry.pipeline.map(|id| Pipeline {
            id,
            reference: entry.reference.clone(),
            commit: entry.commit.clone(),
        });
        self.post_status(pull, status, pipeline).await
    }

    async fn post_status(
        &self,
        pull: &Pull,
        status: &Status,
        pipeline: Option<Pipeline>,
    ) -> Result<(), Error> {
        let mut body = self.forge.status_fields(pull, status);
        body["context"] = json!(status.name);
        body["description"] = json!(format!("{:.140}", status.description));
        if let Some(link) = &status.link {
            body["target_url"] = json!(link);
        }
        if let Some(pipeline) = &pipeline {
            (body["pipeline_id"], body["ref"]) = (json!(pipeline.id), json!(pipeline.reference));
        }
        let commit = pipeline.as_ref().map_or(&status.commit, |pipeline| &pipeline.commit);
        match self.call(Method::POST, &self.own(&format!("/statuses/{commit}")), Some(&body)).await
        {
            Err(error) if self.forge.is_status_unchanged(&error) => Ok(()),
            answer => answer.map(drop),
        }
    }
}
