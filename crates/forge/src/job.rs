//! The job of GitHub Actions or GitLab CI that a command runs in.

use std::time::Duration;

use backon::{ExponentialBuilder, Retryable};
use furrow_api::{ForgeAddress, ForgeKind};
use furrow_core::credentials::access::Grant;
use serde_json::Value;

use crate::{Attribution, Error, ForgeClient, Report};

const ATTEMPTS: usize = 3;
/// A forge that asks for a longer pause is given up on.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// What a job's environment says.
pub struct Job {
    forge: ForgeClient,
    /// `None` in a job for a branch.
    pull: Option<u64>,
    /// The commit that was pushed, and who started the job.
    pub origin: Attribution,
}

fn variable(name: &str) -> Result<String, String> {
    let value = std::env::var(name).ok().filter(|value| !value.trim().is_empty());
    value.ok_or_else(|| format!("{name} is not set"))
}

fn forge(
    kind: ForgeKind,
    api: &str,
    repository: String,
    token: String,
) -> Result<ForgeClient, String> {
    let address =
        ForgeAddress { kind, api: variable(api)?.trim_end_matches('/').into(), repository };
    let grant = Grant { prefix: address.api.clone(), keys: [("bearerToken".into(), token)].into() };
    ForgeClient::new(address, &grant, None)
}

fn origin(commit: String, user: &str) -> Result<Attribution, String> {
    Ok(Attribution { commit, role: "in a job of", user: variable(user)? })
}

impl Job {
    /// This process's job, or what is missing.
    pub fn from_env() -> Result<Self, String> {
        match (variable("GITHUB_ACTIONS"), variable("GITLAB_CI")) {
            (Ok(_), _) => Self::github(),
            (_, Ok(_)) => Self::gitlab(),
            _ => Err("this is neither GitHub Actions nor GitLab CI".into()),
        }
    }

    fn github() -> Result<Self, String> {
        let (repository, token) = (variable("GITHUB_REPOSITORY")?, variable("GITHUB_TOKEN")?);
        let forge = forge(ForgeKind::GitHub, "GITHUB_API_URL", repository, token)?;
        let path = variable("GITHUB_EVENT_PATH")?;
        let event =
            std::fs::read(&path).and_then(|json| Ok(serde_json::from_slice::<Value>(&json)?));
        let event = event.map_err(|error| format!("the event in {path} can't be read: {error}"))?;
        let pull = &event["pull_request"];
        // For a pull request, GITHUB_SHA is a trial merge that nobody pushed.
        let commit = pull["head"]["sha"]
            .as_str()
            .map_or_else(|| variable("GITHUB_SHA"), |head| Ok(head.into()))?;
        Ok(Self { forge, pull: pull["number"].as_u64(), origin: origin(commit, "GITHUB_ACTOR")? })
    }

    fn gitlab() -> Result<Self, String> {
        let project =
            variable("CI_MERGE_REQUEST_PROJECT_ID").or_else(|_| variable("CI_PROJECT_ID"))?;
        let token = variable("GITLAB_TOKEN")
            .map_err(|why| why + ", and a job's own token can't comment")?;
        let forge = forge(ForgeKind::GitLab, "CI_API_V4_URL", project, token)?;
        let commit = variable("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA")
            .or_else(|_| variable("CI_COMMIT_SHA"))?;
        let pull = variable("CI_MERGE_REQUEST_IID").ok().and_then(|number| number.parse().ok());
        Ok(Self { forge, pull, origin: origin(commit, "GITLAB_USER_LOGIN")? })
    }

    /// Comments on the job's pull request, or on the one that its commit merged. Returns its number.
    pub async fn comment(&self, key: &str, report: &Report) -> Result<Option<u64>, Error> {
        (|| self.attempt(key, report))
            .retry(ExponentialBuilder::new().with_max_times(ATTEMPTS - 1))
            .when(|error| error.pause.is_some_and(|asked| asked <= LONGEST_PAUSE))
            .adjust(|error, pause| pause.map(|pause| pause.max(error.pause.unwrap_or_default())))
            .await
    }

    async fn attempt(&self, key: &str, report: &Report) -> Result<Option<u64>, Error> {
        let pull = match self.pull {
            None => self.forge.merged_by(&self.origin.commit).await?,
            known => known,
        };
        if let Some(pull) = pull {
            self.forge.comment(pull, key, report).await?;
        }
        Ok(pull)
    }
}
