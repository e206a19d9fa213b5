//! The one kind of error that reaches a user.

use furrow_api::Reason;
use serde::{Deserialize, Serialize};

/// Something that stops a Stack: a fixed reason, and words that name the cause and the next step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    /// The reason. It knows whether a retry can help.
    pub reason: Reason,
    /// The words. They hold no secret.
    pub message: String,
}

impl Problem {
    /// The longest message, in bytes. An Event's note may have 1,024.
    const MAX_MESSAGE: usize = 900;

    /// A problem whose message is one line of bounded length.
    pub fn new(reason: Reason, message: impl AsRef<str>) -> Self {
        let words = message.as_ref().split(|c: char| c.is_whitespace() || c.is_control());
        let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
        Self {
            reason,
            message: crate::formats::text::shortened(crate::printable(&line), Self::MAX_MESSAGE),
        }
    }
}
