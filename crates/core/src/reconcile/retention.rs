//! Which finished Runs a Stack keeps.

use furrow_api::{Phase, Run};

/// The Runs that are beyond the limit, newest first. `runs` are all of them, oldest first.
///
/// A Run gives way only to newer ones of its own rank or above. So plans that nobody approves push
/// out no apply, and failed applies push out no good one.
pub fn expired(runs: &[Run], limit: i32) -> Vec<&Run> {
    let mut newer = [0; 3];
    let mut expired = Vec::new();
    for run in runs.iter().rev().filter(|run| run.phase().is_finished()) {
        let rank = match run.phase() {
            Phase::Applied => 2,
            _ => usize::from(run.approval().is_some()),
        };
        for count in &mut newer[..=rank] {
            *count += 1;
        }
        if newer[rank] > limit {
            expired.push(run);
        }
    }
    expired
}
