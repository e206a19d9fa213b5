//! What the encrypted files of variables or values hold.

use std::collections::BTreeMap;

use furrow_api::{Reason, Subject};
use furrow_core::{Digest, Hasher, Json, Problem};
use furrow_source::VarFile;

use crate::Values;
use crate::lookup::grants;

/// What each encrypted file holds, by its name.
pub(crate) type Plaintexts = BTreeMap<String, BTreeMap<String, Json>>;

/// The last decrypted files, cached so that a reconcile with nothing new does not run `sops`.
#[derive(Default)]
pub(crate) struct Decrypted(Option<(Digest, Plaintexts)>);

impl Decrypted {
    pub async fn files(
        &mut self,
        values: &dyn Values,
        stack: &Subject,
        files: &[VarFile],
    ) -> Result<Plaintexts, Problem> {
        let encrypted =
            || files.iter().filter_map(|file| Some((&file.name, file.encrypted.as_ref()?)));
        let Some((first, _)) = encrypted().next() else { return Ok(BTreeMap::new()) };
        let identities = identities(values, stack, first).await?;
        let mut hasher = Hasher::default();
        encrypted().for_each(|(name, text)| _ = hasher.part(name).part(text));
        let key = hasher.part(&identities).digest();
        if let Some((_, known)) = self.0.as_ref().filter(|(known, _)| *known == key) {
            return Ok(known.clone());
        }
        let mut all = BTreeMap::new();
        for (name, text) in Vec::from_iter(encrypted()) {
            all.insert(
                name.clone(),
                furrow_source::decrypt(name, text, &identities).await?.into_iter().collect(),
            );
        }
        Ok(self.0.insert((key, all)).1.clone())
    }
}

pub(crate) async fn identities(
    values: &dyn Values,
    stack: &Subject,
    file: &str,
) -> Result<String, Problem> {
    let refuse = |message: String| Problem::new(Reason::InvalidInput, message);
    let Some(decryption) = stack.spec.decryption() else {
        return Err(refuse(format!(
            "The file {file:?} is encrypted with SOPS. Set spec.decryption.secretRef"
        )));
    };
    let name = &decryption.secret_ref;
    let data = grants::secret(values, stack, name, "spec.decryption").await?;
    let files = data
        .iter()
        .filter(|(key, _)| key.ends_with(".agekey"))
        .map(|(key, bytes)| grants::text(bytes, &format!("Key {key:?} of Secret {name}")));
    let text = files.collect::<Result<Vec<_>, _>>()?.join("\n");
    let keys: Vec<&str> =
        text.split_whitespace().filter(|word| word.starts_with("AGE-SECRET-KEY-")).collect();
    if keys.is_empty() {
        return Err(refuse(format!(
            "Secret {name} has no age identity under a key that ends in .agekey"
        )));
    }
    Ok(keys.join("\n"))
}
