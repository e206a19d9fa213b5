//! The guards that hold for one Stack: its own, and those of each Policy that covers it.

mod rules;
mod times;

use furrow_api::{Guards, Policy, Rule, Subject, Violation};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::times::ClosedWindow;
use crate::Digest;

/// Each set of guards, with its Policy's name.
#[derive(Clone, Debug, Default)]
pub struct Governance(Vec<(Option<String>, Guards)>);

/// What a runner needs to judge a plan.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RuleSet {
    /// Each under the name that its verdict has.
    pub rules: Vec<Rule>,
    stack: Value,
}

impl Governance {
    /// `policies` are those that cover the Stack.
    pub fn new<'a>(stack: &Subject, policies: impl IntoIterator<Item = &'a Policy>) -> Self {
        let theirs = policies.into_iter().map(|one| (Some(one.name_any()), one.spec.guards()));
        Self(theirs.chain(stack.spec.policy().cloned().map(|own| (None, own))).collect())
    }

    /// What its plans are tried by.
    pub fn rule_set(&self, stack: &Subject) -> RuleSet {
        let named = |policy: &Option<String>, rule: &Rule| Rule {
            name: policy
                .as_ref()
                .map_or(rule.name.clone(), |policy| format!("{policy}/{}", rule.name)),
            ..rule.clone()
        };
        let rules = self
            .0
            .iter()
            .flat_map(|(policy, guards)| guards.rules.iter().map(move |rule| named(policy, rule)));
        let rules = Vec::from_iter(rules);
        // A label that no rule reads must not cost a plan its approval.
        let reads_labels = rules.iter().any(|rule| rule.expression.contains("labels"));
        let stack = json!({
            "kind": stack.subject_kind(), "name": stack.name_any(), "namespace": stack.key().namespace,
            "labels": reads_labels.then(|| stack.labels()), "deleting": stack.is_deleting(),
        });
        RuleSet { rules, stack }
    }
}

impl RuleSet {
    /// The most rules that one Stack may be under.
    pub const MAX_RULES: usize = 256;

    /// It changes whenever a verdict on the same plan could. `None` if there are no rules.
    pub fn digest(&self) -> Option<String> {
        (!self.rules.is_empty()).then(|| format!("{:.16}", Digest::of(json!(self).to_string())))
    }
}

/// Each of these rules, at `at` in a spec, that is not CEL.
pub fn mistakes(at: &str, rules: &[Rule]) -> Vec<Violation> {
    let mistake = |(index, rule): (usize, &Rule)| {
        let message = rules::with_room(|| rules::compile(&rule.expression).map(drop)).err()?;
        Some(Violation { field: format!("{at}[{index}].expression"), message })
    };
    rules.iter().enumerate().filter_map(mistake).collect()
}
