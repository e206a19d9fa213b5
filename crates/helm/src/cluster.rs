//! The cluster that a release is in, with objects of any kind.

use std::collections::HashMap;
use std::time::Duration;

use furrow_api::Ignored;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::api::{Api, ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::Object;
use crate::object::{items, text};

/// Helm's field manager. Under any other, Helm's next upgrade would meet a conflict.
pub(crate) const MANAGER: &str = "helm";
/// That of Flux's Helm.
pub(crate) const FLUX: &str = "helm-controller";
const TIMEOUT: Duration = Duration::from_secs(60);

/// A cluster, and the release's namespace in it.
pub struct Cluster {
    /// Its address.
    pub server: String,
    pub(crate) client: Client,
    pub(crate) namespace: String,
    /// The resources of each API version that has been asked about.
    served: Mutex<HashMap<String, Vec<APIResource>>>,
}

pub(crate) fn said(error: kube::Error) -> String {
    match error {
        kube::Error::Api(status) => status.message,
        other => format!("The cluster can't be reached: {}", furrow_http::cause(&other)),
    }
}

/// Whether Flux has applied the object, and so would keep each field that Helm drops.
pub(crate) fn is_held_by_flux(live: &Value) -> bool {
    items(&live["metadata"]["managedFields"]).iter().any(is_fluxs)
}

fn is_fluxs(entry: &Value) -> bool {
    entry["manager"] == FLUX && entry["operation"] == "Apply"
}

/// Sends an object as Helm's. With `merges`, one with a stray field or a name twice in a list, which
/// only a merge on the client's side lets pass, is merged or made instead.
pub(crate) async fn send(
    api: &Api<DynamicObject>,
    object: &Object,
    params: &PatchParams,
    merges: bool,
) -> kube::Result<DynamicObject> {
    let (name, value) = (&object.id.name, &object.value);
    let mut sent = api.patch(name, params, &Patch::Apply(value)).await;
    let is = |sent: &kube::Result<_>, code| {
        merges && matches!(sent, Err(kube::Error::Api(status)) if status.code == code)
    };
    let plain = PatchParams { force: false, ..params.clone() };
    if is(&sent, 500) {
        sent = api.patch(name, &plain, &Patch::Strategic(value)).await;
        if is(&sent, 415) {
            sent = api.patch(name, &plain, &Patch::Merge(value)).await;
        }
        if is(&sent, 404) {
            let params = PostParams { dry_run: plain.dry_run, field_manager: plain.field_manager };
            sent = api
                .create(
                    &params,
                    &serde_json::from_value(value.clone()).map_err(kube::Error::SerdeError)?,
                )
                .await;
        }
    }
    sent
}

impl Cluster {
    /// The cluster of `kubeconfig`, or else the one that Helm finds by itself.
    pub async fn connect(kubeconfig: Option<&str>, namespace: &str) -> Result<Self, String> {
        let context = std::env::var("HELM_KUBECONTEXT").ok().filter(|_| kubeconfig.is_none());
        let options = KubeConfigOptions { context, ..KubeConfigOptions::default() };
        let config = match kubeconfig.map_or_else(Kubeconfig::read, Kubeconfig::from_yaml) {
            Ok(file) => Config::from_custom_kubeconfig(file, &options).await.map_err(|error| error.to_string()),
            Err(_) if kubeconfig.is_some() => Err("its kubeconfig can't be read".into()),
            Err(_) => Config::incluster().map_err(|_| {
                "it has no kubeconfig and no service account's token. Give its RunnerProfile a serviceAccountName, or set spec.cluster".into()
            }),
        };
        let mut config =
            config.map_err(|why| format!("The runner has no way into a cluster: {why}"))?;
        config.read_timeout = Some(TIMEOUT);
        let server = config.cluster_url.to_string();
        Ok(Self {
            server,
            client: Client::try_from(config).map_err(said)?,
            namespace: namespace.into(),
            served: Mutex::default(),
        })
    }

    /// The flags that give a render with no cluster this one's version and APIs.
    pub async fn capabilities(&self) -> Result<Vec<String>, String> {
        let version = self.client.apiserver_version().await.map_err(said)?.git_version;
        let groups = self.client.list_api_groups().await.map_err(said)?.groups;
        let mut names = Vec::new();
        for one in groups
            .into_iter()
            .flat_map(|group| group.versions)
            .map(|one| one.group_version)
            .chain(["v1".into()])
        {
            // An aggregated API that is down is no reason to fail.
            names.extend(
                self.resources(&one)
                    .await
                    .into_iter()
                    .flatten()
                    .map(|resource| format!("{one}/{}", resource.kind)),
            );
            names.push(one);
        }
        let apis = names.chunks(200).map(|some| format!("--api-versions={}", some.join(",")));
        Ok(apis.chain([format!("--kube-version={version}")]).collect())
    }

    async fn resources(&self, version: &str) -> Result<Vec<APIResource>, String> {
        let mut served = self.served.lock().await;
        if !served.contains_key(version) {
            let listed = match version.contains('/') {
                true => self.client.list_api_group_resources(version).await,
                false => self.client.list_core_api_resources(version).await,
            };
            let mut resources = match listed {
                Err(kube::Error::Api(status)) if status.code == 404 => Vec::new(),
                listed => listed.map_err(said)?.resources,
            };
            resources.retain(|resource| !resource.name.contains('/'));
            served.insert(version.into(), resources);
        }
        Ok(served[version].clone())
    }

    /// The object's API, unless the cluster does not have its kind.
    pub(crate) async fn api(&self, object: &Object) -> Result<Option<Api<DynamicObject>>, String> {
        let (id, api_version) = (&object.id, text(&object.value["apiVersion"]));
        let found = self
            .resources(api_version)
            .await?
            .into_iter()
            .find(|resource| resource.kind == id.kind);
        Ok(found.map(|found| {
            let resource = ApiResource {
                group: id.group.clone(),
                version: api_version.rsplit('/').next().unwrap_or_default().into(),
                api_version: api_version.into(),
                kind: found.kind,
                plural: found.name,
            };
            match found.namespaced {
                true => {
                    Api::namespaced_with(self.client.clone(), self.namespace_of(object), &resource)
                }
                false => Api::all_with(self.client.clone(), &resource),
            }
        }))
    }

    pub(crate) fn namespace_of<'a>(&'a self, object: &'a Object) -> &'a str {
        object.id.namespace.as_deref().unwrap_or(&self.namespace)
    }

    /// The objects in a manifest. One of a kind that has no namespace loses any that it names.
    pub async fn objects(&self, manifest: &str) -> Result<Vec<Object>, String> {
        let mut objects = Object::all(manifest, &self.namespace)?;
        for object in objects.iter_mut().filter(|object| object.id.namespace.is_some()) {
            let is_global = self.api(object).await?.is_some_and(|api| api.namespace().is_none());
            object.id.namespace.take_if(|_| is_global);
        }
        Ok(objects)
    }

    /// Whether it has the kinds of all these.
    pub async fn serves(&self, objects: &[Object]) -> Result<bool, String> {
        for object in objects {
            if self.api(object).await?.is_none() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    pub(crate) async fn has(&self, object: &Object) -> Result<bool, String> {
        let Some(api) = self.api(object).await? else { return Ok(false) };
        Ok(api.get_metadata_opt(&object.id.name).await.map_err(said)?.is_some())
    }

    /// The object as it is in the cluster.
    pub(crate) async fn live(&self, object: &Object) -> Result<Option<Value>, String> {
        let Some(api) = self.api(object).await? else { return Ok(None) };
        Ok(api.get_opt(&object.id.name).await.map_err(said)?.map(|live| json!(live)))
    }

    /// The objects as one manifest, with their ignored fields as they are now. `None` if that is as
    /// they are anyway.
    pub async fn keeping(
        &self,
        objects: &[Object],
        rules: &[Ignored],
    ) -> Result<Option<String>, String> {
        let (mut manifest, mut differs) = (String::new(), false);
        for object in objects {
            let kept = self.kept(object, rules).await?;
            differs |= kept.value != object.value;
            // Helm writes what it gets from a post-renderer anew, and so changes YAML's blocks of text.
            manifest += &format!("---\n{:#}\n", kept.value);
        }
        Ok(differs.then_some(manifest))
    }

    async fn kept(&self, object: &Object, rules: &[Ignored]) -> Result<Object, String> {
        let is_shared = object.hook().is_none() && !object.ignored(rules).is_empty();
        let live = if is_shared { self.live(object).await? } else { None };
        Ok(live.map_or_else(|| object.clone(), |live| object.yielding_to(&live, rules)))
    }

    /// Makes Helm the only manager of the fields that Flux has applied of this recorded object.
    pub async fn take_from_flux(&self, object: &Object, rules: &[Ignored]) -> Result<(), String> {
        self.apply(object, rules).await?;
        let Some((api, mut live)) = self.api(object).await?.zip(self.live(object).await?) else {
            return Ok(());
        };
        let mut metadata = live["metadata"].take();
        metadata["managedFields"]
            .as_array_mut()
            .into_iter()
            .for_each(|all| all.retain(|entry| !is_fluxs(entry)));
        // It has no resource version, since a workload's status changes all the time.
        let patch = json!({"metadata": {"managedFields": metadata["managedFields"]}});
        api.patch_metadata(&object.id.name, &PatchParams::default(), &Patch::Merge(patch))
            .await
            .map(drop)
            .map_err(said)
    }

    /// Deletes the object, if it is there.
    pub async fn delete(&self, object: &Object) -> Result<(), String> {
        let Some(api) = self.api(object).await? else { return Ok(()) };
        match api.delete(&object.id.name, &DeleteParams::background()).await {
            Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
            deleted => deleted
                .map(drop)
                .map_err(|error| format!("{} can't be deleted: {}", object.id, said(error))),
        }
    }

    /// Applies the object as Helm does, but for its ignored fields. A CRD is served on return.
    pub async fn apply(&self, object: &Object, rules: &[Ignored]) -> Result<(), String> {
        let (id, object) = (&object.id, self.kept(object, rules).await?);
        let api = self
            .api(&object)
            .await?
            .ok_or(format!("The cluster does not have the kind of {id}"))?;
        let applied = send(&api, &object, &PatchParams::apply(MANAGER).force(), true).await;
        applied.map_err(|error| format!("{id} can't be applied: {}", said(error)))?;
        let Some((group, kind)) = object.defines() else { return Ok(()) };
        let served = async {
            for version in
                items(&object.value["spec"]["versions"]).iter().filter(|one| one["served"] == true)
            {
                let version = format!("{group}/{}", text(&version["name"]));
                while !self.resources(&version).await?.iter().any(|resource| resource.kind == kind)
                {
                    self.served.lock().await.remove(&version);
                    tokio::time::sleep(Duration::from_millis(200)).await;
                }
            }
            Ok(())
        };
        tokio::time::timeout(TIMEOUT, served)
            .await
            .map_err(|_| format!("{id} is not served after a minute"))?
    }
}
