//! Notifications. Slack is a stand-in, which refuses what Slack's docs say that it does.

use std::fs;
use std::net::TcpListener;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;
use serde_json::{Value, json};

use crate::harness::{
    Request, Response, Space, Tls, WebServer, assert_has, inline, scratch, until_eq,
};

fn channel(space: &Space, name: &str, form: &str, mut data: Value) {
    data["namespaces"] = space.name.as_str().into();
    let metadata = json!({"name": name, "labels": {"furrow.dev/notify": form}});
    space.home().apply(
        &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}),
    );
}

fn is_fit_for_slack(request: &Request) -> bool {
    let (body, fits) = (request.json(), |text: &Value| {
        (1..=3000).contains(&text["text"].as_str().map_or(0, str::len))
    });
    let block_fits = |block: &Value| match block["type"].as_str() {
        Some("section") => fits(&block["text"]),
        Some("context") => block["elements"].as_array().is_some_and(|all| all.iter().all(fits)),
        _ => false,
    };
    request.header("content-type") == "application/json"
        && fits(&body)
        && body["blocks"].as_array().is_some_and(|blocks| blocks.iter().all(block_fits))
}

#[test]
fn each_change_of_state_is_sent_once_signed_and_retried_while_another_channel_hangs() {
    let (space, folder) = (Space::new("notified"), scratch("notified"));
    let is_up = AtomicBool::new(false);
    let hook = WebServer::start(Tls::Off, move |_| {
        Response::new(if is_up.swap(true, Ordering::SeqCst) { 204 } else { 503 }, "")
    });
    let slack = WebServer::start(Tls::Off, |request| {
        Response::new(if is_fit_for_slack(request) { 200 } else { 400 }, "ok")
    });
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    channel(
        &space,
        "hangs",
        "slack",
        json!({"url": format!("http://{}", silent.local_addr().unwrap())}),
    );
    channel(&space, "hook", "webhook", json!({"url": hook.url, "token": "a-token\n"}));
    channel(
        &space,
        "slack",
        "slack",
        json!({"url": format!("{}\r\n", slack.url), "topics": "failed, recovered"}),
    );
    let (file, broken) = (folder.join("file"), folder.join("broken"));
    let module = format!(
        "variable \"v\" {{ default = \"a\" }}\nresource \"local_file\" \"f\" {{\n content = var.v\n filename = {file:?}\n}}"
    );
    let hooks = json!({"beforePlan": format!("test ! -e {broken:?} || {{ echo >>{broken:?}; echo '<!channel>'; false; }}")});
    let retry = json!({"interval": "1s", "maxInterval": "1s"});
    space.stack("s", inline(&module, json!({"drift": "Report", "hooks": hooks, "retry": retry})));
    space.approve("s");
    space.ready_after("s", 1);

    fs::write(&broken, "").unwrap();
    space.furrow(&["sync", "s"]).ok();
    until_eq(|| fs::read_to_string(&broken).unwrap().len() >= 3, true);
    fs::remove_file(&broken).unwrap();
    space.ready("s");
    fs::remove_file(&file).unwrap();
    space.furrow(&["sync", "s"]).ok();
    space.wait_for("s", "DriftDetected");
    space.set_v("s", "b");
    let id = space.pending("s");
    space.furrow(&["reject", "s", "--plan", &id]).ok();

    let topics = || Vec::from_iter(hook.requests().iter().map(|one| one.json()["topic"].clone()));
    until_eq(
        topics,
        ["waiting", "waiting", "applied", "failed", "recovered", "drifted", "waiting", "held"],
    );
    let sent = hook.requests();
    assert_eq!(sent[0].body, sent[1].body);
    assert_ne!(sent[1].header("webhook-id"), sent[6].header("webhook-id"));
    assert_eq!(sent[6].json()["pendingPlan"], id);
    for one in &sent {
        let signed = format!("{}.{}.", one.header("webhook-id"), one.header("webhook-timestamp"));
        let tag = hmac::sign(
            &hmac::Key::new(hmac::HMAC_SHA256, b"a-token"),
            &[signed.as_bytes(), &one.body].concat(),
        );
        assert_eq!(one.header("webhook-signature"), format!("v1,{}", STANDARD.encode(tag)));
    }

    let titles = || Vec::from_iter(slack.requests().iter().map(|one| one.json()["text"].clone()));
    until_eq(titles, ["Stack notified/s: failed", "Stack notified/s: recovered"]);
    assert!(slack.requests().iter().all(is_fit_for_slack));
    let words = &slack.requests()[0].json()["blocks"][1]["text"];
    assert_eq!(words["type"], "plain_text");
    assert_has(words["text"].as_str().unwrap(), "<!channel>");
    space.home().kubectl(&["delete", "secret", "hangs", "hook", "slack"]).ok();
}
