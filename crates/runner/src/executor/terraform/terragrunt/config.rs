//! A unit's configuration, as `terragrunt render` gives it.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use furrow_api::EngineName;
use furrow_core::{Json, Outputs, Problem};
use serde::Deserialize;

use super::arguments::Arguments;
use super::process::Running;
use super::{Unit, unserved};
use crate::executor::terraform::Execution;
use crate::protocol::fault;

const RENDERED: &str = "rendered.json";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Config {
    pub inputs: BTreeMap<String, Json>,
    pub dependency: BTreeMap<String, Dependency>,
    pub dependencies: Paths,
    pub terraform: Terraform,
    pub generate: BTreeMap<String, Generated>,
    remote_state: RemoteState,
    exclude: Exclude,
    terraform_binary: String,
    engine: Option<Json>,
    download_dir: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Dependency {
    pub config_path: String,
    pub enabled: Option<bool>,
    skip: bool,
    mock_outputs: Option<Json>,
    mock_outputs_allowed_terraform_commands: Vec<String>,
    mock_outputs_merge_strategy_with_state: Option<String>,
    mock_outputs_merge_with_state: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Paths {
    pub paths: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Terraform {
    pub source: String,
    before_hook: BTreeMap<String, Hook>,
    after_hook: BTreeMap<String, Hook>,
    error_hook: BTreeMap<String, Hook>,
    pub extra_arguments: BTreeMap<String, ExtraArguments>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hook {
    commands: Vec<String>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct ExtraArguments {
    env_vars: BTreeMap<String, String>,
    commands: Vec<String>,
    arguments: Vec<String>,
    pub optional_var_files: Vec<String>,
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
pub(super) struct Generated {
    pub path: String,
    contents: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RemoteState {
    generate: Generated,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Exclude {
    #[serde(rename = "if")]
    holds: bool,
    actions: Vec<String>,
}

/// Terragrunt writes `null` for each setting that is not given. In inputs and mocks, a `null` is a value.
fn drop_unset(value: &mut Json) {
    let Json::Object(fields) = value else { return };
    fields.retain(|_, field| *field != Json::Null);
    let settings =
        fields.iter_mut().filter(|(name, _)| !matches!(name.as_str(), "inputs" | "mock_outputs"));
    settings.for_each(|(_, field)| drop_unset(field));
}

impl Config {
    fn parse(text: &str) -> Option<Self> {
        let mut json = Json::parse(text).ok()?;
        drop_unset(&mut json);
        serde_json::from_str(&json.to_string()).ok()
    }

    /// Refuses what Furrow can't serve, before a plan is offered that could not be applied.
    pub fn check(&self, engine: EngineName) -> Result<(), Problem> {
        if self.engine.is_some() {
            return Err(unserved("it has an engine block"));
        }
        if !self.download_dir.is_empty() {
            return Err(unserved("it sets download_dir"));
        }
        let named = Path::new(&self.terraform_binary).file_name().unwrap_or_default();
        let other = [EngineName::OpenTofu, EngineName::Terraform]
            .into_iter()
            .find(|one| named == one.program());
        if let Some(other) = other.filter(|other| *other != engine) {
            return Err(unserved(&format!(
                "its terraform_binary is {}. Set spec.engine.name to {other:?}",
                other.program()
            )));
        }
        let mut of_apply = self
            .terraform
            .extra_arguments
            .values()
            .filter(|one| one.commands.iter().any(|name| name == "apply"));
        of_apply.try_for_each(|one| Arguments::parse("apply", &one.arguments).map(drop))
    }

    /// Whether `terragrunt run --all` would pass over it. A plan that may not be applied is of no use.
    pub fn is_excluded(&self, destroys: bool) -> bool {
        let forbids = |action: &String| match action.to_lowercase().as_str() {
            "all" | "all_except_output" | "plan" | "apply" => true,
            other => other == "destroy" && destroys,
        };
        self.exclude.holds && self.exclude.actions.iter().any(forbids)
    }

    pub fn has_hooks_for(&self, commands: &[&str]) -> bool {
        let Terraform { before_hook, after_hook, error_hook, .. } = &self.terraform;
        let mut hooks = before_hook.values().chain(after_hook.values()).chain(error_hook.values());
        hooks.any(|hook| hook.commands.iter().any(|name| commands.contains(&name.as_str())))
    }

    /// The files that Terragrunt writes, from the engine's folder.
    pub fn generated_files(&self) -> impl Iterator<Item = &str> {
        self.generate.values().chain([&self.remote_state.generate]).map(|one| one.path.as_str())
    }
}

impl Dependency {
    /// An output that a plan would take from the mocks, although the dependency has these real ones. With
    /// `skip_outputs`, the mocks are all that there ever is, and so are constants.
    pub fn merged_mock(&self, real: &Outputs) -> Option<String> {
        let allowed = &self.mock_outputs_allowed_terraform_commands;
        if self.skip
            || self.enabled == Some(false)
            || !(allowed.is_empty() || allowed.iter().any(|name| name == "plan"))
        {
            return None;
        }
        let is_deep = match self.mock_outputs_merge_strategy_with_state.as_deref() {
            None if self.mock_outputs_merge_with_state => false,
            None | Some("no_merge") => return None,
            Some(strategy) => strategy != "shallow",
        };
        let real = Json::Object(
            real.0.iter().map(|(name, one)| (name.clone(), one.value.clone())).collect(),
        );
        missing_key(self.mock_outputs.as_ref()?, &real, is_deep)
    }
}

fn missing_key(mock: &Json, real: &Json, is_deep: bool) -> Option<String> {
    let (Json::Object(mock), Json::Object(real)) = (mock, real) else { return None };
    mock.iter().find_map(|(name, inner)| match real.get(name) {
        None | Some(Json::Null) => Some(name.clone()),
        Some(found) if is_deep => Some(format!("{name}.{}", missing_key(inner, found, true)?)),
        Some(_) => None,
    })
}

impl Execution<'_> {
    /// Fills in the unit's configuration, and learns what it has decrypted. Returns Terragrunt's error if
    /// it has failed, which it may also do for a unit that can be planned.
    pub(super) async fn render(&mut self, unit: &mut Unit) -> Result<Option<String>, Problem> {
        let order = self.order;
        let args = ["render", "--json", "--write", &self.render_option()];
        let (ended, reads) = self.ask_watched(unit, &order.setup.source.path, &args).await?;
        self.learn_of_reads(unit, &reads).await?;
        unit.config = self.rendered(&ended)?;
        Ok(unit.config.is_none().then(|| ended.first_error()))
    }

    /// The configuration as it would be now. `None` if Terragrunt fails.
    pub(super) async fn render_again(
        &mut self,
        unit: &mut Unit,
    ) -> Result<Option<Config>, Problem> {
        let args = ["render", "--json", "--write", &self.render_option()];
        let ended = self.ask_terragrunt(unit, &self.order.setup.source.path, &args, None).await?;
        self.rendered(&ended)
    }

    /// It goes to a file, since `run_cmd` prints to the standard output too.
    fn render_option(&self) -> String {
        format!("--out={}", self.folder.scratch().join(RENDERED).display())
    }

    fn rendered(&self, ended: &Running) -> Result<Option<Config>, Problem> {
        if !ended.has_succeeded() {
            return Ok(None);
        }
        let text = fs::read_to_string(self.folder.scratch().join(RENDERED)).map_err(fault)?;
        Config::parse(&text)
            .map(Some)
            .ok_or_else(|| fault("what Terragrunt has rendered can't be read"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn a_mock_counts_only_where_terragrunt_would_merge_it_into_a_plan() {
        let real = json!({"a": {"value": {"x": 1}}});
        let real: Outputs = serde_json::from_str(&real.to_string()).unwrap();
        let merged = |mut block: Value, mocks: &Value| {
            block["mock_outputs"] = mocks.clone();
            let config = Config::parse(&json!({"dependency": {"d": block}}).to_string()).unwrap();
            config.dependency["d"].merged_mock(&real)
        };
        let strategy = |name| json!({"mock_outputs_merge_strategy_with_state": name, "skip": null});
        let (other, inner) = (json!({"b": null}), json!({"a": {"x": 0, "y": 0}}));
        assert_eq!(merged(json!({}), &other), None);
        assert_eq!(merged(strategy("no_merge"), &other), None);
        assert_eq!(merged(strategy("shallow"), &other), Some("b".into()));
        assert_eq!(
            merged(json!({"mock_outputs_merge_with_state": true}), &other),
            Some("b".into())
        );
        assert_eq!(merged(strategy("shallow"), &inner), None);
        assert_eq!(merged(strategy("deep_map_only"), &inner), Some("a.y".into()));
        for (field, value) in [
            ("skip", json!(true)),
            ("enabled", json!(false)),
            ("mock_outputs_allowed_terraform_commands", json!(["validate"])),
        ] {
            let mut block = strategy("shallow");
            block[field] = value;
            assert_eq!(merged(block, &other), None, "{field}");
        }
    }
}
