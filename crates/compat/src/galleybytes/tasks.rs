//! Translating task options. One runner does the work of all tasks, and the hooks are the Stack's.

use std::collections::BTreeMap;

use furrow_core::quoted;
use serde_json::{Value, json};

use super::spec::{Spec, TaskOption};
use crate::draft::Draft;
use crate::fields::{is_blank, put, some};

/// The tasks that are Furrow's own work.
const STEPS: [&str; 4] = ["setup", "init", "plan", "apply"];
/// The others, and the Stack's hook for each.
const HOOKS: [(&str, &str); 6] = [
    ("preinit", "beforeInit"),
    ("postinit", "afterInit"),
    ("preplan", "beforePlan"),
    ("postplan", "afterPlan"),
    ("preapply", "beforeApply"),
    ("postapply", "afterApply"),
];
/// The folder inside the module that holds the task scripts. Scripts see it as `TFO_GENERATION_PATH`.
const FOLDER: &str = ".tfo";

pub(super) fn translate(
    draft: &mut Draft,
    spec: &Spec,
    facts: &[(&str, String)],
) -> Result<(), String> {
    draft.environment("spec.env", &spec.env, &[])?;
    let mut scripts = BTreeMap::new();
    for (index, option) in spec.task_options.iter().enumerate() {
        let at = format!("spec.taskOptions[{index}]");
        refuse_second_values(&at, option, &spec.task_options[..index])?;
        draft.environment(&format!("{at}.env"), &option.env, &option.env_from)?;
        pod(draft, &at, option, spec)?;
        let is_partial = !option.tasks.iter().any(|task| task == "*");
        draft.differs(
            is_partial && !(option.env.is_empty() && option.env_from.is_empty()),
            "the environment of one task is that of all, the delete's included",
        );
        let Some(script) = script(&at, option)? else { continue };
        for task in option.tasks.iter().filter(|task| *task != "*") {
            let name = task.strip_suffix("-delete").unwrap_or(task);
            if STEPS.contains(&name) {
                return Err(format!(
                    "{at}.script would replace {task}, and then what runs would not be the plan that was shown. Use a hook such as pre{}",
                    if name == "setup" { "init" } else { name }
                ));
            } else if HOOKS.iter().all(|(hook, _)| *hook != name) {
                return Err(format!("{at}.for names {task:?}, which is not a task"));
            }
            scripts.insert(task.as_str(), script.clone());
        }
    }
    for (task, script) in &scripts {
        let mut file = script.clone();
        file["path"] = format!("{FOLDER}/{task}").into();
        put(&mut draft.spec["files"], "path", file);
    }
    for (task, hook) in HOOKS {
        let calls = [("Apply", task.to_owned()), ("Destroy", format!("{task}-delete"))];
        let calls = calls.into_iter().filter(|(_, task)| scripts.contains_key(task.as_str()));
        let calls: String = calls
            .map(|(action, task)| format!("[ \"$FURROW_ACTION\" != {action} ] || run {task}\n"))
            .collect();
        if !calls.is_empty() {
            let earlier = draft.spec["hooks"][hook].as_str().unwrap_or_default();
            draft.spec["hooks"][hook] = format!("{earlier}{}{calls}", prelude(facts)).into();
        }
    }
    draft.differs(!scripts.is_empty(), "hooks run in the runner's one container; the init hooks only when init is needed, and the apply hooks only for a plan with changes");
    Ok(())
}

/// Defines `run TASK`, which starts a script as the operator does, with the saved plan as `tfplan`.
fn prelude(facts: &[(&str, String)]) -> String {
    let facts: String =
        facts.iter().map(|(name, value)| format!("export {name}={}\n", quoted(value))).collect();
    format!(
        r#"{facts}export TFO_ROOT_PATH="$HOME" TFO_MAIN_MODULE="$PWD" TFO_GENERATION_PATH="$PWD/{FOLDER}" TFO_MAIN_MODULE_ADDONS="$PWD/{FOLDER}"
run() {{
  ln -sfn .. {FOLDER}/main
  [ -z "$FURROW_PLAN" ] || {{ ln -sf "$FURROW_PLAN" tfplan; trap 'rm -f tfplan' EXIT; }}
  sed 's/\r$//' "{FOLDER}/$1" >{FOLDER}/script
  chmod +x {FOLDER}/script
  TFO_TASK=$1 {FOLDER}/script
  rm {FOLDER}/script
}}
"#
    )
}

/// The content of a file, as a Stack writes it.
fn script(at: &str, TaskOption { script, .. }: &TaskOption) -> Result<Option<Value>, String> {
    match (some(&script.inline), &script.config_map_selector, some(&script.source)) {
        (Some(text), ..) => {
            let text = furrow_core::decode(text.as_bytes()).map_err(|why| format!("{at} {why}"))?;
            Ok(Some(json!({"value": text})))
        }
        (None, Some(map), _) => {
            Ok(Some(json!({"valueFrom": {"configMapKeyRef": {"name": map.name, "key": map.key}}})))
        }
        (None, None, Some(_)) => Err(format!(
            "{at}.script.source could change between a plan and its apply. Use inline or configMapSelector"
        )),
        (None, None, None) => Ok(None),
    }
}

/// There is one environment, so a later value must replace an earlier one for all of its tasks.
fn refuse_second_values(
    at: &str,
    option: &TaskOption,
    earlier: &[TaskOption],
) -> Result<(), String> {
    let covers = |task: &String| option.tasks.iter().any(|own| own == "*" || own == task);
    let others = earlier.iter().filter(|other| !other.tasks.iter().all(covers));
    let clash = others
        .flat_map(|other| &other.env)
        .find(|old| option.env.iter().any(|new| new.name == old.name && new != *old));
    clash.map_or(Ok(()), |old| Err(format!("{at}.env gives {} another value than other tasks have, and all tasks share one environment", old.name)))
}

fn pod(draft: &mut Draft, at: &str, option: &TaskOption, spec: &Spec) -> Result<(), String> {
    let has_account = !spec.service_account.is_empty() || draft.around.account.is_some();
    if !option.policy_rules.is_empty() && draft.around.pods && !has_account {
        return Err(format!(
            "{at}.policyRules would need a controller that may grant any right. Bind them to an account of your own, in spec.serviceAccount. State and outputs need none"
        ));
    }
    draft.differs(
        !option.policy_rules.is_empty(),
        "policyRules grant nothing: the service account has the rights that it has",
    );
    draft.differs(
        !option.restart_policy.is_empty(),
        "restartPolicy has no effect: whatever fails is tried again",
    );
    for (field, entries) in [("labels", &option.labels), ("annotations", &option.annotations)] {
        entries.iter().for_each(|(key, value)| draft.pod_metadata[field][key] = json!(value));
    }
    option.volumes.iter().for_each(|volume| put(&mut draft.pod["volumes"], "name", json!(volume)));
    option
        .volume_mounts
        .iter()
        .for_each(|mount| put(&mut draft.container["volumeMounts"], "mountPath", json!(mount)));
    if !is_blank(&option.resources.0) {
        draft.profile["resources"] = json!(option.resources);
        draft.differs(true, "the last resources in taskOptions are applied to the runner, which the operator never did");
    }
    draft.needs_pods(!option.volumes.is_empty(), "volumes in spec.taskOptions");
    Ok(())
}
