//! The requests that tests make most often, from their own process. A start of `kubectl` for each
//! would take an eighth of the suite's time.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use kube::config::Kubeconfig;
use kube::{Client, Config};
use serde_json::Value;
use tokio::runtime::Runtime;

use super::Front;

pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
/// By the text of their kubeconfigs.
static CLIENTS: Mutex<BTreeMap<String, Client>> = Mutex::new(BTreeMap::new());

/// The kinds that are reached this way: the API, the plural, and each name that tests use for one.
const KINDS: [(&str, &str, &[&str]); 17] = [
    ("apis/furrow.dev/v1", "stacks", &["stack"]),
    ("apis/furrow.dev/v1", "releases", &["release"]),
    ("apis/furrow.dev/v1", "runs", &["run"]),
    ("apis/furrow.dev/v1", "stacksets", &["stackset"]),
    ("apis/furrow.dev/v1", "runnerprofiles", &["runnerprofile"]),
    ("apis/furrow.dev/v1", "resourcerequests", &["resourcerequest"]),
    ("apis/furrow.dev/v1", "resourcedefinitions", &["resourcedefinition"]),
    ("api/v1", "secrets", &["secret"]),
    ("api/v1", "configmaps", &["configmap"]),
    ("api/v1", "pods", &["pod"]),
    ("api/v1", "events", &["event"]),
    ("api/v1", "serviceaccounts", &["serviceaccount"]),
    ("apis/apps/v1", "deployments", &["deployment"]),
    ("apis/batch/v1", "jobs", &["job"]),
    ("apis/coordination.k8s.io/v1", "leases", &["lease"]),
    ("apis/infra.contrib.fluxcd.io/v1alpha2", "terraforms", &[Front::FLUX]),
    ("apis/tf.galleybytes.com/v1beta1", "terraforms", &[Front::GALLEY]),
];

/// Where a namespace's objects are, by a name of their kind.
pub fn collection(kind: &str, namespace: &str) -> Option<String> {
    let (api, plural, _) =
        KINDS.iter().find(|(_, plural, names)| names.contains(&kind) || *plural == kind)?;
    Some(format!("/{api}/namespaces/{namespace}/{plural}"))
}

/// Where this object belongs.
pub fn collection_of(object: &Value, namespace: &str) -> Option<String> {
    let (version, plural) =
        (object["apiVersion"].as_str()?, object["kind"].as_str()?.to_lowercase() + "s");
    let (api, ..) = KINDS
        .iter()
        .find(|(api, own, _)| *own == plural && api.ends_with(&format!("/{version}")))?;
    Some(format!("/{api}/namespaces/{namespace}/{plural}"))
}

/// Sends a request, with a merge patch if it is a `PATCH`. The error has the code and the message.
pub fn send(
    kubeconfig: &Path,
    method: &str,
    path: &str,
    body: &Value,
) -> Result<Value, (u16, String)> {
    super::programs::time_this_test();
    let kind = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
    let body = if body.is_null() { Vec::new() } else { body.to_string().into() };
    let request = http::Request::builder().method(method).uri(path).header("content-type", kind);
    match RUNTIME.block_on(client(kubeconfig).request(request.body(body).unwrap())) {
        Err(kube::Error::Api(status)) => Err((status.code, status.message)),
        answer => answer.map_err(|error| (0, error.to_string())),
    }
}

fn client(kubeconfig: &Path) -> Client {
    let text = std::fs::read_to_string(kubeconfig).unwrap();
    if let Some(known) = CLIENTS.lock().unwrap().get(&text) {
        return known.clone();
    }
    furrow_http::install_cryptography();
    let client = RUNTIME.block_on(async {
        let file = Kubeconfig::from_yaml(&text).unwrap();
        let mut config = Config::from_custom_kubeconfig(file, &Default::default()).await.unwrap();
        config.proxy_url = None;
        Client::try_from(config).unwrap()
    });
    CLIENTS.lock().unwrap().insert(text, client.clone());
    client
}
