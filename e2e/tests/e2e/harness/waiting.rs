//! Waiting for a condition.

use std::fs::File;
use std::io::Write;
use std::panic::Location;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use super::scratch;

static PATIENCE: LazyLock<Duration> = LazyLock::new(|| {
    let seconds = std::env::var("FURROW_TEST_PATIENCE").map_or(180, |text| text.parse().unwrap());
    Duration::from_secs(seconds)
});

const MIN_PAUSE: Duration = Duration::from_millis(200);
const MAX_PAUSE: Duration = Duration::from_millis(700);

static SLOW: LazyLock<File> =
    LazyLock::new(|| File::create(scratch("waits").join("slow")).unwrap());

/// Tries until there is a value, and fails with the last complaint if none comes.
#[track_caller]
pub fn until<T>(mut attempt: impl FnMut() -> Result<T, String>) -> T {
    let started = Instant::now();
    loop {
        match attempt() {
            Ok(value) => {
                note_if_slow(started.elapsed());
                return value;
            }
            Err(complaint) => {
                assert!(started.elapsed() < *PATIENCE, "gave up waiting: {complaint}")
            }
        }
        // Each look costs the API server time that the work waited for could use.
        std::thread::sleep((started.elapsed() / 8).clamp(MIN_PAUSE, MAX_PAUSE));
    }
}

/// Waits until `actual` gives `expected`.
#[track_caller]
pub fn until_eq<T: PartialEq<U> + std::fmt::Debug, U: std::fmt::Debug>(
    mut actual: impl FnMut() -> T,
    expected: U,
) {
    until(|| {
        let actual = actual();
        if actual == expected { Ok(()) } else { Err(format!("{actual:?} is not {expected:?}")) }
    });
}

/// Lists the waits that a slower machine could give up on.
#[track_caller]
fn note_if_slow(waited: Duration) {
    if waited > *PATIENCE / 3 {
        let line = format!("{} s at {}\n", waited.as_secs(), Location::caller());
        (&*SLOW).write_all(line.as_bytes()).unwrap();
    }
}
