//! The loop around the decision: observe, decide, execute.
//!
//! [`Flow::reconcile`] takes one Stack one step on, and never waits for an engine: a plan or an apply
//! is a job, which asks for another reconcile when it ends. The flow makes no Kubernetes call. It reads
//! and writes through a [`StackApi`] and [`Values`], so the controller and `furrow apply` share it.

mod driver;
mod flow;
mod inputs;
mod job;
mod meters;
mod outputs;
mod ports;
mod previews;
mod reconcile;

pub use flow::{Flow, Parts, snapshot};
pub use furrow_store::Error;
pub use meters::Meters;
pub use ports::{
    Content, Data, DeletedWith, Destination, FluxOffer, OperationRequest, OutputWriter, StackApi,
    StateOperations, Values,
};
pub use previews::Previewing;
