//! Keeping the objects that outputs go to equal to the stored outputs, and restarting their workloads.

use furrow_api::{ClusterRef, Delivery, ObjectKind, Reason, StackKey, Subject, Workload};
use furrow_core::{Digest, Masker, Outputs, Problem};
use furrow_store::{Published, StateStore};
use futures::future::OptionFuture;

use crate::lookup::{Lookup, cluster, vault};
use crate::{Content, Destination, Parts};

/// An object that has been written.
struct Written<'a> {
    to: Destination,
    restart: &'a [Workload],
    /// The digest of its values, and of those that its workloads have, if it is not new to them.
    values: String,
    before: Option<String>,
}

/// The outputs to write.
#[derive(Clone, Copy)]
pub(crate) struct Current<'a> {
    pub outputs: &'a Outputs,
    /// Whether they are from an apply that failed. Such values may not work, and restart nothing.
    pub partial: bool,
}

impl Destination {
    fn server(&self) -> Option<&String> {
        self.cluster.as_ref().map(|cluster| &cluster.server)
    }

    fn is(&self, known: &Published) -> bool {
        (self.kind, &self.object, self.server())
            == (known.kind, &known.object, known.cluster.as_ref().map(|(server, _)| server))
    }

    fn failed(&self, why: String) -> Problem {
        let place = self.server().map(|server| format!(" at {server}")).unwrap_or_default();
        Problem::new(
            Reason::OutputsFailed,
            format!("The outputs {} {}{place} can't be written: {why}", self.kind, self.object),
        )
    }
}

/// Writes, repairs or removes the objects. With no `outputs` there are no resources, and no objects.
/// One that fails keeps no other from being written.
pub(crate) async fn publish(
    parts: &Parts,
    stack: &Subject,
    vault: &mut vault::Known,
    state_store: &mut StateStore,
    outputs: Option<Current<'_>>,
) -> Result<(), Problem> {
    let mut lookup = Lookup::new(parts, stack, vault);
    let Err(problem) = converge(&mut lookup, state_store, outputs).await else { return Ok(()) };
    let message =
        state_store.masker().await?.mask(&Masker::new(&lookup.secrets).mask(&problem.message));
    Err(Problem::new(problem.reason, message))
}

/// Says which outputs a ConfigMap does not get because they are secret, if there are any.
pub(crate) fn withheld_from_workloads(stack: &Subject, outputs: &Outputs) -> Option<String> {
    let mut sentences = Vec::new();
    for (_, kind, delivery) in stack.spec.deliveries() {
        let left_out = outputs.left_out(kind, delivery);
        if !left_out.is_empty() {
            sentences.push(format!(
                "The {kind} {} lacks outputs that are secret: {}",
                delivery.name,
                left_out.join("; ")
            ));
        }
    }
    let remedy = "Read them from a Secret and list them in omit, or give them as nonsensitive()";
    (!sentences.is_empty()).then(|| format!("{}. {remedy}", sentences.join(". ")))
}

async fn converge(
    lookup: &mut Lookup<'_>,
    state_store: &mut StateStore,
    outputs: Option<Current<'_>>,
) -> Result<(), Problem> {
    let (stack, mut written, mut problems) = (lookup.stack, Vec::new(), Vec::new());
    if let Some(outputs) = outputs {
        for (at, kind, delivery) in Vec::from_iter(stack.spec.deliveries()) {
            match write(lookup, state_store, &at, kind, delivery, outputs.outputs).await {
                Ok(one) => written.push(one),
                Err(problem) => problems.push(problem),
            }
        }
        if !outputs.partial {
            problems.extend(restart(lookup.parts, stack, state_store, &written).await?);
        }
    }
    problems.into_iter().next().map_or(Ok(()), Err)?;
    for known in state_store.head().published.clone() {
        if !written.iter().any(|one| one.to.is(&known)) {
            withdraw(lookup, &known).await?;
            state_store.forget_published(&known).await?;
        }
    }
    Ok(())
}

async fn destination(
    lookup: &mut Lookup<'_>,
    kind: ObjectKind,
    object: StackKey,
    cluster: Option<&ClusterRef>,
    at: &str,
) -> Result<Destination, Problem> {
    let cluster = match cluster {
        Some(cluster) => {
            cluster::access(lookup, cluster, &format!("spec.{at}.cluster"), None).await?
        }
        None => None,
    };
    let cluster = OptionFuture::from(cluster.map(|access| cluster::enter(lookup.parts, access)))
        .await
        .transpose()?;
    Ok(Destination { kind, object, cluster })
}

async fn write<'a>(
    lookup: &mut Lookup<'_>,
    state_store: &mut StateStore,
    at: &str,
    kind: ObjectKind,
    delivery: &'a Delivery,
    outputs: &Outputs,
) -> Result<Written<'a>, Problem> {
    let (output_writer, stack) = (&lookup.parts.output_writer, lookup.stack);
    let object = StackKey {
        namespace: delivery.namespace.clone().unwrap_or(stack.key().namespace),
        name: delivery.name.clone(),
    };
    let to = destination(lookup, kind, object, delivery.cluster.as_ref(), at).await?;
    let data = outputs.data(kind, delivery).map_err(|why| to.failed(why))?;
    let values = state_store.head().key.seal(&Digest::of(serde_json::json!(data).to_string()));
    let known = state_store.head().published.iter().find(|known| to.is(known)).cloned();
    let content = Content { delivery, data };
    let uid = output_writer
        .publish(stack, &to, known.as_ref().map(|known| known.uid.as_str()), &content)
        .await;
    let uid = uid.map_err(|why| to.failed(why))?;
    // One cluster may have several addresses.
    let is_it = |other: &Published| {
        to.is(other) || (other.uid == uid && other.object == to.object && other.kind == kind)
    };
    let known = state_store.head().published.iter().find(|other| is_it(other)).cloned();
    let now = Published {
        kind,
        object: to.object.clone(),
        cluster: to.server().cloned().zip(delivery.cluster.clone()),
        uid: uid.clone(),
        values: known.as_ref().and_then(|known| known.values.clone()),
    };
    if known.as_ref() != Some(&now) {
        state_store.note_published(now.clone(), is_it).await?;
    }
    Ok(Written { to, restart: &delivery.restart, values, before: now.values })
}

/// Restarts the workloads that use the written objects. This runs after all the writes, so that a
/// workload with two objects restarts once. Returns what is wrong with each workload that can't be
/// restarted; those are retried.
async fn restart(
    parts: &Parts,
    stack: &Subject,
    state_store: &mut StateStore,
    written: &[Written<'_>],
) -> Result<Vec<Problem>, Problem> {
    let mut problems = Vec::new();
    for one in written.iter().filter(|one| one.before.as_ref() != Some(&one.values)) {
        let earlier = problems.len();
        for workload in one.restart {
            let feeds = |other: &&Written| {
                (other.to.server(), &other.to.object.namespace)
                    == (one.to.server(), &one.to.object.namespace)
                    && other.restart.contains(workload)
            };
            let mark =
                Vec::from_iter(written.iter().filter(feeds).map(|other| other.values.as_str()))
                    .join(",");
            let restarted =
                parts.output_writer.restart(stack, &one.to, workload, &mark, one.before.is_none());
            if let Err(why) = restarted.await {
                let message =
                    format!("{:?} {:?} can't be restarted: {why}", workload.kind, workload.name);
                problems.push(Problem::new(Reason::OutputsFailed, message));
            }
        }
        if problems.len() > earlier {
            continue;
        }
        state_store.note_restarted(&one.values, |known| one.to.is(known)).await?;
    }
    Ok(problems)
}

/// Removes an object that outputs were written to. If the access details of its cluster are gone, the object stays.
async fn withdraw(lookup: &mut Lookup<'_>, known: &Published) -> Result<(), Problem> {
    let cluster = known.cluster.as_ref().map(|(_, cluster)| cluster);
    let output_writer = &lookup.parts.output_writer;
    let remedy = if cluster.is_some() {
        ". If that cluster no longer exists, delete the object that provided its address"
    } else {
        ""
    };
    match destination(lookup, known.kind, known.object.clone(), cluster, "outputs").await {
        Ok(from) if from.is(known) => {
            (output_writer.withdraw(lookup.stack, &from, &known.uid).await)
                .map_err(|why| from.failed(why + remedy))
        }
        Err(problem) if matches!(problem.reason, Reason::VaultFailed | Reason::StorageFailed) => {
            Err(problem)
        }
        Err(problem) if problem.reason == Reason::ClusterFailed => {
            Err(Problem::new(problem.reason, problem.message + remedy))
        }
        _ => Ok(()),
    }
}
