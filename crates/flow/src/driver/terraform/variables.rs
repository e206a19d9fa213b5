//! Resolving a Stack's variables, files, settings and environment.

use std::collections::BTreeMap;

use furrow_api::{Reason, StackSpec, is_reserved_env};
use furrow_core::forecast::variables::Marks;
use furrow_core::secrecy::{Origin, Taint};
use furrow_core::{EnvValue, FileValue, Inputs, Json, Problem, Use, Variable, is_setting};
use furrow_source::{Declaration, Module, Shape, parse_literal};

use crate::lookup::decryption::Plaintexts;
use crate::lookup::{Lookup, Value};

/// Text as a value of the declared type. What doesn't fit stays text, for the engine to refuse.
fn typed(text: &str, shape: Shape) -> Json {
    match shape {
        Shape::Text => Json::String(text.into()),
        // A Secret made from a file ends in a newline.
        Shape::Scalar => Json::String(text.trim().into()),
        Shape::Collection => parse_literal(text).unwrap_or_else(|| Json::String(text.into())),
    }
}

/// Fills in what the module is given, and returns warnings about that.
pub(super) async fn gather(
    lookup: &mut Lookup<'_>,
    spec: &StackSpec,
    module: &Module,
    decrypted: &Plaintexts,
    inputs: &mut Inputs,
) -> Result<Vec<String>, Problem> {
    lookup.secret_inputs.has_marks = module.variables.values().any(Declaration::is_secret);
    lookup.takes_expected = true;
    inputs.variables = variables(lookup, spec, module, decrypted, &mut inputs.unknown).await?;
    lookup.takes_expected = false;
    inputs.files = files(lookup, spec, &inputs.variables).await?;
    lookup.is_for_plain_inputs = false;
    inputs.cli_config = cli_config(lookup, spec).await?;
    inputs.backend = backend(lookup, spec).await?;
    inputs.backend_type = spec.backend.as_ref().and_then(|backend| backend.kind.clone());
    lookup.is_for_plain_inputs = true;
    inputs.env = environment(lookup, spec, &inputs.variables, module).await?;

    // An added file may declare more variables.
    let adds_code = inputs.files.keys().any(|path| furrow_core::formats::hcl::is_code(path));
    let is_undeclared =
        |name: &String| module.fully_read && !adds_code && !module.variables.contains_key(name);
    inputs.variables.retain(|name, _| !is_undeclared(name));
    inputs.unknown.retain(|name, _| !is_undeclared(name));
    let undeclared = spec.vars.iter().filter(|var| is_undeclared(&var.name)).take(20);
    Ok(undeclared
        .map(|var| format!("spec.vars sets {:?}, which the module does not declare", var.name))
        .collect())
}

async fn variables(
    lookup: &mut Lookup<'_>,
    spec: &StackSpec,
    module: &Module,
    decrypted: &Plaintexts,
    unknown: &mut Marks,
) -> Result<BTreeMap<String, Variable>, Problem> {
    let declared = |name: &str| module.variables.get(name).copied().unwrap_or_default();
    let mut given = BTreeMap::new();
    // The engine reads the plain files by itself, and what Furrow gives it wins over them all.
    for file in &module.var_files {
        given.retain(|name, _| !file.sets.contains(name));
        for (name, value) in decrypted.get(&file.name).into_iter().flatten() {
            lookup.secrets.add_value(value);
            given.insert(name.clone(), Value::Typed(value.clone(), Some(file.name.clone())));
        }
    }
    given.extend(lookup.all(&spec.vars_from, false, "spec.varsFrom").await?);
    for var in &spec.vars {
        let found = match (&var.value, &var.value_from) {
            (Some(value), _) if !var.substitute.is_empty() => {
                lookup.substituted(var, value.into()).await?
            }
            (Some(serde_json::Value::String(text)), _) => {
                Some(Value::Bytes(text.clone().into(), None))
            }
            (Some(value), _) => Some(Value::Typed(value.into(), None)),
            (None, Some(from)) if let Some((value, marks)) = lookup.partly_known(from).await? => {
                unknown.insert(var.name.clone(), marks);
                Some(value)
            }
            (None, Some(from)) => {
                let target = declared(&var.name).ephemeral.then(|| Use::Variable(var.name.clone()));
                lookup.value(from, &format!("variable {:?}", var.name), target).await?
            }
            (None, None) => None,
        };
        given.extend(found.map(|value| (var.name.clone(), value)));
    }
    let overrides = lookup.all(&spec.vars_from, true, "spec.varsFrom").await?;
    unknown.retain(|name, _| !overrides.contains_key(name));
    given.extend(overrides);
    let variable = |(name, value): (String, Value)| {
        let (declared, secret) = (declared(&name), value.is_secret());
        add_secret_variable(lookup, &name, &value);
        let value = match value {
            // Vault's KV 1 has only strings.
            Value::Typed(Json::String(text), _) if declared.shape == Shape::Collection => {
                typed(&text, declared.shape)
            }
            Value::Typed(value, _) => value,
            text => typed(&text.into_text(&format!("variable {name:?}"))?, declared.shape),
        };
        if secret || declared.is_secret() {
            lookup.secrets.add_value(&value);
        }
        Ok((name, Variable { value, ephemeral: declared.ephemeral }))
    };
    given.into_iter().map(variable).collect()
}

/// Notes a variable whose value, or the text that sets it, may be secret.
fn add_secret_variable(lookup: &mut Lookup<'_>, name: &str, value: &Value) {
    if let Some(input) = value.secret_input(&format!("variable {name:?}")) {
        lookup.secret_inputs.variables.insert(name.into(), Taint::Secret(Origin::new(input)));
    }
}

async fn files(
    lookup: &mut Lookup<'_>,
    spec: &StackSpec,
    variables: &BTreeMap<String, Variable>,
) -> Result<BTreeMap<String, FileValue>, Problem> {
    let mut files = BTreeMap::new();
    for file in &spec.files {
        // Code and variables are pinned, wherever they come from.
        let is_input = file.path.contains(".tf") || file.path.contains(".tofu");
        let (user, target) =
            (format!("file {:?}", file.path), (!is_input).then(|| Use::File(file.path.clone())));
        let found = match &file.value_from {
            Some(from) => lookup.value(from, &user, target).await?,
            None => file.value.clone().map(|text| Value::Bytes(text.into(), None)),
        };
        let Some(value) = found else { continue };
        let (input, content) = (value.secret_input(&user), value.into_bytes());
        let secret = input.is_some();
        if let Some(origin) = input.map(Origin::new) {
            // A file that is no text is still masked wherever its readable parts show.
            let text = furrow_core::decode(&content)
                .unwrap_or_else(|_| String::from_utf8_lossy(&content).into());
            lookup.secrets.add_text(&text);
            furrow_source::assignments(&text)
                .iter()
                .for_each(|(_, value)| lookup.secrets.add_parts(value));
            if file.path.contains(".tfvars") {
                for name in assigned_names(&text).filter(|name| !variables.contains_key(name)) {
                    lookup.secret_inputs.variables.insert(name, Taint::Secret(origin.clone()));
                }
            }
            lookup.secret_inputs.files.insert(file.path.trim_start_matches("./").into(), origin);
        }
        files.insert(file.path.clone(), FileValue { content, credential: secret && !is_input });
    }
    Ok(files)
}

/// The variables that a variable file may set, whether or not their values can be read.
fn assigned_names(text: &str) -> impl Iterator<Item = String> {
    let read = furrow_source::assignments(text).into_iter().map(|(name, _)| name);
    let is_whole = furrow_source::all_assignments(text).is_some();
    let lines = text.lines().filter(move |_| !is_whole);
    read.chain(lines.filter_map(|line| Some(line.split_once('=')?.0.trim().to_owned())))
}

async fn backend(
    lookup: &mut Lookup<'_>,
    spec: &StackSpec,
) -> Result<BTreeMap<String, Json>, Problem> {
    let Some(backend) = &spec.backend else { return Ok(BTreeMap::new()) };
    let (user, whole) =
        (|name: &str| format!("backend setting {name:?}"), "spec.backend.configFrom");
    let (mut settings, mut given) =
        (BTreeMap::new(), lookup.all(&backend.config_from, false, whole).await?);
    for setting in &backend.config {
        if let Some(value) = &setting.value {
            given.remove(&setting.name);
            settings.insert(setting.name.clone(), Json::from(value));
        } else if let Some(from) = &setting.value_from {
            let found = lookup.value(from, &user(&setting.name), None).await?;
            given.extend(found.map(|value| (setting.name.clone(), value)));
        }
    }
    given.extend(lookup.all(&backend.config_from, true, whole).await?);
    for (name, value) in given {
        let user = user(&name);
        let (secret, text) = (value.is_secret(), value.into_text(&user)?);
        if secret && !is_setting(&name) {
            lookup.secrets.add_text(&text);
        }
        let shape = if text.trim_start().starts_with(['{', '[']) {
            Shape::Collection
        } else {
            Shape::Scalar
        };
        settings.insert(name, typed(&text, shape));
    }
    Ok(settings)
}

async fn cli_config(
    lookup: &mut Lookup<'_>,
    spec: &StackSpec,
) -> Result<Option<FileValue>, Problem> {
    let (Some(from), user) = (&spec.engine.cli_config, "spec.engine.cliConfig") else {
        return Ok(None);
    };
    let Some(value) = lookup.value(from, user, None).await? else { return Ok(None) };
    let (credential, text) = (value.is_secret(), value.into_text(user)?);
    // Hosts and paths in it are no secrets, and errors need them.
    for after in text.split("token").skip(1) {
        let value = after.trim_start_matches(['"', ' ', '\t']).strip_prefix(['=', ':']);
        value
            .and_then(|value| value.split('"').nth(1))
            .into_iter()
            .for_each(|token| lookup.secrets.add_text(token));
    }
    Ok(Some(FileValue { content: text.into(), credential }))
}

async fn environment(
    lookup: &mut Lookup<'_>,
    spec: &StackSpec,
    variables: &BTreeMap<String, Variable>,
    module: &Module,
) -> Result<BTreeMap<String, EnvValue>, Problem> {
    // An environment variable `TF_VAR_x` sets the variable `x`, so it is pinned like any other variable.
    let variable = |name: &str| {
        name.strip_prefix("TF_VAR_")
            .map(|name| module.variables.get(name).copied().unwrap_or_default())
    };
    let user = |name: &str| format!("environment variable {name}");
    let mut given = lookup.all(&spec.env_from, false, "spec.envFrom").await?;
    for env in &spec.env {
        let target = variable(&env.name)
            .is_none_or(|declared| declared.ephemeral)
            .then(|| Use::Env(env.name.clone()));
        let found = match &env.value_from {
            Some(from) => lookup.value(from, &user(&env.name), target).await?,
            None => Some(Value::Bytes(env.value.clone().unwrap_or_default().into(), None)),
        };
        given.extend(found.map(|value| (env.name.clone(), value)));
    }
    given.extend(lookup.all(&spec.env_from, true, "spec.envFrom").await?);
    let value = |(name, value): (String, Value)| {
        if let Some(variable) =
            name.strip_prefix("TF_VAR_").filter(|name| !variables.contains_key(*name))
        {
            add_secret_variable(lookup, variable, &value);
        }
        let (secret, text) = (value.is_secret(), value.into_text(&user(&name))?);
        let refuse = |why| {
            Err(Problem::new(Reason::InvalidInput, format!("Environment variable {name:?} {why}")))
        };
        if is_reserved_env(&name) {
            return refuse("is reserved for Furrow. Remove it from what spec.envFrom names");
        }
        if name.contains(['=', '\0']) || text.contains('\0') {
            return refuse("has a NUL byte, or = in its name, which no environment can hold");
        }
        let variable = variable(&name);
        let is_credential = secret && (variable.is_some() || !is_setting(&name));
        if is_credential || variable.is_some_and(|declared| declared.is_secret()) {
            lookup.secrets.add_text(&text);
        }
        Ok((
            name,
            EnvValue {
                value: text,
                credential: variable.map_or(secret, |declared| declared.ephemeral),
            },
        ))
    };
    given.into_iter().map(value).collect()
}
