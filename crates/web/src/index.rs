//! One short row for each Stack, Release, request and StackSet, kept by watches.

mod row;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use furrow_api::StackKey;
use furrow_client::{Error, apis};
use futures::StreamExt;
use kube::Client;
use kube::api::{Api, DynamicObject};
use kube::runtime::watcher::{self, Event, watcher};
use parking_lot::{RwLock, RwLockReadGuard};

pub(crate) use self::row::{Kind, Row};

/// How often the API server is asked whether it is there, and how long it has to answer.
const PULSE: Duration = Duration::from_secs(5);

/// The rows of one kind.
#[derive(Default)]
struct Table {
    rows: BTreeMap<StackKey, Row>,
    /// How many each namespace has.
    counts: BTreeMap<String, usize>,
    is_listed: bool,
    /// Why they may be out of date.
    trouble: Option<String>,
}

impl Table {
    fn put(&mut self, row: Row) {
        let namespace = row.key.namespace.clone();
        if self.rows.insert(row.key.clone(), row).is_none() {
            *self.counts.entry(namespace).or_default() += 1;
        }
    }

    fn remove(&mut self, key: &StackKey) {
        if self.rows.remove(key).is_some() {
            self.counts.entry(key.namespace.clone()).and_modify(|count| *count -= 1);
            self.counts.retain(|_, count| *count > 0);
        }
    }
}

/// Everyone's rows. A page takes them through its viewer's scope.
#[derive(Default)]
pub(crate) struct Tables {
    of_kind: [Table; Kind::ALL.len()],
    silence: Option<String>,
}

impl Tables {
    pub fn all_rows(&self) -> impl Iterator<Item = &Row> {
        self.of_kind.iter().flat_map(|table| table.rows.values())
    }

    pub fn row(&self, kind: Kind, key: &StackKey) -> Option<&Row> {
        self.of_kind[kind as usize].rows.get(key)
    }

    pub fn namespaces(&self, kind: Kind) -> BTreeSet<String> {
        self.of_kind[kind as usize].counts.keys().cloned().collect()
    }

    pub fn troubles(&self) -> impl Iterator<Item = &String> {
        self.of_kind.iter().filter_map(|table| table.trouble.as_ref())
    }

    pub fn is_listed(&self) -> bool {
        self.of_kind.iter().all(|table| table.is_listed)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Index(Arc<RwLock<Tables>>);

impl Index {
    pub fn start(client: &Client, namespace: Option<&str>) -> Self {
        let index = Self::default();
        for kind in Kind::ALL {
            let api = apis::within_with::<DynamicObject>(client, namespace, &kind.resource());
            tokio::spawn(index.clone().keep(kind, api));
        }
        tokio::spawn(index.clone().listen(client.clone()));
        index
    }

    pub fn tables(&self) -> RwLockReadGuard<'_, Tables> {
        self.0.read()
    }

    pub fn is_listed(&self) -> bool {
        self.tables().is_listed()
    }

    /// Why nothing can be trusted to be current, if the API server does not answer.
    pub fn silence(&self) -> Option<String> {
        self.tables().silence.clone()
    }

    /// A watch is as quiet when the API server hangs, or its token has expired, as when nothing changes.
    async fn listen(self, client: Client) {
        loop {
            let silence = match tokio::time::timeout(PULSE, client.apiserver_version()).await {
                Ok(Ok(_)) => None,
                Ok(Err(kube::Error::Api(status))) if status.code == 401 => {
                    Some("the cluster no longer takes the dashboard's credentials. Renew them, and start it again".into())
                }
                Ok(Err(error)) => Some(Error::from(error).to_string()),
                Err(_) => Some("the API server does not answer".into()),
            };
            self.0.write().silence = silence;
            tokio::time::sleep(PULSE).await;
        }
    }

    async fn keep(self, kind: Kind, api: Api<DynamicObject>) {
        // Only a new list shows that a trouble is over.
        loop {
            self.follow(kind, api.clone()).await;
            tokio::time::sleep(Duration::from_secs(3)).await;
        }
    }

    async fn follow(&self, kind: Kind, api: Api<DynamicObject>) {
        let (mut events, mut next) =
            (watcher(api, watcher::Config::default()).boxed(), Table::default());
        let change =
            |change: &mut dyn FnMut(&mut Table)| change(&mut self.0.write().of_kind[kind as usize]);
        while let Some(event) = events.next().await {
            match event {
                Ok(Event::Init) => next = Table::default(),
                Ok(Event::InitApply(object)) => next.put(Row::of(kind, &object)),
                Ok(Event::InitDone) => change(&mut |table| {
                    *table = Table { is_listed: true, ..std::mem::take(&mut next) }
                }),
                Ok(Event::Apply(object)) => change(&mut |table| table.put(Row::of(kind, &object))),
                Ok(Event::Delete(object)) => {
                    change(&mut |table| table.remove(&Row::of(kind, &object).key))
                }
                Err(
                    watcher::Error::InitialListFailed(cause)
                    | watcher::Error::WatchStartFailed(cause),
                ) => {
                    let trouble =
                        format!("{}s can't be watched: {}", kind.name(), Error::from(cause));
                    return change(&mut |table| {
                        (table.is_listed, table.trouble) = (true, Some(trouble.clone()))
                    });
                }
                // The next list says what is wrong, if anything is.
                Err(_) => return,
            }
        }
    }
}
