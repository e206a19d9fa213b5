//! Providers from the public registries, on runners that start cold. A stand-in serves the provider registry
//! protocol with signed checksums, and an HTTPS proxy leads there.

use std::fs;
use std::net::TcpListener;

use serde_json::{Value, json};

use crate::harness::{
    Cluster, ENGINES, Response, Run, SigningKey, Space, Tls, WebServer, assert_has, inline,
    random_provider, scratch, sha256, tools, tunnel,
};

const MODULE: &str =
    "variable \"v\" { default = 1 }\nresource \"random_pet\" \"p\" { length = var.v }";
/// The checksum of the package for another platform.
const FOREIGN: &str = "abababababababababababababababababababababababababababababababab";

fn registry() -> WebServer {
    let ((version, package), key) =
        (random_provider(&tools().mirror), SigningKey::new("gpg-registry"));
    let platform = furrow_programs::platform_name();
    let (sum, file) =
        (sha256(&package), format!("terraform-provider-random_{version}_{platform}.zip"));
    let sums =
        format!("{FOREIGN}  terraform-provider-random_{version}_plan9_arm.zip\n{sum}  {file}\n");
    let signature_file = scratch("registry-signature").join("sums.sig");
    key.gpg(&["--no-armor", "--detach-sign", "--output"]).arg(&signature_file).feed(&sums).ok();
    let (signature, (os, arch)) =
        (fs::read(signature_file).unwrap(), platform.split_once('_').unwrap());
    let versions = json!({"versions": [{"version": version, "protocols": ["5.0"], "platforms": [{"os": os, "arch": arch}]}]});
    let listing = json!({
        "protocols": ["5.0"], "os": os, "arch": arch, "filename": file, "shasum": sum,
        "download_url": format!("https://registry.terraform.io/files/{file}"),
        "shasums_url": "/files/SHA256SUMS", "shasums_signature_url": "/files/SHA256SUMS.sig",
        "signing_keys": {"gpg_public_keys": [{"key_id": key.fingerprint()[24..], "ascii_armor": key.gpg(&["--export"]).run().ok()}]},
    });
    WebServer::start(Tls::On, move |request| match request.target.as_str() {
        "/v1/providers/hashicorp/random/versions" => Response::json(200, versions.clone()),
        "/files/SHA256SUMS" => Response::new(200, sums.clone()),
        "/files/SHA256SUMS.sig" => Response::new(200, signature.clone()),
        target if target.ends_with(".zip") => Response::new(200, package.clone()),
        target if target.contains("/download/") => Response::json(200, listing.clone()),
        _ => Response::new(404, ""),
    })
}

#[test]
fn a_package_is_downloaded_once_a_schema_is_asked_for_once_and_a_saved_plan_applies_on_a_cold_runner()
 {
    let (server, folder) = (registry(), scratch("public-providers-files"));
    let proxy = TcpListener::bind("127.0.0.1:0").unwrap();
    let proxy_url = format!("http://{}", proxy.local_addr().unwrap());
    tunnel(proxy, server.host().rsplit(':').next().unwrap().parse().unwrap());
    let [authority, config] =
        [("ca.crt", &*server.certificate), ("empty.tfrc", "")].map(|(name, text)| {
            fs::write(folder.join(name), text).unwrap();
            folder.join(name).display().to_string()
        });
    let env = [
        ("HTTPS_PROXY", &*proxy_url),
        ("NO_PROXY", "127.0.0.1"),
        ("SSL_CERT_FILE", &authority),
        ("TF_CLI_CONFIG_FILE", &config),
    ];
    let cluster = Cluster::own_with("public-providers", &[], &env);
    // A new pod has none of these.
    let cool = |space: &Space, name: &str| {
        let caches =
            ["providers", "schemas"].map(|cache| cluster.folder.join("runners").join(cache));
        caches
            .into_iter()
            .chain([space.working_folder(name)])
            .for_each(|one| fs::remove_dir_all(one).unwrap());
    };
    for (engine, name) in ENGINES {
        let space = Space::within(&cluster, name);
        let spec =
            |rest: Value| inline(MODULE, json!({"engine": {"name": engine}, "approval": rest}));
        space.stack("first", spec("Auto".into()));
        space.ready_after("first", 1);
        assert_has(&space.furrow(&["logs", "first", "--run", "1"]).ok(), "Cached the schema of");

        // This one takes the package from the runner's own cache, for which an engine locks one hash.
        space.stack("second", spec("Manual".into()));
        space.pending("second");
        let lock =
            fs::read_to_string(space.working_folder("second").join("source/.terraform.lock.hcl"));
        assert_has(&lock.unwrap(), &format!("zh:{FOREIGN}"));
        cool(&space, "second");
        space.approve("second");
        space.ready_after("second", 1);
        let log = space.furrow(&["logs", "second", "--run", "1"]).ok();
        assert!(
            log.contains("Installing hashicorp/random") && !log.contains("Cached the schema"),
            "{log}"
        );
        assert!(!log.contains("without the provider proxy"), "{log}");
    }
    assert_eq!(server.count(".zip"), 1);
}
