//! A real OCI registry, which wants a password.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::servers::await_port;
use super::{Process, Run, command, free_port, need, scratch};

pub struct Registry {
    pub host: String,
    folder: PathBuf,
    _process: Process,
}

impl Registry {
    pub const USER: &str = "reader";
    pub const PASSWORD: &str = "pull-me-please";
    /// The password, by bcrypt.
    const HASH: &str = "$2b$04$axi2afzRv/juzxZTCeSGxegKJ4c8v7GM/BzkEcx93EMm7hdSAPouS";

    pub fn start(name: &str) -> Self {
        need("docker-registry");
        need("flux");
        let folder = scratch(&format!("registry-{name}"));
        let port = free_port();
        let host = format!("127.0.0.1:{port}");
        fs::write(folder.join("users"), format!("{}:{}\n", Self::USER, Self::HASH)).unwrap();
        let config = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": folder.join("data")}},
            "http": {"addr": host},
            "auth": {"htpasswd": {"realm": "tests", "path": folder.join("users")}},
        });
        fs::write(folder.join("config.yml"), config.to_string()).unwrap();
        let _process = Process::start(
            command("docker-registry").arg("serve").arg(folder.join("config.yml")),
            &folder.join("log"),
        );
        await_port(port);
        Self { host, folder, _process }
    }

    /// A pull Secret's data.
    pub fn docker_config(&self) -> String {
        json!({"auths": {&self.host: {"username": Self::USER, "password": Self::PASSWORD}}})
            .to_string()
    }

    /// Pushes a module of one file to `infra`, and returns the manifest's digest.
    pub fn push(&self, tag: &str, code: &str) -> String {
        let module = self.folder.join("module");
        fs::create_dir_all(&module).unwrap();
        fs::write(module.join("main.tf"), code).unwrap();
        let mut flux = command("flux");
        flux.args(["push", "artifact", &format!("oci://{}/infra:{tag}", self.host), "--path"])
            .arg(module);
        flux.args(["--source=tests", "--revision=1", "--output=json"]);
        flux.arg(format!("--creds={}:{}", Self::USER, Self::PASSWORD));
        flux.run().json()["digest"].as_str().unwrap().into()
    }

    /// Where it keeps the manifest or the layer with this digest.
    pub fn blob(&self, digest: &str) -> PathBuf {
        let hex = digest.trim_start_matches("sha256:");
        self.folder.join(format!("data/docker/registry/v2/blobs/sha256/{hex:.2}/{hex}/data"))
    }
}
