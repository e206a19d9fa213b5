//! Builds a reference to a cluster from the inputs of a driver that describes one.

use furrow_api::Driver;
use serde_json::{Value, json};

use super::Mistake;
use super::blueprint::Reader;
use super::recipe::input;
use crate::formats::yaml;

/// A cloud's field in a reference; the inputs that it needs and those that it may have, each with the
/// field that it becomes; and the keys of `credentials`, each with its key in the Secret.
type Table = (&'static str, Pairs, Pairs, Pairs);
type Pairs = &'static [(&'static str, &'static str)];

const AKS: Table = (
    "aks",
    &[("subscription_id", "subscription"), ("resource_group", "resourceGroup"), ("name", "name")],
    &[("server_app_id", "serverApp"), ("tenant", "tenant"), ("client_id", "clientId")],
    &[
        ("tenant", "AZURE_TENANT_ID"),
        ("appId", "AZURE_CLIENT_ID"),
        ("password", "AZURE_CLIENT_SECRET"),
    ],
);
const EKS: Table = (
    "eks",
    &[("region", "region"), ("name", "name")],
    &[("account_id", "account"), ("role_arn", "roleArn"), ("external_id", "externalId")],
    &[
        ("aws_access_key_id", "AWS_ACCESS_KEY_ID"),
        ("aws_secret_access_key", "AWS_SECRET_ACCESS_KEY"),
        ("aws_session_token", "AWS_SESSION_TOKEN"),
    ],
);
const GKE: Table = (
    "gke",
    &[("project_id", "project"), ("zone", "location"), ("name", "name")],
    &[("provider", "provider"), ("impersonate", "impersonate")],
    &[],
);

/// A map among the inputs, which a Secret gives as text.
fn map(reader: &Reader, name: &str) -> Result<Option<Value>, Mistake> {
    let Some(text) = reader.get(&[name]).map(|value| value.json().to_text()) else {
        return Ok(None);
    };
    let read = yaml::parse::<Value>(&text).ok().filter(Value::is_object);
    read.map(Some).ok_or_else(|| Mistake::new(input(&[name]), "must be a map, or JSON of one"))
}

/// `None` if the driver describes no cluster.
pub(super) fn reference(driver: Driver, reader: &mut Reader) -> Result<Option<Value>, Mistake> {
    let (cloud, needed, optional, keys) = match driver {
        Driver::Aks => AKS,
        Driver::Eks => EKS,
        Driver::Gke => GKE,
        Driver::Kubernetes => return kubeconfig(reader).map(Some),
        Driver::OpenTofu | Driver::Terraform | Driver::Echo | Driver::Template => return Ok(None),
    };
    let mut fields = json!({"serviceAccountName": reader.plain(&["service_account"])?});
    for (name, field) in needed {
        fields[field] = reader.needed(&[name])?.into();
    }
    for (name, field) in optional {
        fields[field] = json!(reader.plain(&[name])?);
    }
    if driver == Driver::Gke {
        fields["privateEndpoint"] =
            (reader.plain(&["internal_ip"])?.as_deref() == Some("true")).into();
    }
    match map(reader, "credentials")? {
        Some(credentials) => {
            let given = keys.iter().filter_map(|(name, key)| {
                Some(((*key).to_owned(), credentials[name].as_str()?.to_owned()))
            });
            reader.data.extend(
                given.chain(keys.is_empty().then(|| ("key.json".into(), credentials.to_string()))),
            );
            let lacking = keys
                .iter()
                .find(|(name, _)| *name != "aws_session_token" && !credentials[name].is_string());
            lacking.map_or(Ok(()), |(name, _)| {
                Err(Mistake::new(input(&["credentials", name]), "is missing"))
            })?;
            fields["secretRef"] = json!({"name": reader.secret});
        }
        None if fields["serviceAccountName"].is_null() => {
            return Err(Mistake::new(input(&[]), "must have credentials or service_account"));
        }
        None => {}
    }
    Ok(Some(json!({cloud: fields})))
}

fn kubeconfig(reader: &mut Reader) -> Result<Value, Mistake> {
    let [cluster, user] = ["cluster_data", "credentials"]
        .map(|name| map(reader, name)?.ok_or_else(|| Mistake::new(input(&[name]), "is missing")));
    let config = json!({"contexts": [{"context": {}}], "clusters": [{"cluster": cluster?}], "users": [{"user": user?}]});
    reader.data.insert("kubeconfig".into(), config.to_string());
    Ok(json!({"kubeconfig": {"secretKeyRef": {"name": reader.secret, "key": "kubeconfig"}}}))
}
