//! Writing, suspending and deleting the Stack of a `Terraform` object.

use std::collections::BTreeMap;

use furrow_api::{ApprovalMode, OnDelete, Reason, Subject, names};
use furrow_client::{fronts, takeover};
use furrow_compat::{Front, PROFILE, Translation};
use furrow_flow::Error;
use kube::ResourceExt;
use kube::api::{Api, DeleteParams};
use serde_json::json;

use super::Fronts;
use crate::kubernetes::post_params;

/// An annotation: the token of each of the object's requests that has been passed on, in JSON.
const PASSED_ON: &str = "furrow.dev/passed-on";

/// Requests a sync of the Stack if the object has a new request. Otherwise the sync annotation is left alone, so a
/// sync that a person requested on the Stack itself is kept.
fn pass_on(front: &Front, stack: &mut Subject) {
    let before =
        stack.annotations().get(PASSED_ON).and_then(|json| serde_json::from_str(json).ok());
    let mut tokens: BTreeMap<String, String> = before.unwrap_or_default();
    for (key, token) in front.requests() {
        if tokens.insert(key.into(), token.clone()).as_ref() != Some(&token) {
            let passed_on = json!(tokens).to_string();
            let sync = names::short_hash(&[&passed_on], 16);
            stack
                .annotations_mut()
                .extend([(names::SYNC.into(), sync), (PASSED_ON.into(), passed_on)]);
        }
    }
}

impl Fronts {
    fn stacks(&self, stack: &Subject) -> Api<Subject> {
        furrow_client::subjects::stacks(&self.client, &stack.key().namespace)
    }

    /// Replaces the Stack if `wanted` differs from `found`. Unlike a server-side apply, a replace can't recreate a
    /// Stack that has just been deleted.
    async fn replace(&self, found: &Subject, wanted: Subject) -> Result<Subject, Error> {
        if (&found.spec, &found.metadata) == (&wanted.spec, &wanted.metadata) {
            return Ok(wanted);
        }
        Ok(self.stacks(found).replace(&found.name_any(), &post_params(), &wanted).await?)
    }

    /// Makes the Stack as the translation has it, unless it is so.
    pub(super) async fn write(
        &self,
        front: &Front,
        translation: &Translation,
        found: Option<Subject>,
    ) -> Result<Subject, Error> {
        let wanted = &translation.stack;
        self.provide(translation).await?;
        let mut stack = found.clone().unwrap_or_else(|| wanted.clone());
        stack.spec = wanted.spec.clone();
        stack.labels_mut().extend(wanted.labels().clone());
        match names::shard(&front.object) {
            Some(shard) => stack.labels_mut().insert(names::SHARD.into(), shard.into()),
            None => stack.labels_mut().remove(names::SHARD),
        };
        for key in [names::FRONT_UID, names::FRONT_KEEP] {
            stack
                .annotations_mut()
                .extend(wanted.annotations().get(key).map(|value| (key.into(), value.clone())));
        }
        // A deletion that was given up must not destroy what this object has now.
        stack.annotations_mut().retain(|key, _| key != names::DISMISSED || front.is_deleting());
        pass_on(front, &mut stack);
        let stack = match &found {
            Some(found) => self.replace(found, stack).await?,
            None => {
                takeover::untie(&self.client, front, translation).await?;
                // Without the finalizer, a Stack deleted before its first reconcile would destroy nothing.
                stack.finalizers_mut().push(names::FINALIZER.into());
                self.stacks(&stack).create(&post_params(), &stack).await?
            }
        };
        if found
            .as_ref()
            .is_some_and(|found| found.labels().get(PROFILE) != stack.labels().get(PROFILE))
        {
            self.sweep(front.system, &front.key().namespace).await?;
        }
        let is_new = found.is_none_or(|found| found.generation() != stack.generation());
        if is_new && !translation.differences.is_empty() && !front.is_deleting() {
            self.tell(
                front,
                Reason::Translated,
                &format!("As a Stack, {}", translation.differences.join("; ")),
            )
            .await;
        }
        Ok(stack)
    }

    /// Keeps the Stack from going on with a spec that is no longer the object's.
    pub(super) async fn suspend(&self, stack: Option<Subject>) -> Result<Option<Subject>, Error> {
        let Some(found) = stack else { return Ok(None) };
        let mut stack = found.clone();
        *stack.spec.editable().suspend = true;
        self.replace(&found, stack).await.map(Some)
    }

    /// Deletes the Stack of a deleted object, so that it acts on `onDelete`.
    pub(super) async fn dismiss(
        &self,
        front: &mut Front,
        found: Subject,
    ) -> Result<Subject, Error> {
        let mut stack = found.clone();
        stack.annotations_mut().insert(names::DISMISSED.into(), String::new());
        // These are read even of a spec that is refused.
        let spec = stack.spec.editable();
        *spec.on_delete = if front.destroys() { OnDelete::Destroy } else { OnDelete::Keep };
        *spec.suspend = front.is_suspended();
        if *spec.approval == ApprovalMode::Manual && front.destroys_unasked() {
            *spec.approval = ApprovalMode::Auto;
        }
        let stack = self.replace(&found, stack).await?;
        // This annotation distinguishes an object whose Stack has finished deleting from one that never had a
        // Stack.
        if !front.object.annotations().contains_key(names::DISMISSED) {
            fronts::patch(
                &self.client,
                front,
                json!({"metadata": {"annotations": {names::DISMISSED: ""}}}),
            )
            .await?;
        }
        self.delete(&stack).await.map(|()| stack)
    }

    /// Deletes the Stack of an object whose finalizer someone took off. That keeps its resources,
    /// even if their destroy has been planned.
    pub(super) async fn abandon(&self, found: Option<Subject>) -> Result<(), Error> {
        let Some(found) = found else { return Ok(()) };
        let mut stack = found.clone();
        stack.annotations_mut().remove(names::DISMISSED);
        self.delete(&self.replace(&found, stack).await?).await
    }

    async fn delete(&self, stack: &Subject) -> Result<(), Error> {
        if stack.is_deleting() {
            return Ok(());
        }
        let params = DeleteParams::default().preconditions(kube::api::Preconditions {
            uid: stack.uid(),
            resource_version: stack.resource_version(),
        });
        furrow_store::delete(&self.stacks(stack), &stack.name_any(), &params).await
    }
}
