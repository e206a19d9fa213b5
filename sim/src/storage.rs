//! The store's objects in memory, with the copy of each state and its lock.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use furrow_api::{StackKey, names};
use furrow_core::{Digest, HashKey, Holder, State};
use furrow_store::{
    Budget, Copy, CopyLocation, Environment, Error, Mirror, Objects, Store, Stored,
};
use jiff::Timestamp;

use crate::faults::Link;

#[derive(Default)]
pub struct Storage {
    objects: BTreeMap<String, Object>,
    /// The copy that a plain engine can use, and its version, by the state's name.
    pub copies: BTreeMap<String, (State, u64)>,
    pub locks: BTreeMap<String, Holder>,
    /// Whether etcd has no room for a new object.
    pub is_full: bool,
    /// Whether a quota in the Stack's namespace refuses the state's copy.
    pub refuses_copies: bool,
    /// Counts the writes that may change what is recorded of the resources.
    pub version: u64,
}

struct Object {
    bytes: Vec<u8>,
    version: u64,
    created: Timestamp,
}

fn no_room() -> Error {
    let status =
        kube::core::Status::failure("etcdserver: mvcc: database space exceeded", "InternalError");
    kube::Error::Api(status.into()).into()
}

impl Storage {
    /// Replaces a state's copy.
    pub fn write_copy(&mut self, name: &str, state: &State) {
        self.version += 1;
        self.copies.insert(name.into(), (state.clone(), self.version));
    }
}

impl Link {
    /// The store, as it is seen through this link.
    pub fn store(&self) -> Store {
        Store {
            objects: Arc::new(self.clone()),
            mirror: Arc::new(self.clone()),
            budget: Budget::mib(Budget::EACH_MIB, Budget::ALL_MIB),
            serial_notes: None,
            catalogs: Default::default(),
            environment: Arc::new(self.world.clone()),
        }
    }
}

#[async_trait]
impl Objects for Link {
    async fn get(&self, key: &str) -> Result<Option<Stored>, Error> {
        let stored = |object: &Object| Stored {
            bytes: object.bytes.clone(),
            version: object.version.to_string(),
        };
        Link::read(self, format!("get {key}"), |state| {
            Ok(state.storage.objects.get(key).map(stored))
        })
        .await
    }

    async fn put(&self, key: &str, bytes: &[u8], version: Option<&str>) -> Result<(), Error> {
        Link::write(self, format!("put {key}"), |state| {
            let storage = &mut state.storage;
            let known = storage.objects.get(key);
            if known.map(|known| known.version.to_string()).as_deref() != version {
                return Err(Error::Conflict);
            }
            if storage.is_full && known.is_none() {
                return Err(no_room());
            }
            let created = known.map_or(self.world.now(), |known| known.created);
            storage.version += u64::from(known.is_some());
            let version = known.map_or(1, |known| known.version + 1);
            storage.objects.insert(key.into(), Object { bytes: bytes.into(), version, created });
            Ok(())
        })
        .await
    }

    async fn delete(&self, key: &str) -> Result<(), Error> {
        Link::write(self, format!("delete {key}"), |state| {
            state.storage.version += 1;
            state.storage.objects.remove(key);
            Ok(())
        })
        .await
    }

    async fn list(&self) -> Result<BTreeMap<String, Timestamp>, Error> {
        Link::read(self, "list the store", |state| {
            Ok(state
                .storage
                .objects
                .iter()
                .map(|(key, object)| (key.clone(), object.created))
                .collect())
        })
        .await
    }
}

#[async_trait]
impl Mirror for Link {
    async fn choose_suffix(&self, stack: &StackKey, _: &str) -> Result<String, Error> {
        Ok(stack.name.clone())
    }

    fn name(&self, place: &CopyLocation) -> String {
        format!("tfstate-default-{}", place.suffix)
    }

    async fn read(&self, place: &CopyLocation, _: Option<&Digest>) -> Result<Copy, Error> {
        let copy = |(state, version): &(State, u64)| Copy {
            state: Some(state.clone()),
            version: Some(version.to_string()),
            intact: true,
            ..Copy::default()
        };
        Link::read(self, "read the copy", |state| {
            Ok(state.storage.copies.get(&place.suffix).map(copy).unwrap_or_default())
        })
        .await
    }

    async fn write(&self, place: &CopyLocation, new: &State, over: &Copy) -> Result<(), Error> {
        Link::write(self, format!("write the copy (serial {})", new.serial), |state| {
            let (storage, name) = (&mut state.storage, &place.suffix);
            if let Some(holder) =
                storage.locks.get(name).filter(|holder| holder.who != names::MANAGER)
            {
                return Err(Error::Locked(holder.to_string()));
            }
            if storage.refuses_copies {
                return Err(no_room());
            }
            if storage.copies.get(name).map(|(_, version)| version.to_string()) != over.version {
                return Err(Error::Conflict);
            }
            storage.write_copy(name, new);
            Ok(())
        })
        .await
    }

    async fn remove(&self, place: &CopyLocation) -> Result<(), Error> {
        Link::write(self, "delete the copy", |state| {
            state.storage.version += 1;
            state.storage.copies.remove(&place.suffix);
            Ok(())
        })
        .await
    }

    // The simulated state is always Furrow's and in the clear, so its journal has no key of its own.
    async fn journal_key(&self, _: &CopyLocation) -> Result<Option<HashKey>, Error> {
        Ok(None)
    }

    async fn create_journal_key(&self, _: &CopyLocation, _: &HashKey) -> Result<(), Error> {
        Err(Error::Conflict)
    }

    async fn remove_journal_key(&self, _: &CopyLocation) -> Result<(), Error> {
        Ok(())
    }

    async fn holder(&self, place: &CopyLocation) -> Result<Option<Holder>, Error> {
        Link::read(self, "read the lock", |state| {
            Ok(state.storage.locks.get(&place.suffix).cloned())
        })
        .await
    }

    async fn lock(&self, place: &CopyLocation, id: &str) -> Result<(), Error> {
        Link::write(self, format!("lock for {id}"), |state| {
            let own = Holder { id: id.into(), who: names::MANAGER.into(), since: None };
            match state.storage.locks.entry(place.suffix.clone()).or_insert(own) {
                holder if holder.id == id => Ok(()),
                holder => Err(Error::Locked(holder.to_string())),
            }
        })
        .await
    }

    async fn unlock(&self, place: &CopyLocation, id: &str) -> Result<(), Error> {
        Link::write(self, format!("unlock for {id}"), |state| {
            state.storage.locks.retain(|name, holder| *name != place.suffix || holder.id != id);
            Ok(())
        })
        .await
    }
}
