//! Furrow keeps a credential only for as long as it needs it.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use flate2::read::GzDecoder;
use serde_json::json;

use crate::harness::{Space, inline, until};

/// The name and the content of each Secret that Furrow has for the Stack, in its own namespace or beside it.
fn stored(space: &Space, stack: &str) -> Vec<(String, String)> {
    let mut all = Vec::new();
    for secret in [space.home().list("secrets", ""), space.list("secrets", "")].concat() {
        let name = secret["metadata"]["name"].as_str().unwrap();
        for value in
            secret["data"].as_object().into_iter().flatten().filter(|_| name.contains(stack))
        {
            let (bytes, mut unpacked) =
                (STANDARD.decode(value.1.as_str().unwrap()).unwrap(), Vec::new());
            let content = GzDecoder::new(&bytes[..])
                .read_to_end(&mut unpacked)
                .map_or(bytes.clone(), |_| unpacked);
            all.push((name.into(), String::from_utf8_lossy(&content).into()));
        }
    }
    all
}

#[test]
fn a_rotated_credential_is_forgotten_and_a_destroyed_stack_leaves_only_its_audit_trail() {
    let (space, name) = (Space::new("copies"), "short-lived");
    let holders = |token: &str| {
        let all = stored(&space, name).into_iter();
        Vec::from_iter(all.filter(|(_, content)| content.contains(token)).map(|(name, _)| name))
    };
    space.put_secret("cloud", json!({"TOKEN": "f1rst-t0ken"}));
    let spec = json!({"approval": "Auto", "onDelete": "Destroy", "envFrom": [{"secretRef": {"name": "cloud"}}]});
    space.stack(name, inline("resource \"terraform_data\" \"a\" {}", spec));
    space.ready(name);
    assert!(!holders("f1rst-t0ken").is_empty());

    space.put_secret("cloud", json!({"TOKEN": "sec0nd-t0ken"}));
    until(|| match (holders("f1rst-t0ken"), holders("sec0nd-t0ken")) {
        (old, new) if old.is_empty() && !new.is_empty() => Ok(()),
        (old, _) => Err(format!("{old:?} still have the first token")),
    });

    space.kubectl(&["delete", "secret", "cloud"]).ok();
    space.kubectl(&["delete", "stack", name]).ok();
    let left = Vec::from_iter(stored(&space, name).into_iter().map(|(name, _)| name));
    assert!(left.len() == 1 && left[0].starts_with("audit-"), "{left:?}");
    assert_eq!([holders("f1rst-t0ken"), holders("sec0nd-t0ken")].concat(), Vec::<String>::new());
}
