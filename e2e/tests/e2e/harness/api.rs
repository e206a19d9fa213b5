//! Reading one object from the API server. A wait reads five times a second, and so many starts of
//! `kubectl` would take a quarter of the suite's time.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use kube::config::Kubeconfig;
use kube::{Client, Config};
use tokio::runtime::Runtime;

use super::Front;

static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
/// By the text of their kubeconfigs.
static CLIENTS: Mutex<BTreeMap<String, Client>> = Mutex::new(BTreeMap::new());

/// Where a namespace's objects are, for the kinds that tests wait on.
pub fn collection(kind: &str, namespace: &str) -> Option<String> {
    let (api, singular) = match kind {
        "stack" | "release" | "stackset" | "resourcerequest" => ("apis/furrow.dev/v1", kind),
        "secret" | "configmap" | "pod" => ("api/v1", kind),
        Front::FLUX => ("apis/infra.contrib.fluxcd.io/v1alpha2", "terraform"),
        _ => return None,
    };
    Some(format!("/{api}/namespaces/{namespace}/{singular}s"))
}

/// The object's JSON, or nothing if there is no such object.
#[track_caller]
pub fn read(kubeconfig: &Path, collection: &str, name: &str) -> String {
    let request = kube::core::Request::new(collection).get(name, &Default::default()).unwrap();
    match RUNTIME.block_on(client(kubeconfig).request_text(request)) {
        Err(kube::Error::Api(status)) if status.is_not_found() => String::new(),
        answer => answer.unwrap(),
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
