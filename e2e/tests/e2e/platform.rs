//! The example in `examples/platform`.

use std::fs;

use serde_json::json;

use crate::harness::*;

#[test]
#[ignore = "long"]
fn the_example_platform_is_applied_in_order_and_its_outputs_reach_the_chart() {
    let (space, moto) = (Space::new("platform"), Moto::start("platform"));
    let (example, repository) = (
        xtask::root().join("examples/platform"),
        Repository::new("platform", &[("README.md", "")]),
    );
    command("cp").arg("-r").arg(example.join(".")).arg(&repository.folder).run().ok();
    repository.commit(&[]);
    let [(_, config), (_, endpoint), ..] = moto.env();
    // The tests have the `aws` provider only under Terraform's registry.
    let manifests = fs::read_to_string(example.join("platform.yaml"))
        .unwrap()
        .replace("https://example.com/infra.git", repository.folder.to_str().unwrap())
        .replace("http://127.0.0.1:5000", &format!("{endpoint}\n  TF_CLI_CONFIG_FILE: {config}"))
        .replace("      path: modules/", "      engine: {name: Terraform}\n      path: modules/");
    space.client("kubectl", &["apply", "-f", "-"]).feed(&manifests).ok();

    space.ready_after("storage-prod", 1);
    space.ready_after("network-prod", 1);
    space.wait_for("database-prod", "AwaitingApproval");
    space.furrow(&["approve", "database-prod", "--plan", &space.pending("database-prod")]).ok();
    space.kubectl(&["wait", "stackset/shop", "--for=condition=Ready", "--timeout=10m"]).ok();
    let settings = &space.get("configmap", "shop-prod")["data"];
    assert_eq!(
        (&settings["BUCKET"], &settings["ROLE"]),
        (&json!("shop-prod-uploads"), &json!("arn:aws:iam::123456789012:role/shop-prod"))
    );
    assert_has(settings["PGHOST"].as_str().unwrap(), "eu-central-1.rds.amazonaws.com");
    assert_eq!(space.secret("shop-prod")["PGPASSWORD"].len(), 24);
}
