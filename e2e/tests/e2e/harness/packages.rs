//! Programs and providers, packed as their makers release them.

use std::fs;
use std::io::{Cursor, Write};
use std::path::Path;

use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A zip archive of one executable file.
pub fn zipped(name: &str, content: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    zip.start_file(name, stored.unix_permissions(0o755)).unwrap();
    zip.write_all(content).unwrap();
    zip.finish().unwrap().into_inner()
}

/// The version of the `random` provider in a mirror, and its package.
pub fn random_provider(mirror: &Path) -> (String, Vec<u8>) {
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let name = |path: &Path| path.file_name().unwrap().to_str().unwrap().to_owned();
    let version = entries(&mirror.join("registry.terraform.io/hashicorp/random")).next().unwrap();
    let mut files = entries(&version.join(furrow_programs::platform_name()));
    let program = files.find(|file| name(file).starts_with("terraform-provider")).unwrap();
    (name(&version), zipped(&name(&program), &fs::read(&program).unwrap()))
}
