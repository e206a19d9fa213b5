//! One reconcile over another system's `Terraform` object: write its Stack, and project that Stack's status.
//!
//! The Stack has a label and no owner reference, so no garbage collector ever deletes it.

mod belongings;
mod rivals;
mod stack;

use std::sync::Arc;
use std::time::Duration;

use furrow_api::{Reason, StackKey, Subject, names};
use furrow_client::{apis, fronts, subjects, takeover};
use furrow_compat::{DETACHED, ENGINE, Front, Surroundings, System, Translation, View};
use furrow_core::Problem;
use furrow_flow::{Error, Flow};
use jiff::Timestamp;
use kube::{Client, Resource, ResourceExt};
use serde_json::json;

use self::rivals::Rivals;
use crate::Tenancy;
use crate::events::Events;
use crate::kubernetes::{is_ending, post_params};

/// The retry interval for problems whose resolution would trigger no watch event.
const RETRY: Duration = Duration::from_secs(10);

pub(crate) struct Fronts {
    client: Client,
    flow: Arc<Flow>,
    tenancy: Tenancy,
    events: Events,
    served: Vec<System>,
    rivals: Rivals,
}

/// The result of reconciling a `Terraform` object.
enum Outcome {
    /// The object has its Stack.
    Written(Box<Subject>),
    /// This problem blocks the object.
    Held(Problem),
    /// The object's deletion may complete.
    Released,
}

impl Fronts {
    pub fn new(
        client: Client,
        flow: Arc<Flow>,
        tenancy: Tenancy,
        events: Events,
        served: Vec<System>,
    ) -> Self {
        Self { client, flow, tenancy, events, served, rivals: Rivals::default() }
    }

    pub async fn reconcile(
        &self,
        system: System,
        own: &StackKey,
    ) -> Result<Option<Timestamp>, Error> {
        if !self.served.contains(&system) {
            return Ok(None);
        }
        let (found, now) = (fronts::find(&self.client, system, own).await?, Timestamp::now());
        let any = subjects::find(&self.client, own).await?;
        let (stack, clash) = match any {
            Some(stack) if System::of(&stack) == Some(system) => (Some(stack), false),
            other => (None, other.is_some()),
        };
        let Some(mut front) = found else {
            self.rivals.forget(system, own).await;
            self.abandon(stack).await?;
            return self.sweep(system, &own.namespace).await.map(|()| None);
        };
        if front.object.annotations().contains_key(DETACHED) {
            return Ok(None);
        }
        if self.stands_back(&front, stack.as_ref()).await? {
            return Ok(Some(now + RETRY));
        }
        if front.is_deleting()
            && apis::is_kind_ending(&self.client, &system.resource(), &own.namespace).await?
        {
            return self.outlast(&mut front, stack).await.map(|()| None);
        }
        let outcome = match clash {
            true => Self::refused(
                &front,
                Problem::new(
                    Reason::InvalidSpec,
                    format!(
                        "The Stack {} exists, and was not made for this object. Rename one of the two",
                        own.name
                    ),
                ),
            ),
            false => self.converge(&mut front, stack.clone()).await?,
        };
        let (stack, hold) = match outcome {
            // Nothing can be made or destroyed in a namespace that is going.
            Outcome::Held(_)
                if stack.is_none()
                    && front.is_deleting()
                    && is_ending(&self.client, &own.namespace).await? =>
            {
                return self.set_finalizer(&mut front, false).await.map(|()| None);
            }
            Outcome::Written(stack) => (Some(*stack), None),
            Outcome::Held(hold) => (self.suspend(stack).await?, Some(hold)),
            Outcome::Released => return self.set_finalizer(&mut front, false).await.map(|()| None),
        };
        let (runs, lock) = match &stack {
            Some(stack) => (
                furrow_client::list_runs(&self.client, stack).await?,
                self.lock(&front, stack).await?,
            ),
            None => (Vec::new(), None),
        };
        let view = View {
            stack: stack.as_ref(),
            runs: &runs,
            hold: hold.as_ref(),
            lock: lock.as_deref(),
            now,
        };
        let status = front.project(&view);
        if status != *front.status() {
            front.object.data["status"] = status;
            let api = fronts::api(&self.client, system, Some(&own.namespace));
            api.replace_status(&own.name, &post_params(), &front.object).await?;
        }
        // A Stack's going is not told if the watch is broken just then.
        Ok((hold.is_some() || front.is_deleting()).then(|| now + RETRY * 3))
    }

    /// Lets an object go whose CRD is being deleted. Its Stack goes on as one of Furrow's own.
    async fn outlast(&self, front: &mut Front, stack: Option<Subject>) -> Result<(), Error> {
        let pods = self.flow.parts.pool.launcher.has_pods();
        let surroundings = fronts::surroundings(&self.client, front, stack.as_ref(), pods).await?;
        match front.translate(&surroundings) {
            Ok(translation) if stack.as_ref().is_some_and(|stack| !stack.is_deleting()) => {
                Ok(takeover::detach(&self.client, front, &translation).await?)
            }
            _ => {
                self.abandon(stack).await?;
                self.set_finalizer(front, false).await
            }
        }
    }

    /// Decides the outcome for an object that can't get a Stack. If the object is being deleted it is released,
    /// unless its resources were meant to be destroyed with it.
    fn refused(front: &Front, why: Problem) -> Outcome {
        let ((field, keeps), has_duty) = (front.keeping(), front.destroys() && front.was_applied());
        match front.is_deleting() {
            true if has_duty => Outcome::Held(Problem::new(
                why.reason,
                format!(
                    "{why}. To finish deleting it and keep its resources, set {field} to {keeps}"
                ),
            )),
            true => Outcome::Released,
            false => Outcome::Held(why),
        }
    }

    async fn converge(&self, front: &mut Front, stack: Option<Subject>) -> Result<Outcome, Error> {
        let is_done = front.object.annotations().contains_key(names::DISMISSED)
            || !(front.destroys() && front.was_applied());
        if front.is_deleting() && stack.is_none() && is_done {
            return Ok(Outcome::Released);
        }
        let pods = self.flow.parts.pool.launcher.has_pods();
        let surroundings = fronts::surroundings(&self.client, front, stack.as_ref(), pods).await?;
        let written = match self.admit(front, &surroundings, stack.is_some()) {
            Ok(translation) => match self.establish(front, &translation, stack.clone()).await {
                Err(error) => Err(refusal(&error).ok_or(error)?),
                Ok(stack) => Ok(stack),
            },
            Err(why) => Err(why),
        };
        let stack = match (written, stack) {
            (Ok(stack), _) => stack,
            // What was last applied is enough to destroy from.
            (Err(_), Some(stack)) if front.is_deleting() => stack,
            (Err(why), _) => return Ok(Self::refused(front, why)),
        };
        if let Some(key) = front.spent_request() {
            fronts::patch(&self.client, front, json!({"metadata": {"annotations": {key: null}}}))
                .await?;
        }
        let stack = if front.is_deleting() { self.dismiss(front, stack).await? } else { stack };
        Ok(Outcome::Written(stack.into()))
    }

    /// The translation, unless a takeover needs an answer that only a person or `furrow migrate` has.
    fn admit(
        &self,
        front: &Front,
        surroundings: &Surroundings,
        has_stack: bool,
    ) -> Result<Translation, Problem> {
        let (translation, system) = (front.translate(surroundings)?, front.system);
        let is_in_secret = fronts::place(&translation.stack).is_some();
        let why = match &self.tenancy.only {
            _ if has_stack || !front.awaits_takeover() => return Ok(translation),
            Some(_) => "This controller serves one namespace, and can't see whether the old one has stopped".into(),
            None if !is_in_secret && !front.names_engine() => {
                format!("Furrow can't detect which engine wrote its state. Annotate it with {ENGINE}=OpenTofu or Terraform")
            }
            None => return Ok(translation),
        };
        let key = front.key();
        Err(Problem::new(
            Reason::InvalidSpec,
            format!(
                "{why}. To take it over: furrow migrate {system} {} -n {} --switch",
                key.name, key.namespace
            ),
        ))
    }

    async fn establish(
        &self,
        front: &mut Front,
        translation: &Translation,
        stack: Option<Subject>,
    ) -> Result<Subject, Error> {
        if !front.is_deleting() {
            self.set_finalizer(front, true).await?;
        }
        let stack = self.write(front, translation, stack).await?;
        takeover::mark(&self.client, front, stack.spec.as_stack().map(|spec| spec.engine.name))
            .await?;
        self.publish(front, translation, &stack).await.map(|()| stack)
    }

    async fn tell(&self, front: &Front, reason: Reason, message: &str) {
        tracing::info!(terraform = %front.key(), %reason, "{message}");
        let about = front.object.object_ref(&front.system.resource());
        self.events.record(about, reason, &Problem::new(reason, message).message).await;
    }

    async fn set_finalizer(&self, front: &mut Front, wanted: bool) -> Result<(), Error> {
        let mut finalizers = fronts::other_finalizers(front);
        finalizers.extend(wanted.then(|| front.system.finalizer().into()));
        let has = front.object.finalizers();
        if has.len() != finalizers.len() || finalizers.iter().any(|name| !has.contains(name)) {
            fronts::patch(&self.client, front, json!({"metadata": {"finalizers": finalizers}}))
                .await?;
        }
        Ok(())
    }

    /// The id of the lock that the Stack waits for. It is freed if the object's spec names it.
    async fn lock(&self, front: &Front, stack: &Subject) -> Result<Option<String>, Error> {
        if !stack.ready().is_some_and(|ready| Reason::StateLocked.is(&ready.reason)) {
            return Ok(None);
        }
        let state_store =
            self.flow.parts.store.find(&stack.state_key(), stack.spec.workspace()).await?;
        let Some(state_store) = state_store else { return Ok(None) };
        let holder = state_store.holder().await?.filter(|holder| holder.who != names::MANAGER);
        if let Some(id) =
            front.lock_to_free().filter(|id| holder.as_ref().is_some_and(|holder| holder.id == *id))
        {
            state_store.unlock(id).await?;
            self.tell(
                front,
                Reason::StateChanged,
                &format!("The lock {id} is freed, as spec.tfstate asks"),
            )
            .await;
            return Ok(None);
        }
        Ok(holder.map(|holder| holder.id))
    }
}

/// Converts the error to a problem to report on the object, if the API server rejected the generated Stack.
fn refusal(error: &Error) -> Option<Problem> {
    let Error::Api(cause) = error else { return None };
    let is_refusal =
        matches!(&**cause, kube::Error::Api(status) if matches!(status.code, 400 | 403 | 422));
    is_refusal
        .then(|| Problem::new(Reason::InvalidSpec, format!("Its Stack can't be written: {error}")))
}
