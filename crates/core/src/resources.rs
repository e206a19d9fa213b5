//! Resources that applications request: which definition each has, what it depends on, and what is created for
//! it.
//!
//! A [`Graph`] is built from the platform's definitions and the requests of one application's environment. Its
//! nodes are resolved in order. The placeholders in a node's inputs, which are a [`Value`], are filled from the
//! outputs of earlier nodes. The inputs are then either returned as outputs or turned into a [`Blueprint`] of a
//! Stack.

mod blueprint;
mod cluster;
mod descriptor;
mod graph;
mod inputs;
mod matching;
pub mod placeholder;
mod recipe;
pub mod template;
#[cfg(test)]
mod tests;
mod value;

pub use blueprint::Blueprint;
pub use descriptor::{Descriptor, Identity};
pub use graph::{Graph, Node};
pub use inputs::Resolved;
pub use recipe::{Mistake, Recipe};
pub use value::{Marks, Value};
