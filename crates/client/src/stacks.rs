//! Looking at Stacks and acting on them.

use std::collections::BTreeMap;

use furrow_api::{
    Decision, Dependency, Operation, Override, Phase, Ruling, Run, RunnerRef, StackKey, Subject,
    SubjectKind, Suspension, Verdict, names,
};
use furrow_core::Log;
use furrow_core::diff::Diff;
use jiff::Timestamp;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use kube::api::{Api, AttachParams, AttachedProcess, ListParams, Patch, PatchParams, PostParams};
use kube::{Client, ResourceExt};
use serde_json::{Value, json};

use crate::{Error, lists, records, subjects};

/// Furrow's side of one cluster, as one user.
#[derive(Clone)]
pub struct StackClient {
    pub(crate) client: Client,
}

/// Something that a Stack can be asked to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    /// Fetch and plan now, and lift any hold. The default operation is the spec's own plan.
    Sync(Operation),
    /// Stop what it is doing or waiting for.
    Cancel,
    /// Start nothing.
    Suspend(Suspension),
    /// Start things again.
    Resume,
}

/// A Stack's Runs, oldest first.
pub async fn list_runs(client: &Client, stack: &Subject) -> kube::Result<Vec<Run>> {
    let (namespace, own) =
        (stack.key().namespace, ListParams::default().labels(&names::selector(stack)));
    // An unreadable Run fails the whole list, because that Run might be applying.
    let mut runs = lists::list::<Run>(client, Some(namespace.as_str()), &own).await?.whole()?;
    // Without the admission policy, an approver can change a Run's labels, but not its subject.
    runs.retain(|run| Some(&run.spec.subject.uid) == stack.metadata.uid.as_ref());
    runs.sort_by_key(|run| run.spec.number);
    Ok(runs)
}

impl StackClient {
    /// A client that acts as the user of `client`.
    pub fn new(client: Client) -> Self {
        Self { client }
    }

    /// The Stack or the Release, if it exists.
    pub async fn find(&self, key: &StackKey) -> Result<Option<Subject>, Error> {
        match subjects::api_of(&self.client, key).get(key.bare()).await.map_err(Error::from) {
            Err(Error::Api(error)) if matches!(&*error, kube::Error::Api(status) if status.is_not_found()) => {
                Ok(None)
            }
            found => Ok(Some(subjects::read(found?)?)),
        }
    }

    /// The one with this namespace and name, of either kind unless one is given.
    pub async fn get(&self, own: &StackKey, kind: Option<SubjectKind>) -> Result<Subject, Error> {
        let mut found = Vec::new();
        for one in SubjectKind::ALL.into_iter().filter(|one| kind.is_none_or(|kind| kind == *one)) {
            match self.find(&one.key(own.clone())).await {
                // Whoever may read only Stacks can still name one.
                Err(_) if !found.is_empty() => {}
                more => found.extend(more?),
            }
        }
        let StackKey { namespace, name } = own.clone();
        match (found.pop(), found.pop()) {
            (Some(only), None) => Ok(only),
            (Some(_), _) => Err(Error::Refused(format!(
                "{name} is both a Stack and a Release; write stack/{name} or release/{name}"
            ))),
            _ => Err(Error::NotFound {
                kind: kind.map_or("Stack or Release".into(), |kind| kind.to_string()),
                namespace,
                name,
            }),
        }
    }

    /// The Stacks and Releases in one namespace or in all, that match a label selector.
    pub async fn list(
        &self,
        namespace: Option<&str>,
        selector: Option<&str>,
    ) -> Result<subjects::Listed, Error> {
        Ok(subjects::list(&self.client, namespace, selector).await?)
    }

    /// A Stack's Runs, oldest first.
    pub async fn runs(&self, stack: &Subject) -> Result<Vec<Run>, Error> {
        Ok(list_runs(&self.client, stack).await?)
    }

    async fn config_map(
        &self,
        stack: &Subject,
        name: &str,
    ) -> Result<BTreeMap<String, String>, Error> {
        let api: Api<ConfigMap> = Api::namespaced(self.client.clone(), &stack.key().namespace);
        Ok(api.get_opt(name).await?.and_then(|found| found.data).unwrap_or_default())
    }

    /// A Run's diff, with how far its apply came if that failed. Anyone who can write ConfigMaps can
    /// change one, so it is refused unless it has the digest in the Run, which can't be changed.
    pub async fn diff(&self, stack: &Subject, run: &Run) -> Result<Diff, Error> {
        let (name, plan) = (names::diff(&run.name_any()), &run.spec.plan);
        let found = records::to_diff(&self.config_map(stack, &name).await?);
        let Some(mut diff) = found.filter(|diff| diff.is_of(plan)) else {
            return Err(Error::Refused(format!(
                "the ConfigMap {name} is missing, or is not the diff of plan {}. If it was redacted, furrow audit says so",
                plan.id
            )));
        };
        if let Some(progress) = run.status.as_ref().and_then(|status| status.progress.as_ref()) {
            diff.show_progress(progress);
        }
        Ok(diff)
    }

    /// The diff of the Stack's last plan for a pull request.
    pub async fn preview(&self, stack: &Subject, pull: u64) -> Result<Diff, Error> {
        let data = self.config_map(stack, &names::diff(&names::preview(stack, pull))).await?;
        records::to_diff(&data).ok_or_else(|| {
            Error::Refused(format!("{} has no plan for pull request {pull}", stack.name_any()))
        })
    }

    /// The diff of the Stack's forecast.
    pub async fn forecast(&self, stack: &Subject) -> Result<Diff, Error> {
        let name = stack.name_any();
        let Some(status) = stack.forecast() else {
            return Err(Error::Refused(format!(
                "{name} has no forecast. It gets one while a plan waits that changes an output which it reads"
            )));
        };
        let data = self.config_map(stack, &names::diff(&names::forecast(stack))).await?;
        records::to_diff(&data).ok_or_else(|| Error::Refused(format!("{name} {}", status.words())))
    }

    /// The Stacks in its namespace whose forecasts follow from this Run of the Stack's.
    pub async fn downstream(&self, stack: &Subject, run: &Run) -> Result<Vec<Subject>, Error> {
        if run.phase() != furrow_api::Phase::Waiting || run.spec.plan.summary.outputs == 0 {
            return Ok(Vec::new());
        }
        let own = stack.key();
        let mut found =
            crate::subjects::list(self.kube(), Some(&own.namespace), None).await?.stacks;
        found.retain(|other| {
            other.forecast().is_some_and(|forecast| {
                forecast.after.iter().any(|above| above.key(&own.namespace) == own)
            })
        });
        Ok(found)
    }

    /// One of a Stack's logs.
    pub async fn log(&self, stack: &Subject, name: &str) -> Result<Option<Log>, Error> {
        Ok(records::to_log(&self.config_map(stack, name).await?))
    }

    /// The data of the Stack's outputs Secret.
    pub async fn secret_outputs(
        &self,
        stack: &Subject,
    ) -> Result<BTreeMap<String, Vec<u8>>, Error> {
        let refuse = |why: &str| {
            Error::Refused(format!("withheld outputs are only in the outputs Secret, and {why}"))
        };
        let name = stack.spec.outputs_secret().ok_or_else(|| {
            refuse("spec.outputs has no Secret in the Stack's namespace with every output")
        })?;
        let secret: Option<Secret> =
            Api::namespaced(self.client.clone(), &stack.key().namespace).get_opt(name).await?;
        let ours = |secret: &Secret| {
            secret.annotations().get(names::SUBJECT) == Some(&names::subject(stack))
        };
        let secret = secret.filter(ours).ok_or_else(|| refuse("Furrow has not written it"))?;
        Ok(secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect())
    }

    /// The Run that waits for a decision; with `plan`, only if it has that id.
    pub async fn waiting(&self, stack: &Subject, plan: Option<&str>) -> Result<Run, Error> {
        let runs = self.runs(stack).await?;
        let waiting = runs.last().filter(|run| run.phase() == Phase::Waiting);
        let instead =
            waiting.map(|run| format!("; plan {} waits now", run.spec.plan.id)).unwrap_or_default();
        let run = match plan {
            Some(id) => {
                (runs.iter().rfind(|run| run.spec.plan.id.as_str() == id)).ok_or_else(|| {
                    Error::Refused(format!("{} has no plan {id}{instead}", stack.name_any()))
                })?
            }
            None => waiting.ok_or_else(|| {
                let status =
                    stack.ready().map(|ready| format!(": {}", ready.message)).unwrap_or_default();
                Error::Refused(format!(
                    "no plan of {} waits for approval{status}",
                    stack.name_any()
                ))
            })?,
        };
        let why = match (run.phase(), &run.spec.decision) {
            (Phase::Waiting, None) => return Ok(run.clone()),
            (Phase::Waiting, Some(decision))
                if decision.verdict == Verdict::Approve
                    && stack.approvals().is_some_and(|tally| !tally.is_met()) =>
            {
                return Ok(run.clone());
            }
            (Phase::Waiting, Some(decision)) => {
                format!("was already decided on by {}", decision.by)
            }
            (Phase::Applying, _) => "is already being applied".into(),
            (Phase::Applied | Phase::Failed, _) => "has already been run".into(),
            (Phase::Cancelled, _) => "was cancelled".into(),
            (Phase::Rejected, _) => "was rejected".into(),
            (Phase::Superseded, _) => "is superseded".into(),
            (Phase::Reported, _) => match Ruling::denial(&run.spec.plan.verdicts) {
                Some(denial) => format!("is denied by the rule {}", denial.rule),
                None => "is only a report".into(),
            },
        };
        Err(Error::Refused(format!("plan {} {why}{instead}", run.spec.plan.id)))
    }

    /// Starts `furrow` with these arguments in a runner's pod, on a `terminal` or on pipes.
    pub async fn exec(
        &self,
        runner: &RunnerRef,
        args: impl Iterator<Item = String>,
        terminal: bool,
    ) -> Result<AttachedProcess, Error> {
        let api = Api::<Pod>::namespaced(
            self.client.clone(),
            &runner.job().unwrap_or_default().namespace,
        );
        let containers = api.get(&runner.name).await?.spec.unwrap_or_default().containers;
        let container = containers.into_iter().find(|one| one.name == names::RUNNER_CONTAINER);
        let command: Vec<_> =
            container.and_then(|one| one.command).into_iter().flatten().chain(args).collect();
        let params = AttachParams::default().container(names::RUNNER_CONTAINER).stdin(true);
        Ok(api.exec(&runner.name, command, &params.tty(terminal).stderr(!terminal)).await?)
    }

    /// This user's name.
    pub async fn user(&self) -> Result<String, Error> {
        Ok(self.identity().await?.username)
    }

    /// This user, as the API server knows them.
    pub async fn identity(&self) -> Result<furrow_api::Asker, Error> {
        let reviews: Api<SelfSubjectReview> = Api::all(self.client.clone());
        let review = reviews.create(&PostParams::default(), &SelfSubjectReview::default()).await?;
        let user = review.status.and_then(|status| status.user_info).unwrap_or_default();
        Ok(furrow_api::Asker {
            username: user.username.unwrap_or_default(),
            uid: user.uid,
            groups: user.groups.unwrap_or_default(),
            extra: user.extra.unwrap_or_default(),
        })
    }

    /// Writes this user's decision on a waiting Run. An approved one does not wait for those in `ahead_of`.
    pub async fn decide(
        &self,
        stack: &Subject,
        run: &Run,
        verdict: Verdict,
        ahead_of: &[Dependency],
        reason: Option<&str>,
    ) -> Result<Run, Error> {
        let reason = reason.map(str::trim).filter(|reason| !reason.is_empty()).map(String::from);
        if verdict == Verdict::Approve && stack.approvals().is_some() {
            return self.add_approval(run, reason).await;
        }
        let ahead_of = if verdict == Verdict::Approve { ahead_of.to_vec() } else { Vec::new() };
        let (plan, by) = (run.spec.plan.id.clone(), self.user().await?);
        self.patch_run(
            run,
            json!({"spec": {"decision": Decision { plan, verdict, by, reason, ahead_of }}}),
        )
        .await
    }

    /// Adds this user to the Run's approvers. Others may be doing the same.
    async fn add_approval(&self, run: &Run, reason: Option<String>) -> Result<Run, Error> {
        let furrow_api::Asker { username: by, groups, .. } = self.identity().await?;
        let (own, api) = (
            furrow_api::Approver { by, groups, reason },
            Api::<Run>::namespaced(self.client.clone(), &run.namespace().unwrap_or_default()),
        );
        loop {
            let mut live = api.get(&run.name_any()).await?;
            if live.uid() != run.uid() {
                return Err(Error::Refused(format!("plan {} is superseded", run.spec.plan.id)));
            }
            if live.spec.approvals.iter().any(|one| one.by == own.by) {
                return Err(Error::Refused(format!(
                    "you have approved plan {} already",
                    run.spec.plan.id
                )));
            }
            live.spec.approvals.push(own.clone());
            let patch = json!({"metadata": {"resourceVersion": live.resource_version()}, "spec": {"approvals": live.spec.approvals}});
            match api.patch(&run.name_any(), &params(), &Patch::Merge(patch)).await {
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                written => return Ok(written?),
            }
        }
    }

    /// Records this user's override, which lets a waiting Run be applied at any time.
    pub async fn override_times(&self, run: &Run, reason: String) -> Result<Run, Error> {
        let by = self.user().await?;
        self.patch_run(run, json!({"spec": {"override": Override { by, reason }}})).await
    }

    /// The client that it acts through.
    pub fn kube(&self) -> &Client {
        &self.client
    }

    async fn patch_run(&self, run: &Run, patch: Value) -> Result<Run, Error> {
        let api: Api<Run> =
            Api::namespaced(self.client.clone(), &run.namespace().unwrap_or_default());
        Ok(api.patch(&run.name_any(), &params(), &Patch::Merge(patch)).await?)
    }

    /// Asks something of a Stack, and returns it as it then is.
    pub async fn request(&self, stack: &Subject, request: &Request) -> Result<Subject, Error> {
        let annotate = |key: &str, token: &str| json!({"metadata": {"annotations": {key: token}}});
        let now = Timestamp::now().to_string();
        let patch = match request {
            Request::Sync(operation) => annotate(names::SYNC, &operation.request(&now)),
            Request::Cancel => annotate(names::CANCEL, &now),
            Request::Suspend(Suspension { reason, until }) => {
                json!({"metadata": {"annotations": {names::SUSPEND: reason, names::SUSPEND_UNTIL: until}}})
            }
            Request::Resume => {
                let annotations =
                    json!({names::SUSPEND: Value::Null, names::SUSPEND_UNTIL: Value::Null});
                let spec =
                    if stack.spec.suspend() { json!({"suspend": Value::Null}) } else { json!({}) };
                json!({"metadata": {"annotations": annotations}, "spec": spec})
            }
        };
        Ok(subjects::patch(&self.client, &stack.key(), &params(), Patch::Merge(patch)).await?)
    }
}

pub(crate) fn params() -> PatchParams {
    PatchParams { field_manager: Some("furrow-cli".into()), ..PatchParams::default() }
}
