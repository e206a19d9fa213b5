//! Where the store is, as a ConfigMap in Furrow's own namespace says.

use furrow_api::names;
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Client;
use kube::api::{Api, Patch, PatchParams};
use serde_json::json;

/// Where the store is.
#[derive(Clone, Default, PartialEq)]
pub struct Location {
    /// The address of its bucket, which is empty for Furrow's own Secrets.
    pub bucket: String,
    /// Whether a controller is moving it away from there.
    pub is_moving: bool,
}

impl Location {
    /// Reads the store's location from the ConfigMap. Returns `None` if none has been recorded.
    pub async fn read(client: &Client, home: &str) -> kube::Result<Option<Self>> {
        let found = Api::<ConfigMap>::namespaced(client.clone(), home)
            .get_opt(names::STORE_LOCATION)
            .await?;
        let mut data = found.and_then(|found| found.data).unwrap_or_default();
        let is_moving = data.get("moving").is_some_and(|value| value == "true");
        Ok(data.remove("bucket").map(|bucket| Self { bucket, is_moving }))
    }

    /// Records this location in the ConfigMap.
    pub async fn write(&self, client: &Client, home: &str) -> kube::Result<()> {
        let data = json!({"bucket": self.bucket, "moving": self.is_moving.to_string()});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": names::STORE_LOCATION}, "data": data});
        let (api, params) = (
            Api::<ConfigMap>::namespaced(client.clone(), home),
            PatchParams::apply(names::MANAGER).force(),
        );
        api.patch(names::STORE_LOCATION, &params, &Patch::Apply(map)).await.map(drop)
    }
}
