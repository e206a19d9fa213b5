//! The one place that runs `helm`.

use std::fs;
use std::path::{Path, PathBuf};

use furrow_core::Problem;
use furrow_core::values::ReleaseInputs;
use furrow_programs::{Finder, Program};
use serde_json::json;
use tokio::sync::OnceCell;

use super::Failure;
use crate::executor::site::{APPLY_GRACE, PLAN_GRACE, Site};
use crate::executor::{Folder, Report, Stop, Task};
use crate::private_files::write_private;
use crate::protocol::{HelmCommand, HelmOrder, fault};

pub(super) struct Helm {
    site: Site,
    /// The path of `helm`. It is looked up on first use, since a check with nothing new never runs Helm.
    program: OnceCell<PathBuf>,
    /// The arguments that pass the values to Helm. No argument contains a secret.
    pub values: Vec<String>,
}

impl Helm {
    pub fn new(task: &Task, folder: &Folder, order: &HelmOrder) -> Result<Self, Problem> {
        let scratch = folder.scratch();
        let inputs = &order.release.inputs;
        let grace = match order.command {
            HelmCommand::Plan { .. } => PLAN_GRACE,
            HelmCommand::Apply(_) => APPLY_GRACE,
        };
        let mut site =
            Site::new(folder, scratch.clone(), grace, task.stop.clone()).map_err(fault)?;
        site.aim_at(order.setup.kubeconfig.as_ref()).map_err(fault)?;
        let is_own = |name: &str| name == "HELM_KUBECONTEXT" && order.setup.kubeconfig.is_none();
        site.env.retain(|name, _| {
            name.to_str().is_none_or(|name| !name.starts_with("HELM_") || is_own(name))
        });
        for (name, folder) in [
            ("HELM_CACHE_HOME", "cache"),
            ("HELM_CONFIG_HOME", "config"),
            ("HELM_DATA_HOME", "data"),
            ("KUBECACHEDIR", "cache"),
            ("DOCKER_CONFIG", "config"),
        ] {
            site.env.insert(name.into(), scratch.join(folder).into());
        }
        site.env.insert("HELM_NAMESPACE".into(), inputs.key.namespace.clone().into());
        let mut helm = Self { site, program: OnceCell::new(), values: Vec::new() };
        helm.values = helm.write_values("values", &inputs.documents, inputs)?;
        Ok(helm)
    }

    /// Writes files of values, and returns the arguments that give them with the inputs' integers.
    pub fn write_values(
        &self,
        stem: &str,
        documents: &[String],
        inputs: &ReleaseInputs,
    ) -> Result<Vec<String>, Problem> {
        let mut args = Vec::new();
        for (index, document) in documents.iter().enumerate() {
            let name = format!("{stem}-{index}.yaml");
            fs::write(self.site.scratch.join(&name), document).map_err(fault)?;
            args.push(format!("--values={name}"));
        }
        args.extend(inputs.integers.iter().map(|integer| format!("--set={integer}")));
        Ok(args)
    }

    /// Writes a file in Helm's own folders.
    pub fn configure(&self, name: &str, text: &str) -> Result<PathBuf, Problem> {
        let file = self.site.scratch.join(name);
        // Helm warns of a kubeconfig that others can read.
        write_private(&file, text).map_err(fault)?;
        Ok(file)
    }

    /// The argument that has Helm use this manifest in place of what it renders.
    pub fn replacing(&self, manifest: &str) -> Result<String, Problem> {
        let command =
            json!({"command": "cat", "args": [self.configure("manifest.yaml", manifest)?]});
        let plugin = json!({
            "apiVersion": "v1", "type": "postrenderer/v1", "name": "furrow", "version": "1.0.0",
            "runtime": "subprocess", "runtimeConfig": {"platformCommand": [command]},
        });
        self.configure("data/plugins/furrow/plugin.yaml", &plugin.to_string())?;
        Ok("--post-renderer=furrow".into())
    }

    async fn find(&self, report: &Report) -> Result<PathBuf, Failure> {
        Ok(Finder::from_env().program(Program::Helm, &|text| report.text(text)).await?)
    }

    /// Runs a command, and returns its output, none of which is masked.
    pub async fn run(&self, args: &[String], report: &Report) -> Result<String, Failure> {
        self.run_until(args, report, &self.site.stop).await
    }

    /// Runs a command until it ends or `stop` interrupts it, and returns its unmasked output.
    pub async fn run_until(
        &self,
        args: &[String],
        report: &Report,
        stop: &Stop,
    ) -> Result<String, Failure> {
        self.call(self.program.get_or_try_init(|| self.find(report)).await?, args, stop).await
    }

    /// Runs `lint`, and returns its errors if it fails.
    pub async fn faults(
        &self,
        args: &[String],
        report: &Report,
    ) -> Result<Option<String>, Failure> {
        let (program, mut output) =
            (self.program.get_or_try_init(|| self.find(report)).await?, String::new());
        let read = |line: Option<&str>| output += line.unwrap_or_default();
        let exit = self.site.run(program, args, &self.site.stop, read).await?;
        self.site.stop.check()?;
        let errors = output.split_once("[ERROR] ").map_or(&*exit.stderr, |(_, errors)| errors);
        Ok((exit.code != Some(0)).then(|| errors.into()))
    }

    async fn call(&self, program: &Path, args: &[String], stop: &Stop) -> Result<String, Failure> {
        let mut output = String::new();
        let exit =
            self.site.run(program, args, stop, |line| output += line.unwrap_or_default()).await?;
        if exit.code == Some(0) {
            return Ok(output);
        }
        stop.check()?;
        let said = format!("\n{}", exit.stderr);
        let error = said.split_once("\nError: ").map_or(said.as_str(), |(_, error)| error);
        Err(Failure::Raw(match exit.code {
            Some(_) => error.split("\n\nUse --debug").next().unwrap_or_default().trim().into(),
            None => "Helm was killed".into(),
        }))
    }
}
