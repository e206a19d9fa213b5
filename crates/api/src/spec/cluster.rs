//! The one way to refer to another cluster.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Aks, Cloud, Eks, Gke, ValueFrom};

/// Another cluster. Set one of kubeconfig, aks, eks and gke; or endpoint, with token or a client certificate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.kubeconfig), has(self.aks), has(self.eks), has(self.gke), has(self.endpoint)].exists_one(x, x) && \
             (has(self.endpoint) ? has(self.token) != has(self.clientKey) && has(self.clientKey) == has(self.clientCertificate) : \
             !(has(self.certificateAuthority) || has(self.token) || has(self.clientCertificate) || has(self.clientKey)))",
    "message": ClusterRef::RULE,
}]))]
pub struct ClusterRef {
    /// A kubeconfig. Its current context, or else its only one, is used. It can't name files, commands or a proxy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kubeconfig: Option<ValueFrom>,
    /// The API server's address. https:// may be left out.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub endpoint: Option<ValueFrom>,
    /// The CA certificate, as PEM or base64 PEM. Defaults to the system's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub certificate_authority: Option<ValueFrom>,
    /// A bearer token. Rotating it or the client certificate keeps approvals valid.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub token: Option<ValueFrom>,
    /// A client certificate, as PEM or base64 PEM.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_certificate: Option<ValueFrom>,
    /// The client certificate's key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub client_key: Option<ValueFrom>,
    /// A cluster in Azure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub aks: Option<Aks>,
    /// A cluster in AWS.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub eks: Option<Eks>,
    /// A cluster in Google Cloud.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gke: Option<Gke>,
}

impl ClusterRef {
    pub(crate) const RULE: &str = "set only one of kubeconfig, aks, eks and gke; or endpoint, with either token or clientCertificate and clientKey";

    /// The fields that are set, by their names.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, &ValueFrom)> {
        let all = [
            ("kubeconfig", &self.kubeconfig),
            ("endpoint", &self.endpoint),
            ("certificateAuthority", &self.certificate_authority),
            ("token", &self.token),
            ("clientCertificate", &self.client_certificate),
            ("clientKey", &self.client_key),
        ];
        all.into_iter().filter_map(|(name, from)| Some((name, from.as_ref()?)))
    }

    /// The cloud that it names. A sound reference has at most one.
    pub fn clouds(&self) -> impl Iterator<Item = Cloud> {
        let Self { aks, eks, gke, .. } = self.clone();
        [aks.map(Cloud::Aks), eks.map(Cloud::Eks), gke.map(Cloud::Gke)].into_iter().flatten()
    }

    pub(crate) fn is_whole(&self) -> bool {
        let (by_key, clouds) = (self.client_key.is_some(), self.clouds().count());
        match self.kubeconfig.is_some() || clouds > 0 {
            true => self.fields().count() + clouds == 1,
            false => {
                self.endpoint.is_some()
                    && self.token.is_some() != by_key
                    && self.client_certificate.is_some() == by_key
            }
        }
    }
}
