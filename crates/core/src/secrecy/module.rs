//! Applying the analysis of a module to a plan or a state.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Secrecy;
use super::analysis::{Facts, Instance, analyze};
use super::code::{Code, Lines};
use super::conceal::collect_released;
use super::findings::Place;
use super::inputs::decoded_parts;
use super::taint::{Origin, Taint};
use crate::formats::address::Address;
use crate::mask::Aliases;
use crate::value::Value;
use crate::{Json, Outputs, Secrets};

/// How many encodings deep a secret input is decoded for the search.
const DECODINGS: usize = 3;

/// The resources and the outputs of a state, or those that a plan will leave. The type can't be printed.
#[derive(Default)]
pub struct Values {
    pub(crate) instances: Vec<Instance>,
    pub(crate) outputs: BTreeMap<String, Value>,
    /// Whether they are a plan's, and so have the arguments that the code now gives.
    pub(crate) are_planned: bool,
}

/// What a plan has found that its apply can't find again. The type can't be printed.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PlanSecrecy {
    hidden: Secrets,
    aliases: Aliases,
    places: Vec<(Lines, Place)>,
    provisioners: BTreeMap<String, Origin>,
    seen: BTreeMap<String, bool>,
}

impl Secrecy {
    /// Whether there is any secret to follow. `json` is the text of the state or of the plan.
    pub fn needs_analysis(&self, json: &[u8]) -> bool {
        self.has_inputs
            || self.secret_context.inputs.has_marks
            || !self.learned.is_empty()
            || !self.recorded().is_empty()
            || self.masker.finds(&String::from_utf8_lossy(json))
    }

    /// Says that the engine marks some value as sensitive, even if that is not known yet.
    pub(crate) fn expect_marks(&mut self) {
        self.secret_context.inputs.has_marks = true;
    }

    /// Takes the record of a resource along to its new address.
    pub(crate) fn follow_move(&mut self, from: &Address, to: &Address) {
        self.secret_context.recorded.copy(&from.to_string(), &to.to_string());
    }

    /// Whether the keys of some instances may turn out to be secret once a plan has read its data sources.
    pub fn may_have_secret_keys(&self) -> bool {
        self.has_inputs
    }

    /// Takes note of the values of the inputs. `files` are those that the order adds.
    pub fn add_inputs<'f>(
        &mut self,
        code: &Code,
        variables: &Json,
        files: impl Iterator<Item = (&'f String, &'f Vec<u8>)>,
    ) {
        let (inputs, mut texts) = (&self.secret_context.inputs, Vec::new());
        for (name, value) in variables.fields() {
            let taint = inputs.variables.get(name).cloned();
            match taint.or(code.is_sensitive(name).then(|| Taint::Secret(Origin::default()))) {
                Some(taint) => {
                    texts.extend(super::sides::hidden_texts(&Value::from(value), &[&taint]))
                }
                None => self.public.extend([&value.to_text(), "\n"]),
            }
        }
        let files = files.filter(|(path, _)| inputs.files.contains_key(*path));
        texts.extend(files.map(|(_, content)| String::from_utf8_lossy(content).into()));
        self.input_parts = texts.iter().flat_map(|text| decoded_parts(text, DECODINGS)).collect();
        for (path, text) in code.files() {
            if !inputs.files.contains_key(path) && !self.public.contains(text) {
                self.public.extend([text, "\n"]);
            }
        }
        self.update_maskers();
    }

    /// Follows the secrets through the code to these values. `read` reads a file from the root module.
    pub fn analyze(
        &mut self,
        code: &Code,
        variables: &Json,
        values: &Values,
        read: &(dyn Fn(&str) -> Option<String> + Sync),
    ) {
        let mut findings = loop {
            let (inputs, recorded) = (&self.secret_context.inputs, &self.secret_context.recorded);
            let (instances, masker) = (&values.instances[..], &self.masker);
            let findings =
                analyze(&Facts { code, inputs, variables, recorded, instances, masker, read });
            let mut released = Vec::new();
            for (address, value) in values.all() {
                collect_released(value, findings.at(&address), &mut released);
            }
            released.retain(|text| !self.released.contains(text));
            if released.is_empty() {
                break findings;
            }
            // The search would take each copy of a released secret for a leak.
            self.released.extend(released);
            self.update_maskers();
        };
        let earlier = std::mem::take(&mut self.findings);
        if !values.are_planned {
            findings.seen = earlier.seen;
        }
        findings.aliases.extend(&earlier.aliases);
        earlier.places.into_iter().for_each(|(lines, place)| findings.add_place(&lines, place));
        earlier
            .provisioners
            .into_iter()
            .for_each(|(block, origin)| findings.add_provisioner(block, origin));
        self.findings = findings;
        self.learn_hidden(values.all(), !values.are_planned);
    }

    /// The outputs of a state, each with where its secrets come from. `planned` are the outputs of a
    /// plan that has changes. Then those of the state are from earlier code.
    pub fn judge_outputs(&self, outputs: &Outputs, planned: Option<&Values>) -> Outputs {
        let mut judged = outputs.clone();
        for (name, output) in &mut judged.0 {
            let (address, value) = (format!("output.{name}"), Value::from(&output.value));
            let origin = match planned {
                Some(planned) => {
                    let next = planned.outputs.get(name).unwrap_or(&Value::Null);
                    self.sides([&address; 2], &value, next).old_origin()
                }
                None => self
                    .findings
                    .at(&address)
                    .origin()
                    .filter(|_| self.conceal(&address, &value) != value),
            };
            let is_found = self.masker.finds(&output.value.to_text());
            output.secret_from = Some(match origin.or(is_found.then(Origin::default)) {
                Some(origin) => origin.to_string(),
                None => String::new(),
            });
        }
        judged
    }

    /// What to save with a plan.
    pub fn for_apply(&self) -> PlanSecrecy {
        let found = self.findings.clone();
        PlanSecrecy {
            hidden: self.hidden.clone(),
            aliases: found.aliases,
            places: found.places.into_iter().collect(),
            provisioners: found.provisioners,
            seen: found.seen,
        }
    }

    /// Goes on from what a saved plan has found.
    pub fn resume(&mut self, saved: PlanSecrecy) {
        self.hidden.extend(&saved.hidden);
        let found = &mut self.findings;
        (found.aliases, found.provisioners, found.seen) =
            (saved.aliases, saved.provisioners, saved.seen);
        found.places = saved.places.into_iter().collect();
        self.update_maskers();
    }
}

impl Values {
    /// The values of a state for which a plan has no changes.
    pub fn matching_code(self) -> Self {
        Self { are_planned: true, ..self }
    }

    fn all(&self) -> impl Iterator<Item = (String, &Value)> {
        let instances = self.instances.iter().map(|one| (one.address.to_string(), &one.value));
        instances.chain(self.outputs.iter().map(|(name, value)| (format!("output.{name}"), value)))
    }
}
