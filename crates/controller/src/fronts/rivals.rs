//! Standing back while the controller that had an object is at work.

use std::collections::HashMap;
use std::time::Duration;

use furrow_api::{Reason, StackKey, Subject};
use furrow_client::fronts;
use furrow_client::takeover::{self, Sign};
use furrow_compat::{Front, System};
use furrow_flow::Error;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::Fronts;

/// How long it is believed that an old controller runs, or doesn't. A takeover always looks anew.
const BELIEF: Duration = Duration::from_secs(10);

#[derive(Default)]
pub(super) struct Rivals {
    /// What showed that each system's own controller runs, and when that was looked for.
    signs: Mutex<HashMap<System, (Instant, Vec<Sign>)>>,
    /// What each object that waits for it has been told.
    told: Mutex<HashMap<(System, StackKey), String>>,
}

impl Rivals {
    pub async fn forget(&self, system: System, object: &StackKey) {
        self.told.lock().await.remove(&(system, object.clone()));
    }
}

impl Fronts {
    /// Whether the old controller, or a pod of its, is at work. Furrow then leaves the object to it.
    pub(super) async fn stands_back(
        &self,
        front: &Front,
        stack: Option<&Subject>,
    ) -> Result<bool, Error> {
        let (system, key) = (front.system, front.key());
        // After the takeover, only evidence in certain namespaces counts. Otherwise any tenant could stop all the
        // others by creating a Deployment with the old controller's name.
        let counts = |sign: &Sign| {
            let namespace = sign.namespace.as_str();
            front.awaits_takeover()
                || system.homes().contains(&namespace)
                || [&key.namespace, &self.tenancy.home].contains(&&sign.namespace)
        };
        let mut sign = self
            .signs(system, stack.is_none())
            .await?
            .into_iter()
            .find(counts)
            .map(|sign| sign.words);
        if sign.is_none() && stack.is_none() {
            sign = takeover::old_runner(&self.client, front)
                .await?
                .map(|pod| format!("its pod {pod} has not ended"));
        }
        let Some(sign) = sign else {
            self.rivals.forget(system, &key).await;
            return Ok(false);
        };
        self.suspend(stack.cloned()).await?;
        let told = self.rivals.told.lock().await.insert((system, key), sign.clone());
        if told.as_ref() != Some(&sign) {
            let message = format!(
                "Furrow leaves this alone while {} is active: {sign}. Stop that first",
                system.controllers()[0]
            );
            self.tell(front, Reason::OldControllerActive, &message).await;
        }
        Ok(true)
    }

    /// Wakes a system's objects when the signs of its controller change, which no watch tells.
    pub(crate) async fn look_out(&self, wake: impl Fn(StackKey)) {
        let mut seen = HashMap::new();
        loop {
            for &system in &self.served {
                if let Err(error) = self.look(system, seen.entry(system).or_default(), &wake).await
                {
                    tracing::warn!(%error, "{} was not looked for", system.controllers()[0]);
                }
            }
            tokio::time::sleep(BELIEF).await;
        }
    }

    async fn look(
        &self,
        system: System,
        seen: &mut Vec<Sign>,
        wake: impl Fn(StackKey),
    ) -> Result<(), Error> {
        let signs = self.signs(system, true).await?;
        if signs != *seen {
            let api = fronts::api(&self.client, system, self.tenancy.only.as_deref());
            for object in api.list_metadata(&Default::default()).await? {
                wake(crate::target::Target::Front(system, StackKey::of(&object)).key());
            }
            *seen = signs;
        }
        Ok(())
    }

    /// Looks for evidence that the system's old controller is running. With `fresh`, the result comes from a
    /// lookup that began after this call. Callers that wait during one lookup share the next.
    async fn signs(&self, system: System, fresh: bool) -> Result<Vec<Sign>, Error> {
        let asked = Instant::now();
        let mut known = self.rivals.signs.lock().await;
        let is_current = |at: Instant| at >= asked || (!fresh && at.elapsed() < BELIEF);
        if let Some((_, signs)) = known.get(&system).filter(|(at, _)| is_current(*at)) {
            return Ok(signs.clone());
        }
        let (at, only) = (Instant::now(), self.tenancy.only.as_deref());
        let signs = takeover::old_controller(&self.client, system, only).await?;
        known.insert(system, (at, signs.clone()));
        Ok(signs)
    }
}
