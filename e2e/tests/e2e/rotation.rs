use std::fs;

use serde_json::{Value, json};

use crate::harness::{Postgres, Repository, Space, inline, shipped, until_eq, yaml};

/// A module that makes the Secret by itself is kept in step too, by the repair of drift.
const OWN_SECRET: &str = r#"
resource "kubernetes_secret_v1" "own" {
  metadata {
    name      = "own"
    namespace = "password"
  }
  data = { password = postgresql_role.shop.password }
}
"#;

#[test]
fn the_password_example_logs_in_is_restored_and_is_rotated_with_one_restart() {
    let postgres = Postgres::start("password");
    let space = Space::new("password");
    let module = shipped("examples/password/module/main.tf");
    let repository =
        Repository::new("password", &[("module/main.tf", &module), ("module/own.tf", OWN_SECRET)]);
    let [stack, deployment]: [Value; 2] =
        yaml(&shipped("examples/password/stack.yaml")).try_into().unwrap();
    space.put_config_map(
        "postgres",
        json!({"host": "127.0.0.1", "port": postgres.port.to_string()}),
    );
    space.put_secret("postgres-admin", json!({"PGUSER": "postgres", "PGSSLMODE": "disable"}));
    space.as_user("module", "edit");
    space.put_secret(
        "cluster",
        json!({"config": fs::read_to_string(space.account("module")).unwrap()}),
    );
    let mut spec = repository.spec(stack["spec"].clone());
    spec["cluster"] = json!({"kubeconfig": {"secretKeyRef": {"name": "cluster", "key": "config"}}});
    space.apply(&deployment);
    space.stack("shop-database", spec);
    space.ready_after("shop-database", 1);
    let first = space.secret("shop-database");
    assert!(postgres.admits(&first["url"]));

    for name in ["shop-database", "own"] {
        space.patch("secret", name, json!({"stringData": {"password": "by hand"}}));
    }
    until_eq(|| space.secret("shop-database"), first.clone());
    space.sync("shop-database");
    space.ready_after("shop-database", 2);
    assert_eq!(space.secret("own")["password"], first["password"]);

    space.furrow(&["rotate", "shop-database"]).ok();
    space.pending("shop-database");
    assert!(postgres.admits(&first["url"]));
    space.approve("shop-database");
    space.ready_after("shop-database", 3);
    let second = space.secret("shop-database");
    assert!(postgres.admits(&second["url"]) && !postgres.admits(&first["url"]));
    assert_eq!(space.secret("own")["password"], second["password"]);
    assert_eq!(space.get("deployment", "shop")["metadata"]["generation"], 2);
}

#[test]
fn a_rotation_comes_on_its_schedule_and_waits_for_its_approval() {
    let space = Space::new("scheduled");
    let module = r#"
resource "terraform_data" "key" {}
resource "terraform_data" "kept" {}
output "key" { value = terraform_data.key.id }
output "kept" { value = terraform_data.kept.id }
"#;
    let rotation = json!({"resources": ["terraform_data.key"], "interval": "2s"});
    space.stack(
        "s",
        inline(module, json!({"approval": "AutoUnlessDeleting", "rotation": rotation})),
    );
    let mut outputs = Vec::new();
    for applies in 1..=2 {
        let stack = space.wait("s", |stack| {
            stack["status"]["record"]["applies"] == applies
                && stack["status"]["pendingPlan"].is_string()
        });
        outputs.push(stack["status"]["outputs"].clone());
        space.approve("s");
    }
    assert_ne!(outputs[0]["key"], outputs[1]["key"]);
    assert_eq!(outputs[0]["kept"], outputs[1]["kept"]);
}
