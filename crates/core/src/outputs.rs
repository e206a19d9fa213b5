//! A module's outputs, and what of them may be shown.

use std::cell::Cell;
use std::collections::BTreeMap;

use furrow_api::{Delivery, ObjectKind, OutputKey};
use serde::{Deserialize, Serialize};

use crate::{Json, Masker, Template};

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
    /// Its type, as the engines write one.
    #[serde(default, rename = "type")]
    pub kind: Json,
    /// The secret inputs that it comes from, in words; empty if it is public. `None` until a runner has
    /// judged it, as in a state file.
    #[serde(default, skip_serializing_if = "Option::is_none", rename = "secretFrom")]
    pub secret_from: Option<String>,
}

impl Output {
    /// Whether it is sensitive, comes from a secret, or has not been judged.
    pub fn is_secret(&self) -> bool {
        self.sensitive || self.secret_from.as_ref().is_none_or(|from| !from.is_empty())
    }

    fn why_secret(&self) -> String {
        match self.secret_from.as_ref().filter(|_| !self.sensitive) {
            Some(from) => format!("comes from {from}"),
            None => "is sensitive".into(),
        }
    }
}

impl Outputs {
    /// The end of the key that has the type of the output beside it.
    pub const TYPE: &str = "__type";
    const MAX_SHOWN: usize = 16 * 1024;
    const MAX_SHOWN_IN_ALL: usize = 128 * 1024;

    /// The data of an object that outputs go to: strings raw, other types as JSON. The error ends a
    /// sentence about the object.
    pub fn data(
        &self,
        kind: ObjectKind,
        to: &Delivery,
    ) -> Result<BTreeMap<String, String>, String> {
        let fits = |output: &Output| kind == ObjectKind::Secret || !output.is_secret();
        let find = |name: &str| match self.0.get(name) {
            Some(output) if fits(output) => Ok(&output.value),
            Some(output) => Err(format!(
                "needs the output {name:?}, which {}. Use a Secret",
                output.why_secret()
            )),
            None => Err(format!("needs the output {name:?}. The module has: {}", self.names())),
        };
        let whole = |(name, _): (&String, _)| OutputKey {
            name: None,
            output: Some(name.clone()),
            template: None,
            optional: false,
        };
        let all = self.0.iter().filter(|(_, output)| to.keys.is_empty() && fits(output)).map(whole);
        let mut data = BTreeMap::new();
        for key in all.chain(to.keys.iter().cloned()) {
            let (name, lacks) = (key.output.as_deref().unwrap_or_default(), Cell::new(false));
            let find =
                |name: &str| find(name).inspect_err(|_| lacks.set(!self.0.contains_key(name)));
            let value = match &key.template {
                _ if to.omit.iter().any(|omitted| omitted == name) => continue,
                Some(text) => Template::parse(text).and_then(|template| template.fill(find)),
                None => find(name).map(Json::to_text),
            };
            if key.optional && lacks.get() {
                continue;
            }
            data.insert(
                key.key().into(),
                value.map_err(|why| format!("its key {:?} {why}", key.key()))?,
            );
            let typed =
                self.0.get(name).filter(|output| to.types && output.value.as_str().is_none());
            data.extend(
                typed.map(|output| {
                    (format!("{}{}", key.key(), Self::TYPE), output.kind.to_string())
                }),
            );
        }
        Ok(data)
    }

    /// The outputs that an object would get if they were not secret, each with why it is.
    pub fn left_out(&self, kind: ObjectKind, to: &Delivery) -> Vec<String> {
        let takes_all = kind == ObjectKind::ConfigMap && to.keys.is_empty();
        let is_left_out = |(name, output): &(&String, &Output)| {
            takes_all && output.is_secret() && !to.omit.contains(name)
        };
        let words =
            |(name, output): (&String, &Output)| format!("{name:?} {}", output.why_secret());
        self.0.iter().filter(is_left_out).map(words).collect()
    }

    /// Decides whether each output that no runner has classified is secret, by searching its value for secrets.
    /// Earlier versions of Furrow stored outputs without that classification.
    pub fn judge_by_search(&mut self, masker: &Masker) {
        for output in self.0.values_mut().filter(|output| output.secret_from.is_none()) {
            let from = if masker.finds(&output.value.to_text()) { "a secret" } else { "" };
            output.secret_from = Some(from.into());
        }
    }

    /// Takes over the judgement of each output that `earlier` has with the same value.
    pub fn keep_judgements(&mut self, earlier: &Self) {
        for (name, output) in &mut self.0 {
            if let Some(same) = earlier
                .0
                .get(name)
                .filter(|earlier| earlier.value == output.value && earlier.secret_from.is_some())
            {
                output.secret_from.clone_from(&same.secret_from);
            }
        }
    }

    /// Their names, for a message.
    pub fn names(&self) -> String {
        if self.0.is_empty() {
            "none".into()
        } else {
            Vec::from_iter(self.0.keys().cloned()).join(", ")
        }
    }

    /// The outputs that a status may show, and the names of the rest.
    pub fn shown(&self) -> (BTreeMap<String, serde_json::Value>, Vec<String>) {
        let (mut shown, mut withheld) = (BTreeMap::new(), Vec::new());
        let mut room = Self::MAX_SHOWN_IN_ALL;
        for (name, output) in &self.0 {
            let text = output.value.to_text();
            if text.len() > room.min(Self::MAX_SHOWN) || output.is_secret() {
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
        let mut outputs: Outputs = serde_json::from_str(
            r#"{"host": {"value": "db"}, "key": {"value": "k", "sensitive": true},
                "urls": {"value": ["pg://u:hunter22@db"]}}"#,
        )
        .unwrap();
        let secrets = Secrets::from_iter(["hunter22".to_owned()]);
        assert!(outputs.shown().0.is_empty());
        outputs.judge_by_search(&Masker::new(&secrets));
        let (shown, withheld) = outputs.shown();
        assert_eq!(shown, BTreeMap::from([("host".into(), "db".into())]));
        assert_eq!(withheld, ["key", "urls"]);
        let data = |kind| outputs.data(kind, &Delivery::default()).unwrap();
        assert_eq!(data(ObjectKind::Secret)["urls"], r#"["pg://u:hunter22@db"]"#);
        assert_eq!(Vec::from_iter(data(ObjectKind::ConfigMap).into_keys()), ["host"]);
    }
}
