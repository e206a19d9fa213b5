//! The loop around the decision: resolve, decide, order, follow, record.
//!
//! [`Flow::reconcile`] takes one Stack one step on, and never waits for an engine: a plan or an apply
//! is a job, which asks for another reconcile when it ends. The flow makes no Kubernetes call. It reads
//! and writes through a [`StackApi`] and [`Values`], so the controller and `furrow apply` share it.

mod applied;
mod cluster;
mod decryption;
mod flow;
mod grants;
mod job;
mod lookup;
mod meters;
mod origin;
mod outputs;
mod ports;
mod previews;
mod profile;
mod reads;
mod reconcile;
mod resolve;
mod toolchain;
mod tree;
mod values;
mod variables;
mod vault;

pub use flow::{Flow, Parts, snapshot};
pub use furrow_store::Error;
pub use meters::Meters;
pub use ports::{
    Content, Data, DeletedWith, Destination, FluxOffer, OperationRequest, OutputWriter, StackApi,
    StateOperations, Values,
};
pub use previews::Previewing;
