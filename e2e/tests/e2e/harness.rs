//! What makes the tests short.

mod api;
mod browser;
mod charts;
mod clouds;
mod cluster;
mod doorman;
mod forwarding;
mod front;
mod gate;
mod gitea;
mod github_app;
mod http;
mod local;
mod metrics;
mod moto;
mod openid;
mod packages;
mod patching;
mod pods;
pub mod processes;
mod programs;
mod registry;
mod relay;
mod repository;
mod requests;
mod servers;
mod signature;
mod signing_key;
mod space;
mod ssh;
mod trial;
mod vault;
mod waiting;
mod web;

pub use browser::Browser;
pub use charts::{CHART, SETTINGS, chart, chart_folder};
pub use clouds::Clouds;
pub use cluster::{Cluster, Process};
pub use forwarding::forwarded;
pub use front::Front;
pub use gate::Gate;
pub use gitea::Gitea;
pub use github_app::{is_from_app, rsa_key};
pub use http::answer_git;
pub use local::Local;
pub use metrics::Metrics;
pub use moto::Moto;
pub use openid::OpenId;
pub use packages::{random_provider, sha256, zipped};
pub use patching::{assert_alike, patched};
pub use pods::{PodGate, Pods, helm, sleeper};
pub use programs::{Output, Run, age_key, calls, command, need, scratch, tools};
pub use registry::Registry;
pub use relay::{Line, relay, stallable, tunnel};
pub use repository::Repository;
use serde_json::{Value, json};
pub use servers::{Azurite, Postgres, S3};
pub use signing_key::SigningKey;
pub use space::Space;
pub use ssh::{SshServer, key_pair};
pub use trial::{Round, Trial};
pub use vault::Vault;
pub use waiting::{until, until_eq};
pub use web::{Request, Response, Tls, WebServer, send};

/// Each engine's name in a spec, and its program.
pub const ENGINES: [(&str, &str); 2] = [("OpenTofu", "tofu"), ("Terraform", "terraform")];

/// A module with one resource, one variable `v`, and one output `o` that follows it.
pub const ECHO: &str = r#"
variable "v" { default = "first" }
resource "terraform_data" "echo" { input = var.v }
output "o" { value = terraform_data.echo.output }
"#;

/// A port on loopback that nothing listens on.
pub fn free_port() -> u16 {
    std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

/// A spec with `code` as its only file, and the fields of `rest`.
pub fn inline(code: &str, mut rest: Value) -> Value {
    rest["source"] = json!({"inline": {"main.tf": code}});
    rest
}

/// The documents in some YAML that are not empty.
pub fn yaml(text: &str) -> Vec<Value> {
    let documents = text.split("\n---\n").map(|one| serde_saphyr::from_str(one).unwrap());
    documents.filter(|one: &Value| !one.is_null()).collect()
}

/// A file of this repository.
pub fn shipped(path: &str) -> String {
    std::fs::read_to_string(xtask::root().join(path)).unwrap()
}

/// `INSTA_UPDATE=always` writes the file anew.
#[track_caller]
pub fn assert_current(path: &str, expected: &str) {
    if std::env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
        std::fs::write(xtask::root().join(path), expected).unwrap();
    }
    assert!(
        shipped(path) == expected,
        "{path} is out of date; run the tests with INSTA_UPDATE=always"
    );
}

/// A Stack's condition.
pub fn condition<'a>(stack: &'a Value, kind: &str) -> &'a Value {
    let conditions = stack["status"]["conditions"].as_array().into_iter().flatten();
    conditions.into_iter().find(|condition| condition["type"] == kind).unwrap_or(&Value::Null)
}

/// The message of a Stack's Ready condition.
pub fn message(stack: &Value) -> &str {
    condition(stack, "Ready")["message"].as_str().unwrap_or_default()
}
