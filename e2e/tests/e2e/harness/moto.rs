//! moto, a local AWS, and what the real `aws` provider needs to use it and nothing else.

use std::path::PathBuf;

use super::servers::await_port;
use super::{Process, command, free_port, need, scratch, tools};

pub struct Moto {
    url: String,
    config: PathBuf,
    _process: Process,
}

impl Moto {
    /// The block that configures the provider for it.
    pub const PROVIDER: &str = r#"
provider "aws" {
  region                      = "eu-west-1"
  skip_metadata_api_check     = true
  skip_credentials_validation = true
  skip_requesting_account_id  = true
}
"#;

    pub fn start(name: &str) -> Self {
        need("moto_server");
        let (folder, port) = (scratch(&format!("moto-{name}")), free_port());
        let mut server = command("moto_server");
        server.args(["-H", "127.0.0.1", "-p", &port.to_string()]);
        // Its pictures of machines take seconds to load, and no test starts one.
        let _process =
            Process::start(server.env("MOTO_EC2_LOAD_DEFAULT_AMIS", "false"), &folder.join("log"));
        let (provider, config) = (tools().aws_provider().unwrap(), folder.join("engines.tfrc"));
        std::fs::write(
            &config,
            xtask::cli_config(&[provider.ancestors().nth(3).unwrap(), &tools().mirror]),
        )
        .unwrap();
        await_port(port);
        Self { url: format!("http://127.0.0.1:{port}"), config, _process }
    }

    /// The environment of Terraform. Only its registry's name has the provider.
    pub fn env(&self) -> [(&str, &str); 4] {
        [
            ("TF_CLI_CONFIG_FILE", self.config.to_str().unwrap()),
            ("AWS_ENDPOINT_URL", &self.url),
            ("AWS_ACCESS_KEY_ID", "key-of-the-tests"),
            ("AWS_SECRET_ACCESS_KEY", "secret-of-the-tests"),
        ]
    }
}
