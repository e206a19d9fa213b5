//! Which Stack has a resource, and which versions are in use. The controller answers, with what the asker may see.

use std::collections::BTreeMap;

use axum::http::Uri;
use furrow_api::StackKey;
use furrow_core::query::{Found, Owned, Question};
use maud::{Markup, html};
use serde::Deserialize;

use crate::access::at;
use crate::index::Kind;
use crate::layout::{self, Page, Updates};
use crate::viewer::Visit;

/// The most resources and versions that are listed, and the most Stacks that are named for a version.
const MOST: usize = 200;
const NAMED: usize = 8;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Filter {
    q: String,
    namespace: String,
}

fn owner<T>(one: &Owned<T>) -> Markup {
    let key = StackKey { namespace: one.namespace.clone(), name: one.stack.clone() };
    html! { @if one.orphaned { (key) " (no Stack)" } @else { a href=(Kind::Stack.link(&key)) { (key) } } }
}

pub(crate) async fn page(visit: Visit, uri: Uri) -> Page {
    let (filter, namespaces): (Filter, _) =
        (layout::query(&uri), visit.scope().await?.namespaces());
    let (text, namespace) =
        (format!("{:.256}", filter.q.trim()), visit.namespace(&filter.namespace));
    // Every version is NAME@VERSION.
    let question = Question::Find {
        text: if text.is_empty() { "@".into() } else { text.clone() },
        namespace,
        limit: MOST,
    };
    let found: Found = visit.queries(&filter.namespace).await?.ask(question).await?;
    let mut versions = BTreeMap::<_, Vec<_>>::new();
    found.versions.iter().for_each(|one| {
        versions
            .entry((format!("{:?}", one.item.kind), &one.item.name, &one.item.version))
            .or_default()
            .push(one)
    });
    let body = html! {
        div #title { h1 { "Find" } }
        form #filter role="search" {
            (layout::search(&filter.q, "A resource's address or id, a provider or a module"))
            (layout::choice("namespace", namespaces.iter().map(String::as_str), &filter.namespace))
        }
        section #resources { @if !text.is_empty() {
            h2 { "Resources" }
            @if found.resources.is_empty() { p .none { "None." } } @else {
                table {
                    thead { tr { th { "Address" } th { "Id" } th { "Stack" } th { "Last changed by" } } }
                    tbody { @for one in &found.resources { tr {
                        td { code { (one.item.address) } }
                        td { code { (one.item.ids.first().map_or("", String::as_str)) } }
                        td { (owner(one)) }
                        td { @if let Some(run) = &one.item.changed_by { a href={ (at("/runs/")) (one.namespace) "/" (run.run) } { (run.plan) } } }
                    } } }
                }
            }
            @if found.truncated { p .none { "There are more than " (MOST) ". Give more of the text." } }
        } }
        section #versions {
            h2 { "Versions in use" }
            @if versions.is_empty() { p .none { "None." } } @else {
                table {
                    thead { tr { th { "Name" } th { "Version" } th { "Stacks" } } }
                    tbody { @for ((kind, name, version), users) in versions.iter().take(MOST) { tr {
                        th scope="row" { (name) small { (kind) } }
                        td { code { (version) } }
                        td .users { @for one in users.iter().take(NAMED) { (owner(one)) " " } @if users.len() > NAMED { "and " (users.len() - NAMED) " more" } }
                    } } }
                }
            }
            @if versions.len() > MOST { p .none { "There are more than " (MOST) ". Search for a name." } }
        }
    };
    visit.page_with(Updates::OnDemand, "Find", body)
}
