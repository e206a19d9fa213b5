//! Deciding what is secret by where a value comes from.
//!
//! A [`Taint`] says which parts of a value come from a secret. For a Stack, the taints are found by
//! following the [`SecretInputs`] through the module's [`Code`]. For a Release, they are found by
//! comparing its render with renders of [`StandIn`]s. Either way the result is [`Findings`], which an
//! order's [`Secrecy`] applies to diffs, outputs and errors. The findings are stored as [`SecretPaths`],
//! so that an old value stays hidden when its secret is no longer an input.
//!
//! Free text has no paths, and a provider may return a credential from its environment. So there is a
//! second line of defence: a [`Masker`] searches for the secret inputs, and for each hidden value.

mod analysis;
mod code;
mod conceal;
mod diagnostics;
mod difference;
mod echo;
mod findings;
mod inputs;
mod module;
mod paths;
mod pattern;
mod refusal;
mod sides;
mod stand_in;
mod taint;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

pub use self::analysis::Instance;
pub use self::code::Code;
pub use self::diagnostics::{Diagnostic, PublicDiagnostic};
pub use self::difference::{Variant, of_variants};
pub use self::findings::Findings;
pub use self::inputs::SecretInputs;
pub use self::module::{PlanSecrecy, Values};
pub use self::paths::SecretPaths;
pub use self::sides::Sides;
pub use self::stand_in::{StandIn, Switches};
pub use self::taint::{Origin, Taint};
pub use crate::formats::address::Address;
use crate::mask::is_name;
use crate::{HashKey, Masker, Secrets};

/// A hidden value that is shorter than this is in too much other text by chance to be searched for there.
const MIN_SEARCHED: usize = 6;

/// What a controller tells a runner about an order's secrets. The type can't be printed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SecretContext {
    /// The values to search for.
    pub secrets: Secrets,
    /// Those of them that are no longer inputs.
    pub previous: Secrets,
    /// The inputs to follow.
    pub inputs: SecretInputs,
    /// Where earlier plans had secrets.
    pub recorded: SecretPaths,
    /// The key of the aliases of secret names.
    pub alias_key: Option<HashKey>,
}

/// All that one order knows of what is secret. The type can't be printed.
#[derive(Clone, Default)]
pub struct Secrecy {
    secret_context: SecretContext,
    findings: Findings,
    /// Whether the order has secret inputs that its code or its chart can read.
    has_inputs: bool,
    /// Secrets that it has met since it began, such as those that a state marks.
    learned: Secrets,
    /// The values that come from a secret, however short or ordinary.
    hidden: Secrets,
    /// The secret variables and files, with each part that decoding them gives.
    input_parts: Secrets,
    /// Text that is public anyway: the code, and the plain inputs.
    public: String,
    /// The values that `nonsensitive()` has made public.
    released: BTreeSet<String>,
    masker: Masker,
    for_scripts: Masker,
    strict: Masker,
}

impl Secrecy {
    /// What an order knows at its start.
    pub fn new(secret_context: SecretContext) -> Self {
        let has_inputs = secret_context.inputs.origin().is_some();
        let mut secrecy = Self { secret_context, has_inputs, ..Self::default() };
        secrecy.update_maskers();
        secrecy
    }

    /// Searches for these too from now on.
    pub fn learn(&mut self, secrets: &Secrets) {
        let known = self.learned.clone();
        self.learned.extend(secrets);
        if self.learned != known {
            self.update_maskers();
        }
    }

    /// Takes note of text that anyone can read. A name in it is not hidden because a Secret has it too.
    pub fn add_public_text(&mut self, text: &str) {
        self.public.extend([text, "\n"]);
        self.update_maskers();
    }

    /// Whether the public text has this, and not only inside a longer word.
    pub fn is_public(&self, text: &str) -> bool {
        self.public.match_indices(text).any(|(at, _)| {
            !self.public[..at].ends_with(char::is_alphanumeric)
                && !self.public[at + text.len()..].starts_with(char::is_alphanumeric)
        })
    }

    /// Adds a secret variable that the controller did not know of.
    pub fn add_secret_variable(&mut self, name: String, taint: Taint) {
        self.secret_context.inputs.variables.entry(name).or_insert(taint);
        self.has_inputs = true;
    }

    /// The same for a file, by its path from the module's folder.
    pub fn add_secret_file(&mut self, path: String, origin: Origin) {
        self.secret_context.inputs.files.entry(path).or_insert(origin);
        self.has_inputs = true;
    }

    /// Says that a Release has secret values, or had when it was last applied.
    pub fn expect_inputs(&mut self) {
        self.has_inputs = true;
    }

    /// Takes what is found of a chart.
    pub fn adopt(&mut self, findings: Findings) {
        self.findings = findings;
        self.update_maskers();
    }

    /// Finds secrets in what Furrow, an engine, Helm or an API server says.
    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    /// Finds secrets in what a script or a pod prints. Those are given credentials as they are, so a
    /// password counts even if the code has the same word.
    pub fn masker_for_scripts(&self) -> &Masker {
        &self.for_scripts
    }

    /// Also finds the short and ordinary values that come from a secret. It is for text that is known
    /// to be about one.
    pub fn strict_masker(&self) -> &Masker {
        &self.strict
    }

    /// The secrets that it has met. A saved plan keeps them for its apply.
    pub fn learned(&self) -> &Secrets {
        &self.learned
    }

    /// Returns where earlier plans had secrets, as the controller sent it with the order.
    pub fn recorded(&self) -> &SecretPaths {
        &self.secret_context.recorded
    }

    /// Says that there are no resources yet, so that no old value can be unaccounted for.
    pub fn start_from_nothing(&mut self) {
        self.secret_context.recorded.is_complete = true;
    }

    /// Stops searching for the secrets of earlier inputs, now that the resources match the current inputs, and
    /// returns the secrets that it has dropped. A credential that is still in `state` is not dropped.
    pub fn forget_previous(&mut self, state: &[u8]) -> Secrets {
        let state = String::from_utf8_lossy(state);
        let is_needed = |secret: &str| {
            !is_name(secret) && Masker::new(&Secrets::from_iter([secret.to_owned()])).finds(&state)
        };
        let forgotten = self.secret_context.previous.expose().filter(|secret| !is_needed(secret));
        let forgotten = Secrets::from_iter(forgotten.map(Into::into));
        self.secret_context.secrets = self.secret_context.secrets.without(&forgotten);
        self.hidden = Secrets::default();
        self.update_maskers();
        forgotten
    }

    /// The record to store. If the resources match the code, it forgets where earlier code had secrets.
    pub fn paths(&self, matches_code: bool) -> SecretPaths {
        let mut paths = if matches_code { SecretPaths::default() } else { self.recorded().clone() };
        paths.is_complete |= matches_code;
        paths.add(&self.findings);
        paths
    }

    fn update_maskers(&mut self) {
        let is_released =
            |secret: &&str| self.released.iter().any(|text| text.contains(secret.trim()));
        let is_searched = |text: &&str| text.len() >= MIN_SEARCHED && !self.is_public(text);
        let given = self.secret_context.secrets.expose().chain(self.learned.expose());
        let all = given.chain(self.hidden.expose().filter(is_searched));
        let all = Vec::from_iter(all.filter(|secret| !is_released(secret)));
        let to_secrets =
            |texts: &[&str]| Secrets::from_iter(texts.iter().map(|text| text.to_string()));
        let for_scripts = Masker::new(&to_secrets(&all));
        let is_public_name = |secret: &&str| is_name(secret) && self.is_public(secret);
        let unlike_names =
            Vec::from_iter(all.iter().copied().filter(|secret| !is_public_name(secret)));
        let masker = Masker::new(&to_secrets(&unlike_names));
        let from_secrets = self.hidden.expose().chain(self.input_parts.expose());
        let from_secrets = Vec::from_iter(from_secrets.filter(|secret| !is_released(secret)));
        let strict = Masker::with_strict(&to_secrets(&unlike_names), &to_secrets(&from_secrets));

        let mut aliases = self.findings.aliases.clone();
        aliases.extend(&self.secret_context.recorded.aliases);
        let named = |masker: Masker| {
            masker.with_aliases(aliases.clone(), self.secret_context.alias_key.clone())
        };
        (self.masker, self.for_scripts, self.strict) =
            (named(masker), named(for_scripts), named(strict));
    }
}

#[cfg(test)]
mod tests;
