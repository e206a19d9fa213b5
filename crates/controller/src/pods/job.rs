//! A runner's Job, from Furrow's own template, the operator's, and the profile's, in that order.

use std::time::Duration;

use furrow_api::{Isolation, Reason, names};
use furrow_core::formats::merge::{Shape, merge};
use furrow_core::{Placement, Problem};
use furrow_runner::{Credentials, PORT, injection};
use serde_json::{Value, json};

use super::PodConfig;

/// The start of a Job's name.
pub(super) const PREFIX: &str = "furrow-runner-";
/// A label on a runner's Job, pod and Secret: the name of the Job.
pub(super) const RUNNER: &str = "furrow.dev/runner";
/// A label that identifies the Furrow installation that started the runner. In the same cluster, its value is
/// Furrow's namespace.
pub(super) const CONTROLLER: &str = "furrow.dev/controller";
/// The working folders, and where Furrow is put in an image that lacks it.
const HOME: &str = "/furrow";
const INJECTION: &str = "/furrow-program";
const USER: u32 = 65532;
const DISK: &str = "ephemeral-storage";
/// A runner that no controller has retired goes by itself, this much later.
const MARGIN: Duration = Duration::from_secs(30);
/// An interrupted engine has ten minutes to stop, and its state must then be fetched.
const GRACE_SECONDS: u32 = 660;

pub(super) fn labels(name: &str, home: &str, config: &PodConfig) -> Value {
    let mut labels = json!({
        "app.kubernetes.io/name": "furrow-runner",
        "app.kubernetes.io/managed-by": names::MANAGER,
        RUNNER: name,
        CONTROLLER: home,
    });
    config.shard.iter().for_each(|shard| labels[names::SHARD] = shard.as_str().into());
    labels
}

fn of_runner(mut container: Value) -> Value {
    container["name"] = names::RUNNER_CONTAINER.into();
    json!({"spec": {"containers": [container]}})
}

fn runner(template: &Value) -> &Value {
    let mut containers = template["spec"]["containers"].as_array().into_iter().flatten();
    containers.find(|one| one["name"] == names::RUNNER_CONTAINER).unwrap_or(&Value::Null)
}

/// It passes the `restricted` level of Pod Security.
fn own(name: &str, home: &str, config: &PodConfig, idle: Duration) -> Value {
    let from_secret =
        |key| json!({"name": key, "valueFrom": {"secretKeyRef": {"name": name, "key": key}}});
    let mut env = Credentials::VARIABLES.map(from_secret).to_vec();
    env.push(json!({"name": "HOME", "value": format!("{HOME}/home")}));
    env.push(json!({"name": "FURROW_PROGRAMS_CACHE", "value": format!("{HOME}/programs")}));
    let idle = (idle + MARGIN).as_secs().to_string();
    // A mesh's sidecar refuses the controller's own TLS, and ends before an interrupted engine has stored its state.
    let mut labels = labels(name, home, config);
    labels["sidecar.istio.io/inject"] = "false".into();
    labels["istio.io/dataplane-mode"] = "none".into();
    json!({
        "metadata": {"labels": labels, "annotations": {"linkerd.io/inject": "disabled"}},
        "spec": {
            "restartPolicy": "OnFailure",
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "securityContext": {
                "runAsNonRoot": true, "runAsUser": USER, "runAsGroup": USER, "fsGroup": USER,
                "fsGroupChangePolicy": "OnRootMismatch", "seccompProfile": {"type": "RuntimeDefault"},
            },
            "volumes": [{"name": "furrow", "emptyDir": {}}, {"name": "furrow-tmp", "emptyDir": {}}],
            "containers": [{
                "name": names::RUNNER_CONTAINER,
                "image": config.image,
                "command": ["furrow"],
                "args": ["runner", "pod", "--home", HOME, "--idle", idle],
                "env": env,
                "ports": [{"name": "runner", "containerPort": PORT}],
                "volumeMounts": [{"name": "furrow", "mountPath": HOME}, {"name": "furrow-tmp", "mountPath": "/tmp"}],
                "terminationMessagePolicy": "FallbackToLogsOnError",
                "securityContext": {
                    "allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
            }],
        },
    })
}

/// The profile's fields as patches. On a claim, each namespace sees only a folder of its own.
fn fields(Placement { tenant, profile, .. }: &Placement) -> Vec<Value> {
    let (spec, mut patches) = (&profile.spec, Vec::new());
    patches.extend(
        spec.service_account_name.iter().map(|name| json!({"spec": {"serviceAccountName": name}})),
    );
    patches.extend(spec.image.iter().map(|image| of_runner(json!({"image": image}))));
    patches.extend(
        spec.print_logs
            .then(|| of_runner(json!({"env": [{"name": names::PRINT_LOGS, "value": "1"}]}))),
    );
    patches.extend(
        (spec.isolation == Isolation::Stack)
            .then(|| of_runner(json!({"env": [{"name": names::KEEP_HOME, "value": "1"}]}))),
    );
    if let Some(resources) = &spec.resources {
        // One of the operator's requests may be above the profile's limit.
        patches
            .extend([json!({"resources": null}), json!({"resources": resources})].map(of_runner));
    }
    let mounts = [
        (&spec.provider_cache, format!("{HOME}/providers"), "providers"),
        (&spec.provider_cache, format!("{HOME}/programs"), "programs"),
        (&spec.state_volume, format!("{}/{tenant}", names::STATE_VOLUME), "state"),
    ];
    for (claim, path, folder) in mounts {
        let Some(claim) = claim else { continue };
        // A pod can't have one claim as two volumes.
        let name = names::claim_volume(&claim.claim_name);
        let mount =
            json!({"name": name, "mountPath": path, "subPath": format!("{tenant}/{folder}")});
        patches
            .push(json!({"spec": {"volumes": [{"name": name, "persistentVolumeClaim": claim}]}}));
        patches.push(of_runner(json!({"volumeMounts": [mount]})));
    }
    patches
}

/// Keeps the chart's disk request when a profile sets its own resources, since GKE Autopilot otherwise evicts a pod
/// at 1 GiB. The request is dropped if a disk limit is set later, because that limit may be lower.
fn settle_disk(pod: &mut Value, chart: &Value) {
    let disk = |pod: &Value| {
        ["requests", "limits"].map(|part| runner(pod)["resources"][part][DISK].clone())
    };
    let request = match (disk(chart), disk(pod)) {
        ([Value::Null, _], _) => return,
        ([usual, _], [Value::Null, Value::Null]) => usual,
        ([usual, Value::Null], [request, limit]) if request == usual && !limit.is_null() => {
            Value::Null
        }
        _ => return,
    };
    merge(pod, &of_runner(json!({"resources": {"requests": {DISK: request}}})), Shape::Pod);
}

/// Names the first field that Furrow depends on and that a pod template has overridden.
fn trespass(own: &Value, merged: &Value) -> Option<String> {
    let item = |pod: &Value, list: &str, key: &str, name: &str| {
        let mut items = runner(pod)[list].as_array().into_iter().flatten();
        items.find(|item| item[key] == name).cloned().unwrap_or_default()
    };
    let needs = |pod: &Value| {
        let spec = ["restartPolicy", "hostname", "activeDeadlineSeconds"];
        (spec.map(|name| (format!("spec.{name}"), pod["spec"][name].clone())).into_iter())
            .chain(
                [RUNNER, CONTROLLER, names::SHARD].map(|name| {
                    (format!("the label {name}"), pod["metadata"]["labels"][name].clone())
                }),
            )
            .chain(
                ["command", "args"]
                    .map(|name| (format!("the runner's {name}"), runner(pod)[name].clone())),
            )
            .chain(Credentials::VARIABLES.map(|name| (name.into(), item(pod, "env", "name", name))))
            .chain([(format!("the mount at {HOME}"), item(pod, "volumeMounts", "mountPath", HOME))])
            .collect::<Vec<_>>()
    };
    needs(own)
        .into_iter()
        .zip(needs(merged))
        .find(|(own, merged)| own != merged)
        .map(|(own, _)| own.0)
}

/// The patch that brings Furrow, from the container `ours`, into the runner's own image.
fn bring_along(ours: &Value, theirs: &Value) -> Value {
    let mount = |read_only| json!([{"name": "furrow-program", "mountPath": INJECTION, "readOnly": read_only}]);
    let mut patch =
        of_runner(json!({"command": injection::command(INJECTION), "volumeMounts": mount(true)}));
    patch["spec"]["volumes"] = json!([{"name": "furrow-program", "emptyDir": {}}]);
    patch["spec"]["initContainers"] = json!([{
        "name": "furrow-program",
        "image": ours["image"],
        "imagePullPolicy": ours["imagePullPolicy"],
        "command": ["furrow", "runner", "pack", INJECTION],
        "volumeMounts": mount(false),
        "resources": theirs["resources"],
        "securityContext": theirs["securityContext"],
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }]);
    patch
}

/// The Job with this name. `home` is the value of [`CONTROLLER`].
pub(super) fn manifest(
    name: &str,
    home: &str,
    config: &PodConfig,
    placement: &Placement,
    idle: Duration,
) -> Result<Value, Problem> {
    let own = own(name, home, config, idle);
    let mut pod = own.clone();
    config.templates.iter().for_each(|patch| merge(&mut pod, patch, Shape::Pod));
    let ours = json!({"image": config.image, "imagePullPolicy": runner(&pod)["imagePullPolicy"]});
    fields(placement)
        .iter()
        .chain(&placement.profile.spec.pod_template)
        .for_each(|patch| merge(&mut pod, patch, Shape::Pod));
    settle_disk(&mut pod, config.templates.first().unwrap_or(&Value::Null));
    if let Some(field) = trespass(&own, &pod) {
        let message = format!("The runner's pod template changes {field}, which Furrow must set");
        return Err(Problem::new(Reason::InvalidSpec, message));
    }
    if runner(&pod)["image"] != config.image {
        let patch = bring_along(&ours, runner(&pod));
        merge(&mut pod, &patch, Shape::Pod);
    }
    let token = "automountServiceAccountToken";
    // The chart's NetworkPolicy goes by this, so no template may set it.
    let has_account = !pod["spec"]["serviceAccountName"].is_null();
    pod["metadata"]["labels"][names::HAS_ACCOUNT] = has_account.to_string().into();
    if !has_account && pod["spec"][token].is_null() {
        pod["spec"][token] = false.into();
    }
    Ok(json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": labels(name, home, config)},
        // Each restart counts against the limit, and the Job's failure would take the pod.
        "spec": {"backoffLimit": 3, "podReplacementPolicy": "Failed", "ttlSecondsAfterFinished": 0, "template": pod},
    }))
}

#[cfg(test)]
mod tests {
    use furrow_core::{Digest, Profile};

    use super::*;
    use crate::Route;

    fn pod(operator: Value, profile: Value) -> Result<Value, String> {
        let config = PodConfig {
            identity: "a".into(),
            shard: None,
            image: "furrow".into(),
            templates: vec![operator],
            route: Route::Direct,
        };
        let profile =
            Profile { spec: serde_json::from_value(profile).unwrap(), ..Profile::default() };
        let placement = Placement {
            tenant: "shop".into(),
            name: String::new(),
            origin: String::new(),
            group: Digest::of(""),
            profile,
        };
        let job = manifest("job", "home", &config, &placement, Duration::ZERO);
        job.map(|mut job| job["spec"]["template"].take()).map_err(|problem| problem.message)
    }

    #[test]
    fn a_pod_has_a_token_only_if_it_is_given_an_account() {
        let token = |profile| {
            pod(json!({}), profile).unwrap()["spec"]["automountServiceAccountToken"].take()
        };
        assert_eq!(token(json!({})), false);
        assert_eq!(token(json!({"serviceAccountName": "a"})), Value::Null);
    }

    #[test]
    fn the_profile_wins_over_the_operator_and_its_template_over_both() {
        let operator =
            of_runner(json!({"resources": {"requests": {"memory": "1Gi"}}, "workingDir": "/a"}));
        let template = of_runner(json!({"resources": {"limits": {"cpu": 2}}}));
        let pod = pod(
            operator,
            json!({"resources": {"limits": {"memory": "64Mi"}}, "podTemplate": template}),
        )
        .unwrap();
        assert_eq!(runner(&pod)["resources"], json!({"limits": {"memory": "64Mi", "cpu": 2}}));
        assert_eq!(runner(&pod)["workingDir"], "/a");
    }

    #[test]
    fn a_profile_keeps_the_operators_request_for_disk_unless_it_has_its_own() {
        let resources = |own: Value| {
            let operator =
                of_runner(json!({"resources": {"requests": {"memory": "1Gi", DISK: "4Gi"}}}));
            runner(&pod(operator, json!({"resources": own})).unwrap())["resources"].clone()
        };
        assert_eq!(
            resources(json!({"limits": {"cpu": 1}})),
            json!({"limits": {"cpu": 1}, "requests": {DISK: "4Gi"}})
        );
        assert_eq!(resources(json!({"limits": {DISK: "1Gi"}})), json!({"limits": {DISK: "1Gi"}}));
    }

    #[test]
    fn the_request_for_disk_gives_way_to_a_templates_limit() {
        let operator = of_runner(json!({"resources": {"requests": {DISK: "4Gi"}}}));
        let template = of_runner(json!({"resources": {"limits": {DISK: "1Gi"}}}));
        let pod = pod(operator, json!({"podTemplate": template})).unwrap();
        assert_eq!(runner(&pod)["resources"], json!({"requests": {}, "limits": {DISK: "1Gi"}}));
    }

    #[test]
    fn a_pod_is_in_no_mesh_and_has_a_fixed_user_unless_a_template_says_otherwise() {
        let plain = pod(json!({}), json!({})).unwrap();
        assert_eq!(plain["metadata"]["labels"]["sidecar.istio.io/inject"], "false");
        assert_eq!(plain["metadata"]["annotations"]["linkerd.io/inject"], "disabled");
        let template = json!({
            "metadata": {"labels": {"sidecar.istio.io/inject": "true"}},
            "spec": {"securityContext": {"runAsUser": null}},
        });
        let changed = pod(template, json!({})).unwrap();
        assert_eq!(changed["metadata"]["labels"]["sidecar.istio.io/inject"], "true");
        assert!(changed["spec"]["securityContext"].get("runAsUser").is_none());
    }

    #[test]
    fn a_template_that_changes_what_furrow_needs_is_refused_by_name() {
        for (template, field) in [
            (json!({"spec": {"restartPolicy": "Never"}}), "spec.restartPolicy"),
            (of_runner(json!({"command": ["sh"]})), "the runner's command"),
            (json!({"metadata": {"labels": {RUNNER: "other"}}}), RUNNER),
            (json!({"spec": "nonsense"}), "spec.restartPolicy"),
        ] {
            let refusal = pod(json!({}), json!({"podTemplate": template})).unwrap_err();
            assert!(refusal.contains(field), "{refusal}");
        }
    }
}
