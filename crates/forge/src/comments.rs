//! Furrow's own comment on a pull request, and the commands in other people's.

use jiff::Timestamp;
use reqwest::Method;
use serde_json::{Value, json};

use crate::{Error, ForgeClient, Report, User};

/// A comment that is Furrow's own, or has a command.
#[derive(Clone, Debug)]
pub struct Comment {
    /// Its id, which is higher than that of any earlier one.
    pub id: u64,
    /// Who wrote it.
    pub author: User,
    /// Its command; `None` in Furrow's own.
    pub command: Option<Command>,
    /// The text of Furrow's own.
    pub body: String,
    /// Whether it has been changed, which others than its author can do.
    pub is_edited: bool,
    edited: Option<Timestamp>,
}

/// The first line of a comment that starts with `/furrow`.
#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    /// Plan again. The word after it should be a commit's full hash.
    Plan(Option<String>),
    /// Apply the plan with this id, which is empty if it was left out.
    Apply(String),
    /// Give up the Stacks that an apply has locked.
    Unlock,
}

/// The result of writing a report as a comment.
pub struct Written {
    /// The time since which the comment has had this text, by the forge's clock.
    pub at: Option<Timestamp>,
    /// For each item of the report, whether its text is whole.
    pub whole: Vec<bool>,
}

impl Command {
    fn parse(body: &str) -> Option<Self> {
        // It is often copied with the marks of code around it.
        let line = body.trim_start().lines().next()?.trim().trim_matches('`').to_lowercase();
        match Vec::from_iter(line.split_whitespace())[..] {
            ["/furrow", "plan"] => Some(Self::Plan(None)),
            ["/furrow", "plan", commit] => Some(Self::Plan(Some(commit.into()))),
            ["/furrow", "apply"] => Some(Self::Apply(String::new())),
            ["/furrow", "apply", id] => Some(Self::Apply(id.into())),
            ["/furrow", "unlock"] => Some(Self::Unlock),
            _ => None,
        }
    }
}

fn marker(key: &str) -> String {
    format!("<!-- furrow:{key} -->")
}

fn edited(json: &Value) -> Option<Timestamp> {
    json["updated_at"].as_str()?.parse().ok()
}

/// A forge may write a new comment's two times a moment apart.
fn is_edited(json: &Value) -> bool {
    let created = json["created_at"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
    created
        .zip(edited(json))
        .is_some_and(|(created, edited)| edited.as_second() > created.as_second() + 1)
}

impl ForgeClient {
    fn comments_path(&self, pull: u64) -> String {
        self.own(&self.forge.comments_path(pull))
    }

    async fn user(&self) -> Result<Option<u64>, Error> {
        match self.get("user").await {
            // An App's token, such as a workflow's, is no user's.
            Err(error) if error.message.contains("not accessible by integration") => Ok(None),
            user => Ok(user?["id"].as_u64()),
        }
    }

    /// The comments with a command, and Furrow's own with `key`, oldest first.
    pub async fn comments(&self, pull: u64, key: &str) -> Result<Vec<Comment>, Error> {
        let me = match self.app {
            Some(_) => None,
            None => *self.me.get_or_try_init(|| self.user()).await?,
        };
        let marker = marker(key);
        let read = |json: &Value| {
            let (body, by) = (json["body"].as_str()?, self.forge.comment_author(json));
            // Anyone can write the marker, and could then edit what stands under it.
            let is_ours = match (&self.app, me) {
                (Some(id), _) => {
                    let app = &json["performed_via_github_app"];
                    by["type"] == "Bot"
                        && (app["id"].as_u64().is_some_and(|own| id.parse() == Ok(own))
                            || app["client_id"] == **id)
                }
                (None, Some(me)) => by["id"] == me,
                (None, None) => by["type"] == "Bot",
            };
            let command = Command::parse(body);
            (command.is_some() || (is_ours && body.starts_with(&marker))).then_some(Comment {
                id: json["id"].as_u64()?,
                author: User::read(by),
                body: if command.is_some() { String::new() } else { body.into() },
                command,
                is_edited: is_edited(json),
                edited: edited(json),
            })
        };
        let mut all = self.list(&(self.comments_path(pull) + "?"), read).await?;
        all.sort_by_key(|comment| comment.id);
        Ok(all)
    }

    /// Makes the report the text of the pull request's comment that has `key`, which is a word. It
    /// looks first, since a comment whose answer was lost may have been made.
    pub async fn comment(&self, pull: u64, key: &str, report: &Report) -> Result<Written, Error> {
        let start = marker(key) + "\n";
        let (text, whole) = report.fit(self.forge.comment_limit() - start.len());
        let (body, path) = (start + &text, self.comments_path(pull));
        let comments = self.comments(pull, key).await?;
        let (method, path) = match comments.iter().find(|comment| comment.command.is_none()) {
            Some(own) if own.body.trim_end() == body.trim_end() => {
                return Ok(Written { at: own.edited, whole });
            }
            Some(own) => {
                let (method, path) = self.forge.comment_edit(pull, own.id);
                (method, self.own(&path))
            }
            None => (Method::POST, path),
        };
        let answer = self.call(method, &path, Some(&json!({"body": body}))).await?;
        Ok(Written { at: edited(&answer), whole })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_a_comments_whole_first_line() {
        let parse = Command::parse;
        assert_eq!(parse("\r\n /furrow  plan\r\nplease"), Some(Command::Plan(None)));
        assert_eq!(parse("`/furrow plan ABC`"), Some(Command::Plan(Some("abc".into()))));
        assert_eq!(parse("/furrow apply\u{a0}12AB\r\n"), Some(Command::Apply("12ab".into())));
        for talk in [
            "> /furrow plan abc",
            "Don't say\n/furrow plan abc",
            "/furrow plan abc later",
            "/furrow planet",
        ] {
            assert_eq!(parse(talk), None, "{talk}");
        }
    }
}
