//! Turning an engine's output into masked events, and its errors into one line.

use std::collections::BTreeSet;

use furrow_api::Reason;
use furrow_core::secrecy::Secrecy;
use furrow_core::{Checks, Masker, Problem, Secrets, Verdict, Warning};

use super::site::Exit;
use super::terraform::diagnostic::{Diagnostic, Wording};
use super::terraform::messages::{Hook, Message};
use crate::event_log::EventLog;
use crate::protocol::Event;

/// How many of the last lines of standard error are kept when they are not diagnostics.
const STDERR_LINES: usize = 200;

pub struct Report {
    events: EventLog,
    /// The folder of the module in the source.
    pub folder: String,
    /// Whether it is of an apply, whose log follows its plan's.
    pub is_of_apply: bool,
    interrupted: bool,
    pub secrecy: Secrecy,
    /// Held back until the command ends, when more secrets are known.
    diagnostics: Vec<Diagnostic>,
    /// The lines of a plan that have an instance's key, held back until it is known which keys are secret.
    keyed: Vec<String>,
    /// The resources whose refresh has started, and has not ended.
    refreshing: BTreeSet<String>,
    /// The resources for which the log already says that their provisioners' output is withheld.
    silenced: BTreeSet<String>,
}

impl Report {
    /// `folder` is that of the module in the source.
    pub fn new(events: EventLog, folder: &str, secrecy: Secrecy) -> Self {
        Self {
            events,
            folder: folder.into(),
            is_of_apply: false,
            interrupted: false,
            secrecy,
            diagnostics: Vec::new(),
            keyed: Vec::new(),
            refreshing: BTreeSet::new(),
            silenced: BTreeSet::new(),
        }
    }

    /// Masks these too from now on.
    pub fn learn(&mut self, secrets: &Secrets) {
        self.secrecy.learn(secrets);
    }

    pub fn has_diagnostics(&self) -> bool {
        !self.diagnostics.is_empty()
    }

    /// Whether a diagnostic of the command, or with `only_errors` one of its errors, has these lowercase words.
    pub fn has_said(&self, words: &str, only_errors: bool) -> bool {
        let mut counted = self.diagnostics.iter().filter(|one| one.is_error() || !only_errors);
        counted.any(|one| {
            [&one.summary, &one.detail].iter().any(|text| text.to_lowercase().contains(words))
        })
    }

    /// Drops what is held back of a command whose result does not count.
    pub fn discard_command(&mut self) {
        self.diagnostics.clear();
        self.keyed.clear();
        self.refreshing.clear();
    }

    /// Whether the engine has said that a signal reached it, from whoever.
    pub fn was_interrupted(&self) -> bool {
        self.interrupted
    }

    pub fn masker(&self) -> &Masker {
        self.secrecy.masker()
    }

    /// Adds text to the log.
    pub fn text(&self, text: &str) {
        if !text.trim().is_empty() {
            self.events.emit(Event::Text(self.masker().mask(text.trim_end())));
        }
    }

    /// Logs an error that is not an engine's diagnostic, and returns it masked.
    pub fn error(&self, reason: Reason, why: &str) -> Problem {
        self.text(&format!("Error: {why}"));
        Problem::new(reason, self.masker().mask(why))
    }

    /// The verdict of a check that has failed for this reason.
    pub fn fault(&self, why: &str) -> Verdict {
        Err(Problem::new(Reason::PlanFailed, self.masker().mask(why)).message).into()
    }

    /// Says how the checks have gone so far.
    pub fn checks(&self, checks: &Checks) {
        self.events.emit(Event::Checks(checks.clone()));
    }

    /// Takes a line from `init`. Its steps are kept, and its advice to a person at a shell is not.
    pub fn init_line(&self, line: &str) {
        if ["Initializing ", "Downloading ", "- "].iter().any(|start| line.starts_with(start)) {
            self.text(line);
        }
    }

    /// Takes a line of `-json` output.
    pub fn message(&mut self, line: &str) {
        let Some(message) = Message::parse(line) else {
            return self.text(line);
        };
        let Hook { resource, id_key, id_value, output, .. } = &message.hook;
        self.interrupted |= message.kind == "log" && message.text.contains("Interrupt received");
        // Some resources' id is their secret value.
        let text = message.text.replace(&format!(" [{id_key}={id_value}]"), "");
        let may_be_secret =
            !self.is_of_apply && self.secrecy.may_have_secret_keys() && text.contains("[\"");
        match message.kind.as_str() {
            "diagnostic" => return self.diagnostics.extend(message.diagnostic),
            "outputs" => return,
            "provision_progress" => return self.provisioner_line(&resource.addr, &text, output),
            "refresh_start" => drop(self.refreshing.insert(resource.addr.clone())),
            // The engines' own text has no line for this.
            "refresh_complete" => {
                self.refreshing.remove(&resource.addr);
                return;
            }
            "apply_start" | "apply_complete" | "apply_errored" if may_be_secret => {}
            // An apply's log follows its plan's, which has said these.
            "version" | "planned_change" if self.is_of_apply => return,
            "apply_start" => self.events.emit(Event::Started(self.masker().mask(&resource.addr))),
            "apply_complete" => self.events.emit(Event::Ended(self.masker().mask(&resource.addr))),
            "apply_errored" => self.events.emit(Event::Failed(self.masker().mask(&resource.addr))),
            _ => {}
        }
        if may_be_secret { self.keyed.push(text) } else { self.text(&text) }
    }

    /// Logs a line that ends in what a provisioner has printed.
    fn provisioner_line(&mut self, address: &str, line: &str, output: &str) {
        let start = line.strip_suffix(output).unwrap_or_default();
        match self.secrecy.provisioner_line(address, output) {
            Ok(masked) => self.text(&format!("{start}{masked}")),
            Err(why) if self.silenced.insert(address.into()) => self.text(&format!("{start}{why}")),
            Err(_) => {}
        }
    }

    /// Logs the command's diagnostics, and returns its first error as one masked line.
    pub fn conclude(&mut self, exit: &Exit) -> String {
        // A plan that has failed does not tell which keys are secret.
        let keyed = std::mem::take(&mut self.keyed);
        if matches!(exit.code, Some(0 | 2)) {
            keyed.iter().for_each(|line| self.text(line));
        }
        let mut diagnostics = std::mem::take(&mut self.diagnostics);
        let written = Diagnostic::parse_text(&exit.stderr);
        let stderr = self.masker().mask(exit.stderr.trim());
        let lines: Vec<&str> = stderr.lines().collect();
        if written.is_empty() && !lines.is_empty() {
            self.events
                .emit(Event::Text(lines[lines.len().saturating_sub(STDERR_LINES)..].join("\n")));
        }
        diagnostics.extend(written);
        for diagnostic in &diagnostics {
            let label = if diagnostic.is_error() { "Error" } else { "Warning" };
            let Warning { summary, detail } = self.wording().whole(diagnostic);
            self.events
                .emit(Event::Text(format!("{label}: {summary}\n{detail}").trim_end().into()));
        }
        self.first_error(&diagnostics, exit)
    }

    /// The first of a command's errors, masked.
    pub fn first_error(&self, diagnostics: &[Diagnostic], exit: &Exit) -> String {
        let errors: Vec<_> =
            diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).collect();
        // Terraform's `init` opens with an error that only says that there are errors.
        let mut placed: Vec<_> = errors.iter().filter(|error| error.range.is_some()).collect();
        // The engines report in any order, and a status should not change from one try to the next.
        placed.sort_by_key(|error| &error.range);
        match (placed.first().copied().or(errors.first()), placed.len()) {
            (Some(first), 0 | 1) => self.wording().brief(first),
            (Some(first), count) => {
                format!("{} (1 of {count} errors)", self.wording().brief(first))
            }
            (None, _) => match exit.code {
                Some(code) => {
                    let stderr = self.masker().mask(exit.stderr.trim());
                    format!(
                        "The engine exited with code {code}. {}",
                        stderr.lines().last().unwrap_or("")
                    )
                }
                None => "The engine was killed".into(),
            },
        }
    }

    /// The warnings of the command that is not yet concluded.
    pub fn warnings(&self) -> Vec<Warning> {
        let warnings = self.diagnostics.iter().filter(|diagnostic| !diagnostic.is_error());
        Warning::bounded(warnings.map(|warning| self.wording().whole(warning)))
    }

    fn wording(&self) -> Wording<'_> {
        Wording { folder: &self.folder, secrecy: &self.secrecy, refreshing: &self.refreshing }
    }
}

#[cfg(test)]
mod tests {
    use futures::StreamExt;

    use super::*;

    fn report(events: &EventLog) -> Report {
        let secrets = ["two words".to_owned()].into_iter().collect();
        let secret_context = furrow_core::secrecy::SecretContext { secrets, ..Default::default() };
        Report::new(events.clone(), "app", Secrecy::new(secret_context))
    }

    #[test]
    fn an_init_error_is_placed_and_a_secret_that_was_wrapped_is_still_masked() {
        let stderr = "\nError: There are problems\n\nSee below.\n\n\nError: Bad block\n\n  \
                      on main.tf line 7, in resource \"x\":\n   7: resource \"x\" {\n\nIt has two\nwords in it.\n";
        let first_error =
            report(&EventLog::default()).conclude(&Exit { code: Some(1), stderr: stderr.into() });
        assert_eq!(
            first_error,
            "app/main.tf:7: Bad block: It has (sensitive) in it. (at `resource \"x\" {`)"
        );
    }

    #[tokio::test]
    async fn a_resources_id_stays_out_of_the_log() {
        let events = EventLog::default();
        report(&events).message(
            r#"{"@message": "a.b: Refreshing state... [id=s3cr3t]", "type": "refresh_start",
                "hook": {"resource": {"addr": "a.b"}, "id_key": "id", "id_value": "s3cr3t"}}"#,
        );
        let event = Box::pin(events.follow(0)).next().await.unwrap();
        assert_eq!(event.kind, Some(Event::Text("a.b: Refreshing state...".into()).into()));
    }
}
