//! Choosing a resource's definition.

use std::cmp::Reverse;

use furrow_api::{Candidate, Criteria, Reason, RequestContext, ResourceDefinition};
use kube::ResourceExt;

use super::Identity;
use super::descriptor::DEFAULT_CLASS;
use crate::Problem;

/// The weight of an entry that matches, or else the fields that don't. Each field outweighs all
/// those after it. No value of the entry's is told: it may name another team's application.
fn weigh(
    criteria: &Criteria,
    resource: &Identity,
    context: &RequestContext,
) -> Result<(i32, String), Vec<&'static str>> {
    let fields = [
        ("class", 0, criteria.class.as_deref().or(Some(DEFAULT_CLASS)), Some(&resource.class)),
        ("id", 8, criteria.id.as_deref(), Some(&resource.id)),
        ("env", 4, criteria.env.as_deref(), Some(&context.env)),
        ("app", 2, criteria.app.as_deref(), Some(&context.app)),
        ("envType", 1, criteria.env_type.as_deref(), context.env_type.as_ref()),
    ];
    let (mut total, mut same, mut other) = (0, Vec::new(), Vec::new());
    for (name, weight, wanted, own) in fields {
        match wanted {
            Some(wanted) if own.is_some_and(|own| own == wanted) => {
                total += weight;
                same.push(format!("{name} {wanted}"));
            }
            Some(_) => other.push(name),
            None => {}
        }
    }
    if other.is_empty() { Ok((total, same.join(", "))) } else { Err(other) }
}

/// Each definition of the resource's type, the best first.
pub(super) fn candidates(
    definitions: &[ResourceDefinition],
    resource: &Identity,
    context: &RequestContext,
) -> Vec<Candidate> {
    let judge = |definition: &ResourceDefinition| {
        let entries = definition.spec.criteria.iter().map(|entry| weigh(entry, resource, context));
        let best = entries.max_by_key(|entry| match entry {
            Ok((weight, _)) => (Some(*weight), Reverse(0)),
            Err(other) => (None, Reverse(other.len())),
        });
        let (weight, why) = match best {
            Some(Ok((weight, same))) => (Some(weight), format!("matches {same}")),
            Some(Err(other)) => (None, format!("is for another {}", other.join(" and "))),
            None => (None, "has no criteria".into()),
        };
        Candidate { definition: definition.name_any(), weight, why }
    };
    let mut all =
        Vec::from_iter(definitions.iter().filter(|one| one.spec.kind == resource.kind).map(judge));
    all.sort_by_key(|one| (Reverse(one.weight), one.definition.clone()));
    all
}

/// Returns the name of the definition that matches best. The problem's message is meant to follow the
/// resource's name.
pub(super) fn choose<'a>(
    candidates: &'a [Candidate],
    context: &RequestContext,
) -> Result<&'a str, Problem> {
    let best = candidates.first().and_then(|first| first.weight);
    let all = |some: &[Candidate]| {
        Vec::from_iter(some.iter().map(|one| format!("{} {}", one.definition, one.why))).join("; ")
    };
    let (platform, count) = (
        &context.platform,
        candidates.iter().filter(|one| best.is_some() && one.weight == best).count(),
    );
    let (reason, message) = match &candidates[..count] {
        [only] => return Ok(&only.definition),
        [] if candidates.is_empty() => (
            Reason::NoDefinition,
            format!("the namespace {platform} has no ResourceDefinition of its type"),
        ),
        [] => (
            Reason::NoDefinition,
            format!(
                "no ResourceDefinition in {platform} has spec.criteria that match: {}",
                all(candidates)
            ),
        ),
        tied => (
            Reason::InvalidDefinition,
            format!(
                "ResourceDefinitions tie: {}. Make the spec.criteria of one more specific",
                all(tied)
            ),
        ),
    };
    Err(Problem::new(reason, message))
}
