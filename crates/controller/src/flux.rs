//! Reading Flux's source objects, in whichever version the cluster serves.

use furrow_api::{FluxKind, FluxSource, Reason, Subject};
use furrow_core::Problem;
use furrow_flow::{Error, FluxOffer};
use furrow_source::FluxArtifact;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::api::{Api, DynamicObject};
use kube::{Client, ResourceExt};
use serde_json::json;

use crate::Tenancy;

/// Whether the CustomResourceDefinition of this name is the one that Flux installs.
pub async fn is_fluxs_own(client: &Client, name: &str) -> kube::Result<bool> {
    let found = Api::<CustomResourceDefinition>::all(client.clone()).get_metadata_opt(name).await?;
    Ok(found.is_some_and(|crd| {
        crd.labels().get("app.kubernetes.io/part-of").is_some_and(|name| name == "flux")
    }))
}

/// Reads the Flux source object that the Stack refers to. With `stands_in`, Furrow fetches the source itself,
/// unless Flux turns out to be installed.
pub(crate) async fn offer(
    client: &Client,
    tenancy: &Tenancy,
    stands_in: bool,
    stack: &Subject,
    source: &FluxSource,
) -> Result<FluxOffer, Problem> {
    let (kind, name, own) = (source.kind, source.object(), stack.key().namespace);
    let mut found = Ok(None);
    // A version that is not served looks like an object that is missing, and has granted nothing.
    for resource in kind.resources() {
        let api = Api::<DynamicObject>::namespaced_with(
            client.clone(),
            name.namespace_or(&own),
            &resource,
        );
        found = tenancy.read(client, stack, &kind.to_string(), &name, api).await;
        if found
            .as_ref()
            .map_or_else(|problem| problem.reason != Reason::ReferenceRefused, Option::is_some)
        {
            break;
        }
    }
    let object = json!(found?.ok_or_else(|| Problem::missing(kind, &name, FluxSource::FIELD))?);
    if let Some(artifact) = FluxArtifact::of(&object) {
        return Ok(FluxOffer::Artifact(artifact));
    }
    if stands_in && !is_fluxs_own(client, &crd_name(kind)).await.map_err(Error::from)? {
        return Ok(FluxOffer::Source(
            furrow_compat::flux::own_source(source, &object["spec"])?.into(),
        ));
    }
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    let why = conditions
        .find(|condition| condition["type"] == "Ready")
        .and_then(|ready| ready["message"].as_str());
    let why = why.unwrap_or("Is Flux's source-controller running?");
    Err(Problem::new(
        Reason::SourceUnavailable,
        format!("The {kind} {name} has no artifact yet. {why}"),
    ))
}

fn crd_name(kind: FluxKind) -> String {
    let [resource, ..] = kind.resources();
    format!("{}.{}", resource.plural, resource.group)
}
