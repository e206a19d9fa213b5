//! One reconcile over one StackSet: write its Stacks, dismiss those it no longer has, let changes
//! through, and sum them up in its status.
//!
//! Its Stacks have its label and no owner reference, so no garbage collector ever deletes one.

mod members;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use furrow_api::{Member, Reason, StackKey, StackSet, StackSetStatus, Subject, names};
use furrow_client::apis;
use furrow_core::credentials::access::HostKeys;
use furrow_core::reconcile::{promotion, set};
use furrow_core::{Problem, Readiness};
use furrow_flow::{Error, Flow};
use furrow_source::Freshness;
use jiff::Timestamp;
use kube::api::{Api, ApiResource};
use kube::{Client, ResourceExt};
use parking_lot::Mutex;

use self::members::Members;
use crate::kubernetes::{post_params, set_finalizer};
use crate::target::Target;

/// The retry interval for problems whose resolution would trigger no watch event.
const RETRY: Duration = Duration::from_secs(15);

pub(crate) struct Sets {
    client: Client,
    flow: Arc<Flow>,
    /// The generation and the sync token for which each set's source was last fetched.
    fetched: Mutex<HashMap<StackKey, String>>,
}

impl Sets {
    pub fn new(client: Client, flow: Arc<Flow>) -> Self {
        Self { client, flow, fetched: Mutex::default() }
    }

    pub async fn reconcile(&self, own: &StackKey) -> Result<Option<Timestamp>, Error> {
        let api = Api::<StackSet>::namespaced(self.client.clone(), &own.namespace);
        let found = api.get_opt(&own.name).await?;
        let is_deleting =
            found.as_ref().is_none_or(|set| set.metadata.deletion_timestamp.is_some());
        if is_deleting || found.as_ref().is_some_and(|set| set.spec.folders.is_none()) {
            self.flow.forget_source(&Target::Set(own.clone()).key()).await;
            self.fetched.lock().remove(own);
        }
        let Some(mut set) = found else { return Ok(None) };
        if !is_deleting {
            set = set_finalizer(&api, set, true).await?;
        } else if apis::is_kind_ending(
            &self.client,
            &ApiResource::erase::<StackSet>(&()),
            &own.namespace,
        )
        .await?
        {
            // Nobody has asked for its environments to go, so their Stacks stay.
            return set_finalizer(&api, set, false).await.map(|_| None);
        }
        let mut members = Members::list(&self.client, &set).await?;
        if is_deleting && members.stacks.is_empty() && members.unreadable.is_empty() {
            return set_finalizer(&api, set, false).await.map(|_| None);
        }
        let (before, now) = (set.status.clone().unwrap_or_default(), Timestamp::now());
        let mut pinned = HostKeys::parse(&before.known_hosts);
        let converged = match is_deleting {
            true => members
                .dismiss_but(&[])
                .await
                .and_then(|leaving| members.check().map(|()| leaving))
                .map(|leaving| (promotion::readiness(&[], &leaving), Vec::new())),
            false => self.converge(&set, &mut members, &mut pinned).await,
        };
        let next = converged.is_err().then(|| now + RETRY);
        let (readiness, stacks) = converged
            .unwrap_or_else(|problem| (Readiness::blocked(&problem), before.stacks.clone()));
        let observed_generation = set.metadata.generation;
        let conditions = readiness.conditions(&before.conditions, observed_generation, now);
        let status = StackSetStatus {
            observed_generation,
            conditions,
            stacks,
            known_hosts: pinned.to_text(),
        };
        if status != before {
            api.replace_status(
                &own.name,
                &post_params(),
                &StackSet { status: Some(status), ..set },
            )
            .await?;
        }
        Ok(next)
    }

    /// No Stack is dismissed, and none is let go ahead, unless all that are wanted were written.
    async fn converge(
        &self,
        set: &StackSet,
        members: &mut Members<'_>,
        pinned: &mut HostKeys,
    ) -> Result<(Readiness, Vec<Member>), Problem> {
        let found = self.folders(set, pinned).await?;
        let existing = Vec::from_iter(members.stacks.values());
        let generated = set::generated_units(&set::expand(set, &found, &[])?, &found, &existing);
        let wanted = set::expand(set, &found, &generated)?;
        let environments = Vec::from_iter(wanted.iter().map(|one| one.environment.as_str()));
        let order = set
            .spec
            .promotion
            .as_ref()
            .map(|order| promotion::stages(order, &environments).map(|stages| (order, stages)));
        let (order, mut stacks) = (order.transpose()?, Vec::new());
        members.expect(&wanted);
        for one in &wanted {
            if !members.unreadable.contains_key(&members.key(one)) {
                stacks.push(members.write(one).await?);
            }
        }
        members.check()?;
        let leaving = members.dismiss_but(&stacks).await?;
        if let Some((order, stages)) = order {
            promotion::check(&stacks, &stages)?;
            for (stack, key, word) in promotion::admit(order, &stacks, &stages) {
                members.annotate(stack, key, Some(&word)).await?;
            }
        }
        let member = |(stack, environment): (&Subject, &str)| Member {
            name: stack.name_any(),
            environment: environment.into(),
            reason: stack
                .ready()
                .map_or(Reason::Planning.to_string(), |ready| ready.reason.clone()),
            generation: stack.generation(),
        };
        Ok((
            promotion::readiness(&stacks, &leaving),
            stacks.iter().zip(environments).map(member).collect(),
        ))
    }

    async fn folders(&self, set: &StackSet, pinned: &mut HostKeys) -> Result<Vec<String>, Problem> {
        let own = StackKey::of(set);
        let Some(template) = set::source_of_folders(set, Target::Set(own.clone()).key())? else {
            return Ok(Vec::new());
        };
        let occasion =
            format!("{:?} {:?}", set.metadata.generation, set.annotations().get(names::SYNC));
        let last = self.fetched.lock().insert(own, occasion.clone());
        self.flow
            .folders(
                &template,
                set.spec.template.kind,
                if last == Some(occasion) { Freshness::Polled } else { Freshness::Now },
                pinned,
            )
            .await
    }
}
