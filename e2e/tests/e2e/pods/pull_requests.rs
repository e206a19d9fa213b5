//! Unmerged code in pods, and webhooks at two replicas.

use serde_json::json;
use xtask::image;

use crate::harness::{Gitea, Pods, Process, assert_has, forwarded, scratch, send, until, until_eq};
use crate::pull_requests::module;

#[test]
#[ignore = "long"]
fn a_fork_is_planned_on_a_word_under_its_own_profile_in_a_pod_that_serves_nothing_else() {
    let own = module("${abspath(path.module)}");
    // Gitea comes first, so that no other test waits for its start.
    let gitea = Gitea::start("pull-pods", &[("main.tf", &own)]);
    let pods = Pods::alone();
    // Only a controller outside the cluster reaches this machine's loopback.
    pods.stand_aside();
    let (space, folder) = (pods.space("pull-pods"), scratch("pull-pods-controller"));
    let mut furrow = pods.command("furrow");
    furrow
        .args([
            "controller",
            "--watch-namespace",
            &space.name,
            "--runner-image",
            image::FURROW,
            "--dir",
        ])
        .arg(&folder);
    let controller = Process::start(&mut furrow, &folder.join("log"));
    pods.claim(&space);
    let cache = json!({"claimName": "data"});
    let env = json!({"spec": {"containers": [{"name": "runner", "env": [{"name": "WHO", "value": "unmerged"}]}]}});
    space.profile("default", json!({"providerCache": cache}));
    space.profile("unmerged", json!({"providerCache": cache, "podTemplate": env}));
    gitea.let_in(&space, "owner");
    let hook = "echo \"as ${WHO:-merged} in $(cat /proc/sys/kernel/hostname), caches: $(grep -c /furrow/providers /proc/mounts)\"";
    let pulls = json!({"runnerProfile": {"name": "unmerged"}, "mergeApproves": true});
    space.stack("s", gitea.spec("", json!({"pullRequests": pulls, "hooks": {"beforePlan": hook}})));
    space.approve("s");
    space.ready("s");
    let (warm, said) = (space.runners(), |args: &[&str]| {
        let log = space.furrow(&[&["logs", "s"], args].concat()).ok();
        log.lines().find(|line| line.starts_with("as ")).unwrap().to_owned()
    });
    assert_eq!(said(&[]), format!("as merged in {}, caches: 1", warm[0]));

    gitea.fork();
    let mut seen = Vec::new();
    for name in ["one", "two"] {
        let head = gitea.push(
            "reader",
            "theirs",
            &[("more.tf", &format!("resource \"terraform_data\" \"{name}\" {{}}\n"))],
        );
        let pull = if seen.is_empty() { gitea.open("reader", "reader:theirs") } else { 1 };
        gitea.comment(pull, &["This is from a fork", &head]);
        gitea.say("writer", pull, &format!("/furrow plan {head}"));
        until_eq(|| gitea.status(&head), "furrow/plan success");
        gitea.comment(
            pull,
            &["| `stack/s` | Planned | 1 to create |", &format!("terraform_data.{name}")],
        );
        seen.push(said(&["--pull-request=1"]));
        until_eq(|| space.runners(), warm.clone());
    }
    assert!(
        seen.iter().all(|one| one.starts_with("as unmerged in ") && one.ends_with("caches: 0"))
            && seen[0] != seen[1],
        "{seen:?}"
    );
    gitea.merge(1, "merge");
    assert_has(&gitea.comment(1, &["| `stack/s` | Applied |"]), "approved by owner with the merge");
    drop((space, controller));
    pods.install(&[]);
}

#[test]
fn a_replica_that_stands_by_passes_a_webhook_on_to_the_leader() {
    let pods = Pods::alone();
    let space = pods.space("pod-webhooks");
    space.put_secret("hook", json!({"token": "right"}));
    space.stack("s", json!({"source": {"git": {"url": "http://127.0.0.1:1/shop/infra.git", "webhookSecretRef": {"name": "hook"}}}}));
    assert_has(
        &space.wait_for("s", "SourceUnavailable")["status"]["warnings"].to_string(),
        "takes no webhooks",
    );
    pods.install(&["--set", "webhooks.enabled=true"]);
    let behind = [
        "get",
        "endpointslices",
        "-l",
        "kubernetes.io/service-name=furrow-webhooks",
        "-o",
        "jsonpath={..targetRef.name}",
    ];
    let replicas = until(|| {
        Some(pods.kubectl(&behind).ok())
            .filter(|names| names.split(' ').count() == 2)
            .ok_or("no two endpoints".into())
    });
    for pod in replicas.split(' ') {
        let mut kubectl = pods.command("kubectl");
        kubectl.args(["-n", "furrow-system"]);
        forwarded(kubectl, pod, 8080, |address| {
            let post = |token| {
                send(
                    "POST",
                    &format!("http://{address}/webhooks/pod-webhooks/hook"),
                    &[("x-gitlab-token", token)],
                    "{}",
                )
            };
            until_eq(
                || post("right"),
                (202, "Stacks and Releases on this repository: 1\n".to_owned()),
            );
            assert_eq!(post("wrong").0, 401);
        });
    }
}
