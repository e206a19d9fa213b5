//! The time and the randomness that the reconciler works with. The simulation passes in its own.

use jiff::Timestamp;

/// A clock and a source of random bytes.
pub trait Environment: Send + Sync {
    /// The time.
    fn now(&self) -> Timestamp;

    /// Random bytes, which are fit for a key.
    fn random(&self) -> [u8; 32];
}

/// The operating system's clock and randomness.
pub struct SystemEnvironment;

impl Environment for SystemEnvironment {
    fn now(&self) -> Timestamp {
        Timestamp::now()
    }

    fn random(&self) -> [u8; 32] {
        rand::random()
    }
}
