//! Choosing which versions of the engine and the providers a plan may use.

use furrow_api::{Constraint, Operation, Reason, Stack, Version};
use furrow_core::{LockFile, Problem, Toolchain};
use furrow_source::Module;

/// What a runner is told of versions.
pub(crate) struct Versions {
    /// The engines that it may use.
    pub engine: Constraint,
    /// Whether that is the one in use, and not all that are allowed.
    pub kept: bool,
    /// The providers to keep where the module's lock file has no word.
    pub providers: LockFile,
}

/// The versions of the engine that the spec and the module both allow.
pub(crate) fn allowed(stack: &Stack, module: &Module) -> Result<Constraint, Problem> {
    let engine = &stack.spec.engine;
    let (asked, required) =
        (engine.constraint().unwrap_or_default(), module.required_version(engine.name));
    let (name, supported) = (engine.name, engine.name.supported());
    let both = asked.clone().and(&required);
    let message = match both.exact() {
        Some(version) if !supported.allows(version) => {
            format!("{name:?} {version} is asked for, and Furrow needs {supported}")
        }
        Some(version) if !both.allows(version) => format!(
            "No version of {name:?} fits both spec.engine.version ({asked}) and the module's required_version ({required})"
        ),
        Some(_) => return Ok(both),
        None => return Ok(both.and(&supported)),
    };
    Err(Problem::new(Reason::InvalidSpec, message))
}

/// Keeps to what is `in_use`, as far as that is still allowed and no upgrade is asked for.
pub(crate) fn versions(
    stack: &Stack,
    allowed: &Constraint,
    in_use: Option<&Toolchain>,
    operation: Option<&Operation>,
) -> Versions {
    let upgrades = operation.is_some_and(|operation| operation.upgrade);
    let in_use = in_use.filter(|in_use| !upgrades && in_use.engine.name == stack.spec.engine.name);
    let kept = in_use
        .and_then(|in_use| Version::parse(&in_use.engine.version).ok())
        .filter(|version| allowed.allows(version));
    Versions {
        kept: kept.is_some(),
        engine: kept.map_or_else(|| allowed.clone(), Constraint::exactly),
        providers: in_use.map(|in_use| in_use.providers.clone()).unwrap_or_default(),
    }
}
