//! Helm's own records of a release, each a Secret.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use furrow_api::HelmStatus;
use furrow_core::formats::gzip;
use furrow_core::formats::yaml;
use furrow_core::values::Mark;
use jiff::Timestamp;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{Api, DeleteParams, ListParams, PostParams};
use serde_json::Value;

use crate::cluster::said;
use crate::object::{items, text};
use crate::{Cluster, Object};

/// Labels on a revision that Furrow made: a digest of its chart and values, and its revision number. Helm copies
/// labels to the next revision, whoever makes it, so a number that does not match reveals a copy.
const MARK: &str = "furrow.dev/inputs";
const NUMBER: &str = "furrow.dev/revision";
/// A label that says whether a revision had secret values. A machine with no record of its own has only this.
const SECRETS: &str = "furrow.dev/secrets";
/// How many failed revisions are read.
const MAX_FAILED: usize = 10;
const KEY: &str = "release";
const MAX_BYTES: u64 = 128 << 20;

/// One record. The type can't be printed.
#[derive(Clone)]
pub struct Revision {
    /// Its number.
    pub number: i64,
    pub(crate) release: Value,
    secret: Secret,
}

/// The records that matter now.
#[derive(Default)]
pub struct History {
    /// The newest.
    pub newest: Option<Revision>,
    /// The one that an upgrade starts from: the newest that is deployed, or else the newest.
    pub current: Option<Revision>,
    /// The number of the one that is deployed, or else of the newest that has been.
    pub good: Option<i64>,
    /// The number of the newest of those that Furrow made.
    pub own: Option<i64>,
    /// Whether it has ever been installed. A first install that failed is made again, with its hooks.
    pub is_installed: bool,
    /// The failed revisions since the last good one. Helm loses track of objects that only these created.
    pub(crate) failed: Vec<Revision>,
    numbers: Vec<i64>,
}

/// All the manifests in Helm's JSON for a release, with its hooks last.
pub(crate) fn manifest(release: &Value) -> String {
    let hooks = items(&release["hooks"])
        .iter()
        .map(|hook| format!("---\n{}\n", text(&hook["manifest"]).trim_end_matches('\n')));
    text(&release["manifest"]).to_owned() + &hooks.collect::<String>()
}

pub(crate) fn chart(release: &Value) -> String {
    let metadata = &release["chart"]["metadata"];
    format!("{}-{}", text(&metadata["name"]), text(&metadata["version"]))
}

fn record(name: &str, number: i64) -> String {
    format!("sh.helm.release.v1.{name}.v{number}")
}

fn secrets(cluster: &Cluster) -> Api<Secret> {
    Api::namespaced(cluster.client.clone(), &cluster.namespace)
}

impl Revision {
    /// The release's revision with this number, if there is one.
    pub async fn read(cluster: &Cluster, name: &str, number: i64) -> Result<Option<Self>, String> {
        let record = record(name, number);
        let Some(secret) = secrets(cluster).get_opt(&record).await.map_err(said)? else {
            return Ok(None);
        };
        let unpack = || {
            let packed = STANDARD.decode(&secret.data.as_ref()?.get(KEY)?.0).ok()?;
            let json = gzip::decompress(&packed, MAX_BYTES)?;
            serde_json::from_slice(&json).ok().filter(|release: &Value| release["info"].is_object())
        };
        let release =
            unpack().ok_or(format!("Helm's record {record} is damaged. Delete that Secret"))?;
        Ok(Some(Self { number, release, secret }))
    }

    /// The argument of `--labels` for the revision with this number.
    pub fn labels(mark: &Mark, number: i64, has_secrets: bool) -> String {
        format!("{MARK}={mark},{NUMBER}={number},{SECRETS}={has_secrets}")
    }

    /// The mark of the last revision up to this one that Furrow made.
    pub(crate) fn mark(&self) -> Option<&String> {
        self.secret.labels().get(MARK)
    }

    /// Whether Furrow made it.
    pub fn is_ours(&self) -> bool {
        self.secret.labels().get(NUMBER) == Some(&self.number.to_string())
    }

    /// Such as `deployed` or `failed`.
    pub fn status(&self) -> &str {
        text(&self.release["info"]["status"])
    }

    /// Whether a Helm is at work on it, or died at that.
    pub fn is_pending(&self) -> bool {
        self.status().starts_with("pending")
    }

    /// Whether Helm applies its objects on the server's side.
    pub fn is_server_side(&self) -> bool {
        self.release["apply_method"] == "ssa"
    }

    /// When it was made, by the API server's clock.
    pub fn created(&self) -> Timestamp {
        self.secret.creation_timestamp().map(|time| time.0).unwrap_or_default()
    }

    /// What a status says of it.
    pub fn summary(&self) -> HelmStatus {
        HelmStatus {
            revision: self.number,
            status: self.status().into(),
            chart: chart(&self.release),
        }
    }

    /// Its objects, and then its hooks.
    pub async fn objects(&self, cluster: &Cluster) -> Result<Vec<Object>, String> {
        cluster.objects(&manifest(&self.release)).await
    }

    /// Makes it failed. That is the one way to lift `pending` that changes no object.
    pub async fn fail(mut self, cluster: &Cluster, why: &str) -> Result<(), String> {
        (self.release["info"]["status"], self.release["info"]["description"]) =
            ("failed".into(), why.into());
        self.secret.labels_mut().insert("status".into(), "failed".into());
        self.store(cluster).await
    }

    /// Gives each recorded object a version of its API that the cluster still serves, or else takes it out of
    /// the record. With one that is not served, Helm can neither upgrade nor uninstall.
    pub async fn update_apis(mut self, cluster: &Cluster) -> Result<(), String> {
        if cluster.serves(&self.objects(cluster).await?).await? {
            return Ok(());
        }
        let is_served =
            async |manifest: &str| cluster.serves(&cluster.objects(manifest).await?).await;
        let (mut manifest, mut hooks) = (String::new(), Vec::new());
        for (_, document) in yaml::split(text(&self.release["manifest"])) {
            if is_served(&document).await? {
                manifest += &format!("---\n{}", document.trim_start_matches('\n'));
                continue;
            }
            for object in cluster.objects(&document).await? {
                let served = cluster.in_served_version(object).await?;
                manifest.extend(served.map(|object| format!("---\n{:#}\n", object.value)));
            }
        }
        for hook in items(&self.release["hooks"]) {
            if is_served(text(&hook["manifest"])).await? {
                hooks.push(hook.clone());
            }
        }
        (self.release["manifest"], self.release["hooks"]) = (manifest.into(), hooks.into());
        self.store(cluster).await
    }

    async fn store(mut self, cluster: &Cluster) -> Result<(), String> {
        let packed = gzip::compress_tightly(self.release.to_string().as_bytes());
        self.secret
            .data
            .get_or_insert_default()
            .insert(KEY.into(), ByteString(STANDARD.encode(packed).into()));
        secrets(cluster)
            .replace(&self.secret.name_any(), &PostParams::default(), &self.secret)
            .await
            .map(drop)
            .map_err(said)
    }
}

impl History {
    /// Reads the release's records.
    pub async fn read(cluster: &Cluster, name: &str) -> Result<Self, String> {
        let params = ListParams::default().labels(&format!("owner=helm,name={name}"));
        let all = secrets(cluster).list_metadata(&params).await;
        let all = all.map_err(|error| format!("Helm's records can't be read: {}", said(error)))?;
        let numbers = |statuses: &[&str]| {
            let fits = |status: &String| statuses.is_empty() || statuses.contains(&status.as_str());
            let fitting =
                all.iter().filter(|record| record.labels().get("status").is_some_and(fits));
            BTreeSet::from_iter(
                fitting.filter_map(|record| record.labels().get("version")?.parse::<i64>().ok()),
            )
        };
        let last = |statuses| numbers(statuses).pop_last();
        let Some(number) = last(&[]) else { return Ok(Self::default()) };
        let newest = Revision::read(cluster, name, number).await?;
        if newest.as_ref().is_some_and(|newest| newest.status() == "uninstalled") {
            return Ok(Self { newest, ..Self::default() });
        }
        let current = match last(&["deployed"]).filter(|deployed| *deployed != number) {
            Some(deployed) => Revision::read(cluster, name, deployed).await?,
            None => newest.clone(),
        };
        // A rollback that fails marks the revision that it was leaving as superseded, though that had failed.
        let (good, mut failed) = (last(&["deployed"]).or(last(&["superseded"])), Vec::new());
        let is_own = |number: &i64| {
            let record = all.iter().find(|one| one.name_any() == record(name, *number));
            record.is_some_and(|one| one.labels().get(NUMBER) == Some(&number.to_string()))
        };
        let own = numbers(&["deployed", "superseded"])
            .into_iter()
            .rfind(|number| Some(*number) <= good && is_own(number));
        let numbers = Vec::from_iter(numbers(&[]));
        for later in numbers
            .iter()
            .rev()
            .take(MAX_FAILED)
            .filter(|later| Some(**later) >= good && last(&["deployed"]) != Some(**later))
        {
            failed.extend(Revision::read(cluster, name, *later).await?);
        }
        // Helm may have pruned all good revisions. Then revision 1 is gone too, which counts as installed.
        Ok(Self {
            newest,
            current,
            good,
            own,
            is_installed: good.is_some() || numbers[0] != 1,
            failed,
            numbers,
        })
    }

    /// Drops the records of failed installs but for the first and the last `kept`, as Helm does not.
    pub async fn prune(&self, cluster: &Cluster, name: &str, kept: usize) -> Result<(), String> {
        for number in self.numbers.iter().skip(1).rev().skip(kept) {
            secrets(cluster)
                .delete(&record(name, *number), &DeleteParams::default())
                .await
                .map_err(said)?;
        }
        Ok(())
    }

    /// Whether Helm will apply on the client's side, as it goes on doing for a release of Helm 3's.
    pub fn is_client_side(&self) -> bool {
        self.is_installed && self.newest.as_ref().is_some_and(|newest| !newest.is_server_side())
    }

    /// Whether the objects may hold what Furrow made of secret values.
    pub fn had_secrets(&self) -> bool {
        let mut revisions = self.current.iter().chain(&self.failed);
        revisions.any(|one| one.secret.labels().get(SECRETS).is_some_and(|value| value == "true"))
    }

    /// The newest revision's number, or 0.
    pub fn number(&self) -> i64 {
        self.newest.as_ref().map_or(0, |newest| newest.number)
    }

    /// Whether the newest is deployed, and Furrow made it from the inputs with this mark.
    pub fn is_of(&self, mark: &Mark) -> bool {
        self.newest.as_ref().is_some_and(|newest| {
            newest.status() == "deployed"
                && newest.is_ours()
                && newest.mark().is_some_and(|own| *own == mark.to_string())
        })
    }
}
