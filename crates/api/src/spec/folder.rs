//! What a Stack adds to its working folder, and runs there.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{NameRef, ValueFrom};

/// A file that exists in the working folder during each plan and apply.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.value) != has(self.valueFrom)",
    "message": "set exactly one of value and valueFrom",
}]))]
pub struct File {
    /// The file's path, relative to the module. ~/ is the engine's home folder.
    #[schemars(length(min = 1, max = 253), extend("x-kubernetes-validations" = [{
        "rule": "!self.matches('(^/|(^|/)[.][.](/|$))')",
        "message": "must be a relative path without ..",
    }]))]
    pub path: String,
    /// The file's content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// A reference to the content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_from: Option<ValueFrom>,
}

/// The keys for variable files that are encrypted with SOPS.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Decryption {
    /// A Secret with age identities in keys ending in .agekey.
    pub secret_ref: NameRef,
}

/// Scripts run by `sh -e` in the module's folder, with the engine's environment. A failure fails
/// the plan or apply. FURROW_ACTION is Apply or Destroy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hooks {
    /// Runs before init. Init is skipped if its inputs are unchanged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before_init: Option<String>,
    /// Runs after a successful init.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_init: Option<String>,
    /// Runs before every plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before_plan: Option<String>,
    /// Runs after a successful plan. FURROW_PLAN is the saved plan's path.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_plan: Option<String>,
    /// Runs before an apply, with FURROW_PLAN set.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub before_apply: Option<String>,
    /// Runs after a successful apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after_apply: Option<String>,
}

impl Hooks {
    /// The scripts that are set, by their fields' names.
    pub fn scripts(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let all = [
            ("beforeInit", &self.before_init),
            ("afterInit", &self.after_init),
            ("beforePlan", &self.before_plan),
            ("afterPlan", &self.after_plan),
            ("beforeApply", &self.before_apply),
            ("afterApply", &self.after_apply),
        ];
        all.into_iter().filter_map(|(name, script)| Some((name, script.as_deref()?)))
    }
}
