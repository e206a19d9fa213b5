//! The release files, as someone who downloads them uses them.

use std::fs;

use xtask::dist::Dist;

use crate::harness::{Run, assert_has, command, need, scratch, shipped, tools, yaml};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[test]
fn the_archive_applies_an_example_and_the_chart_names_the_owners_image() {
    let (folder, image) = (scratch("package"), "example.com:5000/platform/furrow");
    // Packing the debugging information would take most of the time.
    let program = folder.join("stripped");
    command("strip").arg("-o").arg(&program).arg(tools().folders[1].join("furrow")).run().ok();
    let flags =
        ["--image", image, "--url", "https://example.com/v", "--out", folder.to_str().unwrap()];
    let sums = Dist::new(&flags.map(String::from)).unwrap().write(&program).unwrap();
    assert_eq!(sums.lines().count(), 4);

    fs::write(folder.join("inline.stack"), shipped("examples/inline.yaml")).unwrap();
    let shell = |script: &str| command("sh").args(["-ec", script]).current_dir(&folder).run().ok();
    let unpack = "sha256sum -c SHA256SUMS; tar -xzf furrow-*.tar.gz --strip-components=1";
    assert_has(&shell(&format!("{unpack}; ./furrow apply -f inline.stack --yes")), "0.0.0.0:443");
    assert_has(&shell("cat THIRD-PARTY-LICENSES"), "\ntokio 1.");

    let chart = format!("furrow-{VERSION}.tgz");
    let index = yaml(&shell("cat index.yaml")).remove(0);
    assert_eq!(index["entries"]["furrow"][0]["urls"][0], format!("https://example.com/v/{chart}"));
    for script in
        [&format!("helm template furrow {chart} --kube-version 1.34.0"), "cat furrow.yaml"]
    {
        assert_eq!(shell(script).matches(&format!("{image}:{VERSION}")).count(), 2, "{script}");
    }
}

#[test]
fn the_release_workflow_passes_actionlint() {
    need("actionlint");
    command("actionlint").arg("-").feed(&shipped(".github/workflows/release.yml")).ok();
}
