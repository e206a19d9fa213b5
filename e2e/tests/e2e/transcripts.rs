//! Applies whose transcript or last state can't be taken at its word.

use std::fs;

use serde_json::{Value, json};

use crate::harness::processes::kill;
use crate::harness::{Gate, Run, Space, assert_has, command, inline, scratch};

#[test]
#[ignore = "long"]
fn a_kill_after_opentofu_has_written_a_moved_resource_twice_destroys_nothing() {
    let (space, gate) = (Space::new("moved-twice"), Gate::new("moved-twice"));
    let resource =
        |name: &str, body: &str| format!("resource \"terraform_data\" \"{name}\" {{\n{body}\n}}\n");
    let first = resource("a", "input = 1")
        + &resource("b", "triggers_replace = 1")
        + &resource("c", "triggers_replace = 1")
        + &resource("d", "input = 1");
    space.stack("s", inline(&first, json!({"approval": "Auto", "retry": {"interval": "1s"}})));
    space.ready_after("s", 1);
    let state =
        || serde_json::from_str::<Value>(&space.furrow(&["state", "pull", "s"]).ok()).unwrap();
    let id = state()["resources"][0]["instances"][0]["attributes"]["id"].clone();

    // OpenTofu writes a state only when a resource completes 20 seconds after its last write.
    let second = [
        resource("a2", "input = 2"),
        resource("b2", "triggers_replace = 2"),
        resource("c2", "triggers_replace = 2\nlifecycle { create_before_destroy = true }"),
        resource("d", "count = 2\ninput = 2"),
        String::from_iter(["a", "b", "c"].map(|name| {
            format!("moved {{\n from = terraform_data.{name}\n to = terraform_data.{name}2\n}}\n")
        })),
        resource("slow", "provisioner \"local-exec\" { command = \"sleep 21\" }"),
        resource("gated", &format!("depends_on = [terraform_data.slow]\n{}", gate.provisioner)),
    ];
    space.edit("s", inline(&second.concat(), json!({})));
    kill(gate.entered());
    gate.open();
    space.wait_for("s", "ResourcesInDoubt");
    space.announced("Finished moving terraform_data.a to terraform_data.a2");
    let resources = state()["resources"].as_array().unwrap().clone();
    assert_eq!(
        Vec::from_iter(resources.iter().map(|one| &one["name"])),
        ["a2", "b2", "c2", "d", "slow"]
    );
    assert_eq!(resources[0]["instances"][0]["attributes"]["id"], id);
    let counted = resources[3]["instances"].as_array().unwrap();
    assert_eq!(Vec::from_iter(counted.iter().map(|one| &one["index_key"])), [0, 1]);
}

#[test]
fn on_a_disk_that_fills_every_resource_is_in_the_state_or_in_doubt() {
    let folder = scratch("full-disk");
    let (disk, world) = (folder.join("disk"), folder.join("world"));
    [&disk, &world].iter().for_each(|made| fs::create_dir(made).unwrap());
    // Each resource takes whatever room has come free.
    let module = format!(
        "resource \"terraform_data\" \"r\" {{\n count = 20\n provisioner \"local-exec\" {{\n \
         command = \"mktemp -p '{}'; cat /dev/zero >>'{}/filler' || true\"\n }}\n}}",
        world.display(),
        disk.display()
    );
    fs::write(
        folder.join("stack.json"),
        Space::manifest("s", inline(&module, json!({}))).to_string(),
    )
    .unwrap();
    // Only the runner's folder is on the small disk, which lasts as long as this namespace of mounts.
    let script = "mount -t tmpfs -o size=16m tmpfs disk && mkdir -p .furrow/default/s && ln -s ../../../disk .furrow/default/s/runners || exit 9
        furrow apply --yes -f stack.json; rm disk/filler; furrow apply --yes -f stack.json; furrow recover s -f stack.json </dev/null";
    let ran = command("unshare")
        .current_dir(&folder)
        .args(["--map-root-user", "--mount", "sh", "-c", script])
        .run();
    assert_has(&ran.stderr, "Failed to save state");
    assert_eq!(fs::read_dir(&world).unwrap().count(), 20, "{}", ran.stderr);
    let state =
        fs::read_to_string(folder.join(".furrow/default/s/default.tfstate")).unwrap_or_default();
    for index in 0..20 {
        let is_in_doubt = ran.stdout.contains(&format!("terraform_data.r[{index}] was"));
        assert!(
            is_in_doubt || state.contains(&format!("\"index_key\":{index},")),
            "{index}: {}{}",
            ran.stdout,
            ran.stderr
        );
    }
}
