//! The other objects that a Stack's spec names.

use std::collections::BTreeSet;

use crate::{
    ClusterRef, Delivery, FluxSource, Include, NameRef, ObjectKind, ObjectRef, Origin, Outputs,
    Source, StackKey, StackSpec, Subject, SubjectSpec, ValueFrom, VarsFrom, names,
};

impl SubjectSpec {
    /// Each object that outputs go to, with its field and its kind.
    pub fn deliveries(&self) -> impl Iterator<Item = (String, ObjectKind, &Delivery)> {
        self.as_stack().into_iter().flat_map(|spec| &spec.outputs).flat_map(Outputs::all)
    }

    /// The name of a Secret beside the Stack that has every output.
    pub fn outputs_secret(&self) -> Option<&str> {
        let is_whole =
            |to: &Delivery| to.keys.is_empty() && to.namespace.is_none() && to.cluster.is_none();
        let found =
            self.deliveries().find(|(_, kind, to)| *kind == ObjectKind::Secret && is_whole(to));
        found.map(|(.., to)| to.name.as_str())
    }

    /// The RunnerProfile that is named, or else the default one.
    pub fn profile(&self) -> NameRef {
        self.runner_profile().cloned().unwrap_or_else(|| NameRef::local(names::DEFAULT_PROFILE))
    }

    /// Each field that names a Secret with keys for the source, its forge, modules or files, and that Secret.
    pub(crate) fn key_secrets(&self) -> Vec<(String, &NameRef)> {
        let source = self.source();
        let git = source.git.iter().map(|git| {
            ("source.git".into(), git.secret_ref.as_ref(), git.proxy_secret_ref.as_ref())
        });
        let modules = self.credentials().iter().enumerate().map(|(index, one)| {
            (format!("credentials[{index}]"), Some(&one.secret_ref), one.proxy_secret_ref.as_ref())
        });
        let forge = self
            .pull_requests()
            .into_iter()
            .map(|pulls| ("pullRequests".into(), pulls.secret_ref.as_ref(), None));
        let webhook = source
            .git
            .iter()
            .map(|git| ("source.git.webhookSecretRef".into(), git.webhook_secret_ref.as_ref()));
        let included = self.include().iter().enumerate().map(|(index, Include { git, .. })| {
            (
                format!("include[{index}].git"),
                git.secret_ref.as_ref(),
                git.proxy_secret_ref.as_ref(),
            )
        });
        let manifests = self.pull_requests().into_iter().flat_map(|pulls| &pulls.git).map(|git| {
            ("pullRequests.git".into(), git.secret_ref.as_ref(), git.proxy_secret_ref.as_ref())
        });
        let webhook =
            webhook.chain(self.pull_requests().into_iter().flat_map(|pulls| &pulls.git).map(
                |git| ("pullRequests.git.webhookSecretRef".into(), git.webhook_secret_ref.as_ref()),
            ));
        (git.chain(manifests).chain(included).chain(modules).chain(forge))
            .chain(
                source.oci.iter().map(|oci| ("source.oci".into(), oci.secret_ref.as_ref(), None)),
            )
            .chain(
                source
                    .bucket
                    .iter()
                    .map(|bucket| ("source.bucket".into(), bucket.secret_ref.as_ref(), None)),
            )
            .chain(
                source
                    .helm
                    .iter()
                    .map(|helm| ("source.helm".into(), helm.secret_ref.as_ref(), None)),
            )
            .chain(
                self.decryption()
                    .into_iter()
                    .map(|keys| ("decryption".into(), Some(&keys.secret_ref), None)),
            )
            .flat_map(|(at, secret, proxy)| {
                [(format!("{at}.secretRef"), secret), (format!("{at}.proxySecretRef"), proxy)]
            })
            .chain(webhook)
            .filter_map(|(field, secret)| Some((field, secret?)))
            .collect()
    }

    /// Where each single input of a plan comes from.
    pub(crate) fn inputs(&self) -> impl Iterator<Item = &ValueFrom> {
        let mut inputs = Vec::new();
        match self {
            Self::Stack(spec) => {
                let settings = spec.backend.iter().flat_map(|backend| &backend.config);
                inputs.extend(spec.vars.iter().chain(settings).flat_map(|var| &var.value_from));
                inputs.extend(spec.env.iter().flat_map(|env| &env.value_from));
                inputs.extend(spec.files.iter().flat_map(|file| &file.value_from));
                inputs.extend(&spec.engine.cli_config);
            }
            Self::Release(spec) => {
                inputs.extend(spec.set.iter().flat_map(|setting| &setting.value_from));
                inputs.extend(&spec.values_from);
            }
        }
        if let Some(cluster) = self.cluster() {
            inputs.extend(cluster.fields().map(|(_, from)| from));
        }
        inputs.into_iter()
    }

    /// Where each single value comes from: inputs, and what leads to the clusters that outputs go to.
    pub fn values(&self) -> impl Iterator<Item = &ValueFrom> {
        let clusters = self.deliveries().filter_map(|(.., to)| to.cluster.as_ref());
        self.inputs().chain(clusters.flat_map(|cluster| cluster.fields().map(|(_, from)| from)))
    }

    /// The kind and the name of every object in this cluster that it reads or writes, `dependsOn` aside.
    pub fn objects(&self) -> BTreeSet<(String, NameRef)> {
        let one = |from: &ValueFrom| match from.origin()? {
            Origin::Key(kind, key) => Some((kind.to_string(), key.object())),
            Origin::Output(output) => Some(("Stack".into(), output.object())),
            Origin::Vault(_) => None,
        };
        let whole = self.as_stack().into_iter().flat_map(objects_read_whole);
        let Source { flux, config_map, .. } = self.source();
        let authority = self
            .vault()
            .into_iter()
            .filter_map(|vault| Some(vault.ca_secret_ref.as_ref()?.object()));
        let clusters =
            self.deliveries().filter_map(|(.., to)| to.cluster.as_ref()).chain(self.cluster());
        let clouds =
            clusters.flat_map(ClusterRef::clouds).filter_map(|cloud| cloud.secret().cloned());
        let secrets = self
            .key_secrets()
            .into_iter()
            .map(|(_, secret)| secret.clone())
            .chain(authority)
            .chain(clouds);
        let written =
            self.deliveries().filter(|(.., to)| to.cluster.is_none()).map(|(_, kind, to)| {
                (
                    kind.to_string(),
                    NameRef { name: to.name.clone(), namespace: to.namespace.clone() },
                )
            });
        (self.values().filter_map(one).chain(written))
            .chain(whole.map(|(kind, object)| (kind.to_string(), object.object())))
            .chain(secrets.map(|secret| ("Secret".into(), secret)))
            .chain(flux.iter().map(|flux| (flux.kind.to_string(), flux.object())))
            .chain(config_map.iter().map(|map| ("ConfigMap".into(), NameRef::local(&map.name))))
            .chain([("RunnerProfile".into(), self.profile())])
            .collect()
    }
}

/// The Secrets and ConfigMaps of which a Stack may read any key.
fn objects_read_whole(spec: &StackSpec) -> impl Iterator<Item = (ObjectKind, &ObjectRef)> {
    let settings = spec.backend.iter().flat_map(|backend| &backend.config_from);
    let substituted = spec.vars.iter().flat_map(|var| &var.substitute);
    (spec.vars_from.iter().chain(&spec.env_from).chain(settings))
        .filter_map(VarsFrom::target)
        .chain(substituted.map(|one| (ObjectKind::Secret, &one.secret_ref)))
}

impl Subject {
    /// Where its source is, if others can have the same one.
    pub fn source_address(&self) -> Option<String> {
        let (source, own) = (self.spec.source(), self.key().namespace);
        let flux = |flux: &FluxSource| format!("flux://{}/{}", flux.kind, flux.object().key(&own));
        source.address().or(source.flux.as_ref().map(flux))
    }

    /// The outputs of `other` that are among its inputs.
    pub fn outputs_read_of<'a>(&'a self, other: &'a StackKey) -> impl Iterator<Item = &'a str> {
        let (own, read) = (
            self.key().namespace,
            self.spec.inputs().filter_map(|from| from.stack_output.as_ref()),
        );
        read.filter(move |read| read.object().key(&own) == *other).map(|read| read.output.as_str())
    }

    /// Its dependencies, and the former ones that its resources may still use.
    pub fn supports(&self) -> BTreeSet<StackKey> {
        let former = self.status.iter().flat_map(|status| &status.record.uses);
        former.map(|to| to.key(&self.key().namespace)).chain(self.dependencies()).collect()
    }

    /// The Stacks of the units that Terragrunt's files have it depend on.
    pub fn unit_dependencies(&self) -> impl Iterator<Item = StackKey> {
        self.status.iter().flat_map(|status| &status.record.units).filter_map(|unit| unit.key(self))
    }

    /// Returns all dependencies: those in `dependsOn`, the Stacks whose outputs the subject reads, and the Stacks
    /// of the Terragrunt units that it depends on.
    pub fn dependencies(&self) -> BTreeSet<StackKey> {
        let own = self.key().namespace;
        let read = self
            .spec
            .inputs()
            .filter_map(|from| Some(from.stack_output.as_ref()?.object().key(&own)));
        self.spec
            .depends_on()
            .iter()
            .map(|to| to.key(&own))
            .chain(read)
            .chain(self.unit_dependencies())
            .collect()
    }
}
