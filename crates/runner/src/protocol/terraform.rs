//! Work for OpenTofu or Terraform.

use std::collections::BTreeMap;

use furrow_api::{EngineName, HealthCheck, PlanWebhook};
use furrow_core::credentials::access::HostKeys;
use furrow_core::{Digest, HashKey, Incident, LockFile};
use serde::{Deserialize, Serialize};

use super::order::{PlanOrder, Setup};

/// Work for OpenTofu or Terraform.
#[derive(Clone, Serialize, Deserialize)]
pub struct TerraformOrder {
    /// The module, the cluster and the secrets.
    pub setup: Setup,
    /// Which engine and providers to use.
    pub engine: EngineChoice,
    /// How `init` fetches modules and providers.
    pub fetching: Fetching,
    /// The state, and where it belongs.
    pub state: StateSetup,
    /// The module's variables.
    pub variables: Variables,
    /// The engine's environment, beside what it inherits.
    pub env: BTreeMap<String, String>,
    /// Files for as long as the order runs, by their path from the module's folder.
    pub files: BTreeMap<String, FileContent>,
    /// Whether files under `~/` go in a scratch home folder, since the runner is a local process and shares
    /// a person's home.
    pub own_home: bool,
    /// Scripts, by the names of a Stack's hooks.
    pub hooks: BTreeMap<String, String>,
    /// The path at which programs see the source's root.
    pub source_root: Option<String>,
    /// How many resources the engine works on at once.
    pub parallelism: Option<u32>,
    /// `None` if the proxy is turned off.
    pub proxying: Option<Proxying>,
    /// Set if Terragrunt prepares the module.
    pub terragrunt: Option<TerragruntOrder>,
    /// What to do.
    pub command: TerraformCommand,
}

/// What Terragrunt is given.
#[derive(Clone, Serialize, Deserialize)]
pub struct TerragruntOrder {
    /// What the folder is to it.
    pub role: furrow_core::terragrunt::Role,
    /// Its version, if that is pinned.
    pub version: Option<String>,
    /// The units that this one is known to depend on, each with the outputs that its Stack has.
    pub dependencies: BTreeMap<String, Option<furrow_core::Outputs>>,
    /// The keys for SOPS.
    pub age_keys: Option<String>,
}

/// What OpenTofu or Terraform can be ordered to do.
#[derive(Clone, Serialize, Deserialize)]
pub enum TerraformCommand {
    /// Plan.
    Plan(Box<TerraformPlan>),
    /// Apply the saved plan in this blob, which also has its working folder.
    Apply(Digest),
    /// Lend the folder to a person's shell.
    Shell,
    /// Work on the state, and change no resource.
    State(StateOrder),
}

/// Which engine and providers to use.
#[derive(Clone, Serialize, Deserialize)]
pub struct EngineChoice {
    /// The engine.
    pub name: EngineName,
    /// The versions that may be used, as `required_version` writes them. The first that can be had is used.
    pub versions: Vec<String>,
    /// Whether `versions` is pinned to the version that the Stack already uses.
    pub is_kept: bool,
    /// The providers to keep where the module's own lock file does not name them.
    pub providers: LockFile,
    /// The engine's CLI configuration.
    pub cli_config: Option<FileContent>,
}

/// How `init` fetches modules and providers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Fetching {
    /// The SSH host keys that are pinned.
    pub host_keys: HostKeys,
    /// Orders of one group may trust the packages that each other's engines have verified.
    pub group: String,
    /// Whether the code is a pull request's, which must write no cache that others read.
    pub is_unmerged: bool,
    /// Whether the controller has a cache of public providers' packages.
    pub has_package_cache: bool,
    /// The most bytes that the runner's provider cache may keep. `None` if other runners may be using it too.
    pub cache_budget: Option<u64>,
}

/// The state, and where it belongs.
#[derive(Clone, Serialize, Deserialize)]
pub struct StateSetup {
    /// A blob: the state, which is used unless the module has its own backend.
    pub blob: Digest,
    /// The workspace.
    pub workspace: String,
    /// Whether the state is encrypted, or is to be.
    pub is_encrypted: bool,
    /// The type that replaces the module's backend.
    pub backend_type: Option<String>,
    /// The text of a `-backend-config` file in JSON.
    pub backend_settings: Option<String>,
    /// The folder, on a volume, for the state of a module that has no remote backend.
    pub volume_folder: Option<String>,
}

/// The module's variables.
#[derive(Clone, Serialize, Deserialize)]
pub struct Variables {
    /// The text of a `.tfvars.json` file with the values that Furrow gives.
    pub text: String,
    /// In a forecast, the parts of those that are not known yet.
    pub unknown: furrow_core::forecast::variables::Marks,
    /// The variable files in the source.
    pub files: Vec<String>,
    /// Whether the module has ephemeral variables, which an apply must be given again.
    pub has_ephemeral: bool,
    /// Whether the module may declare one with `const`.
    pub has_constants: bool,
}

/// A file's bytes.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileContent(#[serde(with = "hex")] pub Vec<u8>);

/// What is asked of a plan of a module.
#[derive(Clone, Serialize, Deserialize)]
pub struct TerraformPlan {
    /// What is asked of any plan.
    pub order: PlanOrder,
    /// The addresses for `-target`.
    pub target: Vec<String>,
    /// The addresses for `-replace`.
    pub replace: Vec<String>,
    /// Whether only to refresh.
    pub refresh_only: bool,
    /// Whether to watch which paths of the source it reads.
    pub observe: bool,
    /// The digest of the remote modules that the last plan had. Any others are fetched again.
    pub remote_modules: Option<String>,
    /// The services that must accept it.
    pub webhooks: Vec<PlanWebhook>,
    /// Whether to hand over the engine's JSON.
    pub wants_json: bool,
    /// What to check if it has no changes.
    pub health_checks: Vec<HealthCheck>,
    /// Whether to list the resources.
    pub wants_inventory: bool,
    /// The lineage and the serial of a state whose catalog is known, and need not be made again.
    pub cataloged: Option<(String, i64)>,
}

/// How the proxy stands between the engine and its providers.
#[derive(Clone, Serialize, Deserialize)]
pub struct Proxying {
    /// The Stack's namespace. Only its orders may use the schemas that this one caches.
    pub namespace: String,
    /// For an apply, the key of its journal.
    pub journal_key: Option<HashKey>,
}

/// The journal of an apply that ended badly.
#[derive(Clone, Serialize, Deserialize)]
pub struct StoredJournal {
    /// A blob: its records, in JSON.
    pub records: Digest,
    /// The keys that they may have.
    pub keys: Vec<HashKey>,
}

/// Work on a state that changes no resource, and so needs no Run.
#[derive(Clone, Serialize, Deserialize)]
pub struct StateOrder {
    /// What to do.
    pub command: StateCommand,
    /// The type of backend that the module must turn out to have.
    pub backend: Option<String>,
    /// The digest of where that backend must turn out to keep the state, if that is known.
    pub location: Option<String>,
}

/// What can be done to a state.
#[derive(Clone, Serialize, Deserialize)]
pub enum StateCommand {
    /// Read the state in the module's own backend.
    Pull,
    /// Write a state there.
    Push {
        /// A blob: the state.
        state: Digest,
        /// Whether to do so even if it is older, or of another lineage.
        force: bool,
    },
    /// Read the state, wherever the module turns out to have it.
    Locate,
    /// Write the state in this blob, under the backend's lock, if it is newer than the one that is there.
    Replace(Digest),
    /// Plan on a copy of the state, and say what the plan does to some resources.
    Prove {
        /// A blob: the copy.
        state: Digest,
        /// The addresses of those resources.
        addresses: Vec<String>,
    },
    /// Say who has the lock there, and free it if it has this id.
    Unlock(Option<String>),
    /// Settle what can be settled of an incident.
    Examine {
        /// The incident.
        incident: Box<Incident>,
        /// A blob: its rescued state, if a person has accepted that.
        rescued: Option<Digest>,
        /// Its journal, if that is still to be replayed.
        journal: Option<StoredJournal>,
        /// Whether the Stack is being deleted, so that nothing will be made again.
        is_deleting: bool,
    },
}

impl TerraformOrder {
    pub(crate) const INIT_HOOKS: [&str; 2] = ["beforeInit", "afterInit"];

    pub(crate) fn has_init_hook(&self) -> bool {
        Self::INIT_HOOKS.iter().any(|name| self.hooks.contains_key(*name))
    }

    /// What is asked of its plan, if it is one.
    pub fn plan(&self) -> Option<&TerraformPlan> {
        match &self.command {
            TerraformCommand::Plan(plan) => Some(plan),
            TerraformCommand::Apply(_) | TerraformCommand::Shell | TerraformCommand::State(_) => {
                None
            }
        }
    }

    /// Whether it applies a saved plan.
    pub fn is_apply(&self) -> bool {
        matches!(self.command, TerraformCommand::Apply(_))
    }

    /// The blob with the saved plan that it applies or starts from.
    pub fn saved_plan(&self) -> Option<&Digest> {
        match &self.command {
            TerraformCommand::Plan(plan) => plan.order.saved.as_ref(),
            TerraformCommand::Apply(saved) => Some(saved),
            TerraformCommand::Shell | TerraformCommand::State(_) => None,
        }
    }

    /// Whether it chooses the newest engine, providers and modules that are allowed.
    pub fn upgrades(&self) -> bool {
        self.plan().is_some_and(|plan| plan.order.upgrade)
    }

    /// The text of its kubeconfig.
    pub fn kubeconfig(&self) -> Option<&str> {
        self.setup.kubeconfig.as_ref().map(|config| config.text.as_str())
    }

    /// The engine's CLI configuration, which is empty unless the Stack has one.
    pub fn cli_config(&self) -> &[u8] {
        self.engine.cli_config.as_ref().map_or(&[], |file| &file.0)
    }

    /// The blobs with a state or a journal that it is to write.
    pub(super) fn payloads(&self) -> Vec<&Digest> {
        let TerraformCommand::State(order) = &self.command else { return Vec::new() };
        match &order.command {
            StateCommand::Push { state, .. }
            | StateCommand::Replace(state)
            | StateCommand::Prove { state, .. } => vec![state],
            StateCommand::Examine { rescued, journal, .. } => {
                rescued.iter().chain(journal.iter().map(|journal| &journal.records)).collect()
            }
            StateCommand::Pull | StateCommand::Locate | StateCommand::Unlock(_) => Vec::new(),
        }
    }
}
