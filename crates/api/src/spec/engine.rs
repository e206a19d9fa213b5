//! The program that plans and applies, and which versions of it are allowed.

use std::cmp::Ordering;
use std::fmt;

pub use node_semver::Version;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ValueFrom;

/// The program that plans and applies.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Engine {
    /// OpenTofu or Terraform.
    #[serde(default)]
    pub name: EngineName,
    /// A version ("1.9.1"), a series ("1.9") or a constraint ("~> 1.9"). The module's
    /// required_version also applies. The version in use is kept while both allow it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 255), regex(pattern = Constraint::PATTERN))]
    pub version: Option<String>,
    /// The Terragrunt version, such as "1.0.6", if path uses Terragrunt. Defaults to the version in
    /// use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 32), regex(pattern = r"^[1-9][0-9]{0,3}\.[0-9]{1,4}\.[0-9]{1,4}$"))]
    pub terragrunt: Option<String>,
    /// A CLI configuration file (.terraformrc), for example for mirrors. It replaces the runner's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cli_config: Option<ValueFrom>,
}

impl Engine {
    /// The version of Terragrunt that the spec asks for.
    pub fn terragrunt_version(&self) -> Option<crate::Version> {
        crate::Version::parse(self.terragrunt.as_ref()?).ok()
    }

    /// The versions that the spec allows; `None` if its text is no constraint.
    pub fn constraint(&self) -> Option<Constraint> {
        let Some(text) = self.version.as_deref().map(str::trim) else {
            return Some(Constraint::default());
        };
        let is_bare = text.trim_start_matches('v').chars().all(|c| c.is_ascii_digit() || c == '.');
        if is_bare && text.matches('.').count() < 2 {
            return Constraint::parse(&format!("~> {text}.0"));
        }
        Constraint::parse(text)
    }
}

/// OpenTofu or Terraform.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum EngineName {
    /// The `tofu` program.
    #[default]
    OpenTofu,
    /// The `terraform` program.
    Terraform,
}

impl EngineName {
    /// The name of the engine's program.
    pub fn program(self) -> &'static str {
        match self {
            Self::OpenTofu => "tofu",
            Self::Terraform => "terraform",
        }
    }

    /// The versions that Furrow can drive.
    pub fn supported(self) -> Constraint {
        let minor = if self == Self::OpenTofu { 6 } else { 5 };
        Constraint(vec![Term { operator: ">=", version: Version::from((1, minor, 0)), parts: 2 }])
    }
}

/// Terms that must all hold, as the engines write them: `>= 1.5, != 1.7.0, ~> 1.6`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Constraint(Vec<Term>);

#[derive(Clone, Debug, PartialEq)]
struct Term {
    operator: &'static str,
    version: Version,
    /// How many numbers were written, which `~>` goes by.
    parts: usize,
}

fn numbers(version: &Version) -> [u64; 3] {
    [version.major, version.minor, version.patch]
}

impl Term {
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim_matches(' ');
        let operators = ["~>", ">=", "<=", "!=", ">", "<", "="];
        let operator = operators.into_iter().find(|operator| text.starts_with(operator));
        let text = text[operator.map_or(0, str::len)..].trim_start_matches(' ');
        let text = text.strip_prefix('v').unwrap_or(text);
        let (core, label) = text.split_at(text.find('-').unwrap_or(text.len()));
        let parts = core.split('.').count();
        let plain = core.chars().all(|c| c.is_ascii_digit() || c == '.')
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '.' || c == '-');
        let zeros = ".0".repeat(3usize.checked_sub(parts).filter(|_| plain)?);
        let version = Version::parse(format!("{core}{zeros}{label}")).ok()?;
        Some(Self { operator: operator.unwrap_or("="), version, parts })
    }

    fn allows(&self, version: &Version) -> bool {
        // Like the engines, ignore a suffix such as `-dev` and compare only the numbers, unless the term has one.
        let order = match self.version.is_prerelease() {
            true => version.cmp(&self.version),
            false => numbers(version).cmp(&numbers(&self.version)),
        };
        match self.operator {
            "~>" => {
                let fixed = ..self.parts - 1;
                order.is_ge() && numbers(version)[fixed] == numbers(&self.version)[fixed]
            }
            ">=" => order.is_ge(),
            "<=" => order.is_le(),
            "!=" => order.is_ne(),
            ">" => order == Ordering::Greater,
            "<" => order == Ordering::Less,
            _ => order.is_eq(),
        }
    }
}

impl Constraint {
    const PATTERN: &str =
        "^( *(~>|>=|<=|!=|>|<|=)? *v?[0-9]+([.][0-9]+){0,2}(-[0-9A-Za-z.-]+)? *(,|$))+$";

    /// `None` if the text is not a constraint.
    pub fn parse(text: &str) -> Option<Self> {
        text.split(',').map(Term::parse).collect::<Option<_>>().map(Self)
    }

    /// The constraint that only this version meets.
    pub fn exactly(version: Version) -> Self {
        Self(vec![Term { operator: "=", version, parts: 3 }])
    }

    /// What both allow.
    pub fn and(mut self, other: &Self) -> Self {
        for term in &other.0 {
            if !self.0.contains(term) {
                self.0.push(term.clone());
            }
        }
        self
    }

    /// Whether the version meets every term.
    pub fn allows(&self, version: &Version) -> bool {
        self.0.iter().all(|term| term.allows(version))
    }

    /// Whether any version, released or not, meets every term.
    pub fn can_be_met(&self) -> bool {
        // The lowest matching version is 0.0.0, a version that a term names, or the patch release after that.
        let near = |term: &Term| {
            let [major, minor, patch] = numbers(&term.version);
            [term.version.clone(), Version::from((major, minor, patch + 1))]
        };
        let mut candidates = self.0.iter().flat_map(near).chain([Version::from((0, 0, 0))]);
        candidates.any(|version| self.allows(&version))
    }

    /// The one version that a term names, whether or not the other terms allow it.
    pub fn exact(&self) -> Option<&Version> {
        self.0.iter().find(|term| term.operator == "=").map(|term| &term.version)
    }
}

impl fmt::Display for Constraint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let write = |Term { operator, version, parts }: &Term| {
            let written = numbers(version).map(|number| number.to_string())[..*parts].join(".");
            let full = version.to_string();
            format!("{operator} {written}{}", &full[full.find('-').unwrap_or(full.len())..])
        };
        f.write_str(&self.0.iter().map(write).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn allowed(constraint: &Constraint) -> Vec<&'static str> {
        let all = ["1.5.7", "1.6.0", "1.6.2-dev", "1.10.0", "2.0.0"];
        all.into_iter().filter(|text| constraint.allows(&text.parse().unwrap())).collect()
    }

    #[test]
    fn a_constraint_means_what_it_means_to_the_engines_and_survives_being_written() {
        for (text, expected) in [
            ("~> 1.6", &["1.6.0", "1.6.2-dev", "1.10.0"][..]),
            ("~>1.6.0", &["1.6.0", "1.6.2-dev"]),
            (">= 1.5.7, != 1.6.0, < 1.10", &["1.5.7", "1.6.2-dev"]),
            ("1.6", &["1.6.0"]),
            ("> v1.10.0", &["2.0.0"]),
            ("= 1.6.2-dev", &["1.6.2-dev"]),
        ] {
            let constraint = Constraint::parse(text).unwrap();
            assert_eq!(allowed(&constraint), expected, "{text}");
            assert_eq!(Constraint::parse(&constraint.to_string()), Some(constraint));
        }
        for text in ["", "latest", "1.x", "^1.6", "1.2.3.4", ">= 1 < 2", "1.6.0-a/../b"] {
            assert_eq!(Constraint::parse(text), None, "{text}");
        }
    }

    #[test]
    fn terms_that_exclude_each_other_cannot_be_met() {
        let can = |text| Constraint::parse(text).unwrap().can_be_met();
        assert_eq!(["< 2", "> 1.5, != 1.5.1, < 1.6", "~> 1.3, >= 1.5"].map(can), [true; 3]);
        assert_eq!(["~> 1.3.0, >= 1.5", "1.3.7, >= 1.5", "< 1.5, >= 1.5"].map(can), [false; 3]);
    }

    #[test]
    fn in_a_spec_two_numbers_are_a_series() {
        let engine = Engine { version: Some("1.6".into()), ..Engine::default() };
        assert_eq!(allowed(&engine.constraint().unwrap()), ["1.6.0", "1.6.2-dev"]);
    }
}
