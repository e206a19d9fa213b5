//! What can go wrong in the store.

use furrow_api::Reason;
use furrow_core::Problem;

/// A failed read or write.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Someone else wrote first.
    #[error("another writer came first")]
    Conflict,
    /// Someone else holds the lock.
    #[error("{0}")]
    Locked(String),
    /// Two states disagree, or one must not be stored.
    #[error("{0}")]
    State(String),
    /// Stored data is missing, damaged, or from a later version of Furrow.
    #[error("{0} in Furrow's store is missing, damaged, or from a later version of Furrow")]
    Damaged(String),
    /// The API server failed or refused.
    #[error("{}", describe(.0))]
    Api(#[source] Box<kube::Error>),
    /// A file could not be read or written.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl Error {
    /// Whether there is no room: a quota is used up, or etcd is full. Neither has a code of its own.
    pub fn is_full(&self) -> bool {
        let signs = ["exceeded quota", "database space exceeded"];
        matches!(self, Self::Api(error) if signs.iter().any(|sign| describe(error).contains(sign)))
    }
}

fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message.clone(),
        other => other.to_string(),
    }
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) if status.is_conflict() || status.is_already_exists() => {
                Self::Conflict
            }
            other => Self::Api(Box::new(other)),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        Self::from(&error)
    }
}

impl From<&Error> for Problem {
    fn from(error: &Error) -> Self {
        match error {
            Error::Locked(message) => Self::new(Reason::StateLocked, message),
            Error::State(_) | Error::Damaged(_) => {
                Self::new(Reason::StateConflict, error.to_string())
            }
            other => Self::new(
                Reason::StorageFailed,
                format!("Can't read or write stored data: {other}"),
            ),
        }
    }
}
