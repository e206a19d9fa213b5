//! Watching what a plan reads of the source, and reporting that.

use std::path::{Path, PathBuf};

use furrow_core::terragrunt::CACHE;
use furrow_core::{Problem, Reads};

use super::run;
use crate::executor::{Folder, Task};
use crate::observer::Observer;
use crate::protocol::{Event, Finished, TerraformOrder, TracedReads, fault};

/// Whether all that a plan depends on was done under the observer, as far as it has come.
#[derive(Default)]
pub(crate) struct Watching {
    pub observer: Option<Observer>,
    /// Set where an earlier order's work is used, such as its `init`.
    pub has_gaps: bool,
    /// What Terragrunt has read, under an observer of its own.
    pub more: Reads,
    /// A folder in Terragrunt's cache, and the folder of the source that it is a copy of.
    pub copy: Option<(PathBuf, String)>,
}

impl Watching {
    /// Returns all the reads. A path in Terragrunt's cached copy is mapped back to its original in the source.
    fn in_source(&self, seen: &Reads) -> Reads {
        let mut reads = Reads::default();
        for (path, read) in seen.iter().chain(self.more.iter()) {
            let original = self.copy.as_ref().and_then(|(copy, original)| {
                furrow_core::joined(original, Path::new(path).strip_prefix(copy).ok()?.to_str()?)
            });
            match original {
                Some(original) if !original.contains(".terraform") => reads.add(&original, read),
                _ if path.contains(CACHE) => {}
                _ => reads.add(path, read),
            }
        }
        reads
    }
}

/// Does the order's work, watched if the order asks for that.
pub(crate) async fn work_watched(
    task: &Task,
    order: &TerraformOrder,
    folder: &mut Folder,
    finished: &mut Finished,
) -> Result<(), Problem> {
    if !order.plan().is_some_and(|plan| plan.observe) {
        return run(task, order, folder, finished, &mut Watching::default()).await;
    }
    if !folder.is_unwatchable(order) {
        let observer = folder.observer().map_err(fault)?;
        let mut watching = Watching { observer: Some(observer.clone()), ..Watching::default() };
        let result = run(task, order, folder, finished, &mut watching).await;
        let seen = observer.seen();
        if !seen.is_disturbed || task.stop.check().is_err() {
            report(
                task,
                &watching.in_source(&seen.reads),
                result.is_ok() && !watching.has_gaps,
                finished,
            )?;
            return result;
        }
        let text = "A program of this plan can't work while Furrow watches which files it reads. \
                    The plan starts again unwatched, and any commit will plan this Stack";
        task.events.emit(Event::Text(text.into()));
        *finished = Finished::default();
        folder.start_again_unwatched(order).map_err(fault)?;
    }
    report(task, &Reads::everything(), false, finished)?;
    run(task, order, folder, finished, &mut Watching::default()).await
}

fn report(
    task: &Task,
    reads: &Reads,
    complete: bool,
    finished: &mut Finished,
) -> Result<(), Problem> {
    let reads = task.blobs.write(&serde_json::to_vec(reads).map_err(fault)?).map_err(fault)?;
    finished.plan.observation = Some(TracedReads { reads, complete });
    Ok(())
}
