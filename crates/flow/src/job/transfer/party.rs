//! Reading and writing one of the states of a transfer. One that Furrow holds in the clear needs only the
//! store. Any other needs an engine, which runs with the code and the credentials of that state's Stack.

use std::sync::Arc;

use furrow_api::{
    ChangeAction, EngineName, KnownState, Reason, StackKey, StateAddress, StateName, Subject, names,
};
use furrow_core::terraform::transfer::{self, Side};
use furrow_core::{Problem, Secrets, State};
use furrow_runner::Blobs;
use furrow_runner::protocol::{InitReport, StateCommand, StateResult};
use furrow_store::{Giving, StateStore};

use super::refused;
use crate::inputs::resolve::{Cache, resolve_applied, resolve_current};
use crate::job::job_log::JobLog;
use crate::job::results::download_some;
use crate::job::state_commands::unexpected;
use crate::job::{Context, Stop};
use crate::moves;
use crate::resolved::Resolved;

/// One of the states.
pub(super) struct Party {
    pub state_store: StateStore,
    /// Whether this is the receiver's own state, in the receiver's previous backend. Its state store is
    /// then detached.
    pub is_own_past: bool,
    /// Whether its Stack is there, and still has the state.
    pub is_live: bool,
    /// Why its Stack's source and spec can't be planned, once that has been found.
    pub obstacle: Option<Problem>,
    /// What has been read of that source.
    pub cache: Cache,
    context: Context,
    resolved: Option<Arc<Resolved>>,
}

/// A state that an engine has found.
pub(super) struct Located {
    pub state: State,
    pub side: Side,
    pub init: InitReport,
}

impl Party {
    /// Unless it is given `stop`, only the end of Furrow stops its engines: a transfer that has begun to
    /// write must not be cancelled.
    fn new(
        job: &Context,
        stack: Subject,
        state_store: StateStore,
        is_live: bool,
        stop: Option<Stop>,
    ) -> Self {
        let (mut context, _) = Context::new(&job.runtime, stack, state_store.clone());
        context.aside = Some(format!("for-{}", names::short_hash(&[&job.stack.key().name], 8)));
        context.stop = stop.unwrap_or(context.stop);
        Self {
            state_store,
            is_own_past: false,
            is_live,
            obstacle: None,
            cache: Cache::default(),
            context,
            resolved: None,
        }
    }

    /// The job's own Stack.
    pub fn receiver(job: &Context, resolved: Option<Arc<Resolved>>, stop: Option<Stop>) -> Self {
        let mut party = Self::new(job, (*job.stack).clone(), job.state_store.clone(), true, stop);
        (party.resolved, party.context.waiting.why) = (resolved, job.waiting.why.clone());
        party
    }

    /// The party for the Stack with this name or, if that Stack is gone, for the state that it left
    /// behind. `None` if there is no such state.
    pub async fn of_stack(
        job: &Context,
        name: &str,
        stop: Option<Stop>,
    ) -> Result<Option<Self>, Problem> {
        let parts = &job.runtime.parts;
        let Some(stack) = moves::giver(parts, &job.stack, name).await? else {
            let address =
                StateAddress { name: name.into(), workspace: job.stack.spec.workspace().into() };
            let left = Self::at(job, &address, None, stop).await?;
            return Ok(left.filter(|party| party.state_store.head().owner.is_empty()));
        };
        let state_store = parts.own_state_store(&stack).await?;
        Ok(state_store.map(|state_store| Self::new(job, stack, state_store, true, stop)))
    }

    /// The state at an address that no Stack has any more. If that is the job's own, it is the state in
    /// the `earlier` backend.
    pub async fn at(
        job: &Context,
        address: &StateAddress,
        earlier: Option<&String>,
        stop: Option<Stop>,
    ) -> Result<Option<Self>, Problem> {
        let key = StackKey { name: address.name.clone(), ..job.stack.key() };
        let Some(mut state_store) = job.runtime.parts.store.find(&key, &address.workspace).await?
        else {
            return Ok(None);
        };
        let is_own_past = *address == job.state_store.head().address();
        if is_own_past {
            state_store = state_store.detached();
            state_store.set_backend(earlier).await?;
        }
        let mut stack = (*job.stack).clone();
        if address.name != job.stack.state_key().name {
            (stack.metadata.name, stack.status) = (Some(address.name.clone()), None);
        }
        if let Some(spec) = stack.spec.as_stack_mut() {
            spec.state = Some(StateName { name: address.name.clone(), exact_suffix: false });
            spec.workspace.clone_from(&address.workspace);
        }
        Ok(Some(Self { is_own_past, ..Self::new(job, stack, state_store, false, stop) }))
    }

    /// The giver that a saved plan names.
    pub async fn of_side(job: &Context, side: &Side, is_whole: bool) -> Result<Self, Problem> {
        let live = if is_whole { None } else { Self::of_stack(job, &side.stack, None).await? };
        let found = match live.filter(|party| party.state_store.head().address() == side.address) {
            Some(party) => Some(party),
            None => Self::at(job, &side.address, side.backend.as_ref(), None).await?,
        };
        found.ok_or_else(|| refused(format!("The state of {} is gone", side.stack)))
    }

    pub fn stack(&self) -> &Subject {
        &self.context.stack
    }

    pub fn engine(&self) -> EngineName {
        self.stack().spec.as_stack().map(|spec| spec.engine.name).unwrap_or_default()
    }

    /// Marks the state as giving, takes its lock, and takes in what a plain engine has written before.
    pub async fn hold(&mut self, giving: &Giving) -> Result<(), Problem> {
        if !self.is_own_past {
            self.state_store.begin_giving(giving).await?;
            self.context.runtime.wake(self.stack().key());
        }
        self.state_store.lock(&giving.run).await?;
        Ok(self.state_store.sync_copy().await?)
    }

    /// What its engine runs with: its Stack's source and spec, or failing those what was last applied.
    pub async fn resolved(&mut self) -> Result<Arc<Resolved>, Problem> {
        if let Some(resolved) = &self.resolved {
            return Ok(resolved.clone());
        }
        let (parts, stack, mut state_store) = (
            &self.context.runtime.parts,
            &*self.context.stack,
            self.state_store.clone().detached(),
        );
        if self.is_live {
            match resolve_current(parts, stack, &mut state_store, &mut self.cache).await {
                Ok(resolved) => return Ok(self.resolved.insert(resolved.into()).clone()),
                Err(problem) if problem.reason.is_transient() => return Err(problem),
                Err(problem) => self.obstacle = Some(problem),
            }
        }
        let missing = || {
            refused(format!(
                "What was last applied to the state {} is not kept",
                self.state_store.head().stack.name
            ))
        };
        let applied = resolve_applied(parts, stack, &mut state_store).await?;
        let applied = applied.ok_or_else(|| self.obstacle.clone().unwrap_or_else(missing))?;
        Ok(self.resolved.insert(applied.into()).clone())
    }

    /// Runs the command, and returns its result with the blob that this names. `secrets` are another Stack's.
    async fn run(
        &mut self,
        command: impl FnOnce(&mut Blobs) -> StateCommand,
        secrets: &Secrets,
        job_log: &mut JobLog,
    ) -> Result<(InitReport, StateResult, Option<Vec<u8>>), Problem> {
        let mut resolved = Arc::unwrap_or_clone(self.resolved().await?);
        resolved.previous_secrets.extend(secrets);
        self.context.state_store = self.state_store.clone().detached();
        if !self.is_live {
            // The settings that were last applied may have been claimed under another spelling.
            self.context.state_store.release_claim().await?;
        }
        let mut blobs = Blobs::default();
        let command = command(&mut blobs);
        let done = self.context.state_command(&resolved, command, blobs, job_log).await?;
        let blob = match &done.result {
            StateResult::Pulled(blob) | StateResult::Replaced(_, blob) => blob.as_ref(),
            _ => None,
        };
        let bytes = download_some(done.runner_handle.connection(), blob).await?;
        self.context.release(done.runner_handle, &done.order).await;
        Ok((done.init, done.result, bytes))
    }

    /// An empty state, whose lineage is that of the one that a plan would start from.
    fn seed(&self) -> State {
        State::seed(self.stack().metadata.uid.as_deref().unwrap_or_default())
    }

    fn side(&self, state: &State, backend: Option<String>, is_opaque: bool) -> Side {
        let address = self.state_store.head().address();
        Side {
            stack: self.stack().key().name,
            address,
            backend,
            place: None,
            is_opaque,
            objects: transfer::objects(state),
        }
    }

    /// Has an engine find the state, wherever the Stack's code has it now.
    pub async fn locate(&mut self, job_log: &mut JobLog) -> Result<Located, Problem> {
        let (init, _, pulled) =
            self.run(|_| StateCommand::Locate, &Secrets::default(), job_log).await?;
        let is_encrypted = self.resolved().await?.encrypts_state() || self.is_encrypted();
        let is_opaque = init.backend.is_some() || is_encrypted;
        let state = if is_opaque { parsed(pulled)? } else { self.state_store.state().await? };
        let state = state.unwrap_or_else(|| self.seed());
        let side = Side {
            place: init.place.clone(),
            ..self.side(&state, init.backend.clone(), is_opaque)
        };
        Ok(Located { side, state, init })
    }

    fn is_encrypted(&self) -> bool {
        self.state_store.head().current().is_some_and(|version| version.encrypted)
    }

    /// The state, from where its state store last had it.
    pub async fn find(&mut self, job_log: &mut JobLog) -> Result<(State, Side), Problem> {
        let backend = self.state_store.head().backend.clone();
        let mut side =
            self.side(&self.seed(), backend.clone(), backend.is_some() || self.is_encrypted());
        let (state, place) = self.read_with_place(&side, job_log).await?;
        (side.objects, side.place) = (transfer::objects(&state), place);
        Ok((state, side))
    }

    /// The state, in the clear.
    pub async fn read(&mut self, side: &Side, job_log: &mut JobLog) -> Result<State, Problem> {
        Ok(self.read_with_place(side, job_log).await?.0)
    }

    async fn read_with_place(
        &mut self,
        side: &Side,
        job_log: &mut JobLog,
    ) -> Result<(State, Option<String>), Problem> {
        let (state, place) = match side.is_opaque {
            true => {
                let (init, _, pulled) =
                    self.run(|_| StateCommand::Pull, &Secrets::default(), job_log).await?;
                (parsed(pulled)?, init.place)
            }
            false => (self.state_store.state().await?, None),
        };
        Ok((state.unwrap_or_else(|| self.seed()), place))
    }

    /// Makes `state` the next version of the one that was read, and returns what to remember of it.
    pub async fn write(
        &mut self,
        side: &Side,
        state: &State,
        run: &str,
        job_log: &mut JobLog,
    ) -> Result<KnownState, Problem> {
        let (known, file) = match side.is_opaque {
            false => (state.known(None, self.engine()), Some(state.clone())),
            true => match self
                .run(
                    |blobs| StateCommand::Replace(blobs.add(state.bytes())),
                    &Secrets::default(),
                    job_log,
                )
                .await?
            {
                (_, StateResult::Replaced(known, _), file) => (known, parsed(file)?),
                _ => return Err(unexpected()),
            },
        };
        if let Some(file) = file {
            self.state_store.store_transferred(&file, run).await?;
        }
        job_log.log.push(&format!("Wrote the state of {} (serial {})", side.stack, known.serial));
        Ok(known)
    }

    /// What a plan on `copy` does to those of `addresses` that it changes.
    pub async fn plan_on(
        &mut self,
        copy: &State,
        addresses: Vec<String>,
        secrets: &Secrets,
        job_log: &mut JobLog,
    ) -> Result<Vec<(String, ChangeAction)>, Problem> {
        job_log.log.push(&format!("Planning {} on a copy of its state", self.stack().key().name));
        let command = |blobs: &mut Blobs| StateCommand::Prove {
            state: blobs.add(copy.bytes()),
            addresses: addresses.clone(),
        };
        let (_, StateResult::Proved(effects), _) = self.run(command, secrets, job_log).await?
        else {
            return Err(unexpected());
        };
        Ok(effects
            .into_iter()
            .filter_map(|(place, action)| Some((addresses.get(place)?.clone(), action)))
            .collect())
    }

    /// Releases the parties' leases, and removes their working folders, which hold copies of states.
    pub async fn close_all(parties: Vec<Self>) {
        for mut party in parties {
            party.context.leave_leases().await;
            party.context.runtime.parts.pool.launcher.forget(&party.context.folder()).await;
        }
    }
}

fn parsed(bytes: Option<Vec<u8>>) -> Result<Option<State>, Problem> {
    let state = bytes.map(State::parse).transpose();
    state.map_err(|error| {
        Problem::new(Reason::RunnerFailed, format!("The engine gave a state, but {error}"))
    })
}
