//! A module's outputs, and what of them may be shown.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{Json, Masker};

/// The outputs, in the form that a state file and `output -json` share.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Outputs(pub BTreeMap<String, Output>);

/// One output.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Output {
    /// Its value.
    #[serde(default)]
    pub value: Json,
    /// Whether the module says that it is sensitive.
    #[serde(default)]
    pub sensitive: bool,
}

impl Outputs {
    const MAX_SHOWN: usize = 16 * 1024;
    const MAX_SHOWN_IN_ALL: usize = 128 * 1024;

    /// The data of an outputs Secret: strings raw, other types as JSON.
    pub fn secret_data(&self) -> BTreeMap<String, Vec<u8>> {
        self.0.iter().map(|(name, output)| (name.clone(), output.value.to_text().into())).collect()
    }

    /// The outputs that a status may show, and the names of the rest.
    pub fn shown(&self, masker: &Masker) -> (BTreeMap<String, serde_json::Value>, Vec<String>) {
        let (mut shown, mut withheld) = (BTreeMap::new(), Vec::new());
        let mut room = Self::MAX_SHOWN_IN_ALL;
        for (name, output) in &self.0 {
            let text = output.value.to_text();
            if output.sensitive || text.len() > room.min(Self::MAX_SHOWN) || masker.finds(&text) {
                withheld.push(name.clone());
            } else {
                room -= text.len();
                shown.insert(name.clone(), output.value.to_kubernetes());
            }
        }
        (shown, withheld)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Secrets;

    #[test]
    fn a_status_gets_no_output_that_is_sensitive_or_holds_a_secret() {
        let outputs: Outputs = serde_json::from_str(
            r#"{"host": {"value": "db"}, "key": {"value": "k", "sensitive": true},
                "urls": {"value": ["pg://u:hunter22@db"]}}"#,
        )
        .unwrap();
        let secrets = Secrets::from_iter(["hunter22".to_owned()]);
        let (shown, withheld) = outputs.shown(&Masker::new(&secrets));
        assert_eq!(shown, BTreeMap::from([("host".into(), "db".into())]));
        assert_eq!(withheld, ["key", "urls"]);
        assert_eq!(outputs.secret_data()["urls"], br#"["pg://u:hunter22@db"]"#);
    }
}
