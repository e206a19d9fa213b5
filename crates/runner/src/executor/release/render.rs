//! Having Helm render the chart, and telling whether a later render is still the one that was reviewed.

use std::fs::File;
use std::io::Read;

use furrow_helm::{History, Object, Render, Review};

use super::{Execution, Failure};
use crate::protocol::fault;

/// How a new render compares with the one that was reviewed.
pub(super) enum Likeness {
    Same,
    /// The renders differ only in time-based or random values. The reviewed one is still valid, and
    /// must be applied instead of the new one.
    Aged,
    /// What the chart looks up has changed, in this way.
    Other(String),
}

/// Whether an action in the template has this word.
fn has_function(template: &str, name: &str) -> bool {
    let actions = template.split("{{").skip(1).map(|rest| rest.split("}}").next().unwrap_or(rest));
    let is_apart = |c: char| !c.is_alphanumeric() && !"_.$".contains(c);
    let mut code =
        actions.filter(|action| !action.trim_start_matches(['-', ' ']).starts_with("/*"));
    code.any(|action| action.split(is_apart).any(|word| word == name))
}

impl Execution<'_> {
    /// The arguments of a command that renders the chart.
    pub(super) fn args(&self, command: &str, chart: &str, flags: Vec<String>) -> Vec<String> {
        let start = [command, &self.release.inputs.key.name, chart].map(String::from);
        [&start[..], &self.helm.values, &flags].concat()
    }

    /// The arguments of an install or an upgrade, be it a dry run or not. Furrow has seen to ownership
    /// and to CRDs.
    pub(super) fn upgrade_args(
        &self,
        chart: &str,
        history: &History,
        mut flags: Vec<String>,
    ) -> Vec<String> {
        let (command, own) = if history.is_installed {
            ("upgrade", "--reset-values")
        } else {
            ("install", "--replace")
        };
        flags.extend([own, "--skip-crds", "--take-ownership", "--output=json"].map(String::from));
        self.args(command, chart, flags)
    }

    /// Renders the chart as an upgrade would, or as nearly so as Helm allows.
    pub(super) async fn render(&mut self, history: &History) -> Result<Render, Failure> {
        let (chart, cluster) = (self.chart().await?, self.cluster);
        let template = async |mut flags: Vec<String>| {
            flags.extend(history.is_installed.then(|| "--is-upgrade".into()));
            Ok::<_, Failure>(
                Render::of_template(
                    cluster,
                    &self.helm.run(&self.args("template", &chart, flags), &self.report).await?,
                )
                .await?,
            )
        };
        let server = String::from("--dry-run=server");
        if history.newest.as_ref().is_some_and(|newest| newest.is_pending()) {
            return template(vec![server, "--take-ownership".into()]).await;
        }
        // Helm's dry run of an upgrade fails on a recorded object whose kind is gone.
        let has_unserved_record = async || match &history.current {
            Some(current) => {
                Ok::<_, String>(!cluster.serves(&current.objects(cluster).await?).await?)
            }
            None => Ok(false),
        };
        let refusal = match self
            .helm
            .run(&self.upgrade_args(&chart, history, vec![server.clone()]), &self.report)
            .await
        {
            Ok(json) => return Ok(Render::of_dry_run(cluster, &json).await?),
            Err(refusal) => refusal,
        };
        // Helm refuses an object whose CRD is not there yet, even if that is the chart's own.
        match template(cluster.capabilities().await?).await {
            Ok(render) if !cluster.serves(&render.objects).await? => Ok(render),
            _ if has_unserved_record().await? => {
                template(vec![server, "--take-ownership".into()]).await
            }
            _ => Err(refusal),
        }
    }

    /// Renders the chart with no cluster, so that it looks nothing up.
    pub(super) async fn render_offline(
        &mut self,
        history: &History,
    ) -> Result<Vec<Object>, Failure> {
        let (chart, mut flags) = (self.chart().await?, self.cluster.capabilities().await?);
        flags.extend(history.is_installed.then(|| "--is-upgrade".into()));
        let manifest = self.helm.run(&self.args("template", &chart, flags), &self.report).await?;
        Ok(self.cluster.objects(&manifest).await?)
    }

    /// All the chart's files, as one text.
    pub(super) async fn chart_text(&mut self) -> Result<String, Failure> {
        let mut files = Vec::new();
        let chart = File::open(self.chart().await?).map_err(fault)?;
        flate2::read::GzDecoder::new(chart).read_to_end(&mut files).map_err(fault)?;
        Ok(String::from_utf8_lossy(&files).into())
    }

    /// Whether the chart, or a value that it may render with `tpl`, names this function of Helm's.
    pub(super) async fn may_call(&mut self, function: &str) -> Result<bool, Failure> {
        let mut values = self.release.inputs.documents.iter();
        Ok(has_function(&self.chart_text().await?, function)
            || values.any(|text| has_function(text, function)))
    }

    /// Whether the chart may read a Secret from the cluster.
    pub(super) async fn looks_up_secrets(&mut self) -> Result<bool, Failure> {
        let names_secret = |text: &str| {
            let mut calls = text.split("lookup ").skip(1);
            calls.any(|call| call.split_whitespace().nth(1) == Some("\"Secret\""))
        };
        Ok(names_secret(&self.chart_text().await?))
    }

    /// Compares `again`, which has just been rendered, with the review.
    pub(super) async fn likeness(
        &mut self,
        review: &Review,
        again: &Render,
        history: &History,
    ) -> Result<Likeness, Failure> {
        let Err(how) = review.verify(&again.objects) else { return Ok(Likeness::Same) };
        if !review.has_kinds_of(&again.objects) {
            return Ok(Likeness::Other(how));
        }
        if !self.may_call("lookup").await? {
            return Ok(Likeness::Aged);
        }
        // A minute may end between two renders, so the one with no cluster has one on each side.
        if let Ok(offline) = self.render_offline(history).await
            && (review.differs_only_by_time(&again.objects, &offline)
                || review.differs_only_by_time(&self.render(history).await?.objects, &offline))
        {
            return Ok(Likeness::Aged);
        }
        Ok(Likeness::Other(how))
    }
}
