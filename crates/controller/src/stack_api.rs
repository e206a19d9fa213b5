//! Stacks, Runs, diffs, logs and Events in a cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use furrow_api::{
    PlanId, PlanSecret, Reason, Record, Run, StackKey, StackStatus, Subject, Topic, names,
};
use furrow_client::lists::Unreadable;
use furrow_client::{apis, records, subjects};
use furrow_core::diff::Diff;
use furrow_core::formats::gzip;
use furrow_core::reconcile::ownership::UnmanagedState;
use furrow_core::{Log, Problem, Readiness};
use furrow_flow::{DeletedWith, Error, StackApi};
use furrow_store::delete;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use k8s_openapi::{ByteString, NamespaceResourceScope};
use kube::api::{Api, DeleteParams, ListParams, ObjectMeta, Patch, PatchParams};
use kube::{Client, Resource, ResourceExt};
use serde_json::json;

use crate::Tenancy;
use crate::events::Events;
use crate::kubernetes::{finalizer_patch, has_finalizer, is_ending, patch_params, post_params};
use crate::orphans::Orphans;
use crate::readers::Readers;

pub(crate) struct ClusterStackApi {
    client: Client,
    readers: Arc<Readers>,
    tenancy: Tenancy,
    events: Events,
    orphans: Orphans,
}

/// An annotation on an object with a plan in it: the plan's id. tofu-controller's have it too.
pub(crate) const SAVED_PLAN: &str = "savedPlan";

/// Treats a 404 as an empty result. A kind such as Run may already be gone during an uninstall.
fn unless_uninstalled<T: Default>(result: kube::Result<T>) -> Result<T, Error> {
    match result {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(T::default()),
        result => Ok(result?),
    }
}

/// The metadata of something in a Stack's history. It has no owner reference: a foreground deletion
/// would take the Run that destroys.
fn history_metadata(stack: &Subject, name: &str) -> ObjectMeta {
    ObjectMeta {
        name: Some(name.into()),
        labels: Some([(names::SUBJECT_UID.into(), stack.uid().unwrap_or_default())].into()),
        annotations: Some([(names::SUBJECT.into(), names::subject(stack))].into()),
        ..ObjectMeta::default()
    }
}

impl ClusterStackApi {
    pub fn new(client: Client, readers: Arc<Readers>, tenancy: Tenancy, events: Events) -> Self {
        let orphans =
            Orphans { client: client.clone(), tenancy: tenancy.clone(), events: events.clone() };
        Self { client, readers, tenancy, events, orphans }
    }

    /// The API of `K` in the namespace of `object`.
    fn beside<K>(&self, object: &impl ResourceExt) -> Api<K>
    where
        K: Resource<Scope = NamespaceResourceScope, DynamicType = ()>,
    {
        Api::namespaced(self.client.clone(), &object.namespace().unwrap_or_default())
    }

    async fn set_finalizer(&self, stack: &Subject, wanted: bool) -> Result<Subject, Error> {
        let patch = Patch::Merge(finalizer_patch(stack, wanted));
        Ok(subjects::patch(&self.client, &stack.key(), &patch_params(), patch).await?)
    }

    /// Says so in the conditions of a Stack that no reconcile can read. The rest of its status stays, and
    /// so does its finalizer: what it has made is not known.
    async fn report_unreadable(&self, key: &StackKey, one: &Unreadable) -> Result<(), Error> {
        let mut object = (*one.object).clone();
        let before: Vec<Condition> =
            serde_json::from_value(object.data["status"]["conditions"].clone()).unwrap_or_default();
        let message = format!(
            "{one}. Nothing is planned, applied or deleted until that is fixed: \
             kubectl edit {} {} -n {}, with --subresource=status for a value in its status",
            key.kind().to_string().to_lowercase(),
            key.bare(),
            key.namespace
        );
        let readiness = Readiness::blocked(&Problem::new(Reason::InvalidSpec, message));
        let conditions =
            readiness.conditions(&before, object.metadata.generation, Timestamp::now());
        if conditions != before && self.readers.serves(&object) {
            object.data["status"]["conditions"] = json!(conditions);
            object.data["status"]["observedGeneration"] = json!(object.metadata.generation);
            let api = subjects::api_of(&self.client, key);
            api.replace_status(key.bare(), &post_params(), &object).await?;
        }
        Ok(())
    }

    async fn record(
        &self,
        stack: &Subject,
        name: &str,
    ) -> Result<Option<BTreeMap<String, String>>, Error> {
        Ok(self.beside::<ConfigMap>(stack).get_opt(name).await?.and_then(|record| record.data))
    }

    async fn write_record(
        &self,
        stack: &Subject,
        name: &str,
        data: std::io::Result<BTreeMap<String, String>>,
    ) -> Result<(), Error> {
        let data = Some(data?);
        let record =
            ConfigMap { metadata: history_metadata(stack, name), data, ..ConfigMap::default() };
        let params = PatchParams::apply(names::MANAGER).force();
        self.beside::<ConfigMap>(stack)
            .patch_metadata(name, &params, &Patch::Apply(record))
            .await?;
        Ok(())
    }
}

#[async_trait]
impl StackApi for ClusterStackApi {
    async fn stack(&self, key: &StackKey) -> Result<Option<Subject>, Error> {
        let found = subjects::api_of(&self.client, key).get_opt(key.bare()).await?;
        let stack = match found.map(subjects::parse).transpose() {
            Ok(stack) => stack,
            Err(one) => {
                self.readers.note_unreadable(key, &one);
                // Its being unreadable is the error to report, and the next reconcile writes again.
                let _ = self.report_unreadable(key, &one).await;
                return Err(kube::Error::from(one).into());
            }
        };
        // Before the reconcile reads any of them, so that no change falls between.
        self.readers.update(key, stack.as_ref());
        Ok(stack)
    }

    fn serves(&self, stack: &Subject) -> bool {
        self.readers.serves(stack)
    }

    async fn add_finalizer(&self, stack: Subject) -> Result<Subject, Error> {
        if has_finalizer(&stack) {
            return Ok(stack);
        }
        // A Stack's state is taken off the list once it is found. A Release has none.
        if !stack.subject_kind().has_state() {
            self.orphans.forget(&UnmanagedState::of(&stack)).await?;
        }
        self.set_finalizer(&stack, true).await
    }

    async fn remove_finalizer(&self, stack: &Subject) -> Result<(), Error> {
        if !has_finalizer(stack) {
            return Ok(());
        }
        let (params, history) =
            (DeleteParams::default(), ListParams::default().labels(&names::selector(stack)));
        self.beside::<ConfigMap>(stack).delete_collection(&params, &history).await?;
        unless_uninstalled(
            self.beside::<Run>(stack).delete_collection(&params, &history).await.map(drop),
        )?;
        self.set_finalizer(stack, false).await?;
        tracing::info!(stack = %stack.key(), "deleted");
        Ok(())
    }

    async fn write_status(&self, stack: &Subject) -> Result<(), Error> {
        let written = subjects::write_status(&self.client, stack, &post_params()).await?;
        self.readers.update(&stack.key(), Some(&written));
        Ok(())
    }

    async fn dependants(&self, stack: &Subject) -> Result<Vec<Subject>, Error> {
        self.readers.await_complete().await;
        let (own, mut dependants) = (stack.key(), Vec::new());
        for key in self.readers.of("Stack", own.clone()) {
            let found = subjects::api_of(&self.client, &key).get_opt(key.bare()).await?;
            let other = match found.map(subjects::parse) {
                Some(Ok(other)) if other.supports().contains(&own) => other,
                // It is taken to have run, and so to have resources that need this Stack's.
                Some(Err(one)) => {
                    let record = Record { runs: 1, ..Record::default() };
                    let status = Some(StackStatus { record, ..StackStatus::default() });
                    Subject { status, ..subjects::read(one.without_status())? }
                }
                _ => continue,
            };
            // A dependant counts only if its reference is allowed. Otherwise any tenant could block the deletion of
            // another tenant's Stack.
            let followed = self.tenancy.follow_subject(&self.client, &other, &own).await;
            if !followed.is_err_and(|problem| problem.reason == Reason::ReferenceRefused) {
                dependants.push(other);
            }
        }
        Ok(dependants)
    }

    async fn receivers(&self, stack: &Subject) -> Result<Vec<Subject>, Error> {
        crate::receivers::of(&self.client, &self.readers, stack).await
    }

    async fn history(&self, stack: &Subject) -> Result<Vec<Run>, Error> {
        unless_uninstalled(furrow_client::list_runs(&self.client, stack).await)
    }

    /// A list costs the API server every Run in the namespace. So they are read by name, for as long
    /// as they are just those that the status tells of.
    async fn runs(&self, stack: &Subject) -> Result<Vec<Run>, Error> {
        let record = stack.status.as_ref().map(|status| &status.record);
        let Some(record) =
            record.filter(|one| one.address.is_some() && one.runs - one.accounted <= 1)
        else {
            return self.history(stack).await;
        };
        let api = self.beside::<Run>(stack);
        let find = async |number| match number {
            0 => Ok(None),
            _ => unless_uninstalled(api.get_opt(&names::run(stack, number)).await),
        };
        match tokio::try_join!(find(record.runs), find(record.runs + 1))? {
            (last, None) if last.is_some() || record.runs == 0 => Ok(Vec::from_iter(last)),
            _ => self.history(stack).await,
        }
    }

    async fn create_run(&self, stack: &Subject, run: &Run) -> Result<Run, Error> {
        let run = Run { metadata: history_metadata(stack, &run.name_any()), ..run.clone() };
        Ok(self.beside(stack).create(&post_params(), &run).await?)
    }

    async fn write_run(&self, run: &Run) -> Result<Run, Error> {
        let run = Run { metadata: apis::for_status(&run.metadata), ..run.clone() };
        Ok(self.beside(&run).replace_status(&run.name_any(), &post_params(), &run).await?)
    }

    async fn delete_run(&self, run: &Run) -> Result<(), Error> {
        delete(&self.beside::<Run>(run), &run.name_any(), &DeleteParams::default()).await
    }

    async fn diff(&self, stack: &Subject, name: &str) -> Result<Option<Diff>, Error> {
        Ok(self.record(stack, name).await?.as_ref().and_then(records::to_diff))
    }

    async fn write_diff(&self, stack: &Subject, name: &str, diff: &Diff) -> Result<(), Error> {
        self.write_record(stack, name, records::from_diff(diff)).await
    }

    async fn write_plan(
        &self,
        stack: &Subject,
        to: &PlanSecret,
        id: &PlanId,
        json: &[u8],
    ) -> Result<(), Error> {
        let api = self.beside::<Secret>(stack);
        if api
            .get_metadata_opt(&to.name)
            .await?
            .is_some_and(|found| !found.annotations().contains_key(SAVED_PLAN))
        {
            return Err(Error::State("it exists, and has never had a plan".into()));
        }
        let metadata = ObjectMeta {
            name: Some(to.name.clone()),
            labels: Some(to.labels.clone()),
            annotations: Some(
                [(SAVED_PLAN.into(), id.to_string()), ("encoding".into(), "gzip".into())].into(),
            ),
            owner_references: stack.owner_ref(&stack.subject_kind()).map(|owner| vec![owner]),
            ..ObjectMeta::default()
        };
        let secret = Secret {
            metadata,
            data: Some([("tfplan".into(), ByteString(gzip::compress(json)))].into()),
            ..Secret::default()
        };
        Ok(api
            .patch_metadata(
                &to.name,
                &PatchParams::apply(names::MANAGER).force(),
                &Patch::Apply(secret),
            )
            .await
            .map(drop)?)
    }

    async fn delete_texts(&self, stack: &Subject, of: &str) -> Result<(), Error> {
        let (api, params) = (self.beside::<ConfigMap>(stack), DeleteParams::default());
        delete(&api, &names::diff(of), &params).await?;
        delete(&api, &names::log(of), &params).await
    }

    async fn log(&self, stack: &Subject, name: &str) -> Result<Option<Log>, Error> {
        Ok(self.record(stack, name).await?.as_ref().and_then(records::to_log))
    }

    async fn write_log(&self, stack: &Subject, name: &str, log: &Log) -> Result<(), Error> {
        self.write_record(stack, name, records::from_log(log)).await
    }

    async fn deleted_with(&self, stack: &Subject) -> Result<Option<DeletedWith>, Error> {
        let (kind, namespace) = (stack.subject_kind().resource(), stack.key().namespace);
        if is_ending(&self.client, &namespace).await? {
            return Ok(Some(DeletedWith::Namespace));
        }
        Ok(apis::is_kind_ending(&self.client, &kind, &namespace)
            .await?
            .then_some(DeletedWith::Kind))
    }

    async fn keep_orphan(
        &self,
        state: &UnmanagedState,
        stack: Option<&Subject>,
    ) -> Result<(), Error> {
        self.orphans.keep(state, stack).await
    }

    async fn forget_orphan(&self, state: &UnmanagedState) -> Result<(), Error> {
        self.orphans.forget(state).await
    }

    async fn predecessors(
        &self,
        stack: &Subject,
    ) -> Result<Vec<(UnmanagedState, Option<Subject>)>, Error> {
        self.orphans.predecessors(stack, &self.readers).await
    }

    async fn notify(&self, stack: &Subject, topic: Topic, id: &str, run: Option<&Run>) {
        self.events.notifications.send(stack, topic, id, run).await;
    }

    async fn export(&self, entries: &[furrow_core::audit::Entry]) {
        self.events.notifications.export(entries).await;
    }

    async fn announce(&self, stack: &Subject, reason: Reason, message: &str) {
        tracing::info!(parent: None, stack = %stack.key(), %reason, "{message}");
        self.events.announce(stack, reason, message).await;
    }
}
