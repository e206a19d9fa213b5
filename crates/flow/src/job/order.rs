//! Writing an order for a runner.

use std::sync::Arc;

use furrow_api::{Hooks, StackKey, names};
use furrow_core::{Digest, Json, Problem, State};
use furrow_runner::protocol::{Grant, Order, Work};
use kube::ResourceExt;

use super::Context;
use crate::resolve::Resolved;
use crate::toolchain;

/// An order, and the blobs that it names.
pub(super) type Parcel = (Order, Vec<(Digest, Arc<[u8]>)>);

/// The name of a Stack's working folder. It outlasts the UID, as the state does.
pub(crate) fn folder_name(stack: &StackKey) -> String {
    format!(
        "{}-{}",
        names::stem(&stack.name, 40),
        names::short_hash(&[&stack.namespace, &stack.name], 12)
    )
}

impl Context {
    pub(super) async fn order(
        &self,
        id: String,
        work: Work,
        resolved: &Resolved,
        bundle: Option<&[u8]>,
    ) -> Result<Parcel, Problem> {
        let (spec, inputs, snapshot) =
            (&self.stack.spec, &resolved.inputs, &resolved.checkout.snapshot);
        let seed = || State::seed(&self.stack.uid().unwrap_or_default());
        let state = self.shelf.state().await?.unwrap_or_else(seed);
        // A saved plan goes on with what it was made with.
        let head = self.shelf.head();
        let versions = match head.plan.as_ref().filter(|_| bundle.is_some()) {
            Some(saved) => {
                toolchain::versions(&self.stack, &resolved.engine, Some(&saved.toolchain), None)
            }
            None => toolchain::versions(
                &self.stack,
                &resolved.engine,
                head.toolchain.as_ref(),
                inputs.operation.as_ref(),
            ),
        };
        let bundle = bundle.map(|bytes| (Digest::of(bytes), Arc::from(bytes)));
        let variables =
            inputs.variables.iter().map(|(name, variable)| (name.clone(), variable.value.clone()));
        let timeout = if work == Work::Apply { spec.timeouts.apply } else { spec.timeouts.plan };
        let operation = inputs.operation.clone().unwrap_or_default();
        let (mut grants, mut secrets) = (Vec::new(), inputs.secrets.clone());
        for grant in &inputs.grants {
            // A runner gets an App's token, and never its key.
            let grant = self.flow.parts.sources.redeem(grant).await?;
            grant.reveal_to(&mut secrets);
            grants.push(Grant { prefix: grant.prefix, keys: grant.keys.into_iter().collect() });
        }
        let order = Order {
            id,
            work: work.into(),
            folder: folder_name(&self.stack.key()),
            snapshot: snapshot.digest.to_string(),
            path: resolved.module.folder.clone(),
            scope: resolved.module.scope.iter().cloned().collect(),
            module: resolved.module.digest.to_string(),
            engine: spec.engine.name.program().into(),
            engine_versions: versions.engine.to_string(),
            engine_kept: versions.kept,
            providers: versions.providers.to_text(),
            upgrade: operation.upgrade && bundle.is_none(),
            cli_config: inputs.cli_config.as_ref().map(|file| file.content.clone()),
            group: self.group(),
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
                .collect(),
            hooks: spec
                .hooks
                .iter()
                .flat_map(Hooks::scripts)
                .map(|(name, script)| (name.into(), script.into()))
                .collect(),
            target: operation.target,
            replace: operation.replace,
            refresh_only: operation.refresh_only,
            variables: Json::Object(variables.collect()).to_string(),
            ephemeral: resolved.module.variables.values().any(|declared| declared.ephemeral),
            env: inputs.env.iter().map(|(name, env)| (name.clone(), env.value.clone())).collect(),
            secrets: secrets.expose().map(Into::into).collect(),
            state: state.digest.to_string(),
            bundle: bundle.as_ref().map(|(digest, _)| digest.to_string()),
            parallelism: spec.parallelism.map(i32::unsigned_abs),
            grants,
            host_keys: self.shelf.head().host_keys.to_text(),
            timeout_seconds: timeout.duration().as_secs(),
        };
        let blobs = [
            (snapshot.digest.clone(), snapshot.archive.clone()),
            (state.digest.clone(), state.bytes().clone()),
        ];
        Ok((order, blobs.into_iter().chain(bundle).collect()))
    }
}
