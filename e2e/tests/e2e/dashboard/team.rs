//! `furrow dashboard`, under the chart's own roles and with a real OpenID provider.

use std::process::Command;

use rustix::process::Signal;

use super::*;
use crate::harness::{Cluster, Gitea, OpenId, Run, command, free_port, helm};
use crate::pull_requests::module;

/// The command, for people who reach it at `url`.
pub fn dashboard(kubeconfig: &Path, url: &str, issuer: &str, port: u16) -> Command {
    let mut furrow = command("furrow");
    furrow.args([
        "dashboard",
        "--url",
        url,
        "--issuer",
        issuer,
        "--client-id=furrow",
        &format!("--address=127.0.0.1:{port}"),
    ]);
    furrow.env("KUBECONFIG", kubeconfig).env("FURROW_OIDC_CLIENT_SECRET", OpenId::SECRET);
    furrow
}

/// Starts it, and waits until it is ready.
pub fn serve(mut dashboard: Command, port: u16) -> Process {
    let log = scratch(&format!("dashboard-{port}-{:x}", rand::random::<u32>())).join("log");
    let process = Process::start(&mut dashboard, &log);
    until(|| {
        std::net::TcpStream::connect(("127.0.0.1", port))
            .map_err(|_| fs::read_to_string(&log).unwrap())
    });
    until_eq(|| send("GET", &format!("http://127.0.0.1:{port}/readyz"), &[], "").0, 200);
    process
}

#[test]
fn each_person_sees_and_does_what_kubernetes_lets_them_for_as_long_as_their_session_lasts() {
    let ports = [free_port(), free_port()];
    let url = format!("http://127.0.0.1:{}/tools/furrow", ports[0]);
    let (cluster, provider) = (
        Cluster::own("team", &["--dashboard-url", &url]),
        OpenId::start("team", &format!("{url}/callback")),
    );
    let ([shop, vault], browser) =
        (["shop", "vault"].map(|name| Space::within(&cluster, name)), Browser::start("team"));
    let values = json!({"dashboard": {"url": "https://furrow.example.com", "oidc": {"issuer": "https://example.com", "clientId": "furrow", "secretName": "oidc"}}});
    let roles = helm(
        "template",
        &[
            "--values=-",
            "--show-only=templates/dashboard-rbac.yaml",
            "--show-only=templates/user-roles.yaml",
        ],
    )
    .feed(&values.to_string());
    shop.command("kubectl").args(["apply", "-f", "-"]).feed(&roles.ok()).ok();
    let account = shop.home().account("furrow-dashboard");
    let replica = |port| serve(dashboard(&account, &url, &provider.issuer, port), port);
    let mut replicas = ports.map(replica);
    shop.kubectl(&[
        "create",
        "rolebinding",
        "viewers",
        "--clusterrole=furrow-viewer",
        "--group=oidc:viewers",
    ])
    .ok();
    shop.kubectl(&[
        "create",
        "rolebinding",
        "approver",
        "--clusterrole=furrow-approver",
        "--user=oidc:approver@example.com",
    ])
    .ok();
    shop.kubectl(&[
        "create",
        "clusterrolebinding",
        "admins",
        "--clusterrole=furrow-admin",
        "--group=oidc:admins",
    ])
    .ok();

    let (hook, gitea) = (
        WebServer::start(Tls::Off, |_| Response::new(204, "")),
        Gitea::start("team", &[("main.tf", &module("first"))]),
    );
    shop.home().apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "hook", "labels": {"furrow.dev/notify": "webhook"}}, "stringData": {"url": hook.url, "token": "t", "namespaces": "shop"}}));
    gitea.let_in(&shop, "owner");
    shop.policy("two", json!({"approvals": {"count": 2}}));
    shop.stack("api", gitea.spec(".", json!({})));
    shop.kubectl(&["annotate", "namespace", "shop", "furrow.dev/allow-references-from=vault"]).ok();
    vault.stack("hidden-keys", inline(ECHO, json!({"approval": "Auto"})));
    vault.stack(
        "hidden-reader",
        inline(
            ECHO,
            json!({"dependsOn": [{"name": "api", "namespace": "shop"}, {"name": "hidden-keys"}]}),
        ),
    );
    vault.ready_after("hidden-keys", 1);
    let id = shop.pending("api");
    let link = until(|| {
        hook.requests()
            .first()
            .map(|one| one.json()["url"].as_str().unwrap().to_owned())
            .ok_or("no notification".into())
    });

    let open = |path: &str| browser.open(&format!("{url}{path}"));
    let sign_out = || {
        open("/account");
        let cookie = browser.cookie("furrow-session");
        let other = || {
            send(
                "GET",
                &format!("http://127.0.0.1:{}/tools/furrow/", ports[1]),
                &[("cookie", &cookie), ("x-furrow-live", "1")],
                "",
            )
            .0
        };
        assert_eq!(other(), 200);
        browser.click("#sign-out");
        browser.sees("h1", "Signed out");
        until_eq(other, 401);
    };
    for (name, groups) in [("viewer", &["viewers"][..]), ("approver", &[]), ("admin", &["admins"])]
    {
        let can = |space: &Space, verb: &str, kind: &str| {
            let mut ask = space.client(
                "kubectl",
                &["auth", "can-i", verb, kind, &format!("--as=oidc:{name}@example.com")],
            );
            ask.args(groups.iter().map(|group| format!("--as-group=oidc:{group}")))
                .run()
                .stdout
                .trim()
                == "yes"
        };
        provider.set(name, json!(groups));
        browser.open(&link);
        browser.sees("h1", &id);
        assert_eq!(browser.texts(".user"), [format!("oidc:{name}@example.com")]);
        assert_eq!(
            browser.texts("#approve").len(),
            usize::from(can(&shop, "patch", "runs")),
            "{name}"
        );
        open("/inbox");
        assert_eq!(
            browser.texts("#plans .row").contains(&"api".into()),
            can(&shop, "patch", "runs"),
            "{name}"
        );
        open("/stacks/shop/api");
        assert_eq!(
            browser.texts("#sync").len(),
            usize::from(can(&shop, "patch", "stacks")),
            "{name}"
        );
        for path in [
            "/",
            "/?q=keys",
            "/graph",
            "/account",
            "/stacks/shop/api",
            "/find?q=echo",
            "/find",
            "/audit",
        ] {
            open(path);
            let page = browser.eval("document.documentElement.outerHTML").to_string();
            assert!(browser.texts("#trouble").is_empty(), "{name}, {path}: {page}");
            assert_eq!(
                page.contains("vault") || page.contains("hidden-"),
                can(&vault, "list", "stacks"),
                "{name}, {path}"
            );
        }
        if name == "viewer" {
            open("/");
            assert_eq!(browser.texts(".count strong").concat(), "0010000");
            let refusal = |name: &str| {
                open(&format!("/stacks/vault/{name}"));
                browser.texts("main").concat().replace(name, "")
            };
            assert_eq!(refusal("hidden-keys"), refusal("hidden-none"));
        } else {
            browser.open(&link);
            approve(&browser, &id);
            browser.sees(
                "#progress",
                if name == "admin" {
                    "Applied plan"
                } else {
                    "it needs 1 more approver, after oidc:approver@example.com"
                },
            );
        }
        sign_out();
    }
    assert_eq!(
        shop.runs("api")[0]["status"]["approval"]["by"],
        "oidc:approver@example.com, oidc:admin@example.com"
    );

    let head = gitea.push("writer", "change", &[("main.tf", &module("proposed"))]);
    let (pull, page) = (gitea.open("writer", "change"), format!("{url}/stacks/shop/api/pulls/1"));
    assert_has(&gitea.render(&gitea.comment(pull, &["proposed"])), &format!("href=\"{page}\""));
    until_eq(
        || {
            gitea.call(
                "owner",
                &format!("GET repos/owner/infra/commits/{head}/status"),
                Value::Null,
            )["statuses"][0]["target_url"]
                .take()
        },
        json!(page),
    );
    provider.set("viewer", json!(["viewers"]));
    open("/stacks/shop/api");
    browser.click("#pulls a");
    browser.sees("#changes", "proposed");
    browser.inspect("pull");
    open("/account");
    browser.inspect("account");

    // Nobody else could sign in now, so this is the same session.
    provider.set("nobody", Value::Null);
    replicas[0].end(Signal::KILL);
    replicas[0] = replica(ports[0]);
    open("/");
    browser.sees(".row", "api");
    provider.set("viewer", json!([]));
    browser.sees("#rows", "No Stacks yet");
    provider.set("viewer", Value::Null);
    browser.sees("#offline", "Signed out");
    assert_eq!(browser.texts("main"), [""]);
    assert!(shop.home().list("configmap", "furrow.dev/session-ends").is_empty());
}
