//! The Stacks and Releases that some files stand for, with their sources as they are read here.

mod changes;
mod units;

use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use furrow_api::{ObjectKind, StackKey, StackSet, Subject, names};
use furrow_core::Secrets;
use furrow_core::reconcile::{promotion, set};
use furrow_core::terragrunt::Role;
use furrow_source::{Freshness, Layout, LocalPaths, Snapshot, Sources, WorkingTree};
use kube::ResourceExt;

use self::units::Units;
use super::values::FileValues;
use crate::cluster::{Flags, Name};
use crate::failure::hinted;
use crate::manifest::{self, Files, InFile, Manifests, Object};

#[derive(clap::Args)]
#[group(id = "catalog")]
pub struct Args {
    #[command(flatten)]
    pub files: Files,
    /// The directory for state and working files [default: .furrow next to the Stack's manifest]
    #[arg(long)]
    pub dir: Option<PathBuf>,
    /// Set a Secret's key from an environment variable. May be repeated
    #[arg(long = "secret", value_name = "NAME/KEY=VARIABLE")]
    pub secrets: Vec<FromEnv>,
    /// Use this checkout, with uncommitted changes, instead of fetching a branch of its repository
    #[arg(long)]
    pub working_tree: bool,
}

#[derive(Clone)]
pub struct FromEnv {
    name: String,
    key: String,
    variable: String,
}

impl FromStr for FromEnv {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts =
            text.split_once('=').and_then(|(at, variable)| Some((at.split_once('/')?, variable)));
        let ((name, key), variable) = parts.ok_or("write NAME/KEY=VARIABLE")?;
        Ok(Self { name: name.into(), key: key.into(), variable: variable.into() })
    }
}

impl FromEnv {
    fn add_to(&self, objects: &mut Vec<Object>) -> Result<()> {
        let Self { name, key, variable } = self;
        // A pipeline gives an empty text for a secret that it lacks. The value itself may have been
        // written in place of the variable's name, so that is not shown.
        let value = std::env::var_os(variable).filter(|value| !value.is_empty());
        let value = value.with_context(|| {
            format!("the variable for --secret {name}/{key} is not set, or is empty")
        })?;
        let is_it = |object: &Object| object.kind == ObjectKind::Secret && object.name == *name;
        if !objects.iter().any(is_it) {
            let (kind, data) = (ObjectKind::Secret, Default::default());
            objects.push(Object { kind, namespace: None, name: name.clone(), data });
        }
        for object in objects.iter_mut().filter(|object| is_it(object)) {
            object.data.insert(key.clone(), value.as_encoded_bytes().into());
        }
        Ok(())
    }
}

/// The engine inherits the environment, and a CI service masks only its own log.
fn inherited_secrets(named: &[FromEnv]) -> Secrets {
    let mut secrets = Secrets::default();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        let is_secret = ["TOKEN", "SECRET", "PASSWORD", "SECRET_ACCESS_KEY"]
            .iter()
            .any(|end| name.ends_with(end));
        if is_secret || named.iter().any(|one| one.variable == name) {
            secrets.add_text(&value.to_string_lossy());
        }
    }
    secrets
}

/// A Stack or a Release.
#[derive(Clone)]
pub struct Entry {
    pub stack: Subject,
    /// Its place in its StackSet.
    pub member: Option<Member>,
    /// Where its data is kept.
    pub folder: PathBuf,
    /// The branch that it names, if the working tree stands in for that.
    pub branch: Option<String>,
    file: String,
    reads_tree: bool,
}

#[derive(Clone)]
pub struct Member {
    pub set: StackKey,
    pub environment: String,
    /// Its turn in the order of promotion.
    pub stage: usize,
}

impl Entry {
    /// `stack/NAME` or `release/NAME`.
    pub fn name(&self) -> String {
        names::subject(&self.stack).to_lowercase()
    }

    /// Whether it is a Release for the cluster of the user's kubeconfig.
    pub fn is_ambient(&self) -> bool {
        self.stack.spec.uses_runners_cluster()
    }

    pub fn is_named(&self, name: Option<&Name>, flags: &Flags) -> bool {
        let stack = &self.stack;
        name.is_none_or(|name| {
            stack.name_any() == name.name
                && name.kind.is_none_or(|kind| kind == stack.subject_kind())
        }) && flags.namespace.as_ref().is_none_or(|asked| *asked == stack.key().namespace)
    }
}

pub struct Catalog {
    pub subjects: Vec<Entry>,
    /// The secrets in the environment, which must not appear in any report.
    pub secrets: Secrets,
    objects: Arc<[Object]>,
    policies: Arc<[furrow_api::Policy]>,
    /// The files that have Secrets or ConfigMaps.
    object_files: Vec<String>,
    tree: Option<WorkingTree>,
    /// The sources that are read before any plan, and the lock on their folder.
    shared: Option<(Sources, File)>,
}

impl Catalog {
    /// The file of `saved` plans is not part of the working tree, wherever it lies.
    pub async fn read(args: &Args, flags: &Flags, saved: Option<&Path>) -> Result<Self> {
        let Manifests { stacks, sets, mut objects, object_files, policies, .. } =
            Manifests::read(&args.files)?;
        args.secrets.iter().try_for_each(|secret| secret.add_to(&mut objects))?;
        let root = |beside: &Path| args.dir.clone().unwrap_or_else(|| beside.join(".furrow"));
        let first =
            stacks.iter().map(|one| &one.folder).chain(sets.iter().map(|one| &one.folder)).next();
        let first = first
            .ok_or_else(|| hinted("the files have no Stack", "a RunnerProfile needs a cluster"))?;
        let mut catalog = Self {
            subjects: Vec::new(),
            secrets: inherited_secrets(&args.secrets),
            objects: objects.into(),
            policies: policies.into(),
            object_files,
            tree: None,
            shared: None,
        };
        if args.working_tree || !sets.is_empty() || stacks.len() > 1 {
            let (folder, lock) = super::claim(&root(first).join(".sources"))?;
            let sources = Sources::new(
                folder.join("repositories"),
                LocalPaths::Allowed,
                furrow_source::Waker::new().0,
            );
            catalog.shared = Some((sources, lock));
            if args.working_tree {
                catalog.tree =
                    Some(WorkingTree::record(Path::new("."), folder.join("tree"), saved).await?);
            }
        }

        let namespace = flags.namespace.as_deref().unwrap_or("default");
        let mut found = Vec::from_iter(stacks.into_iter().map(|stack| (stack, None)));
        for mut set in sets {
            set.object.metadata.namespace.get_or_insert_with(|| namespace.into());
            let members = catalog.expand(&set).await;
            found.extend(members.with_context(|| format!("stackset/{}", set.object.name_any()))?);
        }
        for (InFile { object: mut stack, file, folder: beside }, member) in found {
            stack.metadata.namespace.get_or_insert_with(|| namespace.into());
            let key = stack.key();
            if let Some(violation) = stack.violations().first() {
                bail!("{key}: {violation}");
            }
            if catalog.find(&key).is_some() {
                bail!("the files stand for {key} twice");
            }
            let branch = stack.spec.source().git.as_ref().and_then(|git| git.branch.clone());
            let reads_tree = catalog.locate(&mut stack, &beside)?;
            let branch = if reads_tree { branch } else { None };
            let folder = root(&beside).join(&key.namespace).join(key.name.replace('/', "_"));
            catalog.subjects.push(Entry { stack, member, folder, branch, file, reads_tree });
        }

        if args.working_tree && !catalog.subjects.iter().any(|one| one.reads_tree) {
            return Err(hinted(
                "--working-tree was given, and no source follows a branch of this repository",
                "source.git.url must be one of the addresses in git remote -v, or this checkout's path",
            ));
        }
        if (flags.context.is_some() || flags.kubeconfig.is_some())
            && !catalog.subjects.iter().any(Entry::is_ambient)
        {
            bail!("--context and --kubeconfig are only for a Release with no spec.cluster");
        }
        catalog.order_units().await?;
        Ok(catalog)
    }

    /// Notes in each of Terragrunt's units which of the others it depends on.
    async fn order_units(&mut self) -> Result<()> {
        let all = Vec::from_iter(self.subjects.iter().map(|one| one.stack.clone()));
        let mut by_source = BTreeMap::<_, Vec<usize>>::new();
        for (place, stack) in
            all.iter().enumerate().filter(|(_, stack)| stack.spec.as_stack().is_some())
        {
            by_source.entry(serde_json::to_string(stack.spec.source())?).or_default().push(place);
        }
        for places in by_source.into_values().filter(|places| places.len() > 1) {
            // A source that can't be read is reported by each Stack's own plan.
            let Ok(snapshot) = self.snapshot(&all[places[0]]).await else { continue };
            let units =
                Units::find(&snapshot, &Vec::from_iter(places.iter().map(|place| &all[*place])))
                    .await?;
            for place in places {
                let dependencies = units.dependencies(&all[place], &all)?;
                if !dependencies.is_empty() {
                    let record =
                        &mut self.subjects[place].stack.status.get_or_insert_default().record;
                    furrow_core::reconcile::account::depends_on_units(record, dependencies);
                }
            }
        }
        Ok(())
    }

    pub fn find(&self, key: &StackKey) -> Option<&Entry> {
        self.subjects.iter().find(|subject| subject.stack.key() == *key)
    }

    /// The one that has this name.
    pub fn named(&self, name: &Name, flags: &Flags) -> Result<&Entry> {
        match Vec::from_iter(self.subjects.iter().filter(|one| one.is_named(Some(name), flags)))[..]
        {
            [subject] => Ok(subject),
            _ => {
                let all = Vec::from_iter(self.subjects.iter().map(Entry::name)).join(", ");
                let hint = format!("give the name, and if need be the namespace, of one of: {all}");
                Err(hinted("the files don't have exactly one such Stack", hint))
            }
        }
    }

    /// The inputs of a Stack whose outputs are written under `folder`.
    pub(super) fn values(&self, folder: PathBuf) -> FileValues {
        let folders: BTreeMap<_, _> =
            self.subjects.iter().map(|one| (one.stack.key(), one.folder.clone())).collect();
        FileValues {
            objects: self.objects.clone(),
            policies: self.policies.clone(),
            folder,
            folders,
            stacks: self.subjects.iter().map(|one| one.stack.clone()).collect(),
        }
    }

    /// Makes a local Git path in the source absolute. Returns whether the working tree stands in for the source.
    fn locate(&self, stack: &mut Subject, beside: &Path) -> Result<bool> {
        let source = stack.spec.editable().source;
        if let Some(git) = source.git.as_mut().filter(|git| furrow_source::is_path(&git.url)) {
            let path = beside.join(&git.url).canonicalize();
            let path = path.with_context(|| format!("can't read the repository {}", git.url))?;
            git.url = path.display().to_string();
        }
        Ok(self.tree.as_ref().is_some_and(|tree| tree.stand_in(source)))
    }

    async fn snapshot(&self, stack: &Subject) -> Result<Arc<Snapshot>> {
        let (sources, _) = self.shared.as_ref().context("no folder is kept for sources")?;
        Ok(furrow_flow::snapshot(
            &self.values(PathBuf::new()),
            sources,
            stack,
            Freshness::Polled,
            &mut Default::default(),
        )
        .await?)
    }

    async fn expand(
        &self,
        found: &InFile<StackSet>,
    ) -> Result<Vec<(InFile<Subject>, Option<Member>)>> {
        let (set, mut folders, mut generated) = (&found.object, Vec::new(), Vec::new());
        if let Some(mut template) = set::source_of_folders(set, StackKey::of(set))? {
            self.locate(&mut template, &found.folder)?;
            let snapshot = self.snapshot(&template).await?;
            folders = Layout::folders(set.spec.template.kind, &snapshot);
            let mut files = set::expand(set, &folders, &[])?
                .iter()
                .map(|one| manifest::stack(&one.manifest))
                .collect::<Result<Vec<_>>>()?;
            files.retain(|one| snapshot.terragrunt_role(one.spec.path()) == Some(Role::Stack));
            let units = Units::find(&snapshot, &Vec::from_iter(&files)).await?;
            generated.extend(
                files.iter().flat_map(|one| units.generated_in(&snapshot, one.spec.path())),
            );
        }
        let wanted = set::expand(set, &folders, &generated)?;
        let environments = Vec::from_iter(wanted.iter().map(|one| one.environment.as_str()));
        let stages =
            set.spec.promotion.as_ref().map(|order| promotion::stages(order, &environments));
        let stages = stages.transpose()?.unwrap_or_else(|| vec![0; wanted.len()]);
        let stacks =
            wanted.iter().map(|one| manifest::stack(&one.manifest)).collect::<Result<Vec<_>>>()?;
        promotion::check(&stacks, &stages)?;
        let members = environments.into_iter().zip(stages).map(|(environment, stage)| {
            Some(Member { set: StackKey::of(set), environment: environment.into(), stage })
        });
        let in_file =
            |object| InFile { object, file: found.file.clone(), folder: found.folder.clone() };
        Ok(stacks.into_iter().map(in_file).zip(members).collect())
    }

    /// The file in which a plain engine has kept the subject's state in the working tree, if there is one.
    pub fn stray_state(&self, subject: &Entry) -> Option<PathBuf> {
        let top = self.tree.as_ref().filter(|_| subject.reads_tree)?.top();
        let file = top.join(subject.stack.spec.path()).join("terraform.tfstate");
        file.metadata().is_ok_and(|found| found.len() > 0).then_some(file)
    }
}
