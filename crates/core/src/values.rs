//! A Release's values, in the form in which they are given to Helm.

use std::collections::BTreeMap;
use std::fmt;

use furrow_api::{FieldPath, ReleaseSpec, StackKey, Step};
use serde::{Deserialize, Serialize};

use crate::formats::yaml;
use crate::secrecy::{StandIn, Switches};
use crate::{Digest, HashKey, Hasher, Json, Secrets};

/// Helm reads each number in a file as a float. A template prints a float of this size or more in the form
/// `1e+06`.
const LARGE: u64 = 1_000_000;

/// A release and its values. The type can't be printed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ReleaseInputs {
    /// The namespace and the name that Helm knows it by.
    pub key: StackKey,
    /// Files of values, of which later ones win.
    pub documents: Vec<String>,
    /// Arguments for `--set`, which is the one way to give Helm an integer. None is secret.
    pub integers: Vec<String>,
    /// The parts of the documents that are secret.
    #[serde(default)]
    pub secrets: Vec<SecretValues>,
}

/// One secret input among a Release's values. The type can't be printed.
#[derive(Clone, Serialize, Deserialize)]
pub struct SecretValues {
    /// Its name, such as `spec.valuesFrom[0] (Secret db)`.
    pub input: String,
    /// The index of its document.
    pub document: usize,
    /// Where it is in that.
    pub path: FieldPath,
    /// The values there that are public all the same, as SOPS may leave some.
    pub clear: Json,
}

impl SecretValues {
    /// Puts stand-ins in the place of its values.
    fn replace(&self, document: &mut Json, stand_in: StandIn, switches: &Switches) {
        fn replaced(value: &Json, clear: &Json, stand_in: StandIn, switches: &Switches) -> Json {
            match value {
                _ if value == clear => value.clone(),
                Json::Object(fields) => {
                    let field = |(key, field): (&String, &Json)| {
                        let clear = if switches.has(key, field) { field } else { clear.field(key) };
                        (key.clone(), replaced(field, clear, stand_in, switches))
                    };
                    Json::Object(fields.iter().map(field).collect())
                }
                Json::Array(items) => {
                    let item =
                        |(index, item)| replaced(item, clear.item(index), stand_in, switches);
                    Json::Array(items.iter().enumerate().map(item).collect())
                }
                secret => stand_in.of(secret),
            }
        }
        let value = self.path.0.iter().fold(&*document, |value, step| match step {
            Step::Key(key) => value.field(key),
            Step::Index(index) => value.item(*index),
            _ => value,
        });
        if *value != Json::Null {
            let value = replaced(value, &self.clear, stand_in, switches);
            set(document, &self.path, value);
        }
    }
}

/// What a runner is told of a Release. The type can't be printed.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReleaseOrder {
    /// The release and its values.
    pub inputs: ReleaseInputs,
    /// The spec, for how to go about it.
    pub spec: ReleaseSpec,
    /// What Helm's revisions are labelled with.
    pub mark: Mark,
    /// Whether the last apply did not succeed, so that its objects may be right and not be ready.
    pub unfinished: bool,
}

/// Keyed digests of what a revision is made from.
#[derive(Clone, Serialize, Deserialize)]
pub struct Mark {
    /// The keyed digest of empty text, which identifies the key. A Release that is created again has another
    /// key.
    key: String,
    inputs: String,
    ignore: String,
}

impl Mark {
    /// The mark of the chart with the digest `chart`, and of these values.
    pub fn new(key: &HashKey, chart: &Digest, inputs: &ReleaseInputs, spec: &ReleaseSpec) -> Self {
        let mut hasher = Hasher::default();
        inputs.hash_into(hasher.part(chart.as_str()));
        let ignore = Digest::of(serde_json::json!(spec.ignore).to_string());
        Self {
            key: key.seal(&Digest::of("")),
            inputs: key.seal(&hasher.digest()),
            ignore: key.seal(&ignore),
        }
    }

    /// Whether `label` is known to be of another chart or other values.
    pub fn has_changed_since(&self, label: &str) -> bool {
        label.starts_with(&self.key) && !label.contains(&self.inputs)
    }
}

impl fmt::Display for Mark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}-{}", self.key, self.inputs, self.ignore)
    }
}

/// Adds the strings and numbers in secret values to `secrets`, also as a template prints a float.
pub fn reveal(values: &Json, secrets: &mut Secrets) {
    secrets.add_parts(values);
    for leaf in values.leaves() {
        if let Json::Number(text) = leaf
            && let Some(number) =
                text.parse::<f64>().ok().filter(|number| number.abs() >= LARGE as f64)
            && let Some((digits, power)) = format!("{number:e}").split_once('e')
        {
            secrets.add_text(&format!("{digits}e+{power:0>2}"));
        }
    }
}

impl ReleaseInputs {
    /// Says that the next document to be added has a secret input at `path`.
    pub fn expect_secret(&mut self, input: String, path: FieldPath, clear: Json) {
        self.secrets.push(SecretValues { input, document: self.documents.len(), path, clear });
    }

    /// Adds a document. A large whole number keeps its digits: as an integer if it may be an
    /// argument, which wins over every document, and otherwise as a string.
    pub fn add(&mut self, mut values: Json, is_barred: impl Fn(&str) -> bool) {
        self.keep_digits(&mut values, "", &is_barred);
        self.documents.push(values.to_string());
    }

    fn keep_digits(&mut self, value: &mut Json, path: &str, is_barred: &impl Fn(&str) -> bool) {
        match value {
            Json::Number(text)
                if text.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit()) =>
            {
                match text.parse::<i64>() {
                    Ok(number) if number.unsigned_abs() < LARGE => {}
                    Ok(_) if !is_barred(text) && !is_barred(path) => {
                        self.integers.push(format!("{}={text}", &path[1..]))
                    }
                    _ => *value = Json::String(text.clone()),
                }
            }
            Json::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.keep_digits(item, &format!("{path}[{index}]"), is_barred);
                }
            }
            Json::Object(fields) => {
                for (key, field) in fields {
                    let escaped =
                        |c: char| if r"\.,=[]".contains(c) { format!("\\{c}") } else { c.into() };
                    let key: String = key.chars().map(escaped).collect();
                    self.keep_digits(field, &format!("{path}.{key}"), is_barred);
                }
            }
            _ => {}
        }
    }

    /// The documents without their secrets.
    pub fn public_documents(&self) -> Vec<String> {
        self.documents_with(StandIn::OtherShape, None, &Switches::default())
    }

    /// The documents with stand-ins for one secret input, or for all.
    pub fn documents_with(
        &self,
        stand_in: StandIn,
        only: Option<&str>,
        switches: &Switches,
    ) -> Vec<String> {
        let document = |(index, text): (usize, &String)| {
            let is_replaced = |secret: &&SecretValues| {
                secret.document == index && only.is_none_or(|input| secret.input == input)
            };
            let secrets = Vec::from_iter(self.secrets.iter().filter(is_replaced));
            if secrets.is_empty() {
                return text.clone();
            }
            let as_yaml =
                || yaml::documents(text).into_iter().flatten().map(|(_, one)| Json::from(&one));
            let mut parts =
                Json::parse(text).map_or_else(|_| as_yaml().collect(), |json| vec![json]);
            for part in &mut parts {
                secrets.iter().for_each(|secret| secret.replace(part, stand_in, switches));
            }
            Vec::from_iter(parts.iter().map(Json::to_string)).join("\n---\n")
        };
        self.documents.iter().enumerate().map(document).collect()
    }

    /// Adds all that Helm is given to a hash.
    pub fn hash_into(&self, hasher: &mut Hasher) {
        let Self { key, documents, integers, .. } = self;
        hasher.part(
            serde_json::json!({"key": key, "documents": documents, "integers": integers})
                .to_string(),
        );
    }
}

/// Puts `value` at `path`. `None` if that is past the end of a list, where it would leave a gap.
pub fn set(values: &mut Json, path: &FieldPath, value: Json) -> Option<()> {
    let mut place = values;
    for step in &path.0 {
        match (step, &*place) {
            (Step::Key(_), Json::Object(_)) | (Step::Index(_), Json::Array(_)) => {}
            (Step::Key(_), _) => *place = Json::Object(BTreeMap::new()),
            _ => *place = Json::Array(Vec::new()),
        }
        place = match (step, place) {
            (Step::Key(key), Json::Object(fields)) => fields.entry(key.clone()).or_default(),
            (Step::Index(index), Json::Array(items)) => {
                items.extend((*index == items.len()).then_some(Json::Null));
                items.get_mut(*index)?
            }
            _ => return None,
        };
    }
    *place = value;
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_set_beside_the_others_and_never_leaves_a_gap_in_a_list() {
        let mut values = Json::parse(r#"{"a": {"b": 1}, "l": [{"x": 1}], "s": "text"}"#).unwrap();
        let mut put = |path| set(&mut values, &FieldPath::parse(path).unwrap(), Json::Bool(true));
        assert!([r#"a["c.d"]"#, "l[0].y", "l[1]", "s.t"].map(&mut put).iter().all(Option::is_some));
        assert_eq!(put("l[3]"), None);
        assert_eq!(
            values.to_string(),
            r#"{"a":{"b":1,"c.d":true},"l":[{"x":1,"y":true},true],"s":{"t":true}}"#
        );
    }

    #[test]
    fn a_secret_number_is_known_as_helm_prints_it() {
        let mut secrets = Secrets::default();
        reveal(&Json::parse("[12345678]").unwrap(), &mut secrets);
        assert_eq!(Vec::from_iter(secrets.expose()), ["1.2345678e+07", "12345678"]);
    }

    #[test]
    fn a_large_number_is_an_argument_unless_it_is_secret_or_too_large() {
        let mut inputs = ReleaseInputs::default();
        let values =
            r#"{"a.b":[1000000],"huge":12345678901234567891,"pin":7654321,"small":999999}"#;
        inputs.add(Json::parse(values).unwrap(), |text| text == "7654321");
        assert_eq!(inputs.integers, [r"a\.b[0]=1000000"]);
        assert_eq!(
            inputs.documents,
            [r#"{"a.b":[1000000],"huge":"12345678901234567891","pin":"7654321","small":999999}"#]
        );
    }
}
