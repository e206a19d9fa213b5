//! Builds a client for each storage service from the `FURROW_STORE_` variables, which no engine is given.
//!
//! With no credentials, the library would ask the cloud's metadata address, and so act with the node's
//! identity. Each service therefore requires one of its authentication methods to be configured.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as S3};
use object_store::azure::{AzureConfigKey as Azure, MicrosoftAzureBuilder};
use object_store::gcp::{GoogleCloudStorageBuilder, GoogleConfigKey as Google};
use object_store::{BackoffConfig, ObjectStore, RetryConfig};

/// With this set to `true`, Google's client asks GKE's metadata server for the pod's identity.
const WORKLOAD_IDENTITY: &str = "WORKLOAD_IDENTITY";

type Client = Result<Box<dyn ObjectStore>, String>;

/// The values of the environment variables, by their names without the common prefix, and that prefix.
pub(super) struct Settings(BTreeMap<String, String>, &'static str);

/// Google and Cloudflare take about one write a second to one object, and answer 429 to more.
fn retry() -> RetryConfig {
    let backoff = BackoffConfig {
        init_backoff: Duration::from_millis(250),
        max_backoff: Duration::from_secs(2),
        base: 2.0,
    };
    RetryConfig { max_retries: 6, backoff, ..RetryConfig::default() }
}

fn boxed(built: object_store::Result<impl ObjectStore>) -> Client {
    Ok(Box::new(built.map_err(|error| error.to_string())?))
}

impl Settings {
    pub fn new(prefix: &'static str, env: impl Iterator<Item = (String, String)>) -> Self {
        let own = |(name, value): (String, String)| {
            Some((name.strip_prefix(prefix)?.into(), value.trim().into()))
        };
        Self(env.filter_map(own).collect(), prefix)
    }

    fn no_credentials(&self, ways: &str) -> Client {
        Err(format!("set {}", ways.replace('*', self.1)))
    }

    /// Converts each setting's name to one of the library's configuration keys, trying each prefix in `starts`.
    fn keyed<K: FromStr>(&self, starts: &[&str]) -> Result<Vec<(K, &str)>, String> {
        let mut keyed = Vec::new();
        for (name, value) in &self.0 {
            let key = starts
                .iter()
                .find_map(|start| format!("{start}{}", name.to_lowercase()).parse().ok());
            keyed.push((key.ok_or(format!("{}{name} is not a setting", self.1))?, value.as_str()));
        }
        Ok(keyed)
    }

    pub fn s3(self, bucket: &str) -> Client {
        let mut builder = AmazonS3Builder::new().with_bucket_name(bucket).with_retry(retry());
        for (key, value) in self.keyed(&["aws_"])? {
            builder = builder.with_config(key, value);
        }
        let ways = [
            [S3::AccessKeyId, S3::SecretAccessKey],
            [S3::WebIdentityTokenFile, S3::RoleArn],
            [S3::ContainerCredentialsFullUri, S3::ContainerAuthorizationTokenFile],
        ];
        if !ways.iter().any(|keys| keys.iter().all(|key| builder.get_config_value(key).is_some())) {
            return self.no_credentials(
                "*ACCESS_KEY_ID and *SECRET_ACCESS_KEY, or *WEB_IDENTITY_TOKEN_FILE and *ROLE_ARN, or *CONTAINER_CREDENTIALS_FULL_URI and *CONTAINER_AUTHORIZATION_TOKEN_FILE",
            );
        }
        let endpoint = builder.get_config_value(&S3::Endpoint).unwrap_or_default();
        boxed(builder.with_allow_http(endpoint.starts_with("http://")).build())
    }

    pub fn google(mut self, bucket: &str) -> Client {
        let has_identity = self.0.remove(WORKLOAD_IDENTITY).is_some_and(|value| value == "true");
        let mut builder =
            GoogleCloudStorageBuilder::new().with_bucket_name(bucket).with_retry(retry());
        for (key, value) in self.keyed(&["google_"])? {
            builder = builder.with_config(key, value);
        }
        let has_key = [Google::ServiceAccountKey, Google::ServiceAccount]
            .iter()
            .any(|key| builder.get_config_value(key).is_some());
        if !has_key && !has_identity {
            return self.no_credentials("*SERVICE_ACCOUNT_KEY, or *WORKLOAD_IDENTITY=true");
        }
        boxed(builder.build())
    }

    pub fn azure(self, container: &str) -> Client {
        let mut builder =
            MicrosoftAzureBuilder::new().with_container_name(container).with_retry(retry());
        for (key, value) in self.keyed(&["azure_storage_", "azure_"])? {
            builder = builder.with_config(key, value);
        }
        let ways: [&[Azure]; 4] = [
            &[Azure::AccessKey],
            &[Azure::SasKey],
            &[Azure::AuthorityId, Azure::ClientId, Azure::ClientSecret],
            &[Azure::AuthorityId, Azure::ClientId, Azure::FederatedTokenFile],
        ];
        if !ways.iter().any(|keys| keys.iter().all(|key| builder.get_config_value(key).is_some())) {
            return self.no_credentials(
                "*ACCESS_KEY or *SAS_TOKEN, or *TENANT_ID and *CLIENT_ID with *CLIENT_SECRET or *FEDERATED_TOKEN_FILE",
            );
        }
        boxed(builder.build())
    }
}

#[cfg(test)]
mod tests {
    use furrow_api::names::STORE_VARIABLES;

    use super::*;

    fn settings(names: &[&str]) -> Settings {
        Settings::new(
            STORE_VARIABLES,
            names.iter().map(|name| (format!("{STORE_VARIABLES}{name}"), "x".into())),
        )
    }

    #[test]
    fn no_client_is_made_that_would_act_as_the_node() {
        let refusals = [
            settings(&["CONTAINER_CREDENTIALS_FULL_URI"]).s3("b"),
            settings(&[WORKLOAD_IDENTITY]).google("b"),
            settings(&["ACCOUNT_NAME", "CLIENT_ID", "FEDERATED_TOKEN_FILE"]).azure("b"),
        ];
        for refusal in refusals {
            assert!(refusal.unwrap_err().starts_with("set FURROW_STORE_"));
        }
    }
}
