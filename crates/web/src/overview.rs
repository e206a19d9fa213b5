//! Everything, with what needs a person first.

use std::collections::BTreeSet;

use axum::extract::State;
use axum::http::Uri;
use furrow_core::Health;
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::Shared;
use crate::access::at;
use crate::index::{Kind, Row};
use crate::layout::{self, Page};

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
struct Filter {
    q: String,
    namespace: String,
    kind: String,
    state: String,
    page: usize,
}

pub(crate) async fn page(State(dashboard): Shared, uri: Uri) -> Page {
    let (filter, tables): (Filter, _) = (layout::query(&uri), dashboard.index.tables());
    let (all, search) =
        (|| tables.iter().flat_map(|table| table.rows.values()), filter.q.to_lowercase());
    let is = |wanted: &str, actual: &str| wanted.is_empty() || wanted == actual;
    let matches = |row: &&Row| {
        is(&filter.namespace, &row.key.namespace)
            && is(&filter.kind, row.kind.name())
            && search.split_whitespace().all(|word| row.words.contains(word))
    };
    let mut rows = Vec::from_iter(all().filter(matches));
    let counts =
        Health::ALL.map(|health| (health, rows.iter().filter(|row| row.health == health).count()));
    rows.retain(|row| is(&filter.state, row.health.name()));
    rows.sort_by_key(|row| (row.health, &row.key.namespace, row.key.bare()));
    let (rows, pager) =
        layout::paged(&rows, filter.page, |page| layout::link(&Filter { page, ..filter.clone() }));
    let namespaces = BTreeSet::from_iter(all().map(|row| row.key.namespace.as_str()));
    let body = html! {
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
            input type="search" name="q" value=(filter.q) aria-label="Search" placeholder="Search names, labels and messages  ( / )" autocomplete="off";
            (layout::choice("namespace", namespaces, &filter.namespace))
            (layout::choice("kind", Kind::ALL.map(Kind::name), &filter.kind))
            input type="hidden" name="state" value=(filter.state);
        }
        section #rows {
            @for trouble in tables.iter().filter_map(|table| table.trouble.as_ref()) { p .notice.failing { (trouble) } }
            @if !rows.is_empty() {
                (table(rows)) (pager)
            } @else if !tables.iter().all(|table| table.is_listed) {
                p .empty { "Reading the cluster…" }
            } @else if all().next().is_some() {
                p .empty { "Nothing matches. " a href=(at("/")) { "Show everything" } }
            } @else {
                div .empty { h2 { "No Stacks yet" } p { "Make one with " code { "kubectl apply -f stack.yaml" } ", and it appears here." } }
            }
        }
    };
    Ok(layout::page("Overview", &dashboard.user, body))
}

pub(crate) fn table(rows: &[&Row]) -> Markup {
    html! {
        table .list {
            thead { tr { th { "State" } th { "Name" } th { "Status" } th { "Since" } } }
            tbody {
                @for row in rows {
                    tr {
                        td { (layout::health(row.health)) }
                        td .name {
                            a .row href=(row.kind.link(&row.key)) { (row.key.bare()) }
                            small { (row.kind.name()) " in " (row.key.namespace) }
                        }
                        td { div .status {
                            span .message { (row.message) }
                            @if let Some(run) = &row.waiting {
                                a .button.review href={ (at("/runs/")) (row.key.namespace) "/" (run) } { "Review the plan" }
                            }
                        } }
                        td .when { (layout::time(row.since)) }
                    }
                }
            }
        }
    }
}
