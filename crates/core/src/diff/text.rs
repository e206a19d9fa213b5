//! A diff as text, in colours that whoever prints it may drop.

use anstyle::Style;
use furrow_api::{ChangeAction, RuleResult};

use super::{ApplyResult, Diff, Entry, Field, Line, LineKind, Shown};
use crate::formats::style::{BAD, BOLD, CHANGED, DIM, GOOD, NOTE};
use crate::{Warning, printable};

/// A diff's changes, its warnings and its counts.
pub fn render_changes(diff: &Diff) -> String {
    let mut text = String::new();
    diff.changes.iter().for_each(|entry| text += &render_entry(entry));
    if diff.omitted > 0 {
        text += &format!(
            "\n{BAD}{} more changes are not shown: the diff is at its limit{BAD:#}\n",
            diff.omitted
        );
    }
    if !diff.outside.is_empty() {
        text += &format!("\n{BOLD}Changed outside of Furrow since the last apply:{BOLD:#}\n");
    }
    for entry in &diff.outside {
        let verb = if entry.action == ChangeAction::Delete { "was deleted" } else { "has changed" };
        text += &format!("\n  {BOLD}{}{BOLD:#} {verb}\n", printable(&entry.address));
        text += &render_body(entry);
    }
    diff.warnings.iter().for_each(|warning| text += &render_warning(warning));
    if !diff.notes.is_empty() {
        text.push('\n');
    }
    for note in &diff.notes {
        text += &format!("{NOTE}Note:{NOTE:#} {}\n", printable(note));
    }
    text += &format!("\n{BOLD}{}{BOLD:#}\n", diff.summary);
    for verdict in &diff.verdicts {
        let style = match verdict.result {
            RuleResult::Passed => GOOD,
            RuleResult::ApprovalRequired => CHANGED,
            RuleResult::Denied | RuleResult::Error => BAD,
        };
        text += &format!("{style}{}{style:#}\n", printable(&verdict.to_string()));
    }
    text
}

fn render_warning(warning: &Warning) -> String {
    let detail = warning.detail.lines().map(|line| format!("    {}", printable(line)));
    let detail: String = detail.map(|line| format!("{}\n", line.trim_end())).collect();
    format!("\n{CHANGED}Warning:{CHANGED:#} {}\n{detail}", printable(&warning.summary))
}

/// One change, after an empty line.
pub fn render_entry(entry: &Entry) -> String {
    let style = match entry.action {
        ChangeAction::Create => GOOD,
        ChangeAction::Update | ChangeAction::Invoke | ChangeAction::Run => CHANGED,
        ChangeAction::Replace
        | ChangeAction::Delete
        | ChangeAction::Forget
        | ChangeAction::Unrecognized => BAD,
        ChangeAction::Import | ChangeAction::Move | ChangeAction::Read => NOTE,
    };
    let notes: String = entry.notes.iter().map(|note| format!(", {}", printable(note))).collect();
    let result = entry.result.map(|result| {
        let style = if result == ApplyResult::Done { GOOD } else { BAD };
        format!(" {style}[{}]{style:#}", result.as_str())
    });
    format!(
        "\n{style}{}{style:#} {BOLD}{}{BOLD:#} {style}({}{notes}){style:#}{}\n{}",
        entry.sign(),
        printable(&entry.address),
        entry.action.verb(),
        result.unwrap_or_default(),
        render_body(entry),
    )
}

fn render_body(entry: &Entry) -> String {
    let mut text = String::new();
    if !entry.identity.is_empty() {
        text += &format!("      {DIM}{}{DIM:#}\n", printable(&entry.identity));
    }
    for field in &entry.fields {
        let (sign, style) = match (&field.before, &field.after) {
            (None, Some(_)) => ('+', GOOD),
            (Some(_), None) => ('-', BAD),
            _ => ('~', CHANGED),
        };
        text +=
            &render_field(field, &format!("{style}{sign}{style:#}"), field.shown_lines().iter());
    }
    for field in &entry.imported {
        let same = |line: &Line| Line { kind: LineKind::Same, ..line.clone() };
        text +=
            &render_field(field, " ", Vec::from_iter(field.shown_lines().iter().map(same)).iter());
    }
    if entry.omitted_fields > 0 {
        text += &format!(
            "    {BAD}{} more fields are not shown: the diff is at its limit{BAD:#}\n",
            entry.omitted_fields
        );
    }
    text
}

fn render_field<'a>(field: &Field, sign: &str, lines: impl Iterator<Item = &'a Line>) -> String {
    let mut text = String::new();
    for element in &field.elements {
        let words = printable(&format!("{}: {}", element.path, element.describe()));
        text += &format!("      {DIM}{words}{DIM:#}\n");
    }
    text += &format!("    {sign} {}", field.name());
    let lines: String = lines.map(render_line).collect();
    let values = Vec::from_iter(field.before.iter().chain(&field.after).map(render_value));
    if !lines.is_empty() {
        text.push(':');
    } else if !values.is_empty() {
        text += &format!(" = {}", values.join(&format!(" {CHANGED}->{CHANGED:#} ")));
    }
    if let Some(note) = &field.note {
        text += &format!(" {NOTE}# {}{NOTE:#}", printable(note));
    }
    if field.forces_replacement {
        text += &format!(" {BAD}# forces replacement{BAD:#}");
    }
    format!("{text}\n{lines}")
}

fn render_value(value: &Shown) -> String {
    let style = if value.text().is_some() { Style::new() } else { DIM };
    format!("{style}{}{style:#}", value.to_line())
}

/// Carets go under the marks, since colours don't reach a file or a pull request.
fn render_line(line: &Line) -> String {
    let (sign, style) = match line.kind {
        LineKind::Added => ('+', GOOD),
        LineKind::Removed => ('-', BAD),
        LineKind::Same => (' ', Style::new()),
        LineKind::Gap => return format!("          {DIM}({}){DIM:#}\n", printable(&line.text)),
    };
    let (mut text, mut carets) = (format!("        {style}{sign} {style:#}"), String::new());
    for (piece, is_marked) in line.pieces() {
        let (piece, style) = (printable(piece), if is_marked { style.invert() } else { style });
        text += &format!("{style}{piece}{style:#}");
        carets.extend(piece.chars().map(|c| match c {
            _ if is_marked => '^',
            '\t' => '\t',
            _ => ' ',
        }));
    }
    if line.marks.is_empty() {
        return text + "\n";
    }
    format!("{text}\n          {style}{}{style:#}\n", carets.trim_end())
}
