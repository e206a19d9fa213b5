//! Which of a unit's inputs are secret.
//!
//! Terragrunt marks none, and its expressions can make anything of a secret. So a unit that has read one is
//! rendered again with [stand-ins](StandIn): in SOPS's files, in its dependencies' secret outputs, and in
//! the secret variables of the environment that it names. Whatever then differs comes from a secret. If no
//! such render succeeds, every input is secret.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::Path;
use std::process::Stdio;

use age::secrecy::ExposeSecret;
use furrow_core::secrecy::{Origin, StandIn, Taint, Variant, of_variants};
use furrow_core::terragrunt::is_sops_file;
use furrow_core::{Json, Masker, Outputs, Problem, Read, Reads, Secrets};
use furrow_programs::{Finder, Program};
use tokio::process::Command;

use super::config::Config;
use super::{ROLE_KEYS, Unit};
use crate::executor::terraform::Execution;
use crate::protocol::fault;

/// A larger file is not taken for one of SOPS's.
const MAX_FILE: u64 = 16 << 20;

/// The secrets that Terragrunt has had, and what it has made of them.
#[derive(Default)]
pub(super) struct Sources {
    /// SOPS's files by their paths, each with its values if it could be decrypted here.
    files: BTreeMap<String, Option<Json>>,
    /// The secret variables of the environment whose names are in its files.
    variables: BTreeSet<String>,
    /// What dependencies' secret outputs are replaced by at the moment.
    stand_in: Option<StandIn>,
    /// All the secrets in words, if there are any, and the renders with stand-ins for them.
    origin: Option<Origin>,
    variants: Vec<Config>,
}

impl Sources {
    /// The outputs as Terragrunt is to see them now.
    pub fn shown(&self, outputs: &Outputs) -> Outputs {
        let mut shown = outputs.clone();
        if let Some(stand_in) = self.stand_in {
            let secret = shown.0.values_mut().filter(|one| one.is_secret());
            secret.for_each(|one| one.value = stand_in.of(&one.value));
        }
        shown
    }

    /// What the variable with this value is in each render with stand-ins. `None` if that can't be told.
    fn variants_of(&self, name: &str, config: Option<&Config>) -> Option<Vec<&Json>> {
        let config = config.filter(|_| !self.variants.is_empty())?;
        let has_same_arguments = self
            .variants
            .iter()
            .all(|other| other.terraform.extra_arguments == config.terraform.extra_arguments);
        let inputs = self.variants.iter().map(|other| other.inputs.get(name));
        match config.inputs.contains_key(name) {
            true if has_same_arguments => inputs.collect(),
            false if has_same_arguments => Some(Vec::new()),
            _ => None,
        }
    }
}

/// The format in which SOPS keeps a file of this name. Any other is one string in JSON.
fn format_of(path: &str) -> &'static str {
    match Path::new(path).extension().and_then(|end| end.to_str()) {
        Some("yaml" | "yml") => "yaml",
        Some("env") => "dotenv",
        Some("ini") => "ini",
        _ => "json",
    }
}

impl Execution<'_> {
    pub(super) fn learn_of_outputs(&mut self, outputs: &Outputs) {
        let mut secrets = Secrets::default();
        outputs
            .0
            .values()
            .filter(|one| one.is_secret())
            .for_each(|one| secrets.add_value(&one.value));
        self.report.learn(&secrets);
    }

    /// What `sops` prints. `None` if it fails; its own words could quote a key.
    async fn sops(
        &self,
        unit: &Unit,
        args: &[&str],
        file: &Path,
    ) -> Result<Option<String>, Problem> {
        let program =
            Finder::from_env().program(Program::Sops, &|text| self.report.text(text)).await?;
        let mut sops = Command::new(program);
        sops.env_clear().envs(unit.terragrunt.env()).env("SOPS_DISABLE_VERSION_CHECK", "true");
        sops.args(["--config", "/dev/null"])
            .args(args)
            .arg(file)
            .stdin(Stdio::null())
            .kill_on_drop(true);
        let output = tokio::select! {
            why = self.task.stop.requested() => return Err(why),
            output = sops.output() => output.map_err(fault)?,
        };
        Ok(output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into()))
    }

    /// Finds the secrets in the files that Terragrunt has read. Its own list of those lacks the ones that
    /// `inputs` names.
    pub(super) async fn learn_of_reads(
        &mut self,
        unit: &mut Unit,
        reads: &Reads,
    ) -> Result<(), Problem> {
        let mut paths = Vec::new();
        for (path, read) in reads.iter() {
            match read {
                Read::Opened => paths.push(path.to_owned()),
                Read::Whole => paths.extend(
                    self.folder.stamp.files.iter().map(|file| file.to_string_lossy().into()),
                ),
                Read::Checked | Read::Listed => {}
            }
        }
        let given = Masker::new(&self.order.setup.secret_context.secrets);
        let secret_env = Vec::from_iter(
            self.order.env.iter().filter(|(_, value)| given.finds(value)).map(|(name, _)| name),
        );
        for path in paths {
            let file = unit.terragrunt.root.join(&path);
            let is_small =
                fs::metadata(&file).is_ok_and(|found| found.is_file() && found.len() <= MAX_FILE);
            let Some(text) = is_small.then(|| fs::read_to_string(&file).ok()).flatten() else {
                continue;
            };
            if path.ends_with(".hcl") {
                let named = secret_env.iter().filter(|name| text.contains(&format!("\"{name}\"")));
                unit.secrets.variables.extend(named.map(|name| name.to_string()));
            } else if is_sops_file(&text) {
                let plain = self.sops(unit, &["--decrypt", "--output-type", "json"], &file).await?;
                let (values, mut secrets) =
                    (plain.and_then(|plain| Json::parse(&plain).ok()), Secrets::default());
                values.iter().for_each(|values| secrets.add_parts(values));
                self.report.learn(&secrets);
                unit.secrets.files.insert(path, values);
            }
        }
        Ok(())
    }

    /// Renders the unit with each kind of stand-in, if it has read any secret.
    pub(super) async fn trace_secrets(&mut self, unit: &mut Unit) -> Result<(), Problem> {
        let outputs =
            unit.outputs.iter().filter(|(_, all)| all.0.values().any(|one| one.is_secret()));
        let names = (unit.secrets.files.keys().cloned())
            .chain(outputs.map(|(path, _)| format!("an output of {path}")))
            .chain(
                unit.secrets.variables.iter().map(|name| format!("environment variable {name}")),
            );
        unit.secrets.origin = Origin::of_all(names.map(Origin::new));
        if unit.secrets.origin.is_none()
            || unit.config.is_none()
            || unit.secrets.files.values().any(Option::is_none)
        {
            return Ok(());
        }
        // If the runner dies with a stand-in in the source, the next order unpacks that anew.
        self.folder.distrust();
        let mut originals = Vec::new();
        for path in unit.secrets.files.keys() {
            let file = unit.terragrunt.root.join(path);
            let modified = fs::metadata(&file).and_then(|found| found.modified()).map_err(fault)?;
            originals.push((fs::read(&file).map_err(fault)?, modified, file));
        }
        let real = unit.terragrunt.env().clone();
        for stand_in in [StandIn::SameShape, StandIn::OtherShape] {
            self.put_stand_ins(unit, stand_in).await?;
            let variant = self.render_again(unit).await?;
            unit.secrets.variants.extend(variant);
            unit.terragrunt.set_env(real.clone());
        }
        unit.secrets.stand_in = None;
        for (bytes, modified, file) in originals {
            fs::write(&file, bytes)
                .and_then(|()| File::open(&file)?.set_modified(modified))
                .map_err(fault)?;
        }
        self.folder.save_stamp().map_err(fault)
    }

    #[expect(
        deprecated,
        reason = "Terragrunt reads this kind of key, and it guards only stand-ins"
    )]
    async fn put_stand_ins(&mut self, unit: &mut Unit, stand_in: StandIn) -> Result<(), Problem> {
        let (key, plain) =
            (age::x25519::Identity::generate(), self.folder.scratch().join("stand-in.json"));
        let recipient = key.to_public().to_string();
        for (path, values) in &unit.secrets.files {
            fs::write(&plain, stand_in.of(values.as_ref().unwrap_or(&Json::Null)).to_string())
                .map_err(fault)?;
            let args = ["--encrypt", "--age", &recipient, "--output-type", format_of(path)];
            // An empty file fails the render, which then tells nothing.
            let encrypted = self.sops(unit, &args, &plain).await?.unwrap_or_default();
            fs::write(unit.terragrunt.root.join(path), encrypted).map_err(fault)?;
        }
        let mut env = unit.terragrunt.env().clone();
        env.insert("SOPS_AGE_KEY".into(), key.to_string().expose_secret().into());
        for (name, value) in
            self.order.env.iter().filter(|(name, _)| unit.secrets.variables.contains(*name))
        {
            env.insert(name.into(), stand_in.of(&Json::String(value.clone())).to_text().into());
        }
        unit.terragrunt.set_env(env);
        unit.secrets.stand_in = Some(stand_in);
        Ok(())
    }

    /// Learns the keys of an assumed role, and notes which variables and generated files are secret.
    pub(super) fn learn_of_inputs(&mut self, unit: &Unit) {
        let mut secrets = Secrets::default();
        ROLE_KEYS
            .iter()
            .filter_map(|name| unit.env.get(*name))
            .for_each(|key| secrets.add_text(key));
        if let Some(origin) = &unit.secrets.origin {
            for (name, value) in unit.variables() {
                let config = unit.config.as_ref();
                let (variants, real) = (
                    unit.secrets.variants_of(&name, config),
                    config.and_then(|config| config.inputs.get(&name)),
                );
                let taint = match &variants {
                    Some(variants) if variants.iter().all(|other| Some(*other) == real) => continue,
                    // The input has another value at each render, as with `uuid()`.
                    Some(_) if real != Some(&value) => Taint::Secret(origin.clone()),
                    Some(variants) => {
                        let others = Vec::from_iter(variants.iter().map(|other| (*other).into()));
                        let variants = Vec::from_iter(
                            others.iter().map(|value| Variant { value, input: None }),
                        );
                        of_variants(&(&value).into(), &variants, origin).for_storage()
                    }
                    None => Taint::Secret(origin.clone()),
                };
                let stays = |leaf: &&Json| {
                    variants
                        .as_ref()
                        .is_some_and(|all| all.iter().all(|other| other.leaves().contains(leaf)))
                };
                value
                    .leaves()
                    .into_iter()
                    .filter(|leaf| !stays(leaf))
                    .for_each(|leaf| secrets.add_parts(leaf));
                self.report.secrecy.add_secret_variable(name, taint);
            }
            let generated = unit.config.iter().flat_map(|config| config.generate.iter());
            for (label, file) in generated {
                let variants = &unit.secrets.variants;
                if variants.is_empty()
                    || variants.iter().any(|other| other.generate.get(label) != Some(file))
                {
                    self.report.secrecy.add_secret_file(file.path.clone(), origin.clone());
                }
            }
        }
        self.report.learn(&secrets);
    }
}
