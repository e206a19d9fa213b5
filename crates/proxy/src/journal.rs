//! The journal's records as they are outside the proxy: encrypted, and one to a line in a file.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use furrow_core::HashKey;
use furrow_core::recovery::journal::{Record, Sealed};
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

fn cipher(key: &HashKey) -> LessSafeKey {
    LessSafeKey::new(
        UnboundKey::new(&CHACHA20_POLY1305, &key.to_bytes()).expect("the key has 32 bytes"),
    )
}

/// Encrypts the record of this number.
pub(crate) fn seal(key: &HashKey, number: u64, record: &Record) -> io::Result<Sealed> {
    let (nonce, mut bytes) = (rand::random::<[u8; NONCE_LEN]>(), serde_json::to_vec(record)?);
    cipher(key)
        .seal_in_place_append_tag(
            Nonce::assume_unique_for_key(nonce),
            Aad::from(number.to_be_bytes()),
            &mut bytes,
        )
        .map_err(|_| io::Error::other("the record is too large"))?;
    Ok(Sealed { number, data: STANDARD.encode([&nonce[..], &bytes].concat()) })
}

/// `None` if the record is damaged, or has another key.
pub fn open(key: &HashKey, sealed: &Sealed) -> Option<Record> {
    let mut bytes = STANDARD.decode(&sealed.data).ok()?;
    let (nonce, rest) = bytes.split_at_mut_checked(NONCE_LEN)?;
    let nonce = Nonce::try_assume_unique_for_key(nonce).ok()?;
    let plain =
        cipher(key).open_in_place(nonce, Aad::from(sealed.number.to_be_bytes()), rest).ok()?;
    serde_json::from_slice(plain).ok()
}

/// Adds records to the file, and waits until the disk has them.
pub(crate) fn append(mut file: &File, records: &[Sealed]) -> io::Result<()> {
    // A line starts with its newline, so that a write that is torn spoils no later one.
    let mut text = String::new();
    for record in records {
        text = text + "\n" + &serde_json::to_string(record)?;
    }
    file.write_all(text.as_bytes())?;
    file.sync_data()
}

/// The whole records in the file. One that is missing has none.
pub fn read(file: &Path) -> Vec<Sealed> {
    let bytes = std::fs::read(file).unwrap_or_default();
    bytes
        .split(|byte| *byte == b'\n')
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect()
}

#[cfg(test)]
mod tests {
    use furrow_core::Json;
    use furrow_core::recovery::journal::Outcome;

    use super::*;

    fn sealed(number: u64) -> Sealed {
        let record = Record::Call(Box::default(), Outcome::Created(Json::String("hunter2".into())));
        seal(&HashKey::new([1; 32]), number, &record).unwrap()
    }

    #[test]
    fn a_record_opens_only_with_its_key_and_in_its_place() {
        let (key, record) = (HashKey::new([1; 32]), sealed(3));
        assert!(
            !String::from_utf8_lossy(&STANDARD.decode(&record.data).unwrap()).contains("hunter2")
        );
        let opened = open(&key, &record);
        assert!(
            matches!(opened, Some(Record::Call(_, Outcome::Created(Json::String(text)))) if text == "hunter2")
        );
        assert!(open(&HashKey::new([2; 32]), &record).is_none());
        assert!(open(&key, &Sealed { number: 4, ..record }).is_none());
    }

    #[test]
    fn a_torn_write_costs_only_its_own_record() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        append(file.as_file(), &[sealed(0)]).unwrap();
        file.write_all(b"\n{\"number\":1,\"da").unwrap();
        append(file.as_file(), &[sealed(2)]).unwrap();
        assert_eq!(Vec::from_iter(read(file.path()).iter().map(|one| one.number)), [0, 2]);
    }
}
