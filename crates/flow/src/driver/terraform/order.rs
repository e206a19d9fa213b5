//! Writing an order for OpenTofu or Terraform.

use std::collections::BTreeMap;

use furrow_api::{Hooks, names};
use furrow_core::{Json, Problem, State, Toolchain};
use furrow_runner::Blobs;
use furrow_runner::protocol::{
    EngineChoice, Fetching, FileContent, PlanOrder, Proxying, StateOrder, StateSetup,
    TerraformCommand, TerraformOrder, TerraformPlan, TerragruntOrder, Variables,
};
use kube::ResourceExt;

use super::{Terraform, toolchain};
use crate::driver::{Command, Draft};

/// The versions that the order keeps to.
fn in_use<'d>(draft: &'d Draft) -> Option<&'d Toolchain> {
    let head = draft.state_store.head();
    let (saved, upgrades) = match &draft.command {
        Command::Plan(plan) => (plan.saved.as_ref(), plan.upgrade),
        Command::Apply(saved) => (Some(saved), false),
        Command::Shell | Command::State(_) => (None, false),
    };
    match &head.plan {
        // A saved plan goes on with what it was made with.
        Some(plan) if saved == Some(&plan.bundle.digest) => plan.toolchain.as_ref(),
        _ if upgrades => None,
        _ => head.toolchain.as_ref(),
    }
}

impl Terraform<'_> {
    pub(super) async fn order(
        &self,
        draft: Draft<'_>,
        blobs: &mut Blobs,
    ) -> Result<TerraformOrder, Problem> {
        let (spec, inputs) = (self.spec, &draft.inputs);
        let module = &draft.resolved.module;

        let values = inputs.variables.iter().map(|(name, one)| (name.clone(), one.value.clone()));
        let mut text = Json::Object(values.collect()).to_string();
        let mut files = BTreeMap::new();
        for (path, file) in &inputs.files {
            files.insert(path.clone(), FileContent(file.content.clone()));
        }
        if let Some(name) = &spec.generated_var_file {
            let generated = std::mem::replace(&mut text, "{}".into());
            files.insert(name.clone(), FileContent(generated.into()));
        }
        let plain_files = module.var_files.iter().filter(|file| file.encrypted.is_none());
        let variables = Variables {
            text,
            unknown: inputs.unknown.clone(),
            files: plain_files.map(|file| file.name.clone()).collect(),
            has_ephemeral: module.variables.values().any(|declared| declared.ephemeral),
            has_constants: !module.fully_read
                || module.variables.values().any(|declared| declared.constant),
        };
        let scripts = spec.hooks.iter().flat_map(Hooks::scripts);
        // A preview that shares a machine with the Stack's own order must not use the same path.
        let shares_path = draft.is_preview && !draft.has_pods;
        let state = self.state(&draft, blobs).await?;
        Ok(TerraformOrder {
            engine: self.engine(&draft)?,
            terragrunt: module.terragrunt.clone().map(|role| TerragruntOrder {
                role,
                version: (spec.engine.terragrunt.clone())
                    .or(in_use(&draft).and_then(|in_use| in_use.terragrunt.clone())),
                dependencies: inputs.unit.dependencies.clone(),
                age_keys: inputs.unit.age_keys.clone(),
            }),
            fetching: Fetching {
                host_keys: draft.state_store.head().host_keys.clone(),
                group: draft.resolved.profile.placement(self.stack).origin,
                is_unmerged: draft.is_preview,
                has_package_cache: draft.has_package_cache,
                cache_budget: draft.provider_cache_budget,
            },
            proxying: self.proxying(&draft, &state).await?,
            state,
            variables,
            env: inputs.env.iter().map(|(name, env)| (name.clone(), env.value.clone())).collect(),
            files,
            own_home: !draft.has_pods,
            hooks: scripts.map(|(name, script)| (name.into(), script.into())).collect(),
            source_root: if shares_path { None } else { spec.source_root.clone() },
            parallelism: spec.parallelism.map(i32::unsigned_abs),
            command: self.command(&draft),
            setup: draft.setup,
        })
    }

    fn engine(&self, draft: &Draft) -> Result<EngineChoice, Problem> {
        let choice = toolchain::choose(&self.spec.engine, &draft.resolved.module, in_use(draft))?;
        let cli_config =
            draft.inputs.cli_config.as_ref().map(|file| FileContent(file.content.clone()));
        Ok(EngineChoice { cli_config, ..choice })
    }

    async fn state(&self, draft: &Draft<'_>, blobs: &mut Blobs) -> Result<StateSetup, Problem> {
        let Draft { inputs, resolved, .. } = draft;
        let seed = || State::seed(&self.stack.uid().unwrap_or_default());
        let state = draft.state_store.state().await?.unwrap_or_else(seed);
        let has_settings = !inputs.backend.is_empty();
        let has_volume = resolved.profile.spec.state_volume.is_some();
        Ok(StateSetup {
            blob: blobs.add_state(&state),
            workspace: self.spec.workspace.clone(),
            is_encrypted: state.encrypted || resolved.encrypts_state(),
            backend_type: inputs.backend_type.clone(),
            backend_settings: has_settings
                .then(|| Json::Object(inputs.backend.clone()).to_string()),
            volume_folder: has_volume
                .then(|| format!("{}/{}", names::STATE_VOLUME, self.stack.state_key())),
        })
    }

    fn command(&self, draft: &Draft) -> TerraformCommand {
        let head = draft.state_store.head();
        match &draft.command {
            Command::Plan(order) => TerraformCommand::Plan(self.plan(order, draft).into()),
            Command::Apply(saved) => TerraformCommand::Apply(saved.clone()),
            Command::Shell => TerraformCommand::Shell,
            Command::State(command) => TerraformCommand::State(StateOrder {
                command: command.clone(),
                backend: head.backend.clone(),
                location: head.location.clone(),
            }),
        }
    }

    fn plan(&self, order: &PlanOrder, draft: &Draft) -> TerraformPlan {
        let spec = self.spec;
        let operation = draft.inputs.operation.clone().unwrap_or_default();
        let is_fresh = order.saved.is_none();
        // The Stack's own resources are meant to exist, and so may be checked.
        let is_live = !draft.is_preview && !draft.setup.destroys;
        let cataloged = draft.state_store.head().catalog.as_ref();
        let applies = self.stack.status.as_ref().map(|status| status.record.applies);
        TerraformPlan {
            order: order.clone(),
            target: if operation.target.is_empty() {
                spec.targets.clone()
            } else {
                operation.target
            },
            replace: operation.replace,
            refresh_only: operation.refresh_only && !draft.setup.destroys,
            observe: is_fresh && draft.resolved.is_observed,
            remote_modules: if draft.is_check {
                draft.state_store.head().remote_modules.clone()
            } else {
                None
            },
            webhooks: spec.plan_webhooks.clone(),
            wants_json: spec.plan_secret.is_some() && !draft.is_preview,
            health_checks: if is_live { spec.health_checks.clone() } else { Vec::new() },
            wants_inventory: spec.inventory,
            cataloged: cataloged
                .filter(|of| {
                    of.inputs == draft.resolved.fingerprint.inputs && Some(of.applies) == applies
                })
                .map(|of| of.state.clone()),
        }
    }

    async fn proxying(
        &self,
        draft: &Draft<'_>,
        state: &StateSetup,
    ) -> Result<Option<Proxying>, Problem> {
        if draft.resolved.profile.spec.provider_proxy == Some(false) {
            return Ok(None);
        }
        let journal_key = match draft.command {
            Command::Apply(_) => Some(draft.state_store.new_journal_key(state.is_encrypted).await?),
            Command::Plan(_) | Command::Shell | Command::State(_) => None,
        };
        Ok(Some(Proxying { namespace: self.stack.key().namespace, journal_key }))
    }
}
