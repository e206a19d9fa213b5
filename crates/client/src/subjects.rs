//! Reading and writing Stacks and Releases, as the one type that stands for both.

use furrow_api::{StackKey, Subject, SubjectKind};
use kube::api::{Api, DynamicObject, ListParams, Patch, PatchParams, PostParams};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use crate::apis;
use crate::lists::Unreadable;

/// The API of a kind in one namespace, or in all.
pub fn api(client: &Client, kind: SubjectKind, namespace: Option<&str>) -> Api<DynamicObject> {
    apis::within_with(client, namespace, &kind.resource())
}

/// The API of a namespace's Stacks, for whoever writes one whole.
pub fn stacks(client: &Client, namespace: &str) -> Api<Subject> {
    Api::namespaced_with(client.clone(), namespace, &SubjectKind::Stack)
}

/// The API in which the object with this key is.
pub fn api_of(client: &Client, key: &StackKey) -> Api<DynamicObject> {
    api(client, key.kind(), Some(&key.namespace))
}

/// Parses a dynamic object as a Stack or a Release.
pub fn read(object: DynamicObject) -> kube::Result<Subject> {
    Ok(parse(object)?)
}

/// Like `read`, but the error keeps the object, for callers that carry on when an object is unreadable.
pub fn parse(object: DynamicObject) -> Result<Subject, Unreadable> {
    Subject::from_manifest(json!(object)).map_err(|why| Unreadable {
        kind: object.types.as_ref().map(|types| types.kind.clone()).unwrap_or_default(),
        object: Box::new(object),
        why: why.to_string(),
    })
}

/// The Stack or the Release, if it exists.
pub async fn find(client: &Client, key: &StackKey) -> kube::Result<Option<Subject>> {
    api_of(client, key).get_opt(key.bare()).await?.map(read).transpose()
}

/// What a list has found.
#[derive(Default)]
pub struct Listed {
    /// The Stacks, and then the Releases.
    pub stacks: Vec<Subject>,
    /// Those that can't be read, and why.
    pub unreadable: Vec<(StackKey, String)>,
}

/// The Stacks and Releases that match a label selector. A role may cover only Stacks.
pub async fn list(
    client: &Client,
    namespace: Option<&str>,
    selector: Option<&str>,
) -> kube::Result<Listed> {
    let params = ListParams { label_selector: selector.map(Into::into), ..ListParams::default() };
    let mut all = Listed::default();
    for kind in SubjectKind::ALL {
        let objects = match api(client, kind, namespace).list(&params).await {
            Err(kube::Error::Api(status)) if kind == SubjectKind::Release && status.code == 403 => {
                continue;
            }
            listed => listed?.items,
        };
        for object in objects {
            match Subject::from_manifest(json!(object)) {
                Ok(stack) => all.stacks.push(stack),
                Err(why) => all.unreadable.push((kind.key(StackKey::of(&object)), why.to_string())),
            }
        }
    }
    Ok(all)
}

/// Patches it, and returns it as it then is.
pub async fn patch(
    client: &Client,
    key: &StackKey,
    params: &PatchParams,
    patch: Patch<Value>,
) -> kube::Result<Subject> {
    read(api_of(client, key).patch(key.bare(), params, &patch).await?)
}

/// Writes its status, unless it has changed since it was read.
pub async fn write_status(
    client: &Client,
    stack: &Subject,
    params: &PostParams,
) -> kube::Result<Subject> {
    let stack = Subject { metadata: apis::for_status(&stack.metadata), ..stack.clone() };
    let object = serde_json::from_value(stack.manifest()).map_err(kube::Error::SerdeError)?;
    read(api_of(client, &stack.key()).replace_status(&stack.name_any(), params, &object).await?)
}
