//! Flux's source kinds, for a cluster that has no Flux to fetch them.

use furrow_api::{FluxKind, FluxSource, Reason, Source, Span};
use furrow_core::Problem;
use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::fields::is_blank;
use crate::schema;

/// Their CustomResourceDefinitions. A spec keeps every field, so that one can be refused by name.
pub fn source_crds() -> Vec<Value> {
    let any = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let crd = |kind: FluxKind| {
        let resources = kind.resources();
        let versions = resources.each_ref().map(|resource| resource.version.as_str());
        let mut crd = schema::crd(&resources[0], &versions, any.clone(), any.clone());
        // They get no status: the Stacks that read them say how that went.
        let field = if kind == FluxKind::Bucket { "endpoint" } else { "url" };
        for version in crd["spec"]["versions"].as_array_mut().into_iter().flatten() {
            let age = version["additionalPrinterColumns"][2].take();
            version["additionalPrinterColumns"] = json!([{"name": field, "type": "string", "jsonPath": format!(".spec.{field}")}, age]);
        }
        crd
    };
    FluxKind::ALL.map(crd).into()
}

/// Translates the spec of the Flux source `of` to Furrow's own source. The error names any unsupported field.
pub fn own_source(of: &FluxSource, spec: &Value) -> Result<Source, Problem> {
    let refuse = |why: String| {
        Problem::new(Reason::InvalidSpec, format!("{} {}: {why}", of.kind, of.object()))
    };
    let unhonoured = |field: &str| {
        refuse(format!("spec.{field} needs Flux's source-controller, which this cluster lacks"))
    };
    let own: &[&str] = match of.kind {
        FluxKind::GitRepository => &["url", "ref", "proxySecretRef", "gitImplementation"],
        FluxKind::OciRepository => &["url", "ref", "insecure"],
        FluxKind::Bucket => &["bucketName", "endpoint", "region", "insecure"],
    };
    for (field, value) in spec.as_object().into_iter().flatten() {
        let is_idle =
            is_blank(value) || *value == false || (field == "provider" && *value == "generic");
        if !is_idle
            && !own.iter().chain(&["interval", "timeout", "secretRef"]).any(|known| known == field)
        {
            return Err(unhonoured(field));
        }
    }
    let secret = |field: &str| {
        spec[field]["name"].as_str().map(|name| json!({"name": name, "namespace": of.namespace}))
    };
    let interval = spec["interval"].as_str().and_then(|text| text.parse::<SignedDuration>().ok());
    let interval = Span::seconds(interval.map_or(60, |read| read.unsigned_abs().as_secs().max(1)));
    let chosen = |order: &[&'static str]| {
        order.iter().find_map(|field| {
            Some((*field, spec["ref"][field].as_str().filter(|text| !text.is_empty())?))
        })
    };
    let (mut fields, insecure) =
        (json!({"interval": interval, "secretRef": secret("secretRef")}), spec["insecure"] == true);
    let kind = match of.kind {
        FluxKind::GitRepository => {
            let (field, value) = match chosen(&["commit", "name", "semver", "tag", "branch"]) {
                Some(("name", name)) => {
                    (name.strip_prefix("refs/heads/").map(|name| ("branch", name)))
                        .or(name.strip_prefix("refs/tags/").map(|name| ("tag", name)))
                        .ok_or_else(|| unhonoured("ref.name, outside refs/heads and refs/tags,"))?
                }
                chosen => chosen.unwrap_or(("branch", "master")),
            };
            (fields["url"], fields[field]) = (spec["url"].clone(), value.into());
            (fields["proxySecretRef"], fields["ignoreSubmodules"]) =
                (json!(secret("proxySecretRef")), true.into());
            "git"
        }
        FluxKind::OciRepository if !is_blank(&spec["ref"]["semverFilter"]) => {
            return Err(unhonoured("ref.semverFilter"));
        }
        FluxKind::OciRepository => {
            let (field, value) = chosen(&["digest", "semver", "tag"]).unwrap_or(("tag", "latest"));
            (fields["url"], fields[field], fields["insecure"]) =
                (spec["url"].clone(), value.into(), insecure.into());
            "oci"
        }
        FluxKind::Bucket => {
            let endpoint = format!(
                "http{}://{}",
                if insecure { "" } else { "s" },
                spec["endpoint"].as_str().unwrap_or_default()
            );
            (fields["name"], fields["endpoint"], fields["region"]) =
                (spec["bucketName"].clone(), endpoint.into(), spec["region"].clone());
            "bucket"
        }
    };
    let spec: furrow_api::StackSpec = serde_json::from_value(json!({"source": {kind: fields}}))
        .map_err(|error| refuse(format!("its spec can't be read: {error}")))?;
    furrow_api::SubjectSpec::from(spec.clone())
        .violations()
        .first()
        .map_or(Ok(spec.source.clone()), |violation| {
            Err(refuse(format!("as a Stack's own source, {violation}")))
        })
}
