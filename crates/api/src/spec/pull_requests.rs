//! Plans on pull requests, and the forge that has them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{GitSource, NameRef};

/// Plans for the pull requests into the source's branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PullRequests {
    /// The Git hosting service. Detected for hosts named github.*, gitlab.*, gitea.*, *.ghe.com and
    /// codeberg.org, and required for others.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forge: Option<ForgeKind>,
    /// The API's URL. Defaults to the usual one for the source's host.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), regex(pattern = "^https?://[^@]+$"))]
    pub api: Option<String>,
    /// The repository, as OWNER/NAME. Defaults to the one in the source's URL.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024), regex(pattern = "^[A-Za-z0-9_.-]+(/[A-Za-z0-9_.-]+)+$"))]
    pub repository: Option<String>,
    /// A Secret with token, bearerToken, password or a GitHub App's keys, and optionally ca.crt.
    /// Defaults to the source's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
    /// Names the comment and the commit statuses NAME/plan and NAME/apply. Use a different name in
    /// each cluster that reports on a repository.
    #[serde(default = "default_name")]
    #[schemars(regex(pattern = "^[a-z0-9][a-z0-9-]{0,62}$"))]
    pub name: String,
    /// The RunnerProfile for planning unmerged code. Defaults to spec.runnerProfile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner_profile: Option<NameRef>,
    /// Accounts treated as having write access, such as renovate[bot] (GitHub reports none for
    /// Apps). Every Stack that reports on a pull request must list its author.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 253)))]
    pub trusted_authors: Vec<String>,
    /// Treat a merge as approval of the plan shown in the pull request's comment for the merged commit.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub merge_approves: bool,
    /// The repository whose pull requests are planned, such as the one with a Release's manifest.
    /// Defaults to the source's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<GitSource>,
    /// The repository's folder, file or kustomization with this object's or its StackSet's manifest. If
    /// set, changes to literal variables and values there are planned too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub manifests: Option<String>,
    /// Let a comment apply a pull request that is approved and up to date, before it is merged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub apply_before_merge: Option<ApplyBeforeMerge>,
    /// Fail on format or validation errors. By default they are only reported.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub strict: bool,
}

/// How a pull request is applied before its merge.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ApplyBeforeMerge {
    /// Also require the pull request to be mergeable, with its required checks and reviews.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub mergeable: bool,
    /// How to merge the pull request once it is applied. If unset, Furrow doesn't merge it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub merge: Option<MergeMethod>,
}

/// How to merge the pull request once it is applied. If unset, Furrow doesn't merge it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum MergeMethod {
    /// With a merge commit.
    Merge,
    /// As one new commit.
    Squash,
    /// Each as a new commit. GitLab has no such request: there, Merge follows the project's own method.
    Rebase,
}

fn default_name() -> String {
    crate::values::names::MANAGER.into()
}

/// The Git hosting service. Detected for hosts named github.*, gitlab.*, gitea.*, *.ghe.com and
/// codeberg.org, and required for others.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
pub enum ForgeKind {
    /// GitHub, or GitHub Enterprise.
    GitHub,
    /// GitLab.
    GitLab,
    /// Gitea.
    Gitea,
}

/// One repository at a forge.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ForgeAddress {
    /// The Git hosting service.
    pub kind: ForgeKind,
    /// The API's address, with no slash at its end.
    pub api: String,
    /// `OWNER/NAME`; at GitLab also a longer path, or the project's number.
    pub repository: String,
}

/// The scheme and the host of a repository's web pages, and its path there.
fn web_address(url: &str) -> Option<(&str, &str, &str)> {
    let (scheme, (authority, path)) = match url.split_once("://") {
        Some((scheme, rest)) => (scheme, rest.split_once('/')?),
        None => ("ssh", url.split_once(':')?),
    };
    let (host, path) = (authority.rsplit('@').next()?, path.trim_matches('/'));
    let path = path.strip_suffix(".git").unwrap_or(path);
    match scheme {
        "http" | "https" => Some((scheme, host, path)),
        "ssh" | "git" => Some(("https", host.split(':').next()?, path)),
        _ => None,
    }
}

impl ForgeKind {
    fn of_host(host: &str) -> Option<Self> {
        match host.split('.').next()? {
            "github" => Some(Self::GitHub),
            "gitlab" => Some(Self::GitLab),
            "gitea" => Some(Self::Gitea),
            _ if host.ends_with(".ghe.com") => Some(Self::GitHub),
            _ => (host == "codeberg.org").then_some(Self::Gitea),
        }
    }
}

impl PullRequests {
    /// The repository at its forge, or the field that must say.
    pub fn address(&self, git: &GitSource) -> Result<ForgeAddress, &'static str> {
        let web = web_address(&git.url);
        let (scheme, host, path) = web.unwrap_or_default();
        let host = host.to_lowercase();
        let kind = self.forge.or(ForgeKind::of_host(&host)).ok_or("forge")?;
        // Gitea may be served under a path prefix. For GitLab, such a prefix can't be told from a group.
        let owner = if kind != ForgeKind::GitLab { path.rmatch_indices('/').nth(1) } else { None };
        let (root, path) = path.split_at(owner.map_or(0, |(at, _)| at + 1));
        let usual = web.map(|_| match kind {
            ForgeKind::GitHub if host == "github.com" || host.ends_with(".ghe.com") => {
                format!("https://api.{host}")
            }
            ForgeKind::GitHub => format!("{scheme}://{host}/api/v3"),
            ForgeKind::GitLab => format!("{scheme}://{host}/api/v4"),
            ForgeKind::Gitea => format!("{scheme}://{host}/{root}api/v1"),
        });
        let api = self.api.clone().or(usual).ok_or("api")?.trim_end_matches('/').into();
        let repository = self.repository.as_deref().unwrap_or(path);
        let is_name = |name: &str| {
            !name.trim_matches('.').is_empty()
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_.-".contains(c))
        };
        if !(repository.contains('/') && repository.split('/').all(is_name)) {
            return Err("repository");
        }
        Ok(ForgeAddress { kind, api, repository: repository.to_lowercase() })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_forge_is_found_from_the_sources_address_or_the_missing_field_is_named() {
        let find = |url: &str, spec: Value| {
            let source = serde_json::from_value(json!({"url": url})).unwrap();
            let found = serde_json::from_value::<PullRequests>(spec).unwrap().address(&source);
            found.map_or_else(String::from, |at| {
                format!("{:?} {} {}", at.kind, at.api, at.repository)
            })
        };
        for (url, spec, expected) in [
            (
                "git@github.com:Shop/infra.git",
                json!({}),
                "GitHub https://api.github.com shop/infra",
            ),
            ("https://shop.ghe.com/a/b/", json!({}), "GitHub https://api.shop.ghe.com a/b"),
            (
                "ssh://git@github.example.com:2222/a/b",
                json!({}),
                "GitHub https://github.example.com/api/v3 a/b",
            ),
            (
                "https://me@gitlab.com/a/b/c.git",
                json!({}),
                "GitLab https://gitlab.com/api/v4 a/b/c",
            ),
            (
                "http://example.com:3000/git/a/b",
                json!({"forge": "Gitea"}),
                "Gitea http://example.com:3000/git/api/v1 a/b",
            ),
            ("https://example.com/a/b", json!({}), "forge"),
            ("/srv/infra", json!({"forge": "Gitea"}), "api"),
            ("https://github.com/infra", json!({}), "repository"),
            ("https://github.com/a/b", json!({"repository": "../user"}), "repository"),
        ] {
            assert_eq!(find(url, spec), expected, "{url}");
        }
    }
}
