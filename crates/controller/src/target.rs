//! What the work queue can reconcile.
//!
//! Whatever wakes something, such as a source's poller or the index of readers, knows it only by a
//! [`StackKey`]. This is the one place that writes a target as a key and reads it back. Each prefix
//! has a slash and a capital letter, and so is in the key of no Stack or Release.

use furrow_api::{RequestContext, StackKey};
use furrow_compat::System;

const SET: &str = "StackSet/";
const FRONT: &str = "Terraform.";
const REQUESTS: &str = "ResourceRequest/";

/// What one reconcile is of.
pub(crate) enum Target {
    /// A Stack or a Release.
    Subject(StackKey),
    /// A StackSet.
    Set(StackKey),
    /// Another system's `Terraform` object.
    Front(System, StackKey),
    /// Some ResourceRequests.
    Requests(Scope),
}

/// The ResourceRequests that are reconciled together.
#[derive(Clone)]
pub(crate) enum Scope {
    /// Those of a namespace, whose environment is not known yet.
    Namespace(String),
    /// Those of an environment, whose type is not known yet.
    Environment(RequestContext),
}

impl Target {
    /// The key under which it is woken.
    pub fn key(self) -> StackKey {
        let (namespace, name) = match self {
            Self::Subject(key) => return key,
            Self::Set(key) => (key.namespace, format!("{SET}{}", key.name)),
            Self::Front(system, key) => (key.namespace, format!("{FRONT}{system}/{}", key.name)),
            Self::Requests(Scope::Namespace(namespace)) => (namespace, REQUESTS.into()),
            Self::Requests(Scope::Environment(RequestContext { platform, app, env, .. })) => {
                (platform, format!("{REQUESTS}{app}/{env}"))
            }
        };
        StackKey { namespace, name }
    }

    /// What a key stands for.
    pub fn of(key: &StackKey) -> Self {
        let namespace = key.namespace.clone();
        if let Some(name) = key.name.strip_prefix(SET) {
            return Self::Set(StackKey { namespace, name: name.into() });
        }
        if let Some((system, name)) =
            key.name.strip_prefix(FRONT).and_then(|rest| rest.split_once('/'))
            && let Ok(system) = system.parse()
        {
            return Self::Front(system, StackKey { namespace, name: name.into() });
        }
        match key.name.strip_prefix(REQUESTS).map(|rest| rest.split_once('/')) {
            Some(Some((app, env))) => Self::Requests(Scope::Environment(RequestContext {
                platform: namespace,
                app: app.into(),
                env: env.into(),
                env_type: None,
            })),
            Some(None) => Self::Requests(Scope::Namespace(namespace)),
            None => Self::Subject(key.clone()),
        }
    }
}

impl Scope {
    /// The key under which it is woken.
    pub fn key(&self) -> StackKey {
        Target::Requests(self.clone()).key()
    }
}
