//! The modules that are measured, and the bare engine on them.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::lab::Lab;

const RANDOM: &str = r#"
resource "random_pet" "it" { keepers = { n = local.n } }
output "n" { value = random_pet.it.keepers.n }
"#;
const KUBERNETES: &str = r#"
resource "kubernetes_config_map_v1" "it" {
  metadata {
    generate_name = "it-"
    namespace     = "bench"
  }
  data = { n = local.n }
}
output "n" { value = kubernetes_config_map_v1.it.data.n }
"#;
/// It makes no call, not even for credentials.
const AWS: &str = r#"
provider "aws" {
  region                      = "eu-west-1"
  access_key                  = "none"
  secret_key                  = "none"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
}
data "aws_iam_policy_document" "it" {
  statement {
    sid       = local.n
    actions   = ["s3:GetObject"]
    resources = ["*"]
  }
}
output "n" { value = jsondecode(data.aws_iam_policy_document.it.json).Statement[0].Sid }
"#;

/// Twenty creates of ten seconds each, which depend on nothing.
const TIME: &str = r#"
resource "time_sleep" "it" {
  for_each        = toset([for index in range(20) : "${local.n}-${index}" if local.n != "0"])
  create_duration = "10s"
}
output "n" { value = local.n }
"#;

pub const PLAN: &[&str] = &["plan", "-input=false", "-out=plan"];
pub const APPLY: &[&str] = &["apply", "-input=false", "plan"];
pub const INIT: &[&str] = &["init", "-input=false"];
pub const SHOW: &[&str] = &["show", "-json", "plan"];

/// The module on this provider, whose output `n` is `n`.
pub fn code(provider: &str, n: usize) -> String {
    let module = match provider {
        "aws" => AWS,
        "kubernetes" => KUBERNETES,
        "time" => TIME,
        _ => RANDOM,
    };
    format!("locals {{ n = \"{n}\" }}{module}")
}

/// A folder in which the engine is run by hand.
pub struct Bare<'a>(&'a Lab, PathBuf);

impl<'a> Bare<'a> {
    /// Pods see it as `/share/bare/NAME`.
    pub fn new(lab: &'a Lab, name: &str, code: &str) -> Result<Self> {
        let bare = Self(lab, lab.share.join("bare").join(name));
        fs::create_dir_all(&bare.1)?;
        bare.write(code).map(|()| bare)
    }

    pub fn write(&self, code: &str) -> Result<()> {
        Ok(fs::write(self.1.join("main.tf"), code)?)
    }

    /// Leaves the folder as a new checkout would be, with its state and its lock file.
    pub fn uninitialise(&self) -> Result<()> {
        Ok(fs::remove_dir_all(self.1.join(".terraform"))?)
    }

    /// Runs the commands, and returns their time.
    pub fn time(&self, commands: &[&[&str]]) -> Result<Duration> {
        let begun = Instant::now();
        for args in commands {
            let mut tofu: Command = self.0.command("tofu");
            xtask::output(tofu.args(*args).current_dir(&self.1))?;
        }
        Ok(begun.elapsed())
    }
}
