//! Where a command's report goes: to standard output as Markdown, and to the pull request.

use anyhow::Result;
use furrow_api::names;
use furrow_forge::{Item, Job, Report};

use super::{Args, Format};
use crate::cluster::Flags;
use crate::local::Stop;
use crate::terminal::plain;
use crate::terminal::style::{BOLD, CHANGED};

pub struct Audience {
    title: String,
    prints: bool,
    /// With the key of its comment.
    job: Option<(Job, String)>,
}

impl Audience {
    pub fn new(args: &Args, flags: &Flags, verb: &str) -> Result<Self> {
        let job = args.comment.then(Job::from_env).transpose();
        let job = job.map_err(|why| anyhow::anyhow!("--comment can't be used: {why}"))?;
        Ok(Self {
            title: args.env.as_ref().map_or(verb.into(), |env| format!("{verb} of {env}")),
            prints: matches!(args.output, Some(Format::Markdown)),
            job: job.map(|job| (job, args.comment_key(flags))),
        })
    }

    pub async fn tell(&self, items: Vec<Item>, stop: Stop) {
        let (title, origin) =
            (self.title.clone(), self.job.as_ref().map(|(job, _)| job.origin.clone()));
        let report = Report { title, origin, lead: None, items, elsewhere: "the job's log".into() };
        if self.prints {
            anstream::print!("{}", report.markdown(MARKDOWN_LIMIT));
        }
        if let Some((job, key)) = &self.job {
            comment(job, key, &report, stop).await;
        }
    }
}

impl Args {
    /// A plan and an apply of the same things share a comment.
    fn comment_key(&self, flags: &Flags) -> String {
        let paths = self
            .catalog
            .files
            .paths
            .iter()
            .map(|path| path.components().as_path().to_string_lossy());
        let name = self.name.as_ref().map(|name| &name.name);
        let choice = [self.env.as_ref(), flags.namespace.as_ref(), name]
            .map(|one| one.map_or("", String::as_str).into());
        let parts = Vec::from_iter(paths.chain(choice));
        names::short_hash(&Vec::from_iter(parts.iter().map(AsRef::as_ref)), 16)
    }
}

/// What a job's summary at GitHub may have.
const MARKDOWN_LIMIT: usize = 1 << 20;

/// Comments on the pull request. If the forge is down, that is only a warning and does not fail the CI job. An
/// interrupted job writes no comment, because a later job may already have written one.
async fn comment(job: &Job, key: &str, report: &Report, stop: Stop) {
    let written = tokio::select! {
        biased;
        () = stop => return,
        written = job.comment(key, report) => written,
    };
    match written {
        Ok(Some(pull)) => {
            anstream::eprintln!("{BOLD}note:{BOLD:#} commented on pull request {pull}")
        }
        Ok(None) => {
            anstream::eprintln!("{BOLD}note:{BOLD:#} this commit has no pull request to comment on")
        }
        Err(error) => anstream::eprintln!(
            "{CHANGED}warning:{CHANGED:#} the comment was not written: {}",
            plain(&error.to_string())
        ),
    }
}
