//! The guards that hold for one Stack: its own, and those of each Policy that covers it.

mod approvals;
mod rules;
mod times;

use furrow_api::{Guards, Policy, Rule, Subject, Violation};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::approvals::MergeAuthors;
pub use self::times::ClosedWindow;
use crate::Digest;

/// All that holds for a Stack.
#[derive(Clone, Debug, Default)]
pub struct Governance {
    /// Each set of guards, with its Policy's name.
    guards: Vec<(Option<String>, Guards)>,
    people: Vec<furrow_api::Person>,
    signers: Vec<Vec<String>>,
}

/// The name that the rule's verdict has.
fn full_name(policy: Option<&str>, rule: &Rule) -> String {
    policy.map_or(rule.name.clone(), |policy| format!("{policy}/{}", rule.name))
}

/// What a runner needs to judge a plan.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct RuleSet {
    /// Each under the name that its verdict has.
    pub rules: Vec<Rule>,
    stack: Value,
    /// A digest of the keys by which its commits are judged, if they are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    keys: Option<String>,
}

impl Governance {
    /// `policies` are those that cover the Stack.
    pub fn new<'a>(stack: &Subject, policies: impl IntoIterator<Item = &'a Policy>) -> Self {
        let mut all = Self::default();
        let policies = Vec::from_iter(policies);
        // If a Policy of the operator's is about people, the `people` in a tenant's Policies are ignored.
        // Otherwise a tenant could list its own people to meet the operator's demands.
        let is_operators = |policy: &Policy| policy.metadata.namespace != stack.metadata.namespace;
        let is_decided_above =
            policies.iter().any(|one| is_operators(one) && one.spec.is_about_people());
        for policy in policies {
            all.guards.push((Some(policy.name_any()), policy.spec.guards()));
            if is_operators(policy) || !is_decided_above {
                all.people.extend(policy.spec.people.iter().cloned());
            }
            all.signers
                .extend(Some(policy.spec.signed_by.clone()).filter(|names| !names.is_empty()));
        }
        all.guards.extend(stack.spec.policy().cloned().map(|own| (None, own)));
        all
    }

    /// Returns the rules that the Stack's plans are checked against, with the facts about the Stack that they
    /// can read.
    pub fn rule_set(&self, stack: &Subject) -> RuleSet {
        let named = |policy: &Option<String>, rule: &Rule| Rule {
            name: full_name(policy.as_deref(), rule),
            ..rule.clone()
        };
        let rules = self
            .guards
            .iter()
            .flat_map(|(policy, guards)| guards.rules.iter().map(move |rule| named(policy, rule)));
        let rules = Vec::from_iter(rules);
        // A label that no rule reads must not cost a plan its approval.
        let reads_labels = rules.iter().any(|rule| rule.expression.contains("labels"));
        let stack = json!({
            "kind": stack.subject_kind(), "name": stack.name_any(), "namespace": stack.key().namespace,
            "labels": reads_labels.then(|| stack.labels()), "deleting": stack.is_deleting(),
        });
        let judges_commits = self.needs_authors() || !self.signers.is_empty();
        let keys = judges_commits.then(|| {
            let keys = Vec::from_iter(self.people.iter().map(|one| (&one.name, &one.keys)));
            Digest::of(json!([keys, self.signers, self.needs_authors()]).to_string()).to_string()
        });
        RuleSet { rules, stack, keys }
    }
}

impl RuleSet {
    /// The most rules that one Stack may be under.
    pub const MAX_RULES: usize = 256;

    /// It changes whenever a verdict on the same plan could. `None` if there are no rules.
    pub fn digest(&self) -> Option<String> {
        (!self.rules.is_empty() || self.keys.is_some())
            .then(|| format!("{:.16}", Digest::of(json!(self).to_string())))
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
