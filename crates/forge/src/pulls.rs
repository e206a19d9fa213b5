//! Pull requests, and the people behind them.

use furrow_api::{ForgeKind, GitSource};
use furrow_core::preview::Merge;
use reqwest::StatusCode;
use serde_json::Value;

use crate::forge::{PAGE, encoded};
use crate::{Error, Forge};

/// GitLab's lowest role that may push.
const DEVELOPER: u64 = 30;

/// An account at a forge.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct User {
    /// Its number.
    pub id: u64,
    /// Its name.
    pub name: String,
}

/// A pull request, which GitLab calls a merge request.
#[derive(Clone, Debug, PartialEq)]
pub struct Pull {
    /// Its number in the repository.
    pub number: u64,
    /// Who opened it.
    pub author: User,
    /// The full hash of its newest commit.
    pub head: String,
    /// The ref under which the repository offers that.
    pub reference: String,
    /// The branch that it is to be merged into.
    pub base: String,
    /// Whether its commits are on no branch of the repository.
    pub is_fork: bool,
    /// Whether it is neither closed nor merged.
    pub is_open: bool,
    /// Its merge. A list of pull requests may leave out who made that.
    pub merge: Option<Merge>,
    /// A text that changes when it gets a comment.
    pub stamp: String,
    /// The API's path for the repository that has its commits, and their branch there.
    pub(crate) origin: (String, String),
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// It becomes an argument of git.
fn hash(value: &Value) -> Option<String> {
    value.as_str().filter(|text| GitSource::is_hash(text)).map(Into::into)
}

impl User {
    pub(crate) fn read(json: &Value) -> Self {
        let name = json["login"].as_str().or(json["username"].as_str()).unwrap_or_default();
        Self { id: json["id"].as_u64().unwrap_or_default(), name: name.into() }
    }
}

fn merge(json: &Value, head: &str, commit: Option<String>, by: &Value) -> Option<Merge> {
    let at = json["merged_at"].as_str()?.parse().ok()?;
    // A fast-forward makes no commit.
    Some(Merge {
        head: head.into(),
        commit: commit.unwrap_or(head.into()),
        by: User::read(by).name,
        at,
    })
}

impl Pull {
    /// Gitea's form is GitHub's.
    fn of_github(json: &Value) -> Option<Self> {
        let (number, from, into) = (json["number"].as_u64()?, &json["head"], &json["base"]);
        let head = hash(&from["sha"])?;
        Some(Self {
            number,
            author: User::read(&json["user"]),
            reference: format!("refs/pull/{number}/head"),
            base: text(&into["ref"]),
            // A fork that has been deleted has no id. At Gitea, any reader can push one with no
            // branch and so no label, to `refs/for/BRANCH`.
            is_fork: from["repo"]["id"].as_u64().is_none_or(|id| into["repo"]["id"] != id)
                || from["label"] == "",
            is_open: json["state"] == "open",
            merge: merge(json, &head, hash(&json["merge_commit_sha"]), &json["merged_by"]),
            stamp: format!("{} {}", json["updated_at"], json["comments"]),
            origin: (format!("repos/{}", text(&from["repo"]["full_name"])), text(&from["ref"])),
            head,
        })
    }

    fn of_gitlab(json: &Value) -> Option<Self> {
        let (number, head, project) =
            (json["iid"].as_u64()?, hash(&json["sha"])?, &json["source_project_id"]);
        let commit = hash(&json["merge_commit_sha"]).or(hash(&json["squash_commit_sha"]));
        Some(Self {
            number,
            author: User::read(&json["author"]),
            reference: format!("refs/merge-requests/{number}/head"),
            base: text(&json["target_branch"]),
            is_fork: project.is_null() || *project != json["target_project_id"],
            // It is locked while it is being merged.
            is_open: json["state"] == "opened" || json["state"] == "locked",
            merge: merge(json, &head, commit, &json["merge_user"]),
            stamp: format!("{} {}", json["updated_at"], json["user_notes_count"]),
            origin: (format!("projects/{project}"), text(&json["source_branch"])),
            head,
        })
    }
}

impl Forge {
    fn read_pull(&self, json: &Value) -> Option<Pull> {
        if self.is_gitlab() { Pull::of_gitlab(json) } else { Pull::of_github(json) }
    }

    /// The branch that the repository's HEAD names.
    pub async fn default_branch(&self) -> Result<String, Error> {
        Ok(text(&self.get(&self.own("")).await?["default_branch"]))
    }

    /// The pull requests that are open.
    pub async fn open_pulls(&self) -> Result<Vec<Pull>, Error> {
        let path =
            if self.is_gitlab() { "/merge_requests?state=opened&" } else { "/pulls?state=open&" };
        self.list(&self.own(path), |json| self.read_pull(json)).await
    }

    /// One pull request, unless it has been deleted.
    pub async fn pull(&self, number: u64) -> Result<Option<Pull>, Error> {
        let kind = if self.is_gitlab() { "merge_requests" } else { "pulls" };
        match self.get(&self.own(&format!("/{kind}/{number}"))).await {
            Err(error) if error.is_not_found() => Ok(None),
            json => Ok(self.read_pull(&json?)),
        }
    }

    /// The pull request whose merge brought this commit. Not for Gitea.
    pub(crate) async fn merged_by(&self, commit: &str) -> Result<Option<u64>, Error> {
        let (path, number) = match self.is_gitlab() {
            true => (format!("/repository/commits/{commit}/merge_requests?"), "iid"),
            false => (format!("/commits/{commit}/pulls?"), "number"),
        };
        let merged =
            |one: &Value| Some((one["merged_at"].as_str()?.to_owned(), one[number].as_u64()?));
        Ok(self.list(&self.own(&path), merged).await?.into_iter().max().map(|(_, number)| number))
    }

    /// Whether the user may push to the repository.
    pub async fn may_write(&self, user: &User) -> Result<bool, Error> {
        let path = match self.is_gitlab() {
            true => format!("/members/all/{}", user.id),
            false => format!("/collaborators/{}/permission", encoded(&user.name)),
        };
        match self.get(&self.own(&path)).await {
            Ok(found) => Ok(found["access_level"].as_u64() >= Some(DEVELOPER)
                || matches!(found["permission"].as_str(), Some("write" | "admin" | "owner"))),
            Err(error) if error.is_not_found() => Ok(false),
            Err(error) if self.address.kind == ForgeKind::Gitea && error.status == Some(StatusCode::FORBIDDEN) => {
                Err(self.failure("tells who may write only to an administrator of the repository. Make the token's user one".into(), None))
            }
            Err(error) => Err(error),
        }
    }

    /// Who pushed its newest commit, if the forge tells. Only a rate limit is an error.
    pub async fn pusher(&self, pull: &Pull) -> Result<Option<String>, Error> {
        let (Pull { number, head, .. }, (repository, branch)) = (pull, &pull.origin);
        let (path, commit, user) = match self.address.kind {
            ForgeKind::GitHub => {
                (format!("{repository}/activity?ref={}&{PAGE}", encoded(branch)), "/after", "actor")
            }
            ForgeKind::GitLab => (
                format!("{repository}/events?action=pushed&{PAGE}"),
                "/push_data/commit_to",
                "author",
            ),
            ForgeKind::Gitea => (self.own(&format!("/issues/{number}/timeline")), "/body", "user"),
        };
        let is_it = |event: &&Value| {
            // In Gitea's timeline, anyone's comment has a body too.
            (self.address.kind != ForgeKind::Gitea || event["type"] == "pull_push")
                && event
                    .pointer(commit)
                    .and_then(Value::as_str)
                    .is_some_and(|text| text.contains(head))
        };
        let events = match self.get(&path).await {
            Err(error) if error.pause.is_some_and(|pause| !pause.is_zero()) => return Err(error),
            events => events.unwrap_or_default(),
        };
        let event = events.as_array().and_then(|events| events.iter().find(is_it));
        Ok(event.map(|event| User::read(&event[user]).name).filter(|name| !name.is_empty()))
    }
}
