//! Finding the RunnerProfile that a Stack's orders run under.

use furrow_api::{Reason, Subject};
use furrow_core::{Problem, Profile};

use crate::Parts;

pub(crate) async fn find(parts: &Parts, stack: &Subject) -> Result<Profile, Problem> {
    let (wanted, own) = (stack.spec.profile(), stack.key().namespace);
    let spec = match parts.values.profile(stack).await? {
        Some(spec) => spec,
        None if stack.spec.runner_profile().is_none() => return Ok(Profile::none(stack)),
        None => return Err(Problem::missing("RunnerProfile", &wanted, "spec.runnerProfile")),
    };
    if let Some(violation) = spec.violations().first() {
        return Err(Problem::new(
            Reason::InvalidSpec,
            format!("RunnerProfile {wanted}: {violation}"),
        ));
    }
    if !parts.pool.launcher.has_pods()
        && let Some(field) = spec.pod_field()
    {
        let message = format!(
            "RunnerProfile {wanted} sets {field}, which needs pods, and this controller has process runners"
        );
        return Err(Problem::new(Reason::InvalidSpec, message));
    }
    Ok(Profile { namespace: wanted.namespace_or(&own).into(), name: Some(wanted.name), spec })
}
