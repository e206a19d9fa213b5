//! One provider: its schema, and the processes that serve the engine's connections to it.
//!
//! Each connection that configures the provider gets a process of its own, since aliases must not
//! share one. All other connections only validate, and share a *spare* process. The next connection
//! to configure takes that over.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use futures::future::{BoxFuture, Shared};
use futures::{FutureExt, TryFutureExt};
use parking_lot::Mutex;

use crate::link::{Link, Notice};
use crate::process::Process;
use crate::schema::Schema;
use crate::setup::{ProviderSetup, Setup};

/// A process that may still be starting.
pub(crate) type Starting = Shared<BoxFuture<'static, Result<Arc<Process>, Arc<io::Error>>>>;

pub(crate) struct Provider {
    pub address: String,
    /// The schema, cut down.
    pub schema: Schema,
    program: PathBuf,
    sockets: PathBuf,
    spare: Mutex<Option<Starting>>,
    /// Every process that has been started.
    processes: Mutex<Vec<Starting>>,
}

impl Provider {
    /// Reads the schema from the cache, or else asks a process for it.
    pub async fn open(own: &ProviderSetup, setup: &Setup, link: &Link) -> io::Result<Self> {
        let mut spare = None;
        let mut schema = match Schema::read(&own.schema_file) {
            Some(schema) => schema,
            None => {
                let process = Process::start(&own.program, &setup.sockets).await?;
                let schema = Schema::ask(&process).await?;
                // With a full disk, the next command asks again.
                if schema.write(&own.schema_file).is_ok() {
                    link.send(&Notice::Learned(own.address.clone())).await;
                }
                spare = Some(std::future::ready(Ok(Arc::new(process))).boxed().shared());
                schema
            }
        };
        setup.types.iter().for_each(|types| schema.cut(types));
        let provider = Self {
            address: own.address.clone(),
            schema,
            program: own.program.clone(),
            sockets: setup.sockets.clone(),
            processes: Mutex::new(Vec::from_iter(spare.clone())),
            spare: Mutex::new(spare),
        };
        if setup.starts_ahead {
            drop(provider.spare());
        }
        Ok(provider)
    }

    /// The process for a connection that has not configured the provider.
    pub fn spare(&self) -> Starting {
        self.spare.lock().get_or_insert_with(|| self.start()).clone()
    }

    /// A process that no other connection will be given from now on.
    pub fn take(&self) -> Starting {
        let spare = self.spare.lock().take();
        spare.unwrap_or_else(|| self.start())
    }

    fn start(&self) -> Starting {
        let (program, sockets) = (self.program.clone(), self.sockets.clone());
        let (protocol, is_optional) = (self.schema.protocol, self.schema.is_optional);
        let started = async move {
            let process = Process::start(&program, &sockets).await?;
            if process.protocol != protocol {
                return Err(io::Error::other("its protocol is not that of the cached schema"));
            }
            // An older provider sets itself up in this call.
            if !is_optional {
                process.client.call(process.schema_call()).await?;
            }
            Ok(Arc::new(process))
        };
        let starting = started.map_err(Arc::new).boxed().shared();
        tokio::spawn(starting.clone());
        self.processes.lock().push(starting.clone());
        starting
    }

    /// Ends its processes. One that is still starting has done nothing, and is killed with the proxy.
    pub async fn end(&self) {
        let processes = std::mem::take(&mut *self.processes.lock());
        let started = processes.iter().filter_map(|one| one.peek()?.as_ref().ok());
        futures::future::join_all(started.map(|process| process.end())).await;
    }
}
