//! The RunnerProfile that a Stack's orders run under, and which runners they may share.

use std::collections::BTreeSet;

use furrow_api::{Isolation, RunnerProfileSpec, StackKey, Subject};
use serde_json::json;

use crate::{Digest, Fingerprint, HashKey, Hasher};

/// A RunnerProfile, or the empty one of a Stack that has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// The namespace in which its pods run.
    pub namespace: String,
    /// Its name.
    pub name: Option<String>,
    /// Its spec.
    pub spec: RunnerProfileSpec,
}

/// What a Stack needs of a runner.
#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// The Stack's namespace, whose share of the runners it takes.
    pub tenant: String,
    /// Its name there.
    pub name: String,
    /// The code that the runner is exposed to: that of one repository in that namespace.
    pub origin: String,
    /// Only placements with the same group may share a runner.
    pub group: Digest,
    /// The profile.
    pub profile: Profile,
}

impl Profile {
    /// The profile of a Stack that has none.
    pub fn none(stack: &Subject) -> Self {
        Self { namespace: stack.key().namespace, ..Self::default() }
    }

    /// One for work that must have no credentials, whatever the namespace's default profile gives.
    pub fn without_identity(stack: &Subject) -> Self {
        let mut profile = Self::none(stack);
        profile.spec.pod_template = Some(json!({"spec": {"automountServiceAccountToken": false}}));
        profile
    }

    /// The service account, in this cluster, that the Stack's pods have.
    pub fn account(&self, stack: &Subject) -> StackKey {
        if self.spec.cluster.is_some() {
            return Self::none(stack).account(stack);
        }
        let template = self.spec.pod_template.as_ref();
        let patched = template.and_then(|pod| pod["spec"]["serviceAccountName"].as_str());
        let name = patched.or(self.spec.service_account_name.as_deref()).unwrap_or("default");
        StackKey { namespace: self.namespace.clone(), name: name.into() }
    }

    /// Adds the profile to a fingerprint. Like a credential, the profile may change without voiding an
    /// approval. The exception is its state volume, which counts as an input.
    pub fn mark(&self, key: &HashKey, fingerprint: &mut Fingerprint) {
        let extend = |digest: &mut String, more: serde_json::Value| {
            *digest = key.seal(&Hasher::default().part(&*digest).part(more.to_string()).digest());
        };
        if self.name.is_some() {
            extend(&mut fingerprint.credentials, json!([self.namespace, self.spec]));
        }
        if let Some(claim) = &self.spec.state_volume {
            extend(&mut fingerprint.inputs, json!([self.namespace, claim]));
        }
    }

    /// What the Stack needs of a runner under this profile. A module is code, so no runner is
    /// shared beyond one namespace, profile, repository and branch, or between namespaces that request resources.
    pub fn placement(&self, stack: &Subject) -> Placement {
        let key = stack.key();
        let source = stack.source_address().unwrap_or_else(|| key.name.clone());
        let requesters = BTreeSet::from_iter(stack.requests().into_iter().map(|one| one.namespace));
        let origin = requesters
            .iter()
            .fold(format!("{} {source}", key.namespace), |origin, one| format!("{origin} {one}"));
        let alone = (self.spec.isolation != Isolation::Repository).then_some(&stack.metadata.uid);
        // Whoever can push to one branch must not get at what a Stack on another is given.
        let branch = stack.spec.source().git.as_ref().map(|_| stack.spec.source().selector());
        let group =
            json!([origin, branch, alone, self.namespace, self.name, self.spec]).to_string();
        Placement {
            tenant: key.namespace,
            name: key.name,
            origin,
            group: Digest::of(group),
            profile: self.clone(),
        }
    }
}

impl Placement {
    /// Turns this into a placement for unmerged code, whose runner serves nothing else and has no shared cache.
    pub fn apart(mut self) -> Self {
        self.group = Hasher::default().part("apart").part(self.group.as_str()).digest();
        (self.profile.spec.isolation, self.profile.spec.provider_cache) = (Isolation::Run, None);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn group(namespace: &str, name: &str, url: &str, spec: serde_json::Value) -> Digest {
        let metadata = json!({"namespace": namespace, "name": name, "uid": name});
        let stack = json!({"metadata": metadata, "spec": {"source": {"git": {"url": url}}}});
        let profile = Profile { spec: serde_json::from_value(spec).unwrap(), ..Profile::default() };
        profile.placement(&serde_json::from_value(stack).unwrap()).group
    }

    #[test]
    fn a_runner_is_shared_only_within_a_namespace_a_profile_and_a_repository() {
        let first = group("shop", "a", "one", json!({}));
        assert_eq!(first, group("shop", "b", "one", json!({})));
        assert_ne!(first, group("web", "a", "one", json!({})));
        assert_ne!(first, group("shop", "a", "two", json!({})));
        assert_ne!(first, group("shop", "a", "one", json!({"serviceAccountName": "admin"})));
        let alone = |name| group("shop", name, "one", json!({"isolation": "Stack"}));
        assert_ne!(alone("a"), alone("b"));
    }

    #[test]
    fn namespaces_that_request_resources_share_no_runner() {
        let group = |requests: &str| {
            let metadata =
                json!({"namespace": "platform", "annotations": {"furrow.dev/requests": requests}});
            let stack = json!({"metadata": metadata, "spec": {"source": {"git": {"url": "one"}}}});
            Profile::default().placement(&serde_json::from_value(stack).unwrap()).group
        };
        assert_eq!(group("shop/a"), group("shop/b,shop/c"));
        assert_ne!(group("shop/a"), group("web/a"));
        assert_ne!(group("shop/a"), group("shop/a,web/a"));
    }
}
