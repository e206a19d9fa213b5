//! Writing and dismissing the Stacks of one environment's resources, with their profiles and Secrets.

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::{
    ApprovalMode, Reason, Release, RequestContext, ResourceDefinition, RunnerProfile, Stack,
    StackKey, Subject, names,
};
use furrow_client::{lists, subjects};
use furrow_core::reconcile::dependencies;
use furrow_core::resources::template::Rendered;
use furrow_core::resources::{Blueprint, Graph, Identity, Resolved, Value};
use furrow_core::{Digest, Problem};
use furrow_flow::Error;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{Api, DeleteParams, ListParams, ObjectMeta};

use super::{Resources, renders};
use crate::kubernetes::post_params;
use crate::tenancy::Namespaced;

/// Annotations on a Stack that name the resource it provides, and that resource's definition.
const IDENTITY: &str = "furrow.dev/identity";
const DEFINITION: &str = "furrow.dev/definition";
/// An annotation that names the Secret with the Stack's secret inputs. New values get a new Secret, so that the
/// values and the spec change in one write.
const INPUTS: &str = "furrow.dev/inputs";
/// Annotations that record the definitions the Stack's spec was built from, and those its resources last matched.
const LINEAGE: &str = "furrow.dev/lineage";
const SETTLED: &str = "furrow.dev/settled-lineage";

/// The keys of a render's Secret: the digest of the inputs, and what the templates gave for them.
const RENDER_KEYS: [&str; 2] = ["inputs", "render"];

fn render_name(stack: &str) -> String {
    format!("{stack}-render")
}

pub(super) struct Stacks<'a> {
    resources: &'a Resources,
    context: &'a RequestContext,
    /// By the names in their keys.
    stacks: BTreeMap<String, Subject>,
    /// The names of the Secrets with renders whose resources are still wanted.
    renders: BTreeSet<String>,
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

/// Whether a plan of the current generation has found nothing to apply. Being ready is not enough: after a change
/// of credentials, possibly to another account, a Stack is ready before any plan has run.
fn has_matched(stack: &Subject) -> bool {
    let check = stack.status.as_ref().and_then(|status| status.record.check.as_ref());
    stack.is_observed()
        && stack.ready().is_some_and(|ready| ready.status == "True")
        && check.is_some_and(|check| check.generation == stack.generation())
}

/// Converts the error to a problem if the API server rejected an object generated from a definition.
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
        let (stacks, releases, mut profiles, mut secrets) = tokio::try_join!(
            lists::list::<Stack>(client, platform, &labelled),
            lists::list::<Release>(client, platform, &labelled),
            lists::list::<RunnerProfile>(client, platform, &labelled),
            lists::list::<Secret>(client, platform, &labelled)
        )?;
        let mut unreadable = BTreeMap::new();
        for one in stacks
            .unreadable
            .iter()
            .chain(&releases.unreadable)
            .chain(&profiles.unreadable)
            .chain(&secrets.unreadable)
        {
            // The cause may quote a value, and is for the platform's team.
            let words =
                format!("{} can't be read. The platform's team can see more there", one.key());
            unreadable.insert(stack_of(&*one.object), words);
        }
        profiles.items.retain(|one| !unreadable.contains_key(&stack_of(one)));
        secrets.items.retain(|one| !unreadable.contains_key(&stack_of(one)));
        let (profiles, secrets) = (by_name(profiles.items), by_name(secrets.items));
        let mut all = Vec::from_iter(stacks.items.into_iter().map(Subject::from));
        for release in releases.items {
            all.push(
                Subject::from_manifest(serde_json::json!(release))
                    .map_err(kube::Error::SerdeError)?,
            );
        }
        let stacks = all.into_iter().map(|stack| (stack.key().name, stack)).collect();
        Ok(Self {
            resources,
            context,
            stacks,
            renders: BTreeSet::new(),
            profiles,
            secrets,
            unreadable,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.stacks.is_empty() && self.unreadable.is_empty()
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
            namespace: Some(self.context.platform.clone()),
            labels: Some(labels.map(|(key, value)| (key.into(), value.into())).into()),
            ..ObjectMeta::default()
        }
    }

    /// Writes the Stack unless it is so. Unlike an apply, this can't bring back one that has just gone.
    async fn put(&mut self, stack: Subject) -> Result<Subject, Error> {
        let (key, params) = (stack.key(), post_params());
        let api = subjects::api_of(&self.resources.client, &key);
        let object = || serde_json::from_value(stack.manifest()).map_err(kube::Error::SerdeError);
        let written = match self.stacks.get(&key.name) {
            Some(found) if (&found.spec, &found.metadata) == (&stack.spec, &stack.metadata) => {
                stack
            }
            Some(_) => subjects::read(api.replace(key.bare(), &params, &object()?).await?)?,
            None => subjects::read(api.create(&params, &object()?).await?)?,
        };
        self.stacks.insert(key.name, written.clone());
        Ok(written)
    }

    /// Whether an earlier Stack with the same name has left resources in the store's state.
    async fn has_resources(&self, stack: &Subject) -> Result<bool, Error> {
        let state_store =
            self.resources.flow.parts.store.find(&stack.key(), stack.spec.workspace()).await?;
        Ok(state_store.is_some_and(|state_store| {
            state_store.head().applied.is_some()
                || state_store.head().known.as_ref().is_some_and(|known| known.resources > 0)
        }))
    }

    /// Keeps the render of the resource whose Stack would have this name.
    pub fn keep_render(&mut self, stack: &str) {
        self.renders.insert(render_name(stack));
    }

    /// The inputs with what their templates give. Those are rendered again only when the inputs change.
    pub async fn render(
        &mut self,
        resource: &Identity,
        definition: &ResourceDefinition,
        inputs: &Value,
        served: &[StackKey],
    ) -> Result<Result<Value, Problem>, Error> {
        let (stack, digest) =
            (resource.stack(self.context), Digest::of(inputs.json().to_string()).to_string());
        if let Some(words) = self.unreadable.get(&stack) {
            return Ok(Err(Problem::new(Reason::StorageFailed, words)));
        }
        let name = render_name(&stack);
        let found = self.secrets.get(&name).cloned();
        let [made_from, stored] = RENDER_KEYS
            .map(|key| found.as_ref()?.data.as_ref()?.get(key).map(|bytes| &bytes.0[..]));
        let mut rendered: Rendered =
            stored.and_then(|json| serde_json::from_slice(json).ok()).unwrap_or_default();
        if made_from != Some(digest.as_bytes()) {
            rendered = match Rendered::new(inputs, &rendered, renders::render).await {
                Ok(rendered) => rendered,
                Err(mistake) => return Ok(Err(mistake.of(definition))),
            };
            let values = [
                digest.into_bytes(),
                serde_json::to_vec(&rendered).map_err(kube::Error::SerdeError)?,
            ];
            let data = Some(
                RENDER_KEYS.map(String::from).into_iter().zip(values.map(ByteString)).collect(),
            );
            let written = match found {
                Some(found) => {
                    self.api().replace(&name, &post_params(), &Secret { data, ..found }).await
                }
                None => {
                    let metadata = self.metadata(&name, &stack);
                    self.api()
                        .create(&post_params(), &Secret { metadata, data, ..Secret::default() })
                        .await
                }
            };
            match written {
                Ok(secret) => self.secrets.insert(name, secret),
                Err(error) => return refusal(error.into()).map(Err),
            };
        }
        let namespace = served.first().map_or(&self.context.platform, |oldest| &oldest.namespace);
        Ok(rendered.added_to(inputs, namespace).map_err(|mistake| mistake.of(definition)))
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
        let key = graph.stack_key(resource);
        let found = self.stacks.get(&key.name).cloned();
        if found.is_none()
            && subjects::api_of(&self.resources.client, &key)
                .get_metadata_opt(&name)
                .await?
                .is_some()
        {
            return Ok(Err(Problem::new(
                Reason::StorageFailed,
                format!("the {} {name} exists, and was not made for it", key.kind()),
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
            spec: blueprint.spec.clone(),
            status: None,
        });
        let (lineage, mut requests) = (graph.lineage(resource), stack.requests());
        requests
            .extend(Vec::from_iter(served.iter().filter(|one| !requests.contains(one)).cloned()));
        let (is_new, has_matched) = (stack.uid().is_none(), has_matched(&stack));
        let above = blueprint
            .spec
            .depends_on()
            .iter()
            .filter_map(|to| self.stacks.get(&to.key(&key.namespace).name));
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
        stack.spec = blueprint.spec.clone();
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

    /// Records which requests each `wanted` Stack serves, deletes the other Stacks unless a `broken` request uses
    /// them, and removes objects that no Stack uses. A Stack's resources are destroyed without approval only if its
    /// definition allows that and all its requests were deleted deliberately (`meant`).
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
            let key = stack.key();
            if !self.put(stack).await?.is_deleting() {
                furrow_store::delete(
                    &subjects::api_of(&self.resources.client, &key),
                    key.bare(),
                    &DeleteParams::default(),
                )
                .await?;
            }
        }
        for name in self.profiles.keys().filter(|name| {
            self.stacks
                .values()
                .all(|stack| stack.name_any() != **name || stack.spec.profile().name != **name)
        }) {
            furrow_store::delete(&self.api::<RunnerProfile>(), name, &DeleteParams::default())
                .await?;
        }
        for name in self.secrets.keys() {
            // A request with a broken graph may still need a render that the graph does not lead to.
            let is_render = self.renders.contains(name)
                || (!broken.is_empty() && name.ends_with(&render_name("")));
            let uses_it = |stack: &Subject| {
                stack.annotations().get(INPUTS) == Some(name)
                    || render_name(&stack.name_any()) == *name
            };
            if is_render || self.stacks.values().any(uses_it) {
                continue;
            }
            furrow_store::delete(&self.api::<Secret>(), name, &DeleteParams::default()).await?;
        }
        Ok(())
    }
}
