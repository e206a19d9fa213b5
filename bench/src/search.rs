//! `furrow find` and `furrow audit` over many Stacks, with the store in Secrets.
//!
//! One Stack of 50 resources is really applied. The others are suspended, and have its catalog with ids of
//! their own. One of them has a month of applies in its audit trail.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use furrow_api::StackKey;
use furrow_core::Digest;
use furrow_core::audit::Entry;
use furrow_store::{Budget, FileMirror, SecretObjects, Store, SystemEnvironment};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use xtask::output;

use crate::api::{NAMESPACE, for_each};
use crate::figures::{Samples, note, within};
use crate::lab::Lab;

const ROUNDS: usize = 7;
const RESOURCES: usize = 50;
/// One each hour.
const APPLIES: i64 = 30 * 24;

fn key(name: &str) -> StackKey {
    StackKey { namespace: NAMESPACE.into(), name: name.into() }
}

fn id(stack: usize, resource: usize) -> String {
    format!("subnet-{:.17}", Digest::of(format!("{stack} {resource}")).as_str())
}

async fn populate(lab: &Lab, spec: &Value, count: usize) -> Result<()> {
    let store = Store {
        objects: Arc::new(SecretObjects::new(lab.client.clone(), "furrow-system")),
        mirror: Arc::new(FileMirror::new(lab.share.clone())),
        budget: Budget::mib(Budget::EACH_MIB, Budget::ALL_MIB),
        serial_notes: None,
        catalogs: Default::default(),
        environment: Arc::new(SystemEnvironment),
    };
    let model = store.find(&key("model"), "default").await?.context("the model has no state")?;
    let (catalog, cataloged) =
        (model.catalog().await?, model.head().catalog.clone().context("it has no catalog")?);
    ensure!(catalog.resources.len() == RESOURCES, "the model's catalog is not whole");
    for_each(0..count, async |n| {
        let (name, mut catalog) = (format!("s{n}"), catalog.clone());
        catalog
            .resources
            .iter_mut()
            .enumerate()
            .for_each(|(place, resource)| resource.ids = vec![id(n, place)]);
        store.open(&key(&name), "default").await?.set_catalog(&catalog, cataloged.clone()).await?;
        lab.stack(&name, spec.clone()).await
    })
    .await?;

    let (applied, now) = (store.trail(&key("model")).read(None, true, 0).await?, Timestamp::now());
    let mut diff = applied
        .diffs
        .values()
        .flatten()
        .find_map(|stored| stored.read())
        .context("the model's diff is not kept")?;
    for hour in 0..APPLIES {
        diff.notes = vec![format!("Hour {hour}")];
        let (time, digest) = (now - SignedDuration::from_hours(APPLIES - hour - 1), diff.digest());
        let again = |entry: &Entry| Entry {
            stack: key("s0"),
            id: format!("{hour}-{}", entry.id),
            time,
            diff_digest: Some(digest.clone()),
            ..entry.clone()
        };
        let entries = Vec::from_iter(applied.entries.iter().map(again));
        store
            .trail(&key("s0"))
            .record(&entries, Some(&furrow_core::diff::Stored::of(&diff)?), 0, now)
            .await?;
    }
    Ok(())
}

/// Times the command, whose output must have `lines` lines with this text.
fn time(lab: &Lab, args: &[&str], text: &str, lines: usize, rounds: usize) -> Result<Samples> {
    let mut samples = Samples::default();
    for _ in 0..rounds {
        let begun = Instant::now();
        let printed = output(lab.command("furrow").args(["-n", NAMESPACE]).args(args))?;
        samples.add(begun.elapsed());
        let found = printed.lines().filter(|line| line.contains(text)).count();
        ensure!(found == lines, "{args:?} printed {found} lines with {text}, and not {lines}");
    }
    Ok(samples)
}

pub async fn run(lab: &Lab, count: usize) -> Result<()> {
    let module = format!(
        "resource \"terraform_data\" \"subnet\" {{ count = {RESOURCES} }}\noutput \"n\" {{ value = 0 }}"
    );
    let mut spec = json!({"source": {"inline": {"main.tf": module}}, "approval": "Auto"});
    let controller = lab.install(2, json!({})).await?;
    lab.stack("model", spec.clone()).await?;
    controller.until(|now| now.sum("stacks{kind=\"Stack\",state=\"ready\"") == 1).await?;
    lab.scale_controller(0).await?;
    spec["suspend"] = true.into();
    populate(lab, &spec, count).await?;
    lab.scale_controller(1).await?;
    let controller = lab.controller().await?;
    controller
        .until(|now| now.sum("passes_total") > count && now.sum("passes_waiting") == 0)
        .await?;

    let (sought, entries) = (id(count - 1, 7), 3 * APPLIES as usize);
    let work = |what: &str| format!("{count} Stacks of {RESOURCES} resources: {what}");
    note(&work("the first find after a first pass"), time(lab, &["find", &sought], &sought, 1, 1)?);
    within(&work("find one id"), &time(lab, &["find", &sought], &sought, 1, ROUNDS)?, 2000.0);
    let listed = ((count + 1) * RESOURCES).min(1000);
    within(
        &work("find a type that all have"),
        &time(lab, &["find", "terraform_data"], "terraform_data", listed, ROUNDS)?,
        2000.0,
    );
    let month = ["audit", "s0", "--since", "31d"];
    within(
        &work("a month of one audit trail"),
        &time(lab, &month, "/s0 ", entries, ROUNDS)?,
        1000.0,
    );
    let with_diffs =
        time(lab, &[&month[..], &["-o", "json"]].concat(), "\"diff\":", entries, ROUNDS)?;
    within(&work("the same in JSON, with each diff"), &with_diffs, 1000.0);
    note(&work("the controller's memory"), format!("{:.0} MB", controller.usage()?.0));
    Ok(())
}
