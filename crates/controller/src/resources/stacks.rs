//! Writing and dismissing the Stacks of one environment's resources, with their profiles and Secrets.

use std::collections::BTreeMap;

use furrow_api::{
    ApprovalMode, Reason, RequestContext, RunnerProfile, Stack, StackKey, Subject, names,
};
use furrow_client::lists;
use furrow_core::Problem;
use furrow_core::reconcile::dependencies;
use furrow_core::resources::{Blueprint, Graph, Identity, Resolved, Value};
use furrow_flow::Error;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{Api, DeleteParams, ListParams, ObjectMeta};

use super::Resources;
use crate::stack_api::post_params;
use crate::tenancy::Namespaced;

/// Annotations on a Stack: its resource, and that one's definition.
const IDENTITY: &str = "furrow.dev/identity";
const DEFINITION: &str = "furrow.dev/definition";
/// Another: the Secret with its secret inputs. New values get a new one, so that they and the spec
/// change in one write.
const INPUTS: &str = "furrow.dev/inputs";
/// Two more: the definitions that its spec is made from, and those that its resources last matched.
const LINEAGE: &str = "furrow.dev/lineage";
const SETTLED: &str = "furrow.dev/settled-lineage";

pub(super) struct Stacks<'a> {
    resources: &'a Resources,
    context: &'a RequestContext,
    stacks: BTreeMap<String, Subject>,
    profiles: BTreeMap<String, RunnerProfile>,
    secrets: BTreeMap<String, Secret>,
    /// By its name, why a Stack or something of its can't be read. Such a Stack is not made as its
    /// definition says, and keeps its profile and its Secrets.
    unreadable: BTreeMap<String, String>,
}

/// The name of the Stack that an object is, or was made for.
fn stack_of(object: &impl ResourceExt) -> String {
    object.labels().get(names::RESOURCE).cloned().unwrap_or_default()
}

fn listed(requests: &[StackKey]) -> String {
    Vec::from_iter(requests.iter().map(StackKey::to_string)).join(",")
}

/// Whether a plan of this very spec has had nothing to apply. To be caught up is not enough: other
/// credentials, which may be another account's, leave a Stack so before any plan.
fn has_matched(stack: &Subject) -> bool {
    let check = stack.status.as_ref().and_then(|status| status.record.check.as_ref());
    stack.is_observed()
        && stack.ready().is_some_and(|ready| ready.status == "True")
        && check.is_some_and(|check| check.generation == stack.generation())
}

/// The problem, if the API server has refused what a definition comes to.
fn refusal(error: Error) -> Result<Problem, Error> {
    match &error {
        Error::Api(cause) if matches!(&**cause, kube::Error::Api(status) if matches!(status.code, 400 | 403 | 404 | 413 | 422)) =>
        {
            let hint = if matches!(&**cause, kube::Error::Api(status) if status.code == 403) {
                ". See the chart's platformNamespace"
            } else {
                ""
            };
            Ok(Problem::new(
                Reason::StorageFailed,
                format!("its Stack can't be written: {error}{hint}"),
            ))
        }
        _ => Err(error),
    }
}

impl<'a> Stacks<'a> {
    pub async fn list(
        resources: &'a Resources,
        context: &'a RequestContext,
    ) -> Result<Self, Error> {
        fn by_name<K: Namespaced>(all: Vec<K>) -> BTreeMap<String, K> {
            all.into_iter().map(|one| (one.name_any(), one)).collect()
        }
        let labelled = ListParams::default().labels(&format!(
            "{},{}={},{}={}",
            names::RESOURCE,
            names::APP,
            context.app,
            names::ENV,
            context.env
        ));
        let (client, platform) = (&resources.client, Some(context.platform.as_str()));
        let (stacks, mut profiles, mut secrets) = tokio::try_join!(
            lists::list::<Stack>(client, platform, &labelled),
            lists::list::<RunnerProfile>(client, platform, &labelled),
            lists::list::<Secret>(client, platform, &labelled)
        )?;
        let mut unreadable = BTreeMap::new();
        for one in stacks.unreadable.iter().chain(&profiles.unreadable).chain(&secrets.unreadable) {
            // The cause may quote a value, and is for the platform's team.
            let words =
                format!("{} can't be read. The platform's team can see more there", one.key());
            unreadable.insert(stack_of(&*one.object), words);
        }
        profiles.items.retain(|one| !unreadable.contains_key(&stack_of(one)));
        secrets.items.retain(|one| !unreadable.contains_key(&stack_of(one)));
        let (stacks, profiles, secrets) =
            (by_name(stacks.items), by_name(profiles.items), by_name(secrets.items));
        let stacks = stacks.into_iter().map(|(name, stack)| (name, stack.into())).collect();
        Ok(Self { resources, context, stacks, profiles, secrets, unreadable })
    }

    pub fn is_empty(&self) -> bool {
        self.stacks.is_empty() && self.unreadable.is_empty()
    }

    fn stacks_api(&self) -> Api<Subject> {
        furrow_client::subjects::stacks(&self.resources.client, &self.context.platform)
    }

    fn api<K: Namespaced>(&self) -> Api<K> {
        self.resources.api(&self.context.platform)
    }

    fn metadata(&self, name: &str, stack: &str) -> ObjectMeta {
        let labels = [
            (names::RESOURCE, stack),
            (names::APP, &self.context.app),
            (names::ENV, &self.context.env),
        ];
        ObjectMeta {
            name: Some(name.into()),
            labels: Some(labels.map(|(key, value)| (key.into(), value.into())).into()),
            ..ObjectMeta::default()
        }
    }

    /// Writes the Stack unless it is so. Unlike an apply, this can't bring back one that has just gone.
    async fn put(&mut self, stack: Subject) -> Result<Subject, Error> {
        let name = stack.name_any();
        let written = match self.stacks.get(&name) {
            Some(found) if (&found.spec, &found.metadata) == (&stack.spec, &stack.metadata) => {
                stack
            }
            Some(_) => self.stacks_api().replace(&name, &post_params(), &stack).await?,
            None => self.stacks_api().create(&post_params(), &stack).await?,
        };
        self.stacks.insert(name, written.clone());
        Ok(written)
    }

    /// Whether an earlier Stack of its name has left any.
    async fn has_resources(&self, stack: &Subject) -> Result<bool, Error> {
        let key = StackKey { namespace: self.context.platform.clone(), name: stack.name_any() };
        let state_store =
            self.resources.flow.parts.store.find(&key, stack.spec.workspace()).await?;
        Ok(state_store.is_some_and(|state_store| {
            state_store.head().applied.is_some()
                || state_store.head().known.as_ref().is_some_and(|known| known.resources > 0)
        }))
    }

    /// Makes the resource's Stack as its inputs say.
    pub async fn write(
        &mut self,
        graph: &Graph<'_>,
        resource: &Identity,
        inputs: &Value,
        known: &Resolved,
        served: &[StackKey],
    ) -> Result<Result<Subject, Problem>, Error> {
        let name = resource.stack(self.context);
        if let Some(words) = self.unreadable.get(&name) {
            return Ok(Err(Problem::new(Reason::StorageFailed, words)));
        }
        let found = self.stacks.get(&name).cloned();
        if found.is_none() && self.stacks_api().get_metadata_opt(&name).await?.is_some() {
            return Ok(Err(Problem::new(
                Reason::StorageFailed,
                format!("the Stack {name} exists, and was not made for it"),
            )));
        }
        if let Some(found) = found.clone().filter(Subject::is_deleting) {
            return Ok(Ok(found));
        }
        let data = |blueprint: &Blueprint| {
            BTreeMap::from_iter(
                blueprint
                    .secret
                    .iter()
                    .map(|(key, text)| (key.clone(), ByteString(text.clone().into()))),
            )
        };
        let current =
            found.as_ref().and_then(|found| self.secrets.get(found.annotations().get(INPUTS)?));
        let serves = |secret: &&Secret| {
            graph
                .blueprint(resource, inputs, known, "any")
                .is_ok_and(|made| made.as_ref().map(data) == secret.data)
        };
        let secret = current
            .filter(serves)
            .map_or_else(|| format!("{name}-{:08x}", rand::random::<u32>()), ResourceExt::name_any);
        let blueprint = match graph.blueprint(resource, inputs, known, &secret) {
            Ok(Some(blueprint)) => blueprint,
            Ok(None) => {
                return Ok(Err(Problem::new(Reason::InvalidDefinition, "its driver has no Stack")));
            }
            Err(problem) => return Ok(Err(problem)),
        };
        let mut stack = found.unwrap_or_else(|| Subject {
            metadata: self.metadata(&name, &name),
            spec: blueprint.spec.clone().into(),
            status: None,
        });
        let (lineage, mut requests) = (graph.lineage(resource), stack.requests());
        requests
            .extend(Vec::from_iter(served.iter().filter(|one| !requests.contains(one)).cloned()));
        let (is_new, has_matched) = (stack.uid().is_none(), has_matched(&stack));
        let above = blueprint.spec.depends_on.iter().filter_map(|to| self.stacks.get(&to.name));
        let filled = Vec::from_iter(above.map(dependencies::filling)).join(",");
        let inherits = is_new && self.has_resources(&stack).await?;
        let annotations = stack.annotations_mut();
        annotations.extend(inherits.then(|| (names::OWNS_STATE.into(), String::new())));
        let before = annotations.insert(LINEAGE.into(), lineage.clone());
        if has_matched || (is_new && !inherits) {
            annotations.insert(SETTLED.into(), before.unwrap_or(lineage.clone()));
        }
        let is_settled = annotations.get(SETTLED) == Some(&lineage);
        let definition = graph.nodes[resource].definition().unwrap_or_default().into();
        annotations.extend(
            [
                (IDENTITY, resource.to_string()),
                (DEFINITION, definition),
                (names::REQUESTS, listed(&requests)),
                (names::FILLED_FROM, filled),
            ]
            .map(|(key, value)| (key.into(), value)),
        );
        annotations.retain(|key, _| key != INPUTS && key != names::DISMISSED);
        annotations.extend((!blueprint.secret.is_empty()).then(|| (INPUTS.into(), secret.clone())));
        stack.spec = blueprint.spec.clone().into();
        if !is_settled && stack.spec.approval() == ApprovalMode::Auto {
            *stack.spec.editable().approval = ApprovalMode::AutoUnlessDeleting;
        }
        let written = async {
            if !blueprint.secret.is_empty() && !self.secrets.contains_key(&secret) {
                let new = Secret {
                    metadata: self.metadata(&secret, &name),
                    data: Some(data(&blueprint)),
                    immutable: Some(true),
                    ..Secret::default()
                };
                self.secrets.insert(secret, self.api().create(&post_params(), &new).await?);
            }
            match (blueprint.profile, self.profiles.get(&name)) {
                (Some(spec), None) => drop(
                    self.api()
                        .create(
                            &post_params(),
                            &RunnerProfile { metadata: self.metadata(&name, &name), spec },
                        )
                        .await?,
                ),
                (Some(spec), Some(found)) if found.spec != spec => drop(
                    self.api()
                        .replace(&name, &post_params(), &RunnerProfile { spec, ..found.clone() })
                        .await?,
                ),
                _ => {}
            }
            self.put(stack).await
        };
        written.await.map(Ok).or_else(|error| refusal(error).map(Err))
    }

    /// Notes whom each `wanted` Stack serves, deletes the others unless a `broken` request has them,
    /// and removes what no Stack uses. One is destroyed with no approval only if its definition allows
    /// that, and the deletion of all its requests is `meant`.
    pub async fn settle(
        &mut self,
        wanted: &BTreeMap<String, Vec<StackKey>>,
        broken: &[StackKey],
        meant: &[StackKey],
    ) -> Result<(), Error> {
        for (name, mut stack) in self.stacks.clone() {
            let before = stack.requests();
            let mut served = wanted.get(&name).cloned().unwrap_or_default();
            served.extend(Vec::from_iter(
                before.iter().filter(|one| broken.contains(one) && !served.contains(one)).cloned(),
            ));
            if !served.is_empty() {
                // A resource that is asked for again keeps what it has: its Stack goes at once, and is made anew.
                stack
                    .annotations_mut()
                    .retain(|key, _| key != names::DISMISSED || !wanted.contains_key(&name));
                stack.annotations_mut().insert(names::REQUESTS.into(), listed(&served));
                self.put(stack).await?;
                continue;
            }
            let is_meant = !before.is_empty() && before.iter().all(|one| meant.contains(one));
            if stack.annotations_mut().insert(names::DISMISSED.into(), String::new()).is_none()
                && !is_meant
                && stack.spec.approval() != ApprovalMode::Never
            {
                *stack.spec.editable().approval = ApprovalMode::Manual;
            }
            if !self.put(stack).await?.is_deleting() {
                furrow_store::delete(&self.stacks_api(), &name, &DeleteParams::default()).await?;
            }
        }
        for name in self.profiles.keys().filter(|name| {
            self.stacks.get(*name).is_none_or(|stack| stack.spec.profile().name != **name)
        }) {
            furrow_store::delete(&self.api::<RunnerProfile>(), name, &DeleteParams::default())
                .await?;
        }
        for name in self.secrets.keys().filter(|name| {
            self.stacks.values().all(|stack| stack.annotations().get(INPUTS) != Some(name))
        }) {
            furrow_store::delete(&self.api::<Secret>(), name, &DeleteParams::default()).await?;
        }
        Ok(())
    }
}
