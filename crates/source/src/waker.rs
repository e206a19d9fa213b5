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
    /// A waker, and what hears it.
    pub fn new() -> (Self, Woken) {
        let (sender, woken) = mpsc::unbounded_channel();
        (Self(sender), woken)
    }

    /// Asks for one.
    pub fn wake(&self, key: StackKey, urgency: Urgency) {
        // Nobody listens only while Furrow stops.
        let _ = self.0.send((key, urgency));
    }
}
