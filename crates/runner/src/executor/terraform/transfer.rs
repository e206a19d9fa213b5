//! A runner's part in a move or a migration: planning on a copy of a state, and writing a state.

use std::collections::BTreeMap;
use std::fs;

use furrow_api::{ChangeAction, Reason};
use furrow_core::terraform::planned_change::Slot;
use furrow_core::{Digest, Problem, State};
use serde::Deserialize;

use super::Execution;
use crate::protocol::StateResult;
use crate::protocol::fault;

#[derive(Deserialize)]
struct Plan {
    #[serde(default)]
    resource_changes: Vec<ResourceChange>,
}

#[derive(Deserialize)]
struct ResourceChange {
    address: String,
    deposed: Option<String>,
    change: Change,
}

#[derive(Deserialize)]
struct Change {
    actions: Vec<String>,
    importing: Option<serde::de::IgnoredAny>,
}

impl Change {
    fn action(&self) -> Option<ChangeAction> {
        let actions = Vec::from_iter(self.actions.iter().map(String::as_str));
        Some(match actions[..] {
            _ if self.importing.is_some() => ChangeAction::Import,
            ["no-op"] => return None,
            ["create"] => ChangeAction::Create,
            ["update"] => ChangeAction::Update,
            ["delete"] => ChangeAction::Delete,
            ["forget"] => ChangeAction::Forget,
            _ => ChangeAction::Replace,
        })
    }
}

impl Execution<'_> {
    /// Plans with the state in the blob in the place of the module's own, which is not touched.
    pub(crate) async fn prove(
        &mut self,
        copy: &Digest,
        addresses: &[String],
    ) -> Result<StateResult, Problem> {
        let copy = State::parse(self.task.blobs.read(copy).map_err(fault)?).map_err(fault)?;
        self.learn_state(&copy);
        let empty = State::seed(&copy.lineage);
        match self.finished.init.backend {
            Some(_) => self.init_on_scratch(&empty).await?,
            None => self.place_state(&empty)?,
        }
        // Only the engine can encrypt a state.
        match self.order.state.is_encrypted {
            true => self.push(copy.bytes(), true).await?,
            false => self.place_state(&copy)?,
        }
        self.hook("beforePlan").await?;
        self.use_proxy(&copy).await;
        let exit = self.run_plan(Vec::new()).await?;
        if !matches!(exit.code, Some(0 | 2)) {
            return Err(self.engine.failure(Reason::PlanFailed, &exit, &mut self.report));
        }
        let (_, json) = self.read_plan().await?;
        // The parser's own words could quote a value.
        let plan: Plan =
            serde_json::from_slice(&json).map_err(|_| fault("the engine's plan can't be read"))?;
        let places = BTreeMap::from_iter(addresses.iter().zip(0..));
        let effect = |one: &ResourceChange| {
            let place = places
                .get(&Slot::parse(&one.address)?.address())
                .filter(|_| one.deposed.is_none())?;
            Some((*place, one.change.action()?))
        };
        Ok(StateResult::Proved(plan.resource_changes.iter().filter_map(effect).collect()))
    }

    /// Writes the state in the blob. The engine takes the lock, and refuses if another has written since
    /// the state that it was made from.
    pub(crate) async fn replace_state(&mut self, state: &Digest) -> Result<StateResult, Problem> {
        let state = State::parse(self.task.blobs.read(state).map_err(fault)?).map_err(fault)?;
        self.learn_state(&state);
        self.push(state.bytes(), false).await?;
        let written =
            self.pull().await?.ok_or_else(|| fault("the state that was written is not there"))?;
        let backend = self.finished.init.backend.clone();
        let file = match backend {
            Some(_) => None,
            None => Some(
                fs::read(self.folder.state_file())
                    .and_then(|bytes| self.task.blobs.write(&bytes))
                    .map_err(fault)?,
            ),
        };
        Ok(StateResult::Replaced(written.known(backend, self.engine.name), file))
    }
}
