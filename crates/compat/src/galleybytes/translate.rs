//! Making a Stack of the operator's `Terraform`.

use std::path::Path;

use furrow_api::{EngineName, Version, names};
use furrow_core::{Json, quoted};
use serde_json::{Value, json};

use super::address::{Address, access};
use super::spec::Spec;
use super::{LABELS, prefix, tasks};
use crate::draft::{Draft, label};
use crate::fields::{is_blank, push, some};

/// Where the operator mounts the claim, and as whom it writes there.
const HOME: &str = "/home/tfo-runner";
const USER: u32 = 2000;
/// A script that fails if the module has a `backend_override.tf`. The operator lets that file win over the spec, so
/// ignoring it would point the module at a different state.
const NO_OVERRIDE: &str = "test ! -e backend_override.tf || { echo 'The module has a backend_override.tf. Move its backend to spec.backend, and remove it'; exit 1; }\n";

pub(crate) fn translate(draft: &mut Draft) -> Result<(), String> {
    let spec: Spec = draft.front.spec()?;
    if !spec.plugins.is_empty() {
        return Err("spec.plugins are pods that follow the operator's tasks, which Furrow does not have. Use hooks in taskOptions".into());
    }
    let mut methods = spec.scm_auth_methods.iter();
    if !is_blank(&spec.ssh_tunnel.0)
        && methods.any(|method| method.git.ssh.as_ref().is_some_and(|ssh| ssh.require_proxy))
    {
        return Err("spec.sshTunnel is not supported: Furrow reaches SSH hosts only directly. Use HTTPS, which may have a proxy".into());
    }
    draft.spec["approval"] = if spec.require_approval { "Manual" } else { "Auto" }.into();
    draft.spec["driftInterval"] = "5m".into();
    engine(draft, &spec.terraform_version)?;
    let address = module(draft, &spec)?;
    let path =
        address.as_ref().and_then(|address| address.paths.first()).cloned().unwrap_or_default();
    downloads(draft, &spec, &path)?;
    draft.spec["path"] = json!(path);
    state(draft, &spec);
    if let Some(name) = some(&spec.outputs_secret) {
        let keys = spec
            .outputs_to_include
            .iter()
            .map(|output| json!({"output": output, "optional": true}));
        draft.spec["outputs"] = json!({"secret": {"name": name, "keys": Vec::from_iter(keys), "omit": spec.outputs_to_omit, "owner": draft.front.owner()}});
    }
    pod(draft, &spec);
    let (key, owner) = (draft.front.key(), draft.front.owner());
    let git =
        |field: &str| draft.spec["source"]["git"][field].as_str().unwrap_or_default().to_owned();
    let facts = [
        ("TFO_RESOURCE", key.name),
        ("TFO_RESOURCE_UUID", owner.uid),
        ("TFO_NAMESPACE", key.namespace),
        ("TFO_GENERATION", draft.front.object.metadata.generation.unwrap_or_default().to_string()),
        ("TFO_MAIN_MODULE_REPO", git("url")),
        ("TFO_MAIN_MODULE_REPO_REF", git("ref")),
        ("TFO_MAIN_MODULE_REPO_SUBDIR", some(&path).unwrap_or(".").into()),
        ("TFO_TERRAFORM_VERSION", spec.terraform_version.clone()),
        (
            "TFO_SAVE_OUTPUTS",
            (spec.write_outputs_to_status || !spec.outputs_secret.is_empty()).to_string(),
        ),
        ("TFO_OUTPUTS_SECRET_NAME", spec.outputs_secret.clone()),
        ("TFO_OUTPUTS_TO_INCLUDE", spec.outputs_to_include.join(",")),
        ("TFO_OUTPUTS_TO_OMIT", spec.outputs_to_omit.join(",")),
        ("TFO_CLEANUP_DISK", spec.setup.cleanup_disk.to_string()),
    ];
    tasks::translate(draft, &spec, &facts)?;
    identity(draft, &spec);
    let home = match &draft.claim {
        // A pod can't have one claim as two volumes, so this is the one that the profile's state volume makes.
        Some(claim) => {
            let name = claim["metadata"]["name"].as_str().unwrap_or_default();
            json!({"name": names::claim_volume(name), "persistentVolumeClaim": {"claimName": name}})
        }
        None => json!({"name": "tfohome", "emptyDir": {}}),
    };
    draft.home(HOME, home);
    differences(draft, &spec);
    Ok(())
}

fn engine(draft: &mut Draft, text: &str) -> Result<(), String> {
    let text = text.trim();
    let asked = Version::parse(text).or_else(|_| Version::parse(format!("{text}.0"))).ok();
    let version = match asked {
        _ if matches!(text, "" | "latest") => None,
        Some(asked) if asked.major == 0 => {
            return Err(format!(
                "spec.terraformVersion is {text}, whose code and state may need an upgrade by hand. Move it to 1.5 or later"
            ));
        }
        Some(asked) if !EngineName::Terraform.supported().allows(&asked) => {
            draft.differs(true, &format!("Terraform {text} is older than Furrow can drive, so 1.5 or later runs the module"));
            None
        }
        _ => Some(text),
    };
    draft.spec["engine"] = json!({"name": EngineName::Terraform, "version": version});
    Ok(())
}

/// Returns the address, if the module is in Git.
fn module(draft: &mut Draft, spec: &Spec) -> Result<Option<Address>, String> {
    for method in &spec.scm_auth_methods {
        for scheme in ["ssh", "https"] {
            let Some(mut credential) = access(method, scheme) else { continue };
            credential["url"] = format!("{scheme}://{}", method.host).into();
            push(&mut draft.spec["credentials"], credential);
        }
    }
    let module = &spec.terraform_module;
    if !module.inline.is_empty() {
        draft.spec["source"] = json!({"inline": {"inline-module.tf": module.inline}});
    } else if let Some(map) =
        module.config_map_seclector.as_ref().or(module.config_map_selector.as_ref())
    {
        let files =
            serde_json::Map::from_iter(some(&map.key).map(|key| (format!("{key}.tf"), key.into())));
        draft.spec["source"] = json!({"configMap": {"name": map.name, "files": files}});
    } else {
        let address = Address::parse(&module.source)
            .map_err(|why| format!("spec.terraformModule.source {why}"))?;
        draft.spec["source"] = json!({"git": address.git(&spec.scm_auth_methods)});
        return Ok(Some(address));
    }
    Ok(None)
}

fn downloads(draft: &mut Draft, spec: &Spec, module: &str) -> Result<(), String> {
    for (index, download) in spec.setup.resource_downloads.iter().enumerate() {
        let address = Address::parse(&download.address)
            .map_err(|why| format!("spec.setup.resourceDownloads[{index}].address {why}"))?;
        let root = address.paths.is_empty().then(String::new);
        for from in address.paths.iter().chain(&root) {
            let join = |parts: &[&str]| {
                Vec::from_iter(parts.iter().copied().filter(|part| !matches!(*part, "" | ".")))
                    .join("/")
            };
            // As cp -r does. A whole repository with no path gets a folder of its own name.
            let (folder, last) =
                (join(&[download.path.trim_matches('/')]), |path| Path::new(path).file_name());
            let name =
                last(from).or(Path::new(&address.url).file_stem().filter(|_| folder.is_empty()));
            let to = join(&[&folder, name.and_then(|name| name.to_str()).unwrap_or_default()]);
            let include = json!({"git": address.git(&spec.scm_auth_methods), "fromPath": from, "toPath": join(&[module, &to])});
            push(&mut draft.spec["include"], include);
            if download.use_as_var {
                push(&mut draft.spec["varFiles"], to.into());
            }
        }
    }
    Ok(())
}

fn state(draft: &mut Draft, spec: &Spec) {
    draft.spec["hooks"]["beforeInit"] = NO_OVERRIDE.into();
    let backend =
        some(spec.backend.trim()).and_then(|_| draft.override_backend(&spec.backend, true));
    let is_local =
        backend.as_ref().map_or(spec.backend.trim().is_empty(), |backend| backend.kind == "local");
    let sizes = spec.storage_class_name.is_some() || !is_blank(&spec.persistent_volume_size.0);
    draft.differs(sizes && !is_local, "no claim is made, since only a local backend needs one");
    draft.differs(
        is_local && !draft.around.pods,
        "the local state is in Furrow's store, since this controller's runners are processes",
    );
    if !is_local || !draft.around.pods {
        return;
    }
    let (name, key) = (prefix(draft.front), draft.front.key());
    let size = Some(spec.persistent_volume_size.0.clone())
        .filter(|size| !is_blank(size))
        .unwrap_or("2Gi".into());
    draft.claim = Some(json!({
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name, "namespace": key.namespace},
        "spec": {"accessModes": ["ReadWriteOnce"], "storageClassName": spec.storage_class_name, "resources": {"requests": {"storage": size}}},
    }));
    draft.profile["stateVolume"] = json!({"claimName": name});
    let path = backend
        .and_then(|backend| backend.settings.get("path").and_then(Json::as_str).map(String::from));
    let earlier = match path.as_deref().unwrap_or("terraform.tfstate") {
        path if path.starts_with('/') => quoted(path),
        path => format!("{HOME}/generations/*/main/{}", quoted(path)),
    };
    // The operator left each generation's state in its own folder, and the newest file is the current state. That
    // file is newer than Furrow's own if the operator has run again since an earlier takeover.
    draft.spec["hooks"]["beforeInit"] = format!(
        r#"{NO_OVERRIDE}state={}/{key}/terraform.tfstate
newest=
for file in {earlier}; do
  if [ -s "$file" ] && {{ [ -z "$newest" ] || [ "$file" -nt "$newest" ]; }}; then newest=$file; fi
done
if [ -n "$newest" ] && {{ [ ! -s "$state" ] || [ "$newest" -nt "$state" ]; }}; then
  echo "Taking over the state in $newest"
  if [ -s "$state" ]; then cp "$state" "$state.$(date +%s).backup"; fi
  cp "$newest" "$state.new"
  mv "$state.new" "$state"
fi
"#,
        names::STATE_VOLUME
    )
    .into();
}

fn pod(draft: &mut Draft, spec: &Spec) {
    let name = label(&draft.front.key().name);
    draft.pod_metadata["labels"] = json!({
        "terraform.galleybytes.com/name": name,
        format!("{LABELS}resourceName"): name,
        format!("{LABELS}podPrefix"): label(&prefix(draft.front)),
    });
    draft.pod["securityContext"] = json!({"runAsUser": USER, "runAsGroup": USER, "fsGroup": USER});
    (draft.profile["printLogs"], draft.profile["isolation"]) = (true.into(), "Stack".into());
    // Longer than the time between checks, so that the pod and its log stay.
    draft.profile["idleTimeout"] =
        if spec.keep_completed_pods || spec.keep_latest_pods_only { "1h" } else { "30s" }.into();
    let images = &spec.images;
    let versioned = images.terraform.as_ref().filter(|own| !own.image.is_empty()).map(|own| {
        if own.image.contains('@') {
            return (own.image.clone(), own);
        }
        let repository = own
            .image
            .rsplit_once(':')
            .filter(|(_, tag)| !tag.contains('/'))
            .map_or(&*own.image, |(repository, _)| repository);
        (format!("{repository}:{}", some(&spec.terraform_version).unwrap_or("latest")), own)
    });
    if let Some((image, own)) =
        versioned.or(images.script.as_ref().map(|own| (own.image.clone(), own)))
    {
        (draft.profile["image"], draft.container["imagePullPolicy"]) =
            (image.into(), json!(own.image_pull_policy));
        draft.needs_pods(true, "spec.images");
    }
}

fn identity(draft: &mut Draft, spec: &Spec) {
    let mut annotations = serde_json::Map::new();
    let mut whole = Vec::new();
    for credential in &spec.credentials {
        whole.extend(
            credential
                .secret_name_ref
                .iter()
                .map(|secret| json!({"secretRef": {"name": secret.name}})),
        );
        annotations.extend(
            credential
                .service_account_annotations
                .iter()
                .map(|(key, value)| (key.clone(), json!(value))),
        );
        annotations.extend(
            some(&credential.aws.irsa)
                .map(|role| ("eks.amazonaws.com/role-arn".into(), role.into())),
        );
        if let Some(role) = some(&credential.aws.kiam) {
            draft.pod_metadata["annotations"]["iam.amazonaws.com/role"] = role.into();
        }
    }
    whole.into_iter().for_each(|from| push(&mut draft.spec["envFrom"], from));
    draft.needs_pods(!annotations.is_empty(), "a cloud identity in spec.credentials");
    draft.needs_pods(!spec.service_account.is_empty(), "spec.serviceAccount");
    let (prefix, usual) = (prefix(draft.front), draft.around.account.clone());
    let made = usual.or((!annotations.is_empty()).then(|| format!("tf-{prefix}-v1")));
    if spec.service_account.is_empty()
        && let Some(name) = made.as_ref()
    {
        let metadata = json!({
            "name": name, "namespace": draft.front.key().namespace, "annotations": annotations,
            "labels": {format!("{LABELS}podPrefix"): label(&prefix)}, "ownerReferences": [draft.front.owner()],
        });
        draft.account =
            Some(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    }
    draft.profile["serviceAccountName"] =
        some(&spec.service_account).map(String::from).or(made).map_or(Value::Null, Into::into);
}

fn differences(draft: &mut Draft, spec: &Spec) {
    let mut methods = spec.scm_auth_methods.iter().filter_map(|method| method.git.https.as_ref());
    for (applies, how) in [
        (
            spec.require_approval,
            "a plan is approved with furrow approve, and not with a file on the volume",
        ),
        (spec.write_outputs_to_status, "sensitive outputs stay out of the status"),
        (
            !spec.terraform_module.version.is_empty(),
            "spec.terraformModule.version has no effect, as before",
        ),
        (
            methods.any(|https| https.require_proxy),
            "requireProxy has no effect for HTTPS, as before",
        ),
        (spec.setup.cleanup_disk, "spec.setup.cleanupDisk has no effect: no folders pile up"),
        (
            spec.images.setup.is_some(),
            "spec.images.setup has no effect: the controller fetches the source",
        ),
        (
            spec.images.terraform.is_some() && spec.images.script.is_some(),
            "spec.images.script has no effect: hooks run in the image of spec.images.terraform",
        ),
    ] {
        draft.differs(applies, how);
    }
}
