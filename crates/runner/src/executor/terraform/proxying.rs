//! Putting the proxy in front of the providers, and doing without it where it can't serve them.

use std::collections::BTreeSet;
use std::{fs, io};

use furrow_core::recovery::journal::PlannedChange;
use furrow_core::terraform::plan::SavedPlan;
use furrow_core::{Locked, Problem, State};
use furrow_proxy::{JournalSetup, ProviderSetup, REATTACH};
use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::Execution;
use crate::executor::plugins::proxy::Proxy;
use crate::executor::plugins::{package, schemas};
use crate::executor::remove;
use crate::executor::site::Exit;
use crate::protocol::fault;

/// With one of these set, the engine must start its providers itself, to reach them or to read their logs.
const BYPASSES: [&str; 3] = [REATTACH, "TF_LOG", "TF_LOG_PROVIDER"];
/// The engines have no error codes for the following cases, so their text is matched. This is their
/// warning about `dev_overrides`.
const OVERRIDDEN: &str = "provider development overrides are in effect";
/// Words of the errors for a type or an argument that a schema lacks.
const ABOUT_SCHEMA: [&str; 3] = ["schema", "support", "missing required argument"];
/// A word of the errors for a call that did not reach its provider.
const ABOUT_CALL: &str = "plugin";

/// What a plan leaves for the proxy of its apply.
#[derive(Serialize, Deserialize)]
struct Handover {
    types: BTreeSet<String>,
    changes: Vec<PlannedChange>,
}

impl Execution<'_> {
    /// Has the next commands run behind the proxy if they can, with the types of the code and of `state`.
    pub(crate) async fn use_proxy(&mut self, state: &State) {
        let mut types = self.folder.words();
        // A state that only the engine can read probably still has the types that it last had.
        types.extend(state.types().into_iter().chain(self.folder.stamp.types.clone()));
        self.open_proxy(types).await;
    }

    /// Has the apply run behind the proxy, with a journal, if its plan ran behind it.
    pub(crate) async fn use_proxy_with_journal(&mut self) -> Result<(), Problem> {
        let key = self.order.proxying.as_ref().and_then(|one| one.journal_key.clone());
        let handover = fs::read(self.folder.handover_file()).ok();
        let handover = handover.and_then(|json| serde_json::from_slice(&json).ok());
        let Some((key, Handover { types, changes })) = key.zip(handover) else {
            return Ok(());
        };
        self.open_proxy(types).await;
        let Some(proxy) = self.engine.proxy() else { return Ok(()) };
        let files = &self.folder.lock_files;
        let setup =
            JournalSetup { file: files.journal(), key, transcript: files.transcript(), changes };
        proxy.journal = Some(setup);
        self.engine.shield_nested_engines().map_err(fault)
    }

    async fn open_proxy(&mut self, types: BTreeSet<String>) {
        *self.engine.proxy() = None;
        let Some(proxying) = &self.order.proxying else { return };
        match self.served_providers(&proxying.namespace).await {
            Ok(providers) if providers.is_empty() => {}
            Ok(providers) => {
                *self.engine.proxy() = Some(Proxy {
                    providers,
                    types: Some(types),
                    journal: None,
                    events: self.task.events.clone(),
                    confirmations: self.task.confirmations.clone(),
                    trouble: Default::default(),
                });
            }
            Err(why) => self.drop_proxy(&why.to_string()),
        }
    }

    fn drop_proxy(&mut self, why: &str) {
        *self.engine.proxy() = None;
        self.report.text(&format!("Running without the provider proxy: {why}"));
    }

    /// Stops using the proxy, and logs why if it has had trouble.
    pub(crate) fn close_proxy(&mut self) {
        let proxy = self.engine.proxy().take();
        if let Some(trouble) = proxy.and_then(|proxy| proxy.trouble.lock().take()) {
            self.report.text(&format!("The provider proxy: {trouble}"));
        }
    }

    async fn served_providers(&self, namespace: &str) -> io::Result<Vec<ProviderSetup>> {
        let is_set = |name: &&str| {
            self.engine
                .variable(name)
                .is_some_and(|value| !value.is_empty() && !value.eq_ignore_ascii_case("off"))
        };
        let lock = self.lock().ok_or_else(|| io::Error::other("the lock file can't be read"))?;
        if let Some(name) = BYPASSES.into_iter().find(is_set) {
            return Err(io::Error::other(format!("{name} is set")));
        }
        let serve = async |(address, locked): (&String, &Locked)| {
            let served = self.served_provider(namespace, address, locked).await;
            served.map_err(|error| io::Error::other(format!("{address} can't be served: {error}")))
        };
        try_join_all(Vec::from_iter(lock.0.iter().map(serve))).await
    }

    /// An engine does not check a provider that it is handed against the lock file, so this does.
    async fn served_provider(
        &self,
        namespace: &str,
        address: &str,
        locked: &Locked,
    ) -> io::Result<ProviderSetup> {
        let release = self.folder.providers().join(address).join(&locked.version);
        let folder = release.join(furrow_programs::platform_name());
        let kind = address.rsplit('/').next().unwrap_or(address);
        let program = package::program(&folder, kind)
            .ok_or_else(|| io::Error::other("its package has no program"))?;
        let hash =
            tokio::task::spawn_blocking(move || package::h1(&folder.canonicalize()?)).await??;
        // The lock file of a saved plan may lack the hash that `init` has just verified for this platform.
        let verified =
            self.finished.init.providers.0.get(address).filter(|one| one.version == locked.version);
        if !verified
            .into_iter()
            .chain([locked])
            .any(|one| one.hashes.contains(&package::h1_text(&hash)))
        {
            return Err(io::Error::other("its package has no hash in the lock file"));
        }
        let key = schemas::key(namespace, &hash, &self.engine.environment(), self.report.masker());
        let cache = self.cache_home().join("schemas");
        let schema_file =
            schemas::fetch(&cache, &key, &self.task.events, &self.task.offers).await?;
        Ok(ProviderSetup { address: address.into(), program, schema_file })
    }

    /// Checks whether the proxy may have affected a plan's result. If so, this turns off the cached
    /// schemas or the whole proxy. Returns `true` if the plan must be made again.
    pub(crate) fn fall_back(&mut self, exit: &Exit) -> Result<bool, Problem> {
        let Some(proxy) = self.engine.proxy().as_mut() else { return Ok(false) };
        let has_failed = !matches!(exit.code, Some(0 | 2));
        let said = |words: &str| {
            self.report.has_said(words, has_failed) || exit.stderr.to_lowercase().contains(words)
        };
        // An engine that is killed, or is told to stop, would fare no better alone.
        if self.task.stop.check().is_err() || exit.code.is_none() || self.report.was_interrupted() {
            return Ok(false);
        }
        let trouble = proxy.trouble.lock().take();
        if self.report.has_said(OVERRIDDEN, false) {
            self.drop_proxy("the CLI configuration has dev_overrides");
        } else if let Some(trouble) = trouble {
            self.drop_proxy(&trouble);
            if !has_failed {
                return Ok(false);
            }
        } else if !has_failed {
            return Ok(false);
        } else if proxy.types.is_some() && ABOUT_SCHEMA.into_iter().any(said) {
            proxy.types = None;
            proxy.providers.iter().try_for_each(|one| remove(&one.schema_file)).map_err(fault)?;
            self.report.text("The plan has failed, perhaps for a cached schema. Planning again with the providers' own");
        } else if said(ABOUT_CALL) || exit.code != Some(1) {
            self.drop_proxy("the plan has failed behind it");
        } else {
            return Ok(false);
        }
        self.report.discard_command();
        Ok(true)
    }

    /// Adds the types in a state that only the engine can read to the schemas of `show`, and of the next plan.
    pub(crate) fn remember_types(&mut self, prior: &State) -> Result<(), Problem> {
        if !self.is_opaque() || self.folder.stamp.types == prior.types() {
            return Ok(());
        }
        self.folder.stamp.types = prior.types();
        let kept = self.engine.proxy().as_mut().and_then(|proxy| proxy.types.as_mut());
        kept.into_iter().for_each(|types| types.extend(prior.types()));
        self.folder.save_stamp().map_err(fault)
    }

    /// Writes what the apply's proxy will need. If the plan has run without the proxy, so will the apply.
    pub(crate) async fn hand_over(
        &mut self,
        plan: &SavedPlan,
        held: &State,
        refreshed: Option<&State>,
    ) -> Result<(), Problem> {
        let file = self.folder.handover_file();
        if self.engine.proxy().is_none() {
            return remove(&file).map_err(fault);
        }
        // The states in the plan's file are upgraded and moved, and a replay must know the stored objects.
        let pulled = if self.is_opaque() { self.pull().await? } else { None };
        let stored = pulled.as_ref().unwrap_or(held);
        let mut types = self.folder.words();
        types.extend(stored.types());
        let changes = plan.planned_changes(stored, refreshed).map_err(fault)?;
        fs::write(file, serde_json::to_vec(&Handover { types, changes }).map_err(fault)?)
            .map_err(fault)
    }
}
