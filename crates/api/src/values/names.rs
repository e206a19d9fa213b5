//! The names of labels, annotations and the objects that Furrow makes.

use kube::ResourceExt;
use sha2::{Digest, Sha256};

use crate::{StackKey, SubjectKind};

/// The API version of every kind.
pub const API_VERSION: &str = "furrow.dev/v1";
/// Keeps a Stack until `onDelete` has been acted on.
pub const FINALIZER: &str = "furrow.dev/finalizer";
/// An annotation: each new value asks for a fetch and a plan now, and lifts any hold.
pub const SYNC: &str = "furrow.dev/sync";
/// An annotation: each new value stops what the Stack is doing or waiting for.
pub const CANCEL: &str = "furrow.dev/cancel";
/// An annotation that suspends the Stack. Its value is the reason, and may be empty.
pub const SUSPEND: &str = "furrow.dev/suspend";
/// An annotation: the time, in RFC 3339, at which [`SUSPEND`] ends.
pub const SUSPEND_UNTIL: &str = "furrow.dev/suspend-until";
/// A label on Runs, diffs and logs: the UID of their subject.
pub const SUBJECT_UID: &str = "furrow.dev/subject-uid";
/// An annotation on Runs and outputs Secrets: their subject, as `KIND/NAME`.
pub const SUBJECT: &str = "furrow.dev/subject";
/// The start of an annotation that asks for a state operation. The rest is the state operation's id, and the value
/// is the name of whoever asks.
pub const STATE_OPERATION: &str = "errand.furrow.dev/";
/// The column of `kubectl get stacks -o wide` that names the Stack of the first entry in `spec.moves`.
pub const MOVES_COLUMN: &str = "Moves From";
/// An annotation: the resources in the state are the Stack's to destroy, although it has never planned.
pub const OWNS_STATE: &str = "furrow.dev/owns-state";
/// An annotation: when the Stack is deleted, its state is removed for good, and its resources stay.
/// The value is the type of the module's own backend, if the state is in one.
pub const DISCARD_STATE: &str = "furrow.dev/discard-state";
/// An annotation on a StackSet's new Stack: a comma-separated list of the Stacks that were leaving the set when
/// this one was created.
pub const CAME_AFTER: &str = "furrow.dev/came-after";
/// A label on a runner's pod whose profile names a service account.
pub const HAS_ACCOUNT: &str = "furrow.dev/service-account";
/// A label on the ConfigMap that lists a state with no Stack: the namespace of that state.
pub const ORPHAN: &str = "furrow.dev/orphan";
/// An annotation on an object or its Namespace: the other namespaces that may refer to it.
pub const ALLOW_REFERENCES: &str = "furrow.dev/allow-references-from";
/// An annotation on a Namespace: the other namespaces whose Stacks may write outputs in it.
pub const ACCEPT_OUTPUTS: &str = "furrow.dev/accept-outputs-from";
/// An annotation beside [`SUBJECT`], on outputs that are in another namespace than their Stack.
pub const SUBJECT_NAMESPACE: &str = "furrow.dev/subject-namespace";
/// A label on a Stack or a Release, or on what makes one: the controller that serves it.
pub const SHARD: &str = "furrow.dev/shard";
/// A label on a Secret in Furrow's own namespace: notifications go to it, as `slack` or `webhook`.
pub const NOTIFY: &str = "furrow.dev/notify";
/// Labels on a StackSet's Stack: the set, and the environment.
pub const SET: &str = "furrow.dev/stack-set";
/// See [`SET`].
pub const ENVIRONMENT: &str = "furrow.dev/environment";
/// An annotation on a generated Stack: its parent means it to go, so `onDelete` is acted on.
pub const DISMISSED: &str = "furrow.dev/dismissed";
/// An annotation on a StackSet's Stack: the digest of the inputs that it may go ahead with, or else
/// what it waits for, in JSON.
pub const PROMOTION: &str = "furrow.dev/promotion";
/// An annotation on a StackSet's Stack: a time, after which the set wants its inputs read again.
pub const ROLL_CALL: &str = "furrow.dev/roll-call";
/// A label on what is made for another system's `Terraform` object: that system's name.
pub const FRONT: &str = "furrow.dev/front";
/// An annotation on such a Stack: the object's UID.
pub const FRONT_UID: &str = "furrow.dev/front-uid";
/// An annotation on such a Stack: how to have the object keep its resources when it is deleted.
pub const FRONT_KEEP: &str = "furrow.dev/front-keep";
/// Labels on a Namespace: the application, the environment and its type, for the requests in it.
pub const APP: &str = "furrow.dev/app";
/// See [`APP`].
pub const ENV: &str = "furrow.dev/env";
/// See [`APP`].
pub const ENV_TYPE: &str = "furrow.dev/env-type";
/// A label on a Namespace: the namespace whose ResourceDefinitions serve it, if that is not the default one.
pub const PLATFORM: &str = "furrow.dev/platform";
/// The default namespace of ResourceDefinitions, unless the operator names another.
pub const DEFAULT_PLATFORM: &str = "furrow-platform";
/// A label on what is made for a requested resource, beside [`APP`] and [`ENV`]: its Stack's name.
pub const RESOURCE: &str = "furrow.dev/resource";
/// An annotation on that Stack: the requests that it serves, each as `NAMESPACE/NAME`, with commas.
pub const REQUESTS: &str = "furrow.dev/requests";
/// An annotation on a requested resource's Stack: a comma-separated `NAME=APPLIES` for each Stack whose outputs are
/// written into its spec. It waits while one of them has been applied more often than `APPLIES` says.
pub const FILLED_FROM: &str = "furrow.dev/filled-from";
/// An annotation: another tool had the Stack's resources, so its first plan is applied by policy
/// only if it removes nothing. With the value [`WAS_APPLIED`], only if the state has resources, too.
pub const TAKEN_OVER: &str = "furrow.dev/taken-over";
/// See [`TAKEN_OVER`].
pub const WAS_APPLIED: &str = "applied";
/// An environment variable of a runner's, with which it also prints its orders' logs.
pub const PRINT_LOGS: &str = "FURROW_RUNNER_PRINT_LOGS";
/// An environment variable that stops a runner from cleaning its home folder between orders, since they are all for
/// one Stack.
pub const KEEP_HOME: &str = "FURROW_RUNNER_KEEP_HOME";
/// The RunnerProfile of the Stacks that name none, if their namespace has it.
pub const DEFAULT_PROFILE: &str = "default";
/// The start of the types of the Secrets that are Furrow's own, and that no spec may read.
pub const OWN_SECRETS: &str = "furrow.dev/";
/// The start of the environment variables that only a runner itself may see.
pub const RUNNER_VARIABLES: &str = "FURROW_RUNNER_";
/// The start of the environment variables that say how to reach the store's bucket.
pub const STORE_VARIABLES: &str = "FURROW_STORE_";
/// The prefix of the environment variables that say how to reach the bucket that the store is moved from.
pub const OLD_STORE_VARIABLES: &str = "FURROW_OLD_STORE_";
/// The prefix of the environment variables for the backup bucket, and for the backups' passphrase.
pub const BACKUP_VARIABLES: &str = "FURROW_BACKUP_";
/// The ConfigMap, in Furrow's own namespace, that says where the store is.
pub const STORE_LOCATION: &str = "furrow-store";
/// The folder in a runner's pod under which a state volume has `NAMESPACE/NAME`.
pub const STATE_VOLUME: &str = "/furrow-state";
/// The container, in a runner's pod, that is the runner.
pub const RUNNER_CONTAINER: &str = "runner";
/// The field manager and Event source.
pub const MANAGER: &str = "furrow";

/// What Kubernetes allows as the name of a Secret or ConfigMap.
pub(crate) const OBJECT_NAME: &str =
    "^[a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*$";

/// What Kubernetes allows as the name of a namespace.
pub(crate) const NAMESPACE_NAME: &str = "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$";

/// The first `length` hex digits of a hash of the parts.
pub fn short_hash(parts: &[&str], length: usize) -> String {
    let mut hash = hex::encode(Sha256::digest(parts.join("\0")));
    hash.truncate(length);
    hash
}

/// At most `length` characters from the start of `name`, fit to begin a DNS label.
pub fn stem(name: &str, length: usize) -> String {
    let stem: String =
        name.chars().take(length).map(|c| if c == '.' || c == '/' { '-' } else { c }).collect();
    stem.trim_end_matches('-').to_owned()
}

/// The subject that an object's [`SUBJECT`] annotation names.
pub fn subject_of(object: &impl ResourceExt) -> Option<StackKey> {
    let (kind, name) = object.annotations().get(SUBJECT)?.split_once('/')?;
    let kind = SubjectKind::ALL.into_iter().find(|known| known.to_string() == kind)?;
    Some(kind.key(StackKey { name: name.into(), ..StackKey::of(object) }))
}

/// The shard that serves an object, unless the main controller does.
pub fn shard(object: &impl ResourceExt) -> Option<&str> {
    object.labels().get(SHARD).map(String::as_str).filter(|name| !name.is_empty())
}

/// The volume, in a runner's pod, of a claim that its profile names.
pub fn claim_volume(claim: &str) -> String {
    format!("claim-{}", short_hash(&[claim], 8))
}

/// The ConfigMap with a Run's diff.
pub fn diff(run: &str) -> String {
    format!("{run}-diff")
}

/// The ConfigMap with a Run's log.
pub fn log(run: &str) -> String {
    format!("{run}-log")
}

/// The ConfigMap that lists a state with no Stack, or a Release that went with its namespace.
pub fn orphan(stack: &StackKey, workspace: &str) -> String {
    let mut parts = vec![&*stack.namespace, &stack.name];
    parts.extend((workspace != "default").then_some(workspace));
    format!("orphan-{}-{}", stem(&stack.name, 40), short_hash(&parts, 12))
}
