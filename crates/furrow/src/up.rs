//! The private control plane of `furrow up`: a real etcd, API server and controller manager, on
//! loopback, behind client certificates.

mod credentials;
mod folder;
mod server;

use std::net::{Ipv4Addr, TcpListener};
use std::time::Duration;

use anyhow::{Context, Result};
use furrow_api::{FluxKind, Run, names};
use furrow_compat::System;
use furrow_programs::Program;
use kube::api::{
    Api, ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams,
};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::{Client, Config, ResourceExt};

pub use self::folder::Folder;
use self::server::Server;

const START_TIMEOUT: Duration = Duration::from_secs(180);

/// The servers, in the order in which they started.
#[derive(Default)]
pub struct ControlPlane(Vec<Server>);

impl ControlPlane {
    /// Starts the servers, installs Furrow's kinds, and returns an administrator's client.
    pub async fn start(&mut self, folder: &Folder, systems: &[System]) -> Result<Client> {
        let [api, etcd, peer] = ports(folder.last_port())?;
        folder.prepare(api)?;
        self.0.push(Server::start(Program::Etcd, etcd_args(folder, etcd, peer), folder).await?);
        self.0.push(Server::start(Program::ApiServer, api_args(folder, api, etcd), folder).await?);

        let kubeconfig = Kubeconfig::read_from(folder.own_kubeconfig())?;
        let mut config =
            Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
        config.proxy_url = None;
        let client = furrow_client::connect(config)?;
        self.until("the API server", || async {
            client
                .request_text(kube::core::Request::new("").get("readyz", &Default::default())?)
                .await?;
            install(&client, systems).await
        })
        .await?;
        // Started after the kinds exist, its garbage collector knows them at once.
        self.0.push(Server::start(Program::ControllerManager, manager_args(folder), folder).await?);
        self.until("Furrow's kinds", || async {
            furrow_client::subjects::list(&client, None, Some(names::SET)).await?;
            Api::<Run>::all(client.clone()).list_metadata(&ListParams::default().limit(1)).await?;
            let sources = FluxKind::ALL.into_iter().map(|kind| kind.resources()[0].clone());
            for resource in systems.iter().map(|system| system.resource()).chain(sources) {
                Api::<DynamicObject>::all_with(client.clone(), &resource)
                    .list_metadata(&ListParams::default().limit(1))
                    .await?;
            }
            Ok(())
        })
        .await?;
        Ok(client)
    }

    async fn until<F: Future<Output = Result<()>>>(
        &mut self,
        what: &str,
        attempt: impl Fn() -> F,
    ) -> Result<()> {
        let deadline = tokio::time::Instant::now() + START_TIMEOUT;
        let attempts = async {
            loop {
                match attempt().await {
                    Err(_) if tokio::time::Instant::now() < deadline => {
                        tokio::time::sleep(Duration::from_millis(100)).await
                    }
                    result => return result.with_context(|| format!("{what} did not come up")),
                }
            }
        };
        tokio::select! {
            error = self.failure() => Err(error),
            result = attempts => result,
        }
    }

    /// Waits for a server to end, which none should.
    pub async fn failure(&mut self) -> anyhow::Error {
        futures::future::select_all(self.0.iter_mut().map(|server| Box::pin(server.failure())))
            .await
            .0
    }

    /// Stops the servers, last first.
    pub async fn stop(mut self) {
        while let Some(server) = self.0.pop() {
            // Only etcd has anything to save.
            server.stop(self.0.is_empty()).await;
        }
    }
}

/// Picks three free ports. The first is `last` if that is still free, so that copies of the kubeconfig stay valid.
fn ports(last: Option<u16>) -> Result<[u16; 3]> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    let listeners = [bind(last.unwrap_or(0)).or_else(|_| bind(0))?, bind(0)?, bind(0)?];
    let [api, etcd, peer] =
        listeners.each_ref().map(|listener| listener.local_addr().map(|address| address.port()));
    Ok([api?, etcd?, peer?])
}

async fn install(client: &Client, systems: &[System]) -> Result<()> {
    let others = furrow_compat::flux::source_crds()
        .into_iter()
        .chain(systems.iter().map(|system| system.crd()));
    for object in furrow_api::crds()
        .into_iter()
        .chain(others)
        .chain(furrow_api::admission_policy())
        .chain(right_to_ask())
    {
        let object: DynamicObject = serde_json::from_value(object)?;
        if furrow_controller::is_fluxs_own(client, &object.name_any()).await? {
            continue;
        }
        let kind =
            GroupVersionKind::try_from(object.types.as_ref().context("an object has no kind")?)?;
        let api = Api::<DynamicObject>::all_with(client.clone(), &ApiResource::from_gvk(&kind));
        api.patch(
            &object.name_any(),
            &PatchParams::apply(names::MANAGER).force(),
            &Patch::Apply(&object),
        )
        .await?;
    }
    Ok(())
}

/// Lets every user make Queries, as the chart's viewer role does. An answer has only what its asker may see.
fn right_to_ask() -> [serde_json::Value; 2] {
    let (group, name) = ("rbac.authorization.k8s.io", "furrow-queries");
    let object = |kind: &str, mut fields: serde_json::Value| {
        (fields["apiVersion"], fields["kind"], fields["metadata"]["name"]) =
            (format!("{group}/v1").into(), kind.into(), name.into());
        fields
    };
    let rules = serde_json::json!({"rules": [{"apiGroups": ["furrow.dev"], "resources": ["queries"], "verbs": ["create", "get", "delete"]}]});
    let binding = serde_json::json!({
        "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": name},
        "subjects": [{"apiGroup": group, "kind": "Group", "name": "system:authenticated"}],
    });
    [object("ClusterRole", rules), object("ClusterRoleBinding", binding)]
}

type Flags = Vec<(&'static str, String)>;

fn etcd_args(folder: &Folder, port: u16, peer: u16) -> Flags {
    let (url, peer) = (format!("https://127.0.0.1:{port}"), format!("https://127.0.0.1:{peer}"));
    vec![
        ("data-dir", folder.path.join("etcd").display().to_string()),
        ("listen-client-urls", url.clone()),
        ("advertise-client-urls", url),
        ("listen-peer-urls", peer.clone()),
        ("initial-cluster", format!("default={peer}")),
        ("initial-advertise-peer-urls", peer),
        ("client-cert-auth", "true".into()),
        ("trusted-ca-file", folder.credential("ca.crt")),
        ("cert-file", folder.credential("server.crt")),
        ("key-file", folder.credential("server.key")),
        ("peer-client-cert-auth", "true".into()),
        ("peer-trusted-ca-file", folder.credential("ca.crt")),
        ("peer-cert-file", folder.credential("server.crt")),
        ("peer-key-file", folder.credential("server.key")),
    ]
}

fn api_args(folder: &Folder, port: u16, etcd: u16) -> Flags {
    vec![
        ("bind-address", "127.0.0.1".into()),
        ("secure-port", port.to_string()),
        // A loopback address may be advertised only if no Endpoints are made of it.
        ("advertise-address", "127.0.0.1".into()),
        ("endpoint-reconciler-type", "none".into()),
        ("etcd-servers", format!("https://127.0.0.1:{etcd}")),
        ("etcd-cafile", folder.credential("ca.crt")),
        ("etcd-certfile", folder.credential("server.crt")),
        ("etcd-keyfile", folder.credential("server.key")),
        ("tls-cert-file", folder.credential("server.crt")),
        ("tls-private-key-file", folder.credential("server.key")),
        ("client-ca-file", folder.credential("ca.crt")),
        // As in real clusters. With no nodes, no container ever runs here.
        ("allow-privileged", "true".into()),
        ("anonymous-auth", "false".into()),
        ("authorization-mode", "RBAC".into()),
        ("service-cluster-ip-range", "10.96.0.0/16".into()),
        ("service-account-issuer", "https://kubernetes.default.svc".into()),
        ("service-account-key-file", folder.credential("accounts.pub")),
        ("service-account-signing-key-file", folder.credential("accounts.key")),
    ]
}

fn manager_args(folder: &Folder) -> Flags {
    vec![
        ("kubeconfig", folder.own_kubeconfig().display().to_string()),
        ("leader-elect", "false".into()),
        ("secure-port", "0".into()),
        ("root-ca-file", folder.credential("ca.crt")),
        ("service-account-private-key-file", folder.credential("accounts.key")),
        // It makes this folder, whose default place needs root.
        ("flex-volume-plugin-dir", folder.path.join("logs/plugins").display().to_string()),
    ]
}
