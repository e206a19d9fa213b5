//! tofu-controller's `Terraform`, and Flux's sources.

mod fields;
mod reproductions;
pub mod sources;

use serde_json::json;

use crate::harness::{
    Cluster, Front, Repository, Response, Run, Space, Tls, WebServer, assert_has, condition,
    message, until, until_eq,
};

#[test]
fn an_object_of_the_first_versions_gives_no_drift_its_secret_and_events_with_their_revision() {
    let receiver = WebServer::start(Tls::Off, |_| Response::new(202, ""));
    let cluster = Cluster::own("flux-first", &["--compat", "flux", "--events-addr", &receiver.url]);
    let space = Space::within(&cluster, "flux-system");
    let module = "variable \"who\" { default = \"audience\" }\noutput \"greeting\" { value = \"Hello, ${var.who}!\" }";
    let repository = Repository::new("flux-first", &[("main.tf", module)]);
    let source = json!({"interval": "30s", "url": repository.folder, "ref": {"branch": "main"}});
    let spec = json!({
        "approvePlan": "auto", "interval": "1m", "path": "./", "writeOutputsToSecret": {"name": "hello-output"},
        "sourceRef": {"kind": "GitRepository", "name": "hello", "namespace": "flux-system"},
    });
    for (version, kind, spec) in [
        ("infra.contrib.fluxcd.io/v1alpha1", "Terraform", spec),
        ("source.toolkit.fluxcd.io/v1beta1", "GitRepository", source),
    ] {
        space.apply(&json!({"apiVersion": version, "kind": kind, "metadata": {"name": "hello"}, "spec": spec}));
    }
    let (hello, revision) = (Front::named(&space, Front::FLUX, "hello"), repository.revision());
    let object = hello.ready();
    let table = space.kubectl(&["get", "terraform"]).ok();
    let rows = Vec::from_iter(table.lines().map(|row| Vec::from_iter(row.split_whitespace())));
    assert_eq!(rows[0], ["NAME", "READY", "STATUS", "AGE"]);
    assert_eq!(rows[1][..5], ["hello", "True", "No", "drift:", &revision]);
    assert_eq!(space.secret("hello-output")["greeting"], "Hello, audience!");
    assert_eq!(
        space.get("secret", "hello-output")["metadata"]["ownerReferences"],
        json!([hello.owner()])
    );
    assert_eq!(object["status"]["lastAppliedRevision"], revision);
    assert_eq!(object["status"]["availableOutputs"], json!(["greeting"]));
    assert_eq!(condition(&object, "Apply")["reason"], "TerraformAppliedSucceed");

    let applied = until(|| {
        let events = receiver.requests().into_iter().map(|request| request.json());
        events
            .into_iter()
            .find(|event| event["reason"] == "TerraformAppliedSucceed")
            .ok_or("no such event".into())
    });
    let commit = revision.split_once("sha1:").unwrap().1;
    // Without a token of its own, Flux drops an event that repeats an earlier one.
    let token = applied["metadata"]["infra.contrib.fluxcd.io/token"].as_str().unwrap();
    assert_eq!(
        applied["metadata"],
        json!({"infra.contrib.fluxcd.io/token": token, "infra.contrib.fluxcd.io/revision": revision, "event.toolkit.fluxcd.io/commit": commit})
    );
    assert_eq!(
        [
            &applied["involvedObject"]["kind"],
            &applied["involvedObject"]["uid"],
            &applied["severity"]
        ],
        [&json!("Terraform"), &object["metadata"]["uid"], &json!("info")]
    );

    // The source is polled too seldom for this to pass without the annotation's fetch.
    space.patch("gitrepository", "hello", json!({"spec": {"interval": "1h"}}));
    hello.edit(json!({"interval": "1h"}));
    hello.ready();
    let revision = repository.commit(&[("a.auto.tfvars", "who = \"all\"")]);
    hello.annotate("reconcile.fluxcd.io/requestedAt=now");
    hello.wait(|object| {
        object["status"]["lastHandledReconcileAt"] == "now"
            && message(object) == format!("No drift: {revision}")
    });
    assert_eq!(space.secret("hello-output")["greeting"], "Hello, all!");

    hello.edit(json!({"suspend": true, "vars": [{"name": "who", "value": "you"}]}));
    space.wait_for("hello", "Suspended");
    assert_eq!(condition(&hello.wait(|_| true), "Ready")["status"], "True");
    assert_eq!(space.secret("hello-output")["greeting"], "Hello, all!");
    hello.edit(json!({"suspend": false}));
    until_eq(|| space.secret("hello-output")["greeting"].clone(), "Hello, you!");

    hello.delete();
    hello.gone();
    until_eq(|| space.get("secret", "hello-output").is_null(), true);
    assert!(!space.get("secret", "tfstate-default-hello").is_null());
    let refusal = space
        .command("furrow")
        .args(["controller", "--runners=process", "--compat=galleybytes", "--dir"])
        .arg(cluster.folder.join("other"))
        .run()
        .refused();
    assert_has(&refusal, "furrow crds --compat galleybytes");
}
