//! The channel by which anything asks for a reconcile.

use furrow_api::StackKey;
use tokio::sync::mpsc;

/// How soon a reconcile is needed. Earlier variants go first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// A person has decided, or a runner has or wants work.
    Now,
    /// Its spec or an input has changed.
    Soon,
    /// Most likely nothing has.
    Later,
}

/// Asks for reconciles.
#[derive(Clone)]
pub struct Waker(mpsc::UnboundedSender<(StackKey, Urgency)>);

/// Gets the key of each stack that needs a reconcile.
pub type Woken = mpsc::UnboundedReceiver<(StackKey, Urgency)>;

impl Waker {
    /// Creates a waker and the receiver of its requests.
    pub fn new() -> (Self, Woken) {
        let (sender, woken) = mpsc::unbounded_channel();
        (Self(sender), woken)
    }

    /// Requests a reconcile of the Stack with this key.
    pub fn wake(&self, key: StackKey, urgency: Urgency) {
        // Sending fails only while Furrow is stopping, when the receiver is gone.
        let _ = self.0.send((key, urgency));
    }
}
