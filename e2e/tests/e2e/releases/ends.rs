//! A Helm that is killed, or is someone else's.

use serde_json::json;

use super::{APP, IDLE};
use crate::harness::{
    Cluster, Process, SETTINGS, Space, assert_has, chart, chart_folder, message, processes, until,
    until_eq,
};

/// With no pods to be had, Helm waits for this for ever.
fn stuck() -> String {
    SETTINGS.to_owned() + &IDLE.replace("replicas: 0", "replicas: 1")
}

/// The runner that is upgrading a release in this namespace, and its Helm.
fn upgrading(space: &Space) -> Option<(i32, i32)> {
    let own = format!("HELM_NAMESPACE={}", space.name);
    let is_own = |helm: &i32| {
        let env = std::fs::read(format!("/proc/{helm}/environ")).unwrap_or_default();
        env.split(|byte| *byte == 0).any(|entry| entry == own.as_bytes())
    };
    // The shared Furrow is the child of a shell.
    let furrow = processes::child(Cluster::shared().up.id(), "furrow")?;
    let mut runners = processes::children(furrow, "runner").into_iter();
    runners.find_map(|runner| Some((runner, processes::child(runner, "upgrade").filter(is_own)?)))
}

#[test]
fn after_helm_or_its_runner_is_killed_in_an_upgrade_the_next_run_succeeds() {
    let space = Space::new("killed-helm");
    space.release(chart(SETTINGS, json!({"approval": "Auto", "retry": {"interval": "1h"}})));
    space.ready_after(APP, 1);
    for (round, with_runner) in [(1, false), (2, true)] {
        space.edit(APP, chart(&stuck(), json!({})));
        space.wait(APP, |release| message(release) == "Waiting for Deployment/web (0 of 1 ready)");
        let (runner, helm) = until(|| upgrading(&space).ok_or("no helm".into()));
        assert!((!with_runner || processes::kill(runner)) && processes::kill(helm));
        space.wait_for(APP, if with_runner { "RunnerLost" } else { "RolloutFailed" });
        until_eq(|| space.phases(APP).pop().unwrap(), "Failed");
        assert_eq!(
            space.revisions().pop().unwrap(),
            if with_runner { "pending-upgrade" } else { "failed" }
        );

        space.edit(APP, chart(&[SETTINGS, IDLE].concat(), json!({"values": {"v": round}})));
        space.ready_after(APP, 1 + 2 * round);
        assert_eq!(space.setting(), round.to_string());
    }
    assert_eq!(space.revisions(), ["superseded", "failed", "superseded", "failed", "deployed"]);
}

#[test]
fn a_helm_that_a_person_runs_is_waited_for_until_the_timeout() {
    let (space, folder) = (Space::new("their-helm"), chart_folder("their-helm", &stuck()));
    let mut theirs = Process::start(
        &mut space.client("helm", &["install", "app", folder.to_str().unwrap(), "--wait"]),
        &folder.with_extension("log"),
    );
    until(|| space.get("deployment", "web").as_object().map(drop).ok_or("it has not begun".into()));
    space.release(chart(SETTINGS, json!({"approval": "Auto"})));
    assert_has(
        message(&space.wait_for(APP, "StateLocked")),
        "pending-install, and is not Furrow's",
    );
    theirs.end(rustix::process::Signal::KILL);
    space.edit(APP, json!({"timeout": "1s", "wait": false}));
    // Their Deployment is not in this chart.
    assert_has(message(&space.wait_for(APP, "AwaitingApproval")), "were there before");
    space.furrow(&["approve", "app", "--plan", &space.pending(APP)]).ok();
    space.ready_after(APP, 1);
    assert_eq!(space.revisions().pop().unwrap(), "deployed");
}

#[test]
fn a_cancelled_rollout_fails_and_its_change_stays_pending() {
    let space = Space::new("cancelled-helm");
    space.release(chart(&stuck(), json!({})));
    space.furrow(&["approve", "app", "--plan", &space.pending(APP)]).ok();
    space.wait(APP, |release| message(release).starts_with("Waiting for Deployment/web"));
    space.furrow(&["cancel", "app"]).ok();
    space.wait_for(APP, "Cancelled");
    space.sync(APP);
    assert_eq!(
        space.planned(),
        ["~ release/app (update)", r#"~ status = "failed" -> "deployed""#, "1 to update"]
    );
}

#[test]
fn a_failed_install_is_made_again_and_what_only_a_failed_revision_had_goes() {
    let space = Space::new("failed-install");
    let with = |extra: &str| stuck() + "---\n" + &SETTINGS.replace("{{ .Release.Name }}", extra);
    let good = SETTINGS.replace(r#".Values.v | default "first""#, ".Release.IsInstall");
    for (applies, extra, is_install) in [(2, "one", "true"), (4, "two", "false")] {
        space.release(chart(
            &with(extra),
            json!({"approval": "Auto", "timeout": "2s", "retry": {"interval": "1h"}}),
        ));
        space.wait_for(APP, "RolloutFailed");
        space.release(chart(&good, json!({"approval": "Manual"})));
        assert_has(&space.planned().join("\n"), &format!("- ConfigMap/{extra} (delete)"));
        space.approve(APP);
        space.ready_after(APP, applies);
        assert_eq!(space.setting(), is_install);
        assert!(
            space.get("configmap", extra).is_null() && space.get("deployment", "web").is_null()
        );
    }
}
