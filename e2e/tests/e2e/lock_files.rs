use std::fs;

use serde_json::{Value, json};
use xtask::{OLD_RANDOM, cli_config, link_tree};

use crate::harness::{
    Cluster, ECHO, ENGINES, Repository, Response, Space, Tls, WebServer, assert_has, inline,
    message, random_provider, scratch, sha256, tools,
};

const MODULE: &str = "resource \"random_pet\" \"p\" {}";
const REGISTRIES: [&str; 2] = ["registry.opentofu.org", "registry.terraform.io"];
const TOKEN: &str = "t0ken-of-the-mirror";

/// A private mirror of the `random` provider, by the engines' network mirror protocol, and a spec
/// that uses it. Also the provider's version and its `zh:` hash.
fn network_mirror(space: &Space) -> (WebServer, Value, String, String) {
    let (version, package) = random_provider(&tools().mirror);
    let (hash, only) = (sha256(&package), version.clone());
    let server =
        WebServer::start(Tls::On, move |request| match request.target.rsplit('/').next() {
            Some("random.zip") => Response::new(200, package.clone()),
            _ if request.header("authorization") != format!("Bearer {TOKEN}") => {
                Response::new(401, "")
            }
            Some("index.json") => Response::json(200, json!({"versions": {&only: {}}})),
            _ => Response::json(
                200,
                json!({"archives": {furrow_programs::platform_name(): {"url": "random.zip"}}}),
            ),
        });
    let config = format!(
        "provider_installation {{\r\n network_mirror {{ url = \"{}/\" }}\r\n}}",
        server.url
    );
    space.put_config_map("mirror", json!({"tfrc": format!("\u{feff}{config}")}));
    space.put_secret("mirror", json!({"bearerToken": TOKEN, "ca.crt": server.certificate}));
    let spec = json!({
        "approval": "Auto",
        "engine": {"cliConfig": {"configMapKeyRef": {"name": "mirror", "key": "tfrc"}}},
        "credentials": [{"url": server.url, "secretRef": {"name": "mirror"}}],
    });
    (server, spec, version, hash)
}

#[test]
#[ignore = "long"]
fn a_lock_file_from_another_platform_works_and_a_package_that_does_not_match_it_is_refused() {
    let space = Space::new("lock-files");
    let (server, mut spec, version, hash) = network_mirror(&space);
    for (done, ((engine, name), registry)) in ENGINES.into_iter().zip(REGISTRIES).enumerate() {
        let foreign = format!("h1:{}=", "A".repeat(43));
        let lock = |hash: &str| {
            format!(
                "provider \"{registry}/hashicorp/random\" {{\r\n version = \"{version}\"\r\n hashes = [\"{foreign}\", \"zh:{hash}\"]\r\n}}\r\n"
            )
        };
        let files = [("main.tf", MODULE), (".terraform.lock.hcl", &lock(&hash))];
        let repository = Repository::new(&format!("lock-{name}"), &files);
        spec["engine"]["name"] = json!(engine);
        for stack in [name, &format!("{name}-too")] {
            space.stack(stack, repository.spec(spec.clone()));
            space.ready_after(stack, 1);
        }
        assert_eq!(server.count(".zip"), 2 * done + 1, "the second Stack uses the cache");

        // Neither the working copy's hash nor the cache may vouch for the package later.
        space.edit(&format!("{name}-too"), json!({"suspend": true}));
        space.wait_for(&format!("{name}-too"), "Suspended");
        repository.commit(&[(".terraform.lock.hcl", &lock(&"0".repeat(64)))]);
        assert_has(message(&space.wait_for(name, "InitFailed")), "match any of the checksums");
        space.kubectl(&["delete", "stack", name]).ok();
    }
}

#[test]
#[ignore = "long"]
fn fifty_new_stacks_with_no_lock_file_fetch_their_provider_once() {
    // In the shared cluster, they would keep other tests' checks from a runner.
    let cluster = Cluster::own("provider-cache", &[]);
    let space = Space::within(&cluster, "provider-cache");
    let (server, mut spec, ..) = network_mirror(&space);
    let repository = Repository::new("provider-cache", &[("main.tf", MODULE)]);
    spec["approval"] = json!("Never");
    for (done, (engine, name)) in ENGINES.into_iter().enumerate() {
        spec["engine"]["name"] = json!(engine);
        let names = Vec::from_iter((0..[50, 3][done]).map(|number| format!("{name}-{number}")));
        let stack = |name: &String| Space::manifest(name, repository.spec(spec.clone()));
        space.apply(&json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(names.iter().map(stack))}));
        names.iter().for_each(|name| drop(space.wait_for(name, "PlanOnly")));
        assert_eq!(server.count(".zip"), done + 1);
    }
}

#[test]
fn a_provider_moves_only_when_the_module_or_a_person_asks() {
    let (space, (newest, _)) = (Space::new("no-upgrade"), random_provider(&tools().mirror));
    for ((engine, name), registry) in ENGINES.into_iter().zip(REGISTRIES) {
        let mirror = scratch(&format!("no-upgrade-{name}"));
        link_tree(&tools().old.join("mirror"), &mirror).unwrap();
        space.put_secret(name, json!({"tfrc": cli_config(&[&mirror])}));
        let config = json!({"secretKeyRef": {"name": name, "key": "tfrc"}});
        let apply = |code: &str| {
            let engine = json!({"name": engine, "cliConfig": config});
            space.stack(name, inline(code, json!({"approval": "Auto", "engine": engine})));
            space.ready(name)["status"]["providers"][format!("{registry}/hashicorp/random")].clone()
        };
        assert_eq!(apply(MODULE), OLD_RANDOM);

        link_tree(&tools().mirror, &mirror).unwrap();
        fs::remove_dir_all(space.working_folder(name)).unwrap();
        assert_eq!(apply(&format!("{MODULE}\n# Changed")), OLD_RANDOM);
        let code = if name == "tofu" {
            space.furrow(&["sync", name, "--upgrade", "--wait"]).ok();
            MODULE.into()
        } else {
            format!(
                "{MODULE}\nterraform {{\n required_providers {{ random = \"> {OLD_RANDOM}\" }}\n}}"
            )
        };
        assert_eq!(apply(&code), newest);
        space.announced(&format!(
            "{registry}/hashicorp/random is now {newest}, and was {OLD_RANDOM}"
        ));
    }
}

#[test]
fn a_diff_says_that_a_providers_version_changes() {
    let (space, (newest, _)) = (Space::new("version-note"), random_provider(&tools().mirror));
    let mirror = scratch("version-note");
    link_tree(&tools().old.join("mirror"), &mirror).unwrap();
    link_tree(&tools().mirror, &mirror).unwrap();
    space.put_secret("cli", json!({"tfrc": cli_config(&[&mirror])}));
    for (version, length) in [(OLD_RANDOM, 1), (&newest, 2)] {
        let code = format!(
            "resource \"random_pet\" \"p\" {{ length = {length} }}\n\
             terraform {{\n required_providers {{ random = \"{version}\" }}\n}}"
        );
        let engine = json!({"cliConfig": {"secretKeyRef": {"name": "cli", "key": "tfrc"}}});
        space.stack("s", inline(&code, json!({"approval": "Auto", "engine": engine})));
        space.ready_after("s", length);
    }
    let note = format!("/hashicorp/random changes from {OLD_RANDOM} to {newest}");
    assert_has(&space.furrow(&["diff", "s", "--run", "2"]).ok(), &note);
}

/// The registry is a stand-in, built from the engines' module registry protocol.
#[test]
fn a_registry_gets_its_token_and_no_other_host_or_script_does() {
    let space = Space::new("registry");
    let module = Repository::new("registry", &[("main.tf", "output \"o\" { value = 7 }")]);
    let git = module.serve(Tls::Off, "");
    let location = format!("git::{}/module.git", git.url);
    let registry =
        WebServer::start(Tls::On, move |request| match request.target.rsplit('/').next() {
            Some("terraform.json") => Response::json(200, json!({"modules.v1": "/modules/"})),
            _ if request.header("authorization") != format!("Bearer {TOKEN}") => {
                Response::new(401, "")
            }
            Some("versions") => {
                Response::json(200, json!({"modules": [{"versions": [{"version": "1.0.0"}]}]}))
            }
            _ => Response::new(204, "").with("X-Terraform-Get", &location),
        });
    space.put_secret("registry", json!({"bearerToken": TOKEN, "ca.crt": registry.certificate}));
    let code = format!(
        "module \"m\" {{ source = \"{}/a/b/c\" }}\noutput \"o\" {{ value = module.m.o }}",
        registry.host()
    );
    for (engine, name) in ENGINES {
        let spec = json!({
            "approval": "Auto",
            "engine": {"name": engine},
            "credentials": [{"url": registry.url, "secretRef": {"name": "registry"}}],
            "hooks": {"beforePlan": "if grep -q TF_TOKEN /proc/$$/environ; then exit 1; fi"},
        });
        space.stack(name, inline(&code, spec));
        assert_eq!(space.ready(name)["status"]["outputs"]["o"], 7);
    }
    assert!(git.seen().iter().all(String::is_empty));
}

#[test]
fn opentofu_keeps_to_the_versions_in_terraforms_lock_file_whatever_a_shell_does() {
    let (space, (newest, _)) = (Space::new("foreign-lock-file"), random_provider(&tools().mirror));
    space.put_config_map(
        "mirrors",
        json!({"tfrc": cli_config(&[&tools().mirror, &tools().old.join("mirror")])}),
    );
    let lock = |version: &str| {
        format!("provider \"{}/hashicorp/random\" {{ version = \"{version}\" }}", REGISTRIES[1])
    };
    let repository = Repository::new(
        "foreign-lock-file",
        &[("main.tf", MODULE), (".terraform.lock.hcl", &lock(OLD_RANDOM))],
    );
    let engine = json!({"cliConfig": {"configMapKeyRef": {"name": "mirrors", "key": "tfrc"}}});
    space.stack("s", repository.spec(json!({"approval": "Auto", "engine": engine})));
    let in_use = || {
        space.ready("s")["status"]["providers"]["registry.opentofu.org/hashicorp/random"].clone()
    };
    assert_eq!(in_use(), OLD_RANDOM);
    space.furrow(&["shell", "s", "--", "tofu", "init", "-upgrade"]).ok();
    space.sync("s");
    assert_eq!(in_use(), OLD_RANDOM);
    repository.commit(&[(".terraform.lock.hcl", &lock(&newest))]);
    space.sync("s");
    assert_eq!(in_use(), newest);
}

#[test]
fn a_remote_module_moves_with_an_upgrade_only_if_that_is_applied() {
    let (space, remote) =
        (Space::new("module-upgrade"), Repository::new("module-upgrade", &[("main.tf", ECHO)]));
    let call = format!("module \"m\" {{ source = \"git::file://{}\" }}", remote.folder.display());
    space.stack("s", inline(&call, json!({})));
    space.approve("s");
    remote.commit(&[("main.tf", &ECHO.replace("first", "second"))]);
    for verdict in ["reject", "approve"] {
        space.furrow(&["sync", "s", "--upgrade", "--wait"]).ok();
        space.furrow(&[verdict, "s", "--plan", &space.pending("s")]).ok();
        space.wait("s", |stack| stack["status"]["record"]["operation"].is_null());
        assert_eq!(space.sync("s"), "No drift\n");
    }
    assert_eq!(space.phases("s"), ["Applied", "Rejected", "Applied"]);
}
