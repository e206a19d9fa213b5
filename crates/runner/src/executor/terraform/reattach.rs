//! Checking with providers that are kept running.
//!
//! They can only ever say that nothing has changed. After any other result they are ended and the
//! plan is made in the ordinary way, so no failure and no plan that is applied comes from them.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use furrow_core::{Digest, Hasher, Problem};

use super::Execution;
use crate::executor::plugins::kept::Running;
use crate::executor::plugins::providers;
use crate::executor::site::Exit;
use crate::protocol::{Keeping, fault};

const REATTACH: &str = "TF_REATTACH_PROVIDERS";

impl Execution<'_> {
    /// How a plan with them ended, if there was one and it found no changes.
    pub(crate) async fn check_with_kept(
        &mut self,
        keeping: Option<Keeping>,
        options: &[String],
    ) -> Result<Option<Exit>, Problem> {
        let kept = &self.task.kept;
        let wanted = keeping.zip(self.keeping_key());
        let Some((bounds, key)) = wanted.filter(|(_, key)| !kept.is_rejected(key)) else {
            kept.end();
            return Ok(None);
        };
        let running = match kept.take(&key) {
            Some(running) => Some(running),
            None => self.start_providers(&key, bounds).await,
        };
        let Some(running) = running else {
            kept.reject(key);
            return Ok(None);
        };
        let (args, mut lines) = (self.plan_args(options.to_vec())?, Vec::new());
        let ways = serde_json::json!(running.ways).to_string();
        let undo = self.engine.change_env(vec![(REATTACH.into(), Some(ways))]);
        let exit = self.engine.run(&args, |line| lines.extend(line.map(String::from))).await;
        self.engine.change_env(undo);
        let exit = exit?;
        if exit.code != Some(0) {
            self.report
                .text("The check with running providers was not clean, so it is made without them");
            kept.reject(key);
            return crate::executor::remove(&self.folder.plan_file()).map(|()| None).map_err(fault);
        }
        self.watching.has_gaps = true;
        let names = Vec::from_iter(running.ways.keys().map(String::as_str)).join(", ");
        self.report.text(&format!("Checked with running providers: {names}"));
        lines.iter().for_each(|line| self.report.message(line));
        if running.bytes().is_some_and(|bytes| bytes <= bounds.bytes) {
            kept.keep(running);
        } else {
            self.report
                .text("They hold more memory than keepProviders.maxMemoryMiB, and are not kept");
            kept.reject(key);
        }
        Ok(Some(exit))
    }

    /// A digest of all that they are started and configured with, if all of that is known.
    fn keeping_key(&self) -> Option<Digest> {
        let order = self.order;
        let config = String::from_utf8_lossy(order.cli_config());
        let is_known = !order.hooks.contains_key("beforePlan")
            && order.setup.kubeconfig.as_ref().is_none_or(|config| !config.expires)
            && !config.contains("dev_overrides")
            && self.engine.variable(REATTACH).is_none();
        // They find relative paths from this very folder, not from a new one of its name.
        if !is_known {
            return None;
        }
        let folder = fs::metadata(self.folder.module()).ok()?;
        let mut hasher = Hasher::default();
        hasher
            .part(&self.folder.stamp.init)
            .part(&order.variables.text)
            .part(&order.fetching.group);
        for (name, value) in self.engine.environment() {
            hasher.part(name.as_encoded_bytes()).part(value.as_encoded_bytes());
        }
        Some(hasher.part(format!("{:?}", (folder.ino(), folder.created().ok()))).digest())
    }

    /// `None` if there is none to keep, or one of them does not start.
    async fn start_providers(&self, key: &Digest, bounds: Keeping) -> Option<Running> {
        let (needs, lock) = (self.folder.needs()?, self.lock()?);
        let mut running = Running::new(key.clone(), Duration::from_secs(bounds.seconds)).ok()?;
        for (address, locked) in lock.0 {
            let kind = address.rsplit('/').next()?;
            if !needs.is_steady(kind) {
                self.report.text(&format!(
                    "{address} is not kept running: it has several configurations, or one that reads a file or a resource"
                ));
                continue;
            }
            let release = self.folder.providers().join(&address).join(&locked.version);
            let package = release.join(furrow_programs::platform_name());
            let program = program_in(&package, kind)?;
            // The engine does not hold a provider that it is handed to the lock file.
            let check =
                tokio::task::spawn_blocking(move || providers::is_locked(&package, &locked));
            let (module, env) = (self.folder.module(), self.engine.environment());
            let started = match check.await {
                Ok(true) => {
                    self.task
                        .kept
                        .start(&mut running, &address, &program, &module, env, &self.task.stop)
                        .await
                }
                _ => Err(std::io::Error::other("it does not match the lock file")),
            };
            started
                .inspect_err(|why| {
                    self.report.text(&format!("{address} is not kept running: {why}"))
                })
                .ok()?;
        }
        (!running.ways.is_empty()).then_some(running)
    }
}

/// As for the engines, it is the first by name that starts so.
fn program_in(package: &std::path::Path, kind: &str) -> Option<PathBuf> {
    let is_it = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        let rest = name
            .to_str()
            .and_then(|name| name.strip_prefix("terraform-provider-")?.strip_prefix(kind));
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['_', '.']))
    };
    fs::read_dir(package).ok()?.flatten().filter(is_it).map(|entry| entry.path()).min()
}
