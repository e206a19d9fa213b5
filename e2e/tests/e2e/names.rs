use std::collections::BTreeSet;

use serde_json::json;

use crate::harness::{ECHO, ENGINES, Space, inline};
use crate::takeover::ByHand;

#[test]
fn long_names_and_names_that_end_in_a_number_have_separate_state_on_both_engines() {
    for (engine, program) in ENGINES {
        let space = Space::new(&format!("names-{program}"));
        let names =
            [format!("{}a", "x".repeat(199)), format!("{}b", "x".repeat(199)), "app-1".into()];
        let module = |name: &str| ECHO.replace("first", name);
        for name in &names {
            space.stack(
                name,
                inline(&module(name), json!({"approval": "Auto", "engine": {"name": engine}})),
            );
        }
        let mut secrets = BTreeSet::new();
        for name in &names {
            let status = &space.ready_after(name, 1)["status"];
            assert_eq!(status["outputs"]["o"], *name);
            assert_eq!(space.runs(name)[0]["spec"]["plan"]["summary"]["create"], 1);
            assert!(secrets.insert(status["state"]["secret"].to_string()));
            ByHand::new(
                &space,
                program,
                status["state"]["secretSuffix"].as_str().unwrap(),
                &module(name),
            )
            .assert_no_changes();
        }
    }
}

#[test]
fn workspaces_and_names_that_would_run_together_have_separate_state() {
    let space = Space::new("workspaces");
    let module = "resource \"terraform_data\" \"t\" { input = terraform.workspace }\noutput \"o\" { value = terraform_data.t.output }";
    let pairs = [("b-c", "a", "OpenTofu"), ("c", "a-b", "Terraform"), ("d", "Prod_1", "OpenTofu")];
    for (name, workspace, engine) in pairs {
        space.stack(
            name,
            inline(
                module,
                json!({"approval": "Auto", "workspace": workspace, "engine": {"name": engine}}),
            ),
        );
    }
    let secrets = pairs.map(|(name, workspace, _)| {
        let status = &space.ready_after(name, 1)["status"];
        assert_eq!(status["outputs"]["o"], workspace);
        status["state"]["secret"].as_str().unwrap().to_owned()
    });
    assert_eq!(secrets[0], "tfstate-a-b-c");
    assert_ne!(secrets[1], secrets[0]);
}
