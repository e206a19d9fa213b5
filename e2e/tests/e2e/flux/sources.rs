use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::{
    Cluster, ECHO, Repository, Response, Run, Space, Tls, WebServer, assert_has, command, message,
    need, sha256, until, yaml,
};

fn archive(repository: &Repository) -> Vec<u8> {
    let file = repository.folder.join(".git/artifact.tar.gz");
    repository.git(&["archive", "--output", file.to_str().unwrap(), "HEAD"]).ok();
    std::fs::read(file).unwrap()
}

/// Installs Flux's own source kinds.
pub fn install_kinds(space: &Space) {
    let exported = yaml(&command("flux").args(["install", "--export"]).run().ok());
    for crd in exported.iter().filter(|one| one["spec"]["group"] == "source.toolkit.fluxcd.io") {
        let name = format!("crd/{}", crd["metadata"]["name"].as_str().unwrap());
        space
            .client("kubectl", &["apply", "--server-side", "--force-conflicts", "-f", "-"])
            .feed(&crd.to_string())
            .ok();
        until(|| {
            let waited = space.kubectl(&["wait", "--for=condition=Established", &name]);
            (waited.code == Some(0)).then_some(()).ok_or(waited.stderr)
        });
    }
}

pub fn publish(space: &Space, kind: &str, artifact: Value) {
    let patch = json!({"status": {"artifact": artifact}}).to_string();
    space
        .kubectl(&["patch", kind, "source", "--subresource=status", "--type=merge", "-p", &patch])
        .ok();
}

#[test]
#[ignore = "long"]
fn fluxs_own_kinds_with_a_served_artifact_drive_a_stack_and_a_release_and_a_wrong_digest_is_refused()
 {
    need("flux");
    let cluster = Cluster::own("flux-real", &[]);
    let space = Space::within(&cluster, "shop");
    install_kinds(&space);
    let repository = Repository::new(
        "flux-real",
        &[
            ("main.tf", ECHO),
            ("chart/Chart.yaml", "apiVersion: v2\nname: c\nversion: 1.0.0\n"),
            ("chart/templates/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: made}}"),
        ],
    );
    let served = Arc::new(Mutex::new(archive(&repository)));
    let bytes = served.clone();
    let server =
        WebServer::start(Tls::Off, move |_| Response::new(200, bytes.lock().unwrap().clone()));
    let artifact = |revision: &str, of: &[u8]| {
        json!({
            "url": format!("{}/a.tar.gz", server.url), "path": "a.tar.gz", "revision": revision,
            "digest": format!("sha256:{}", sha256(of)), "lastUpdateTime": "2026-01-01T00:00:00Z",
        })
    };
    let first = archive(&repository);
    for (kind, mut spec, revision) in [
        ("GitRepository", json!({"url": "https://127.0.0.1:1/a"}), repository.revision()),
        ("OCIRepository", json!({"url": "oci://127.0.0.1:1/a"}), format!("v1/{}", "b".repeat(64))),
        (
            "Bucket",
            json!({"endpoint": "127.0.0.1:1", "bucketName": "a"}),
            format!("sha256:{}", "c".repeat(64)),
        ),
    ] {
        let name = kind.to_lowercase();
        spec["interval"] = "1m".into();
        space.apply(&json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": {"name": "source"}, "spec": spec}));
        space.stack(
            &name,
            json!({"source": {"flux": {"kind": kind, "name": "source"}}, "approval": "Auto"}),
        );
        assert_has(message(&space.wait_for(&name, "SourceUnavailable")), "has no artifact yet");
        publish(&space, kind, artifact(&revision, &first));
        assert_eq!(space.ready(&name)["status"]["revision"], revision);
    }
    let source = json!({"flux": {"kind": "GitRepository", "name": "source"}});
    let spec = json!({"source": source, "path": "chart", "approval": "Auto"});
    space.apply(&Space::release_manifest("api", spec));
    space.ready("release/api");
    assert!(!space.get("configmap", "made").is_null());
    assert_eq!(server.requests().len(), 3);

    let revision = repository.commit(&[("main.tf", &ECHO.replace("first", "second"))]);
    *served.lock().unwrap() = archive(&repository);
    publish(&space, "gitrepository", artifact(&revision, b"another"));
    let refused = space.wait_for("gitrepository", "SourceRefused");
    assert_has(message(&refused), "does not have the digest");
    assert_eq!(refused["status"]["outputs"]["o"], "first");
    // A new digest under the same revision counts.
    publish(&space, "gitrepository", artifact(&revision, &archive(&repository)));
    assert_eq!(space.ready_after("gitrepository", 2)["status"]["outputs"]["o"], "second");
}

#[test]
fn with_no_flux_a_source_is_fetched_by_furrow_and_what_that_cant_honour_is_refused_by_name() {
    let (space, other) = (Space::new("flux-own"), Space::new("flux-own-other"));
    let repository = Repository::new("flux-own", &[("main.tf", ECHO)]);
    let source =
        json!({"flux": {"kind": "GitRepository", "name": "source", "namespace": other.name}});
    space.stack("s", json!({"source": source, "approval": "Auto"}));
    other.flux_source("source", &repository);
    space.wait_for("s", "ReferenceRefused");
    other
        .kubectl(&[
            "annotate",
            "gitrepository",
            "source",
            "furrow.dev/allow-references-from=flux-own",
        ])
        .ok();
    space.ready("s");
    let revision = repository.commit(&[("main.tf", &ECHO.replace("first", "second"))]);
    assert_eq!(space.ready_after("s", 2)["status"]["revision"], revision);
    other.patch(
        "gitrepository",
        "source",
        json!({"spec": {"verify": {"secretRef": {"name": "keys"}}}}),
    );
    assert_has(
        message(&space.wait_for("s", "InvalidSpec")),
        "spec.verify needs Flux's source-controller",
    );
}
