use serde_json::json;

use crate::harness::{
    ECHO, Repository, Space, Tls, WebServer, answer_git, assert_has, free_port, message,
};

/// Commits `inner`'s last commit as the submodule at `path`.
fn link(outer: &Repository, path: &str, url: &str, inner: &Repository) {
    for (key, value) in [("path", path), ("url", url)] {
        outer
            .git(&["config", "--file=.gitmodules", &format!("submodule.{path}.{key}"), value])
            .ok();
    }
    let commit = inner.git(&["rev-parse", "HEAD"]).ok();
    outer
        .git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},{path}", commit.trim())])
        .ok();
    outer.git(&["add", ".gitmodules"]).ok();
    outer.git(&["commit", "--quiet", "--message=Link"]).ok();
}

fn calling(source: &str) -> String {
    format!("module \"m\" {{ source = \"{source}\" }}\noutput \"o\" {{ value = module.m.o }}")
}

#[test]
fn the_submodules_that_a_module_uses_are_fetched_with_their_own_hosts_credentials() {
    let space = Space::new("submodules");
    let leaf = Repository::new("sub-leaf", &[("main.tf", ECHO)]);
    let middle = Repository::new("sub-middle", &[("main.tf", &calling("./leaf"))]);
    let root = Repository::new("sub-root", &[("app/main.tf", &calling("../vendor/middle"))]);
    let folders = [&root, &middle].map(|repository| repository.folder.clone());
    let ours = WebServer::start(Tls::Off, move |request| {
        let folder = &folders[usize::from(request.target.starts_with("/team/middle"))];
        answer_git(folder, "Bearer our-token", request)
    });
    let theirs = leaf.serve(Tls::Off, "Bearer their-token");
    link(&middle, "leaf", &format!("{}/leaf.git", theirs.url), &leaf);
    link(&root, "vendor/middle", "../middle.git", &middle);
    link(&root, "docs/theme", &format!("http://127.0.0.1:{}/gone.git", free_port()), &leaf);

    space.put_secret("ours", json!({"bearerToken": "our-token"}));
    space.put_secret("theirs", json!({"bearerToken": "their-token"}));
    let git = json!({"url": format!("{}/team/root.git", ours.url), "interval": "1s", "secretRef": {"name": "ours"}});
    space.stack("s", json!({"approval": "Auto", "path": "app", "source": {"git": git}}));
    assert_has(
        message(&space.wait_for("s", "SourceUnavailable")),
        "submodule \"vendor/middle/leaf\"",
    );
    assert!(theirs.seen().iter().all(String::is_empty));
    space.edit("s", json!({"credentials": [{"url": theirs.url, "secretRef": {"name": "theirs"}}]}));
    assert_eq!(space.ready("s")["status"]["outputs"]["o"], "first");

    // Only the submodules' commits change.
    leaf.commit(&[("main.tf", &ECHO.replace("first", "second"))]);
    link(&middle, "leaf", &format!("{}/leaf.git", theirs.url), &leaf);
    link(&root, "vendor/middle", "../middle.git", &middle);
    assert_eq!(space.ready_after("s", 2)["status"]["outputs"]["o"], "second");

    link(&root, "app/local", leaf.folder.to_str().unwrap(), &leaf);
    assert_has(
        message(&space.wait_for("s", "SourceRefused")),
        "a path on the controller's machine",
    );
    space.edit("s", json!({"source": {"git": {"ignoreSubmodules": true}}}));
    space.wait_for("s", "InitFailed");
}
