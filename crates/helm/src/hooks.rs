//! A chart's hooks in a plan. Each that will run is named, whether or not it has changed.

use furrow_api::ChangeAction;
use serde_json::Value;

use crate::change::Change;
use crate::review::Reviewed;
use crate::{Object, fields};

pub(crate) const INSTALL: [&str; 2] = ["pre-install", "post-install"];
pub(crate) const UPGRADE: [&str; 2] = ["pre-upgrade", "post-upgrade"];
pub(crate) const DELETE: [&str; 2] = ["pre-delete", "post-delete"];
pub(crate) const ROLLBACK: [&str; 2] = ["pre-rollback", "post-rollback"];
pub(crate) const TEST: [&str; 2] = ["test", "test-success"];

fn has_word(list: &str, words: &[&str]) -> bool {
    list.split(',').any(|one| words.iter().any(|word| one.trim().eq_ignore_ascii_case(word)))
}

impl Object {
    /// Whether it is a hook for one of these events.
    pub(crate) fn runs_at(&self, events: &[&str]) -> bool {
        self.hook().is_some_and(|own| has_word(own, events))
    }

    fn has_delete_policy(&self, policy: &str) -> bool {
        let own = self.value["metadata"]["annotations"]["helm.sh/hook-delete-policy"].as_str();
        // Helm never deletes a CRD that is a hook.
        self.defines().is_none() && has_word(own.unwrap_or("before-hook-creation"), &[policy])
    }
}

/// Describes the change to a hook that is new or differs from the recorded one. Helm recreates a hook each time, so
/// it is compared with the record and not with the cluster.
pub(crate) fn changed(hook: &Reviewed, recorded: Option<&Object>) -> Change {
    let change = match recorded {
        Some(old) => Change::update(hook, &fields::of(&old.value), &fields::of(&hook.object.value)),
        None => Change::create(hook),
    };
    named(change, &hook.object)
}

/// A hook that is as it was recorded.
pub(crate) fn unchanged(hook: &Reviewed) -> Change {
    let none = fields::Fields::new();
    named(Change { action: ChangeAction::Run, ..Change::update(hook, &none, &none) }, &hook.object)
}

fn named(change: Change, hook: &Object) -> Change {
    Change { is_hook: true, ..change }
        .noting(format!("a hook for {}", hook.hook().unwrap_or_default()))
}

/// Adds what running the hook does to the object of its name, which is `live`.
pub(crate) fn run(mut change: Change, hook: &Reviewed, live: Option<&Value>) -> Change {
    change.runs = true;
    if hook.object.has_delete_policy("before-hook-creation")
        && let Some(live) = live
    {
        change = change.noting("the one that exists is deleted first");
        // What others have put in a ConfigMap or a Secret is lost with it.
        if hook.object.id.group.is_empty()
            && ["ConfigMap", "Secret"].contains(&&*hook.object.id.kind)
        {
            let [before, after] = [live, &hook.object.value].map(|object| {
                let mut fields = fields::of(object);
                fields.retain(|path, _| {
                    path.starts_with(&["data"]) || path.starts_with(&["binaryData"])
                });
                fields
            });
            change.replace_fields_under(&["data", "binaryData"], before, after);
        }
    }
    if hook.object.has_delete_policy("hook-succeeded") {
        change = change.noting("deleted once it has succeeded");
    }
    change
}
