//! Whether enough of the right people have approved.
//!
//! Each name is first taken to a person, by the Policies' `people`, so that nobody counts twice. If any
//! Policy has that list, a name that is not in it does not count. A service account never does.

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::{ApprovalTally, Approvals, Approver, Person, RuleResult, Ruling, Run};

use super::Governance;

/// The forge's user who wrote each merged pull request, by the commit that its branch got.
pub type MergeAuthors = BTreeMap<String, String>;

/// The people who wrote a change, or a commit for which nobody vouches.
type Authors<'a> = Result<BTreeSet<&'a str>, &'a str>;

impl Governance {
    /// The Policies' people.
    pub fn people(&self) -> &[Person] {
        &self.people
    }

    /// For each Policy that asks for signed commits, the people whose keys it takes.
    pub fn signers(&self) -> &[Vec<String>] {
        &self.signers
    }

    /// Whether a plan's authors may be asked for.
    pub fn needs_authors(&self) -> bool {
        let of_rules = self
            .guards
            .iter()
            .flat_map(|(_, guards)| &guards.rules)
            .flat_map(|rule| &rule.approvals);
        self.demands(&[]).into_iter().chain(of_rules).any(|demand| demand.not_author)
    }

    /// Returns the approval requirements for a plan: those that always apply, and those of each rule that it
    /// has not passed.
    fn demands(&self, verdicts: &[Ruling]) -> Vec<&Approvals> {
        let mut demands = Vec::new();
        for (policy, guards) in &self.guards {
            demands.extend(&guards.approvals);
            for rule in &guards.rules {
                let name = super::full_name(policy.as_deref(), rule);
                if verdicts.iter().any(|one| one.rule == name && one.result != RuleResult::Passed) {
                    demands.extend(&rule.approvals);
                }
            }
        }
        demands
    }

    /// The name of the person that a Kubernetes user is, if that is one who counts.
    fn person<'a>(&'a self, user: &'a str) -> Option<&'a str> {
        if user.starts_with("system:") {
            return None;
        }
        if self.people.is_empty() {
            return Some(user);
        }
        self.people
            .iter()
            .find(|one| one.users.iter().any(|name| name == user))
            .map(|one| one.name.as_str())
    }

    fn authors<'a>(&'a self, run: &'a Run, merges: &'a MergeAuthors) -> Authors<'a> {
        let mut authors = BTreeSet::new();
        for one in &run.spec.plan.commits {
            let at_forge = merges.get(&one.id).and_then(|user| {
                self.people.iter().find(|person| {
                    person.forge_users.iter().any(|name| name.eq_ignore_ascii_case(user))
                })
            });
            if (one.unsigned || one.signers.is_empty()) && at_forge.is_none() {
                return Err(&one.id);
            }
            authors.extend(
                one.signers.iter().chain(at_forge.map(|person| &person.name)).map(String::as_str),
            );
        }
        Ok(authors)
    }

    /// Who has approved the Run, and who is still needed. `None` if no number of people is demanded.
    pub fn tally(&self, run: &Run, merges: &MergeAuthors) -> Option<ApprovalTally> {
        self.count(
            &self.demands(&run.spec.plan.verdicts),
            &run.approvers(),
            &self.authors(run, merges),
        )
    }

    /// Counts the users who have asked for the same state write or shell, as `tally` counts a Run's approvers.
    /// The first user who counts as a person is taken to be the author.
    pub fn tally_of_requests(&self, users: &[&str]) -> Option<ApprovalTally> {
        let approvers = Vec::from_iter(
            users.iter().map(|user| Approver { by: user.to_string(), ..Approver::default() }),
        );
        let author = users.iter().find_map(|user| self.person(user));
        self.count(&self.demands(&[]), &approvers, &Ok(author.into_iter().collect()))
    }

    fn count(
        &self,
        demands: &[&Approvals],
        approvers: &[Approver],
        authors: &Authors,
    ) -> Option<ApprovalTally> {
        if demands.is_empty() {
            return None;
        }
        let missing =
            demands.iter().filter_map(|demand| self.shortfall(demand, approvers, authors));
        let missing = Vec::from_iter(BTreeSet::from_iter(missing)).join(", and ");
        let given = approvers.iter().map(|one| match self.person(&one.by) {
            Some(_) => one.by.clone(),
            None => format!("{} (who does not count)", one.by),
        });
        Some(ApprovalTally { given: given.collect(), missing })
    }

    /// What the demand still lacks, in words.
    fn shortfall(
        &self,
        demand: &Approvals,
        approvers: &[Approver],
        authors: &Authors,
    ) -> Option<String> {
        let excluded = match authors {
            Err(commit) if demand.not_author => {
                return Some(format!(
                    "an author of commit {commit:.8} verified by a signature or by the Git host"
                ));
            }
            Ok(authors) if demand.not_author => authors.clone(),
            _ => BTreeSet::new(),
        };
        let counted = approvers.iter().filter_map(|approver| {
            let name = self.person(&approver.by).filter(|name| !excluded.contains(name))?;
            let listed =
                self.people.iter().filter(|one| one.name == name).flat_map(|one| &one.groups);
            let is_in_group =
                approver.groups.iter().chain(listed).any(|group| demand.groups.contains(group));
            (demand.groups.is_empty() || is_in_group).then_some(name)
        });
        let needed = usize::try_from(demand.count)
            .unwrap_or(1)
            .saturating_sub(BTreeSet::from_iter(counted).len());
        let mut words = match needed {
            0 => return None,
            1 => "1 more approver".to_owned(),
            _ => format!("{needed} more approvers"),
        };
        if !demand.groups.is_empty() {
            words += &format!(" from {}", demand.groups.join(" or "));
        }
        if !excluded.is_empty() {
            words += &format!(" other than {}", Vec::from_iter(excluded).join(" and "));
        }
        Some(words)
    }
}

#[cfg(test)]
mod tests {
    use furrow_api::{Policy, Subject};
    use serde_json::{Value, json};

    use super::*;

    fn missing(policy: Value, plan: Value, approvers: &[(&str, &[&str])]) -> Option<String> {
        let stack: Subject =
            serde_json::from_value(json!({"metadata": {}, "spec": {"source": {}}})).unwrap();
        let policy = Policy::new("p", serde_json::from_value(policy).unwrap());
        let mut spec = json!({"subject": furrow_api::SubjectRef::default(), "number": 1, "plan": furrow_api::Plan::default()});
        spec["plan"].as_object_mut().unwrap().extend(plan.as_object().cloned().unwrap_or_default());
        spec["approvals"] =
            approvers.iter().map(|(by, groups)| json!({"by": by, "groups": groups})).collect();
        let run = Run::new("r", serde_json::from_value(spec).unwrap());
        let merges = MergeAuthors::from([("merged".into(), "Ann-At-Forge".into())]);
        Governance::new(&stack, [&policy]).tally(&run, &merges).map(|tally| tally.missing)
    }

    fn people() -> Value {
        json!([
            {"name": "ann", "users": ["ann", "oidc:ann@example.com"], "forgeUsers": ["ann-at-forge"]},
            {"name": "bob", "users": ["bob"], "groups": ["dba"]},
        ])
    }

    #[test]
    fn one_person_counts_once_and_a_service_account_or_a_stranger_never() {
        let two = |people: Value, approvers: &[&str]| {
            let approvers = Vec::from_iter(approvers.iter().map(|by| (*by, &[][..])));
            missing(json!({"approvals": {"count": 2}, "people": people}), json!({}), &approvers)
                .unwrap()
        };
        assert_eq!(two(json!([]), &[]), "2 more approvers");
        assert_eq!(two(json!([]), &["ann", "ann", "system:serviceaccount:a:b"]), "1 more approver");
        assert_eq!(two(json!([]), &["ann", "eve"]), "");
        assert_eq!(two(people(), &["ann", "oidc:ann@example.com", "eve"]), "1 more approver");
        assert_eq!(two(people(), &["oidc:ann@example.com", "bob"]), "");
    }

    #[test]
    fn a_group_is_that_of_kubernetes_or_of_the_list_of_people() {
        let policy = json!({"approvals": {"groups": ["dba"]}, "people": people()});
        assert_eq!(
            missing(policy.clone(), json!({}), &[("ann", &["web"])]).unwrap(),
            "1 more approver from dba"
        );
        assert_eq!(missing(policy.clone(), json!({}), &[("ann", &["dba"])]).unwrap(), "");
        assert_eq!(missing(policy, json!({}), &[("bob", &[])]).unwrap(), "");
    }

    #[test]
    fn an_author_does_not_count_and_an_unknown_one_holds_the_run() {
        let of = |commit: Value, approver: &str| {
            let policy = json!({"approvals": {"notAuthor": true}, "people": people()});
            missing(policy, json!({"commits": [commit]}), &[(approver, &[])]).unwrap()
        };
        assert_eq!(
            of(json!({"id": "merged"}), "oidc:ann@example.com"),
            "1 more approver other than ann"
        );
        assert_eq!(of(json!({"id": "merged"}), "bob"), "");
        assert_eq!(
            of(json!({"id": "pushed", "signers": ["bob"]}), "bob"),
            "1 more approver other than bob"
        );
        assert!(of(json!({"id": "pushed"}), "bob").starts_with("an author of commit pushed"));
        let partly = |id| json!({"id": id, "signers": ["bob"], "unsigned": true});
        assert_eq!(of(partly("merged"), "bob"), "1 more approver other than ann and bob");
        assert!(of(partly("pushed"), "ann").starts_with("an author of commit pushed"));
    }

    #[test]
    fn a_rules_demand_holds_only_for_a_plan_that_does_not_pass_it() {
        let rule = json!({"name": "small", "expression": "true", "effect": "RequireApproval", "approvals": {"count": 3}});
        let of = |result: &str| {
            let verdict = json!({"rule": "p/small", "result": result, "message": ""});
            missing(json!({"rules": [rule]}), json!({"verdicts": [verdict]}), &[])
        };
        assert_eq!((of("Passed"), of("ApprovalRequired")), (None, Some("3 more approvers".into())));
    }
}
