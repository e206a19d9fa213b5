//! The resources that a plan makes or moves, which are those that a lost apply can leave in doubt.

use serde::{Deserialize, Serialize};

use super::state::{Instance, Object};
use crate::Digest;

/// Something that a plan does, and that recovery must know of if its apply ends badly.
#[derive(Clone, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Effect {
    /// It makes a resource.
    Creation(Creation),
    /// It gives one another address.
    Move(Move),
}

impl Effect {
    /// The effects of each kind.
    pub fn split(effects: Vec<Self>) -> (Vec<Creation>, Vec<Move>) {
        let (mut creations, mut moves) = (Vec::new(), Vec::new());
        for effect in effects {
            match effect {
                Self::Creation(creation) => creations.push(creation),
                Self::Move(one) => moves.push(one),
            }
        }
        (creations, moves)
    }
}

/// A resource that a plan moves, or forgets at one address and imports at another. In the middle of an
/// apply OpenTofu writes it at the new address and leaves it at the old one too, where the next plan
/// would destroy it.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Move {
    /// Its old address.
    pub from: String,
    /// Its new one.
    pub to: String,
    /// Whether it is also replaced, and deleted only after the new one is made.
    pub outlived: bool,
}

impl Move {
    /// Whether the state's entry at the old address is only what the apply has left behind.
    pub fn is_left_behind(&self, instances: &[Instance]) -> bool {
        let at = |address: &str| Vec::from_iter(instances.iter().filter(|one| one.is_at(address)));
        let (old, new) = (at(&self.from), at(&self.to));
        // Without a deposed twin, the old entry is the only record of an object that may still exist.
        let has_twin = |old: &&Instance| new.iter().any(|new| new.id == old.id);
        !old.is_empty() && !new.is_empty() && (!self.outlived || old.iter().all(has_twin))
    }
}

/// A resource that a plan makes, or makes again.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Creation {
    /// Its address.
    pub address: String,
    /// Its key among a state's [`State::objects`].
    pub key: String,
    /// What a state shows there for as long as the new one is not recorded.
    pub before: Vec<Object>,
    /// Whether the old one is deleted only after the new one is made.
    pub outlived: bool,
    /// Its sensitive attributes that the apply gives a value.
    pub secrets: Vec<String>,
    /// Set if it is a `terraform_data`, of which the journal has nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builtin: Option<Builtin>,
}

/// What a plan knows of a `terraform_data`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Builtin {
    /// Whether it has provisioners. With none, making it has no effect outside the state.
    pub has_provisioners: bool,
    /// Which parts of its arguments are known only during the apply, in JSON.
    pub unknown: String,
    /// The digest of the other parts.
    pub arguments: Digest,
}
