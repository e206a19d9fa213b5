use serde_json::json;

use crate::harness::{ECHO, ENGINES, Repository, Space, assert_has, inline, message, until_eq};

#[test]
fn each_mistake_is_named_and_recovers_once_fixed_while_other_stacks_carry_on() {
    let space = Space::new("mistakes");
    let needs_size = format!("{ECHO}variable \"size\" {{}}\n");
    let repository = Repository::new(
        "mistakes",
        &[
            ("good/main.tf", ECHO),
            ("syntax/main.tf", "locals {\n  a = 1\n  b = = 2\n}\n"),
            ("variable/main.tf", &needs_size),
        ],
    );
    // With retries an hour apart, only being woken can explain a recovery.
    let spec = |path: &str| {
        repository.spec(json!({"path": path, "approval": "Auto", "retry": {"interval": "1h", "maxInterval": "1h"}}))
    };
    for name in ["good", "path", "branch", "input"] {
        let mut spec = spec(if name == "path" { "later" } else { "good" });
        match name {
            "branch" => spec["source"]["git"]["branch"] = json!("release"),
            "input" => {
                spec["vars"] = json!([{"name": "v", "valueFrom": {"secretKeyRef": {"name": "later", "key": "k"}}}])
            }
            _ => {}
        }
        space.stack(name, spec);
    }
    let named =
        |name: &str, reason, words| assert_has(message(&space.wait_for(name, reason)), words);
    for (engine, program) in ENGINES {
        for path in ["syntax", "variable"] {
            let mut spec = spec(path);
            spec["engine"] = json!({"name": engine});
            spec["varsFrom"] = json!([{"configMapRef": {"name": "later", "optional": true}}]);
            space.stack(&format!("{path}-{program}"), spec);
        }
        named(&format!("syntax-{program}"), "InitFailed", "syntax/main.tf:3: Invalid expression");
        named(
            &format!("variable-{program}"),
            "PlanFailed",
            "variable/main.tf:5: No value for required variable",
        );
        named(&format!("variable-{program}"), "PlanFailed", "\"size\" is not set");
    }
    named("branch", "RevisionNotFound", "no branch \"release\"");
    named("path", "PathNotFound", "no folder \"later\"");
    named("input", "InputNotFound", "no Secret \"later\", which variable \"v\" needs");
    assert_has(&space.furrow(&["logs", "syntax-tofu"]).ok(), "Error: syntax/main.tf:3");
    let warnings = || space.kubectl(&["get", "events", "--field-selector=type=Warning"]).ok();
    until_eq(|| warnings().contains("PathNotFound"), true);
    space.ready("good");

    repository.commit(&[("syntax/main.tf", ECHO), ("later/main.tf", ECHO)]);
    repository.git(&["branch", "release"]).ok();
    space.put_config_map("later", json!({"size": "1"}));
    space.put_secret("later", json!({"k": "value"}));
    for name in [
        "syntax-tofu",
        "syntax-terraform",
        "variable-tofu",
        "variable-terraform",
        "branch",
        "path",
        "input",
    ] {
        space.ready_after(name, 1);
    }
}

#[test]
fn a_repository_that_goes_away_is_named_and_is_found_again() {
    let space = Space::new("unreachable");
    let repository = Repository::new("unreachable", &[("main.tf", ECHO)]);
    space.stack("s", repository.spec(json!({"approval": "Auto"})));
    space.ready("s");
    let aside = repository.folder.with_extension("aside");
    std::fs::rename(&repository.folder, &aside).unwrap();
    assert_has(
        message(&space.wait_for("s", "SourceUnavailable")),
        "does not appear to be a git repository",
    );
    std::fs::rename(&aside, &repository.folder).unwrap();
    space.ready_after("s", 1);
}

#[test]
fn inline_files_cannot_leave_their_folder() {
    let space = Space::new("escape");
    let mut spec = inline(ECHO, json!({}));
    spec["source"]["inline"]["../escape.tf"] = json!("");
    space.stack("s", spec);
    assert_has(message(&space.wait_for("s", "InvalidSpec")), "\"../escape.tf\"");
}
