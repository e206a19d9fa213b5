use serde_json::json;

use crate::harness::{ECHO, ENGINES, Repository, Space, assert_has, calls, until};

fn greeting(word: &str) -> String {
    format!("variable \"who\" {{}}\noutput \"greeting\" {{ value = \"{word}, ${{var.who}}!\" }}\n")
}

#[test]
fn a_push_becomes_an_output_in_a_secret_and_a_new_commit_changes_it() {
    let space = Space::new("hello");
    let repository = Repository::new("hello", &[("app/main.tf", &greeting("Hello"))]);
    for (engine, name) in ENGINES {
        space.stack(name, repository.spec(json!({
            "path": "app", "approval": "Auto", "engine": {"name": engine},
            "vars": [{"name": "who", "value": "audience"}], "outputs": {"secret": {"name": name}},
        })));
    }
    for (engine, name) in ENGINES {
        let status = &space.ready(name)["status"];
        assert_eq!(space.secret(name), [("greeting".into(), "Hello, audience!".into())].into());
        assert_eq!(status["outputs"], json!({"greeting": "Hello, audience!"}));
        assert_eq!(status["engine"]["name"], engine);
        assert_eq!(space.furrow(&["outputs", name, "greeting"]).ok(), "Hello, audience!\n");
    }
    let table = space.kubectl(&["get", "stacks"]).ok();
    let rows: Vec<String> =
        table.lines().map(|row| row.split_whitespace().collect::<Vec<_>>().join(" ")).collect();
    assert_eq!(rows[0], "NAME READY STATUS REVISION AGE");
    assert_has(&rows[2], &format!("tofu True No drift {}", repository.revision()));
    assert_has(&space.furrow(&["get", "stack/tofu"]).ok(), "No drift");
    space.announced("approved by the Auto policy");

    let revision = repository.commit(&[("app/main.tf", &greeting("Goodbye"))]);
    for (_, name) in ENGINES {
        assert_eq!(space.ready_after(name, 2)["status"]["revision"], revision);
        assert_eq!(space.secret(name)["greeting"], "Goodbye, audience!");
    }
}

#[test]
fn a_check_with_nothing_new_is_one_engine_process_and_leaves_no_trace() {
    let space = Space::new("idle");
    let repository = Repository::new(
        "idle",
        &[("main.tf", &format!("{ECHO}resource \"random_pet\" \"p\" {{}}"))],
    );
    for (engine, program) in ENGINES {
        let name = format!("idle-{program}");
        space.stack(
            &name,
            repository.spec(
                json!({"approval": "Auto", "engine": {"name": engine}, "driftInterval": "2s"}),
            ),
        );
        let before = space.ready(&name);
        let stored = || {
            let versions =
                "-o=custom-columns=NAME:.metadata.name,VERSION:.metadata.resourceVersion";
            let all =
                space.kubectl(&["get", "secrets,configmaps,runs,leases", "-A", versions]).ok();
            all.lines()
                .filter(|line| line.contains(&name))
                .map(|line| line.split_whitespace().collect())
                .collect::<Vec<String>>()
        };
        let (stored_before, folder) = (stored(), format!("/stacks/{name}-"));
        // Of four checks seen from here on, the last two began after the calls were counted.
        let (mut checks, seen) = (Vec::new(), calls(&folder).len());

        until(|| {
            let now = space.get("stack", &name);
            assert_eq!(now["status"]["conditions"], before["status"]["conditions"]);
            checks.push(now["status"]["record"]["check"]["at"].clone());
            checks.dedup();
            if checks.len() > 3 { Ok(()) } else { Err("no more checks".into()) }
        });
        let since = calls(&folder).split_off(seen);
        assert!(
            since.len() >= 2 && since.iter().all(|call| call.contains(&format!("{program} plan "))),
            "{since:#?}"
        );
        assert_eq!(stored(), stored_before);

        space.edit(&name, json!({"driftInterval": "1h"}));
        space.ready(&name);
        let seen = calls(&folder).len();
        space.sync(&name);
        assert_eq!(calls(&folder).len(), seen + 1);
    }
}
