//! Packaging the chart with all that it depends on. Plans and applies use only that one file.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use furrow_api::{CrdPolicy, Reason, VersionRange};
use furrow_core::credentials::access::Grant;
use furrow_core::formats::yaml;
use furrow_core::{Problem, decode};
use furrow_helm::Object;
use serde_json::{Value, json};

use super::{Execution, Failure};
use crate::executor::remove;
use crate::protocol::fault;

fn document(file: &Path) -> Option<Value> {
    yaml::parse(&decode(&fs::read(file).ok()?).ok()?).ok()
}

/// A file that can't be read has none, and Helm says what is wrong with it.
fn dependencies(chart: &Path) -> Vec<Value> {
    let listed = |name| document(&chart.join(name))?["dependencies"].as_array().cloned();
    listed("Chart.yaml").or_else(|| listed("requirements.yaml")).unwrap_or_default()
}

/// The name and the version of a chart in `charts`, which is a folder or an archive.
fn subchart(path: &Path) -> Option<(String, String)> {
    let metadata = if path.is_dir() {
        document(&path.join("Chart.yaml"))?
    } else {
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(File::open(path).ok()?));
        let is_own = |path: &Path| path.ends_with("Chart.yaml") && path.iter().count() == 2;
        let entry = archive
            .entries()
            .ok()?
            .flatten()
            .find(|entry| entry.path().is_ok_and(|path| is_own(&path)))?;
        let mut bytes = Vec::new();
        entry.take(1 << 20).read_to_end(&mut bytes).ok()?;
        yaml::parse(&decode(&bytes).ok()?).ok()?
    };
    Some((metadata["name"].as_str()?.into(), scalar(&metadata["version"])))
}

/// YAML reads a version such as `1.0` as a number.
fn scalar(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Whether the version is one that the dependency asks for. Helm installs whichever it finds.
fn fits(dependency: &Value, version: &str) -> bool {
    let asked = scalar(&dependency["version"]);
    let range = if asked != version && VersionRange::parse(version).is_some() {
        VersionRange::parse(&asked)
    } else {
        None
    };
    range.is_none_or(|range| range.highest([version].into_iter()).is_some())
}

fn repository(dependency: &Value) -> &str {
    dependency["repository"].as_str().unwrap_or_default()
}

/// Adds each chart whose dependencies must be built, after those that it has in it.
fn unbuilt(
    chart: &Path,
    seen: &mut BTreeSet<PathBuf>,
    charts: &mut Vec<PathBuf>,
) -> Result<(), String> {
    if !chart.canonicalize().is_ok_and(|path| seen.insert(path)) {
        return Ok(());
    }
    let needed = dependencies(chart);
    let present = Vec::from_iter(
        fs::read_dir(chart.join("charts"))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path()),
    );
    let local = Vec::from_iter(
        needed
            .iter()
            .filter_map(|one| Some(chart.join(repository(one).strip_prefix("file://")?)))
            .filter(|path| path.is_dir()),
    );
    present
        .iter()
        .chain(&local)
        .filter(|path| path.is_dir())
        .try_for_each(|inner| unbuilt(inner, seen, charts))?;
    let found = Vec::from_iter(present.iter().filter_map(|path| Some((path, subchart(path)?))));
    // An archive of a local chart may be older than its folder, under the same version.
    let mut is_unbuilt = !local.is_empty();
    for dependency in &needed {
        let named =
            Vec::from_iter(found.iter().filter(|(_, (name, _))| dependency["name"] == **name));
        if named.iter().any(|(_, (_, version))| fits(dependency, version)) {
            continue;
        }
        // Helm replaces an archive that is out of date, and no folder.
        let is_fetched = !repository(dependency).is_empty();
        if let Some((_, (name, version))) =
            named.iter().find(|(path, _)| path.is_dir() || !is_fetched)
        {
            let asked = scalar(&dependency["version"]);
            return Err(format!(
                "Chart.yaml asks for {name} {asked}, and charts/ has {version}. Update one of the two"
            ));
        }
        is_unbuilt |= is_fetched;
    }
    charts.extend(is_unbuilt.then(|| chart.into()));
    Ok(())
}

impl Execution<'_> {
    /// The packaged chart, which is kept for as long as its files stay the same.
    pub(super) async fn chart(&mut self) -> Result<String, Failure> {
        let (order, kept) = (self.order, self.folder.lock_files.0.join("charts"));
        let chart =
            self.chart.clone().unwrap_or(kept.join(format!("{}.tgz", order.setup.source.digest)));
        if self.chart.is_none() && (order.upgrades() || !chart.exists()) {
            let built = self.build().await.map_err(|failure| match failure {
                Failure::Raw(why) => self.report.error(Reason::InitFailed, &why),
                Failure::Masked(problem) => problem,
            })?;
            (remove(&kept)
                .and_then(|()| fs::create_dir(&kept))
                .and_then(|()| fs::rename(built, &chart)))
            .map_err(fault)?;
        }
        Ok(self.chart.insert(chart).display().to_string())
    }

    async fn build(&self) -> Result<PathBuf, Failure> {
        let (source, out) =
            (self.folder.scratch().join("source"), self.folder.scratch().join("package"));
        let snapshot =
            File::open(self.task.blobs.path(&self.order.setup.source.snapshot)).map_err(fault)?;
        let mut archive = tar::Archive::new(std::io::BufReader::new(snapshot));
        archive.set_preserve_mtime(false);
        archive.unpack(&source).map_err(fault)?;
        let (root, mut charts) =
            (Path::new("source").join(&self.order.setup.source.path), Vec::new());
        unbuilt(&self.folder.scratch().join(&root), &mut BTreeSet::new(), &mut charts)?;
        for chart in charts {
            let mut args =
                ["dependency", "build", &chart.to_string_lossy()].map(String::from).to_vec();
            args.extend(self.give_access(&dependencies(&chart))?);
            self.report.text(&format!(
                "Fetching the dependencies of {}",
                chart.strip_prefix(&source).unwrap_or(&chart).join("Chart.yaml").display()
            ));
            self.helm.run(&args, &self.report).await?;
        }
        let args = ["package", &root.to_string_lossy(), "--destination", &out.to_string_lossy()]
            .map(String::from);
        self.helm.run(&args, &self.report).await?;
        let built = fs::read_dir(out).map_err(fault)?.flatten().next();
        Ok(built.ok_or_else(|| fault("Helm packaged nothing"))?.path())
    }

    /// Tells Helm of each repository, with the credentials for it, and returns the flags for that.
    fn give_access(&self, dependencies: &[Value]) -> Result<Vec<String>, Problem> {
        let grants = &self.order.setup.grants;
        let (mut repositories, mut logins, mut flags) = (Vec::new(), json!({}), Vec::new());
        for (index, url) in
            BTreeSet::from_iter(dependencies.iter().map(repository)).into_iter().enumerate()
        {
            let registry = url.strip_prefix("oci://");
            let addresses = registry.map_or(vec![url.into()], |rest| {
                vec![format!("https://{rest}"), format!("http://{rest}")]
            });
            let grant = addresses.iter().find_map(|address| Grant::best_for(grants, address));
            let key = |name: &str| grant.and_then(|grant| grant.keys.get(name));
            let authority = key("ca.crt")
                .map(|pem| self.helm.configure(&format!("config/{index}.pem"), pem))
                .transpose()?;
            if let Some(rest) = registry {
                if let Some((user, password)) = key("username").zip(key("password")) {
                    logins[rest.split('/').next().unwrap_or(rest)] =
                        json!({"auth": STANDARD.encode(format!("{user}:{password}"))});
                }
                flags.extend(authority.map(|file| format!("--ca-file={}", file.display())));
                flags.extend(
                    grant
                        .filter(|grant| grant.prefix.starts_with("http://"))
                        .map(|_| "--plain-http".into()),
                );
            } else if url.starts_with("http") {
                repositories.push(json!({"name": format!("repository-{index}"), "url": url, "username": key("username"), "password": key("password"), "caFile": authority}));
            }
        }
        self.helm.configure(
            "config/repositories.yaml",
            &json!({"repositories": repositories}).to_string(),
        )?;
        self.helm
            .configure("config/registry/config.json", &json!({"auths": logins}).to_string())?;
        Ok(flags)
    }

    /// What is in the `crds` folders of the chart, and of those of its subcharts that are enabled.
    pub(super) async fn crds(&mut self) -> Result<Vec<Object>, Failure> {
        if self.release.spec.crds == CrdPolicy::Skip {
            return Ok(Vec::new());
        }
        let (chart, mark) = (self.chart().await?, self.release.mark.to_string());
        // Finding them takes a render, and some charts have megabytes of them.
        let kept = Path::new(&chart).with_extension("crds.json");
        let known =
            fs::read(&kept).ok().and_then(|json| serde_json::from_slice::<(String, _)>(&json).ok());
        if let Some((_, crds)) = known.filter(|(own, _)| *own == mark) {
            return Ok(crds);
        }
        let crds = self.find_crds(chart).await?;
        fs::write(kept, serde_json::to_vec(&(mark, &crds)).map_err(fault)?).map_err(fault)?;
        Ok(crds)
    }

    async fn find_crds(&self, chart: String) -> Result<Vec<Object>, Failure> {
        let mut archive =
            tar::Archive::new(flate2::read::GzDecoder::new(File::open(&chart).map_err(fault)?));
        let is_crd = |path: &Path| {
            path.iter().any(|part| part == "crds") && path.iter().all(|part| part != "templates")
        };
        if !archive
            .entries()
            .map_err(fault)?
            .flatten()
            .any(|entry| entry.path().is_ok_and(|path| is_crd(&path)))
        {
            return Ok(Vec::new());
        }
        let mut all = self
            .cluster
            .objects(
                &self
                    .helm
                    .run(&["show".into(), "crds".into(), chart.clone()], &self.report)
                    .await?,
            )
            .await?;
        // Only a render tells which subcharts are enabled, and not every chart has one with no cluster.
        let flags = [self.cluster.capabilities().await?, vec!["--include-crds".into()]].concat();
        if let Ok(manifest) =
            self.helm.run(&self.args("template", &chart, flags), &self.report).await
        {
            let enabled = self.cluster.objects(&manifest).await?;
            all.retain(|crd| enabled.iter().any(|object| object.id == crd.id));
        }
        Ok(all)
    }
}
