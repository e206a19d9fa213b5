//! An image of one's own, volumes, and a shell in a pod.

use serde_json::json;
use xtask::image;

use crate::harness::{
    ECHO, ENGINES, Pods, Run, assert_has, inline, message, random_provider, scratch, tools,
};

const PET: &str = r#"resource "random_pet" "a" {}"#;

#[test]
fn an_image_without_furrow_or_a_c_library_plans_applies_and_has_a_shell() {
    let pods = Pods::shared();
    let space = pods.space("own-image");
    let container = json!({"name": "runner", "env": [{"name": "TF_VAR_ignored", "value": "1"}, {"name": "OWN", "value": "yes"}]});
    let template =
        json!({"metadata": {"labels": {"team": "own"}}, "spec": {"containers": [container]}});
    space.profile("own", json!({"image": image::OWN, "podTemplate": template}));
    let spec = json!({"approval": "Auto", "engine": {"name": "Terraform"}, "runnerProfile": {"name": "own"}});
    space.stack("a", inline(ECHO, spec));
    assert_eq!(space.ready_after("a", 1)["status"]["outputs"]["o"], "first");
    assert_eq!(space.list("pods", "team=own").len(), 1);

    let admin = space.as_user("admin", "furrow-admin");
    let script = "echo $OWN; test ! -e /usr/local/bin/furrow && terraform state rm terraform_data.echo; exit 7\n";
    space.furrow(&["suspend", "a"]).ok();
    let shell = admin.client("furrow", &["shell", "a"]).feed(script);
    assert_eq!(
        (shell.code, shell.stdout.lines().next()),
        (Some(7), Some("yes")),
        "{}",
        shell.stderr
    );
    assert!(!admin.furrow(&["state", "pull", "a"]).ok().contains("terraform_data"));
    assert_eq!(
        admin.client("furrow", &["shell", "a", "--", "cat"]).feed("through").ok(),
        "through"
    );
}

#[test]
fn state_and_providers_last_on_a_claim_and_a_torn_state_is_fixed() {
    let pods = Pods::shared();
    let space = pods.space("claimed");
    pods.claim(&space);
    let claim = json!({"claimName": "data"});
    // Only a provider that comes packed goes through the cache.
    let ((version, package), file) =
        (random_provider(&tools().mirror), scratch("claimed").join("package"));
    std::fs::write(&file, package).unwrap();
    let folder = "/volumes/claimed/claimed/programs/mirror/registry.opentofu.org/hashicorp/random";
    let name =
        format!("terraform-provider-random_{version}_{}.zip", furrow_programs::platform_name());
    pods.on_node(&format!("umask 0; mkdir -p {folder}"));
    pods.kubectl(&["cp", file.to_str().unwrap(), &format!("helper/helper:{folder}/{name}")]).ok();
    space.put_config_map(
        "cli",
        json!({"tofu": xtask::cli_config(&["/furrow/programs/mirror".as_ref()])}),
    );
    space.profile(
        "default",
        json!({"stateVolume": claim, "providerCache": claim, "isolation": "Run"}),
    );
    for ((engine, name), workspace) in ENGINES.into_iter().zip(["default", "dev"]) {
        let cli = json!({"configMapKeyRef": {"name": "cli", "key": name, "optional": true}});
        let spec = json!({"approval": "Auto", "engine": {"name": engine, "cliConfig": cli}, "workspace": workspace});
        space.stack(name, inline(PET, spec));
        assert_eq!(space.ready_after(name, 1)["status"]["state"]["backend"], "local");
    }
    let file = "/volumes/claimed/claimed/state/terraform/terraform.tfstate.d/dev/terraform.tfstate";
    let state = pods.on_node(&format!("cat {file}"));
    pods.on_node(&format!("truncate -s 40 {file}"));
    assert_has(&state, "random_pet");
    assert_has(&space.sync("terraform"), "No drift");
    assert_eq!(pods.on_node(&format!("cat {file}")), state);
    assert_eq!(space.list("secrets", "tfstate").len(), 0);
    assert_eq!(pods.on_node("ls /volumes/claimed/claimed/providers/packages").lines().count(), 1);

    // Without the volume the resources would be made again.
    space.profile("default", json!({"providerCache": claim}));
    assert_has(message(&space.wait_for("tofu", "StateConflict")), "furrow state push");
    assert_eq!(space.phases("tofu"), ["Applied"]);
}

#[test]
fn a_profile_in_another_namespace_needs_its_grant_and_runs_there() {
    let pods = Pods::shared();
    let (space, platform) = (pods.space("borrower"), pods.space("lender"));
    platform.profile("shared", json!({}));
    let profile = json!({"name": "shared", "namespace": "lender"});
    space.stack("a", inline(ECHO, json!({"approval": "Auto", "runnerProfile": profile})));
    space.wait_for("a", "ReferenceRefused");
    platform
        .kubectl(&[
            "annotate",
            "runnerprofile",
            "shared",
            "furrow.dev/allow-references-from=borrower",
        ])
        .ok();
    space.ready_after("a", 1);
    assert_eq!((space.runners().len(), platform.runners().len()), (0, 1));
}
