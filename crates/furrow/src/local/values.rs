//! Inputs from the Secrets and ConfigMaps in manifests, and outputs to manifests.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use furrow_api::{
    FluxSource, NameRef, ObjectKind, Policy, Reason, RunnerProfileSpec, StackKey, Subject, Workload,
};
use furrow_core::Problem;
use furrow_core::reconcile::policy::Governance;
use furrow_core::terragrunt::folder_key;
use furrow_flow::{Content, Data, Destination, FluxOffer, OutputWriter, Values};
use serde_json::json;

use super::stack_api::{self, Records};
use crate::manifest::Object;

pub struct FileValues {
    pub objects: Arc<[Object]>,
    pub policies: Arc<[Policy]>,
    /// Under which outputs are written.
    pub folder: PathBuf,
    /// Where the data of each Stack in the files is.
    pub folders: BTreeMap<StackKey, PathBuf>,
    pub stacks: Vec<Subject>,
}

impl FileValues {
    /// The manifest of an object with outputs. `namespace` is given if it is not the Stack's.
    pub fn file(&self, kind: ObjectKind, namespace: Option<&str>, name: &str) -> PathBuf {
        let folder =
            self.folder.join(format!("{kind}s").to_lowercase()).join(namespace.unwrap_or_default());
        folder.join(format!("{name:.240}.json"))
    }

    fn file_of(&self, stack: &Subject, to: &Destination) -> PathBuf {
        let named = NameRef::to(&to.object, &stack.key().namespace);
        self.file(to.kind, named.namespace.as_deref(), &named.name)
    }
}

#[async_trait]
impl Values for FileValues {
    async fn read(
        &self,
        stack: &Subject,
        kind: ObjectKind,
        wanted: &NameRef,
    ) -> Result<Option<Data>, Problem> {
        let own = stack.key().namespace;
        let (namespace, name) = (wanted.namespace_or(&own), wanted.name.as_str());
        let is_it = |object: &&Object| {
            object.kind == kind
                && object.name == name
                && object.namespace.as_ref().is_none_or(|own| own == namespace)
        };
        Ok(self.objects.iter().rfind(is_it).map(|object| object.data.clone()))
    }

    async fn profile(&self, _: &Subject) -> Result<Option<RunnerProfileSpec>, Problem> {
        Ok(None)
    }

    /// There is no Namespace to read labels from, so a Policy that selects by labels applies to every Stack.
    async fn governance(&self, stack: &Subject) -> Result<Governance, furrow_flow::Error> {
        let own = stack.key().namespace;
        Ok(Governance::new(stack, self.policies.iter().filter(|one| one.spec.lists(&own))))
    }

    /// Reads another Stack and marks it as caught up, so that it never blocks the Stack that reads its outputs. The
    /// command orders the Stacks itself, and may plan a reader before its dependency is applied.
    async fn stack(&self, _: &Subject, other: &StackKey) -> Result<Option<Subject>, Problem> {
        let folder = self.folders.get(other).ok_or_else(|| {
            let message =
                format!("An output of the Stack {other} is read. Give its file with -f too");
            Problem::new(Reason::InvalidSpec, message)
        })?;
        let records = stack_api::read(&folder.join(stack_api::FILE));
        let records =
            records.map_err(|error| Problem::new(Reason::StorageFailed, format!("{error:#}")))?;
        Ok(records.map(|Records { mut stack, .. }| {
            stack.status.get_or_insert_default().record.caught_up = Some(stack.generation());
            stack
        }))
    }

    async fn stacks_at(&self, stack: &Subject, path: &str) -> Result<Vec<Subject>, Problem> {
        let wanted = folder_key(stack, path);
        Ok(self
            .stacks
            .iter()
            .filter(|one| folder_key(one, one.spec.path()) == wanted)
            .cloned()
            .collect())
    }

    async fn flux(&self, _: &Subject, _: &FluxSource) -> Result<FluxOffer, Problem> {
        let message = "source.flux is an object in a cluster, which this command does not read. Use source.git, oci or bucket";
        Err(Problem::new(Reason::InvalidSpec, message))
    }

    async fn token(&self, _: &StackKey, _: &str) -> Result<String, Problem> {
        let message = "Signing in to Vault or a cloud as a service account needs a cluster";
        Err(Problem::new(Reason::InvalidSpec, message))
    }
}

#[async_trait]
impl OutputWriter for FileValues {
    async fn publish(
        &self,
        stack: &Subject,
        to: &Destination,
        _: Option<&str>,
        content: &Content,
    ) -> Result<String, String> {
        let (StackKey { namespace, name }, delivery) = (&to.object, content.delivery);
        let metadata = json!({"name": name, "namespace": namespace, "labels": delivery.labels, "annotations": delivery.annotations});
        let mut object = json!({"apiVersion": "v1", "kind": to.kind, "metadata": metadata, "data": content.data});
        if to.kind == ObjectKind::Secret {
            object["type"] = delivery.kind.as_deref().unwrap_or("Opaque").into();
            content
                .data
                .iter()
                .for_each(|(key, text)| object["data"][key] = STANDARD.encode(text).into());
        }
        let written = furrow_store::replace_file(
            &self.file_of(stack, to),
            format!("{object:#}\n").as_bytes(),
        );
        written.map(|()| name.clone()).map_err(|error| error.to_string())
    }

    async fn withdraw(&self, stack: &Subject, from: &Destination, _: &str) -> Result<(), String> {
        match std::fs::remove_file(self.file_of(stack, from)) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => Err(error.to_string()),
            _ => Ok(()),
        }
    }

    // The command has said that it restarts nothing.
    async fn restart(
        &self,
        _: &Subject,
        _: &Destination,
        _: &Workload,
        _: &str,
        _: bool,
    ) -> Result<(), String> {
        Ok(())
    }
}
