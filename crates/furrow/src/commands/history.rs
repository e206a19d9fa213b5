//! `furrow history`

use anyhow::Result;
use furrow_api::{Action, Run, names};
use jiff::Timestamp;
use serde_json::json;

use crate::cluster::Flags;
use crate::selection::Selection;
use crate::terminal::Output;
use crate::terminal::table::{age, short_revision, table};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    let (selected, mut runs) = (args.selection.resolve(flags).await?, Vec::new());
    for stack in &selected.stacks {
        runs.extend(selected.client.runs(stack).await?);
    }
    if runs.is_empty() && !args.output.is_json() {
        anstream::eprintln!("There has been no plan with changes.");
        return Ok(());
    }
    let first = usize::from(selected.named().is_some());
    let heading =
        ["STACK", "RUN", "PLAN", "FOR", "PHASE", "REVISION", "AGE", "CHANGES", "DECIDED BY"];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": runs});
    args.output
        .print(&list, || table(&heading[first..], runs.iter().map(|run| row(run).split_off(first))))
}

fn row(run: &Run) -> Vec<String> {
    let plan = &run.spec.plan;
    let purpose = match plan.action {
        Action::Destroy => "destroy",
        Action::Apply if plan.operation.is_some() => "one-off",
        Action::Apply if plan.drift => "drift",
        Action::Apply if plan.purpose.is_some() => "rollback",
        Action::Apply => "change",
        Action::Move => "move",
        Action::Migrate => "migration",
        Action::Shell => "shell",
    };
    let by = run.approval().map(|approval| &approval.by).or(run
        .spec
        .decision
        .as_ref()
        .map(|decision| &decision.by));
    vec![
        names::subject_of(run).map_or(run.spec.subject.name.clone(), |key| key.to_string()),
        run.spec.number.to_string(),
        plan.id.to_string(),
        purpose.into(),
        format!("{:?}", run.phase()),
        short_revision(&plan.revision),
        age(run.metadata.creation_timestamp.as_ref(), Timestamp::now()),
        plan.summary.to_string(),
        by.map_or("-".into(), Clone::clone),
    ]
}
