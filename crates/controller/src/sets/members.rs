//! Writing and dismissing the Stacks of one StackSet.

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::{ApprovalMode, Reason, StackKey, StackSet, Subject, names};
use furrow_client::subjects;
use furrow_core::reconcile::promotion;
use furrow_core::reconcile::set::Wanted;
use furrow_core::{Digest, Problem};
use furrow_flow::Error;
use kube::api::{DeleteParams, Patch, PatchParams};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use crate::kubernetes::patch_params;

/// The field manager of what comes from the template. What others set on a Stack stays.
const MANAGER: &str = "furrow-stack-set";
/// An annotation: a digest of what was last written from the template.
const WRITTEN: &str = "furrow.dev/template";

pub(super) struct Members<'a> {
    client: Client,
    set: &'a StackSet,
    /// Of both kinds, since the template's may have changed.
    pub stacks: BTreeMap<StackKey, Subject>,
    /// Those that can't be read, and why.
    pub unreadable: BTreeMap<StackKey, String>,
    /// The names of the first few that are no longer wanted.
    leaving: Vec<String>,
}

impl<'a> Members<'a> {
    pub async fn list(client: &Client, set: &'a StackSet) -> Result<Self, Error> {
        let (namespace, selector) = (set.namespace(), format!("{}={}", names::SET, set.name_any()));
        let found = match set.name_any().len() {
            ..=63 => subjects::list(client, namespace.as_deref(), Some(&selector)).await?,
            // No label can have so long a name, and the set says so.
            _ => subjects::Listed::default(),
        };
        Ok(Self {
            client: client.clone(),
            set,
            stacks: found.stacks.into_iter().map(|stack| (stack.key(), stack)).collect(),
            unreadable: found.unreadable.into_iter().collect(),
            leaving: Vec::new(),
        })
    }

    /// Records the Stacks that are no longer wanted, since a new Stack may be one of them under another name.
    pub fn expect(&mut self, wanted: &[Wanted]) {
        const MOST: usize = 20;
        let kept = BTreeSet::from_iter(wanted.iter().map(|one| self.key(one)));
        let leaving =
            self.stacks.keys().filter(|key| !kept.contains(key) && key.kind().has_state());
        self.leaving = leaving.take(MOST).map(|key| key.name.clone()).collect();
    }

    /// Fails if one can't be read.
    pub fn check(&self) -> Result<(), Problem> {
        let Some((key, why)) = self.unreadable.first_key_value() else { return Ok(()) };
        let message = format!("The {} {} can't be read: {why}", key.kind(), key.bare());
        Err(Problem::new(Reason::InvalidSpec, message))
    }

    pub fn key(&self, wanted: &Wanted) -> StackKey {
        let own = StackKey { name: wanted.name.clone(), ..StackKey::of(self.set) };
        self.set.spec.template.kind.key(own)
    }

    async fn patch(&self, stack: &Subject, patch: Value) -> Result<Subject, Error> {
        Ok(subjects::patch(&self.client, &stack.key(), &patch_params(), Patch::Merge(patch))
            .await?)
    }

    pub async fn annotate(
        &self,
        stack: &Subject,
        key: &str,
        value: Option<&str>,
    ) -> Result<Subject, Error> {
        self.patch(stack, json!({"metadata": {"annotations": {key: value}}})).await
    }

    /// Makes the Stack as it is wanted, unless it is so.
    pub async fn write(&mut self, wanted: &Wanted) -> Result<Subject, Problem> {
        let (name, kind) = (&wanted.name, self.set.spec.template.kind);
        let key = self.key(wanted);
        let (api, mut known) =
            (subjects::api_of(&self.client, &key), self.stacks.get(&key).cloned());
        let refuse = |why: String| {
            Problem::new(
                Reason::InvalidSpec,
                format!(
                    "The {kind} of the environment {} can't be written: {why}",
                    wanted.environment
                ),
            )
        };
        if known.is_none() && api.get_metadata_opt(name).await.map_err(Error::from)?.is_some() {
            return Err(refuse(format!(
                "{name} exists, and is not the set's. To hand it over, label it {}={}",
                names::SET,
                self.set.name_any()
            )));
        }
        // An environment that comes back keeps its resources: its Stack goes at once, and is made again.
        if let Some(stack) =
            known.as_ref().filter(|stack| stack.annotations().contains_key(names::DISMISSED))
        {
            known = Some(self.annotate(stack, names::DISMISSED, None).await?);
        }
        let word =
            known.as_ref().and_then(|stack| stack.annotations().get(names::PROMOTION).cloned());
        let is_ordered = self.set.spec.promotion.is_some();
        if word.is_some()
            && !is_ordered
            && let Some(stack) = known.as_ref()
        {
            known = Some(self.annotate(stack, names::PROMOTION, None).await?);
        }
        let mut manifest = wanted.manifest.clone();
        if let Some(shard) = names::shard(self.set)
            && manifest["metadata"]["labels"][names::SHARD].is_null()
        {
            manifest["metadata"]["labels"][names::SHARD] = shard.into();
        }
        let digest = format!("{:.16}", Digest::of(format!("{manifest} {is_ordered}")).as_str());
        let members = self.set.status.iter().flat_map(|status| &status.stacks);
        let generation =
            members.into_iter().find(|member| member.name == *name).map(|member| member.generation);
        let stands = |stack: &Subject| {
            stack.annotations().get(WRITTEN) == Some(&digest)
                && generation == Some(stack.generation())
        };
        // It may be planned before any reconcile has seen the others go.
        if known.is_none() && !self.leaving.is_empty() {
            manifest["metadata"]["annotations"][names::CAME_AFTER] = self.leaving.join(",").into();
        }
        if let Some(stack) = known.filter(|stack| stands(stack) || stack.is_deleting()) {
            return Ok(stack);
        }
        manifest["metadata"]["annotations"][WRITTEN] = digest.into();
        if is_ordered {
            // In the same write as the spec, or a change could be applied before the set has seen it.
            manifest["metadata"]["annotations"][names::PROMOTION] =
                word.unwrap_or(promotion::Wait::Unseen.annotation()).into();
        }
        match subjects::patch(
            &self.client,
            &key,
            &PatchParams::apply(MANAGER).force(),
            Patch::Apply(manifest),
        )
        .await
        {
            Err(kube::Error::Api(status)) if matches!(status.code, 400 | 422 | 500) => {
                Err(refuse(status.message))
            }
            written => Ok(written.map_err(Error::from)?),
        }
    }

    /// Deletes every Stack but the `kept`, and returns them. None is destroyed without an approval:
    /// a slip in a list, a folder that was moved or a set that was renamed must not cost an environment.
    pub async fn dismiss_but(&self, kept: &[Subject]) -> Result<Vec<Subject>, Problem> {
        let leaves = |stack: &&Subject| kept.iter().all(|kept| kept.key() != stack.key());
        let leaving: Vec<Subject> = self.stacks.values().filter(leaves).cloned().collect();
        for stack in &leaving {
            if !stack.annotations().contains_key(names::DISMISSED) {
                let asks = stack.spec.approval() != ApprovalMode::Never;
                let spec = if asks { json!({"approval": ApprovalMode::Manual}) } else { json!({}) };
                self.patch(
                    stack,
                    json!({"metadata": {"annotations": {names::DISMISSED: ""}}, "spec": spec}),
                )
                .await?;
            }
            if !stack.is_deleting() {
                furrow_store::delete(
                    &subjects::api_of(&self.client, &stack.key()),
                    &stack.name_any(),
                    &DeleteParams::default(),
                )
                .await?;
            }
        }
        Ok(leaving)
    }
}
