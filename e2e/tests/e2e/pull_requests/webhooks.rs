//! Webhooks, with polls too far apart to matter.

use hmac::{Hmac, KeyInit, Mac};
use serde_json::json;

use super::{module, output};
use crate::harness::{Cluster, Gitea, Space, calls, free_port, send, until_eq};

#[test]
fn a_signed_webhook_brings_a_push_or_a_pull_request_at_once_and_any_other_does_nothing() {
    let gitea = Gitea::start("webhooks", &[("main.tf", &module("first"))]);
    let address = format!("127.0.0.1:{}", free_port());
    let cluster = Cluster::own("webhooks", &["--webhook-address", &address]);
    let (space, other) = (Space::within(&cluster, "hooked"), Space::within(&cluster, "unhooked"));
    gitea.let_in(&space, "owner");
    for (space, name) in [(&space, "hook"), (&space, "unnamed"), (&other, "hook")] {
        space.put_secret(name, json!({"token": "right\n"}));
    }
    let mut spec = gitea.spec("", json!({"approval": "Auto"}));
    spec["source"]["git"]["interval"] = "24h".into();
    spec["source"]["git"]["webhookSecretRef"] = json!({"name": "hook", "namespace": other.name});
    space.stack("s", spec);
    space.ready("s");

    gitea.push("owner", "main", &[("main.tf", &module("second"))]);
    let polls = || calls(&format!("ls-remote --symref -- {}", gitea.url)).len();
    let (before, body) = (polls(), json!({"repository": {"full_name": "owner/infra"}}).to_string());
    let sign = |secret: &str, body: &str| {
        let mac =
            Hmac::<sha2::Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(body);
        format!("sha256={}", hex::encode(mac.finalize().into_bytes()))
    };
    let post = |path: &str, header: (&str, &str), body: &str| {
        send("POST", &format!("http://{address}/webhooks/{path}"), &[header], body)
    };
    let (name, right) = ("x-hub-signature-256", sign("right", &body));
    let (status, _) = post("unhooked/hook", (name, &right), &body);
    assert_eq!(status, 401, "the Secret has granted nothing");
    let annotation = "furrow.dev/allow-references-from=hooked";
    other.kubectl(&["annotate", "secret", "hook", annotation]).ok();
    for (path, header) in [
        ("unhooked/hook", ("x-github-event", "push")),
        ("unhooked/hook", (name, &sign("wrong", &body))),
        ("unhooked/hook", (name, &sign("right", "{}"))),
        ("unhooked/hook", ("x-gitlab-token", "wrong")),
        ("hooked/unnamed", (name, &right)),
        ("nowhere/hook", (name, &right)),
    ] {
        assert_eq!(post(path, header, &body).0, 401, "{path} {header:?}");
    }
    // A poll comes after the answer, so only the count shows at once that there will be none.
    let woken = |count: u8| (202, format!("Stacks and Releases on this repository: {count}\n"));
    let elsewhere = body.replace("infra", "website");
    assert_eq!(post("unhooked/hook", (name, &sign("right", &elsewhere)), &elsewhere), woken(0));
    assert_eq!((output(&space, "s"), polls()), ("first".into(), before));
    assert_eq!(post("unhooked/hook", ("x-gitlab-token", "right"), &body), woken(1));
    until_eq(|| output(&space, "s"), "second");
    assert!(polls() > before);

    let config = json!({"url": format!("http://{address}/webhooks/unhooked/hook"), "content_type": "json", "secret": "right"});
    let events = ["push", "pull_request", "issue_comment"];
    gitea.call(
        "owner",
        "POST repos/owner/infra/hooks",
        json!({"type": "gitea", "active": true, "events": events, "config": config}),
    );
    gitea.push("writer", "change", &[("main.tf", &module("third"))]);
    let pull = gitea.open("writer", "change");
    gitea.comment(pull, &["-> \"third\""]);
    gitea.merge(pull, "merge");
    gitea.comment(pull, &["| `stack/s` | Applied |"]);
    assert_eq!(output(&space, "s"), "third");
}
