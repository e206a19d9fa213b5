//! What runs is what Git has: files in LFS, text that is no text, and the versions of subcharts.

use std::fs;

use serde_json::json;

use crate::harness::{
    CHART, Gitea, Repository, Run, SETTINGS, Space, assert_has, chart_folder, command, inline,
    message, scratch, sha256, until_eq,
};

const ATTRIBUTES: (&str, &str) = (".gitattributes", "*.bin filter=lfs diff=lfs merge=lfs -text\n");
const READS: &str = "output \"o\" { value = file(\"data.bin\") }";

fn pointer(content: &str) -> String {
    format!(
        "version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize {}\n",
        sha256(content.as_bytes()),
        content.len()
    )
}

#[test]
fn a_file_in_lfs_is_fetched_with_the_sources_credentials_and_one_that_is_missing_is_named() {
    let (gitea, space) = (
        Gitea::start("lfs", &[("app/main.tf", READS), ("lost/main.tf", READS)]),
        Space::new("lfs"),
    );
    gitea.local.git(&["lfs", "install", "--local"]).ok();
    gitea.local.git(&["config", "lfs.allowincompletepush", "true"]).ok();
    gitea.local.git(&["config", "lfs.locksverify", "false"]).ok();
    gitea.push(
        "owner",
        "main",
        &[ATTRIBUTES, ("app/data.bin", "large"), ("lost/data.bin", &pointer("never pushed"))],
    );
    gitea.let_in(&space, "reader");
    for name in ["app", "lost"] {
        let mut spec = gitea.spec(name, json!({"approval": "Auto"}));
        spec.as_object_mut().unwrap().remove("pullRequests");
        space.stack(name, spec);
    }
    assert_eq!(space.ready_after("app", 1)["status"]["outputs"]["o"], "large");
    assert_has(
        message(&space.wait_for("lost", "SourceUnavailable")),
        "\"lost/data.bin\" is in Git LFS",
    );
}

#[test]
fn with_no_cluster_a_file_in_lfs_comes_from_a_local_repository_or_the_working_tree() {
    let repository = Repository::new("lfs-local", &[("main.tf", READS)]);
    repository.git(&["lfs", "install", "--local"]).ok();
    repository.commit(&[ATTRIBUTES, ("data.bin", "committed")]);
    fs::write(repository.folder.join("data.bin"), "edited").unwrap();
    let manifest = Space::manifest("s", repository.spec(json!({})));
    fs::write(repository.folder.join("stack.json"), manifest.to_string()).unwrap();
    for (flags, expected) in [(&[][..], "\"committed\""), (&["--working-tree"], "\"edited\"")] {
        let mut furrow = command("furrow");
        assert_has(
            &furrow
                .current_dir(&repository.folder)
                .args(["plan", "-f", "stack.json"])
                .args(flags)
                .run()
                .ok(),
            expected,
        );
    }
}

#[test]
fn text_that_is_not_utf8_is_refused_by_its_files_name_unless_only_a_comment_of_code_has_it() {
    let space = Space::new("latin-1");
    let repository = Repository::new(
        "latin-1",
        &[
            ("chart/Chart.yaml", CHART),
            ("chart/templates/all.yaml", SETTINGS),
            ("json/main.tf", "variable \"v\" {}"),
            ("code/a.tf", ""),
        ],
    );
    for (file, bytes) in [
        ("chart/city.yaml", &b"v: Z\xfcrich\n"[..]),
        ("json/terraform.tfvars.json", b"{\"v\": \"Z\xfcrich\"}"),
        ("code/a.tf", b"# Z\xfcrich\nvariable \"l\" {\n type = list(string)\n default = []\n}\noutput \"o\" { value = var.l }\n"),
    ] {
        fs::write(repository.folder.join(file), bytes).unwrap();
    }
    repository.commit(&[]);
    space.release(repository.spec(json!({"path": "chart", "valuesFiles": ["city.yaml"]})));
    for name in ["json", "code"] {
        space.stack(name, repository.spec(json!({"path": name})));
    }
    for (name, file) in [("release/app", "chart/city.yaml"), ("json", "json/terraform.tfvars.json")]
    {
        assert_has(
            message(&space.wait_for(name, "InvalidInput")),
            &format!("{file:?} is not UTF-8 text (line 1)"),
        );
    }
    // Its outline is still read: a list in a ConfigMap is not taken for a string.
    space.kubectl(&["create", "configmap", "vars", r#"--from-literal=l=["a"]"#]).ok();
    let vars =
        json!([{"name": "l", "valueFrom": {"configMapKeyRef": {"name": "vars", "key": "l"}}}]);
    space.edit("code", json!({"approval": "Auto", "vars": vars}));
    until_eq(|| space.get("stack", "code")["status"]["outputs"]["o"].clone(), json!(["a"]));
}

#[test]
fn a_subchart_of_another_version_than_the_chart_asks_for_is_not_installed() {
    let (space, old) = (Space::new("old-subchart"), chart_folder("old-subchart", SETTINGS));
    let asks = |version: &str| {
        format!(
            "apiVersion: v2\nname: top\nversion: 1.0.0\ndependencies: [{{name: app, version: {version}}}]\n"
        )
    };
    let repository = Repository::new("old-subchart", &[("Chart.yaml", &asks("2.0.0"))]);
    command("helm")
        .arg("package")
        .arg(&old)
        .arg("--destination")
        .arg(repository.folder.join("charts"))
        .run()
        .ok();
    repository.commit(&[]);
    space.release(repository.spec(json!({})));
    assert_has(
        message(&space.wait_for("release/app", "InitFailed")),
        "asks for app 2.0.0, and charts/ has 1.0.0",
    );
    repository.commit(&[("Chart.yaml", &asks("1.x"))]);
    space.pending("release/app");
}

#[test]
fn on_a_fresh_machine_drift_is_not_undone_under_report_or_ignore_and_a_change_is_applied() {
    let (space, folder) = (Space::new("fresh-drift"), scratch("fresh-drift"));
    let file = folder.join("file");
    let module = format!(
        "variable \"v\" {{}}\nresource \"local_file\" \"f\" {{\n content = var.v\n filename = {file:?}\n}}\n\
         resource \"terraform_data\" \"always\" {{ triggers_replace = timestamp() }}"
    );
    let config = json!([{"name": "secret_suffix", "value": "s"}, {"name": "namespace", "value": space.name}]);
    let apply = |machine: &str, drift: &str, v: &str| {
        let spec = json!({"drift": drift, "vars": [{"name": "v", "value": v}], "backend": {"type": "kubernetes", "config": config}});
        let manifest = Space::manifest("s", inline(&module, spec)).to_string();
        space
            .client("furrow", &["apply", "--yes", "-f", "-", "--dir"])
            .arg(folder.join(machine))
            .feed(&manifest)
    };
    apply("first", "Report", "one").ok();
    fs::write(&file, "by hand").unwrap();
    assert_has(&apply("second", "Report", "one").refused(), "spec.drift is Report");
    assert_has(&apply("third", "Ignore", "one").ok(), "There is drift");
    assert_eq!(fs::read_to_string(&file).unwrap(), "by hand");
    apply("fourth", "Report", "two").ok();
    assert_eq!(fs::read_to_string(&file).unwrap(), "two");
    // This folder's record is from before that change.
    fs::write(&file, "by hand").unwrap();
    assert_has(&apply("first", "Report", "two").refused(), "spec.drift is Report");
}

#[test]
fn a_remote_module_that_has_moved_is_a_change_and_no_drift() {
    let module = |value: &str| format!("output \"o\" {{ value = {value:?} }}");
    let (space, remote) = (
        Space::new("moved-module"),
        Repository::new("moved-module", &[("main.tf", &module("old"))]),
    );
    let call = format!(
        "module \"m\" {{ source = \"git::file://{}\" }}\noutput \"o\" {{ value = module.m.o }}",
        remote.folder.display()
    );
    space.stack("s", inline(&call, json!({"approval": "Auto", "drift": "Ignore"})));
    space.ready_after("s", 1);
    remote.commit(&[("main.tf", &module("new"))]);
    fs::remove_dir_all(space.working_folder("s")).unwrap();
    space.sync("s");
    assert_eq!(space.ready_after("s", 2)["status"]["outputs"]["o"], "new");
    assert_has(&space.furrow(&["diff", "s", "--run", "2"]).ok(), "A remote module has other code");
}

#[test]
fn on_a_fresh_machine_an_upgrade_by_hand_is_drift() {
    let (space, folder) = (Space::new("fresh-upgrade"), scratch("fresh-upgrade"));
    let apply = |machine: &str, v: &str| {
        let spec = crate::harness::chart(SETTINGS, json!({"drift": "Report", "values": {"v": v}}));
        let metadata = json!({"name": "app", "namespace": space.name});
        let manifest = json!({"apiVersion": "furrow.dev/v1", "kind": "Release", "metadata": metadata, "spec": spec});
        space
            .client("furrow", &["apply", "--yes", "-f", "-", "--dir"])
            .arg(folder.join(machine))
            .feed(&manifest.to_string())
    };
    apply("first", "one").ok();
    let chart = chart_folder("fresh-upgrade-chart", SETTINGS);
    space.helm(&["upgrade", "app", chart.to_str().unwrap(), "--set", "v=by-hand"]).ok();
    assert_has(&apply("second", "one").refused(), "spec.drift is Report");
    assert_eq!(space.setting(), "by-hand");
    apply("third", "two").ok();
    assert_eq!(space.setting(), "two");
}
