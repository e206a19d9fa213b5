//! The one place that runs `sops`.

use std::process::Stdio;
use std::time::Duration;

use furrow_api::Reason;
use furrow_core::{Json, Problem};
use furrow_programs::{Finder, Program};
use tokio::process::Command;

use crate::hcl::all_assignments;

const TIMEOUT: Duration = Duration::from_secs(30);
/// A file may also name keys in a cloud, which `sops` would look for at a metadata address with
/// this machine's identity. These leave it no way out but a closed port on loopback.
const OFFLINE: [(&str, &str); 5] = [
    ("HTTP_PROXY", "http://127.0.0.1:1"),
    ("HTTPS_PROXY", "http://127.0.0.1:1"),
    ("GCE_METADATA_HOST", "127.0.0.1:1"),
    ("AWS_EC2_METADATA_DISABLED", "true"),
    ("SOPS_DISABLE_VERSION_CHECK", "true"),
];

pub(crate) fn is_encrypted(text: &str) -> bool {
    text.contains("ENC[AES256_GCM,")
        && (text.contains("\"sops\"") || text.lines().any(|line| line.starts_with("sops:")))
}

/// The variables in an encrypted file. `identities` is the text of an age key file.
pub async fn decrypt(
    name: &str,
    text: &str,
    identities: &str,
) -> Result<Vec<(String, Json)>, Problem> {
    let refuse = |why: &str| {
        Problem::new(Reason::InvalidInput, format!("The file {name:?} can't be decrypted: {why}"))
    };
    // An empty home keeps this user's own keys out of it.
    let home = tempfile::tempdir().map_err(|error| refuse(&error.to_string()))?;
    std::fs::write(home.path().join("file"), text).map_err(|error| refuse(&error.to_string()))?;
    let format = if text.trim_start().starts_with('{') { "json" } else { "yaml" };
    let mut command = Command::new(Finder::from_env().program(Program::Sops, &|_| {}).await?);
    command.env_clear().envs(OFFLINE).envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
    command.env("HOME", home.path()).env("SOPS_AGE_KEY", identities).current_dir(home.path());
    // SOPS encrypts a file of any other format, such as HCL, as one string. JSON would repair its bytes.
    let is_whole = !is_structured(name)
        && matches!(Json::parse(text), Ok(Json::Object(all)) if all.keys().eq(["data", "sops"]));
    let wanted = if is_whole { "binary" } else { "json" };
    command.args(["--decrypt", "--input-type", format, "--output-type", wanted, "file"]);
    let output =
        (tokio::time::timeout(TIMEOUT, command.stdin(Stdio::null()).kill_on_drop(true).output())
            .await)
            .map_err(|_| refuse("sops did not finish. Most likely no age key opens it, and its other keys are out of reach"))?
            .map_err(|error| refuse(&format!("sops can't be run: {error}")))?;
    // Its own words could quote a key, so only its exit code is read.
    let damaged = || refuse("it is damaged, or was edited without sops");
    let plain = match output.status.code() {
        Some(0) => furrow_core::decode(&output.stdout)
            .map_err(|why| refuse(&format!("what it holds {why}")))?,
        Some(128) => return Err(refuse("no age key in spec.decryption.secretRef opens it")),
        _ => return Err(damaged()),
    };
    match Json::parse(&plain) {
        _ if is_whole => all_assignments(&plain).ok_or_else(|| {
            refuse("what it holds is not HCL that gives each variable a plain value")
        }),
        Ok(Json::Object(values)) => Ok(values.into_iter().collect()),
        _ => Err(damaged()),
    }
}

fn is_structured(name: &str) -> bool {
    [".json", ".yaml", ".yml"].iter().any(|ending| name.ends_with(ending))
}
