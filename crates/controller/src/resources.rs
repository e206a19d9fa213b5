//! Serving ResourceRequests. One reconcile takes all those of an application's environment, since they
//! share resources: it writes their Stacks in the platform's namespace, and their outputs beside them.
//!
//! The Stacks have labels and no owner reference, so no garbage collector ever deletes one.

mod renders;
mod requests;
mod scope;
mod stacks;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use furrow_api::{
    Driver, Reason, RequestContext, ResourceDefinition, ResourceRequest, StackKey, SubjectKind,
    names,
};
use furrow_client::{apis, lists, records};
use furrow_core::reconcile::dependencies;
use furrow_core::resources::{Graph, Identity, Resolved, Value, template};
use furrow_core::{Problem, Readiness};
use furrow_flow::{Error, Flow};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Client;
use kube::api::{Api, ApiResource, ListParams};

pub(crate) use self::scope::definitions_of;
use self::stacks::Stacks;
use crate::Tenancy;
use crate::readers::Readers;
use crate::target::Scope;
use crate::tenancy::Namespaced;

/// The retry interval for problems whose resolution would trigger no watch event.
const RETRY: Duration = Duration::from_secs(15);
/// How much of a failed module's log a request is shown.
const LOG_LINES: usize = 30;

pub(crate) struct Resources {
    pub client: Client,
    pub flow: Arc<Flow>,
    pub tenancy: Tenancy,
    pub readers: Arc<Readers>,
}

/// Why a resource has no outputs. The words follow its name.
#[derive(Clone)]
struct Lag {
    readiness: Readiness,
    log: Vec<String>,
    /// Whether it only waits for another resource.
    is_second_hand: bool,
}

impl From<Problem> for Lag {
    fn from(problem: Problem) -> Self {
        Self { readiness: Readiness::blocked(&problem), log: Vec::new(), is_second_hand: false }
    }
}

/// Where the resources stand.
#[derive(Default)]
struct Progress {
    known: Resolved,
    lags: BTreeMap<Identity, Lag>,
}

impl Resources {
    fn api<K: Namespaced>(&self, namespace: &str) -> Api<K> {
        Api::namespaced(self.client.clone(), namespace)
    }

    pub async fn reconcile(&self, scope: &Scope) -> Result<Option<Timestamp>, Error> {
        let is_troubled = match scope {
            Scope::Namespace(name) => self.route(name).await?,
            Scope::Environment(context) => self.converge(scope, context).await?,
        };
        Ok(is_troubled.then(|| Timestamp::now() + RETRY))
    }

    /// Returns whether something failed that may work another time.
    async fn converge(&self, scope: &Scope, context: &RequestContext) -> Result<bool, Error> {
        let platform = &context.platform;
        self.readers.note(&scope.key(), [definitions_of(platform)], false);
        let members = self.members(scope, context).await?;
        // Nobody has asked for the resources to go, so their Stacks are left as they are.
        if let Some(going) =
            members.requests.iter().find(|one| one.metadata.deletion_timestamp.is_some())
            && apis::is_kind_ending(
                &self.client,
                &ApiResource::erase::<ResourceRequest>(&()),
                &StackKey::of(going).namespace,
            )
            .await?
        {
            for request in &members.requests {
                self.set_finalizer(request, false).await?;
            }
            return Ok(false);
        }
        let all = ListParams::default();
        let definitions =
            lists::list::<ResourceDefinition>(&self.client, Some(platform.as_str()), &all).await?;
        // An unreadable definition can't be skipped: another could then match, and replace the resources that the
        // unreadable one created.
        if let Some(one) = definitions.unreadable.first() {
            // The cause may quote a value, and is for the platform's team.
            tracing::warn!("{one}");
            let words = format!("The ResourceDefinition {} can't be read", one.key());
            // One that is being deleted keeps its finalizer, until its Stacks can be dismissed.
            let mut staying = members.requests;
            staying.retain(|request| request.metadata.deletion_timestamp.is_none());
            let problem = Problem::new(Reason::InvalidDefinition, words);
            return self.refuse_all(&staying, &problem).await.map(|()| true);
        }
        let definitions = definitions.items;
        let (going, staying): (Vec<&ResourceRequest>, Vec<_>) =
            members.requests.iter().partition(|one| one.metadata.deletion_timestamp.is_some());
        let mut stacks = Stacks::list(self, context).await?;
        let context = match members.context {
            Ok(context) => context,
            Err(problem) => {
                return self.refuse_all(&members.requests, &problem).await.map(|()| true);
            }
        };
        let graph = Graph::new(context, &definitions, &staying);
        let mut progress = Progress::default();
        let used = graph.nodes.values().filter_map(|node| node.recipe.as_ref().ok()?.as_ref());
        let secrets = BTreeSet::from_iter(
            used.flat_map(|recipe| &recipe.definition.spec.secret_inputs)
                .map(|input| input.secret.clone()),
        );
        let inputs =
            secrets.iter().map(|name| StackKey { namespace: platform.clone(), name: name.clone() });
        let read = inputs
            .chain(staying.iter().map(|request| requests::secret_of(request)))
            .map(|key| ("Secret".into(), key));
        self.readers.note(
            &scope.key(),
            read.chain(members.namespaces).chain([definitions_of(platform)]),
            true,
        );
        for name in secrets {
            let found = self.api::<Secret>(platform).get_opt(&name).await?;
            let open = found.filter(|secret| {
                !secret.type_.as_ref().is_some_and(|kind| kind.starts_with(names::OWN_SECRETS))
            });
            progress.known.secrets.extend(open.map(|secret| {
                (
                    name,
                    secret.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).collect(),
                )
            }));
        }
        let mut holders = BTreeMap::<&Identity, Vec<StackKey>>::new();
        let mut retained = Vec::new();
        for (request, root) in staying.iter().zip(&graph.roots) {
            // The finalizer is set before anything is created for the request, so that a later deletion of the
            // request is recognised as deliberate.
            retained.push(self.set_finalizer(request, true).await?);
            let held = root.iter().flat_map(|root| graph.held_by(root));
            held.for_each(|resource| {
                holders.entry(resource).or_default().push(StackKey::of(*request))
            });
        }
        for resource in &graph.order {
            let served = holders.get(resource).map_or(&[][..], Vec::as_slice);
            match self.resolve(&graph, resource, &progress, &mut stacks, served).await? {
                Ok(outputs) => drop(progress.known.outputs.insert(resource.clone(), outputs)),
                Err(lag) => drop(progress.lags.insert(resource.clone(), lag)),
            }
        }
        // What a request with a broken graph had is kept: it may well need that still.
        let is_broken = |root: &Result<Identity, Problem>| {
            root.as_ref().map_or(true, |root| {
                graph.held_by(root).into_iter().any(|one| graph.nodes[one].recipe.is_err())
            })
        };
        let broken = Vec::from_iter(
            staying
                .iter()
                .zip(&graph.roots)
                .filter(|(_, root)| is_broken(root))
                .map(|(one, _)| StackKey::of(*one)),
        );
        let mut wanted = BTreeMap::new();
        for (resource, served) in holders {
            let name = resource.stack(&graph.context);
            stacks.keep_render(&name);
            if graph.nodes[resource].recipe.is_err() {
                // With no definition, it may have had either kind.
                let own = StackKey { namespace: platform.clone(), name };
                wanted.extend(
                    SubjectKind::ALL.map(|kind| (kind.key(own.clone()).name, served.clone())),
                );
            } else if graph.has_stack(resource) {
                wanted.insert(graph.stack_key(resource).name, served);
            }
        }
        let meant = going
            .iter()
            .map(|request| StackKey::of(*request))
            .filter(|key| !members.ending.contains(&key.namespace));
        stacks.settle(&wanted, &broken, &Vec::from_iter(meant)).await?;
        let mut is_troubled =
            progress.lags.values().any(|lag| Reason::StorageFailed.is(&lag.readiness.reason));
        // One request's failure must not keep the others waiting.
        let mut outcome: Result<(), Error> = Ok(());
        for (request, root) in retained.iter().zip(&graph.roots) {
            let reported = self.report(request, root, &graph, &progress).await;
            is_troubled |= matches!(reported, Ok(true));
            outcome = outcome.and(reported.map(drop));
        }
        for request in going {
            let released = self.release(request).await;
            outcome = outcome.and(released);
        }
        outcome?;
        if members.requests.is_empty() && stacks.is_empty() {
            self.readers.note(&scope.key(), [], true);
        }
        Ok(is_troubled)
    }

    /// The resource's outputs, once it is as its definition says.
    async fn resolve(
        &self,
        graph: &Graph<'_>,
        resource: &Identity,
        Progress { known, lags }: &Progress,
        stacks: &mut Stacks<'_>,
        served: &[StackKey],
    ) -> Result<Result<Value, Lag>, Error> {
        let node = &graph.nodes[resource];
        let recipe = match &node.recipe {
            Ok(recipe) => recipe,
            Err(problem) => return Ok(Err(problem.clone().into())),
        };
        if let Some(other) = node.needs().find(|other| lags.contains_key(*other)) {
            let readiness =
                Readiness::working(Reason::AwaitingDependency, format!("it waits for {other}"));
            return Ok(Err(Lag { readiness, log: Vec::new(), is_second_hand: true }));
        }
        let template = recipe
            .as_ref()
            .map(|recipe| recipe.definition)
            .filter(|one| one.spec.driver == Driver::Template);
        let inputs = match (graph.inputs(resource, known), template) {
            (Ok(inputs), Some(definition)) => {
                stacks.render(resource, definition, &inputs, served).await?
            }
            (inputs, _) => inputs,
        };
        let inputs = match inputs {
            Ok(inputs) if graph.has_stack(resource) => inputs,
            Ok(inputs) if template.is_some() => return Ok(Ok(template::outputs(&inputs))),
            other => return Ok(other.map_err(Lag::from)),
        };
        let stack = match stacks.write(graph, resource, &inputs, known, served).await? {
            Ok(stack) => stack,
            Err(problem) => return Ok(Err(problem.into())),
        };
        if stack.is_observed() && dependencies::is_caught_up(&stack) {
            if template.is_some() {
                return Ok(Ok(template::outputs(&inputs)));
            }
            let stored = self.flow.outputs(&stack).await;
            return Ok(stored
                .map(|outputs| Value::of_outputs(&outputs, inputs.marks().requested))
                .map_err(Lag::from));
        }
        let (key, ready) = (stack.key(), stack.ready().filter(|_| stack.is_observed()));
        let Some(ready) = ready.filter(|ready| ready.status != "True") else {
            let readiness = Readiness::working(
                Reason::Provisioning,
                format!("its Stack {key} is being planned"),
            );
            return Ok(Err(Lag { readiness, log: Vec::new(), is_second_hand: false }));
        };
        // The Stack's words are for the platform's team, unless that says otherwise.
        let has_failed =
            stack.status.as_ref().is_some_and(|status| status.record.failure.is_some());
        let is_open = recipe.as_ref().is_some_and(|recipe| recipe.shows_logs());
        let words =
            if is_open { ready.message.as_str() } else { "The platform's team can see more there" };
        let is = |kind| {
            stack
                .status
                .as_ref()
                .and_then(|status| status.condition(kind))
                .is_some_and(|one| one.status == "True")
        };
        let readiness = Readiness {
            cause: None,
            ready: (ready.status == "False").then_some(false),
            reconciling: is("Reconciling"),
            stalled: is("Stalled"),
            reason: ready.reason.clone(),
            message: format!("its Stack {key} is at {}. {words}", ready.reason),
        };
        let mut log = Vec::new();
        if is_open && has_failed {
            let run = stack.status.as_ref().and_then(|status| status.last_run.as_ref());
            let name = run
                .filter(|_| Reason::ApplyFailed.is(&ready.reason))
                .map_or_else(|| names::plan_log(&stack), |run| names::log(run));
            let data = self
                .api::<ConfigMap>(&key.namespace)
                .get_opt(&name)
                .await?
                .and_then(|record| record.data);
            let lines =
                data.as_ref().and_then(records::to_log).map(|log| log.lines).unwrap_or_default();
            log.extend(
                lines
                    .iter()
                    .skip(lines.len().saturating_sub(LOG_LINES))
                    .map(|line| format!("{line:.500}")),
            );
        }
        Ok(Err(Lag { readiness, log, is_second_hand: false }))
    }
}
