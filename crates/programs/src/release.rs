//! Where each program's makers publish it.

use furrow_api::{EngineName, Version};
use serde_json::Value;

use crate::signature::Signer;

/// A program that Furrow, or its development tasks, may run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Program {
    /// `tofu` or `terraform`.
    Engine(EngineName),
    /// `terragrunt`.
    Terragrunt,
    /// `helm`.
    Helm,
    /// `sops`.
    Sops,
    /// `etcd`.
    Etcd,
    /// `kube-apiserver`.
    ApiServer,
    /// `kube-controller-manager`.
    ControllerManager,
    /// `kubectl`.
    Kubectl,
}

/// The files of one release for this platform. Addresses lack their `https://`.
pub(crate) struct Release {
    pub file: String,
    pub checksums: String,
    pub packing: Packing,
    pub signer: Option<Signer>,
}

/// How the program is packed, and its path in the archive.
pub(crate) enum Packing {
    Bare,
    Zip(String),
    TarGz(String),
}

/// The system and the processor, as Go names them.
fn platform() -> (&'static str, &'static str) {
    let system = match std::env::consts::OS {
        "macos" => "darwin",
        other => other,
    };
    let processor = match std::env::consts::ARCH {
        "x86_64" => "amd64",
        "aarch64" => "arm64",
        other => other,
    };
    (system, processor)
}

/// This platform as the engines name it, such as `linux_amd64`.
pub fn platform_name() -> String {
    let (system, processor) = platform();
    format!("{system}_{processor}")
}

impl Program {
    /// The name of its file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Engine(engine) => engine.program(),
            Self::Terragrunt => "terragrunt",
            Self::Helm => "helm",
            Self::Sops => "sops",
            Self::Etcd => "etcd",
            Self::ApiServer => "kube-apiserver",
            Self::ControllerManager => "kube-controller-manager",
            Self::Kubectl => "kubectl",
        }
    }

    /// The version to download where any will do.
    pub fn tested(self) -> Version {
        Version::from(match self {
            Self::Engine(EngineName::OpenTofu) => (1, 11, 5),
            Self::Engine(EngineName::Terraform) => (1, 15, 5),
            // Before this, a server-side apply is not retried after a conflict on a ResourceQuota.
            Self::Helm => (4, 2, 4),
            Self::Terragrunt => (1, 0, 6),
            Self::Sops => (3, 13, 1),
            Self::Etcd => (3, 5, 21),
            Self::ApiServer | Self::ControllerManager | Self::Kubectl => (1, 34, 3),
        })
    }

    pub(crate) fn release(self, version: &Version) -> Release {
        let ((os, arch), name) = (platform(), self.name());
        let github = |project| format!("github.com/{project}/releases/download/v{version}");
        let (file, checksums, packing) = match self {
            Self::Engine(engine) => {
                let folder = match engine {
                    EngineName::OpenTofu => github("opentofu/opentofu"),
                    EngineName::Terraform => format!("releases.hashicorp.com/terraform/{version}"),
                };
                let stem = format!("{folder}/{name}_{version}");
                let packing = Packing::Zip(name.into());
                (format!("{stem}_{os}_{arch}.zip"), format!("{stem}_SHA256SUMS"), packing)
            }
            Self::Helm => {
                let file = format!("get.helm.sh/helm-v{version}-{os}-{arch}.tar.gz");
                let packing = Packing::TarGz(format!("{os}-{arch}/helm"));
                (file.clone(), format!("{file}.sha256sum"), packing)
            }
            Self::Terragrunt => {
                let folder = github("gruntwork-io/terragrunt");
                (
                    format!("{folder}/{name}_{os}_{arch}"),
                    format!("{folder}/SHA256SUMS"),
                    Packing::Bare,
                )
            }
            Self::Sops => {
                let stem = format!("{}/sops-v{version}", github("getsops/sops"));
                (format!("{stem}.{os}.{arch}"), format!("{stem}.checksums.txt"), Packing::Bare)
            }
            Self::Etcd => {
                let (folder, stem) =
                    (github("etcd-io/etcd"), format!("etcd-v{version}-{os}-{arch}"));
                let packing = Packing::TarGz(format!("{stem}/etcd"));
                (format!("{folder}/{stem}.tar.gz"), format!("{folder}/SHA256SUMS"), packing)
            }
            Self::ApiServer | Self::ControllerManager | Self::Kubectl => {
                let file = format!("dl.k8s.io/release/v{version}/bin/{os}/{arch}/{name}");
                (file.clone(), format!("{file}.sha256"), Packing::Bare)
            }
        };
        let signer = match self {
            Self::Engine(EngineName::OpenTofu) => Some(Signer {
                signature: format!("{checksums}.gpgsig"),
                key: "get.opentofu.org/opentofu.asc",
                fingerprint: "E3E6E43D84CB852EADB0051D0C0AF313E5FD9F80",
            }),
            Self::Engine(EngineName::Terraform) => Some(Signer {
                signature: format!("{checksums}.72D7468F.sig"),
                key: "www.hashicorp.com/.well-known/pgp-key.txt",
                fingerprint: "C874011F0AB405110D02105534365D9472D7468F",
            }),
            Self::Terragrunt => Some(Signer {
                signature: format!("{checksums}.gpgsig"),
                key: "gruntwork.io/.well-known/pgp-key.txt",
                fingerprint: "68C80F86DF98E710C0F22E2E577774ACA847CC49",
            }),
            _ => None,
        };
        Release { file, checksums, packing, signer }
    }
}

/// The address of the list of an engine's releases.
pub(crate) fn index(engine: EngineName) -> &'static str {
    match engine {
        EngineName::OpenTofu => "get.opentofu.org/tofu/api.json",
        EngineName::Terraform => "releases.hashicorp.com/terraform/index.json",
    }
}

/// The finished releases in either engine's list.
pub(crate) fn versions_in(index: &Value) -> Vec<Version> {
    let names: Vec<&str> = match &index["versions"] {
        Value::Array(releases) => releases.iter().filter_map(|one| one["id"].as_str()).collect(),
        Value::Object(releases) => releases.keys().map(String::as_str).collect(),
        _ => Vec::new(),
    };
    let versions = names.into_iter().filter_map(|name| Version::parse(name).ok());
    versions.filter(|version| !version.is_prerelease() && version.build.is_empty()).collect()
}
