//! Where a module's files come from.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ConfigMapSource, FluxSource, NameRef, Span};

/// Where the files come from. Set exactly one field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {"rule": "[has(self.git), has(self.oci), has(self.bucket), has(self.helm), has(self.flux), has(self.configMap), has(self.inline)].exists_one(x, x)", "message": Source::RULE},
]))]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// A Git repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub git: Option<GitSource>,
    /// An artifact in an OCI registry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub oci: Option<OciSource>,
    /// The objects in an S3-compatible bucket.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub bucket: Option<BucketSource>,
    /// A chart in a Helm repository or an OCI registry. Only for a Release.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm: Option<HelmSource>,
    /// A Flux source object, whose artifact contains the files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub flux: Option<FluxSource>,
    /// A ConfigMap whose keys are the files.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map: Option<ConfigMapSource>,
    /// Inline files, as a map from relative path to content.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(extend("minProperties" = 1, "maxProperties" = 256))]
    pub inline: Option<BTreeMap<String, String>>,
}

/// A Git repository. With no branch, tag, ref, commit or semver, the remote's HEAD is followed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "[has(self.branch), has(self.tag), has(self.ref), has(self.commit), has(self.semver)].filter(x, x).size() <= 1",
        "message": "set at most one of branch, tag, ref, commit and semver",
    },
]))]
#[serde(rename_all = "camelCase")]
pub struct GitSource {
    /// The repository's address. Local paths and file:// work only with `furrow up`, `furrow plan`
    /// and `furrow apply`.
    #[schemars(length(min = 1, max = 2048), extend("x-kubernetes-validations" = [
        {
            "rule": "!self.matches('^[A-Za-z0-9+]+://[^/@]*:[^/@]*@')",
            "message": "must not hold a password",
        },
    ]))]
    pub url: String,
    /// The branch to follow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub branch: Option<String>,
    /// The tag to follow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub tag: Option<String>,
    /// A tag or branch name. A tag takes precedence.
    #[serde(rename = "ref", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub reference: Option<String>,
    /// The full hash of a commit that is on some branch or tag.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^[0-9a-f]{40}$"))]
    pub commit: Option<String>,
    /// Follow the highest tag in a range such as ">=1.2 <2".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub semver: Option<String>,
    /// A Secret with Flux's keys. For SSH: identity, password, known_hosts. For HTTPS: username,
    /// password, bearerToken, ca.crt, tls.crt, tls.key, and those of a GitHub App.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
    /// Maps secretRef's standard key names to your Secret's, such as identity: id_rsa.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secret_keys: BTreeMap<String, String>,
    /// A Secret with a proxy's address and optionally username and password. Not for SSH.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proxy_secret_ref: Option<NameRef>,
    /// A Secret with the webhook secret in the key token. A webhook triggers an immediate poll.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook_secret_ref: Option<NameRef>,
    /// Leave out submodules. By default those that the module uses are fetched.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub ignore_submodules: bool,
    /// The poll interval. Stacks on the same repository use the shortest.
    #[serde(default = "default_interval")]
    pub interval: Span,
}

/// An OCI artifact, as from `flux push artifact`. The files are in its first gzipped tar layer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.tag), has(self.semver), has(self.digest)].filter(x, x).size() <= 1",
    "message": "set at most one of tag, semver and digest",
}]))]
pub struct OciSource {
    /// oci://HOST/REPOSITORY, with no tag.
    #[schemars(length(max = 2048), regex(pattern = "^oci://[^/@]+/[^:@]+$"))]
    pub url: String,
    /// The tag to follow. The default is latest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}$"))]
    pub tag: Option<String>,
    /// Follow the highest tag in a range such as ">=1.2 <2".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub semver: Option<String>,
    /// The digest of the artifact's manifest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^sha256:[0-9a-f]{64}$"))]
    pub digest: Option<String>,
    /// An image pull Secret, or one with username and password. Either may have ca.crt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
    /// Use plain HTTP.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub insecure: bool,
    /// The time between polls.
    #[serde(default = "default_interval")]
    pub interval: Span,
}

/// The objects under a prefix, as files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BucketSource {
    /// The bucket's name.
    #[schemars(regex(pattern = "^[A-Za-z0-9][A-Za-z0-9_.-]{0,254}$"))]
    pub name: String,
    /// The S3 endpoint. Defaults to Amazon S3.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 2048), regex(pattern = "^https?://[^@]+$"))]
    pub endpoint: Option<String>,
    /// The region. The default is us-east-1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^[a-z0-9-]{1,63}$"))]
    pub region: Option<String>,
    /// The key prefix of the files. Defaults to the whole bucket.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 1024))]
    pub prefix: String,
    /// A Secret with accesskey, secretkey, and optionally sessiontoken and ca.crt. If unset, requests are anonymous.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
    /// The time between polls.
    #[serde(default = "default_interval")]
    pub interval: Span,
}

/// A packaged chart.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HelmSource {
    /// The Helm repository's URL, or oci://HOST/FOLDER.
    #[schemars(length(max = 2048), regex(pattern = "^(https?|oci)://[^@]+$"))]
    pub repository: String,
    /// The chart's name.
    #[schemars(length(max = 253), regex(pattern = "^[A-Za-z0-9]([A-Za-z0-9_.-]*[A-Za-z0-9])?$"))]
    pub chart: String,
    /// A version, or a range such as "1.x". The highest match is used. Defaults to the latest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 255))]
    pub version: Option<String>,
    /// An image pull Secret, or one with username and password. Either may have ca.crt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<NameRef>,
    /// Use plain HTTP for an OCI registry.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub insecure: bool,
    /// The time between polls.
    #[serde(default = "default_chart_interval")]
    pub interval: Span,
}

impl GitSource {
    /// Whether the text is a commit's full hash, and so no name of a branch or a tag.
    pub fn is_hash(text: &str) -> bool {
        text.len() == 40 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    }
}

impl HelmSource {
    /// The chart's address.
    pub fn address(&self) -> String {
        format!("{}/{}", self.repository.trim_end_matches('/'), self.chart)
    }

    /// The chart as an artifact, if it is in a registry.
    pub fn artifact(&self) -> Option<OciSource> {
        self.repository.starts_with("oci://").then(|| OciSource {
            url: self.address(),
            tag: None,
            semver: Some(self.version.clone().unwrap_or("*".into())),
            digest: None,
            secret_ref: self.secret_ref.clone(),
            insecure: self.insecure,
            interval: self.interval,
        })
    }
}

impl Source {
    pub(crate) const RULE: &str =
        "set exactly one of git, oci, bucket, helm, flux, configMap and inline";

    /// Where it is, unless it is inline or an object in the cluster.
    pub fn address(&self) -> Option<String> {
        let bucket = |bucket: &BucketSource| {
            let server = bucket.endpoint.as_deref().map_or("s3:/", |url| url.trim_end_matches('/'));
            format!("{server}/{}/{}", bucket.name, bucket.prefix.trim_matches('/'))
        };
        let url = self.git.as_ref().map(|git| &git.url).or(self.oci.as_ref().map(|oci| &oci.url));
        url.cloned()
            .or(self.bucket.as_ref().map(bucket))
            .or(self.helm.as_ref().map(HelmSource::address))
    }

    /// What chooses its revision, by the field's name.
    pub fn selector(&self) -> Option<(&'static str, &str)> {
        let git = self.git.iter().flat_map(|git| {
            [
                ("branch", &git.branch),
                ("tag", &git.tag),
                ("ref", &git.reference),
                ("commit", &git.commit),
                ("semver", &git.semver),
            ]
        });
        let oci = self
            .oci
            .iter()
            .flat_map(|oci| [("tag", &oci.tag), ("semver", &oci.semver), ("digest", &oci.digest)]);
        git.chain(oci)
            .chain(self.helm.iter().map(|helm| ("version", &helm.version)))
            .find_map(|(field, value)| Some((field, value.as_deref()?)))
    }
}

/// Files from another Git repository, copied over the source's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Include {
    /// The repository.
    pub git: GitSource,
    /// The file or folder to copy. Defaults to the repository's root.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 1024))]
    pub from_path: String,
    /// The destination, relative to the source's root. Defaults to the root.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 1024))]
    pub to_path: String,
}

/// Credentials for a module's Git repositories and registries.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Credential {
    /// The URL prefix to match, by whole path segments. The longest match wins.
    #[schemars(length(min = 1, max = 2048))]
    pub url: String,
    /// A Secret with the same keys as for source.git.secretRef.
    pub secret_ref: NameRef,
    /// As source.git.secretKeys.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secret_keys: BTreeMap<String, String>,
    /// A Secret with the same keys as for source.git.proxySecretRef.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proxy_secret_ref: Option<NameRef>,
}

fn default_interval() -> Span {
    Span::seconds(60)
}

/// A public repository's index may have tens of megabytes.
fn default_chart_interval() -> Span {
    Span::seconds(600)
}
