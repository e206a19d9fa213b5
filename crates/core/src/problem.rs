//! The one kind of error that reaches a user.

use std::fmt::Display;

use furrow_api::{Cause, NameRef, Reason};
use serde::{Deserialize, Serialize};

/// Something that stops a Stack.
///
/// Code decides by its reason and its cause, and never by its words. The message is for a person at
/// a cluster. Any other audience, such as `furrow apply` or a front's status, words the cause itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    /// The reason. It knows whether a retry can help.
    pub reason: Reason,
    /// What is wrong, and the next step. It holds no secret.
    pub message: String,
    /// What is wrong as data, where audiences need different advice.
    #[serde(skip)]
    pub cause: Option<Box<Cause>>,
}

/// The longest message, in bytes. An Event's note may have 1,024.
const MAX_MESSAGE: usize = 900;

fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    let line = words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ");
    crate::formats::text::shortened(crate::formats::text::printable(&line), MAX_MESSAGE)
}

impl Problem {
    /// A problem whose message is one line of bounded length.
    pub fn new(reason: Reason, message: impl AsRef<str>) -> Self {
        Self { reason, message: one_line(message.as_ref()), cause: None }
    }

    /// A problem whose message is the cause's summary.
    pub fn caused_by(reason: Reason, mut cause: Cause) -> Self {
        cause.summary = one_line(&cause.summary);
        Self { reason, message: cause.summary.clone(), cause: Some(cause.into()) }
    }

    /// The same problem, with one more sentence in its message.
    pub fn with_advice(self, advice: impl Display) -> Self {
        Self { message: one_line(&format!("{}. {advice}", self.message)), ..self }
    }

    /// The problem of an object that `field` needs, and that is not there.
    pub fn missing(kind: impl Display, object: &NameRef, field: &str) -> Self {
        let summary = format!("There is no {kind} {object}, which {field} needs");
        Self::input_not_found(summary, kind, object, field)
            .with_advice("Furrow goes on once there is")
    }

    /// The same for a key of an object.
    pub fn missing_key(kind: impl Display, object: &NameRef, key: &str, field: &str) -> Self {
        let summary = format!("{kind} {object} has no key {key:?}, which {field} needs");
        Self::input_not_found(summary, kind, object, field)
            .with_advice("Furrow goes on once it has")
    }

    fn input_not_found(summary: String, kind: impl Display, object: &NameRef, field: &str) -> Self {
        let cause = Cause {
            summary,
            kind: Some(kind.to_string()),
            object: Some(object.clone()),
            field: Some(field.into()),
        };
        Self::caused_by(Reason::InputNotFound, cause)
    }
}
