//! A diff, by resource. What removes something comes first, with the fields that force it.

use furrow_api::ChangeAction;
use furrow_core::diff::{ApplyResult, Diff, Entry, Field, Line, LineKind, Shown};
use furrow_core::{Log, printable, printable_lines};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::layout;

/// With more changes than this, only those that remove something are unfolded.
const FEW: usize = 20;
/// The most changes made outside that a page shows.
const MOST_OUTSIDE: usize = 200;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub(crate) struct Filter {
    q: String,
    /// The address of the one change to show.
    resource: String,
    #[serde(deserialize_with = "layout::number")]
    page: usize,
}

fn class(action: ChangeAction) -> &'static str {
    match action {
        ChangeAction::Delete
        | ChangeAction::Replace
        | ChangeAction::Forget
        | ChangeAction::Unrecognized => "failing",
        ChangeAction::Update | ChangeAction::Invoke | ChangeAction::Run => "drifted",
        ChangeAction::Create => "ready",
        ChangeAction::Import | ChangeAction::Move | ChangeAction::Read => "waiting",
    }
}

/// `log` tells how far an apply has come with each change.
pub(crate) fn render(diff: &Diff, filter: &Filter, log: &Log) -> Markup {
    let search = filter.q.to_lowercase();
    let matches = |entry: &&Entry| {
        let words = format!("{} {:?}", entry.address, entry.action).to_lowercase();
        search.split_whitespace().all(|word| words.contains(word))
            && (filter.resource.is_empty() || filter.resource == entry.address)
    };
    let all = Vec::from_iter(diff.changes.iter().filter(matches));
    let (entries, pager) =
        layout::paged(&all, filter.page, |page| layout::link(&Filter { page, ..filter.clone() }));
    html! {
        section #warnings {
            @for warning in &diff.warnings {
                details .notice.drifted data-key=(warning.summary) open[diff.warnings.len() <= 3] {
                    summary { "Warning: " (printable(&warning.summary)) }
                    pre { (printable_lines(&warning.detail)) }
                }
            }
            @for note in &diff.notes { p .notice { (printable(note)) } }
        }
        form #filter role="search" {
            h2 { "Changes" }
            @if diff.changes.len() > 1 {
                (layout::search(&filter.q, "Search addresses and actions"))
                button #fold type="button" { "Fold or unfold all" }
            }
        }
        section #changes {
            @if diff.omitted > 0 { p .notice.failing { (diff.omitted) " more changes are not shown: the diff is at its limit." } }
            @if !filter.resource.is_empty() { p .notice { "Only " code { (filter.resource) } " is shown. " a href="?" { "Show all " (diff.changes.len()) " changes" } } }
            @if entries.is_empty() { p .none { "None." } }
            @for entry in entries {
                @let link = layout::link(&Filter { resource: entry.address.clone(), ..Filter::default() });
                (self::entry(entry, all.len() <= FEW, log, Some(&link)))
            }
            (pager)
        }
        section #outside {
            @if !diff.outside.is_empty() { h2 { "Changed outside of Furrow since the last apply" } }
            @for entry in diff.outside.iter().take(MOST_OUTSIDE) {
                details .change data-key={ "outside " (entry.address) } open[diff.outside.len() <= FEW] {
                    summary .row {
                        (layout::badge("suspended", if entry.action == ChangeAction::Delete { "Was deleted" } else { "Has changed" }))
                        code { (entry.address) }
                    }
                    (body(entry))
                }
            }
            @if diff.outside.len() > MOST_OUTSIDE { p .none { (diff.outside.len() - MOST_OUTSIDE) " more are in furrow diff." } }
        }
    }
}

/// The engine's own text of the plan.
pub(crate) fn engine_text(text: &str) -> Markup {
    html! { section #engine { h2 { "The engine's text" } pre .engine tabindex="0" { (printable_lines(text)) } } }
}

/// All the changes, with no filter and no pages, for a page that has several diffs.
pub(crate) fn whole(diff: &Diff) -> Markup {
    html! {
        @for warning in &diff.warnings { p .notice.drifted { "Warning: " (printable(&warning.summary)) } }
        @for note in &diff.notes { p .notice { (printable(note)) } }
        @for one in &diff.changes { (entry(one, diff.changes.len() <= FEW, &Log::default(), None)) }
        @for one in &diff.outside { p .none { code { (one.address) } " was changed outside of Furrow." } }
    }
}

fn entry(entry: &Entry, is_one_of_few: bool, log: &Log, link: Option<&str>) -> Markup {
    let forcing = entry.fields.iter().filter(|field| field.forces_replacement);
    let forcing = Vec::from_iter(forcing.map(|field| field.path.as_str()));
    let is_weighty = class(entry.action) == "failing" || entry.action == ChangeAction::Invoke;
    html! {
        details .change data-key=(entry.address) open[is_one_of_few || is_weighty] {
            summary .row {
                (layout::badge(class(entry.action), &format!("{:?}", entry.action)))
                code { (entry.address) }
                @if !forcing.is_empty() { small .forces { "forced by " (forcing.join(", ")) } }
                @for note in &entry.notes { small { (note) } }
                @if log.running.contains(&entry.address) { (layout::badge("working", "Now")) }
                @if let Some(result) = entry.result {
                    (layout::badge(if result == ApplyResult::Done { "ready" } else { "failing" }, result.as_str()))
                } @else if let Some(is_done) = log.ended.get(&entry.address) {
                    (if *is_done { layout::badge("ready", "Done") } else { layout::badge("failing", "Failed") })
                }
            }
            (body(entry))
            @if let Some(link) = link { p .permalink { a href=(link) { "Link to this change" } } }
        }
    }
}

fn body(entry: &Entry) -> Markup {
    html! {
        @if !entry.identity.is_empty() { p .none { code { (entry.identity) } } }
        @if !entry.fields.is_empty() || !entry.imported.is_empty() {
            table { tbody {
                @for one in &entry.fields { (field(one, false)) }
                @for one in &entry.imported { (field(one, true)) }
            } }
        }
        @if entry.omitted_fields > 0 { p .none { (entry.omitted_fields) " more fields are not shown: the diff is at its limit." } }
    }
}

fn value(shown: &Shown) -> Markup {
    html! {
        @match shown {
            Shown::String(_) | Shown::Json(_) => code { (shown.to_line()) },
            Shown::Sensitive => em { "sensitive" },
            Shown::Unknown => em { "known after apply" },
            Shown::Unstable => em { "differs in every render" },
        }
    }
}

/// `stays` is for an attribute that an import takes over as it is.
fn field(field: &Field, stays: bool) -> Markup {
    let (Field { before, after, .. }, lines) = (field, field.shown_lines());
    html! {
        @for element in &field.elements {
            tr .element { th scope="row" { code { (element.path) } } td { code { (element.describe()) } } }
        }
        tr {
            th scope="row" {
                code { (field.name()) }
                @if field.forces_replacement { small .forces { "forces the replacement" } }
            }
            td {
                @if let Some(note) = &field.note { small .remark { (note) } }
                @if !lines.is_empty() {
                    pre .hunk { @for one in lines.iter() { (line(one, stays)) } }
                } @else if let (true, Some(after)) = (stays, after) {
                    (value(after))
                } @else {
                    @if let Some(before) = before { del { (value(before)) } }
                    @if before.is_some() && after.is_some() { " → " }
                    @if let Some(after) = after { ins { (value(after)) } }
                }
            }
        }
    }
}

fn line(line: &Line, stays: bool) -> Markup {
    let text = html! {
        @for (piece, is_marked) in line.pieces() { @if is_marked { mark { (piece) } } @else { (piece) } }
    };
    html! {
        @match line.kind {
            LineKind::Removed => del { "- " (text) },
            LineKind::Added if !stays => ins { "+ " (text) },
            LineKind::Added | LineKind::Same => span { "  " (text) },
            LineKind::Gap => em { "  " (text) },
        }
    }
}
