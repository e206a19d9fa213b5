//! Which Stacks report on which repository's pull requests, and which hear which webhooks.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use furrow_api::{ForgeAddress, StackKey, Subject, names};
use furrow_core::reconcile::dependencies::place;
use kube::ResourceExt;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{mpsc, watch};

/// Stacks, as they were last read or written.
pub(crate) type Members = BTreeMap<StackKey, Arc<Subject>>;

/// A repository, and the name under which it is reported on.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ReportTarget {
    pub address: ForgeAddress,
    pub name: String,
}

/// A report target that has got its first Stack. `members` closes when it has lost its last.
pub(crate) struct Opened {
    pub report_target: ReportTarget,
    pub members: watch::Receiver<Members>,
    /// Changes with each webhook.
    pub bell: watch::Receiver<()>,
}

pub(crate) struct RepositoryIndex {
    lists: Mutex<Lists>,
    opened: mpsc::UnboundedSender<Opened>,
}

#[derive(Default)]
struct Lists {
    report_targets: BTreeMap<ReportTarget, (watch::Sender<Members>, watch::Sender<()>)>,
    report_target_of: HashMap<StackKey, ReportTarget>,
    /// For each Stack with a webhook, its Secret and the last part of its repository's path.
    hooks: HashMap<StackKey, (StackKey, String)>,
}

fn report_target(stack: &Subject) -> Option<ReportTarget> {
    if stack.is_deleting() {
        return None;
    }
    let pulls = stack.spec.pull_requests()?;
    // Only a mistake in `spec.pullRequests` excludes the Stack. If any mistake did, a pull request that affects an
    // invalid Stack would pass.
    let is_sound = !stack.violations().iter().any(|one| one.field.starts_with("spec.pullRequests"));
    if !is_sound {
        return None;
    }
    let address = pulls.address(stack.spec.pull_repository()?).ok()?;
    // Each shard has a comment and a status of its own.
    let shard = names::shard(stack).map(|shard| format!("-{shard}")).unwrap_or_default();
    Some(ReportTarget { address, name: format!("{}{shard}", pulls.name) })
}

fn hook(stack: &Subject) -> Option<(StackKey, String)> {
    let hooked = [stack.spec.pull_repository(), stack.spec.source().git.as_ref()];
    let git = hooked.into_iter().flatten().find(|git| git.webhook_secret_ref.is_some())?;
    let secret = git.webhook_secret_ref.as_ref()?.key(&stack.key().namespace);
    Some((secret, place(&git.url).rsplit('/').next()?.into()))
}

impl RepositoryIndex {
    pub fn new() -> (Self, mpsc::UnboundedReceiver<Opened>) {
        let (opened, receiver) = mpsc::unbounded_channel();
        (Self { lists: Mutex::default(), opened }, receiver)
    }

    fn lists(&self) -> MutexGuard<'_, Lists> {
        self.lists.lock()
    }

    pub fn update(&self, key: &StackKey, stack: Option<&Subject>) {
        let (now, mut lists) = (stack.and_then(report_target), self.lists());
        match stack.and_then(hook) {
            Some(hook) => lists.hooks.insert(key.clone(), hook),
            None => lists.hooks.remove(key),
        };
        if let Some(left) =
            lists.report_target_of.remove(key).filter(|before| Some(before) != now.as_ref())
            && let Some((members, _)) = lists.report_targets.get(&left)
        {
            members.send_modify(|members| drop(members.remove(key)));
            if members.borrow().is_empty() {
                lists.report_targets.remove(&left);
            }
        }
        let Some((report_target, stack)) = now.zip(stack) else { return };
        lists.report_target_of.insert(key.clone(), report_target.clone());
        let (members, _) = lists.report_targets.entry(report_target.clone()).or_insert_with(|| {
            let ((own, members), (ring, bell)) =
                (watch::channel(Members::new()), watch::channel(()));
            // Nobody listens only while Furrow stops.
            let _ = self.opened.send(Opened { report_target, members, bell });
            (own, ring)
        });
        members.send_if_modified(|members| {
            let is_new = members
                .get(key)
                .is_none_or(|known| known.resource_version() != stack.resource_version());
            if is_new {
                let mut stack = stack.clone();
                stack.metadata.managed_fields = None;
                members.insert(key.clone(), Arc::new(stack));
            }
            is_new
        });
    }

    /// The Stacks whose webhooks this Secret signs, each with the last part of its repository's path.
    pub fn hooked(&self, secret: &StackKey) -> BTreeMap<StackKey, String> {
        let lists = self.lists();
        let own = lists.hooks.iter().filter(|(_, (named, _))| named == secret);
        own.map(|(key, (_, repository))| (key.clone(), repository.clone())).collect()
    }

    /// Has the pull requests of these Stacks looked at now.
    pub fn ring(&self, stacks: &[StackKey]) {
        let lists = self.lists();
        let report_targets = stacks
            .iter()
            .filter_map(|key| lists.report_targets.get(lists.report_target_of.get(key)?));
        report_targets.for_each(|(_, bell)| bell.send_replace(()));
    }
}
