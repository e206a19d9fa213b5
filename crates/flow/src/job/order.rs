//! Writing an order for a runner.

use furrow_api::{Action, DriftMode, Hooks, Stack, names};
use furrow_core::reconcile::policy::RuleSet;
use furrow_core::reconcile::{account, repairs};
use furrow_core::secrecy::Briefing;
use furrow_core::terraform::convergence::{self, Precedent};
use furrow_core::values::{Mark, ReleaseOrder};
use furrow_core::{ClusterAccess, Digest, Json, Problem, State};
use furrow_runner::BlobSource;
use furrow_runner::protocol::{Baseline, Extras, Grant, Keeping, Order, Work};
use furrow_source::{Archive, Rights};
use kube::ResourceExt;

use super::Context;
use crate::inputs::resolve::Resolved;
use crate::inputs::toolchain;

/// An order, and the blobs that it names.
pub(super) type PreparedOrder = (Order, Vec<(Digest, BlobSource)>);

/// The name of a Stack's working folder. It outlasts the UID, as the state does.
pub(crate) fn folder_name(stack: &Stack) -> String {
    let (key, workspace) = (stack.state_key(), &stack.spec.workspace);
    let hash = names::short_hash(&[&key.namespace, &key.name, workspace], 12);
    format!("{}-{hash}", names::stem(&key.name, 40))
}

impl Context {
    /// In a pod of its own, a preview can have the Stack's path, which a plan may depend on.
    pub(super) fn folder(&self) -> String {
        match self.pull.filter(|_| !self.flow.parts.pool.launcher.has_pods()) {
            Some(pull) => format!("{}-pull-{pull}", folder_name(&self.stack)),
            None => folder_name(&self.stack),
        }
    }

    /// A path that climbs out of the module's folder may lead to any file.
    async fn archive(&self, resolved: &Resolved) -> Result<Archive, Problem> {
        let (paths, climbs) = (resolved.module.used_paths(), resolved.climbs(&self.stack));
        self.flow.parts.sources.archive(&resolved.checkout.snapshot, &paths, climbs).await
    }

    /// Providers are kept only for a check of inputs that the resources have matched.
    fn keeping(&self, resolved: &Resolved) -> Option<Keeping> {
        let (bounds, status) =
            (resolved.profile.spec.keep_providers.as_ref()?, self.stack.status.as_ref()?);
        (account::is_drift(&status.record, &resolved.fingerprint) && self.pull.is_none()).then(
            || Keeping {
                seconds: bounds.max_age.duration().as_secs(),
                bytes: u64::from(bounds.max_memory_mib.unsigned_abs()) << 20,
            },
        )
    }

    /// What tells whether a check's changes never settle. A changed input is always applied.
    async fn precedent(&self, resolved: &Resolved) -> Result<Option<Precedent>, Problem> {
        let Some(record) = self.stack.status.as_ref().map(|status| &status.record) else {
            return Ok(None);
        };
        let is_drift = account::is_drift(record, &resolved.fingerprint);
        let streak = record
            .streak
            .as_ref()
            .filter(|streak| is_drift || streak.inputs == resolved.fingerprint.inputs);
        if streak.is_none() && !(is_drift && self.state_store.head().unsettled.is_some()) {
            return Ok(None);
        }
        let applied = match &resolved.just_applied {
            Some(run) => self.flow.parts.stack_api.diff(&self.stack, &names::diff(run)).await?,
            None => None,
        };
        Ok(Some(Precedent {
            unsettled: self.state_store.unsettled().await?,
            applies: streak.map_or(0, |streak| streak.applies),
            requested: applied.as_ref().map(convergence::requests).unwrap_or_default(),
        }))
    }

    /// What the record tells of the last inputs that matched, if drift must not be taken for a change.
    fn baseline(&self, resolved: &Resolved) -> Option<Baseline> {
        let record = &self.stack.status.as_ref()?.record;
        let has_applied = record.unfinished || record.streak.is_some();
        if self.stack.spec.drift == DriftMode::Repair
            || has_applied
            || account::is_drift(record, &resolved.fingerprint)
        {
            return None;
        }
        Some(match (&record.settled, &record.known) {
            (None, _) => Baseline::Missing,
            (Some(_), known) => Baseline::At(known.as_ref().map_or(0, |known| known.serial)),
        })
    }

    pub(super) async fn order(
        &mut self,
        id: String,
        work: Work,
        resolved: &Resolved,
        bundle: Option<&[u8]>,
        rule_set: RuleSet,
    ) -> Result<PreparedOrder, Problem> {
        let mut inputs = self.with_leases(resolved).await?;
        let expiring = inputs.cluster.take_if(|access| access.sign_in.is_some());
        let token_expires = expiring.is_some();
        if let Some(access) = expiring {
            inputs.cluster.insert(self.flow.enter(access).await?).reveal_to(&mut inputs.secrets);
        }
        let (spec, archive) = (&self.stack.spec, self.archive(resolved).await?);
        let seed = || State::seed(&self.stack.uid().unwrap_or_default());
        let state = self.state_store.state().await?.unwrap_or_else(seed);
        let bundle = bundle.map(|bytes| (Digest::of(bytes), BlobSource::Bytes(bytes.into())));
        // A saved plan goes on with what it was made with.
        let head = self.state_store.head();
        let versions = match head.plan.as_ref().filter(|saved| {
            bundle.as_ref().is_some_and(|(digest, _)| *digest == saved.bundle.digest)
        }) {
            Some(saved) => {
                toolchain::versions(&self.stack, &resolved.engine, saved.toolchain.as_ref(), None)
            }
            None => toolchain::versions(
                &self.stack,
                &resolved.engine,
                head.toolchain.as_ref(),
                inputs.operation.as_ref().filter(|_| work == Work::Plan),
            ),
        };
        let variables =
            inputs.variables.iter().map(|(name, variable)| (name.clone(), variable.value.clone()));
        let timeout = if matches!(work, Work::Apply | Work::Shell) {
            spec.timeouts.apply
        } else {
            spec.timeouts.plan
        };
        let operation = inputs.operation.clone().unwrap_or_default();
        let (mut grants, mut secrets) = (Vec::new(), inputs.secrets.clone());
        secrets.extend(&self.flow.parts.secrets);
        let briefing = Briefing {
            previous: resolved.previous_secrets.without(&secrets),
            inputs: inputs.secret_inputs.clone(),
            recorded: self.state_store.secret_paths().await?,
            alias_key: Some(self.state_store.alias_key()),
            ..Briefing::default()
        };
        secrets.extend(&briefing.previous);
        for grant in &inputs.grants {
            // A runner gets an App's token, and never its key.
            let grant = match self.flow.parts.sources.redeem(grant, Rights::Fetch).await {
                // A saved folder has the modules already.
                Err(_) if bundle.is_some() => continue,
                grant => grant?,
            };
            grant.reveal_to(&mut secrets);
            grants.push(Grant { prefix: grant.prefix, keys: grant.keys.into_iter().collect() });
        }
        let release = inputs.release.clone().zip(spec.release.clone()).map(|(inputs, spec)| {
            let mark = Mark::new(&head.key, &resolved.module.digest, &inputs, &spec);
            let unfinished =
                self.stack.status.as_ref().is_some_and(|status| status.record.unfinished);
            serde_json::json!(ReleaseOrder { inputs, spec: *spec, mark, unfinished }).to_string()
        });
        let asks_checks =
            self.pull.is_some() || (self.flow.parts.checks && self.stack.sync_request().is_some());
        let (has_pods, variables) = (
            self.flow.parts.pool.launcher.has_pods(),
            Json::Object(variables.collect()).to_string(),
        );
        let generated =
            spec.generated_var_file.iter().map(|name| (name.clone(), variables.clone().into()));
        let is_plan = matches!(work, Work::Plan | Work::PlanDestroy);
        let is_check = work == Work::Plan
            && bundle.is_none()
            && self.pull.is_none()
            && inputs.operation.is_none();
        let extras = Extras {
            precedent: if is_check { self.precedent(resolved).await? } else { None },
            baseline: if is_check { self.baseline(resolved) } else { None },
            given_up: repairs::given_up(&head.repairs),
            plan_webhooks: spec.plan_webhooks.clone(),
            plan_json: spec.plan_secret.is_some() && self.pull.is_none(),
            health_checks: if self.pull.is_none() && work == Work::Plan {
                spec.health_checks.clone()
            } else {
                Vec::new()
            },
            inventory: spec.inventory,
            rule_set,
        };
        let order = Order {
            extras: is_plan.then(|| serde_json::json!(extras).to_string()),
            // Beside the Stack's own order on one machine, a preview must not take its path.
            source_root: spec.source_root.clone().filter(|_| has_pods || self.pull.is_none()),
            own_home: !has_pods,
            destroys: resolved.action == Action::Destroy,
            release,
            id,
            work: work.into(),
            folder: self.folder(),
            checks: asks_checks && work == Work::Plan && bundle.is_none(),
            observe: is_plan && resolved.is_observed && bundle.is_none(),
            remote_modules: head.remote_modules.clone().filter(|_| is_check),
            unmerged: self.pull.is_some(),
            snapshot: archive.digest.to_string(),
            keeping: self.keeping(resolved).filter(|_| work == Work::Plan && bundle.is_none()),
            path: resolved.module.folder.clone(),
            scope: resolved.module.scope.iter().cloned().collect(),
            module: resolved.module.digest.to_string(),
            engine: spec.engine.name.program().into(),
            engine_versions: versions.engine.to_string(),
            engine_kept: versions.kept,
            providers: versions.providers.to_text(),
            upgrade: operation.upgrade && bundle.is_none() && work == Work::Plan,
            cli_config: inputs.cli_config.as_ref().map(|file| file.content.clone()),
            group: resolved.profile.placement(&self.stack).origin,
            state_folder: (resolved.profile.spec.state_volume.as_ref())
                .map(|_| format!("{}/{}", names::STATE_VOLUME, self.stack.state_key())),
            kubeconfig: inputs.cluster.as_ref().map(ClusterAccess::kubeconfig),
            token_expires,
            workspace: spec.workspace.clone(),
            var_files: resolved
                .module
                .var_files
                .iter()
                .filter(|file| file.encrypted.is_none())
                .map(|file| file.name.clone())
                .collect(),
            files: inputs
                .files
                .iter()
                .map(|(path, file)| (path.clone(), file.content.clone()))
                .chain(generated)
                .collect(),
            hooks: spec
                .hooks
                .iter()
                .flat_map(Hooks::scripts)
                .map(|(name, script)| (name.into(), script.into()))
                .collect(),
            target: if operation.target.is_empty() {
                spec.targets.clone()
            } else {
                operation.target
            },
            replace: operation.replace,
            refresh_only: operation.refresh_only && work == Work::Plan,
            variables: if spec.generated_var_file.is_some() { "{}".into() } else { variables },
            ephemeral: resolved.module.variables.values().any(|declared| declared.ephemeral),
            env: inputs.env.iter().map(|(name, env)| (name.clone(), env.value.clone())).collect(),
            secrets: secrets.expose().map(Into::into).collect(),
            briefing: Some(serde_json::json!(briefing).to_string()),
            state: state.digest.to_string(),
            bundle: bundle.as_ref().map(|(digest, _)| digest.to_string()),
            parallelism: spec.parallelism.map(i32::unsigned_abs),
            grants,
            host_keys: self.state_store.head().host_keys.to_text(),
            timeout_seconds: timeout.duration().as_secs(),
            backend_type: inputs.backend_type.clone(),
            backend_settings: (!inputs.backend.is_empty())
                .then(|| Json::Object(inputs.backend.clone()).to_string()),
            encrypted: state.encrypted
                || resolved.module.encrypts_state
                || inputs.env.contains_key("TF_ENCRYPTION"),
            backend: head.backend.clone(),
            location: head.location.clone(),
            deleting: self.stack.is_deleting(),
            ..Order::default()
        };
        let blobs = [
            (archive.digest, BlobSource::File(archive.file)),
            (state.digest.clone(), BlobSource::Bytes(state.bytes().clone())),
        ];
        Ok((order, blobs.into_iter().chain(bundle).collect()))
    }
}
