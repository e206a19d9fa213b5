use std::fs::{self, File};
use std::path::Path;

use serde_json::json;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;

use crate::harness::{ENGINES, Repository, Run, Space, assert_has, command, message, scratch};

const MODULE: &str = "resource \"random_pet\" \"p\" {}";

/// Packs the `random` provider as its makers release it, and returns its version and `zh:` hash.
fn pack(program: &str, provider: &str, mirror: &Path) -> (String, String) {
    let folder = scratch(&format!("lock-files-{program}"));
    fs::write(folder.join("main.tf"), MODULE).unwrap();
    command(program).current_dir(&folder).arg("init").run().ok();
    let only = |folder: &Path| {
        fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .find(|path| path.is_dir())
            .unwrap()
    };
    let version = only(&folder.join(".terraform/providers").join(provider));
    let platform = only(&version);
    let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();

    fs::create_dir_all(mirror.join(provider)).unwrap();
    let package = mirror.join(provider).join(format!(
        "terraform-provider-random_{}_{}.zip",
        name(&version),
        name(&platform)
    ));
    let mut zip = zip::ZipWriter::new(File::create(&package).unwrap());
    for file in fs::read_dir(&platform)
        .unwrap()
        .flatten()
        .filter(|file| name(&file.path()).starts_with("terraform-provider"))
    {
        let options = SimpleFileOptions::default()
            .compression_method(zip::CompressionMethod::Stored)
            .unix_permissions(0o755);
        zip.start_file(name(&file.path()), options).unwrap();
        std::io::copy(&mut File::open(file.path()).unwrap(), &mut zip).unwrap();
    }
    zip.finish().unwrap();
    (name(&version), hex::encode(Sha256::digest(fs::read(package).unwrap())))
}

#[test]
fn a_lock_file_from_another_platform_works_and_a_package_that_does_not_match_it_is_refused() {
    let (space, mirror) = (Space::new("lock-files"), scratch("lock-files"));
    let config = mirror.join("engines.tfrc");
    fs::write(
        &config,
        format!("provider_installation {{\n filesystem_mirror {{ path = {mirror:?} }}\n}}"),
    )
    .unwrap();
    for ((engine, name), registry) in
        ENGINES.into_iter().zip(["registry.opentofu.org", "registry.terraform.io"])
    {
        let provider = format!("{registry}/hashicorp/random");
        let (version, hash) = pack(name, &provider, &mirror);
        let foreign = format!("h1:{}=", "A".repeat(43));
        let lock = |hash: &str| {
            format!(
                "provider \"{provider}\" {{\n version = \"{version}\"\n hashes = [\"{foreign}\", \"zh:{hash}\"]\n}}\n"
            )
        };
        let repository = Repository::new(
            &format!("lock-{name}"),
            &[("main.tf", MODULE), (".terraform.lock.hcl", &lock(&hash))],
        );
        let env = json!([{"name": "TF_CLI_CONFIG_FILE", "value": config}]);
        space.stack(
            name,
            repository.spec(json!({"approval": "Auto", "engine": {"name": engine}, "env": env})),
        );
        space.ready_after(name, 1);

        // The hash that `init` added to the working copy must not vouch for the package later.
        repository.commit(&[(".terraform.lock.hcl", &lock(&"0".repeat(64)))]);
        assert_has(message(&space.wait_for(name, "InitFailed")), "match any of the checksums");
    }
}
