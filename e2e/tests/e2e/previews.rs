//! `furrow preview`.

use std::fs;

use serde_json::json;

use crate::harness::*;

#[test]
fn a_checkout_is_planned_with_the_real_state_and_inputs_by_whoever_has_the_right_and_changes_nothing()
 {
    let (space, repository) =
        (Space::new("previewed"), Repository::new("previewed", &[("app/main.tf", ECHO)]));
    space.put_secret("key", json!({"v": "hunter2-is-secret"}));
    let checkout = scratch("previewed-checkout");
    command("git").arg("clone").arg(&repository.folder).arg(&checkout).run().ok();
    let added = "resource \"terraform_data\" \"added\" { input = [terraform_data.echo.id, var.v] }";
    fs::write(checkout.join("app/untracked.tf"), added).unwrap();
    // This takes several Queries.
    let noise =
        Vec::from_iter((0..80_000u32).flat_map(|count| sha256(&count.to_be_bytes()).into_bytes()));
    fs::write(checkout.join("noise"), noise).unwrap();
    let preview = |user: &Space, name: &str| {
        user.client("furrow", &["preview", name]).current_dir(checkout.join("app")).run()
    };
    let developer = space.with_verbs("developer", &["get", "list"]);

    for (backend, name) in space.both_backends("s").into_iter().zip(["held", "own"]) {
        let spec = json!({"path": "app", "backend": backend, "approval": "Auto", "varsFrom": [{"secretRef": {"name": "key"}}]});
        space.stack(name, repository.spec(spec));
        space.ready_after(name, 1);
        assert_has(
            &preview(&developer, name).refused(),
            "needs the right to create stacks/preview",
        );
        space
            .kubectl(&[
                "create",
                "role",
                name,
                "--verb=create",
                "--resource=stacks.furrow.dev/preview",
                "--resource-name",
                name,
            ])
            .ok();
        space
            .kubectl(&[
                "create",
                "rolebinding",
                name,
                "--role",
                name,
                "--serviceaccount=previewed:developer",
            ])
            .ok();

        let (ids, shown) = (space.ids(name), preview(&developer, name).ok());
        assert_has(&shown, "+ terraform_data.added");
        assert_has(&shown, &ids["terraform_data.echo"]);
        assert!(!shown.contains("hunter2"), "{shown}");
        assert_eq!((space.ids(name), space.phases(name)), (ids, vec!["Applied".into()]));
        assert_eq!(
            space.audit(&[name, "--event", "Previewed"])[0]["by"],
            "system:serviceaccount:previewed:developer"
        );
    }
    fs::write(
        checkout.join("app/untracked.tf"),
        "resource \"terraform_data\" \"added\" { input = var.missing }",
    )
    .unwrap();
    assert_has(&preview(&space, "held").refused(), "undeclared input variable");
    fs::remove_file(checkout.join("app/untracked.tf")).unwrap();
    assert_has(&preview(&space, "held").ok(), "No changes");
    assert!(
        space
            .list("configmaps", "")
            .iter()
            .all(|one| !one["metadata"]["name"].to_string().contains("-local-"))
    );
}
