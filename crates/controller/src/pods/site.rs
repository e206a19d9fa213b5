//! The cluster in which a runner is: this one, or another that a RunnerProfile leads to.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use furrow_api::{Reason, RunnerCluster, StackKey, names};
use furrow_core::{ClusterAccess, Problem, Profile};
use furrow_flow::{Error, Flow};
use futures::future::try_join_all;
use k8s_openapi::api::authorization::v1::{
    ResourceAttributes, SelfSubjectAccessReview, SelfSubjectAccessReviewSpec,
};
use kube::{Api, Client};
use parking_lot::MutexGuard;
use tokio::time::Instant;

use super::Pods;
use crate::kubernetes::post_params;
use crate::output_writer::screened;
use crate::tenancy::Namespaced;

/// How long a profile and its Secret are believed.
const BELIEF: Duration = Duration::from_secs(5);
/// A port-forward is silent between two pings.
const SILENCE: Duration = Duration::from_secs(45);
/// All that is done in another cluster: groups, resources and verbs.
const RIGHTS: [(&str, &str, &[&str]); 5] = [
    ("batch", "jobs", &["get", "list", "create", "patch", "delete"]),
    ("", "secrets", &["list", "create", "patch", "delete"]),
    ("", "pods", &["get", "list", "patch"]),
    ("", "pods/portforward", &["get", "create"]),
    ("", "events", &["list"]),
];

/// A cluster's API, with a credential that is fresh now. It is not to be kept.
#[derive(Clone)]
pub(super) struct Site {
    pub client: Client,
    /// `None` for this cluster.
    pub cluster: Option<RunnerCluster>,
}

/// The cached connection to another cluster.
#[derive(Clone)]
pub(super) struct Link {
    /// The access details last read through the profile. An apply keeps using them if the profile is deleted.
    way: ClusterAccess,
    read: Instant,
    /// The client, and what it was made from.
    client: Option<(ClusterAccess, Client)>,
    /// When a runner was last started or reached there, and in which namespaces.
    pub used: Instant,
    pub namespaces: BTreeSet<String>,
}

fn digest(way: &ClusterAccess) -> String {
    names::short_hash(&[&way.address()], 16)
}

fn failed(profile: &str, why: impl std::fmt::Display) -> Problem {
    Problem::new(
        Reason::ClusterFailed,
        format!("The cluster of the RunnerProfile {profile} can't be used: {why}"),
    )
}

impl Site {
    pub fn api<K: Namespaced>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    /// The object, unless the API server says that there is none. A gateway before it may answer 404 too.
    pub async fn find<K: Namespaced>(&self, key: &StackKey) -> Result<Option<K>, Problem> {
        match self.api(&key.namespace).get(&key.name).await {
            Err(kube::Error::Api(status)) if status.reason == "NotFound" => Ok(None),
            found => found.map(Some).map_err(unmanaged),
        }
    }

    /// Names all that the credential lacks, before any of it is needed.
    async fn check_rights(&self, profile: &str, namespace: &str) -> Result<(), Problem> {
        let api = &Api::<SelfSubjectAccessReview>::all(self.client.clone());
        let wanted = Vec::from_iter(RIGHTS.iter().flat_map(|(group, resource, verbs)| {
            verbs.iter().map(move |verb| (*group, *resource, *verb))
        }));
        let mut reviews = Vec::new();
        for (group, resource, verb) in &wanted {
            let mut parts = resource.split('/').map(String::from);
            let attributes = ResourceAttributes {
                namespace: Some(namespace.into()),
                group: Some((*group).into()),
                verb: Some((*verb).into()),
                resource: parts.next(),
                subresource: parts.next(),
                ..Default::default()
            };
            let spec = SelfSubjectAccessReviewSpec {
                resource_attributes: Some(attributes),
                ..Default::default()
            };
            reviews.push(async move {
                api.create(&post_params(), &SelfSubjectAccessReview { spec, ..Default::default() })
                    .await
            });
        }
        let answers =
            try_join_all(reviews).await.map_err(|error| failed(profile, screened(error)))?;
        let refused = wanted
            .iter()
            .zip(answers)
            .filter(|(_, answer)| !answer.status.as_ref().is_some_and(|status| status.allowed));
        let lacking =
            Vec::from_iter(refused.map(|((_, resource, verb), _)| format!("{verb} {resource}")));
        match lacking.is_empty() {
            true => Ok(()),
            false => Err(failed(
                profile,
                format!(
                    "in the namespace {namespace}, its credential may not {}. Grant that there",
                    lacking.join(", ")
                ),
            )),
        }
    }
}

impl Pods {
    /// Gives it what reads profiles and signs in to clouds.
    pub fn attach(&self, flow: &Arc<Flow>) {
        let _ = self.0.flow.set(Arc::downgrade(flow));
    }

    fn flow(&self) -> Result<Arc<Flow>, Problem> {
        let flow = self.0.flow.get().and_then(|flow| flow.upgrade());
        flow.ok_or_else(|| Problem::new(Reason::Interrupted, "Furrow is stopping"))
    }

    pub(super) fn links(&self) -> MutexGuard<'_, HashMap<RunnerCluster, Link>> {
        self.0.links.lock()
    }

    pub(super) fn home(&self) -> Site {
        Site { client: self.0.client.clone(), cluster: None }
    }

    /// Returns the label value that marks this installation's runners. In another cluster the namespace is not
    /// enough: that cluster may run its own Furrow, or host runners for several whose namespaces have the same
    /// name.
    pub(super) fn owner(&self, site: &Site) -> String {
        match site.cluster {
            Some(_) => format!(
                "visitor-{}",
                names::short_hash(&["owner", &format!("{:?}", self.0.seed)], 16)
            ),
            None => self.0.tenancy.home.clone(),
        }
    }

    /// The cluster and the namespace for a new runner under this profile.
    pub(super) async fn choose(&self, profile: &Profile) -> Result<(Site, String), Problem> {
        let namespace = profile.spec.namespace.clone().unwrap_or(profile.namespace.clone());
        let Some(name) = profile.name.clone().filter(|_| profile.spec.cluster.is_some()) else {
            return Ok((self.home(), namespace));
        };
        let key = StackKey { namespace: profile.namespace.clone(), name };
        let way = self.flow()?.runners_cluster(&key).await?;
        let way = way.ok_or_else(|| {
            Problem::new(Reason::Superseded, "The RunnerProfile changed meanwhile")
        })?;
        let cluster = RunnerCluster { profile: key.to_string(), digest: digest(&way) };
        self.note(&cluster, way);
        let site = self.visit(Some(&cluster), &namespace).await?;
        site.check_rights(&cluster.profile, &namespace).await?;
        Ok((site, namespace))
    }

    fn note(&self, cluster: &RunnerCluster, way: ClusterAccess) -> Link {
        let (now, mut links) = (Instant::now(), self.links());
        let new = || Link {
            way: way.clone(),
            read: now,
            client: None,
            used: now,
            namespaces: BTreeSet::new(),
        };
        let link = links.entry(cluster.clone()).or_insert_with(new);
        (link.way, link.read) = (way, now);
        link.clone()
    }

    /// As [`Self::site`], for a runner in this namespace, which is swept from then on.
    pub(super) async fn visit(
        &self,
        cluster: Option<&RunnerCluster>,
        namespace: &str,
    ) -> Result<Site, Problem> {
        let (site, mut links) = (self.site(cluster).await?, self.links());
        if let Some(link) = cluster.and_then(|cluster| links.get_mut(cluster)) {
            link.used = Instant::now();
            link.namespaces.insert(namespace.into());
        }
        Ok(site)
    }

    /// The way to the cluster, as its profile now gives it.
    pub(super) async fn way(&self, cluster: &RunnerCluster) -> Result<ClusterAccess, Problem> {
        let now = self
            .flow()?
            .runners_cluster(&StackKey::parse(&cluster.profile).unwrap_or_default())
            .await?;
        let elsewhere = || {
            failed(
                &cluster.profile,
                "it now points to another cluster. Change it back until the Run has ended",
            )
        };
        now.filter(|way| digest(way) == cluster.digest).ok_or_else(elsewhere)
    }

    pub(super) async fn site(&self, cluster: Option<&RunnerCluster>) -> Result<Site, Problem> {
        let Some(cluster) = cluster else { return Ok(self.home()) };
        let (flow, known) = (self.flow()?, self.links().get(cluster).cloned());
        let link = match known {
            Some(link) if link.read.elapsed() < BELIEF => link,
            known => {
                let now = self.way(cluster).await;
                self.note(
                    cluster,
                    now.or_else(|problem| known.map(|link| link.way).ok_or(problem))?,
                )
            }
        };
        let access = flow.enter(link.way).await?;
        let client = match link.client.filter(|(from, _)| *from == access) {
            Some((_, client)) => client,
            None => furrow_cluster::patient_client(&access, SILENCE)
                .await
                .map_err(|why| failed(&cluster.profile, why))?,
        };
        self.links()
            .entry(cluster.clone())
            .and_modify(|link| link.client = Some((access, client.clone())));
        Ok(Site { client, cluster: Some(cluster.clone()) })
    }
}

pub(super) fn unmanaged(error: kube::Error) -> Problem {
    let error: Error = screened(error);
    Problem::new(
        Reason::RunnerFailed,
        format!("Kubernetes refused a request about the runner: {error}"),
    )
}
