//! Terragrunt's units, in turns with plain Terragrunt.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde_json::json;

use crate::figures::{Samples, note, within};
use crate::lab::{Lab, until};
use crate::latency::timed_check;
use crate::modules::code;

const ROOT: &str = r#"
generate "name" {
  path      = "name.tf"
  if_exists = "overwrite"
  contents  = "output \"name\" { value = \"${path_relative_to_include()}\" }"
}
"#;
const UNIT: &str = r#"
include "root" { path = find_in_parent_folders("root.hcl") }
terraform { source = "${get_repo_root()}/modules//aws" }
"#;

fn plain(lab: &Lab, folder: &str, args: &[&str]) -> Result<Duration> {
    let (mut terragrunt, begun) = (lab.command("terragrunt"), Instant::now());
    terragrunt.args(args).env("TG_NON_INTERACTIVE", "true");
    xtask::output(terragrunt.current_dir(lab.git_folder("units").join(folder)))?;
    Ok(begun.elapsed())
}

pub async fn run(lab: &Lab, count: usize) -> Result<()> {
    lab.install(2, json!({})).await?;
    let module = code("aws", 0);
    let paths = Vec::from_iter((0..count).map(|n| format!("live/{}/u{n}/terragrunt.hcl", n % 20)));
    let mut files =
        vec![("root.hcl", ROOT), ("modules/aws/main.tf", &module), ("one/terragrunt.hcl", UNIT)];
    files.extend(paths.iter().map(|path| (path.as_str(), UNIT)));
    lab.commit("units", &files)?;
    checks(lab).await?;
    discoveries(lab, count).await
}

async fn checks(lab: &Lab) -> Result<()> {
    plain(lab, "one", &["apply", "-auto-approve"])?;
    lab.stack("one", lab.spec("units", json!({"path": "one", "approval": "Auto"}))).await?;
    lab.settled("one", 0).await?;
    let [mut floor, mut furrow] = [(); 2].map(|()| Samples::default());
    for round in 0..7 {
        floor.add(plain(lab, "one", &["plan"])?);
        furrow.add(timed_check(lab, "one", round).await?.0);
    }
    note("`terragrunt plan` of an `aws` unit", &floor);
    within("A check of that unit", &furrow, floor.median() * 0.5);
    Ok(())
}

/// A set has found and named all its units when it makes the first of their Stacks.
async fn discoveries(lab: &Lab, count: usize) -> Result<()> {
    let [mut floor, mut found, mut made] = [(); 3].map(|()| Samples::default());
    for round in 0..3 {
        floor.add(plain(lab, "live", &["find", "--json"])?);
        let (name, begun) = (format!("set{round}"), Instant::now());
        let template = json!({"spec": lab.spec("units", json!({"suspend": true}))});
        let set = json!({"spec": {"folders": {"pattern": "live/**"}, "template": template}});
        lab.create("StackSet", &name, set).await?;
        let first = format!("{name}-0-u0");
        until(5, async || Ok(lab.get("Stack", &first).await.ok())).await?;
        found.add(begun.elapsed());
        let listed = until(200, async || {
            Ok(lab.get("StackSet", &name).await?["status"]["stacks"].as_array().map(Vec::len))
        })
        .await?;
        ensure!(listed == count, "the set has {listed} Stacks");
        made.add(begun.elapsed());
        lab.kubectl(&format!("delete stackset {name} --timeout=20m"))?;
    }
    note(&format!("`terragrunt find` of {count} units"), &floor);
    within("A new StackSet has found them", &found, floor.median() * 1.2);
    note("It has made all their Stacks", &made);
    Ok(())
}
