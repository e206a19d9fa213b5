//! Rendering the chart again with stand-ins for its secret values, to see what comes from them.

use std::collections::BTreeSet;

use furrow_core::Problem;
use furrow_core::secrecy::{Origin, StandIn, Switches};
use furrow_helm::{History, Planner, Review, Substitute};

use super::{Execution, Failure};
use crate::protocol::Finished;

/// The most secret inputs that are traced one by one, since each costs a render. With more inputs, a
/// hidden value names all of them as its source.
const MAX_NAMED_INPUTS: usize = 8;
const STAND_INS: [StandIn; 2] = [StandIn::SameShape, StandIn::OtherShape];
const LOOKED_UP: &str = "a Secret that the chart looks up";
/// What a diff says if the chart renders with no stand-ins.
pub(super) const ALL_HIDDEN: &str = "Every value is hidden. The chart fails to render with placeholder secrets, so Furrow can't tell which values derive from them";

/// A command of Helm's that is given the values.
#[derive(Clone, Copy)]
pub(super) enum Command<'a> {
    Render(&'a History),
    Lint,
}

impl Execution<'_> {
    /// The secret inputs, if there are any.
    fn secret_inputs(&self) -> Option<Origin> {
        let each =
            self.release.inputs.secrets.iter().map(|secret| Origin::new(&secret.input).derived());
        Origin::of_all(each)
    }

    /// Tells the order's secrecy what is known before the chart is.
    pub(super) fn expect_secrets(&mut self) {
        let (inputs, secrecy) = (&self.release.inputs, &mut self.report.secrecy);
        let public = inputs.public_documents().join("\n");
        secrecy.add_public_text(&format!("{}\n{public}", inputs.key));
        if !inputs.secrets.is_empty() {
            secrecy.expect_inputs();
        }
    }

    /// Replaces one secret input, or all of them, with stand-ins in Helm's values. Returns the previous arguments.
    fn use_stand_ins(
        &mut self,
        stand_in: StandIn,
        only: Option<&str>,
        switches: &Switches,
    ) -> Result<Vec<String>, Problem> {
        self.task.stop.check()?;
        let documents = self.release.inputs.documents_with(stand_in, only, switches);
        let values = self.helm.write_values("stand-in", &documents, &self.release.inputs)?;
        Ok(std::mem::replace(&mut self.helm.values, values))
    }

    /// The renders with stand-ins that succeed.
    async fn substitutes(
        &mut self,
        history: &History,
        switches: &Switches,
    ) -> Result<Vec<Substitute>, Problem> {
        let inputs = BTreeSet::from_iter(
            self.release.inputs.secrets.iter().map(|secret| secret.input.as_str()),
        );
        let mut wanted = Vec::new();
        if !inputs.is_empty() {
            wanted.extend(STAND_INS.map(|stand_in| (stand_in, None)));
        }
        if (2..=MAX_NAMED_INPUTS).contains(&inputs.len()) {
            wanted.extend(inputs.iter().map(|input| (StandIn::SameShape, Some(*input))));
        }
        let mut substitutes = Vec::new();
        for (stand_in, only) in wanted {
            let real = self.use_stand_ins(stand_in, only, switches)?;
            self.helm.values.push("--skip-schema-validation".into());
            let rendered = self.render(history).await;
            self.helm.values = real;
            let input = only.map(String::from);
            substitutes
                .extend(rendered.ok().map(|render| Substitute { objects: render.objects, input }));
        }
        self.task.stop.check().map(|()| substitutes)
    }

    /// Finds what comes from a secret in these objects. Returns whether that could be told.
    async fn follow_secrets(
        &mut self,
        objects: &Review,
        history: &History,
    ) -> Result<bool, Problem> {
        let text = self.chart_text().await.unwrap_or_default();
        let mut substitutes = self.substitutes(history, &Switches::of_chart(&text)).await?;
        let all = self.secret_inputs();
        let is_told = all.is_none() || substitutes.iter().any(|one| one.input.is_none());
        if self.looks_up_secrets().await.unwrap_or_default()
            && let Ok(objects) = self.render_offline(history).await
        {
            substitutes.push(Substitute { objects, input: Some(LOOKED_UP.into()) });
        }
        self.report.secrecy.add_public_text(&text);
        objects.find_secrets(&substitutes, all.as_ref(), &mut self.report.secrecy);
        Ok(is_told)
    }

    /// Judges what the planner has found, and reports where the objects have secrets. Returns whether
    /// that could be told. A check that finds nothing new renders nothing.
    pub(super) async fn judge_secrets(
        &mut self,
        planner: &Planner<'_>,
        is_finished: bool,
        history: &History,
        finished: &mut Finished,
    ) -> Result<bool, Problem> {
        // An API server may have refused an object, in words that quote it.
        if !is_finished {
            if let Some(review) = planner.upgrade() {
                self.follow_secrets(review, history).await?;
            }
            return Ok(true);
        }
        if self.order.setup.destroys {
            return Ok(true);
        }
        let (mark, recorded) =
            (self.release.mark.to_string(), self.report.secrecy.recorded().clone());
        let is_settled = !planner.has_changes();
        if history.current.is_none() {
            self.report.secrecy.start_from_nothing();
        }
        if history.had_secrets() {
            self.report.secrecy.expect_inputs();
        }
        if is_settled {
            finished.plan.forgotten = self.report.secrecy.forget_previous(&[]);
        }
        let may_have_secrets = self.secret_inputs().is_some() || !recorded.is_empty();
        let mut is_told = true;
        if let Some(review) = planner.upgrade() {
            is_told = self.follow_secrets(review, history).await?;
        } else if let Some(findings) = recorded.findings_of(&mark) {
            self.report.secrecy.adopt(findings);
            planner.recorded().learn_secrets(&mut self.report.secrecy);
        } else if may_have_secrets {
            is_told = self.follow_secrets(&planner.recorded(), history).await?;
        }

        let mut own = self.report.secrecy.paths(true);
        if self.secret_inputs().is_some() || !own.is_empty() {
            own.rendered_from = Some(mark);
        }
        let paths = match is_settled {
            true => own,
            false => {
                let mut all = self.report.secrecy.paths(false);
                (all.rendered_from, all.after_apply) =
                    (None, (!own.is_empty()).then(|| own.into()));
                all
            }
        };
        finished.state.secret_paths = Some(paths);
        Ok(is_told)
    }

    /// An error of Helm's without what comes from a secret.
    pub(super) async fn public_error(
        &mut self,
        error: String,
        command: Command<'_>,
    ) -> Result<String, Failure> {
        let Some(all) = self.secret_inputs() else { return Ok(error) };
        // A chart that can't be had has not been given the values.
        let Ok(text) = self.chart_text().await else { return Ok(error) };
        self.report.secrecy.add_public_text(&text);
        let (switches, mut others) = (Switches::of_chart(&text), Vec::new());
        for stand_in in STAND_INS {
            let real = self.use_stand_ins(stand_in, None, &switches)?;
            others.extend(match command {
                Command::Lint => self.lint_errors().await.unwrap_or_default(),
                Command::Render(history) => match self.render(history).await {
                    Err(Failure::Raw(error)) => Some(error),
                    _ => None,
                },
            });
            self.helm.values = real;
        }
        Ok(self.report.secrecy.refusal(&error, &others, &all))
    }
}
