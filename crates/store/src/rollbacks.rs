//! What a state store keeps for rollbacks: what earlier Runs have applied, and the one that is in force.

use furrow_core::reconcile::rollback::Rollback;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{Blob, Error, Head, StateStore};

/// The module's files and the plain inputs of one or more Runs. It has no secret.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RollbackPoint {
    /// The digest that those Runs have as `plainInputs`.
    pub plain_inputs: String,
    /// The inputs as a line of JSON, and then the files as a tar archive.
    pub blob: Blob,
    /// When it was stored.
    pub at: Timestamp,
}

impl Head {
    /// The point with this digest.
    pub fn rollback_point(&self, plain_inputs: &str) -> Option<&RollbackPoint> {
        self.rollback_points.iter().find(|point| point.plain_inputs == plain_inputs)
    }

    /// The points that no rollback is using.
    pub(crate) fn spare_rollback_points(&self) -> impl Iterator<Item = &RollbackPoint> {
        self.rollback_points.iter().filter(|point| !is_used(self.rollback.as_ref(), point))
    }

    /// Drops those of them that pass the test.
    pub(crate) fn drop_rollback_points(&mut self, mut test: impl FnMut(&RollbackPoint) -> bool) {
        self.rollback_points.retain(|point| is_used(self.rollback.as_ref(), point) || !test(point));
    }
}

fn is_used(rollback: Option<&Rollback>, point: &RollbackPoint) -> bool {
    let mut all = std::iter::successors(rollback, |one| one.earlier.as_deref());
    all.any(|one| one.to.plain_inputs == point.plain_inputs)
}

impl StateStore {
    /// Stores a point. The oldest give way once all take more than a Stack's budget for earlier versions.
    pub async fn add_rollback_point(
        &mut self,
        plain_inputs: &str,
        bytes: &[u8],
    ) -> Result<(), Error> {
        let (blob, at) = (self.put(bytes).await?, self.store.environment.now());
        self.store.budget.spend(blob.bytes);
        let (point, budget) =
            (RollbackPoint { plain_inputs: plain_inputs.into(), blob, at }, self.store.budget.each);
        self.set(|head| {
            head.rollback_points.retain(|other| other.plain_inputs != plain_inputs);
            head.rollback_points.insert(0, point.clone());
            let mut spent = 0;
            head.drop_rollback_points(|older| {
                spent += older.blob.bytes;
                spent > budget
            });
        })
        .await
    }

    /// Drops the points of Runs that are gone. `kept` has the digests of those that are left.
    pub async fn keep_rollback_points(&mut self, kept: &[&String]) -> Result<(), Error> {
        self.set(|head| head.drop_rollback_points(|point| !kept.contains(&&point.plain_inputs)))
            .await
    }

    /// Puts this rollback in force, or ends the one that is.
    pub async fn set_rollback(&mut self, rollback: Option<Rollback>) -> Result<(), Error> {
        self.set(|head| head.rollback.clone_from(&rollback)).await
    }
}
