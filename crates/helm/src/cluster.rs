//! The cluster that a release is in, with objects of any kind.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use furrow_api::Ignored;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResource;
use kube::api::{Api, ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use crate::Object;
use crate::merge::{self, Schema};
use crate::object::{items, text};
use crate::shared::Shared;

/// Helm's field manager. Under any other, Helm's next upgrade would meet a conflict.
pub(crate) const MANAGER: &str = "helm";
/// The field manager of Flux's helm-controller.
pub(crate) const FLUX: &str = "helm-controller";
const TIMEOUT: Duration = Duration::from_secs(60);

/// A cluster, and the release's namespace in it.
#[derive(Clone)]
pub struct Cluster {
    /// Its address.
    pub server: String,
    pub(crate) client: Client,
    pub(crate) namespace: String,
    /// The resources of each API version that has been asked about.
    served: Arc<Mutex<HashMap<String, Vec<APIResource>>>>,
    /// The OpenAPI document of each API version that has been asked about.
    schemas: Arc<Mutex<HashMap<String, Arc<Value>>>>,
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

/// How an object is written.
#[derive(Clone, Copy)]
pub(crate) enum Method<'a> {
    ServerSide,
    /// As Helm upgrades on the client's side, from what it has recorded of the object.
    ClientSide {
        recorded: &'a Value,
    },
    /// A client-side apply that removes no field, and sets every field even on a custom resource.
    ClientSideRepair,
}

impl Cluster {
    /// The cluster of `kubeconfig`, or else the one that Helm finds by itself.
    pub async fn connect(kubeconfig: Option<&str>, namespace: &str) -> Result<Self, String> {
        let context =
            if kubeconfig.is_none() { std::env::var("HELM_KUBECONTEXT").ok() } else { None };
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
            served: Arc::default(),
            schemas: Arc::default(),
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

    /// The object under a version of its API that the cluster serves, if it has its kind at all.
    pub(crate) async fn in_served_version(
        &self,
        mut object: Object,
    ) -> Result<Option<Object>, String> {
        if self.api(&object).await?.is_some() {
            return Ok(Some(object));
        }
        let groups = self.client.list_api_groups().await.map_err(said)?.groups;
        let group = groups.into_iter().find(|group| group.name == object.id.group);
        for version in group.into_iter().flat_map(|group| group.versions) {
            object.value["apiVersion"] = version.group_version.into();
            if self.api(&object).await?.is_some() {
                return Ok(Some(object));
            }
        }
        Ok(None)
    }

    pub(crate) fn namespace_of<'a>(&'a self, object: &'a Object) -> &'a str {
        object.id.namespace.as_deref().unwrap_or(&self.namespace)
    }

    /// The objects in a manifest. One of a kind that has no namespace loses any that it names.
    pub async fn objects(&self, manifest: &str) -> Result<Vec<Object>, String> {
        let mut objects = Object::all(manifest, &self.namespace)?;
        for object in objects.iter_mut().filter(|object| object.id.namespace.is_some()) {
            let is_global = self.api(object).await?.is_some_and(|api| api.namespace().is_none());
            if is_global {
                object.id.namespace = None;
            }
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

    async fn schemas(&self, object: &Object) -> kube::Result<Arc<Value>> {
        let (version, mut known) = (text(&object.value["apiVersion"]), self.schemas.lock().await);
        if let Some(document) = known.get(version) {
            return Ok(document.clone());
        }
        let (root, name) = match version.split_once('/') {
            Some((group, name)) => (format!("/openapi/v3/apis/{group}"), name),
            None => ("/openapi/v3/api".into(), version),
        };
        let request = kube::core::Request::new(root).get(name, &Default::default());
        let document = match self.client.request(request.map_err(kube::Error::BuildRequest)?).await
        {
            // A new CRD's OpenAPI document is published late, and a custom resource needs none.
            Err(kube::Error::Api(status)) if status.is_not_found() => Value::Null,
            document => document?,
        };
        Ok(known.entry(version.into()).or_insert(document.into()).clone())
    }

    /// Writes `object` over `live` the way that Helm would, and returns the resulting object.
    pub(crate) async fn send(
        &self,
        api: &Api<DynamicObject>,
        (object, live): (&Object, Option<&Value>),
        method: Method<'_>,
        params: &PatchParams,
    ) -> kube::Result<Value> {
        let (name, wanted) = (&object.id.name, &object.value);
        let plain = PatchParams { force: false, ..params.clone() };
        let (recorded, live) = match (method, live) {
            (Method::ServerSide, _) => {
                return Ok(json!(api.patch(name, params, &Patch::Apply(wanted)).await?));
            }
            (_, None) => {
                let params =
                    PostParams { dry_run: plain.dry_run, field_manager: plain.field_manager };
                let new =
                    serde_json::from_value(wanted.clone()).map_err(kube::Error::SerdeError)?;
                return Ok(json!(api.create(&params, &new).await?));
            }
            (Method::ClientSide { recorded }, Some(live)) => (recorded, live),
            (Method::ClientSideRepair, Some(live)) => (wanted, live),
        };
        if merge::is_within(recorded, wanted) && merge::is_within(wanted, live) {
            return Ok(live.clone());
        }
        // Helm takes an APIService for a custom resource, since client-go does not have its type.
        if object.id.group != "apiregistration.k8s.io" {
            let document = self.schemas(object).await?;
            let schema = Schema::of_kind(&document, &object.id.group, &object.id.kind);
            let patch = merge::three_way(recorded, wanted, live, schema);
            match api.patch(name, &plain, &Patch::Strategic(patch)).await {
                // A custom resource takes no strategic patch.
                Err(kube::Error::Api(status)) if status.code == 415 => {}
                sent => return Ok(json!(sent?)),
            }
        }
        let patch = match method {
            Method::ClientSide { recorded } => merge::two_way(recorded, wanted),
            _ => wanted.clone(),
        };
        Ok(json!(api.patch(name, &plain, &Patch::Merge(patch)).await?))
    }

    /// The objects as one manifest, with their ignored fields as they are now, and whether that
    /// makes any of them differ.
    pub async fn keeping(
        &self,
        objects: &[Object],
        rules: &[Ignored],
    ) -> Result<(String, bool), String> {
        let (mut manifest, mut differs) = (String::new(), false);
        for object in objects {
            let kept = self.kept(object, rules).await?;
            differs |= kept.value != object.value;
            // Use JSON, because Helm reformats a post-renderer's output and would alter YAML block scalars.
            manifest += &format!("---\n{:#}\n", kept.value);
        }
        Ok((manifest, differs))
    }

    async fn kept(&self, object: &Object, rules: &[Ignored]) -> Result<Object, String> {
        let is_shared = object.hook().is_none() && !object.ignored(rules).is_empty();
        let live = if is_shared { self.live(object).await? } else { None };
        Ok(live.map_or_else(|| object.clone(), |live| object.yielding_to(&live, rules)))
    }

    /// Makes Helm the only manager of the fields that Flux has applied of this recorded object.
    pub async fn take_from_flux(
        &self,
        object: &Object,
        sharing: (&[Ignored], &Shared),
    ) -> Result<(), String> {
        self.apply(object, sharing, false).await?;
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

    /// Removes these keys of a Secret.
    pub(crate) async fn remove_keys(&self, secret: &Object, keys: &[String]) -> Result<(), String> {
        let Some(api) = self.api(secret).await?.filter(|_| !keys.is_empty()) else { return Ok(()) };
        let data = serde_json::Map::from_iter(keys.iter().map(|key| (key.clone(), Value::Null)));
        let params = PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() };
        let removed =
            api.patch(&secret.id.name, &params, &Patch::Merge(json!({"data": data}))).await;
        removed
            .map(drop)
            .map_err(|error| format!("{} keeps its dropped keys: {}", secret.id, said(error)))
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

    /// Applies the object as Helm does, but for its ignored and shared fields. A CRD is served on return.
    pub async fn apply(
        &self,
        object: &Object,
        (rules, shared): (&[Ignored], &Shared),
        is_client_side: bool,
    ) -> Result<(), String> {
        let (id, mut object) = (&object.id, self.kept(object, rules).await?);
        let api = self
            .api(&object)
            .await?
            .ok_or(format!("The cluster does not have the kind of {id}"))?;
        let live = self.live(&object).await?;
        live.iter().for_each(|live| shared.keep(&mut object.value, live));
        let method = if is_client_side { Method::ClientSideRepair } else { Method::ServerSide };
        let params = PatchParams::apply(MANAGER).force();
        let applied = self.send(&api, (&object, live.as_ref()), method, &params).await;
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
