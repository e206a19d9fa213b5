//! One short row for each Stack, Release and request, kept by watches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use furrow_api::{ResourceRequest, StackKey, Subject, SubjectKind};
use furrow_client::{Error, apis, subjects};
use furrow_core::Health;
use futures::StreamExt;
use jiff::Timestamp;
use kube::api::{Api, ApiResource, DynamicObject};
use kube::runtime::watcher::{self, Event, watcher};
use kube::{Client, ResourceExt};
use parking_lot::{Mutex, MutexGuard};

use crate::access::at;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Stack,
    Release,
    Request,
}

impl Kind {
    pub const ALL: [Self; 3] = [Self::Stack, Self::Release, Self::Request];

    pub fn of(kind: SubjectKind) -> Self {
        if kind == SubjectKind::Stack { Self::Stack } else { Self::Release }
    }

    pub fn name(self) -> &'static str {
        ["Stack", "Release", "Request"][self as usize]
    }

    /// Kubernetes' names need no escaping in a path.
    pub fn link(self, key: &StackKey) -> String {
        at(&format!("/{}s/{}/{}", self.name().to_lowercase(), key.namespace, key.bare()))
    }

    fn resource(self) -> ApiResource {
        match self {
            Self::Stack => SubjectKind::Stack.resource(),
            Self::Release => SubjectKind::Release.resource(),
            Self::Request => ApiResource::erase::<ResourceRequest>(&()),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Row {
    pub kind: Kind,
    /// A Release's is as the flow has it.
    pub key: StackKey,
    pub health: Health,
    pub message: String,
    pub since: Option<Timestamp>,
    /// The Run whose plan waits for a person.
    pub waiting: Option<String>,
    pub dependencies: BTreeSet<StackKey>,
    /// All that a search looks through, in lower case.
    pub words: String,
}

impl Row {
    /// It goes by the status alone, so an object whose spec can't be read is still listed.
    fn of(kind: Kind, object: DynamicObject) -> Self {
        let status = &object.data["status"];
        let conditions: Vec<_> =
            serde_json::from_value(status["conditions"].clone()).unwrap_or_default();
        let (health, own) = (Health::of(&conditions), StackKey::of(&object));
        let ready = conditions.iter().find(|condition| condition.type_ == "Ready");
        let (reason, message) = ready
            .map_or(("", "Not seen by a controller yet"), |ready| (&ready.reason, &ready.message));
        let labels =
            String::from_iter(object.labels().iter().map(|(key, value)| format!(" {key}={value}")));
        let waits =
            status["pendingPlan"].is_string() && matches!(health, Health::Waiting | Health::Held);
        Self {
            kind,
            health,
            words: format!("{own} {reason} {message}{labels}").to_lowercase(),
            key: if kind == Kind::Release { SubjectKind::Release.key(own) } else { own },
            message: message.into(),
            since: ready.map(|ready| ready.last_transition_time.0),
            waiting: status["lastRun"].as_str().filter(|_| waits).map(Into::into),
            dependencies: match kind {
                Kind::Request => BTreeSet::new(),
                _ => subjects::read(object.clone())
                    .as_ref()
                    .map(Subject::dependencies)
                    .unwrap_or_default(),
            },
        }
    }
}

/// The rows of one kind.
#[derive(Default)]
pub(crate) struct Table {
    pub rows: BTreeMap<StackKey, Row>,
    pub is_listed: bool,
    /// Why they may be out of date.
    pub trouble: Option<String>,
}

pub(crate) struct Index(Arc<Mutex<[Table; 3]>>);

impl Index {
    pub fn start(client: &Client, namespace: Option<&str>) -> Self {
        let index = Self(Arc::default());
        for kind in Kind::ALL {
            let api = apis::within_with::<DynamicObject>(client, namespace, &kind.resource());
            tokio::spawn(Self(index.0.clone()).keep(kind, api));
        }
        index
    }

    pub fn tables(&self) -> MutexGuard<'_, [Table; 3]> {
        self.0.lock()
    }

    async fn keep(self, kind: Kind, api: Api<DynamicObject>) {
        // Only a new list shows that a trouble is over.
        loop {
            self.follow(kind, api.clone()).await;
            tokio::time::sleep(std::time::Duration::from_secs(3)).await;
        }
    }

    async fn follow(&self, kind: Kind, api: Api<DynamicObject>) {
        let (mut events, mut next) =
            (watcher(api, watcher::Config::default()).boxed(), BTreeMap::new());
        while let Some(event) = events.next().await {
            let table = &mut self.tables()[kind as usize];
            let row = |object| {
                let row = Row::of(kind, object);
                (row.key.clone(), row)
            };
            match event {
                Ok(Event::Init) => next.clear(),
                Ok(Event::InitApply(object)) => next.extend([row(object)]),
                Ok(Event::InitDone) => {
                    *table =
                        Table { rows: std::mem::take(&mut next), is_listed: true, trouble: None }
                }
                Ok(Event::Apply(object)) => table.rows.extend([row(object)]),
                Ok(Event::Delete(object)) => drop(table.rows.remove(&row(object).0)),
                Err(error) => {
                    let why = match error {
                        watcher::Error::InitialListFailed(cause)
                        | watcher::Error::WatchStartFailed(cause) => Error::from(cause).to_string(),
                        // The next list says what is wrong, if anything is.
                        _ => return,
                    };
                    (table.is_listed, table.trouble) =
                        (true, Some(format!("{}s can't be watched: {why}", kind.name())));
                    return;
                }
            }
        }
    }
}
