//! Clusters in AKS, EKS and GKE. The clouds are stand-ins, and the cluster behind them is real.

use std::time::Duration;

use serde_json::{Value, json};

use crate::harness::{
    Clouds, Cluster, ECHO, Gate, SETTINGS, Space, assert_has, chart, inline, message, until,
    until_eq,
};

fn with(mut cluster: Value, more: Value) -> Value {
    let fields =
        cluster.as_object_mut().unwrap().values_mut().next().unwrap().as_object_mut().unwrap();
    fields.extend(more.as_object().unwrap().clone());
    cluster
}

#[test]
fn each_way_of_signing_in_leads_to_the_cluster_and_none_borrows_the_controllers_identity() {
    let far = Space::new("clouds-far");
    let clouds = Clouds::start(&far, Duration::from_secs(20));
    far.as_user("visitor", "edit");
    let own = [("AWS_ACCESS_KEY_ID", "AKIAUSER"), ("AWS_SECRET_ACCESS_KEY", Clouds::AWS_SECRET)];
    let cluster = Cluster::own_with("clouds", &[], &[&clouds.env()[..], &own].concat());
    clouds.trust(cluster.kubeconfig());
    let space = Space::within(&cluster, "shop");
    space.account("default");
    let azure = |password: &str| json!({"AZURE_TENANT_ID": "tenant-1", "AZURE_CLIENT_ID": "app-1", "AZURE_CLIENT_SECRET": format!("{password}\n")});
    space.put_secret("azure", azure(Clouds::PASSWORD));
    for (name, id) in [("aws", "AKIAUSER"), ("outsider", "AKIAOUTSIDER")] {
        space.put_secret(
            name,
            json!({"AWS_ACCESS_KEY_ID": id, "AWS_SECRET_ACCESS_KEY": Clouds::AWS_SECRET}),
        );
    }
    space.put_secret("google", json!({"key.json": format!("\u{feff}{}\r\n", clouds.google_key())}));
    let aks = |more| {
        with(json!({"aks": {"subscription": "s-1", "resourceGroup": "entra", "name": "far"}}), more)
    };
    let eks = |more| with(json!({"eks": {"region": "eu-west-1", "name": "far"}}), more);
    let gke = |more| {
        with(json!({"gke": {"project": "p", "location": "europe-west1", "name": "far"}}), more)
    };
    let ways = [
        ("principal", aks(json!({"secretRef": {"name": "azure"}}))),
        ("local-accounts", aks(json!({"secretRef": {"name": "azure"}, "resourceGroup": "plain"}))),
        (
            "workload-identity",
            aks(
                json!({"serviceAccountName": "default", "tenant": "tenant-1", "clientId": "app-1"}),
            ),
        ),
        ("keys", eks(json!({"secretRef": {"name": "aws"}, "account": "111122223333"}))),
        (
            "role",
            eks(
                json!({"secretRef": {"name": "outsider"}, "roleArn": Clouds::ROLE, "externalId": "outside-1"}),
            ),
        ),
        ("web-identity", eks(json!({"serviceAccountName": "default", "roleArn": Clouds::ROLE}))),
        (
            "dns",
            gke(json!({"secretRef": {"name": "google"}, "name": "private", "dnsEndpoint": true})),
        ),
        ("key", gke(json!({"secretRef": {"name": "google"}}))),
        (
            "federation",
            gke(
                json!({"serviceAccountName": "default", "provider": Clouds::PROVIDER, "impersonate": "robot@p.iam.gserviceaccount.com"}),
            ),
        ),
    ];
    let secrets = Vec::from_iter(
        ways.iter().map(|(name, way)| json!({"name": name, "namespace": far.name, "cluster": way})),
    );
    space.stack("all", inline(ECHO, json!({"approval": "Auto", "outputs": {"secrets": secrets}})));
    space.ready("all");
    ways.iter().for_each(|(name, _)| assert_eq!(far.secret(name)["o"], "first", "{name}"));

    space.release(chart(
        SETTINGS,
        json!({"approval": "Auto", "cluster": ways[3].1, "targetNamespace": far.name}),
    ));
    space.ready("release/app");
    assert_eq!(far.setting(), "first");

    space.put_secret("wrong", azure("not-the-pa55word"));
    for (way, reason, words) in [
        (
            aks(json!({"secretRef": {"name": "wrong"}})),
            "ClusterFailed",
            "AKS cluster s-1/entra/far can't be accessed: can't sign in: 401",
        ),
        (
            eks(json!({"secretRef": {"name": "outsider"}, "account": "111122223333"})),
            "ClusterFailed",
            "can't describe it: 401",
        ),
        (
            eks(json!({"secretRef": {"name": "aws"}, "account": "999999999999"})),
            "ClusterFailed",
            "of another account",
        ),
        (eks(json!({"account": "111122223333"})), "InvalidSpec", "set roleArn with secretRef"),
        (
            eks(json!({"serviceAccountName": "furrow", "roleArn": Clouds::ROLE})),
            "ReferenceRefused",
            "must be default",
        ),
    ] {
        space.stack("refused", inline(ECHO, json!({"cluster": way})));
        assert_has(message(&space.wait_for("refused", reason)), words);
    }

    // An apply outlasts the token that it began with.
    let gate = Gate::new("clouds");
    let late = "kubectl create configmap late -n clouds-far; cat $(kubectl config view -o 'jsonpath={..tokenFile}')";
    space.stack(
        "long",
        inline(
            &gate.module,
            json!({"approval": "Auto", "cluster": ways[0].1, "hooks": {"afterApply": late}}),
        ),
    );
    gate.entered();
    let early = clouds.tokens();
    until_eq(|| early.iter().all(|token| clouds.has_expired(token)), true);
    gate.open();
    until(|| {
        space
            .phases("long")
            .first()
            .filter(|phase| *phase != "Applying")
            .map(drop)
            .ok_or("it still applies".into())
    });
    assert!(space.phases("long") == ["Applied"] && !far.get("configmap", "late").is_null());
    let shown = space.kubectl(&["get", "stacks,runs,configmaps,events", "-o", "json"]).ok()
        + &cluster.log();
    assert_has(&shown, "(sensitive)");
    assert!(
        clouds.tokens().iter().all(|token| !shown.contains(token)) && !shown.contains("pa55word")
    );
}
