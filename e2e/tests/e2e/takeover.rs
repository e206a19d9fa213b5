use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{
    Cluster, ENGINES, Gate, Output, Process, Run, Space, assert_has, inline, message, scratch,
    until_eq,
};

pub const PET: &str =
    "resource \"random_pet\" \"p\" {}\noutput \"pet\" { value = random_pet.p.id }\n";

/// A plain engine in a folder of its own, on the `kubernetes` backend.
pub struct ByHand<'a> {
    space: &'a Space,
    program: &'a str,
    folder: PathBuf,
}

impl<'a> ByHand<'a> {
    pub fn new(space: &'a Space, program: &'a str, suffix: &str, module: &str) -> Self {
        let folder = scratch(&format!("by-hand-{}-{program}-{suffix}", space.name));
        let backend = json!({"terraform": {"backend": {"kubernetes": {"secret_suffix": suffix, "namespace": space.name}}}});
        std::fs::write(folder.join("backend.tf.json"), backend.to_string()).unwrap();
        std::fs::write(folder.join("main.tf"), module).unwrap();
        let by_hand = Self { space, program, folder };
        by_hand.run(&["init"]).ok();
        by_hand
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.space.command(self.program).current_dir(&self.folder).args(args).run()
    }

    #[track_caller]
    pub fn assert_no_changes(&self) {
        assert_has(&self.run(&["plan", "-no-color", "-detailed-exitcode"]).ok(), "No changes");
    }
}

fn auto(module: &str, engine: &str) -> Value {
    inline(module, json!({"approval": "Auto", "engine": {"name": engine}}))
}

#[test]
fn once_furrow_is_stopped_plain_engines_find_no_changes_and_furrow_then_goes_on() {
    let mut cluster = Cluster::own("handover", &[]);
    let space = Space::within(&cluster, "handover");
    for (engine, name) in ENGINES {
        space.stack(name, auto(PET, engine));
    }
    let pets = ENGINES.map(|(_, name)| space.ready(name)["status"]["outputs"]["pet"].clone());
    assert_has(
        &space.command("furrow").arg("up").arg("--dir").arg(&cluster.folder).run().refused(),
        "another furrow",
    );
    assert_eq!(cluster.up.end(Signal::INT), Some(0));
    assert!(!cluster.kubeconfig().exists());

    cluster.restart(Signal::TERM, &["--no-controller"]);
    for ((_, program), pet) in ENGINES.into_iter().zip(&pets) {
        let by_hand = ByHand::new(&space, program, program, PET);
        by_hand.assert_no_changes();
        assert_eq!(by_hand.run(&["output", "-json", "pet"]).json(), *pet);
    }

    cluster.restart(Signal::TERM, &[]);
    for (_, name) in ENGINES {
        assert_eq!(space.sync(name), "No drift\n");
        assert_eq!(space.phases(name), ["Applied"]);
    }
}

#[test]
fn state_that_plain_engines_made_is_taken_over_and_their_later_writes_are_adopted() {
    let space = Space::new("takeover");
    for (engine, name) in ENGINES {
        let by_hand = ByHand::new(&space, name, name, PET);
        by_hand.run(&["apply", "-auto-approve"]).ok();
        space.stack(name, auto(PET, engine));
        assert_eq!(
            space.ready(name)["status"]["outputs"]["pet"],
            by_hand.run(&["output", "-json", "pet"]).json()
        );

        by_hand.run(&["apply", "-auto-approve", "-replace=random_pet.p"]).ok();
        let pet = by_hand.run(&["output", "-json", "pet"]).json();
        until_eq(|| space.ready(name)["status"]["outputs"]["pet"].clone(), pet.clone());

        space.kubectl(&["delete", "secret", &format!("tfstate-default-{name}")]).ok();
        until_eq(|| space.get("secret", &format!("tfstate-default-{name}")).is_null(), false);
        assert_eq!(by_hand.run(&["output", "-json", "pet"]).json(), pet);
        assert_eq!(space.runs(name).len(), 0);
    }
}

#[test]
fn furrow_and_a_plain_engine_exclude_each_other_through_the_lease() {
    let space = Space::new("lease");
    let gate = Gate::new("lease");
    space.stack("ours", auto(&gate.module, "OpenTofu"));
    gate.entered();
    let by_hand = ByHand::new(&space, "tofu", "unused", &gate.module);
    let init =
        by_hand.run(&["init", "-reconfigure", "-lock=false", "-backend-config=secret_suffix=ours"]);
    let refusal = if init.code == Some(0) {
        by_hand.run(&["plan", "-no-color"]).refused()
    } else {
        init.refused()
    };
    assert_has(&refusal, "furrow");
    gate.open();
    space.ready("ours");

    let gate = Gate::new("lease-theirs");
    let by_hand = ByHand::new(&space, "tofu", "theirs", &gate.module);
    let mut command = space.command("tofu");
    let mut apply = Process::start(
        command.current_dir(&by_hand.folder).args(["apply", "-auto-approve"]),
        &by_hand.folder.join("log"),
    );
    gate.entered();
    space.stack("theirs", auto(&gate.module, "OpenTofu"));
    assert_has(message(&space.wait_for("theirs", "StateLocked")), "furrow state unlock");
    gate.open();
    assert_eq!(apply.wait(), Some(0));
    space.ready_after("theirs", 0);
    assert_eq!(gate.made(), 1);
}

#[test]
#[ignore = "long"]
fn a_state_too_large_for_a_secret_is_held_and_a_plain_engine_fails_on_it() {
    let space = Space::new("large");
    let module = "resource \"random_bytes\" \"noise\" {\n count = 4\n length = 250000\n}\n";
    // Terraform splits such a state over several Secrets.
    let by_hand = ByHand::new(&space, "terraform", "large", module);
    by_hand.run(&["apply", "-auto-approve"]).ok();
    assert!(!space.get("secret", "tfstate-default-large-part-1").is_null());
    space.stack("large", auto(module, "Terraform"));
    space.ready_after("large", 0);

    space.edit("large", inline(&format!("{module}{PET}"), json!({})));
    space.ready_after("large", 1);
    by_hand.run(&["plan"]).refused();
    assert_eq!(space.sync("large"), "No drift\n");
}
