//! Clusters that Furrow finds, and authenticates to, through their cloud provider.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::NameRef;
use crate::values::names;

/// A part of a cloud's address for a cluster.
const PART: &str = "^[A-Za-z0-9][-_.:()A-Za-z0-9]*$";

/// A cluster in Azure. Set secretRef; or serviceAccountName, tenant and clientId.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Aks {
    /// The subscription's id.
    #[schemars(length(max = 253), regex(pattern = PART))]
    pub subscription: String,
    /// The resource group.
    #[schemars(length(max = 253), regex(pattern = PART))]
    pub resource_group: String,
    /// The cluster's name.
    #[schemars(length(max = 253), regex(pattern = PART))]
    pub name: String,
    /// The Entra server application id, the tokens' audience. Defaults to the standard AKS one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = PART))]
    pub server_app: Option<String>,
    /// A Secret with AZURE_TENANT_ID, AZURE_CLIENT_ID and AZURE_CLIENT_SECRET.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
    /// A ServiceAccount in Furrow's cluster, for workload identity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub service_account_name: Option<String>,
    /// The tenant id of the Azure identity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = PART))]
    pub tenant: Option<String>,
    /// The client id of the Azure identity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = PART))]
    pub client_id: Option<String>,
}

/// A cluster in AWS. Set roleArn with secretRef or serviceAccountName; or secretRef and account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Eks {
    /// The AWS account id, which guards against a same-named cluster elsewhere. Defaults to
    /// roleArn's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^[0-9]{12}$"))]
    pub account: Option<String>,
    /// The region.
    #[schemars(length(max = 63), regex(pattern = "^[a-z]+(-[a-z]+)+-[0-9]+$"))]
    pub region: String,
    /// The cluster's name.
    #[schemars(length(max = 253), regex(pattern = PART))]
    pub name: String,
    /// A Secret with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and optionally AWS_SESSION_TOKEN.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
    /// A ServiceAccount in Furrow's cluster, for workload identity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub service_account_name: Option<String>,
    /// The IAM role to assume.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048))]
    pub role_arn: Option<String>,
    /// The external id for assuming the role with access keys.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1224))]
    pub external_id: Option<String>,
}

/// A cluster in Google Cloud. Set secretRef; or serviceAccountName and provider.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Gke {
    /// The project's id.
    #[schemars(length(max = 253), regex(pattern = PART))]
    pub project: String,
    /// The zone or the region.
    #[schemars(length(max = 253), regex(pattern = PART))]
    pub location: String,
    /// The cluster's name.
    #[schemars(length(max = 253), regex(pattern = PART))]
    pub name: String,
    /// Use the private endpoint.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub private_endpoint: bool,
    /// Use the DNS endpoint. Overrides privateEndpoint.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub dns_endpoint: bool,
    /// A Secret with a Google service account's key in key.json.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
    /// A ServiceAccount in Furrow's cluster, for workload identity.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub service_account_name: Option<String>,
    /// The workload identity provider:
    /// projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 1024))]
    pub provider: Option<String>,
    /// The email of a Google service account to impersonate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253))]
    pub impersonate: Option<String>,
}

/// A cluster in any of the clouds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cloud {
    /// In Azure.
    Aks(Aks),
    /// In AWS.
    Eks(Eks),
    /// In Google Cloud.
    Gke(Gke),
}

impl Eks {
    /// The id of the account that has the cluster; empty if nothing tells it.
    pub fn account_id(&self) -> &str {
        let of_role = self.role_arn.as_ref().and_then(|arn| arn.split(':').nth(4));
        self.account.as_deref().or(of_role).unwrap_or_default()
    }

    /// Whether `region` has the form of an AWS region. It becomes part of a host name, where another word, such as
    /// s3, could lead to anyone's server.
    fn has_region(&self) -> bool {
        let words = Vec::from_iter(self.region.split('-'));
        matches!(&words[..], [start @ .., number] if start.len() > 1
            && number.parse::<u8>().is_ok()
            && start.iter().all(|word| !word.is_empty() && word.chars().all(|c| c.is_ascii_lowercase())))
    }
}

impl Cloud {
    /// Its field in a reference to a cluster.
    pub fn field(&self) -> &'static str {
        match self {
            Self::Aks(_) => "aks",
            Self::Eks(_) => "eks",
            Self::Gke(_) => "gke",
        }
    }

    /// What tells it from the cloud's other clusters.
    pub fn address(&self) -> Vec<&str> {
        match self {
            Self::Aks(aks) => vec![&aks.subscription, &aks.resource_group, &aks.name],
            Self::Eks(eks) => vec![eks.account_id(), &eks.region, &eks.name],
            Self::Gke(gke) => vec![&gke.project, &gke.location, &gke.name],
        }
    }

    /// The Secret with its keys.
    pub fn secret(&self) -> Option<&NameRef> {
        let (Self::Aks(Aks { secret_ref, .. })
        | Self::Eks(Eks { secret_ref, .. })
        | Self::Gke(Gke { secret_ref, .. })) = self;
        secret_ref.as_ref()
    }

    /// The keys which that Secret must have, and those that it may.
    pub fn keys(&self) -> [&'static [&'static str]; 2] {
        match self {
            Self::Aks(_) => [&["AZURE_TENANT_ID", "AZURE_CLIENT_ID", "AZURE_CLIENT_SECRET"], &[]],
            Self::Eks(_) => {
                [&["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], &["AWS_SESSION_TOKEN"]]
            }
            Self::Gke(_) => [&["key.json"], &[]],
        }
    }

    /// The service account that authenticates instead.
    pub fn account(&self) -> Option<&str> {
        let (Self::Aks(Aks { service_account_name: name, .. })
        | Self::Eks(Eks { service_account_name: name, .. })
        | Self::Gke(Gke { service_account_name: name, .. })) = self;
        name.as_deref()
    }

    /// The audience that the cloud wants in that account's token.
    pub fn audience(&self) -> String {
        match self {
            Self::Aks(_) => "api://AzureADTokenExchange".into(),
            Self::Eks(_) => "sts.amazonaws.com".into(),
            Self::Gke(gke) => format!(
                "https://iam.googleapis.com/{}",
                gke.provider.as_deref().unwrap_or_default()
            ),
        }
    }

    /// The first rule that it breaks.
    pub fn mistake(&self) -> Option<&'static str> {
        let (by_account, address) = (self.account().is_some(), self.address());
        let is_part = |text: &str, others: &str| {
            text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || others.contains(c))
        };
        let (is_whole, rule) = match self {
            Self::Aks(aks) => (
                [&aks.tenant, &aks.client_id].iter().all(|one| one.is_some() == by_account),
                "set secretRef; or serviceAccountName, tenant and clientId",
            ),
            Self::Eks(eks) if !eks.has_region() => {
                return Some("its region must be such as eu-west-1");
            }
            Self::Eks(eks)
                if eks.external_id.is_some() && (by_account || eks.role_arn.is_none()) =>
            {
                return Some("externalId needs secretRef and roleArn");
            }
            Self::Eks(eks) => (
                (eks.role_arn.is_some() || !by_account) && !eks.account_id().is_empty(),
                "set roleArn with secretRef or serviceAccountName; or secretRef and account",
            ),
            Self::Gke(gke)
                if gke
                    .provider
                    .iter()
                    .any(|name| !name.starts_with("projects/") || !is_part(name, "-/")) =>
            {
                return Some(
                    "its provider must be projects/NUMBER/locations/global/workloadIdentityPools/POOL/providers/NAME",
                );
            }
            Self::Gke(gke) => (
                gke.provider.is_some() == by_account,
                "set secretRef; or serviceAccountName and provider",
            ),
        };
        match is_whole && self.secret().is_some() != by_account {
            true => (!address.iter().all(|part| is_part(part, "-_.:()")))
                .then_some("a name in it has a character that no cloud allows"),
            false => Some(rule),
        }
    }
}
