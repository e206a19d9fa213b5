//! Who has the processor, by `perf` over the whole machine.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use xtask::output;

use crate::lab::{Background, Lab};

const SAMPLES_A_SECOND: u32 = 49;

pub struct Recording(Background, PathBuf);

/// The name of the thread in each sample.
pub struct Profile(String);

impl Recording {
    pub fn start(lab: &Lab) -> Result<Self> {
        let (file, mut perf) = (lab.share.join("../perf.data"), Command::new("perf"));
        perf.args([
            "record",
            "--all-cpus",
            "--no-buildid",
            "--freq",
            &SAMPLES_A_SECOND.to_string(),
            "--output",
        ])
        .arg(&file);
        let started = perf.stderr(Stdio::null()).spawn().context("this part needs perf")?;
        Ok(Self(Background(started), file))
    }

    pub fn stop(mut self) -> Result<Profile> {
        output(Command::new("kill").args(["-INT", &self.0.0.id().to_string()]))?;
        self.0.0.wait()?;
        output(Command::new("perf").args(["script", "--fields", "comm", "--input"]).arg(&self.1))
            .map(Profile)
    }
}

impl Profile {
    /// The seconds of the threads whose names start so.
    fn seconds(&self, names: &[&str]) -> f64 {
        let samples =
            self.0.lines().filter(|line| names.iter().any(|name| line.trim().starts_with(name)));
        samples.count() as f64 / f64::from(SAMPLES_A_SECOND)
    }

    pub fn engine(&self) -> f64 {
        self.seconds(&["tofu", "terraform"])
    }

    /// The proxies and tracers, which are started as `/proc/self/exe`.
    fn helpers(&self) -> f64 {
        self.seconds(&["exe"])
    }

    /// The controller, the runners, their proxies and tracers, and Git.
    pub fn furrow(&self) -> f64 {
        self.seconds(&["furrow", "tokio", "git"]) + self.helpers()
    }

    pub fn api_server(&self) -> f64 {
        self.seconds(&["kube-apiserver"])
    }

    /// Everyone's share of all the cores.
    pub fn shares(&self) -> String {
        let parts = [
            ("the engine and its providers", self.engine()),
            ("Furrow's controller and runners", self.furrow() - self.helpers()),
            ("its proxies and tracers", self.helpers()),
            ("the API server", self.api_server()),
            ("etcd and the bucket", self.seconds(&["etcd", "weed"])),
            ("the kubelet", self.seconds(&["kubelet", "containerd"])),
            ("idle", self.seconds(&["swapper"])),
        ];
        let all = self.seconds(&[""]);
        parts.map(|(name, seconds)| format!("{name} {:.0}%", seconds / all * 100.0)).join(", ")
    }
}
