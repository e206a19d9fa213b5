//! Finding Terragrunt's units, and their order, before any is planned. With no cluster the source's code
//! runs on this machine anyway, so Terragrunt is asked here, once for each source.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use furrow_api::{Subject, UnitDependency};
use furrow_core::terragrunt::{self, Found, STACK_FILE, UNIT_FILE};
use furrow_programs::Finder;
use furrow_source::Snapshot;
use kube::ResourceExt;

use crate::terminal::plain;

/// The units of a source by their paths, each with those that it depends on.
#[derive(Default)]
pub struct Units(BTreeMap<String, Vec<String>>);

async fn terragrunt(folder: &Path, args: &[&str], stack: &Subject) -> Result<String> {
    let spec = stack.spec.as_stack().context("only a Stack runs Terragrunt")?;
    let wanted = spec.engine.terragrunt_version();
    let found = Finder::from_env()
        .terragrunt(wanted.as_ref(), &|text| anstream::eprintln!("{text}"))
        .await?;
    let mut command = tokio::process::Command::new(found.path);
    command
        .args(args)
        .current_dir(folder)
        .env("PWD", folder)
        .envs([("TG_NO_COLOR", "true"), ("TG_NO_TIPS", "true")]);
    command.envs(spec.env.iter().filter_map(|one| Some((&one.name, one.value.as_ref()?))));
    let output = command.stdin(Stdio::null()).kill_on_drop(true).output().await?;
    let said =
        String::from_utf8_lossy(&output.stderr).replace(&format!("{}/", folder.display()), "");
    ensure!(
        output.status.success(),
        "terragrunt {} failed: {}",
        args.join(" "),
        plain(said.rsplit("\n* ").next().unwrap_or_default().trim())
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

impl Units {
    /// Lists the units in `snapshot`, which is the source of all `stacks`. It first runs `terragrunt stack
    /// generate` for each stack file that one of them uses.
    pub async fn find(snapshot: &Snapshot, stacks: &[&Subject]) -> Result<Self> {
        let roles = stacks
            .iter()
            .filter_map(|stack| Some((*stack, snapshot.terragrunt_role(stack.spec.path())?)));
        let roles = Vec::from_iter(roles);
        let Some((first, _)) = roles.first() else { return Ok(Self::default()) };
        let (folder, mut archive) = (tempfile::tempdir()?, Vec::new());
        let root = folder.path().canonicalize()?;
        snapshot.write_archive(&mut archive)?;
        tar::Archive::new(&archive[..]).unpack(&root)?;
        furrow_runner::pass_for_repository(&root)?;
        let files = BTreeMap::from_iter(roles.iter().filter_map(|(stack, role)| match role {
            terragrunt::Role::Unit => None,
            terragrunt::Role::Generated(folder) => Some((folder.as_str(), *stack)),
            terragrunt::Role::Stack => Some((stack.spec.path(), *stack)),
        }));
        for (path, stack) in files {
            let generated = terragrunt(&root.join(path), &["stack", "generate"], stack).await;
            generated.with_context(|| format!("{path}/{STACK_FILE}"))?;
        }
        let printed = terragrunt(&root, &["find", "--json", "--dependencies"], first).await?;
        let found =
            Found::parse(&printed).context("what terragrunt find has printed can't be read")?;
        Ok(Self(
            found
                .into_iter()
                .filter(Found::is_unit)
                .filter_map(|one| Some((furrow_core::joined("", &one.path)?, one.dependencies)))
                .collect(),
        ))
    }

    /// Returns the paths of the units that a stack file has generated below `folder`.
    pub fn generated_in(&self, snapshot: &Snapshot, folder: &str) -> Vec<String> {
        let is_generated = |path: &&String| {
            Path::new(path).starts_with(folder)
                && !snapshot.has_file(&format!("{path}/{UNIT_FILE}"))
        };
        self.0.keys().filter(is_generated).cloned().collect()
    }

    /// Returns the units that the Stack's unit depends on, each with the Stack among `stacks` that manages it.
    pub fn dependencies(&self, stack: &Subject, stacks: &[Subject]) -> Result<Vec<UnitDependency>> {
        let own = furrow_core::joined("", stack.spec.path()).and_then(|path| self.0.get(&path));
        let served = |path: &String| {
            Ok(UnitDependency {
                path: path.clone(),
                stack: terragrunt::server(stack, path, stacks)?.map(ResourceExt::name_any),
            })
        };
        own.into_iter().flatten().map(served).collect()
    }
}
