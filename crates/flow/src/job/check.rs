//! Having a runner plan.

use std::sync::Arc;

use furrow_api::{
    Action, EngineStatus, HelmStatus, Hooks, InventoryEntry, KnownState, Reason, StackSpec, names,
};
use furrow_core::credentials::access::HostKeys;
use furrow_core::diff::Diff;
use furrow_core::reconcile::policy::RuleSet;
use furrow_core::secrecy::SecretPaths;
use furrow_core::terraform::convergence::Marks;
use furrow_core::{Digest, Hasher, LockFile, Log, Outputs, Problem, Secrets, Toolchain};
use furrow_runner::protocol::{self, Finished, Work};
use furrow_runner::{Connection, Priority};

use super::Context;
use super::job_log::JobLog;
use super::results::{download, download_json, parse};
use crate::inputs::reads::{self, Observation};
use crate::inputs::resolve::Resolved;

/// A plan that ran to its end.
pub(crate) struct Planned {
    /// `None` for a Release, as `found` is.
    pub toolchain: Option<Toolchain>,
    pub helm: Option<HelmStatus>,
    pub backend: Option<String>,
    /// A digest of where that backend keeps the state.
    pub location: Option<String>,
    /// The state that it started from.
    pub found: Option<KnownState>,
    pub outputs: Outputs,
    pub changes: Option<Changes>,
    pub log: Log,
    pub unhealthy: Option<String>,
    pub inventory: Vec<InventoryEntry>,
    pub warnings: Vec<String>,
    /// The digest of what that state has, if it is in the module's own backend.
    pub state_content: Option<Digest>,
    /// The digest of the remote modules that it had.
    pub remote_modules: Option<String>,
    /// The marks of its changes, if they never settle.
    pub unsettled: Marks,
    /// The keys of the fields that it no longer repairs.
    pub left: Vec<String>,
    /// Where the resources have secrets, or will have; `None` if that has not changed.
    pub secret_paths: Option<SecretPaths>,
    /// The previous secrets that need not be kept.
    pub forgotten: Secrets,
}

pub(crate) struct Changes {
    pub content: Digest,
    /// Whether its apply may run a provisioner or an action.
    runs_scripts: bool,
    pub diff: Diff,
    /// The digest of the rules that have judged it.
    pub rules: Option<String>,
    pub bundle: Vec<u8>,
    /// Whether it only undoes what others have changed, where that was asked.
    pub only_drift: bool,
    /// The keys of the fields that it repairs.
    pub repairs: Vec<String>,
    /// The resources that it makes or moves, in JSON.
    pub creations: Option<Vec<u8>>,
    /// The engine's JSON, if the spec has a Secret for it.
    pub json: Option<Vec<u8>>,
}

impl Context {
    pub(super) async fn check(
        &mut self,
        resolved: &Resolved,
        priority: Priority,
    ) -> Result<Planned, Problem> {
        // A routine check writes nothing unless it fails.
        let name = names::plan_log(&self.stack);
        let live = (priority != Priority::Routine).then(|| name.clone());
        let mut job_log = JobLog::new(self, live, Log::new(self.flow.now()));
        self.transcribe(resolved, priority, &mut job_log, name).await
    }

    /// Plans on a runner that is borrowed for that. If it fails, the log is written as `name`.
    pub(super) async fn transcribe(
        &mut self,
        resolved: &Resolved,
        priority: Priority,
        job_log: &mut JobLog,
        name: String,
    ) -> Result<Planned, Problem> {
        job_log.log.push(&format!("Planning {}", resolved.checkout.revision));
        job_log.post();
        let planned = async {
            let runner_handle = self.borrow_runner(resolved, priority).await?;
            // Without it, remote modules are fetched again.
            let folder = match &resolved.folder {
                Some(folder) => self.state_store.get(folder).await.ok(),
                None => None,
            };
            let planned =
                self.plan(runner_handle.connection(), resolved, folder.as_deref(), job_log).await?;
            self.flow.parts.pool.give_back(runner_handle);
            planned
        };
        let planned = planned.await;
        if let Err(problem) = &planned {
            job_log.name = Some(name);
            job_log.log.conclude(problem);
        }
        job_log.log.close();
        job_log.flush().await;
        planned
    }

    /// Plans, from `bundle`'s folder if there is one. The outer error says that the runner can't
    /// be used again.
    pub(super) async fn plan(
        &mut self,
        connection: &Connection,
        resolved: &Resolved,
        bundle: Option<&[u8]>,
        job_log: &mut JobLog,
    ) -> Result<Result<Planned, Problem>, Problem> {
        let id = format!("plan-{}", self.flow.now().as_nanosecond());
        let work = if resolved.action == Action::Destroy { Work::PlanDestroy } else { Work::Plan };
        let rule_set = self.flow.parts.values.governance(&self.stack).await?.rule_set(&self.stack);
        if rule_set.rules.len() > RuleSet::MAX_RULES {
            let message =
                format!("The Stack is under more than {} rules, the limit", RuleSet::MAX_RULES);
            return Ok(Err(Problem::new(Reason::InvalidSpec, message)));
        }
        let prepared = self.order(id.clone(), work, resolved, bundle, rule_set.clone()).await?;
        let begun = tokio::time::Instant::now();
        let finished = self.carry_out(connection, &prepared, job_log).await;
        let result = match &finished {
            Ok(Finished { failure: None, changes: None, .. }) => "clean",
            Ok(Finished { failure: None, .. }) => "changes",
            _ => "failed",
        };
        self.flow.meters.count("plan", result, begun.elapsed());
        let finished = finished?;
        self.state_store.pin(&HostKeys::parse(&finished.host_keys)).await?;
        if let Some(protocol::Observation { reads, complete }) = &finished.observation {
            let seen = Observation {
                reads: download_json(connection, reads).await?,
                is_complete: *complete,
            };
            let observed =
                reads::record(&self.stack, resolved, seen, &mut self.state_store).await?;
            self.observed = Some(Arc::new(observed));
        }
        let planned =
            collect(connection, (&self.stack.spec, &rule_set), finished, &job_log.log).await;
        connection.acknowledge(&id).await?;
        Ok(match planned {
            Ok(planned) => self.complete(planned, resolved).await,
            failed => failed,
        })
    }

    /// Adds to a plan's changes what only the controller knows.
    async fn complete(
        &self,
        mut planned: Planned,
        resolved: &Resolved,
    ) -> Result<Planned, Problem> {
        let Some(changes) = &mut planned.changes else { return Ok(planned) };
        let head = self.state_store.head();
        let earlier = head.applied_toolchain.as_ref().or(head.toolchain.as_ref());
        if let Some((now, earlier)) = planned.toolchain.as_ref().zip(earlier) {
            changes.diff.notes.extend(now.changes_since(earlier));
        }
        if head.has_other_modules(planned.remote_modules.as_ref()) {
            changes.diff.notes.push("A remote module has other code than at the last plan".into());
        }
        // What the apply will read is not known yet. So that no plan of another commit can inherit
        // this one's approval, its id then covers the whole source.
        let mut hooks = self.stack.spec.hooks.iter().flat_map(Hooks::scripts);
        let has_hooks = hooks.any(|(name, _)| name.ends_with("Apply"));
        if resolved.is_observed
            && (changes.runs_scripts || has_hooks || resolved.climbs(&self.stack))
        {
            let (module, snapshot) = (resolved.module.clone(), resolved.checkout.snapshot.clone());
            if let Some(whole) = reads::blocking(move || module.whole_source(&snapshot)).await? {
                changes.content =
                    Hasher::default().part(changes.content.as_str()).part(whole.as_str()).digest();
            }
        }
        Ok(planned)
    }
}

async fn collect(
    connection: &Connection,
    (spec, rule_set): (&StackSpec, &RuleSet),
    finished: Finished,
    log: &Log,
) -> Result<Planned, Problem> {
    let Finished {
        failure,
        engine_version,
        backend,
        outputs,
        known,
        changes,
        location,
        providers,
        helm,
        unhealthy,
        inventory,
        warnings,
        state_content,
        remote_modules,
        unsettled,
        left,
        secret_paths,
        forgotten,
        ..
    } = finished;
    if let Some(failure) = failure {
        return Err(failure.into());
    }
    let changes = match changes {
        Some(protocol::Changes {
            content,
            diff,
            bundle,
            creations,
            json,
            runs_scripts,
            only_drift,
            repairs,
        }) => Some(Changes {
            runs_scripts,
            only_drift,
            repairs,
            content: Digest::try_from(content)
                .map_err(|error| Problem::new(Reason::RunnerFailed, error))?,
            diff: download_json(connection, &diff).await?,
            rules: rule_set.digest(),
            bundle: download(connection, &bundle).await?,
            json: match json {
                Some(digest) => Some(download(connection, &digest).await?),
                None => None,
            },
            creations: match creations {
                Some(digest) => Some(download(connection, &digest).await?),
                None => None,
            },
        }),
        None => None,
    };
    if changes.as_ref().is_some_and(|changes| changes.diff.verdicts.len() != rule_set.rules.len()) {
        return Err(Problem::new(Reason::RunnerFailed, "The runner has not evaluated the rules"));
    }
    let is_stack = spec.release.is_none();
    let outputs = match is_stack {
        true => download_json(connection, &outputs.unwrap_or_default()).await?,
        false => Outputs::default(),
    };
    let toolchain = is_stack.then(|| Toolchain {
        engine: EngineStatus { name: spec.engine.name, version: engine_version },
        providers: LockFile::parse(&providers).unwrap_or_default(),
    });
    Ok(Planned {
        toolchain,
        helm: helm.map(parse).transpose()?,
        backend,
        location,
        found: is_stack.then(|| parse(known.unwrap_or_default())).transpose()?,
        outputs,
        changes,
        log: log.clone(),
        unhealthy,
        warnings,
        state_content: state_content.and_then(|digest| digest.try_into().ok()),
        unsettled: unsettled.into_iter().collect(),
        left,
        secret_paths: secret_paths.map(parse).transpose()?,
        forgotten: forgotten.into_iter().collect(),
        remote_modules,
        inventory: inventory.map(parse).transpose()?.unwrap_or_default(),
    })
}
