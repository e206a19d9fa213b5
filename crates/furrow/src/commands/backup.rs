//! `furrow backup` and `furrow restore`

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use furrow_api::names;
use furrow_backup::{Bucket, Install, Passphrase};
use furrow_client::remote_store::RemoteObjects;
use furrow_client::store_location::Location;
use furrow_store::{BucketObjects, Objects, SecretObjects};
use tempfile::NamedTempFile;

use crate::cluster::Flags;
use crate::failure::hinted;
use crate::terminal;
use crate::terminal::style::CHANGED;

const PASSPHRASE: &str = "FURROW_BACKUP_PASSPHRASE";

#[derive(clap::Args)]
struct Common {
    /// Read the passphrase from this file [default: $FURROW_BACKUP_PASSPHRASE]
    #[arg(long, value_name = "FILE")]
    passphrase_file: Option<PathBuf>,
    /// The namespace in which Furrow is installed
    #[arg(long, value_name = "NAME", default_value = furrow_client::orphans::STORE_NAMESPACE)]
    store_namespace: String,
    /// The controller's --watch-namespace, if it has one
    #[arg(long, value_name = "NAME")]
    watch_namespace: Option<String>,
}

#[derive(clap::Args)]
pub struct BackupArgs {
    /// The file to write, or a bucket folder such as s3://BUCKET/PREFIX (also gs:// and az://)
    file: String,
    /// Keep only the newest N backups in the bucket folder, and delete the rest
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    keep: Option<u16>,
    #[command(flatten)]
    common: Common,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// The backup file, or a bucket folder from which to take the newest backup
    file: String,
    /// Don't ask for confirmation
    #[arg(short, long)]
    yes: bool,
    /// Only verify that the backup is intact. Needs no cluster
    #[arg(long, conflicts_with = "yes")]
    check: bool,
    #[command(flatten)]
    common: Common,
}

impl Common {
    fn passphrase(&self) -> Result<Passphrase> {
        let text = match &self.passphrase_file {
            Some(path) => {
                let bytes = std::fs::read(path)
                    .with_context(|| format!("can't read {}", path.display()))?;
                let text = furrow_core::decode(&bytes)
                    .map_err(|why| anyhow::anyhow!("{} {why}", path.display()))?;
                anyhow::ensure!(
                    !text.trim().is_empty(),
                    "{} has no passphrase in it",
                    path.display()
                );
                anyhow::ensure!(
                    !text.contains('\0'),
                    "{} is not text. Save it as UTF-8",
                    path.display()
                );
                text
            }
            None => std::env::var(PASSPHRASE).unwrap_or_default(),
        };
        Passphrase::new(&text).ok_or_else(|| {
            hinted(
                "a backup needs a passphrase",
                format!("set {PASSPHRASE}, or give --passphrase-file"),
            )
        })
    }

    /// A bucket is reached with the store's settings if the environment has them, and otherwise through the controller.
    async fn install(&self, flags: &Flags, is_restore: bool) -> Result<Install> {
        furrow_http::gather_authorities()?;
        let (cluster, home) = (flags.connect().await?, self.store_namespace.clone());
        let client = cluster.client.kube().clone();
        let has_settings =
            BucketObjects::environment().any(|(name, _)| name.starts_with(names::STORE_VARIABLES));
        let store: Arc<dyn Objects> =
            match settled_location(&client, &home, is_restore).await?.as_str() {
                "" => Arc::new(SecretObjects::new(client.clone(), &home)),
                url if has_settings => Arc::new(crate::service::open_bucket(url).await?),
                _ => Arc::new(RemoteObjects(
                    cluster.client.queries(self.watch_namespace.as_ref().unwrap_or(&home)).await?,
                )),
            };
        Ok(Install {
            client,
            user: cluster.client.user().await?,
            home,
            only: self.watch_namespace.clone(),
            store,
        })
    }
}

/// Returns the store's bucket, and waits for a controller that has just started to record it. With no controller, a
/// restore goes into Secrets, and the first controller moves it to its bucket if it has one.
async fn settled_location(client: &kube::Client, home: &str, is_restore: bool) -> Result<String> {
    let mut noted = None;
    for _ in 0..40 {
        noted = Location::read(client, home).await.map_err(furrow_client::Error::from)?;
        if let Some(Location { bucket, is_moving: false }) = noted {
            return Ok(bucket);
        }
        tokio::time::sleep(crate::cluster::POLL).await;
    }
    match noted {
        Some(_) => bail!("the store is being moved. Try again once the controller has done that"),
        None if is_restore => Ok(String::new()),
        None => Err(hinted(
            format!("no controller has noted in the namespace {home} where the store is"),
            "start it, or give --store-namespace",
        )),
    }
}

fn bucket(place: &str) -> Result<Option<Bucket>> {
    furrow_http::gather_authorities()?;
    place
        .contains("://")
        .then(|| Bucket::open(place).with_context(|| format!("can't use {place}")))
        .transpose()
}

pub async fn back_up(
    BackupArgs { file: place, keep, common }: BackupArgs,
    flags: &Flags,
) -> Result<()> {
    let (passphrase, bucket) = (common.passphrase()?, bucket(&place)?);
    if keep.is_some() && bucket.is_none() {
        bail!("--keep is only for a folder in a bucket");
    }
    // An earlier backup of that name stays until this one has been read back.
    let beside = Path::new(&place)
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty())
        .unwrap_or(Path::new("."));
    let file = if bucket.is_some() { NamedTempFile::new() } else { NamedTempFile::new_in(beside) };
    let mut file = file.with_context(|| format!("can't write {place}"))?;
    let install = common.install(flags, false).await?;
    let summary = install
        .back_up(std::io::BufWriter::new(file.as_file()), &passphrase)
        .await
        .context("no backup was made")?;
    furrow_backup::check(file.as_file_mut(), &passphrase)
        .context("the backup that was written can't be used")?;
    let place = match bucket {
        // On a new cluster, an empty backup would hide the backups to be restored, and in time delete them.
        Some(_) if summary.is_empty() => {
            anstream::println!("There is no Stack, Release or state, so nothing was written.");
            return Ok(());
        }
        Some(bucket) => {
            let address = bucket
                .upload(file.as_file_mut(), summary.made)
                .await
                .with_context(|| format!("can't write to {place}"))?;
            if let Some(count) = keep.filter(|_| summary.damaged.is_empty()) {
                bucket.keep(count.into()).await.context("can't delete the older backups")?;
            }
            address
        }
        None => {
            file.as_file().sync_all()?;
            file.persist(&place)
                .map_err(|error| error.error)
                .with_context(|| format!("can't write {place}"))?;
            place
        }
    };
    anstream::println!("Wrote {place}. {summary}.");
    if !summary.damaged.is_empty() {
        bail!(
            "the backup lacks what is damaged or missing in the store itself: {}",
            summary.damaged.join(", ")
        );
    }
    Ok(())
}

pub async fn restore(
    RestoreArgs { file: mut place, yes, check, common }: RestoreArgs,
    flags: &Flags,
) -> Result<()> {
    let passphrase = common.passphrase()?;
    let mut file = match bucket(&place)? {
        Some(bucket) => {
            let mut file = tempfile::tempfile()?;
            place =
                bucket.download(&mut file).await.with_context(|| format!("can't read {place}"))?;
            file
        }
        None => File::open(&place).with_context(|| format!("can't read {place}"))?,
    };
    let refused = || format!("can't restore {place}");
    let checked = furrow_backup::check(&mut file, &passphrase).with_context(refused)?;
    anstream::println!(
        "{place} is intact, and was taken at {:.0}. {}.",
        checked.summary.made,
        checked.summary
    );
    if !checked.summary.damaged.is_empty() {
        anstream::eprintln!(
            "{CHANGED}warning:{CHANGED:#} the store was damaged then, and it lacks {}",
            checked.summary.damaged.join(", ")
        );
    }
    if check {
        return Ok(());
    }
    let install = common.install(flags, true).await?;
    let backup = install.prepare(checked).await.with_context(refused)?;
    if backup.present > 0 {
        anstream::println!(
            "The cluster has {} of its states already, and keeps those as they are.",
            backup.present
        );
    }
    if !yes {
        terminal::confirm(
            "Restore it? No other Furrow may still be managing its resources.",
            "add --yes",
        )
        .await?;
    }
    let made = install
        .restore(backup, &mut file, &passphrase)
        .await
        .context("the restore is not complete, and can be run again")?;
    anstream::println!(
        "Restored the store and {made} objects. A plan that creates anything now needs manual approval."
    );
    Ok(())
}
