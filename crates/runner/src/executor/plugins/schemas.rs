//! The runner's cache of providers' schemas, which the proxy reads and fills.
//!
//! A schema that the cache lacks is first asked of the controller, which keeps those that the runners
//! of a namespace have learned.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};
use furrow_core::{Hasher, Masker};
use furrow_programs::make_room;

use super::offers::Offers;
use crate::event_log::EventLog;
use crate::protocol::Event;

/// The most that the cache holds. The schemas that have been unused for the longest go first.
const BUDGET: u64 = 256 << 20;
/// How long the controller has to answer.
const PATIENCE: Duration = Duration::from_secs(3);
/// These variables differ between pods or folders, and no provider's schema follows their values.
const PLACES: [&str; 7] =
    ["HOME", "HOSTNAME", "KUBECONFIG", "KUBE_CONFIG_PATH", "OLDPWD", "PATH", "PWD"];
/// A secret with one of these values is a switch, and any other is a credential.
const SWITCHES: [&str; 8] = ["true", "false", "1", "0", "yes", "no", "on", "off"];

/// The cache key of a package's schema. It covers the environment, because a variable can turn on a
/// beta feature, or make an argument optional just by being set. Credentials change often, so the key
/// covers only whether they are set.
pub(crate) fn key(
    namespace: &str,
    package: &[u8],
    env: &[(OsString, OsString)],
    secrets: &Masker,
) -> String {
    let mut hasher = Hasher::default();
    hasher.part(namespace).part(package);
    for (name, value) in env {
        let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
        let is_switch = SWITCHES.iter().any(|switch| value.eq_ignore_ascii_case(switch));
        let is_credential = !is_switch && secrets.mask(&value) != value;
        let is_only_set = !value.is_empty() && (is_credential || PLACES.contains(&&*name));
        hasher.part(&*name).part(if is_only_set { "\0" } else { &value });
    }
    hasher.digest().to_string()
}

/// Gets the schema of this key into the folder, if the controller has it. Returns its file.
pub(crate) async fn fetch(
    folder: &Path,
    key: &str,
    events: &EventLog,
    offers: &Offers,
) -> io::Result<PathBuf> {
    let file = folder.join(key);
    if File::open(&file).and_then(|used| used.set_modified(SystemTime::now())).is_ok() {
        return Ok(file);
    }
    fs::create_dir_all(folder)?;
    make_room(folder, BUDGET)?;
    events.emit(Event::WantsSchema(key.into()));
    if let Some(gzip) = offers.wait_for(key, PATIENCE).await.filter(|gzip| !gzip.is_empty()) {
        let mut unpacked = tempfile::NamedTempFile::new_in(folder)?;
        io::copy(&mut GzDecoder::new(&gzip[..]).take(BUDGET), &mut unpacked)?;
        unpacked.persist(&file)?;
    }
    Ok(file)
}

/// Tells the controller of the schema in this file.
pub(crate) fn share(file: &Path, events: &EventLog) -> io::Result<()> {
    let mut gzip = Vec::new();
    GzEncoder::new(File::open(file)?, Compression::fast()).read_to_end(&mut gzip)?;
    events.emit(Event::LearnedSchema(
        file.file_name().unwrap_or_default().display().to_string(),
        gzip,
    ));
    Ok(())
}

#[cfg(test)]
mod tests {
    use furrow_core::Secrets;

    use super::*;

    #[test]
    fn a_key_follows_the_environment_but_not_a_new_pod_or_a_rotated_credential() {
        let secrets: Secrets = ["first-long-credential", "second-long-credential", "true", "false"]
            .map(String::from)
            .into_iter()
            .collect();
        let key = |namespace, name: &str, value: &str| {
            key(namespace, b"package", &[(name.into(), value.into())], &Masker::new(&secrets))
        };
        for (name, one, other, is_same) in [
            ("HOSTNAME", "runner-a", "runner-b", true),
            ("TOKEN", "first-long-credential", "second-long-credential", true),
            ("TOKEN", "first-long-credential", "", false),
            ("BETA", "true", "false", false),
            ("FEATURES", "one-plain-long-setting", "another-plain-long-setting", false),
        ] {
            assert_eq!(key("a", name, one) == key("a", name, other), is_same, "{name} {other}");
        }
        assert_ne!(key("a", "X", "1"), key("b", "X", "1"));
    }
}
