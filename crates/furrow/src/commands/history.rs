//! `furrow history`

use anyhow::Result;
use furrow_api::{Action, Run};
use jiff::Timestamp;
use serde_json::json;

use crate::cluster::{Flags, Name};
use crate::terminal::Output;
use crate::terminal::table::{age, short_revision, table};

#[derive(clap::Args)]
pub struct Args {
    /// The Stack
    name: Name,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    let (client, stack) = flags.stack(&args.name).await?;
    let runs = client.runs(&stack).await?;
    if runs.is_empty() && !args.output.is_json() {
        anstream::eprintln!("{} has had no plan with changes.", args.name.0);
        return Ok(());
    }
    let heading = ["RUN", "PLAN", "FOR", "PHASE", "REVISION", "AGE", "CHANGES", "DECIDED BY"];
    let list = json!({"apiVersion": "v1", "kind": "List", "items": runs});
    args.output.print(&list, || table(&heading, runs.iter().map(row)))
}

fn row(run: &Run) -> Vec<String> {
    let plan = &run.spec.plan;
    let purpose = match plan.action {
        Action::Destroy => "destroy",
        Action::Apply if plan.drift => "drift",
        Action::Apply => "change",
    };
    let by = run.approval().map(|approval| &approval.by).or(run
        .spec
        .decision
        .as_ref()
        .map(|decision| &decision.by));
    vec![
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
