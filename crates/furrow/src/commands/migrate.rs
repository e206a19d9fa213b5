//! `furrow migrate`

mod humanitec;
mod report;

use anyhow::{Result, bail};
use furrow_api::{EngineName, Subject};
use furrow_client::{Error, fronts, takeover};
use furrow_compat::{Front, System};
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Client, ResourceExt};
use serde_json::json;

use self::report::{Finding, Report};
use crate::cli::engine_name;
use crate::cluster::{Cluster, Flags};
use crate::failure::hinted;
use crate::selection;
use crate::terminal::Output;
use crate::terminal::style::CHANGED;

#[derive(clap::Args)]
pub struct Args {
    /// The system to migrate from (flux is tofu-controller). By default, nothing is changed
    #[arg(value_parser = ["flux", "galleybytes", "humanitec"])]
    system: String,
    /// Select only the objects with these names
    names: Vec<String>,
    /// Select the objects in all namespaces
    #[arg(short = 'A', long, conflicts_with = "names")]
    all_namespaces: bool,
    /// Select only the objects that match this label selector
    #[arg(short = 'l', long)]
    selector: Option<String>,
    /// The engine for tofu-controller objects whose engine can't be detected from their state
    #[arg(long, value_parser = engine_name(), ignore_case = true)]
    engine: Option<EngineName>,
    /// Whether Furrow's controller runs plans and applies in pods or in processes
    #[arg(long, value_parser = ["pod", "process"], default_value = "pod")]
    runners: String,
    /// Hand the objects over to a Furrow controller with --compat. Stop the old controller first
    #[arg(long, conflicts_with_all = ["native", "detach", "output"])]
    switch: bool,
    /// Print equivalent Stacks and RunnerProfiles that use the same state
    #[arg(long, conflicts_with = "output")]
    native: bool,
    /// Release the objects' resources to the --native Stacks, so that deleting the objects destroys nothing
    #[arg(long, conflicts_with = "output")]
    detach: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    files: humanitec::Args,
}

/// Returns 1 if the report finds an object that can't be taken over.
pub async fn run(args: Args, flags: &Flags) -> Result<i32> {
    let Ok(system) = args.system.parse::<System>() else {
        return humanitec::run(args.files, flags.namespace.as_deref());
    };
    if args.files.is_given() {
        bail!("-f is only for humanitec: the objects of {system} are read from the cluster");
    }
    selection::refuse_empty(args.selector.as_deref())?;
    let Cluster { client, namespace } = flags.connect().await?;
    let client = client.kube().clone();
    let mut objects = Vec::new();
    for front in list(&client, system, &args, &namespace).await? {
        objects.push(Finding::of(&client, front, args.engine, args.runners == "pod").await?);
    }
    let old_controller =
        takeover::old_controller(&client, system, None).await.map_err(Error::from)?;
    let old_controller = old_controller.into_iter().next().map(|sign| sign.words);
    let mut report = Report { system: system.to_string(), old_controller, objects };
    if !(args.switch || args.native || args.detach) {
        args.output.print(&report, || report.text(system))?;
        return Ok(report.objects.iter().any(|one| one.refusal.is_some()).into());
    }
    refuse_unready(&report, system, &args)?;
    if args.native {
        print_native(&report)?;
    }
    if args.switch || args.detach {
        // Check first that Stacks can be listed. Otherwise a detached object's resources could end up with no
        // Stack.
        Api::<Subject>::all(client.clone())
            .list_metadata(&ListParams::default().limit(1))
            .await
            .map_err(Error::from)?;
    }
    for Finding { front, translation, engine, is_detached, .. } in &mut report.objects {
        let Some(translation) = translation.as_ref().filter(|_| args.switch || args.detach) else {
            continue;
        };
        if args.detach {
            takeover::detach(&client, front, translation).await.map_err(Error::from)?;
            anstream::eprintln!("{} is detached, and can be deleted", front.key());
        } else if !*is_detached {
            takeover::untie(&client, front, translation).await.map_err(Error::from)?;
            takeover::mark(&client, front, *engine).await.map_err(Error::from)?;
            anstream::eprintln!("{} is ready for Furrow", front.key());
        }
    }
    if args.native
        && !args.detach
        && report.objects.iter().any(|one| !one.is_detached && one.front.destroys())
    {
        anstream::eprintln!(
            "{CHANGED}warning:{CHANGED:#} until --detach, deleting an object still destroys its resources"
        );
    }
    if args.switch {
        anstream::eprintln!(
            "A controller with --compat {system} takes them over. In the chart, set compat.{system}"
        );
    }
    Ok(0)
}

/// Fails if the cluster has objects in the API group that GalleyBytes' operator had at first.
async fn refuse_former_group(client: &Client, system: System) -> Result<()> {
    const GROUP: &str = "tf.isaaguilar.com";
    for version in ["v1alpha2", "v1alpha1"].into_iter().filter(|_| system == System::GalleyBytes) {
        let kind = ApiResource::from_gvk(&GroupVersionKind::gvk(GROUP, version, "Terraform"));
        let api = Api::<DynamicObject>::all_with(client.clone(), &kind);
        if api
            .list_metadata(&ListParams::default().limit(1))
            .await
            .is_ok_and(|list| !list.items.is_empty())
        {
            let served = system.resource().api_version;
            return Err(hinted(
                format!(
                    "the Terraform objects are in the old API group {GROUP}, and Furrow reads {served}"
                ),
                "upgrade the operator and its objects first",
            ));
        }
    }
    Ok(())
}

async fn list(client: &Client, system: System, args: &Args, namespace: &str) -> Result<Vec<Front>> {
    let within = if !args.all_namespaces { Some(namespace) } else { None };
    let params = ListParams { label_selector: args.selector.clone(), ..ListParams::default() };
    let listed = fronts::api(client, system, within).list(&params).await;
    if !listed.as_ref().is_ok_and(|list| !list.items.is_empty()) {
        refuse_former_group(client, system).await?;
    }
    let mut objects = match listed.map_err(Error::from) {
        Err(Error::NotInstalled) => {
            bail!("this cluster does not serve {}", system.resource().api_version)
        }
        listed => listed?.items,
    };
    objects.retain(|object| args.names.is_empty() || args.names.contains(&object.name_any()));
    if let Some(name) =
        args.names.iter().find(|name| objects.iter().all(|object| object.name_any() != **name))
    {
        bail!("there is no Terraform {name:?} in the namespace {namespace:?}");
    }
    if objects.is_empty() && within.is_some() {
        return Err(hinted(
            format!("there is no Terraform object in the namespace {namespace:?}"),
            "give -n or -A",
        ));
    }
    Ok(objects.into_iter().map(|object| Front { system, object }.as_before()).collect())
}

/// Fails unless every object can be taken over, so that a migration leaves no object without a controller.
fn refuse_unready(report: &Report, system: System, args: &Args) -> Result<()> {
    let changes = args.switch || args.detach;
    if changes && let Some(sign) = report.old_controller.as_ref() {
        let name = system.controllers()[0];
        return Err(hinted(
            format!("{name} is active: {sign}. Nothing was changed"),
            "scale it to zero, and never delete its CRD",
        ));
    }
    for one in &report.objects {
        let unknown = (one.engine.is_none() && one.was_applied)
            .then(|| "Furrow can't detect which engine wrote its state. Give --engine".to_owned());
        let is_going =
            (args.detach && one.front.is_deleting()).then(|| "It is being deleted".to_owned());
        if let Some(why) = one
            .refusal
            .clone()
            .or(unknown)
            .or(is_going)
            .or(one.obstacle.clone().filter(|_| changes))
        {
            return Err(hinted(
                format!("{}: {why}. Nothing was changed", one.front.key()),
                format!("furrow migrate {} reports on each object", args.system),
            ));
        }
    }
    Ok(())
}

fn print_native(report: &Report) -> Result<()> {
    let mut printed = Vec::new();
    for translation in report.objects.iter().filter_map(|one| one.translation.as_ref()) {
        let profile = translation.profile.clone().map(|mut profile| {
            profile.metadata.labels = None;
            json!(profile)
        });
        let mut account = translation.account.clone();
        account
            .iter_mut()
            .filter_map(|one| one["metadata"].as_object_mut())
            .for_each(|metadata| drop(metadata.remove("ownerReferences")));
        for manifest in account
            .into_iter()
            .chain(profile)
            .chain([json!(takeover::native(translation.stack.clone()))])
        {
            if !printed.contains(&manifest) {
                anstream::print!("---\n{}", serde_saphyr::to_string(&manifest)?);
                printed.push(manifest);
            }
        }
    }
    Ok(())
}
