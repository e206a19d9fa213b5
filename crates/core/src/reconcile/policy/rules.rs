//! Evaluating rules on a plan.

use std::collections::HashMap;
use std::sync::Arc;

use cel::{Context, ExecutionError, Program, Value};
use furrow_api::{Effect, Reason, Rule, RuleResult, Ruling, Summary};
use serde_json::json;

use super::RuleSet;
use crate::{Json, Masker, Problem};

/// The most failing changes that a rule's verdict lists by name.
const NAMED: usize = 5;

/// The parser and the evaluator recurse, and a panic in either must only fail the rule.
pub(super) fn with_room<T: Send>(
    work: impl FnOnce() -> Result<T, String> + Send,
) -> Result<T, String> {
    let done = std::thread::scope(|scope| {
        std::thread::Builder::new()
            .stack_size(256 << 20)
            .spawn_scoped(scope, work)
            .ok()?
            .join()
            .ok()
    });
    done.unwrap_or_else(|| Err("the evaluator has failed".into()))
}

pub(super) fn compile(expression: &str) -> Result<Program, String> {
    Program::compile(expression).map_err(|errors| match errors.errors.first() {
        Some(first) => format!(
            "is not CEL, at line {}, column {}: {:.200}",
            first.pos.0, first.pos.1, first.msg
        ),
        None => "is not CEL".into(),
    })
}

fn value(json: &Json) -> Value {
    match json {
        Json::Null => Value::Null,
        Json::Bool(flag) => Value::Bool(*flag),
        Json::Number(text) => {
            text.parse().map_or_else(|_| Value::Float(text.parse().unwrap_or(f64::NAN)), Value::Int)
        }
        Json::String(text) => Value::String(Arc::new(text.clone())),
        Json::Array(items) => Value::List(Arc::new(items.iter().map(value).collect())),
        Json::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| (key.clone(), value(field)));
            fields.collect::<HashMap<_, _>>().into()
        }
    }
}

/// Most of the evaluator's errors quote values, in a form that no masker knows.
fn passes(program: &Program, context: &Context) -> Result<bool, String> {
    match program.execute(context) {
        Ok(Value::Bool(passes)) => Ok(passes),
        Ok(_) => Err("its value is neither true nor false".into()),
        Err(ExecutionError::NoSuchKey(key)) => {
            Err(format!("there is no key {key}; test for it with has() or in"))
        }
        Err(ExecutionError::UndeclaredReference(name)) => Err(format!("there is no {name}")),
        Err(_) => {
            Err("an operator or a function does not take one of its values, which may be null"
                .into())
        }
    }
}

impl RuleSet {
    /// Each rule's verdict. A change has `address`, `type`, `action`, `before`, `after` and `unknown`.
    pub fn judge(&self, changes: &[Json], summary: Summary, masker: &Masker) -> Vec<Ruling> {
        let ruling = |rule: &Rule| {
            let (result, message) = match with_room(|| self.objections(rule, changes, summary)) {
                Ok(None) => (RuleResult::Passed, String::new()),
                Ok(Some(words)) if rule.effect == Effect::Deny => (RuleResult::Denied, words),
                Ok(Some(words)) => (RuleResult::ApprovalRequired, words),
                Err(why) => (RuleResult::Error, why),
            };
            let message = Problem::new(Reason::PolicyDenied, masker.mask(&message)).message;
            Ruling { rule: rule.name.clone(), result, message }
        };
        self.rules.iter().map(ruling).collect()
    }

    /// What the rule has against the plan.
    fn objections(
        &self,
        rule: &Rule,
        changes: &[Json],
        summary: Summary,
    ) -> Result<Option<String>, String> {
        let program = compile(&rule.expression).map_err(|why| format!("it {why}"))?;
        let mut context = Context::default();
        context.add_variable_from_value(
            "changes",
            Value::List(Arc::new(changes.iter().map(value).collect())),
        );
        context.add_variable_from_value("summary", value(&Json::from(&json!(summary))));
        context.add_variable_from_value("stack", value(&Json::from(&self.stack)));
        if !rule.per_change {
            return Ok((!passes(&program, &context)?).then(|| rule.message.clone()));
        }
        let mut refused = Vec::new();
        for change in changes {
            let address = change.field("address").as_str().unwrap_or_default();
            let mut inner = context.new_inner_scope();
            inner.add_variable_from_value("change", value(change));
            let passes = passes(&program, &inner).map_err(|why| format!("at {address}, {why}"))?;
            refused.extend((!passes).then_some(address));
        }
        let more =
            refused.len().checked_sub(NAMED + 1).map(|more| format!(" and {} more", more + 1));
        let names = refused[..refused.len().min(NAMED)].join(", ") + &more.unwrap_or_default();
        let words =
            if rule.message.is_empty() { names } else { format!("{} ({names})", rule.message) };
        Ok((!refused.is_empty()).then_some(words))
    }
}

#[cfg(test)]
mod tests {
    use furrow_api::PolicySpec;

    use super::*;
    use crate::Secrets;

    fn judge(rules: Vec<Rule>, changes: &serde_json::Value) -> Ruling {
        let (changes, secrets) =
            (Json::from(changes), Secrets::from_iter(["hunter2-secret".to_owned()]));
        let summary = Summary { create: changes.items().len() as i32, ..Summary::default() };
        RuleSet { rules, stack: json!({}), keys: None }
            .judge(changes.items(), summary, &Masker::new(&secrets))
            .remove(0)
    }

    fn change(kind: &str, action: &str, after: serde_json::Value) -> serde_json::Value {
        json!({"address": format!("{kind}.a"), "type": kind, "action": action, "before": null, "after": after, "unknown": {}})
    }

    fn example(text: &str) -> Vec<Rule> {
        let policy: serde_json::Value = crate::formats::yaml::parse(text).unwrap();
        serde_json::from_value::<PolicySpec>(policy["spec"].clone()).unwrap().rules
    }

    #[test]
    fn the_examples_tell_good_plans_from_bad() {
        use RuleResult::{ApprovalRequired, Denied, Passed};
        let databases = include_str!("../../../../../examples/policies/databases.yaml");
        let size = include_str!("../../../../../examples/policies/size.yaml");
        let tags = include_str!("../../../../../examples/policies/tags.yaml");
        let tagged = |tags| json!([change("aws_vpc", "create", json!({"tags": tags}))]);
        let many = |count| json!(vec![change("a", "create", json!({})); count]);
        for (policy, changes, expected) in [
            (databases, json!([change("aws_db_instance", "delete", json!(null))]), Denied),
            (
                databases,
                json!([change("google_sql_database_instance", "replace", json!({}))]),
                Denied,
            ),
            (
                databases,
                json!([
                    change("aws_db_instance", "update", json!({})),
                    change("aws_vpc", "delete", json!(null))
                ]),
                Passed,
            ),
            (size, many(20), Passed),
            (size, many(21), ApprovalRequired),
            (tags, tagged(json!({"owner": "a", "cost-centre": "b"})), Passed),
            (tags, tagged(json!({"owner": "a"})), Denied),
            (tags, tagged(json!(null)), Denied),
            (
                tags,
                json!([change(
                    "aws_vpc",
                    "create",
                    json!({"tags": null, "tags_all": {"owner": "a", "cost-centre": "b"}})
                )]),
                Passed,
            ),
            (
                tags,
                json!([
                    change("random_pet", "create", json!({})),
                    change("aws_vpc", "delete", json!(null))
                ]),
                Passed,
            ),
        ] {
            let ruling = judge(example(policy), &changes);
            assert_eq!(ruling.result, expected, "{changes}: {ruling}");
        }
    }

    #[test]
    fn a_rule_that_cannot_be_evaluated_is_an_error_that_quotes_no_secret() {
        let changes = json!([change("a", "create", json!({"key": "hunter2-secret"}))]);
        let deep = format!("{}true{}", "(".repeat(2000), ")".repeat(2000));
        for expression in [
            "1 +",
            "summary.create",
            "change.after.nothing",
            "nobody",
            "change.after[change.after.key]",
            "change.after.key + 1 > 0",
            &deep,
        ] {
            let rule = json!({"name": "r", "expression": expression, "perChange": true, "effect": "RequireApproval"});
            let ruling = judge(vec![serde_json::from_value(rule).unwrap()], &changes);
            assert!(
                ruling.result == RuleResult::Error && !ruling.message.contains("hunter2"),
                "{expression}: {ruling}"
            );
        }
    }
}
