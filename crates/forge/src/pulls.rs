//! Pull requests, and the people behind them.

use furrow_core::reconcile::preview::Merge;
use serde_json::Value;

use crate::forge::text;
use crate::{Error, ForgeClient};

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

impl User {
    pub(crate) fn read(json: &Value) -> Self {
        let name = json["login"].as_str().or(json["username"].as_str()).unwrap_or_default();
        Self { id: json["id"].as_u64().unwrap_or_default(), name: name.into() }
    }
}

impl ForgeClient {
    /// The branch that the repository's HEAD names.
    pub async fn default_branch(&self) -> Result<String, Error> {
        Ok(text(&self.get(&self.own("")).await?["default_branch"]))
    }

    /// The pull requests that are open.
    pub async fn open_pulls(&self) -> Result<Vec<Pull>, Error> {
        self.list(&self.own(self.forge.open_pulls_path()), |json| self.forge.read_pull(json)).await
    }

    /// One pull request, unless it has been deleted.
    pub async fn pull(&self, number: u64) -> Result<Option<Pull>, Error> {
        match self.get(&self.own(&self.forge.pull_path(number))).await {
            Err(error) if error.is_not_found() => Ok(None),
            json => Ok(self.forge.read_pull(&json?)),
        }
    }

    /// The pull request whose merge brought this commit. Not for Gitea.
    pub(crate) async fn merged_by(&self, commit: &str) -> Result<Option<u64>, Error> {
        let (path, number) = self.forge.pulls_of_commit(commit);
        let merged =
            |one: &Value| Some((one["merged_at"].as_str()?.to_owned(), one[number].as_u64()?));
        Ok(self.list(&self.own(&path), merged).await?.into_iter().max().map(|(_, number)| number))
    }

    /// Whether the user may push to the repository.
    pub async fn may_write(&self, user: &User) -> Result<bool, Error> {
        match self.get(&self.own(&self.forge.permission_path(user))).await {
            Ok(permission) => Ok(self.forge.may_write(&permission)),
            Err(error) if error.is_not_found() => Ok(false),
            Err(error) => match self.forge.explain_permission_error(&error) {
                Some(advice) => Err(self.failure(advice.into(), None)),
                None => Err(error),
            },
        }
    }

    /// Who pushed its newest commit, if the forge tells. Only a rate limit is an error.
    pub async fn pusher(&self, pull: &Pull) -> Result<Option<String>, Error> {
        let path = self.forge.pushes_path(&self.own(""), pull);
        let events = match self.get(&path).await {
            Err(error) if error.pause.is_some_and(|pause| !pause.is_zero()) => return Err(error),
            events => events.unwrap_or_default(),
        };
        let pusher = events
            .as_array()
            .into_iter()
            .flatten()
            .find_map(|event| self.forge.pusher(event, &pull.head));
        Ok(pusher.map(|user| user.name).filter(|name| !name.is_empty()))
    }
}
