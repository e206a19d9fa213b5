//! Stacks that went with their namespace. Each leaves its manifest in a ConfigMap in the store's
//! namespace, from which it is made again to be kept or destroyed.

use furrow_api::{OnDelete, Stack, StackKey, names};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::ResourceExt;
use kube::api::{Api, DeleteParams, ObjectMeta, PostParams};

use crate::{Error, Request, StackClient, apis};

const MANIFEST: &str = "stack.json";
/// The store's namespace, unless another is named.
pub const STORE_NAMESPACE: &str = "furrow-system";

/// The ConfigMap for the Stack in the namespace `home`, and what to tell the operator.
pub fn describe(stack: &Stack, home: &str) -> (ConfigMap, String) {
    let key @ StackKey { namespace, name } = &stack.key();
    let flag =
        if home == STORE_NAMESPACE { String::new() } else { format!(" --store-namespace {home}") };
    let command = format!("furrow recover {name} -n {namespace}{flag}");
    let advice = match stack.helm_key() {
        Some(own) => format!(
            "{key} went with its namespace, and Helm's release {own} stays. Apply its manifest again, \
             or run in its cluster: helm uninstall {} -n {}",
            own.name, own.namespace
        ),
        None => format!(
            "The Stack {key} went with its namespace. Its resources and its state are kept. \
             To bring it back: {command} --restore. To destroy its resources: {command} --destroy"
        ),
    };
    let mut manifest = Stack::new(key.bare(), stack.spec.clone());
    (manifest.metadata.namespace, manifest.metadata.labels) =
        (Some(namespace.clone()), stack.metadata.labels.clone());
    let suspension = stack.annotations().iter().filter(|(key, _)| key.starts_with(names::SUSPEND));
    manifest.annotations_mut().extend(suspension.map(|(key, value)| (key.clone(), value.clone())));
    manifest.annotations_mut().insert(names::OWNS_STATE.into(), "true".into());
    // Any object that it was made for has gone too.
    let manifest = crate::takeover::native(manifest);
    let labels = Some([(names::ORPHAN.into(), namespace.clone())].into());
    let metadata = ObjectMeta { name: Some(names::orphan(key)), labels, ..ObjectMeta::default() };
    let data = Some(
        [(MANIFEST.into(), manifest.manifest().to_string()), ("advice".into(), advice.clone())]
            .into(),
    );
    (ConfigMap { metadata, data, ..ConfigMap::default() }, advice)
}

impl StackClient {
    /// Makes the Stack again, and its namespace if need be. With `destroy` it is then deleted, and
    /// destroys its resources from what it last applied.
    pub async fn revive(&self, key: &StackKey, home: &str, destroy: bool) -> Result<(), Error> {
        let orphans: Api<ConfigMap> = Api::namespaced(self.client.clone(), home);
        let kept = orphans
            .get_opt(&names::orphan(key))
            .await?
            .and_then(|kept| kept.data?.remove(MANIFEST));
        let mut stack: Stack = kept.and_then(|json| serde_json::from_str(&json).ok()).ok_or_else(|| {
            Error::Refused(format!("{home} has no manifest of {key}. kubectl get configmaps -n {home} -l {} lists those that it has", names::ORPHAN))
        })?;
        apis::ensure_namespace(&self.client, &key.namespace).await?;
        if destroy {
            // Suspended, it applies nothing before it is deleted.
            stack.annotations_mut().remove(names::SUSPEND_UNTIL);
            stack.annotations_mut().insert(names::SUSPEND.into(), "about to be destroyed".into());
            stack.finalizers_mut().push(names::FINALIZER.into());
            stack.spec.on_delete = OnDelete::Destroy;
        }
        let stacks: Api<Stack> = Api::namespaced(self.client.clone(), &key.namespace);
        let stack = stacks.create(&PostParams::default(), &stack).await?;
        if destroy {
            stacks.delete(&key.name, &DeleteParams::default()).await?;
            self.request(&stack, &Request::Resume).await?;
            orphans.delete(&names::orphan(key), &DeleteParams::default()).await?;
        }
        Ok(())
    }
}
