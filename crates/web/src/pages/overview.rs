//! Everything, with what needs a person first.

use axum::http::Uri;
use furrow_core::Health;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::access::at;
use crate::index::{Kind, Row, Tables};
use crate::layout::{self, Page};
use crate::viewer::{Scope, Visit};

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
struct Filter {
    q: String,
    namespace: String,
    kind: String,
    state: String,
    #[serde(deserialize_with = "layout::number")]
    page: usize,
}

pub(crate) async fn page(visit: Visit, uri: Uri) -> Page {
    let (filter, scope): (Filter, _) = (layout::query(&uri), visit.scope().await?);
    let body = body(&filter, &scope, &visit.dashboard.index.tables());
    visit.page("Overview", body)
}

fn body(filter: &Filter, scope: &Scope, tables: &Tables) -> Markup {
    let (all, search) = (|| scope.rows(tables), filter.q.to_lowercase());
    let state = Health::ALL
        .into_iter()
        .map(Health::name)
        .find(|name| *name == filter.state)
        .unwrap_or_default();
    let is = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
    let matches = |row: &&Row| {
        is(&filter.namespace, &row.key.namespace)
            && is(&filter.kind, row.kind.name())
            && search.split_whitespace().all(|word| row.has(word))
    };
    let mut rows = Vec::from_iter(all().filter(matches));
    let counts =
        Health::ALL.map(|health| (health, rows.iter().filter(|row| row.health == health).count()));
    rows.retain(|row| is(state, row.health.name()));
    rows.sort_by_key(|row| (row.health, &row.key.namespace, row.key.bare()));
    let (rows, pager) =
        layout::paged(&rows, filter.page, |page| layout::link(&Filter { page, ..filter.clone() }));
    let namespaces = scope.namespaces();
    html! {
        h1 #title .hidden { "Overview" }
        nav #counts aria-label="States" {
            @for (health, count) in counts {
                @let is_chosen = filter.state == health.name();
                @let state = if is_chosen { String::new() } else { health.name().into() };
                a .count.(health.name()).zero[count == 0] aria-current=[is_chosen.then_some("true")]
                    href=(layout::link(&Filter { state, page: 0, ..filter.clone() })) {
                    strong { (count) } " " span { (health.name()) }
                }
            }
        }
        form #filter role="search" {
            (layout::search(&filter.q, "Search names, labels and messages"))
            (layout::choice("namespace", namespaces.iter().map(String::as_str), &filter.namespace))
            (layout::choice("kind", Kind::ALL.map(Kind::name), &filter.kind))
            input type="hidden" name="state" value=(filter.state);
        }
        section #rows {
            @for trouble in tables.troubles() { p .notice.failing { (trouble) } }
            @if !rows.is_empty() {
                (table(rows)) (pager)
            } @else if !tables.is_listed() {
                p .empty { "Reading the cluster…" }
            } @else if all().next().is_some() {
                p .empty { "Nothing matches. " a href=(at("/")) { "Show everything" } }
            } @else {
                div .empty { h2 { "No Stacks yet" } p { "Make one with " code { "kubectl apply -f stack.yaml" } ", or ask for the role furrow-viewer where there are some." } }
            }
        }
    }
}

pub(crate) fn table(rows: &[&Row]) -> Markup {
    html! {
        table .list {
            thead { tr { th { "State" } th { "Name" } th { "Status" } th { "Since" } } }
            tbody {
                @for row in rows {
                    tr {
                        td { (layout::health(row.health)) @if row.is_unfinished { div { (layout::badge("failing unfinished", "Last apply failed")) } } }
                        td .name {
                            a .row href=(row.kind.link(&row.key)) { (row.key.bare()) }
                            small { (row.kind.name()) " in " (row.key.namespace) }
                        }
                        td { (status(row)) }
                        td .when { (layout::time(row.since)) }
                    }
                }
            }
        }
    }
}

/// A row's message, and the way to its waiting plan.
pub(crate) fn status(row: &Row) -> Markup {
    html! {
        div .status {
            span .message { (row.message) }
            @if let Some(run) = &row.waiting { a .button.review href={ (at("/runs/")) (row.key.namespace) "/" (run) } { "Review the plan" } }
        }
    }
}
