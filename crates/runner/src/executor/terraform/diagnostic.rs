//! An engine's error or warning, and putting one into masked words.

use std::collections::BTreeSet;
use std::path::Path;

use furrow_core::Warning;
use furrow_core::secrecy::{self, PublicDiagnostic, Secrecy};
use serde::Deserialize;

/// The name of the file in which the engine gets the Stack's variables.
pub const VARIABLES_FILE: &str = "furrow.tfvars.json";
/// The most lines of code that one diagnostic shows.
const MAX_CODE_LINES: usize = 8;

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Diagnostic {
    pub severity: String,
    pub summary: String,
    pub detail: String,
    address: Option<String>,
    pub range: Option<Range>,
    snippet: Option<Snippet>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub struct Range {
    filename: String,
    start: Position,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
struct Position {
    line: u32,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Snippet {
    /// The block, such as `resource "aws_vpc" "main"`.
    context: Option<String>,
    code: String,
    start_line: u32,
    values: Vec<Statement>,
}

/// Such as `var.env` and `is "prod"`.
#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
struct Statement {
    traversal: String,
    statement: String,
}

/// The context that is needed to format a module's diagnostics.
#[derive(Clone, Copy)]
pub struct Wording<'a> {
    /// The module's folder in the source.
    pub folder: &'a str,
    pub secrecy: &'a Secrecy,
    /// The resources whose refresh has not ended.
    pub refreshing: &'a BTreeSet<String>,
}

impl Diagnostic {
    pub fn is_error(&self) -> bool {
        self.severity == "error"
    }

    /// Reads the errors in output for people. `init` has no `-json` in older engines.
    pub fn parse_text(text: &str) -> Vec<Self> {
        format!("\n{text}").split("\nError: ").skip(1).map(Self::parse_block).collect()
    }

    fn parse_block(block: &str) -> Self {
        let (summary, rest) = block.split_once("\n\n").unwrap_or((block, ""));
        let place = rest.lines().find_map(|line| line.strip_prefix("  on ")?.rsplit_once(" line "));
        let range = place.and_then(|(filename, rest)| {
            let line = rest.split([',', ':']).next()?.parse().ok()?;
            Some(Range { filename: filename.into(), start: Position { line } })
        });
        // The first paragraph after a place quotes the code.
        let (quote, prose) = match range {
            Some(_) => rest.split_once("\n\n").unwrap_or((rest, "")),
            None => ("", rest),
        };
        let numbered = |line| {
            let (number, code) = str::split_once(line, ": ")?;
            Some((number.trim_start().parse::<u32>().ok()?, code))
        };
        let (numbers, code): (Vec<_>, Vec<_>) = quote.lines().filter_map(numbered).unzip();
        let snippet = numbers.first().map(|first| Snippet {
            code: code.join("\n"),
            start_line: *first,
            ..Snippet::default()
        });
        Self {
            severity: "error".into(),
            summary: unwrapped(summary),
            detail: unwrapped(prose),
            address: None,
            range,
            snippet,
        }
    }
}

/// The text on one line, since the engines wrap theirs anywhere.
pub(crate) fn unwrapped(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

impl Wording<'_> {
    /// The diagnostic on one line, for a status. The values come before the explanation, which may be cut.
    pub fn brief(self, diagnostic: &Diagnostic) -> String {
        let PublicDiagnostic { summary, detail, statements: mut evidence } =
            self.public(diagnostic);
        let mut words = self.heading(diagnostic, &summary);
        if let Some((_, code)) = self.code(diagnostic).first() {
            evidence.insert(0, format!("at `{:.160}`", code.trim()));
        }
        // A failed condition has no address, so only its block tells which resource it is of.
        let block = diagnostic.snippet.as_ref().and_then(|snippet| snippet.context.as_ref());
        if diagnostic.address.is_none()
            && let Some(block) = block
        {
            evidence.push(format!("in {}", self.secrecy.masker().mask(block)));
        }
        if !detail.is_empty() {
            words += &format!(": {detail:.480}");
        }
        if !evidence.is_empty() {
            words += &format!(" ({})", evidence.join("; "));
        }
        words
    }

    /// All of it: a heading, and under that the explanation, the code and the values.
    pub fn whole(self, diagnostic: &Diagnostic) -> Warning {
        let context = diagnostic.snippet.as_ref().and_then(|snippet| snippet.context.as_ref());
        let mut evidence = Vec::from_iter(
            context.map(|block| format!("in {}:", self.secrecy.masker().mask(block))),
        );
        evidence.extend(
            self.code(diagnostic).iter().map(|(number, code)| format!("{number:>4}: {code}")),
        );
        let PublicDiagnostic { summary, detail, statements } = self.public(diagnostic);
        evidence.extend(statements);
        let detail = format!("{detail}\n\n{}", evidence.join("\n"));
        Warning {
            summary: self.heading(diagnostic, &summary),
            detail: detail.trim_matches('\n').into(),
        }
    }

    fn heading(self, diagnostic: &Diagnostic, summary: &str) -> String {
        let place = diagnostic.range.as_ref().map(|Range { filename, start }| {
            if filename.ends_with(VARIABLES_FILE) {
                return "spec.vars: ".into();
            }
            format!("{}:{}: ", Path::new(self.folder).join(filename).display(), start.line)
        });
        let address = diagnostic.address.as_ref().map(|address| format!(" ({address})"));
        let words = format!("{summary}{}", address.unwrap_or_default());
        place.unwrap_or_default() + &self.secrecy.masker().mask(&words)
    }

    fn public(self, diagnostic: &Diagnostic) -> PublicDiagnostic {
        let statements = diagnostic.snippet.iter().flat_map(|snippet| &snippet.values);
        self.secrecy.diagnostic(&secrecy::Diagnostic {
            summary: &diagnostic.summary,
            detail: &diagnostic.detail.replace(
                "Use a -var or -var-file command line argument to provide a value for this variable.",
                "Set it in spec.vars, spec.varsFrom or spec.varFiles.",
            ),
            place: diagnostic.range.as_ref().map(|range| (range.filename.as_str(), range.start.line)),
            statements: statements.map(|one| (one.traversal.as_str(), one.statement.as_str())).collect(),
            is_of_refresh: diagnostic.address.as_ref().is_some_and(|address| self.refreshing.contains(address)),
        })
    }

    /// The numbered lines. A file of variables is not quoted: one that can't be parsed may have secrets
    /// that nothing knows of.
    fn code(self, diagnostic: &Diagnostic) -> Vec<(u32, String)> {
        let is_code = |range: &Range| furrow_core::formats::hcl::is_code(&range.filename);
        if !diagnostic.range.as_ref().is_some_and(is_code) {
            return Vec::new();
        }
        let Some(snippet) = diagnostic.snippet.as_ref() else {
            return Vec::new();
        };
        let code = self.secrecy.masker().mask(&snippet.code);
        (snippet.start_line..).zip(code.lines().take(MAX_CODE_LINES).map(Into::into)).collect()
    }
}
