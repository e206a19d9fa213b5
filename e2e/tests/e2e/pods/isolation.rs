//! What a stranger can get from a runner, and what a module can get at.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};
use serde_json::json;

use crate::harness::{ECHO, Pods, Space, assert_has, forwarded, inline, message};

/// What HTTP/2 starts with, and to which a server answers with its settings.
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

/// Runs `talk` on a connection to the runner's port.
fn connected<T>(space: &Space, pod: &str, talk: impl FnOnce(TcpStream) -> T) -> T {
    forwarded(space.client("kubectl", &[]), pod, 30000, |address| {
        talk(TcpStream::connect(address).unwrap())
    })
}

#[test]
fn a_client_without_the_pinned_certificate_gets_nothing() {
    let pods = Pods::shared();
    let space = pods.space("pinned");
    space.stack("a", inline(ECHO, json!({})));
    space.pending("a");
    let pod = &space.runners()[0];
    let keys = space.secret(pod.rsplit_once('-').unwrap().0);
    let certificate =
        CertificateDer::from_pem_slice(keys["FURROW_RUNNER_CERTIFICATE"].as_bytes()).unwrap();
    furrow_http::install_cryptography();
    let mut roots = RootCertStore::empty();
    roots.add(certificate.clone()).unwrap();
    #[expect(deprecated, reason = "ring is the provider that this workspace builds")]
    let client = || ClientConfig::builder().with_root_certificates(roots.clone());
    // Not even all that the runner's own Secret has opens it.
    let key = PrivateKeyDer::from_pem_slice(keys["FURROW_RUNNER_KEY"].as_bytes()).unwrap();
    let impostor = client().with_client_auth_cert(vec![certificate], key).unwrap();
    for (config, alert) in
        [(client().with_no_client_auth(), "CertificateRequired"), (impostor, "UnknownCA")]
    {
        let connection =
            ClientConnection::new(Arc::new(config), "runner".try_into().unwrap()).unwrap();
        let refusal = connected(&space, pod, |stream| {
            StreamOwned::new(connection, stream).read(&mut [0]).unwrap_err()
        });
        assert_has(&refusal.to_string(), alert);
    }
    let plain = connected(&space, pod, |mut stream| {
        let mut answer = Vec::new();
        let _ = stream.write_all(PREFACE).and_then(|()| stream.read_to_end(&mut answer));
        answer
    });
    assert!(plain.len() <= 7, "more than an alert: {plain:?}");
    space.approve("a");
    assert_eq!(space.runs("a")[0]["status"]["runner"]["name"], *pod);
}

#[test]
fn a_module_reads_secrets_only_as_an_account_that_may() {
    let pods = Pods::shared();
    let space = pods.space("rights");
    space.put_secret("guarded", json!({"key": "guarded-value"}));
    let module = r#"
data "kubernetes_secret_v1" "guarded" {
  metadata {
    name      = "guarded"
    namespace = "rights"
  }
}
output "length" { value = nonsensitive(length(data.kubernetes_secret_v1.guarded.data.key)) }
"#;
    space.stack("a", inline(module, json!({"approval": "Auto", "retry": {"interval": "1h"}})));
    space.wait_for("a", "PlanFailed");
    space.exec(&space.runners()[0], "test ! -e /var/run/secrets").ok();

    space.account("plain");
    space.profile("default", json!({"serviceAccountName": "plain"}));
    space.wait("a", |stack| message(stack).contains("forbidden"));
    space.trust_runners(json!({}));
    assert_eq!(space.ready_after("a", 1)["status"]["outputs"]["length"], 13);
}

#[test]
fn a_module_finds_nothing_of_the_order_before_it() {
    let pods = Pods::shared();
    let space = pods.space("leftovers");
    space.put_secret("first", json!({"v": "needle-of-the-first"}));
    let litter = r#"cat terraform.tfstate | tee /tmp/copy $HOME/copy /dev/shm/copy >/dev/null
                    grep -q needle-of /tmp/copy; setsid sleep 987 </dev/null >/dev/null 2>&1 &"#;
    let from = [json!({"secretRef": {"name": "first"}})];
    let spec = json!({"approval": "Auto", "varsFrom": from, "envFrom": from, "hooks": {"afterApply": litter}});
    space.stack("a", inline(ECHO, spec));
    space.ready_after("a", 1);
    let runners = space.runners();

    // Under the same name it gets the same runner, and with another state it has no right to the first.
    space.kubectl(&["delete", "stack", "a", "--timeout=170s"]).ok();
    let search = r#"test "$(ls /furrow/stacks | wc -l)" = 2
        if grep -rls 'needle-of-th[e]' /furrow /tmp /dev/shm /proc/[0-9]*/environ /proc/[0-9]*/cmdline | grep .; then exit 1; fi
        if pidof sleep || cat /proc/1/environ || head -c1 /proc/1/maps || env | grep FURROW_RUNNER_; then exit 1; fi"#;
    space.stack(
        "a",
        inline(ECHO, json!({"state": {"name": "second"}, "hooks": {"beforeInit": search}})),
    );
    space.pending("a");
    assert_eq!(space.runners(), runners);
}
