//! The signals that ask a command to stop.

use anyhow::Result;
use tokio::signal::unix::{SignalKind, signal};

/// Takes over the signals that would end the process. The future ends when one comes.
pub fn stop_signal() -> Result<impl Future<Output = ()> + Unpin> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    // Under nohup, SIGHUP stays ignored. SIGINT is always handled: engines and hooks would inherit an ignored
    // SIGINT, and that is the signal that stops them.
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let is_ignored = ignores(&status, SignalKind::hangup());
    let hang_up = if is_ignored { None } else { Some(signal(SignalKind::hangup())?) };
    let hung_up = async move {
        match hang_up {
            Some(mut hang_up) => hang_up.recv().await,
            None => std::future::pending().await,
        }
    };
    Ok(Box::pin(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hung_up => {}
        }
    }))
}

/// Whether the process with this `status` in `/proc` ignores the signal.
fn ignores(status: &str, kind: SignalKind) -> bool {
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
    let mask = mask.and_then(|mask| u64::from_str_radix(mask.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (kind.as_raw_value() - 1)) != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hang_up_counts_as_ignored_only_by_its_own_bit() {
        let is_ignored = |status: &str| ignores(status, SignalKind::hangup());
        assert!(is_ignored("SigBlk:\t0000000000000000\nSigIgn:\t0000000000001001\n"));
        assert!(!is_ignored("SigBlk:\t0000000000000001\nSigIgn:\t0000000000001006\n"));
        assert!(!is_ignored(""));
    }
}
