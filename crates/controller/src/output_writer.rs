//! Writing outputs into Secrets and ConfigMaps, in this cluster or another, and restarting workloads.

use std::collections::BTreeMap;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use furrow_api::{ObjectKind, Subject, Workload, names};
use furrow_flow::{Content, Destination, Error, OutputWriter};
use kube::api::{
    Api, ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PostParams,
    Preconditions,
};
use kube::{Client, ResourceExt};
use serde_json::json;

use crate::Tenancy;
use crate::kubernetes::{patch_params, post_params};

/// An annotation with the labels and annotations that the spec gave, so that one it drops can go.
const GIVEN: &str = "furrow.dev/given";
/// The kind that owns what an earlier controller wrote. The Stack of its name inherits that.
const OLD_OWNER: &str = "Terraform";
/// The start of an annotation on a workload's pod template. Changing it restarts the pods.
const RESTART: &str = "outputs.furrow.dev/";

pub(crate) struct ClusterOutputWriter {
    pub client: Client,
    pub tenancy: Tenancy,
}

fn said(error: impl Into<Error>) -> String {
    error.into().to_string()
}

/// Hides the body of an error response that is not in the API server's format. A spec chooses the other cluster's
/// address, so the response could come from any server.
pub(crate) fn screened(error: kube::Error) -> Error {
    match error {
        kube::Error::Api(mut status) if status.reason.starts_with("Failed to parse") => {
            status.message = format!("the server answered {}", status.code);
            kube::Error::Api(status).into()
        }
        error => error.into(),
    }
}

/// The annotations that say whose the object is. A Stack in another namespace may have the same name.
fn ownership(stack: &Subject, to: &Destination) -> [(&'static str, Option<String>); 2] {
    let elsewhere =
        stack.namespace().filter(|own| *own != to.object.namespace || to.cluster.is_some());
    [(names::SUBJECT, Some(names::subject(stack))), (names::SUBJECT_NAMESPACE, elsewhere)]
}

/// Whether this Stack wrote the object, judging by its annotations or by its recorded UID. The annotations survive
/// the loss of the store, and the UID survives an edit that removes the annotations.
fn is_ours(found: &DynamicObject, stack: &Subject, to: &Destination, uid: Option<&str>) -> bool {
    ownership(stack, to).iter().all(|(key, value)| found.annotations().get(*key) == value.as_ref())
        || (uid.is_some() && found.metadata.uid.as_deref() == uid)
}

/// Gives the object the content, and leaves it the labels and annotations that others have set.
fn fill(object: &mut DynamicObject, stack: &Subject, to: &Destination, content: &Content) {
    let (labels, annotations) = (&content.delivery.labels, &content.delivery.annotations);
    let before = object.annotations_mut().remove(GIVEN);
    let before: [Vec<String>; 2] =
        before.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
    object.labels_mut().retain(|key, _| !before[0].contains(key));
    object.annotations_mut().retain(|key, _| !before[1].contains(key));
    object.labels_mut().extend(labels.clone());
    object.metadata.labels.take_if(|labels| labels.is_empty());
    let given = [labels, annotations].map(|entries| Vec::from_iter(entries.keys()));
    let given =
        (GIVEN, given.iter().any(|keys| !keys.is_empty()).then(|| json!(given).to_string()));
    // Owner references that others have set are kept, except one to a `Terraform` object, which this Stack removes.
    let owner = content.delivery.owner.as_ref();
    object
        .owner_references_mut()
        .retain(|old| old.kind != OLD_OWNER && owner.is_none_or(|new| new.uid != old.uid));
    object.owner_references_mut().extend(owner.cloned());
    object.metadata.owner_references.take_if(|owners| owners.is_empty());
    let own = ownership(stack, to)
        .into_iter()
        .chain([given])
        .filter_map(|(key, value)| Some((key.into(), value?)));
    object.annotations_mut().extend(annotations.clone().into_iter().chain(own));

    let encode = |text: &String| {
        if to.kind == ObjectKind::Secret { STANDARD.encode(text) } else { text.clone() }
    };
    let data: BTreeMap<_, _> = content.data.iter().map(|(key, text)| (key, encode(text))).collect();
    object.data = if data.is_empty() { json!({}) } else { json!({"data": data}) };
    if to.kind == ObjectKind::Secret {
        object.data["type"] = content.delivery.kind.as_deref().unwrap_or("Opaque").into();
    }
}

async fn remove(api: &Api<DynamicObject>, object: &DynamicObject) -> Result<(), Error> {
    let params = DeleteParams::default()
        .preconditions(Preconditions { uid: object.uid(), resource_version: None });
    furrow_store::delete(api, &object.name_any(), &params).await
}

/// `None` if the object is someone else's.
async fn write(
    (api, resource): &(Api<DynamicObject>, ApiResource),
    stack: &Subject,
    to: &Destination,
    uid: Option<&str>,
    content: &Content<'_>,
) -> Result<Option<String>, Error> {
    let (name, found) = (&to.object.name, api.get_opt(&to.object.name).await.map_err(screened)?);
    let owner = content
        .delivery
        .owner
        .as_ref()
        .filter(|owner| owner.kind == OLD_OWNER && owner.name == stack.name_any());
    let is_inherited = |found: &DynamicObject| {
        found.owner_references().iter().any(|old| {
            old.kind == OLD_OWNER
                && owner.is_some_and(|owner| (&owner.uid, &owner.name) == (&old.uid, &old.name))
        })
    };
    if found.as_ref().is_some_and(|found| !is_ours(found, stack, to, uid) && !is_inherited(found)) {
        return Ok(None);
    }
    let mut object = found.clone().unwrap_or_else(|| DynamicObject::new(name, resource));
    fill(&mut object, stack, to, content);
    Ok(match found {
        Some(found) if found == object => found.uid(),
        Some(found) if found.data["type"] == object.data["type"] => {
            api.replace(name, &post_params(), &object).await?.uid()
        }
        found => {
            (object.metadata.uid, object.metadata.resource_version) = (None, None);
            // A Secret's type can't be changed. The old one goes only once the new is known to be valid.
            if let Some(found) = found {
                let dry_run = PostParams { dry_run: true, ..post_params() };
                match api.create(&dry_run, &object).await.map_err(Error::from) {
                    Ok(_) | Err(Error::Conflict) => remove(api, &found).await?,
                    Err(error) => return Err(error),
                }
            }
            api.create(&post_params(), &object).await?.uid()
        }
    })
}

impl ClusterOutputWriter {
    /// The API of a kind in the destination's namespace.
    async fn api(
        &self,
        at: &Destination,
        group: &str,
        kind: &str,
    ) -> Result<(Api<DynamicObject>, ApiResource), String> {
        let client = match &at.cluster {
            Some(access) => furrow_cluster::client(access).await?,
            None => self.client.clone(),
        };
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
        Ok((Api::namespaced_with(client, &at.object.namespace, &resource), resource))
    }

    /// Checks that the Stack may write to the destination's namespace. In another cluster there is no check here:
    /// the credential's own permissions decide.
    async fn admit(&self, stack: &Subject, to: &Destination) -> Result<(), String> {
        let (own, namespace, key) =
            (stack.key().namespace, &to.object.namespace, names::ACCEPT_OUTPUTS);
        match &self.tenancy.only {
            _ if to.cluster.is_some() || *namespace == own => Ok(()),
            Some(only) => Err(format!("this controller serves only {only}")),
            None if self
                .tenancy
                .is_open(&self.client, namespace, key, &own)
                .await
                .map_err(said)? =>
            {
                Ok(())
            }
            None => Err(format!(
                "its Namespace has not allowed that. To allow it, annotate that with {key}={own}"
            )),
        }
    }
}

#[async_trait]
impl OutputWriter for ClusterOutputWriter {
    async fn publish(
        &self,
        stack: &Subject,
        to: &Destination,
        uid: Option<&str>,
        content: &Content,
    ) -> Result<String, String> {
        self.admit(stack, to).await?;
        let api = self.api(to, "", &to.kind.to_string()).await?;
        let written = match write(&api, stack, to, uid, content).await {
            Err(Error::Conflict) => write(&api, stack, to, uid, content).await,
            written => written,
        };
        let taken = "it exists, and Furrow did not make it for this Stack. Delete it, or change its name in spec.outputs";
        written.map_err(said)?.ok_or(taken.into())
    }

    async fn withdraw(&self, stack: &Subject, from: &Destination, uid: &str) -> Result<(), String> {
        let (api, _) = self.api(from, "", &from.kind.to_string()).await?;
        match api.get_opt(&from.object.name).await.map_err(screened).map_err(said)? {
            Some(found) if is_ours(&found, stack, from, Some(uid)) => {
                remove(&api, &found).await.map_err(said)
            }
            _ => Ok(()),
        }
    }

    async fn restart(
        &self,
        stack: &Subject,
        beside: &Destination,
        workload: &Workload,
        mark: &str,
        is_new: bool,
    ) -> Result<(), String> {
        let ((api, _), own) =
            (self.api(beside, "apps", &format!("{:?}", workload.kind)).await?, stack.key());
        // Pods that have waited for a new object, or are made later, start with its values.
        let runs = |found: DynamicObject| {
            ["readyReplicas", "numberReady"]
                .iter()
                .any(|count| found.data["status"][count].as_i64() > Some(0))
        };
        let found = api.get_opt(&workload.name).await.map_err(screened).map_err(said)?;
        if !found.is_some_and(|found| !is_new || runs(found)) {
            return Ok(());
        }
        let key = format!(
            "{RESTART}{}-{}",
            names::stem(&own.name, 40),
            names::short_hash(&[&own.to_string()], 8)
        );
        let patch = json!({"spec": {"template": {"metadata": {"annotations": {key: mark}}}}});
        api.patch_metadata(&workload.name, &patch_params(), &Patch::Merge(patch))
            .await
            .map(drop)
            .map_err(said)
    }
}
