//! Sessions, each sealed in a ConfigMap, so that they outlast a restart and any replica can end one.
//!
//! A browser has only a random id. A replica remembers the sessions that it has opened, and forgets one
//! when its watch sees that ConfigMap change.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::http::StatusCode;
use furrow_core::Digest;
use futures::StreamExt;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{Api, DeleteParams, ListParams, ObjectMeta, PostParams};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Client, ResourceExt};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::SignOnConfig;
use super::provider::{Failure, Identity, Provider};
use super::sealing::Sealer;
use crate::layout::Trouble;
use crate::viewer::Viewer;

/// The label of a session's ConfigMap. Its value is the second at which the session ends.
const ENDS: &str = "furrow.dev/session-ends";
const KEY: &str = "session";
/// The longest time between two refreshes.
const REFRESH: SignedDuration = SignedDuration::from_mins(5);
/// How long other requests leave a refresh to the one that has begun it.
const TURN: SignedDuration = SignedDuration::from_secs(45);
const SWEEP: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
struct Session {
    identity: Identity,
    /// When the provider is asked again.
    due: Timestamp,
    ends: Timestamp,
}

impl Session {
    fn new(mut identity: Identity, ends: Timestamp) -> Self {
        let now = Timestamp::now();
        if identity.refresh_token.is_some() {
            // The expiry is capped, so that a long-lived token is not trusted for long while the provider is
            // unreachable.
            identity.expires = identity.expires.min(now + REFRESH * 2);
        }
        let soon = now + REFRESH.min(identity.expires.duration_since(now) / 2);
        let ends = if identity.refresh_token.is_some() { ends } else { ends.min(identity.expires) };
        Self { due: if identity.refresh_token.is_some() { soon } else { ends }, identity, ends }
    }
}

/// The cache of open sessions, keyed by ConfigMap name. Each entry has the viewer, the ConfigMap's resource
/// version, and the time until which the entry may be used without reading the ConfigMap again.
type Opened = Arc<Mutex<HashMap<String, (Arc<Viewer>, Option<String>, Timestamp)>>>;

pub(super) struct Sessions {
    client: Client,
    api: Api<ConfigMap>,
    sealer: Sealer,
    life: SignedDuration,
    opened: Opened,
}

fn name(id: &str) -> String {
    format!("furrow-session-{:.32}", Digest::of(id))
}

fn is_code(error: &kube::Error, code: u16) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == code)
}

impl Sessions {
    pub fn start(client: &Client, config: &SignOnConfig) -> Self {
        let (api, opened) =
            (Api::namespaced(client.clone(), &config.session_namespace), Opened::default());
        tokio::spawn(forget_changed(api.clone(), opened.clone()));
        tokio::spawn(sweep(api.clone()));
        Self {
            client: client.clone(),
            api,
            sealer: Sealer::new("session", &config.client_secret),
            life: config.session_life,
            opened,
        }
    }

    fn record(&self, id: &str, session: &Session, resource_version: Option<String>) -> ConfigMap {
        let labels = Some([(ENDS.into(), session.ends.as_second().to_string())].into());
        let metadata =
            ObjectMeta { name: Some(name(id)), labels, resource_version, ..ObjectMeta::default() };
        ConfigMap {
            metadata,
            data: Some([(KEY.into(), self.sealer.seal(id, session))].into()),
            ..ConfigMap::default()
        }
    }

    /// The id of a new one.
    pub async fn begin(&self, identity: Identity) -> Result<String, Trouble> {
        let (id, session) = (
            hex::encode(rand::random::<[u8; 32]>()),
            Session::new(identity, Timestamp::now() + self.life),
        );
        self.api.create(&PostParams::default(), &self.record(&id, &session, None)).await?;
        Ok(id)
    }

    pub async fn end(&self, id: &str) -> Result<(), Trouble> {
        let deleted = self.api.delete(&name(id), &DeleteParams::default()).await;
        self.opened.lock().remove(&name(id));
        deleted
            .map(drop)
            .or_else(|error| if is_code(&error, 404) { Ok(()) } else { Err(error.into()) })
    }

    /// The session's viewer, as this replica remembers it.
    pub fn remembered(&self, id: &str) -> Option<Arc<Viewer>> {
        self.opened
            .lock()
            .get(&name(id))
            .filter(|(.., until)| Timestamp::now() < *until)
            .map(|(viewer, ..)| viewer.clone())
    }

    /// The session's viewer, unless it has ended. The provider is asked again if that is due.
    pub async fn open(
        &self,
        id: &str,
        provider: &Provider,
    ) -> Result<Option<Arc<Viewer>>, Trouble> {
        loop {
            let Some(stored) = self.api.get_opt(&name(id)).await? else { return Ok(None) };
            let sealed = stored.data.as_ref().and_then(|data| data.get(KEY));
            let Some(session) = sealed.and_then(|text| self.sealer.open::<Session>(id, text))
            else {
                return Ok(None);
            };
            let (now, version) = (Timestamp::now(), stored.resource_version());
            let until = session.due.min(session.ends).min(session.identity.expires);
            if now < until {
                return Ok(Some(self.remember(id, &session.identity, version, until)));
            } else if now >= session.ends {
                return self.end(id).await.map(|()| None);
            } else if now < session.due {
                // Another request is at the provider.
                tokio::time::sleep(Duration::from_millis(200)).await;
            } else {
                self.refresh(id, session, version, provider).await?;
            }
        }
    }

    fn remember(
        &self,
        id: &str,
        identity: &Identity,
        version: Option<String>,
        until: Timestamp,
    ) -> Arc<Viewer> {
        let mut opened = self.opened.lock();
        let same = opened
            .get(&name(id))
            .map(|(viewer, ..)| viewer.clone())
            .filter(|viewer| (&viewer.name, &viewer.groups) == (&identity.user, &identity.groups));
        let viewer = same.unwrap_or_else(|| {
            Viewer::impersonated(&self.client, &identity.user, &identity.groups).into()
        });
        opened.insert(name(id), (viewer.clone(), version, until));
        viewer
    }

    /// The version that was written, or `None` if the session has changed or ended since it was read.
    async fn replace(
        &self,
        id: &str,
        session: &Session,
        version: Option<String>,
    ) -> Result<Option<String>, Trouble> {
        match self
            .api
            .replace(&name(id), &PostParams::default(), &self.record(id, session, version))
            .await
        {
            Err(error) if is_code(&error, 409) || is_code(&error, 404) => Ok(None),
            written => Ok(written?.resource_version()),
        }
    }

    /// A refresh token may be good for one use, so only the request that has moved `due` spends it.
    async fn refresh(
        &self,
        id: &str,
        session: Session,
        version: Option<String>,
        provider: &Provider,
    ) -> Result<(), Trouble> {
        let claimed = Session { due: Timestamp::now() + TURN, ..session };
        let Some(version) = self.replace(id, &claimed, version).await? else { return Ok(()) };
        match provider
            .refresh(
                &claimed.identity,
                claimed.identity.refresh_token.as_deref().unwrap_or_default(),
            )
            .await
        {
            Ok(identity) => self
                .replace(id, &Session::new(identity, claimed.ends), Some(version))
                .await
                .map(drop),
            Err(Failure::Refused(why)) => {
                tracing::info!(
                    user = claimed.identity.user,
                    "the provider has ended a session: {why}"
                );
                self.end(id).await
            }
            Err(Failure::Unreachable(_)) if Timestamp::now() < claimed.identity.expires => Ok(()),
            Err(Failure::Unreachable(why)) => {
                self.replace(id, &Session { due: Timestamp::now(), ..claimed }, Some(version))
                    .await?;
                Err(Trouble(
                    StatusCode::BAD_GATEWAY,
                    format!("Your sign-in can't be renewed: {why}"),
                ))
            }
        }
    }
}

async fn forget_changed(api: Api<ConfigMap>, opened: Opened) {
    let mut events =
        watcher(api, watcher::Config::default().labels(ENDS)).default_backoff().boxed();
    while let Some(event) = events.next().await {
        let mut opened = opened.lock();
        match event {
            Ok(Event::Delete(gone)) => drop(opened.remove(&gone.name_any())),
            Ok(Event::Apply(changed)) => {
                if let Some((_, _, until)) = opened
                    .get_mut(&changed.name_any())
                    .filter(|(_, version, _)| *version != changed.resource_version())
                {
                    *until = Timestamp::MIN;
                }
            }
            Ok(Event::Init | Event::InitApply(_)) => {}
            // Changes may have been missed.
            Ok(Event::InitDone) | Err(_) => opened.clear(),
        }
    }
}

/// Removes the sessions that have ended with nobody looking.
async fn sweep(api: Api<ConfigMap>) {
    loop {
        let ended =
            ListParams::default().labels(&format!("{ENDS}<{}", Timestamp::now().as_second()));
        if let Err(error) = api.delete_collection(&DeleteParams::default(), &ended).await {
            tracing::warn!(%error, "the sessions that have ended can't be removed");
        }
        tokio::time::sleep(SWEEP).await;
    }
}
