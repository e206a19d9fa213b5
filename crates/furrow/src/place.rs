//! The one Stack that a state operation is for: in a cluster, or in the files of `furrow apply`.

use std::path::PathBuf;

use anyhow::Result;
use furrow_api::{Reason, Subject};
use furrow_client::StackClient;
use furrow_core::recovery::state_operation::{Reply, StateOperation};
use tokio::sync::Mutex;

use crate::cluster::{Flags, Name, POLL};
use crate::local::{self, Catalog, FromEnv, Purpose, Session};
use crate::manifest::Files;
use crate::signals::stop_signal;

/// Held while a state operation has Secrets in a cluster.
static ASKING: Mutex<()> = Mutex::const_new(());

/// A Stack in a cluster.
pub struct Target {
    pub client: StackClient,
    pub stack: Subject,
}

impl Target {
    pub async fn find(name: &Name, flags: &Flags) -> Result<Self> {
        let cluster = flags.connect().await?;
        Ok(Self { stack: cluster.get(name).await?, client: cluster.client })
    }

    /// Has the controller carry out a state operation, and returns its reply and payload.
    pub async fn ask(
        &self,
        state_operation: &StateOperation,
        payload: &[u8],
    ) -> Result<(Reply, Vec<u8>)> {
        // A signal withdraws the state operation, or a controller that is down would carry it out later.
        let (_asking, stop) = (ASKING.lock().await, stop_signal()?);
        // A signal handler stays installed for good, so this task must end the program on any later signal. A shell
        // handles signals itself.
        if *state_operation != StateOperation::Shell {
            let stop = stop_signal()?;
            tokio::spawn(async {
                stop.await;
                let _withdrawn = ASKING.lock().await;
                std::process::exit(1)
            });
        }
        Ok(self.client.state_operation(&self.stack, state_operation, payload, stop).await?)
    }
}

#[derive(clap::Args)]
#[group(id = "place")]
pub struct Args {
    /// The Stack
    pub name: Name,
    /// Without a cluster: the manifests that you gave to `furrow apply`
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Without a cluster: the --dir that you gave to `furrow apply`
    #[arg(long, requires = "files")]
    dir: Option<PathBuf>,
    /// Without a cluster: the --secret that you gave to `furrow apply`
    #[arg(long = "secret", value_name = "NAME/KEY=VARIABLE", requires = "files")]
    secrets: Vec<FromEnv>,
    /// Without a cluster: use this checkout, as `furrow apply --working-tree` does
    #[arg(long, requires = "files")]
    working_tree: bool,
}

/// Where a Stack lives.
pub enum Place {
    Cluster(Box<Target>),
    Files(Session),
}

impl Place {
    pub async fn open(
        Args { name, files, dir, secrets, working_tree }: &Args,
        flags: &Flags,
    ) -> Result<Self> {
        Ok(match files.is_empty() {
            true => Self::Cluster(Target::find(name, flags).await?.into()),
            false => {
                let files = Files { paths: files.clone() };
                let args = local::Args {
                    files,
                    dir: dir.clone(),
                    secrets: secrets.clone(),
                    working_tree: *working_tree,
                };
                let catalog = Catalog::read(&args, flags, None).await?;
                let subject = catalog.named(name, flags)?;
                Self::Files(Session::open(&catalog, subject, flags, Purpose::Plan, local::stop()?)?)
            }
        })
    }

    /// Carries out a state operation that has no payload.
    pub async fn ask(&mut self, state_operation: StateOperation) -> Result<Reply> {
        match self {
            Self::Cluster(target) => Ok(target.ask(&state_operation, &[]).await?.0),
            Self::Files(session) => session.ask(state_operation).await,
        }
    }

    /// The Stack, once Furrow has settled all that it can by itself.
    pub async fn settled(&mut self) -> Result<Subject> {
        let target = match self {
            Self::Files(session) => return session.rest().await.map(|()| session.stack()),
            Self::Cluster(target) => target,
        };
        // A Stack that was being deleted may be gone by now.
        while let Some(stack) = target.client.find(&target.stack.key()).await? {
            if !stack.ready().is_some_and(|ready| Reason::Recovering.is(&ready.reason)) {
                return Ok(stack);
            }
            tokio::time::sleep(POLL).await;
        }
        Ok(Subject { status: None, ..target.stack.clone() })
    }
}
