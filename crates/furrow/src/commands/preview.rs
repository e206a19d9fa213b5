//! `furrow preview`

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use furrow_api::Subject;
use furrow_client::Error;
use furrow_client::queries::MAX_BYTES;
use furrow_core::diff::render_changes;
use furrow_core::query::{Previewed, Question};
use furrow_source::{Layout, WorkingTree};

use crate::cluster::{Flags, Name};
use crate::failure::hinted;
use crate::signals::stop_signal;
use crate::terminal::style::BOLD;
use crate::terminal::{Output, plain};

#[derive(clap::Args)]
pub struct Args {
    /// The Stack or the Release
    name: Name,
    /// Any directory in the Git checkout to plan. The checkout's root replaces the source's root
    #[arg(long, value_name = "FOLDER", default_value = ".")]
    dir: PathBuf,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    let cluster = flags.connect().await?;
    let stack = cluster.get(&args.name).await?;
    let (archive, queries) =
        (archive(&args.dir, &stack).await?, cluster.client.queries(&cluster.namespace).await?);
    anstream::eprintln!("Planning the checkout for {} in the cluster.", stack.key().name);
    let limit = stack.spec.timeouts().plan.duration() * 2;
    let stop = || async move {
        let Ok(signal) = stop_signal() else { return std::future::pending().await };
        let is_late = tokio::time::timeout(limit, signal).await.is_err();
        Error::Refused(
            if is_late { "the controller did not finish in time" } else { "interrupted" }.into(),
        )
    };
    let (Previewed { diff, failure, log }, _) =
        queries.send(Question::Preview(stack.key()), &archive, &stop).await?;
    if let (Some(log), Some(_), None) = (&log, &failure, &diff) {
        log.lines.iter().for_each(|line| anstream::eprintln!("{}", plain(line)));
    }
    if diff.is_some() || failure.is_none() {
        let heading = format!(
            "{BOLD}Preview{BOLD:#} of {} with the local checkout. It can't be applied\n",
            stack.key().name
        );
        args.output.print(&diff.clone().unwrap_or_default(), || {
            heading + &diff.as_ref().map_or("No changes.\n".into(), render_changes)
        })?;
    }
    match failure {
        Some(why) => bail!(plain(&why)),
        None => Ok(()),
    }
}

/// The files that `git add --all` would take. Of a large checkout, only the module's.
async fn archive(within: &Path, stack: &Subject) -> Result<Vec<u8>> {
    const WHOLE: u64 = 16 << 20;
    let folder = tempfile::tempdir()?;
    let tree = WorkingTree::record(within, folder.path().join("tree"), None).await;
    let tree = tree.map_err(|problem| {
        hinted(problem.message, "run it in a Git checkout of the Stack's source, or give --dir")
    })?;
    let whole = tree.snapshot(folder.path().join("sources")).await?;
    let module = Layout::of(stack).read(&whole)?;
    let part = (whole.size > WHOLE).then(|| whole.only(&module.used_paths())).transpose()?;
    let (files, mut bytes) = (part.as_ref().unwrap_or(&whole), Vec::new());
    if files.size > MAX_BYTES as u64 {
        bail!("the module's files are over {} MiB, the limit", MAX_BYTES >> 20);
    }
    files.write_archive(&mut bytes)?;
    Ok(bytes)
}
