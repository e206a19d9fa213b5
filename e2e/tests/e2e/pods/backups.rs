//! The chart's scheduled backups.

use serde_json::json;

use crate::harness::*;

/// Starts SeaweedFS with the bucket `backups` in the pod `s3`, and returns its address.
fn start_bucket(pods: &Pods) -> String {
    let weed = pods.share(&tools().bin.join("weed"));
    let script = format!(
        "mkdir -p /tmp/s3; AWS_ACCESS_KEY_ID={} AWS_SECRET_ACCESS_KEY={} exec /weed server -s3 -dir=/tmp/s3 -ip=127.0.0.1 \
         -ip.bind=0.0.0.0 -master.telemetry=false -master.peers=none -volume.minFreeSpace=0 -master.volumeSizeLimitMB=64",
        S3::KEY,
        S3::SECRET
    );
    let container = json!({
        "name": "s3", "image": xtask::image::OWN, "command": ["sh", "-ec", script],
        "volumeMounts": [{"name": "weed", "mountPath": "/weed"}], "readinessProbe": {"tcpSocket": {"port": 8333}},
    });
    let volume = json!({"name": "weed", "hostPath": {"path": weed}});
    let spec =
        json!({"containers": [container], "volumes": [volume], "terminationGracePeriodSeconds": 0});
    let space = pods.space("bucket");
    space.kubectl(&["label", "namespace", "bucket", "pod-security.kubernetes.io/enforce-"]).ok();
    let host = space.start_pod("s3", spec);
    let make = "echo s3.bucket.create -name backups | /weed shell -master=127.0.0.1:9333";
    assert_has(&space.exec("s3", make).ok(), "created bucket");
    format!("{host}:8333")
}

fn settings(address: &str) -> [(&'static str, String); 4] {
    [
        ("FURROW_BACKUP_PASSPHRASE", "a passphrase".into()),
        ("FURROW_BACKUP_ENDPOINT", format!("http://{address}")),
        ("FURROW_BACKUP_ACCESS_KEY_ID", S3::KEY.into()),
        ("FURROW_BACKUP_SECRET_ACCESS_KEY", S3::SECRET.into()),
    ]
}

#[test]
#[ignore = "long"]
fn another_cluster_goes_on_from_a_scheduled_backup_and_makes_nothing_twice() {
    let pods = Pods::alone();
    let (space, bucket) = (pods.space("scheduled"), start_bucket(&pods));
    space.put_secret("input", json!({"v": "hunter2-is-secret"}));
    let spec = json!({"approval": "Auto", "varsFrom": [{"secretRef": {"name": "input"}}], "outputs": {"secret": {"name": "out"}}});
    space.stack("s", inline(ECHO, spec));
    space.ready_after("s", 1);
    let (ids, outputs) = (space.ids("s"), space.secret("out"));

    let secret = std::collections::BTreeMap::from(settings(&bucket));
    space.home().put_secret("backup", json!(secret));
    let backup =
        json!({"schedule": "* * * * *", "bucket": "s3://backups/furrow", "secretName": "backup"});
    let values = json!({"watchNamespace": "scheduled", "backup": backup});
    pods.install(&["--set-json", &values.to_string()]);
    let last = "--for=jsonpath={.status.lastSuccessfulTime}";
    pods.kubectl(&["wait", "cronjob/furrow-backup", last, "--timeout=200s"]).ok();
    pods.uninstall();

    let cluster = Cluster::own("scheduled-new", &[]);
    let restored = Space::existing(&cluster, "scheduled");
    let mut kubectl = pods.command("kubectl");
    kubectl.args(["-n", "bucket"]);
    forwarded(kubectl, "s3", 8333, |address| {
        let mut furrow = restored.command("furrow");
        furrow.args(["restore", "s3://backups/furrow", "--yes"]).envs(settings(address)).run().ok()
    });
    restored.ready_after("s", 1);
    restored.sync("s");
    assert_eq!((restored.ids("s"), restored.secret("out")), (ids, outputs));
    assert_eq!(restored.phases("s"), ["Applied"]);
    pods.install(&[]);
}
