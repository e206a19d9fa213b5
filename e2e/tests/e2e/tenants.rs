//! What one namespace can get from another, or from the controller.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::harness::{Cluster, ECHO, Repository, Space, Tls, assert_has, inline, message, scratch};

const GRANT: &str = "furrow.dev/allow-references-from";

fn reading(namespace: &str, name: &str, key: &str) -> Value {
    let from = json!({"secretKeyRef": {"namespace": namespace, "name": name, "key": key}});
    inline(ECHO, json!({"vars": [{"name": "v", "valueFrom": from}]}))
}

#[test]
fn a_reference_into_another_namespace_lasts_as_long_as_its_grant() {
    let (space, other) = (Space::new("tenant-reads"), Space::new("tenant-grants"));
    other.put_secret("shared", json!({"v": "shared-value"}));
    space.stack("a", reading(&other.name, "shared", "v"));
    space.stack("absent", reading(&other.name, "absent", "v"));
    let [found, absent] =
        ["a", "absent"].map(|name| message(&space.wait_for(name, "ReferenceRefused")).to_owned());
    assert_eq!(found.replace("shared", "absent"), absent);
    assert_has(&found, &format!("{GRANT}=tenant-reads"));

    other.kubectl(&["annotate", "secret", "shared", &format!("{GRANT}=web,tenant-reads")]).ok();
    space.pending("a");
    other.kubectl(&["annotate", "secret", "shared", &format!("{GRANT}-")]).ok();
    space.wait_for("a", "ReferenceRefused");
    other.kubectl(&["annotate", "namespace", &other.name, &format!("{GRANT}=tenant-*")]).ok();
    space.approve("a");
    space.wait_for("absent", "InputNotFound");
}

#[test]
fn not_even_the_operators_word_opens_the_store_or_anothers_state() {
    let cluster = Cluster::own("allow-all", &["--allow-cross-namespace-refs"]);
    let (space, other) = (Space::within(&cluster, "reader"), Space::within(&cluster, "owner"));
    other.put_secret("shared", json!({"v": "shared-value"}));
    other.stack("a", inline(ECHO, json!({"approval": "Auto"})));
    other.ready_after("a", 1);
    space.stack("shared", reading("owner", "shared", "v"));
    space.pending("shared");

    let home = other.home();
    let stored = home.kubectl(&["get", "secrets", "-o", "jsonpath={.items[0].metadata.name}"]).ok();
    home.kubectl(&["annotate", "secret", &stored, &format!("{GRANT}=*")]).ok();
    home.put_secret("bucket", json!({"v": "key"}));
    for (name, namespace, secret, key) in [
        ("state", "owner", "tfstate-default-a", "tfstate"),
        ("store", "furrow-system", &stored, "data"),
        ("operator", "furrow-system", "bucket", "v"),
    ] {
        space.stack(name, reading(namespace, secret, key));
        space.wait_for(name, "ReferenceRefused");
    }
}

#[test]
fn no_address_link_or_include_reaches_the_controllers_files_or_runs_a_command() {
    let cluster = Cluster::own("hostile", &["--no-controller"]);
    let (_controller, space) =
        (cluster.controller("cache", &cluster.kubeconfig()), Space::within(&cluster, "hostile"));
    let (folder, private) =
        (scratch("hostile-files"), Repository::new("hostile-private", &[("main.tf", ECHO)]));
    let (ran, path) = (folder.join("ran").display().to_string(), private.folder.display());
    let urls = [
        format!("{path}"),
        format!("file://{path}"),
        format!("FILE://{path}"),
        format!("file::{path}"),
        format!("ext::touch {ran}"),
        format!("--upload-pack=touch {ran};:"),
        format!("ssh://-oProxyCommand=touch {ran}/x"),
    ];
    for (index, url) in urls.iter().enumerate() {
        space.stack(&format!("url{index}"), json!({"source": {"git": {"url": url}}}));
    }
    for index in 0..urls.len() {
        space.wait(&format!("url{index}"), |stack| {
            ["Can't read", "local path"].iter().any(|why| message(stack).contains(why))
        });
    }
    assert!(!folder.join("ran").exists());

    // Were this file included, the submodule would have an address, which the error would show.
    std::fs::write(
        folder.join("config"),
        "[submodule \"sub\"]\npath = sub\nurl = http://127.0.0.1:1/leaked\n",
    )
    .unwrap();
    std::fs::write(folder.join("own.tfvars"), "v = \"leaked\"").unwrap();
    let include = format!("[include]\npath = {}/config\n", folder.display());
    let source = Repository::new("hostile", &[("main.tf", ECHO), (".gitmodules", &include)]);
    symlink(folder.join("own.tfvars"), source.folder.join("link.tfvars")).unwrap();
    symlink(&private.folder, source.folder.join("linked")).unwrap();
    source.git(&["add", "--all"]).ok();
    source
        .git(&["update-index", "--add", "--cacheinfo", &format!("160000,{},sub", "1".repeat(40))])
        .ok();
    source.git(&["commit", "--quiet", "--message=Links"]).ok();
    let server = source.serve(Tls::Off, "");
    for (name, mut spec) in [
        ("vars", json!({"varFiles": ["link.tfvars"]})),
        ("path", json!({"path": "linked"})),
        ("include", json!({"path": "sub"})),
    ] {
        spec["source"] = json!({"git": {"url": format!("{}/repo.git", server.url)}});
        space.stack(name, spec);
        assert!(!space.wait_for(name, "PathNotFound").to_string().contains("leaked"));
    }
}

#[test]
fn process_runners_refuse_what_only_a_pod_can_honour() {
    let space = Space::new("tenant-profile");
    space.profile("default", json!({"serviceAccountName": "deployer"}));
    space.stack("a", inline(ECHO, json!({})));
    assert_has(message(&space.wait_for("a", "InvalidSpec")), "serviceAccountName");
    space.profile("default", json!({"isolation": "Run"}));
    space.approve("a");
}
