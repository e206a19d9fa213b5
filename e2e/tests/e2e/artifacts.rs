use std::fs;

use serde_json::{Value, json};

use crate::harness::{ECHO, Registry, S3, Space, assert_has, message};

fn says(word: &str) -> String {
    ECHO.replace("first", word)
}

#[track_caller]
fn comes_to(space: &Space, name: &str, word: &str) -> Value {
    space.wait(name, |stack| stack["status"]["outputs"]["o"] == word);
    space.ready(name)["status"]["revision"].clone()
}

#[test]
fn an_oci_artifact_is_followed_by_tag_range_or_digest_and_verified() {
    let registry = Registry::start("oci");
    let space = Space::new("oci");
    let first = registry.push("1.0.0", &says("one"));
    let stack = |name: &str, mut oci: Value| {
        oci["url"] = format!("oci://{}/infra", registry.host).into();
        (oci["insecure"], oci["interval"]) = (true.into(), "1s".into());
        space.stack(name, json!({"approval": "Auto", "source": {"oci": oci}}));
    };
    stack("tag", json!({"tag": "1.0.0"}));
    assert_has(message(&space.wait_for("tag", "SourceUnavailable")), "secretRef");

    space.put_secret("pull", json!({".dockerconfigjson": registry.docker_config()}));
    let pull = json!({"name": "pull"});
    stack("tag", json!({"tag": "1.0.0", "secretRef": pull}));
    stack("range", json!({"semver": "1.x", "secretRef": pull}));
    stack("pinned", json!({"digest": first, "secretRef": pull}));
    assert_eq!(comes_to(&space, "tag", "one"), format!("1.0.0@{first}"));

    registry.push("2.0.0", &says("too new"));
    let minor = registry.push("1.10.0", &says("minor"));
    registry.push("1.0.0", &says("moved"));
    assert_eq!(comes_to(&space, "range", "minor"), format!("1.10.0@{minor}"));
    comes_to(&space, "tag", "moved");
    assert_eq!(comes_to(&space, "pinned", "one"), first);

    stack("tag", json!({"tag": "none", "secretRef": pull}));
    assert_has(message(&space.wait_for("tag", "RevisionNotFound")), r#"no "none""#);

    let manifest = fs::read(registry.blob(&registry.push("damaged", &says("damaged")))).unwrap();
    let manifest: Value = serde_json::from_slice(&manifest).unwrap();
    let layer = registry.blob(manifest["layers"][0]["digest"].as_str().unwrap());
    let mut bytes = fs::read(&layer).unwrap();
    // The time in a gzip header, which no checksum of its own covers.
    bytes[4] ^= 1;
    fs::write(layer, bytes).unwrap();
    stack("tag", json!({"tag": "damaged", "secretRef": pull}));
    assert_has(message(&space.wait_for("tag", "SourceRefused")), "does not have the digest");
}

#[test]
fn a_bucket_is_followed_under_its_prefix() {
    let s3 = S3::shared();
    let space = Space::new("bucket");
    s3.put(
        "source/app/main.tf",
        "module \"m\" { source = \"../m\" }\noutput \"o\" { value = module.m.o }\n",
    );
    s3.put("source/m/a b.tf", &says("one"));
    s3.put("source-other/app/main.tf", "not a module");
    space.put_secret("keys", json!({"accesskey": S3::KEY, "secretkey": "wrong"}));
    let bucket = json!({"name": "state", "endpoint": s3.endpoint, "prefix": "source/", "interval": "1s", "secretRef": {"name": "keys"}});
    space.stack("s", json!({"approval": "Auto", "path": "app", "source": {"bucket": bucket}}));
    assert_has(message(&space.wait_for("s", "SourceUnavailable")), "SignatureDoesNotMatch");

    space.put_secret(
        "keys",
        json!({"accesskey": S3::KEY, "secretkey": format!("{}\n", S3::SECRET)}),
    );
    let first = comes_to(&space, "s", "one");
    s3.put("source/m/a b.tf", &says("two"));
    assert_ne!(comes_to(&space, "s", "two"), first);
}
