use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::harness::{
    Cluster, ECHO, ENGINES, Process, Repository, Space, SshServer, Tls, assert_has, calls,
    free_port, inline, key_pair, message, until_eq,
};

fn calling(url: &str) -> String {
    format!("module \"m\" {{ source = \"git::{url}\" }}\noutput \"o\" {{ value = module.m.o }}")
}

fn from_git(url: &str, secret: &str) -> Value {
    json!({"approval": "Auto", "source": {"git": {"url": url, "interval": "1s", "secretRef": {"name": secret}}}})
}

fn credential(url: &str, secret: &str) -> Value {
    json!({"url": url, "secretRef": {"name": secret}})
}

fn basic(user_and_password: &str) -> String {
    format!("Basic {}", STANDARD.encode(user_and_password))
}

#[track_caller]
fn names(space: &Space, name: &str, cause: &str) {
    space.wait(name, |stack| message(stack).contains(cause));
}

#[test]
fn a_private_repository_calls_a_module_in_another_with_a_different_key() {
    let space = Space::new("ssh");
    let (root, module) = (
        Repository::new("ssh-root", &[("main.tf", "")]),
        Repository::new("ssh-module", &[("main.tf", ECHO)]),
    );
    let (root_key, module_key, wrong) =
        (key_pair("root", ""), key_pair("module", "pass phrase"), key_pair("wrong", ""));
    let mut server = SshServer::start("two", &[(&root_key.1, &root), (&module_key.1, &module)]);
    root.commit(&[("main.tf", &calling(&server.url(&module)))]);
    let host = server.url(&root).split_inclusive('/').take(3).collect::<String>();

    space.put_secret("root", json!({"identity": wrong.0}));
    space.put_secret("module", json!({"identity": wrong.0}));
    space.put_secret("wrong", json!({"identity": wrong.0}));
    let addresses = [server.url(&root), server.scp_url(&root)];
    for ((engine, name), address) in ENGINES.into_iter().zip(addresses) {
        let mut spec = from_git(&address, "root");
        spec["engine"] = json!({"name": engine});
        spec["credentials"] =
            json!([credential(&server.url(&module), "module"), credential(&host, "wrong")]);
        space.stack(name, spec);
        assert_has(message(&space.wait_for(name, "SourceUnavailable")), "refused the SSH key");
    }
    // As an editor on Windows leaves it.
    space.put_secret("root", json!({"identity": root_key.0.trim().replace('\n', "\r\n")}));
    for (_, name) in ENGINES {
        assert_has(message(&space.wait_for(name, "InitFailed")), "refused the SSH key");
    }
    space.put_secret("module", json!({"identity": module_key.0, "password": "pass phrase\n"}));
    for (_, name) in ENGINES {
        let status = &space.ready(name)["status"];
        assert_eq!(
            (&status["outputs"]["o"], &status["hostKeys"][0]["fingerprint"]),
            (&json!("first"), &json!(server.fingerprint()))
        );
    }

    // No stack reads the repository through the credentials of another.
    space.stack("other", from_git(&server.url(&root), "wrong"));
    space.wait_for("other", "SourceUnavailable");

    let template = json!({"spec": from_git(&server.url(&root), "root")});
    let set = json!({"template": template, "folders": {"pattern": "envs/*"}});
    space.apply(&json!({"apiVersion": "furrow.dev/v1", "kind": "StackSet", "metadata": {"name": "app"}, "spec": set}));
    until_eq(|| space.get("stackset", "app")["status"]["knownHosts"].is_string(), true);

    let old_hosts = server.known_hosts();
    server.serve_with_key("second");
    names(&space, "tofu", "The host key has changed");
    space
        .kubectl(&[
            "patch",
            "stackset",
            "app",
            "--type=merge",
            "-p",
            r#"{"spec":{"folders":{"pattern":"new/*"}}}"#,
        ])
        .ok();
    until_eq(|| message(&space.get("stackset", "app")).contains("The host key has changed"), true);
    space.put_secret(
        "root",
        json!({"identity": root_key.0, "known_hosts": old_hosts.replace("127.0.0.1", "127.0.0.2")}),
    );
    names(&space, "tofu", "not in the Secret's known_hosts");
    space.put_secret("root", json!({"identity": root_key.0, "known_hosts": server.known_hosts()}));
    space.ready("tofu");

    // The module's host is pinned too.
    root.commit(&[("main.tf", &calling(&format!("{}?ref=main", server.url(&module))))]);
    assert_has(message(&space.wait_for("tofu", "InitFailed")), "The host key has changed");
    space.put_secret("module", json!({"identity": module_key.0, "password": "pass phrase", "known_hosts": server.known_hosts()}));
    space.ready("tofu");
}

#[test]
fn https_takes_a_private_authority_with_a_password_or_a_token() {
    let space = Space::new("https");
    let (root, module) = (
        Repository::new("https-root", &[("main.tf", "")]),
        Repository::new("https-module", &[("main.tf", ECHO)]),
    );
    let password = "p@ss 'w0rd\" $(id)";
    let roots = root.serve(Tls::On, &basic(&format!("user:{password}")));
    let modules = module.serve(Tls::On, "Bearer t0ken-of-modules");
    root.commit(&[("main.tf", &calling(&format!("{}/team/module.git", modules.url)))]);

    let mut spec = from_git(&format!("{}/infra.git", roots.url), "root");
    spec["credentials"] = json!([credential(&format!("{}/team/module", modules.url), "module")]);
    space.stack("s", spec);
    names(&space, "s", "no Secret \"root\", which source.git needs");
    space.put_secret("root", json!({"username": "user", "password": password}));
    names(&space, "s", "certificate");
    space.put_secret(
        "root",
        json!({"username": "user", "password": "wrong-one", "ca.crt": roots.certificate}),
    );
    names(&space, "s", "refused the credentials");
    space.put_secret(
        "root",
        json!({"username": "user", "password": password, "ca.crt": roots.certificate}),
    );
    space.put_secret(
        "module",
        json!({"bearerToken": "t0ken-of-modules\n", "caFile": modules.certificate}),
    );
    assert_eq!(space.ready("s")["status"]["outputs"]["o"], "first");
    assert_eq!(calls("w0rd").len() + calls("t0ken").len(), 0);
}

#[test]
fn no_credential_goes_to_another_host_or_path_even_by_a_redirect() {
    let space = Space::new("no-leak");
    let repository = Repository::new("no-leak", &[("main.tf", ECHO)]);
    let (ours, theirs) =
        (repository.serve(Tls::Off, ""), repository.serve(Tls::Off, "Basic never"));
    let redirect = format!("{}/to/{}/infra", ours.url, theirs.url.rsplit(':').next().unwrap());
    space.put_secret("basic", json!({"username": "user", "password": "password-1"}));
    space.put_secret("bearer", json!({"bearerToken": "token-1"}));
    for secret in ["basic", "bearer"] {
        space.stack(&format!("source-{secret}"), from_git(&redirect, secret));
        space.wait_for(&format!("source-{secret}"), "SourceUnavailable");
        let credentials = json!([
            credential(&ours.url, secret),
            credential(&format!("{}/team", theirs.url), secret)
        ]);
        for (name, url) in
            [("redirect", redirect.clone()), ("path", format!("{}/team-other/module", theirs.url))]
        {
            space.stack(
                &format!("{name}-{secret}"),
                inline(&calling(&url), json!({"credentials": credentials})),
            );
            space.wait_for(&format!("{name}-{secret}"), "InitFailed");
        }
    }
    assert!(ours.seen().contains(&"Bearer token-1".into()));
    assert!(
        !theirs.seen().is_empty() && theirs.seen().iter().all(String::is_empty),
        "{:?}",
        theirs.seen()
    );
}

#[test]
fn a_repository_is_reached_through_a_proxy_and_followed_by_a_range_of_versions() {
    let space = Space::new("proxy");
    let repository = Repository::new("proxy", &[("main.tf", ECHO)]);
    let release = |tag: &str| {
        let revision = repository.commit(&[("main.tf", &ECHO.replace("first", tag))]);
        repository.git(&["tag", "--annotate", "--message=Release", tag]).ok();
        revision.replace("main", tag)
    };
    release("v2.0.0");
    let proxy = repository.serve(Tls::Off, &basic("us@r:p/ss:word"));
    space.put_secret(
        "proxy",
        json!({"address": proxy.url, "username": "us@r", "password": "p/ss:word"}),
    );
    // Nothing listens at the repository's own address.
    let git = json!({"url": format!("http://127.0.0.1:{}/infra", free_port()), "interval": "1s", "semver": ">=1.2, <2", "proxySecretRef": {"name": "proxy"}});
    space.stack("s", json!({"approval": "Auto", "source": {"git": git}}));
    assert_has(message(&space.wait_for("s", "RevisionNotFound")), "It has: v2.0.0");

    let revision = release("v1.10.0");
    release("v1.9.0");
    release("v1.11.0-rc.1");
    assert_eq!(space.sync("s"), "No drift\n");
    let status = &space.get("stack", "s")["status"];
    assert_eq!(
        (&status["revision"], &status["outputs"]["o"]),
        (&json!(revision), &json!("v1.10.0"))
    );
}

#[test]
fn a_server_that_wants_a_client_certificate_gets_the_secrets() {
    let (space, repository) =
        (Space::new("mutual"), Repository::new("mutual", &[("main.tf", ECHO)]));
    let client = rcgen::generate_simple_self_signed(["client".into()]).unwrap();
    let server = repository.serve(Tls::Mutual(&client.cert.pem()), "");
    space.put_secret("tls", json!({"ca.crt": server.certificate}));
    space.stack("s", from_git(&format!("{}/infra.git", server.url), "tls"));
    space.wait_for("s", "SourceUnavailable");
    let (certificate, key) = (client.cert.pem(), client.signing_key.serialize_pem());
    space.put_secret(
        "tls",
        json!({"ca.crt": server.certificate, "tls.crt": certificate, "tls.key": key}),
    );
    space.ready_after("s", 1);
}

#[test]
fn a_controller_trusts_the_operators_authorities() {
    let (cluster, repository) = (
        Cluster::own("authorities", &["--no-controller"]),
        Repository::new("authorities", &[("main.tf", ECHO)]),
    );
    let (space, server) = (Space::within(&cluster, "authorities"), repository.serve(Tls::On, ""));
    let mut furrow = space.command("furrow");
    furrow.args(["controller", "--runners", "process", "--dir"]).arg(cluster.folder.join("cache"));
    furrow.envs(
        ["SSL_CERT_FILE", "GIT_SSL_CAINFO"].map(|name| (name, cluster.folder.join("bundle"))),
    );
    let _controller = Process::start(
        furrow.env("FURROW_AUTHORITIES", &server.certificate),
        &cluster.folder.join("controller.log"),
    );
    space.stack("s", json!({"source": {"git": {"url": format!("{}/infra.git", server.url)}}}));
    space.pending("s");
}
