//! Each state store's [`Catalog`], and an index of them all in memory.
//!
//! Every head that is read or written is noted in the index, so keeping that current costs no request.
//! A catalog's blob is read once, and held as it is stored: compressed.

use std::collections::BTreeMap;
use std::sync::Arc;

use furrow_api::StackKey;
use furrow_core::Digest;
use furrow_core::catalog::{Catalog, Usage, UsageKind};
use furrow_core::formats::gzip::decompress;
use futures::{StreamExt, TryStreamExt};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, watch};

use crate::state_store::{MAX_BLOB, chunks};
use crate::{Blob, Error, Head, StateStore, Store};

/// A stored catalog, and what it is of.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Cataloged {
    /// The catalog, unless it is empty.
    pub blob: Option<Blob>,
    /// The digest of the inputs of the plan that listed it.
    pub inputs: String,
    /// The lineage and the serial of the state.
    pub state: (String, i64),
    /// How many applies had started by then.
    pub applies: i64,
    /// The repository or other source that the module is in.
    pub source: Option<String>,
    /// The module's folder there.
    pub path: String,
    /// The digest of the code in that folder when the resources last matched it.
    pub matched_code: Option<Digest>,
}

/// What the index has of one state store.
#[derive(Clone)]
pub struct Indexed {
    /// The namespace and the name of the state.
    pub state: StackKey,
    /// The name of its Stack, which is empty if it has none.
    pub owner: String,
    /// What its catalog is of.
    pub cataloged: Cataloged,
    /// Its engine and its providers.
    pub toolchain: Vec<Usage>,
    name: String,
    /// The catalog's blob, once it has been read.
    packed: Option<Arc<[u8]>>,
}

/// The index.
#[derive(Clone, Default)]
pub struct Catalogs(Arc<Index>);

#[derive(Default)]
struct Index {
    all: Mutex<BTreeMap<String, Arc<Indexed>>>,
    /// Says that a blob is to be read.
    changed: Notify,
    /// Whether every head has been read once.
    is_complete: watch::Sender<bool>,
}

impl Indexed {
    /// Whether its catalog has been read.
    pub fn is_loaded(&self) -> bool {
        self.packed.is_some() || self.cataloged.blob.is_none()
    }

    /// The catalog's JSON, which is empty if the catalog is.
    pub fn json(&self) -> Vec<u8> {
        self.packed.as_ref().and_then(|packed| decompress(packed, MAX_BLOB)).unwrap_or_default()
    }

    /// The catalog without its resources, which is much quicker to read.
    pub fn only_modules(&self) -> Catalog {
        #[derive(Default, Deserialize)]
        struct Modules {
            modules: Vec<Usage>,
        }
        let Modules { modules } = serde_json::from_slice(&self.json()).unwrap_or_default();
        Catalog { modules, resources: Vec::new() }
    }

    /// The catalog.
    pub fn catalog(&self) -> Catalog {
        serde_json::from_slice(&self.json()).unwrap_or_default()
    }
}

fn usages(head: &Head) -> Vec<Usage> {
    let Some(toolchain) = head.applied_toolchain.as_ref().or(head.toolchain.as_ref()) else {
        return Vec::new();
    };
    let usage = |kind, name: &str, version: &str| Usage {
        kind,
        name: name.into(),
        version: version.into(),
    };
    let engine = usage(
        UsageKind::Engine,
        &format!("{:?}", toolchain.engine.name),
        &toolchain.engine.version,
    );
    let providers = toolchain
        .providers
        .0
        .iter()
        .map(|(address, locked)| usage(UsageKind::Provider, address, &locked.version));
    std::iter::once(engine).chain(providers).collect()
}

impl Catalogs {
    pub(crate) fn note(&self, name: &str, head: &Head) {
        let Some(cataloged) = head.catalog.clone() else { return self.forget(name) };
        let mut all = self.0.all.lock();
        let known = all.get(name).filter(|known| known.cataloged.blob == cataloged.blob);
        let packed = known.and_then(|known| known.packed.clone());
        if known.is_none() {
            self.0.changed.notify_one();
        }
        let (state, owner, toolchain) = (head.stack.clone(), head.owner.clone(), usages(head));
        all.insert(
            name.into(),
            Arc::new(Indexed { state, owner, cataloged, toolchain, name: name.into(), packed }),
        );
    }

    pub(crate) fn forget(&self, name: &str) {
        self.0.all.lock().remove(name);
    }

    pub(crate) fn set_complete(&self) {
        self.0.is_complete.send_replace(true);
    }

    /// Waits until every head has been read once.
    pub async fn complete(&self) {
        let _ = self.0.is_complete.subscribe().wait_for(|is_complete| *is_complete).await;
    }

    /// Waits until there may be a catalog that has not been read.
    pub async fn changed(&self) {
        self.0.changed.notified().await;
    }

    /// Returns the entries of the index that pass the test. [`Store::load`] adds their catalogs.
    pub fn select(&self, test: impl Fn(&Indexed) -> bool) -> Vec<Arc<Indexed>> {
        self.0.all.lock().values().filter(|one| test(one)).cloned().collect()
    }
}

impl Store {
    /// The same entries of the index, each with its catalog.
    pub async fn load(&self, listed: Vec<Arc<Indexed>>) -> Result<Vec<Arc<Indexed>>, Error> {
        const AT_ONCE: usize = 8;
        let loads = Vec::from_iter(listed.into_iter().map(|one| self.load_one(one)));
        futures::stream::iter(loads).buffered(AT_ONCE).try_collect().await
    }

    async fn load_one(&self, mut listed: Arc<Indexed>) -> Result<Arc<Indexed>, Error> {
        while let (Some(blob), None) = (listed.cataloged.blob.clone(), &listed.packed) {
            let mut packed = Vec::new();
            for key in chunks(&listed.name, &blob) {
                packed.extend(
                    self.objects.get(&key).await?.map(|stored| stored.bytes).unwrap_or_default(),
                );
            }
            if packed.is_empty() {
                // Reading the head notes the blob that has replaced this one, if any has.
                self.state_store(listed.name.clone()).await?;
            }
            let mut all = self.catalogs.0.all.lock();
            let Some(live) = all.get_mut(&listed.name) else { break };
            if live.cataloged.blob.as_ref() == Some(&blob) {
                Arc::make_mut(live).packed = Some(packed.into());
            }
            listed = live.clone();
        }
        Ok(listed)
    }
}

impl StateStore {
    /// Its catalog. One that is damaged counts as never made.
    pub async fn catalog(&self) -> Result<Catalog, Error> {
        match self.latest(|head| head.catalog.as_ref()?.blob.as_ref()).await {
            Err(Error::Damaged(_)) => Ok(Catalog::default()),
            found => Ok(found?.unwrap_or_default()),
        }
    }

    /// Stores the catalog, and what it is of.
    pub async fn set_catalog(
        &mut self,
        catalog: &Catalog,
        mut cataloged: Cataloged,
    ) -> Result<(), Error> {
        let known = self.head().catalog.as_ref().and_then(|known| known.blob.as_ref());
        cataloged.blob = match *catalog == Catalog::default() {
            true => None,
            false => Some(self.put_json(catalog, known).await?),
        };
        self.set(|head| head.catalog = Some(cataloged.clone())).await
    }

    /// Stores a catalog that no plan has listed, so that the next plan lists it anew.
    pub(crate) async fn edit_catalog(&mut self, catalog: &Catalog) -> Result<(), Error> {
        let known = self.head().catalog.clone().unwrap_or_default();
        self.set_catalog(catalog, Cataloged { inputs: String::new(), ..known }).await
    }
}
